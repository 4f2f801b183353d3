"""The protocol of the site that starts a run. There is no I/O here.

A run is `negotiate`, any number of `total` and `select`, and `finish`, each passed to `perform`
when the one before has its outcome.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, TypeVar

from veilmine.errors import RefusedError, as_written
from veilmine.federation.protocol.channel import Letter
from veilmine.federation.protocol.keys import KeyAgreement
from veilmine.federation.protocol.machine import Action, Dial, Machine, Participant, Script
from veilmine.federation.protocol.masking import Masks, Words, from_bytes, to_bytes
from veilmine.federation.protocol.messages import (
    Ask,
    Decline,
    Finish,
    Join,
    Keys,
    Message,
    Offer,
    Ping,
    Pong,
    Propose,
    ProtocolError,
    Question,
    Ready,
    Roster,
    Seat,
    Select,
    Start,
    Vector,
    decoded,
    kind_of,
)
from veilmine.federation.store.cards import Card, Identity
from veilmine.federation.store.policy import PolicyError
from veilmine.io.output.escaping import escape_controls

T = TypeVar("T")


class DropoutError(RefusedError):
    """Sites failed or declined after the first question. `failures` says how, by name."""

    def __init__(self, failures: Mapping[str, str]) -> None:
        self.failures = failures
        why = (
            "The run has ended. Masked vectors may have left, so a second sum without that "
            "site could show its data."
        )
        super().__init__("\n".join([*failures.values(), why]))


@dataclass
class _Watch:
    """What the initiator knows of a member's health."""

    pinged: float | None = None
    """When the oldest ping that has had no answer was sent."""
    pong: Pong = field(default_factory=lambda: Pong(0, busy=False))


class Initiator(Machine):
    """The initiator's state machine. A silent site gets `timeout`, and a busy one `patience`."""

    def __init__(
        self,
        identity: Identity,
        participant: Participant,
        clock: Callable[[], float],
        partners: Sequence[Card],
        proposal: Propose,
        *,
        patience: float,
    ) -> None:
        super().__init__(identity, participant, clock)
        self.members = {card.name: card for card in partners}
        self.left_out: dict[str, str] = {}
        self.joins: dict[str, Join] = {}
        self._proposal, self._patience = proposal, patience
        self._watches = {name: _Watch() for name in self.members}
        self._pinged = self._moved = clock()
        self._masks: Masks | None = None
        self._round = 0
        self._payloads: dict[str, bytes | memoryview] = {}

    @property
    def awaited(self) -> list[str]:
        """The members that are there, and have not answered the current step."""
        return [name for name in self._present() if not self._inbox.get(name)]

    def perform(self, step: Script[Any]) -> list[Action]:
        self._script, self.outcome = step, Future()
        return self._advance()

    def dismiss(self, reason: str) -> list[Action]:
        """End the run for every site that is still in it."""
        for name in list(self.members):
            self._drop(name, reason)
        self._script = None
        return self._advance()

    def received(self, sender: str, letter: Letter) -> list[Action]:
        watch, message = self._watches[sender], letter.message
        watch.pinged = None
        if not isinstance(message, Pong):
            return super().received(sender, letter)
        if message.busy or message != watch.pong:
            self._moved = self._clock()
        watch.pong = message
        return self._advance()

    def tick(self) -> list[Action]:
        now, timeout = self._clock(), self._proposal.timeout
        due = now - self._pinged >= timeout / 4
        self._pinged = now if due else self._pinged
        for name in self._present():
            watch = self._watches[name]
            # Counting from a ping, and not from the last answer, forgives this site's own pauses.
            if watch.pinged is not None and now - watch.pinged >= 0.7 * timeout:
                self._lost[name] = f"did not answer within {timeout:g} s"
            elif due:
                self._ping(name)
        return self._advance()

    def negotiate(self) -> Script[None]:
        """Leave out the sites that decline or vanish, until all of the rest agree."""
        self._actions += map(Dial, self.members.values())
        self._broadcast(self._proposal)
        own = yield from self._own(self._participant.consider, self._proposal)
        joins, failures = yield from self._gather(Join)
        self.joins = {self._identity.name: own, **joins}
        self._leave_out(failures)
        while failures := (yield from self._agree()):
            # A site that declines may do so only because its neighbour has vanished.
            yield from self._roll_call()
            gone = [name for name in self.members if name in self._lost]
            vanished = {name: failures.get(name) or self._account(name, None) for name in gone}
            self._leave_out(vanished or failures)

    def select(self, question: Question) -> Script[list[str]]:
        """The keys that any site has found, sorted."""
        self._broadcast(Select(question))
        keys = set((yield from self._own(self._participant.select, question)))
        yield from self._own(self._participant.commit)
        self._insist((yield from self._gather(Keys))[1])
        for name in self.members:
            try:
                keys.update(decoded(self._payloads[name], list[str]))
            except ProtocolError as error:
                self._insist({name: f"{name} sent {error}."})
        return sorted(keys)

    def total(self, question: Question) -> Script[Words]:
        """The sum of every site's answer."""
        assert self._masks is not None
        self._round += 1
        first, *_, last = self.members
        self._broadcast(ask := Ask(self._round, question))
        words = yield from self._own(self._masked, self._masks, ask)
        self._insist(self._troubles())
        yield from self._own(self._participant.commit)
        self._send(first, Vector(self._round), to_bytes(words))
        began = self._moved = self._clock()
        while not (troubles := self._troubles(last)) and not self._inbox[last]:
            behind = [n for n in self.members if self._watches[n].pong.passed < self._round]
            self._blame(behind[:1] or [last], began, "did not pass the vector on")
            yield
        self._insist(troubles)
        try:
            total = from_bytes(self._inbox[last].popleft().payload, like=words)
        except ProtocolError as error:
            self._insist({last: f"{last} sent {error}."})
        return (yield from self._own(self._masks.open, total.copy()))

    def finish(self, payload: bytes) -> Script[tuple[Any, dict[str, str]]]:
        """What this site makes of the result, and which sites did not confirm that they have it."""
        self._broadcast(Finish(), payload)
        kept = yield from self._own(self._participant.keep, payload)
        _, failures = yield from self._gather(Ready)
        # A site hangs up once its log is written, which whoever started the run may look at next.
        deadline = self._clock() + self._proposal.timeout / 10
        while not failures and self._present() and self._clock() < deadline:
            yield
        self.members = {}
        return kept, failures

    def _agree(self) -> Script[dict[str, str]]:
        """One attempt with fresh keys. It either sets the masks or names the sites that failed."""
        holders = sum(join.holds_data for join in self.joins.values())
        yield from self._own(self._participant.begin, holders)
        cards = self._identity.card, *self.members.values()
        roster = Roster(tuple(Seat(c.name, c.fingerprint) for c in cards), self._interval())
        group = yield from self._own(self._participant.admit, roster)
        own = self.joins[self._identity.name]
        agreement = KeyAgreement(
            self._identity,
            self._proposal,
            roster,
            group,
            holds_data=own.holds_data,
            colluders=own.colluders,
        )
        self._broadcast(roster)
        offers, failures = yield from self._gather(Offer)
        for name, offer in offers.items():
            genuine = agreement.is_genuine(self.members[name], offer)
            if not genuine or offer.holds_data != self.joins[name].holds_data:
                failures[name] = f"{name} sent a key that it has not signed for this run."
        if failures:
            return failures
        start = Start((agreement.offer, *(offers[name] for name in self.members)))
        try:
            masks = agreement.masks(start.offers)
        except ProtocolError as error:
            raise RefusedError(f"The run has ended, as it was sent {error}.") from None
        if self._proposal.shared_noise:
            yield from self._own(self._participant.share_noise, start.offers)
        self._broadcast(start)
        _, failures = yield from self._gather(Ready)
        self._masks = None if failures else masks
        return failures

    def _present(self) -> list[str]:
        return [name for name in self.members if name not in self._lost]

    def _ping(self, name: str) -> None:
        if (watch := self._watches[name]).pinged is None:
            watch.pinged = self._clock()
            self._send(name, Ping())

    def _roll_call(self) -> Script[None]:
        for name in self._present():
            self._ping(name)
        while any(self._watches[n].pinged is not None for n in self._present()):
            yield

    def _interval(self) -> str | None:
        """Return the run's sampling interval: this site's, or else the commonest."""
        known = [join.interval for join in self.joins.values() if join.interval]
        commonest = Counter(known).most_common(1)[0][0] if known else None
        return self.joins[self._identity.name].interval or commonest

    def _own(self, function: Callable[..., T], *arguments: Any) -> Script[T]:
        try:
            return (yield from self._work(function, *arguments))
        except PolicyError as refusal:
            own = f"This site, {self._identity.name}, will not go on. {as_written(refusal)}"
            raise RefusedError("\n".join([*self.left_out.values(), own])) from None

    def _gather(self, kind: type[T]) -> Script[tuple[dict[str, T], dict[str, str]]]:
        """One answer from each member, or a sentence on why there is none."""
        began = self._moved = self._clock()
        while waiting := [n for n in self.members if not self._inbox[n] and n not in self._lost]:
            if not self._blame(waiting, began, "did not answer"):
                yield
        answers: dict[str, T] = {}
        failures = {}
        for name in self.members:
            letter = self._inbox[name].popleft() if self._inbox[name] else (None, b"")
            message, self._payloads[name] = letter
            if isinstance(message, kind):
                answers[name] = message
            else:
                failures[name] = self._account(name, message)
        return answers, failures

    def _blame(self, late: Sequence[str], began: float, fault: str) -> bool:
        """Give up on sites that answer pings and yet do not deliver."""
        now, timeout, known = self._clock(), self._proposal.timeout, len(self._lost)
        if now - began > self._patience:
            for name in late:
                self._lost[name] = f"was still working after {self._patience:g} s (`--patience`)"
        elif now - self._moved > timeout:
            for name in late:
                self._lost[name] = f"{fault} within {timeout:g} s"
        return len(self._lost) > known

    def _troubles(self, last: str | None = None) -> dict[str, str]:
        """Return the members that are lost or sent anything while a vector was under way."""
        troubles = {}
        for name in self.members:
            message = self._inbox[name][0].message if self._inbox[name] else None
            expected = name == last and message == Vector(self._round)
            if (message is not None or name in self._lost) and not expected:
                troubles[name] = self._account(name, message)
        return troubles

    def _account(self, name: str, message: Message | None) -> str:
        if isinstance(message, Decline):
            return f"{name} declined. {escape_controls(message.reason)}"
        if message is not None:
            return f"{name} sent a message out of turn ({kind_of(message)})."
        return f"{name} {self._lost[name]}."

    def _insist(self, failures: Mapping[str, str]) -> None:
        if failures:
            raise DropoutError(failures)

    def _broadcast(self, message: Message, payload: bytes = b"") -> None:
        for name in self.members:
            self._send(name, message, payload)

    def _leave_out(self, failures: Mapping[str, str]) -> None:
        self.left_out |= failures
        for name, why in failures.items():
            self._drop(name, f"This site is left out: {why}")

    def _drop(self, name: str, reason: str) -> None:
        del self.members[name]
        self.joins.pop(name, None)
        self._send(name, Decline.of(reason))
