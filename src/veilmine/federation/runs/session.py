"""Starting a run, as calls that block. The caller's thread does this site's own counting."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any, TypeVar

import msgspec

from veilmine._runtime import progress
from veilmine._runtime.documents import Format
from veilmine.errors import InputError, RefusedError, as_written, warn
from veilmine.federation.net.driver import Driver, background_loop
from veilmine.federation.net.transport import silent_relays
from veilmine.federation.options import RunOptions
from veilmine.federation.protocol import messages
from veilmine.federation.protocol.initiator import DropoutError, Initiator
from veilmine.federation.protocol.machine import Script
from veilmine.federation.protocol.masking import Words
from veilmine.federation.runs.participant import SiteParticipant
from veilmine.federation.store.cards import Card
from veilmine.federation.store.datasets import Dataset
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.policy import MAX_SITES

T = TypeVar("T")

_DELAY_SECONDS = 10


class Session:
    """The initiator's end of a run. `job` is this site's own part in it."""

    def __init__(
        self,
        folder: Folder,
        proposal: messages.Propose,
        partners: Sequence[Card],
        patience: float,
        loop: asyncio.AbstractEventLoop,
    ) -> None:
        identity = folder.identity()
        self.participant = SiteParticipant(folder, identity.name, proposal)
        self.job, self._loop = self.participant.job, loop
        self._machine = Initiator(
            identity, self.participant, time.monotonic, partners, proposal, patience=patience
        )
        self._chores: SimpleQueue[Callable[[], None] | Future[Any]] = SimpleQueue()

        async def wire() -> Driver:
            return Driver(
                self._machine, identity, folder.key_file, self._chores.put, timeout=proposal.timeout
            )

        self._driver = asyncio.run_coroutine_threadsafe(wire(), loop).result()

    def facts(self) -> dict[str, Any]:
        """Return the run's name, its sites and its traffic, which every result states."""
        return {
            **self.participant.pool,
            "left_out": self._machine.left_out,
            "bytes_sent": self._driver.bytes_sent,
        }

    def negotiate(self) -> None:
        with progress.task("Agreeing with the other sites"):
            self._perform(self._machine.negotiate(), on_delay=self._tell_of_delay)
        for why in self._machine.left_out.values():
            warn(f"Going on without a site: {why}")
        joins = self._machine.joins
        untimed = [name for name, join in joins.items() if join.holds_data and not join.interval]
        if untimed and any(join.interval for join in joins.values()):
            warn(f"No timestamps at {', '.join(untimed)}, so that sampling interval is unchecked.")

    def total(self, question: messages.Question) -> Words:
        total = self._perform(self._machine.total(question))
        return total.reshape(self.participant.answer_shape)

    def select(self, question: messages.Question) -> tuple[list[str], int]:
        """Return the keys that any site has found, and this site's threshold."""
        return self._perform(self._machine.select(question)), self.participant.threshold

    def finish(self, payload: bytes) -> Any:
        kept, failures = self._perform(self._machine.finish(payload))
        if failures:
            complete = (
                "Not every site has the result. The sums were complete, and this site's copy is "
                f"{self.participant.result_file}."
            )
            raise RefusedError("\n".join([*failures.values(), complete]))
        return kept

    def close(self, event: str, detail: str) -> None:
        """End the run for all sites, and log how it went."""

        async def close() -> None:
            # Why the others declined is not theirs to know.
            self._driver.carry_out(self._machine.dismiss("It could not be completed."))
            await self._driver.close()

        asyncio.run_coroutine_threadsafe(close(), self._loop).result()
        self.participant.end(event, detail, self._driver.bytes_sent)

    def _tell_of_delay(self) -> None:
        if late := self._machine.awaited:
            progress.note(
                f"Waiting for {', '.join(late)}. A site may be reading its data, or holding the "
                "run for its owner's approval."
            )

    def _perform(self, step: Script[T], on_delay: Callable[[], None] | None = None) -> T:
        def start() -> None:
            self._driver.carry_out(self._machine.perform(step))
            self._machine.outcome.add_done_callback(self._chores.put)
            if on_delay:
                timer = self._loop.call_later(_DELAY_SECONDS, self._chores.put, on_delay)
                self._machine.outcome.add_done_callback(lambda _: timer.cancel())

        self._loop.call_soon_threadsafe(start)
        while not isinstance(chore := self._chores.get(), Future):
            chore()
        outcome: T = chore.result()
        return outcome


@contextmanager
def session(
    folder: Folder, shared: Dataset, name: str, request: messages.RunRequest, spec: RunOptions
) -> Iterator[Session]:
    """Propose a run and yield it once agreed. It is logged, and ended for all, come what may."""
    if spec.shared_noise and not request.noise:
        raise InputError("`--shared-noise` needs `--epsilon`: an exact run has no noise to share.")
    partners = _choose_partners(folder, shared.name, spec.sites)
    terms = request, len(partners) + 1, spec.timeout, spec.shared_noise
    proposal = messages.Propose(name, shared.name, shared.variable, shared.unit, *terms)
    try:
        # As the others will see it, and with room for the header.
        sent = msgspec.json.encode({"version": 1, **msgspec.to_builtins(proposal)}) + b" " * 1024
        proposal = Format(messages.Propose, "proposal").parse(sent)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"This run cannot be proposed: {as_written(error)}. Ask for less."
        ) from None
    with background_loop() as loop, _naming_relays(partners, loop):
        run = Session(folder, proposal, partners, spec.patience, loop)
        event, detail = "failed", "It was stopped."
        try:
            run.negotiate()
            yield run
            event, detail = "done", f"The result is in {run.participant.result_file}."
        except Exception as error:
            detail, cost = as_written(error), run.participant.cost()
            if isinstance(error, DropoutError) and request.noise:
                detail = "\n".join(error.failures.values())
                raise RefusedError(
                    f"{detail}\nThe run has ended without a result. "
                    f"{cost or 'It cost this site nothing.'} Each other site's log says what it "
                    "paid. Run again when all are back: a smaller group needs every owner's "
                    "consent."
                ) from None
            if cost:
                warn(f"The run did not finish. {cost}")
            raise
        finally:
            run.close(event, detail)


@contextmanager
def _naming_relays(partners: Sequence[Card], loop: asyncio.AbstractEventLoop) -> Iterator[None]:
    """Put a relay that has fallen silent at the top of a refusal, which blames only its sites."""
    try:
        yield
    except RefusedError as error:
        unnamed = {c.address for c in partners if c.relayed and c.address not in as_written(error)}
        if silent := asyncio.run_coroutine_threadsafe(silent_relays(unnamed), loop).result():
            lines = (f"The relay {address} does not answer." for address in silent)
            raise RefusedError("\n".join([*lines, as_written(error)])) from None
        raise


def _choose_partners(folder: Folder, dataset: str, names: Sequence[str]) -> list[Card]:
    trusted, policy = folder.trusted(), folder.policies().policy_of(dataset)
    chosen = set(names) - {folder.card().name}
    if unknown := chosen - trusted.keys():
        raise InputError(
            f"`--sites` names {min(unknown)!r:.60}, which this site does not trust. It trusts "
            f"{', '.join(trusted) or 'none'}."
        )
    cards = [c for name, c in trusted.items() if (name in chosen if names else policy.admits(name))]
    if len(cards) < 2:
        raise RefusedError(
            f"A run needs at least three sites, and this one would have {len(cards) + 1}: of two, "
            "each could subtract its own counts from the sum. Add cards with 'veilmine site trust'."
        )
    if len(cards) >= MAX_SITES:
        raise InputError(f"A run takes up to {MAX_SITES} sites. Choose some with `--sites`.")
    return cards
