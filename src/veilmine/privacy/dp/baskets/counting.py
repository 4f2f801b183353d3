"""Noisy counts of patterns: choose the bound on a unit, count, and make up for the lost weight."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from veilmine._runtime.arrays import Flags, Floats
from veilmine.density.uncertainty.intervals import Z
from veilmine.itemsets.sets import Sets, distinct, lengths_of
from veilmine.privacy.dp.baskets.holdings import WeightedLog
from veilmine.privacy.dp.baskets.queries import WHOLE, HeldHistogram, PatternCounts, UnitCount
from veilmine.privacy.dp.noisy_sums import NoisySums

_HISTOGRAM_SHARE = 0.15
# So few patterns are counted in full, which costs less than choosing a bound.
_FEW = 3
# Past the last class that stands out of the noise, each is at most this share of the one before.
_TAIL = 0.4
# Patterns whose counts are within this factor share a bound when they are counted again.
_SIZE_CLASS = 4
_UNCOUNTED = 0.0, 1e40, 0.0


class NoisyCounts(NamedTuple):
    """Corrected noisy counts, with the variance of their noise."""

    values: Floats
    noise: Floats
    doubts: Floats
    """The deviations of their correction, as shares of the counts."""


@dataclass(eq=False)
class PatternCounter:
    """All that has been counted of patterns, and the share of the budget that is `left`.

    Each `part` that is spent is a share of what is left at its turn.

    Attributes:
        ordered: Whether patterns are sequences, and not itemsets.
        units: Their noisy number, once `count_units` has run, with its deviation `units_sigma`.
        first_bound: On a unit's squared length, when items were first counted.
    """

    sums: NoisySums[WeightedLog]
    left: float
    max_items: int | None = None
    by_person: bool = False
    ordered: bool = False
    first_bound: float = 0.0
    units: float = 1.0
    units_sigma: float = 0.0
    _known: dict[bytes, list[float]] = field(default_factory=dict)

    @property
    def exact(self) -> bool:
        return not self.sums.sigma(1.0)

    def count_units(self, part: float) -> None:
        (units,), self.units_sigma = self.sums.measure(UnitCount(), self._take(part))
        self.units = max(float(units), 1.0)

    def of(self, sets: Sets) -> NoisyCounts:
        """All counts so far of each pattern, as one."""
        known = [self._known.get(key, _UNCOUNTED) for key in _keys(sets)]
        return NoisyCounts(*np.array(known).reshape(-1, 3).T)

    def uncounted(self, sets: Sets) -> Flags:
        return np.array([key not in self._known for key in _keys(sets)], np.bool_)

    def count(self, sets: Sets, part: float, sizes: Floats | float) -> None:
        """Count patterns of one length, under the bound that errs least on counts of such sizes."""
        if len(sets):
            found = self._measured(sets, self._take(part), float(np.mean(np.square(sizes))))
            found = _joined(self.of(sets), found, sizes)
            self._known.update(zip(_keys(sets), np.array(found).T.tolist(), strict=True))

    def count_again(self, sets: Sets, sizes: Floats, part: float, lowest: float) -> None:
        """Count patterns whose counts are about `sizes`, and matter from the `lowest` on.

        Each length and class of size has a bound of its own. Longer patterns lose more, and a low
        bound, which suits rare ones, would bias the common ones.
        """
        first = distinct(sets)
        sets, sizes = sets[first], np.maximum(sizes[first], lowest)
        classes = np.column_stack([lengths_of(sets), np.log(sizes / lowest) // np.log(_SIZE_CLASS)])
        classes, groups, members = np.unique(
            classes, axis=0, return_inverse=True, return_counts=True
        )
        # Single events are only the bases of the confidences of sequences.
        weights = np.sqrt(members) / np.where((classes[:, 0] == 1) & self.ordered, 4, 1)
        weights = part * weights / weights.sum()
        for at, weight in enumerate(weights):
            own = sets[groups == at]
            later = 1 - part + weights[at:].sum()
            self.count(own[:, : lengths_of(own)[0]], weight / later, sizes[groups == at])

    def _take(self, part: float) -> float:
        share = self.left * part
        self.left -= share
        return share

    def _measured(self, sets: Sets, share: float, squared_size: float) -> NoisyCounts:
        sums, (count, length) = self.sums, sets.shape
        most = count if self.max_items is None else max(math.comb(self.max_items, length), 1)
        stated = self.max_items is not None and length == 1
        bound, kept, doubt = float(count), 1.0, 0.0
        if most < count or not (stated or self.exact or count <= _FEW):
            query = HeldHistogram(sets)
            # Only a person's vector can be shorter than 1.
            possible = query.squares > 0 if self.by_person else query.squares >= 1
            noisy, sigma = sums.measure(query, share * _HISTOGRAM_SHARE)
            share *= 1 - _HISTOGRAM_SHARE
            units, errors = _without_strays(noisy[possible] / WHOLE, sigma / WHOLE)
            squares = query.squares[possible]
            bounds = np.array([most]) if stated else np.minimum(squares, most)
            shares, doubts = _kept_shares(units, errors, squares, bounds, self.by_person)
            best = np.argmin(bounds * (sums.sigma(share) / shares) ** 2 + doubts**2 * squared_size)
            bound, kept, doubt = float(bounds[best]), shares[best], doubts[best]
        self.first_bound = self.first_bound or bound
        values, sigma = sums.measure(PatternCounts(sets, bound), share)
        scale = np.full(count, WHOLE * kept)
        return NoisyCounts(values / scale, (sigma / scale) ** 2, np.full(count, doubt))


def _keys(sets: Sets) -> list[bytes]:
    """Each pattern's bytes. NumPy drops the zeros at their end, so padding does not matter."""
    keys: list[bytes] = (
        (sets + 1).astype("<u4", order="C").view(f"S{4 * sets.shape[1]}").ravel().tolist()
    )
    return keys


def _joined(old: NoisyCounts, new: NoisyCounts, sizes: Floats | float) -> NoisyCounts:
    """The mean that errs least. The same units lose weight in both, so doubts do not cancel."""
    first, second = old.doubts * sizes, new.doubts * sizes
    spread = old.noise + new.noise + (first - second) ** 2
    own = np.clip((new.noise + second * (second - first)) / np.maximum(spread, 1e-100), 0, 1)
    return NoisyCounts(
        own * old.values + (1 - own) * new.values,
        own**2 * old.noise + (1 - own) ** 2 * new.noise,
        own * old.doubts + (1 - own) * new.doubts,
    )


def _without_strays(noisy: Floats, sigma: float) -> tuple[Floats, Floats]:
    """The units in each class, and their deviations. Noise in a far one would outweigh the rest."""
    units, errors = np.maximum(noisy, 0), np.full(len(noisy), sigma)
    clear = units > 2.5 * sigma
    clear[1:] &= clear[:-1] | (units[1:] > 4.5 * sigma)
    clear[1:] &= np.logical_or.accumulate(units[::-1] > 4.5 * sigma)[::-1][:-1]
    last = int(np.flatnonzero(clear).max(initial=0))
    units[last] = most = max(units[last], sigma)
    for at in range(last + 1, len(units)):
        units[at] = min(units[at], _TAIL * units[at - 1])
        most = errors[at] = min(sigma, _TAIL * most)
    return units, errors


def _kept_shares(
    units: Floats, errors: Floats, squares: Floats, bounds: Floats, by_person: bool
) -> tuple[Floats, Floats]:
    """For each bound, the share of all counts that it keeps, and the doubt in dividing by that.

    A pattern that only short units hold loses nothing, so the interval reaches that far.
    """
    scales = np.minimum(np.sqrt(bounds[:, None] / squares), 1)
    # A basket adds its squared length to the counts. What a person adds grows like that length if
    # people differ in how often they buy the same, and like its square if in how much they buy.
    least, masses, most = (squares**power for power in ((0.5, 0.75, 1) if by_person else (1, 1, 1)))
    high, kept, low = (scales @ (units * each) / (units @ each) for each in (least, masses, most))
    noise = np.linalg.norm((scales - kept[:, None]) * masses * errors, axis=1) / (units @ masses)
    unsure = np.hypot(noise, (high - low) / 2 / Z) / kept
    return kept, np.hypot((1 - kept) / Z, unsure)
