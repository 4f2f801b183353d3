"""The relay: it pairs the WebSocket connections of listed sites, and copies bytes between them.

The sites' own TLS runs inside, so nothing here is trusted with more than delivery.
"""

import asyncio
import secrets
import ssl
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from websockets.asyncio.server import Server, ServerConnection, serve
from websockets.exceptions import ConnectionClosed

from veilmine.errors import InputError
from veilmine.federation.options import RelaySpec
from veilmine.federation.relay import admission
from veilmine.federation.relay.admission import (
    ANSWER_SECONDS,
    GRANTED,
    RETRY_SECONDS,
    SILENCE_SECONDS,
    Refusal,
    RelayRequest,
)
from veilmine.federation.relay.listing import Listing
from veilmine.federation.store.cards import Card, host_and_port
from veilmine.federation.store.log import RateLimit
from veilmine.federation.store.policy import MAX_SITES

MAX_CALLS = 2 * MAX_SITES
"""The most calls that one site may have made and not ended."""
_RETURN_SECONDS = RETRY_SECONDS + 2
_REFRESH_SECONDS = 1
_TAKEOVER_SECONDS = 3


async def start_relay(
    cards: Sequence[Path], spec: RelaySpec, watcher: Callable[[str], None]
) -> "Relay":
    """Return a relay that runs until its loop ends. `watcher` hears who comes and goes."""
    host, port = host_and_port(listen := spec.listen)
    relay = Relay(Listing(cards), spec, watcher)

    class Counted(ServerConnection):
        def connection_made(self, transport: asyncio.BaseTransport) -> None:
            super().connection_made(transport)
            relay.arrive(self)

        def connection_lost(self, exc: Exception | None) -> None:
            relay.depart(self)
            super().connection_lost(exc)

    settings: dict[str, Any] = {"ssl": _tls_context(spec), "backlog": 4 * MAX_SITES}
    settings |= {"create_connection": Counted, "server_header": None, **admission.WEBSOCKET}
    try:
        server = await serve(relay.handle, host, port, **settings)
    except (OSError, UnicodeError) as error:
        why = getattr(error, "strerror", error)
        raise InputError(f"Cannot listen on {listen}: {why}. Choose another `--listen`.") from None
    relay.upkeep = asyncio.create_task(relay.keep_up(server))
    return relay


class _RefusedError(Exception):
    def __init__(self, code: Refusal) -> None:
        self.code = code


@dataclass
class _Call:
    """Two ends to join. `heard` is when bytes last went either way."""

    caller: ServerConnection
    callee: str
    answer: asyncio.Future[ServerConnection] = field(default_factory=asyncio.Future)
    heard: float = field(default_factory=time.monotonic)


class Relay:
    """Who is connected, who waits for calls, and which calls are ringing. All is in memory."""

    upkeep: asyncio.Task[None]

    def __init__(self, listing: Listing, spec: RelaySpec, watcher: Callable[[str], None]) -> None:
        self.listing, self._max_connections, self._idle = listing, spec.max_connections, spec.idle
        self._watcher, self._complaints = watcher, RateLimit()
        self._strangers: dict[ServerConnection, None] = {}
        self._admitted: dict[ServerConnection, Card] = {}
        self._waiting: dict[str, ServerConnection] = {}
        self._ringing: dict[str, _Call] = {}
        self._calls: Counter[str] = Counter()
        self._listed_at = time.monotonic()

    def arrive(self, connection: ServerConnection) -> None:
        """Count a new connection. In a full relay, the oldest that has proved no card goes."""
        self._strangers[connection] = None
        if len(self._strangers) + len(self._admitted) > self._max_connections:
            self.depart(oldest := next(iter(self._strangers)))
            oldest.transport.abort()
            self._complain(f"Full, at {self._max_connections} connections (--max-connections).")

    def depart(self, connection: ServerConnection) -> None:
        self._strangers.pop(connection, None)
        self._admitted.pop(connection, None)

    async def keep_up(self, server: Server) -> None:
        """Follow the card files until cancelled, and then drop every connection."""
        try:
            while True:
                await asyncio.sleep(_REFRESH_SECONDS)
                self._refresh()
        finally:
            server.server.close()
            for connection in [*self._strangers, *self._admitted]:
                connection.transport.abort()

    async def handle(self, connection: ServerConnection) -> None:
        code = 1000
        try:
            request = await self._admit(connection)
            match request.verb:
                case "wait":
                    await self._wait(connection, request.site)
                case "call":
                    await self._call(connection, request.site, request.subject)
                case "answer":
                    await self._answer(connection, request.site, request.subject)
                case "check":
                    await self._find(request.site)
                    await connection.send(GRANTED)
        except _RefusedError as refusal:
            code = refusal.code
        except (ConnectionClosed, TimeoutError):
            pass
        await _close(connection, code)

    async def _admit(self, connection: ServerConnection) -> RelayRequest:
        origin = (connection.remote_address or ["A caller"])[0]
        async with asyncio.timeout(ANSWER_SECONDS):
            await connection.send(greeting := admission.new_greeting())
            message = await connection.recv(decode=False)
        try:
            request = admission.read_request(message)
        except ValueError:
            raise _RefusedError(Refusal.MALFORMED) from None

        def proven() -> Card | None:
            card = self.listing.cards.get(request.site)
            return card if card and admission.proves(message, card, greeting) else None

        if not (card := proven() or (self._refresh() and proven())):
            self._complain(f"Refused: {origin} proved no listed card for {request.site}.")
            raise _RefusedError(Refusal.UNLISTED)
        if connection not in self._strangers:  # It has gone meanwhile.
            raise _RefusedError(Refusal.BUSY)
        del self._strangers[connection]
        self._admitted[connection] = card
        return request

    async def _wait(self, connection: ServerConnection, name: str) -> None:
        if earlier := self._waiting.get(name):
            # A site that has lost its network is back before the relay notices that it left.
            with suppress(ConnectionClosed, TimeoutError):
                async with asyncio.timeout(_TAKEOVER_SECONDS):
                    await (await earlier.ping())
                raise _RefusedError(Refusal.TAKEN)
            earlier.transport.abort()
            if self._waiting.get(name, earlier) is not earlier:
                raise _RefusedError(Refusal.TAKEN)
        self._waiting[name] = connection
        try:
            await connection.send(GRANTED)
            self._watcher(f"{name} is connected.")
            await connection.recv()
            raise _RefusedError(Refusal.MALFORMED)
        finally:
            if self._waiting.get(name) is connection:
                del self._waiting[name]
                self._watcher(f"{name} has left.")

    async def _find(self, name: str) -> ServerConnection:
        """Return where a site waits. After a start or a new card, it has time to come back."""
        if name not in self._waiting:
            self._refresh()
        if name not in self.listing.cards:
            raise _RefusedError(Refusal.PEER_UNLISTED)
        while name not in self._waiting:
            if time.monotonic() > self._listed_at + _RETURN_SECONDS:
                raise _RefusedError(Refusal.ABSENT)
            await asyncio.sleep(0.05)
        return self._waiting[name]

    async def _call(self, connection: ServerConnection, name: str, callee: str) -> None:
        if self._calls[name] >= MAX_CALLS:
            raise _RefusedError(Refusal.BUSY)
        self._calls[name] += 1
        try:
            call = _Call(connection, callee)
            await self._copy(call, connection, await self._ring(call))
        finally:
            self._calls[name] -= 1

    async def _ring(self, call: _Call) -> ServerConnection:
        self._refresh()
        waiting = await self._find(call.callee)
        self._ringing[ticket := secrets.token_hex(16)] = call
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await waiting.send(ticket)
                return await call.answer
        except (ConnectionClosed, TimeoutError):
            raise _RefusedError(Refusal.UNANSWERED) from None
        finally:
            del self._ringing[ticket]

    async def _answer(self, connection: ServerConnection, name: str, ticket: str) -> None:
        call = self._ringing.get(ticket)
        if call is None or call.callee != name or call.answer.done():
            raise _RefusedError(Refusal.UNANSWERED)
        call.answer.set_result(connection)
        await self._copy(call, connection, call.caller)

    async def _copy(self, call: _Call, source: ServerConnection, sink: ServerConnection) -> None:
        """Copy one way. Nothing is read while `sink` is full, which slows the sender in turn."""
        code, call.heard = 1000, time.monotonic()
        try:
            await source.send(GRANTED)
            while (left := call.heard + self._idle - time.monotonic()) > 0:
                try:
                    async with asyncio.timeout(left):
                        chunk = await source.recv(decode=False)
                except TimeoutError:
                    continue
                # A closed sink may have sent bytes that are still on their way to `source`.
                with suppress(ConnectionClosed):
                    async with asyncio.timeout(SILENCE_SECONDS):
                        await sink.send(chunk)
                call.heard = time.monotonic()
            raise _RefusedError(code := Refusal.IDLE)
        finally:
            await _close(sink, code)

    def _refresh(self) -> bool:
        """Follow the card files, and drop whoever is no longer listed. Return if they changed."""
        if not self.listing.refresh(self._watcher):
            return False
        cards, self._listed_at = self.listing.cards, time.monotonic()
        self._watcher(f"The cards have changed. Admitting {', '.join(cards) or 'nobody'}.")
        for connection, card in list(self._admitted.items()):
            if card.name not in cards or cards[card.name].fingerprint != card.fingerprint:
                if self._waiting.get(card.name) is connection:
                    del self._waiting[card.name]
                connection.transport.abort()
        return True

    def _complain(self, line: str) -> None:
        if self._complaints.allows():
            self._watcher(line)


async def _close(connection: ServerConnection, code: int) -> None:
    """Close, and wait no longer than a moment for an end that takes nothing."""
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            await connection.close(code)
    except TimeoutError:
        connection.transport.abort()


def _tls_context(spec: RelaySpec) -> ssl.SSLContext | None:
    if (certificate := spec.certificate) is None:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, spec.key, password="")
    except OSError as error:
        why = "" if isinstance(error, ssl.SSLError) else f" ({error.strerror})"
        raise InputError(
            f"Cannot use the certificate {certificate}{why}. Give its chain as `--certificate` and "
            "its unencrypted key as `--key`, both in PEM."
        ) from None
    return context
