"""`Cells`: rows or baskets as they were read, and the views that read and code them."""

from dataclasses import dataclass

from veilmine._runtime.arrays import Ints
from veilmine.data.tally import Tally


@dataclass(frozen=True, eq=False)
class Cells:
    """Rows with their bounded weights, and the unit that each belongs to."""

    tally: Tally
    units: Ints
    copies: Ints
    """For each unit, how many equal ones it stands for."""
