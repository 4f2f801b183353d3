"""Runs among `veilmine site serve` processes that only dial out."""

import os
import signal
import time
from itertools import count

import psutil
import pytest
from websockets.asyncio.server import ServerConnection

import veilmine as vm
from tests.federation.relay.mocks import proxy_to, relay_here, write_certificate
from tests.federation.sites import SEARCH, pooled_facts, share_series
from veilmine.federation.demo import free_addresses, local_sites, relayed, served
from veilmine.federation.net.transport import Connection
from veilmine.federation.protocol.channel import Channel
from veilmine.federation.protocol.messages import Vector
from veilmine.federation.relay.server import Relay

pytestmark = pytest.mark.slow

NAMES, DAYS, DATASET = ["ann", "bob", "cyd"], [40, 400, 90], "nightly-ward-load"


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    """Two sites are served throughout. Each test starts a relay, and they find it by themselves."""
    (listen,) = free_addresses(1)
    sites = local_sites(tmp_path_factory.mktemp("sites"), NAMES, f"ws://{listen}")
    expected = pooled_facts(vm.find_motifs(share_series(sites, DATASET, DAYS), **SEARCH))
    with relayed(sites, listen) as (relay,), served(sites[1:]) as processes:
        assert motifs(sites) == expected
        relay.kill()
        relay.wait()
        yield sites, listen, expected, processes


def motifs(sites, **options):
    return pooled_facts(sites[0].find_motifs(DATASET, **SEARCH, **options))


def listening(process):
    return [c.laddr for c in psutil.Process(process.pid).net_connections() if c.status == "LISTEN"]


def check_private_table(sites, examples):
    for site in sites:
        site.share("patients", examples / "patients.csv")
    schema, columns = examples / "patients.schema.json", ["smoker", "sex"]
    learned = sites[0].learn("patients", schema=schema, columns=columns, epsilon=1)
    exact = vm.learn(examples / "patients.csv", columns=columns).probability(["sex=female"])
    assert learned.sites == NAMES and learned.model.guarantee["kind"] == "differential-privacy"
    assert learned.model.probability(["sex=female"]) == pytest.approx(exact, abs=0.05)


def test_motifs_and_a_private_table_with_no_open_port(network, examples):
    sites, listen, expected, processes = network
    with relayed(sites, listen) as (relay,):
        assert motifs(sites) == expected
        check_private_table(sites, examples)
        assert listening(relay) and not any(map(listening, processes))


def test_the_same_over_tls_and_through_a_proxy(tmp_path, examples, monkeypatch):
    (listen,), (chain, key) = free_addresses(1), write_certificate(tmp_path)
    sites = local_sites(tmp_path, NAMES, f"wss://{listen}")
    files = share_series(sites, DATASET, DAYS)
    monkeypatch.setenv("SSL_CERT_FILE", str(chain))
    tls = "--certificate", str(chain), "--key", str(key)
    with relayed(sites, listen, *tls), proxy_to(listen) as (proxy, requests):
        monkeypatch.setenv("HTTPS_PROXY", f"http://ward:secret@{proxy}")
        with served(sites[1:]) as processes:
            assert motifs(sites) == pooled_facts(vm.find_motifs(files, **SEARCH))
            check_private_table(sites, examples)
            for process in processes:
                ends = [each.raddr for each in psutil.Process(process.pid).net_connections()]
                assert {f"{end.ip}:{end.port}" for end in ends} == {proxy}
    # Two sites wait, and each run has three calls with two ends.
    assert len(requests) == 2 + 2 * 6 and all("Proxy-Authorization" in each for each in requests)


def test_a_relay_that_records_learns_nothing_of_a_run(network, monkeypatch):
    sites, listen, expected, _ = network
    seen, frames, receive, seal = [], [], ServerConnection.recv, Channel.seal

    async def recording(connection, **options):
        seen.append(message := await receive(connection, **options))
        return message

    monkeypatch.setattr(ServerConnection, "recv", recording)
    monkeypatch.setattr(Channel, "seal", lambda *a: frames.append(seal(*a)) or frames[-1])
    with relay_here([site.card for site in sites], listen):
        assert motifs(sites) == expected
    traffic, plain = b"".join(seen), b"".join(frames)
    windows, ((word, most, _), *_) = expected
    assert len(traffic) > len(plain) and b'"subject":"bob"' in traffic
    counts = f'"windows": {windows}', f'"count": {most}', f'"{word}"'
    for secret in (DATASET, "propose", "motifs", '"window"', *counts):
        assert secret.encode() in plain and secret.encode() not in traffic
    pieces = (plain[start : start + 12] for start in range(0, len(plain) - 12, 4))
    assert not any(piece in traffic for piece in pieces)


async def alter(send, sink, chunk, earlier):
    await send(sink, chunk[:-20] + bytes([chunk[-20] ^ 1]) + chunk[-19:])


async def replay(send, sink, chunk, earlier):
    await send(sink, next(old for _, old in reversed(earlier)))
    await send(sink, chunk)


async def repeat(send, sink, chunk, earlier):
    await send(sink, chunk * 2)


async def misroute(send, sink, chunk, earlier):
    await send(next(other for other, _ in reversed(earlier) if other is not sink), chunk)


@pytest.mark.parametrize("meddle", [alter, replay, repeat, misroute])
def test_a_relay_that_meddles_with_a_vector_ends_the_run(network, monkeypatch, meddle):
    """Each hop of the ring in turn. Only a vector of 4^5 words is a chunk of over 8,192 bytes."""
    sites, listen, expected, _ = network
    send, earlier = ServerConnection.send, []

    async def meddling(sink, chunk):
        if len(chunk) > 8 * 4**5 and next(vectors) == hop:
            await meddle(send, sink, chunk, earlier)
        else:
            await send(sink, chunk)
        if isinstance(chunk, bytes) and chunk.startswith(b"\x17\x03\x03"):
            earlier.append((sink, chunk))

    with relay_here([site.card for site in sites], listen):
        assert motifs(sites) == expected
        share_series(sites, meddle.__name__, DAYS)
        results = sorted(sites[0].card.parent.parent.glob("*/results/*"))
        with monkeypatch.context() as patch:
            patch.setattr(ServerConnection, "send", meddling)
            for hop in range(3):
                vectors = count()
                with pytest.raises(vm.RefusedError, match=r"altered|closed its|did not pass"):
                    sites[0].find_motifs(meddle.__name__, window=25, word=5, timeout=1.5)
                assert next(vectors) > hop
        assert sorted(sites[0].card.parent.parent.glob("*/results/*")) == results


def test_a_relay_that_puts_a_call_through_to_another_site(network, monkeypatch):
    sites, listen, _, _ = network
    call, other = Relay._call, {"bob": "cyd", "cyd": "bob"}
    monkeypatch.setattr(Relay, "_call", lambda r, c, name, to: call(r, c, name, other[to]))
    with (
        relay_here([site.card for site in sites], listen),
        pytest.raises(vm.RefusedError, match=r"bob has another key at ws://.*\ncyd has another"),
    ):
        motifs(sites)


@pytest.mark.skipif(not hasattr(os, "waitid"), reason="stalls a process, and waits for that")
@pytest.mark.parametrize("fault", ["SIGKILL", "SIGSTOP"])
def test_a_relay_that_fails_mid_run_is_named_and_the_next_run_works(network, monkeypatch, fault):
    sites, listen, expected, _ = network
    send, struck = Connection.send, []

    def striking(connection, letter):
        if letter.message == Vector(2):
            relay.send_signal(getattr(signal, fault))
            os.waitid(os.P_PID, relay.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
            struck.append(time.monotonic())
        send(connection, letter)

    with relayed(sites, listen) as (relay,), monkeypatch.context() as patch:
        assert all(each["reachable"] for each in sites[0].status()["partners"])
        patch.setattr(Connection, "send", striking)
        with pytest.raises(vm.RefusedError) as caught:
            motifs(sites, timeout=2 if fault == "SIGSTOP" else 600)
    assert time.monotonic() - struck[0] < 15
    assert f"relay ws://{listen} " in str(caught.value).splitlines()[0]
    with relayed(sites, listen):
        assert motifs(sites) == expected


def test_the_demo_through_a_relay_passes_a_proxy_by(veilmine, monkeypatch):
    with proxy_to(None) as (proxy, requests):
        monkeypatch.setenv("HTTPS_PROXY", f"http://{proxy}")
        printed = veilmine("federate demo --relay")
    assert "Pooled over north, east, south" in " ".join(printed.out.split())
    assert "No site listens" in printed.err and not requests
    assert os.environ["no_proxy"] == "localhost"
