"""`Cells`: rows or baskets as they were read, before their columns or items are known."""

from dataclasses import dataclass

import numpy as np

from veilmine._runtime.arrays import Ints
from veilmine.data.domain import MAX_COLUMNS, Domain
from veilmine.data.encoding import encode
from veilmine.data.rows import DenseRows, Rows
from veilmine.data.sums import MAX_CELLS, View
from veilmine.data.tally import TableTally, Tally
from veilmine.density.fitted_baskets import picked
from veilmine.privacy.dp.baskets.holdings import OwnedBaskets


@dataclass(frozen=True, eq=False)
class Cells:
    """Rows with their bounded weights, and the unit that each belongs to."""

    tally: Tally
    units: Ints
    copies: Ints
    """For each unit, how many equal ones it stands for."""
    person_weight: int | None = None
    """The most that a unit weighs, if units are persons."""


@dataclass(frozen=True, eq=False)
class Coded(View[Cells, Rows]):
    """Each cell as its code in a public `domain`."""

    domain: Domain

    def fits(self, units: Cells) -> bool:
        domain, tally = self.domain, units.tally
        if not isinstance(tally, TableTally):
            return domain.baskets and 0 < len(domain) <= MAX_CELLS
        known = not domain.baskets and {*domain.names} <= {*tally.names}
        return known and 0 < len(domain) <= MAX_COLUMNS and max(domain.sizes) < 1 << 16

    def apply(self, units: Cells) -> Rows:
        rows = encode(units.tally, self.domain)
        if isinstance(rows, DenseRows):
            return rows.project(range(len(self.domain)))
        if units.person_weight is None:
            return rows
        order = np.argsort(units.units, stable=True)
        starts, items = (own := picked(rows, order)).starts, own.items
        weights, persons = rows.weights[order], units.units[order]
        return OwnedBaskets(starts, items, rows.width, weights, persons, units.person_weight)
