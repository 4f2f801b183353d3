"""`Measurement`: the counts of a list of patterns on data, and what is known of their error."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine.data.weights import WeightedRows
from veilmine.density.uncertainty.intervals import Figures
from veilmine.guarantee.privacy import Privacy
from veilmine.itemsets.statistics.figures import negated

FAMILY_ERROR_RATE = 0.05


@dataclass(frozen=True, eq=False)
class Measurement:
    """Counts in the order of a `PatternList`.

    Attributes:
        counts: `[pattern, event]`: an itemset, or a rule's whole, antecedent and consequent; and
            last the pattern's base.
        total: The rows that match the evidence.
        draws: The independent draws that those rows are worth; or that for each figure, by pattern.
        covers: The sources of error that are allowed for, in words.
        noise: The covariance of each pattern's counts; None if they are exact.
        weighted: The rows, if they have weights. Counts are then in proportion to those.
    """

    counts: Ints
    total: int
    draws: float | Mapping[str, Floats]
    baskets: bool = False
    covers: str = "sampling"
    noise: Floats | None = None
    privacy: Privacy | None = None
    weighted: WeightedRows | None = None

    def figures(self, name: str, patterns: Ints) -> Figures:
        """What gives the figure of this name for these patterns."""
        total = max(self.total, 1)
        shares = self.counts[patterns] / total
        draws = self.draws[name][patterns] if isinstance(self.draws, Mapping) else self.draws
        noise = None if self.noise is None else self.noise[patterns] / total**2
        return Figures(shares, np.maximum(draws * shares[:, -1], 1e-9), noise)

    def standing(self, direction: str | None) -> Flags:
        """Which rules have a lift on that side of 1, by Holm's procedure over all of them.

        Its last steps are laxer than a two-sided interval, so that must lie there as well.
        """
        rules = np.arange(len(self.counts))
        tested, (low, high) = self.figures("p_values", rules), self.figures("lift", rules).lift()
        above = np.where((low > 1) & (direction != "lower"), tested.p_values(), 1)
        lower = (high < 1) & (direction in ("lower", "both"))
        below = np.where(lower, negated(tested).p_values(), 1)
        return holm(np.minimum(above, below) * (1 + (direction == "both")))


def holm(p_values: Floats) -> Flags:
    """Which hypotheses Holm's step-down rejects. The tests may depend on each other."""
    order = np.argsort(p_values)
    within = p_values[order] * np.arange(len(order), 0, -1) <= FAMILY_ERROR_RATE
    rejected = np.empty(len(order), np.bool_)
    rejected[order] = np.logical_and.accumulate(within)
    return rejected
