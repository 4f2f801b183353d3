"""Tests and intervals of rules whose counts hold much noise."""

import numpy as np
import pytest

from veilmine.density.uncertainty.intervals import Figures
from veilmine.itemsets.statistics.crosstabs import Crosstabs
from veilmine.itemsets.statistics.estimates import Estimates


def noisy(counts, sigmas, seed=0, runs=4000):
    drawn = counts + np.random.default_rng(seed).normal(0, sigmas, (runs, 4))
    return Crosstabs(drawn[:, None], np.tile(np.diag(np.square(sigmas)), (runs, 1, 1, 1)))


def test_cases_beyond_all_that_there_are_make_no_rule():
    # Among 1,000 rows with one item, 240 are cases. Noise gave 700 to those with a second item.
    shares, noise = np.array([[0.7, 0.8, 0.24, 1]]), np.diag([0.15, 0.05, 0.01, 0]) ** 2
    assert Figures(shares, 1000, noise[None]).p_values() < 0.01
    assert Estimates(Figures(shares, 1000, noise[None])).p_values(adjusted=False) > 0.3


@pytest.mark.parametrize(("others", "sigma"), [(24, 40), (400, 40), (400, 5)])
def test_a_noisy_risk_ratio_covers_and_its_lower_bound_stays_useful(others, sigma):
    rng = np.random.default_rng(1)
    hits, rest = rng.binomial(1200, 0.5, 4000), rng.binomial(4800, others / 4800, 4000)
    counts = np.column_stack(np.broadcast_arrays(hits, 1200, hits + rest, 6000))
    low, high = noisy(counts, [sigma, sigma, sigma, 0]).interval()
    ratio = 0.5 / (others / 4800)
    assert 0.935 < np.mean((low < ratio) & (ratio < high)) < 0.985
    assert low.min() > 2


def test_without_noise_the_two_intervals_of_a_risk_ratio_agree():
    counts = np.array([[[150.0, 1000, 450, 5000]]])
    exact, quiet = Crosstabs(counts), Crosstabs(counts, np.zeros((1, 1, 4, 4)))
    assert np.ravel(quiet.interval()) == pytest.approx(np.ravel(exact.interval()), rel=1e-3)
    assert np.isnan(Crosstabs(counts, np.full((1, 1, 4, 4), np.nan)).interval()).all()
