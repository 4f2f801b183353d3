"""Noisy sums over bounded units: all that a private learner may know of the data.

A learner sends a public query and gets back its sum over the units, with Gaussian noise. Sums add
up, so the units may be in this process or spread over sites.
"""

from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar

from veilmine._runtime.arrays import Floats, Ints
from veilmine.privacy.dp.mechanisms import Noisy, Spending

U = TypeVar("U")
U_co = TypeVar("U_co", covariant=True)
U_contra = TypeVar("U_contra", contravariant=True)


class NoisySum(NamedTuple):
    """A sum, each entry of which has independent noise of deviation `sigma`."""

    values: Floats
    sigma: float


class SumQuery(Protocol[U_contra]):
    """A vector for each row. It is made from public values and earlier answers alone."""

    @property
    def norm(self) -> float:
        """The most that the vector of a row of weight 1 can measure, in L2."""

    def total(self, rows: U_contra) -> Ints:
        """The exact, weighted sum of the rows' vectors."""


class NoisySums(Protocol[U_co]):
    """Whoever holds the rows, and a budget to answer from."""

    def sigma(self, share: float) -> float:
        """The deviation of the noise that this share of the budget buys for a query of norm 1."""

    def measure(self, query: SumQuery[U_co], share: float) -> NoisySum:
        """Spend a share of the budget on one query."""


@dataclass(frozen=True, eq=False)
class LocalSums(Generic[U]):
    """Rows in this process. One unit's weights sum to at most `bound` rows of `row_weight` each.

    By the triangle inequality, a unit then moves a total by at most that weight times the query's
    norm. Nothing but OpenDP's noisy answers leaves this class.
    """

    _rows: U
    _spending: Spending
    bound: int = 1
    row_weight: int = 1

    def sigma(self, share: float) -> float:
        return self._spending.sigma(self.bound, share)

    def measure(self, query: SumQuery[U], share: float) -> NoisySum:
        noisy = self.measure_whole(query, share)
        return NoisySum(noisy.counts / self.row_weight, noisy.sigma / self.row_weight)

    def measure_whole(self, query: SumQuery[U], share: float) -> Noisy:
        """Like `measure`, in whole numbers, of which `row_weight` make a row."""
        sensitivity = query.norm * self.bound * self.row_weight
        total = query.total(self._rows)
        return self._spending.gaussian(total, sensitivity=sensitivity, share=share)
