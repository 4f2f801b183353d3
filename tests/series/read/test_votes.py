"""Meter exports give the same day with and without a budget, or a message that names the flag."""

import numpy as np
import pandas as pd
import pytest

import veilmine as vm
from veilmine.privacy.dp.ledger import Ledger
from veilmine.series.read.exact import read_series
from veilmine.series.read.series_options import SeriesOptions

TIMES = pd.date_range("2023-03-05", periods=12 * 24, freq="h")
HOUR = pd.Timedelta("1h")
RUNS = pytest.mark.parametrize(
    "run", [{}, {"epsilon": 3000, "bounds": (0, 3000)}], ids=["exact", "private"]
)


def export(folder, time=lambda t: f"{t:%Y-%m-%d %H:%M}", number=str, header="at", totals=False):
    """Three homes that peak at 07:00."""
    lines, random = [f"home;{header};wh"], np.random.default_rng(0)
    for home in "abc":
        use = 300 + 2000 * (TIMES.hour == 7) + random.integers(50, size=len(TIMES))
        readings = (9000 + np.cumsum(use) if totals else use).tolist()
        lines += [f"{home};{time(t)};{number(x)}" for t, x in zip(TIMES, readings, strict=True)]
    (folder / "export.csv").write_text("\n".join(lines), encoding="utf-8")
    return folder / "export.csv"


def grouped(number, decimals=0):
    return f"{number:,.{decimals}f}".translate(str.maketrans(",.", ".,"))


def shape(path, **options):
    found = vm.find_shapes(path, **{"window": "1d", "series_id": "home", "top": 1} | options)
    return np.array(found[0].shape)


READ = {
    "hours 1 to 24": {"header": "date;hour", "time": lambda t: f"{t:%Y-%m-%d};{t.hour + 1}"},
    "ends to 24:00": {"time": lambda t: f"{t:%d.%m.%Y} {t.hour + 1:02}:00"},
    "spans": {"time": lambda t: f"{t:%d.%m.%Y %H:%M} - {t + HOUR:%d.%m.%Y %H:%M} (CET)"},
    "ISO spans": {"time": lambda t: f"{t:%Y-%m-%dT%H:%MZ}/{t + HOUR:%Y-%m-%dT%H:%MZ}"},
    "spans of hours": {
        "header": "date;time",
        "time": lambda t: f"{t:%Y-%m-%d;%H:%M}-{t + HOUR:%H:%M}",
    },
    "some decimals": {"number": lambda x: grouped(x, decimals=int(x % 7 == 0))},
}


@RUNS
@pytest.mark.parametrize("written", READ)
def test_the_peak_stays_in_its_hour(written, run, tmp_path):
    day = shape(export(tmp_path, **READ[written]), **run)
    assert day.argmax() == 7 and day[7] == pytest.approx(2325, rel=0.1)


@pytest.mark.parametrize("run", [{}, {"epsilon": 3000}], ids=["exact", "private"])
def test_the_month_is_found_to_come_first(run, tmp_path):
    path = export(tmp_path, lambda t: f"{t:%m/%d/%Y %H:%M}")
    found = vm.find_motifs(path, window="1w", word=7, series_id="home", center=0, scale=1, **run)
    assert found.windows == 3


STOPPED = [
    ({"number": grouped}, "decimal=", {"decimal": ","}),
    ({"totals": True}, "cumulative=True", {"cumulative": True}),
    ({"number": "{} Wh".format}, "number", None),
    ({"time": lambda t: "noon", "header": "time"}, "time", None),
]


@RUNS
@pytest.mark.filterwarnings("ignore::veilmine.VeilmineWarning")
@pytest.mark.parametrize(("written", "named", "fix"), STOPPED)
def test_a_doubt_stops_the_run_and_keeps_the_budget(written, named, fix, run, tmp_path):
    path, ledger = (
        export(tmp_path, **written),
        Ledger.create(tmp_path / "l", epsilon=3500, delta=1e-6),
    )
    run = run | ({"ledger": tmp_path / "l"} if run else {})
    with pytest.raises(vm.InputError, match=named):
        shape(path, **run)
    assert len(ledger.describe()["charges"]) == bool(run)
    assert fix is None or shape(path, **run, **fix).argmax() == 7


def test_a_total_can_be_taken_as_it_is(tmp_path):
    assert shape(export(tmp_path, totals=True), cumulative=False).argmax() == 23


def test_a_reset_or_a_gap_in_a_total_is_no_reading():
    totals = pd.Series([5.0, 7, 1, 4, 9, 10], TIMES[[0, 1, 2, 3, 5, 6]])
    (series,) = read_series(totals, SeriesOptions(cumulative=True), by_clock=True)
    np.testing.assert_array_equal(series.read(0, 6), [np.nan, 2, np.nan, 3, np.nan, 1])


@pytest.mark.parametrize(
    ("written", "named"),
    [(READ["hours 1 to 24"], 'interval_end="1h"'), ({"totals": True}, "series")],
)
def test_no_vote_moves_readings_between_protected_windows(written, named, tmp_path):
    with pytest.raises(vm.InputError, match=named):
        shape(export(tmp_path, **written), epsilon=3000, privacy_unit="window")


def test_a_mark_that_comes_too_late_for_earlier_rows_is_refused(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "n;wh\n" + f"{'x' * 999};1.234\n" * 9000 + "2;1.234,5\n"
    )
    with pytest.raises(vm.InputError, match="decimal="):
        vm.find_motifs(path, value="wh", window=4, word=2)
