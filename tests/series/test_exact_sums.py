import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import veilmine as vm
from veilmine.errors import InputError
from veilmine.series.exact_sums import Moments, measure
from veilmine.series.read.readings import Series

readings = st.lists(st.floats(-1e150, 1e150) | st.sampled_from([math.nan, math.inf, -math.inf]))


def measured(values):
    return measure(Series("x", np.array(values, float)).read(0, len(values)))


def exact(values):
    finite = [int(Fraction(value) * 2**1074) for value in values if math.isfinite(value)]
    return Moments(len(finite), sum(finite), sum(value * value for value in finite))


@given(readings)
def test_sums_and_range_are_exact(values):
    finite = list(filter(math.isfinite, values))
    extremes = min(finite, default=math.inf), max(finite, default=-math.inf)
    assert measured(values) == (exact(values), *extremes)


@pytest.mark.parametrize("spread", [0, 10, 140])
def test_long_runs_of_mixed_sizes_are_exact(spread):
    chance = np.random.default_rng(spread)
    values = chance.normal(size=5000) * 10.0 ** chance.integers(-spread, spread + 1, 5000)
    values[1000:3100] = np.nextafter(2.0, 0)  # The largest digits, in whole blocks.
    assert measured(values)[0] == exact(values)


@given(readings, readings)
def test_parts_add_up_to_the_pooled_moments(one, other):
    assert measured(one)[0] + measured(other)[0] == measured(other + one)[0]


def test_a_large_offset_costs_no_precision():
    assert measured([1e15 + 1, 1e15 + 3])[0].scaling() == (1e15 + 2, 1.0)


def test_a_reading_past_the_limit_is_refused():
    with pytest.raises(InputError, match=r"1e\+300, past the limit"):
        vm.find_motifs([1.0, 1e300], window=2, word=2)
