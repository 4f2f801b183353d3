"""A fine grid of round numbers between a column's public bounds. It depends on no row."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from veilmine._runtime.arrays import Floats, Ints
from veilmine.data.binning import Bins
from veilmine.data.cutting import edges_around

DECADES = 7
"""How far below the size of its bounds a grid still has numbers of two digits."""


@dataclass(frozen=True, eq=False)
class Grid:
    """Narrow `cells` that refine the `declared` bins. Each round number has a cell of its own."""

    declared: Bins
    cells: Bins
    numbers: Floats
    """The round numbers at which a bin may begin."""
    suspects: Ints
    """The cells of values that are often heavy: 0, the least count, and those the schema names."""
    prior: Floats
    """Each cell's share of the rows, as guessed from the schema."""

    @classmethod
    def of(cls, declared: Bins) -> "Grid":
        spread, whole = declared.spread, declared.spread.whole
        low, top = float(spread.knots[0]), float(spread.knots[-1])
        high = max(top - 1 if whole else math.nextafter(top, -math.inf), low)
        given = [low, high, *declared.apart]
        numbers = np.union1d(_round_numbers(low, high, whole), given)
        numbers = numbers[(numbers >= low) & (numbers <= high)]
        around = edges_around(numbers.tolist(), spread)
        cells = Bins.even(sorted({*around, *declared.edges}), low, high, whole=whole)
        likely = [low] * (low >= 0) + [0.0] * (low < 0 <= high) + list(declared.apart)
        suspects = np.unique(cells.locate(np.array(likely, np.float64)))
        return cls(declared, cells, numbers[1:], suspects, _prior(declared, cells, suspects))

    def runs(self, weights: Floats, count: int, last: Ints | None) -> Ints:
        """For each cell, its run among about `count` of equal weight. Heavy cells stand alone."""
        if last is not None:  # Any cell of a `last` run may be a heavy value, however narrow.
            weights = weights + (np.bincount(last, weights) / np.bincount(last))[last]
        shares = 0.95 * weights / weights.sum() + 0.05 * self.prior
        alone = np.flatnonzero(shares > 0.5 / count)
        alone = np.union1d(alone, self.suspects) if last is None else alone
        starts = np.searchsorted(np.cumsum(shares), np.arange(1, count) / count)
        begins = np.isin(np.arange(len(shares)), np.concatenate([starts, alone, alone + 1]))
        begins[0] = False
        return np.cumsum(begins)

    def nearest(self, edges: Sequence[float]) -> list[float]:
        """The round number closest to each edge."""
        if not len(self.numbers):
            return []
        return [float(self.numbers[np.abs(self.numbers - edge).argmin()]) for edge in edges]


def _round_numbers(low: float, high: float, whole: bool) -> Floats:
    """Even steps of a power of ten, numbers of two digits, and codes such as 999."""
    size = math.floor(math.log10(max(abs(low), abs(high), 1e-200)))
    power = max(
        math.ceil(math.log10(max(high - low, 10.0 ** (size - 9)) / 2000)), 0 if whole else -300
    )
    steps = range(math.floor(low / 10.0**power), math.ceil(high / 10.0**power) + 1)
    texts = [f"{step}e{power}" for step in steps]
    for exponent in range(size - DECADES, size):
        texts += [f"{sign}{digits}e{exponent}" for sign in "+-" for digits in range(10, 100)]
    texts += [sign + "9" * digits for sign in "+-" for digits in range(1, 10)]
    numbers: Floats = np.array([0.0, *map(float, texts)]) + 0.0
    return numbers[numbers % 1 == 0] if whole else numbers


def _prior(declared: Bins, cells: Bins, suspects: Ints) -> Floats:
    """Part even, and part even in the logarithm, which suits skew; cuts are taken for quantiles."""
    knots = cells.spread.knots
    scale = 1 if cells.spread.whole else max(np.abs(knots).max() / 1e5, 1e-300)
    parts = np.zeros(len(cells), np.int64) if declared.equal_width else declared.locate(knots[:-1])
    prior = np.zeros(len(cells))
    for axis in (knots, np.arcsinh(knots / scale)):
        widths = np.diff(axis) + 1e-300
        prior += widths / np.bincount(parts, widths)[parts]
    prior[suspects] += 0.02 * prior.sum()
    shares: Floats = prior / prior.sum()
    return shares
