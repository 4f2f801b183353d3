"""Small charts as inline SVG, which takes the page's colours and shrinks to a phone."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

import numpy as np

from veilmine._runtime.arrays import Floats, Ints
from veilmine.report.markup import Content, tag
from veilmine.report.plots.calendar import FURTHER, UNUSUAL
from veilmine.report.plots.pictures import WindowAxis
from veilmine.series.motifs.notation import figure
from veilmine.series.parameters import WindowParameters

WIDTH = 300
_LEFT, _TOP, _BOTTOM = 44, 6, 106
_MOST_POINTS = 300


def kind(number: int | None) -> str:
    """The class that colours the pattern of this number, from 0; None for unusual windows."""
    return f"kind{UNUSUAL if number is None else min(number, FURTHER)}"


def chart(caption: str, height: float, *content: Content, told: str = "") -> Element:
    """A drawing under its caption. `told` gives a screen reader what it shows."""
    box = f"0 0 {WIDTH} {height:g}"
    drawing = tag("svg", content, viewBox=box, role="img", aria_label=f"{caption}. {told}".strip())
    return tag("figure", tag("figcaption", caption), drawing)


def text(words: str, x: float, y: float, anchor: str = "") -> Element:
    return tag(f"text.{anchor}" if anchor else "text", words, x=f"{x:.1f}", y=f"{y:.1f}")


def boxes(name: str, corners: Sequence[Sequence[float]]) -> Element:
    """One path of rectangles, each given as left, top, width and height."""
    outline = (f"M{x:.1f} {y:.1f}h{w:.2f}v{h:.1f}h{-w:.2f}z" for x, y, w, h in corners)
    return tag(f"path.{name}", d="".join(outline))


class CurveAxes:
    """Axes over one window, for values that include all of `curves`."""

    def __init__(self, asked: WindowParameters, curves: Sequence[Floats]) -> None:
        from matplotlib.ticker import MaxNLocator

        self.span, self.label, ticks = self._axis = WindowAxis.of(asked)
        values = np.concatenate(curves).clip(-1e150, 1e150)
        self.levels = np.asarray(MaxNLocator(4).tick_values(values.min(), values.max()))
        steps = MaxNLocator(7, steps=[1, 2, 5, 10], integer=self.span > 3)
        times = steps.tick_values(0, self.span)
        self.times = ticks or {float(time): f"{time:g}" for time in times if 0 <= time <= self.span}

    def line(self, curve: Floats, colour: str) -> Element:
        return tag(f"polyline.line.{colour}", points=self._points(curve))

    def band(self, low: Floats, high: Floats, colour: str) -> Element:
        back = " ".join(reversed(self._points(high).split()))
        return tag(f"polygon.band.{colour}", points=f"{self._points(low)} {back}")

    def steps(self, levels: Floats, name: str) -> Element:
        edges = np.linspace(0, self.span, len(levels) + 1).repeat(2)[1:-1]
        return tag(f"polyline.{name}", points=self._spell(edges, levels.repeat(2)))

    def chart(self, caption: str, *content: Content) -> Element:
        heights = [self._y(level) for level in self.levels]
        return chart(
            caption,
            _BOTTOM + 28,
            tag("path.axis", d="".join(f"M{_LEFT} {y:.1f}H{WIDTH - 8}" for y in heights)),
            (text(_short(level), _LEFT - 4, self._y(level) + 3, "end") for level in self.levels),
            (text(name, self._x(time), _BOTTOM + 13) for time, name in self.times.items()),
            text(self.label, self._x(self.span / 2), _BOTTOM + 25),
            content,
        )

    def _x(self, time: float) -> float:
        return _LEFT + (WIDTH - 8 - _LEFT) * time / self.span

    def _y(self, value: float) -> float:
        share = (value - self.levels[0]) / (np.ptp(self.levels) or 1)
        return float(_BOTTOM - (_BOTTOM - _TOP) * share)

    def _points(self, curve: Floats) -> str:
        return self._spell(*self._axis.points(curve, _MOST_POINTS))

    def _spell(self, times: Floats, values: Floats) -> str:
        pairs = zip(times.tolist(), values.tolist(), strict=True)
        return " ".join(f"{self._x(time):.1f},{self._y(value):.1f}" for time, value in pairs)


def _short(level: float) -> str:
    return f"{level:.3g}" if abs(level) >= 1e7 else figure(round(level, 12) + 0.0)


def bar_chart(
    caption: str, names: Sequence[str], counts: Ints, totals: Ints | None, colour: str
) -> Element:
    """A bar for each count, in front of a faint one for its total if that is known."""
    step, floor = WIDTH / len(names), 44
    scale = 32 / max((counts if totals is None else totals).max(), 1)

    def bars(name: str, heights: Ints) -> Element:
        tops = enumerate((heights * scale).tolist())
        return boxes(name, [((at + 0.1) * step, floor - up, 0.8 * step, up) for at, up in tops])

    few = len(names) <= 12
    tops = floor - 2 - (counts if totals is None else totals) * scale
    return chart(
        caption,
        floor + 13,
        None if totals is None else bars("all", totals),
        bars(f"bars.{colour}", counts),
        (text(_count(n), (at + 0.5) * step, tops[at]) for at, n in enumerate(counts) if few and n),
        (
            text(name[: 3 if few else 2], (at + 0.5) * step, floor + 11)
            for at, name in enumerate(names)
            if few or at % 3 == 0
        ),
        told=", ".join(f"{name} {count:,}" for name, count in zip(names, counts, strict=True)),
    )


def _count(count: int) -> str:
    if count < 1000:
        return str(count)
    return f"{count / 1e3:.{int(count < 9950)}f}k" if count < 999_500 else f"{count / 1e6:.1f}M"
