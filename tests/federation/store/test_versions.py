"""Each stored format has its own version, and later fields leave old documents their meaning."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import msgspec
import pytest

import veilmine as vm
from tests.guarantee.test_privacy import private
from veilmine.density import storage
from veilmine.density.settings import Settings
from veilmine.federation.protocol.channel import WIRE
from veilmine.federation.store import log
from veilmine.federation.store.cards import CARD
from veilmine.federation.store.datasets import DATASET
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.history import HISTORY
from veilmine.federation.store.policy import POLICY
from veilmine.privacy.dp.ledger import LEDGER, charge

SAMPLES = Path(__file__).parents[2] / "samples"
STORED = [CARD, DATASET, HISTORY, POLICY, log.ENTRY, LEDGER, storage.MODEL]


def open_samples():
    site = vm.Site(SAMPLES / "site-v1")
    events = [entry["event"] for entry in site.log()]
    ledger, model = vm.Ledger(SAMPLES / "ledger-1.json"), vm.load(SAMPLES / "table-1.vmine")
    return site.describe(), events, ledger.describe(), model.columns, model.rows


def raise_version(monkeypatch, format, upgrade):
    monkeypatch.setattr(format, "upgrades", {**format.upgrades, format.version: upgrade})
    monkeypatch.setattr(format, "version", format.version + 1)


@pytest.mark.parametrize("format", [*STORED, WIRE], ids=lambda format: format.noun)
def test_raising_one_version_runs_its_upgrade_and_locks_nothing_out(monkeypatch, format):
    before, upgraded = open_samples(), []
    raise_version(monkeypatch, format, lambda fields: upgraded.append(fields) or fields)
    assert open_samples() == before
    assert bool(upgraded) == (format is not WIRE)


def test_upgrades_run_in_order_and_the_next_write_has_the_new_version(monkeypatch, tmp_path):
    folder = Folder(shutil.copytree(SAMPLES / "site-v1", tmp_path / "site"))
    with monkeypatch.context() as later:
        raise_version(later, HISTORY, lambda fields: fields | {"exact_jobs": ["a" * 64]})
        raise_version(later, HISTORY, lambda f: f | {"exact_jobs": [*f["exact_jobs"], "b" * 64]})
        folder.change_history("load", lambda history: history.considering("c" * 64, most=9))
        assert folder.history("load").exact_jobs == ("a" * 64, "b" * 64, "c" * 64)
    with pytest.raises(vm.InputError, match=r"version 5, .* version 3\. Upgrade Veilmine"):
        folder.history("load")
    assert folder.dataset("load").unit == "kWh"


def test_an_upgraded_ledger_keeps_its_charges(monkeypatch, tmp_path):
    ledger = vm.Ledger(shutil.copy(SAMPLES / "ledger-1.json", tmp_path))
    before = ledger.describe()["charges"]
    raise_version(monkeypatch, LEDGER, lambda fields: fields | {"epsilon": 99.0})
    charge(ledger, private(0.1, before[0]["unit"], purpose="caf\udce9").runs[0])
    assert json.loads(Path(ledger).read_text())["version"] == 3
    assert (ledger.describe()["epsilon"], ledger.describe()["charges"][:-1]) == (99, before)


def test_a_foreign_document_is_named_as_such(tmp_path):
    site = vm.Site.create(tmp_path / "site", name="west", address="127.0.0.1:1")
    with pytest.raises(vm.InputError, match="is not a Veilmine card"):
        site.trust(SAMPLES / "ledger-1.json")


def test_a_setting_cannot_be_stored_until_the_format_says_what_its_absence_means(tmp_path):
    assert asdict(Settings()).keys() == set(storage._Settings.__struct_fields__)
    later = type("Later", (Settings,), {"__annotations__": {"depth": int}, "depth": 3})
    stored = storage.read_model(SAMPLES / "table-1.vmine")
    with pytest.raises(msgspec.ValidationError, match="depth"):
        storage.write_model(type(stored)(**vars(stored) | {"settings": later()}), tmp_path / "m")
