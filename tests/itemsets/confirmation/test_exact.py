"""Exact confirmation gives the figures of pandas and SciPy, whatever form the list comes in."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, fisher_exact

import veilmine as vm
from veilmine.itemsets.confirmation.confirmed import holm

pytestmark = pytest.mark.filterwarnings("ignore::veilmine.VeilmineWarning")

EXACT = {"method": "apriori", "min_support": 0.05}


@pytest.fixture(scope="module")
def table(examples):
    return pd.read_csv(examples / "patients.csv")


def itemsets(*sets, **more):
    return {"itemsets": [{"items": items, "support": 0.1} for items in sets], **more}


def rules(*pairs):
    figures = {"support": 0.1, "confidence": 0.5, "lift": 2}
    return {"rules": [{"antecedents": a, "consequents": c, **figures} for a, c in pairs]}


def supports(result):
    return [each.support for each in result]


@pytest.mark.parametrize(
    "given",
    [(), ["SEX!=male", "age=50"], {"region": ["east", "west"], "age": (None, None)}, "smoker=no"],
)
def test_the_rows_that_were_mined_give_the_same_rules_back(table, tmp_path, given):
    mined = vm.association_rules(table, **EXACT, min_lift=1.3, ranges=True, given=given, max_len=3)
    mined.save(tmp_path / "rules.json")
    for saved in (mined, tmp_path / "rules.json"):
        confirmed = vm.confirm(saved, table)
        assert len(mined) > 5
        assert (list(confirmed), confirmed.rows) == (list(mined), mined.rows)
    assert confirmed.to_dict().get("given") == mined.to_dict().get("given")


def test_items_are_counted_on_the_raw_values():
    table = {
        "n": ["0", "1", "2.0", "7", "39", "47.9", "48", "n/a", None, "[39,48)"],
        "zip": ["007", "7", "7", *["Ab"] * 7],
    }
    expected = {
        "n=[39,48)": 3, "n>=2": 6, "n<2": 2, "n=2": 1, "n=[-inf,7)": 3, "n=n/a": 1, "n=(other)": 6,
        "zip=007": 1, "zip=7": 2, "ZIP=ab": 7, "zip=none": 0,
    }  # fmt: skip
    schema = {"fields": [{"name": "n", "constraints": {"enum": [0, 1, 2]}}]}
    found = vm.confirm(itemsets(*([item] for item in expected)), table, schema=schema)
    assert supports(found) == [count / 10 for count in expected.values()]


def test_baskets_need_no_flag_and_take_evidence(tmp_path):
    (tmp_path / "b.txt").write_text("milk,tea\nmilk\ntea,jam\nmilk,tea,jam\n")
    saved = itemsets(["tea", "milk"], ["milk"], ["rum"], given=["!jam"])
    assert supports(vm.confirm(saved, tmp_path / "b.txt")) == [0.5, 1, 0]


def test_intervals_and_holm_agree_with_scipy(table):
    saved = vm.association_rules(table[::2], **EXACT, min_lift=1.05, max_len=2)
    other = table[1::2]
    found, p_values = vm.confirm(saved, other).to_dict()["rules"], []
    for rule in found:
        keys = ("support", "antecedent support", "consequent support")
        both, left, right = (round(rule[key] * len(other)) for key in keys)
        ends = binomtest(both, left).proportion_ci()
        assert (rule["confidence_low"], rule["confidence_high"]) == pytest.approx(tuple(ends))
        cells = [[both, left - both], [right - both, len(other) - left - right + both]]
        p_values.append(fisher_exact(cells, "greater").pvalue)
    flags = [rule["significant"] for rule in found]
    assert flags == holm(np.array(p_values)).tolist()
    assert 0 < sum(flags) < len(flags)
    kept = vm.confirm(saved, other, significant=True).to_dict()["rules"]
    assert kept == [rule for rule in found if rule["significant"]]


def test_holm_steps_down_and_stops_at_the_first_failure():
    assert holm(np.array([0.03, 0.016, 0.012, 0.04])).tolist() == [False, True, True, False]


def test_copies_of_a_persons_row_add_nothing(table):
    once = table[:400].assign(id=range(400))
    saved = rules((["smoker=yes"], ["readmitted=yes"]), (["age>=60", "sex=male"], ["smoker=no"]))
    expected = vm.confirm(saved, once).to_pandas()
    copied = vm.confirm(saved, pd.concat([once] * 5), person="id")
    pd.testing.assert_frame_equal(copied.to_pandas(), expected)
    assert "400 people" in str(copied)


def test_a_rule_that_no_row_holds_has_no_lift_and_does_not_stand(table, tmp_path):
    found = vm.confirm(rules((["age>=500"], ["sex=male"])), table, person="bmi")
    (rule,) = found.to_dict()["rules"]
    assert (rule["support"], rule["lift"], rule["lift_low"], rule["significant"]) == (
        0,
        None,
        None,
        0,
    )
    found.save(tmp_path / "again.json")
    assert "0 stand" in str(vm.confirm(tmp_path / "again.json", table))


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ('{"rules": [{"anteced', "damaged"),
        ("support,items\n0.5,a=b\n", "not a Veilmine result"),
        ({"patterns": []}, "not a Veilmine result"),
        ({"itemsets": [{"items": [], "support": 0.1}]}, "damaged"),
        (rules((["sex=male"], ["sex=male"])), "both sides"),
        (itemsets(["height=2"]), "Unknown column 'height'"),
        (itemsets(["sex=male", "milk"]), "names no column"),
        (itemsets(["sex=(other)"]), "Name that schema"),
        (itemsets(["age>=old"]), "needs two numbers"),
        (itemsets(["age>=1"], given=["sex=male@0.7"]), "soft evidence"),
        (itemsets(["age>=1"], given=["sex=none"]), "no row matches"),
        (itemsets(*[["sex=male"]] * 100_001), "limit is 100,000"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_a_list_that_cannot_be_counted_gets_a_clear_error(table, tmp_path, saved, message):
    (tmp_path / "r.json").write_text(saved if isinstance(saved, str) else json.dumps(saved))
    with pytest.raises(vm.InputError, match=message):
        vm.confirm(tmp_path / "r.json", table)


def test_the_command_shows_the_earlier_figure_and_its_caveat(veilmine, examples):
    data = examples / "patients.csv"
    veilmine(
        f"rules {data} --method apriori --target readmitted=yes --min-lift 1.2 --top 3 -o r.json"
    )
    printed = veilmine(f"confirm r.json {data}").out
    assert "3 saved rules" in printed
    assert "earlier lift" in printed
    assert "does not allow for the search" in printed
    veilmine(f"itemsets {data} --method apriori --top 3 -o i.json")
    assert "support_low" in veilmine(f"confirm i.json {data} --format csv").out
    assert "is for rules" in veilmine(f"confirm i.json {data} --significant", 2).err


def test_a_result_of_another_kind_is_not_called_damaged(table, tmp_path):
    vm.find_shapes(np.tile([0.0, 1, 5, 2], (20, 1))).save(tmp_path / "days.json")
    with pytest.raises(vm.InputError, match=r"days\.json holds shapes, and this counts only"):
        vm.confirm(tmp_path / "days.json", table)
