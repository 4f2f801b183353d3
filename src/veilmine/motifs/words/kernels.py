"""The density's kernels, as whole-number weights in which equal sums stay exactly equal."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

_BITS = 256


class Kernel(NamedTuple):
    """A kernel function K of the density over words.

    `weight(d * d, p, q)` is proportional to K(d / r) for d < r = p / q; `peak` is K(0).
    """

    weight: Callable[[int, int, int], int]
    peak: Fraction


def _root(square: int) -> int:
    """sqrt(square) in fixed point, with square factors taken out so that √8 is exactly 2 √2."""
    factor = max((f for f in range(1, math.isqrt(square) + 1) if square % f**2 == 0), default=1)
    return factor * math.isqrt(square // factor**2 << 2 * _BITS)


KERNELS = {
    "triangle": Kernel(lambda square, p, q: (p << _BITS) - q * _root(square), Fraction(1)),
    "epanechnikov": Kernel(lambda square, p, q: p * p - q * q * square, Fraction(3, 4)),
    "uniform": Kernel(lambda square, p, q: 1, Fraction(1, 2)),
}
