import json
import os
import socket
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

import veilmine as vm
from tests.federation.sites import set_policy
from veilmine.cli.main import run
from veilmine.federation.demo import free_addresses

pytestmark = pytest.mark.slow

NAMES = ["north", "east", "São Paulo"]
DAYS = ["load", "--window", "1d", "--word", "6"]


@pytest.fixture
def folders(tmp_path, examples, monkeypatch, capsys):
    """Three sites that were set up from the command line."""
    monkeypatch.chdir(examples)
    folders = [str(tmp_path / name) for name in NAMES]
    for folder, name, address in zip(folders, NAMES, free_addresses(3), strict=True):
        assert run(["site", "init", folder, "--name", name, "--address", address]) == 0
    for folder in folders:
        assert run(["site", "trust", folder, *(f"{each}/card.json" for each in folders)]) == 0
        series = ["meter.csv", "--series-id", "meter", "--unit", "kWh"]
        set_policy(vm.Site(folder), require_dp="false")
        assert run(["site", "share", folder, "load", *series]) == 0
        assert run(["site", "share", folder, "rows", "patients.csv", "--allow-exact-counts"]) == 0
    monkeypatch.chdir(tmp_path)
    capsys.readouterr()
    return folders


@pytest.fixture
def serving(folders):
    """All of them, the initiator too."""
    with ExitStack() as stack:
        for folder in folders:
            stack.enter_context(vm.Site(folder).serving())
        yield folders


def printed(capsys, *arguments):
    assert run([*arguments, "--format", "json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_demo_needs_nothing_and_leaves_nothing(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    found = printed(capsys, "federate", "demo")
    assert found["windows"] == 7 * 41 and len(found["sites"]) == 3 and len(found["patterns"]) > 1
    assert not list(tmp_path.iterdir())


def test_only_the_card_is_public(folders):
    folder = Path(folders[0])
    assert "PRIVATE" not in (folder / "card.json").read_text()
    if os.name == "posix":
        public = [path.name for path in folder.rglob("*") if path.stat().st_mode & 0o077]
        assert public == ["card.json"]


def test_any_site_starts_a_run_and_all_log_it(serving, capsys):
    found = printed(capsys, "federate", "motifs", serving[2], *DAYS)
    assert found["sites"] == ["São Paulo", "east", "north"] and found["windows"] == 9 * 56
    assert len(found["patterns"][0]["occurrences"]) == found["patterns"][0]["count"] / 3
    for folder in serving:
        entries = [e for e in printed(capsys, "site", "log", folder) if e["run"] == found["run"]]
        assert [entry["event"] for entry in entries] == ["asked", "joined", "answered", "done"]
        assert entries[0]["initiator"] == "São Paulo" and {"window=1d", "word=6"} <= set(
            entries[0]["detail"].split()
        )
        assert entries[-1]["bytes_sent"] > 8 * 4**6
    assert entries[-1]["bytes_sent"] == found["bytes_sent"]
    assert run(["site", "log", serving[0]]) == run(["site", "show", serving[0]]) == 0
    assert "São Paulo, east, north" in capsys.readouterr().out


@pytest.mark.parametrize("private", [[], ["--normalize", "window", "--epsilon", "3"]])
def test_the_report(serving, private):
    assert run(["federate", "motifs", serving[0], *DAYS, *private, "-o", "report.html"]) == 0
    page = Path("report.html").read_text()
    assert "north, east, São Paulo" in page and "added up under masks" in page
    assert ("Protected by differential privacy" in page) == bool(private)
    assert "Recurring shapes in load, at 3 sites" in page
    copy = max(Path(serving[1], "results").glob("*.json"), key=lambda path: path.stat().st_mtime)
    assert run(["report", str(copy), "--name", "load", "-o", "copy.html"]) == 0
    page = Path("copy.html").read_text()
    assert "in load, at 3 sites" in page and "pooled over north, east, São Paulo" in page
    assert ("known to several sites" in page) == bool(private)


def test_learn(serving, capsys, examples):
    schema = ["--schema", str(examples / "patients.schema.json"), "--drop", "bmi"]
    facts = printed(capsys, "federate", "learn", serving[0], "rows", *schema, "-o", "all.vmine")
    assert (facts["rows"], facts["colluders"]) == (15_000, 2) and facts["bytes_sent"] > 0
    assert list(vm.load("all.vmine").columns) == facts["columns"] and "bmi" not in facts["columns"]


def test_consent_unshare_and_distrust(folders, capsys):
    assert run(["site", "consent", folders[0], "load", "--sites", "east,São Paulo"]) == 0
    assert run(["site", "unshare", folders[0], "rows"]) == 0
    assert run(["site", "distrust", folders[0], "east"]) == 0
    shown = printed(capsys, "site", "show", folders[0])
    assert [(each["name"], each["group"]) for each in shown["datasets"]] == [("load", NAMES)]
    assert [each["name"] for each in shown["trusted"]] == ["São Paulo"]


def test_sites_that_are_not_served_are_named(folders, capsys):
    assert run(["federate", "motifs", folders[0], *DAYS]) == 3
    told = capsys.readouterr().err
    assert "east cannot be reached at 127.0.0.1:" in told and "São Paulo cannot be" in told


def test_an_address_in_use(folders, capsys):
    port = int(vm.Site(folders[0]).describe()["listen"].split(":")[1])
    with socket.create_server(("127.0.0.1", port)):
        assert run(["site", "serve", folders[0]]) == 2
    assert "Cannot listen on" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("site init north --name north --address a:1", "keys are never replaced"),
        ("site init new --name a,b --address a:1", "letters and digits"),
        ("site init new --name new --address 7400", "HOST:PORT"),
        ("site init new --name new --address a:1 --listen a:99999", "HOST:PORT"),
        ("site show nowhere", "veilmine site init"),
        ("site trust north east/site.toml", "card.json"),
        ("site trust north missing.json", "Check the path"),
        ("site distrust north west", "does not trust 'west'"),
        ("site share north ../up east/card.json", "letters and digits"),
        ("site share north LOAD east/card.json", "Spell the name that way"),
        ("site share north more missing.csv", "Check the path"),
        ("site share north more -", "share the file"),
        ("site consent north load", "--sites"),
        ("federate motifs north gas --window 1d --word 6", "veilmine site share"),
        ("federate motifs north load --word 6", "--window"),
        ("federate motifs north load --window 1d --word 6 --sites west", "does not trust"),
        ("federate motifs north load --window 1d --word 6 --timeout nan", "--timeout"),
        ("federate motifs north load --window 1d --word 6 --epsilon 0", "--epsilon"),
        (
            "federate motifs north load --window 1d --word 6 --epsilon 1 --ledger x",
            "No such option",
        ),
        ("federate learn north rows --schema east/card.json -o x.vmine", "list of fields"),
        ("federate demo --keep north", "not an empty folder"),
    ],
)
def test_bad_usage(folders, capsys, arguments, advice):
    assert run(arguments.split()) == 2
    assert advice in capsys.readouterr().err and not Path("new").exists()
