"""The same readings give the same series in every layout, with and without a budget."""

import numpy as np
import pandas as pd
import pytest

import veilmine as vm
from tests.series.private import read_private
from veilmine.series.read.exact import read_series
from veilmine.series.read.series_options import SeriesOptions

TIMES = pd.date_range("2024-03-14", periods=72, freq="h", name="time")
WIDE = pd.DataFrame(np.arange(144.0).reshape(2, 72).T + 0.5, TIMES, ["m1", "m2"])
HOURS = {
    "clocks": [f"{h:02}:00" for h in range(24)],
    "ends": [f"{h}:00" for h in range(1, 25)],
    "ends at 0:00": [f"{h % 24}:00" for h in range(1, 25)],
    "spans": [f"{h:02}:00-{h + 1:02}:00" for h in range(24)],
    "halves": [f"{(h - 1) % 12 + 1}:00 {'AP'[h // 12]}M" for h in range(24)],
    "h1": [f"h{h}" for h in range(1, 25)],
    "Hour_00": [f"Hour_{h:02}" for h in range(24)],
    "bare": [str(h) for h in range(1, 25)],
}
either = pytest.mark.parametrize("read", [read_series, read_private])


def check(read, data, names=("m1", "m2"), **options):
    series = read(data, SeriesOptions.of(**options), by_clock=True)
    assert [each.name for each in series] == list(names)
    for each, column in zip(series, WIDE, strict=False):
        assert each.read(0, 99).tolist() == WIDE[column].tolist()
        assert (each.timeline.at(np.arange(72)).wall == TIMES.to_numpy()).all()


@either
@pytest.mark.parametrize(
    "names", [("m1", "m2"), ("meter_a", "meter_b"), ("meter_1", "meter_2"), ("1001", "1002")]
)
def test_a_column_for_each_meter(read, names, tmp_path):
    WIDE.set_axis(names, axis=1).to_csv(tmp_path / "a.csv")
    check(read, tmp_path / "a.csv", names)


@either
def test_unlike_names_need_the_flag(read):
    frame = WIDE.set_axis(["load", "heat"], axis=1).assign(note="x")
    with pytest.raises(vm.InputError, match="add wide"):
        check(read, frame)
    check(read, frame, ("load", "heat"), wide=True)


@either
def test_a_meter_goes_on_in_the_next_file(read, tmp_path):
    WIDE[:30].to_csv(tmp_path / "a.csv")
    WIDE[30:].to_csv(tmp_path / "b.csv")
    check(read, [tmp_path / "a.csv", tmp_path / "b.csv"], wide=True)


@either
@pytest.mark.parametrize("hours", HOURS)
def test_a_row_for_each_meter_and_day(read, hours, tmp_path):
    days = pd.DataFrame(WIDE.to_numpy().T.reshape(6, 24), columns=HOURS[hours])
    days.insert(0, "Date", [*TIMES[::24].strftime("%Y-%m-%d")] * 2)
    days.insert(0, "Meter ID", ["m1"] * 3 + ["m2"] * 3)
    days.assign(total=1).to_csv(tmp_path / "a.csv", index=False)
    check(read, tmp_path / "a.csv")


def test_24_households_are_not_hours():
    frame = pd.DataFrame(np.ones((72, 24)), TIMES, HOURS["h1"])
    assert len(read_series(frame, SeriesOptions(), by_clock=True)) == 24
    with pytest.raises(vm.InputError, match="add wide"):
        read_private(frame, SeriesOptions(), by_clock=True)


@either
def test_an_index_of_times_and_meters(read):
    stacked = WIDE.stack()
    check(read, stacked)
    check(read, stacked.swaplevel().rename_axis(["meter", None]).to_frame("kwh"))
    check(read, WIDE.to_period("h").stack())
    check(read, pd.concat({"north": stacked}), ("north, m1", "north, m2"))


def test_row_numbers_in_an_index_are_no_meters():
    numbered = WIDE.reset_index().set_index("time", append=True)
    check(read_series, numbered, ["series"], value="m1")


@either
@pytest.mark.parametrize("digits", [10, 12, 14, 17, 20, 23])
def test_compact_timestamps(read, digits, tmp_path):
    stamps = [f"{time:%Y%m%d%H}".ljust(digits, "0") for time in TIMES]
    pd.DataFrame({"time": stamps, "v": WIDE["m1"].to_numpy()}).to_csv(tmp_path / "a", index=False)
    check(read, tmp_path / "a", ["a"])
    if digits < 19:
        frame = pd.DataFrame({"time": map(int, stamps), "v": WIDE["m1"].to_numpy()})
        check(read, frame, ["series"])
