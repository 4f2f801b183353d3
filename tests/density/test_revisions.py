"""Runs that update one file lose no row, count none twice, and keep its permissions."""

import os
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import veilmine as vm
from tests.guarantee.test_privacy import private
from veilmine.density.revisions import updating

TABLE = pd.DataFrame({"ward": ["east", "west"] * 60, "shift": "day"})
posix = pytest.mark.skipif(os.name != "posix", reason="modes are POSIX")


@pytest.fixture
def path(tmp_path):
    vm.learn(TABLE).save(tmp_path / "m.vmine")
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "m.vmine"


@pytest.mark.slow
def test_commands_that_update_one_file_take_turns(path):
    lines = ["learn t.csv --update m.vmine"] * 3
    start = [sys.executable, "-m", "veilmine"]
    runs = [subprocess.Popen([*start, *x.split(), "-o", path], cwd=path.parent) for x in lines]
    assert [run.wait(120) for run in runs] == [0, 0, 0]
    assert vm.load(path).rows == 480


def test_a_run_that_waits_too_long_is_refused(path, monkeypatch):
    monkeypatch.setattr("veilmine._runtime.locks.LOCK_SECONDS", 0.05)
    with updating(path), ThreadPoolExecutor(1) as pool:
        second = pool.submit(vm.learn, TABLE, update=path, checkpoint=path)
        with pytest.raises(vm.RefusedError, match="Another run has held the model"):
            second.result()


def test_a_save_never_replaces_a_later_update(path):
    first, *late = vm.learn(TABLE, update=path), vm.merge([vm.load(path)] * 2), vm.load(path)
    late[1].learn_many(TABLE)
    first.save(path)
    for model in late:
        with pytest.raises(vm.RefusedError, match="has changed since"):
            model.save(path)
    first.learn_many(TABLE)
    first.save(path)
    vm.learn(TABLE, update=path, checkpoint=path)
    with pytest.warns(vm.VeilmineWarning, match="left as it is"):
        first.save(path)
    assert vm.load(path).rows == 480


@pytest.mark.parametrize("stop", [vm.InputError("Ragged."), KeyboardInterrupt()])
def test_a_failed_stream_says_what_its_checkpoint_holds(path, stop):
    def batches():
        yield from (TABLE[:25], TABLE[:25])
        deadline = time.monotonic() + 60
        while vm.load(path).rows < 170 and time.monotonic() < deadline:
            time.sleep(0.01)
        raise stop

    with pytest.raises(type(stop), match="holds 170 rows, among them the first 50 of this input"):
        vm.learn(batches(), update=path, checkpoint=path, checkpoint_seconds=0.01)
    assert vm.load(path).rows == 170


def test_a_stream_that_fails_before_a_checkpoint_says_so(path, veilmine):
    Path("bad.csv").write_text("ward,shift\n" + "east,day\n" * 9 + "east,day,1\n")
    said = veilmine("learn bad.csv --update m.vmine -o m.vmine --checkpoint 99", code=2).err
    assert "m.vmine holds no row of this input" in said


@posix
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664])
def test_a_replaced_model_or_ledger_keeps_its_mode(path, mode):
    from veilmine.privacy.dp.ledger import charge

    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    ledger = vm.Ledger.create(path.with_name("ledger.json"), epsilon=5, delta=1e-6)
    group = 4321 if os.geteuid() == 0 else max(os.getgroups(), default=os.getegid())
    for file in (path, ledger):
        os.chown(file, -1, group)
        Path(file).chmod(mode)
    vm.learn(TABLE, update=path).save(path)
    charge(ledger, private(0.5).runs[0])
    for found in map(os.stat, (path, ledger)):
        assert (stat.S_IMODE(found.st_mode), found.st_gid) == (mode, group)


@posix
def test_on_macos_a_ledger_and_its_folder_are_flushed_to_the_disk(tmp_path, monkeypatch):
    import fcntl
    from types import SimpleNamespace

    calls = []
    monkeypatch.setattr("veilmine._runtime.atomic.sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, command: calls.append(command))
    vm.Ledger.create(tmp_path / "ledger.json", epsilon=1, delta=1e-6)
    assert calls == [51, 51]


def test_baskets_are_not_sent_to_protect(veilmine):
    Path("b.txt").write_text("tea jam\ntea\n" * 60)
    said = veilmine("itemsets b.txt --baskets").err
    veilmine("report b.txt --baskets -o page.html")
    for text in (said, Path("page.html").read_text(encoding="utf-8")):
        assert "--epsilon" in text
        assert "veilmine protect" not in text
