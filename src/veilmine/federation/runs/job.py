"""`Job`: what a site checks, answers and keeps in one kind of federated run."""

from abc import ABC, abstractmethod
from typing import Any, Generic, NamedTuple, TypeVar

from veilmine.federation.protocol import messages
from veilmine.federation.protocol.masking import Words
from veilmine.federation.protocol.messages import ProtocolError, out_of_turn
from veilmine.federation.store.datasets import Dataset
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.policy import Policy
from veilmine.privacy.dp.budget import Budget
from veilmine.privacy.dp.shared_noise import SharedNoise

R_co = TypeVar("R_co", bound=messages.JobRequest, covariant=True)


class Pool(NamedTuple):
    """The sites whose counts a run has summed, and how many could take the masks off one's."""

    run: str
    sites: list[str]
    colluders: int


class Job(ABC, Generic[R_co]):
    """One site's part in one run; the initiator has one too.

    A method refuses with `PolicyError`, whose text the other sites see, or with `ProtocolError`.
    """

    private = False
    """Whether all answers are noisy. If not, `require_dp` and `max_exact_runs` apply."""
    result_suffix = "json"
    paid: Budget | None = None
    """What this site's ledger has been charged for the run."""
    run_id: str | None = None
    """What every site calls the run, in ledgers and provenance."""

    def __init__(self, request: R_co) -> None:
        self.request = request

    @abstractmethod
    def describe(self) -> str:
        """Return the request as a line for the log. It has not been checked yet."""

    def check_request(self, dataset: Dataset, policy: Policy) -> None:
        """Refuse what no data could make acceptable. That uses up none of `max_exact_runs`."""

    @abstractmethod
    def prepare(self, dataset: Dataset, policy: Policy, folder: Folder, run: str) -> messages.Join:
        """Read the data, and check the request against it. `run` names it in a ledger."""

    def begin(self, sites: int) -> None:
        """Take note of the size of the group. It may shrink until the first question."""

    def share_noise(self, shared: SharedNoise) -> None:
        """Take note, after `begin`, that the sites of the group share the noise."""
        raise ProtocolError("a proposal to share the noise of a run that has none")

    def check_scale(self, scale: messages.Scale) -> None:
        """Accept the pooled mean and deviation, in a job that has them."""
        raise out_of_turn(scale)

    @abstractmethod
    def count(self, question: messages.SumQuestion) -> Words:
        """Check a question, and return this site's term of the sum, to be masked."""

    @abstractmethod
    def keep(self, result: messages.JobResult, payload: bytes, pool: Pool) -> tuple[Any, bytes]:
        """Check the result, and return it as this site sees it, with the bytes of its file."""
