"""`Chart` and `ChartCard`: what is drawn, as SVG in a page or by matplotlib in a picture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from veilmine._runtime.arrays import Floats
from veilmine.io.times.durations import DAY, HOUR, MINUTE, SECOND, WEEK, microseconds
from veilmine.series.calendar import WEEKDAYS
from veilmine.series.notation import figure
from veilmine.series.parameters import WindowParameters

FURTHER, UNUSUAL = 12, 13
"""The colours after those of the first patterns: of all further ones, and of unusual windows."""
_MOST_POINTS = 300


class Drawn(NamedTuple):
    """A line, a band's outline or boxes, in the colour of the pattern with this number from 0.

    `points` has x and y in each row, or for "bars" and "all" a box's x, y, width and height.
    """

    style: Literal["line", "example", "letters", "band", "bars", "all"]
    colour: int
    points: Floats


@dataclass(frozen=True)
class Chart:
    """Marks between limits, which run left to right and bottom to top. A chart is 300 wide.

    `labels` are texts above points, and `told` gives a screen reader what the chart shows.
    """

    caption: str
    xlim: tuple[float, float]
    ylim: tuple[float, float]
    marks: Sequence[Drawn] = ()
    xticks: Mapping[float, str] = field(default_factory=dict)
    yticks: Mapping[float, str] = field(default_factory=dict)
    xlabel: str = ""
    height: float = 100
    grid: bool = False
    labels: Sequence[tuple[float, float, str]] = ()
    told: str = ""

    def drawn(self, caption: str, *marks: Drawn) -> "Chart":
        return replace(self, caption=caption, marks=marks)

    def curve(self, style: Any, colour: int, values: Floats) -> Drawn:
        """A line through the readings of a window that spans the chart."""
        at = (np.arange(len(values)) + 0.5) * self.xlim[1] / len(values)
        return Drawn(style, colour, np.column_stack([at, values])[:: -(-len(at) // _MOST_POINTS)])

    def band(self, colour: int, low: Floats, high: Floats) -> Drawn:
        there, back = (self.curve("band", colour, each).points for each in (low, high))
        return Drawn("band", colour, np.vstack([there, back[::-1]]))

    def steps(self, style: Any, colour: int, levels: Floats) -> Drawn:
        edges = np.linspace(*self.xlim, len(levels) + 1).repeat(2)[1:-1]
        return Drawn(style, colour, np.column_stack([edges, levels.repeat(2)]))


class ChartCard(NamedTuple):
    """A pattern or a window: its title, lines of text, and charts. Only a page has the `bars`."""

    charts: Sequence[Chart]
    title: str = ""
    notes: Sequence[str] = ()
    colour: int | None = None
    bars: Sequence[Chart] = ()


def window_axes(asked: WindowParameters, curves: Sequence[Floats]) -> Chart:
    """An empty chart over one window, for values that include all of `curves`."""
    from matplotlib.ticker import MaxNLocator

    span, label, ticks = _window_axis(asked)
    times = MaxNLocator(7, steps=[1, 2, 5, 10], integer=span > 3).tick_values(0, span)
    ticks = ticks or {float(time): f"{time:g}" for time in times if 0 <= time <= span}
    return value_axes(np.concatenate(curves), (0, span), ticks, label)


def value_axes(
    values: Floats, xlim: tuple[float, float], xticks: Mapping[float, str], xlabel: str
) -> Chart:
    """An empty chart whose round levels include all the `values`."""
    from matplotlib.ticker import MaxNLocator

    values = values.clip(-1e150, 1e150)
    levels = list(map(float, MaxNLocator(4).tick_values(values.min(), values.max())))
    names = {at: f"{at:.3g}" if abs(at) >= 1e7 else figure(round(at, 12) + 0.0) for at in levels}
    return Chart("", xlim, (levels[0], levels[-1]), (), xticks, names, xlabel, grid=True)


def short_label(name: str) -> str:
    name = "".join(letter if letter.isprintable() else "?" for letter in name)
    return name if len(name) <= 24 else f"{name[:23]}…"


def _window_axis(asked: WindowParameters) -> tuple[float, str, dict[float, str]]:
    """The length of the axis, its label, and by the calendar its named ticks."""
    if isinstance(asked.window, int):
        return asked.window, "readings into the window", {}
    length, side_by_side = microseconds(asked.window), asked.step in (None, asked.window)
    if side_by_side and length == DAY:
        return 24, "time of day", {hour: f"{hour:02}:00" for hour in range(0, 24, 6)}
    if side_by_side and length == WEEK:
        return 7, "day of the week", {at + 0.5: name[:3] for at, name in enumerate(WEEKDAYS)}
    units = ((DAY, "days"), (HOUR, "hours"), (MINUTE, "minutes"), (SECOND, "seconds"))
    size, name = next((unit for unit in units if length > 2 * unit[0]), units[-1])
    return length / size, f"{name} into the window", {}
