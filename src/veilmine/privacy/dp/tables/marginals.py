"""The query that counts marginals."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilmine._runtime.arrays import Ints, starts_of
from veilmine.data.rows import DenseRows
from veilmine.data.sums import MAX_CELLS, SumQuery
from veilmine.density.uncertainty.noisy_marginals import (
    LEFT_OUT,
    Axis,
    Marginal,
    Measurement,
    are_sound,
    numbered_axes,
)
from veilmine.privacy.dp.noisy_sums import NoisySums

# Multipliers are whole numbers, so that the sums are too. The largest part gets at least this.
_FINEST = 64
MAX_NORM = 1 << 26


@dataclass(frozen=True, eq=False)
class MarginalsQuery(SumQuery[DenseRows]):
    """The counts of several marginals, end to end, each times its multiplier.

    A marginal lists places among the `axes`. A row's vector is a product over them: of a single 1
    on a plain axis, and on a centred one of size k, of k at its place less 1 everywhere.
    """

    axes: Sequence[Axis]
    marginals: Sequence[Sequence[int]]
    multipliers: Sequence[int]

    @cached_property
    def norm(self) -> float:
        parts = zip(self._marginals, self.multipliers, strict=True)
        squares = sum(multiplier**2 * _squared_norm(each) for each, multiplier in parts)
        return math.nextafter(math.sqrt(squares), math.inf)

    def fits(self, rows: DenseRows) -> bool:
        return (
            0 < len(self.marginals) == len(self.multipliers)
            and all(0 <= at < len(self.axes) for each in self.marginals for at in each)
            and are_sound(self.axes, self._marginals, rows.sizes)
            and sum(math.prod(_shape(each)) for each in self._marginals) <= MAX_CELLS
            and all(1 <= each <= MAX_NORM for each in self.multipliers)
            and 1 <= self.norm <= MAX_NORM
        )

    def total(self, rows: DenseRows) -> Ints:
        # Rows that are left out go to a further place on the axis, which is then cut off.
        lookups = (np.where(np.array(a.groups) == LEFT_OUT, a.size, a.groups) for a in self.axes)
        codes = [
            lookup.astype(np.uint16)[rows.codes[axis.column]]
            for axis, lookup in zip(self.axes, lookups, strict=True)
        ]
        sizes = tuple(axis.size + (LEFT_OUT in axis.groups) for axis in self.axes)
        grouped, parts = DenseRows(np.array(codes), sizes, rows.weights), []
        for places, multiplier in zip(self.marginals, self.multipliers, strict=True):
            counts = np.zeros([sizes[at] for at in places], np.int64)
            np.add.at(counts.reshape(-1), grouped.cells(places), rows.weights)
            counts = counts[tuple(slice(self.axes[at].size) for at in places)]
            for side, at in enumerate(places):
                if self.axes[at].centred:
                    counts = counts * counts.shape[side] - counts.sum(axis=side, keepdims=True)
            parts.append(counts.ravel() * multiplier)
        return np.concatenate(parts)

    @cached_property
    def _marginals(self) -> list[Marginal]:
        return [tuple(self.axes[at] for at in each) for each in self.marginals]


def measure_marginals(
    sums: NoisySums[DenseRows], parts: Mapping[Marginal, float], share: float
) -> list[Measurement]:
    """Count marginals under noise, with a `share` of the budget that their `parts` divide."""
    largest = max(parts.values()) / max(1, max(map(_squared_norm, parts)) / 16)
    multipliers = [
        max(round(_FINEST * math.sqrt(part / largest / _squared_norm(each))), 1)
        for each, part in parts.items()
    ]
    values, sigma = sums.measure(MarginalsQuery(*numbered_axes(list(parts)), multipliers), share)
    pieces = np.split(values, starts_of([math.prod(_shape(each)) for each in parts])[1:-1])
    return [
        Measurement(each, piece.reshape(_shape(each)) / scale, (sigma / scale) ** 2)
        for each, piece, multiplier in zip(parts, pieces, multipliers, strict=True)
        for scale in [multiplier * math.prod(axis.size for axis in each if axis.centred)]
    ]


def _shape(marginal: Marginal) -> tuple[int, ...]:
    return tuple(axis.size for axis in marginal)


def _squared_norm(marginal: Marginal) -> int:
    return math.prod(axis.size * (axis.size - 1) for axis in marginal if axis.centred)
