"""Files as users save them give the same readings under a private run, without flags."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import veilmine as vm
from tests.series.private import read_private
from veilmine.series.read.series_options import SeriesOptions

FIVE = int(np.datetime64("2023-12-31T05:00", "us").astype(np.int64))


def read(data, by_clock=True, **flags):
    (series,) = read_private(data, SeriesOptions.of(**flags), by_clock=by_clock)
    times = series.timeline.times[:].tolist() if series.timeline else None
    return times, series.values[:].tolist()


def saved(folder, text):
    (folder / "a.csv").write_text(text, encoding="utf-8")
    return folder / "a.csv"


@pytest.mark.parametrize(
    "text",
    [
        "time,kwh\n2023-12-31 05:00,1.234\n",
        "Zeit;Verbrauch\n31.12.2023 05:00;1,234\n",
        "Meter export\n\ntime,meter,kwh,note\n2023-12-31T05,a,1.234,\n",
        "ts,v\n1703998800,1.234\n",
        "epoch\tv\n1703998800000\t1.234\n",
        "time,v\n2023-12-31T05:00:00+01:00,1.234\n",
        "Date,Time,kW\n2023-12-31,05:00:00,1.234\n",
        "Date,Hour,kW\n31 Dec 2023,5,1.234\n",
        "date,hour,kW\n2023-12-31 05:00,5,1.234\n",
        "day,time,value\nSun,2023-12-31 05:00,1.234\n",
        "date,response_time\n2023-12-31 05:00,1.234\n",
        "kwh,readAt\n1.234,2023123105\n",
        "time,v\n20231231050000000000,1.234\n",
        "date,v\n45291.2083333333,1.234\n",
        ",v\n2023-12-31 05:00,1.234\n",
    ],
)
def test_a_layout_is_known_by_its_header(text, tmp_path):
    assert read(saved(tmp_path, text)) == ([FIVE], [1.234])


def test_times_and_readings_need_no_header(tmp_path):
    path = saved(tmp_path, "2023-12-31 05:00,1.5\n")
    assert read(path) == read(path, by_clock=False) == ([FIVE], [1.5])


def test_bare_readings_keep_their_places(tmp_path):
    _, values = read(saved(tmp_path, "# kW\n1\n\n1,2,3\noops\n 2.5\n"), by_clock=False)
    np.testing.assert_array_equal(values, [1, np.nan, np.nan, np.nan, 2.5])


def test_types_tell_the_columns_of_a_frame(tmp_path):
    frame = pd.DataFrame({"a": ["x"], "b": [1.5], "c": pd.to_datetime([FIVE], unit="us")})
    frame.to_parquet(tmp_path / "a.parquet")
    for data in (frame, pl.from_pandas(frame), tmp_path / "a.parquet", frame.set_index("c")["b"]):
        assert read(data) == ([FIVE], [1.5])


def test_dicts_of_columns_are_read_from_an_iterator_and_refused_in_a_list():
    part = {"time": ["2023-12-31 05:00"], "value": [1.0]}
    assert read(iter([part])) == ([FIVE], [1.0])
    with pytest.raises(vm.InputError, match="dicts of columns"):
        read([part])


@pytest.mark.parametrize("rows", ["", "2023-12-31 05:00,1,x\n"])
def test_a_header_that_leaves_doubt_is_refused_whatever_the_rows(rows, tmp_path):
    with pytest.raises(vm.InputError, match="value="):
        read(saved(tmp_path, f"time,left,right\n{rows}"))


def test_an_empty_file_among_others_is_no_error(tmp_path):
    (tmp_path / "0.csv").touch()
    assert read([tmp_path / "0.csv", saved(tmp_path, "ts,v\n1703998800,2\n")]) == ([FIVE], [2])
