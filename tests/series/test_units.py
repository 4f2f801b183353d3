"""Who a private run on series protects, unless it is told."""

import numpy as np
import pandas as pd
import pytest

import veilmine as vm

TIMES = pd.date_range("2024-01-01", periods=48, freq="h", name="time")
WIDE = pd.DataFrame(np.random.default_rng(0).random((48, 2)), TIMES, ["m1", "m2"])
LONG = WIDE.melt(ignore_index=False, var_name="home", value_name="kwh").reset_index()
ASKED = {"window": "1d", "normalize": "window", "epsilon": 1}
FINDERS = pytest.mark.parametrize("more", [{}, {"word": 4}], ids=["shapes", "motifs"])


def guarantee(data, more, **options):
    return (vm.find_motifs if more else vm.find_shapes)(data, **ASKED, **more, **options).guarantee


@FINDERS
@pytest.mark.parametrize(
    ("data", "options", "unit"),
    [
        (LONG, {"series_id": "home"}, "series"),
        (WIDE, {}, "series"),
        (WIDE.stack(), {}, "series"),
        (dict(WIDE.items()), {}, "series"),
        (WIDE["m1"], {}, "window"),
        (LONG, {"series_id": "home", "privacy_unit": "window"}, "window"),
    ],
)
def test_series_with_ids_are_protected_whole(data, options, unit, more):
    assert guarantee(data, more, **options)["unit"] == unit


@FINDERS
@pytest.mark.parametrize("data", [LONG, LONG.to_dict("records")], ids=["frame", "records"])
def test_a_column_that_may_name_people_needs_a_choice(data, more):
    with pytest.raises(vm.InputError, match=r"series_id=.*privacy_unit="):
        guarantee(data, more, value="kwh", time="time")


@pytest.mark.parametrize("unit", ["window", "series"])
def test_a_units_variables_are_hidden_together(unit):
    one, both = (
        guarantee(WIDE, {"word": 4}, value=value, privacy_unit=unit)["count_error"]
        for value in ("m1", "m1,m2")
    )
    assert both == pytest.approx(2 * one)


@FINDERS
@pytest.mark.parametrize("wide", [False, True])
def test_an_id_with_a_column_a_meter_must_name_its_variables(more, wide):
    with pytest.raises(vm.InputError, match="value="):
        guarantee(WIDE.reset_index().assign(home="a"), more, series_id="home", wide=wide)


@FINDERS
def test_files_by_day_are_not_taken_for_people(more, tmp_path):
    files = [tmp_path / "1.csv", tmp_path / "2.csv"]
    for day, file in enumerate(files, 1):
        LONG[LONG.time.dt.day == day].to_csv(file, index=False)
    with pytest.raises(vm.InputError, match=r"'home' may tell people apart"):
        guarantee(files, more, value="kwh")


def test_a_series_counts_no_more_variables_than_its_noise_is_for(tmp_path):
    """Two files spell its columns differently."""
    files, rows = [tmp_path / "1.csv", tmp_path / "2.csv"], WIDE.assign(home="a")
    rows.to_csv(files[0])
    rows.rename(columns={"m1": "M1", "m2": "M2"}).to_csv(files[1])
    asked = {"series_id": "home", "value": "m1,m2", "word": 2, "max_windows": 2}
    assert vm.find_motifs(files, **ASKED | {"epsilon": 1000}, **asked).windows <= 6
