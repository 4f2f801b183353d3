"""The page on shapes. It is drawn from the result alone, which holds no more than it may."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

import numpy as np

from veilmine._runtime.arrays import Floats
from veilmine.report.document import Cover, page
from veilmine.report.markup import Content, counted, percent, percent_range, section, table, tag
from veilmine.report.plots.calendar import Placed, place_windows
from veilmine.report.plots.shapes import FORMS, MOST_VARIABLES, curve_and_band, levels_differ
from veilmine.report.protection import series_protection
from veilmine.report.series.charts import CurveAxes, kind
from veilmine.report.series.when import calendar_bars, period, when_section
from veilmine.series.motifs.notation import figure
from veilmine.series.shapes.calendar import Calendar, spell_time
from veilmine.series.shapes.results import SHOWN_UNUSUAL, Shape, Shapes, Unusual

_MOST_UNUSUAL = 100
_NOUNS = {"1d": "day", "1w": "week"}
_REASONS = {
    "form": "An unusual form",
    "high": "Unusually high",
    "low": "Unusually low",
    "flat": "Flat: it does not vary",
}


def shape_page(shapes: Shapes, name: str | None = None) -> bytes:
    """One self-contained page: the shapes, when each occurs, and the unusual windows."""
    noun, sites = _noun(shapes), shapes.extra.get("sites", ())
    about = "about " * bool(shapes.privacy)
    placed = place_windows([each.sightings for each in shapes], shapes.unusual or ())
    facts = [counted(len(shapes), "shape")]
    if shapes.windows is not None:
        length = f" of {shapes.parameters.window}" * (noun == "window")
        readings = " readings" * isinstance(shapes.parameters.window, int)
        facts.append(f"{about}{counted(shapes.windows, noun)}{length}{readings}")
    elif shapes.series is not None:
        facts.append(f"about {shapes.series:,} series")
    facts += period(placed) if placed else []
    cover = Cover(
        subject="Typical shapes" if noun == "window" else f"Typical {noun}s",
        name=name,
        facts=facts,
        protection=series_protection(shapes.privacy, shapes.protection, "shapes", sites),
        trust=_trust(shapes),
        sites=sites,
    )
    sections = [_shapes(shapes, placed)]
    if shapes.unusual is not None:
        sections.append(_unusual(shapes, shapes.unusual, placed))
    if placed is not None:
        names = [f"shape {number}" for number in range(1, len(shapes) + 1)]
        sections.append(when_section(placed, shapes.parameters, names))
    return page(cover, sections)


def _noun(shapes: Shapes) -> str:
    asked = shapes.parameters
    return "window" if asked.step else _NOUNS.get(str(asked.window), "window")


def _trust(shapes: Shapes) -> str:
    if shapes.privacy:
        return (
            "Shares and curves hold random noise, on purpose. The range of a share, and the band "
            "around a curve, show how far that can move them, 19 times in 20. Times and unusual "
            "windows are not given."
        )
    own = " Curves in the data's units, times and unusual windows are this site's own." * (
        "sites" in shapes.extra
    )
    band = f", so its band shows how much single {_noun(shapes)}s differ from it"
    band *= not levels_differ(shapes)
    return f"The counts are exact for this data. A shape is an average{band}.{own}"


def _shapes(shapes: Shapes, placed: Placed | None) -> Element:
    noun, sentences = _noun(shapes), []
    if shapes.coverage is not None and len(shapes):
        whole = "the readings" if shapes.parameters.step else f"all {noun}s"
        cover = "shape covers" if len(shapes) == 1 else "shapes cover"
        sentences.append(f"{len(shapes)} {cover} {percent(shapes.coverage)} of {whole}.")
    if levels_differ(shapes):
        sentences.append(FORMS)
    elif len(shapes) and not shapes.privacy:
        sentences.append("The line is the mean, and the band holds the middle 80% of readings.")
    every = None
    if placed is not None and placed.dated and not shapes.parameters.step:
        every = Calendar.of_times(placed.at.astype("datetime64[us]"))
    # A shape that only other sites have is known by its form alone, so it has other axes.
    curves: dict[bool, list[Floats]] = {}
    for each in shapes:
        curves.setdefault(bool(each.shape), []).extend(curve_and_band(shapes, each))
    axes = {in_units: _axes(shapes, own) for in_units, own in curves.items()}
    cards = (_card(shapes, at, axes[bool(each.shape)], every) for at, each in enumerate(shapes))
    notes = (tag("p.note", each) for each in (shapes.why_fewer, *(shapes.notes or ())) if each)
    lead = tag("p.lead", " ".join(sentences)) if sentences else None
    return section("shapes", "Shapes", lead, tag("div.cards", cards), notes)


def _card(
    shapes: Shapes, number: int, axes: Sequence[CurveAxes], every: Calendar | None
) -> Element:
    shape, noun = shapes[number], _noun(shapes)
    whole = "the readings" if shapes.parameters.step else f"all {noun}s"
    count = counted(shape.count, noun)
    if shapes.series is not None:
        whole, count = f"the average series' {noun}s", f"{shape.count:,} series"
    notes = [f"{'About ' * bool(shapes.privacy)}{count}."]
    if shape.share_low is not None and shape.share_high is not None:
        notes.append(f"Likely {percent_range(shape.share_low, shape.share_high)}.")
    if (shape.series_count or 0) > 1:
        notes.append(f"In {shape.series_count:,} series{' here' * ('sites' in shapes.extra)}.")
    if levels_differ(shapes) and shape.low and shape.high and not shapes.variables:
        notes.append(
            f"Most readings lie from {figure(min(shape.low))} to {figure(max(shape.high))}."
        )
    if number + 1 in shapes.extra.get("faint", ()):
        notes.append("Noise alone could give this shape.")
    when = shape.when or ""
    return tag(
        f"article.card.{kind(number)}",
        tag("h3", tag("span.swatch"), f"Shape {number + 1}: {percent(shape.share)} of {whole}"),
        tag("p", f"{when[0].upper()}{when[1:]}.") if when else None,
        tag("p.note", " ".join(notes)),
        _curves(shapes, axes, shape, kind(number)),
        calendar_bars(shape.calendar, every, shapes.parameters.window, kind(number)),
    )


def _variables(shapes: Shapes, curve: Floats) -> Floats:
    return np.reshape(curve, (len(shapes.variables) or 1, -1))[:MOST_VARIABLES]


def _axes(shapes: Shapes, curves: Sequence[Floats]) -> list[CurveAxes]:
    """For each variable, axes that hold all of the curves."""
    split = zip(*(_variables(shapes, curve) for curve in curves), strict=True)
    return [CurveAxes(shapes.parameters, own) for own in split]


def _curves(
    shapes: Shapes,
    axes: Sequence[CurveAxes],
    shape: Shape | None,
    colour: str,
    window: Unusual | None = None,
) -> list[Element]:
    form = window is None and shape is not None and (not shape.shape or levels_differ(shapes))
    unit = "Form only, in deviations" if form else "In the data's units"
    charts = []
    for at, own in enumerate(axes):
        drawn: list[Content] = []
        if shape is not None:
            mean, low, high = (
                _variables(shapes, each)[at] for each in curve_and_band(shapes, shape, window)
            )
            drawn += [own.band(low, high, colour), own.line(mean, colour)]
        if window is not None:
            drawn.append(own.line(_variables(shapes, np.array(window.readings))[at], kind(None)))
        name = shapes.variables[at] if shapes.variables else shapes.value
        caption = f"{name}: {unit.lower()}" if name else unit
        charts.append(own.chart(caption, drawn))
    return charts


def _unusual(shapes: Shapes, unusual: Sequence[Unusual], placed: Placed | None) -> Element:
    noun, count = _noun(shapes), len(unusual)
    title = f"Unusual {noun}s"
    if not unusual:
        return section("unusual", title, tag("p.lead", f"No {noun} stands out."))
    drawn = [each for each in unusual[: SHOWN_UNUSUAL // 2] if each.readings]
    rows = [
        [
            tag("td", _start(each)),
            tag("td", each.series),
            tag("td", _REASONS.get(each.reason, each.reason)),
            tag("td.number", f"{each.score:.1f}"),
        ]
        for each in unusual[:_MOST_UNUSUAL]
    ]
    header = [tag("th", "Start"), tag("th", "Series"), tag("th", "Why"), tag("th.number", "Score")]
    if placed is None or len(placed.series) == 1:
        header, *rows = ([cells[0], *cells[2:]] for cells in (header, *rows))
    lead = (
        f"{counted(count, noun)} fit{'s' * (count == 1)} no shape. The higher the score, the "
        "further from the ordinary."
        + " The worst are drawn over their nearest shape."
        * bool(drawn)
    )
    cut = f"Only the worst {_MOST_UNUSUAL} are listed; “veilmine shapes --unusual” gives them all."
    return section(
        "unusual",
        title,
        tag("p.lead", lead),
        tag("p.cut", cut) if count > _MOST_UNUSUAL else None,
        tag("div.cards", (_unusual_card(shapes, each) for each in drawn)),
        table(header, rows),
    )


def _unusual_card(shapes: Shapes, window: Unusual) -> Element:
    """It has axes of its own, so that it cannot flatten the shapes."""
    nearest = shapes[window.nearest - 1] if window.nearest else None
    nearest = nearest if nearest and nearest.shape else None
    readings = np.array(window.readings)
    axes = _axes(shapes, [readings, *(curve_and_band(shapes, nearest, window) if nearest else ())])
    beside = f", beside shape {window.nearest}" * (nearest is not None)
    return tag(
        "article.card",
        tag("h3", _start(window)),
        tag("p.note", f"{_REASONS.get(window.reason, window.reason)}{beside}. {window.series}"),
        _curves(shapes, axes, nearest, kind((window.nearest or 1) - 1), window),
    )


def _start(window: Unusual) -> str:
    return f"Reading {window.start:,}" if window.time is None else spell_time(window.time)
