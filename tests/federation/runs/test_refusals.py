"""What sites refuse, over real connections."""

import asyncio
import random
import socket
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

import veilmine as vm
from tests.federation.network import PROPOSAL
from tests.federation.sites import SEARCH, events, set_policy, share_series, write_series
from veilmine.federation.net.transport import dial, tls_context
from veilmine.federation.protocol.channel import MAX_FIRST_FRAME, Letter
from veilmine.federation.protocol.messages import Link, Ready
from veilmine.federation.runs import server
from veilmine.federation.runs.participant import SiteParticipant
from veilmine.federation.store.cards import host_and_port
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.log import LINES_A_MINUTE

DAYS = [10, 20, 30, 15, 12]


@pytest.fixture
def trio(serve):
    sites = serve(3)
    share_series(sites, "load", DAYS)
    return sites


def refusal(site, **options):
    with pytest.raises(vm.RefusedError) as caught:
        site.find_motifs("load", **SEARCH | options)
    return str(caught.value)


def logged(site, text):
    """The log is written by the site's own thread, a moment after the caller has been refused."""
    deadline = time.monotonic() + 10
    while not any(text in str(entry["detail"]) for entry in site.log()):
        assert time.monotonic() < deadline, site.log()
        time.sleep(0.02)
    return True


def twin_of(site, folder):
    """Another site of the same name and address, with new keys."""
    return vm.Site.create(folder, name=site.name, address=site.describe()["address"])


def test_an_unknown_key(trio):
    ann, bob, _ = trio
    bob.distrust("ann")
    assert "bob did not accept the key of ann" in refusal(ann)
    assert logged(bob, "has an unknown or changed key") and events(bob) == ["refused"]
    bob.trust(ann.card)
    assert ann.find_motifs("load", **SEARCH).windows == 60


def test_an_initiator_with_a_changed_key(trio, tmp_path):
    twin = twin_of(trio[0], tmp_path / "twin")
    twin.trust(trio[1].card, trio[2].card)
    share_series([twin], "load", DAYS, allow_exact_counts=True)
    assert "cyd did not accept the key of ann" in refusal(twin)
    with pytest.raises(vm.RefusedError, match=r"another key .* replace=True"):
        trio[1].trust(twin.card)


def test_a_member_with_a_changed_key(trio, tmp_path):
    ann, bob, cyd = trio
    twin = twin_of(cyd, tmp_path / "twin")
    with pytest.warns(vm.VeilmineWarning, match="has not signed for the new one"):
        bob.trust(twin.card, replace=True)
    assert "bob declined. It knows cyd by another key." in refusal(ann)
    with pytest.warns(vm.VeilmineWarning):
        ann.trust(twin.card, replace=True)
    assert "cyd has another key at 127.0.0.1:" in refusal(ann)


def test_a_member_must_trust_the_whole_group(trio):
    trio[1].distrust("cyd")
    assert "bob declined. It does not trust cyd" in refusal(trio[0])


def test_two_sites(trio):
    assert "at least three sites" in refusal(trio[0], sites=["bob"])
    write_series(trio[2].card.with_name("cyd-load.csv"), 0.5, 0)
    assert "3 sites that hold data (colluders = 1), and this run has 2" in refusal(trio[0])
    assert not any("answered" in events(site) for site in trio)


@pytest.mark.parametrize(
    ("setting", "options", "reason"),
    [
        ({"initiators": '["cyd"]'}, {}, "does not let ann start a run"),
        ({"partners": '["ann"]'}, {}, "allows no run with cyd"),
        ({"colluders": 2}, {}, "at least 4 sites that hold data"),
        ({"require_dp": "true"}, {}, "only runs with epsilon="),
        ({"max_words": 255}, {}, "256 possible words"),
        ({"max_exact_runs": 0}, {}, "max_exact_runs"),
        ({"min_privacy_level": 5}, {"normalize": "window"}, "privacy level of 5"),
        ({"min_privacy_level": 5}, {"normalize": "series"}, "privacy level of 5"),
        ({"min_privacy_level": 5}, {"center": 0, "scale": 7}, "privacy level of 5"),
        ({"colluders": '"many"'}, {}, "Its log says why"),
    ],
)
def test_a_policy_that_is_not_met(trio, setting, options, reason):
    set_policy(trio[1], **setting)
    told = refusal(trio[0], **options)
    assert "bob declined." in told and reason in told
    assert not any("answered" in events(site) for site in trio)


def test_the_privacy_level_is_checked_again_before_words_are_counted(trio, monkeypatch):
    level = trio[0].find_motifs("load", **SEARCH).privacy_level
    set_policy(trio[2], min_privacy_level=level * 1.01)
    asked, count = [], SiteParticipant.count
    monkeypatch.setattr(SiteParticipant, "count", lambda self, q: asked.append(q) or count(self, q))
    assert "cyd declined. The run does not reach the privacy level" in refusal(trio[0])
    assert sorted(each.query.name for each in asked)[:3] == ["MomentSums"] * 3
    assert trio[0].find_motifs("load", **SEARCH, alphabet=3).privacy_level > level * 1.01


def test_readings_that_never_vary_meet_no_privacy_level(trio):
    for site in trio:
        site.card.with_name(f"{site.name}-load.csv").write_text("7\n" * 100)
    with pytest.warns(vm.VeilmineWarning, match="flat"):
        assert not trio[0].find_motifs("load", **SEARCH).patterns
    set_policy(trio[1], min_privacy_level=0.01)
    assert "privacy level" in refusal(trio[0])


def test_the_rest_go_on_when_one_declines(serve):
    sites = serve(4)
    share_series(sites, "load", DAYS)
    with sites[1].card.with_name("site.toml").open("a") as policy:
        policy.write("[datasets.load]\nrequire_dp = true\n")
    with pytest.warns(vm.VeilmineWarning, match="Going on without a site: bob declined"):
        found = sites[0].find_motifs("load", **SEARCH)
    assert found.extra["sites"] == ["ann", "cyd", "dee"] and found.windows == 55


def test_proposals_that_come_to_nothing_count_as_exact_runs(trio):
    """Or an initiator could search for the length of each site's series for free."""
    set_policy(trio[1], max_exact_runs=2)
    for window in (700, 600):
        assert "max_exact_runs" not in refusal(trio[0], window=window)
    assert "max_exact_runs" in refusal(trio[0], window=500)


def test_a_word_space_past_the_limit(trio):
    assert "16,777,216 (max_words)" in refusal(trio[0], word=13)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"unit": "MWh"}, "Its unit is 'MWh', and the run's is 'kWh'"),
        ({"unit": None}, "Its unit is not given"),
        ({"variable": "gas"}, "Its variable is 'gas', and the run's is 'load'"),
        ({"minutes": 15}, "Its sampling interval is 15min, and the run's is 1h"),
    ],
)
def test_another_unit_variable_or_interval(trio, options, reason):
    usual = {"minutes": 60, "unit": "kWh"}
    share_series(trio, "load", DAYS, **usual)
    share_series(trio[1:2], "load", DAYS, **usual | options)
    assert f"bob declined. {reason}" in refusal(trio[0])


def test_intervals_are_compared_though_the_initiator_has_no_timestamps(trio):
    share_series(trio[1:], "load", DAYS, minutes=60)
    with pytest.warns(vm.VeilmineWarning, match="No timestamps at ann"):
        trio[0].find_motifs("load", **SEARCH)
    share_series(trio[2:], "load", DAYS, minutes=30)
    assert "cyd declined. Its sampling interval is 30min" in refusal(trio[0])


def test_what_is_wrong_with_a_sites_data_stays_there(trio):
    with trio[1].card.with_name("bob-load.csv").open("a") as file:
        file.write("Mrs Secret\n")
    told = refusal(trio[0])
    assert "bob declined" in told and "Secret" not in told and "bob-load" not in told
    assert logged(trio[1], "Mrs Secret")


def test_another_group_needs_every_owners_consent(serve):
    sites = serve(4)
    share_series(sites, "load", DAYS)
    sites[0].find_motifs("load", **SEARCH)
    smaller = ["ann", "bob", "cyd"]
    for site in sites[:3]:
        told = refusal(sites[0], sites=smaller)
        assert "another group" in told and "site consent" in told and site.name in told
        site.consent("load", sites=smaller)
    assert sites[0].find_motifs("load", **SEARCH, sites=smaller).windows == 60
    assert "another group" in refusal(sites[0])


def test_changed_data_needs_its_owners_consent(trio):
    ann, bob, _ = trio
    ann.find_motifs("load", **SEARCH)
    file = bob.card.with_name("bob-load.csv")
    bob.unshare("load")
    bob.share("load", moved := file.rename(file.with_name("moved.csv")))
    assert ann.find_motifs("load", **SEARCH, alphabet=5).windows == 60
    bob.share("load", moved, skip_rows=24)
    assert "bob declined. Its data has changed" in refusal(ann)
    bob.share("load", write_series(moved, 21, 1))
    assert "bob declined. Its data has changed" in refusal(ann)
    bob.consent("load")
    for other in (ann, trio[2]):  # The pooled scale has moved with bob's data.
        assert "another centre or scale" in refusal(ann)
        other.consent("load")
    assert ann.find_motifs("load", **SEARCH).windows == 61


def test_data_that_changes_while_it_is_read(trio):
    dataset = Folder(trio[0].card.parent).dataset("load")
    with pytest.raises(vm.RefusedError, match="changed while"), dataset.unchanged({}):
        write_series(trio[0].card.with_name("ann-load.csv"), 11, 0)


def test_of_two_groups_at_once_only_one_gets_a_vector(serve, monkeypatch):
    sites = serve(5)
    share_series(sites, "load", DAYS)
    both_agreed, count = threading.Barrier(2, timeout=60), SiteParticipant.count

    def waiting(participant, question):
        if participant._own.name == "cyd":
            both_agreed.wait()
        return count(participant, question)

    monkeypatch.setattr(SiteParticipant, "count", waiting)
    search = SEARCH | {"normalize": "window"}
    with ThreadPoolExecutor(2) as pool:
        runs = [
            pool.submit(sites[0].find_motifs, "load", **search, sites=["bob", "cyd"]),
            pool.submit(sites[4].find_motifs, "load", **search, sites=["cyd", "dee"]),
        ]
    (error,) = filter(None, (each.exception() for each in runs))
    assert "cyd declined. Its data set has answered for another group" in str(error)
    assert events(sites[2]).count("answered") == 1


def answer_to(sender, receiver, frames):
    """What a site says to a trusted partner that sends `frames(seal)`."""

    async def exchange():
        folder = Folder(sender.card.parent)
        peer = folder.trusted()[receiver.name]
        connection = await dial(folder.identity(), folder.key_file, peer)
        connection._writer.writelines(frames(lambda m: connection._channel.seal(Letter(m))))
        try:
            while not hasattr(message := (await connection.receive()).message, "reason"):
                pass
            return message.reason
        finally:
            await connection.close()

    return asyncio.run(asyncio.wait_for(exchange(), 30))


def framed(frame):
    return [len(frame).to_bytes(4), frame]


def test_replayed_altered_and_oversized_messages(trio):
    ann, bob, _ = trio
    earlier = []

    def altered(seal):
        earlier.append(seal(PROPOSAL))
        return framed(earlier[0].replace(b'"load"', b'"lead"'))

    assert "ann sent an altered message" in answer_to(ann, bob, altered)
    assert "ann sent a replayed message" in answer_to(ann, bob, lambda _: framed(earlier[0]))
    twice = answer_to(ann, bob, lambda seal: framed(seal(PROPOSAL)) * 2)
    assert "ann sent a replayed message" in twice
    huge = answer_to(ann, bob, lambda _: [(MAX_FIRST_FRAME + 1).to_bytes(4)])
    assert "ann sent an oversized message" in huge
    huge = answer_to(ann, bob, lambda seal: [*framed(seal(PROPOSAL)), b"\xff" * 4])
    assert "ann sent an oversized message" in huge
    for stray in (Ready(), Link("0" * 64)):
        assert "belongs to no run" in answer_to(ann, bob, lambda s, m=stray: framed(s(m)))
    assert logged(bob, "oversized") and logged(bob, "replayed") and logged(bob, "altered")
    assert ann.find_motifs("load", **SEARCH).windows == 60


def test_one_initiator_cannot_start_runs_without_end(trio, monkeypatch):
    monkeypatch.setattr(server, "MAX_RUNS", 0)
    assert "of its runs are under way" in refusal(trio[0])


def test_only_tls_13_with_a_client_certificate(trio):
    ann, bob, _ = trio
    folder = Folder(ann.card.parent)
    card = folder.trusted()["bob"]
    older = tls_context(folder.key_file, [card], serving=False)
    older.minimum_version = older.maximum_version = ssl.TLSVersion.TLSv1_2
    nameless = ssl.create_default_context(cadata=card.certificate)
    nameless.check_hostname = False
    for context, reason in ((older, "unsupported protocol"), (nameless, "did not return a cert")):
        with socket.create_connection(host_and_port(card.address), 10) as plain, suppress(OSError):
            assert context.wrap_socket(plain).recv(100) == b""
        assert logged(bob, reason)


def test_idle_connections_do_not_keep_partners_out(trio, monkeypatch):
    monkeypatch.setattr(server, "_MAX_HANDSHAKES", 5)
    address = host_and_port(trio[1].describe()["address"])
    with ExitStack() as stack:
        idle = [stack.enter_context(socket.create_connection(address, 5)) for _ in range(8)]
        assert idle[0].recv(1) == b""
        assert trio[0].find_motifs("load", **SEARCH).windows == 60


def test_garbage_does_not_stop_a_site(trio):
    ann, bob, _ = trio
    address, chance = host_and_port(bob.describe()["address"]), random.Random(0)
    garbage = [b"", b"GET / HTTP/1.1\r\n\r\n", b"\x16\x03\x01\xff\xff", bytes(10**6)]
    garbage += [chance.randbytes(chance.randrange(1, 5000)) for _ in range(40)]
    with socket.create_connection(address) as idle:
        idle.sendall(b"\x16")
        for each in garbage:
            with socket.create_connection(address, 10) as plain, suppress(OSError):
                plain.sendall(each)
        assert ann.find_motifs("load", **SEARCH).windows == 60
    assert 0 < events(bob).count("refused") <= LINES_A_MINUTE
