"""Confirming a list that someone wrote."""

import json

import numpy as np
import pandas as pd
import pytest

import veilmine as vm

pytestmark = pytest.mark.filterwarnings("ignore::veilmine.errors.VeilmineWarning")


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    age, job = rng.integers(18, 90, 3000), rng.choice(["cook, head", "nurse"], 3000)
    died = np.where(rng.random(3000) < age / 200, "yes", "no")
    pay = rng.choice([">50K", "<=50K"], 3000)
    frame = pd.DataFrame({"age": age, "job": job, "died": died, "pay": pay})
    return frame.assign(
        died=frame.died.mask((job == "nurse") & (age % 3 > 0)), fell=np.where(age > 70, "y", None)
    )


def test_each_rule_is_counted_among_the_rows_whose_outcome_is_known(table, veilmine, tmp_path):
    table.to_csv("t.csv", index=False)
    lines = [
        "\ufeff# Before the audit",
        'age >= 50, "job=cook, head" -> died=yes',
        "",
        "AGE=[18,40), job=nurse → pay=>50K",
        "age>60->fell=y",
    ]
    (tmp_path / "list.txt").write_text("\r\n".join(lines))
    rules = json.loads(veilmine(f"confirm {tmp_path / 'list.txt'} t.csv --format json").out)[
        "rules"
    ]
    known = table[table.died.notna()]
    cases = [
        ((known.age >= 50) & (known.job == "cook, head"), known.died == "yes"),
        ((table.age < 40) & (table.job == "nurse"), table.pay == ">50K"),
        (table.age > 60, table.fell == "y"),
    ]
    for rule, (left, right) in zip(rules, cases, strict=True):
        assert rule["support"] == pytest.approx((left & right).mean())
        assert rule["lift"] == pytest.approx(right[left].mean() / right.mean())
        assert rule["lift_low"] < rule["lift"] < rule["lift_high"]
    assert [rule["significant"] for rule in rules] == [True, False, True]


def test_a_mined_list_keeps_its_outcome_and_its_direction(table):
    mined = vm.association_rules(table, target="died=yes", direction="lower")
    counted = vm.confirm(mined.to_dict(), table)
    assert len(mined) and counted.rows == mined.rows == table.died.count()
    assert [rule.lift for rule in counted] == pytest.approx([rule.lift for rule in mined])
    assert counted.to_pandas().significant.all()
    assert not vm.confirm(mined, table, direction="higher", significant=True)


def test_itemsets_of_baskets_can_be_written_down():
    found = vm.confirm(["tea, jam", "rye"], [["tea", "jam"], ["tea"], ["rye", "jam"], []])
    assert dict(iter(found)) == {("jam", "tea"): 0.25, ("rye",): 0.25}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (b"a=1 -> b=1\nc=1", "line 2: a list holds rules"),
        (b"\na=1 -> b=1 -> c=1", "line 2"),
        (b"a=1 ->", "line 1"),
        (b"a=1 -> a=1", "line 1"),
        (b"job=nurse and age>50 -> died=yes", "line 1.*commas between"),
        (b"job=nurse; age>50", "line 1"),
        (b"job=nurse&age>50", "line 1"),
        (b"job==nurse", "line 1"),
        (b"# none", "lists no pattern"),
        (b"job=caf\xe9", "not UTF-8"),
        (b"agee>3 -> died=yes", "Did you mean 'age'"),
    ],
)
def test_a_faulty_list_is_refused_with_its_line(table, tmp_path, text, said):
    (tmp_path / "list.txt").write_bytes(text)
    with pytest.raises(vm.InputError, match=said):
        vm.confirm(tmp_path / "list.txt", table)


@pytest.mark.parametrize("empty", [False, True])
def test_noise_is_not_reported_as_empty_outcomes(table, empty):
    rule = "age>=50 -> died=yes" if empty else "age>=50 -> job=nurse"
    for _ in range(4):
        found = vm.confirm([rule], table, epsilon=2, privacy_unit="row")
        assert ("outcome is empty" in str(found)) == empty


@pytest.mark.parametrize(
    "line", ["job=nurse, age>50 => pay=>50K", "{job=nurse,age>50} => {pay=>50K}"]
)
def test_a_rule_may_be_written_as_arules_prints_it(table, tmp_path, line):
    (tmp_path / "list.txt").write_text(line)
    held = (table.job == "nurse") & (table.age > 50) & (table.pay == ">50K")
    assert vm.confirm(tmp_path / "list.txt", table)[0].support == pytest.approx(held.mean())


def test_a_private_run_names_the_list_for_a_column_that_the_data_lacks(table):
    with pytest.raises(vm.InputError, match="Unknown column 'agee' in the list"):
        vm.confirm(["agee>3 -> died=yes"], table, epsilon=1, privacy_unit="row")


def test_an_empty_private_list_keeps_its_guarantee(table):
    private = {"epsilon": 1, "privacy_unit": "row"}
    none = vm.association_rules(table[["job", "pay"]], min_lift=50, **private)
    assert not none and vm.confirm(none, table, **private).guarantee["epsilon"] == 1
