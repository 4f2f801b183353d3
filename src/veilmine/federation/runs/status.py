"""Whether a site's partners can be reached just now, and what is left of its budgets."""

import asyncio
import time
from typing import Any

from veilmine.errors import InputError, warn
from veilmine.federation.net.driver import background_loop
from veilmine.federation.net.transport import BrokenError, dial
from veilmine.federation.protocol.channel import Letter
from veilmine.federation.protocol.messages import Ping, Pong, ProtocolError, out_of_turn
from veilmine.federation.relay.causes import RelayError
from veilmine.federation.store.account import balance
from veilmine.federation.store.cards import Card, Identity
from veilmine.federation.store.datasets import Dataset
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.policy import Policy


def status(folder: Folder, timeout: float) -> dict[str, Any]:
    """Dial every partner as a run would, ask nothing of its data, and read the ledgers."""
    identity, partners, policies = folder.identity(), folder.trusted().values(), folder.policies()

    async def probe() -> list[Any]:
        probes = (_probe(identity, folder, card, timeout) for card in partners)
        return list(await asyncio.gather(_own_relay(identity, timeout), *probes))

    with background_loop() as loop:
        relay, *reached = asyncio.run_coroutine_threadsafe(probe(), loop).result()
    budgets = []
    for name in folder.dataset_files():
        try:
            budgets.append(_budget(folder, folder.dataset(name), policies.policy_of(name)))
        except InputError as error:  # It stops the runs on this data set alone.
            warn(str(error))
    own = {"name": identity.name, "address": identity.card.address}
    return {**own, "relay": relay, "partners": reached, "datasets": budgets}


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


def _budget(folder: Folder, dataset: Dataset, policy: Policy) -> dict[str, Any]:
    """Return a data set's balance under its ledger's total, or its policy's if that is lower."""
    left = balance(folder.ledgers(dataset), policy)
    runs = policy.max_exact_runs - len(folder.history(dataset.name).exact_jobs)
    exact = policy.require_dp is False or (
        policy.require_dp == "auto" and dataset.allow_exact_counts
    )
    return {
        "name": dataset.name,
        "total_epsilon": left.total.epsilon,
        "epsilon_spent": float(f"{left.total.epsilon_of(left.spent.rho):.6g}"),
        "epsilon_left": left.epsilon_left(left.total.delta),
        "exact_runs_left": max(runs, 0) if exact else 0,
    }
