import shlex
import sys
import traceback
from pathlib import Path

import pytest

import veilmine as vm
from veilmine.io.locations.paths import paths_of

SECRET = "hunter2"


@pytest.fixture(autouse=True)
def no_driver(monkeypatch):
    """No address here is ever connected to."""
    monkeypatch.setitem(sys.modules, "adbc_driver_postgresql.dbapi", None)


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://ann:hunter2@127.0.0.1/db",
        "postgresql://ann:a@hunter2@127.0.0.1/db",
        "postgresql://ann:a/hunter2@127.0.0.1/db",
        "postgresql://ann:a hunter2@127.0.0.1/db",
        "postgresql://127.0.0.1/db?password=hunter2",
        "postgresql//ann:hunter2@127.0.0.1/db",
        "postgersql://ann:hunter2@127.0.0.1/db",
        "postgersql:/ann:hunter2/db",
        "jdbc:postgresql://127.0.0.1/db?user=ann&password=hunter2",
        "mysql://ann:hunter2@127.0.0.1/db",
        "sqlite://ann:hunter2@127.0.0.1/db",
        "ann:hunter2@127.0.0.1/db",
        "host=127.0.0.1 password = hunter2",
    ],
)
def test_no_spelling_shows_the_password(address, veilmine):
    for command in ("itemsets", "motifs --window 4", "learn -o m.vmine", "schema"):
        assert SECRET not in veilmine(f"{command} {shlex.quote(address)} --table t", code=2).err
    for data in (address, Path(address), [address]):
        with pytest.raises(vm.InputError) as caught:
            vm.learn(data, table="t")
        assert SECRET not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    "line",
    [
        "{}",
        "inspect {}",
        "inspect m.vmine {}",
        "itemsets t.csv --schema {}",
        "itemsets t.csv -o {}",
    ],
)
def test_an_address_in_the_wrong_place_shows_no_password(line, veilmine):
    Path("t.csv").write_text("a\nx\n")
    printed = veilmine(line.format(f"postgresql://ann:{SECRET}@127.0.0.1/db"), code=2).err
    assert SECRET not in printed and "***" in printed


def test_a_mistyped_address_is_shown_the_right_form(veilmine):
    printed = veilmine("itemsets postgresql//127.0.0.1/db --table t", code=2).err
    assert "postgresql://USER:PASSWORD@HOST:PORT/DATABASE" in printed and "@ as %40" in printed


def test_a_missing_extra_names_its_install_command(veilmine):
    printed = veilmine("itemsets postgresql://127.0.0.1/db --table t", code=2).err
    assert 'pip install ".[postgresql]"' in printed


@pytest.mark.parametrize(
    ("written", "target"),
    [
        ("sqlite:///a%20b.db", "a b.db"),
        ("sqlite:////data/a.db", "/data/a.db"),
        ("postgres://127.0.0.1/db", "postgresql://127.0.0.1/db"),
        ("PostgreSQL+psycopg2://127.0.0.1/db", "postgresql://127.0.0.1/db"),
    ],
)
def test_the_usual_spellings_are_read(written, target):
    assert paths_of(written)[0].target == target
