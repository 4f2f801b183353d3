"""Support counting on vertical bitsets, one for each item, over weighted rows.

Each row's weight is split into its binary digits and the rows are grouped by digit, so that every
64-bit word has one weight and a support is a sum of weight times population count.
"""

from dataclasses import dataclass

import numpy as np

from veilmine._runtime.arrays import Codes, Indexes, Ints, starts_of
from veilmine._runtime.compiled import kernel, popcount
from veilmine._runtime.threads import parallel_map
from veilmine.data.collapse import collapse
from veilmine.data.rows import DenseRows, Rows, SparseRows
from veilmine.errors import InputError
from veilmine.itemsets.items import Items
from veilmine.itemsets.sets import PAD, Sets

MAX_BYTES = 4 << 30
# So many words of every item in play stay in the cache while the itemsets go by.
_BLOCK = 1024
_WORDS_A_TASK = 1 << 24
_BASKETS_A_CALL = 1 << 16


@dataclass(frozen=True, eq=False)
class Bitsets:
    """For each item, the set of rows that hold it.

    A bit of `bits[item, word]` weighs `2 ** digits[word]`. Item `PAD` marks every row.
    """

    bits: Ints
    digits: Ints

    @classmethod
    def of(cls, rows: Rows, items: Items) -> "Bitsets":
        # Every code inside an item has a bitset at first; a range is then the union of several.
        cells = sorted({(c, k) for c, low, high in items.numbers for k in range(low, high + 1)})
        numbers = dict(items.numbers)
        for column, code in cells:
            numbers.setdefault((column, code, code), len(numbers))
        starts = starts_of(rows.sizes)
        item_of = np.full(starts[-1], PAD, np.int64)
        for column, code in cells:
            item_of[starts[column] + code] = numbers[column, code, code]
        if isinstance(rows, DenseRows):
            found = _of_table(rows, np.split(item_of, starts[1:-1]), len(numbers))
        else:
            found = cls.of_baskets(rows.renumbered(item_of[1::2], len(numbers)))
        for (column, low, high), item in items.numbers.items():
            for code in range(low, high + 1) if high > low else ():
                found.bits[item] |= found.bits[numbers[column, code, code]]
        found.bits[len(items)] = found.bits[PAD]
        return cls(found.bits[: len(items) + 1], found.digits)

    @classmethod
    def of_baskets(cls, rows: SparseRows) -> "Bitsets":
        """Of baskets that hold the items' own numbers."""
        bare, weights = np.flatnonzero(np.diff(rows.starts) == 0), rows.weights.copy()
        weights[bare] = 0
        weights[bare[:1]] = rows.weights[bare].sum()
        found, layout = _blank(weights, rows.width)
        for first in range(0, len(layout), _BASKETS_A_CALL):
            part = layout[: first + _BASKETS_A_CALL]
            _mark_baskets(rows.starts, rows.items, part, first, found.bits)
        return found

    def where(self, items: list[int]) -> "Bitsets":
        """Only the rows that hold all of these items."""
        if not items:
            return self
        mask = np.bitwise_and.reduce(self.bits[items])
        words = np.flatnonzero(mask)
        return Bitsets(self.bits.take(words, axis=1) & mask[words], self.digits[words])

    def count(self, sets: Sets) -> Ints:
        """The weight of the rows that hold each itemset; quickest if neighbours share prefixes."""
        sets = np.ascontiguousarray(sets)
        counts = np.zeros(len(sets), np.int64)
        step = max(_WORDS_A_TASK // max(len(self.digits), 1), 256)

        def count_from(start: int) -> None:
            part, words = slice(start, start + step), np.full((sets.shape[1], _BLOCK), -1)
            _count(sets[part], self.bits, self.digits, words, counts[part])

        starts = range(0, len(sets), step)
        list((parallel_map if len(starts) > 1 else map)(count_from, starts))
        return counts


def _of_table(rows: DenseRows, item_of: list[Ints], items: int) -> Bitsets:
    """`item_of[column][code]` is `PAD` for the codes that do not matter, and so marks any row."""
    columns = [at for at, own in enumerate(item_of) if own.max() != PAD]
    lookups = [np.unique(item_of[at], return_inverse=True) for at in columns]
    codes = [
        np.take(merged.astype(np.uint16), rows.codes[at])
        for at, (_, merged) in zip(columns, lookups, strict=True)
    ]
    first, weights = collapse(codes, [len(own) for own, _ in lookups], rows.weights)
    found, layout = _blank(weights, items)
    layout = np.append(first, np.int32(-1))[layout]
    for column, (own, _) in zip(codes, lookups, strict=True):
        _mark_column(column, layout, own, found.bits)
    return found


def _blank(weights: Ints, items: int) -> tuple[Bitsets, Indexes]:
    """Bitsets with no item marked, and the row behind each bit, or -1."""
    groups, digits = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for digit in range(int(weights.max(initial=0)).bit_length()):
        rows = np.flatnonzero((weights & (1 << digit)) != 0)
        groups += [rows, np.full(-len(rows) % 64, -1)]
        digits.append(np.full(-(-len(rows) // 64), digit))
    layout = np.concatenate(groups, dtype=np.int32, casting="same_kind")
    if items * len(layout) // 8 > MAX_BYTES:
        raise InputError(
            f"{items:,} frequent items over {len(weights):,} distinct rows need more than "
            f"{MAX_BYTES >> 30} GB. Raise `--min-support`."
        )
    bits = np.zeros((items + 1, len(layout) // 64), np.int64)
    bits[-1] = np.packbits(layout >= 0, bitorder="little").view("<i8")
    return Bitsets(bits, np.concatenate(digits)), layout


@kernel
def _mark_column(codes: Codes, layout: Indexes, items: Ints, bits: Ints) -> None:
    for place in range(len(layout)):
        if layout[place] >= 0:
            bits[items[codes[layout[place]]], place >> 6] |= 1 << (place & 63)


@kernel
def _mark_baskets(starts: Ints, items: Indexes, layout: Indexes, first: int, bits: Ints) -> None:
    for place in range(first, len(layout)):
        if layout[place] >= 0:
            for entry in range(starts[layout[place]], starts[layout[place] + 1]):
                bits[items[entry], place >> 6] |= 1 << (place & 63)


@kernel
def _count(sets: Sets, bits: Ints, digits: Ints, words: Ints, counts: Ints) -> None:
    """A block at a time, `words[d]` are the rows that hold the first `d` items of an itemset."""
    for start in range(0, len(digits), words.shape[1]):
        size, shifts, depth = min(words.shape[1], len(digits) - start), digits[start:], 0
        for row in range(len(sets)):
            last = sets.shape[1] - 1
            while last > 0 and sets[row, last] < 0:
                last -= 1
            shared = 0
            while shared < min(depth, last) and sets[row, shared] == sets[row - 1, shared]:
                shared += 1
            for level in range(shared, last):
                item, held, kept = bits[sets[row, level], start:], words[level], words[level + 1]
                for at in range(size):
                    kept[at] = held[at] & item[at]
            item, held, depth, total = bits[sets[row, last], start:], words[last], last, 0
            for at in range(size):
                total += popcount(held[at] & item[at]) << (shifts[at] & 63)
            counts[row] += total
