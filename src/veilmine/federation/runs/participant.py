"""A site's side of one run: it applies the policy, reads the data, and keeps the records."""

import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from threading import Event
from typing import Any

import msgspec
from msgspec.structs import astuple, replace

from veilmine._runtime.atomic import atomic_write
from veilmine.federation.protocol import messages
from veilmine.federation.protocol.masking import Words
from veilmine.federation.protocol.messages import ProtocolError
from veilmine.federation.runs.job import Job, Pool
from veilmine.federation.store import log
from veilmine.federation.store.account import Account
from veilmine.federation.store.approvals import Approvals, HeldRequest
from veilmine.federation.store.cards import Card
from veilmine.federation.store.datasets import Dataset
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.history import History, Scope, request_digest
from veilmine.federation.store.policy import Policy, PolicyError
from veilmine.privacy.dp.ledger import Ledger
from veilmine.privacy.dp.shared_noise import SharedNoise

_POLL_SECONDS = 0.25


class SiteParticipant:
    """The protocol's `Participant`: the rules that hold for every job, at every site."""

    _policy: Policy
    _data: str
    _join: messages.Join

    def __init__(
        self,
        folder: Folder,
        own: Card,
        initiator: str,
        proposal: messages.Propose,
        job: Job[Any],
        watcher: Callable[[str], None] = lambda line: None,
    ) -> None:
        self._folder, self._own, self._initiator = folder, own, initiator
        self._proposal, self.job = proposal, job
        self._group: Sequence[Card] = ()
        self._holders, self._ended = 0, Event()
        self._approval: HeldRequest | None = None
        self._watcher = watcher
        self._scale: messages.Scale | None = None
        self.result_file: Path = folder.path / "results" / f"{proposal.run}.{job.result_suffix}"

    @property
    def sites(self) -> list[str]:
        return [card.name for card in self._group]

    @property
    def colluders(self) -> int:
        """How many could take the masks off a site's counts: all others that hold data."""
        return self._holders - 1

    def cost(self) -> str:
        """Return a sentence on what this site's ledger has paid for the run."""
        if self.job.paid is None:
            return "It cost this site nothing."
        ledger = Ledger(self._folder.ledger_file(self._proposal.dataset)).describe()
        return (
            f"It cost this site {self.job.paid}, which stays charged; {self._proposal.dataset} has "
            f"spent epsilon {ledger['epsilon_spent']:g} of {ledger['epsilon']:g}."
        )

    def record(self, event: str, detail: str, **facts: object) -> None:
        if "bytes_sent" in facts:  # Only the last entry of a run has that.
            self._ended.set()
            detail += f" {self.cost()}" if self.job.paid else ""
        if scale := self._scale:
            detail += f" Pooled center={scale.center!r} scale={scale.scale!r}"
        run = {"run": self._proposal.run, "dataset": self._proposal.dataset}
        facts = {**run, "initiator": self._initiator, "detail": detail, **facts}
        log.record(self._folder.log_file, event, **facts)

    def consider(self, proposal: messages.Propose) -> messages.Join:
        noise = " with shared noise" if proposal.shared_noise else ""
        self.record("asked", asks := self.job.describe()[:10_000] + noise)
        dataset = self._check_proposal()
        if self._initiator != self._own.name and self._policy.holds(private=self.job.private):
            self._approval = self._await_approval(asks)
            dataset = self._check_proposal()  # The owner may have changed things meanwhile.
        policy = self._policy
        if not self.job.private:
            asked, most = request_digest(proposal.job), policy.max_exact_runs
            self._folder.change_history(dataset.name, lambda h: h.considering(asked, most=most))
        with dataset.pinned() as self._data:
            label = f"{self._initiator}, run {proposal.run}{noise}"
            self.job.run_id = proposal.run
            self._join = self.job.prepare(dataset, policy, self._folder, label)
        if proposal.shared_noise:
            self._join = replace(self._join, colluders=policy.colluders)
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
            self._history_after_answer(self._folder.history(self._proposal.dataset))
        except PolicyError as refusal:
            self.record("declined", str(refusal), group=[seat.name for seat in roster.seats])
            raise
        self.record("joined", ", ".join(self.sites))
        return self._group

    def begin(self, holders: int) -> None:
        self._holders = holders
        try:
            self._policy.check_holders(holders)
            self.job.begin(holders)
        except PolicyError as refusal:
            self.record("declined", str(refusal))
            raise

    def share_noise(self, offers: Sequence[messages.Offer]) -> None:
        # A site's guarantee rests on the others' parts, so all follow the most cautious policy.
        most = max(self._policy.colluders, *(offer.colluders or 1 for offer in offers))
        sites = len(self._group)
        self.job.share_noise(SharedNoise(sites, min(most, sites - 1)))

    def check_scale(self, scale: messages.Scale) -> None:
        self._scale = scale
        asked, most = request_digest(self._proposal.job), self._policy.max_exact_runs
        if not self.job.private:
            self._folder.change_history(
                self._proposal.dataset,
                lambda history: history.pooling(asked, (scale.center, scale.scale), most=most),
            )
        self.job.check_scale(scale)

    def count(self, question: messages.SumQuestion) -> Words:
        if self._approval:
            Approvals(self._folder).use(self._approval)
            self._approval = None
        return self.job.count(question)

    def commit(self) -> None:
        self._folder.change_history(self._proposal.dataset, self._history_after_answer)
        self.record("answered", ", ".join(self.sites))

    def keep(self, result: messages.JobResult, payload: bytes | memoryview) -> Any:
        pool = Pool(self._proposal.run, self.sites, self.colluders)
        kept, content = self.job.keep(result, bytes(payload), pool)
        if self.result_file.exists():
            raise ProtocolError("the result of a run whose name was used before")
        with atomic_write(self._folder.place("results", self.result_file.name), private=True) as f:
            f.write(content)
        return kept

    def _check_proposal(self) -> Dataset:
        """Refuse what the policy rules out whatever the data holds, and return the data set."""
        proposal = self._proposal
        self._policy = policy = self._folder.policies(remember=True).policy_of(proposal.dataset)
        if self._initiator != self._own.name:
            policy.check_initiator(self._initiator)
        dataset = self._find_dataset()
        if policy.require_dp and not self.job.private:
            raise PolicyError("Its policy allows only runs with `--epsilon` (require_dp).")
        if proposal.shared_noise:
            policy.check_shared_noise()
        self.job.check_request(dataset, policy)
        return dataset

    def _await_approval(self, asks: str) -> HeldRequest:
        """Return the request once the owner has approved it. No data has been read yet."""
        proposal, approvals = self._proposal, Approvals(self._folder)
        cost = "exact sums, with no formal guarantee"
        if noise := getattr(proposal.job, "noise", None):
            cost = Account(self._folder, proposal.dataset, self._policy, *astuple(noise)).forecast()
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

    def _find_dataset(self) -> Dataset:
        asked = self._proposal
        if asked.dataset not in self._folder.dataset_files():
            raise PolicyError(f"It shares no data set named {asked.dataset}.")
        dataset = self._folder.dataset(asked.dataset)
        for what, own, theirs in (
            ("variable", dataset.variable, asked.variable),
            ("unit", dataset.unit, asked.unit),
        ):
            if own != theirs:
                own, theirs = (repr(text) if text else "not given" for text in (own, theirs))
                raise PolicyError(f"Its {what} is {own}, and the run's is {theirs} (`--{what}`).")
        return dataset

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

    def _history_after_answer(self, history: History) -> History:
        return history.answering(Scope.of(self._group, self._data), exact=not self.job.private)
