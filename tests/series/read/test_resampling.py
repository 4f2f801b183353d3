from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import veilmine as vm
from tests.series.private import bounded
from veilmine.motifs.parameters import MotifParameters
from veilmine.motifs.private import PrivateSearch
from veilmine.series.read import resampling
from veilmine.series.read.exact import read_series
from veilmine.series.read.series_options import SeriesOptions


def readings(count, every="1h"):
    times = pd.date_range("2024-01-01", periods=count, freq=every)
    return pd.Series(np.random.default_rng(0).random(count), times)


def read(data, chunk, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(resampling, "_CHUNK", chunk)
        [series] = read_series(data, SeriesOptions.of(**options), by_clock=True)
    times = series.timeline.at(np.arange(len(series))).wall
    return pd.Series(series.read(0, len(series)), times).dropna(), series.cleaning


def same(one, other):
    assert list(one.index) == list(other.index)
    assert one.to_numpy() == pytest.approx(other.to_numpy())


@given(st.sets(st.integers(0, 99), max_size=30), st.sampled_from([2, 7, 999]))
def test_resampling_equals_pandas(lost, chunk):
    data = readings(100, "15min")
    data = data.drop(data.index[list(lost)])
    same(read(data, chunk, resample="1h")[0], data.resample("1h").mean().dropna())


@given(*[st.sets(st.integers(0, 39), max_size=9)] * 2, st.sampled_from([1, 7, 999]))
def test_only_short_gaps_are_filled(lost, empty, chunk):
    whole = readings(40)
    whole.iloc[list(lost | empty)] = np.nan
    run = whole.isna().groupby(whole.notna().cumsum()).transform("sum")
    expected = whole.interpolate(limit_area="inside")[whole.notna() | (run <= 2)].dropna()
    found, cleaning = read(whole.drop(whole.index[list(lost)]), chunk, fill_gaps="2h")
    same(found, expected)
    assert cleaning["filled"] == len(expected) - whole.count()


def test_a_missing_hour_loses_a_day_unless_it_is_filled():
    data = readings(72).drop(pd.Timestamp("2024-01-02 05:00"))
    with pytest.warns(vm.VeilmineWarning):
        assert vm.find_motifs(data, window="1d", word=4).windows == 2
    with pytest.warns(vm.VeilmineWarning, match="Filled 1 missing reading in"):
        assert vm.find_motifs(data, window="1d", word=4, fill_gaps=1).windows == 3


def test_bare_readings_are_filled():
    [series] = read_series([1, None, 3, None, None, 6], SeriesOptions(fill_gaps=1), by_clock=False)
    assert series.read(0, 6) == pytest.approx([1, 2, 3, np.nan, np.nan, 6], nan_ok=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"resample": "15min"}, "invent"),
        ({"resample": 4}, "must be a duration"),
        ({"fill_gaps": -1}, "number of readings, such"),
        ({"resample": "2h", "time": False}, "needs timestamps"),
        ({"fill_gaps": 1, "epsilon": 1}, "another window"),
        ({"resample": "5h", "epsilon": 1}, "mix two windows"),
        ({"resample": "2h", "epsilon": 1, "window": 12}, "mix two windows"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(vm.InputError, match=message):
        vm.find_motifs(readings(72), word=4, normalize="window", **{"window": "1d", **options})


@pytest.mark.parametrize(("unit", "fill"), [("window", None), ("series", "3h")])
@given(st.dictionaries(st.integers(0, 1439), st.floats(), max_size=40))
def test_one_more_unit_leaves_the_other_words(unit, fill, added):
    search = PrivateSearch(MotifParameters(window="1d", word=3, normalize="window"), unit)
    options = SeriesOptions.of(series_id="meter", resample="6h", fill_gaps=fill)

    def words(frame):
        counts = bounded(search, frame, options).counts
        return Counter(dict(zip(counts.codes.tolist(), counts.counts.tolist(), strict=True)))

    base = readings(120).rename_axis("time").reset_index(name="kwh").assign(meter="a")
    base = base[base["time"].dt.day != 3]
    times = pd.Timestamp("2024-01-03") + pd.to_timedelta(list(added), "min")
    meter = "a" if unit == "window" else "b"
    more = pd.DataFrame({"time": times, "kwh": np.array([*added.values()], float), "meter": meter})
    before, after = words(base), words(pd.concat([base, more]) if added else base)
    assert before.total() == 4
    assert not before - after
    assert (after - before).total() <= 1
