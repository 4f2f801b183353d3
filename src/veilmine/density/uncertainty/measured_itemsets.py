"""The noisy counts that a private release of baskets keeps, and the errors that follow from them.

A support that the release gives is a noisy count, shrunk towards what its subsets predict. Its
error is that of the count, and as much again as it was moved.

An itemset that was not counted is known only to be no commoner than its subsets, and rarer than
those that the search looked for. Its error spans all of that.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from veilmine._runtime.arrays import Floats, Indexes, Ints
from veilmine.data.domain import Domain
from veilmine.density.uncertainty.events import Events
from veilmine.density.uncertainty.intervals import Z

Itemset = tuple[int, ...]

# Each absent item doubles the itemsets that an event is made of.
_MOST_ABSENT = 8
_Share = Annotated[float, Meta(ge=0, le=1)]


class StoredItemsets(Struct, tag="itemsets", tag_field="kind"):
    """The JSON part of `MeasuredItemsets`."""

    draws: Annotated[float, Meta(gt=0, lt=1e15)]
    count: Annotated[int, Meta(ge=1, le=1 << 22)]
    longest: Annotated[int, Meta(ge=1, le=64)]
    ceiling: _Share
    scale_deviation: _Share
    measured: bool = False
    """Files of format 2 hold only supports and their deviations."""


@dataclass(frozen=True, eq=False)
class MeasuredItemsets:
    """The `Uncertainty` of a release of baskets: its measured `sets`, rising and padded with -1."""

    draws: float
    sets: Indexes
    supports: Floats
    """As the release gives them."""
    measured: Floats
    """As they were counted, corrected for large units. Noise can make one negative."""
    noise: Floats
    doubts: Floats
    """With `noise`: the deviations of the correction, and of the noise."""
    ceiling: float
    """The highest support that an itemset not among the `sets` may have."""
    scale_deviation: float
    """Of the noisy number of baskets, as a share of it. It moves all supports together."""

    @classmethod
    def within_limits(
        cls, draws: float, sets: Indexes, figures: Floats, ceiling: float, scale_deviation: float
    ) -> "MeasuredItemsets":
        """From `supports`, `measured`, `noise` and `doubts` as rows, cut to what a file takes."""
        limits = (1e-6, 1 - 1e-6), (-1, 1), (1e-6, 1), (0, 1)
        supports, measured, noise, doubts = map(np.clip, figures, *zip(*limits, strict=True))
        errors = noise, doubts, min(ceiling, 1.0), min(scale_deviation, 1.0)
        return cls(draws, sets, supports, measured, *errors)

    @classmethod
    def restore(cls, stored: StoredItemsets, content: bytes, domain: Domain) -> "MeasuredItemsets":
        """The inverse of `store`. Raises `ValueError` unless they are sound for the domain."""
        cut = 8 * stored.count * (4 if stored.measured else 2)
        numbers = np.frombuffer(content[:cut], "<f8").reshape(-1, stored.count)
        sets = np.frombuffer(content[cut:], "<i4").reshape(stored.count, stored.longest)
        if not stored.measured:
            numbers = np.array([numbers[0], *numbers, np.zeros(stored.count)])
        sound = np.all(np.abs(numbers) <= 1) and np.all(numbers[[0, 2, 3]] >= 0)
        if not (sound and np.all((sets >= -1) & (sets < len(domain))) and domain.baskets):
            raise ValueError("bad itemsets")
        supports, measured, noise, doubts = numbers
        errors = noise, doubts, stored.ceiling, stored.scale_deviation
        return cls(stored.draws, sets, supports, measured, *errors)

    def store(self) -> tuple[StoredItemsets, bytes]:
        """What the model file holds of them."""
        count, longest = self.sets.shape
        sizes = self.draws, count, longest, self.ceiling, self.scale_deviation
        numbers = np.array([self.supports, self.measured, self.noise, self.doubts], "<f8")
        return StoredItemsets(*sizes, True), numbers.tobytes() + self.sets.astype("<i4").tobytes()

    @cached_property
    def deviations(self) -> Floats:
        """Of the `supports`."""
        moved = self.supports - self.measured
        deviations: Floats = np.sqrt(self.noise**2 + self.doubts**2 + moved**2)
        return deviations

    def places_of(self, sets: Indexes) -> Ints:
        """Where each of these itemsets is among the measured ones, or -1."""
        keys = (tuple(at for at in items if at >= 0) for items in sets.tolist())
        return np.array([self._places.get(items, -1) for items in keys], np.int64)

    def support_error(self, lowest: float) -> float:
        """The median half-width of the intervals of the supports just above the `lowest`."""
        supports = self.supports
        variances = self.deviations**2 + (self.scale_deviation * supports) ** 2
        widths = Z * np.sqrt(variances + supports * (1 - supports) / self.draws)
        small = (supports >= lowest) & (supports < 4 * lowest)
        return min(float(np.median(widths[small] if small.any() else widths)), 1.0)

    def project(self, columns: Sequence[int]) -> "MeasuredItemsets":
        """The itemsets of these columns alone."""
        numbers = np.full(max(int(self.sets.max()), *columns) + 2, -1, np.int32)
        numbers[list(columns)] = np.arange(len(columns))
        sets = numbers[self.sets]
        kept = ((sets >= 0) == (self.sets >= 0)).all(axis=1)
        sets = np.sort(sets[kept].view(np.uint32), axis=1).view(np.int32)
        arrays = ("supports", "measured", "noise", "doubts")
        return replace(self, sets=sets, **{name: getattr(self, name)[kept] for name in arrays})

    def covariance(self, events: Events) -> Floats:
        from scipy.sparse import csr_array

        groups, size, width = events.members.shape
        members, first, places = np.unique(
            events.members.reshape(-1, width), axis=0, return_index=True, return_inverse=True
        )
        # Row e holds the effect on event e of each source of error. Source 0 is the scale.
        sources: dict[object, int] = {None: 0}
        effects, columns, starts = [], [], [0]
        estimates = events.estimates.ravel()[first].tolist()
        for own, estimate in zip(members.tolist(), estimates, strict=True):
            conditions = [events.conditions[at] for at in own if at >= 0]
            for source, effect in self._effects(conditions, estimate).items():
                columns.append(sources.setdefault(source, len(sources)))
                effects.append(effect)
            starts.append(len(columns))
        matrix = csr_array((effects, columns, starts), shape=(len(members), len(sources)))
        parts = [matrix[own] for own in places.reshape(groups, size).T]
        products = np.empty((groups, size, size))
        for one, other in product(range(size), repeat=2):
            products[:, one, other] = parts[one].multiply(parts[other]).sum(axis=1)
        return products

    def _effects(
        self, conditions: list[tuple[int, Floats]], estimate: float
    ) -> dict[object, float]:
        """An event is a signed sum of itemsets, by inclusion and exclusion of its absent items."""
        choices = [
            [term for term in (((), shares[0]), ((at,), shares[1] - shares[0])) if term[1]]
            for at, shares in sorted(conditions, key=lambda condition: condition[0])
        ]
        if sum(len(each) > 1 for each in choices) > _MOST_ABSENT:
            return {object(): max(estimate, 1 - estimate) / Z}
        terms = {
            sum((items for items, _ in term), ()): math.prod(weight for _, weight in term)
            for term in product(*choices)
        }
        effects: dict[object, float] = {None: (estimate - terms.pop((), 0)) * self.scale_deviation}
        for items, weight in terms.items():
            effects[items] = weight * self._deviation(items, estimate if len(terms) == 1 else None)
        return effects

    def _deviation(self, items: Itemset, estimate: float | None) -> float:
        """That of an itemset's support, if the true one is about its `estimate`."""
        if (at := self._places.get(items)) is not None:
            support, moved = self.supports[at], self.supports[at] - self.measured[at]
            if estimate is None or estimate > 0.99 * support:
                return float(self.deviations[at])
            # Shrinkage towards a lower value cannot have raised the support above it.
            return math.hypot(self.noise[at], self.doubts[at] * estimate / support, max(moved, 0))
        subsets = (each for size in {1, 2, len(items) - 1} for each in combinations(items, size))
        known = [self._places[each] for each in subsets if each in self._places]
        highest = min(
            [self.ceiling, *(self.supports[at] + Z * self.deviations[at] for at in known)]
        )
        return max(estimate or 0, highest - (estimate or 0)) / Z

    @cached_property
    def _places(self) -> dict[Itemset, int]:
        keys = (tuple(at for at in items if at >= 0) for items in self.sets.tolist())
        return {items: at for at, items in enumerate(keys)}
