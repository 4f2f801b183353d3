"""Runs among `veilmine site serve` processes on loopback."""

import json
import os
import signal
import time
from contextlib import ExitStack
from itertools import combinations
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pyarrow.csv
import pytest

import veilmine as vm
from tests.federation import recording
from tests.federation.sites import FLAGS, SEARCH, pooled_facts, share_series
from tests.series.naive import words_in
from veilmine.cli.main import run
from veilmine.federation.demo import local_sites, served
from veilmine.federation.net.transport import Connection
from veilmine.federation.protocol.keys import digest
from veilmine.federation.protocol.masking import CHECK_WORDS, Masks
from veilmine.federation.protocol.messages import kind_of
from veilmine.federation.runs.session import Session
from veilmine.federation.store.folder import Folder
from veilmine.motifs.discovery import moments_of

pytestmark = pytest.mark.slow

NAMES = ["ann", "bob", "cyd", "dee", "eve", "fay", "gus"]
DAYS = [40, 400, 9, 120, 3, 77, 0.5]
ADULT_COLUMNS = [
    *("workclass", "education", "marital-status", "occupation", "relationship"),
    *("race", "gender", "native-country", "income"),
]


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    (folder / "sitecustomize.py").write_text(
        "from tests.federation.recording import install\ninstall()\n"
    )
    return folder


@pytest.fixture(scope="module")
def sites(tmp_path_factory, recordings):
    """The first starts the runs, and is not being served."""
    sites = local_sites(tmp_path_factory.mktemp("sites"), NAMES)
    with pytest.MonkeyPatch.context() as patch:
        paths = os.pathsep.join(map(str, (recordings, Path(__file__).parents[3])))
        patch.setenv("PYTHONPATH", paths, prepend=os.pathsep)
        patch.setenv(recording.FOLDER, str(recordings))
        with served(sites[1:]):
            patch.undo()
            yield sites


def federate(capsys, kind, site, *arguments):
    code = run(["federate", kind, str(site.card.parent), *map(str, arguments), "--format", "json"])
    printed = capsys.readouterr()
    return code, json.loads(printed.out) if code == 0 else printed.err


@pytest.mark.parametrize("size", [3, 6])
@pytest.mark.parametrize("normalize", ["global", "series", "window"])
@pytest.mark.parametrize("more", [[], ["--step", "5", "--radius", "1.5"]])
def test_sites_find_what_one_machine_finds_in_all_files(sites, capsys, size, normalize, more):
    files = share_series(sites[:size], dataset := f"of {size}", DAYS, allow_exact_counts=True)
    flags = [*FLAGS, "--normalize", normalize, *more]
    code, pooled = federate(
        capsys, "motifs", sites[0], dataset, *flags, "--sites", ",".join(NAMES[:size])
    )
    assert code == 0 and run(["motifs", *map(str, files), *flags, "--format", "json"]) == 0
    local = json.loads(capsys.readouterr().out)
    assert pooled["sites"] == NAMES[:size] and pooled["colluders"] == size - 1
    assert pooled["bytes_sent"] > 8 * 4**4 and pooled["privacy_level"] > 0
    assert len(local["patterns"]) > 1
    copies = [site.card.with_name("results") / f"{pooled['run']}.json" for site in sites[1:size]]
    for result, file in zip(
        [pooled, *map(json.loads, map(Path.read_text, copies))], files, strict=True
    ):
        assert (result["windows"], result["scaling"]) == (local["windows"], local["scaling"])
        for found, known in zip(result["patterns"], local["patterns"], strict=True):
            assert all(found[key] == known[key] for key in ("word", "count", "density"))
            own = [each for each in known["occurrences"] if each["series"] == file.name]
            assert found["occurrences"] == own


def test_a_site_with_no_window_moves_only_the_mean_and_deviation(sites):
    files = share_series(sites, "with a short one", DAYS)
    pooled = sites[0].find_motifs("with a short one", **SEARCH, sites=NAMES)
    assert pooled.extra["sites"] == NAMES and pooled.extra["colluders"] == 5
    without = vm.find_motifs(files[:-1], **SEARCH)
    with pytest.warns(vm.VeilmineWarning, match="shorter than the window"):
        assert pooled.scaling == vm.find_motifs(files, **SEARCH).scaling != without.scaling
    rescaled = vm.find_motifs(files[:-1], **SEARCH, **pooled.scaling._asdict())
    assert pooled_facts(pooled) == pooled_facts(rescaled)
    for normalize in ("series", "window"):
        pooled = sites[0].find_motifs(
            "with a short one", **SEARCH, sites=NAMES, normalize=normalize
        )
        without = vm.find_motifs(files[:-1], **SEARCH, normalize=normalize)
        assert pooled_facts(pooled) == pooled_facts(without)


def test_adult_split_by_occupation(sites, shared_data, tmp_path, capsys):
    adult = pyarrow.csv.read_csv(shared_data / "tables" / "adult.csv.gz").select(ADULT_COLUMNS)
    values = {name: sorted(adult[name].unique().to_pylist()) for name in ADULT_COLUMNS}
    fields = [{"name": name, "constraints": {"enum": each}} for name, each in values.items()]
    (schema := tmp_path / "schema.json").write_text(json.dumps({"fields": fields}))
    for number, site in enumerate(sites[:3]):
        part = adult.filter(pc.field("occupation").isin(values["occupation"][number::3]))
        pyarrow.csv.write_csv(part, tmp_path / f"{number}.csv")
        site.share("adult", tmp_path / f"{number}.csv", allow_exact_counts=True)
    model = tmp_path / "adult.vmine"
    arguments = "adult", "--schema", schema, "-o", model, "--sites", "bob,cyd"
    code, facts = federate(capsys, "learn", sites[0], *arguments)
    assert code == 0 and (facts["rows"], facts["sites"]) == (48_842, NAMES[:3])
    found, exact = (
        set(vm.frequent_itemsets(source, min_support=0.01, method=method).to_pandas()["itemsets"])
        for source, method in ((model, "ison"), (adult, "apriori"))
    )
    assert len(exact) == 8053
    assert 2 * len(found & exact) / (len(found) + len(exact)) >= 0.97


@pytest.fixture(scope="module")
def recorded(sites, recordings):
    """Of one run among five: each site's counts, all frames, the ring's words, and all keys."""
    files = share_series(sites[:5], "recorded", DAYS)
    for old in recordings.glob("*.jsonl"):
        old.unlink()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(recording.FOLDER, str(recordings))
        recording.install(patch.setattr)
        total = Session.total
        patch.setattr(Session, "total", lambda run, q: ASKED.append(q) or total(run, q))
        found = sites[0].find_motifs("recorded", **SEARCH, sites=NAMES[:5])
    sources = [words_in(file, found.parameters, found.scaling) for file in files]
    logs = [
        [json.loads(line) for line in (recordings / f"{name}.jsonl").read_text().splitlines()]
        for name in NAMES[:5]
    ]
    vectors = [[e["payload"] for e in log if e["kind"] == "vector"] for log in logs]
    assert [len(each) for each in vectors] == [2] * 5
    return {
        "moments": [moments_of(source.tracks) for source in sources],
        "counts": np.array([each.counts().to_vector(4**4) for each in sources]),
        "traffic": bytes.fromhex("".join(e.get("frame", "") for log in logs for e in log)),
        "ring": [np.frombuffer(bytes.fromhex(words), "<u8") for _, words in vectors],
        "keys": [next(e["keys"] for e in log if e["kind"] == "keys") for log in logs],
    }


ASKED = []


def stream(key):
    """The mask that a key gives in the round of the words."""
    masks = Masks([bytes.fromhex(key)], [], opens=False)
    return masks.hide(np.zeros(4**4, np.int64), 2, digest(ASKED[-1]))


def is_noise(words):
    """No word is anywhere near the size of a count, and about half of all bits are set."""
    balance = np.unpackbits(words.view(np.uint8)).mean()
    return bool((np.abs(words.view(np.int64)) > 2**24).all()) and abs(balance - 0.5) < 0.03


def opened(words):
    return words.view(np.int64)[:-CHECK_WORDS].tolist()


def stripped(recorded, honest):
    """What each honest site added to the ring, less every mask that the others can work out."""
    added = np.diff([np.zeros_like(recorded["ring"][0]), *recorded["ring"]], axis=0)
    for colluder in set(range(5)) - set(honest):
        for seat in honest:
            mask = stream(recorded["keys"][colluder][seat])
            added[seat] += mask if colluder < seat else -mask
    return added[list(honest)]


def test_no_message_holds_a_sites_counts(recorded):
    traffic, ring = recorded["traffic"], recorded["ring"]
    assert bytes(8) not in traffic  # Most counts are zeros.
    for counts, moments in zip(recorded["counts"], recorded["moments"], strict=True):
        assert counts.max().tobytes() not in traffic
        for number in (moments.total, moments.squares):
            assert abs(number).to_bytes(512, "little").strip(b"\0") not in traffic
            assert str(number).encode()[:20] not in traffic
    assert all(map(is_noise, [*ring, *(one - other for one, other in combinations(ring, 2))]))


def test_only_the_initiator_can_open_the_total(recorded):
    last, private = recorded["ring"][-1], recorded["keys"][0][-1]
    assert is_noise(last) and is_noise(stripped(recorded, [0])[0])
    assert bytes.fromhex(private) not in recorded["traffic"]
    assert not any(private in keys for keys in recorded["keys"][1:])
    assert opened(last - stream(private)) == recorded["counts"].sum(axis=0).tolist()


@pytest.mark.parametrize("honest", list(combinations(range(1, 5), 2)))
def test_all_sites_but_two_recover_only_the_sum_of_those_two(recorded, honest):
    one, other = stripped(recorded, honest)
    assert is_noise(one) and is_noise(other)
    assert opened(one + other) == recorded["counts"][list(honest)].sum(axis=0).tolist()


def test_all_sites_but_one_do_isolate_it(recorded):
    assert opened(stripped(recorded, [2])[0]) == recorded["counts"][2].tolist()


# What the initiator sends to a member, in order.
STAGES = ["propose", "roster", "start", "ask", "ask", "finish"]


@pytest.mark.skipif(not hasattr(os, "waitid"), reason="stalls a process, and waits for that")
@pytest.mark.parametrize("fault", ["kill", "stall"])
@pytest.mark.parametrize("stage", range(len(STAGES)), ids=STAGES)
def test_a_site_that_is_killed_or_stalled(sites, victim, capsys, monkeypatch, stage, fault):
    site, process = victim()
    group = [sites[0], sites[1], site, sites[2]]
    files = share_series(group, dataset := f"{fault} {stage}", DAYS)
    send, sent, struck = Connection.send, [], []

    def striking(connection, letter):
        if connection.peer.name == site.name and kind_of(letter.message) in STAGES:
            sent.append(kind_of(letter.message))
            if sent == STAGES[: stage + 1]:
                process.send_signal(signal.SIGKILL if fault == "kill" else signal.SIGSTOP)
                os.waitid(os.P_PID, process.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
                struck.append(time.monotonic())
        send(connection, letter)

    monkeypatch.setattr(Connection, "send", striking)
    limit = 3 if fault == "stall" else 600
    invited = ",".join(each.name for each in group)
    arguments = dataset, *FLAGS, "--sites", invited, "--timeout", limit
    try:
        code, outcome = federate(capsys, "motifs", sites[0], *arguments)
    finally:
        process.send_signal(signal.SIGCONT)
    # A dead site is noticed at once, and a stalled one at the limit; the rest is for slow machines.
    assert time.monotonic() - struck[0] < 15
    if stage < STAGES.index("ask"):
        assert code == 0 and list(outcome["left_out"]) == [site.name]
        rest = vm.find_motifs([files[0], files[1], files[3]], **SEARCH)
        assert outcome["sites"] == NAMES[:3] and outcome["windows"] == rest.windows
        assert [(p["word"], p["count"]) for p in outcome["patterns"]] == [
            (p.word, p.count) for p in rest
        ]
        assert Folder(site.card.parent).history(dataset).scope is None
    else:
        assert code == 3 and outcome.startswith(f"Error: {site.name} ")
        assert ("did not answer within 3 s" in outcome) == (fault == "stall")


@pytest.fixture(scope="module")
def victim(sites, tmp_path_factory):
    """A site between bob and cyd in the ring, served again whenever its process has been killed."""
    (site,) = local_sites(tmp_path_factory.mktemp("victim"), ["cat"])
    site.trust(*(each.card for each in sites))
    for each in sites:
        each.trust(site.card)
    with ExitStack() as stack:
        processes = []

        def running():
            if not processes or processes[-1].poll() is not None:
                processes.extend(stack.enter_context(served([site])))
                # A first run loads the kernels, which must not count against a short time limit.
                group = [*sites[:3], site]
                share_series(group, dataset := f"first of {len(processes)}", DAYS)
                sites[0].find_motifs(dataset, **SEARCH, sites=[each.name for each in group])
            return site, processes[-1]

        yield running
    for each in sites:
        each.distrust(site.name)
