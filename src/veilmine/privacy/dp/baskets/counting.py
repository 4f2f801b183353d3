"""One round of noisy counts: choose the bound on a basket, count, and make up for the lost mass."""

from typing import NamedTuple

import numpy as np

from veilmine._runtime.arrays import Floats, Indexes
from veilmine.data.rows import SparseRows
from veilmine.privacy.dp.baskets.queries import WHOLE, HeldHistogram, ItemsetCounts
from veilmine.privacy.dp.noisy_sums import NoisySum, NoisySums

_HISTOGRAM_SHARE = 0.15
_EDGES = np.unique(np.round(1.6 ** np.arange(30)).astype(np.int64))
# So few itemsets are counted in full, which costs less than choosing a bound.
_FEW = 3
# One itemset's loss differs from the mean loss by about this share of it.
_UNEVEN = 0.35
# Past the last class that stands out of the noise, each is at most this share of the one before.
_TAIL = 0.65


class Counts(NamedTuple):
    """Corrected noisy counts, with the deviations of their noise and of their correction."""

    values: Floats
    sigmas: Floats
    doubts: Floats
    """As shares of the counts."""


def count_itemsets(
    sums: NoisySums[SparseRows],
    sets: Indexes,
    share: float,
    typical: float,
    *,
    believed: Floats | None = None,
    bound: int | None = None,
    most: int | None = None,
) -> tuple[Counts, int]:
    """Spend a `share` on the `sets`, and return their counts and the bound that was used.

    Unless the `bound` is given, it is the one, up to `most`, that errs least on a `typical` count.
    Sets of mixed lengths need the counts that they are `believed` to have.
    """
    most = min(bound or most or len(sets), len(sets))
    kept, doubt = 1.0, 0.0
    if most < len(sets) or (bound is None and most > _FEW):
        edges = _EDGES[: np.searchsorted(_EDGES, len(sets), side="right")]
        histogram = sums.measure(HeldHistogram(sets, edges), share * _HISTOGRAM_SHARE)
        share *= 1 - _HISTOGRAM_SHARE
        sizes = np.sqrt(edges * (np.append(edges[1:], len(sets) + 1) - 1.0))
        bounds = np.array([most]) if bound else np.unique(np.geomspace(1, most, 80).round())
        masses, doubts = _kept_mass(histogram, sizes, bounds.astype(np.float64))
        best = np.argmin(bounds * (sums.sigma(share) / masses) ** 2 + (doubts * typical) ** 2)
        most, kept, doubt = int(bounds[best]), float(masses[best]), float(doubts[best])
    noisy = sums.measure(ItemsetCounts(sets, most), share)
    # Longer itemsets lie in larger baskets: each item costs about the same share of a count.
    lengths = (sets >= 0).sum(axis=1)
    powers = lengths / np.average(lengths, weights=believed)
    scales = WHOLE * kept**powers
    return Counts(noisy.values / scales, noisy.sigma / scales, doubt * powers), most


def _kept_mass(histogram: NoisySum, sizes: Floats, bounds: Floats) -> tuple[Floats, Floats]:
    """For each bound, the share of all counts that it keeps, and the doubt in dividing by that."""
    baskets, sigma = np.maximum(histogram.values, 0), histogram.sigma
    # Noise in a far class would outweigh all the rest, so a lone one must be clearer.
    clear = baskets > 2.5 * sigma
    clear[1:] &= clear[:-1] | (baskets[1:] > 4.5 * sigma)
    clear[1:] &= np.logical_or.accumulate(baskets[::-1] > 4.5 * sigma)[::-1][:-1]
    last = int(np.flatnonzero(clear).max(initial=0))
    baskets[last] = max(baskets[last], sigma)
    errors = np.full(len(sizes), sigma)
    for at in range(last + 1, len(sizes)):
        limit = _TAIL * baskets[at - 1]
        baskets[at] = np.clip(baskets[at], limit / 3, limit)
        errors[at] = min(sigma, limit)
    scales = np.minimum(np.sqrt(bounds[:, None] / sizes), 1)
    mass = float(baskets @ sizes)
    kept = scales @ (baskets * sizes) / mass
    from_noise = np.linalg.norm((scales - kept[:, None]) * sizes * errors, axis=1) / mass
    return kept, np.hypot(_UNEVEN * (1 - kept), from_noise / kept)
