"""Updating, merging, forgetting, checkpoints and baskets."""

import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import veilmine as vm
from tests.density import naive


def test_an_update_leaves_its_start_alone_and_weighs_by_rows():
    first = vm.learn(pd.DataFrame({"x": ["a"] * 300, "y": "p"}))
    both = vm.learn(pd.DataFrame({"Y": "q", "X": ["b"] * 100}), update=first)
    assert (first.rows, both.rows) == (300, 400)
    assert both.probability(["x=b", "y=q"]) == pytest.approx(0.25, abs=0.005)


def test_models_with_other_categories_and_bins_merge():
    rng = np.random.default_rng(0)
    young = pd.DataFrame({"age": rng.integers(18, 40, 3000), "job": "student"})
    old = pd.DataFrame({"job": "retired", "age": rng.integers(60, 95, 1000)})
    merged = vm.merge([vm.learn(young), vm.learn(old)])
    assert merged.rows == 4000
    assert merged.probability("job=retired") == pytest.approx(0.25, abs=0.005)
    assert merged.probability("job=retired", given="age>=75") > 0.97
    assert merged.probability("age<30") == pytest.approx((young["age"] < 30).sum() / 4000, abs=0.01)


def test_unlike_models_are_not_merged():
    table = naive.random_table(0, [2, 2, 2], 200)
    with pytest.raises(vm.InputError, match="only some have 'c2'"):
        vm.merge([vm.learn(table), vm.learn(table, drop=["c2"])])
    with pytest.raises(vm.InputError, match="baskets"):
        vm.merge([vm.learn(table), vm.learn([["a", "b"]] * 200)])


def test_bins_stay_even_on_a_file_sorted_by_their_column():
    values = np.sort(np.random.default_rng(0).lognormal(3, 1, 8000))
    table = pd.DataFrame({"x": values, "high": values > np.median(values)}).astype({"high": str})
    model = vm.learn(table, buffer_rows=1000)
    edges = model.density.domain.columns[0].bins.edges
    assert np.searchsorted(values, edges) / 8000 == pytest.approx(np.arange(1, 8) / 8, abs=0.025)
    assert model.probability("high=True", given={"x": (edges[4], None)}) > 0.9


def test_a_half_life_halves_the_past():
    table = pd.DataFrame({"x": ["old"] * 20_000 + ["new"] * 1000, "y": "a"})
    assert vm.learn(table, half_life=500).probability("x=old") == pytest.approx(0.25, abs=0.01)
    past = vm.learn(table[:20_000], half_life=500)
    assert vm.learn(table[20_000:], update=past).probability("x=old") == pytest.approx(0.25, 0.05)


def test_mature_trees_are_kept_on_a_steady_stream_and_regrown_after_a_change(monkeypatch):
    monkeypatch.setattr("veilmine.density.online.update.MATURE_ROWS", 40_000)
    steady = naive.random_table(0, [3, 3, 3], 100_000)
    first = vm.learn(steady[:50_000])
    second = vm.learn(steady[50_000:], update=first)
    assert second.describe()["leaves"] == first.describe()["leaves"]
    assert second.probability("c0=v0") == pytest.approx((steady["c0"] == "v0").mean(), abs=1e-4)
    other = naive.random_table(1, [3, 3, 3], 50_000)
    changed, every = vm.learn(other, update=second), pd.concat([steady, other])
    for row, true in every.value_counts(normalize=True).items():
        assert changed.probability(dict(zip(every, row, strict=True))) == pytest.approx(
            true, abs=2e-3
        )


@pytest.mark.slow
def test_a_kill_leaves_the_last_checkpoint_of_an_endless_input_whole(tmp_path):
    path = tmp_path / "live.vmine"
    line = [sys.executable, "-m", "veilmine", "learn", "-", "-o", path, "--checkpoint", "0.05"]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as learner:
        try:
            learner.stdin.write(b"x,y\n")
            seen, deadline = set(), time.monotonic() + 120
            while len(seen) < 2 and time.monotonic() < deadline:
                learner.stdin.write(b"a,p\nb,q\n" * 500)
                learner.stdin.flush()
                time.sleep(0.1)
                seen |= {vm.load(path).rows} if path.exists() else set()
        finally:
            learner.kill()
    assert len(seen) == 2
    assert vm.load(path).rows >= max(seen)
    assert vm.load(path).probability("x=a") == pytest.approx(0.5, abs=0.01)


def test_lists_one_hot_frames_and_long_tables_give_one_basket_model(tmp_path):
    rng = np.random.default_rng(0)
    hot = pd.DataFrame(rng.random((600, 5)) < 0.4, columns=list("abcde")).assign(f=True)
    lists = [list(hot.columns[row]) for row in hot.to_numpy()]
    long = pd.DataFrame([(n, i) for n, b in enumerate(lists) for i in b], columns=["id", "what"])
    models = vm.learn(lists), vm.learn(hot), vm.learn(long, basket_id="id", item="what")
    assert len({naive.file_bytes(model, tmp_path) for model in models}) == 1
    true = (hot["a"] & ~hot["b"]).mean()
    assert models[0].probability({"a": True, "b": False}) == pytest.approx(true, abs=0.02)


def test_mining_below_what_a_basket_model_holds_is_refused_with_the_fix():
    baskets = [["common", f"rare{n % 250}"] for n in range(5000)]
    model = vm.learn(baskets, min_support=0.1, chains=1)
    assert [items for items, _ in vm.frequent_itemsets(model, min_support=0.1)] == [("common",)]
    with pytest.raises(vm.InputError, match="learn --min-support"):
        vm.frequent_itemsets(model, min_support=0.003)
