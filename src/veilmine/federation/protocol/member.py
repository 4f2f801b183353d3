"""The protocol of a site that was invited. There is no I/O here."""

from collections.abc import Callable

import msgspec

from veilmine.errors import RefusedError
from veilmine.federation.protocol.channel import Letter
from veilmine.federation.protocol.keys import KeyAgreement
from veilmine.federation.protocol.machine import Action, Dial, Machine, Participant, Script
from veilmine.federation.protocol.masking import Masks, from_bytes, to_bytes
from veilmine.federation.protocol.messages import (
    Ask,
    Decline,
    Finish,
    Join,
    Keys,
    Link,
    Ping,
    Pong,
    Propose,
    ProtocolError,
    Ready,
    Roster,
    Select,
    Start,
    Vector,
    out_of_turn,
)
from veilmine.federation.store.cards import Identity
from veilmine.federation.store.policy import PolicyError
from veilmine.io.output.escaping import escape_controls


class DismissedError(RefusedError):
    """The initiator ended the run, or went away."""


class Member(Machine):
    """One run, from the proposal on. Its first `tick` starts it."""

    def __init__(
        self,
        identity: Identity,
        participant: Participant,
        clock: Callable[[], float],
        initiator: str,
        proposal: Propose,
    ) -> None:
        super().__init__(identity, participant, clock)
        self._initiator, self._proposal = initiator, proposal
        self._agreement: KeyAgreement | None = None
        self._heard, self._passed, self._answered = clock(), 0, False
        self._script = self._run()

    def awaits(self, sender: str, link: Link) -> bool:
        """Whether this is the run that a connection from the ring belongs to."""
        agreement = self._agreement
        if agreement is None or self._answered or sender == self._initiator:
            return False
        return (link.terms, sender) == (agreement.terms, agreement.predecessor.name)

    def received(self, sender: str, letter: Letter) -> list[Action]:
        if sender == self._initiator:
            self._heard = self._clock()
        match letter.message:
            case Ping() if sender == self._initiator:
                self._send(sender, Pong(self._passed, self._busy))
            case Decline(reason) if sender == self._initiator:
                self._stop(DismissedError(f"{sender} ended the run: {escape_controls(reason)}"))
            case Link() as link if self.awaits(sender, link):
                self._send(sender, Ready())
            case _:
                return super().received(sender, letter)
        return self._advance()

    def garbled(self, sender: str, what: str) -> list[Action]:
        self._stop(PolicyError(f"{sender} sent {what}."))
        return self._advance()

    def lost(self, name: str, how: str) -> list[Action]:
        # The initiator sees for itself when a neighbour goes, and names the right site.
        if name == self._initiator:
            self._stop(DismissedError(f"{name} {how}."))
        return super().lost(name, how)

    def tick(self) -> list[Action]:
        if self._clock() - self._heard > (limit := 2 * self._proposal.timeout):
            return self.lost(self._initiator, f"was silent for {limit:g} s")
        return self._advance()

    def _stop(self, error: Exception) -> None:
        if not self.outcome.done():
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        if isinstance(error, ProtocolError):
            error = PolicyError(f"{self._initiator} sent {error}.")
        if not isinstance(error, DismissedError):
            # Other errors may quote a cell or a path.
            hidden = "It could not do its part, such as reading its data. Its log says why."
            reason = error if isinstance(error, PolicyError) else hidden
            self._send(self._initiator, Decline.of(reason))
        super()._fail(error)

    def _run(self) -> Script[None]:
        join = yield from self._work(self._participant.consider, self._proposal)
        self._send(self._initiator, join)
        masks: Masks | None = None
        while True:
            message, payload = yield from self._next(self._initiator)
            match message:
                # A second group, after a vector has left, would be a second sum to subtract.
                case Roster() if not self._answered:
                    masks = None
                    yield from self._offer(message, join)
                case Start() if self._agreement and not masks:
                    masks = yield from self._start(self._agreement, message)
                case Select(question) if masks:
                    keys = yield from self._work(self._participant.select, question)
                    yield from self._commit()
                    self._send(self._initiator, Keys(), msgspec.json.encode(keys))
                case Ask() if self._agreement and masks and message.round == self._passed + 1:
                    yield from self._add(self._agreement, masks, message)
                case Finish() if self._answered:
                    yield from self._work(self._participant.keep, payload)
                    self._send(self._initiator, Ready())
                    return
                case _:
                    raise out_of_turn(message)

    def _offer(self, roster: Roster, join: Join) -> Script[None]:
        self._agreement = None
        names = [seat.name for seat in roster.seats]
        if (
            names[0] != self._initiator
            or self._identity.name not in names[1:]
            or len(set(names)) < len(names)
        ):
            raise ProtocolError("a group that is no ring with this site in it")
        try:
            group = yield from self._work(self._participant.admit, roster)
        except PolicyError as refusal:  # A smaller group may yet be acceptable.
            self._send(self._initiator, Decline.of(refusal))
            return
        self._agreement = KeyAgreement(
            self._identity,
            self._proposal,
            roster,
            group,
            holds_data=join.holds_data,
            colluders=join.colluders,
        )
        self._send(self._initiator, self._agreement.offer)

    def _start(self, agreement: KeyAgreement, start: Start) -> Script[Masks | None]:
        masks = agreement.masks(start.offers)
        try:
            yield from self._work(self._participant.begin, sum(o.holds_data for o in start.offers))
            if self._proposal.shared_noise:
                yield from self._work(self._participant.share_noise, start.offers)
            if agreement.successor.name != self._initiator:
                yield from self._link(agreement)
        except PolicyError as refusal:
            self._send(self._initiator, Decline.of(refusal))
            return None
        self._send(self._initiator, Ready())
        return masks

    def _link(self, agreement: KeyAgreement) -> Script[None]:
        """Connect to the next site, so that the ring is whole before any vector enters it."""
        name, limit = agreement.successor.name, self._proposal.timeout / 2
        self._lost.pop(name, None)
        self._inbox[name].clear()
        self._actions.append(Dial(agreement.successor))
        self._send(name, Link(agreement.terms))
        deadline = self._clock() + limit
        while not self._inbox[name] and name not in self._lost and self._clock() < deadline:
            yield
        if not self._inbox[name] or self._inbox[name].popleft().message != Ready():
            how = self._lost.get(name, f"did not accept it within {limit:g} s")
            raise PolicyError(f"It needs a connection to {name}, which {how}.")

    def _add(self, agreement: KeyAgreement, masks: Masks, ask: Ask) -> Script[None]:
        words = yield from self._work(self._masked, masks, ask)
        sender = agreement.predecessor.name
        message, payload = yield from self._next(sender)
        try:
            if message != Vector(ask.round):
                raise out_of_turn(message)
            words += from_bytes(payload, like=words)
        except ProtocolError as error:
            raise PolicyError(f"{sender} sent {error}.") from None
        yield from self._commit()
        self._passed = ask.round
        self._send(agreement.successor.name, Vector(ask.round), to_bytes(words))

    def _commit(self) -> Script[None]:
        if not self._answered:
            yield from self._work(self._participant.commit)
        self._answered = True

    def _next(self, sender: str) -> Script[Letter]:
        while not self._inbox[sender]:
            yield
        return self._inbox[sender].popleft()
