"""The protocol's machines on a simulated network with a simulated clock, in a seeded order."""

import random
from collections import deque
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from veilmine.federation.protocol.channel import Channel, Letter, new_challenge
from veilmine.federation.protocol.initiator import Initiator
from veilmine.federation.protocol.machine import Dial, Send
from veilmine.federation.protocol.member import Member
from veilmine.federation.protocol.messages import (
    Decline,
    Join,
    Link,
    Plain,
    Propose,
    ProtocolError,
    Question,
    RunRequest,
)
from veilmine.federation.store.cards import Identity
from veilmine.federation.store.policy import Policy

TIMEOUT, PATIENCE, TICK = 10.0, 60.0, 0.5
WORDS = Plain("ExactWords", {"parameters": {"window": 24, "word": 4}})
PROPOSAL = Propose(
    "0" * 16, "load", "load", None, RunRequest("motifs", "series", {}, (), WORDS, None), 3, TIMEOUT
)
QUESTIONS = [Question((WORDS,), Plain(name, {}), 1.0) for name in ("MomentSums", "WordSums")]


@cache
def identity(name):
    return Identity.generate(name, "127.0.0.1:1")


def counts_of(name, question):
    """Different at every site: three huge integers, or fifty small counts."""
    chance = random.Random(name)
    if question == QUESTIONS[0]:
        return np.array([chance.getrandbits(3000) - 2**2999 for _ in range(3)], object)
    return np.array([chance.randrange(-5, 1000) for _ in range(50)])


@dataclass
class FakeParticipant:
    name: str
    policy: Policy = field(default_factory=Policy)
    holds_data: bool = True
    committed: bool = False
    kept: bool = False

    def consider(self, proposal):
        self.invited = proposal.invited
        return Join(self.holds_data, None)

    def admit(self, roster):
        others = [seat.name for seat in roster.seats if seat.name != self.name]
        self.policy.check_partners(others, invited=self.invited)
        return [identity(seat.name).card for seat in roster.seats]

    def begin(self, holders):
        self.policy.check_holders(holders)

    def select(self, question):
        return [self.name, "common"]

    def count(self, question):
        return counts_of(self.name, question)

    def commit(self):
        self.committed = True

    def keep(self, payload):
        self.kept = True


@dataclass(eq=False)
class End:
    """One site's end of a connection. `arriving` holds frames, and None once the peer has gone."""

    owner: str
    channel: Channel
    other: "End" = None
    arriving: deque = field(default_factory=deque)
    open: bool = True


@dataclass
class Sent:
    sender: str
    receiver: str
    letter: Letter
    frame: bytes


class Network:
    """`meddle(network, sent)` may strike a site, and returns the frames that arrive instead.

    With `real=(proposal, identities, participants)`, real sites take the place of the fakes.
    """

    def __init__(self, names, seed=0, meddle=None, real=None):
        self.names, self.now, self.sent = list(names), 0.0, []
        self.participants = {name: FakeParticipant(name) for name in names}
        self.killed, self.stalled, self.hung = set(), set(), set()
        self._chance, self._meddle = random.Random(seed), meddle
        self._ends, self._ways, self._work = [], {}, []
        first, *others = names
        proposal = Propose(
            *[getattr(PROPOSAL, f) for f in Propose.__struct_fields__[:5]], len(names), TIMEOUT
        )
        self._identity = identity
        if real:
            proposal, identities, self.participants = real
            self._identity = identities.get
        self.initiator = Initiator(
            self._identity(first),
            self.participants[first],
            self.clock,
            [self._identity(name).card for name in others],
            proposal,
            patience=PATIENCE,
        )
        self.machines = {first: self.initiator}

    def clock(self):
        return self.now

    def run(self):
        """Both totals of a motif run, and the sites that did not confirm the result."""
        first, self.totals = self.initiator, []
        try:
            self.perform(first.negotiate())
            self.totals.append(self.perform(first.total(QUESTIONS[0])))
            self.keys = self.perform(first.select(QUESTIONS[1]))
            self.totals.append(self.perform(first.total(QUESTIONS[1])))
            return self.perform(first.finish(b""))[1]
        finally:
            self.ended = self.now
            self.carry_out(self.names[0], first.dismiss("It is over."))
            while self._step():
                pass

    @property
    def group(self):
        return [name for name in self.names if name not in self.initiator.left_out]

    def perform(self, step):
        self.carry_out(self.names[0], self.initiator.perform(step))
        while not self.initiator.outcome.done():
            if not self._step():
                self.tick()
        return self.initiator.outcome.result()

    def tick(self):
        self.now += TICK
        assert self.now < 10 * PATIENCE, "the run hangs"
        for name, machine in list(self.machines.items()):
            if self._runs(name):
                self.carry_out(name, machine.tick())

    def kill(self, name):
        self.killed.add(name)
        self._hang_up(name)

    def carry_out(self, name, actions):
        for action in actions:
            if not self._runs(name):
                return
            if isinstance(action, Dial):
                self._dial(name, action.card.name)
            elif isinstance(action, Send):
                self._send(self._ways[name, action.receiver], action.letter)
            else:
                self._work.append((name, action))
        machine = self.machines.get(name)
        if isinstance(machine, Member) and machine.outcome.done() and self._runs(name):
            self._hang_up(name)

    def _runs(self, name):
        return name not in self.killed | self.stalled

    def _hang_up(self, name):
        for end in self._ends:
            if end.owner == name and end.open:
                end.open = False
                end.other.arriving.append(None)

    def _dial(self, caller, called):
        challenge = new_challenge()
        near, far = (
            End(own, Channel(self._identity(own), self._identity(peer).card, challenge))
            for own, peer in ((caller, called), (called, caller))
        )
        near.other, far.other = far, near
        if old := self._ways.get((caller, called)):
            old.open = False
        self._ways[caller, called] = near
        self._ends += near, far
        if called in self.killed:
            self._hang_up(called)

    def _send(self, end, letter):
        letter = Letter(letter.message, bytes(letter.payload))
        sent = Sent(end.owner, end.other.owner, letter, end.channel.seal(letter))
        frames = self._meddle(self, sent) if self._meddle else None
        if self._runs(end.owner) or frames:
            self.sent.append(sent)
            end.other.arriving += [sent.frame] if frames is None else frames

    def _step(self):
        ends = [end for end in self._ends if end.arriving and end.open and self._runs(end.owner)]
        work = [job for job in self._work if self._runs(job[0]) and job[0] not in self.hung]
        if not ends and not work:
            return False
        chosen = self._chance.choice(ends + work)
        if isinstance(chosen, End):
            self._deliver(chosen, chosen.arriving.popleft())
        else:
            self._work.remove(chosen)
            chosen[1].run()
            self.carry_out(chosen[0], self.machines[chosen[0]].worked())
        return True

    def _deliver(self, end, frame):
        name, peer = end.owner, end.other.owner
        machine, known = self.machines.get(name), self._ways.get((name, peer)) is end
        if frame is None:
            end.open = False
            if known:
                self.carry_out(name, machine.lost(peer, "closed its connection"))
            return
        try:
            letter = end.channel.open(frame)
            if not known:
                self._route(end, letter)
            else:
                self.carry_out(name, machine.received(peer, letter))
        except ProtocolError as error:
            if known:
                self.carry_out(name, machine.garbled(peer, str(error)))
            else:
                self._send(end, Letter(Decline.of(f"{peer} sent {error}.")))
                end.other.arriving.append(None)
            end.arriving.clear()
            end.open = False

    def _route(self, end, letter):
        name, peer, message = end.owner, end.other.owner, letter.message
        machine = self.machines.get(name)
        if isinstance(message, Propose):
            self._ways[name, peer] = end
            member = Member(
                self._identity(name), self.participants[name], self.clock, peer, message
            )
            self.machines[name] = member
            self.carry_out(name, member.tick())
        elif isinstance(message, Link) and machine and machine.awaits(peer, message):
            self._ways[name, peer] = end
            self.carry_out(name, machine.received(peer, letter))
        else:
            raise ProtocolError("a message that belongs to no run")
