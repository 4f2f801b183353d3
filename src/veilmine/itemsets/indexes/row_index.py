"""`RowIndex`: which rows hold an itemset, for counts by stratum or person and to apply rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from veilmine._runtime.arrays import Flags, Floats, Indexes, Ints, starts_of
from veilmine._runtime.compiled import kernel, popcount
from veilmine._runtime.threads import parallel_map
from veilmine.data.domain import EMPTY, PRESENT, Domain
from veilmine.data.items import Span
from veilmine.data.rows import DenseRows, Rows
from veilmine.itemsets.sets import Sets

_ROWS_A_TASK = 1 << 26


class ItemTest(NamedTuple):
    """The codes of one column that meet an item."""

    column: int
    allowed: Flags

    @classmethod
    def of(cls, domain: Domain, span: Span) -> "ItemTest":
        codes = np.arange(domain.sizes[span[0]])
        return cls(span[0], (span[1] <= codes) & (codes <= span[2]))

    @property
    def condition(self) -> tuple[int, Floats]:
        """The test as `Accuracy` takes it."""
        return self.column, self.allowed.astype(np.float64)

    def passed_by(self, rows: Rows) -> Flags:
        if isinstance(rows, DenseRows):
            if len(codes := np.flatnonzero(self.allowed).tolist()) == 1:
                return np.asarray(rows.codes[self.column] == codes[0])
            return np.asarray(self.allowed.take(rows.codes[self.column]))
        passed = np.full(len(rows), self.allowed[EMPTY])
        passed[rows.holders[self.column]] = self.allowed[PRESENT]
        return passed


@dataclass(frozen=True, eq=False)
class RowIndex:
    """A bitset for each item, in the order of the rows. The last has all the rows that count."""

    bits: Ints
    rows: int

    @classmethod
    def of(
        cls, rows: Rows, tests: Sequence[ItemTest], given: Sequence[ItemTest] = ()
    ) -> "RowIndex":
        """An item for each test. Only the rows that pass all those `given` hold any itemset."""
        bits = np.zeros((len(tests) + 1, -(-len(rows) // 64) * 8), np.uint8)
        packed = bits[:, : -(-len(rows) // 8)]
        for own, test in zip(packed, tests, strict=False):
            own[:] = np.packbits(test.passed_by(rows), bitorder="little")
        packed[-1] = np.packbits(passing(rows, given), bitorder="little")
        return cls(bits.view("<i8"), len(rows))

    def part(self, start: int, size: int) -> "RowIndex":
        """At most `size` of the rows, from `start`. Both are multiples of 64."""
        bits = np.ascontiguousarray(self.bits[:, start // 64 : (start + size) // 64])
        return RowIndex(bits, min(size, self.rows - start))

    def count(self, sets: Sets, weights: Ints) -> Ints:
        """The weight of the rows that hold each itemset."""
        return self.split(sets, weights, np.zeros(self.rows, np.int32), 1)[:, 0]

    def split(self, sets: Sets, weights: Ints, strata: Indexes, size: int) -> Ints:
        """The weight of the rows that hold each itemset, as `[itemset, stratum]`."""
        sets, counts = np.ascontiguousarray(sets), np.zeros((len(sets), size), np.int64)

        def count(part: slice) -> None:
            _split(sets[part], self.bits, weights, strata, *self._scratch(), counts[part])

        list(parallel_map(count, self._tasks(len(sets))))
        return counts

    def products(self, sets: Sets, groups: Ints, weights: Ints, persons: Indexes) -> Floats:
        """Over all persons, the summed products of their weights in two itemsets of a group.

        A row of `groups` points into `sets`. The result is `[group, itemset, itemset]`.
        """
        order, size = np.lexsort(groups.T), groups.shape[1]  # Neighbours then share their work.
        sets, groups = np.ascontiguousarray(sets), groups[order]
        found, shares = np.empty((len(groups), size, size)), weights.astype(np.float64)

        def count(part: slice) -> None:
            totals = np.zeros((size, int(persons.max(initial=0)) + 1))
            own: list[Any] = [totals, np.empty(totals.shape, np.int32), np.zeros(size, np.int64)]
            own += [*self._scratch(), found[part]]
            _products(sets, groups[part], self.bits, shares, persons, *own)

        list(parallel_map(count, self._tasks(len(groups))))
        return found[np.argsort(order)]

    def by_row(self, sets: Sets) -> tuple[Ints, Indexes]:
        """The itemsets that each row holds, rising, as `places[starts[row]:starts[row + 1]]`."""
        sets, words = np.ascontiguousarray(sets), np.ascontiguousarray(self.bits.T)
        sizes = np.zeros(64 * len(words), np.int64)
        places = np.empty(_count(sets, self.bits, self._scratch()[0]), np.int32)
        own = np.empty((2, len(sets) + 1), np.int64), np.empty((64, len(sets)), np.int32)
        _by_row(sets, words, *own, sizes, places)
        return starts_of(sizes[: self.rows]), places

    def _scratch(self) -> tuple[Ints, Indexes]:
        return np.empty(self.bits.shape[1], np.int64), np.empty(self.rows, np.int32)

    def _tasks(self, count: int) -> list[slice]:
        step = max(_ROWS_A_TASK // max(self.rows, 1), 16)
        return [slice(start, start + step) for start in range(0, count, step)]


def passing(rows: Rows, tests: Sequence[ItemTest]) -> Flags:
    """Which rows pass all the tests."""
    passed = np.ones(len(rows), np.bool_)
    for test in tests:
        passed &= test.passed_by(rows)
    return passed


@kernel
def _lowest_bit(word: int) -> int:
    return popcount((word & -word) - 1)


@kernel
def _intersect(items: Indexes, bits: Ints, words: Ints) -> None:
    for at in range(len(words)):
        words[at] = bits[-1, at]
    for item in items:
        for at in range(len(words) if item >= 0 else 0):
            words[at] &= bits[item, at]


@kernel
def _count(sets: Sets, bits: Ints, words: Ints) -> int:
    """The rows that hold each itemset, all added up."""
    total = 0
    for items in sets:
        _intersect(items, bits, words)
        for at in range(len(words)):
            total += popcount(words[at])
    return total


@kernel
def _holders(items: Indexes, bits: Ints, words: Ints, rows: Indexes) -> int:
    """List in `rows` those that hold all the items, and return their number."""
    _intersect(items, bits, words)
    count = 0
    for at in range(len(words)):
        word = words[at]
        while word:
            rows[np.uint64(count)] = 64 * at + _lowest_bit(word)
            word, count = word & (word - 1), count + 1
    return count


@kernel
def _split(
    sets: Sets, bits: Ints, weights: Ints, strata: Indexes, words: Ints, rows: Indexes, counts: Ints
) -> None:
    for at in range(len(sets)):
        for place in range(_holders(sets[at], bits, words, rows)):
            row = np.uint64(rows[place])
            counts[at, np.uint64(strata[row])] += weights[row]


@kernel
def _products(
    sets: Sets,
    groups: Ints,
    bits: Ints,
    weights: Floats,
    persons: Indexes,
    totals: Floats,
    holders: Indexes,
    sizes: Ints,
    words: Ints,
    rows: Indexes,
    found: Floats,
) -> None:
    """`totals[event]` is each person's weight in it, and its first `sizes` `holders` have some."""
    for at in range(len(groups)):
        for event in range(len(sizes)):
            if at and groups[at, event] == groups[at - 1, event]:
                continue
            for place in range(sizes[event]):
                totals[event, holders[event, place]] = 0
            sizes[event] = 0
            for place in range(_holders(sets[groups[at, event]], bits, words, rows)):
                person, weight = persons[rows[place]], weights[rows[place]]
                if weight and not totals[event, person]:
                    holders[event, sizes[event]] = person
                    sizes[event] += 1
                totals[event, person] += weight
        for one in range(len(sizes)):
            for other in range(one + 1):
                same = at and groups[at, one] == groups[at - 1, one]
                same = same and groups[at, other] == groups[at - 1, other]
                total = found[at - 1, one, other] if same else 0.0
                fewer = one if sizes[one] < sizes[other] else other
                for place in range(0 if same else sizes[fewer]):
                    person = holders[fewer, place]
                    total += totals[one, person] * totals[other, person]
                found[at, one, other] = found[at, other, one] = total


@kernel
def _by_row(
    sets: Sets, words: Ints, live: Ints, lists: Indexes, sizes: Ints, places: Indexes
) -> None:
    """64 rows at a time, from the `live` itemsets that any of them holds."""
    filled = 0
    for at in range(len(words)):
        own, counts = words[at], sizes[64 * at :]
        left = 0
        for number in range(len(sets)):
            word = own[-1]
            for place in range(sets.shape[1]):
                word &= own[sets[number, place]]
            live[0, np.uint64(left)], live[1, np.uint64(left)] = word, number
            left += word != 0
        for place in range(left):
            word = live[0, place]
            while word:
                row = np.uint64(_lowest_bit(word))
                lists[row, np.uint64(counts[row])] = live[1, place]
                counts[row] += 1
                word &= word - 1
        for bit in range(64):
            for place in range(counts[bit]):
                places[np.uint64(filled + place)] = lists[bit, place]
            filled += counts[bit]
