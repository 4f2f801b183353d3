"""The rules that an outcome may have, and how likely each is to be real, from noisy counts.

A pair of items is a real rule if each raises the risk among the rows that hold the other. Before a
pair is counted, its items' own risks say what to expect. That guides where the budget goes, and
how the false discovery rate is shared out. It never enters a figure or a p-value.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtr

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine.data.domain import EMPTY
from veilmine.density.uncertainty.measurements import Measurements
from veilmine.density.uncertainty.noisy_marginals import EventCounts

MAX_PAIRS = 4000
"""Of items, for one outcome. Those of the items with the most evidence are kept."""
CLEAR = 1.5
"""The deviations of sampling by which an excess must stand out, to be worth a test."""

# The weaker item keeps this much of its log odds ratio; give or take a part of that, and log odds.
_KEPT_EFFECT, _RELATIVE_DOUBT, _DOUBT = 0.7, 0.4, 0.3

_ITEM_DOUBT = 1.0
"""The deviation of an item's log odds ratio before it is counted."""


class Excess(NamedTuple):
    """The cases that an item has beyond its share, among the rows of a base."""

    measured: Floats
    noise: Floats
    sampling: Floats
    """Like `noise`, a variance."""
    expected: Floats
    doubt: Floats
    """The variance about what was `expected` before it was measured."""
    risk: Floats
    share: Floats
    """With `risk`: the base's shares of rows with the item, and with the outcome."""

    def belief(self) -> tuple[Floats, Floats]:
        """The mean and the variance of the excess, given its measurement."""
        trust = self.doubt / (self.doubt + self.noise)
        return self.expected + trust * (self.measured - self.expected), trust * self.noise

    def chance_of_passing(self, noise: Floats, score: float) -> Floats:
        """That of reaching a normal `score`, once further counts leave only this `noise`."""
        (mean, variance), old = self.belief(), np.minimum(noise / self.noise, 1)
        reach = old * self.measured + (1 - old) * mean - score * np.sqrt(self.sampling + noise)
        chance: Floats = ndtr(reach / np.sqrt((1 - old) ** 2 * variance + noise * (1 - old) + 1e-9))
        return chance

    def at(self, places: Ints | Flags) -> "Excess":
        return Excess(*(each[places] for each in self))


@dataclass(frozen=True, eq=False)
class Prospects:
    """The items of all other columns, as rows of (column, code), and `pairs` of their places.

    `within[side]` is the excess of a pair's other item among the rows of that side's. `frequent`
    is the chance that a pair has enough cases to be listed.
    """

    items: Ints
    common: Flags
    """Whether an item may have enough cases to be listed."""
    item_noise: Floats
    """The variance of an item's count of cases."""
    alone: Excess
    pairs: Ints
    within: tuple[Excess, Excess]
    frequent: Floats

    @classmethod
    def of(
        cls,
        measured: Measurements,
        outcome: Floats,
        known: Floats,
        least: float,
        draws: float,
    ) -> "Prospects":
        """The prospects of an `outcome` among the `known` rows, both conditions on the target.

        A rule needs the `least` support. The rows are so many independent `draws`.
        """
        table = _Table(measured, np.array([outcome, known]))
        items = np.array(
            [
                (column, code)
                for column, size in enumerate(measured.sizes)
                if column != measured.target
                for code in range(EMPTY + 1, max(size - 1, 2))  # The last is `(other)`.
            ]
        )
        own, weight = table.counts(items[:, None], [[1], [0]]), measured.rows / draws
        excess, noise = _excess(own)
        total = max(own.values[0, 3], 1.0)
        overall = np.full(len(items), np.clip(own.values[0, 2] / total, 1 / (total + 1), 0.999))
        rows = np.maximum(own.values[:, 1], np.sqrt(own.covariance[:, 1, 1]))
        share = np.minimum(rows / total, 0.999)
        sampling = weight * rows * (1 - share) * overall * (1 - overall)
        doubt = (_ITEM_DOUBT * rows * overall * (1 - overall)) ** 2 + sampling
        doubt += np.maximum(excess**2 - noise, 0)  # A rare item can have any risk.
        alone = Excess(excess, noise, sampling, 0 * rows, doubt, overall, share)
        risks = np.clip(overall + alone.belief()[0] / rows, overall / 30, 0.99)

        common = rows * risks > least * total / 2
        pairs = _pairs(items, common, excess / np.sqrt(noise + sampling))
        both = table.counts(items[pairs], [[1, 1], [1, 0], [0, 1]])
        guess, doubt = rows[pairs].prod(axis=1) / total, both.covariance[:, 1, 1]
        found = guess + np.nan_to_num((both.values[:, 1] - guess) * guess**2 / (guess**2 + doubt))
        shared = np.clip(found, 1e-3, 0.98 * rows[pairs].min(axis=1))
        weaker, stronger = np.sort(logit(risks[pairs]), axis=1).T
        risk = expit(stronger + _KEPT_EFFECT * (weaker - logit(overall[0])))

        def within(side: int) -> Excess:
            events = [0, 1, 2 + 2 * side, 3 + 2 * side]
            counts = EventCounts(both.values[:, events], both.covariance[:, events][:, :, events])
            excess, noise = _excess(counts)
            base, share = risks[pairs[:, side]], shared / rows[pairs[:, side]]
            expected = shared * (risk - base) * np.sqrt(1 - share)
            sampling = weight * shared * (1 - share) * base * (1 - base)
            doubt = (_RELATIVE_DOUBT * expected) ** 2 + sampling
            doubt += (_DOUBT * shared * (1 - share) * risk * (1 - risk)) ** 2
            noise = np.where(np.isnan(excess), 1e6 * doubt + 1e12, noise)
            return Excess(np.nan_to_num(excess), noise, sampling, expected, doubt, base, share)

        frequent = ndtr((shared * risk - least * total) / (shared * risk / 4 + 1))
        noise = own.covariance[:, 0, 0]
        return cls(items, common, noise, alone, pairs, (within(0), within(1)), frequent)

    def weights(self) -> dict[tuple[tuple[int, int], ...], float]:
        """The weight of each test: 1 for an item, and for a pair its prior chance of being real."""
        chances = self.frequent.copy()
        for each in self.within:
            chances *= ndtr((each.expected - CLEAR * np.sqrt(each.sampling)) / np.sqrt(each.doubt))
        items = [(column, code) for column, code in self.items.tolist()]
        kept = (chances > 1e-3) & (self.within[0].noise < 1e12)
        pairs = zip(self.pairs[kept].tolist(), chances[kept].tolist(), strict=True)
        singles = {(items[at],): 1.0 for at in np.flatnonzero(self.common)}
        return singles | {(items[one], items[other]): chance for (one, other), chance in pairs}


class _Table(NamedTuple):
    measured: Measurements
    of_target: Floats
    """The conditions of the outcome and of the known rows."""

    def counts(self, antecedents: Ints, parts: list[list[int]]) -> EventCounts:
        """The cases and the rows of each part of each antecedent, which flags the items to keep."""
        assert self.measured.target is not None
        events = 2 * len(parts)
        values = np.full((len(antecedents), events), np.nan)
        covariance = np.zeros((len(antecedents), events, events))
        cliques, which = np.unique(antecedents[:, :, 0], axis=0, return_inverse=True)
        for number, columns in enumerate(cliques.tolist()):
            places = np.flatnonzero(which == number)
            conditions = {
                self.measured.target: np.tile(self.of_target, (len(places), len(parts), 1))
            }
            for side, column in enumerate(columns):
                holds = antecedents[places, side, 1, None] == np.arange(self.measured.sizes[column])
                dropped = np.repeat([not part[side] for part in parts], 2)
                conditions[column] = (holds[:, None] | dropped[:, None]).astype(np.float64)
            if self.measured.covers(tuple(sorted(conditions))):
                values[places], covariance[places] = self.measured.counts(conditions)
        return EventCounts(values, covariance)


def _excess(counts: EventCounts) -> tuple[Floats, Floats]:
    """The excess and its noise, from the cases and rows of an item and then of its base."""
    hits, rows, cases, total = counts.values.T
    risk, share = np.clip(np.array([cases, rows]) / np.maximum(total, 1), 0, 1)
    slopes = np.array([np.ones_like(risk), -risk, -share, risk * share])
    return hits - rows * risk, np.einsum("eg,gef,fg->g", slopes, counts.covariance, slopes)


def _pairs(items: Ints, common: Flags, scores: Floats) -> Ints:
    """The pairs of `common` items of different columns whose lower score is highest."""
    best = np.flatnonzero(common)[np.argsort(-scores[common])][:MAX_PAIRS]
    pairs = np.sort(best[np.transpose(np.tril_indices(len(best), -1))], axis=1)
    apart: Ints = pairs[items[pairs[:, 0], 0] != items[pairs[:, 1], 0]][:MAX_PAIRS]
    return apart
