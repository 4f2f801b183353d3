"""The particle fit against a naive twin that enumerates the whole table."""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize

from veilmine.privacy.dp.loglinear import _OWN_VARIANCE, PRIOR_DEVIATION, Marginal, Particles

SIZES = (2, 3, 4)
CELLS = list(product(*map(range, SIZES)))
# A loop of pairs has no closed form, and one pair is out of column order.
MEASURED = [(0,), (0, 1), (1, 2), (2, 0)]


def design(columns):
    """A row for each cell of the marginal, with a 1 for each cell of the table that it holds."""
    keys = product(*(range(SIZES[at]) for at in columns))
    return np.array([[tuple(c[at] for at in columns) == key for c in CELLS] for key in keys], float)


DESIGN = np.vstack([design(columns) for columns in MEASURED])


def table_of(particles):
    return np.bincount(particles.rows.cells((0, 1, 2)), particles.weights, len(CELLS))


def measured(seed, sigma):
    """Particles that know noisy marginals of a random table, and its independent columns."""
    rng = np.random.default_rng(seed)
    truth = 600 * rng.dirichlet(np.ones(len(CELLS)))
    margins = [design((at,)) @ truth for at in range(len(SIZES))]
    particles = Particles(margins, rng)
    for columns in MEASURED:
        exact = design(columns) @ truth
        particles.add(Marginal(columns, rng.normal(exact, sigma), np.full(len(exact), sigma)))
    particles.renew(20_000)
    return particles, np.einsum("i,j,k->ijk", *margins).ravel()


def naive_fit(start, marginals):
    """The most probable terms: Gaussian noise on each marginal, and a Gaussian prior on terms."""
    observed = np.concatenate([each.counts for each in marginals])
    variance = np.concatenate([each.sigma for each in marginals]) ** 2
    variance += _OWN_VARIANCE * np.maximum(DESIGN @ start, observed)

    def objective(terms):
        misfit = DESIGN @ (start * np.exp(terms @ DESIGN)) - observed
        return np.sum(misfit**2 / variance) / 2 + np.sum((terms / PRIOR_DEVIATION) ** 2) / 2

    return minimize(objective, np.zeros(len(observed)), method="BFGS").x


@pytest.mark.parametrize(("seed", "sigma"), [(0, 1.0), (1, 8.0), (2, 40.0)])
def test_the_fit_finds_the_minimum_of_the_objective(seed, sigma):
    particles, _ = measured(seed, sigma)
    start = table_of(particles)
    expected = start * np.exp(naive_fit(start, particles.marginals) @ DESIGN)
    particles.fit(300)
    assert table_of(particles) == pytest.approx(expected, rel=1e-3, abs=1e-3)
    assert np.abs(expected - start).sum() > 30


@pytest.mark.parametrize("seed", [0, 1])
def test_gibbs_draws_follow_the_exact_distribution(seed):
    particles, independent = measured(seed, 4.0)
    exact = independent * np.exp(naive_fit(table_of(particles), particles.marginals) @ DESIGN)
    exact /= exact.sum()
    particles.fit(300)
    # Every chain starts in one cell, so only the sweeps can reach the distribution.
    particles.weights = np.eye(len(particles.weights))[0]
    draws = 40_000
    particles.renew(draws, sweeps=30)
    drawn = table_of(particles) / particles.total()
    assert np.all(np.abs(drawn - exact) < 4.5 * np.sqrt(exact / draws))
    assert np.abs(exact - independent / independent.sum()).sum() > 0.2
