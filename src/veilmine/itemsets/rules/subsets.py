"""A table of itemsets and their counts that can look up an itemset with an item more or less."""

import numpy as np

from veilmine._runtime.arrays import Flags, Ints
from veilmine.errors import InputError
from veilmine.itemsets.miners.search import MAX_ITEMSETS, Count
from veilmine.itemsets.sets import (
    PAD,
    Counted,
    Sets,
    dictionary_order,
    empty_sets,
    find,
    stack,
    tidy,
)


class TooManyRules(Exception):
    """Rules passed a limit. The caller, who knows the options, words the advice."""


class SubsetTable:
    """Entry 0 is the empty itemset; the ones given follow in order. Others are counted on demand.

    An itemset is known by the sum of a random 64-bit number for each of its items, so a lookup
    goes wrong with a chance of about one in 10**13.
    """

    def __init__(
        self, sets: Sets, counts: Ints, total: int, count: Count | None, items: int
    ) -> None:
        self._count, self._given = count, len(sets)
        self.sets, self.counts = stack([empty_sets(1), sets]), np.append(total, counts)
        marks = np.random.default_rng(0).integers(-(2**63), 2**63, items)
        self._marks = np.append(marks, 0)
        self._keys = np.zeros(len(self.sets), np.int64)
        for column in self.sets.T:
            self._keys += self._marks[column]
        self._index()

    def without(self, entries: Ints, items: Ints) -> Ints:
        """The entry of each itemset less one of its items."""
        return self._locate(self._keys[entries] - self._marks[items], entries, items)

    def including(self, entries: Ints, items: Ints) -> Ints:
        """The entry of each itemset with an item that it lacks."""
        return self._locate(self._keys[entries] + self._marks[items], entries, items)

    def swapped(self, entries: Ints, items: Ints, others: Ints) -> Ints:
        """The entry of each itemset with another item in place of one of its own, or -1."""
        places = find(self._sorted, self._keys[entries] - self._marks[items] + self._marks[others])
        return np.where(places < 0, -1, self._order[places])

    def among(self, rules: Ints, others: Ints) -> Flags:
        """Which `rules` are among the `others`, by the entries of their wholes and consequents."""
        size = len(self.sets) + 1
        found = np.isin(rules[:, 0] * size + rules[:, 2], others[:, 0] * size + others[:, 2])
        return found & (rules >= 0).all(axis=1)

    def further_subsets(self, most: int) -> Counted:
        """All the subsets of the given itemsets that are not among them, if at `most` so many."""
        done = 0
        while done < len(self.sets):
            if len(self.sets) > self._given + most:
                raise TooManyRules
            entries, places = np.nonzero(self.sets[done:] != PAD)
            entries, done = entries + done, len(self.sets)
            self.without(entries, self.sets[entries, places].astype(np.int64))
        return self.sets[self._given + 1 :], self.counts[self._given + 1 :]

    def _index(self) -> None:
        self._order = np.argsort(self._keys)
        self._sorted = self._keys[self._order]

    def _locate(self, keys: Ints, entries: Ints, toggled: Ints) -> Ints:
        places = find(self._sorted, keys)
        missing = np.flatnonzero(places < 0)
        if not len(missing):
            return self._order[places]
        if self._count is None:
            raise InputError(
                "Rules need the supports of subsets that these itemsets lack, and a copy or a "
                "pickle holds no rows to count them in. Call association_rules() on the original, "
                "or on the data."
            )
        missing = missing[np.unique(keys[missing], return_index=True)[1]]
        if len(self.sets) + len(missing) > self._given + MAX_ITEMSETS:
            raise TooManyRules
        sets, items = self.sets[entries[missing]], toggled[missing, None].astype(np.int32)
        held = sets == items
        added = np.where(held.any(axis=1, keepdims=True), PAD, items)
        sets = tidy(np.hstack([np.where(held, PAD, sets), added]))
        order = dictionary_order(sets)
        self.sets = stack([self.sets, sets[order]])
        self.counts = np.append(self.counts, self._count(sets[order]))
        self._keys = np.append(self._keys, keys[missing[order]])
        self._index()
        return self._order[find(self._sorted, keys)]
