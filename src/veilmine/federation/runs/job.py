"""A site's part in one run of any kind: `ExactJob` or `NoisyJob`.

Both apply the initiator's views to the site's data, and add its queries up. They refuse with
`PolicyError`, whose text the other sites see, or with `ProtocolError`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import msgspec

from veilmine.data.sums import Bounded, KeyQuery, Source, SumQuery, View, suits
from veilmine.federation.protocol.masking import Words
from veilmine.federation.protocol.messages import Join, Plain, ProtocolError, Question, RunRequest
from veilmine.federation.runs.portable import typed
from veilmine.federation.runs.schema_fit import check_fit
from veilmine.federation.runs.shared_rows import SharedRows
from veilmine.federation.runs.sources import Holding, SharedSeries
from veilmine.federation.store.account import SiteSpending
from veilmine.io.names import find_name
from veilmine.io.output.result import Result
from veilmine.privacy.dp.noisy_sums import LocalSums
from veilmine.privacy.dp.shared_noise import SharedNoise

MAX_QUESTIONS = 1000
MAX_VIEWS = 8
MIN_SHARE = 1e-9
# Shares that add up to 1 may pass it by rounding. `Spending` leaves more than this unspent.
_ROUNDING = 1e-10


@runtime_checkable
class OwnSeries(Protocol):
    """A site's series in an exact run, from which it adds its own findings to the result."""

    join: Join

    def own_result(self, pooled: bytes) -> Result:
        """Return the result whose JSON this is, with what only this site may see."""


class Job(ABC):
    """What exact and noisy runs share. The initiator has a job too."""

    private: bool
    spending: SiteSpending | None = None

    def __init__(self, request: RunRequest) -> None:
        self.request = request
        self.notes: list[str] = []
        """What every later entry in the log should say of the run."""
        self._held: list[tuple[Plain, LocalSums[Any]]] = []
        self._views: list[Plain] = []

    def describe(self) -> str:
        """Return the request as a line for the log. It has not been checked yet."""
        request = self.request
        stated = [request.options, request.view.fields, msgspec.to_builtins(request.noise) or {}]
        settings = dict(pair for each in stated for pair in _settings_in(each))
        settings |= {"period": noise.period} if (noise := request.noise) and noise.period else {}
        asked = [
            request.kind,
            ", ".join(request.columns),
            *map("{0[0]}={0[1]}".format, settings.items()),
        ]
        return " ".join(filter(None, asked))

    def check_request(self, holding: Holding, label: str, run: str) -> None:
        """Refuse what no data could make acceptable. That uses up none of `max_exact_runs`.

        `label` and `run` name the run in a ledger.
        """
        self._holding, self._first = holding, typed(self.request.view, View)
        self._check_terms(label, run)
        self._shared = holding.shared(self.request, self.notes)
        if isinstance(self._shared, SharedSeries):
            self._shared.check(self._first)
        self._source = self._shared.blank() if self.private else self._shared.exact()
        self._check_view(self._first, self._source)

    @abstractmethod
    def prepare(self) -> Join:
        """Read the data."""

    def share_noise(self, shared: SharedNoise) -> None:
        """Take note that the sites of the group share the noise."""
        raise ProtocolError("a proposal to share the noise of a run that has none")

    def count(self, question: Question) -> Words:
        """Check a question, and return this site's term of the sum, to be masked."""
        sums, query = self._asked(question, SumQuery)
        return sums.measure_whole(query, question.share).counts

    def select(self, question: Question) -> tuple[list[str], int]:
        """Check a question, and return the keys that pass at this site, with their threshold."""
        sums, query = self._asked(question, KeyQuery)
        return sums.select(query, question.share, question.delta_share)[:2]

    def own_result(self, pooled: bytes) -> Result | None:
        """Return the result with this site's own findings, if the run has such."""
        rows = self._held[0][1].rows
        return rows.own_result(pooled) if isinstance(rows, OwnSeries) else None

    def sums_of(self, views: Sequence[Plain]) -> LocalSums[Any]:
        """Return this site's sums after these views. Those of the latest call are kept."""
        if not 0 < len(views) <= MAX_VIEWS:
            raise ProtocolError("a query that does not fit this run")
        # Its bound of 0 stands for none: only a view can bound the units.
        sums: LocalSums[Any] = LocalSums(self._source, self.spending, bound=0)
        for at, sent in enumerate(views):
            if at >= len(self._held) or self._held[at][0] != sent:
                if self._held:
                    self._check_later_view(at)
                self._check_view(view := typed(sent, View), sums.rows)
                del self._held[at:]
                with self._holding.unchanged():
                    self._held.append((sent, sums.view(view)))
            sums = self._held[at][1]
        return sums

    @abstractmethod
    def _check_terms(self, label: str, run: str) -> None:
        """Refuse a run that the owner has not agreed to."""

    def _check_later_view(self, depth: int) -> None:
        """The proposal fixes how series are cut, and what an exact run reads."""
        if isinstance(self._source, SharedSeries) or not (depth or self.private):
            raise ProtocolError("another view of the data than it proposed")

    def _check_view(self, view: View[Any, Any], units: object) -> None:
        if not suits(view, units):
            raise ProtocolError("a view that does not fit this data set")
        named = view.needs() if isinstance(units, Source) else ()
        if not all(find_name(name, self.request.columns) for name in named):
            raise ProtocolError("a view of other columns than it proposed")

    def _asked(self, question: Question, base: Any) -> tuple[LocalSums[Any], Any]:
        if None in question.views[len(self._views) :]:
            raise ProtocolError("a view that it has not sent")
        self._views = [each or self._views[at] for at, each in enumerate(question.views)]
        sums, query = self.sums_of(self._views), typed(question.query, base)
        if not suits(query, sums.rows):
            raise ProtocolError("a query that does not fit this run")
        return sums, query


class ExactJob(Job):
    """A site's exact sums."""

    private = False

    def _check_terms(self, label: str, run: str) -> None:
        dataset, policy = self._holding.dataset, self._holding.policy
        coarse = getattr(self._first, "coarse", False) and dataset.person is None
        policy.check_exact(allowed=dataset.allow_exact_counts, coarse=coarse)

    def prepare(self) -> Join:
        if isinstance(self._shared, SharedRows):
            check_fit(self._shared, self._holding.policy)
        rows = self.sums_of([self.request.view]).rows
        return rows.join if isinstance(rows, OwnSeries) else Join(bool(self._source.data), None)


class NoisyJob(Job):
    """A site's noisy sums, within what it has paid for. No cell can cause an error or a warning.

    Until a question has passed every check, its source is blank and nothing is charged. Then the
    site's own noisy votes settle how its files are read.
    """

    private = True
    spending: SiteSpending

    def _check_terms(self, label: str, run: str) -> None:
        assert self.request.noise is not None
        purpose = f"{self.request.kind} for {label}"
        self.spending = self._holding.account.plan(self.request.noise, purpose, run)
        self._shares: list[tuple[float, float]] = []

    def prepare(self) -> Join:
        self._poll = self._shared.poll(self._first)
        self.sums_of([self.request.view])
        # The rows may not decide what is told: this is what the owner's `share` found.
        return Join(bool(self._holding.dataset.holds_rows), None)

    def share_noise(self, shared: SharedNoise) -> None:
        self.spending.shared = shared

    def _check_view(self, view: View[Any, Any], units: object) -> None:
        """An exact run's view bounds no unit, and its errors would tell of the rows."""
        super()._check_view(view, units)
        if isinstance(units, Source) and not isinstance(view.apply(self._shared.blank()), Bounded):
            raise ProtocolError("a view that no noise could hide")

    def _asked(self, question: Question, base: Any) -> tuple[LocalSums[Any], Any]:
        shares = [*self._shares, (question.share, question.delta_share or 0.0)]
        if not MIN_SHARE <= question.share <= 1 or (base is KeyQuery) != (shares[-1][1] > 0):
            raise ProtocolError("a share of the budget that is not above 0 and at most 1")
        if max(map(math.fsum, zip(*shares, strict=True))) > 1 + _ROUNDING:
            raise ProtocolError("a question that would cost more than the run has paid for")
        if len(shares) > MAX_QUESTIONS:
            raise ProtocolError(f"more than {MAX_QUESTIONS:,} questions")
        sums, query = super()._asked(question, base)
        if not 0 < query.norm * (sums.bound if base is SumQuery else 1) < math.inf:
            raise ProtocolError("a query that no noise could hide")
        if not self._shares:
            self._open()
            sums, query = super()._asked(question, base)
        self._shares = shares
        return sums, query

    def _open(self) -> None:
        planned, self.spending = self.spending, self._holding.account.open(self.spending)
        votes = self.spending.voted(self._poll.tallies, self._poll.norm)
        self.spending.shared = planned.shared
        self._source = self._poll.settled(votes.counts.astype(float), votes.sigma)
        self._held.clear()
        self.sums_of([self.request.view])


def job_for(request: RunRequest) -> Job:
    return ExactJob(request) if request.noise is None else NoisyJob(request)


def _settings_in(fields: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the short values among a request's fields, and the lengths of its lists of patterns."""
    for name, value in fields.items():
        if name == "parameters" and isinstance(value, dict):
            yield from _settings_in(value)
        elif name in ("itemsets", "rules") and isinstance(value, list):
            yield name, len(value)
        elif isinstance(value, str | int | float) or (name == "bounds" and value):
            yield name, value
