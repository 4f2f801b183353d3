"""How much noise each site of a private run adds, and how much their total then has."""

import math
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from veilmine.io.arrow import Ints
from veilmine.privacy.dp.mechanisms import Spending
from veilmine.privacy.dp.noisy_sums import LocalSums, SumQuery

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
    """The noise of a run of so many `sites`: each adds the full amount."""

    sites: int

    def term(
        self, held: BoundedRows[U], spending: Spending, query: SumQuery[U], share: float
    ) -> Ints:
        """Return this site's noisy term of a sum, in whole parts of a row."""
        sums = LocalSums(held.rows, spending, held.bound, held.row_weight)
        return sums.measure_whole(query, share).counts

    def total_sigma(self, alone: float) -> float:
        """Return the deviation of the total's noise, where one machine's would be `alone`."""
        return alone * math.sqrt(self.sites)

    def statement(self) -> str:
        """Return what the guarantee says of this noise."""
        return "Each site added the full noise, so this holds however many collude."
