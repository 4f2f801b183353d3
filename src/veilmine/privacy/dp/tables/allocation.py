"""Choosing the marginals that turn the most of an outcome's likely rules into significant ones.

A marginal of one or two columns gives a place of its own to each item that is still in doubt, and
pools the rest. The fewer places, the less noise. The budget flows to where a little more of it
raises the expected number of passed tests most. The choice looks at earlier answers alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine.density.uncertainty.noisy_marginals import Axis, Marginal
from veilmine.density.uncertainty.prospects import CLEAR, Excess, Prospects

PASSING_SCORE = 2.2
"""About the normal score that a test needs after the correction."""
LEAST_CHANCE = 0.15
SINGLE_WORTH = 4.0
"""A rule of one item is worth this many pairs to a reader."""
_SWEEPS = 12
_STEP = 1.5
_LEAST_PART = 0.003


@dataclass(eq=False)
class _Tables:
    """Marginals under consideration: their `columns[table, side]`, and their `parts` of the budget.

    `own[side, table, item]` tells whether the item has a place to itself.
    """

    columns: Ints
    own: Flags
    parts: Floats
    most: Ints
    """The places that each column can fill."""

    @property
    def sizes(self) -> Ints:
        sizes: Ints = np.maximum(np.minimum(self.own.sum(axis=2) + 1, self.most[self.columns.T]), 2)
        return sizes

    @property
    def precisions(self) -> Floats:
        """Of a cell's centred count, in budgets."""
        precisions: Floats = self.parts / (1 - 1 / self.sizes).prod(axis=0) ** 2
        return precisions

    def drop_weakest(self, side: int, worth: Floats, slopes: Floats) -> None:
        """Pool each table's least valuable item, if the others gain more by the lower noise."""
        own, size = self.own[side], self.sizes[side]
        worth, count = np.where(own, worth, np.inf), own.sum(axis=1)
        smaller = np.maximum(np.minimum(count, size), 2)
        saved = 2 * np.log((1 - 1 / size) / (1 - 1 / smaller)) * slopes
        dropped = np.flatnonzero((count > 1) & (worth.min(axis=1) <= saved + 1e-4))
        own[dropped, worth[dropped].argmin(axis=1)] = False

    def marginals(self, items: Ints, sizes: Sequence[int]) -> dict[Marginal, float]:
        def axis(column: int, own: Flags) -> Axis:
            codes = np.arange(sizes[column])
            places = np.where(np.isin(codes, items[own, 1]), codes, -1)
            return Axis.of(column, np.unique(places, return_inverse=True)[1], centred=True)

        return {
            tuple(map(axis, self.columns[at], self.own[:, at])): float(self.parts[at])
            for at in np.flatnonzero(self.parts > _LEAST_PART)
        }


def allocate(
    outcomes: Sequence[Prospects], sizes: Sequence[int], sigma: float
) -> dict[Marginal, float]:
    """Marginals to cross with the target, and their parts of a budget that buys noise `sigma`.

    There are none if more of it would decide hardly any test.
    """
    items, columns = outcomes[0].items, outcomes[0].items[:, 0]
    alone = _joined([each.alone for each in outcomes])
    single = np.tile(np.arange(len(items)), len(outcomes))
    within = [_joined([each.within[side] for each in outcomes]) for side in (0, 1)]
    frequent = np.concatenate([each.frequent for each in outcomes])
    chances = frequent.copy()
    for each in within:
        mean, variance = each.belief()
        chances *= ndtr((mean - CLEAR * np.sqrt(each.sampling)) / np.sqrt(variance))
    kept = chances > LEAST_CHANCE
    sides = np.concatenate([each.pairs for each in outcomes])[kept].T
    within, frequent = [each.at(kept) for each in within], frequent[kept]
    known = 1 / np.mean([each.item_noise for each in outcomes], axis=0)

    most, (used, of_item) = np.array(sizes), np.unique(columns, return_inverse=True)
    even = np.full(len(used), 0.2 / len(used))
    ones = _Tables(used[:, None], (columns == used[:, None])[None], even, most)
    used, table = np.unique(columns[sides.T], axis=0, return_inverse=True)
    even = np.full(len(used), 0.8 / max(len(used), 1))
    twos = _Tables(used, np.zeros((2, len(used), len(items)), np.bool_), even, most)
    twos.own[[[0], [1]], table, sides] = True

    def of_singles(gained: Floats) -> Floats:
        noise = 1 / (1 / alone.noise + gained[single] / _mixed(alone.risk))
        return SINGLE_WORTH * alone.chance_of_passing(noise, PASSING_SCORE)

    def of_pairs(gained: Floats, *of_sides: Floats) -> Floats:
        chances, means = frequent.copy(), 1 / twos.sizes[:, table]
        margins = 1 / (known[sides] + of_sides)
        for side, each in enumerate(within):
            fresh = 1 / (gained + 1e-30) + (means[1 - side] - each.share) ** 2 * margins[side]
            fresh += means[side] ** 2 * margins[1 - side]
            noise = 1 / (1 / each.noise + 1 / (fresh * _mixed(each.risk)))
            chances *= each.chance_of_passing(noise, PASSING_SCORE)
        return chances

    for _ in range(_SWEEPS):
        by_item = ones.precisions[of_item] * ones.own[0].any(axis=0) / sigma**2
        placed = twos.own[[[0], [1]], table, sides].all(axis=0)
        gained = [twos.precisions[table] * placed / sigma**2, *by_item[sides]]
        slope, *by_side = (_slope(of_pairs, gained, at) for at in range(3))
        worth = np.maximum(of_pairs(*gained) - of_pairs(0 * gained[0], *gained[1:]), slope)
        item_slopes = _totals(single, _slope(of_singles, [by_item], 0), len(items))
        item_slopes += _totals(sides.ravel(), np.ravel(by_side), len(items))
        slopes = _totals(of_item, item_slopes, len(ones.parts)), _totals(table, slope, len(used))
        if (total := sum(each.sum() for each in slopes)) < 0.1:
            return {}
        ones.drop_weakest(0, 2 * item_slopes, slopes[0])
        for side in (0, 1):
            by_place = np.zeros(twos.own.shape[1:])
            np.add.at(by_place, (table, sides[side]), worth)
            twos.drop_weakest(side, by_place, slopes[1])
        moved = [np.sqrt(t.parts * s / total) for t, s in zip((ones, twos), slopes, strict=True)]
        ones.parts, twos.parts = (each / sum(map(np.sum, moved)) for each in moved)
    return ones.marginals(items, sizes) | twos.marginals(items, sizes)


def _joined(parts: Sequence[Excess]) -> Excess:
    return Excess(*map(np.concatenate, zip(*parts, strict=True)))


def _totals(places: Ints, values: Floats, count: int) -> Floats:
    return np.bincount(places, values, count).astype(np.float64)


def _mixed(risk: Floats) -> Floats:
    """The variance of an excess, in that of a cell: it weighs the cases and the other rows."""
    return risk**2 + (1 - risk) ** 2


def _slope(value: Callable[..., Floats], precisions: Sequence[Floats], at: int) -> Floats:
    """How fast a value rises with the logarithm of one of the precisions."""
    more, less = (
        value(*precisions[:at], precisions[at] * step, *precisions[at + 1 :])
        for step in (_STEP, 1 / _STEP)
    )
    slope: Floats = np.maximum(more - less, 0) / (2 * np.log(_STEP))
    return slope
