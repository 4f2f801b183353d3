"""Which of some listed itemsets each basket holds."""

from collections.abc import Iterator

import numpy as np

from veilmine._runtime.arrays import Indexes, Ints, starts_of
from veilmine._runtime.compiled import kernel
from veilmine.data.rows import SparseRows

_BASKETS_AT_ONCE = 1 << 13


def holdings(rows: SparseRows, sets: Indexes) -> Iterator[SparseRows]:
    """Runs of the baskets, in order, with the numbers of the `sets` that they hold as their items.

    `sets` has one distinct itemset a row: its items in rising order, padded with -1.
    """
    used = np.zeros(rows.width, np.bool_)
    used[sets[sets >= 0]] = True
    trie, depth = _trie(sets, rows.width), sets.shape[1]
    for first in range(0, len(rows), _BASKETS_AT_ONCE):
        part = slice(first, first + _BASKETS_AT_ONCE)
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
