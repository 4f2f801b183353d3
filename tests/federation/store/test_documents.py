"""The frozen samples of each format open, and damaged ones give a clear error quickly."""

import base64
import json
import shutil
import tracemalloc
from contextlib import suppress
from pathlib import Path
from typing import get_args

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import asdict

import veilmine as vm
from tests.federation.network import QUESTIONS, WORDS, identity
from tests.federation.sites import set_policy
from veilmine.federation import learners
from veilmine.federation.learners.trees import TreeRows
from veilmine.federation.protocol.channel import WIRE, Channel, FrameHeader, Letter
from veilmine.federation.protocol.messages import (
    Ask,
    Finish,
    Join,
    Message,
    Offer,
    Ping,
    Propose,
    ProtocolError,
    RunRequest,
    Select,
    Start,
    Vector,
)
from veilmine.federation.runs.participant import SiteParticipant
from veilmine.federation.runs.portable import plain
from veilmine.federation.store import documents
from veilmine.federation.store.cards import CARD, Card, Identity
from veilmine.federation.store.datasets import DATASET
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.history import HISTORY
from veilmine.federation.store.policy import TEMPLATE, Policy, PolicyError, read_policy

SAMPLE = Path(__file__).parents[2] / "samples" / "site-v1"
FRAMES = list(map(base64.b64decode, SAMPLE.with_name("site-v1-frames.txt").read_text().split()))
REQUEST = RunRequest("motifs", "series", {}, (), WORDS, None)
SCHEMA = {"fields": [{"name": "sex", "constraints": {"enum": ["female", "male"]}}]}
TREES = RunRequest("learn", "table", {"schema": SCHEMA}, ("sex",), plain(TreeRows(SCHEMA, 8)), None)
HEADERS = [
    msgspec.json.encode(
        {"version": WIRE.version, **asdict(FrameHeader("north", "east", bytes(16), 0, message))}
    )
    for message in (
        Propose("0" * 16, "load", "load", "kWh", REQUEST, 3, 9.0),
        Propose("0" * 16, "rows", "rows", None, TREES, 3, 9.0),
        *(Join(True, "1h"), Start((Offer(bytes(32), True, bytes(64)),)), Ask(1, QUESTIONS[0])),
        *(Select(QUESTIONS[1]), Vector(1), Finish()),
    )
]
FILES = {"card.json": CARD, "datasets/load.json": DATASET, "history/load.json": HISTORY}

values = st.recursive(
    st.sampled_from([None, True, -1, 0, 2**31, 10**400, 1e308, 0.5, "", "../x", "\x1b", "\ud800"])
    | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)


@st.composite
def damaged(draw, content):
    """Some bytes replaced, or, in JSON, a value at any depth replaced or removed."""
    if not content.startswith(b"{") or draw(st.booleans()):
        start = draw(st.integers(0, len(content)))
        stop = start + draw(st.sampled_from([0, 1, 2, 40, len(content)]))
        junk = st.binary(max_size=4) | st.sampled_from([b"[" * 10**5, b"9" * 5000, b"\n[", b"nan"])
        return content[:start] + draw(junk) + content[stop:]
    document, places = json.loads(content), []
    pending = [document]
    for holder in pending:
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            pending += [holder[key]] * isinstance(holder[key], dict | list)
    holder, key = places[draw(st.integers(0, len(places) - 1))]
    if draw(st.integers(0, 4)):
        holder[key] = draw(values)
    else:
        del holder[key]
    return json.dumps(document).encode()


def test_the_sample_folder_opens():
    site = vm.Site(SAMPLE)
    described = site.describe()
    assert [each["name"] for each in described["trusted"]] == ["east", "south"]
    (load,) = described["datasets"]
    assert (load["unit"], load["group"], load["exact_runs"]) == (
        "kWh",
        ["north", "east", "south"],
        1,
    )
    assert [entry["event"] for entry in site.log()][-4:] == ["asked", "joined", "answered", "done"]
    assert Folder(SAMPLE).history("load").scope.group["north"] == site.fingerprint


def test_the_sample_frames_are_refused_for_their_version():
    folder = Folder(SAMPLE)
    channel = Channel(Identity(folder.trusted()["east"], None), folder.card(), bytes(16))
    for frame in FRAMES:
        with pytest.raises(ProtocolError, match=r"version 1 .* east speaks version 3\. .* north"):
            channel.open(frame)


def test_the_policy_template_states_every_default(tmp_path):
    (path := tmp_path / "site.toml").write_text(TEMPLATE.format(listen="[::1]:1"))
    assert read_policy(path).policy == Policy()
    assert msgspec.toml.decode(path.read_text())["policy"].keys() == {*Policy.__struct_fields__}


@pytest.mark.parametrize("name", FILES)
@given(data=st.data())
@settings(max_examples=100)
def test_a_damaged_file(tmp_path, name, data):
    (path := tmp_path / "file").write_bytes(data.draw(damaged((SAMPLE / name).read_bytes())))
    try:
        document = documents.read(path, FILES[name], fix="Mend it.")
    except vm.InputError as error:
        assert str(path) in str(error) and len(str(error)) < 600
    else:
        if isinstance(document, Card):
            assert document.fingerprint == vm.Site(SAMPLE).fingerprint


@given(
    damaged(
        b"\n".join(
            line for line in (SAMPLE / "site.toml").read_bytes().splitlines() if b"#" not in line
        )
    )
)
@settings(max_examples=150)
def test_a_damaged_policy(tmp_path, content):
    (path := tmp_path / "site.toml").write_bytes(content)
    try:
        assert read_policy(path).policy_of("load").colluders >= 1
    except vm.InputError as error:
        assert "site.toml" in str(error) and len(str(error)) < 600


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[policy]\nrequire_DP = true", "unknown field `require_DP`"),
        ("require_dp = true", "unknown field `require_dp`"),
        ("[datasets.load]\ncolluder = 2", r"unknown field `colluder` in \[datasets.load]"),
        ("[policy]\ncolluders = 0", "colluders"),
        ("[policy]\nmin_privacy_level = nan", "min_privacy_level"),
        ("[policy]\ntotal_epsilon = inf", "total_epsilon"),
        ("[policy]\npartners = 'east'", "partners"),
    ],
)
def test_a_slip_in_the_policy_is_never_ignored(tmp_path, text, complaint):
    (path := tmp_path / "site.toml").write_text(f'version = 1\nlisten = "a:1"\n{text}')
    with pytest.raises(vm.InputError, match=complaint):
        read_policy(path)


def test_cards_that_are_not_what_they_say(tmp_path):
    card = json.loads((SAMPLE / "card.json").read_text())
    second = identity("eve").card.certificate
    for change, complaint in [
        ({"name": "east"}, "not made for its name"),
        ({"certificate": card["certificate"] + second}, "damaged"),
        ({"version": 3, "new": 1}, "format version 3"),
        ({"address": "nowhere"}, "HOST:PORT"),
        ({"address": " " * 2**22}, "over 4 MB"),
    ]:
        (path := tmp_path / "card.json").write_text(json.dumps(card | change))
        with pytest.raises(vm.InputError, match=complaint):
            documents.read(path, CARD, fix="")


def delivered(header, payload=b""):
    """Signed by a trusted site, so that it reaches the parser."""
    north, east = identity("north"), identity("east")
    content = len(header).to_bytes(4) + header + payload
    channel = Channel(east, north.card, bytes(16))
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        channel._received = json.loads(header)["sequence"]
    return channel.open(north.sign("message", content) + content)


@given(st.sampled_from(HEADERS).flatmap(damaged), st.sampled_from([b"", b"", b"x"]))
@settings(max_examples=400)
def test_a_damaged_message_from_a_trusted_site(header, payload):
    try:
        assert isinstance(delivered(header, payload).message, get_args(Message))
    except ProtocolError as error:
        assert len(str(error)) < 400


@pytest.fixture(scope="module")
def sharing(tmp_path_factory, examples):
    learners.load()
    site = vm.Site.create(tmp_path_factory.mktemp("east"), name="east", address="127.0.0.1:1")
    head = site.card.with_name("meter.csv")
    head.write_text("".join((examples / "meter.csv").read_text().splitlines(True)[:99]))
    site.share("load", head, unit="kWh")
    set_policy(site, max_exact_runs=10_000, require_dp="false")
    site.share("rows", examples / "patients.csv", allow_exact_counts=True)
    return Folder(site.card.parent)


@given(st.sampled_from(HEADERS[:2]).flatmap(damaged))
@settings(max_examples=200)
def test_a_damaged_proposal_is_joined_or_refused(sharing, header):
    with suppress(ProtocolError, PolicyError, vm.InputError):
        if isinstance(proposal := delivered(header).message, Propose):
            participant = SiteParticipant(sharing, "north", proposal)
            assert participant.consider(proposal).interval in (None, "1h")


@given(st.data())
def test_any_change_to_a_frame_is_refused(data):
    north, east = identity("north"), identity("east")
    frame = Channel(north, east.card, bytes(16)).seal(Letter(Ping()))
    if (changed := data.draw(damaged(b"." + frame))[1:]) != frame:
        with pytest.raises(ProtocolError, match="altered"):
            Channel(east, north.card, bytes(16)).open(changed)


@pytest.mark.parametrize("filler", [b"[", b"{},", b'{"a":'])
def test_a_large_header_takes_memory_in_proportion(filler):
    hole = b'"parameters":{'
    header = HEADERS[0].replace(hole, hole + b'"x":[' + filler * (400_000 // len(filler)) + b"0],")
    tracemalloc.start()
    try:
        with suppress(ProtocolError):
            delivered(header)
        assert tracemalloc.get_traced_memory()[1] < 50 * len(header)
    finally:
        tracemalloc.stop()


def test_a_damaged_history_is_never_taken_for_an_empty_one(tmp_path):
    folder = Folder(shutil.copytree(SAMPLE, tmp_path / "site"))
    for content in ("", "{}", '{"format": "veilmine-history", "version": 1}'):
        (folder.path / "history" / "load.json").write_text(content)
        with pytest.raises(vm.InputError, match="Restore it"):
            folder.history("load")
