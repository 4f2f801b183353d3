"""Files that earlier releases wrote must open whole. Add samples; never rewrite one."""

import json
from pathlib import Path
from zipfile import ZipFile

import pytest

import veilmine as vm

SAMPLES = Path(__file__).parent / "samples"


@pytest.mark.parametrize(
    ("name", "items", "probability", "kind"),
    [
        ("table-1.vmine", ["age>=60", "diagnosis=copd"], 0.0636837, None),
        ("weighted-2.vmine", ["area=town"], 0.25, None),
        ("cuts-2.vmine", ["claim=0", "age=[65,inf)"], 0.2541885, None),
        ("baskets-1.vmine", ["bread", "milk"], 0.4996887, None),
        ("t-close-1.vmine", ["age>=60", "diagnosis=copd"], 0.0326842, "t-closeness"),
        ("private-1.vmine", ["age>=60", "diagnosis=copd"], 0.0614636, "differential-privacy"),
        ("private-baskets-2.vmine", ["i0", "i1"], 0.1083014, "differential-privacy"),
        ("private-3.vmine", ["smoker=yes", "diagnosis=copd"], 0.0838969, "differential-privacy"),
        ("private-baskets-3.vmine", ["i0", "i1"], 0.0406814, "differential-privacy"),
        ("private-2.vmine", ["age>=60", "diagnosis=copd"], 0.0631767, "differential-privacy"),
    ],
)
def test_models_give_the_answers_that_they_gave(name, items, probability, kind):
    model = vm.load(SAMPLES / name)
    assert model.probability(items) == pytest.approx(probability, abs=1e-6)
    assert (model.guarantee and model.guarantee["kind"]) == kind
    assert len(vm.frequent_itemsets(model, min_support=0.1)) > 0


def test_a_release_keeps_the_measurements_that_its_rules_come_from():
    (rule,) = vm.association_rules(SAMPLES / "private-3.vmine", target="diagnosis=copd")
    assert set(rule.antecedents) == {"smoker=yes"}


def test_a_working_model_learns_on(examples):
    start = vm.load(SAMPLES / "table-1.vmine")
    assert (
        vm.learn(examples / "patients.csv", update=start, columns=start.columns).rows
        == 2 * start.rows
    )


def test_a_t_close_release_passes_its_audit():
    assert vm.audit(SAMPLES / "t-close-1.vmine")["holds"] is True


def test_a_ledger_keeps_its_charges():
    described = vm.Ledger(SAMPLES / "ledger-1.json").describe()
    assert (described["epsilon"], described["delta"]) == (3, 1e-8)
    assert [(each["unit"], each["epsilon"]) for each in described["charges"]] == [("row", 1)]


@pytest.mark.parametrize(
    "damage", [{"total": 1.5}, {"total": 1e14}, {"squares": 1e100}, {"rows": 1}]
)
def test_sums_of_weights_that_do_not_fit_the_rows_are_damage(tmp_path, damage):
    with ZipFile(SAMPLES / "weighted-2.vmine") as old, ZipFile(tmp_path / "m.vmine", "w") as new:
        document = json.loads(old.read("model.json"))
        document["weighted"] |= damage
        new.writestr("model.json", json.dumps(document))
        for name in old.namelist()[1:]:
            new.writestr(name, old.read(name))
    with pytest.raises(vm.InputError, match="damaged"):
        vm.merge([tmp_path / "m.vmine", SAMPLES / "weighted-2.vmine"])


def test_a_ledger_keeps_its_periods():
    ledger = vm.Ledger(SAMPLES / "ledger-2.json")
    assert [
        ledger.describe(f"day=2024-0{n},2024-0{n + 1}")["epsilon_spent"] for n in (1, 2, 3)
    ] == [1, 0.5, 0]
