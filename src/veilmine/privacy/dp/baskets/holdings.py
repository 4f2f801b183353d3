"""Which of some listed itemsets each basket holds, and each person."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from veilmine._runtime.arrays import Floats, Indexes, Ints, starts_of
from veilmine._runtime.compiled import kernel
from veilmine.data.rows import SparseRows

_BASKETS_AT_ONCE = 1 << 13


@dataclass(frozen=True, eq=False)
class OwnedBaskets(SparseRows):
    """Baskets in the order of their `persons`, none of whom weighs more than `most` in all."""

    persons: Ints
    most: int


class UnitVectors(NamedTuple):
    """For some units, the weight of their baskets that hold each itemset, as sparse vectors."""

    units: Ints
    itemsets: Ints | Indexes
    amounts: Ints
    squares: Floats
    """Each unit's squared length, over that of its `weight`. For a basket: how many it holds."""
    weights: Ints


def unit_vectors(rows: SparseRows, sets: Indexes) -> Iterator[UnitVectors]:
    """The vectors of all units, some at a time. A person's is the sum of their baskets'."""
    first = 0
    for held in holdings(rows, sets):
        amounts = held.weights[held.owners]
        if not isinstance(rows, OwnedBaskets):
            squares = np.diff(held.starts).astype(np.float64)
            yield UnitVectors(held.owners, held.items, amounts, squares, held.weights)
            continue
        persons = np.unique(rows.persons[first : first + len(held)], return_inverse=True)[1]
        first += len(held)
        keys, places = np.unique(persons[held.owners] * len(sets) + held.items, return_inverse=True)
        units, itemsets = np.divmod(keys, len(sets))
        amounts = np.bincount(places, amounts, len(keys)).astype(np.int64)
        squares = np.bincount(units, (amounts / rows.most) ** 2, persons[-1] + 1).astype(np.float64)
        yield UnitVectors(units, itemsets, amounts, squares, np.full(len(squares), rows.most))


def holdings(rows: SparseRows, sets: Indexes) -> Iterator[SparseRows]:
    """Runs of the baskets, in order, with the numbers of the `sets` that they hold as their items.

    `sets` has one distinct itemset a row: its items in rising order, padded with -1.
    """
    used = np.zeros(rows.width, np.bool_)
    used[sets[sets >= 0]] = True
    trie, depth = _trie(sets, rows.width), sets.shape[1]
    firsts = np.arange(0, len(rows), _BASKETS_AT_ONCE)
    if isinstance(rows, OwnedBaskets):  # A run never divides a person.
        firsts = np.unique(np.searchsorted(rows.persons, rows.persons[firsts]))
    for first, stop in pairwise([*firsts.tolist(), len(rows)]):
        part = slice(first, stop)
        starts = rows.starts[first : part.stop + 1]
        items = rows.items[starts[0] : starts[-1]]
        keys = np.repeat(np.arange(len(starts) - 1), np.diff(starts)) * rows.width + items
        keys = np.sort(keys[used[items]])
        baskets = np.searchsorted(keys, np.arange(len(starts)) * rows.width), keys % rows.width
        ends, held = np.zeros(len(starts), np.int64), np.empty(64 * len(starts), np.int32)
        _walk(*baskets, *trie, np.empty((depth + 1, 2), np.int64), ends, held)
        if ends[-1] > len(held):
            held = np.empty(ends[-1], np.int32)
            _walk(*baskets, *trie, np.empty((depth + 1, 2), np.int64), ends, held)
        yield SparseRows(ends, held[: ends[-1]], len(sets), rows.weights[part])


def _trie(sets: Indexes, width: int) -> tuple[Ints, Ints, Ints]:
    """For each prefix: where its children start, its last item, and its row of `sets` or -1."""
    nodes, keys, size = np.zeros(len(sets), np.int64), [np.zeros(1, np.int64)], 1
    for column in sets.T:
        longer = column >= 0
        own, places = np.unique(nodes[longer] * width + column[longer], return_inverse=True)
        nodes[longer] = size + places
        keys.append(own)
        size += len(own)
    parents, items = np.divmod(np.concatenate(keys), width)
    listed = np.full(size, -1)
    listed[nodes] = np.arange(len(sets))
    return 1 + starts_of(np.bincount(parents[1:], minlength=size)), items, listed


@kernel
def _walk(
    starts: Ints,
    items: Ints,
    children: Ints,
    lasts: Ints,
    listed: Ints,
    stack: Ints,
    ends: Ints,
    held: Indexes,
) -> None:
    """Set `ends`, and fill `held` as far as it has room. The stack holds nodes and next entries."""
    found = 0
    for row in range(len(starts) - 1):
        depth = 0
        stack[0, 0], stack[0, 1] = 0, starts[row]
        while depth >= 0:
            node, entry = stack[depth, 0], stack[depth, 1]
            low, high = children[node], children[node + 1]
            if entry == starts[row + 1] or low == high:
                depth -= 1
                continue
            stack[depth, 1] += 1
            while high - low > 1:
                middle = (low + high) >> 1
                if lasts[middle] <= items[entry]:
                    low = middle
                else:
                    high = middle
            if lasts[low] == items[entry]:
                if listed[low] >= 0:
                    if found < len(held):
                        held[found] = listed[low]
                    found += 1
                depth += 1
                stack[depth, 0], stack[depth, 1] = low, entry + 1
        ends[row + 1] = found
