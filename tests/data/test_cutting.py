"""Bins without privacy: heavy values, round edges, the user's cuts, and drafts of them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import veilmine as vm

RNG = np.random.default_rng(0)
CLAIMS = pd.DataFrame(
    {
        "claim": np.where(RNG.random(20_000) < 0.87, 0, RNG.lognormal(-1, 1.4, 20_000).round(4)),
        "age": RNG.integers(0, 90, 20_000),
        "visits": RNG.poisson(1.2, 20_000),
        "ill": RNG.choice(["yes", "no"], 20_000),
    }
)
AGES = ("[-inf,18)", "[18,65)", "[65,inf)")
PRIVATE = {"epsilon": 5, "privacy_unit": "row"}


def labels(model, name):
    domain = model.density.domain
    return domain.columns[domain.index(name)].labels


def bounded(name, low, high, **keys):
    return {"fields": [{"name": name, "constraints": {"minimum": low, "maximum": high}, **keys}]}


def test_a_heavy_value_stands_alone_and_samples_keep_the_tail(tmp_path):
    vm.learn(CLAIMS, columns=["claim"]).save(tmp_path / "m.vmine")
    model = vm.load(tmp_path / "m.vmine")
    found = labels(model, "claim")
    assert (len(found), found[0], found[1][:3]) == (8, "0", "(0,")
    assert model.probability("claim=-3") == 0
    assert model.probability(f"claim={found[1]}") == pytest.approx(0.13 / 7, rel=0.15)
    drawn = model.sample(200_000)["claim"].to_numpy()
    assert drawn.mean() == pytest.approx(CLAIMS.claim.mean(), rel=0.05)
    assert drawn.min() == 0


def test_confirm_counts_the_items_of_a_heavy_value_and_of_counts(veilmine):
    CLAIMS[["claim", "visits"]].to_csv("t.csv", index=False)
    veilmine("itemsets t.csv --method apriori --ranges --min-support 0.01 -o r.json")
    again = json.loads(veilmine("confirm r.json t.csv --format json").out)
    mined, counted = (
        {frozenset(each["items"]): each["support"] for each in document["itemsets"]}
        for document in (json.loads(Path("r.json").read_text()), again)
    )
    assert counted == pytest.approx(mined)
    assert mined[frozenset(["visits>=2"])] == pytest.approx((CLAIMS.visits >= 2).mean())
    assert len(vm.frequent_itemsets(CLAIMS, ranges=True, with_items="visits>=2")) > 0


def test_an_edge_just_past_a_common_value_is_round():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        rates = np.append(rng.uniform(0, 5, 3000).round(3), rng.choice([0, 1.25, 2.1], 900))
        model = vm.learn(pd.DataFrame({"rate": rates}), chains=1)
        assert all(round(edge, 4) == edge for edge in model.density.domain.columns[0].bins.edges)


def test_cuts_survive_update_merge_and_protect(tmp_path):
    vm.learn(CLAIMS[:5000], cuts={"AGE": [65, 18]}).save(tmp_path / "m.vmine")
    updated = vm.load(tmp_path / "m.vmine")
    updated.learn_many(CLAIMS[5000:9000])
    merged = vm.merge([vm.learn(CLAIMS[9000:]), updated])
    release = vm.protect(merged, sensitive="ill", t=0.2)
    for model in (updated, merged, release):
        assert labels(model, "age") == AGES
        assert labels(model, "claim")[0] == "0"
        assert model.probability("age<18") == pytest.approx(0.2, abs=0.015)


def test_rows_are_kept_when_a_value_becomes_heavy_between_the_same_edges():
    model = vm.learn(pd.DataFrame({"n": [0] * 60 + [*range(1, 41)]}), bins=2)
    model.learn_many(pd.DataFrame({"n": [0, 1]}), cuts={"n": [1]})
    assert labels(model, "n") == ("[-inf,1)", "[1,inf)")
    assert model.probability("n<1") == pytest.approx(0.6, abs=0.02)


@pytest.mark.parametrize(
    "options",
    [
        {"schema": {"fields": [{"name": "age", "cuts": [18, 65]}]}},
        {"schema": bounded("age", 0, 100, cuts=[18, 65]), "bins": "auto"},
        {"schema": bounded("age", 0, 100, cuts=[50]), "cuts": {"age": [18, 65]}},
        {"schema": bounded("age", 0, 100), "cuts": {"age": [18, 65]}, **PRIVATE},
        {"schema": bounded("age", 0, 100, cuts=[18, 65]), "bins": "auto", **PRIVATE},
    ],
)
def test_cuts_come_from_the_option_or_else_the_schema(options):
    assert labels(vm.learn(CLAIMS, columns=["age"], **options), "age")[:3] == AGES


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--cuts age", "COLUMN=A,B"),
        ("--cuts age=1,x", "finite numbers"),
        ("--cuts age=nan", "finite numbers"),
        ("--cuts aeg=5", "Did you mean 'age'"),
        ("--cuts age=5 --categorical age", "Choose one"),
        ("--cuts age=200 --schema s.json", "beyond the schema's bounds"),
        ("--bins many", "a whole number or auto"),
    ],
)
def test_refusals(veilmine, flags, message):
    CLAIMS[:50].to_csv("t.csv", index=False)
    Path("s.json").write_text(json.dumps(bounded("age", 0, 100)))
    assert message in veilmine(f"itemsets t.csv {flags}", code=2).err


def test_equal_bins_that_hold_most_rows_in_one_get_a_hint_or_under_noise_better_ones():
    release = vm.learn(CLAIMS[["claim"]], schema=bounded("claim", 0, 80), epsilon=1)
    assert labels(release, "claim")[0] == "0"
    with pytest.warns(vm.VeilmineWarning, match="Most rows of 'claim' fall in one"):
        model = vm.learn(CLAIMS[["claim"]], schema=bounded("claim", 0, 80))
        assert labels(model, "claim")[0] == "[-inf,10)"


@pytest.mark.filterwarnings("ignore::veilmine.VeilmineWarning")
def test_a_draft_has_cuts_and_text_values_and_counts_people():
    table = CLAIMS.astype(str).assign(who=np.arange(len(CLAIMS)) // 20)
    table.loc[:19, "ill"] = "Zzyzx"
    table.loc[1000:1999, "claim"] = "N"
    draft = vm.draft_schema(table, person="WHO")
    fields = {field["name"]: field for field in draft["fields"]}
    assert list(fields) == list(CLAIMS)
    assert fields["ill"]["constraints"]["enum"] == ["no", "yes"]
    assert (fields["claim"]["apart"], fields["claim"]["textValues"]) == ([0], ["N"])
    model = vm.learn(table, schema=draft, columns=["claim"])
    assert model.probability("claim=N") == pytest.approx(0.05, abs=0.002)
    assert model.probability("claim=0") == pytest.approx(0.87 * 0.95, abs=0.01)
    assert len(labels(model, "claim")) >= 9
