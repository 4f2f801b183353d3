"""Whether a site's partners can be reached just now."""

import asyncio
import time
from typing import Any

from veilmine.federation.net.driver import background_loop
from veilmine.federation.net.transport import BrokenError, dial
from veilmine.federation.protocol.channel import Letter
from veilmine.federation.protocol.messages import Ping, Pong, ProtocolError, out_of_turn
from veilmine.federation.relay.causes import RelayError
from veilmine.federation.store.cards import Card, Identity
from veilmine.federation.store.folder import Folder


def status(folder: Folder, timeout: float) -> dict[str, Any]:
    """Dial every partner as a run would, and ask nothing of its data."""
    identity, partners = folder.identity(), folder.trusted().values()

    async def probe() -> list[Any]:
        probes = (_probe(identity, folder, card, timeout) for card in partners)
        return list(await asyncio.gather(_own_relay(identity, timeout), *probes))

    with background_loop() as loop:
        relay, *reached = asyncio.run_coroutine_threadsafe(probe(), loop).result()
    return {"relay": relay, "partners": reached}


async def _own_relay(identity: Identity, timeout: float) -> dict[str, Any] | None:
    if not identity.card.relayed:
        return None
    from veilmine.federation.relay.client import check

    try:
        await asyncio.wait_for(check(identity.card.address, identity), timeout)
    except RelayError as error:
        return {"connected": False, "problem": str(error)}
    except TimeoutError:
        return {"connected": False, "problem": f"the relay did not answer within {timeout:g} s"}
    return {"connected": True, "problem": None}


async def _probe(identity: Identity, folder: Folder, card: Card, timeout: float) -> dict[str, Any]:
    began, connection, problem = time.monotonic(), None, None
    try:
        async with asyncio.timeout(timeout):
            connection = await dial(identity, folder.key_file, card)
            connection.send(Letter(Ping()))
            if not isinstance(answer := (await connection.receive()).message, Pong):
                raise out_of_turn(answer)
    except BrokenError as error:
        problem = str(error)
    except ProtocolError as error:
        problem = f"sent {error}"
    except TimeoutError:
        problem = f"did not answer within {timeout:g} s"
    seconds = None if problem else round(time.monotonic() - began, 3)
    if connection:
        await connection.close()
    facts = {"name": card.name, "address": card.address}
    return {**facts, "reachable": not problem, "seconds": seconds, "problem": problem}
