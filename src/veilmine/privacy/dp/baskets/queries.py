"""The sums over baskets that the learner asks for, each with the argument for its norm."""

import math
from dataclasses import dataclass

import numpy as np

from veilmine._runtime.arrays import Indexes, Ints
from veilmine.data.rows import DenseRows, SparseRows
from veilmine.data.sums import MAX_CELLS, SumQuery, suits
from veilmine.privacy.dp.baskets.holdings import holdings

WHOLE = 1 << 10
"""What a basket within the bound adds to a count, so that a larger one can add a part of it."""
_LONGEST_ITEMSET = 8
_MOST_COLUMNS = 200


def scaled_down(held: Ints, bound: int) -> Ints:
    """For each `held`, the largest whole `w <= WHOLE` with `held * w**2 <= bound * WHOLE**2`."""
    sizes, places = np.unique(held, return_inverse=True)
    each = [min(math.isqrt(bound * WHOLE**2 // max(size, 1)), WHOLE) for size in sizes.tolist()]
    return np.array(each, np.int64)[places]


@dataclass(frozen=True)
class BasketCount(SumQuery[SparseRows]):
    """The number of baskets. Each adds 1."""

    @property
    def norm(self) -> float:
        return 1.0

    def fits(self, rows: SparseRows) -> bool:
        return True

    def total(self, rows: SparseRows) -> Ints:
        return np.array([rows.weights.sum()], np.int64)


@dataclass(frozen=True, eq=False)
class HeldHistogram(SumQuery[SparseRows]):
    """Baskets by how many of the `sets` they hold, in classes that start at the rising `edges`.

    A basket adds 1 to one class at most.
    """

    sets: Indexes
    edges: Ints

    @property
    def norm(self) -> float:
        return 1.0

    def fits(self, rows: SparseRows) -> bool:
        # Searching edges out of order could let one basket move the class of the next.
        edges = self.edges
        rising = edges.ndim == 1 and len(edges) <= 1000 and bool(np.all(edges[:-1] < edges[1:]))
        return rising and are_itemsets(self.sets, rows.width)

    def total(self, rows: SparseRows) -> Ints:
        counts = np.zeros(len(self.edges) + 1, np.int64)
        for held in holdings(rows, self.sets):
            classes = np.searchsorted(self.edges, np.diff(held.starts), side="right")
            np.add.at(counts, classes, held.weights)
        return counts[1:]


@dataclass(frozen=True, eq=False)
class ItemsetCounts(SumQuery[SparseRows]):
    """`WHOLE` times the count of each of the `sets`; a basket with over `bound` of them adds less.

    A basket that holds m of them adds the same whole number w to each. `scaled_down` rounds down
    in exact arithmetic, so its squared norm, m w², is at most `bound * WHOLE**2`.
    """

    sets: Indexes
    bound: int

    @property
    def norm(self) -> float:
        return math.nextafter(math.sqrt(self.bound), math.inf) * WHOLE

    def fits(self, rows: SparseRows) -> bool:
        return 1 <= self.bound <= MAX_CELLS and are_itemsets(self.sets, rows.width)

    def total(self, rows: SparseRows) -> Ints:
        counts = np.zeros(len(self.sets), np.int64)
        for held in holdings(rows, self.sets):
            sizes = np.diff(held.starts)
            each = scaled_down(sizes, self.bound) * held.weights
            np.add.at(counts, held.items, np.repeat(each, sizes))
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


def are_itemsets(sets: Indexes, width: int) -> bool:
    """Return whether each row holds items below `width` in rising order, and then only padding."""
    if sets.ndim != 2 or not (0 < len(sets) <= MAX_CELLS and 0 < sets.shape[1] <= _LONGEST_ITEMSET):
        return False
    before, after = sets[:, :-1], sets[:, 1:]
    rising = np.all((after == -1) | ((before >= 0) & (after > before)))
    return bool(rising and sets.min() >= -1 and sets.max() < width and sets[:, 0].min() >= 0)
