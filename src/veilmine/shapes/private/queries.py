"""The sums over windows that the learner asks for, each with the argument for its norm.

A row of these queries is a whole unit: a window, or a series with all its windows. Every query
ends in `_bounded_total`, so its norm holds whatever numbers its fields hold. Those are whole.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from veilmine._runtime.arrays import Floats, Ints
from veilmine.data.sums import SumQuery
from veilmine.shapes.parameters import MAX_SHAPES
from veilmine.shapes.private.windows import (
    MAX_NORMALIZED,
    MAX_READINGS,
    MAX_WAVES,
    ONE,
    UnitWindows,
)

WHOLE = 1 << 16
"""The norm of every query: the longest that a unit's vector can be."""
_CELLS = 1 << 20
_LONGEST = 1 << 24  # Of a weight or a radius.
_INSIDE = 1 - 1e-9  # Far more than floats can lose in a norm.

Centres = tuple[tuple[int, ...], ...]
"""For each shape, the first waves of one variable after those of another, in parts of `ONE`."""


class _OfWindows(SumQuery[UnitWindows]):
    @property
    def norm(self) -> float:
        return WHOLE


@dataclass(frozen=True)
class SizeCounts(_OfWindows):
    """Units by the readings in their windows: the nearest of the rising `sizes`, by ratio.

    A unit shares `WHOLE` among its windows.
    """

    sizes: tuple[int, ...]

    def fits(self, rows: UnitWindows) -> bool:
        rising = all(low < high for low, high in pairwise((0, *self.sizes, MAX_READINGS + 1)))
        return rising and bool(self.sizes)

    def total(self, rows: UnitWindows) -> Ints:
        edges = [low * high for low, high in pairwise(self.sizes)]

        def terms(part: slice) -> tuple[Ints, Floats]:
            sizes = rows.sizes[part]
            return np.searchsorted(edges, sizes * sizes), np.ones((len(sizes), 1))

        return _bounded_total(rows.units, terms, (len(self.sizes), 1), 1)


@dataclass(frozen=True)
class Offsets(_OfWindows):
    """For each centre, the offsets from it of the windows that are nearest, and last their count.

    A window counts `weight`. A unit's mean vector is divided by its length or by `radius`,
    whichever is more, so a unit far from the centres pulls no harder than any other.
    """

    centres: Centres
    weight: int
    radius: int

    def fits(self, rows: UnitWindows) -> bool:
        lengths = all(0 <= each <= _LONGEST for each in (self.weight, self.radius))
        return lengths and are_centres(self.centres, rows.waves.shape[1])

    def total(self, rows: UnitWindows) -> Ints:
        centres = np.array(self.centres, np.float64)

        def terms(part: slice) -> tuple[Ints, Floats]:
            labels, points = _nearest(rows, part, centres)
            counts = np.full(len(labels), self.weight)
            return labels, np.column_stack([points - centres[labels], counts])

        return _bounded_total(rows.units, terms, (len(centres), centres.shape[1] + 1), self.radius)


@dataclass(frozen=True)
class Shares(_OfWindows):
    """For each centre, the windows that are nearest, and with `levels` their means and deviations.

    A window counts `ONE`. A mean and a deviation within the bounds are a vector of at most `ONE`,
    so `radius` scales no unit down, but for rounding.
    """

    centres: Centres
    levels: bool

    def radius(self, variables: int) -> float:
        """What a unit's mean vector is divided by."""
        return float(ONE * np.sqrt(1 + variables * self.levels))

    def fits(self, rows: UnitWindows) -> bool:
        return are_centres(self.centres, rows.waves.shape[1])

    def total(self, rows: UnitWindows) -> Ints:
        centres, variables = np.array(self.centres, np.float64), rows.waves.shape[1]
        width = 2 * variables * self.levels

        def terms(part: slice) -> tuple[Ints, Floats]:
            labels, _ = _nearest(rows, part, centres)
            levels = rows.levels[part].reshape(len(labels), -1)[:, :width]
            return labels, np.column_stack([np.full(len(labels), float(ONE)), levels])

        return _bounded_total(rows.units, terms, (len(centres), 1 + width), self.radius(variables))


def are_centres(centres: Centres, variables: int) -> bool:
    """Return whether centres from elsewhere have the sizes and ranges that the sums rely on."""
    if not 1 <= len(centres) <= MAX_SHAPES or len({*map(len, centres)}) > 1:
        return False
    waves, rest = divmod(len(centres[0]), variables)
    inside = all(abs(each) <= MAX_NORMALIZED * ONE for centre in centres for each in centre)
    return 1 <= waves <= MAX_WAVES and not rest and inside


def _nearest(rows: UnitWindows, part: slice, centres: Floats) -> tuple[Ints, Floats]:
    """Each window's nearest centre, and its waves. Whole numbers keep the distances exact."""
    count, variables, held = rows.waves[part].shape
    wanted = centres.shape[1] // variables
    padded = np.zeros((count, variables, wanted))
    padded[:, :, :held] = rows.waves[part, :, :wanted]
    points = padded.reshape(count, -1)
    return ((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1), points


def _bounded_total(
    units: Ints,
    terms: Callable[[slice], tuple[Ints, Floats]],
    shape: tuple[int, int],
    radius: float,
) -> Ints:
    """The sum of the units' vectors, none of which is longer than `WHOLE`.

    `terms` gives, for each window, a row of the result and what to add to it. A unit's mean term
    is scaled by `WHOLE / max(its length, radius)` and rounded towards 0, which only shortens it.
    """
    total = np.zeros(shape, np.int64)
    for part in _whole_units(units, max(1, _CELLS // shape[1])):
        labels, values = terms(part)
        owners = np.cumsum(np.diff(units[part], prepend=units[part.start]) != 0)
        keys = owners * shape[0] + labels
        order = np.argsort(keys, kind="stable")
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        sums = np.add.reduceat(values[order], starts)
        owner, label = np.divmod(keys[order][starts], shape[0])
        lengths = np.sqrt(np.bincount(owner, (sums * sums).sum(axis=1)))
        factors = WHOLE * _INSIDE / np.maximum(lengths, max(radius, 1) * np.bincount(owners))
        np.add.at(total, label, (sums * factors[owner, None]).astype(np.int64))
    return total


def _whole_units(units: Ints, rows: int) -> Iterator[slice]:
    """Parts of about so many rows that split no unit."""
    cuts = np.unique(np.searchsorted(units, units[::rows])).tolist()
    return (slice(start, stop) for start, stop in pairwise([*cuts, len(units)]))
