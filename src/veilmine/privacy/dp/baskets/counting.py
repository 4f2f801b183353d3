"""One round of noisy counts: choose the bound on a basket, count, and make up for the lost mass."""

from typing import NamedTuple

import numpy as np

from veilmine._runtime.arrays import Floats, Indexes
from veilmine.data.rows import SparseRows
from veilmine.privacy.dp.baskets.queries import SHORTEST, WHOLE, HeldHistogram, ItemsetCounts
from veilmine.privacy.dp.noisy_sums import NoisySum, NoisySums

_HISTOGRAM_SHARE = 0.15
_EDGES = np.unique(np.round(1.6 ** np.arange(30)))
_PERSON_EDGES = SHORTEST * 1.6 ** np.arange(42)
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
    by_person: bool = False,
) -> tuple[Counts, float]:
    """Spend a `share` on the `sets`, and return their counts and the bound that was used.

    Unless the `bound` is given, it is the one, up to `most`, that errs least on a `typical` count.
    Sets of mixed lengths need the counts that they are `believed` to have.
    """
    most = min(bound or most or len(sets), len(sets))
    chosen, kept, doubt = float(most), 1.0, 0.0
    if most < len(sets) or (bound is None and most > _FEW):
        edges = _PERSON_EDGES if by_person else _EDGES
        edges = edges[: np.searchsorted(edges, len(sets), side="right")]
        histogram = sums.measure(HeldHistogram(sets, edges), share * _HISTOGRAM_SHARE)
        share *= 1 - _HISTOGRAM_SHARE
        sizes = np.sqrt(edges * np.append(edges[1:] - (not by_person), len(sets)))
        bounds = np.geomspace(most if bound else edges[0], most, 120)
        bounds = np.unique(bounds if by_person else bounds.round())
        masses, doubts = _kept_mass(histogram, sizes, bounds, by_person)
        best = np.argmin(bounds * (sums.sigma(share) / masses) ** 2 + (doubts * typical) ** 2)
        chosen, kept, doubt = float(bounds[best]), float(masses[best]), float(doubts[best])
    noisy = sums.measure(ItemsetCounts(sets, chosen), share)
    # Longer itemsets lie in larger baskets: each item costs about the same share of a count.
    lengths = (sets >= 0).sum(axis=1)
    powers = lengths / np.average(lengths, weights=believed)
    scales = WHOLE * kept**powers
    return Counts(noisy.values / scales, noisy.sigma / scales, doubt * powers), chosen


def _kept_mass(
    histogram: NoisySum, sizes: Floats, bounds: Floats, by_person: bool
) -> tuple[Floats, Floats]:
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
    # A basket adds its squared length to the counts. What a person adds grows like that length if
    # people differ in how often they buy the same, and like its square if in how much they buy.
    least, masses, most = (sizes**power for power in ((0.5, 0.75, 1) if by_person else (1, 1, 1)))
    high, kept, low = (
        scales @ (baskets * each) / (baskets @ each) for each in (least, masses, most)
    )
    spread = np.linalg.norm((scales - kept[:, None]) * masses * errors, axis=1) / (baskets @ masses)
    return kept, np.sqrt(
        (_UNEVEN * (1 - kept)) ** 2 + (spread**2 + (high - low) ** 2 / 4) / kept**2
    )
