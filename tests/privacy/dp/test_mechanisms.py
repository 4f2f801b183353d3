import math

import numpy as np

from veilmine.privacy.dp.budget import Budget
from veilmine.privacy.dp.mechanisms import Spending


def thresholded(counts):
    spending = Spending(Budget(4, 0.05), unit="window", purpose="test", thresholds=True)
    keys = np.arange(len(counts))
    passed = spending.thresholded(keys, counts, most_keys=1, most_each=1, l2=1, share=1)
    return passed, spending.costs[0].delta


def test_a_lone_count_is_released_no_more_often_than_the_charged_delta():
    trials = 20_000
    passed, delta = thresholded(np.ones(trials, np.int64))
    # About 17 are allowed for; OpenDP's own threshold lets about 90 through. Even at the full
    # delta, chance would exceed this bound in fewer than one run of 100 million.
    assert len(passed.keys) <= trials * delta + 7 * math.sqrt(trials * delta) < 50


def test_the_stated_threshold_is_the_least_count_released():
    passed, _ = thresholded(np.arange(1, 11).repeat(100))
    assert passed.counts.min() == passed.threshold
