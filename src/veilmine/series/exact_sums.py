"""The count, sum and sum of squares of readings, exactly.

Every float is a whole multiple of 2^-1074, so both sums are integers. They do not depend on the
order of the readings or on who holds them, and neither do the mean and deviation.
"""

import math
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from veilmine._runtime.arrays import Floats, Ints
from veilmine._runtime.compiled import kernel
from veilmine._runtime.threads import parallel_map
from veilmine.series.parameters import MAX_READING, Scaling
from veilmine.series.read.readings import Series

_CHUNK = 2**20
_UNIT = 1074
_BLOCK = 1024  # Sums of this many 52-bit products fit in 63 bits.
_MAGNITUDE = 2**63 - 1
_INFINITE = 0x7FF << 52


@dataclass(frozen=True)
class Moments:
    """Sums over finite readings: `total` in units of 2^-1074, `squares` in units of 2^-2148."""

    count: int = 0
    total: int = 0
    squares: int = 0

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(
            self.count + other.count, self.total + other.total, self.squares + other.squares
        )

    def scaling(self) -> Scaling:
        """The mean and the population standard deviation; zeros if there is no reading."""
        if self.count == 0:
            return Scaling(0.0, 0.0)
        spread = math.isqrt(max(0, self.count * self.squares - self.total**2) << 128)
        return Scaling(self.total / (self.count << _UNIT), spread / (self.count << _UNIT + 64))


class Summary(NamedTuple):
    """The moments, the lowest and the highest of some finite readings."""

    moments: Moments = Moments()
    low: float = math.inf
    high: float = -math.inf

    def joined(self, other: "Summary") -> "Summary":
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Summary(self.moments + other.moments, low, high)


def summarise(series: Series) -> Summary:
    """The summary of a whole series, a chunk at a time."""
    if len(series) <= _CHUNK:
        return measure(series.read(0, _CHUNK))
    starts = range(0, len(series), _CHUNK)
    parts = parallel_map(lambda start: measure(series.read(start, start + _CHUNK)), starts)
    return reduce(Summary.joined, parts)


def measure(values: Floats) -> Summary:
    """The summary of the finite `values`. Its sums hold only if none is past `MAX_READING`."""
    bins = np.zeros((2, 4400), np.int64)
    extremes = np.array([np.inf, -np.inf])
    count = _accumulate(values, bins[0], bins[1], extremes, np.empty(_BLOCK))
    total, squares = (
        sum(int(row[place]) << place for place in np.flatnonzero(row != 0).tolist()) for row in bins
    )
    return Summary(Moments(count, total, squares), *extremes.tolist())


@kernel
def _deposit(bins: Ints, place: int, amount: int) -> None:
    """Add `amount * 2^place`, in halves so that no bin overflows."""
    bins[place] += amount & 0xFFFFFFFF
    bins[place + 32] += amount >> 32


@kernel
def _add_similar(values: Floats, largest: float, total: Ints, squares: Ints) -> None:
    """Add values that are zero or within 2^25 of `largest`.

    They are whole numbers of at most 78 bits in one unit. Adding and taking away a large constant
    cuts each into three 26-bit digits, whose sums and products the compiler vectorises.
    """
    unit = max(math.frexp(largest)[1] - 78, -_UNIT)
    high, middle = math.ldexp(1.5, unit + 104), math.ldexp(1.5, unit + 78)
    low = math.ldexp(1.5, unit + 52)
    a1 = b1 = c1 = aa = ab = ac = bb = bc = cc = 0
    for i in range(len(values)):
        first = values[i] + high
        rest = values[i] - (first - high)
        second = rest + middle
        third = rest - (second - middle) + low
        x, y, z = _bits(first), _bits(second), _bits(third)
        a1, b1, c1 = a1 + x, b1 + y, c1 + z  # These wrap; the constants are taken off below.
        a, b, c = x << 32 >> 32, y << 32 >> 32, z << 32 >> 32
        aa, ab, ac = aa + a * a, ab + a * b, ac + a * c
        bb, bc, cc = bb + b * b, bc + b * c, cc + c * c
    place = unit + _UNIT
    for shift, amount in ((52, a1), (26, b1), (0, c1)):
        _deposit(total, place + shift, amount << 16 >> 16)
    for shift, amount in ((104, aa), (79, ab), (53, ac), (52, bb), (27, bc), (0, cc)):
        _deposit(squares, 2 * place + shift, amount)


@kernel
def _bits(value: float) -> int:
    return np.float64(value).view(np.int64)  # type: ignore[return-value]


@kernel
def _survey(values: Floats) -> tuple[float, float, float]:
    """The lowest, the highest, and nearly the least size above zero. NaN lies beyond infinity.

    Floats are compared as integers, because only an integer minimum is vectorised.
    """
    lowest, highest, least = _MAGNITUDE, -_MAGNITUDE - 1, _INFINITE
    for i in range(len(values)):
        bits = _bits(values[i])
        rank = bits ^ (bits >> 63 & _MAGNITUDE)
        lowest, highest = min(lowest, rank), max(highest, rank)
        least = min(least, bits - 1 & _MAGNITUDE)
    return (
        float(np.int64(lowest ^ (lowest >> 63 & _MAGNITUDE)).view(np.float64)),
        float(np.int64(highest ^ (highest >> 63 & _MAGNITUDE)).view(np.float64)),
        float(np.int64(least).view(np.float64)),
    )


@kernel
def _accumulate(
    values: Floats, total: Ints, squares: Ints, extremes: Floats, scratch: Floats
) -> int:
    count = 0
    for first in range(0, len(values), _BLOCK):
        block = values[first : first + _BLOCK]
        low, high, least = _survey(block)
        if not (math.isfinite(low) and math.isfinite(high)):
            finite = 0
            for value in block:
                scratch[finite] = value
                finite += math.isfinite(value)
            if finite == 0:
                continue
            block = scratch[:finite]
            low, high, least = _survey(block)
        count += len(block)
        extremes[0], extremes[1] = min(extremes[0], low), max(extremes[1], high)
        largest = max(-low, high)
        if largest > MAX_READING:
            continue
        if least < largest * 2.0**-25:
            for i in range(len(block)):
                tiny = 0 < abs(block[i]) < largest * 2.0**-25
                if tiny:
                    _add_similar(block[i : i + 1], abs(block[i]), total, squares)
                scratch[i] = 0.0 if tiny else block[i]
            block = scratch[: len(block)]
        _add_similar(block, largest, total, squares)
    return count
