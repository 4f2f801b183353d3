"""The ledger: charged first, never overspent, and whole after a crash."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import veilmine as vm
from tests.damage import damaged_bytes, damaged_documents
from veilmine.guarantee.budget import Budget
from veilmine.guarantee.provenance import Period, Unit
from veilmine.privacy.dp.ledger import charge
from veilmine.privacy.dp.mechanisms import Spending

ONE = np.ones(1, np.int64)
LEARN = "learn t.csv --schema s.json --ledger l.json"
SPENDER = """
import os, sys, veilmine as vm
from veilmine.guarantee.provenance import Unit
from veilmine.guarantee.budget import Budget
from veilmine.privacy.dp.mechanisms import Spending
if sys.argv[2] == "crash":
    os.fsync = lambda descriptor: os._exit(9)
try:
    while True:
        Spending(Budget(0.3), unit=Unit("row"), purpose="test", ledger=sys.argv[1]).pay()
        print("paid", flush=True)
except vm.RefusedError:
    pass
"""


@pytest.fixture
def ledger(veilmine):
    Path("t.csv").write_text("x\n" + "a\nb\n" * 50)
    Path("s.json").write_text('{"fields": [{"name": "x", "constraints": {"enum": ["a", "b"]}}]}')
    veilmine("ledger create l.json --epsilon 1 --delta 1e-9")
    return vm.Ledger("l.json")


def test_an_overspend_is_refused_with_what_is_left(veilmine, ledger):
    veilmine(f"{LEARN} --epsilon 0.8 -o one.vmine")
    left = json.loads(veilmine("ledger show l.json --format json").out)["epsilon_left"]
    assert f"--epsilon {left}" in veilmine(f"{LEARN} --epsilon 0.8 -o two.vmine", code=3).err
    assert not Path("two.vmine").exists()
    veilmine(f"{LEARN} --epsilon {left} -o two.vmine")
    assert 0.99 < ledger.describe()["epsilon_spent"] <= 1
    assert (
        "never starts over" in veilmine("ledger create l.json --epsilon 9 --delta .1", code=2).err
    )
    assert "overwrite the ledger" in veilmine(f"{LEARN} --epsilon 0.01 -o l.json", code=2).err


def test_the_charge_comes_after_reading_and_before_the_result(veilmine, ledger, monkeypatch):
    veilmine(f"{LEARN} absent.csv --epsilon 0.5 -o r.vmine", code=2)
    assert ledger.describe()["charges"] == []

    def full(*arguments, **keywords):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(vm.Model, "save", full)
    veilmine(f"{LEARN} --epsilon 0.5 -o r.vmine", code=2)
    assert [each["epsilon"] for each in ledger.describe()["charges"]] == [0.5]


def test_units_are_not_mixed(ledger):
    Spending(Budget(0.1), unit=Unit("row"), purpose="test", ledger=ledger).pay()
    with pytest.raises(vm.RefusedError, match="one unit"):
        Spending(Budget(0.1), unit=Unit("person"), purpose="test", ledger=ledger)


def test_runs_at_once_and_a_crash_neither_lose_nor_overspend(ledger):
    runs = [
        subprocess.Popen([sys.executable, "-c", SPENDER, "l.json", mode], stdout=subprocess.PIPE)
        for mode in ("crash", "run", "run")
    ]
    paid = sum(run.communicate(timeout=120)[0].count(b"paid") for run in runs)
    assert paid == len(ledger.describe()["charges"]) == Budget(1).limit.rho // Budget(0.3).limit.rho


@given(st.data())
@settings(max_examples=150)
def test_damage_never_changes_the_balance(tmp_path, data):
    sample = Path(__file__).parents[2] / "samples" / "ledger-1.json"
    documents = damaged_documents(json.loads(sample.read_text()))
    content = data.draw(
        damaged_bytes(sample.read_bytes()) | documents.map(json.dumps).map(str.encode)
    )
    (tmp_path / "l.json").write_bytes(content)
    try:
        assert vm.Ledger(tmp_path / "l.json").describe() == vm.Ledger(sample).describe()
    except vm.InputError as error:
        assert "l.json" in str(error)


def test_a_ledger_keeps_to_the_column_of_its_unit(tmp_path):
    path = shutil.copy(Path(__file__).parents[2] / "samples" / "ledger-1.json", tmp_path)
    Spending(Budget(0.1), unit=Unit("row"), purpose="", ledger=path).pay()
    ledger = vm.Ledger.create(tmp_path / "new", epsilon=1, delta=1e-9)
    for column in ("patient", "Patient"):
        Spending(Budget(0.1), unit=Unit("person", column), purpose="", ledger=ledger).pay()
    with pytest.raises(vm.RefusedError, match=r"by patient.*by visit"):
        Spending(Budget(0.1), unit=Unit("person", "visit"), purpose="", ledger=ledger)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_every_link_to_a_ledger_has_the_one_budget(ledger, link):
    link("l.json", "other.json")
    for path in ("other.json", "l.json"):
        Spending(Budget(0.6), unit=Unit("row"), purpose="", ledger=path).pay()
    for path in ("other.json", "l.json"):
        with pytest.raises(vm.RefusedError):
            Spending(Budget(0.6), unit=Unit("row"), purpose="", ledger=path)


def test_what_is_offered_can_be_spent_on_runs_that_find_their_items(veilmine):
    ledger = vm.Ledger.create("l.json", epsilon=2, delta=1e-9)
    baskets = [["tea", "jam"], ["tea"]] * 2000
    vm.learn(baskets, baskets=True, epsilon=1, ledger=ledger)
    vm.learn(baskets, baskets=True, epsilon=ledger.describe()["epsilon_left"], ledger=ledger)
    assert 1.99 < ledger.describe()["epsilon_spent"] <= 2


def test_a_run_that_stops_after_the_part_charged_apart_keeps_the_rest(ledger):
    def start(epsilon):
        spending = Spending(Budget(epsilon), unit=Unit("row"), purpose="", ledger=ledger)
        spending.thresholded(ONE, ONE, most_keys=200, most_each=1, l2=1, share=0.1)
        return spending

    start(1)
    left = ledger.describe()["epsilon_left"]
    assert 0.94 < left < 0.96
    start(left).gaussian(ONE, sensitivity=1, share=0.9)
    stopped, finished = ledger.describe()["charges"]
    assert stopped["rho"] == pytest.approx(Budget(1).limit.rho / 10) and finished["epsilon"] == left


def test_show_says_what_is_left_for_a_period(veilmine, ledger):
    january = Period.parse("day=2024-01,2024-02")
    Spending(Budget(1), unit=Unit("row"), purpose="", ledger=ledger, period=january).pay()
    assert "day=2024-01-01,2024-02-01" in veilmine("ledger show l.json").out
    for period, left in (
        ("day=2024-02,2024-03", 1),
        ("day=2024-01-31,2025", 0),
        ("to=2025,2026", 0),
    ):
        shown = veilmine(f"ledger show l.json --period {period} --format json").out
        assert json.loads(shown)["epsilon_left"] == left


@pytest.mark.parametrize(
    "run",
    [
        "learn t.csv --privacy-unit row -o r.vmine",
        "itemsets t.csv --baskets --privacy-unit basket",
        "sequences e.csv --person who --time when --item what",
        "motifs e.csv --value when --no-time --privacy-unit window --window 10 --word 10 "
        "--normalize window",
    ],
)
def test_a_ledger_with_no_delta_left_refuses_a_threshold_before_any_charge(veilmine, ledger, run):
    Path("e.csv").write_text("who,when,what\n1,2,a\n")
    unit, column = {"l": ("row", None), "i": ("basket", None), "m": ("window", None)}.get(
        run[0], ("person", "who")
    )
    # A run of version 1 that found its items took all the delta for thresholds.
    earlier = Spending(Budget(0.1), unit=Unit(unit, column), purpose="").run
    charge(ledger, earlier)
    assert "no delta left" in veilmine(f"{run} --epsilon 0.5 --ledger l.json", code=3).err
    assert len(ledger.describe()["charges"]) == 1 and ledger.describe()["needs_schema"]
    if unit == "row":
        veilmine(f"{LEARN} --epsilon 0.5 -o r.vmine")


def test_periods_that_were_read_in_two_orders_add_up(veilmine, ledger):
    """Both runs read the rows of 01/02/2024."""
    Path("t.csv").write_text("x,day\n" + "a,01/02/2024\nb,01/02/2024\n" * 2000)
    learn = f"{LEARN} --epsilon 0.9 -o r.vmine --period day="
    veilmine(f"{learn}2024-01,2024-02 --date-order mdy")
    assert "cannot pay" in veilmine(f"{learn}2024-02,2024-03 --date-order dmy", code=3).err
    assert ledger.describe("day=2024-02,2024-03")["epsilon_left"] == 1


def test_a_release_is_kept_if_mining_it_fails(veilmine, ledger):
    impossible = "--given x=a --given x=b"
    failed = veilmine(f"rules t.csv --schema s.json --epsilon 1 {impossible} --ledger l.json", 2)
    (kept,) = Path().glob("veilmine-kept-*")
    assert "budget is spent" in failed.err and kept.name in failed.err
    assert (
        vm.load(kept).guarantee["provenance"]["runs"][0]["id"]
        == (ledger.describe()["charges"][0]["id"])
    )


def test_a_private_schema_is_kept_if_it_cannot_be_written(veilmine, ledger, monkeypatch):
    def full(path):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("veilmine.cli.commands.schema.atomic_write", full)
    veilmine("schema t.csv --privacy-unit row --epsilon 9 -o found.json", code=2)
    (kept,) = Path().glob("veilmine-kept-*")
    assert json.loads(kept.read_text())["guarantee"]["epsilon"] == 9


def test_an_update_keeps_to_the_persons_that_its_release_counts(tmp_path):
    """Also where a schema that hides only rows has weakened the guarantee."""
    rows = {"who": [*range(3000)], "visit": [*range(3000)], "x": ["a", "b"] * 1500}
    schema = vm.draft_schema(rows, columns=["x"], privacy_unit="row", epsilon=1)
    first = vm.learn(rows, schema=schema, person="who", epsilon=1)
    ledger = vm.Ledger.create(tmp_path / "l", epsilon=9, delta=1e-9)
    for other in ({"person": "visit"}, {"privacy_unit": "row"}):
        with pytest.raises(vm.InputError, match="person"):
            vm.learn(rows, update=first, epsilon=1, ledger=ledger, **other)
    assert not ledger.describe()["charges"]
    assert vm.learn(rows, update=first, epsilon=1, person="who").guarantee["unit"] == "row"


def test_show_prints_a_ledger_of_version_1(veilmine):
    shutil.copy(Path(__file__).parents[2] / "samples" / "ledger-1.json", "old.json")
    assert "Spent epsilon 0.93" in veilmine("ledger show old.json").out


def test_a_run_that_is_stopped_while_it_pays_does_not_understate_its_cost(ledger, monkeypatch):
    def stopped(ledger, run, **how):
        entry = charge(ledger, run, **how)
        if how.get("paid"):
            raise KeyboardInterrupt
        return entry

    monkeypatch.setattr("veilmine.privacy.dp.mechanisms.charge", stopped)
    with pytest.raises(KeyboardInterrupt) as caught:
        vm.learn("t.csv", schema="s.json", epsilon=1, ledger=ledger)
    assert "may be spent" in caught.value.__notes__[0] and not ledger.describe()["epsilon_left"]
