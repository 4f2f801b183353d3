"""Intervals of 95% for shares and lifts, and the p-value of a lift above 1, on arrays.

Sampling is treated exactly. Any further error comes as a covariance, is carried to a ratio by the
delta method, and is added in quadrature to each side of the interval that sampling gives. So an
interval holds its estimate and is never narrower than from sampling alone. An unknown covariance
is NaN, and so are the bounds and p-values that follow from it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from veilmine._runtime.arrays import Floats
from veilmine.density.uncertainty.fisher import fisher_p_values

Z = 1.959963984540054
_TAIL = 0.025
_TINY = 1e-100


class Interval(NamedTuple):
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class Figures:
    """The probabilities of groups of events, as `estimates[group, event]`, and their error.

    The last event of a group is its base: the others lie within it and are judged as shares of it.
    A group is (event, base), or for a rule (whole, antecedent, consequent, base).
    """

    estimates: Floats
    draws: Floats | float
    """The independent draws that fall in the base."""
    covariance: Floats | None = None
    """Beyond sampling, as `[group, event, event]`; None for exact counts."""
    by_chance: Floats | None = None
    """The covariance if a rule's sides were independent, which its test uses; NaN if unknown."""

    def support(self) -> Interval:
        """Of the first event, as a share of the base."""
        return self._share_of(-1)

    def confidence(self) -> Interval:
        """Of the whole, as a share of the antecedent."""
        return self._share_of(1)

    def lift(self) -> Interval:
        """Lift is a function of three independent shares, whose effects add in quadrature."""
        whole, left, right = self._shares()
        rest = np.maximum(1 - left, _TINY)
        inside = np.clip(whole / np.maximum(left, _TINY), 0, 1)
        outside = np.clip((right - whole) / rest, 0, 1)

        def lift_at(inside: Floats, outside: Floats, left: Floats) -> Floats:
            return inside / np.maximum(left * inside + (1 - left) * outside, _TINY)

        lift = whole / np.maximum(left * right, _TINY)
        moved = [
            *(lift_at(end, outside, left) for end in clopper_pearson(inside, left * self.draws)),
            *(lift_at(inside, end, left) for end in _wilson(outside, rest * self.draws)),
            *(lift_at(inside, outside, end) for end in _wilson(left, self.draws)),
        ]
        steps = np.array(moved) - lift
        left, right = np.maximum(left, _TINY**0.5), np.maximum(right, _TINY**0.5)
        extra = Z**2 * self._variance([1 / (left * right), -lift / left, -lift / right, lift])
        below = np.sqrt((np.minimum(steps, 0) ** 2).sum(axis=0) + extra)
        # A ratio errs further up than down, so that side is taken on a logarithmic scale.
        above = lift * np.expm1(np.minimum(np.sqrt(extra) / np.maximum(lift, _TINY), 100))
        sampled = (np.maximum(steps, 0) ** 2).sum(axis=0)
        high = lift + np.sqrt(sampled + np.maximum(above**2, extra))
        high = np.minimum(high, self._highest_lift())
        low = np.maximum(lift - below, 0) * ~(self._absent > _TAIL)
        if self.by_chance is not None:  # A lift that the test rules out lies outside.
            low = np.where((self.p_values() < _TAIL) & (lift > 1), np.maximum(low, 1), low)
        return Interval(low, np.maximum(high, lift + np.sqrt(sampled)))

    def p_values(self) -> Floats:
        """One-sided, for a lift above 1: Fisher's exact test, weakened by any further error."""
        whole, left, right = self._shares()
        cells = np.array([whole, left - whole, right - whole, 1 - left - right + whole])
        exact = fisher_p_values(np.rint(np.maximum(cells * self.draws, 0)).T)
        if self.covariance is None:
            return exact
        from scipy.special import ndtr, ndtri

        # The test is of confidence less the consequent's share, so that doubt about how common the
        # antecedent is does not count against the rule. Both it and its error are scaled by `left`.
        leverage = np.maximum(whole - left * right, _TINY)
        confidence = whole / np.maximum(left, _TINY)
        extra = self._variance([np.ones_like(whole), -confidence, -left, left * right])
        if self.by_chance is not None:
            slopes = [np.ones_like(whole), -right, -left, left * right]
            known = replace(self, covariance=self.by_chance)._variance(slopes)
            extra = np.where(np.isnan(known), extra, known)
        score = np.maximum(-ndtri(exact), _TINY)
        weakened: Floats = np.maximum(exact, ndtr(-((score**-2 + extra / leverage**2) ** -0.5)))
        return np.where(self._absent > _TAIL, np.maximum(weakened, self._absent), weakened)

    @cached_property
    def _absent(self) -> Floats:
        """The larger p-value of a rule's two sides holding in any row, by the further error.

        A side that may hold in no row at all leaves no lift to speak of.
        """
        if self.covariance is None:
            return np.zeros(len(self.estimates))
        from scipy.special import ndtr

        scores = self._shares()[1:] / np.sqrt(self._side_variances + _TINY)
        absent: Floats = ndtr(-scores.min(axis=0))
        return absent

    @cached_property
    def _side_variances(self) -> Floats:
        """Of the shares of the antecedent and the consequent, beyond sampling."""
        _, left, right = self._shares()
        none, one = np.zeros_like(left), np.ones_like(left)
        return np.array(
            [self._variance([none, one, none, -left]), self._variance([none, none, one, -right])]
        )

    def _highest_lift(self) -> Floats:
        """The lift of a rule whose rarer side implies the other, at that other's lower bound."""
        sides = self._shares()[1:]
        sampled = (sides - _wilson(sides, self.draws).low) ** 2
        least = sides - np.sqrt(sampled + Z**2 * self._side_variances)
        highest: Floats = 1 / np.maximum(least.max(axis=0), _TINY)
        return highest

    def _shares(self) -> Floats:
        shares: Floats = np.clip(self.estimates[:, :-1] / self._base[:, None], 0, 1).T
        return shares

    @property
    def _base(self) -> Floats:
        return np.maximum(self.estimates[:, -1], _TINY)

    def _share_of(self, event: int) -> Interval:
        part = np.maximum(self.estimates[:, event], _TINY)
        share, scale = np.clip(self.estimates[:, 0] / part, 0, 1), self._base / part
        slopes = np.zeros(self.estimates.shape[::-1])
        slopes[0], slopes[event] = scale, -share * scale
        low, high = clopper_pearson(share, self.draws / scale)
        if self.covariance is None:
            return Interval(low, high)
        extra = Z**2 * self._variance(list(slopes))
        return Interval(
            np.maximum(share - np.sqrt((share - low) ** 2 + extra), 0),
            np.minimum(share + np.sqrt((high - share) ** 2 + extra), 1),
        )

    def _variance(self, slopes: Sequence[Floats]) -> Floats:
        """Of a function with these slopes in the events, each taken as a share of the base."""
        if self.covariance is None:
            return np.zeros(len(self.estimates))
        gradient = np.array(slopes).T / self._base[:, None]
        variance: Floats = np.einsum("ge,gef,gf->g", gradient, self.covariance, gradient)
        return np.maximum(variance, 0)


def clopper_pearson(shares: Floats, draws: Floats | float) -> Interval:
    """The exact binomial interval for shares of so many draws, which need not be whole."""
    from scipy.special import betaincinv

    # Many patterns have the same counts, and the inverse is slow.
    pairs, places = np.unique(shares * draws + 1j * (1 - shares) * draws, return_inverse=True)
    hits, misses = pairs.real, pairs.imag
    low = np.where(hits > 1e-3, betaincinv(np.maximum(hits, 1e-3), misses + 1, _TAIL), 0)
    high = np.where(misses > 1e-3, betaincinv(hits + 1, np.maximum(misses, 1e-3), 1 - _TAIL), 1)
    return Interval(np.minimum(low[places], shares), np.maximum(high[places], shares))


def _wilson(shares: Floats, draws: Floats | float) -> Interval:
    """Wilson's interval with a continuity correction: near the exact one, and in closed form."""
    draws = np.maximum(draws, 1e-9)

    def end(sign: int) -> Floats:
        hits = np.clip(shares * draws + sign / 2, 0, draws)
        reach = Z * np.sqrt(hits * (1 - hits / draws) + Z**2 / 4)
        bound: Floats = np.clip((hits + Z**2 / 2 + sign * reach) / (draws + Z**2), 0, 1)
        return bound

    return Interval(end(-1), end(1))
