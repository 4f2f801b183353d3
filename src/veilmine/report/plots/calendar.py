"""The calendar of a result: which shape each window had."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from veilmine._runtime.arrays import Ints
from veilmine.io.times.durations import DAY, microseconds
from veilmine.report.plots.pictures import COLOURS, short_label
from veilmine.series.motifs.findings import Sightings
from veilmine.series.shapes.calendar import MONTHS, WEEKDAYS
from veilmine.series.shapes.results import Shapes, Unusual

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SHAPE_COLOURS = (*COLOURS, "#7B4FA3", "#8C564B", "#BCBD22", "#F0E442", "#1B4D3E", "#F4B6C2")
_PALETTE = (*SHAPE_COLOURS, "#BBBBBB", "#111111")  # Then come further shapes, and the unusual.
FURTHER, UNUSUAL = len(_PALETTE) - 2, len(_PALETTE) - 1
_MOST_LANES = 12
_MOST_STEPS = 400
_PARTS = 16


class Placed(NamedTuple):
    """The `series`, and for each window its number among them, its place and its colour.

    A place is in microseconds if the windows are `dated`, and otherwise in readings.
    """

    series: list[str]
    lanes: Ints
    at: Ints
    kinds: Ints
    dated: bool


def place_windows(
    patterns: Sequence[Sequence[Sightings] | None], unusual: Sequence[Unusual]
) -> Placed | None:
    """Where the windows of each pattern lie, and the unusual ones; None if none is given."""
    seen = [(min(n, FURTHER), s) for n, own in enumerate(patterns) for s in own or ()]
    dated = all(s.times and s.times.wall.dtype.kind == "M" for _, s in seen)
    dated = dated and all(isinstance(each.time, str) for each in unusual)
    names = sorted({s.series for _, s in seen} | {each.series for each in unusual})
    lane = {name: number for number, name in enumerate(names)}
    parts = []
    for kind, (series, starts, times) in seen:
        places = times.wall.view(np.int64) if dated and times else starts
        parts.append(np.stack(np.broadcast_arrays(lane[series], places, kind)))
    for each in unusual:
        at = np.datetime64(str(each.time)[:19], "us").astype(np.int64) if dated else each.start
        parts.append(np.array([[lane[each.series]], [at], [UNUSUAL]]))
    if not parts:
        return None
    lanes, places, kinds = np.concatenate(parts, axis=1)
    return Placed(names, lanes, places, kinds, dated)


def draw_calendar(axes: "Axes", shapes: Shapes) -> None:
    """Days of one series as a calendar, a few series as lanes, and many as shares over time."""
    placed = place_windows([each.sightings for each in shapes], shapes.unusual or ())
    assert placed is not None
    names, lanes, places, kinds, dated = placed
    title = "Which shape each window had (black: unusual)"
    daily = shapes.parameters.window == "1d" and not shapes.parameters.step
    if dated and daily and len(names) == 1:
        _draw_days(axes, places.astype("datetime64[us]").astype("datetime64[D]"), kinds)
    else:
        at = places / DAY if dated else places  # In days, as matplotlib counts dates.
        if len(names) <= _MOST_LANES:
            _draw_lanes(axes, names, lanes, at, kinds, _length(shapes, dated=dated))
        else:
            _draw_shares(axes, at, kinds)
            title = f"Share of each shape among {len(names):,} series (black: unusual)"
        if dated:
            axes.xaxis_date()
        else:
            axes.set_xlabel("reading")
    axes.set_title(title, loc="left", fontsize=10)


def _paint(axes: "Axes", rows: Any, columns: Any, kinds: Ints, **placing: Any) -> None:
    from matplotlib.colors import to_rgba_array

    image = np.ones((rows.max() + 1, columns.max() + 1, 4))
    image[rows, columns] = to_rgba_array(list(_PALETTE))[kinds]
    axes.imshow(image, aspect="auto", interpolation="nearest", **placing)


def _draw_days(axes: "Axes", days: Any, kinds: Ints) -> None:
    """A column for each week, or past two years a row for each year."""
    months = np.arange(days.min().astype("datetime64[M]"), days.max().astype("datetime64[M]") + 1)
    if len(months) > 25:
        years = days.astype("datetime64[Y]")
        _paint(axes, (years - years.min()).astype(int), (days - years).astype(int), kinds)
        listed = np.arange(years.min(), years.max() + 1).astype(str)
        stride = -(-len(listed) // 16)
        axes.set_yticks(range(0, len(listed), stride), listed[::stride], fontsize=8)
        axes.set_xticks(np.arange(12) * 30.4, [name[:3] for name in MONTHS], ha="left")
        return
    weeks, weekdays = np.divmod(days.astype(np.int64) + 3, 7)
    _paint(axes, weekdays, weeks - weeks.min(), kinds)
    axes.set_yticks(range(7), [name[:3] for name in WEEKDAYS], fontsize=8)
    months = months[:: -(-len(months) // 12)]
    firsts = (months.astype("datetime64[D]").astype(np.int64) + 3) // 7 - weeks.min()
    axes.set_xticks(firsts.clip(0), months.astype(str), fontsize=8)


def _steps(at: Any) -> tuple[Ints, float]:
    """Each place's column, and the width of one: no narrower than the windows are apart."""
    apart = np.diff(np.unique(at))
    width = max(float(apart.min()), np.ptp(at) / _MOST_STEPS) if len(apart) else 1.0
    return np.rint((at - at.min()) / width).astype(np.int64), width


def _length(shapes: Shapes, *, dated: bool) -> float | None:
    """The length of a window in days or, without dates, in readings; None if it is not known."""
    window = shapes.parameters.window
    if isinstance(window, str):
        return microseconds(window) / DAY if dated else None
    return None if dated else window


def _draw_lanes(
    axes: "Axes", names: list[str], lanes: Ints, at: Any, kinds: Ints, length: float | None
) -> None:
    if length and np.ptp(at) < _MOST_STEPS * length:
        # Aligned motifs lie on no grid, so each is painted over its own length.
        within = (np.arange(_PARTS) + 0.5) * length / _PARTS
        at = np.add.outer(at, within).ravel()
        lanes, kinds = np.repeat(lanes, _PARTS), np.repeat(kinds, _PARTS)
        width = length / _PARTS
        columns = np.rint((at - at.min()) / width).astype(np.int64)
    else:
        columns, width = _steps(at)
    counts = np.zeros((len(names), columns.max() + 1, len(_PALETTE)), np.int64)
    np.add.at(counts, (lanes, columns, kinds), 1)
    extent = at.min(), at.min() + (columns.max() + 1) * width, len(names) - 0.5, -0.5
    _paint(axes, lanes, columns, counts.argmax(axis=2)[lanes, columns], extent=extent)
    axes.hlines(np.arange(1, len(names)) - 0.5, *extent[:2], color="white", lw=2)
    axes.set_yticks(range(len(names)), map(short_label, names), fontsize=8, parse_math=False)


def _draw_shares(axes: "Axes", at: Any, kinds: Ints) -> None:
    columns, width = _steps(at)
    counts = np.zeros((len(_PALETTE), columns.max() + 2))
    np.add.at(counts, (kinds, columns), 1)
    edges = at.min() + np.arange(counts.shape[1]) * width
    axes.stackplot(edges, 100 * counts / counts.sum(axis=0).clip(1), colors=_PALETTE, step="post")
    axes.set(xlim=(edges[0], edges[-1]), ylim=(0, 100), ylabel="% of windows")
