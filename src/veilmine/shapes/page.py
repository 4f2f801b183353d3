"""The page and the picture of shapes. Both are drawn from the result, and hold no more."""

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element

import numpy as np

from veilmine._runtime.arrays import Floats
from veilmine.density.uncertainty.intervals import Z
from veilmine.report.document import Cover, page
from veilmine.report.markup import counted, percent, percent_range, section, table, tag
from veilmine.report.protection import series_protection
from veilmine.report.series.charts import (
    FURTHER,
    UNUSUAL,
    Chart,
    ChartCard,
    short_label,
    window_axes,
)
from veilmine.report.series.picture import picture
from veilmine.report.series.svg import card_grid
from veilmine.report.series.when import Placed, calendar_bars
from veilmine.series.calendar import Calendar, spell_time
from veilmine.series.notation import figure
from veilmine.shapes.results import Shape, Shapes, Unusual

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_VARIABLES = 8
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
    drawing, sites = _Drawing(shapes), shapes.extra.get("sites", ())
    noun, placed, window = drawing.noun, drawing.placed, shapes.parameters.window
    facts = [counted(len(shapes), "shape")]
    if shapes.windows is not None:
        length = f" of {window}{' readings' * isinstance(window, int)}" * (noun == "window")
        facts.append(f"{'about ' * bool(shapes.privacy)}{counted(shapes.windows, noun)}{length}")
    elif shapes.series is not None:
        facts.append(f"about {shapes.series:,} series")
    cover = Cover(
        subject="Typical shapes" if noun == "window" else f"Typical {noun}s",
        name=name,
        facts=facts + (placed.period() if placed else []),
        protection=series_protection(shapes.privacy, shapes.protection, "shapes", sites),
        trust=_trust(drawing),
        sites=sites,
    )
    lead = drawing.lines
    if shapes.coverage is not None and len(shapes):
        verb = "shape covers" if len(shapes) == 1 else "shapes cover"
        lead = f"{len(shapes)} {verb} {percent(shapes.coverage)} of {drawing.whole}. {lead}"
    notes = (tag("p.note", each) for each in (shapes.why_fewer, *(shapes.notes or ())) if each)
    cards = (tag("p.lead", lead), card_grid(drawing.cards())) if len(shapes) else None
    sections = [section("shapes", "Shapes", cards, notes)]
    sections += [] if shapes.unusual is None else [_unusual(drawing, shapes.unusual)]
    sections += [placed.section([f"shape {n + 1}" for n in range(len(shapes))])] if placed else []
    return page(cover, sections)


def plot_shapes(shapes: Shapes, *, path: str | os.PathLike[str] | None = None) -> "Figure":
    """Draw the `shapes`, their calendar and the most unusual windows; save it at any `path`."""
    drawing, more = _Drawing(shapes), f" (the first {FURTHER} are drawn)" * (len(shapes) > FURTHER)
    parts = {drawing.lines: list(drawing.cards())[:FURTHER]}
    parts |= [drawing.placed.cards()] if drawing.placed else []
    parts["The most unusual windows (black), by the nearest shape"] = drawing.unusual_cards(4)
    foot = [not len(shapes) and shapes.why_fewer, shapes.privacy and shapes.protection]
    title = str(shapes).partition("\n")[0] + more
    return picture(title, parts, " ".join(map(str, filter(None, foot))), path)


class _Drawing:
    """The cards of a result. `as_forms` if curves in the data's units would look flat."""

    def __init__(self, shapes: Shapes) -> None:
        self.shapes, asked = shapes, shapes.parameters
        self.noun = "window" if asked.step else _NOUNS.get(str(asked.window), "window")
        self.whole = "the readings" if asked.step else f"all {self.noun}s"
        self._odd = [each.sighting for each in shapes.unusual or ()]
        self.placed = Placed.of([each.sightings for each in shapes], asked.window, self._odd)
        widths = [
            (high - low).mean() / (np.ptp(mean) or 1)
            for each in shapes
            if each.shape and each.low and each.high and (each.series_count or 0) > 1
            for mean, low, high in self._split(each.shape, each.low, each.high)
        ]
        self.as_forms = asked.normalize != "global" and bool(widths and np.median(widths) > 2)

    @property
    def lines(self) -> str:
        """What the lines and bands show."""
        if self.as_forms:
            return (
                "The series differ much in level, so each line is the mean form, with every "
                "window scaled to its own mean and deviation."
            )
        band = "the middle 80% of readings"
        band = "1.96 standard errors of the noise" if self.shapes.privacy else band
        return f"The line is the mean, and the band holds {band}."

    def cards(self) -> Iterator[ChartCard]:
        """A card for each shape. One that only other sites have is a form, on axes of its own."""
        shapes, asked = self.shapes, self.shapes.parameters
        seen = [*self._odd, *(own for each in shapes for own in each.sightings or ())]
        every = None if asked.step else Calendar.of(seen)
        curves: dict[bool, list[Floats]] = {}
        for each in shapes:
            curves.setdefault(bool(each.shape), []).append(self._curves(each))
        axes = {in_units: self._axes(np.hstack(own)) for in_units, own in curves.items()}
        whole = self.whole if shapes.series is None else f"the average series' {self.noun}s"
        for number, shape in enumerate(shapes):
            colour, when = min(number, FURTHER), shape.when or ""
            unit = "In the data's units"
            unit = unit if shape.shape and not self.as_forms else "Form only, in deviations"
            yield ChartCard(
                self._charts(axes[bool(shape.shape)], self._curves(shape), colour, unit),
                f"Shape {number + 1}: {percent(shape.share)} of {whole}",
                [when and f"{when[0].upper()}{when[1:]}.", " ".join(self._notes(number, shape))],
                colour,
                calendar_bars(shape.calendar, every, asked.window, colour),
            )

    def unusual_cards(self, most: int) -> list[ChartCard]:
        """Each has axes of its own, so that it cannot flatten the shapes."""
        cards = []
        for window in (self.shapes.unusual or ())[:most]:
            if not window.readings:
                continue
            own = curves = self._split(window.readings)
            note, number = _REASONS[window.reason], (window.nearest or 0) - 1
            if number >= 0 and len(self.shapes[number].shape or ()) == len(window.readings):
                beside = self._curves(self.shapes[number])
                if self.as_forms:
                    beside = own.mean(2, keepdims=True) + beside * own.std(2, keepdims=True)
                curves, note = np.hstack([beside, own]), f"{note}, beside shape {window.nearest}"
            charts = self._charts(self._axes(curves), curves, number, "In the data's units")
            note += f", with a score of {window.score:.1f}. {short_label(window.series)}"
            cards.append(ChartCard(charts, _start(window), [note]))
        return cards

    def _notes(self, number: int, shape: Shape) -> Iterator[str]:
        shapes = self.shapes
        if shapes.series is None:  # Otherwise the count is no number of series that have the shape.
            yield f"{'About ' * bool(shapes.privacy)}{counted(shape.count, self.noun)}."
        if shape.share_low is not None and shape.share_high is not None:
            yield f"Likely {percent_range(shape.share_low, shape.share_high)}."
        if (shape.series_count or 0) > 1:
            yield f"In {shape.series_count:,} series{' here' * ('sites' in shapes.extra)}."
        if self.as_forms and shape.low and shape.high and not shapes.variables:
            yield f"Most readings lie from {figure(min(shape.low))} to {figure(max(shape.high))}."
        if number + 1 in shapes.extra.get("faint", ()):
            yield "Noise alone could give this shape."

    def _split(self, *curves: Sequence[float] | Floats) -> Floats:
        """Variables x curves x readings."""
        split = np.stack([self.shapes._split(each) for each in curves], axis=1)
        return split[:_MOST_VARIABLES]

    def _curves(self, shape: Shape) -> Floats:
        """A shape's mean, and the edges of its band of readings or, if it is private, of noise."""
        if shape.low and shape.high and shape.shape and not self.as_forms:
            return self._split(shape.shape, shape.low, shape.high)
        in_units = shape.shape and not self.as_forms
        mean = np.array(shape.shape if in_units else shape.form)
        error = Z * ((shape.shape_error if in_units else shape.form_error) or 0)
        return self._split(mean, mean - error, mean + error)

    def _axes(self, curves: Floats) -> list[Chart]:
        return [window_axes(self.shapes.parameters, list(own)) for own in curves]

    def _charts(self, axes: list[Chart], curves: Floats, number: int, unit: str) -> list[Chart]:
        """For each variable: a shape's three curves, an unusual window's one, or all four."""
        charts, colour = [], min(number, FURTHER)
        names = self.shapes.variables or [self.shapes.value]
        for name, own, lines in zip(names, axes, curves, strict=False):
            marks = [own.curve("line", UNUSUAL, lines[-1])] if len(lines) != 3 else []
            if len(lines) >= 3:
                marks[:0] = own.band(colour, *lines[1:3]), own.curve("line", colour, lines[0])
            caption = f"{short_label(name)}: {unit.lower()}" if name else unit
            charts.append(own.drawn(caption, *marks))
        return charts


def _trust(drawing: _Drawing) -> str:
    if drawing.shapes.privacy:
        return (
            "Shares and curves hold random noise, on purpose. The range of a share, and the band "
            "around a curve, show how far that can move them, 19 times in 20. Times and unusual "
            "windows are not given."
        )
    own = " Curves in the data's units, times and unusual windows are this site's own."
    own *= "sites" in drawing.shapes.extra
    band = f", so its band shows how much single {drawing.noun}s differ from it"
    band *= not drawing.as_forms
    return f"The counts are exact for this data. A shape is an average{band}.{own}"


def _unusual(drawing: _Drawing, unusual: Sequence[Unusual]) -> Element:
    noun, count, cards = drawing.noun, len(unusual), drawing.unusual_cards(6)
    title = f"Unusual {noun}s"
    if not unusual:
        return section("unusual", title, tag("p.lead", f"No {noun} stands out."))
    rows = [
        [
            tag("td", _start(each)),
            tag("td", each.series),
            tag("td", _REASONS[each.reason]),
            tag("td.number", f"{each.score:.1f}"),
        ]
        for each in unusual[:_MOST_UNUSUAL]
    ]
    header = [tag("th", "Start"), tag("th", "Series"), tag("th", "Why"), tag("th.number", "Score")]
    if drawing.placed and len(drawing.placed.series) == 1:
        header, *rows = ([cells[0], *cells[2:]] for cells in (header, *rows))
    lead = (
        f"{counted(count, noun)} fit{'s' * (count == 1)} no shape. The higher the score, the "
        "further from the ordinary."
    )
    lead += " The worst are drawn over their nearest shape." * bool(cards)
    cut = f"Only the worst {_MOST_UNUSUAL} are listed; “veilmine shapes --unusual” gives them all."
    told = tag("p.lead", lead), tag("p.cut", cut) if count > _MOST_UNUSUAL else None
    return section("unusual", title, told, card_grid(cards), table(header, rows))


def _start(window: Unusual) -> str:
    return f"Reading {window.start:,}" if window.time is None else spell_time(window.time)
