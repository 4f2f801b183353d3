import numpy as np
import pandas as pd
import pytest

import veilmine as vm


def test_auto_finds_a_day_under_a_wandering_level():
    times = pd.date_range("2024-01-01", periods=4800, freq="h")
    drift = np.random.default_rng(0).normal(size=len(times)).cumsum()
    found = vm.find_shapes(
        pd.Series(drift + 3 * np.sin(times.hour / 24 * 2 * np.pi), times), window="auto"
    )
    assert (found.parameters.window, found.parameters.step, found.windows) == ("1d", None, 200)


def test_auto_slides_without_a_calendar():
    found = vm.find_motifs(np.tile(np.arange(37.0) ** 2, 30), window="auto", word=4)
    assert (found.parameters.window, found.parameters.step) == (37, 1)


@pytest.mark.parametrize(("more", "why"), [({}, "no clear period"), ({"epsilon": 1}, "looked for")])
def test_auto_says_why_it_has_no_window(more, why):
    with pytest.raises(vm.InputError, match=why):
        vm.find_shapes(np.random.default_rng(0).normal(size=3000), window="auto", **more)


@pytest.mark.slow
def test_auto_on_a_transformer_and_a_heart(shared_data):
    oil = vm.find_shapes(shared_data / "series/ETTh1.csv.gz", value="OT", window="auto")
    heart = vm.find_shapes(shared_data / "series/chfdbchf15_1.csv.gz", window="auto")
    assert (oil.parameters.window, heart.parameters.window) == ("1d", 155)
    assert 2200 < heart.unusual[0].start < 2400
