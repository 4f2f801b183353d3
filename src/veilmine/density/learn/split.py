"""The split criterion of a tree: a G-test of significance, or the Hoeffding bound."""

import math
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

import numpy as np

from veilmine._runtime.arrays import Floats
from veilmine.data.domain import Domain
from veilmine.density.settings import Settings

MAX_SLOTS = 100
MAX_PREDICTORS = 32
CHANCE_SPLITS = 0.25
"""Under a corrected test, the most candidates of a node that are expected to pass by chance.

A split makes two nodes, so from a half upwards, splits on noise breed until the rows run out.
"""
_CANDIDATE_DIGITS = (MAX_PREDICTORS * MAX_SLOTS).bit_length() + 1

# MOA's defaults, as the original EDO used them.
HOEFFDING_GRACE = 200
HOEFFDING_DELTA = 1e-7
HOEFFDING_TIE = 0.05


@dataclass(frozen=True, kw_only=True)
class SplitRule:
    """The thresholds that a split must pass.

    A split tests one value against the rest, and the best has the largest G statistic.
    """

    hoeffding: bool = False
    """Split when the best column is clearly the best, instead of when it is better than none."""
    significance: float = 0.05
    corrected: bool = False
    """Lower the significance at a node that has many splits to choose from, after Bonferroni."""
    sufficient: float = math.inf
    """A G statistic that passes whatever its degrees of freedom, unless `noise` explains it."""
    noise: float = 0
    """The variance of the counts, as a share of what sampling so many rows would give."""
    min_leaf: float = 10
    """In rows."""
    min_gain: float = 5e-6
    """In nats a row of the whole table, so that trees stop growing however many rows there are."""
    max_leaves: int = 8192
    shrinkage: float = 1.0

    def limits(self, unit: float, total: float) -> Floats:
        """For the kernel: counts a row, the least leaf, Hoeffding's settings (or zeros), a table.

        The table starts with the length of its lines. Line `i` is for nodes with up to `2 ** i`
        candidates, and has the G, in counts, to pass for each number of degrees of freedom.
        """
        hoeffding = (HOEFFDING_GRACE, np.log(1 / HOEFFDING_DELTA), HOEFFDING_TIE)
        levels = np.full(_CANDIDATE_DIGITS, 1 if self.hoeffding else self.significance)
        if self.corrected:
            levels = np.minimum(levels, CHANCE_SPLITS / 2.0 ** np.arange(_CANDIDATE_DIGITS))
        critical = np.concatenate([_critical(level) for level in levels.tolist()])
        critical = np.clip(self.sufficient, critical * min(self.noise, 1), critical)
        least = np.maximum(critical * unit, 2 * self.min_gain * total)
        head = [unit, max(self.min_leaf * unit, 1), *(hoeffding if self.hoeffding else (0, 0, 0))]
        return np.concatenate([head, [MAX_SLOTS + 1], least])


_BASKET_RULE = SplitRule(significance=0.2, shrinkage=0.5)
"""Items depend weakly on very many others, and a stricter test underrates every large itemset."""


def is_wide(domain: Domain) -> bool:
    """Whether this is a table with more columns than one tree may use."""
    return not domain.baskets and len(domain) > MAX_PREDICTORS + 1


def rule_for(settings: Settings, domain: Domain, *, noise: float | None = None) -> SplitRule:
    """The rule that the settings ask for. `noise` is given if some rows are replayed.

    Rows replayed from a density hold little sampling noise to guard against, and each test of
    significance would strip more of what earlier ones let pass.
    """
    if settings.split == "hoeffding":
        return SplitRule(hoeffding=True)
    if domain.baskets:
        return _BASKET_RULE
    # In a narrow table chance splits soon run out of columns, and they keep weak dependence.
    wide = is_wide(domain)
    if noise is None:
        return SplitRule(corrected=wide)
    return SplitRule(corrected=wide, sufficient=2, noise=noise if wide else 0)


@cache
def _critical(significance: float) -> Floats:
    """Chi-square quantiles by Wilson and Hilferty's approximation, exact for one degree."""
    if significance >= 1:
        return np.zeros(MAX_SLOTS + 1)
    freedom = np.maximum(np.arange(MAX_SLOTS + 1), 1)
    z = NormalDist().inv_cdf(1 - significance)
    values: Floats = freedom * (1 - 2 / (9 * freedom) + z * np.sqrt(2 / (9 * freedom))) ** 3
    values[:2] = NormalDist().inv_cdf(1 - significance / 2) ** 2
    return values
