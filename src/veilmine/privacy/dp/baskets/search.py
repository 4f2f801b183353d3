"""The level-wise search for frequent itemsets, and how it divides the budget."""

import math
from dataclasses import dataclass, field

import numpy as np

from veilmine._runtime.arrays import Flags, Floats, Indexes
from veilmine.data.rows import SparseRows
from veilmine.itemsets.sets import stack
from veilmine.privacy.dp.baskets.counting import Counts, count_itemsets
from veilmine.privacy.dp.baskets.levels import Level
from veilmine.privacy.dp.baskets.queries import BasketCount
from veilmine.privacy.dp.noisy_sums import NoisySums

DEFAULT_SUPPORT = 0.005
MAX_LENGTH = 8

# Each is a share of what is left at its turn.
_BASKETS, _ITEMS, _ITEMS_AGAIN, _PAIRS, _TRIPLES, _LONGER = 0.02, 0.08, 0.08, 0.24, 0.15, 0.1
_COMMON_AGAIN, _TARGET_AGAIN = 0.15, 0.6
# By default, look no lower than this many deviations of the noise that the whole budget buys.
_DEVIATIONS = 15
# An itemset is common from this multiple of the lowest count.
_COMMON = 4


@dataclass(eq=False)
class Search:
    """What is known of the itemsets so far, and the share of the budget that is `left`."""

    sums: NoisySums[SparseRows]
    left: float
    max_items: int | None = None
    by_person: bool = False
    levels: list[Level] = field(default_factory=list)
    skipped: float = 0.0
    """The highest count that an itemset may have which a limit kept from being a candidate."""

    def count_items(self, width: int, min_support: float | None) -> None:
        """Count the baskets and every item, and settle how low to look."""
        noisy = self.sums.measure(BasketCount(), self._take(_BASKETS))
        self.baskets, self.baskets_sigma = max(float(noisy.values[0]), 1.0), noisy.sigma
        audible = _DEVIATIONS * self.sums.sigma(1.0)
        self.lowest = min(max(DEFAULT_SUPPORT * self.baskets, audible), self.baskets)
        if min_support is not None:
            self.lowest = min_support * self.baskets
        items = Level.of_items(width, self.baskets)
        counts, bound = count_itemsets(
            self.sums,
            items.sets,
            self._take(_ITEMS),
            self.lowest,
            bound=self.max_items,
            by_person=self.by_person,
        )
        self.item_bound = self.max_items or math.ceil(bound)
        items.observe(np.arange(width), counts)
        items.settle()
        self.levels = [items]

    def count_longer(self, target: int | None) -> None:
        """Spend the rest: on items again, on each longer level, and on all that may be frequent."""
        self._count_again([self.levels[0].upper(2.5) >= self.lowest], _ITEMS_AGAIN)
        for part in (_PAIRS, _TRIPLES, *[_LONGER] * (MAX_LENGTH - 3), None):
            last = self.levels[-1]
            level, skipped = last.extended(last.upper(1) >= self.lowest)
            self.skipped = max(self.skipped, skipped)
            if not len(level.sets):
                break
            if part is None:
                longer = last.upper(2)[level.subsets].min(axis=1)
                self.skipped = max(self.skipped, float(longer.max()))
                break
            level.observe(np.arange(len(level.sets)), self._count(level.sets, part, self.lowest))
            level.settle()
            self.levels.append(level)
        if target is not None:
            near = [level.upper(2) >= self.lowest / 2 for level in self.levels]
            held = [(level.sets == target).any(axis=1) for level in self.levels]
            self._count_again(list(map(np.logical_and, near, held)), _TARGET_AGAIN)
        common = [level.upper(1) >= _COMMON * self.lowest for level in self.levels]
        rare = [
            (level.upper(2) >= self.lowest) & ~own
            for level, own in zip(self.levels, common, strict=True)
        ]
        if not any(own.any() for own in rare):
            common[0] |= self.levels[0].counts == self.levels[0].counts.max()
            self._count_again(common, 1.0, in_full=True)
            return
        # The correction errs by a share of a count, so common itemsets need a wider bound.
        self._count_again(common, _COMMON_AGAIN, in_full=True)
        self._count_again(rare, 1.0)

    def _count_again(self, chosen: list[Flags], part: float, *, in_full: bool = False) -> None:
        places = list(zip(self.levels, map(np.flatnonzero, chosen), strict=False))
        sets = stack([level.sets[own] for level, own in places])
        if not len(sets):
            return
        believed = np.concatenate([level.counts[own] for level, own in places])
        typical = math.sqrt(np.mean(believed**2)) if in_full else self.lowest
        counts = np.array(self._count(sets, part, typical, believed))
        ends = np.cumsum([len(own) for _, own in places])
        for (level, own), new in zip(places, np.split(counts, ends[:-1], axis=1), strict=True):
            level.observe(own, Counts(*new))
            level.settle()

    def _count(
        self, sets: Indexes, part: float, typical: float, believed: Floats | None = None
    ) -> Counts:
        most = None
        if self.max_items is not None:
            lengths = np.unique((sets >= 0).sum(axis=1)).tolist()
            most = max(sum(math.comb(self.max_items, length) for length in lengths), 1)
        share = self._take(part)
        return count_itemsets(
            self.sums, sets, share, typical, believed=believed, most=most, by_person=self.by_person
        )[0]

    def _take(self, part: float) -> float:
        share = self.left * part
        self.left -= share
        return share
