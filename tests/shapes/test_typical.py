import json

import numpy as np
import pandas as pd
import pytest

import veilmine as vm
from veilmine.shapes import survey

pytestmark = pytest.mark.filterwarnings("ignore::veilmine.VeilmineWarning")

HOURS = np.arange(24)


def bump(hour):
    return 10 + 8 * np.exp(-(((HOURS - hour) / 2) ** 2))


def planted(peaks, seed=0, noise=0.3):
    days = np.array([bump(peak) for peak in peaks])
    return days + np.random.default_rng(seed).normal(0, noise, days.shape)


def office(days=364, start="2024-01-01"):
    times = pd.date_range(start, periods=days * 24, freq="h")
    load = planted(np.where(times[::24].day_of_week < 5, 9, 18))
    return pd.DataFrame({"time": times, "load": load.ravel()})


def days_of(found):
    return [at.start // 24 for at in found]


def test_weekdays_and_weekends_are_told_apart_in_words_and_units():
    frame = office()
    found = vm.find_shapes(frame, window="1d")
    assert [p.when for p in found] == [
        "Monday to Friday, all year",
        "Saturday and Sunday, all year",
    ]
    assert sum(p.count for p in found) + len(found.unusual) == found.windows == 364
    assert found.coverage > 0.98
    for pattern in found:
        own = frame.load.to_numpy().reshape(-1, 24)[days_of(pattern.occurrences)]
        np.testing.assert_allclose(pattern.shape, own.mean(axis=0))
        np.testing.assert_allclose([pattern.low, pattern.high], np.quantile(own, [0.1, 0.9], 0))
        assert pattern.share == len(own) / 364


@pytest.mark.parametrize("kinds", [1, 2, 4, 7])
@pytest.mark.parametrize("days", [70, 700])
def test_the_number_of_shapes_is_chosen(kinds, days):
    peaks = 2 + 3 * (np.arange(days) % kinds)
    found = vm.find_shapes(planted(peaks).ravel(), window=24)
    assert sorted(np.argmax(p.form) for p in found) == sorted(set(peaks))


def test_noise_is_one_shape():
    assert len(vm.find_shapes(np.random.default_rng(0).normal(size=24 * 500), window=24)) == 1


@pytest.mark.parametrize("normalize", ["window", "series", "global"])
def test_unusual_windows_say_why_and_get_no_shape_of_their_own(normalize):
    days = planted([9, 18] * 50)
    days[10] += 9
    days[31] -= 7
    days[50] = bump(3)
    found = vm.find_shapes(days.ravel(), window=24, top=2, normalize=normalize)
    worst = found.unusual[:3]
    assert {at.start // 24: at.reason for at in worst} == {10: "high", 31: "low", 50: "form"}
    assert all(at.readings == tuple(days[at.start // 24]) for at in worst)
    assert sorted(np.argmax(p.form) for p in found) == [9, 18]
    scores = [at.score for at in found.unusual]
    assert scores == sorted(scores, reverse=True)


def test_a_level_is_judged_against_its_season_and_its_series():
    season = 30 * np.sin(np.arange(365) / 58)[:, None]
    large, small = planted([9] * 365) * 100, planted([9] * 365, seed=1) + season
    small[180] += 12
    found = vm.find_shapes({"large": large.ravel(), "small": small.ravel()}, window=24)
    assert found.unusual[0][:2] == ("small", 180 * 24)
    assert found.coverage > 0.95


def test_rare_flat_windows_are_unusual_and_common_ones_a_shape():
    days = planted([9] * 100)
    days[7] = 0.1
    rare = vm.find_shapes(days.ravel(), window=24)
    assert (rare.unusual[0].start, rare.unusual[0].reason) == (7 * 24, "flat")
    days[::4] = 0.1
    common = vm.find_shapes(days.ravel(), window=24, top=2)
    assert common[1].count == 26
    assert common[1].form == (0,) * 24
    assert common[1].shape == pytest.approx((0.1,) * 24)


@pytest.mark.parametrize("normalize", ["window", "series", "global"])
@pytest.mark.parametrize("days", [1, 2, 3, 30])
@pytest.mark.parametrize("day", [np.zeros(24), bump(9)], ids=["flat", "repeated"])
def test_equal_windows_are_one_shape(day, days, normalize):
    found = vm.find_shapes(np.tile(day, days), window=24, top=3, normalize=normalize)
    assert [p.count for p in found] == [days]
    assert "1 of the 3 shapes" in str(found)
    json.dumps(found.to_dict(), allow_nan=False)


def test_variables_make_one_joint_shape_whatever_their_units():
    frame = office(140).assign(heat=1e-4 * planted([3, 3, 15, 15] * 35).ravel())
    found = vm.find_shapes(frame, window="1d", value="Load,heat")
    assert (found.windows, len(found), found.variables) == (140, 4, ("Load", "heat"))
    peaks = {tuple(np.reshape(p.shape, (2, 24)).argmax(axis=1)) for p in found}
    assert peaks == {(9, 3), (9, 15), (18, 3), (18, 15)}


def test_a_sample_fits_the_forms_and_all_windows_are_counted(monkeypatch):
    monkeypatch.setattr(survey, "SAMPLED_WINDOWS", 200)
    days = planted([4] * 1500 + [12] * 1000 + [20] * 500)
    found = vm.find_shapes(days.ravel(), window=24)
    assert [p.share for p in found] == pytest.approx([1 / 2, 1 / 3, 1 / 6], abs=0.01)
    forms = (days - days.mean(1, keepdims=True)) / days.std(1, keepdims=True)
    errors = ((forms[:, None] - np.array([p.form for p in found])) ** 2).mean(2).min(1)
    assert found.explained == pytest.approx(1 - errors.mean() / forms.var(0).mean())
    assert vm.find_shapes(days.ravel(), window=24).to_dict() == found.to_dict()


def test_days_of_23_and_25_hours_keep_later_days_on_the_clock():
    times = pd.date_range("2024-01-01", "2024-12-31 23:00", freq="h", tz="Europe/Zurich")
    found = vm.find_shapes(pd.DataFrame({"time": times, "load": bump(9)[times.hour]}), window="1d")
    assert found.windows + found.skipped_windows == 366
    assert len(found) == 1
    assert {at.time[11:16] for at in found[0].occurrences} == {"00:00"}


def test_windows_with_missing_readings_are_skipped_and_max_windows_counts_the_rest():
    days = planted([9] * 20)
    days[2] = np.nan
    found = vm.find_shapes(days.ravel(), window=24, max_windows=5)
    assert days_of(found[0].occurrences) == [0, 1, 3, 4, 5]
    assert found.skipped_windows == 1


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.arange(10), {"window": 24}, "shorter than the window"),
        (np.arange(10), {"window": 1}, "no shape"),
        (np.full(48, np.nan), {"window": 24}, "No window is free"),
        (np.arange(48), {"window": 24, "top": 0}, "top="),
        (np.arange(48), {}, "Give window="),
        ({"a": office(9), "b": office(9)[::2]}, {"window": "1d"}, "24 readings.*12 in.*resample"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(vm.InputError, match=message):
        vm.find_shapes(data, **options)


def test_the_command_prints_and_saves_what_the_library_returns(veilmine, tmp_path):
    frame = office(70)
    frame.loc[frame.time.dt.day_of_year == 10, "load"] += 20
    frame.to_csv(tmp_path / "office.csv", index=False)
    found = vm.find_shapes("office.csv", window="1d")
    veilmine("shapes office.csv --window 1d -o shapes.json")
    assert json.loads((tmp_path / "shapes.json").read_text()) == found.to_dict()
    assert "Wed 2024-01-10" in str(found)
    assert "Monday to Friday" in found._repr_html_()
    for rows, size in [("curves", 48), ("unusual", 1), ("occurrences", 69)]:
        veilmine(f"shapes office.csv --window 1d --{rows} -o printed.csv")
        found.save("saved.csv", rows=rows)
        assert (tmp_path / "printed.csv").read_text() == (tmp_path / "saved.csv").read_text()
        assert len(found.to_pandas(rows=rows)) == size


def test_taxi_days(shared_data):
    path = shared_data / "series" / "nyc_taxi.csv.gz"
    found = vm.find_shapes(path, window="1d")
    worst = {at.time[5:10] for at in found.unusual[:12]}
    events = [{"11-02"}, {"11-27"}, {"12-25"}, {"01-01"}, {"01-26", "01-27"}]
    assert found.coverage >= 0.9
    assert sum(bool(days & worst) for days in events) >= 4
    told = [p.when.split(",")[0] for p in vm.find_shapes(path, window="1d", top=3)]
    assert told == ["Monday to Friday", "Saturday", "Sunday"]


def homes(count=40, days=40):
    """Noisy homes of any size, each with its own peak, but all with a good use at midday."""
    random = np.random.default_rng(0)
    usual = 1 + 3 * np.exp(-(((HOURS - random.uniform(0, 24, (count, 1, 1))) / 2) ** 2))
    sizes = random.lognormal(0, 0.5, (count, 1, 1))
    return usual * sizes * random.lognormal(0, 0.4, (count, days, 24))


def test_a_day_is_judged_against_its_own_home_and_an_empty_one_ranks_last():
    days = homes()
    days[0] *= 0.01
    days[0, 5] *= 50
    days[1, 6, 7:19] = 0
    days[2, 7] *= 0.3
    days[3] = 0
    found = vm.find_shapes(list(days.reshape(len(days), -1)), window=24)
    ranked = [(at.series, at.start // 24, at.reason) for at in found.unusual]
    assert set(ranked[:2]) == {("series 2", 6, "low"), ("series 3", 7, "low")}
    assert ("series 1", 5, "high") in ranked and len(ranked) < 16
    assert {"series 4": 40} in [shape.series for shape in found]


def test_a_rare_shape_is_not_unusual_in_its_series():
    found = vm.find_shapes(planted(([9] * 19 + [18]) * 10).ravel(), window=24, top=2)
    assert [shape.count for shape in found] == [190, 10]
