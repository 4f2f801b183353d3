"""t-close releases, judged from outside: by scoring every possible row."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import veilmine as vm
from benchmarks import datasets
from tests.density import naive
from veilmine.density.model import model_of
from veilmine.density.settings import Settings
from veilmine.density.trees import Tree

pytestmark = pytest.mark.filterwarnings("ignore:Here the sensitive")


def conditionals(model, sensitive):
    """P(sensitive | all others) with a row for each combination of the others, and P(sensitive)."""
    joint = naive.joint(model).fillna("")
    others = [name for name in model.columns if name not in sensitive]
    table = joint.pivot_table("p", others, sensitive, "sum", fill_value=0)
    return table.div(table.sum(axis=1), axis=0), table.sum()


def total_variation(model, sensitive):
    given_others, overall = conditionals(model, sensitive)
    return (given_others - overall).abs().sum(axis=1).max() / 2


def telling(rows=6000):
    """The ward all but gives the diagnosis away."""
    rng = np.random.default_rng(0)
    ward = rng.integers(0, 6, rows)
    ill = rng.random(rows) < np.array([0.97, 0.9, 0.8, 0.25, 0.12, 0.02])[ward]
    return pd.DataFrame({"ward": ward, "ill": np.where(ill, "yes", "no")})


def content_of(path):
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


@given(
    naive.tables(columns=(3, 4), rows=(100, 1500)),
    st.sampled_from([["c0"], ["c1"], ["c2", "c0"], ["c1", "c2"]]),
    st.sampled_from([0, 0.05, 0.2, 0.5]),
)
@settings(max_examples=30)
def test_no_evidence_moves_the_sensitive_columns_past_t(tmp_path, table, sensitive, t):
    vm.protect(vm.learn(table, chains=2), sensitive=sensitive, t=t).save(tmp_path / "r.vmine")
    release = vm.load(tmp_path / "r.vmine")
    true = total_variation(release, sensitive)
    assert true <= t + 1e-9
    found = vm.audit(release)
    assert (found["holds"], found["t"]) == (True, pytest.approx(true, abs=1e-6))
    assert min(tree.counts.sum(axis=1).min() for tree in release.density.chains[0][:-1]) > 9.99


@given(naive.tables(columns=(3, 3), rows=(300, 1500)), st.sampled_from([0.03, 0.1, 0.25]))
@settings(max_examples=20)
def test_an_ordered_column_stays_within_the_earth_movers_distance(table, t):
    table = table.dropna().assign(c1=lambda rows: rows["c1"].str[1].astype(int) ** 2)
    release = vm.protect(vm.learn(table, chains=2), sensitive="c1", t=t, ordered=True, min_group=1)
    given_others, overall = conditionals(release, ["c1"])
    gaps = (given_others - overall)[sorted(overall.index, key=int)]
    true = gaps.cumsum(axis=1).abs().sum(axis=1).max() / max(len(overall) - 1, 1)
    assert true <= t
    assert vm.audit(release)["t"] == pytest.approx(true, abs=1e-6)


def test_flattening_the_sensitive_tree_alone_would_fail():
    model = vm.learn(telling())
    density, ill = model.density, model.columns.index("ill")
    flat = Tree.stump(ill, density.totals[ill])
    chains = tuple(tuple(flat if t.target == ill else t for t in c) for c in density.chains)
    edited = model_of(replace(density, chains=chains), Settings())
    assert total_variation(edited, ["ill"]) > 0.2
    assert total_variation(vm.protect(model, sensitive="ill", t=0.2), ["ill"]) <= 0.2


def test_a_release_with_nothing_left_names_the_telling_column():
    table = telling().assign(drug=lambda rows: rows["ill"].map({"yes": "pill", "no": "none"}))
    with pytest.warns(vm.VeilmineWarning, match="'drug' may give"):
        release = vm.protect(vm.learn(table[["drug", "ill"]]), sensitive="ill", t=0.1)
    assert vm.audit(release)["groups"] == 1


def test_an_audit_catches_a_release_that_only_claims_its_t(veilmine):
    model = vm.learn(telling())
    honest, loose = (vm.protect(model, sensitive="ill", t=t) for t in (0.2, 0.6))
    for density in (loose.density, model.density):
        model_of(density, Settings(), privacy=honest.privacy).save("forged.vmine")
        found = json.loads(veilmine("audit forged.vmine --format json", code=3).out)
        assert found["holds"] is False
        assert found["t"] > 0.4


def test_extrapolating_from_the_overall_distribution_recovers_no_leaf():
    table = naive.random_table(3, [4, 4, 5], 20_000)
    model = vm.learn(table)
    before, overall = conditionals(model, ["c2"])
    after, _ = conditionals(vm.protect(model, sensitive="c2", t=0.15), ["c2"])
    true, shown = (before - overall).to_numpy(), (after - overall).to_numpy()
    hidden = np.abs(true).sum(axis=1) / 2 > 0.2
    assert hidden.sum() > 5
    # Even the best stretch, which a reader could not know, leaves each leaf well off.
    stretch = (true * shown).sum(axis=1) / (shown**2).sum(axis=1)
    assert np.abs(true - stretch[:, None] * shown).sum(axis=1)[hidden].min() > 0.02
    assert len(after.round(9).drop_duplicates()) < len(after) / 2


@pytest.mark.parametrize("sensitive", ["ill", "town", "pay"])
@pytest.mark.parametrize("rows", [120, 6000])
def test_a_planted_value_is_in_no_part_of_a_release(tmp_path, sensitive, rows):
    rng = np.random.default_rng(1)
    table = telling(rows).assign(town=rng.choice(["Ayr", "Ely"], rows), pay=rng.random(rows) * 9e4)
    table.loc[7, ["town", "pay", "ill"]] = "Zzyzx", 987654321.0, "Kuru"
    model = vm.learn(table)
    model.save(tmp_path / "m.vmine")
    vm.protect(model, sensitive=sensitive, t=0.3).save(tmp_path / "r.vmine")
    for trace in (b"Zzyzx", b"Kuru", b"98765"):
        assert trace in content_of(tmp_path / "m.vmine")
        assert trace not in content_of(tmp_path / "r.vmine")
    release = vm.load(tmp_path / "r.vmine")
    knots = release.density.domain.columns[3].bins.spread.knots
    assert knots.max() < 1e5
    assert not np.isin(knots, table["pay"]).any()
    assert np.isfinite(release.score_samples(table)).all()


def test_a_release_answers_everything_and_learns_nothing(veilmine):
    telling().to_csv("t.csv", index=False)
    veilmine("learn t.csv -o m.vmine")
    printed = veilmine("protect m.vmine --sensitive ILL --t 0.2 -o r.vmine --format json")
    worst = json.loads(printed.out)["moved"][0]
    assert vm.load("m.vmine").probability(worst["items"]) == pytest.approx(worst["before"])
    assert vm.load("r.vmine").probability(worst["items"]) == pytest.approx(worst["after"])
    assert abs(worst["before"] - worst["after"]) > 0.03
    for line in ("itemsets", "rules --min-confidence 0.1", "inspect", "audit"):
        assert "t-close at t = 0.2" in "".join(veilmine(f"{line} r.vmine"))
    for line in ("query r.vmine ill=yes", "sample r.vmine -n 2", "score r.vmine t.csv"):
        assert veilmine(line).out
    for line in ("learn t.csv --update", "merge m.vmine", "protect --sensitive ill --t 0.1"):
        assert "release" in veilmine(f"{line} r.vmine -o x.vmine", code=2).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--sensitive ill --t 2 -o r.vmine", "from 0 to 1"),
        ("--sensitive ill --t nan -o r.vmine", "from 0 to 1"),
        ("--t 0.2 -o r.vmine", "--sensitive"),
        ("--sensitive il --t 0.2 -o r.vmine", "Did you mean 'ill'"),
        ("--sensitive ill,ward --t 0.2 -o r.vmine", "at least one other"),
        ("--sensitive ill --t 0.2 --ordered -o r.vmine", "--order"),
        ("--sensitive ill --t 0.2 --min-group 9999 -o r.vmine", "Lower --min-group"),
        ("--sensitive ill --t 0.2 -o m.vmine", "overwrite m.vmine"),
    ],
)
def test_bad_requests(veilmine, options, message):
    vm.learn(telling()).save("m.vmine")
    assert message in veilmine(f"protect m.vmine {options}", code=2).err


def test_adult_occupation(shared_data):
    rows = datasets.adult_nine()
    release = vm.protect(vm.learn(rows), sensitive=["occupation"], t=0.2)
    jobs, known = rows["occupation"].unique(), rows.drop(columns="occupation").drop_duplicates()
    joint = np.exp([release.score_samples(known.assign(occupation=job)) for job in jobs]).T
    overall = [release.probability({"occupation": job}) for job in jobs]
    assert np.abs(joint / joint.sum(axis=1, keepdims=True) - overall).sum(axis=1).max() / 2 <= 0.2
    found = datasets.supports(release, 0.01, drop=["occupation"])
    assert datasets.f1(found, datasets.exact(rows, 0.01, drop=["occupation"])) >= 0.97
