"""The `CountSource` for rows in memory: histograms of tree nodes, and counts of pairs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from veilmine._runtime import progress
from veilmine._runtime.compiled import kernel
from veilmine._runtime.threads import parallel_map, thread_count
from veilmine.data.rows import Rows
from veilmine.density.learn.count_source import GrowingTree, Question, TreePlan
from veilmine.io.arrow import Indexes, Ints, starts_of


class TreeCounter:
    """Follows one tree as it grows, keeping the rows of each node side by side."""

    def __init__(self, rows: Rows, plan: TreePlan) -> None:
        every = (*plan.predictors, plan.target)
        own = rows.project([slots.column for slots in every])
        self._plan = plan
        self._targets, self._weights = own.codes[-1], own.weights
        self._slots = np.empty((len(own), len(every)), np.uint8)
        for at, slots in enumerate(every):
            lookup = np.full(own.sizes[at], len(slots) - 1, np.uint8)
            lookup[list(slots.codes)] = np.arange(len(slots.codes))
            self._slots[:, at] = lookup.take(own.codes[at])
        self._order = np.arange(len(own), dtype=np.int32)
        self._spare = np.empty_like(self._order)
        self._spans = np.array([[0, len(own)]], np.int64)
        self._split: list[Indexes] = []

    def count(self, question: Question) -> Ints:
        if question.kind == "leaves":
            return self._leaf_counts(question.shape)
        spans = self._spans
        if question.splits is not None:
            children = np.empty((2 * len(question.splits), 2), np.int64)
            spans = np.empty((len(question.splits), 2), np.int64)
            _partition(
                self._slots, self._order, self._spare, self._spans, question.splits, children, spans
            )
            self._spans = np.concatenate([self._spans, children])
            self._split.append(question.splits[:, 0])
        counts = np.zeros(question.shape, np.int64)
        _histograms(self._slots, self._weights, self._order, spans, self._plan.starts, counts)
        return counts

    def _leaf_counts(self, shape: tuple[int, ...]) -> Ints:
        spans = np.delete(self._spans, np.concatenate(self._split or [np.empty(0, int)]), axis=0)
        leaves = np.argsort(spans[:, 0], kind="stable")
        cells = np.repeat(leaves * shape[1], np.diff(spans[leaves]).ravel())
        cells += self._targets[self._order]
        counts = np.zeros(shape[0] * shape[1], np.int64)
        np.add.at(counts, cells, self._weights[self._order])
        return counts.reshape(shape)


class LocalCounts:
    """The count source for rows in hand."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows

    def totals(self) -> Ints:
        return self._rows.totals()

    def pairs(self, features: Ints) -> Ints:
        rows, code_starts = self._rows, starts_of(self._rows.sizes)
        numbers = np.full(code_starts[-1], -1, np.int32)
        numbers[features] = np.arange(len(features))
        step = max((1 << 22) // len(rows.sizes), 1)
        shares = np.array_split(np.arange(0, len(rows), step), thread_count())

        def count(firsts: Ints) -> Ints:
            counts = np.zeros((len(features), len(features)), np.int64)
            for first in firsts:
                held = numbers[rows.dense(first, first + step) + code_starts[:-1]]
                starts = starts_of(np.count_nonzero(held >= 0, axis=1))
                _count_pairs(starts, held[held >= 0], rows.weights[first : first + step], counts)
            return counts

        lower: Ints = np.sum(list(parallel_map(count, shares)), axis=0)
        return lower + np.tril(lower, -1).T

    def answer(self, growers: Sequence[GrowingTree]) -> None:
        def complete(grower: GrowingTree) -> None:
            counter = TreeCounter(self._rows, grower.plan)
            while grower.question is not None:
                grower.receive(counter.count(grower.question))

        with progress.task("Growing trees", len(growers)) as advance:
            for _ in parallel_map(complete, growers):
                advance(1)


@kernel
def _partition(
    slots: NDArray[np.uint8],
    order: Indexes,
    spare: Indexes,
    spans: Ints,
    splits: Indexes,
    children: Ints,
    asked: Ints,
) -> None:
    for split in range(len(splits)):
        start, stop = spans[splits[split, 0], 0], spans[splits[split, 0], 1]
        predictor, slot = splits[split, 1], splits[split, 2]
        middle, others = start, 0
        for at in range(start, stop):
            # Writing to both sides spares a branch that could not be predicted.
            row = order[at]
            equal = int(slots[row, predictor] == slot)
            order[middle] = row
            spare[others] = row
            middle += equal
            others += 1 - equal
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


@kernel
def _count_pairs(starts: Ints, features: Indexes, weights: Ints, counts: Ints) -> None:
    for row in range(len(weights)):
        for later in range(starts[row], starts[row + 1]):
            line = counts[features[later]]
            for earlier in range(starts[row], later + 1):
                line[np.uint64(features[earlier])] += weights[row]
