"""What both ends of the protocol share: a state machine with no I/O.

A driver reports events and the time, and carries out the actions that it gets back. The order of
a run is written as a generator, which yields whenever it must wait for an event.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeVar

from veilmine.federation.protocol.channel import Letter
from veilmine.federation.protocol.keys import digest
from veilmine.federation.protocol.masking import Masks, Words
from veilmine.federation.protocol.messages import (
    Ask,
    Join,
    Message,
    Offer,
    Propose,
    Question,
    Roster,
)
from veilmine.federation.store.cards import Card, Identity

T = TypeVar("T")
Script = Generator[None, None, T]

# A question and its vector are the most that a peer may have outstanding.
_MOST_WAITING = 2


@dataclass(frozen=True)
class Dial:
    """Connect to a site, in place of any earlier connection. A failure is reported as `lost`."""

    card: Card


@dataclass(frozen=True)
class Send:
    receiver: str
    letter: Letter


@dataclass(frozen=True)
class Work:
    """A slow call, to be made on another thread. Report its end with `worked`."""

    call: Callable[[], Any]
    future: Future[Any]

    def run(self) -> None:
        try:
            self.future.set_result(self.call())
        except Exception as error:
            self.future.set_exception(error)


Action = Dial | Send | Work


class Participant(Protocol):
    """A site's data and decisions in one run. Any of these may refuse with `PolicyError`."""

    def consider(self, proposal: Propose) -> Join: ...

    def admit(self, roster: Roster) -> Sequence[Card]:
        """The cards of the roster's sites, as this site has pinned them."""

    def begin(self, holders: int) -> None: ...

    def share_noise(self, offers: Sequence[Offer]) -> None:
        """Work out this site's part of the noise from offers whose signatures hold."""

    def count(self, question: Question) -> Words: ...

    def select(self, question: Question) -> list[str]: ...

    def commit(self) -> None:
        """Record for good that the data set has answered. No answer leaves before this."""

    def keep(self, payload: bytes | memoryview) -> Any: ...


class Machine:
    """The base of both state machines. `outcome` is set when the current script has ended."""

    def __init__(
        self, identity: Identity, participant: Participant, clock: Callable[[], float]
    ) -> None:
        self.outcome: Future[Any] = Future()
        self._identity, self._participant, self._clock = identity, participant, clock
        self._script: Script[Any] | None = None
        self._actions: list[Action] = []
        self._inbox: defaultdict[str, deque[Letter]] = defaultdict(deque)
        self._lost: dict[str, str] = {}
        self._busy = False

    def received(self, sender: str, letter: Letter) -> list[Action]:
        if len(self._inbox[sender]) >= _MOST_WAITING:
            return self.garbled(sender, "more messages than the protocol allows")
        self._inbox[sender].append(letter)
        return self._advance()

    def garbled(self, sender: str, what: str) -> list[Action]:
        """The channel refused a frame; `what` is the text of its `ProtocolError`."""
        return self.lost(sender, f"sent {what}")

    def lost(self, name: str, how: str) -> list[Action]:
        """A connection has ended. `how` completes a sentence that starts with the name."""
        self._lost.setdefault(name, how)
        return self._advance()

    def worked(self) -> list[Action]:
        self._busy = False
        return self._advance()

    def tick(self) -> list[Action]:
        """Check the time limits, which are noticed at no other moment: call this often."""
        return self._advance()

    def _advance(self) -> list[Action]:
        if self._script is not None:
            try:
                next(self._script)
            except StopIteration as end:
                self._script = None
                self.outcome.set_result(end.value)
            except Exception as error:
                self._fail(error)
        actions, self._actions = self._actions, []
        return actions

    def _fail(self, error: Exception) -> None:
        self._script = None
        self.outcome.set_exception(error)

    def _send(self, receiver: str, message: Message, payload: bytes | memoryview = b"") -> None:
        self._actions.append(Send(receiver, Letter(message, payload)))

    def _work(self, function: Callable[..., T], *arguments: Any) -> Script[T]:
        future: Future[T] = Future()
        self._actions.append(Work(partial(function, *arguments), future))
        self._busy = True
        while self._busy:
            yield
        return future.result()

    def _masked(self, masks: Masks, ask: Ask) -> Words:
        return masks.hide(self._participant.count(ask.question), ask.round, digest(ask.question))
