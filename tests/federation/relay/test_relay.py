"""Whom a relay admits, what it bounds, and what sites say when it fails."""

import asyncio
import shutil
import socket
import ssl
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import pytest
from websockets.asyncio.client import connect
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed

import veilmine as vm
from tests.federation.relay.mocks import proxy_to, relay_here, until, write_certificate
from tests.federation.sites import SEARCH, pooled_facts, share_series
from veilmine.federation.demo import free_addresses, local_sites
from veilmine.federation.net import listening
from veilmine.federation.relay import admission, client, server
from veilmine.federation.relay.admission import CHUNK_BYTES, GRANTED, Refusal, RelayRequest
from veilmine.federation.relay.causes import RelayError
from veilmine.federation.store.cards import host_and_port
from veilmine.federation.store.folder import Folder


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Three sites whose cards are in a relay's folder. `start` starts it; `serve` serves a site."""
    monkeypatch.setattr(server, "_RETURN_SECONDS", 0)
    (listen,), lines = free_addresses(1), []
    sites = local_sites(tmp_path, ["ann", "bob", "cyd"], url := f"ws://{listen}")
    (cards := tmp_path / "cards").mkdir()
    for site in sites:
        shutil.copy(site.card, cards / f"{site.name}.json")
    with ExitStack() as stack:
        yield SimpleNamespace(
            sites=sites,
            cards=cards,
            listen=listen,
            url=url,
            lines=lines,
            start=lambda **options: stack.enter_context(
                relay_here([cards], listen, watcher=lines.append, **options)
            ),
            serve=lambda *sites: [stack.enter_context(site.serving()) for site in sites],
        )


def problems(site):
    return {each["name"]: each["problem"] for each in site.status()["partners"]}


def identity(site):
    return Folder(site.card.parent).identity()


def wait(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, 30))


async def ask(hub, site, *request):
    return await client._ask(hub.url, identity(site), RelayRequest(site.name, *request))


async def pair(hub):
    """The two ends of a call from ann to bob, and bob's waiting connection."""
    ann, bob, _ = hub.sites
    waiting = await ask(hub, bob, "wait")
    calling = asyncio.create_task(ask(hub, ann, "call", "bob"))
    answering = await ask(hub, bob, "answer", await waiting.recv())
    return await calling, answering, waiting


async def close_code(websocket):
    with pytest.raises(ConnectionClosed) as closed:
        await websocket.recv()
    return closed.value.rcvd.code


@pytest.mark.slow
@pytest.mark.parametrize("direct", [[0], [1], [0, 2]], ids=str)
def test_a_run_mixes_direct_and_relayed_sites(hub, direct):
    for seat, address in zip(direct, free_addresses(3), strict=False):
        hub.sites[seat].move(address=address)
    for site in hub.sites:
        site.trust(*(other.card for other in hub.sites))
    files = share_series(hub.sites, "load", [10, 20, 30])
    hub.start()
    hub.serve(*hub.sites[1:])
    pooled = hub.sites[0].find_motifs("load", **SEARCH)
    assert pooled_facts(pooled) == pooled_facts(vm.find_motifs(files, **SEARCH))


def test_an_unlisted_site_is_refused_until_its_card_is_added(hub, veilmine):
    ann, bob, _ = hub.sites
    (hub.cards / "bob.json").unlink()
    hub.start()
    hub.serve(ann)
    told = veilmine(f"site serve {bob.card.parent}", code=3).err
    assert told.startswith(f"Error: The relay {hub.url} does not list the card of bob")
    assert "does not list the card of bob" in problems(bob)["ann"]
    assert "does not list bob" in problems(ann)["bob"]
    assert "Refused: 127.0.0.1 proved no listed card for bob." in hub.lines
    shutil.copy(bob.card, hub.cards / "bob.json")
    hub.serve(bob)
    assert problems(ann)["bob"] is None


def test_a_card_that_is_removed_or_damaged_shuts_its_site_out(hub):
    ann, bob, cyd = hub.sites
    hub.start()
    hub.serve(bob, cyd)
    (hub.cards / "bob.json").unlink()
    (hub.cards / "cyd.json").write_text("{")
    assert all(f"does not list {name}" in problem for name, problem in problems(ann).items())
    until(lambda: "does not list the card of bob" in bob.log()[-1]["detail"])
    assert any("cyd.json" in line for line in hub.lines)


def test_a_new_key_needs_no_restart(hub):
    ann, bob, _ = hub.sites
    hub.start()
    hub.serve(bob)
    bob.rekey()
    shutil.copy(bob.card, hub.cards / "bob.json")
    until(lambda: "another key" in problems(ann)["bob"])
    ann.trust(bob.card, replace=True)
    assert problems(ann)["bob"] is None


def test_a_listed_name_is_not_enough(hub, tmp_path):
    ann = identity(hub.sites[0])
    twin = identity(vm.Site.create(tmp_path / "twin", name="ann", relay=hub.url))
    request = RelayRequest("ann", "wait")
    hub.start()

    async def answer_to(message):
        async with connect(hub.url) as websocket:
            await websocket.send(message(await websocket.recv()))
            return await close_code(websocket)

    for message, code in [
        (lambda greeting: request.signed(twin, greeting), Refusal.UNLISTED),
        (lambda _: request.signed(ann, admission.new_greeting()), Refusal.UNLISTED),
        (lambda g: request.signed(ann, g).replace(b"wait", b"call"), Refusal.UNLISTED),
        (lambda _: "hello", Refusal.MALFORMED),
        (lambda _: bytes(64) + b'{"site": "\xff"}', Refusal.MALFORMED),
        (lambda _: bytes(64) + b"[" * 10**4, Refusal.MALFORMED),
        (lambda _: bytes(CHUNK_BYTES + 1), 1009),
    ]:
        assert wait(answer_to(message)) == code


def test_only_the_site_that_was_called_can_answer(hub):
    ann, bob, cyd = hub.sites
    hub.start()

    async def intercept():
        waiting = await ask(hub, bob, "wait")
        calling = asyncio.create_task(ask(hub, ann, "call", "bob"))
        ticket = await waiting.recv()
        with pytest.raises(RelayError):
            await ask(hub, cyd, "answer", ticket)
        answering = await ask(hub, bob, "answer", ticket)
        await (await calling).send(b"for bob")
        assert await answering.recv() == b"for bob"
        with pytest.raises(RelayError):
            await ask(hub, bob, "answer", ticket)

    wait(intercept())


def test_a_site_is_served_once_but_replaces_its_dead_connection(hub, monkeypatch):
    ann, bob, _ = hub.sites
    hub.start()
    hub.serve(ann)
    with pytest.raises(vm.RefusedError, match="has a connection from ann already"):
        hub.serve(ann)
    monkeypatch.setattr(server, "_TAKEOVER_SECONDS", 0.05)

    async def come_back():
        (await ask(hub, bob, "wait")).transport.pause_reading()
        await pair(hub)

    wait(come_back())
    assert hub.lines.count("bob is connected.") == 2


def test_idle_strangers_make_room_for_sites(hub):
    ann, bob, _ = hub.sites
    hub.start(max_connections=6)
    hub.serve(bob)
    with ExitStack() as stack:
        address = host_and_port(hub.listen)
        idle = [stack.enter_context(socket.create_connection(address, 5)) for _ in range(9)]
        with suppress(ConnectionResetError):
            assert idle[0].recv(1) == b""
        assert problems(ann)["bob"] is None
    assert "Full, at 6 connections (--max-connections)." in hub.lines


def test_calls_are_bounded_in_number_and_idle_time(hub, monkeypatch):
    monkeypatch.setattr(server, "MAX_CALLS", 1)
    relay = hub.start(idle=0.5)

    async def linger():
        calling, answering, waiting = await pair(hub)
        await waiting.close()
        with pytest.raises(RelayError, match="takes no more calls from ann"):
            await ask(hub, hub.sites[0], "call", "bob")
        return await close_code(calling), await close_code(answering)

    assert wait(linger()) == (Refusal.IDLE, Refusal.IDLE)
    until(lambda: not (relay._admitted or relay._strangers or relay._calls.total()))


def test_a_stranger_or_a_call_that_gets_no_answer_is_dropped(hub, monkeypatch):
    monkeypatch.setattr(server, "ANSWER_SECONDS", 0.3)
    ann, bob, _ = hub.sites
    hub.start()

    async def stay_silent():
        stranger, _ = await connect(hub.url), await ask(hub, bob, "wait")
        await stranger.recv()
        with pytest.raises(RelayError, match="got no answer from bob"):
            await ask(hub, ann, "call", "bob")
        return await close_code(stranger)

    assert wait(stay_silent()) == 1000


def test_a_slow_receiver_slows_the_sender_and_loses_nothing(hub):
    relay = hub.start()

    async def flood():
        calling, answering, _ = await pair(hub)
        sent = 0
        with suppress(TimeoutError):
            while (sent := sent + 1) < 4096:
                await asyncio.wait_for(calling.send(sent.to_bytes(CHUNK_BYTES)), 0.3)
        held = sum(
            each.transport.get_write_buffer_size() + CHUNK_BYTES * len(each.recv_messages.frames)
            for each in relay._admitted
        )
        assert sent < 4096 and held < 2**21
        for number in range(1, sent + 1):
            assert await answering.recv() == number.to_bytes(CHUNK_BYTES)

    wait(flood())


def test_a_site_waits_for_a_relay_that_starts_later(hub):
    lines = []

    def start_on_first_failure(line):
        lines.append(line)
        if len(lines) == 1:
            hub.start()

    with hub.sites[1].serving(watcher=start_on_first_failure):
        assert problems(hub.sites[0])["bob"] is None
    assert lines == [
        f"The relay {hub.url} cannot be dialled (Connection refused). Trying again.",
        f"Connected to the relay {hub.url}.",
    ]


def test_a_relay_that_never_starts_is_named(hub, monkeypatch):
    monkeypatch.setattr(listening, "START_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(host_and_port(hub.listen))
        with pytest.raises(vm.RefusedError, match=f"The relay {hub.url} cannot be dialled"):
            hub.serve(hub.sites[0])
    assert hub.sites[0].log()[-1]["event"] == "failed"


def test_a_proxy_that_refuses_is_named_without_its_password(hub, monkeypatch):
    with proxy_to(hub.listen, status=407) as (proxy, _):
        for value, told in [
            (f"http://ward:secret@{proxy}", "the proxy answered with HTTP 407"),
            (f"http://ward:secret@{proxy}/path", "set HTTPS_PROXY to http://HOST:PORT"),
        ]:
            monkeypatch.setenv("HTTPS_PROXY", value)
            problem = problems(hub.sites[0])["bob"]
            assert "through the proxy" in problem and told in problem and "secret" not in problem


def test_a_certificate_must_have_a_known_authority(hub, tmp_path, monkeypatch):
    chain, key = write_certificate(tmp_path)
    hub.start(certificate=chain, key=key)
    ann = hub.sites[0]
    assert "ws:// against wss://" in ann.status()["relay"]["problem"]
    ann.move(relay=f"WSS://{hub.listen}/any/path")
    assert "certificate that is not accepted" in ann.status()["relay"]["problem"]
    monkeypatch.setenv("SSL_CERT_FILE", str(chain))
    hub.serve(ann)
    assert ann.status()["relay"] == {"connected": True, "problem": None}


def test_named_authorities_take_the_place_of_the_systems(tmp_path, monkeypatch):
    chain, _ = write_certificate(tmp_path)
    monkeypatch.setattr(ssl.SSLContext, "load_default_certs", lambda *_: pytest.fail("loaded"))
    context = client._authorities(str(chain), None)
    assert context.cert_store_stats()["x509"] == 1 and context.check_hostname
    assert not context.verify_flags & ssl.VERIFY_X509_STRICT


@pytest.mark.parametrize(
    ("greeting", "told"),
    [
        (b"veilmine relay 7\n" + bytes(16), "speaks version 7, and this site version 1"),
        (GRANTED, "is not a Veilmine relay"),
        (None, "answered with HTTP 302"),
    ],
)
def test_a_server_that_is_no_such_relay(hub, greeting, told):
    def redirect(connection, request):
        response = connection.respond(302, "")
        response.headers["Location"] = "/elsewhere"
        return None if greeting else response

    async def call():
        address = host_and_port(hub.listen)
        async with serve(lambda each: each.send(greeting), *address, process_request=redirect):
            await ask(hub, hub.sites[0], "call", "bob")

    with pytest.raises(RelayError, match=told):
        wait(call())


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ("nowhere.json", "Cannot read the card nowhere.json"),
        ("ann/trusted/none", "Cannot read the card"),
        ("ann/history", "There is no card in ann/history"),
        ("ann/key.pem", "Cannot use ann/key.pem"),
        ("cards twin/card.json", "another key for ann"),
        ("cards --key ann/key.pem", "Add --certificate"),
        ("cards --certificate ann/card.json", "Cannot use the certificate"),
        ("cards --max-connections 0", "--max-connections must be"),
        ("cards --idle 0", "--idle must be"),
        ("cards", "Cannot listen on"),
    ],
)
def test_a_relay_that_cannot_start_says_why(hub, veilmine, arguments, told):
    vm.Site.create("twin", name="ann", relay=hub.url)
    with socket.create_server(host_and_port(hub.listen)):
        assert told in veilmine(f"relay {arguments} --listen {hub.listen}", code=2).err


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        ("", "Give either --address"),
        ("--address a:1 --relay ws://a:1", "Give either --address"),
        ("--address ws://a:1", "Give it as --relay"),
        ("--relay ws://a:1 --listen a:1", "Leave out --listen"),
        *(
            (f"--relay {url}", "ws:// or wss:// and then HOST:PORT")
            for url in ("a:1", "https://a", "ws://", "ws://a:0", "ws://u:p@a", "ws://[:::]", "''")
        ),
    ],
)
def test_init_refuses_a_wrong_address(veilmine, tmp_path, flags, told):
    assert told in veilmine(f"site init north --name north {flags}", code=2).err
    assert not (tmp_path / "north").exists()


def test_a_site_listens_only_while_its_card_has_no_relay(veilmine):
    veilmine("site init north --name north --relay wss://relay.example.org")
    assert vm.Site("north").describe()["listen"] is None
    veilmine("site move north --address mining.north.example:7400")
    assert vm.Site("north").describe()["listen"] == "mining.north.example:7400"
