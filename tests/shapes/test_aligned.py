import numpy as np
import pandas as pd
import pytest

import veilmine as vm
from veilmine.errors import InputError
from veilmine.shapes.aligned import outlines
from veilmine.shapes.aligned.spacing import dips, keep_apart

W = 40
TIME = np.linspace(0, 1, W)
BURST = 6 * np.sin(6 * np.pi * TIME) * np.hanning(W)
TOOTH = 8 * (TIME * 2 % 1) - 4


def planted(length, *motifs, seed=0):
    values = np.random.default_rng(seed).normal(0, 0.3, length)
    for curve, starts in motifs:
        for start in starts:
            values[start : start + W] += curve
    return values


def starts(pattern):
    return np.array([at.start for at in pattern.occurrences])


def assert_aligned(pattern, true, slack=1):
    shifts = starts(pattern) - true
    assert np.ptp(shifts) <= slack
    assert abs(shifts[0]) < W // 3


def beats(count=40, seed=0):
    """Spikes 37 to 42 readings apart, and where they are."""
    random = np.random.default_rng(seed)
    peaks = -15 + np.cumsum(random.integers(37, 43, count))
    time = np.arange(peaks[-1] + 25)
    spikes = np.exp(-(((time[:, None] - peaks) / 2.5) ** 2)).sum(axis=1)
    return spikes + random.normal(0, 0.03, len(time)), peaks


def test_keeping_apart_and_dips_equal_their_naive_twins():
    random = np.random.default_rng(0)
    for spacing in (1, 2, 7, 30):
        places, kept = random.integers(0, 300, 100), []
        for place in places:
            if all(abs(place - other) >= spacing for other in kept):
                kept.append(place)
        assert places[keep_apart(places, spacing)].tolist() == kept
        places = np.unique(places)
        values = random.random(len(places), np.float32)
        lowest = [
            i
            for i, value in enumerate(values)
            if value <= 0.5 and value == values[abs(places - places[i]) <= spacing].min()
        ]
        assert dips(values, places, spacing, 0.5).tolist() == lowest


@pytest.mark.parametrize("normalize", ["window", "series", "global"])
def test_each_planted_motif_comes_once_commonest_first(normalize):
    many, few = [103, 411, 790, 1222, 1507], [250, 633, 1001]
    values = planted(1700, (BURST, many), (TOOTH, few))
    found = vm.find_shapes(values, window=W, step=1, normalize=normalize)
    assert [each.count for each in found] == [5, 3]
    assert_aligned(found[0], many)
    assert_aligned(found[1], few)
    assert found.coverage == pytest.approx(8 * W / 1700)


def test_short_cycles_are_kept_and_no_reading_counts_twice():
    values, peaks = beats()
    found = vm.find_shapes(values, window=W, step=1)
    assert len(found) == 1
    assert np.ptp(starts(found[0]) - peaks) <= 1
    assert W - W // 10 <= np.diff(starts(found[0])).min() < W
    owned = {i for start in starts(found[0]) for i in range(start, start + W)}
    assert found.coverage == pytest.approx(len(owned) / len(values))
    assert abs(np.argmax(found[0].form) - W / 2) < W / 4
    assert "of the readings" in str(found)


def test_unusual_stretches_come_worst_first_and_apart():
    values, peaks = beats()
    values[peaks[10] - 15 : peaks[10] + 15] = np.sin(np.arange(30) * 1.3)
    values[peaks[25] - 15 : peaks[25] + 15] = -np.hanning(30)
    unusual = vm.find_shapes(values, window=W, step=1).unusual
    assert len(unusual) == 2
    assert unusual[0].score >= unusual[1].score
    assert np.abs(np.sort([at.start for at in unusual]) + W / 2 - peaks[[10, 25]]).max() < W / 2


def test_a_noisy_cycle_is_found_and_noise_alone_is_not():
    noise = np.random.default_rng(0).normal(0, 0.35, 30 * W)
    cycle = np.sin(2 * np.pi * np.arange(len(noise)) / W)
    assert vm.find_shapes(cycle + noise, window=W, step=1)[0].count >= 27
    found = vm.find_shapes(noise, window=100, step=1)
    assert not found.patterns
    assert "chance" in found.why_fewer


def test_several_series_with_missing_readings_and_a_flat_stretch():
    a, b = planted(700, (BURST, [50, 300, 500])), planted(600, (BURST, [77, 410]), seed=1)
    a[315:330], b[150:350] = np.nan, 0.1  # A gap too long to be filled.
    (pattern,) = vm.find_shapes({"a": a, "short": a[:9], "b": b}, window=W, step=1, top=1)
    assert pattern.series == {"a": 2, "b": 2}
    assert_aligned(pattern, [50, 500, 77, 410])


def test_no_occurrence_crosses_a_gap_in_time():
    times = pd.date_range("2024-01-01", periods=900, freq="h")
    frame = pd.DataFrame({"time": times, "load": planted(900, (BURST, [50, 300, 500, 700]))})
    (pattern,) = vm.find_shapes(frame.drop(range(310, 330)), window=W, step=1, top=1)
    assert_aligned(pattern, [50, 480, 680])


def test_variables_make_a_joint_shape():
    both, other = [100, 420, 810], [260, 600]
    frame = pd.DataFrame(
        {
            "a": planted(1000, (BURST, both + other)),
            "b": 1000 * planted(1000, (TOOTH, both), (-TOOTH, other), seed=1),
        }
    )
    found = vm.find_shapes(frame, value=["a", "b"], window=W, step=1)
    assert len(found[0].form) == 2 * W
    assert_aligned(found[0], both)
    assert_aligned(found[1], other)


def test_occurrences_lie_on_the_step():
    true = [102, 411, 792, 1221]
    (pattern,) = vm.find_shapes(planted(1400, (BURST, true)), window=W, step=3, top=1)
    assert_aligned(pattern, true)
    assert not (starts(pattern) % 3).any()


def test_occurrences_outside_the_sample_and_across_blocks_are_found(monkeypatch):
    monkeypatch.setattr(outlines, "SAMPLED_LENGTHS", 50)
    monkeypatch.setattr(outlines, "BLOCK", 333)
    true = np.arange(60, 7900, 131)
    (pattern,) = vm.find_shapes(planted(8000, (BURST, true)), window=W, step=1, top=1)
    assert_aligned(pattern, true)


def test_flat_or_broken_input_says_so():
    assert "flat" in vm.find_shapes(np.full(300, 0.1), window=W, step=1).why_fewer
    assert not vm.find_shapes(planted(W + 1), window=W, step=1).patterns
    with pytest.raises(InputError, match="missing reading"):
        vm.find_shapes(np.tile([1.0, 2.0, *[np.nan] * 30], 9), window=W, step=1)


@pytest.mark.slow
def test_the_ecg_has_one_beat_and_one_premature_one(shared_data):
    found = vm.find_shapes(shared_data / "series" / "chfdbchf15_1.csv.gz", window=155, step=1)
    assert found[0].count >= 92
    assert max(found[0].form) > 2.4
    assert found.unusual[0].start < 2308 < found.unusual[0].start + 155


def test_applied_beats_get_a_row_each_and_the_odd_one_the_highest_score():
    found = vm.find_shapes(beats()[0], window=W, step=1)
    later, peaks = beats(seed=1)
    later[peaks[20] - 10 : peaks[20] + 10] *= -1
    rows = found.apply(later).to_pandas()
    odd = rows[rows["score"] > 3.5]
    assert abs(len(rows) - len(peaks)) <= 2 and 0 < len(odd) <= 2
    assert 0 <= peaks[20] - rows["start"][rows["score"].idxmax()] < W


def test_applied_motifs_score_low_only_where_they_occur(tmp_path):
    found = vm.find_shapes(planted(2000, (BURST, [100, 500, 900, 1500])), window=W, step=1, top=1)
    found.save(tmp_path / "motif.json")
    rows = vm.load(tmp_path / "motif.json").apply(planted(900, (BURST, [333, 700]), seed=1))
    close = rows.to_pandas().query("score < 10")["start"]
    assert (close - starts(found[0])[0] + 100).tolist() == [333, 700]
