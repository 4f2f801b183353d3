"""The ledger: charged first, never overspent, and whole after a crash."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import veilmine as vm
from tests.damage import damaged_bytes, damaged_documents
from veilmine.privacy.dp.budget import Budget
from veilmine.privacy.dp.mechanisms import Spending

LEARN = "learn t.csv --schema s.json --ledger l.json"
SPENDER = """
import os, sys, veilmine as vm
from veilmine.privacy.dp.budget import Budget
from veilmine.privacy.dp.mechanisms import Spending
if sys.argv[2] == "crash":
    os.fsync = lambda descriptor: os._exit(9)
try:
    while True:
        Spending(Budget(0.3), unit="row", purpose="test", ledger=sys.argv[1]).pay()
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

    def full(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(vm.Model, "save", full)
    veilmine(f"{LEARN} --epsilon 0.5 -o r.vmine", code=2)
    assert [each["epsilon"] for each in ledger.describe()["charges"]] == [0.5]


def test_units_are_not_mixed(ledger):
    Spending(Budget(0.1), unit="row", purpose="test", ledger=ledger).pay()
    with pytest.raises(vm.RefusedError, match="one unit"):
        Spending(Budget(0.1), unit="person", purpose="test", ledger=ledger)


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
