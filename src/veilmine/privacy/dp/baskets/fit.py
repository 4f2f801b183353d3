"""Weighted synthetic baskets whose supports are the measured ones. No real basket is looked at.

Items are drawn at random, more of them into some baskets than others. Patterns that chance would
hardly make are planted. The weights are then raked until every measured support is met, or, where
the measurements contradict each other, the least certain give way.
"""

import math
from functools import reduce
from operator import and_

import numpy as np

from veilmine._runtime.arrays import Flags, Floats, Indexes, starts_of
from veilmine.data.rows import SparseRows
from veilmine.density.fitted_baskets import TOTAL_WEIGHT, picked, rising
from veilmine.density.query.expansion import apportion
from veilmine.itemsets.prefixes.projection import Projection

# An itemset at the lowest support lies in about so many baskets.
_HOLDERS = 600
_FEWEST, _MOST, _MOST_ENTRIES = 1 << 15, 1 << 19, 1 << 23
_STEPS = 150
_OVER = 1.2  # An item is planted in at most so many times its own share of the baskets.
# A support gives way by this share of its deviation to spare its baskets a factor of e.
_SLACK = 0.3


def drawn(
    sets: Indexes, supports: Floats, lift: float, lowest: float, rng: np.random.Generator
) -> SparseRows:
    """Baskets with about these supports. `lift` is that of an ordinary pair of items.

    The `sets` begin with every item, in order.
    """
    width = int(np.count_nonzero((sets >= 0).sum(axis=1) == 1))
    count = _enough(supports, lowest)
    return _draw_baskets(sets, supports, width, count, 1 / (np.clip(lift, 1.01, 3) - 1), rng)


def redrawn(
    rows: SparseRows, chances: Floats, supports: Floats, lowest: float, rng: np.random.Generator
) -> SparseRows:
    """Enough of these baskets to fit the `supports`, drawn evenly by their `chances`."""
    count = _enough(supports, lowest)
    marks = (np.arange(count) + rng.random()) / count
    return rising(picked(rows, np.searchsorted(np.cumsum(chances)[:-1] / chances.sum(), marks)))


def raked(
    rows: SparseRows, sets: Indexes, supports: Floats, deviations: Floats
) -> tuple[SparseRows, Floats]:
    """The baskets, weighted to give the `sets` these supports where they agree; and theirs.

    A basket's weight has one factor for each itemset that it holds. The factors minimise the dual
    of the most even weights that meet the supports.
    """
    from scipy.optimize import minimize
    from scipy.sparse import csr_array

    holders = Projection.of_baskets(rows).holders(sets)
    baskets, starts = holders.pairs()[1], starts_of(holders.counts)
    held = csr_array((np.ones(len(baskets)), baskets, starts), (len(sets), len(rows)))
    slacks = _SLACK * deviations
    units = (supports + slacks) ** -0.5  # In these, every factor's curvature is about 1.

    def weights_of(logs: Floats) -> tuple[Floats, float]:
        scores = logs @ held
        weights = np.exp(scores - scores.max())
        return weights / weights.sum(), scores.max() + np.log(weights.sum())

    def dual(scaled: Floats) -> tuple[float, Floats]:
        weights, normaliser = weights_of(logs := scaled * units)
        loss = normaliser + logs @ (slacks * logs / 2 - supports)
        return float(loss), units * (held @ weights + slacks * logs - supports)

    limits = {"maxiter": _STEPS, "maxcor": 40, "ftol": 0}
    found = minimize(dual, np.zeros(len(sets)), jac=True, method="L-BFGS-B", options=limits)
    whole = apportion(weights_of(found.x * units)[0], TOTAL_WEIGHT)
    return rows.reweighted(whole), held @ whole / TOTAL_WEIGHT


def _enough(supports: Floats, lowest: float) -> int:
    return int(min(max(_HOLDERS / lowest, _FEWEST), _MOST, _MOST_ENTRIES / supports.sum()))


def _draw_baskets(
    sets: Indexes, supports: Floats, width: int, count: int, shape: float, rng: np.random.Generator
) -> SparseRows:
    """A basket's appetite has a gamma distribution of this `shape`, and a mean of 1."""
    planted = _planted(sets, supports, width, count, shape, rng)
    owners = [np.flatnonzero(_flags(bits, count)) if bits else np.arange(0) for bits in planted]
    items = [np.full(len(own), item) for item, own in enumerate(owners)]
    left = supports[:width] - np.array([len(own) for own in owners]) / count
    left = np.clip(left, supports[:width] / 4, 0.99)
    rates = np.minimum(shape * ((1 - left) ** (-1 / shape) - 1), 8)
    draws = np.maximum(np.rint(rates * count).astype(np.int64), 8)
    appetites = rng.gamma(shape, size=count)
    owners.append(rng.choice(count, draws.sum(), p=appetites / appetites.sum()))
    items.append(np.repeat(np.arange(width), draws))
    pairs = np.concatenate(owners), np.concatenate(items)
    return rising(SparseRows.of_pairs(*pairs, width, np.ones(count, np.int64)))


def _planted(
    sets: Indexes, supports: Floats, width: int, count: int, shape: float, rng: np.random.Generator
) -> list[int]:
    """For each item, the bits of the baskets in which it is planted with others, longest first.

    An item that has its share of baskets gets no more: the others then join it there. So the
    overlapping parts of a bundle, such as a panel of tests, come together in the same baskets.
    """
    planted, room, everywhere = [0] * width, supports[:width] * count, (1 << count) - 1
    for row, support in zip(sets[: width - 1 : -1].tolist(), supports[::-1].tolist(), strict=False):
        own = [item for item in row if item >= 0]
        ordered = sorted(supports[own].tolist())
        chance = math.prod(min(each * (1 + at / shape), 1) for at, each in enumerate(ordered))
        held = reduce(and_, (planted[item] for item in own))
        wanted = round((support - chance) * count) - held.bit_count()
        if wanted > max(2 * chance * count, held.bit_count() / 4):
            full = [planted[i] for i in own if planted[i].bit_count() + wanted > _OVER * room[i]]
            free = np.flatnonzero(_flags(reduce(and_, full, everywhere) ^ held, count))
            chosen = np.zeros(count, np.bool_)
            chosen[rng.choice(free, min(wanted, len(free)), replace=False)] = True
            bits = int.from_bytes(np.packbits(chosen, bitorder="little").tobytes(), "little")
            for item in own:
                planted[item] |= bits
    return planted


def _flags(bits: int, count: int) -> Flags:
    packed = np.frombuffer(bits.to_bytes(count // 8 + 1, "little"), np.uint8)
    return np.unpackbits(packed, count=count, bitorder="little").view(np.bool_)
