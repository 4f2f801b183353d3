"""Rules for an outcome: risk ratios, adjustment, reversal, empty outcomes and people."""

import json
import re
from collections import Counter
from copy import copy

import numpy as np
import pandas as pd
import pytest

import veilmine as vm
from tests.guarantee.test_privacy import private as privacy

pytestmark = pytest.mark.filterwarnings("ignore::veilmine.errors.VeilmineWarning")
EVERY = {"target": "died=yes", "significant": False, "prune": False, "intervals": True}


def ward(seed=0, size=20_000):
    """The drug halves the risk, but goes to the frail. `colour` does nothing."""
    rng = np.random.default_rng(seed)
    frail, male = rng.random((2, size)) < [[0.3], [0.5]]
    drug = rng.random(size) < np.where(frail, 0.8, 0.15)
    died = rng.random(size) < np.where(frail, 0.4, 0.03) * (1 - drug / 2) * (1 + male / 2)
    columns = {"frail": frail, "male": male, "drug": drug, "died": died}
    table = pd.DataFrame({name: np.where(own, "yes", "no") for name, own in columns.items()})
    return table.assign(colour=rng.choice(["red", "green", "blue"], size))


@pytest.fixture(scope="module")
def table():
    return ward()


def by_antecedent(rules):
    return {", ".join(rule["antecedents"]): rule for rule in rules.to_dict()["rules"]}


def mantel_haenszel(table, antecedents, strata):
    """The ratio and Greenland and Robins' interval, a stratum at a time."""
    above = below = spread = 0
    for _, part in table.groupby(strata or (lambda _: 0)):
        exposed = np.all([part[c] == v for c, v in (own.split("=") for own in antecedents)], axis=0)
        case, rows = part.died == "yes", len(part)
        a, c, n1, n0 = sum(case & exposed), sum(case & ~exposed), sum(exposed), sum(~exposed)
        above, below = above + a * n0 / rows, below + c * n1 / rows
        spread += (n1 * n0 * (a + c) - a * c * rows) / rows**2
    return above / below * np.exp(np.array([0, -1, 1]) * 1.959964 * (spread / above / below) ** 0.5)


@pytest.mark.parametrize("adjust", [[], ["frail"], ["frail", "male"]])
def test_ratios_intervals_and_reversals_equal_a_naive_twins(table, adjust):
    table = table[:4000]
    rules = vm.association_rules(table, adjust=adjust, max_len=3, min_support=0.01, **EVERY)
    for rule in rules.to_dict()["rules"]:
        left = rule["antecedents"]
        expected = mantel_haenszel(table, left, adjust)
        assert [rule[f"risk_ratio{end}"] for end in ("", "_low", "_high")] == pytest.approx(
            expected
        )
        others = set(table) - {"died", *adjust, *(item.split("=")[0] for item in left)}
        further = {name: mantel_haenszel(table, left, [*adjust, name]) for name in others}
        turned = {
            n for n, (_, low, high) in further.items() if (high < 1, low > 1)[int(expected[0] < 1)]
        }
        assert set(rule["reversed_by"]) == turned
    assert len(rules) > 8


@pytest.mark.parametrize("copies", [1, 3])
def test_adjusted_rules_are_confirmed_by_their_adjusted_ratio(table, tmp_path, copies):
    adjust = ["frail", "male"]
    mined = vm.association_rules(table, target="died=yes", adjust=adjust, direction="lower")
    mined.save(tmp_path / "r.json")
    other = ward(seed=1, size=6000).assign(who=range(6000))
    found = vm.confirm(tmp_path / "r.json", pd.concat([other] * copies), person="who")
    rule = by_antecedent(found)["drug=yes"]
    expected = mantel_haenszel(other, ["drug=yes"], adjust)
    assert [rule[f"risk_ratio{end}"] for end in ("", "_low", "_high")] == pytest.approx(expected)
    assert rule["significant"] and rule["lift"] > 1 and "adjusted for frail, male" in str(found)


def test_adjusted_rules_are_confirmed_under_noise(table):
    mined = vm.association_rules(table, adjust="frail", max_len=2, **EVERY, direction="both")
    listed = mined.to_dict() | {"guarantee": privacy().to_dict()}
    found = by_antecedent(vm.confirm(listed, table, epsilon=2, privacy_unit="row"))
    assert found["drug=yes"]["risk_ratio"] == pytest.approx(0.5, abs=0.15)
    assert found["drug=yes"]["significant"] and not found["colour=red"]["significant"]


@pytest.mark.slow
def test_the_adjusted_ratio_is_that_of_statsmodels(table):
    tables = pytest.importorskip("statsmodels.stats.contingency_tables")
    strata = [
        pd.crosstab(own.drug, own.died).values[::-1, ::-1] for _, own in table.groupby("frail")
    ]
    rules = by_antecedent(vm.association_rules(table, adjust="frail", **EVERY))
    expected = tables.StratifiedTable(strata).riskratio_pooled
    assert rules["drug=yes"]["risk_ratio"] == pytest.approx(expected)


@pytest.mark.parametrize("learned", [False, True])
def test_a_confounded_rule_is_marked_and_adjusting_turns_it(table, learned):
    source = vm.learn(table) if learned else table
    crude = by_antecedent(vm.association_rules(source, target="died=yes"))
    assert crude["drug=yes"]["lift"] > 1 and crude["drug=yes"]["reversed_by"] == ["frail"]
    assert crude["frail=yes"]["reversed_by"] == [] and "colour" not in "".join(crude)
    options = {"target": "died=yes", "adjust": ["frail"]}
    lower = by_antecedent(vm.association_rules(source, direction="lower", **options))
    assert lower["drug=yes"]["risk_ratio_low"] < 0.5 < lower["drug=yes"]["risk_ratio_high"] < 0.6
    higher = by_antecedent(vm.association_rules(source, **options))
    assert "drug=no" in higher and not lower.keys() & higher.keys()
    both = by_antecedent(vm.association_rules(source, direction="both", **options))
    assert {"drug=yes", "drug=no", "male=yes"} <= both.keys()


@pytest.mark.parametrize("form", ["table", "csv", "jsonl", "json", "spmf", "pmml"])
def test_a_reversal_shows_in_every_format(table, veilmine, form):
    table[["frail", "drug", "died"]].rename(columns={"frail": "ZZ"}).to_csv("t.csv", index=False)
    printed = veilmine(f"rules t.csv --target died=yes --max-len 2 --format {form}").out
    assert printed.replace("ZZ=", "").count("ZZ") == 1


def test_what_protects_fully_is_found_though_its_rule_has_no_support(table):
    table = table.assign(died=table.died.where(table.colour != "red", "no"))
    best = vm.association_rules(table, target="died=yes", direction="lower").to_dict()["rules"][0]
    assert (best["antecedents"], best["support"], best["risk_ratio"]) == (["colour=red"], 0, 0)
    assert 0 < best["risk_ratio_high"] < 0.01


def test_an_adjusted_search_finds_nothing_where_only_the_strata_matter():
    runs = 0
    for seed in range(10):
        table = ward(seed, 1500)
        risk = np.where(table.frail == "yes", 0.2, 0.01)
        table["died"] = np.where(np.random.default_rng(seed + 99).random(1500) < risk, "yes", "no")
        runs += bool(
            vm.association_rules(table, target="died=yes", adjust="frail", direction="both")
        )
    assert runs <= 1


@pytest.mark.parametrize("learned", [False, True])
def test_rows_with_an_empty_outcome_are_left_out(table, learned):
    unknown = (table.colour != "red") & (np.arange(len(table)) % 4 > 0)
    table = table.assign(died=table.died.mask(unknown))
    source = vm.learn(table) if learned else table
    rules = vm.association_rules(source, **EVERY)
    assert rules.to_dict()["empty_outcomes"] == pytest.approx(unknown.sum(), rel=0.01 * learned)
    assert "the outcome is empty" in str(rules)
    red = by_antecedent(rules)["colour=red"]
    assert red["lift_low"] < 1 < red["lift_high"] and not red["significant"]
    mined = vm.association_rules(vm.frequent_itemsets(source, min_support=0.01), **EVERY)
    assert by_antecedent(mined)["colour=red"]["lift"] == pytest.approx(red["lift"])


def test_a_flag_keeps_its_empty_cells(table):
    flagged = table.assign(died=table.died.where(table.died == "yes"))
    rules = vm.association_rules(flagged, target="died")
    assert list(rules) == list(vm.association_rules(table, target="died=yes"))


def test_pruning_drops_what_restates_a_column(table):
    table = table.assign(hue=table.colour.map({"red": "warm", "green": "cold", "blue": "cold"}))
    table["weak"] = table.frail.str.upper()
    rules = vm.association_rules(table, min_lift=1.3, min_support=0.05, prune=True)
    columns = [{item.split("=")[0] for item in rule[0] + rule[1]} for rule in rules]
    assert {"frail", "drug"} in columns
    assert not any("weak" in own or {"hue", "colour"} <= own for own in columns)
    assert max(Counter(frozenset(rule[0] + rule[1]) for rule in rules).values()) == 1


def test_a_copy_of_the_target_gives_rules_only_if_nothing_else_does(table):
    table = table.assign(buried=table.died.str.upper())
    with pytest.warns(vm.VeilmineWarning, match="only restate the target.*'buried'"):
        assert "buried" not in "".join(by_antecedent(vm.association_rules(table, target="died")))
    options = {"target": "died=yes", "columns": ["died", "buried", "colour"]}
    assert list(by_antecedent(vm.association_rules(table, **options))) == ["buried=YES"]
    assert not vm.association_rules(table, prune=True, **options)


@pytest.mark.parametrize("person", ["who", None])
def test_people_are_the_draws(person):
    """Ten copies of each person tell no more than one."""
    once = ward(size=600)
    copies = pd.concat([once.assign(**{person or "patient_id": range(600)})] * 10)
    rules = vm.association_rules(copies, person=person, min_support=0.01, **EVERY)
    assert (rules.to_dict()["people"], rules.rows) == (600, 6000)
    expected = by_antecedent(vm.association_rules(once, min_support=0.01, **EVERY))
    assert by_antecedent(rules).keys() == expected.keys()
    for name, rule in by_antecedent(rules).items():
        for key, value in rule.items():
            assert value == (pytest.approx if isinstance(value, float) else copy)(
                expected[name][key]
            )
    sets = [
        vm.frequent_itemsets(own, person=p, intervals=True)
        for own, p in [(copies, person), (once, None)]
    ]
    assert np.allclose(*(each.to_pandas().support_high for each in sets))


def test_a_saved_result_keeps_ratios_and_reversals(table, tmp_path):
    rules = vm.association_rules(table, target="died=yes", intervals=True)
    rules.save(tmp_path / "r.json")
    loaded = vm.load(tmp_path / "r.json")
    assert json.dumps(loaded.to_dict()) == json.dumps(rules.to_dict())
    assert loaded.to_arrow().equals(rules.to_arrow()) and "(reversed by frail)" in str(loaded)


@pytest.mark.slow
def test_an_empty_private_list_names_a_size_that_shows_the_rule():
    fields = [{"name": n, "type": "string", "constraints": {"enum": ["y", "n"]}} for n in "abcde"]

    def rules(size, lift):
        held = np.random.default_rng(0).random((5, size))
        flags = held < [[0.1], [0.5], [0.5], [0.5], [0]]
        flags[4] = held[4] < np.where(flags[0], 0.1 * lift, 0.1 * (1 - 0.1 * lift) / 0.9)
        table = dict(zip("abcde", np.where(flags, "y", "n"), strict=True))
        return vm.association_rules(table, target="e=y", epsilon=0.5, schema={"fields": fields})

    with pytest.warns(vm.VeilmineWarning) as said:
        while rules(2000, 1):  # One run in twenty may list a false rule.
            pass
    advice = re.search(r"lift of ([\d.]+) .* roughly ([\d,]+) rows", str(said[-1].message))
    lift, size = float(advice[1]), int(advice[2].replace(",", ""))
    assert 2000 < size < 30_000
    assert ("a=y",) in [rule.antecedents for rule in rules(3 * size, lift)]


@pytest.mark.slow
def test_adjusted_intervals_cover_where_people_differ_in_their_risk():
    covered = 0
    for seed in range(300):
        rng = np.random.default_rng(seed)
        who, old = np.arange(800).repeat(rng.integers(1, 9, 800)), rng.random(800) < 0.4
        drug = rng.random(800) < np.where(old, 0.7, 0.2)
        risk = np.where(old, 0.45, 0.1) * rng.uniform(0.05, 1.95, 800) / (1 + drug)
        flags = {"old": old[who], "drug": drug[who], "died": rng.random(len(who)) < risk[who]}
        table = {"person": who} | {key: np.where(own, "yes", "no") for key, own in flags.items()}
        rules = vm.association_rules(table, target="died=yes", adjust="old", significant=False)
        rule = by_antecedent(rules)["drug=yes"]
        covered += rule["risk_ratio_low"] < 0.5 < rule["risk_ratio_high"]
    assert 0.925 <= covered / 300 <= 0.99


@pytest.mark.parametrize("mark", ["NA", "null", "?"])
@pytest.mark.parametrize("private", [{}, {"epsilon": 10, "privacy_unit": "row"}])
def test_an_outcome_that_is_marked_unknown_is_left_out_like_an_empty_one(mark, private):
    rows = [("yes", "yes")] * 2 + [("yes", "no"), ("no", "yes")] + [("no", "no")] * 2
    data = pd.DataFrame((rows + [("no", mark)] * 4) * 400, columns=["smoker", "died"])
    data["fell"] = data["died"].where(data["died"] == "yes", mark)
    asked = {"columns": ["smoker", "died"], "min_lift": 1.1, **private}
    (mined,) = vm.association_rules(data, target="died=yes", **asked)
    lines = ["smoker=yes -> died=yes", "smoker=yes -> fell=yes"]
    lifts = [mined.lift, *(rule.lift for rule in vm.confirm(lines, data, **private))]
    assert lifts == pytest.approx([4 / 3, 4 / 3, 20 / 9], abs=0.05)  # A flag keeps its rows.
    (itself,) = vm.association_rules(data, target=f"died={mark}", **asked)
    assert itself.support == pytest.approx(0.4, abs=0.02)


@pytest.mark.parametrize(
    "options", [{"cuts": {"bmi": [30]}}, {"epsilon": 10, "privacy_unit": "row"}]
)
def test_a_target_may_be_a_comparison_with_the_end_of_a_bin(options):
    bmi = np.arange(4000) % 200 / 10 + 20
    data = {"bmi": bmi, "active": np.where(bmi < 28, "yes", "no")}
    (rule,) = vm.association_rules(data, target="bmi>=30", **options)
    assert rule[:2] == (("active=no",), ("bmi=[30,inf)",))
    assert rule.confidence == pytest.approx(10 / 12, abs=0.02)


def test_a_result_that_counts_each_person_once_says_people(table):
    visits = table.head(4000).assign(who=np.arange(4000) // 4)
    rules = vm.association_rules(visits, epsilon=10, person="who", **EVERY)
    for result in (rules, vm.confirm(rules, visits, epsilon=10, person="who")):
        assert f"{result.rows:,} people" in str(result) and abs(result.rows - 1000) < 100
