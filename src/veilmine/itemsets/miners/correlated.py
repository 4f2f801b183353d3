"""Class-correlated itemsets: chi-square against a target, and a bound that cuts the search."""

from collections.abc import Callable

import numpy as np

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine.itemsets.indexes.bitsets import Bitsets
from veilmine.itemsets.indexes.occurrences import SparseIndex
from veilmine.itemsets.miners.search import Admit
from veilmine.itemsets.sets import Sets, empty_sets

MAX_CLASSES = 100


class TargetClasses:
    """The rows by target item. Rows that hold none of them are a class too, the last."""

    def __init__(self, index: Bitsets | SparseIndex, items: list[int]) -> None:
        self._parts = [index.where([item]) for item in items]
        self.sizes = self.split(empty_sets(1), index.count(empty_sets(1)))[0]

    def split(self, sets: Sets, counts: Ints) -> Ints:
        """The count of each itemset in each class."""
        named = np.column_stack([part.count(sets) for part in self._parts])
        return np.column_stack([named, counts - named.sum(axis=1)])

    def association(self, split: Ints) -> Floats:
        """Chi-square per row, of the table of (holds the itemset or not) by class."""
        total, used = float(self.sizes.sum()), self.sizes > 0
        priors, joint = self.sizes[used] / total, split[:, used] / total
        support = split.sum(axis=1) / total
        spread = ((joint - support[:, None] * priors) ** 2 / priors).sum(axis=1)
        variance = support * (1 - support)
        scores: Floats = np.divide(spread, variance, np.zeros(len(split)), where=variance > 0)
        return scores

    def ceiling(self, split: Ints, min_count: int) -> Floats:
        """No frequent superset scores higher.

        If a share s of the rows covers at most a share m of any class, the score is at most
        (m - s) / (1 - s); m only falls as items are added, and s stays above the threshold.
        """
        covered = (split / np.maximum(self.sizes, 1)).max(axis=1)
        least = min_count / (self.sizes.sum() + 1)
        bound: Floats = (covered - least) / (1 - least)
        return bound

    def most_correlated(self, top: int, min_count: int, whole: Callable[[Sets], Sets]) -> Admit:
        """Admits itemsets with a superset that may be among the `top`; `whole` renumbers them."""
        best = np.zeros(top)

        def admit(sets: Sets, counts: Ints) -> Flags:
            split = self.split(whole(sets), counts)
            best[:] = np.sort(np.concatenate([best, self.association(split)]))[-top:]
            promising: Flags = self.ceiling(split, min_count) >= best[0] - 1e-9
            return promising

        return admit
