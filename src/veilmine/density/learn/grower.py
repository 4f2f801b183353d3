"""`Grower`: one tree that grows a level at a time, from nothing but counts that add up."""

from functools import cached_property

import numpy as np

from veilmine._runtime.arrays import Floats, Indexes, Ints
from veilmine.density.learn.levels import choose_splits, entropy_terms
from veilmine.density.learn.plan import TreePlan
from veilmine.density.trees import LEAF, Tree

# Memory bounds for one tree: the histograms of a level, and the counts of its leaves.
MAX_LEVEL_CELLS = 1 << 23
MAX_LEAF_CELLS = 1 << 19


class Grower:
    """A tree that `receives` what `TreeCounter.count` gives for its `splits`, until it is complete.

    Each row of `splits` is (node, predictor, slot, side). The node gains two children, numbered in
    this order after all nodes so far: rows with that slot, then the others. Only child `side`
    (0 or 1) is counted; its sibling's histogram follows by subtraction.
    """

    def __init__(self, plan: TreePlan, limits: Floats, max_leaves: int, cells: int) -> None:
        self.plan, self.limits = plan, limits
        self.max_leaves = min(max_leaves, max(cells // plan.target_size, 1))
        self.splits: Indexes = np.empty((0, 4), np.int32)
        self.counts: Ints | None = None
        """Of the leaves, once the tree is complete."""
        self._made = self.splits
        self._parents = np.empty((0, *plan.histogram_shape), np.int64)
        self.shape = plan.answer_shape(0, leaves=1, fresh=True)
        """Of the counts that it needs next."""

    def receive(self, counts: Ints) -> None:
        if counts.ndim == 2:
            self.counts = counts
            return
        self.splits = self._split(counts)
        self._made = np.concatenate([self._made, self.splits])
        self.shape = self.plan.answer_shape(len(self.splits), leaves=len(self._made) + 1)

    def complete(self, splits: Indexes, counts: Ints) -> None:
        """Take all splits and the leaves' counts, from a kernel that grew the whole tree."""
        self._made, self.counts = splits, counts

    def tree(self, scale: float) -> Tree:
        assert self.counts is not None
        splits, predictors = self._made, self.plan.predictors
        nodes, column = splits[:, 0], np.full(2 * len(splits) + 1, LEAF, np.int32)
        value, child = np.zeros((2, len(column)), np.int32)
        column[nodes] = self.plan.columns[splits[:, 1]]
        value[nodes] = [predictors[at].codes[slot] for at, slot in splits[:, 1:3].tolist()]
        child[nodes] = np.arange(1, len(column), 2)
        child[column == LEAF] = np.arange(len(splits) + 1)
        counts = self.counts.astype(np.float64) * scale
        return Tree(self.plan.target.column, column, value, child, counts)

    @cached_property
    def _testable(self) -> Ints:
        return np.array([len(slots.codes) for slots in self.plan.predictors], np.int64)

    def _split(self, counts: Ints) -> Indexes:
        new, made = max(2 * len(self._parents), 1), len(self._made)
        kept = np.empty((new, *self.plan.histogram_shape), np.int64)
        splits, gains = np.empty((new, 4), np.int32), np.empty(new)
        found = choose_splits(
            counts,
            self._parents,
            self.splits[:, 3].copy(),
            2 * made + 1 - new,
            self.plan.starts,
            self._testable,
            self.limits,
            entropy_terms(),
            np.empty(len(self.plan.target), np.int64),
            kept,
            splits,
            gains,
        )
        room = min(self.max_leaves - made - 1, MAX_LEVEL_CELLS // kept[0].size)
        best = (
            slice(found)
            if found <= room
            else np.sort(np.argsort(-gains[:found], stable=True)[:room])
        )
        splits = splits[best]
        # A view would keep the last level's histograms alive for as long as the grower.
        self._parents = kept[best] if len(splits) else kept[:0].copy()
        return splits
