"""Which rules are significant, allowing for every rule that the search could have found."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine.itemsets.items import Items
from veilmine.itemsets.sets import PAD, Sets, lengths_of

FALSE_DISCOVERY_RATE = 0.05
FIRST_RATE = 0.01
"""Rounds that chase the best counts give chance several tries, so some rule must pass this too."""
CORRECTION = "Benjamini-Hochberg at 5%, layered over all the rules that the search could find"

Weights = Mapping[tuple[int, ...], float]
"""Of tests, by the rising items of each rule's two sides together."""


@dataclass(frozen=True, eq=False)
class SearchSpace:
    """The rules that can be made of `items`; with `targets`, a consequent is one of those.

    The rules with one consequent and one length of antecedent are a family. The families share
    out the false discovery rate, as the layers do in Webb's layered critical values, so that
    their rates add up to no more than the whole. But if only some rules were `measured`, they
    are one family, and share the rate by their weights (Genovese, Roeder and Wasserman).
    """

    items: Items
    targets: Ints | None
    measured: Weights | None = None

    @property
    def correction(self) -> str:
        if self.measured is None:
            return CORRECTION
        return f"weighted Benjamini-Hochberg at 5%, over {len(self.measured):,} measured rules"

    def significant(self, sets: Sets, rules: Ints, p_values: Floats) -> Flags:
        """A row of `rules` points into `sets`. A possible rule that is absent counts as p = 1."""
        if self.measured is not None:
            wholes = (tuple(i for i in each if i != PAD) for each in sets[rules[:, 0]].tolist())
            weights = np.array([self.measured[each] for each in wholes])
            # However many pass, a rule that would not pass alone is not called significant.
            weighted = np.where(p_values <= FALSE_DISCOVERY_RATE / 2, p_values / weights, np.inf)
            part = np.ones(len(rules)) / sum(self.measured.values())
            first, passed = (
                step_up(weighted, rate * part, 0 * rules[:, 0])
                for rate in (FIRST_RATE, FALSE_DISCOVERY_RATE)
            )
            return passed & first.any()
        lengths = lengths_of(sets)
        left, right = lengths[rules[:, 1]], lengths[rules[:, 2]]
        families = rules[:, 2] * (sets.shape[1] + 1) + left
        return step_up(p_values, self._critical_values(left, right), families)

    def _critical_values(self, left: Ints, right: Ints) -> Floats:
        """A family's share of the rate, over the number of its possible rules."""
        columns = self.items.columns
        if self.targets is not None:
            columns = columns[~np.isin(columns, columns[self.targets])]
        possible = np.zeros(max(left.max(initial=0), right.max(initial=0)) + 1)
        possible[0] = 1
        for choices in np.bincount(columns).tolist():  # An itemset has one item a column at most.
            possible[1:] += choices * possible[:-1]
        consequents = 2.0**right * possible[right] if self.targets is None else len(self.targets)
        tests = left * (left + 1) * possible[left] * consequents
        critical: Floats = FALSE_DISCOVERY_RATE / np.maximum(tests, 1)
        return critical


def step_up(p_values: Floats, critical: Floats, families: Ints) -> Flags:
    """Benjamini and Hochberg's procedure in each family; `critical` is its rate over its size.

    The k smallest p-values pass, for the largest k at which the k-th is within k critical values.
    """
    order = np.lexsort([p_values, families])
    _, starts, family = np.unique(families[order], return_index=True, return_inverse=True)
    ranks = np.arange(1, len(order) + 1) - starts[family]
    within = p_values[order] <= ranks * critical[order]
    passing = np.zeros(len(starts), np.int64)
    np.maximum.at(passing, family[within], ranks[within])
    passed = np.empty(len(order), np.bool_)
    passed[order] = ranks <= passing[family]
    return passed
