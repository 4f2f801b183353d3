"""A density of a table under differential privacy."""

from veilmine.data.domain import Domain
from veilmine.data.rows import DenseRows
from veilmine.density.density import Density
from veilmine.density.learn.grow import grow
from veilmine.density.learn.local_counts import LocalCounts
from veilmine.density.learn.split import SplitRule
from veilmine.density.settings import Settings
from veilmine.privacy.dp.loglinear import Marginal

DRAWS = 1 << 20


def fit_chains(domain: Domain, rows: DenseRows, total: float, settings: Settings) -> Density:
    """Chains that follow particles closely. They see no data, so they cost no privacy."""
    rule = SplitRule(min_leaf=20, shrinkage=min(total / 1000, 0.5))
    draws = min(DRAWS, max(8 * len(rows), 1 << 17))
    return grow(domain, LocalCounts(rows), settings, rule=rule, rows=total, evidence=draws)


def largest_sigma(first: float, marginals: list[Marginal]) -> float:
    return max([first, *(float(each.sigma[0]) for each in marginals if each.columns[1:])])
