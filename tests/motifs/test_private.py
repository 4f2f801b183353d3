import json
import shutil
import warnings
from collections import Counter
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import veilmine as vm
from tests.series.naive import words_in
from tests.series.private import bounded
from veilmine.cli.main import run
from veilmine.guarantee.budget import Budget
from veilmine.guarantee.provenance import Unit
from veilmine.motifs.parameters import MotifParameters
from veilmine.motifs.private import PrivateSearch, UnitWords, WordVector
from veilmine.motifs.words.word_counts import WordCounts
from veilmine.privacy.dp.ledger import Ledger
from veilmine.privacy.dp.mechanisms import Noisy, Spending
from veilmine.privacy.dp.noisy_sums import LocalSums
from veilmine.series import grid
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.units import UNITS

MONDAY = np.datetime64("2024-01-01T00:00", "us")
HOUR = np.timedelta64(3600, "s")
UP, DOWN = [1.0, 2.0, 3.0, 4.0], [4.0, 3.0, 2.0, 1.0]
SHAPES = {"window": 4, "word": 4, "normalize": "window"}
DAYS = ["--window", "1d", "--word", "4", "--normalize", "window", "--epsilon", "1"]
DAYS += ["--privacy-unit", "window"]

readings = st.lists(st.sampled_from([-1.0, 0.0, 1.0, 1.0, 2.0]), min_size=12, max_size=60)
scalings = st.sampled_from([{"normalize": "window"}, {"center": 0.5, "scale": 1.0}])


def counted(search, data, **reading):
    words = bounded(search, data, SeriesOptions.of(**reading)).counts
    return Counter(dict(zip(words.codes.tolist(), words.counts.tolist(), strict=True)))


def assert_bounded(search, one, other):
    moves = np.array([one[code] - other[code] for code in one | other] or [0])
    bound = search.sensitivity
    assert np.count_nonzero(moves) <= bound.words and np.abs(moves).max() <= bound.each
    assert abs(moves.sum()) <= bound.total and np.linalg.norm(moves) <= bound.l2 + 1e-12


def write_days(path, shapes, spelling="%Y-%m-%d %H:%M"):
    lines = [
        f"{datetime(2024, 1, 1) + timedelta(hours=6 * n):{spelling}},meter-x,{value}"
        for n, value in enumerate(value for shape in shapes for value in shape)
    ]
    path.write_text("\n".join(["time,meter,kwh", *lines, ""]))
    return str(path)


@settings(max_examples=150)
@given(readings, st.integers(2, 6), st.integers(1, 7), st.integers(0, 3), scalings)
@pytest.mark.slow
def test_blanking_any_window_moves_counts_within_the_bound(values, window, step, offset, scaling):
    asked = MotifParameters(window=window, word=2, alphabet=2, step=step, offset=offset, **scaling)
    search = PrivateSearch(asked)
    whole = counted(search, values)
    for start in range(offset, len(values) - window + 1, step):
        without = np.array(values)
        without[start : start + window] = np.nan
        assert_bounded(search, whole, counted(search, without))


@settings(max_examples=60)
@given(readings, st.integers(2, 6), st.integers(1, 6), scalings, st.randoms())
@pytest.mark.slow
def test_removing_any_windows_rows_moves_counts_within_the_bound(
    values, window, step, scaling, chance
):
    asked = MotifParameters(window=f"{window}h", step=f"{step}h", word=2, alphabet=2, **scaling)
    search, values = PrivateSearch(asked), np.array(values)
    minutes = np.cumsum([chance.choice([60, 60, 60, 60, 30, 0, 120]) for _ in values])
    grid = MONDAY - (MONDAY - np.datetime64("1970-01-05")) % (step * HOUR)
    times = grid + minutes * np.timedelta64(60, "s")
    whole = counted(search, {"time": times, "value": values})
    for start in range(0, minutes[-1] + 1, 60 * step):
        kept = (minutes < start) | (minutes >= start + 60 * window)
        if kept.any():
            rest = {"time": times[kept], "value": values[kept]}
            assert_bounded(search, whole, counted(search, rest))


def test_a_window_that_would_decide_the_interval_changes_only_its_own_word():
    search = PrivateSearch(MotifParameters(window="1d", word=4, normalize="window"))
    slow = {"time": MONDAY + 6 * HOUR * np.arange(4, 44), "value": np.array(UP * 10)}
    busy = {"time": MONDAY + HOUR // 12 * np.arange(288), "value": -np.arange(288.0)}
    both = {name: np.append(busy[name], slow[name]) for name in slow}
    assert sorted(counted(search, slow).values()) == [10]
    assert sorted(counted(search, both).values()) == [1, 10]


def test_the_bound_for_sliding_windows_is_needed():
    search = PrivateSearch(MotifParameters(window=3, step=1, word=1, center=0, scale=1))
    whole = counted(search, [1.0] * 6)
    assert whole.total() == 2 == search.sensitivity.each
    assert not counted(search, [1.0, np.nan, np.nan, np.nan, 1.0, 1.0])


@given(
    st.lists(readings, min_size=2, max_size=4),
    st.integers(1, 4),
    st.integers(1, 5),
    scalings | st.just({"normalize": "series"}),
)
def test_removing_a_series_moves_counts_within_its_cap(series, step, cap, scaling):
    asked = MotifParameters(window=3, word=2, step=step, max_windows=cap, **scaling)
    search = PrivateSearch(asked, "series")
    assert search.sensitivity.l2 == cap
    assert_bounded(search, counted(search, series), counted(search, series[1:]))


def test_a_series_has_a_default_cap():
    search = PrivateSearch(MotifParameters(**SHAPES), "series")
    assert counted(search, UP * 100).total() == search.sensitivity.total == 14


@pytest.mark.parametrize(("window", "step"), [(24, 24), (24, 5), ("1d", "1d"), ("1d", "3h")])
def test_regular_series_give_the_ordinary_counts(window, step, monkeypatch):
    monkeypatch.setattr(grid, "BLOCK", 50)
    values = np.random.default_rng(0).normal(size=1000)
    values[[100, 555]] = np.nan
    table = {"time": MONDAY + HOUR * np.arange(1000), "value": values}
    if window == "1d":
        table = {name: np.delete(cells, [240, 300, 479]) for name, cells in table.items()}
    asked = MotifParameters(window=window, step=step, word=3, normalize="window")
    ordinary = words_in(table, asked).counts()
    words = bounded(PrivateSearch(asked), table, SeriesOptions()).counts
    assert words.total > 30 and (words.to_vector(64) == ordinary.to_vector(64)).all()


def test_every_word_gets_noise_of_the_stated_size():
    search = PrivateSearch(MotifParameters(window=6, word=6, normalize="window"))
    spending, other = (Spending(Budget(1), unit=Unit("window"), purpose="") for _ in range(2))
    rows = UnitWords(WordCounts(), search)
    vector = LocalSums(rows, other).measure(WordVector(search), 0.9).values
    stated = search.learn(LocalSums(rows, spending)).guarantee["count_error"]
    assert vector.std() == pytest.approx(stated, rel=0.08) and 5 < stated < 7
    assert spending.left == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("alphabet", [4, 20], ids=["every word", "thresholded"])
def test_counts_differ_between_runs_and_a_rare_word_is_hidden(alphabet):
    values = UP * 500 + DOWN
    runs = [
        vm.find_motifs(values, **SHAPES, alphabet=alphabet, min_count=1, epsilon=1)
        for _ in range(12)
    ]
    assert len({found[0].count for found in runs}) > 2 < len({found.windows for found in runs})
    assert all(abs(found[0].count - 500) < 50 and found[0].density <= 1 for found in runs)
    assert not any(each.word == found[0].word[::-1] for found in runs for each in found)


@pytest.mark.parametrize("output", ["r.json", "r.csv", "r.txt", "r.html", "r.parquet"])
@pytest.mark.slow
def test_all_output_is_a_function_of_the_noisy_counts(output, tmp_path, capsys, monkeypatch):
    fixed = np.zeros(4**4 + 1, np.int64)
    fixed[[27, 228, -1]] = 300, 100, 410
    monkeypatch.setattr("veilmine.privacy.dp.mechanisms.new_run_id", lambda: "0" * 16)
    answers = {4**4: Noisy(fixed[:-1], 6.0), 1: Noisy(fixed[-1:], 9.0), 13: Noisy(fixed[:13], 9.0)}
    monkeypatch.setattr(Spending, "gaussian", lambda _, counts, **__: answers[len(counts)])
    dirty = [[9e200, 1, 2, 3], ["oops", "", "nan", 1], [5, 5, 5, 5], *[DOWN] * 7]
    files = write_days(tmp_path / "a.csv", [UP] * 50), write_days(tmp_path / "b.csv", dirty)
    with open(files[1], "a") as file:  # noqa: PTH123
        file.write("never,meter-y,1\n2024-01-01 00:00,meter-y,2\n,,\n2030-01-01 00:00,meter-z,2\n")
    seen = []
    for file in files:
        path = shutil.copy(file, str(tmp_path / "days.csv"))  # A page has the file's public name.
        targets = ["-o", str(tmp_path / output), "--plot", str(tmp_path / "r.svg")]
        assert run(["motifs", path, "--series-id", "meter", *DAYS, *targets]) == 0
        written = [(tmp_path / name).read_bytes() for name in (output, "r.svg")]
        seen.append((capsys.readouterr(), written))
    assert seen[0] == seen[1]


def test_keys_that_need_the_readings_are_null(tmp_path, capsys):
    path = write_days(tmp_path / "a.csv", [UP] * 200)
    assert run(["motifs", path, *DAYS, "--format", "json"]) == 0
    document = json.loads(capsys.readouterr().out)
    hidden = ("privacy_level", "information_loss", "scaling", "notes", "flat_windows")
    assert all(document[key] is None for key in (*hidden, "skipped_windows", "privacy_levels"))
    first = document["patterns"][0]
    assert first["word"] == "abcd"
    assert first["occurrences"] is first["shape"] is first["series_count"] is None
    stated = document["guarantee"]
    assert (stated["epsilon"], stated["delta"], stated["unit"]) == (1, 1e-9, "window")


def test_the_privacy_level_ignores_the_datas_range():
    found = vm.find_motifs([0.1, 0.2] * 9, window=2, word=2, center=0, scale=10, epsilon=1)
    assert found.privacy_level == pytest.approx(6.745, abs=1e-3)


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("values", [[], [1.0], [np.nan] * 9, [1e300] * 9, ["a", 1, 2, 3], [2] * 9])
def test_no_readings_cause_an_error_or_a_warning(values, unit):
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        found = vm.find_motifs(values, **SHAPES, epsilon=1, privacy_unit=unit)
    assert found.guarantee["unit"] == unit and found.windows >= 0


@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M", "%s"])
@pytest.mark.parametrize("stray", ["never", "0", "13/01/2024 00:00", "2024-01-01 99:00"])
def test_a_stray_first_time_costs_no_other_window(tmp_path, spelling, stray):
    path = tmp_path / "a.csv"
    write_days(path, [UP] * 30, spelling)
    search = PrivateSearch(MotifParameters(window="1d", word=4, normalize="window"))
    clean = counted(search, path, value="kwh")
    path.write_text(path.read_text().replace("kwh\n", f"kwh\n{stray},meter-x,1\n"))
    assert clean.total() >= 29 and counted(search, path, value="kwh") == clean


@pytest.mark.parametrize("unit", ["window", "series"])
@pytest.mark.parametrize("window", ["1d", "12h"])
@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y", "%m-%d-%y", "%m.%d.%Y"])
def test_windows_within_days_need_no_date_order(tmp_path, spelling, window, unit):
    shapes = np.random.default_rng(0).normal(size=(70, 4)).tolist()
    cap = 1000 if unit == "series" else None
    asked = MotifParameters(window=window, word=2, center=0, scale=1, max_windows=cap)
    search = PrivateSearch(asked, unit)
    plain = counted(search, write_days(tmp_path / "a.csv", shapes))
    assert plain.total() >= 70
    assert counted(search, write_days(tmp_path / "b.csv", shapes, f"{spelling} %H:%M")) == plain


@pytest.mark.parametrize("cut", [{"window": "2d"}, {"window": "1d", "step": "6h"}])
def test_windows_across_midnight_need_a_date_order_and_say_so(tmp_path, cut):
    path = write_days(tmp_path / "a.csv", [UP] * 30, "%d/%m/%Y %H:%M")
    options = {"word": 4, "normalize": "window", **cut}
    search = PrivateSearch(MotifParameters(**options))
    assert counted(search, path).total() <= 1  # 01/01 is the same day in either order.
    with pytest.raises(vm.InputError, match="date_order="):
        vm.find_motifs(path, epsilon=5000, privacy_unit="window", **options)
    assert counted(search, path, date_order="dmy").total() >= 14


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"normalize": "global"}, "center= and scale="),
        ({"normalize": "global", "privacy_unit": "series"}, "center= and scale="),
        ({"normalize": "series"}, "privacy_unit=.series."),
        ({"max_windows": 3}, "max_windows="),
        ({"window": "1d", "offset": 1}, "offset="),
        ({"window": "1d", "step": 2}, "only one of"),
        ({"window": "1w", "step": "1us"}, "Raise step="),
        ({"window": "1d", "time": False}, "needs timestamps"),
        ({"window": None}, "such as 1d"),
        ({"privacy_unit": "row"}, "'window' or 'series'"),
        ({"tradeoff": True}, "tradeoff=True"),
        ({"min_privacy": 1}, "min_privacy="),
        ({"epsilon": None, "privacy_unit": "window"}, "Add epsilon="),
        *[({"epsilon": bad}, "epsilon= must") for bad in (0, -1, np.nan, np.inf)],
    ],
)
def test_what_would_leak_is_refused(change, named):
    data = {"time": MONDAY + HOUR * np.arange(36), "value": np.array(UP * 9)}
    with pytest.raises(vm.InputError, match=named):
        vm.find_motifs(data, **{**SHAPES, "epsilon": 1, **change})


def test_the_ledger_is_charged_and_refuses_an_overspend(tmp_path, capsys):
    ledger = Ledger.create(tmp_path / "budget.json", epsilon=1.2, delta=1e-9)
    arguments = ["motifs", write_days(tmp_path / "a.csv", [UP] * 9), *DAYS]
    arguments += ["--ledger", str(tmp_path / "budget.json")]
    for mistake in (["--value", "none"], ["--occurrences"], ["-o", str(tmp_path / "budget.json")]):
        assert run([*arguments, *mistake]) == 2
    assert not ledger.describe()["charges"]
    assert run(arguments) == 0
    assert run([*arguments, "-o", str(tmp_path / "r.json")]) == 3
    assert "cannot pay" in capsys.readouterr().err and not (tmp_path / "r.json").exists()
    assert [(c["purpose"], c["unit"]) for c in ledger.describe()["charges"]] == [
        ("motifs", "window")
    ]


@pytest.mark.filterwarnings("ignore::veilmine.VeilmineWarning")
def test_pjm_keeps_its_top_three_daily_shapes(shared_data):
    files = sorted((shared_data / "series" / "pjm").glob("*.gz"))
    asked = {"window": "1d", "word": 6, "normalize": "window", "top": 3}
    exact, noisy = (
        vm.find_motifs(files, **asked),
        vm.find_motifs(files, **asked, epsilon=1, privacy_unit="window"),
    )
    assert [pattern.word for pattern in noisy] == [pattern.word for pattern in exact]
    assert all(abs(a.count - b.count) < 50 for a, b in zip(exact, noisy, strict=True))
