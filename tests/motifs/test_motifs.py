import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.series import naive
from tests.series.naive import suggest_windows
from veilmine.errors import InputError
from veilmine.motifs import findings
from veilmine.motifs.finding import find_motifs
from veilmine.motifs.words import scan
from veilmine.series import windows as placement

RAMPS = [1.0, 2, 3, 4] * 3


def starts(pattern):
    return [occurrence.start for occurrence in pattern.occurrences]


@settings(max_examples=150)
@given(st.data())
def test_equal_to_the_naive_twin(monkeypatch, data):
    monkeypatch.setattr(placement, "BLOCK", data.draw(st.sampled_from([1, 1000])))
    monkeypatch.setattr(scan, "_REMEMBERED_WINDOWS", data.draw(st.sampled_from([3, 1000])))
    chance = np.random.default_rng(data.draw(st.integers(0, 10**6)))
    levels = [*range(data.draw(st.sampled_from([2, 3, 20])))] * 12 + [math.nan]
    series = [chance.choice(levels, size).tolist() for size in (70, *chance.integers(1, 50, 2))]
    word = data.draw(st.integers(1, 3))
    shape = {"window": data.draw(st.integers(word, 9)), "word": word}
    shape["alphabet"] = data.draw(st.integers(1, 5))
    cutting = {"step": data.draw(st.sampled_from([1, 2, shape["window"], 11]))}
    cutting["offset"] = data.draw(st.integers(0, 3))
    cutting["normalize"] = data.draw(st.sampled_from(["global", "series", "window"]))
    search = {"radius": data.draw(st.sampled_from([0.5, 1, 1.5, 2])), "top": 4, "min_count": 2}

    found = find_motifs(series, **shape, **cutting, **search)

    counted = naive.counted_windows(series, **shape, **cutting)
    words = [letters for _, _, letters, *_ in counted]
    expected = naive.centres(words, word=word, alphabet=shape["alphabet"], **search)
    assert found.windows == len(counted)
    assert found.information_loss == pytest.approx(naive.information_loss(series, counted, **shape))
    assert [(p.word, p.density, p.count) for p in found] == [
        (naive.spelled(letters), pytest.approx(density), count)
        for letters, density, count in expected
    ]
    for pattern, (centre, *_) in zip(found, expected, strict=True):
        near = [w for w in counted if naive.squared_distance(w[2], centre) < search["radius"] ** 2]
        assert pattern.occurrences == [(f"series {w[0] + 1}", w[1], None) for w in near]
        assert pattern.series_count == len({w[0] for w in near})
        mean = np.mean([series[w[0]][w[1] : w[1] + shape["window"]] for w in near], axis=0)
        assert pattern.shape == pytest.approx(mean)


def test_the_papers_result(shared_data):
    path = shared_data / "series" / "dutch_power_demand.txt"
    found = find_motifs(path, window=672, word=7, offset=480, tradeoff=True)
    assert [(p.word, p.count) for p in found] == [("cccccaa", 16), ("accccaa", 2)]
    assert (found.windows, starts(found[1])) == (51, [480 + 672 * 12, 480 + 672 * 19])
    assert round(found.privacy_level, 1) == 197.4
    levels = [round(row.privacy_level, 1) for row in found.tradeoff]
    assert (levels[0], levels[9]) == (1538, 74.2)
    assert suggest_windows(path) == [96, 672]


def test_pjm_as_it_is(shared_data):
    paths = sorted((shared_data / "series" / "pjm").iterdir())
    found = find_motifs(paths, window="1d", word=6, normalize="window")
    whole_days = 0
    for path in paths:
        hours = pd.read_csv(path)["Datetime"].drop_duplicates()
        whole_days += (hours.str[:10].value_counts() == 24).sum()
    assert found.windows == whole_days
    assert found[0].series_count == 6
    assert all(o.time.endswith("T00:00:00") for p in found for o in p.occurrences)
    assert "Averaged 24 repeated timestamps in 6 series." in found.notes


def test_planted_shapes_are_recovered_under_noise():
    chance = np.random.default_rng(3)
    values = chance.normal(0, 0.4, 30_000)
    planted = {"adda": np.arange(500, 30_000, 1000), "dada": np.arange(230, 30_000, 3000)}
    for word, places in planted.items():
        for place in places:
            values[place : place + 40] += np.repeat([3 if c == "d" else -3 for c in word], 10)
    found = find_motifs(values, window=40, word=4, step=1, center=0, scale=4.0, top=50, radius=0.5)
    for word, places in planted.items():
        (pattern,) = (p for p in found if p.word == word)
        distances = np.abs(np.array(starts(pattern))[:, None] - places).min(axis=1)
        assert pattern.count >= 0.9 * len(places) and distances.max() <= 2


def test_planted_shapes_lead_among_random_walks():
    chance = np.random.default_rng(4)
    windows = chance.normal(size=(400, 60)).cumsum(axis=1)
    windows[::4] = np.repeat([1, -1, 1, -1, 1, -1], 10) + chance.normal(0, 0.3, (100, 60))
    found = find_motifs(windows.ravel(), window=60, word=6, normalize="window")
    assert (found[0].word, starts(found[0])) == ("dadada", list(range(0, 24_000, 240)))


def test_a_missing_reading_spoils_only_its_windows():
    found = find_motifs([1, 2, math.nan, 4, 5, 3, 1], window=4, word=2, step=1, min_count=1)
    assert (found.windows, found.skipped_windows, starts(found[0])) == (1, 3, [3])


@pytest.mark.parametrize("normalize", ["global", "series", "window"])
def test_flat_windows_are_counted_apart(normalize):
    found = find_motifs([0.1] * 9, window=3, word=3, normalize=normalize)
    assert (found.windows, found.flat_windows, len(found)) == (0, 3, 0)
    assert "do not vary" in found.why_fewer


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: np.array(x).reshape(-1, 1),
        lambda x: np.array(x, np.float32),
        lambda x: np.array(x, np.uint8),
        lambda x: np.repeat(x, 2)[::2],
        lambda x: np.ma.masked_equal([*x, 99], 99),
        lambda x: pd.Series([*x, None], dtype="Int64"),
        lambda x: pd.DataFrame({"load": x}),
        lambda x: pl.DataFrame({"load": x}),
        lambda x: [{"load": value} for value in x],
        lambda x: {"north": x},
        pl.Series,
        tuple,
        iter,
    ],
)
def test_each_of_these_is_one_series(convert):
    found = find_motifs(convert(RAMPS), window=4, word=4)
    assert [(p.word, p.count, p.series_count, p.shape) for p in found] == [
        ("abcd", 3, 1, (1, 2, 3, 4))
    ]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([1, 2, 3], {}, "3 readings, shorter than the window of 4"),
        (RAMPS, {"offset": 10}, "after offset=10"),
        ([], {}, "no readings"),
        ([1, 2, "x", 4], {}, "index 2: 'x' is not a number"),
        ([math.nan] * 8, {}, "is missing"),
        (np.ones((4, 5)), {}, r"shape \(4, 5\)"),
        (RAMPS, {"window": "1d"}, "no timestamps"),
        (RAMPS, {"word": None}, "Give word="),
        (RAMPS * 9, {"window": None}, "try window=4"),
        (RAMPS, {"min_privacy": 50}, "highest level is 3"),
        (RAMPS, {"min_privacy": math.nan}, "min_privacy="),
    ],
)
def test_bad_input_is_explained(data, options, message):
    with pytest.raises(InputError, match=message):
        find_motifs(data, **{"window": 4, "word": 2} | options)


def test_a_short_series_among_others_is_reported():
    found = find_motifs({"long": RAMPS, "stub": [1, 2]}, window=4, word=2)
    assert found.windows == 3 and "'stub' has 2 readings" in found.notes[0]


def test_max_windows_caps_each_series(monkeypatch):
    monkeypatch.setattr(placement, "BLOCK", 1)
    found = find_motifs([RAMPS * 4, RAMPS], window=4, word=2, max_windows=5)
    assert starts(found[0]) == [0, 4, 8, 12, 16, 0, 4, 8]


@pytest.mark.parametrize("normalize", ["global", "series", "window"])
def test_min_privacy_picks_the_largest_alphabet_that_meets_it(normalize):
    values = np.random.default_rng(0).normal(size=2000)
    options = {"window": 20, "word": 4, "normalize": normalize}
    levels = {a: find_motifs(values, alphabet=a, **options).privacy_level for a in range(1, 27)}
    chosen = find_motifs(values, min_privacy=0.3, **options).parameters.alphabet
    assert 1 < chosen == max(a for a, level in levels.items() if level >= 0.3) < 26


def test_privacy_is_measured_at_the_smallest_scale():
    found = find_motifs(
        {"wide": [-9, 9] * 4, "calm": [-2, 2] * 4}, window=2, word=2, normalize="series"
    )
    assert found.levels.series["calm"] == found.privacy_level == pytest.approx(2 * 0.67449)
    assert found.levels.series["wide"] == pytest.approx(9 - 9 * 0.67449, rel=1e-5)


def test_bounds_close_the_outer_intervals():
    found = find_motifs(RAMPS, window=4, word=2, alphabet=2, bounds=(0, 100))
    assert found.levels.letters == {"a": 2.5, "b": 97.5}


def test_the_loss_of_many_overlapping_windows_is_sampled_closely(monkeypatch):
    values = np.random.default_rng(0).normal(size=20_000)
    options = {"window": 200, "word": 20, "step": 1, "alphabet": 8}
    exact = find_motifs(values, **options).information_loss
    monkeypatch.setattr(findings, "_COMPARISONS", 1)
    assert exact != find_motifs(values, **options).information_loss == pytest.approx(exact, 0.01)


def test_threads_change_nothing(monkeypatch):
    monkeypatch.setattr(placement, "BLOCK", 500)
    values = np.random.default_rng(0).normal(size=20_000).cumsum()
    results = []
    for threads in "13":
        monkeypatch.setenv("VEILMINE_THREADS", threads)
        results.append(find_motifs(values, window=50, word=5, step=3, radius=2).to_dict())
    assert results[0] == results[1]


def test_conversions():
    found = find_motifs(RAMPS, window=4, word=2)
    row = {"word": "ad", "density": 1.0, "count": 3, "series_count": 1}
    assert found.to_pandas().to_dict("records") == found.to_polars().to_dicts() == [row]
    assert found.to_polars(rows="occurrences").row(1) == ("ad", "series", 4, None)
    assert list(find_motifs(RAMPS, window=12, word=2).to_pandas()) == list(row)


def test_suggestions():
    chance = np.random.default_rng(0)
    assert suggest_windows(chance.normal(size=5000)) == []
    assert suggest_windows([1.0] * 100) == []
    wave = np.sin(np.arange(5000) * 2 * np.pi / 50) + chance.normal(0, 0.1, 5000)
    assert suggest_windows(wave + np.arange(5000) / 100) == [50]
