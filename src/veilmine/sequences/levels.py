"""The search through `Sums`, one length at a time: under noise, across sites, or both.

A person's held sequences are a basket, so each count is one that private baskets make too. Every
choice here is made from earlier answers, and so costs nothing.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from veilmine._runtime.arrays import Flags, Floats
from veilmine.data.rows import SparseRows
from veilmine.itemsets.sets import PAD, Sets, pad_itemsets, singles
from veilmine.privacy.dp.baskets.counting import count_itemsets
from veilmine.privacy.dp.baskets.queries import WHOLE, BasketCount, ItemsetCounts
from veilmine.privacy.dp.baskets.shrinkage import shrunk
from veilmine.privacy.dp.noisy_sums import Sums
from veilmine.sequences.counting import Counts
from veilmine.sequences.growth import MAX_STEPS, too_many
from veilmine.sequences.kind import PRIVATE_STEPS, SequenceSearch
from veilmine.sequences.projection import Projection
from veilmine.sequences.views import MAX_ASKED, HeldSequences

Steps = tuple[int, ...]

# Each is a share of what is left at its turn. The rest counts the likeliest sequences again.
_PEOPLE, _EVENTS, _LIKELY, _UNLIKELY, _LONGER = 0.01, 0.04, 0.16, 0.05, 0.1
_MOST_LIKELY, _MOST_UNLIKELY, _MOST_AGAIN = 1_500, 20_000, 2_000
_SIZE_CLASS = 5
_UNEVEN = 1.4
"""Sequences lose more unevenly than itemsets when people are scaled down. Fitted on Sepsis."""
_COARSE = 0.025
"""What a bound may take unseen from single events: many people hold just over so many of them."""
_AUDIBLE = 3.0
"""The deviations of its noise by which a count must rise above 0 to be listed."""


class _Count(NamedTuple):
    value: float
    noise: float
    """The variance of the noise."""
    doubt: float
    """The deviation of the correction for people who were scaled down."""

    @property
    def variance(self) -> float:
        return self.noise + self.doubt**2

    def joined(self, other: "_Count") -> "_Count":
        """The two as one. The same people are scaled down in both, so doubts do not cancel."""
        own = other.variance / (self.variance + other.variance)
        return _Count(
            own * self.value + (1 - own) * other.value,
            own**2 * self.noise + (1 - own) ** 2 * other.noise,
            own * self.doubt + (1 - own) * other.doubt,
        )


class Tally:
    """The counts of sequences so far, and the share of the budget that is `left`."""

    def __init__(self, sums: Sums[Projection], left: float) -> None:
        self._sums, self.left, self.exact = sums, left, sums.spending is None
        self.counts: dict[Steps, _Count] = {}
        self._events = sums.view(HeldSequences(None))
        (people,), sigma = self._events.measure(BasketCount(), self._take(_PEOPLE))
        self.counts[()] = _Count(max(float(people), 1.0), sigma**2, 0)
        self.people = self.counts[()].value

    def count_events(self, width: int, typical: float) -> None:
        self._count(self._events, [(at,) for at in range(width)], _EVENTS, typical)

    def count(self, sequences: Sequence[Steps], part: float, typical: float) -> None:
        """Spend a `part` of what is left on sequences whose counts are about `typical`."""
        if sequences:
            self._count(self._held(sequences), sequences, part, typical)

    def count_in_full(self, sequences: Sequence[Steps], believed: Mapping[Steps, float]) -> Counts:
        """Spend the rest on the sequences, their prefixes and their reverses.

        Each length and size of count has its own bound on a person: a low one suits rare
        sequences, and would bias the common ones.
        """
        lists = sequences, [own[:-1] for own in sequences], [own[::-1] for own in sequences]
        sizes = {
            each: max(believed.get(each, 0), believed[own], 1)
            for others in lists
            for each, own in zip(others, sequences, strict=True)
            if not (self.exact and each in self.counts)
        }
        groups: dict[tuple[int, int], list[Steps]] = defaultdict(list)
        least = min(sizes.values(), default=1)
        for each, size in sizes.items():
            groups[len(each), int(math.log(size / least, _SIZE_CLASS)) * (not self.exact)].append(
                each
            )
        # Single events are only the bases of confidences.
        weights = {
            key: math.sqrt(len(own)) / (4 if key[0] == 1 else 1) for key, own in groups.items()
        }
        for key, own in groups.items():
            whole, typical = sum(weights.values()), math.sqrt(np.mean([sizes[e] ** 2 for e in own]))
            self.count(own, weights.pop(key) / whole, typical)
        counts = [[self.counts[each] for each in own] for own in (*lists, [()] * len(sequences))]
        held, prefix, reverse, _ = np.array([[each.value for each in own] for own in counts])
        if self.exact:
            return Counts(self.people, held, prefix, reverse, self._in_both_orders(sequences))
        variances = np.array([[each.variance for each in own] for own in counts])
        return Counts(self.people, held, prefix, reverse, variances=variances)

    def _in_both_orders(self, sequences: Sequence[Steps]) -> Floats:
        both = [np.empty(0)]
        for start in range(0, len(sequences), MAX_ASKED // 2):
            part = sequences[start : start + MAX_ASKED // 2]
            rows = self._held([each for own in part for each in (own, own[::-1])])
            pairs = np.arange(2 * len(part), dtype=np.int32).reshape(-1, 2)
            both.append(rows.total(ItemsetCounts(pairs, len(pairs))) / WHOLE)
        return np.concatenate(both)

    def _held(self, sequences: Sequence[Steps]) -> Sums[SparseRows]:
        if len(sequences) > MAX_ASKED:
            raise too_many(f"Sites would have to count more than {MAX_ASKED:,} sequences at once")
        return self._sums.view(HeldSequences(padded(sequences)))

    def _count(
        self, rows: Sums[SparseRows], sequences: Sequence[Steps], part: float, typical: float
    ) -> None:
        sets = singles(np.arange(len(sequences)))
        if self.exact:
            totals = (rows.total(ItemsetCounts(sets, len(sets))) / WHOLE).tolist()
            self.counts |= {
                key: _Count(own, 0, 0) for key, own in zip(sequences, totals, strict=True)
            }
            return
        found, bound = count_itemsets(rows, sets, self._take(part), typical)
        unseen = _COARSE * (bound < len(sets) and len(sequences[0]) == 1)
        for key, value, sigma, doubt in zip(sequences, *np.array(found).tolist(), strict=True):
            known = self.counts.get(key)
            # A count that noise raised must not weigh less for it.
            size = max(known.value if known else value - sigma, 0)
            new = _Count(value, sigma**2, math.hypot(_UNEVEN * doubt, unseen) * size)
            # Among unlike sequences, one can have lost far more or less than the mean.
            self.counts[key] = known._replace(doubt=2 * known.doubt).joined(new) if known else new

    def _take(self, part: float) -> float:
        share = self.left * part
        self.left -= share
        return share


class LevelSearch:
    """Chooses what a `Tally` counts. `bar` is the count that a sequence seems to need."""

    def __init__(
        self, tally: Tally, width: int, asked: SequenceSearch, required: Sequence[int]
    ) -> None:
        self._tally, self._width, self._asked, self._required = tally, width, asked, set(required)
        self.bar = self.least = float(asked.least(tally.people))
        self._believed: dict[Steps, tuple[float, float]] = {(): (tally.people, 0.0)}

    def run(self) -> tuple[Sets, Counts, int]:
        """The sequences that may be wanted, their counts, and how many events are common."""
        tally, asked = self._tally, self._asked
        tally.count_events(self._width, max(self.bar, tally.people / 50))
        level: list[Steps] = [(at,) for at in range(self._width)]
        self._believed |= {key: (tally.counts[key].value, tally.counts[key].noise) for key in level}
        longest = asked.max_len or (MAX_STEPS if tally.exact else PRIVATE_STEPS)
        for length in range(2, longest + 1):
            level = self._count_pairs(level) if length == 2 else self._count_longer(level)
            if not level:
                break
        near = [key for key in self._wanted() if self._upper(key, 2) >= self.bar]
        most = (
            len(near) if tally.exact else min(2 * (asked.searched or _MOST_AGAIN) + 10, _MOST_AGAIN)
        )
        near = heapq.nlargest(most, near, key=lambda key: self._upper(key, 1))
        counts = tally.count_in_full(near, {key: self._upper(key, 0) for key in self._believed})
        events = sum(self._believed[(at,)][0] >= self.bar for at in range(self._width))
        return padded(near), counts, max(events, len({*chain(*near)}))

    def audible(self, counts: Counts) -> Flags:
        """Which of the counts reach the threshold, and rise above their noise."""
        noise = 0 if counts.variances is None else np.sqrt(counts.variances[0])
        return np.asarray(counts.held >= np.maximum(self.least, _AUDIBLE * noise))

    @property
    def _typical(self) -> float:
        return max(self.bar, self._tally.people / 200)

    def _count_pairs(self, events: list[Steps]) -> list[Steps]:
        """The likeliest are counted apart: people who hold many others would be scaled down."""
        likely = self._extensions(events, _MOST_LIKELY)
        self._count(likely, _LIKELY)
        others = self._extensions(events, None if self._tally.exact else _MOST_UNLIKELY)
        others = [key for key in others if key not in self._believed]
        self._count(others, _UNLIKELY)
        return likely + others

    def _count_longer(self, level: list[Steps]) -> list[Steps]:
        longer = self._extensions(level, None if self._tally.exact else _MOST_LIKELY)
        self._count(longer, _LONGER)
        return longer

    def _extensions(self, level: list[Steps], most: int | None) -> list[Steps]:
        """The `most` likely of the sequences whose prefix and suffix are common ones of `level`."""
        common = [key for key in level if self._upper(key, 1) >= self.bar]
        common.sort(key=lambda key: (not self._required & set(key), -self._believed[key][0]))
        after: dict[Steps, list[int]] = defaultdict(list)
        if most is not None and len(level[0]) == 1:
            del common[math.isqrt(MAX_ASKED) :]
        for key in common:
            after[key[:-1]].append(key[-1])
        joined = ((*key, last) for key in common for last in after.get(key[1:], ()))
        found = list(islice(joined, MAX_ASKED + 1))
        return found if most is None else heapq.nlargest(most, found, key=self._promise)

    def _promise(self, key: Steps) -> float:
        """People repeat themselves, and a sequence with a required event may itself be listed."""
        return self._predicted(key) * (5 if key[-1] in key[:-1] or self._required & set(key) else 1)

    def _predicted(self, key: Steps) -> float:
        """The count if, given the steps between them, the first and the last were independent."""
        first, last, middle = (self._believed[own][0] for own in (key[:-1], key[1:], key[1:-1]))
        return max(min(first * last / max(middle, 1), first, last), 1e-3)

    def _count(self, sequences: list[Steps], part: float) -> None:
        if not sequences:
            return
        self._tally.count(sequences, part, self._typical)
        values, variances = self._each(sequences, lambda key: self._tally.counts[key][:2]).T
        if not self._tally.exact:
            ceilings = self._each(
                sequences, lambda key: [self._upper(key[:-1], 1), self._upper(key[1:], 1)]
            )
            predicted = self._each(sequences, self._predicted)
            values, variances = shrunk(values, variances, predicted, ceilings.min(axis=1))
        self._believed |= zip(
            sequences, zip(values.tolist(), variances.tolist(), strict=True), strict=True
        )
        if top := self._asked.searched:
            best = heapq.nlargest(top, (self._believed[key][0] for key in self._wanted()))
            self.bar = max(self.least, best[-1] if len(best) == top else 0)

    def _each(self, sequences: list[Steps], figure: Callable[[Steps], object]) -> Floats:
        return np.array([*map(figure, sequences)], np.float64)

    def _wanted(self) -> Iterable[Steps]:
        return (key for key in self._believed if len(key) > 1 and self._required <= set(key))

    def _upper(self, key: Steps, deviations: float) -> float:
        count, variance = self._believed[key]
        return count + deviations * math.sqrt(variance)


def padded(sequences: Sequence[Steps]) -> Sets:
    lengths = np.array([*map(len, sequences)], np.int64)
    return pad_itemsets(np.array([*chain(*sequences)], np.int32), lengths)


def unpadded(steps: Sets) -> list[Steps]:
    return [tuple(step for step in row if step != PAD) for row in steps.tolist()]
