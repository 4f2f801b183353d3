import numpy as np
import pytest
from scipy import stats

from veilmine.density.uncertainty.fisher import fisher_p_values
from veilmine.density.uncertainty.intervals import Figures


def figures(tables, covariance=None):
    both, left, right, neither = np.array(tables, float).T
    rows = both + left + right + neither
    counts = np.column_stack([both, both + left, both + right, rows])
    return Figures(counts / rows[:, None], rows, covariance)


TABLES = [
    (1, 0, 0, 0),
    (5, 0, 0, 5),
    (0, 4, 7, 9),
    (3, 9, 0, 40),
    (12, 30, 25, 900),
    (2, 300, 250, 900),
    (900, 20, 30, 50_000),
    (251_000, 250_000, 250_000, 250_000),
]


def test_exact_intervals_and_p_values_agree_with_scipy():
    found = figures(TABLES)
    supports, confidences = np.transpose(found.support()), np.transpose(found.confidence())
    for at, (a, b, c, d) in enumerate(TABLES):
        for bounds, rows in ((supports[at], a + b + c + d), (confidences[at], a + b)):
            expected = stats.binomtest(a, rows).proportion_ci()
            assert bounds == pytest.approx([expected.low, expected.high], abs=1e-9)
        expected = stats.fisher_exact([[a, b], [c, d]], alternative="greater").pvalue
        assert found.p_values()[at] == pytest.approx(expected, rel=1e-6, abs=1e-300)


def test_fishers_test_agrees_with_the_hypergeometric_law_on_all_small_tables():
    tables = np.indices((6,) * 4).reshape(4, -1).T[1:]
    a, b, c, _ = tables.T
    expected = stats.hypergeom.sf(a - 1, tables.sum(axis=1), a + b, a + c)
    assert fisher_p_values(tables) == pytest.approx(expected)


@pytest.mark.parametrize(
    "cells", [(0.004, 0.016, 0.05, 0.93), (0.3, 0.2, 0.1, 0.4), (0.03, 0.001, 0.001, 0.968)]
)
def test_the_interval_of_lift_covers_and_is_not_far_too_wide(cells):
    found = figures(np.random.default_rng(0).multinomial(1000, cells, 2000))
    whole, left, right, _ = found.estimates.T
    true = cells[0] / (cells[0] + cells[1]) / (cells[0] + cells[2])
    low, high = found.lift()
    assert np.mean((low <= true) & (true <= high)) >= 0.94
    assert np.median(high - low) / 2 < 1.6 * np.quantile(abs(whole / left / right - true), 0.95)


def test_further_error_only_widens_intervals_and_weakens_tests():
    noise = np.tile(np.diag([1e-4, 1e-4, 1e-4, 0]), (len(TABLES), 1, 1))
    exact, noisy = figures(TABLES), figures(TABLES, noise)
    whole, left, right, _ = exact.estimates.T
    values = {"support": whole, "confidence": whole / left, "lift": whole / left / right}
    for name, value in values.items():
        (low, high), (lower, higher) = getattr(exact, name)(), getattr(noisy, name)()
        assert np.all(np.diff([0 * low, lower, low, value, high, higher], axis=0) >= -1e-12)
        assert name == "lift" or higher.max() <= 1
    assert np.all(noisy.p_values() >= exact.p_values())


def test_noise_of_a_known_size_is_covered_and_rarely_significant():
    rng, runs, deviation = np.random.default_rng(0), 4000, 0.004
    exact = figures(rng.multinomial(20_000, [0.06, 0.14, 0.24, 0.56], runs))
    scale = np.array([deviation] * 3 + [0])
    estimates = exact.estimates + rng.normal(size=(runs, 4)) * scale
    noisy = Figures(estimates, exact.draws, np.tile(np.diag(scale**2), (runs, 1, 1)))
    for (low, high), true in (noisy.support(), 0.06), (noisy.confidence(), 0.3), (noisy.lift(), 1):
        assert 0.93 < np.mean((low <= true) & (true <= high)) < 0.97
    assert 0.03 < np.mean(noisy.p_values() < 0.05) < 0.065


def test_an_unknown_error_gives_no_bounds_and_no_p_value():
    unknown = figures(TABLES, np.full((len(TABLES), 4, 4), np.nan))
    found = [*unknown.support(), *unknown.confidence(), *unknown.lift(), unknown.p_values()]
    assert np.isnan(found).all()


def test_a_rule_whose_antecedent_may_not_exist_is_not_significant():
    # The error leaves the confidence at 0.9 whatever the antecedent's support is.
    along = np.outer([0.9, 1, 0, 0], [0.9, 1, 0, 0])
    estimates = np.array([[0.027, 0.03, 0.2, 1]] * 2)
    figures = Figures(estimates, 1e4, np.array([along * 1e-6, along * 1e-3]))
    sure, unsure = figures.p_values()
    assert sure < 1e-9 and unsure > 0.1
    assert figures.lift().low[0] > 4 and figures.lift().low[1] == 0


def test_a_lift_that_noise_all_but_hides_may_be_as_high_as_its_sides_allow():
    noise = np.diag([0.009**2, 0.003**2, 0.003**2, 0])
    found = Figures(np.array([[0.0225, 0.05, 0.05, 1]]), 5000, noise[None])
    assert 20 < found.lift().high[0] < 25
