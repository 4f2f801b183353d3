"""Numeric columns: a small summary of where their values lie, and bins cut from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_FLOOR, ROUND_HALF_EVEN, Context
from functools import cached_property
from itertools import pairwise

import numpy as np

from veilmine.io.arrow import Floats, Ints

SUMMARY_LEVELS = 256
# An edge may move past this share of the rows to become a rounder number.
ROUNDING_SLACK = 0.002
# Bins, and so item names, are kept for as long as each edge is this close to its quantile.
DRIFT_SLACK = 0.02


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

    @classmethod
    def of(cls, values: Floats, weights: Floats) -> "Spread":
        """The exact spread of weighted values."""
        distinct, inverse = np.unique(values, return_inverse=True)
        through = np.cumsum(np.bincount(inverse, weights))
        knots = np.column_stack([distinct, np.nextafter(distinct, np.inf)]).ravel()
        below = np.concatenate([[0.0], np.repeat(through, 2)[:-1]])
        rising = np.concatenate([[True], knots[1:] > knots[:-1]])
        return cls(knots[rising], below[rising], bool(np.all(distinct == np.floor(distinct))))

    @classmethod
    def pooled(cls, parts: Sequence[tuple["Spread", float]]) -> "Spread":
        """The sum of spreads, each scaled by a factor, thinned to a bounded size."""
        knots = np.unique(np.concatenate([spread.knots for spread, _ in parts]))
        below = np.sum([spread.under(knots) * factor for spread, factor in parts], axis=0)
        if len(knots) > 2 * SUMMARY_LEVELS + 2:
            # The knots on both sides of each level keep every common value an exact step.
            after = np.searchsorted(
                below, np.arange(1, SUMMARY_LEVELS) * below[-1] / SUMMARY_LEVELS
            )
            kept = np.unique(np.concatenate([[0, len(knots) - 1], after - 1, after]))
            knots, below = knots[kept], below[kept]
        return cls(knots, below, all(spread.whole for spread, _ in parts))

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

    @classmethod
    def by_quantiles(cls, spread: Spread, count: int, current: "Bins | None" = None) -> "Bins":
        """Up to `count` bins of about equal weight: the `current` ones, if they still are."""
        total = spread.below[-1]
        # Of knots with the same weight under them, the last is a value that occurs.
        rises = np.flatnonzero(np.diff(spread.below) > 0)
        levels = np.append(spread.below[rises], np.inf)
        wanted = np.arange(1, count) * total / count
        after = np.searchsorted(levels, wanted)
        nearest = after - (wanted - levels[after - 1] <= levels[after] - wanted)
        chosen = spread.knots[rises[np.unique(nearest[nearest > 0])]]
        if current is not None and len(current.edges) == len(chosen):
            moved = np.abs(spread.under(current.edges) - spread.under(chosen))
            if np.all(moved <= DRIFT_SLACK * total):
                return cls(current.edges, spread)
        slack = min(ROUNDING_SLACK, 0.1 / count) * total
        return cls(tuple(sorted({_round_edge(edge, spread, slack) for edge in chosen})), spread)

    @classmethod
    def even(cls, edges: Sequence[float], low: float, high: float, *, whole: bool) -> "Bins":
        """Bins that tell nothing of the rows: values lie evenly in each, from `low` to `high`."""
        knots = np.array([low, *edges, high + 1 if whole else np.nextafter(high, np.inf)], float)
        return cls(tuple(edges), Spread(knots, np.arange(len(knots), dtype=np.float64), whole))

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
        return Bins.even(edges, min(ends), max(ends), whole=self.spread.whole)

    def __len__(self) -> int:
        return len(self.edges) + 1

    @cached_property
    def bounds(self) -> Floats:
        """The edges between minus and plus infinity."""
        return np.array([-np.inf, *self.edges, np.inf])

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(interval_text(low, high) for low, high in pairwise(self.bounds))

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
        """A value from each of these bins, within [low, high), as the spread has them."""
        bounds = np.clip(self.bounds, low, high)
        under = self.spread.under(bounds)
        values = self.spread.quantiles(rng.uniform(under[bins], under[bins + 1]))
        least, most = bounds[:-1], np.nextafter(bounds[1:], -np.inf)
        if self.spread.whole:
            least, most = np.ceil(least), np.floor(most)
        return np.clip(values, least[bins], most[bins])


def interval_text(low: float, high: float) -> str:
    """How a bin, or a run of adjacent bins, is written in an item."""
    return f"[{number_text(low)},{number_text(high)})"


def _round_edge(edge: float, spread: Spread, slack: float) -> float:
    """The number with the fewest digits that cuts the rows nearly where `edge` does."""
    edge = math.ceil(edge) if spread.whole else edge
    # Rounding down too finds a number in the gap below, where `edge` is one row's own value.
    candidates = [
        float(Context(digits, rounding).create_decimal(repr(float(edge))))
        for digits in range(1, 18)
        for rounding in (ROUND_HALF_EVEN, ROUND_FLOOR)
    ]
    moved = np.abs(spread.under(candidates) - spread.under([edge])[0])
    return candidates[int(np.argmax(moved <= slack))] + 0.0
