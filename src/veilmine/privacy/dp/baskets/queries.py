"""The sums over baskets that the learner asks for, each with the argument for its norm."""

import math
from dataclasses import dataclass

import numpy as np

from veilmine._runtime.arrays import Indexes, Ints
from veilmine.data.rows import DenseRows, SparseRows
from veilmine.privacy.dp.baskets.holdings import holdings
from veilmine.privacy.dp.noisy_sums import SumQuery

WHOLE = 1 << 10
"""What a basket within the bound adds to a count, so that a larger one can add a part of it."""


def scaled_down(held: Ints, bound: int) -> Ints:
    """For each `held`, the largest whole `w <= WHOLE` with `held * w**2 <= bound * WHOLE**2`."""
    sizes, places = np.unique(held, return_inverse=True)
    each = [min(math.isqrt(bound * WHOLE**2 // max(size, 1)), WHOLE) for size in sizes.tolist()]
    return np.array(each, np.int64)[places]


@dataclass(frozen=True)
class BasketCount:
    """The number of baskets. Each adds 1."""

    @property
    def norm(self) -> float:
        return 1.0

    def total(self, rows: SparseRows) -> Ints:
        return np.array([rows.weights.sum()], np.int64)


@dataclass(frozen=True, eq=False)
class HeldHistogram:
    """Baskets by how many of the `sets` they hold, in classes that start at the rising `edges`.

    A basket adds 1 to one class at most.
    """

    sets: Indexes
    edges: Ints

    @property
    def norm(self) -> float:
        return 1.0

    def total(self, rows: SparseRows) -> Ints:
        counts = np.zeros(len(self.edges) + 1, np.int64)
        for held in holdings(rows, self.sets):
            classes = np.searchsorted(self.edges, np.diff(held.starts), side="right")
            np.add.at(counts, classes, held.weights)
        return counts[1:]


@dataclass(frozen=True, eq=False)
class ItemsetCounts:
    """`WHOLE` times the count of each of the `sets`; a basket with over `bound` of them adds less.

    A basket that holds m of them adds the same whole number w to each. `scaled_down` rounds down
    in exact arithmetic, so its squared norm, m w², is at most `bound * WHOLE**2`.
    """

    sets: Indexes
    bound: int

    @property
    def norm(self) -> float:
        return math.nextafter(math.sqrt(self.bound), math.inf) * WHOLE

    def total(self, rows: SparseRows) -> Ints:
        counts = np.zeros(len(self.sets), np.int64)
        for held in holdings(rows, self.sets):
            sizes = np.diff(held.starts)
            each = scaled_down(sizes, self.bound) * held.weights
            np.add.at(counts, held.items, np.repeat(each, sizes))
        return counts


@dataclass(frozen=True, eq=False)
class OfItemTable:
    """A query of the table that has a column for each of the `items`. A basket is one row of it."""

    items: tuple[int, ...]
    query: SumQuery[DenseRows]

    @property
    def norm(self) -> float:
        return self.query.norm

    def total(self, rows: SparseRows) -> Ints:
        return self.query.total(rows.project(self.items))
