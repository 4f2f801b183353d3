"""The `CountSource` of rows in memory: the histograms of the nodes of growing trees."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from veilmine._runtime import progress
from veilmine._runtime.arrays import Codes, Indexes, Ints
from veilmine._runtime.compiled import kernel
from veilmine._runtime.threads import check_stop, parallel_map
from veilmine.data.rows import DenseRows, Rows, SparseRows
from veilmine.density.learn.grower import MAX_LEAF_CELLS, Grower
from veilmine.density.learn.item_trees import grow_item_trees
from veilmine.density.learn.pairs import pair_counts
from veilmine.density.learn.plan import TreePlan
from veilmine.density.learn.split import MAX_PREDICTORS


class TreeCounter:
    """Follows one tree as it grows, keeping the rows of each node side by side."""

    def __init__(self, rows: Rows, plan: TreePlan) -> None:
        columns = plan.columns
        if isinstance(rows, SparseRows) or _repeat_often(rows, columns):
            rows, columns = rows.project(columns.tolist()), np.arange(len(columns))
        self._plan = plan
        self._targets, self._weights = rows.codes[columns[-1]], rows.weights
        lookups = np.empty((len(columns), max(rows.sizes[at] for at in columns)), np.uint8)
        for lookup, slots in zip(lookups, (*plan.predictors, plan.target), strict=True):
            lookup.fill(len(slots) - 1)
            lookup.put(slots.codes, range(len(slots.codes)))
        self._slots = np.empty((len(rows), len(columns)), np.uint8)
        _find_slots(np.ascontiguousarray(rows.codes), columns, lookups, self._slots)
        self._order = np.arange(len(rows), dtype=np.int32)
        self._spare = np.empty_like(self._order), np.empty(len(rows), np.int8)
        self._spans = np.array([[0, len(rows)]], np.int64)
        """For each node, where its rows lie in that order; -1 once it is split."""
        self._fresh = True

    def shape(self, splits: Indexes) -> tuple[int, ...]:
        leaves = len(self._spans) // 2 + 1
        return self._plan.answer_shape(len(splits), leaves=leaves, fresh=self._fresh)

    def fits(self, splits: Indexes) -> bool:
        """Whether splits from elsewhere, with no negative number, are of leaves and in range."""
        leaves, slots = set(np.flatnonzero(self._spans[:, 0] >= 0)), np.diff(self._plan.starts)
        nodes, room = set(splits[:, 0]), MAX_LEAF_CELLS // self._plan.target_size - len(leaves)
        inside = all(
            at < len(slots) and slot < slots[at] and side < 2 for _, at, slot, side in splits
        )
        return inside and nodes <= leaves and len(splits) == len(nodes) <= room

    def count(self, splits: Indexes) -> Ints:
        """The histograms of the children that `Grower.splits` ask for.

        With no split, that of all rows at first, and later the leaves' weight of each code.
        """
        shape, spans, self._fresh = self.shape(splits), self._spans, False
        if len(shape) == 2:
            return self._leaf_counts(shape)
        if len(splits):
            children, spans = (np.empty((n * len(splits), 2), np.int64) for n in (2, 1))
            _partition(self._slots, self._order, *self._spare, self._spans, splits, children, spans)
            self._spans = np.concatenate([self._spans, children])
            self._spans[splits[:, 0]] = -1
        counts = np.zeros(shape, np.int64)
        _histograms(self._slots, self._weights, self._order, spans, self._plan.starts, counts)
        return counts

    def _leaf_counts(self, shape: tuple[int, ...]) -> Ints:
        spans = self._spans[self._spans[:, 0] >= 0]
        leaves = np.argsort(spans[:, 0], kind="stable")
        cells = np.repeat(leaves * shape[1], np.diff(spans[leaves]).ravel())
        cells += self._targets[self._order]
        counts = np.zeros(shape[0] * shape[1], np.int64)
        np.add.at(counts, cells, self._weights[self._order])
        return counts.reshape(shape)


class LocalCounts:
    """The `CountSource` of rows in hand."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows

    def totals(self) -> Ints:
        return self._rows.totals()

    def pairs(self, features: Ints) -> Ints:
        return pair_counts(self._rows, features)

    def complete(self, growers: Sequence[Grower]) -> None:
        rows = self._rows

        def grow(grower: Grower) -> int:
            counter = TreeCounter(rows, grower.plan)
            while grower.counts is None:
                check_stop()
                grower.receive(counter.count(grower.splits))
            return 1

        with progress.task("Growing trees", len(growers)) as advance:
            if isinstance(rows, SparseRows):
                splitting = [each for each in growers if each.plan.predictors]
                for grown in grow_item_trees(rows, splitting):
                    advance(grown)
            for grown in parallel_map(grow, [each for each in growers if each.counts is None]):
                advance(grown)


def _repeat_often(rows: DenseRows, columns: Ints) -> bool:
    """Whether collapsing the rows in these columns will pay, judged from a sample.

    If each row has one twin, a sample of `k` holds about `k * k / (2 * rows)` pairs.
    """
    drawn, factors = _probe(len(rows))
    keys = np.sort(factors[: len(columns)] @ rows.codes[columns[:, None], drawn])
    return bool(2 * len(rows) * np.count_nonzero(keys[1:] == keys[:-1]) >= len(drawn) ** 2)


@lru_cache(8)
def _probe(rows: int) -> tuple[Ints, Ints]:
    """Some rows to look at, and factors that hash a row."""
    rng = np.random.default_rng(0)
    drawn = rng.choice(rows, min(4 * math.isqrt(rows), rows), replace=False)
    return np.sort(drawn), rng.integers(1 << 40, size=MAX_PREDICTORS + 1)


@kernel
def _find_slots(
    codes: Codes, columns: Ints, lookups: NDArray[np.uint8], slots: NDArray[np.uint8]
) -> None:
    for start in range(0, len(slots), 512):  # A block stays in the cache across the columns.
        for at in range(len(columns)):
            own, lookup = codes[columns[at]], lookups[at]
            for row in range(np.uint64(start), np.uint64(min(start + 512, len(slots)))):
                slots[row, at] = lookup[own[row]]


@kernel
def _partition(
    slots: NDArray[np.uint8],
    order: Indexes,
    spare: Indexes,
    sides: NDArray[np.int8],
    spans: Ints,
    splits: Indexes,
    children: Ints,
    asked: Ints,
) -> None:
    for split in range(len(splits)):
        start, stop = spans[splits[split, 0], 0], spans[splits[split, 0], 1]
        predictor, slot = splits[split, 1], splits[split, 2]
        middle, others = start, 0
        for at in range(np.uint64(start), np.uint64(stop)):
            # Apart from the writing, this loop can fetch many rows at once.
            sides[at] = slots[np.uint64(order[at]), predictor] == slot
        for at in range(np.uint64(start), np.uint64(stop)):
            # Writing to both sides spares a branch that could not be predicted.
            order[np.uint64(middle)] = spare[np.uint64(others)] = order[at]
            middle += sides[at]
            others += 1 - sides[at]
        for at in range(others):
            order[middle + at] = spare[at]
        children[2 * split, 0], children[2 * split, 1] = start, middle
        children[2 * split + 1, 0], children[2 * split + 1, 1] = middle, stop
        side = 2 * split + splits[split, 3]
        asked[split, 0], asked[split, 1] = children[side, 0], children[side, 1]


@kernel
def _histograms(
    slots: NDArray[np.uint8], weights: Ints, order: Indexes, spans: Ints, starts: Ints, counts: Ints
) -> None:
    predictors = slots.shape[1] - 1
    for node in range(len(spans)):
        for at in range(spans[node, 0], spans[node, 1]):
            row = np.uint64(order[at])
            target, weight = slots[row, predictors], weights[row]
            for predictor in range(predictors):
                counts[node, np.uint64(starts[predictor] + slots[row, predictor]), target] += weight
