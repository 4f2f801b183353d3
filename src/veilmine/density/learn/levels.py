"""The kernels that split a level of a tree, and that grow a tree of items through all levels."""

from functools import cache

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from veilmine._runtime.arrays import Floats, Indexes, Ints
from veilmine._runtime.compiled import kernel


@cache
def entropy_terms() -> Floats:
    """n ln n for the small counts that most cells hold."""
    counts = np.arange(1 << 16, dtype=np.float64)
    return counts * np.log(np.maximum(counts, 1))


@kernel
def choose_splits(
    counted: Ints,
    parents: Ints,
    sides: Indexes,
    first_node: int,
    starts: Ints,
    testable: Ints,
    limits: Floats,
    terms: Floats,
    sums: Ints,
    kept: Ints,
    splits: Indexes,
    gains: Floats,
) -> int:
    """Judge the new nodes: the root, or both children of each parent, of which one was `counted`.

    Fills `splits` as a `Grower` has them, `gains`, and the nodes' histograms in `kept`; returns how
    many nodes split.
    """
    found = 0
    slots, targets = counted.shape[1], counted.shape[2]
    for new in range(max(2 * len(parents), 1)):
        pair = new // 2
        histogram = kept[found]
        flat, source = histogram.reshape(-1), counted[pair].reshape(-1)
        if len(parents) == 0 or sides[pair] == new % 2:
            for cell in range(slots * targets):
                flat[cell] = source[cell]
        else:
            parent = parents[pair].reshape(-1)
            for cell in range(slots * targets):
                flat[cell] = parent[cell] - source[cell]

        total, freedom, whole = 0, -1, 0.0
        for target in range(targets):
            count = 0
            for slot in range(starts[1]):
                count += histogram[slot, target]
            sums[target] = count
            total += count
            freedom += count > 0
            whole += _term(count, terms)
        if freedom < 1 or total < max(2 * limits[1], limits[2] * limits[0]):
            continue

        best, runner_up, candidates = 0.0, 0.0, 0
        for predictor in range(len(testable)):
            own, own_slot, own_count, tried = 0.0, 0, 0, 0
            for slot in range(starts[predictor], starts[predictor] + testable[predictor]):
                count = 0
                for target in range(targets):
                    count += histogram[slot, target]
                if count < limits[1] or total - count < limits[1]:
                    continue
                tried += 1
                gain = (
                    _term(total, terms) - _term(count, terms) - _term(total - count, terms) - whole
                )
                for target in range(targets):
                    cell = histogram[slot, target]
                    gain += _term(cell, terms) + _term(sums[target] - cell, terms)
                if gain > own:
                    own, own_slot, own_count = gain, slot - starts[predictor], count
                if starts[predictor + 1] - starts[predictor] == 2 and own < best - 1e-6:
                    break  # The other slot makes the same cut.
            candidates += min(tried, starts[predictor + 1] - starts[predictor] - 1)
            runner_up = max(runner_up, min(own, best))
            if own > best:
                best = own
                splits[found, 1], splits[found, 2] = predictor, own_slot
                splits[found, 3] = 2 * own_count > total
        place = 6 + freedom
        while candidates > 1:
            place, candidates = place + int(limits[5]), (candidates + 1) // 2
        if 2 * best <= limits[place]:
            continue
        if limits[2] > 0:
            bound = np.log2(targets) * np.sqrt(limits[3] * limits[0] / (2 * total))
            if (best - runner_up) / total / np.log(2) <= bound and bound >= limits[4]:
                continue
        splits[found, 0], gains[found] = first_node + new, best
        found += 1
    return found


@kernel
def _term(count: int, terms: Floats) -> float:
    return terms[np.uint64(count)] if count < len(terms) else count * np.log(count)  # type: ignore[no-any-return]


@kernel
def grow_item_tree(
    marks: Ints,
    weights: Ints,
    predictors: int,
    limits: Floats,
    terms: Floats,
    splits: Indexes,
    leaves: Ints,
) -> int:
    """Grow the tree that a `Grower` would, where every column has two slots.

    Bit `i` of a row's `marks` says that predictor `i` is in its first slot; the next bit is for the
    target. Fills `splits` and the `leaves`' weight in each slot, and returns the number of leaves.
    A sparse tree has too little to count at each level to pay for a return to Python.
    """
    starts, testable = np.empty(predictors + 1, np.int64), np.empty(predictors, np.int64)
    for predictor in range(predictors):
        starts[predictor], testable[predictor] = 2 * predictor, 2
    starts[predictors] = 2 * predictors
    spans, sums = np.empty((2 * len(leaves), 2), np.int64), np.empty(2, np.int64)
    spans[0, 0], spans[0, 1] = 0, len(marks)
    counted = np.empty((1, 2 * predictors, 2), np.int64)
    _count_marks(marks, weights, spans[0, 0], spans[0, 1], counted[0])
    parents, sides, made = counted[:0], np.empty(len(leaves), np.int32), 0
    while True:
        new = max(2 * len(parents), 1)
        kept = np.empty((new, 2 * predictors, 2), np.int64)
        level, gains = np.empty((new, 4), np.int32), np.empty(new)
        first = 2 * made + 1 - new
        found = choose_splits(
            counted,
            parents,
            sides,
            first,
            starts,
            testable,
            limits,
            terms,
            sums,
            kept,
            level,
            gains,
        )
        room, taken = len(leaves) - 1 - made, 0
        counted = np.empty((found, 2 * predictors, 2), np.int64)
        for at in range(found):
            # Dropping a split would misalign `kept`, but then there is no room for another level.
            if found > room and _rank(gains, found, at) >= room:
                continue
            for field in range(4):
                splits[made, field] = level[at, field]
            node, child, side = level[at, 0], 2 * made + 1, level[at, 3]
            start, stop = spans[node, 0], spans[node, 1]
            middle = _move_forward(
                marks, weights, start, stop, level[at, 1], 1 ^ level[at, 2] ^ side
            )
            spans[child + side, 0], spans[child + side, 1] = start, middle
            spans[child + 1 - side, 0], spans[child + 1 - side, 1] = middle, stop
            spans[node, 0], sides[taken] = -1, side
            _count_marks(marks, weights, start, middle, counted[taken])
            made, taken = made + 1, taken + 1
        if found == 0 or found >= room:
            break
        parents = kept[:found]
    leaf = 0
    for node in range(2 * made + 1):
        if spans[node, 0] >= 0:
            leaves[leaf, 0], leaves[leaf, 1] = 0, 0
            for row in range(spans[node, 0], spans[node, 1]):
                leaves[leaf, 1 - (marks[row] >> predictors)] += weights[row]
            leaf += 1
    return leaf


@kernel
def _rank(gains: Floats, count: int, own: int) -> int:
    """How many of the first `count` gains come before this one, the largest first."""
    rank = 0
    for at in range(count):
        rank += gains[at] > gains[own] or (gains[at] == gains[own] and at < own)
    return rank


@kernel
def _move_forward(marks: Ints, weights: Ints, start: int, stop: int, bit: int, value: int) -> int:
    """Move the few rows in which a bit has this value to the front, and return where they end."""
    middle, tested, wanted = np.uint64(start), 1 << bit, value << bit
    for row in range(np.uint64(start), np.uint64(stop)):
        if marks[row] & tested == wanted:
            marks[row], marks[middle] = marks[middle], marks[row]
            weights[row], weights[middle] = weights[middle], weights[row]
            middle += np.uint64(1)
    return np.int64(middle)  # type: ignore[return-value]


@kernel
def _count_marks(marks: Ints, weights: Ints, start: int, stop: int, histogram: Ints) -> None:
    predictors, total, firsts = len(histogram) // 2, 0, 0
    for slot in range(0, len(histogram), 2):
        histogram[slot, 0], histogram[slot, 1] = 0, 0
    for row in range(np.uint64(start), np.uint64(stop)):
        first, weight = marks[row] >> predictors, weights[row]
        total, firsts = total + weight, firsts + first * weight
        left = marks[row] ^ first << predictors
        while left:
            histogram[np.uint64(2 * trailing_zeros(left)), np.uint64(1 - first)] += weight
            left &= left - 1
    for slot in range(0, len(histogram), 2):
        histogram[slot + 1, 0] = firsts - histogram[slot, 0]
        histogram[slot + 1, 1] = total - firsts - histogram[slot, 1]
