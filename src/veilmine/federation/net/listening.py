"""Taking the connections that partners make, on a port or at a relay."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from typing import TYPE_CHECKING, Any

from veilmine.errors import RefusedError
from veilmine.federation.net.transport import BUFFER_BYTES, ByteStream
from veilmine.federation.relay.admission import Refusal
from veilmine.federation.store.cards import Identity, host_and_port

if TYPE_CHECKING:
    from veilmine.federation.relay.client import Tunnel

START_SECONDS = 30
"""How long a site that starts keeps trying its relay, which may be starting too."""

Greeter = Callable[[ByteStream], Coroutine[Any, Any, None]]
Stopper = Callable[[], object]


async def listen_on_port(address: str, greet: Greeter) -> Stopper:
    """Hand each connection to `greet`, and return the function that stops this."""
    greeter = partial(_greet, greet, None)
    server = await asyncio.start_server(greeter, *host_and_port(address), limit=BUFFER_BYTES)
    return server.close


async def listen_at_relay(
    address: str, identity: Callable[[], Identity], greet: Greeter, tell: Callable[[str], None]
) -> Stopper:
    """Do the same at a relay, once it has admitted the site. `tell` hears of each outage."""
    from veilmine.federation.relay.client import wait_for_calls

    loop = asyncio.get_running_loop()
    settled, trouble = asyncio.Event(), ""

    async def take(tunnel: "Tunnel") -> None:
        reader = asyncio.StreamReader(BUFFER_BYTES)
        protocol = asyncio.StreamReaderProtocol(reader, partial(_greet, greet, tunnel))
        await loop.connect_accepted_socket(lambda: protocol, tunnel.socket)

    def report(error: Exception | None) -> None:
        nonlocal trouble
        text = str(error or "").rstrip(".")
        before, trouble = trouble, text and f"{text[0].upper()}{text[1:]}."
        final = getattr(error, "refusal", None) in (Refusal.UNLISTED, Refusal.TAKEN)
        if trouble != before and (settled.is_set() or not final):
            tell(f"{trouble} Trying again." if error else f"Connected to the relay {address}.")
        if final or not error:
            settled.set()

    waiting = asyncio.create_task(wait_for_calls(address, identity, take, report))
    try:
        await asyncio.wait_for(settled.wait(), START_SECONDS)
    except TimeoutError:
        trouble = trouble or f"The relay {address} does not answer."
    if trouble:
        waiting.cancel()
        raise RefusedError(trouble)
    return waiting.cancel


async def _greet(
    greet: Greeter,
    tunnel: "Tunnel | None",
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
) -> None:
    await greet(ByteStream(reader, writer, tunnel))
