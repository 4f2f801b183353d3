"""Itemsets as the rows of an integer matrix: item numbers first, then `PAD` to the full width."""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilmine._runtime.arrays import Indexes, Ints, starts_of

Sets = NDArray[np.int32]
Counted = tuple[Sets, Ints]

PAD = -1
_PAIRS_AT_ONCE = 1 << 18


def empty_sets(count: int) -> Sets:
    return np.full((count, 1), PAD, np.int32)


def singles(items: NDArray[Any]) -> Sets:
    return items.astype(np.int32)[:, None]


def lengths_of(sets: Sets) -> Ints:
    lengths: Ints = np.einsum("ij->i", sets != PAD, dtype=np.int64)  # Quicker than `sum` on rows.
    return lengths


def pad_itemsets(items: NDArray[Any], lengths: Ints) -> Sets:
    """The itemsets that lie end to end in `items`."""
    sets = np.full((len(lengths), lengths.max(initial=1)), PAD, np.int32)
    sets[np.arange(sets.shape[1]) < lengths[:, None]] = items
    return sets


def sets_of(listed: Collection[Collection[int]]) -> Sets:
    """The matrix of these itemsets."""
    items = np.array([item for each in listed for item in each], np.int32)
    return tidy(pad_itemsets(items, np.array([*map(len, listed)], np.int64)))


def stack(parts: Sequence[Sets]) -> Sets:
    """Matrices of any widths, one below another."""
    starts = starts_of([len(part) for part in parts])
    width = max((part.shape[1] for part in parts), default=1)
    sets = np.full((starts[-1], width), PAD, np.int32)
    for start, part in zip(starts, parts, strict=False):
        sets[start : start + len(part), : part.shape[1]] = part
    return sets


def stack_counted(parts: Sequence[Counted]) -> Counted:
    if len(parts) == 1:
        return parts[0]
    counts = np.concatenate([np.empty(0, np.int64), *(counts for _, counts in parts)])
    return stack([sets for sets, _ in parts]), counts


def tidy(sets: Sets) -> Sets:
    """Each row in rising order, with padding at its end only, in the narrowest matrix."""
    rising = np.sort(sets.view(np.uint32), axis=1).view(np.int32)  # Unsigned, PAD is the largest.
    return trimmed(rising)


def trimmed(sets: Sets) -> Sets:
    """The matrix without the columns that are all padding."""
    return np.ascontiguousarray(sets[:, : lengths_of(sets).max(initial=1)])


def renumber_items(sets: Sets, numbers: NDArray[Any]) -> Sets:
    """Item `i` becomes `numbers[i]`."""
    return np.append(numbers, PAD).astype(np.int32)[sets]


def inverse(items: NDArray[Any], size: int) -> Ints:
    """For each of `size` items, its place among these, or `PAD`."""
    places = np.full(size, PAD)
    places[items] = np.arange(len(items))
    return places


def add_items(sets: Sets, items: Sequence[int]) -> Sets:
    """Every itemset with these items added, none of which it holds yet."""
    added = np.broadcast_to(np.array(items, np.int32), (len(sets), len(items)))
    return tidy(np.hstack([sets, added]))


def dictionary_order(sets: Sets, *before: NDArray[Any]) -> Ints:
    """The order that sorts by the keys `before`, and then by the items.

    Keys are made of 16 bits where they can be, since NumPy sorts those by radix.
    """
    keys = [
        (key - key.min()).astype(np.uint16)
        if key.dtype.kind == "i" and len(key) and np.ptp(key) < 1 << 16
        else key
        for key in before
    ]
    base = int(sets.max(initial=0)) + 2
    kind, step = (np.uint16, int(math.log(1 << 16, base))) if base < 1 << 16 else (np.int32, 1)
    columns = np.add(sets.T, 1, dtype=kind, casting="unsafe", order="C")
    for start in range(0, len(columns), step):
        keys.append(reduce(lambda key, column: key * base + column, columns[start : start + step]))
    return np.lexsort(keys[::-1])


def unique_sets(sets: Sets) -> tuple[Ints, Ints]:
    """Where each itemset first occurs, in dictionary order; and which of those each row is."""
    order = dictionary_order(sets)
    first, places = np.ones(len(sets), np.bool_), np.empty_like(order)
    first[1:] = (sets[order[1:]] != sets[order[:-1]]).any(axis=1)
    places[order] = np.cumsum(first) - 1
    return order[first], places


def distinct(sets: Sets) -> Ints:
    """Where each itemset first occurs, in dictionary order."""
    return unique_sets(sets)[0]


def runs(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Every (i, j) with starts[i] <= j < stops[i], in order."""
    sizes = stops - starts
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return owners, np.arange(len(owners)) + np.repeat(starts - starts_of(sizes)[:-1], sizes)


def batched_runs(starts: Ints, stops: Ints) -> Iterator[tuple[Ints, Ints]]:
    """`runs`, a bounded number at a time."""
    for part in batches(stops - starts, _PAIRS_AT_ONCE):
        owners, members = runs(starts[part], stops[part])
        yield owners + part.start, members


def batches(sizes: NDArray[Any], most: int) -> Iterator[slice]:
    """Consecutive slices whose sizes add up to about `most`."""
    through = np.cumsum(sizes)
    start = 0
    while start < len(sizes):
        stop = int(np.searchsorted(through, through[start] + most, side="right"))
        yield slice(start, stop)
        start = stop


def group_ends(groups: Ints | Indexes) -> Ints:
    """For each entry of a sorted array, where its run of equal entries ends."""
    return np.searchsorted(groups, groups, side="right")


def find(keys: NDArray[Any], wanted: NDArray[Any]) -> Ints:
    """Where each of `wanted` is among the sorted `keys`, or -1."""
    if not len(keys):
        return np.full(len(wanted), -1)
    at = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[at] == wanted, at, -1)
