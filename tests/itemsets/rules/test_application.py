"""Applying rules to new rows."""

import json
import warnings
from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

import veilmine as vm
from tests.itemsets import naive
from veilmine.itemsets.rules import application

pytestmark = pytest.mark.filterwarnings("ignore::veilmine.errors.VeilmineWarning")


def visits(seed, size, spread=1):
    rng = np.random.default_rng(seed)
    dose, days = rng.normal(50, 10 * spread, size).round(1), rng.integers(0, 365 * spread, size)
    table = pd.DataFrame(
        {"dose": dose, "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")}
    )
    risk = 0.1 + 0.4 * (dose > 58) + 0.4 * (days < 60)
    table["ward"] = rng.choice(["a", "b", None], size)
    return table.assign(fell=np.where(rng.random(size) < risk, "yes", "no"))


def holds(table, item):
    name, _, value = item.partition("=")
    if value[0] not in "[(":
        return table[name] == value
    read = pd.Timestamp if name == "seen" else float
    low, high = value[1:-1].split(",")
    above = True if "inf" in low else table[name] >= read(low)
    return above & (True if "inf" in high else table[name] < read(high))


@pytest.mark.parametrize("stored", [False, True])
def test_rules_hold_where_masks_of_the_raw_values_say(stored, tmp_path, monkeypatch):
    rules = vm.association_rules(visits(0, 3000), target="fell=yes", min_lift=1.2, given="ward=a")
    new = visits(1, 700, spread=3).drop(columns="fell")
    masks = [
        np.all([holds(new, i) for i in (*rule.antecedents, "ward=a")], axis=0) for rule in rules
    ]
    expected = [np.flatnonzero(row).tolist() for row in np.transpose(masks)]
    best = [max((rules[at].confidence for at in own), default=None) for own in expected]
    if stored:
        rules.save(tmp_path / "r.json")
        new.to_csv(tmp_path / "new.csv", index=False)
        rules, new = vm.load(tmp_path / "r.json"), tmp_path / "new.csv"
        monkeypatch.setattr(application, "_PAIRS_A_BATCH", 100 * len(rules))
    assert rules.apply(new).to_pydict() == {"rules": expected, "confidence": best}
    assert 20 < sum(map(bool, expected)) < 300


@given(naive.baskets, naive.baskets)
@pytest.mark.slow
def test_a_basket_is_offered_what_it_lacks_by_the_most_confident_rule(old, new):
    rules = vm.association_rules(old, min_count=1, min_confidence=0.3, max_len=3)
    for basket, row in zip(new, rules.apply(new, top=2).to_pylist(), strict=True):
        held = [at for at, rule in enumerate(rules) if set(rule.antecedents) <= set(basket)]
        scores = {}
        for rule in (rules[at] for at in held):
            for item in set(rule.consequents) - set(basket):
                scores[item] = max(scores.get(item, 0), rule.confidence)
        assert row["rules"] == held and len(set(row["recommended"])) == len(row["recommended"])
        assert [scores[item] for item in row["recommended"]] == sorted(scores.values())[::-1][:2]


def test_order_lines_give_their_ids_in_their_own_types(veilmine):
    days = [date(2024, 1, day) for day in (2, 1, 2, 1, 3)]
    lines = pd.DataFrame({"member": [9, 7, 9, 7, 9], "day": days, "item": [*"aabba"]})
    options = {"basket_id": ["member", "day"], "item": "item"}
    rules = vm.association_rules(lines, min_confidence=0.5, **options)
    applied = rules.apply(lines, top=1, **options).to_pandas()
    assert lines.merge(applied).recommended.map(list).tolist() == [[], [], [], [], ["b"]]
    rules.save("r.json")
    lines.to_csv("lines.csv", index=False)
    line = "apply r.json lines.csv --basket-id member,day --item item --top 1 --format json"
    assert json.loads(veilmine(line).out)["rows"][2]["recommended"] == ["b"]


def test_a_column_that_holds_none_of_the_rules_values_is_named():
    rules = vm.association_rules(visits(0, 3000), target="fell=yes")
    flags = visits(0, 3000).assign(frail=lambda own: own.fell.where(own.index % 2 == 0, "no"))
    with warnings.catch_warnings(action="error"):
        assert len(rules.apply(flags)) == 3000
    rules = vm.association_rules(flags, target="fell=yes")
    with pytest.warns(vm.VeilmineWarning, match="No row holds 'frail=yes', nor any other"):
        rules.apply(flags.assign(frail=flags.frail.str[0].str.upper()))
