"""Noisy marginals of a table, and the counts that they give.

A marginal splits into one *residual* for each subset of its columns: what is left after summing
over the others and taking the mean off along these. Under Gaussian noise the residuals are
independent. A count is a linear function of them, so the law of its error is known exactly.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from veilmine._runtime.arrays import Floats, Ints

Clique = tuple[int, ...]
"""Columns, in rising order."""

LEFT_OUT = -1
MAX_WAYS = 5
MAX_SUMMED = 10
"""An event of three columns or more is not measured if it is spread over more cells than this."""
_NUMBERS_AT_ONCE = 1 << 22


class Axis(NamedTuple):
    """A side of a marginal: code `c` of the column lies at `groups[c]`, unless that is `LEFT_OUT`.

    Along a `centred` axis the mean is taken off. That leaves only how the column interacts with
    the others, which one row moves less, so that the same budget buys less noise.
    """

    column: int
    groups: tuple[int, ...]
    centred: bool = False

    @classmethod
    def of(cls, column: int, groups: Ints, centred: bool = False) -> "Axis":
        return cls(int(column), tuple(groups.tolist()), centred)

    @property
    def size(self) -> int:
        return max(self.groups) + 1


Marginal = tuple[Axis, ...]
"""A table of counts, with its columns in rising order."""


class Measurement(NamedTuple):
    """A marginal's counts, each with independent noise of this `variance`."""

    marginal: Marginal
    counts: Floats
    variance: float

    @property
    def columns(self) -> Clique:
        return tuple(axis.column for axis in self.marginal)

    def summed_to(self, columns: Sequence[int]) -> "Measurement | None":
        """The measurement of these of its columns; None if it is centred along another."""
        others = [at for at, axis in enumerate(self.marginal) if axis.column not in columns]
        if any(self.marginal[at].centred for at in others):
            return None
        counts = np.asarray(self.counts.sum(axis=tuple(others)))
        marginal = tuple(axis for axis in self.marginal if axis.column in columns)
        return Measurement(marginal, counts, self.variance * self.counts.size / counts.size)


class EventCounts(NamedTuple):
    """The counts of groups of events, as `[group, event]`, and the covariance of their noise."""

    values: Floats
    covariance: Floats


@dataclass(frozen=True, eq=False)
class Part:
    """All that was measured of the same rows, such as those of one period."""

    taken: tuple[Measurement, ...] = ()

    @cached_property
    def rows(self) -> float:
        """The noisy number of rows."""
        totals = filter(None, (each.summed_to(()) for each in self.taken))
        return float(averaged(totals)[0].counts)

    def covers(self, columns: Clique) -> bool:
        """Whether these columns were counted together."""
        return columns in self._covered

    def counts(self, conditions: Mapping[int, Floats]) -> EventCounts:
        """The counts of events; NaN in a group that holds one which divides an axis's group.

        `conditions[column][group, event, code]` is the share of the code's rows in the event.
        """
        groups, events, _ = next(iter(conditions.values())).shape
        widest = math.prod(sorted(each.shape[2] for each in conditions.values())[1:])
        step = max(_NUMBERS_AT_ONCE // (events * min(widest, 1 << 14)), 1)
        parts = [
            self._counts({at: each[start : start + step] for at, each in conditions.items()})
            for start in range(0, groups, step)
        ]
        return EventCounts(*map(np.concatenate, zip(*parts, strict=True)))

    def project(self, columns: Sequence[int]) -> "Part":
        """The measurements of these columns alone, numbered by their places."""
        places = {column: at for at, column in enumerate(columns)}

        def renumbered(each: Measurement) -> Measurement:
            order = np.argsort([places[column] for column in each.columns]).tolist()
            axes = (each.marginal[at] for at in order)
            marginal = tuple(axis._replace(column=places[axis.column]) for axis in axes)
            return Measurement(marginal, each.counts.transpose(order), each.variance)

        kept = filter(None, (each.summed_to(columns) for each in self.taken))
        return Part(averaged(map(renumbered, kept)))

    def _counts(self, conditions: Mapping[int, Floats]) -> EventCounts:
        columns, shape = tuple(sorted(conditions)), next(iter(conditions.values())).shape[:2]
        values, covariance = np.zeros(shape), np.zeros((*shape, shape[1]))
        # A condition is its centred part plus its mean, which holds for every row. So an event is
        # a residual's reading plus so many times each event with fewer conditions.
        times: dict[Clique, Floats] = defaultdict(lambda: np.zeros(shape))
        times[columns] += 1
        for clique in _subsets(columns):
            readings = [_Reading.of(each, conditions) for each in self._residuals.get(clique, ())]
            total = sum((each.precision for each in readings), np.zeros(shape))
            values[total == 0] = np.nan
            for reading in readings:
                weight = times[clique] * reading.precision / np.maximum(total, 1e-300)
                values += weight * reading.value
                covariance += weight[:, :, None] * weight[:, None, :] * reading.covariance
                for fewer in list(_subsets(clique))[1:]:
                    means = [-reading.means[at] for at in clique if at not in fewer]
                    times[fewer] -= weight * np.prod(means, axis=0)
        values[np.isnan(values).any(axis=1)] = np.nan
        return EventCounts(values, covariance)

    @cached_property
    def _sums(self) -> list[tuple[Measurement, int]]:
        """Each measurement summed to each subset of its columns, with the cells in a sum."""
        return [
            (part, each.counts.size // part.counts.size)
            for each in self.taken
            for clique in _subsets(each.columns)
            if len(clique) <= MAX_WAYS and (part := each.summed_to(clique))
        ]

    @cached_property
    def _covered(self) -> set[Clique]:
        sums = self._sums
        return {p.columns for p, summed in sums if summed <= MAX_SUMMED or len(p.marginal) < 3}

    @cached_property
    def _residuals(self) -> dict[Clique, list[Measurement]]:
        """By their columns. Their means are still in them, as centred conditions ignore those."""
        found = defaultdict(list)
        centred = (
            part._replace(marginal=tuple(axis._replace(centred=True) for axis in part.marginal))
            for part, _ in self._sums
        )
        for each in averaged(centred):
            found[each.columns].append(each)
        return found


def averaged(measurements: Iterable[Measurement]) -> tuple[Measurement, ...]:
    """One measurement of each marginal: repeated ones are averaged by inverse variance."""
    found: dict[Marginal, Measurement] = {}
    for each in measurements:
        if (earlier := found.get(each.marginal)) is not None:
            variance = 1 / (1 / each.variance + 1 / earlier.variance)
            counts = (each.counts / each.variance + earlier.counts / earlier.variance) * variance
            each = Measurement(each.marginal, np.asarray(counts), variance)
        found[each.marginal] = each
    return tuple(found.values())


def numbered_axes(marginals: Sequence[Marginal]) -> tuple[list[Axis], list[list[int]]]:
    """The distinct axes, and each marginal as places among them."""
    places: dict[Axis, int] = {}
    numbered = [[places.setdefault(axis, len(places)) for axis in each] for each in marginals]
    return list(places), numbered


def are_sound(axes: Sequence[Axis], marginals: Sequence[Marginal], sizes: Sequence[int]) -> bool:
    """Whether marginals from elsewhere, made of these axes, suit columns of these sizes."""
    return all(
        0 <= column < len(sizes)
        and len(groups) == sizes[column]
        and 0 <= max(groups) < len(groups)
        and set(groups) - {LEFT_OUT} == set(range(max(groups) + 1))
        for column, groups, _ in axes
    ) and all(
        len(each) <= 8 and [axis.column for axis in each] == sorted({axis.column for axis in each})
        for each in marginals
    )


class _Reading(NamedTuple):
    """What one residual says of events, once each condition's mean over its groups is taken off."""

    value: Floats
    covariance: Floats
    precision: Floats
    """0 for an event that divides a group, or holds only codes that were left out."""
    means: dict[int, Floats]

    @classmethod
    def of(cls, residual: Measurement, conditions: Mapping[int, Floats]) -> "_Reading":
        groups, events, _ = next(iter(conditions.values())).shape
        covariance = np.full((groups, events, events), residual.variance)
        readable, means = np.ones((groups, events), np.bool_), {}
        value = residual.counts.reshape(1, 1, -1)
        for axis in residual.marginal:
            lookup = np.array(axis.groups)
            counted, lookup = conditions[axis.column][:, :, lookup >= 0], lookup[lookup >= 0]
            grouped = counted[:, :, np.unique(lookup, return_index=True)[1]]
            readable &= (grouped[:, :, lookup] == counted).all(axis=2) & grouped.any(axis=2)
            means[axis.column] = grouped.mean(axis=2)
            centred = grouped - means[axis.column][:, :, None]
            covariance *= centred @ centred.transpose(0, 2, 1)
            value = (centred[:, :, None] @ value.reshape(*value.shape[:2], axis.size, -1))[:, :, 0]
        precision = readable / np.maximum(np.einsum("gee->ge", covariance), 1e-100)
        return cls(value[:, :, 0], covariance, precision, means)


def _subsets(columns: Clique) -> Iterator[Clique]:
    """From all the columns down to none."""
    for size in range(len(columns), -1, -1):
        yield from combinations(columns, size)
