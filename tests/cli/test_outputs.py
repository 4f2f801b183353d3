"""No command and no `save` loses a file, or a result that a budget paid for."""

import json
import os
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import veilmine as vm
from veilmine.cli.main import run
from veilmine.errors import InputError
from veilmine.privacy.dp.mechanisms import Spending

ROWS = [("ab"[n % 2], "xy"[n % 3 > 0]) for n in range(600)]
SCHEMA = {
    "fields": [
        {"name": name, "type": "string", "constraints": {"enum": list(values)}}
        for name, values in (("a", "ab"), ("b", "xy"))
    ]
}
PRIVATE = "p.csv --epsilon 1 --schema s.json"
pytestmark = pytest.mark.filterwarnings("ignore::veilmine.VeilmineWarning")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    (folder / "p.csv").write_text("a,b\n" + "".join(f"{a},{b}\n" for a, b in ROWS))
    (folder / "s.json").write_text(json.dumps(SCHEMA))
    (folder / "dir").mkdir()
    shutil.copy(folder / "p.csv", folder / "dir" / "a.csv")
    with closing(sqlite3.connect(folder / "d.db")) as database, database:
        database.execute("create table t (a, b)")
    model = vm.learn(folder / "p.csv")
    model.save(folder / "m.vmine")
    vm.protect(model, sensitive="b", t=0.5).save(folder / "release.vmine")
    vm.frequent_itemsets(model).save(folder / "list.json")
    vm.Ledger.create(folder / "l.json", epsilon=3, delta=1e-8)
    vm.Site.create(folder / "site", name="site", address="127.0.0.1:1")
    return folder


@pytest.fixture(autouse=True)
def here(files, tmp_path, monkeypatch):
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    Path("link.csv").symlink_to("p.csv")
    os.link("p.csv", "hard.csv")


@pytest.mark.parametrize(
    "line",
    [
        *(f"{name} p.csv -o p.csv" for name in ("itemsets", "rules", "schema", "evaluate")),
        "shapes p.csv --window 4 -o link.csv",
        "motifs link.csv --window 4 --word 2 -o hard.csv",
        "score m.vmine p.csv -o p.csv",
        "audit p.csv --sensitive b -o p.csv",
        "itemsets p.csv --schema s.json -o s.json",
        "confirm list.json p.csv -o list.json",
        "learn sqlite:///d.db --table t -o d.db",
        "learn dir -o dir/a.csv",
        "learn dir/*.csv -o dir/a.csv",
        "protect m.vmine --sensitive b --t 0.5 -o m.vmine",
        "merge m.vmine m.vmine -o m.vmine",
        "rules p.csv -o l.json",
        "learn p.csv -o l.json",
        "ledger show l.json -o l.json",
        "site show site -o site/card.json",
    ],
)
def test_an_input_or_a_ledger_is_never_replaced(line, capsys):
    target = Path(line.split()[-1])
    before = target.read_bytes()
    assert run([*line.split(), "--force"]) == 2
    assert "would overwrite" in capsys.readouterr().err and target.read_bytes() == before


@pytest.mark.parametrize("line", ["learn p.csv", "merge m.vmine", "rules p.csv --format csv"])
def test_a_release_gives_way_only_to_force(line, capsys):
    line, before = [*line.split(), "-o", "release.vmine"], Path("release.vmine").read_bytes()
    assert run(line) == 2 and "--force" in capsys.readouterr().err
    assert Path("release.vmine").read_bytes() == before
    assert run([*line, "--force"]) == 0 and Path("release.vmine").read_bytes() != before


def test_a_release_replaces_a_release_and_an_update_its_model():
    assert run(["protect", "m.vmine", "--sensitive", "b", "--t", "0.3", "-o", "release.vmine"]) == 0
    assert run(["learn", "p.csv", "--update", "m.vmine", "-o", "m.vmine"]) == 0
    assert (vm.load("release.vmine").guarantee["t"], vm.load("m.vmine").rows) == (0.3, 1200)


@pytest.mark.parametrize(
    ("command", "name"),
    [("itemsets", "out.json"), ("rules", "out.json.gz"), ("schema", "out.json")],
)
def test_a_private_result_gives_way_only_to_another_or_to_force(command, name, capsys):
    private, exact = (f"{command} {source} -o {name}".split() for source in (PRIVATE, "p.csv"))
    assert run(private) == run(private) == 0
    before = Path(name).read_bytes()
    assert run(exact) == run(["inspect", "release.vmine", "-o", name]) == 2
    with pytest.raises(InputError, match=r"private result.*force=True"):
        vm.frequent_itemsets("p.csv").save(name)
    assert run(["itemsets", "release.vmine", "-o", name]) == 2  # It is only t-close.
    with pytest.raises(InputError, match="private result"):
        vm.frequent_itemsets("release.vmine").save(name)
    assert "--force" in capsys.readouterr().err and Path(name).read_bytes() == before
    assert run([*exact, "--force"]) == run(exact) == 0


def test_what_is_read_from_a_release_can_be_written_again():
    assert run(f"learn {PRIVATE} -o r.vmine".split()) == 0
    for command in "inspect", "inspect", "itemsets", "rules":
        assert run([command, "r.vmine", "-o", "out.json"]) == 0


def test_save_has_the_same_guard():
    model, grown = vm.learn("dir"), vm.Model()
    grown.learn_many("p.csv")
    rules = vm.association_rules(vm.frequent_itemsets(model), min_lift=0)
    for made, path in (model, "dir/a.csv"), (rules, "dir/a.csv"), (grown, "link.csv"):
        with pytest.raises(InputError, match="is made from"):
            made.save(path)
    with pytest.raises(InputError, match="the ledger"):
        rules.save("l.json")
    with pytest.raises(InputError, match="force=True"):
        model.save("release.vmine")
    with pytest.raises(InputError, match="force=True"):
        vm.learn("p.csv", checkpoint="release.vmine")
    model.save("release.vmine", force=True)


@pytest.mark.parametrize(
    ("line", "fault", "code"),
    [
        (f"learn {PRIVATE} -o out.vmine", OSError(28, "No space left on device"), 2),
        (f"itemsets {PRIVATE} -o out.csv", KeyboardInterrupt(), 130),
    ],
)
def test_a_paid_result_outlives_a_failed_write(line, fault, code, monkeypatch, capsys):
    replace = Path.replace

    def failing(draft, target):
        if Path(target).stem == "out":
            raise fault
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", failing)
    assert run([*line.split(), "--ledger", "l.json"]) == code
    said = capsys.readouterr().err
    assert "charged epsilon 1 in l.json. Its budget is spent." in said
    assert vm.load(re.search(r"kept in (.*)\.\n", said)[1]).guarantee["epsilon"] == 1


def test_a_run_that_is_stopped_after_its_charge_says_so(monkeypatch):
    def stop(spending):
        pay(spending)
        raise KeyboardInterrupt

    pay = Spending.pay
    monkeypatch.setattr(Spending, "pay", stop)
    with pytest.raises(KeyboardInterrupt) as stopped:
        vm.learn("p.csv", epsilon=1, schema="s.json", ledger="l.json")
    assert "budget is spent" in stopped.value.__notes__[0]


def test_the_file_behind_standard_input_is_an_input(monkeypatch, capsys):
    before = Path("p.csv").read_bytes()
    with Path("p.csv").open() as file:
        monkeypatch.setattr("sys.stdin", file)
        assert run(["itemsets", "-", "-o", "p.csv"]) == 2
        assert "which it is made from" in capsys.readouterr().err
        assert run(["itemsets", "-", "-o", "dir/a.csv"]) == 0
    assert Path("p.csv").read_bytes() == before
