"""The sums that the level-wise search asks for, each with the argument for its norm."""

import math
from dataclasses import dataclass

import numpy as np

from veilmine._runtime.arrays import Floats, Indexes, Ints
from veilmine.data.rows import DenseRows, SparseRows
from veilmine.data.sums import MAX_CELLS, SumQuery, View, suits
from veilmine.privacy.dp.baskets.holdings import WeightedLog

WHOLE = 1 << 10
"""What a basket within the bound adds to a count, so that a larger one can add a part of it."""
_SHORTEST = 2.0**-8
"""The lowest bound on the squared length of a person's vector."""
_MOST_COLUMNS = 200


def scaled_down(held: Ints, bound: int) -> Ints:
    """For each `held`, the largest whole `w <= WHOLE` with `held * w**2 <= bound * WHOLE**2`."""
    sizes, places = np.unique(held, return_inverse=True)
    each = [min(math.isqrt(bound * WHOLE**2 // max(size, 1)), WHOLE) for size in sizes.tolist()]
    return np.array(each, np.int64)[places]


@dataclass(frozen=True)
class AsLog(View[SparseRows, WeightedLog]):
    """Baskets in the form that they share with people's events."""

    def apply(self, units: SparseRows) -> WeightedLog:
        return WeightedLog.of_baskets(units)


@dataclass(frozen=True)
class UnitCount(SumQuery[WeightedLog]):
    """The number of baskets or people. Each adds 1."""

    @property
    def norm(self) -> float:
        return 1.0

    def fits(self, rows: WeightedLog) -> bool:
        return True

    def total(self, rows: WeightedLog) -> Ints:
        return np.array([rows.weights.sum()], np.int64)


@dataclass(frozen=True, eq=False)
class HeldHistogram(SumQuery[WeightedLog]):
    """`WHOLE` times the units at each of the `squares`, by the squared length of their vectors.

    For a basket that is how many of the `sets` it holds. A unit between two squares is divided
    among them so that its length is kept on average, in parts that add up to `WHOLE`.
    """

    sets: Indexes

    @property
    def norm(self) -> float:
        return WHOLE

    @property
    def squares(self) -> Floats:
        """0, and powers of two up to the most that there can be."""
        powers = _SHORTEST * 2.0 ** np.arange(32)
        return np.array([0, *powers[powers < len(self.sets)], len(self.sets)])

    def fits(self, rows: WeightedLog) -> bool:
        return len(self.sets) <= MAX_CELLS and rows.root.fits(self.sets)

    def total(self, rows: WeightedLog) -> Ints:
        squares = self.squares
        counts = np.zeros(len(squares) + 1, np.int64)
        for held in rows.vectors(self.sets):
            places = np.interp(held.squares, squares, WHOLE * np.arange(len(squares)))
            lower, part = np.divmod(places.astype(np.int64), WHOLE)
            np.add.at(counts, lower, (WHOLE - part) * held.weights)
            np.add.at(counts, lower + 1, part * held.weights)
        return counts[:-1]


@dataclass(frozen=True, eq=False)
class PatternCounts(SumQuery[WeightedLog]):
    """`WHOLE` times the count of each of the `sets`, to which a unit with a long vector adds less.

    A unit whose squared length s is over the `bound` is scaled by the root of bound / s, rounded
    down. A person is scaled as a whole: baskets that differ add up to a much shorter vector than
    their lengths would, so the same noise hides more.
    """

    sets: Indexes
    bound: float

    @property
    def norm(self) -> float:
        return math.sqrt(self.bound) * WHOLE * (1 + 1e-8)  # More than any error of rounding.

    def fits(self, rows: WeightedLog) -> bool:
        return (
            _SHORTEST <= self.bound <= MAX_CELLS
            and len(self.sets) <= MAX_CELLS
            and rows.root.fits(self.sets)
        )

    def total(self, rows: WeightedLog) -> Ints:
        counts = np.zeros(len(self.sets), np.int64)
        for held in rows.vectors(self.sets):
            scales = WHOLE * np.sqrt(self.bound / np.maximum(held.squares, self.bound))
            np.add.at(counts, held.patterns, scales.astype(np.int64)[held.units] * held.amounts)
        return counts


@dataclass(frozen=True, eq=False)
class OfItemTable(SumQuery[SparseRows]):
    """A query of the table that has a column for each of the `items`. A basket is one row of it."""

    items: tuple[int, ...]
    query: SumQuery[DenseRows]

    @property
    def norm(self) -> float:
        return self.query.norm

    def fits(self, rows: SparseRows) -> bool:
        items = self.items
        known = 0 < len(items) <= _MOST_COLUMNS and 0 <= min(items) <= max(items) < rows.width
        return known and suits(self.query, rows.project(items))

    def total(self, rows: SparseRows) -> Ints:
        return self.query.total(rows.project(self.items))
