"""Pictures of shapes. They hold only what the result does, and matplotlib loads on first use."""

import os
import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from veilmine._runtime.arrays import Floats
from veilmine.report.plots.calendar import SHAPE_COLOURS, draw_calendar
from veilmine.report.plots.pictures import WindowAxis, save_picture, short_label
from veilmine.series.shapes.calendar import spell_time
from veilmine.series.shapes.results import Shape, Shapes, Unusual

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, SubFigure

_COLUMNS = 4
MOST_VARIABLES = 8
_NORMAL_95 = 1.96
FORMS = (
    "The series differ much in level, so each line is the mean form, with every window scaled to "
    "its own mean and deviation."
)


def plot_shapes(shapes: Shapes, *, path: str | os.PathLike[str] | None = None) -> "Figure":
    """Draw the `shapes`, their calendar and the most unusual windows; save it at any `path`."""
    from matplotlib.figure import Figure

    shown = shapes.patterns[: len(SHAPE_COLOURS)]
    odd = [each for each in (shapes.unusual or ())[:_COLUMNS] if each.readings]
    panel = 0.9 + 1.4 * min(len(shapes.variables) or 1, MOST_VARIABLES)
    placed = any(each.sightings for each in shown)
    heights = [0.4 + panel * max(1, -(-len(shown) // _COLUMNS))]
    heights += [2.5] * placed + [0.4 + panel] * bool(odd)
    figure = Figure(figsize=(12, 0.8 + sum(heights)), layout="constrained")
    parts = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    more = f" (the first {len(shown)} are drawn)" * (len(shown) < len(shapes))
    figure.suptitle(str(shapes).partition("\n")[0] + more)
    if shown:
        _draw_shapes(parts[0], shapes, shown)
    else:
        parts[0].text(0.5, 0.5, textwrap.fill(shapes.why_fewer or "", 110), ha="center")
    if placed:
        draw_calendar(parts[1].subplots(), shapes)
    if odd:
        parts[-1].suptitle("The most unusual windows (black), by the nearest shape", fontsize=10)
        for axes, window in zip(_panels(parts[-1], shapes, len(odd), False), odd, strict=False):
            _draw_unusual(axes, shapes, window)
    if shapes.privacy:
        figure.supxlabel(textwrap.fill(shapes.protection, 170), fontsize=8, parse_math=False)
    save_picture(figure, path)
    return figure


def _panels(part: "SubFigure", shapes: Shapes, count: int, alike: bool) -> list[list["Axes"]]:
    """For each of `count` curves, axes for each variable; if `alike`, on that variable's scale."""
    names = shapes.variables[:MOST_VARIABLES] or ("",)
    rows = -(-count // _COLUMNS)
    columns = max(2, -(-count // rows))
    grid = part.add_gridspec(rows * len(names), columns)
    span, label, ticks = WindowAxis.of(shapes.parameters)
    forms = alike and (levels_differ(shapes) or not all(each.shape for each in shapes))
    unit = "deviations" if forms else "value"
    if shapes.value:
        unit = short_label(shapes.value) + ", in deviations" * forms
    panels: list[list[Axes]] = []
    for number in range(count):
        row, column = divmod(number, columns)
        own = []
        for place, name in enumerate(names):
            first = panels[0][place] if panels and alike else None
            axes = part.add_subplot(grid[row * len(names) + place, column], sharey=first)
            axes.spines[["top", "right"]].set_visible(False)
            axes.tick_params(labelsize=8)
            axes.set_xlim(0, span)
            if ticks:
                axes.set_xticks(list(ticks), list(ticks.values()))
            if not column:
                axes.set_ylabel(short_label(name) or unit, fontsize=9, parse_math=False)
            own.append(axes)
        own[-1].set_xlabel(label, fontsize=8)
        panels.append(own)
    return panels


def _draw_shapes(part: "SubFigure", shapes: Shapes, shown: tuple[Shape, ...]) -> None:
    band = "1.96 standard errors of the noise" if shapes.privacy else "the middle 80% of readings"
    part.suptitle(FORMS if levels_differ(shapes) else f"Line: the mean. Band: {band}.", fontsize=10)
    for number, panel in enumerate(_panels(part, shapes, len(shown), True)):
        shape = shown[number]
        _draw_shape(panel, shapes, number, None)
        share = f"{shape.share:.0%}"
        if shape.share_low is not None and shape.share_high is not None:
            share += f" ({shape.share_low:.0%} to {shape.share_high:.0%})"
        title = f"{number + 1}: {'about ' * bool(shapes.privacy)}{shape.count:,} windows, {share}"
        when = textwrap.wrap(shape.when or "", 34, max_lines=3)
        panel[0].set_title("\n".join([title, *when]), loc="left", fontsize=9)


def levels_differ(shapes: Shapes) -> bool:
    """Whether series lie so far apart that curves in the data's units would look flat."""
    widths = [
        np.subtract(high, low).mean() / (np.ptp(mean) or 1)
        for each in shapes
        if each.shape and each.low and each.high and (each.series_count or 0) > 1
        for mean, low, high in zip(
            *map(shapes._split, (each.shape, each.low, each.high)), strict=True
        )
    ]
    return shapes.parameters.normalize != "global" and bool(widths and np.median(widths) > 2)


def curve_and_band(
    shapes: Shapes, shape: Shape, beside: Unusual | None = None
) -> tuple[Floats, Floats, Floats]:
    """A shape's mean, and the edges of its band of readings or, if it is private, of noise.

    Where levels differ it is the form with no band, on the scale of any window `beside` it.
    """
    if levels_differ(shapes):
        form = shapes._split(shape.form)
        if beside and beside.readings and len(beside.readings) == len(shape.form):
            own = shapes._split(beside.readings)
            form = own.mean(axis=1, keepdims=True) + form * own.std(axis=1, keepdims=True)
        return form.ravel(), form.ravel(), form.ravel()
    curve = np.array(shape.shape or shape.form)
    if shape.low and shape.high:
        return curve, np.array(shape.low), np.array(shape.high)
    error = _NORMAL_95 * ((shape.shape_error if shape.shape else shape.form_error) or 0)
    return curve, curve - error, curve + error


def _draw_shape(panel: list["Axes"], shapes: Shapes, number: int, beside: Unusual | None) -> None:
    shape = shapes[number]
    colour = SHAPE_COLOURS[number] if number < len(SHAPE_COLOURS) else "#BBBBBB"
    curves = curve_and_band(shapes, shape, beside)
    for place, axes in enumerate(panel):
        (at, mean), (_, low), (_, high) = (_points(c, shapes, place) for c in curves)
        axes.fill_between(at, low, high, color=colour, alpha=0.22, lw=0)
        axes.plot(at, mean, color=colour, lw=1.8)


def _draw_unusual(panel: list["Axes"], shapes: Shapes, window: Unusual) -> None:
    if window.nearest:
        _draw_shape(panel, shapes, window.nearest - 1, window)
    for place, axes in enumerate(panel):
        axes.plot(*_points(window.readings, shapes, place), color="#111111", lw=1.2)
    when = f"reading {window.start:,}" if window.time is None else spell_time(window.time)
    reason = window.reason + " for this series" * (window.reason in ("high", "low"))
    title = f"{short_label(window.series)}\n{when}\n{reason}, score {window.score:.1f}"
    panel[0].set_title(title, loc="left", fontsize=9, parse_math=False)


def _points(curve: Any, shapes: Shapes, variable: int) -> tuple[Any, Any]:
    own = np.reshape(curve, (len(shapes.variables) or 1, -1))[variable]
    return WindowAxis.of(shapes.parameters).points(own)
