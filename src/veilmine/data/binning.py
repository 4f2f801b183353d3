"""Numeric columns: a small summary of where their values lie, and their bins."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from veilmine._runtime.arrays import Floats, Ints
from veilmine.io.times.scales import Scale, joint_scale

SUMMARY_LEVELS = 256
# Towards each end the levels close in, or a long tail would be drawn as far as its extreme.
_TAIL_LEVELS = 2.0 ** -np.arange(5, 20, 0.5)
_CLOCK_STEPS = (86_400.0, 3_600.0, 900.0, 300.0, 60.0)
_DECIMAL_STEPS = tuple(10.0**-digits for digits in range(-3, 10))
_FEWEST_VALUES = 10


def _rounded(values: Floats, step: float) -> Floats:
    if step < 1:
        return np.round(values, round(-math.log10(step)))
    return np.round(values / step) * step


def number_text(value: float) -> str:
    """The shortest text that reads back as `value`; whole numbers have no point."""
    return repr(float(value) + 0.0).removesuffix(".0")


@dataclass(frozen=True, eq=False)
class Spread:
    """A cumulative distribution, linear between `knots`; `below[i]` rows lie under `knots[i]`.

    A single value is a step between itself and the next float, so a column with few distinct
    values is summarised exactly.
    """

    knots: Floats
    below: Floats
    whole: bool
    scale: Scale | None = None
    """Set if the numbers are the seconds of dates, times of day or durations."""

    @classmethod
    def of(cls, values: Floats, weights: Floats, scale: Scale | None = None) -> "Spread":
        """The exact spread of weighted values."""
        distinct, inverse = np.unique(values, return_inverse=True)
        through = np.cumsum(np.bincount(inverse, weights))
        knots = np.column_stack([distinct, np.nextafter(distinct, np.inf)]).ravel()
        below = np.concatenate([[0.0], np.repeat(through, 2)[:-1]])
        rising = np.concatenate([[True], knots[1:] > knots[:-1]])
        return cls(
            knots[rising], below[rising], bool(np.all(distinct == np.floor(distinct))), scale
        )

    @classmethod
    def pooled(cls, parts: Sequence[tuple["Spread", float]]) -> "Spread":
        """The sum of spreads, each scaled by a factor, thinned to a bounded size."""
        knots = np.unique(np.concatenate([spread.knots for spread, _ in parts]))
        below = np.sum([spread.under(knots) * factor for spread, factor in parts], axis=0)
        if len(knots) > 2 * SUMMARY_LEVELS + 2:
            # The knots on both sides of each level keep every common value an exact step.
            even = np.arange(1, SUMMARY_LEVELS) / SUMMARY_LEVELS
            levels = np.concatenate([even, _TAIL_LEVELS, 1 - _TAIL_LEVELS])
            after = np.searchsorted(below, levels * below[-1])
            steps = np.diff(below, prepend=0)
            rest = np.cumsum(np.where(steps < below[-1] / 10, steps, 0))
            if 0 < rest[-1] < 0.9 * below[-1]:  # Heavy values would take most of the levels.
                after = np.append(after, np.searchsorted(rest, even * rest[-1]))
            kept = np.unique(np.concatenate([[0, len(knots) - 1], after - 1, after]))
            knots, below = knots[kept], below[kept]
        scale = joint_scale([spread.scale for spread, _ in parts if spread.scale])
        return cls(knots, below, all(spread.whole for spread, _ in parts), scale)

    def after(self, value: float) -> float:
        """The least number of this kind above `value`."""
        above = max(value + self.whole, math.nextafter(value, math.inf))
        return self.scale.ceil(above) if self.scale else above

    def text(self, value: float) -> str:
        """How a value or an edge is written."""
        return self.scale.text(value) if self.scale else number_text(value)

    def under(self, points: Floats | Sequence[float]) -> Floats:
        """The weight of the values less than each point."""
        at = np.clip(np.asarray(points, np.float64), self.knots[0], self.knots[-1])
        return _interpolate(at, self.knots, self.below)[0]

    def quantiles(self, weights: Floats) -> Floats:
        """The values that have these weights under them."""
        values, ceilings = _interpolate(weights, self.below, self.knots)
        values = np.minimum(values, np.nextafter(ceilings, -np.inf))
        return np.floor(values) if self.whole else values


def _interpolate(at: Floats, xs: Floats, ys: Floats) -> tuple[Floats, Floats]:
    """Like `np.interp`, which overflows on steps one float wide; also each segment's end."""
    left = np.clip(np.searchsorted(xs, at, side="right") - 1, 0, len(xs) - 2)
    width = xs[left + 1] - xs[left]
    share = np.divide(at - xs[left], width, out=np.zeros(len(at)), where=width > 0)
    return ys[left] + share * (ys[left + 1] - ys[left]), ys[left + 1]


@dataclass(frozen=True, eq=False)
class Bins:
    """Half-open intervals between `edges`. The outer two are unbounded, so any number has a bin."""

    edges: tuple[float, ...]
    spread: Spread
    apart: tuple[float, ...] = ()
    """Heavy values. A bin that holds nothing else is written as its value."""
    equal_width: bool = False
    """Cut from a schema's bounds alone, so perhaps far from where the rows are."""
    decimals: int | None = None
    """The digits after the point that the numbers have, if the spread cannot show that."""

    @classmethod
    def even(
        cls,
        edges: Sequence[float],
        low: float,
        high: float,
        *,
        whole: bool,
        apart: Sequence[float] = (),
        scale: Scale | None = None,
    ) -> "Bins":
        """Bins that tell nothing of the rows: values lie evenly in each, from `low` to `high`."""
        knots = np.array([low, *edges, high + 1 if whole else np.nextafter(high, np.inf)], float)
        knots[-1] = scale.ceil(knots[-1]) if scale else knots[-1]
        spread = Spread(knots, np.arange(len(knots), dtype=np.float64), whole, scale)
        kept = tuple(value for value in apart if value in edges or spread.after(value) in edges)
        return cls(tuple(edges), spread, kept)

    def blurred(self, edges: Sequence[float], least: float) -> "Bins":
        """Even bins at `edges`, which end at round numbers `least` rows or more from the extremes.

        The ends come from knots, as a point between two would be drawn towards an outlier.
        """
        knots, below = self.spread.knots, self.spread.below
        depth = min(least, below[-1] / 2)
        low = knots[np.searchsorted(below, depth)]
        high = knots[np.searchsorted(below, below[-1] - depth, side="right") - 1]
        digits = 1 - math.floor(math.log10(max(high - low, abs(high) / 1000) or 1))
        digits = min(digits, 0) if self.spread.whole else digits
        ends = [round(float(low), digits), round(float(high), digits), *edges]
        low, high = min(ends), max(ends)
        low = self.scale.floor(low) if self.scale else low
        if edges and (first := self.lone_values.get(0)) is not None and edges[0] == self.edges[0]:
            low = first
        if edges and edges[-1] == self.lone_values.get(len(self.edges)):
            high = edges[-1]
        even = Bins.even(
            edges, low, high, whole=self.spread.whole, apart=self.apart, scale=self.scale
        )
        step = None if self.spread.whole else self.resolution
        return replace(even, decimals=max(0, round(-math.log10(step))) if step else None)

    @cached_property
    def resolution(self) -> float | None:
        """The step between the numbers of the data, such as 0.01 or 60 seconds, if it is known."""
        if self.decimals is not None and not self.spread.whole:
            return float(10.0**-self.decimals)
        knots = self.spread.knots
        values = knots[:-1][np.nextafter(knots[:-1], np.inf) == knots[1:]]  # Each step is a value.
        if len(values) >= max(_FEWEST_VALUES, len(knots) / 4):
            for step in _CLOCK_STEPS * bool(self.scale) + _DECIMAL_STEPS:
                if np.mean(_rounded(values, step) == values) >= 0.95:
                    return step
        return None

    @property
    def scale(self) -> Scale | None:
        return self.spread.scale

    def __len__(self) -> int:
        return len(self.edges) + 1

    @cached_property
    def bounds(self) -> Floats:
        """The edges between minus and plus infinity."""
        return np.array([-np.inf, *self.edges, np.inf])

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.run_text(at, at) for at in range(len(self)))

    @cached_property
    def lone_values(self) -> dict[int, float]:
        """The value of each bin that holds only one."""
        ends = np.clip(self.bounds, self.spread.knots[0], self.spread.knots[-1])
        places = self.locate(np.array(self.apart)).tolist()
        return {
            at: value
            for at, value in zip(places, self.apart, strict=True)
            if ends[at] == value and ends[at + 1] <= self.spread.after(value)
        }

    def run_text(self, first: int, last: int) -> str:
        """How a bin, or a run of adjacent bins, is written in an item."""
        text = self.spread.text
        if first == last and first in self.lone_values:
            return text(self.lone_values[first])
        low, high = self.bounds[first], self.bounds[last + 1]
        past = {math.nextafter(value, math.inf): text(value) for value in self.apart}
        opening = f"({past[low]}" if low in past else f"[{text(low)}"
        return f"{opening},{past[high]}]" if high in past else f"{opening},{text(high)})"

    def locate(self, values: Floats) -> Ints:
        """The bin of each value, counted from 0."""
        return np.searchsorted(self.bounds[1:-1], values, side="right")

    def shares_in(self, low: float, high: float) -> Floats:
        """For each bin, the share of its values that lie in [low, high)."""
        inside = np.diff(self.spread.under(np.clip(self.bounds, low, high)))
        whole = np.diff(self.spread.under(self.bounds))
        shares = np.divide(inside, whole, out=np.zeros(len(self)), where=whole > 0)
        return np.where((self.bounds[:-1] >= low) & (self.bounds[1:] <= high), 1.0, shares)

    def draw(
        self, bins: Ints, rng: np.random.Generator, low: float = -np.inf, high: float = np.inf
    ) -> Floats:
        """A value from each of these bins, within [low, high), as the spread has them.

        It has the data's `resolution`, or else that of a thousandth of the narrowest bin.
        """
        spread, bounds = self.spread, np.clip(self.bounds, low, high)
        under = spread.under(bounds)
        values = spread.quantiles(rng.uniform(under[bins], under[bins + 1]))
        ends = np.clip(bounds, spread.knots[0], spread.knots[-1])
        least, most = ends[:-1], np.nextafter(ends[1:], -np.inf)
        if spread.whole:
            least, most = np.ceil(least), np.floor(most)
        widths = (most - least)[most > least]
        step = self.resolution or 10.0 ** math.floor(math.log10(widths.min(initial=10)) - 3)
        least, most = least[bins], most[bins]
        values, near = np.clip(values, least, most), _rounded(values, max(step, 1e-15))
        near = _rounded(near + step * (near < least) - step * (near > most), max(step, 1e-15))
        fits = (near >= least) & (near <= most) & (np.abs(values) < 2**52 * step)
        # A bin beyond the known range holds only what smoothing gave it.
        top = np.nextafter(spread.knots[-1], -np.inf)
        values = np.clip(np.where(fits, near, values), spread.knots[0], top)
        return np.floor(values) if spread.whole else values
