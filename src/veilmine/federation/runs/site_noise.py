"""How much noise each site of a private run adds, and how much their total then has."""

import math
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, TypeVar

from veilmine._runtime.arrays import Ints
from veilmine.data.sums import SumQuery
from veilmine.guarantee.privacy import Privacy
from veilmine.privacy.dp.budget import Budget
from veilmine.privacy.dp.mechanisms import Spending
from veilmine.privacy.dp.noisy_sums import LocalSums
from veilmine.privacy.dp.shared_noise import SharedNoise

U = TypeVar("U")


class BoundedRows(NamedTuple, Generic[U]):
    """A site's rows. One unit's weights sum to at most `bound` rows of `row_weight` each.

    Both numbers must follow from the request alone, so that all sites add the same noise.
    """

    rows: U
    bound: int = 1
    row_weight: int = 1


@dataclass(frozen=True)
class SiteNoise:
    """The noise of a run of so many `sites`: each adds the full amount, unless it is `shared`."""

    sites: int
    shared: SharedNoise | None = None

    def term(
        self, held: BoundedRows[U], spending: Spending, query: SumQuery[U], share: float
    ) -> Ints:
        """Return this site's noisy term of a sum, in whole parts of a row."""
        sums = LocalSums(held.rows, spending, held.bound, held.row_weight)
        return sums.measure_whole(query, share).counts

    def total_sigma(self, each: float) -> float:
        """Return the deviation of the total's noise, where each site's is `each`."""
        return each * math.sqrt(self.sites)

    def stated_in(self, privacy: Privacy, purpose: str) -> Privacy:
        """Return one site's privacy as every site states it, with which noise was used."""
        delta = Budget(privacy.epsilon, privacy.delta).limit.delta
        run = replace(privacy.runs[0], purpose=purpose, column=None, threshold_delta=delta)
        privacy = replace(privacy, column=None, runs=(run,))
        if self.shared is None:
            return replace(privacy, noise="full")
        return replace(privacy, noise="shared", max_colluders=self.shared.colluders)
