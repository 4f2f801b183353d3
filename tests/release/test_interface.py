"""Nothing that a release offered may disappear. Additions pass."""

import json
from pathlib import Path
from typing import TypedDict, Unpack

import pytest

import veilmine as vm
from tests.release import interface

SNAPSHOTS = {
    path.name: json.loads(path.read_text())
    for path in sorted(Path(__file__).parent.glob("interface-*.json"))
}
# Series have no bins, schema or baskets. These keywords did nothing, and are now refused by name.
MEANINGLESS = {
    f"find_motifs: {keyword}{fact}"
    for keyword in ("bins", "schema", "baskets", "basket_id", "item")
    for fact in "=?"
}


def lost(part):
    found = interface.PARTS[part]()
    assert SNAPSHOTS
    return [
        f"{name}: {fact}"
        for name, snapshot in SNAPSHOTS.items()
        for fact in interface.missing(snapshot[part], found)
        if fact not in MEANINGLESS
    ]


@pytest.mark.parametrize("part", ["names", "results", "commands", "outputs"])
def test_the_released_interface_is_still_there(part):
    assert lost(part) == []


@pytest.mark.slow
def test_federated_runs_keep_their_keys():
    assert lost("federation") == []


class Keywords(TypedDict, total=False):
    seed: int


def spelled_out(rows, *, seed=0, added=None): ...
def unpacked(rows, **options: Unpack[Keywords]): ...
def untyped(rows, **options): ...
def required(rows, *, seed): ...
def reordered(seed=0, rows=1): ...


@pytest.mark.parametrize(
    ("function", "facts"),
    [
        (spelled_out, []),
        (unpacked, []),
        (untyped, ["seed=", "seed?"]),
        (required, ["seed?"]),
        (reordered, ["0:rows"]),
    ],
)
def test_only_a_signature_that_breaks_callers_is_reported(monkeypatch, function, facts):
    pinned = {"generate_poker": SNAPSHOTS["interface-45dea6c.json"]["names"]["generate_poker"]}
    monkeypatch.setitem(vars(vm), "generate_poker", function)
    reported = interface.missing(pinned, interface.names())
    assert reported == [f"generate_poker: {fact}" for fact in facts]
