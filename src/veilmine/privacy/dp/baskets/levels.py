"""The patterns of one length that are candidates, and those that they give for the next."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine.itemsets.sets import Sets, find, runs, singles
from veilmine.privacy.dp.baskets.counting import NoisyCounts
from veilmine.privacy.dp.baskets.shrinkage import shrunk

_MOST_JOINED = 1_000_000


@dataclass(eq=False)
class Level:
    """Itemsets or sequences of one length, in dictionary order.

    Attributes:
        parents: Where each is in `below` without its first item, without each further one if it is
            an itemset, and without its last.
        counts: With `variances`, what the search believes, given all that it has counted.
    """

    sets: Sets
    parents: Ints
    below: "Level | None"
    counts: Floats = field(init=False)
    variances: Floats = field(init=False)

    @classmethod
    def of_items(cls, width: int, units: float) -> "Level":
        """Every item, above the empty pattern that all the `units` hold."""
        empty = cls(np.empty((1, 0), np.int32), np.empty((1, 0), np.int64), None)
        empty.counts, empty.variances = np.array([units]), np.zeros(1)
        return cls(singles(np.arange(width)), np.zeros((width, 1), np.int64), empty)

    def upper(self, deviations: float) -> Floats:
        return self.counts + deviations * np.sqrt(self.variances)

    def ceilings(self, deviations: float) -> Floats:
        """The highest counts that the parents allow."""
        assert self.below is not None
        ceilings: Floats = self.below.upper(deviations)[self.parents].min(axis=1)
        return ceilings

    def predicted(self) -> Floats:
        """The highest count that follows if two of the items are independent, given the rest."""
        below = self.below
        assert below is not None and below.below is not None
        counts, best = below.counts[self.parents], np.zeros(len(self.sets))
        for first, second in combinations(range(self.parents.shape[1]), 2):
            rest = below.below.counts[below.parents[self.parents[:, second], first]]
            best = np.maximum(best, counts[:, first] * counts[:, second] / rest)
        predicted: Floats = np.minimum(best, counts.min(axis=1))
        return predicted

    def settle(self, found: NoisyCounts) -> None:
        """Update the beliefs from all the counts so far, and from the level below."""
        ceilings, sigmas = self.ceilings(1), np.sqrt(found.noise)
        counts, variances, sizes = found.values, found.noise, found.values - sigmas
        if self.sets.shape[1] > 1 and sigmas.any():
            predicted = self.predicted()
            counts, variances = shrunk(counts, variances, predicted, ceilings)
            sizes = np.maximum(sizes, predicted)
        elif sigmas.any():  # Nothing predicts an item, so only those near the noise are shrunk.
            mean = np.maximum(counts.mean(), ceilings / 2e3)
            near, variances = shrunk(counts, variances, mean, ceilings)
            counts = np.where(counts > 4 * sigmas, counts, near)
        self.counts = np.clip(counts, 1e-3, np.maximum(ceilings, 1e-3))
        self.variances = variances + (found.doubts * np.maximum(sizes, 0)) ** 2

    def extended(
        self, chosen: Flags, most: int, ordered: bool, favoured: Sequence[int]
    ) -> tuple["Level", float]:
        """The `most` promising patterns one item longer whose parents are all `chosen`.

        Also returned: the highest count that one may have which was left out for these limits.
        """
        liked = np.isin(self.sets, favoured).sum(axis=1) > 0
        ranked = np.lexsort([-self.counts, ~liked])
        ranked, taken = ranked[chosen[ranked]], np.count_nonzero(chosen)
        while (parents := self._joined(np.sort(ranked[:taken]), ordered)) is None:
            taken = taken * 9 // 10
        sets = np.column_stack([self.sets[parents[:, -1]], self.sets[parents[:, 0], -1]])
        every = Level(sets, parents, self)
        # People repeat themselves, and a pattern with a favoured item may itself be listed.
        liked = liked[parents].any(axis=1) | (sets[:, :-1] == sets[:, -1:]).any(axis=1)
        order = np.argsort(-every.predicted() * np.where(liked, 5, 1), stable=True)
        kept = np.sort(order[:most])
        skipped = np.append(self.upper(2)[ranked[taken:]], every.ceilings(2)[order[most:]])
        return Level(sets[kept], parents[kept], self), float(skipped.max(initial=0))

    def _joined(self, places: Ints, ordered: bool) -> Ints | None:
        """The parents of the joins of these that overlap in all but an end; None if too many."""
        prefixes, suffixes = self.parents[places, -1], self.parents[places, 0]
        starts, stops = (np.searchsorted(prefixes, suffixes, side) for side in ("left", "right"))
        if not ordered:
            starts = np.maximum(starts, np.arange(1, len(places) + 1))
        if np.maximum(stops - starts, 0).sum() > _MOST_JOINED:
            return None
        heads, tails = (places[each] for each in runs(starts, np.maximum(starts, stops)))
        # As in Apriori, an itemset needs its other subsets too. Each has a prefix and a last item.
        width, lasts = int(self.sets.max()) + 1, self.sets[:, -1]
        inner = self.parents[heads, 1 : 1 if ordered else None] * width + lasts[tails, None]
        inner = find(prefixes * width + lasts[places], inner.ravel()).reshape(inner.shape)
        parents: Ints = np.column_stack([tails, places[inner], heads])[(inner >= 0).all(axis=1)]
        return parents
