"""Saved shapes give new windows their numbers."""

import numpy as np
import pandas as pd
import pytest

import veilmine as vm
from tests.shapes.test_typical import bump, planted

PEAKS = {7: [9] * 20, 3: [9, 18] * 10, 12: [18, 18, 18, 9] * 5}


def meters(seed=0, start="2024-01-01"):
    times = pd.date_range(start, periods=20 * 24, freq="h")
    parts = (
        pd.DataFrame({"meter": meter, "time": times, "kwh": planted(peaks, seed + meter).ravel()})
        for meter, peaks in PEAKS.items()
    )
    return pd.concat(parts, ignore_index=True)


def reloaded(found, folder):
    found.save(folder / "shapes.json")
    return vm.load(folder / "shapes.json")


@pytest.mark.parametrize("normalize", ["window", "series", "global"])
def test_the_first_data_gets_the_shapes_and_scores_that_it_had(normalize, tmp_path):
    data = meters()
    data.loc[100:110, "kwh"] = 0
    found = vm.find_shapes(data, window="1d", series_id="meter", top=2, normalize=normalize)
    again = reloaded(found, tmp_path).apply(data, series_id="meter").to_pandas()
    had = found.to_pandas(rows="occurrences").merge(again, on=["series", "start", "time"])
    odd = found.to_pandas(rows="unusual").merge(again, on=["series", "start"])
    assert (len(again), len(had) + len(odd)) == (60, 60) and had["pattern"].equals(had["shape"])
    assert len(odd) and odd["score_x"].tolist() == pytest.approx(odd["score_y"].tolist())


def test_one_new_day_is_scored_by_the_first_data():
    found = vm.find_shapes(planted([9, 9, 18] * 20))
    (usual, odd) = (found.apply(bump(peak)[None]).to_pylist()[0] for peak in (18, 2))
    assert (usual["shape"], usual["start"]) == (2, 0) and usual["score"] < 3.5 < odd["score"]


@pytest.mark.parametrize("more", [{}, {"normalize": "global", "bounds": (0, 20)}])
def test_private_shapes_segment_new_series(more, tmp_path):
    found = vm.find_shapes(planted([9, 9, 18] * 100), epsilon=20, top=2, **more)
    shares = reloaded(found, tmp_path).apply(meters(), series_id="meter", shares=True)
    assert [list(row.values())[1:] for row in shares.to_pylist()] == [
        [20, 1, 0],
        [20, 0.5, 0.5],
        [20, 0.25, 0.75],
    ]


def test_a_result_lists_the_shares_of_its_own_series():
    found = vm.find_shapes(meters(), window="1d", series_id="meter", top=2)
    assert sorted(found.to_arrow(rows="shares")["shape_2"].to_pylist()) == [0, 0.5, 0.75]


def test_flat_windows_get_the_flat_shape_wherever_it_stands():
    days = planted([9] * 30)
    days[:20] = 1
    assert vm.find_shapes(days).apply(days[19:21])["shape"].to_pylist() == [1, 2]


def test_windows_of_another_size_are_refused():
    with pytest.raises(vm.InputError, match=r"1 x 24 readings.* 1 x 48"):
        vm.find_shapes(planted([9] * 20)).apply(np.ones((3, 48)))


@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
@pytest.mark.parametrize("ids", ["int32", "str", "category"])
def test_ids_and_times_join_to_their_frame(ids, zone, tmp_path):
    data = meters(start="2024-06-01").astype({"meter": ids})
    data["time"] = data["time"].dt.tz_localize(zone)
    found = vm.find_shapes(data, window="1d", series_id="meter", top=2)
    motifs = vm.find_motifs(data, window="1d", series_id="meter", word=2, top=1)
    for table in (
        found.apply(data, series_id="meter").to_pandas(),
        reloaded(found, tmp_path).to_pandas(rows="occurrences"),
        motifs.to_pandas(rows="occurrences"),
    ):
        joined = table.merge(data, left_on=["series", "time"], right_on=["meter", "time"])
        assert len(joined) == len(table) > 0 and table["time"].dtype == data["time"].dtype


@pytest.mark.parametrize("private", [{}, {"epsilon": 20, "privacy_unit": "window"}])
def test_new_data_is_read_as_the_first_was(private, tmp_path):
    data = meters().assign(volts=230.0)
    data["time"] = data["time"].dt.tz_localize("Asia/Tokyo").dt.tz_convert("UTC")
    reading = {"series_id": "meter", "value": "kwh", "timezone": "Asia/Tokyo"}
    found = reloaded(vm.find_shapes(data, window="1d", top=2, **reading, **private), tmp_path)
    assert len(told := found.apply(data, **reading)) == 60 and found.apply(data) == told
    one = data[data["meter"] == 7][["time", "kwh"]].rename(columns={"kwh": "use"})
    assert found.apply(one)["shape"].to_pylist() == told["shape"].to_pylist()[:20]


def test_files_that_name_their_readings_differently_lend_the_result_no_name(tmp_path):
    for meter, rows in meters().groupby("meter"):
        own = rows[["time", "kwh"]].rename(columns={"kwh": f"zone_{meter}"})
        own.to_csv(tmp_path / f"{meter}.csv", index=False)
    found = vm.find_shapes([tmp_path / "7.csv", tmp_path / "3.csv"], window="1d")
    assert found.value is None and len(found.apply(tmp_path / "12.csv")) == 20
    assert vm.find_shapes(tmp_path / "3.csv", window="1d").value == "zone_3"
