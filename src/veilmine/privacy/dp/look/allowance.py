"""`Allowance`: how the look divides its part of the budget."""

from dataclasses import dataclass
from typing import Any

from veilmine.data.sums import KeyQuery, SumQuery
from veilmine.errors import InputError
from veilmine.privacy.dp.noisy_sums import NoisySum, Selected, Sums

LOOK_SHARE = 0.1
"""All that may be spent before a look has decided whether the run goes on."""
SCHEMA_FACTOR = 6.0
"""How many times its usual shares a look takes where nothing follows it."""

_DELTA_A_ROUND = 0.03
# Counts are trusted no further than this many rows, so that even exact ones show no one's extreme.
_LEAST_SIGMA = 2.5


def nothing_common(what: str, units: float) -> InputError:
    """The error of a look that finds no value or item among about so many `units`."""
    cause = (
        "The data may be empty, or any `--person` column. Otherwise list" if units < 1 else "List"
    )
    return InputError(
        f"No {what} is common enough to be found{', and hardly a row was read' * (units < 1)}. "
        f"{cause} the values in a public `--schema`, raise `--epsilon`, or see how the file is "
        "read without it."
    )


@dataclass(eq=False)
class Allowance:
    """The shares that a look has `spent`. Each that it asks for is multiplied by `factor`."""

    factor: float = 1.0
    spent: float = 0.0

    def enough(self, sums: Sums[Any], norm: float, sigma: float, most: float) -> float:
        """The share that brings a query's noise down to `sigma`, but no more than `most`."""
        needed = (norm * sums.sigma(1.0) / max(sigma, _LEAST_SIGMA)) ** 2
        return most if self.factor > 1 else min(max(needed, most / 1000), most)

    def within_look(self, share: float, kept: float) -> float:
        """The share, or as much of it as leaves `kept` of the `LOOK_SHARE`."""
        return share if self.factor > 1 else min(share, LOOK_SHARE - kept - self.spent)

    def measure(self, sums: Sums[Any], query: SumQuery[Any], share: float) -> NoisySum:
        values, sigma = sums.measure(query, self._take(share))
        return NoisySum(values, max(sigma, _LEAST_SIGMA))

    def select(
        self, sums: Sums[Any], query: KeyQuery[Any], share: float, delta: float = _DELTA_A_ROUND
    ) -> Selected:
        return sums.select(query, self._take(share), delta * self.factor)

    def _take(self, share: float) -> float:
        taken = min(share * self.factor, (1 - self.spent) / (1 + 0.2 * (self.factor > 1)))
        self.spent += taken
        return taken
