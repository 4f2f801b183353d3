"""The page and the picture of motifs. Both are drawn from the result, and hold no more."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from veilmine._runtime.arrays import Floats
from veilmine.density.uncertainty.intervals import Z
from veilmine.motifs.privacy_level import COVERS
from veilmine.motifs.results import Motifs, Pattern, Tradeoff
from veilmine.motifs.words.sax import letter_levels
from veilmine.report.document import Cover, page
from veilmine.report.markup import (
    counted,
    listed,
    percent,
    percent_range,
    section,
    table,
    tag,
    terms,
)
from veilmine.report.protection import series_protection
from veilmine.report.series.charts import FURTHER, ChartCard, Drawn, value_axes, window_axes
from veilmine.report.series.picture import picture
from veilmine.report.series.svg import card_grid
from veilmine.report.series.when import Placed, calendar_bars
from veilmine.series.calendar import Calendar
from veilmine.series.notation import figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PATTERNS = 100


def motif_page(motifs: Motifs, name: str | None = None) -> bytes:
    """One self-contained page: the patterns, when each occurs, and the parameters."""
    sites = motifs.extra.get("sites", ())
    placed = _placed(motifs)
    cover = Cover(
        subject="Recurring shapes",
        name=name,
        facts=[*_facts(motifs), *(f"seen {each}" for each in (placed.period() if placed else ()))],
        protection=series_protection(motifs.privacy, motifs.protection, "motifs", sites),
        trust=_trust(motifs),
        sites=sites,
    )
    when = [placed.section([pattern.word for pattern in motifs])] if placed else []
    return page(cover, [_patterns(motifs), *when, _method(motifs)])


def plot_motifs(motifs: Motifs, *, path: str | os.PathLike[str] | None = None) -> "Figure":
    """Draw the `motifs` over their occurrences, and where they fall; save it at any `path`."""
    more = f" (the first {FURTHER} are drawn)" * (len(motifs) > FURTHER)
    level = motifs.privacy_level
    title = " in ".join(_facts(motifs)) + more + f"; privacy level {figure(level)}" * bool(level)
    placed = _placed(motifs)
    parts = {"": list(_cards(motifs, FURTHER, examples=True))}
    parts |= [placed.cards()] if placed else []
    parts["By the size of the alphabet; dashed: this run"] = list(_tradeoff(motifs))
    foot = [not len(motifs) and motifs.why_fewer, motifs.privacy and motifs.protection]
    return picture(title, parts, " ".join(map(str, filter(None, foot))), path)


def _placed(motifs: Motifs) -> Placed | None:
    asked = motifs.parameters
    return Placed.of([each.sightings for each in motifs], asked.step or asked.window)


def _facts(motifs: Motifs) -> list[str]:
    about = "about " * bool(motifs.privacy)
    return [counted(len(motifs), "pattern"), about + counted(motifs.windows, "window")]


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
    cut = f"Only the first {_MOST_PATTERNS} are drawn."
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
        tag("p.cut", cut) if len(motifs) > _MOST_PATTERNS else None,
        card_grid(_cards(motifs, _MOST_PATTERNS, examples=False)),
        tag("p.note", motifs.why_fewer) if motifs.why_fewer else None,
        None if motifs.privacy else tag("p.note", unusual),
    )


class _Curves(NamedTuple):
    """What is known of a pattern in one `unit`: its mean, its letters' levels and some windows."""

    unit: str
    mean: list[Floats]
    levels: list[Floats]
    examples: list[Floats]


def _curves(motifs: Motifs, pattern: Pattern, examples: bool) -> _Curves:
    levels = letter_levels(pattern.word, motifs.parameters.alphabet)
    mean = [np.array(pattern.shape)] if pattern.shape else []
    some = pattern.examples if examples else ()
    if (scaling := motifs.scaling) is not None:
        levels = scaling.center + scaling.scale * levels
        return _Curves("the data's units", mean, [levels], [each.readings for each in some])
    if mean and not some:
        return _Curves("the data's units", mean, [], [])
    # Occurrences have scales of their own, and line up only once they are normalised.
    forms = [(readings - own.center) / own.scale for readings, own in some]
    alike = [form for form in forms if len(form) == len(forms[0])]
    return _Curves("deviations", [np.mean(alike, axis=0)] if alike else [], [levels], forms)


def _cards(motifs: Motifs, most: int, *, examples: bool) -> Iterator[ChartCard]:
    """A card for each pattern. Those in one unit have the same axes."""
    asked, windows = motifs.parameters, max(motifs.windows, 1)
    curves = [_curves(motifs, pattern, examples) for pattern in motifs.patterns[:most]]
    drawn: dict[str, list[Floats]] = {}
    for unit, mean, levels, some in curves:
        drawn.setdefault(unit, []).extend([*mean, *levels, *some])
    charts = {unit: window_axes(asked, own) for unit, own in drawn.items()}
    for number, (unit, mean, levels, some) in enumerate(curves):
        pattern, axes, colour = motifs[number], charts[unit], min(number, FURTHER)
        named = ["Mean", *["occurrences"] * bool(some), *["letters (dashed)"] * bool(levels)]
        chart = axes.drawn(
            f"{listed(named) if mean else 'Letters'}, in {unit}",
            *(axes.curve("example", colour, each) for each in some),
            *(axes.steps("letters" if mean else "line", colour, each) for each in levels),
            *(axes.curve("line", colour, each) for each in mean),
        )
        title = f"{pattern.word}: {percent(min(pattern.count / windows, 1))} of all windows"
        bars = calendar_bars(Calendar.of(pattern.sightings or ()), None, asked.window, colour)
        yield ChartCard([chart], title, [" ".join(_notes(motifs, pattern))], colour, bars)


def _notes(motifs: Motifs, pattern: Pattern) -> Iterator[str]:
    yield f"{'About ' * bool(motifs.privacy)}{counted(pattern.count, 'window')}."
    if motifs.parameters.radius > 1:  # A count then sums the noise of an unknown number of words.
        yield f"Density {percent(pattern.density)}."
    elif motifs.privacy and (error := motifs.privacy.count_error):
        ends = np.clip((pattern.count + np.array([-Z, Z]) * error) / max(motifs.windows, 1), 0, 1)
        yield f"Noise in that count allows {percent_range(*ends)}."
    if (pattern.series_count or 0) > 1:
        yield f"In {pattern.series_count:,} series."


def _tradeoff(motifs: Motifs) -> Iterator[ChartCard]:
    if not motifs.tradeoff:
        return
    sizes, levels, losses, _ = np.array(motifs.tradeoff, np.float64).T
    ticks, own = {size: f"{size:g}" for size in sizes}, motifs.parameters.alphabet
    for name, values in ("Privacy level", levels), ("Information loss", losses):
        known = np.append(values[np.isfinite(values)], 0)
        axes = value_axes(known, (0.5, len(sizes) + 0.5), ticks, "alphabet size")
        line, run = np.column_stack([sizes, values]), np.column_stack([[own, own], axes.ylim])
        caption = f"{name}, in the data's units"
        yield ChartCard([axes.drawn(caption, Drawn("line", 0, line), Drawn("letters", 0, run))])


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
