"""How much noise each site of a private run adds, and how much their total then has."""

import math
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from veilmine._runtime.arrays import Ints
from veilmine.density.guarantee import DifferentialPrivacy
from veilmine.privacy.dp.mechanisms import Spending
from veilmine.privacy.dp.noisy_sums import LocalSums, SumQuery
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

    def statement(self) -> str:
        """Return what the guarantee says of this noise."""
        if self.shared is None:
            return "Each site added the full noise, so this holds however many collude."
        colluders = self.shared.colluders
        who = (
            "no two sites pool what they know"
            if colluders == 1
            else f"at most {colluders} sites collude, the initiator included"
        )
        return (
            f"The {self.sites} sites shared the noise, so this holds only if {who}, and every "
            "other site added its part and keeps it secret."
        )

    def stated_in(self, guarantee: DifferentialPrivacy) -> DifferentialPrivacy:
        """Return one machine's guarantee, with which noise was used and what that rests on."""
        unit, stated = guarantee["unit"], guarantee.copy()
        whom = "person" if unit == "person" else f"person or {unit}"
        stated["noise"], cost = "full", "the costs at those sites add up"
        if self.shared:
            stated["noise"], stated["max_colluders"] = "shared", self.shared.colluders
            cost = "at k sites, epsilon is about k times as large"
        stated["summary"] += (
            f" {self.statement()} A {whom} known to several sites is protected less: {cost}."
        )
        public = "That a site shares this data set, and its unit, are public."
        stated["not_covered"] = [*guarantee.get("not_covered", ()), public]
        return stated
