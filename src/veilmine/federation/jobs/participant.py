"""A site's side of one run: it applies the policy, reads the data, and keeps the records."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from veilmine._runtime.atomic import atomic_write
from veilmine.federation.jobs.motif_counts import ExactWords, NoisyWords
from veilmine.federation.jobs.table_counts import TableCells
from veilmine.federation.protocol.masking import Words
from veilmine.federation.protocol.messages import (
    JobResult,
    Join,
    MotifJob,
    MotifResult,
    Propose,
    ProtocolError,
    Roster,
    Scale,
    SumQuestion,
    TableJob,
    TableResult,
    kind_of,
)
from veilmine.federation.store import log
from veilmine.federation.store.cards import Card
from veilmine.federation.store.datasets import Dataset
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.history import History, Scope, request_digest
from veilmine.federation.store.policy import Policy, PolicyError
from veilmine.io.output.writing import json_text
from veilmine.series.motifs.results import Motifs


class SiteParticipant:
    """The protocol's `Duties`, for the initiator and for a member alike."""

    part: ExactWords | NoisyWords | TableCells
    _policy: Policy
    _data: str

    def __init__(self, folder: Folder, own: Card, initiator: str, proposal: Propose) -> None:
        self._folder, self._own, self._initiator = folder, own, initiator
        self._proposal, job = proposal, proposal.job
        self._private = isinstance(job, MotifJob) and job.noise is not None
        self._group: Sequence[Card] = ()
        self._holders = 0
        ending = "vmine" if isinstance(job, TableJob) else "json"
        self.result_file: Path = folder.path / "results" / f"{proposal.run}.{ending}"

    @property
    def sites(self) -> list[str]:
        return [card.name for card in self._group]

    @property
    def colluders(self) -> int:
        """How many it would take to isolate a site: all others that hold data."""
        return self._holders - 1

    def record(self, event: str, detail: str, **facts: object) -> None:
        run = {"run": self._proposal.run, "dataset": self._proposal.dataset}
        log.record(
            self._folder.log_file, event, **run, initiator=self._initiator, detail=detail, **facts
        )

    def consider(self, proposal: Propose) -> Join:
        job = proposal.job
        self.record("asked", _request(job))
        self._policy = policy = self._folder.policies().policy_of(proposal.dataset)
        if self._initiator != self._own.name:
            policy.check_initiator(self._initiator)
        dataset = self._dataset()
        if not self._private:
            if policy.require_dp:
                raise PolicyError("Its policy allows only motif runs with --epsilon (require_dp).")
            asked, most = request_digest(job), policy.max_exact_runs
            self._folder.change_history(dataset.name, lambda h: h.considering(asked, most=most))
        with dataset.pinned() as self._data:
            if isinstance(job, TableJob):
                self.part = TableCells(job, dataset)
            elif job.noise is None:
                self.part = ExactWords(job, dataset, policy)
            else:
                purpose = f"motifs for {self._initiator}, run {proposal.run}"
                self.part = NoisyWords(job, dataset, policy, self._folder, purpose)
        return self.part.join

    def admit(self, roster: Roster) -> Sequence[Card]:
        try:
            self._group = self._pinned(roster)
            others = [name for name in self.sites if name != self._own.name]
            self._policy.check_partners(others, invited=self._proposal.invited)
            if (own := self.part.join.interval) and own != roster.interval:
                raise PolicyError(
                    f"Its sampling interval is {own}, and the run's is {roster.interval}."
                )
            self._answered(self._folder.history(self._proposal.dataset))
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

    def check_scale(self, scale: Scale) -> None:
        self.part.check_scale(scale)

    def count(self, question: SumQuestion) -> Words:
        return self.part.count(question)

    def commit(self) -> None:
        self._folder.change_history(self._proposal.dataset, self._answered)
        self.record("answered", ", ".join(self.sites))

    def keep(self, result: JobResult, payload: bytes | memoryview) -> Motifs | None:
        motifs = None
        if isinstance(result, MotifResult) and not isinstance(self.part, TableCells):
            motifs = self._stated(self.part.motifs(result, len(self._group)))
            payload = f"{json_text(motifs.to_dict())}\n".encode()
        elif not (isinstance(result, TableResult) and isinstance(self.part, TableCells)):
            raise ProtocolError(f"a message out of turn ({kind_of(result)})")
        if self.result_file.exists():
            raise ProtocolError("the result of a run whose name was used before")
        with atomic_write(self._folder.place("results", self.result_file.name), private=True) as f:
            f.write(payload)
        return motifs

    def _dataset(self) -> Dataset:
        asked = self._proposal
        if (dataset := self._folder.datasets().get(asked.dataset)) is None:
            raise PolicyError(f"It shares no data set named {asked.dataset}.")
        for what, own, theirs in (
            ("variable", dataset.variable, asked.variable),
            ("unit", dataset.unit, asked.unit),
        ):
            if own != theirs:
                own, theirs = (repr(text) if text else "not given" for text in (own, theirs))
                raise PolicyError(f"Its {what} is {own}, and the run's is {theirs} (--{what}).")
        return dataset

    def _pinned(self, roster: Roster) -> list[Card]:
        """Every site is checked, or an initiator could fill a group with sites of its own."""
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

    def _answered(self, history: History) -> History:
        return history.answering(Scope.of(self._group, self._data), exact=not self._private)

    def _stated(self, motifs: Motifs) -> Motifs:
        if self._private:
            isolation = "Each site added the full noise, so this holds however many collude."
        else:
            isolation = f"It would take {self.colluders} colluding sites to isolate one's counts."
        pooled = f"Pooled over {', '.join(self.sites)}. {isolation}"
        facts: dict[str, Any] = {"sites": self.sites, "colluders": self.colluders}
        extra = {**motifs.extra, "run": self._proposal.run, **facts}
        return replace(motifs, protection=f"{motifs.protection} {pooled}", extra=extra)


def _request(job: MotifJob | TableJob) -> str:
    """For the log. A schema can be long, so only its columns are named."""
    if isinstance(job, TableJob):
        fields = job.schema.get("fields")
        entries = fields if isinstance(fields, list) else ()
        names = (str(each.get("name")) for each in entries if isinstance(each, dict))
        return f"learn {', '.join(names)}"[:10_000]
    asked = (
        job.parameters | msgspec.to_builtins(job.columns) | (msgspec.to_builtins(job.noise) or {})
    )
    given = (f"{name}={value}" for name, value in asked.items() if value is not None)
    return f"motifs {' '.join(given)}"[:10_000]
