"""Private runs of noisy sums: `NoisySumJob` answers at a site, and `PooledSums` asks."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from msgspec.structs import astuple

from veilmine._runtime.progress import unobserved
from veilmine.data.sums import SumQuery
from veilmine.federation.protocol import messages
from veilmine.federation.protocol.masking import Words
from veilmine.federation.protocol.messages import ProtocolError, out_of_turn
from veilmine.federation.runs.job import Job, R_co
from veilmine.federation.runs.query_coding import plain_query, typed_query
from veilmine.federation.runs.session import Session
from veilmine.federation.runs.site_noise import BoundedRows, SiteNoise
from veilmine.federation.store.account import Account
from veilmine.federation.store.datasets import Dataset
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.policy import Policy
from veilmine.guarantee.privacy import Privacy
from veilmine.privacy.dp.mechanisms import Spending
from veilmine.privacy.dp.noisy_sums import NoisySum
from veilmine.privacy.dp.shared_noise import SharedNoise

U = TypeVar("U")

MAX_QUESTIONS = 1000
MIN_SHARE = 1e-9
# Shares that add up to 1 may pass it by rounding. `Spending` leaves more than this unspent.
_ROUNDING = 1e-10


class NoisySumJob(Job[R_co], Generic[R_co, U]):
    """A site's noisy answers to queries of rows of type `U`, within what it has paid for.

    The request has a field `noise`. A subclass lists its `queries`, and writes `read`,
    `check_query`, `describe` and `keep`. What the request alone rules out goes in `check_request`.
    """

    private = True
    purpose: ClassVar[str]
    """The job's name in a ledger."""
    queries: tuple[type, ...]
    """The dataclasses of the queries that it answers."""

    held: BoundedRows[U]
    site_noise: SiteNoise
    answer_shape: tuple[int, ...]
    """Of the latest answer, which travels flat."""
    spending: Spending
    """The run's budget. It is not charged to the ledger before the first question."""

    @abstractmethod
    def read(self, dataset: Dataset, policy: Policy) -> BoundedRows[U]:
        """Return the rows, by the fixed grammar. No cell may cause an error or a warning."""

    @abstractmethod
    def check_query(self, query: Any) -> None:
        """`require` that indexes and sizes fit, and that `query.norm` truly bounds a row.

        The fields have their annotated types. The verdict may not depend on the rows.
        """

    @property
    def noise(self) -> messages.Noise:
        noise = getattr(self.request, "noise", None)
        assert isinstance(noise, messages.Noise)
        return noise

    def prepare(self, dataset: Dataset, policy: Policy, folder: Folder, run: str) -> messages.Join:
        self._account = Account(folder, dataset.name, policy, *astuple(self.noise))
        self._label = f"{self.purpose} for {run}"
        self._shares: list[float] = []
        self.spending = Spending(self._account.asked, unit=self._account.unit, purpose=self._label)
        with unobserved():
            self.held = self.read(dataset, policy)
        # Whether there are rows depends on the rows, so it is not told.
        return messages.Join(holds_data=True, interval=None)

    def begin(self, sites: int) -> None:
        self.site_noise = SiteNoise(sites)

    def share_noise(self, shared: SharedNoise) -> None:
        self.site_noise, self.spending.shared = SiteNoise(shared.sites, shared), shared

    def count(self, question: messages.SumQuestion) -> Words:
        if not isinstance(question, messages.NoisyQuestion):
            raise out_of_turn(question)
        if not MIN_SHARE <= question.share <= 1:
            raise ProtocolError("a share of the budget that is not above 0 and at most 1")
        if math.fsum([*self._shares, question.share]) > 1 + _ROUNDING:
            raise ProtocolError("a question that would cost more than the run has paid for")
        if len(self._shares) >= MAX_QUESTIONS:
            raise ProtocolError(f"more than {MAX_QUESTIONS:,} questions")
        query = typed_query(question.query, self.queries)
        self.check_query(query)
        if not self._shares:
            self.spending = self._account.pay(self._label, self.run_id)
            self.paid, self.spending.shared = self.spending.budget, self.site_noise.shared
        self._shares.append(question.share)
        term = self.site_noise.term(self.held, self.spending, query, question.share)
        self.answer_shape = term.shape
        return term.ravel()

    def privacy(self) -> Privacy:
        """Return what every result of this run states. A job adds what is its own."""
        return self.site_noise.stated_in(self.spending.privacy(), self.purpose)


@dataclass(frozen=True, eq=False)
class PooledSums(Generic[U]):
    """The `NoisySums` of all sites of a run. Only totals that hold every site's noise open."""

    _run: Session[Any]

    def sigma(self, share: float, norm: float = 1.0) -> float:
        job: NoisySumJob[Any, U] = self._run.job
        each = job.spending.sigma(norm * job.held.bound * job.held.row_weight, share)
        return job.site_noise.total_sigma(each) / job.held.row_weight

    def measure(self, query: SumQuery[U], share: float) -> NoisySum:
        total = self._run.total(messages.NoisyQuestion(plain_query(query), float(share)))
        values = total.reshape(self._run.job.answer_shape) / self._run.job.held.row_weight
        return NoisySum(values, self.sigma(share, query.norm))
