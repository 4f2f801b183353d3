"""A site's side of one run: it applies the policy, reads the data, and keeps the records."""

import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from threading import Event
from typing import Any

import msgspec
from msgspec.structs import replace

from veilmine._runtime.atomic import atomic_write
from veilmine.federation.protocol import messages
from veilmine.federation.protocol.masking import Words
from veilmine.federation.protocol.messages import ProtocolError
from veilmine.federation.runs.job import job_for
from veilmine.federation.runs.sources import Holding
from veilmine.federation.store import log
from veilmine.federation.store.approvals import Approvals, HeldRequest
from veilmine.federation.store.cards import Card
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.history import Scope, request_digest
from veilmine.federation.store.policy import Policy, PolicyError
from veilmine.guarantee.budget import Budget
from veilmine.io.output.result import Result
from veilmine.io.output.writing import json_text
from veilmine.privacy.dp.shared_noise import SharedNoise

_POLL_SECONDS = 0.25


class SiteParticipant:
    """The protocol's `Participant`: the rules that hold for every job, at every site."""

    _policy: Policy
    _holding: Holding
    _data: str
    _join: messages.Join
    answer_shape: tuple[int, ...]
    """Of the latest term, which travels flat."""
    threshold: int
    """Of the latest selection."""

    def __init__(
        self,
        folder: Folder,
        initiator: str,
        proposal: messages.Propose,
        watcher: Callable[[str], None] = lambda line: None,
    ) -> None:
        self._folder, self._own, self._initiator = folder, folder.card(), initiator
        self._proposal, self.job = proposal, job_for(proposal.job)
        self._group: Sequence[Card] = ()
        self._holders, self._ended = 0, Event()
        self._approval: HeldRequest | None = None
        self._watcher = watcher
        self._committed, self._noise = False, " with shared noise" * proposal.shared_noise
        suffix = "vmine" if proposal.job.kind == "learn" else "json"
        self.result_file: Path = folder.path / "results" / f"{proposal.run}.{suffix}"

    @property
    def sites(self) -> list[str]:
        return [card.name for card in self._group]

    @property
    def pool(self) -> dict[str, Any]:
        """The run, its sites, and how many could unmask one: all others that hold data."""
        return {"run": self._proposal.run, "sites": self.sites, "colluders": self._holders - 1}

    def cost(self) -> str | None:
        """Return a sentence on what this site's ledger has paid for the run, if it has."""
        if not (self.job.spending and (paid := self.job.spending.paid)):
            return None
        left = self._holding.account.balance()
        return (
            f"It cost this site {Budget(paid.epsilon, paid.delta)}, which stays charged; "
            f"{self._proposal.dataset} has spent epsilon {left.epsilon_spent:g} of "
            f"{left.total.epsilon:g}."
        )

    def end(self, event: str, detail: str, bytes_sent: int) -> None:
        """Write the run's last entry in the log."""
        self._ended.set()
        self.record(event, " ".join(filter(None, [detail, self.cost()])), bytes_sent=bytes_sent)

    def record(self, event: str, detail: str, **facts: object) -> None:
        detail = " ".join([detail, *self.job.notes])
        run = {"run": self._proposal.run, "dataset": self._proposal.dataset}
        facts = {**run, "initiator": self._initiator, "detail": detail, **facts}
        log.record(self._folder.log_file, event, **facts)

    def consider(self, proposal: messages.Propose) -> messages.Join:
        self.record("asked", asks := self.job.describe()[:10_000] + self._noise)
        self._check_proposal()
        if self._initiator != self._own.name and self._policy.holds(private=self.job.private):
            self._approval = self._await_approval(asks)
            self._check_proposal()  # The owner may have changed things meanwhile.
        if not self.job.private:
            asked, most = request_digest(proposal.job.view), self._policy.max_exact_runs
            self._folder.change_history(proposal.dataset, lambda h: h.considering(asked, most=most))
        with self._holding.unchanged():
            self._data = self._holding.dataset.fingerprint()
            self._join = self.job.prepare()
        if proposal.shared_noise:
            self._join = replace(self._join, colluders=self._policy.colluders)
        return self._join

    def admit(self, roster: messages.Roster) -> Sequence[Card]:
        try:
            self._group = self._check_roster(roster)
            others = [name for name in self.sites if name != self._own.name]
            self._policy.check_partners(others, invited=self._proposal.invited)
            if (own := self._join.interval) and own != roster.interval:
                raise PolicyError(
                    f"Its sampling interval is {own}, and the run's is {roster.interval}."
                )
            self._bind(dry=True)
        except PolicyError as refusal:
            self.record("declined", str(refusal), group=[seat.name for seat in roster.seats])
            raise
        self.record("joined", ", ".join(self.sites))
        return self._group

    def begin(self, holders: int) -> None:
        self._holders = holders
        try:
            self._policy.check_holders(holders)
        except PolicyError as refusal:
            self.record("declined", str(refusal))
            raise

    def share_noise(self, offers: Sequence[messages.Offer]) -> None:
        # A site's guarantee rests on the others' parts, so all follow the most cautious policy.
        most = max(self._policy.colluders, *(offer.colluders or 1 for offer in offers))
        sites = len(self._group)
        self.job.share_noise(SharedNoise(sites, min(most, sites - 1)))

    def count(self, question: messages.Question) -> Words:
        self._use_approval()
        term = self.job.count(question)
        self.answer_shape = term.shape
        return term.ravel()

    def select(self, question: messages.Question) -> list[str]:
        self._use_approval()
        keys, self.threshold = self.job.select(question)
        return keys

    def commit(self) -> None:
        if not self._committed:
            self._bind(dry=False)
            self.record("answered", ", ".join(self.sites))
        self._committed = True

    def keep(self, payload: bytes | memoryview) -> Result | None:
        if (own := self.job.own_result(content := bytes(payload))) is not None:
            content = f"{json_text(own.across(self.pool).to_dict())}\n".encode()
        if self.result_file.exists():
            raise ProtocolError("the result of a run whose name was used before")
        with atomic_write(self._folder.place("results", self.result_file.name), private=True) as f:
            f.write(content)
        return own

    def _use_approval(self) -> None:
        if self._approval:
            Approvals(self._folder).use(self._approval)
            self._approval = None

    def _check_proposal(self) -> None:
        """Refuse what the policy rules out whatever the data holds."""
        proposal = self._proposal
        self._policy = policy = self._folder.policies(remember=True).policy_of(proposal.dataset)
        if self._initiator != self._own.name:
            policy.check_initiator(self._initiator)
        self._holding = Holding.of(self._folder, policy, proposal)
        if proposal.shared_noise:
            policy.check_shared_noise()
        label = f"{self._initiator}, run {proposal.run}{self._noise}"
        self.job.check_request(self._holding, label, proposal.run)

    def _await_approval(self, asks: str) -> HeldRequest:
        """Return the request once the owner has approved it. No data has been read yet."""
        proposal, approvals = self._proposal, Approvals(self._folder)
        cost = "exact sums, with no formal guarantee"
        if self.job.spending:
            cost = self._holding.account.forecast(self.job.spending)
        terms = {name: getattr(proposal, name) for name in ("job", "invited", "shared_noise")}
        asked = HeldRequest(
            self._initiator,
            proposal.dataset,
            f"{asks}, among {proposal.invited} sites",
            cost,
            msgspec.json.decode(msgspec.json.encode(terms)),
            datetime.now(UTC),
        )
        approvals.hold(asked)
        if approvals.state_of(asked) == "waiting":
            self.record("held", f"Request {asked.id} waits for your approval.")
            self._watcher(
                f"Request {asked.id} of {asked.initiator} waits: 'veilmine site requests'."
            )
        deadline = time.monotonic() + self._policy.approval_seconds
        while (state := approvals.state_of(asked)) == "waiting":
            if time.monotonic() >= deadline or self._ended.wait(_POLL_SECONDS):
                raise PolicyError(
                    f"The run waits for its owner's approval, as request {asked.id} (approve). "
                    "Once that is given, start the same run again."
                )
        if state != "approved":
            raise PolicyError(f"Its owner has said no to request {asked.id}.")
        return asked

    def _check_roster(self, roster: messages.Roster) -> list[Card]:
        """Return the pinned card of every seat, lest an initiator fill a group with its own."""
        known = self._folder.trusted() | {self._own.name: self._own}
        for seat in roster.seats:
            if seat.name not in known:
                raise PolicyError(f"It does not trust {seat.name}: see 'veilmine site trust'.")
            if seat.fingerprint != known[seat.name].fingerprint:
                raise PolicyError(f"It knows {seat.name} by another key.")
        group = [known[seat.name] for seat in roster.seats]
        if len({card.key.public_bytes_raw() for card in group}) < len(group):
            raise PolicyError("Two sites of the group have the same key.")
        return group

    def _bind(self, *, dry: bool) -> None:
        """Bind the data set to this group, unless it or its files have answered for another."""
        scope = Scope.of(self._group, self._data)
        self._folder.bind(self._holding.dataset, scope, exact=not self.job.private, dry=dry)
