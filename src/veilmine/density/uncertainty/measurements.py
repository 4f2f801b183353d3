"""`Measurements`: the noisy marginals that a private release of a table keeps."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from veilmine._runtime.arrays import Floats, starts_of
from veilmine.data.domain import Domain
from veilmine.density.uncertainty.events import Events
from veilmine.density.uncertainty.noisy_marginals import (
    Axis,
    Clique,
    EventCounts,
    Measurement,
    Part,
    are_sound,
    averaged,
    numbered_axes,
)


class StoredMeasurements(Struct):
    """The JSON part of `Measurements`. Their counts are an array of doubles."""

    target: int | None
    axes: list[Axis]
    marginals: list[list[Annotated[int, Meta(ge=0)]]]
    variances: list[Annotated[float, Meta(gt=0, lt=1e40)]]
    parts: Annotated[list[Annotated[int, Meta(gt=0)]], Meta(min_length=1)]
    """How many of the marginals each has."""


@dataclass(frozen=True, eq=False)
class Measurements:
    """What was measured of each of the `parts` of a table, and any `target` column that it served.

    A count is the sum of the parts' counts. A release has one part until it is merged or updated.
    """

    parts: tuple[Part, ...] = (Part(),)
    target: int | None = None

    @classmethod
    def pooled(cls, parts: Iterable[Part], target: int | None) -> "Measurements":
        """Those of all these rows. Parts that counted the same marginals become one."""
        found: dict[object, dict[object, Measurement]] = {}
        for part in parts:
            sums = found.setdefault(frozenset(each.marginal for each in part.taken), {})
            for marginal, counts, variance in part.taken:
                _, before, noise = sums.get(marginal, (marginal, 0.0, 0.0))
                sums[marginal] = Measurement(marginal, before + counts, noise + variance)
        return cls(tuple(Part(tuple(each.values())) for each in found.values()), target)

    def plus(self, more: Iterable[Measurement]) -> "Measurements":
        """These, and further measurements of the last part."""
        *earlier, last = self.parts
        return replace(self, parts=(*earlier, Part(averaged([*last.taken, *more]))))

    @cached_property
    def rows(self) -> float:
        """The noisy number of rows; at least 1."""
        return max(sum(part.rows for part in self.parts), 1.0)

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """The number of codes of each column up to the last that was measured."""
        axes = (axis for part in self.parts for each in part.taken for axis in each.marginal)
        sizes = {axis.column: len(axis.groups) for axis in axes}
        return tuple(sizes.get(column, 0) for column in range(max(sizes, default=-1) + 1))

    def covers(self, columns: Clique) -> bool:
        """Whether these columns were counted together in every part."""
        return all(part.covers(columns) for part in self.parts)

    def counts(self, conditions: Mapping[int, Floats]) -> EventCounts:
        """The sum of `Part.counts`."""
        found = zip(*(part.counts(conditions) for part in self.parts), strict=True)
        return EventCounts(*(np.sum(each, axis=0) for each in found))

    def shares(self, events: Events) -> EventCounts:
        """`counts` as shares of the rows. A group's first event must name all of its columns."""
        groups, size, _ = events.members.shape
        values, covariance = np.full((groups, size), np.nan), np.zeros((groups, size, size))
        columns = np.array([*(column for column, _ in events.conditions), -1])
        named = np.sort(columns[events.members[:, 0]], axis=1)
        cliques, which = np.unique(named, axis=0, return_inverse=True)
        order = np.split(np.argsort(which), np.bincount(which).cumsum()[:-1])
        for padded, places in zip(cliques.tolist(), order, strict=False):
            clique = tuple(sorted(set(padded) - {-1}))
            if not clique or not self.covers(clique):
                continue
            members, conditions = events.members[places], {}
            for column in clique:
                own = np.where(columns[members] == column, members, -1)
                used, at = np.unique(own, return_inverse=True)
                every = np.ones(self.sizes[column])
                shares = [events.conditions[each][1] if each >= 0 else every for each in used]
                conditions[column] = np.array(shares)[at].prod(axis=2)
            values[places], covariance[places] = self.counts(conditions)
        return EventCounts(values / self.rows, covariance / self.rows**2)

    def project(self, columns: Sequence[int]) -> "Measurements":
        """The measurements of these columns alone, numbered by their places."""
        places: dict[int | None, int] = {column: at for at, column in enumerate(columns)}
        return self.pooled((part.project(columns) for part in self.parts), places.get(self.target))

    def store(self) -> tuple[StoredMeasurements, bytes]:
        """What the model file holds of them."""
        taken = [each for part in self.parts for each in part.taken]
        axes, marginals = numbered_axes([each.marginal for each in taken])
        variances, sizes = [float(e.variance) for e in taken], [len(p.taken) for p in self.parts]
        counts = np.concatenate([each.counts.ravel() for each in taken]).astype("<f8")
        return StoredMeasurements(self.target, axes, marginals, variances, sizes), counts.tobytes()

    @classmethod
    def restore(cls, stored: StoredMeasurements, content: bytes, domain: Domain) -> "Measurements":
        """The inverse of `store`. Raises `ValueError` unless they are sound for the domain."""
        marginals = [tuple(stored.axes[at] for at in each) for each in stored.marginals]
        if not are_sound(stored.axes, marginals, domain.sizes):
            raise ValueError("bad measurements")
        shapes = [[axis.size for axis in marginal] for marginal in marginals]
        starts = starts_of([math.prod(shape) for shape in shapes])
        counts = np.frombuffer(content, "<f8").reshape(starts[-1])
        tables = map(np.reshape, np.split(counts, starts[1:-1]), shapes)
        taken = map(Measurement._make, zip(marginals, tables, stored.variances, strict=True))
        parts = tuple(Part(tuple(islice(taken, size))) for size in stored.parts)
        counted = all(any(each.summed_to(()) for each in part.taken) for part in parts)
        if not counted or sum(stored.parts) != len(marginals) or not np.all(np.abs(counts) < 1e30):
            raise ValueError("bad measurements")
        return cls(parts, stored.target)
