"""Learning: what a model makes of a table, however the rows arrive."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import veilmine as vm
from tests.density import naive
from veilmine.density.online.update import exponentiated_gradient

VARIANTS = [{}, {"chains": 1}, {"weights": "learned"}, {"split": "hoeffding"}, {"buffer_rows": 300}]


@given(naive.tables(), st.sampled_from(VARIANTS))
@settings(max_examples=25)
def test_scores_equal_the_naive_twin_and_sum_to_one(table, options):
    model = vm.learn(table, **options)
    joint = naive.joint(model)
    scores = model.score_samples(joint.drop(columns="p"))
    assert np.exp(scores) == pytest.approx(joint["p"].to_numpy())
    assert np.exp(scores).sum() == pytest.approx(1)


@pytest.mark.parametrize("options", [{}, {"buffer_rows": 250}, {"half_life": 300}])
@given(cuts=st.lists(st.integers(1, 899), max_size=4, unique=True))
@settings(max_examples=6)
@pytest.mark.slow
def test_how_the_stream_is_cut_changes_nothing(tmp_path, options, cuts):
    table = naive.random_table(1, [3, 4, 2, 3], 900, empty=0.05)
    table["age"] = np.random.default_rng(0).integers(18, 90, 900)
    model, bounds = vm.Model(**options), [0, *sorted(cuts), 900]
    for at in range(len(bounds) - 1):
        part = table.iloc[bounds[at] : bounds[at + 1]]
        if at % 2:
            for row in part.astype(object).where(part.notna(), None).to_dict("records"):
                model.learn_one(row)
        else:
            model.learn_many(part)
        model.describe()  # Asking in between must leave no trace either.
    whole = vm.learn(table, **options)
    assert naive.file_bytes(model, tmp_path) == naive.file_bytes(whole, tmp_path)


def test_every_kind_of_input_and_any_number_of_threads_give_one_model(tmp_path, monkeypatch):
    table = naive.random_table(2, [3, 4, 2, 3], 2000, empty=0.05)
    table.to_csv(tmp_path / "t.csv.gz", index=False)
    table.to_csv(tmp_path / "t.tsv", index=False, sep="\t")
    table.to_parquet(tmp_path / "t.parquet")
    expected = naive.file_bytes(vm.learn(table), tmp_path)
    inputs = [pl.from_pandas(table), pa.table(table), iter([table[:700], table[700:]])]
    for threads, data in enumerate([*inputs, *tmp_path.glob("t.*")], start=1):
        monkeypatch.setenv("VEILMINE_THREADS", str(threads))
        assert naive.file_bytes(vm.learn(data), tmp_path) == expected


def test_the_g_test_splits_on_evidence_that_hoeffding_waits_on():
    rng = np.random.default_rng(0)
    cause = rng.integers(0, 2, 150)
    table = pd.DataFrame({"a": cause, "b": cause ^ (rng.random(150) < 0.1)})
    assert vm.learn(table).probability("b=1", given="a=1") > 0.85
    assert vm.learn(table, split="hoeffding").probability("b=1", given="a=1") < 0.6
    many = pd.concat([table] * 50)
    assert vm.learn(many, split="hoeffding").probability("b=1", given="a=1") > 0.85


def test_exponentiated_gradient_follows_its_formula():
    likelihoods = np.random.default_rng(0).uniform(0.5, 1, (200, 3)) * [1, 0.9, 0.8]
    weights, expected = np.full(3, 1 / 3), np.full(3, 1 / 3)
    for seen, row in enumerate(likelihoods, start=101):
        expected *= np.exp(np.sqrt(8 * np.log(3) / seen) * row / (expected @ row))
        expected /= expected.sum()
    exponentiated_gradient(likelihoods, weights, 100.0)
    assert weights == pytest.approx(expected)
    learned = vm.learn(naive.random_table(3, [4] * 6, 3000), weights="learned").describe()
    assert np.ptp(learned["chain_weights"]) > 0.01


def test_an_empty_cell_gives_no_item_and_its_row_counts():
    model = vm.learn(pd.DataFrame({"x": ["1", "1", None, "0"] * 50, "y": "a"}))
    assert model.probability("x=1") == pytest.approx(0.5)
    assert set(model.describe()["columns"][0]["values"]) == {"0", "1"}


def test_labels_stay_as_written(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n" + "007,a\n7,a\nyes,a\n1.0,a\n" * 30)
    values = vm.learn(tmp_path / "t.csv").describe()["columns"][0]["values"]
    assert values == dict.fromkeys(["007", "7", "yes", "1.0"], 0.25)


def test_a_category_first_seen_late_is_learned():
    table = pd.DataFrame({"x": ["a"] * 999 + ["late"], "y": ["p", "q"] * 500})
    model = vm.learn(table, buffer_rows=100)
    assert model.rows == 1000
    assert model.probability("x=late") == pytest.approx(0.001, rel=0.1)


def test_names_are_left_out_and_reach_no_file(tmp_path):
    import zipfile

    table = naive.random_table(4, [3, 3], 500).assign(name=[f"Person {n}" for n in range(500)])
    with pytest.warns(vm.VeilmineWarning, match="names or ids: 'name'"):
        vm.learn(table).save(tmp_path / "m.vmine")
    with zipfile.ZipFile(tmp_path / "m.vmine") as archive:
        assert not any(b"Person" in archive.read(name) for name in archive.namelist())


@pytest.mark.parametrize(("distinct", "kind"), [(20, "category"), (21, "numeric")])
def test_more_than_twenty_numbers_are_binned(distinct, kind):
    column = vm.learn(pd.DataFrame({"x": list(range(distinct)) * 20})).describe()["columns"][0]
    assert (column["kind"], len(column["values"])) == (kind, 8 if distinct > 20 else 20)


def test_input_that_fails_halfway_leaves_the_model_as_it_was(tmp_path):
    table = naive.random_table(5, [3, 3], 400)
    model = vm.learn(table, buffer_rows=100)
    before = naive.file_bytes(model, tmp_path)
    with pytest.raises(vm.InputError, match="c1"):
        model.learn_many(iter([table, table[["c0"]]]))
    assert naive.file_bytes(model, tmp_path) == before


def test_limits_are_refused():
    with pytest.raises(vm.InputError, match="2,001 columns; the limit is 2,000"):
        vm.learn(pa.table({f"c{at}": ["a", "b"] for at in range(2001)}))
    with pytest.raises(vm.InputError, match="5,001 categories; the limit is 5,000"):
        vm.learn(pa.table({"x": [f"v{n}" for n in range(5001)] * 9}))
    with pytest.raises(vm.InputError, match="chains="):
        vm.Model(chains=0)


def test_a_wide_table_finds_the_few_columns_that_matter():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(0, 3, (2000, 80)), columns=[f"c{n}" for n in range(80)])
    table["c79"] = table["c3"]
    assert vm.learn(table, chains=2).probability("c79=1", given="c3=1") > 0.97


def test_trees_grown_on_a_sample_count_every_row(monkeypatch):
    monkeypatch.setattr("veilmine.density.learn.subsample.SAMPLE_ROWS", 1500)
    table = naive.random_table(6, [4] * 12, 30_000)
    table.loc[7, "c0"] = "once"
    model = vm.learn(table, chains=2)
    assert model.density.leaves < 1000
    shares = model.describe()["columns"][0]["values"]
    assert shares == pytest.approx(table["c0"].value_counts(normalize=True).to_dict())
    for items, support in vm.frequent_itemsets(table, min_support=0.2, method="apriori"):
        assert model.probability(items) == pytest.approx(support, abs=0.02)
