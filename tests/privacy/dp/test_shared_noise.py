from functools import reduce

import numpy as np
import pytest
from scipy.special import logsumexp

from veilmine.guarantee.budget import Budget, Cost
from veilmine.guarantee.provenance import Unit
from veilmine.privacy.dp.mechanisms import Spending
from veilmine.privacy.dp.shared_noise import SharedNoise, rho_of_sum


def spending_of(shared, epsilon=1):
    spending = Spending(Budget(epsilon), unit=Unit("row"), purpose="test")
    spending.shared = shared
    return spending


def divergence(scale, parts, shift, order):
    """Rényi's, between the sum and the sum moved by `shift`, from the law itself."""
    one = np.exp(-(np.arange(-60, 61, dtype=np.longdouble) ** 2) / (2 * scale**2))
    law = reduce(np.convolve, [one / one.sum()] * parts)
    logs = np.log(law[len(law) // 2 - 15 * parts : len(law) // 2 + 15 * parts]).astype(float)
    return logsumexp(order * logs[shift:] + (1 - order) * logs[:-shift]) / (order - 1)


@pytest.mark.filterwarnings("ignore:underflow")
@pytest.mark.parametrize("parts", [2, 3, 5])
@pytest.mark.parametrize("scale", [0.5, 0.7, 1.5])
@pytest.mark.parametrize("shifts", [[1], [2], [1, 1, 2]])
def test_the_bound_is_above_the_divergence_and_close_at_the_scales_in_use(parts, scale, shifts):
    rho = rho_of_sum(scale, parts, np.linalg.norm(shifts), len(shifts))
    for order in (1.1, 2, 4):
        real = sum(divergence(scale, parts, shift, order) for shift in shifts)
        assert real <= order * rho
        assert scale < 1.5 or real > 0.999 * order * rho


def test_a_sum_of_small_parts_costs_more_than_one_gaussian_of_its_variance():
    assert divergence(0.5, 2, 1, 1.5) > 1.01 * 1.5 / (2 * 2 * 0.5**2)
    with pytest.raises(ValueError, match="at least 1/2"):
        rho_of_sum(0.49, 2, 1, 1)


@pytest.mark.parametrize("sites", [3, 10, 128])
def test_parts_pay_for_the_longest_vector_at_any_scale(sites):
    shared = SharedNoise(sites, 1)
    for full in np.geomspace(1.51, 1e6, 300):
        assert rho_of_sum(shared.scale(full), shared.parts, 1, 2**24) <= 1 / (2 * full**2)


def test_the_sites_that_do_not_collude_add_up_to_the_full_noise():
    full, zeros = spending_of(None).sigma(3), np.zeros(4000, np.int64)
    parts = [spending_of(SharedNoise(4, 2)).gaussian(zeros, sensitivity=3) for _ in range(4)]
    assert 1 <= 2 * parts[0].sigma ** 2 / full**2 < 1.003
    # The variances are known to 2.2%, so chance fails these once in a billion runs.
    assert sum(part.counts for part in parts[2:]).var() == pytest.approx(full**2, rel=0.15)
    assert sum(part.counts for part in parts).var() == pytest.approx(2 * full**2, rel=0.15)


def test_the_bound_is_charged_and_stays_within_the_budget():
    spending, zeros = spending_of(SharedNoise(10, 1)), np.zeros(7, np.int64)
    sigmas = [spending.gaussian(zeros, sensitivity=1, share=0.25).sigma for _ in range(4)]
    assert spending.costs == [Cost(rho_of_sum(sigma, 9, 1, 7)) for sigma in sigmas]
    assert 0 <= spending.left < 0.003
    with pytest.raises(RuntimeError, match="more than its budget"):
        spending.gaussian(zeros, sensitivity=1, share=0.01)


def test_noise_too_small_to_share_is_added_in_full():
    shared, alone = spending_of(SharedNoise(10, 1), 20), spending_of(None, 20)
    sigmas = [each.gaussian(np.zeros(3, np.int64), sensitivity=1).sigma for each in (shared, alone)]
    assert sigmas[0] == sigmas[1] < 1
    assert shared.costs == alone.costs


@pytest.mark.parametrize("colluders", [0, 3])
def test_the_opener_always_counts_and_one_site_must_remain(colluders):
    with pytest.raises(ValueError, match="cannot withstand"):
        SharedNoise(3, colluders)
