"""The report on motifs. It is drawn from the result alone, which holds no more than it may."""

import base64
from xml.etree.ElementTree import Element

import numpy as np

from veilmine.report.markup import counted, page, section, table, tag
from veilmine.report.motif_plots import picture_bytes, plot_motifs
from veilmine.report.protection import motif_protection
from veilmine.series.motifs.notation import figure, letter_levels
from veilmine.series.motifs.privacy_level import COVERS
from veilmine.series.motifs.results import Motifs, Pattern

_SKETCH_POINTS = 100


def motif_page(motifs: Motifs) -> bytes:
    sites = motifs.extra.get("sites")
    facts = [
        "about " * bool(motifs.guarantee) + counted(motifs.windows, "window"),
        counted(len(motifs), "pattern"),
        *([counted(len(sites), "site")] if sites else []),
    ]
    sections = [motif_protection(motifs), _patterns(motifs), _method(motifs)]
    return page("Recurring shapes", facts, sections)


def _patterns(motifs: Motifs) -> Element:
    placed = any(pattern.sightings for pattern in motifs)
    names = ("Windows", "Density", *["Series"] * placed)
    header = [tag("th", "Word"), tag("th", "Shape"), *(tag("th.number", name) for name in names)]
    rows = [
        [
            tag("td", tag("code", pattern.word)),
            tag("td", _sketch(pattern, motifs.parameters.alphabet)),
            tag("td.number", f"{pattern.count:,}"),
            tag("td.number", f"{pattern.density:.4f}"),
            *[tag("td.number", f"{pattern.series_count or 0:,}")] * placed,
        ]
        for pattern in motifs
    ]
    return section(
        "patterns",
        "Patterns",
        tag(
            "p.lead",
            "Each window is spelled as a word, one letter for each part of it, from “a” for the "
            "lowest level upwards. A pattern is a word that recurs more than those near it.",
        ),
        table(header, rows) if rows else None,
        tag("p.lead", motifs.why_fewer) if motifs.why_fewer else None,
        _picture(motifs) if rows or motifs.tradeoff else None,
    )


def _sketch(pattern: Pattern, alphabet: int) -> Element:
    steps = np.repeat(letter_levels(pattern.word, alphabet), _SKETCH_POINTS)
    shape = np.array(pattern.shape) if pattern.shape else steps
    shape = shape[:: -(-len(shape) // _SKETCH_POINTS)]
    heights = 26 - 24 * (shape - shape.min()) / (np.ptp(shape) or 1)
    points = " ".join(map("{:.1f},{:.1f}".format, np.linspace(1, 139, len(shape)), heights))
    return tag("svg.sketch", tag("polyline", points=points), viewBox="0 0 140 28", aria_hidden=True)


def _picture(motifs: Motifs) -> Element:
    # As an image, the drawing can neither run a script nor take the page's styles.
    drawing = base64.b64encode(picture_bytes(plot_motifs(motifs), "svg")).decode()
    image = tag("img", src=f"data:image/svg+xml;base64,{drawing}", alt="The shape of each pattern")
    return tag("div.scroll.picture", image, tabindex=0)


def _method(motifs: Motifs) -> Element:
    asked, sites = motifs.parameters, motifs.extra.get("sites")
    facts = {
        "Window": f"{asked.window}{' readings' * isinstance(asked.window, int)}",
        "Word": f"{counted(asked.word, 'letter')} from an alphabet of {asked.alphabet}",
        "Radius": f"{asked.radius:g}",
        "Normalisation": asked.normalize,
    }
    if sites:
        facts["Sites"] = ", ".join(sites)
    if motifs.privacy_level is not None:
        facts["Privacy level"] = f"{figure(motifs.privacy_level)}: {COVERS}."
    if motifs.information_loss is not None:
        facts["Information loss"] = (
            f"{figure(motifs.information_loss)}: how far a reading lies from the level of its "
            "letter, on average."
        )
    if motifs.notes:
        facts["The data"] = " ".join(motifs.notes)
    terms = ([tag("dt", name), tag("dd", text)] for name, text in facts.items())
    return section("method", "Method", tag("dl", terms))
