"""Queries, samples and marginals against enumeration."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import veilmine as vm
from tests.density import naive


@pytest.fixture(scope="module")
def model():
    return vm.learn(naive.random_table(7, [3, 3, 4, 2], 3000))


@pytest.fixture(scope="module")
def ages():
    rng = np.random.default_rng(0)
    age = rng.integers(18, 90, 20_000)
    return pd.DataFrame({"age": age, "retired": np.where(age >= 65, "yes", "no")})


def share(joint, **values):
    return joint["p"][(joint[list(values)] == pd.Series(values)).all(axis=1)].sum()


@given(naive.tables(columns=(3, 4), rows=(300, 1500)))
@settings(max_examples=20)
def test_queries_equal_enumeration(table):
    model = vm.learn(table)
    joint = naive.joint(model)
    a, b, c = table.dropna().iloc[0][:3]
    assert model.probability({"c0": a, "c2": c}) == pytest.approx(share(joint, c0=a, c2=c))
    estimate = model.query({"c0": a}, given=[f"c1={b}", f"c2={c}"])
    expected = share(joint, c0=a, c1=b, c2=c) / share(joint, c1=b, c2=c)
    assert (estimate.probability, estimate.error) == (pytest.approx(expected), 0)


def test_an_estimate_is_within_its_stated_error(model, monkeypatch):
    exact = model.probability("c0=v0", given="c3=v1")
    monkeypatch.setattr("veilmine.density.query.inference.EXACT_REACH", 0)
    estimate = model.query("c0=v0", given="c3=v1")
    assert 0 < estimate.error < 0.01
    assert abs(estimate.probability - exact) <= estimate.error


def test_soft_evidence_follows_jeffreys_rule(model):
    inside, outside = (model.probability("c0=v0", given=e) for e in ("c2=v1", "c2!=v1"))
    assert model.probability("c0=v0", given="c2=v1@0.7") == pytest.approx(
        0.7 * inside + 0.3 * outside
    )
    both = {"c2": {"v1": 0.7}, "c1": {"v0": 0.2}}
    assert model.probability("c2=v1", given=both) == pytest.approx(0.7)
    assert model.probability("c1=v0", given=both) == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("evidence", "message"),
    [
        (["c1=v0", "c1=v1"], "impossible"),
        ("c1=v9", "Unknown value"),
        ("c9=v0", "Unknown column"),
        ("c1=v0@1.5", "from 0 to 1"),
        ("c1>3", "holds no numbers"),
        ("c1", "column=value"),
    ],
)
def test_bad_evidence_gets_a_clear_message(model, evidence, message):
    with pytest.raises(vm.InputError, match=message):
        model.probability("c0=v0", given=evidence)


@pytest.mark.parametrize("item", ["age>=30", "age>30", "age<=47", "age=[30,41)"])
def test_ranges_may_cut_through_bins(ages, item):
    true = ages.eval(item.replace("age=[30,41)", "30<=age<41")).mean()
    assert vm.learn(ages).probability(item) == pytest.approx(true, abs=0.002)


def test_samples_follow_the_model_and_the_evidence(model):
    joint = naive.joint(model)
    drawn = model.sample(40_000, given="c2=v1").to_pandas()
    assert set(drawn["c2"]) == {"v1"}
    expected = share(joint, c0="v0", c3="v0", c2="v1") / share(joint, c2="v1")
    assert drawn.eval("c0 == 'v0' and c3 == 'v0'").mean() == pytest.approx(expected, abs=0.01)
    assert model.sample(50) == model.sample(50) != model.sample(50, seed=1)
    assert model.sample(0).num_rows == 0


def test_numbers_are_drawn_inside_their_bin_and_range(ages):
    drawn = vm.learn(ages).sample(5000, given="age=[30,41)").to_pandas()
    assert set(drawn["age"]) == set(range(30, 41))


def test_a_marginal_keeps_the_joint_of_its_columns(model):
    smaller = model.marginal(drop=["c1"])
    assert smaller.columns == ("c0", "c2", "c3")
    joint = naive.joint(model)
    for row in naive.joint(smaller).to_dict("records"):
        assert row.pop("p") == pytest.approx(share(joint, **row), abs=1e-5)


def test_mining_under_evidence_gives_conditional_supports(model):
    found = vm.frequent_itemsets(model, min_support=0.05, given="c2=v1")
    assert len(found) > 5
    for items, support in found:
        assert support == pytest.approx(model.probability(items, given="c2=v1"), abs=1e-6)


def test_odd_rows_rank_first_among_outliers(ages):
    rows = pd.DataFrame({"age": [20, 80, 20, 85], "retired": ["no", "yes", "yes", "abroad"]})
    with pytest.warns(vm.VeilmineWarning, match="never seen"):
        assert vm.learn(ages).outliers(rows, top=2)["row"].to_pylist() == [3, 2]
