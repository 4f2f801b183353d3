import math
from types import SimpleNamespace

import numpy as np
import pytest

from veilmine.data.parts import LocalParts
from veilmine.data.sums import Bounded
from veilmine.errors import warn
from veilmine.guarantee.budget import Budget, opendp
from veilmine.guarantee.provenance import Unit
from veilmine.privacy.dp.mechanisms import Spending
from veilmine.privacy.dp.noisy_sums import LocalSums

pytestmark = pytest.mark.real_noise


@pytest.fixture(autouse=True)
def large_deltas(monkeypatch):
    monkeypatch.setattr("veilmine.guarantee.budget.MAX_DELTA", 1)


def thresholded(counts):
    spending = Spending(Budget(4, 0.05), unit=Unit("window"), purpose="test")
    keys = np.arange(len(counts))
    passed = spending.thresholded(keys, counts, most_keys=1, most_each=1, l2=1, share=1)
    return passed, spending.costs[0].delta


def test_noise_has_the_stated_scale_and_never_repeats():
    zeros = np.zeros(20_000, np.int64)
    first, second = (
        Spending(Budget(1), unit=Unit("row"), purpose="").gaussian(zeros, sensitivity=2)
        for _ in range(2)
    )
    # Each margin is ten deviations.
    assert first.counts.std() == pytest.approx(first.sigma, rel=0.05)
    assert abs(first.counts.mean()) < 0.07 * first.sigma
    assert abs(np.corrcoef(first.counts, second.counts)[0, 1]) < 0.07


def test_a_lone_count_is_released_no_more_often_than_the_charged_delta():
    trials = 20_000
    passed, delta = thresholded(np.ones(trials, np.int64))
    # Even at the full delta, chance would exceed this bound in fewer than one run of 100 million.
    assert len(passed.keys) <= trials * delta + 7 * math.sqrt(trials * delta)


def test_the_stated_threshold_is_the_least_count_released():
    passed, _ = thresholded(np.arange(1, 11).repeat(100))
    assert passed.counts.min() == passed.threshold


def test_the_threshold_is_the_least_whose_delta_opendp_finds_small_enough():
    spending = Spending(Budget(1), unit=Unit("row"), purpose="")
    none = np.zeros(0, np.int64)
    passed = spending.thresholded(none, none, most_keys=20, most_each=1, l2=20**0.5, share=0.1)
    dp, whole = opendp(), opendp().domains.atom_domain(T="i64")
    metric = dp.metrics.l02inf_distance(dp.metrics.absolute_distance(T="f64"))
    space = dp.domains.map_domain(whole, whole), metric
    lower, chosen = (
        dp.measurements.make_gaussian_threshold(*space, passed.sigma, at).map((20, 20**0.5, 1.0))[1]
        for at in (passed.threshold - 2, passed.threshold - 1)
    )
    assert chosen <= spending.costs[0].delta < lower


@pytest.mark.parametrize(("epsilon", "most_keys", "most_each"), [(1, 1000, 3), (60, 7, 1)])
def test_a_unit_with_many_lone_keys_shows_one_within_the_charged_delta(
    epsilon, most_keys, most_each
):
    """By the discrete Gaussian's own tail, also where its scale is below 1."""
    spending, none = Spending(Budget(epsilon), unit=Unit("row"), purpose=""), np.zeros(0, np.int64)
    passed = spending.thresholded(
        none, none, most_keys=most_keys, most_each=most_each, l2=most_each, share=1
    )
    noise = np.arange(-2000, 2001)
    chances = np.exp(-((noise / passed.sigma) ** 2) / 2)
    shown = chances[most_each + noise >= passed.threshold].sum() / chances.sum()
    assert 0 < most_keys * shown <= spending.costs[0].delta


@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
def test_nothing_that_scans_or_counts_rows_is_heard_in_a_private_run():
    def told(rows):
        warn("Row 7 is odd.")
        return rows

    parts = LocalParts(map(told, [Bounded(np.ones(3, np.int64))]))
    sums = LocalSums(parts, Spending(Budget(1), unit=Unit("row"), purpose=""))
    counted = sums.view(SimpleNamespace(apply=told)).measure(SimpleNamespace(total=told, norm=1), 1)
    assert len(counted.values) == 3
