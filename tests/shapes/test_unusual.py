import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from veilmine.shapes.unusual import NEIGHBOURS, _from_neighbours, _quantile

VALUES = st.lists(st.integers(-9, 9), min_size=1, max_size=90).map(lambda v: np.array(v, float))


@given(VALUES)
def test_the_sliding_median_equals_sorting_each_neighbourhood(values):
    size = min(2 * NEIGHBOURS + 1, len(values))
    firsts = np.clip(np.arange(len(values)) - NEIGHBOURS, 0, len(values) - size)
    medians = [np.sort(values[first : first + size])[size // 2] for first in firsts]
    assert _from_neighbours(values).tolist() == (values - medians).tolist()


@given(VALUES)
def test_selection_equals_sorting(values):
    shares = np.linspace(0, 1, len(values))
    assert [_quantile(values, share) for share in shares] == sorted(values)
