"""The itemsets of one length that were counted, and the candidates that they give for the next."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from veilmine._runtime.arrays import Flags, Floats, Indexes, Ints
from veilmine.privacy.dp.baskets.counting import Counts
from veilmine.privacy.dp.baskets.shrinkage import shrunk

MAX_PAIRS = 250_000
MAX_LONGER = 20_000

_SHARED = 0.3


@dataclass(eq=False)
class Level:
    """Itemsets of one length. `subsets[i, j]` is where `sets[i]` less its item `j` is in `below`.

    After `settle`, `measured` holds each one's noisy count and the deviations of its noise and of
    its correction. `counts` and `variances` are what the search believes, given the others.
    """

    sets: Indexes
    subsets: Ints
    below: "Level | None"
    measured: Floats = field(init=False)
    counts: Floats = field(init=False)
    variances: Floats = field(init=False)

    def __post_init__(self) -> None:
        self._rounds: list[tuple[Ints, Counts]] = []

    @classmethod
    def of_items(cls, width: int, baskets: float) -> "Level":
        """Every item, above the empty itemset that all the `baskets` hold."""
        empty = cls(np.empty((1, 0), np.int32), np.empty((1, 0), np.int64), None)
        empty.counts, empty.variances = np.array([baskets]), np.zeros(1)
        return cls(np.arange(width, dtype=np.int32)[:, None], np.zeros((width, 1), np.int64), empty)

    @property
    def length(self) -> int:
        return int(self.sets.shape[1])

    def upper(self, deviations: float) -> Floats:
        return self.counts + deviations * np.sqrt(self.variances)

    def observe(self, places: Ints, counts: Counts) -> None:
        self._rounds.append((places, counts))

    def _measured(self, sizes: Floats) -> tuple[Floats, Floats, Floats]:
        """Each itemset's noisy counts as one, with the variances of its noise and its correction.

        The counts are taken to be of about these `sizes`.
        """
        weights, values, noise, doubts = np.zeros((4, len(self.sets)))
        for places, counts in self._rounds:
            weight = 1 / (counts.sigmas**2 + (counts.doubts * sizes[places]) ** 2)
            weights[places] += weight
            values[places] += weight * counts.values
            noise[places] += (weight * counts.sigmas) ** 2
            # An itemset of large baskets loses in every round, so these errors add up in full.
            doubts[places] += weight * counts.doubts * sizes[places]
        return values / weights, noise / weights**2, (doubts / weights) ** 2

    def predicted(self) -> Floats:
        """The highest count that follows if two of the items are independent, given the rest."""
        below = self.below
        assert below is not None
        if below.below is None:  # Nothing tells items apart, so all start from their mean.
            mean = float(self._rounds[0][1].values.mean())
            return np.full(len(self.sets), max(mean, below.counts[0] / 2e3))
        counts, best = below.counts[self.subsets], np.zeros(len(self.sets))
        for first, second in combinations(range(self.length), 2):
            rest = below.below.counts[below.subsets[self.subsets[:, second], first]]
            best = np.maximum(best, counts[:, first] * counts[:, second] / rest)
        predicted: Floats = np.minimum(best, counts.min(axis=1))
        return predicted

    def settle(self) -> None:
        """Update the beliefs from all the counts so far, and from the level below."""
        assert self.below is not None
        ceilings = self.below.upper(1)[self.subsets].min(axis=1)
        predicted = self.predicted()
        # A count that noise raised must not weigh less for it, so small ones go by the prediction.
        rough, noise, _ = self._measured(np.zeros(len(self.sets)))
        sizes = np.maximum(predicted if self.length > 1 else 0, rough - np.sqrt(noise))
        values, noise, doubts = self._measured(sizes)
        self.measured = np.array([values, np.sqrt(noise), np.sqrt(doubts)])
        counts, variances = shrunk(values, noise, predicted, ceilings)
        if self.length == 1:  # Nothing predicts an item, so only those near the noise are shrunk.
            counts = np.where(values > 4 * np.sqrt(noise), values, counts)
        self.counts = np.clip(counts, 1e-3, np.maximum(ceilings, 1e-3))
        # The prior takes in the part of the correction's error that all the counts share.
        self.variances = variances + doubts * _SHARED

    def extended(self, chosen: Flags) -> tuple["Level", float]:
        """The itemsets one item longer whose subsets are all `chosen`, as in Apriori.

        Past a limit the rarest are left out. Also returned: the highest count that those may have.
        """
        limit = MAX_PAIRS if self.length == 1 else MAX_LONGER
        ranked = np.flatnonzero(chosen)[np.argsort(-self.counts[chosen], stable=True)]
        taken = len(ranked)
        while (subsets := self._joined(np.sort(ranked[:taken]), limit)) is None:
            taken = taken * 9 // 10
        sets = np.column_stack([self.sets[subsets[:, -1]], self.sets[subsets[:, 0], -1]])
        return Level(sets, subsets, self), float(self.upper(2)[ranked[taken:]].max(initial=0))

    def _joined(self, places: Ints, limit: int) -> Ints | None:
        if self.length == 1:
            if len(places) * (len(places) - 1) > 2 * limit:
                return None
            pairs: Ints = places[np.column_stack(np.triu_indices(len(places), 1)[::-1])]
            return pairs
        # For each prefix, the items that follow it and the places of those itemsets.
        after: dict[tuple[int, ...], dict[int, int]] = defaultdict(dict)
        listed = list(zip(map(tuple, self.sets[places].tolist()), places.tolist(), strict=True))
        for items, place in listed:
            after[items[:-1]][items[-1]] = place
        found = []
        for items, place in listed:
            tails = [after[items[:at] + items[at + 1 :]] for at in range(len(items))]
            for last in sorted(set(tails[0]).intersection(*tails[1:])):
                found.append([*(tail[last] for tail in tails), place])
            if len(found) > limit:
                return None
        return np.array(found, np.int64).reshape(-1, self.length + 1)
