"""A site's end of a relay: calling a partner, and waiting for calls. It only ever dials out."""

import asyncio
import os
import random
import socket
import ssl
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import lru_cache
from typing import Any

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import (
    ConnectionClosed,
    InvalidProxy,
    InvalidProxyStatus,
    InvalidStatus,
    ProxyError,
    WebSocketException,
)
from websockets.proxy import get_proxy
from websockets.uri import parse_uri

from veilmine.errors import VeilmineError
from veilmine.federation.relay import admission
from veilmine.federation.relay.admission import (
    ANSWER_SECONDS,
    CHUNK_BYTES,
    GRANTED,
    RETRY_SECONDS,
    SILENCE_SECONDS,
    Refusal,
    RelayRequest,
)
from veilmine.federation.relay.causes import RelayError, cause_of
from veilmine.federation.store.cards import Identity

_MAX_ANSWERS = 256
_UNKNOWN_AUTHORITY = {2, 18, 19, 20, 21}  # OpenSSL's codes.
_REFUSALS = {
    Refusal.MALFORMED: "did not understand {site}",
    Refusal.UNLISTED: "does not list the card of {site}; its operator must add that card",
    Refusal.PEER_UNLISTED: "does not list {subject}; its operator must add that site's card",
    Refusal.ABSENT: "has no connection from {subject}, which must run 'veilmine site serve'",
    Refusal.UNANSWERED: "got no answer from {subject}",
    Refusal.TAKEN: "has a connection from {site} already, so that site is being served",
    Refusal.BUSY: "takes no more calls from {site}",
    Refusal.IDLE: "closed a connection that was idle for too long",
}
_tasks: set[asyncio.Task[None]] = set()


class Tunnel:
    """A call through a relay, as a local `socket` that TLS can use like any other.

    `failure` is set before the socket ends, if the relay and not the peer has ended it.
    """

    def __init__(self, address: str, websocket: ClientConnection, request: RelayRequest) -> None:
        self.failure: RelayError | None = None
        self._address, self._websocket, self._request = address, websocket, request
        self.socket, self._inner = socket.socketpair()
        self._inner.setblocking(False)
        _spawn(self._run())

    async def _run(self) -> None:
        inward = asyncio.create_task(self._copy_inward())
        try:
            with suppress(OSError):
                await self._copy_outward()
        finally:
            inward.cancel()
            self._websocket.transport.abort()
            # The loop must have let go of the socket before its number is used again.
            inward.add_done_callback(lambda _: self._inner.close())

    async def _copy_outward(self) -> None:
        loop = asyncio.get_running_loop()
        while chunk := await loop.sock_recv(self._inner, CHUNK_BYTES):
            with suppress(ConnectionClosed):  # What came in before that is still to be read.
                async with asyncio.timeout(SILENCE_SECONDS):
                    await self._websocket.send(chunk)
        async with asyncio.timeout(ANSWER_SECONDS):
            await self._websocket.close()

    async def _copy_inward(self) -> None:
        loop = asyncio.get_running_loop()
        with suppress(OSError):
            try:
                while True:
                    await loop.sock_sendall(self._inner, await self._websocket.recv(decode=False))
            except ConnectionClosed as closed:
                if not (closed.rcvd and closed.rcvd.code == 1000):
                    self.failure = _explain(closed, self._address, self._request)
                self._inner.shutdown(socket.SHUT_WR)


async def call(address: str, identity: Identity, peer: str) -> Tunnel:
    """Return a tunnel to the site `peer`, which waits at the relay at `address`."""
    request = RelayRequest(identity.name, "call", peer)
    return Tunnel(address, await _ask(address, identity, request), request)


async def check(address: str, identity: Identity) -> None:
    """Raise `RelayError` unless this site is waiting at the relay, in any process."""
    await (await _ask(address, identity, RelayRequest(identity.name, "check"))).close()


async def answers(address: str, seconds: float) -> bool:
    """Whether a relay accepts a connection within so many seconds."""
    try:
        async with asyncio.timeout(seconds):
            (await _connect(address)).transport.abort()
    except (RelayError, TimeoutError):
        return False
    return True


async def wait_for_calls(
    address: str,
    identity: Callable[[], Identity],
    take: Callable[[Tunnel], Awaitable[None]],
    report: Callable[[Exception | None], None],
) -> None:
    """Keep a connection to the relay until cancelled, and hand each call to `take`.

    `report` gets None for each connection made, and the error for each that is lost or fails.
    """
    answering: set[asyncio.Task[None]] = set()

    async def answer(ticket: str) -> None:
        try:
            request = RelayRequest((own := identity()).name, "answer", ticket)
            await take(Tunnel(address, await _ask(address, own, request), request))
        except (RelayError, VeilmineError) as error:
            if getattr(error, "refusal", None) != Refusal.UNANSWERED:  # The caller has given up.
                report(error)

    pause = 0.1
    while True:
        try:
            request = RelayRequest((own := identity()).name, "wait")
            websocket = await _ask(address, own, request)
            report(None)
            pause = 0.1
            try:
                while True:
                    ticket = await websocket.recv()
                    if isinstance(ticket, str) and len(answering) < _MAX_ANSWERS:
                        answering.add(task := _spawn(answer(ticket)))
                        task.add_done_callback(answering.discard)
            except ConnectionClosed as closed:
                raise _explain(closed, address, request) from None
            finally:
                websocket.transport.abort()
        except (RelayError, VeilmineError) as error:
            report(error)
        await asyncio.sleep(pause * random.uniform(0.5, 1))
        pause = min(2 * pause, RETRY_SECONDS)


async def _ask(address: str, identity: Identity, request: RelayRequest) -> ClientConnection:
    """Return a new connection on which the relay has granted the request."""
    websocket = await _connect(address)
    try:
        try:
            async with asyncio.timeout(3 * ANSWER_SECONDS):
                greeting = await websocket.recv(decode=False)
                _check_greeting(greeting, address)
                await websocket.send(request.signed(identity, greeting))
                if await websocket.recv() != GRANTED:
                    raise RelayError(address, "sent an answer that cannot be used")
        except ConnectionClosed as closed:
            raise _explain(closed, address, request) from None
        except TimeoutError:
            raise RelayError(address, "does not answer") from None
    except BaseException:
        websocket.transport.abort()
        raise
    return websocket


def _check_greeting(greeting: bytes, address: str) -> None:
    if (theirs := admission.version_in(greeting)) is None:
        raise RelayError(address, "is not a Veilmine relay")
    if theirs != admission.VERSION:
        raise RelayError(
            address,
            f"speaks version {theirs}, and this site version {admission.VERSION}; upgrade "
            "Veilmine at the older one",
        )


class _Connect(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        """Follow none: a site dials only the addresses on its cards."""
        return exc


async def _connect(address: str) -> ClientConnection:
    uri = parse_uri(address)
    proxy, settings = get_proxy(uri), dict(admission.WEBSOCKET)
    if uri.secure:
        try:
            settings["ssl"] = _authorities(os.getenv("SSL_CERT_FILE"), os.getenv("SSL_CERT_DIR"))
        except OSError as error:
            why = f"SSL_CERT_FILE holds no authority: {cause_of(error)}"
            raise RelayError(address, f"cannot be dialled ({why})") from None
    try:
        return await _Connect(address, proxy=proxy, user_agent_header="veilmine", **settings)
    except ssl.SSLCertVerificationError as error:
        why = error.verify_message.rstrip(".")
        why += "; name its authority in SSL_CERT_FILE" * (error.verify_code in _UNKNOWN_AUTHORITY)
        raise RelayError(address, f"has a certificate that is not accepted ({why})") from None
    except InvalidProxy as error:  # Its own text has the proxy's password.
        why = f"{error.msg}; set HTTPS_PROXY to http://HOST:PORT"
    except (InvalidStatus, InvalidProxyStatus) as error:
        who = "the proxy" if isinstance(error, ProxyError) else "its address"
        why = f"{who} answered with HTTP {error.response.status_code}"
    except WebSocketException:
        why = "no WebSocket answer; check the port, and ws:// against wss://"
    except (OSError, ValueError, ImportError) as error:
        why = cause_of(error)
    raise RelayError(address, f"cannot be dialled{' through the proxy' * bool(proxy)} ({why})")


@lru_cache(1)
def _authorities(file: str | None, folder: str | None) -> ssl.SSLContext:
    """The authorities that the variables name, or else the system's. They are slow to load."""
    context = ssl.create_default_context(cafile=file or None, capath=folder or None)
    # From Python 3.13, this would refuse an authority that `openssl req -x509` has made.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def _explain(closed: ConnectionClosed, address: str, request: RelayRequest) -> RelayError:
    if closed.rcvd and closed.rcvd.code in _REFUSALS:
        refusal = Refusal(closed.rcvd.code)
        what = _REFUSALS[refusal].format(site=request.site, subject=request.subject or request.site)
        return RelayError(address, what, refusal)
    return RelayError(address, "has dropped the connection")


def _spawn(coroutine: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    """Start a task, and hold it: the loop keeps only a weak reference."""
    _tasks.add(task := asyncio.create_task(coroutine))
    task.add_done_callback(_tasks.discard)
    return task
