"""Testing mined rules: does the risk differ, and does each of a rule's items add to that?"""

from dataclasses import dataclass, replace

import numpy as np

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine.itemsets.sets import PAD
from veilmine.itemsets.statistics.figures import PatternFigures, among_all_rows
from veilmine.itemsets.statistics.significance import SearchSpace
from veilmine.itemsets.statistics.strata import Strata


@dataclass(frozen=True, eq=False, kw_only=True)
class RuleTests(PatternFigures):
    """Tests rules that are rows of three entries of `table`: whole, antecedent, consequent.

    With `strata`, every ratio and test is adjusted for them.
    """

    space: SearchSpace
    strata: Strata | None
    direction: str

    def effects(self, rules: Ints) -> Floats:
        """The logarithm of each rule's risk ratio; 0 where there is none."""
        parts = replace(self, rough=True).estimates(among_all_rows(rules), self.strata)
        with np.errstate(divide="ignore"):
            ratios = np.log(np.concatenate([each.crosstabs().risk_ratio() for each in parts]))
        return np.asarray(np.nan_to_num(ratios, posinf=1e3, neginf=-1e3))

    def significant_rules(self, rules: Ints, *, productive: bool) -> Ints:
        """Those whose risk differs; if `productive`, also from each rule one item simpler."""
        source = self.origin.source
        if source and (source.people or source.density) and not (self.rough or source.privacy):
            # The whole error is slow to work out, and passes no rule that sampling alone does not.
            rules = replace(self, rough=True).significant_rules(rules, productive=productive)
        lower = self.lowered(rules)
        p_values = self.p_values(among_all_rows(rules), lower) * (1 + (self.direction == "both"))
        kept = self.space.significant(self.table.sets, rules, p_values)
        if productive:
            rules = rules[kept]
            p_values = np.maximum(p_values[kept], self._against_simpler(rules, lower[kept]))
            kept = self.space.significant(self.table.sets, rules, p_values)
        return rules[kept]

    def lowered(self, rules: Ints) -> Flags:
        """Which rules are tested for a lower risk."""
        if self.direction == "both":
            return self.effects(rules) < 0
        return np.full(len(rules), self.direction == "lower")

    def p_values(self, groups: Ints, lower: Flags) -> Floats:
        """One-sided, each in its own direction; 1 where the error is unknown."""
        found, adjusted = np.ones(len(groups)), self.strata is not None
        for side in np.unique(lower).tolist():
            parts = self.estimates(groups[lower == side], self.strata)
            found[lower == side] = np.concatenate(
                [(each.negated() if side else each).p_values(adjusted=adjusted) for each in parts]
            )
        return np.nan_to_num(found, nan=1.0)

    def _against_simpler(self, rules: Ints, lower: Flags) -> Floats:
        """The largest p-value of an item, among the rows that hold the others of its side."""
        table, largest = self.table, np.zeros(len(rules))
        for side in (1, 2):
            sets = table.sets[rules[:, side]]
            several = (sets[:, 1:2] != PAD).any(axis=1, keepdims=True)
            owners, places = np.nonzero((sets != PAD) & several)
            own, items = rules[owners][:, [0, side]], sets[owners, places].astype(np.int64)
            groups = np.column_stack([own, *(table.without(each, items) for each in own.T)])
            np.maximum.at(largest, owners, self.p_values(groups, lower[owners]))
        return largest
