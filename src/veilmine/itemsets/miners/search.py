"""`Search`, the input of every miner: a support function and the constraints that prune."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilmine._runtime.arrays import Flags, Ints
from veilmine._runtime.progress import Advance
from veilmine.errors import InputError
from veilmine.itemsets.sets import Sets, lengths_of, singles

MAX_ITEMSETS = 2_000_000

Count = Callable[[Sets], Ints]
# Says which frequent itemsets are worth extending. It never turns down a subset of a wanted one.
Admit = Callable[[Sets, Ints], Flags]


class TooManyItemsets(InputError):
    """A search passed its limit."""


@dataclass
class Search:
    """The support function and the constraints that a miner works with.

    Items are numbered from 0, rarest first; those whose `extents` overlap exclude each other.
    """

    count: Count
    extents: Ints
    min_count: int
    max_len: int
    limit: int = MAX_ITEMSETS
    kind: str = "all"
    advice: str = ""
    """How to ask for less, for the message at the limit."""
    admit: Admit | None = None
    advance: Advance = lambda steps: None
    found: int = 0

    def apart(self, items: NDArray[Any], others: NDArray[Any]) -> Flags:
        """Which of these pairs of items may be in one itemset."""
        return apart(self.extents, items, others)

    def too_many(self) -> TooManyItemsets:
        noun = "itemsets" if self.kind == "all" else f"{self.kind} itemsets"
        return TooManyItemsets(f"More than {self.limit:,} {noun} are frequent. {self.advice}")

    def test(self, sets: Sets) -> tuple[Ints, Ints]:
        """Which of these candidates are kept, and the counts of those."""
        counts = self.count(sets)
        kept = np.flatnonzero(counts >= self.min_count)
        if self.admit is not None and len(kept):
            kept = kept[self.admit(sets[kept], counts[kept])]
        self.record(len(kept))
        return kept, counts[kept]

    def record(self, found: int) -> None:
        self.found += found
        self.advance(found)
        if self.found > self.limit:
            raise self.too_many()

    def refuse_explosion(self) -> None:
        """Grow one long frequent itemset greedily: its subsets alone may be too many."""
        if (
            self.admit is not None
            or self._subsets(len(np.unique(self.extents[:, 0]))) <= self.limit
        ):
            return
        sets = singles(np.arange(len(self.extents)))
        while len(sets) and self._subsets(sets.shape[1] - 1 + len(sets)) > self.limit:
            counts = self.count(sets)
            if counts.max() < self.min_count:
                return
            if self._subsets(sets.shape[1]) > self.limit:
                raise self.too_many()
            best, rest = sets[counts.argmax()], sets[counts >= self.min_count, -1]
            rest = rest[self.apart(rest, best[-1:])]
            sets = np.column_stack([np.tile(best, (len(rest), 1)), rest])

    def _subsets(self, length: int) -> int:
        longest = min(length, self.max_len, 64)
        return sum(math.comb(length, size) for size in range(1, longest + 1))


def apart(extents: Ints, items: NDArray[Any], others: NDArray[Any]) -> Flags:
    """Which of these pairs of items have `Items.extents` that do not overlap."""
    first, last = extents.T
    found: Flags = (last[items] < first[others]) | (last[others] < first[items])
    return found


class MostFrequent:
    """Admits the itemsets that can still be among the `top`: more frequent first, then shorter."""

    def __init__(self, top: int) -> None:
        self._top = top
        self._counts = self._lengths = np.empty(0, np.int64)

    def __call__(self, sets: Sets, counts: Ints) -> Flags:
        lengths = lengths_of(sets)
        self._counts = np.concatenate([self._counts, counts])
        self._lengths = np.concatenate([self._lengths, lengths])
        if len(self._counts) <= self._top:
            return np.ones(len(sets), np.bool_)
        best = np.lexsort([self._lengths, -self._counts])[: self._top]
        self._counts, self._lengths = self._counts[best], self._lengths[best]
        admitted: Flags = counts >= self._counts[-1] + (lengths > self._lengths[-1])
        return admitted
