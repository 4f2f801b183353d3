import numpy as np
import pytest

from tests.series.naive import segment_means
from veilmine.motifs.words import sax
from veilmine.series.parameters import Scaling
from veilmine.series.read.readings import Series


def encode(values, starts, window, word, alphabet, scaling):
    values = Series("x", np.array(values, float)).read(0, len(values))
    return sax.encode(values, np.array(starts), window, word, alphabet, scaling).codes.tolist()


@pytest.mark.parametrize(
    ("values", "means"),
    [
        ([1, 2, 3, 5, 3, 4], [1.5, 4.0, 3.5]),  # The paper's Example 1,
        ([8, 9, 5, 6, 7, 2], [8.5, 5.5, 4.5]),  # in two windows.
        ([1, 2, 3, 4, 5], [1.8, 4.2]),
    ],
)
def test_segment_means(values, means):
    assert [float(mean) for mean in segment_means(values, len(means))] == means
    for place, mean in enumerate(means):
        # With two letters, the only breakpoint is the center: it pins the mean from both sides.
        on, below = (
            encode(values, [0], len(values), len(means), 2, Scaling(center, 1.0))[0]
            for center in (mean, mean - 1e-8)
        )
        bit = len(means) - 1 - place
        assert (on >> bit & 1, below >> bit & 1) == (0, 1)


def test_a_mean_of_zero_takes_b():
    assert encode([0.1, 0.2, -0.3], [0], 3, 1, 4, Scaling(0.0, 1.0)) == [1]


@pytest.mark.parametrize("values", [[0.1, 0.1, 0.1], [0.3, 0.1 + 0.2, 0.3], [0, 0, 0]])
def test_a_flat_window_has_no_word(values):
    assert encode(values, [0], 3, 3, 4, None) == [sax.FLAT]


@pytest.mark.parametrize("window", [50, 5000])
def test_sliding_sums_are_not_spoiled_by_a_spike_or_an_offset(window):
    values = 1e6 + np.random.default_rng(1).normal(size=16_000).cumsum() / 100
    values[[100, 7000]] = 1e15, np.nan
    starts = np.arange(len(values) - window + 1)
    sliding = encode(values, starts, window, 7, 5, None)
    assert sliding[::37] == [encode(values, [at], window, 7, 5, None)[0] for at in starts[::37]]
