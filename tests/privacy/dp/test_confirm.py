"""Private confirmation: true norms, neighbouring inputs, honest noise, and the ledger."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import veilmine as vm
from tests.guarantee.test_privacy import private as privacy
from veilmine.data.rows import DenseRows
from veilmine.io.layout.layout import ColumnLayout, Layout
from veilmine.io.options import ReadOptions
from veilmine.itemsets.confirmation import overlap
from veilmine.itemsets.confirmation.pattern_list import read_patterns
from veilmine.privacy.dp import pattern_queries
from veilmine.privacy.dp.confirm import public_coded_items
from veilmine.privacy.dp.mechanisms import Noisy, Spending

SCHEMA = {
    "fields": [
        {"name": "a", "constraints": {"enum": ["x", "y", "z"]}},
        {"name": "b", "constraints": {"enum": ["x", "y"]}},
        {"name": "n", "type": "integer", "constraints": {"minimum": 0, "maximum": 99}},
    ]
}
ITEMS = ["a=x", "a=y", "a=(other)", "b=x", "b=y", "n=[0,10)", "n>=5", "n=[10,20)"]
RELEASED = {"guarantee": privacy().to_dict()}


def rules(*pairs, **more):
    figures = {"support": 0.1, "confidence": 0.5, "lift": 2}
    listed = [{"antecedents": a, "consequents": c, **figures} for a, c in pairs]
    return {"rules": listed, **RELEASED, **more}


SAVED = rules((["a=x"], ["b=x"]), (["a=y"], ["b=x"]), (["a=x", "n>=5"], ["b=x"]))
ROWS = [
    {"a": "xyz"[n % 3], "b": "xy"[n % 3 > 0 and n % 7 > 0], "n": n % 20, "id": n // 2}
    for n in range(600)
]
sides = st.lists(st.sampled_from(ITEMS), min_size=2, max_size=4, unique=True)
lists = st.lists(sides.map(lambda items: (items[1:], items[:1])), min_size=1, max_size=8)


@pytest.fixture(params=["mixed", "cells"])
def either_query(request, monkeypatch):
    if request.param == "cells":
        monkeypatch.setattr(pattern_queries, "_MOST_MIXED", 0)


def query_of(saved):
    patterns = read_patterns(saved)
    items = public_coded_items(
        patterns, ReadOptions(schema=SCHEMA), Layout(tuple(map(ColumnLayout, "abn")))
    )
    return pattern_queries.pattern_query(patterns, items)


def largest_norm(query):
    sizes = query.items.domain.sizes
    rows = np.array(list(itertools.product(*map(range, sizes))), np.uint16)
    each = (DenseRows(row[:, None], sizes, np.ones(1, np.int64)) for row in rows)
    return max(np.linalg.norm(query.total(row)) for row in each)


@pytest.mark.slow
@given(lists, st.sampled_from([[], ["a!=x"], ["n<10"]]))
def test_the_norm_is_that_of_the_worst_possible_row(either_query, pairs, evidence):
    query = query_of(rules(*pairs, given=evidence))
    assert largest_norm(query) <= query.norm <= largest_norm(query) * (1 + 1e-9)


@pytest.mark.parametrize("steps", [0, 1, 2, 1000])
def test_a_search_that_stops_early_still_bounds_the_overlap(monkeypatch, steps):
    monkeypatch.setattr(overlap, "_MOST_STEPS", steps)
    rng = np.random.default_rng(0)
    for _ in range(30):
        choices, weights = list(rng.random((4, 3, 12)) < 0.7), rng.integers(0, 9, 12)
        most = max(np.all(row, axis=0) @ weights for row in itertools.product(*choices))
        found = overlap.heaviest_overlap(choices, weights)
        assert found == most if steps == 1000 else found >= most


def test_the_stated_covariance_is_that_of_the_counts(either_query):
    query = query_of(SAVED)
    places = np.arange(len(query.sets))
    moves = np.array([query.counts(each) for each in np.eye(len(places))])
    assert query.covariance(places[:, None], places) == pytest.approx(moves.T @ moves)


@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
@pytest.mark.parametrize(
    ("added", "bounds"),
    [
        ([{"a": "x", "b": "x", "n": 7}], {}),
        ([{"a": "\0", "n": "1e999"}], {}),
        ([{"a": "x", "b": "x", "n": 7, "id": "new"}] * 50, {"person": "id", "max_rows": 3}),
        ([{**row, "id": "new"} for row in ROWS[:7]], {"person": "id"}),
    ],
)
@pytest.mark.parametrize("rows", [[], ROWS], ids=["none", "some"])
def test_neighbours_differ_only_by_bounded_measurements(
    either_query, monkeypatch, rows, added, bounds
):
    runs = []

    def gaussian(self, counts, *, sensitivity, share):
        runs[-1].append((counts, sensitivity, share))
        return Noisy(runs[0][len(runs[-1]) - 1][0], 1000.0)

    def run(data):
        runs.append([])
        return vm.confirm(
            SAVED, data, epsilon=1, schema=SCHEMA, **bounds or {"privacy_unit": "row"}
        )

    monkeypatch.setattr(Spending, "gaussian", gaussian)
    monkeypatch.setattr("veilmine.privacy.dp.mechanisms.new_run_id", lambda: "0")
    first, second = run(rows), run(rows + added)
    for (before, *stated), (after, *again) in zip(*runs, strict=True):
        assert stated == again
        assert 0 < np.linalg.norm(after - before) <= stated[0]
    assert sum(share for _, _, share in runs[0]) == pytest.approx(1)
    assert (first.to_dict(), str(first)) == (second.to_dict(), str(second))


@pytest.mark.filterwarnings("ignore::veilmine.errors.VeilmineWarning")
def test_a_written_list_is_counted_in_a_raw_file(tmp_path):
    fell, died = ["", "", "Yes", "Yes"], ["yes", "no", ""]
    lines = ["who;dose;seen;fell;died"] + [
        f"{n // 2};{n % 4},5;{n % 28 + 1}/{n % 12 + 1}/2024;{fell[n % 4]};{died[n % 3]}"
        for n in range(6000)
    ]
    (path := tmp_path / "t.csv").write_text("\n".join(lines))
    listed = ["dose>=2 -> fell=yes", "seen<2024-03-01, dose<1 -> died=YES"]
    with pytest.raises(vm.InputError, match="Say whom"):
        vm.confirm(listed, path, epsilon=1)
    found = vm.confirm(listed, path, epsilon=15, person="who", max_rows=2)
    assert [rule.lift for rule in found] == pytest.approx([2, 2], abs=0.1)
    assert [rule.support for rule in found] == pytest.approx([0.5, 0.125], abs=0.01)
    with pytest.warns(vm.VeilmineWarning, match="rule 1 of the list"):
        for _ in range(2):  # One count in 700 is three deviations too high.
            vm.confirm(["dose>=2 -> died=dead"], path, epsilon=1, privacy_unit="row")


def test_little_noise_gives_the_exact_figures(either_query):
    found = vm.confirm(SAVED, ROWS, epsilon=5000, schema=SCHEMA, privacy_unit="row")
    assert list(found) == list(vm.confirm(SAVED, ROWS))
    assert [rule["significant"] for rule in found.to_dict()["rules"]] == [True, False, True]


def test_baskets_are_counted_whole():
    items = [f"i{n}" for n in range(30)]
    schema = {"fields": [{"name": "item", "constraints": {"enum": items}}]}
    saved = {"itemsets": [{"items": items, "support": None}]}
    found = vm.confirm(saved, [items, items[:2]] * 10, epsilon=5000, schema=schema)
    assert (found[0].support, found.guarantee["unit"]) == (0.5, "basket")


def test_a_list_that_was_mined_exactly_is_refused_before_any_charge(tmp_path):
    ledger = vm.Ledger.create(tmp_path / "l", epsilon=1, delta=1e-9)
    close = vm.protect(vm.learn(ROWS, drop=["id"]), sensitive="b", t=0.9)
    earlier = Path(__file__).parents[2] / "samples" / "results" / "a3f359d" / "confirmed.json"
    for listed in (SAVED | {"guarantee": None}, vm.frequent_itemsets(close, top=3), earlier):
        with pytest.raises(vm.InputError, match="Mine it with epsilon="):
            vm.confirm(listed, ROWS, epsilon=1, schema=SCHEMA, ledger=ledger)
    assert ledger.describe()["charges"] == []


def test_the_guarantee_covers_the_earlier_figures_too():
    loose = SAVED | {"guarantee": privacy(1000).to_dict()}
    found = vm.confirm(loose, ROWS, epsilon=0.1, schema=SCHEMA, person="id")
    assert found.guarantee["unit"] == "row" and found.guarantee["epsilon"] >= 1000
    assert "not meaningful" in str(found)
    once = vm.confirm(SAVED, ROWS, epsilon=1, schema=SCHEMA, person="id")
    twice = vm.confirm(once, ROWS, epsilon=1, schema=SCHEMA, person="id")
    assert [len(each.guarantee["provenance"]["runs"]) for each in (once, twice)] == [2, 3]


def test_only_a_run_that_measures_is_charged(veilmine, tmp_path):
    files = {
        "s.json": json.dumps(SCHEMA),
        "good.json": json.dumps(SAVED),
        "cut.json": json.dumps(SAVED)[:-9],
        "unknown.json": json.dumps(rules((["c=x"], ["b=x"]))),
        "lacking.json": json.dumps(rules((["n>=1"], ["b=x"]))),
        "long.json": json.dumps(rules(*[(["a=x"], ["b=x"])] * 10_001)),
        "empty.json": json.dumps(rules()),
        "all.csv": "a,b,n\nx,x,1\n",
        "two.csv": "a,b\nx,x\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    ledger = vm.Ledger.create(tmp_path / "l", epsilon=1, delta=1e-9)
    private = "--epsilon 1 --schema s.json --ledger l"
    errors = {"cut": "damaged", "unknown": "'c'", "lacking": "'n'", "long": "limit is 10,000"}
    for name, message in errors.items():
        assert message in veilmine(f"confirm {name}.json two.csv {private}", 2).err
    assert "no rules" in veilmine(f"confirm empty.json all.csv {private}").out
    assert ledger.describe()["charges"] == []
    assert "Differentially private" in veilmine(f"confirm good.json all.csv {private}").out
    assert [charge["purpose"] for charge in ledger.describe()["charges"]] == ["confirm"]
    veilmine(f"confirm good.json all.csv {private}", 3)
