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
from veilmine.federation.store.cards import Card, Identity
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.policy import Policy
from veilmine.privacy.dp.budget import Budget, Cost
from veilmine.privacy.dp.ledger import Balance, Ledger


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
            budgets.append(_budget(folder, name, policies.policy_of(name)))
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


def _budget(folder: Folder, dataset: str, policy: Policy) -> dict[str, Any]:
    """Return a data set's balance under its ledger's total, or its policy's if that is lower."""
    total, spent, left = Budget(policy.total_epsilon, policy.total_delta), 0.0, policy.total_epsilon
    if (file := folder.ledger_file(dataset)).exists():
        ledger = Ledger(file).describe()
        total = min(total, Budget(ledger["epsilon"], ledger["delta"]), key=lambda b: b.limit.rho)
        cost = Cost.total(Cost(charge["rho"]) for charge in ledger["charges"])
        spent, left = ledger["epsilon_spent"], Balance(total, cost).epsilon_left(total.delta)
    used = len(folder.history(dataset).exact_jobs)
    return {
        "name": dataset,
        "total_epsilon": total.epsilon,
        "epsilon_spent": spent,
        "epsilon_left": left,
        "exact_runs_left": 0 if policy.require_dp else max(policy.max_exact_runs - used, 0),
    }
