"""The count, sum and sum of squares of readings, exactly.

Every float is a whole multiple of 2^-1074, so both sums are integers. They do not depend on the
order of the readings or on who holds them, and neither do the mean and deviation.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from veilmine.compiled import kernel
from veilmine.data.arrays import Floats, Ints
from veilmine.errors import InputError
from veilmine.series.parameters import MAX_READING, Scaling

_UNIT = 1074
_BLOCK = 1024  # Sums of this many 52-bit products fit in 63 bits.
_MAGNITUDE = 2**63 - 1
_INFINITE = 0x7FF << 52
_TOTAL_DIGITS, _SQUARE_DIGITS = 52, 102  # 32 bits each: room for 2^63 readings of MAX_READING.
VECTOR_LENGTH = 1 + 2 * _TOTAL_DIGITS + _SQUARE_DIGITS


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

    def to_vector(self) -> Ints:
        """`VECTOR_LENGTH` non-negative integers, the count and then 32-bit digits, that add up."""
        parts = [
            max(self.total, 0).to_bytes(4 * _TOTAL_DIGITS, "little"),
            max(-self.total, 0).to_bytes(4 * _TOTAL_DIGITS, "little"),
            self.squares.to_bytes(4 * _SQUARE_DIGITS, "little"),
        ]
        return np.append(self.count, np.frombuffer(b"".join(parts), "<u4")).astype(np.int64)

    @classmethod
    def from_vector(cls, vector: Sequence[int] | Ints) -> Self:
        """The moments in a sum of `to_vector` results."""
        gains, losses, squares = (
            sum(int(digit) << 32 * place for place, digit in enumerate(digits))
            for digits in np.split(np.asarray(vector)[1:], [_TOTAL_DIGITS, 2 * _TOTAL_DIGITS])
        )
        return cls(int(vector[0]), gains - losses, squares)


def measure(values: Floats, name: str) -> tuple[Moments, float, float]:
    """The moments, the lowest and the highest of the finite `values` of the series `name`."""
    bins = np.zeros((2, 4400), np.int64)
    extremes = np.array([np.inf, -np.inf])
    count = _accumulate(values, values.view(np.int64), bins[0], bins[1], extremes)
    low, high = extremes.tolist()
    if count and max(-low, high) > MAX_READING:
        raise InputError(
            f"Series {name!r} holds {max(low, high, key=abs):g}, past the limit of "
            f"{MAX_READING:g}. If that marks a missing reading, name it with --missing."
        )
    total, squares = (
        sum(int(row[place]) << place for place in np.flatnonzero(row != 0).tolist()) for row in bins
    )
    return Moments(count, total, squares), low, high


@kernel
def _deposit(bins: Ints, place: int, amount: int) -> None:
    """Add `amount * 2^place`, in halves so that no bin overflows."""
    bins[place] += amount & 0xFFFFFFFF
    bins[place + 32] += amount >> 32


@kernel
def _add_similar(values: Floats, largest: float, total: Ints, squares: Ints) -> int:
    """Add the values within 2^25 of `largest`, and return how many smaller ones are left out.

    Those values are whole numbers of at most 78 bits in one unit. Adding and taking away a large
    constant cuts each into three 26-bit digits, whose sums and products the compiler vectorises.
    """
    unit = max(math.frexp(largest)[1] - 78, -_UNIT)
    least = largest * 2.0**-25
    high, middle = math.ldexp(1.5, unit + 104), math.ldexp(1.5, unit + 78)
    low = math.ldexp(1.5, unit + 52)
    a1 = b1 = c1 = aa = ab = ac = bb = bc = cc = left = 0
    for i in range(len(values)):
        size = abs(values[i])
        left += (size < least) & (size > 0)
        rest = values[i] if (size >= least) & (size <= largest) else 0.0
        rounded = rest + high
        a = int(np.int64(np.int32(np.float64(rounded).view(np.int64))))
        rest -= rounded - high
        rounded = rest + middle
        b = int(np.int64(np.int32(np.float64(rounded).view(np.int64))))
        rest -= rounded - middle
        c = int(np.int64(np.int32(np.float64(rest + low).view(np.int64))))
        a1, b1, c1 = a1 + a, b1 + b, c1 + c
        aa, ab, ac = aa + a * a, ab + a * b, ac + a * c
        bb, bc, cc = bb + b * b, bc + b * c, cc + c * c
    place = unit + _UNIT
    for shift, amount in ((52, a1), (26, b1), (0, c1)):
        _deposit(total, place + shift, amount)
    for shift, amount in ((104, aa), (79, ab), (53, ac), (52, bb), (27, bc), (0, cc)):
        _deposit(squares, 2 * place + shift, amount)
    return left


@kernel
def _accumulate(values: Floats, bits: Ints, total: Ints, squares: Ints, extremes: Floats) -> int:
    count = 0
    for first in range(0, len(values), _BLOCK):
        block, patterns = values[first : first + _BLOCK], bits[first : first + _BLOCK]
        # Floats are compared as integers, because only an integer minimum is vectorised.
        lowest, highest, finite = _MAGNITUDE, -_MAGNITUDE, 0
        for i in range(len(patterns)):
            size = patterns[i] & _MAGNITUDE
            rank = -size if patterns[i] < 0 else size
            lowest = min(lowest, rank if size < _INFINITE else _MAGNITUDE)
            highest = max(highest, rank if size < _INFINITE else -_MAGNITUDE)
            finite += size < _INFINITE
        if finite == 0:
            continue
        count += finite
        low = math.copysign(np.int64(abs(lowest)).view(np.float64), lowest)
        high = math.copysign(np.int64(abs(highest)).view(np.float64), highest)
        extremes[0], extremes[1] = min(extremes[0], low), max(extremes[1], high)
        largest = max(-low, high)
        if largest <= MAX_READING and _add_similar(block, largest, total, squares):
            for i in range(len(block)):
                if 0 < abs(block[i]) < largest * 2.0**-25:
                    _add_similar(block[i : i + 1], abs(block[i]), total, squares)
    return count
