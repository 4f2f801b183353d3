"""Growing the trees of baskets, each from the few distinct rows of its own items."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from veilmine._runtime.arrays import Ints, starts_of
from veilmine._runtime.compiled import kernel
from veilmine._runtime.threads import check_stop, parallel_map
from veilmine.data.domain import PRESENT
from veilmine.data.rows import SparseRows
from veilmine.density.learn.grower import Grower
from veilmine.density.learn.levels import entropy_terms, grow_item_tree

_BATCH = 16
"""Trees to a task: one alone is hardly more work than handing it to a thread."""


def grow_item_trees(rows: SparseRows, growers: Sequence[Grower]) -> Iterator[int]:
    """Complete trees that have predictors, and yield how many each time that some are done."""
    # Narrow keys are sorted by radix.
    by_item = np.argsort(rows.items.astype(np.min_scalar_type(rows.width)), stable=True)
    holders = rows.owners.astype(np.uint32)[by_item]
    starts = starts_of(np.bincount(rows.items, minlength=rows.width))
    total = int(rows.weights.sum())
    weights = rows.weights if np.ptp(rows.weights) else rows.weights[:1]

    def grow(grower: Grower) -> None:
        plan = grower.plan
        marks, sums = _mark_groups(starts, holders, weights, len(rows), total, plan.columns)
        every = enumerate((*plan.predictors, plan.target))
        marks ^= sum([1 << at for at, slots in every if slots.codes[0] != PRESENT])
        splits = np.empty((grower.max_leaves, 4), np.int32)
        leaves = np.empty((grower.max_leaves, 2), np.int64)
        count = grow_item_tree(
            marks, sums, len(plan.predictors), grower.limits, entropy_terms(), splits, leaves
        )
        grower.complete(splits[: count - 1].copy(), leaves[:count].take(plan.target.codes, axis=1))

    def grow_batch(batch: Sequence[Grower]) -> int:
        for grower in batch:
            check_stop()
            grow(grower)
        return len(batch)

    batches = (growers[start : start + _BATCH] for start in range(0, len(growers), _BATCH))
    return parallel_map(grow_batch, batches)


@kernel
def _mark_groups(
    starts: Ints, holders: NDArray[np.uint32], weights: Ints, rows: int, total: int, items: Ints
) -> tuple[Ints, Ints]:
    """The distinct rows of some items, with a bit for each item, and their weights.

    All rows start in one group, and each item moves its holders on to new ones. `weights`
    may be a single one for all rows.
    """
    most = 1
    for item in items:
        most += starts[item + 1] - starts[item]
    marks, sums = np.empty(most, np.int64), np.empty(most, np.int64)
    successors, sources = np.empty(most, np.uint32), np.empty(most, np.uint32)
    groups, stride = np.zeros(rows, np.uint32), np.uint32(len(weights) > 1)
    held = np.empty(rows, np.uint32)
    marks[0], sums[0], successors[0], made = 0, total, 0, 1
    for bit in range(len(items)):
        first, own = made, holders[starts[items[bit]] : starts[items[bit] + 1]]
        # Apart, these loops can fetch many rows at once.
        for at in range(len(own)):
            held[at] = groups[own[at]]
        for at in range(len(own)):
            new = successors[held[at]]
            if new < first:
                new = successors[held[at]] = np.uint32(made)
                sums[new], sources[new] = 0, held[at]
                made += 1
            groups[own[at]] = held[at] = new
        for at in range(len(own)):
            sums[held[at]] += weights[own[at] * stride]
        for group in range(first, made):
            marks[group], successors[group] = marks[sources[group]] | 1 << bit, 0
            sums[sources[group]] -= sums[group]
    kept = 0
    for group in range(made):
        marks[kept], sums[kept] = marks[group], sums[group]
        kept += sums[group] > 0
    return marks[:kept], sums[:kept]
