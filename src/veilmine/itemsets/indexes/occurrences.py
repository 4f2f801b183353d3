"""Occurrence lists, the index of sparse rows: for each item, the rows that hold it.

Bitsets spend a bit on every absent item. Lists do not, and the rows of one item are few enough to
be searched as small bitsets of their own.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilmine._runtime import progress
from veilmine._runtime.arrays import Indexes, Ints, starts_of
from veilmine._runtime.compiled import kernel
from veilmine.data.rows import DenseRows, Rows, SparseRows
from veilmine.itemsets.indexes.bitsets import Bitsets
from veilmine.itemsets.sets import Sets, batches, inverse

_ENTRIES_A_CALL = 1 << 22
# Of a row that holds an item: its entries that matter, its weight, and its last item.
_FROM, _TO, _WEIGHT, _LAST = range(4)


@dataclass(frozen=True, eq=False)
class SparseIndex:
    """Baskets of item numbers, whose bitsets are made only to count several items together."""

    rows: SparseRows

    @classmethod
    def of(cls, rows: Rows, places: Ints) -> "SparseIndex":
        """Item `i` is the code at `places[i]` among those of all the columns."""
        starts = starts_of(rows.sizes)
        item_of = inverse(places, starts[-1])
        if not isinstance(rows, DenseRows):
            return cls(rows.renumbered(item_of[1::2], len(places)))
        columns = np.unique(np.searchsorted(starts, places, side="right") - 1)
        entries, lengths = [np.empty(0, np.int32)], [np.empty(0, np.int64)]
        step = max(_ENTRIES_A_CALL // max(len(columns), 1), 1)
        for start in range(0, len(rows), step):
            cells = item_of[rows.codes[columns, start : start + step].T + starts[columns]]
            entries.append(cells[cells >= 0].astype(np.int32))
            lengths.append(np.count_nonzero(cells >= 0, axis=1))
        row_starts = starts_of(np.concatenate(lengths))
        return cls(SparseRows(row_starts, np.concatenate(entries), len(places), rows.weights))

    def where(self, items: list[int]) -> "SparseIndex":
        """Only the rows that hold all of these items."""
        if not items:
            return self
        rows = self.rows
        held = np.bincount(rows.owners[np.isin(rows.items, items)], minlength=len(rows))
        return SparseIndex(rows.reweighted(rows.weights * (held == len(items))))

    def count(self, sets: Sets) -> Ints:
        return self._supports[sets[:, 0]] if sets.shape[1] == 1 else self._bitsets.count(sets)

    @cached_property
    def _supports(self) -> Ints:
        return np.append(self.rows.totals()[1::2], self.rows.weights.sum())

    @cached_property
    def _bitsets(self) -> Bitsets:
        return Bitsets.of_baskets(self.rows)


@dataclass(frozen=True, eq=False)
class Occurrences:
    """Baskets with their items in rising order, and the lists of the rows of each item.

    Item `i` is in the rows `holders[firsts[i]:firsts[i + 1]]`.
    """

    rows: SparseRows
    firsts: Ints
    holders: Indexes

    @classmethod
    def of(cls, rows: SparseRows) -> "Occurrences":
        rows = rows if rows.weights.all() else rows.reweighted(rows.weights)
        firsts = starts_of(np.bincount(rows.items, minlength=rows.width))
        holders, rising = np.empty_like(rows.items), np.empty_like(rows.items)
        with progress.task("Indexing items", 2 * len(holders)) as advance:
            for starts, members, places, lists in (
                (rows.starts, rows.items, firsts.copy(), holders),
                (firsts, holders, rows.starts.copy(), rising),
            ):
                for part in batches(np.diff(starts), _ENTRIES_A_CALL):
                    _transpose(starts, members, part.start, part.stop, places, lists)
                    advance(int(starts[part.stop] - starts[part.start]))
        return cls(SparseRows(rows.starts, rising, rows.width, rows.weights), firsts, holders)

    def around(
        self, item: int, lowest: int, least: float, scratch: Ints
    ) -> tuple[Ints, Ints, Indexes, int]:
        """The rows of `item` as bitsets of the items from `lowest` on that weigh `least` in them.

        Returns the `bits` and `digits` of `Bitsets`, those items, and the place of `item` among
        them. `scratch` has a zero for each item, before and after.
        """
        rows, holders = self.rows, self.holders[self.firsts[item] : self.firsts[item + 1]]
        return _project(
            rows.starts, rows.items, rows.weights, holders, item, lowest, least, scratch
        )


@kernel
def _transpose(
    starts: Ints, members: Indexes, first: int, stop: int, places: Ints, lists: Indexes
) -> None:
    for owner in range(first, stop):
        for entry in range(starts[owner], starts[owner + 1]):
            lists[places[members[entry]]] = owner
            places[members[entry]] += 1


@kernel
def _project(
    starts: Ints,
    entries: Indexes,
    weights: Ints,
    holders: Indexes,
    item: int,
    lowest: int,
    least: float,
    scratch: Ints,
) -> tuple[Ints, Ints, Indexes, int]:
    # This loop has no branch, so that its misses of the cache overlap.
    spans, any_digits = np.empty((len(holders), 4), np.int64), 0
    for at in range(len(holders)):
        row = np.uint32(holders[at])
        spans[at, _FROM], spans[at, _TO] = starts[row], starts[row + 1]
        spans[at, _WEIGHT], spans[at, _LAST] = weights[row], entries[starts[row + 1] - 1]
        any_digits |= weights[row]
    met, seen = np.empty(len(scratch) + 1, np.int32), 0
    for at in range(len(holders)):
        first, entry, weight = spans[at, _FROM], spans[at, _TO], spans[at, _WEIGHT]
        other = spans[at, _LAST]
        while entry > first and other >= lowest:
            met[np.uint64(seen)] = other
            seen += scratch[np.uint64(other)] == 0
            scratch[np.uint64(other)] += weight
            entry -= 1
            other = entries[entry - 1]
        spans[at, _FROM] = entry

    items, kept, place = np.empty(seen, np.int32), 0, 0
    for side in range(-1, 2):  # The earlier items, `item` itself, and the later ones.
        place = kept if side == 0 else place
        for at in range(seen):
            other = met[at]
            if (other > item) - (other < item) == side:
                if scratch[other] >= least:
                    items[kept] = other
                    kept += 1
                    scratch[other] = kept
                else:
                    scratch[other] = 0

    words = digit = 0
    while any_digits >> digit:
        ones = 0
        for at in range(len(holders)):
            ones += (spans[at, _WEIGHT] >> digit) & 1
        words, digit = words + (ones + 63) // 64, digit + 1
    bits = np.zeros((kept + 1, words), np.int64)  # The first takes the items that are too rare.
    digits, filled, digit = np.empty(words, np.int64), 0, 0
    while any_digits >> digit:
        for at in range(len(holders)):
            if (spans[at, _WEIGHT] >> digit) & 1:
                word, bit = np.uint64(filled >> 6), 1 << (filled & 63)
                digits[word] = digit
                for entry in range(spans[at, _FROM], spans[at, _TO]):
                    bits[np.uint64(scratch[np.uint32(entries[np.uint64(entry)])]), word] |= bit
                filled += 1
        filled, digit = (filled + 63) & -64, digit + 1
    for at in range(kept):
        scratch[items[at]] = 0
    return bits[1:], digits, items[:kept], place
