from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import veilmine as vm
from tests.guarantee.test_privacy import private as privacy


def found(meters=1, days=40):
    times = pd.date_range("2024-01-01", periods=24 * days, freq="h")
    values = np.sin(times.hour.to_numpy() / 4 + 2 * (times.day_of_week >= 5))[:, None]
    values = values + np.random.default_rng(0).normal(0, 0.05, (len(times), meters))
    values[100, 0] = 1e6
    names = [f"<b>${n}$" for n in range(meters)]
    return vm.find_shapes(pd.DataFrame(values, times, names), window="1d", top=2, wide=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("meters", "days", "row"), [(1, 40, "Jan"), (12, 900, "<b>$0$"), (25, 40, "0")]
)
def test_an_outlier_flattens_no_shape_and_the_calendar_fits(meters, days, row):
    figure = vm.plot_shapes(found(meters, days))
    assert all(axes.get_ylim()[1] < 2 for axes in figure.axes[:2])
    assert figure.axes[2].get_yticklabels()[0].get_text() == row
    assert figure.axes[3].get_ylim()[1] > 1e5


def test_a_private_shape_has_its_error_as_the_band():
    exact = found()
    shape = type(exact[0])(form=(-1.0, 1.0), count=9, share=1.0, form_error=1.0)
    private = replace(exact, patterns=(shape,), unusual=None, privacy=privacy())
    [axes] = vm.plot_shapes(private).axes
    assert axes.patches[0].get_xy()[:, 1].max() == pytest.approx(2.96, abs=1e-4)
    assert axes.get_title("left").endswith("deviations")
