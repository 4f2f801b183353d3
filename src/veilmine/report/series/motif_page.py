"""The page on motifs. It is drawn from the result alone, which holds no more than it may."""

from xml.etree.ElementTree import Element

import numpy as np

from veilmine._runtime.arrays import Floats
from veilmine.density.uncertainty.intervals import Z
from veilmine.report.document import Cover, page
from veilmine.report.markup import counted, percent, percent_range, section, table, tag, terms
from veilmine.report.plots.calendar import place_windows
from veilmine.report.protection import series_protection
from veilmine.report.series.charts import CurveAxes, kind
from veilmine.report.series.when import calendar_bars, period, when_section
from veilmine.series.motifs.notation import figure, letter_levels
from veilmine.series.motifs.privacy_level import COVERS
from veilmine.series.motifs.results import Motifs, Pattern, Tradeoff
from veilmine.series.shapes.calendar import Calendar

_MOST_PATTERNS = 100


def motif_page(motifs: Motifs, name: str | None = None) -> bytes:
    """One self-contained page: the patterns, when each occurs, and the parameters."""
    sites = motifs.extra.get("sites", ())
    placed = place_windows([each.sightings for each in motifs], ())
    facts = [
        counted(len(motifs), "pattern"),
        "about " * bool(motifs.privacy) + counted(motifs.windows, "window"),
        *(f"seen {each}" for each in (period(placed) if placed else ())),
    ]
    cover = Cover(
        subject="Recurring shapes",
        name=name,
        facts=facts,
        protection=series_protection(motifs.privacy, motifs.protection, "motifs", sites),
        trust=_trust(motifs),
        sites=sites,
    )
    words = [pattern.word for pattern in motifs]
    when = [when_section(placed, motifs.parameters, words)] if placed else []
    return page(cover, [_patterns(motifs), *when, _method(motifs)])


def _trust(motifs: Motifs) -> str:
    if motifs.privacy:
        return (
            "The counts hold random noise, on purpose, and rare patterns are left out. Only the "
            "rough level of each part of a window is drawn, and no times are given."
        )
    own = " Curves and times are this site's own." * ("sites" in motifs.extra)
    return (
        "The counts are exact for this data. Windows are grouped by rough levels, so two that "
        f"look alike can fall under different patterns.{own}"
    )


def _patterns(motifs: Motifs) -> Element:
    shown = motifs.patterns[:_MOST_PATTERNS]
    curves = [_curves(motifs, pattern) for pattern in shown]
    drawn: dict[str, list[Floats]] = {}
    for unit, mean, levels in curves:
        drawn.setdefault(unit, []).extend(each for each in (mean, levels) if each is not None)
    axes = {unit: CurveAxes(motifs.parameters, own) for unit, own in drawn.items()}
    cards = [_card(motifs, at, axes[own[0]], *own) for at, own in enumerate(curves)]
    unusual = (
        "A search for motifs ranks no unusual windows. “veilmine shapes” gives every window a "
        "shape or calls it unusual."
    )
    return section(
        "patterns",
        "Patterns",
        tag(
            "p.lead",
            motifs.coverage_in_words(),
            " Each window is spelled as a word, one letter for each part of it, from “a” for the "
            "lowest level upwards. A pattern is a word that recurs more than those near it.",
        ),
        tag("p.cut", f"Only the first {len(shown)} are drawn.")
        if len(shown) < len(motifs)
        else None,
        tag("div.cards", cards),
        tag("p.note", motifs.why_fewer) if motifs.why_fewer else None,
        None if motifs.privacy else tag("p.note", unusual),
    )


def _curves(motifs: Motifs, pattern: Pattern) -> tuple[str, Floats | None, Floats | None]:
    """The unit, the mean curve and the letters' levels, where each is known in that unit."""
    levels = letter_levels(pattern.word, motifs.parameters.alphabet)
    mean = np.array(pattern.shape) if pattern.shape else None
    if motifs.scaling is not None:
        return "the data's units", mean, motifs.scaling.center + motifs.scaling.scale * levels
    return ("deviations", None, levels) if mean is None else ("the data's units", mean, None)


def _card(
    motifs: Motifs, at: int, axes: CurveAxes, unit: str, mean: Floats | None, levels: Floats | None
) -> Element:
    pattern, colour, windows = motifs[at], kind(at), max(motifs.windows, 1)
    notes = [f"{'About ' * bool(motifs.privacy)}{counted(pattern.count, 'window')}."]
    # Above radius 1 a count sums the noise of an unknown number of words.
    error = motifs.privacy and motifs.parameters.radius <= 1 and motifs.privacy.count_error
    if error:
        ends = np.clip((pattern.count + np.array([-Z, Z]) * error) / windows, 0, 1)
        notes.append(f"Noise in that count allows {percent_range(*ends)}.")
    if (pattern.series_count or 0) > 1:
        notes.append(f"In {pattern.series_count:,} series.")
    if motifs.parameters.radius > 1:
        notes.append(f"Density {percent(pattern.density)}.")
    drawn = "Letters" if mean is None else "Mean" + " and letters (dashed)" * (levels is not None)
    style = f"line.{colour}" if mean is None else "letters"
    share = percent(min(pattern.count / windows, 1))
    return tag(
        f"article.card.{colour}",
        tag("h3", tag("span.swatch"), tag("code", pattern.word), f": {share} of all windows"),
        tag("p.note", " ".join(notes)),
        axes.chart(
            f"{drawn}, in {unit}",
            None if levels is None else axes.steps(levels, style),
            None if mean is None else axes.line(mean, colour),
        ),
        calendar_bars(Calendar.of(pattern.sightings or ()), None, motifs.parameters.window, colour),
    )


def _method(motifs: Motifs) -> Element:
    asked = motifs.parameters
    facts = {
        "Window": f"{asked.window}{' readings' * isinstance(asked.window, int)}",
        "Word": f"{counted(asked.word, 'letter')} from an alphabet of {asked.alphabet}",
        "Radius": f"{asked.radius:g}",
        "Normalisation": asked.normalize,
    }
    if motifs.privacy_level is not None:
        facts["Privacy level"] = f"{figure(motifs.privacy_level)}: {COVERS}."
    if motifs.information_loss is not None:
        facts["Information loss"] = (
            f"{figure(motifs.information_loss)}: how far a reading lies from the level of its "
            "letter, on average."
        )
    facts["The data"] = " ".join(motifs.notes or ())
    header = [tag("th", name.replace("_", " ").capitalize()) for name in Tradeoff._fields]
    rows = [[tag("td", figure(cell)) for cell in row] for row in motifs.tradeoff or ()]
    return section("method", "Method", terms(facts), table(header, rows) if rows else None)
