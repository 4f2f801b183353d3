import json
import pickle

import numpy as np
import pytest
from scipy import stats

import veilmine as vm
from veilmine.itemsets.statistics.significance import step_up

pytestmark = pytest.mark.filterwarnings("ignore:No rule is significant")
BOUNDS = [f"{name}_{end}" for name in ("support", "confidence", "lift") for end in ("low", "high")]
SEARCH = {"min_support": 0.005, "min_lift": 1, "max_len": 3, "method": "apriori"}


def table(seed, effect=0.4, rows=2000):
    """`cause` raises `outcome`, `echo` follows `cause`, and the rest is noise."""
    rng = np.random.default_rng(seed)
    cause = rng.random(rows) < 0.3
    columns = {
        "cause": cause,
        "echo": cause ^ (rng.random(rows) < 0.1),
        "outcome": rng.random(rows) < 0.15 + effect * cause,
    }
    noise = {f"n{at}": rng.choice(list("abcd"), rows) for at in range(5)}
    return {name: np.where(values, "y", "n") for name, values in columns.items()} | noise


def sides(rules):
    return [rule[:2] for rule in rules]


def test_the_step_up_is_scipys_within_each_family():
    rng = np.random.default_rng(0)
    p_values, families = rng.random(300) ** 4, rng.integers(0, 3, 300)
    found = step_up(p_values, 0.05 / np.bincount(families)[families], families)
    for own in (families == family for family in range(3)):
        assert np.array_equal(found[own], stats.false_discovery_control(p_values[own]) <= 0.05)
    assert 0 < found.sum() < 300


@pytest.mark.parametrize("target", ["outcome", None])
def test_an_outcome_that_depends_on_nothing_gives_no_rule(target):
    runs = 0
    for seed in range(10):
        rules = vm.association_rules(table(seed, 0), target=target, significant=True, **SEARCH)
        runs += any(side in [("outcome=y",), ("outcome=n",)] for each in rules for side in each[:2])
    assert runs <= 1


@pytest.mark.parametrize("method", ["apriori", "ison"])
def test_flags_agree_with_the_filter_and_top_comes_after_it(method):
    options = {**SEARCH, "target": "outcome=y", "method": method, "sort_by": "support"}
    marked = vm.association_rules(table(0), intervals=True, **options)
    kept = vm.association_rules(table(0), significant=True, **options)
    flags = marked.to_pandas()["significant"].tolist()
    assert sides(kept) == [rule for rule, flag in zip(sides(marked), flags, strict=True) if flag]
    assert 5 < len(kept) < len(marked)
    assert list(vm.association_rules(table(0), significant=True, top=5, **options)) == kept[:5]
    first = vm.association_rules(table(0), intervals=True, top=9, **options)
    assert first.to_pandas()["significant"].tolist() == flags[:9]
    assert pickle.loads(pickle.dumps(marked)).to_dict() == marked.to_dict()


def test_pruned_significant_rules_beat_their_simpler_rules_beyond_chance():
    options = {**SEARCH, "target": "outcome=y", "prune": True}
    assert len(vm.association_rules(table(0), **options)) > 10
    kept = vm.association_rules(table(0), significant=True, **options)
    assert [rule.antecedents for rule in kept] == [("cause=y",), ("echo=y",)]


def test_an_idle_item_pads_neither_side_of_a_productive_rule():
    kept = vm.association_rules(table(0), prune=True, significant=True, **SEARCH)
    items = {item for rule in kept for item in rule.antecedents + rule.consequents}
    assert {item.partition("=")[0] for item in items} == {"cause", "echo", "outcome"}


def test_an_interaction_is_productive():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 3000)) < 0.5
    rows = {"a": a, "b": b, "c": rng.random(3000) < 0.1 + 0.6 * (a & b)}
    rows = {name: np.where(values, "y", "n") for name, values in rows.items()}
    kept = vm.association_rules(rows, target="c=y", prune=True, significant=True, **SEARCH)
    assert {rule.antecedents for rule in kept} == {("a=y", "b=y"), ("a=y",), ("b=y",)}


def test_no_significant_rule_comes_with_advice():
    with pytest.warns(UserWarning, match="No rule is significant.*confirm"):
        assert not len(vm.association_rules(table(0), target="n0", significant=True, **SEARCH))


def test_intervals_are_columns_only_when_asked(veilmine, examples):
    line = f"rules {examples / 'patients.csv'} --method apriori --top 3 --format"
    plain, asked = (json.loads(veilmine(f"{line} json {x}").out) for x in ("", "--intervals"))
    assert list(asked["rules"][0]) == [*plain["rules"][0], *BOUNDS, "significant"]
    assert veilmine(f"{line} csv --intervals").out.splitlines()[0].endswith("lift_high,significant")
    assert "Benjamini-Hochberg" in veilmine(f"{line} table --significant").out
    itemsets = vm.frequent_itemsets(table(0), method="apriori", min_support=0.1, intervals=True)
    assert list(itemsets.to_polars().columns) == ["support", "itemsets", *BOUNDS[:2]]
    assert len(itemsets[0]) == 2
    rules = vm.association_rules(itemsets, intervals=True).to_pandas()
    assert len(rules) and rules.lift.between(rules.lift_low, rules.lift_high, "neither").all()
    assert "lift_low" not in vm.association_rules(itemsets).to_pandas()


def test_a_release_shows_intervals_unasked_but_only_to_a_reader(veilmine, examples):
    veilmine(f"learn {examples / 'patients.csv'} -o m.vmine")
    veilmine("protect m.vmine --sensitive diagnosis --t 0.2 -o t.vmine")
    line = "rules t.vmine --min-lift 1 --max-len 2"
    printed = veilmine(line).out
    assert "95% intervals" in printed and "]  no  " in printed and " altered " in printed
    assert "lift_low" not in veilmine(f"{line} --format csv").out
    assert "95% intervals" in veilmine("itemsets t.vmine --top 3").out
