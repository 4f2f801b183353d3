"""A density of a table under differential privacy."""

import numpy as np

from veilmine.data.domain import Domain
from veilmine.data.rows import DenseRows
from veilmine.density.density import Density
from veilmine.density.learn.grow import grow
from veilmine.density.learn.local_counts import LocalCounts
from veilmine.density.learn.split import SplitRule
from veilmine.density.query.expansion import apportion
from veilmine.density.settings import Settings
from veilmine.privacy.dp.curator import Curator, fitted_particles
from veilmine.privacy.dp.loglinear import Marginal
from veilmine.privacy.dp.pooled_codes import PooledCodes

MARGINS_SHARE = 0.1

DRAWS = 1 << 20


def private_table(curator: Curator, domain: Domain, settings: Settings) -> tuple[Density, float]:
    """The density, and the largest deviation of the noise on a measured count."""
    rng = np.random.default_rng([settings.seed, 8])
    noisy = curator.margins(MARGINS_SHARE if len(domain) > 1 else 1)
    counts = np.split(noisy.counts.astype(np.float64), domain.starts[1:-1])
    pools = [PooledCodes(own, noisy.sigma) for own in counts]
    margins = [pool.marginal(at) for at, pool in enumerate(pools)]
    pooled = curator.recoded([pool.lookup for pool in pools])
    particles = fitted_particles(pooled, margins, rng)
    drawn = np.repeat(particles.rows.codes, apportion(particles.weights, DRAWS), axis=1)
    codes = np.array([pool.restored(own, rng) for pool, own in zip(pools, drawn, strict=True)])
    rows = DenseRows(codes, domain.sizes, np.ones(DRAWS, np.int64)).project(range(len(domain)))
    sigma = largest_sigma(noisy.sigma, particles.marginals)
    return fit_chains(domain, rows, particles.total(), settings), sigma


def fit_chains(domain: Domain, rows: DenseRows, total: float, settings: Settings) -> Density:
    """Chains that follow particles closely. They see no data, so they cost no privacy."""
    rule = SplitRule(min_leaf=20, shrinkage=min(total / 1000, 0.5))
    draws = min(DRAWS, max(8 * len(rows), 1 << 17))
    return grow(domain, LocalCounts(rows), settings, rule=rule, rows=total, evidence=draws)


def largest_sigma(first: float, marginals: list[Marginal]) -> float:
    return max([first, *(float(each.sigma[0]) for each in marginals if each.columns[1:])])
