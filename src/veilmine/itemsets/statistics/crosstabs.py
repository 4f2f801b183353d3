"""Stratified two-by-two tables: Mantel and Haenszel's risk ratio, its interval, and their test."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilmine._runtime.arrays import Floats
from veilmine.density.uncertainty.intervals import Z

_TINY = 1e-100
# The upper 97.5% limit of a Poisson mean when no case was seen.
_UNSEEN_CASES = 3.689


@dataclass(frozen=True, eq=False)
class Crosstabs:
    """Independent draws as `counts[rule, stratum, event]`.

    The events are the exposed cases, the exposed, the cases, and all. Exposed rows are those that
    hold the antecedent, and cases those that hold the consequent.
    """

    counts: Floats
    covariance: Floats | None = None
    """Beyond sampling, as `[rule, stratum, event, event]`; NaN if it is unknown."""

    def risk_ratio(self) -> Floats:
        """The risk of the exposed over that of the others; NaN if no stratum has both."""
        above, below = self._sums
        with np.errstate(all="ignore"):
            return above / below

    def interval(self) -> tuple[Floats, Floats]:
        """The 95% interval of the ratio, by Greenland and Robins' variance of its logarithm."""
        hits, exposed, cases, rows = self._events
        above, below = self._sums
        terms = exposed * (rows - exposed) * cases - hits * (cases - hits) * rows
        sampled, share = (terms / rows**2).sum(axis=1), exposed.sum(axis=1) / rows.sum(axis=1)
        with np.errstate(all="ignore"):
            reach = np.exp(Z * np.sqrt(sampled / (above * below)))
            # With no case on one side there is no logarithm, but a bound on that side's cases.
            least, most = above / (_UNSEEN_CASES * share), _UNSEEN_CASES * (1 - share) / below
            low = np.where(below > 0, np.where(above > 0, above / below / reach, 0), least)
            high = np.where(above > 0, np.where(below > 0, above / below * reach, np.inf), most)
            if self.covariance is not None:
                low, high = self._fieller(sampled)
        unknown = np.isnan(self.risk_ratio())
        return np.where(unknown, np.nan, low), np.where(unknown, np.nan, high)

    def _fieller(self, sampled: Floats) -> tuple[Floats, Floats]:
        """The ratios r at which the numerator less r times the denominator is within its error.

        Unlike a logarithm, this holds where noise could take either of them to nothing.
        """
        above, below = self._sums
        one = np.ones(len(above))
        top, bottom = self._variance(one, 0 * one), self._variance(0 * one, one)
        mixed = self._variance(one, one) - top - bottom + sampled
        first, last = below**2 - Z**2 * bottom, above**2 - Z**2 * top
        half = above * below + Z**2 * mixed / 2
        far = half + np.sqrt(half**2 - first * last)
        return np.where(last <= 0, 0, last / far), np.where(first <= 0, np.inf, far / first)

    def p_values(self) -> Floats:
        """One-sided, for a ratio above 1: the test of Cochran, Mantel and Haenszel.

        Its normal tail is too thin for few cases. So a binomial tail with the same mean and
        variance stands in wherever that is the heavier.
        """
        from scipy.special import betainc, ndtr, ndtri

        hits, exposed, cases, rows = self._events
        means = exposed * cases / rows
        spreads = means * (rows - exposed) * (rows - cases) / (rows * np.maximum(rows - 1, 1))
        seen, mean, spread = (np.maximum(x.sum(axis=1), _TINY) for x in (hits, means, spreads))
        chance = np.clip(1 - spread / mean, 1e-9, 1)
        binomial = betainc(seen, np.maximum(mean / chance - seen, 0) + 1, chance)
        sampled: Floats = np.maximum(binomial, ndtr((mean + 0.5 - seen) / np.sqrt(spread)))
        if self.covariance is None:
            return sampled
        extra = self._variance(np.ones(len(seen)), np.ones(len(seen)))
        score, excess = np.maximum(-ndtri(sampled), _TINY), np.maximum(seen - mean, _TINY)
        weakened: Floats = np.maximum(sampled, ndtr(-((score**-2 + extra / excess**2) ** -0.5)))
        return weakened

    @cached_property
    def _events(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The four counts, each within those that hold it, which noisy ones need not be."""
        hits, exposed, cases, rows = np.moveaxis(self.counts, 2, 0)
        rows = np.maximum(rows, _TINY)
        exposed, cases = np.clip(exposed, 0, rows), np.clip(cases, 0, rows)
        hits = np.clip(hits, np.maximum(exposed + cases - rows, 0), np.minimum(exposed, cases))
        return hits, exposed, cases, rows

    @cached_property
    def _sums(self) -> tuple[Floats, Floats]:
        """The numerator and the denominator of the ratio."""
        hits, exposed, cases, rows = self._events
        share = exposed / rows
        return (hits * (1 - share)).sum(axis=1), ((cases - hits) * share).sum(axis=1)

    def _variance(self, above: Floats, below: Floats) -> Floats:
        """Beyond sampling, of `above` times the numerator less `below` times the denominator."""
        if self.covariance is None:
            return np.zeros(len(self.counts))
        hits, exposed, cases, rows = self._events
        share, own, rest = exposed / rows, hits / rows, (cases - hits) / rows
        slopes = above[:, None] * np.array([1 - share, -own, 0 * own, own * share])
        slopes -= below[:, None] * np.array([-share, rest, share, -rest * share])
        variance: Floats = np.einsum("ers,rsef,frs->r", slopes, self.covariance, slopes)
        return np.maximum(variance, 0)
