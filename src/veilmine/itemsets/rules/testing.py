"""Testing mined rules: does the risk differ, and does each item of the antecedent add to that?"""

from dataclasses import dataclass, replace

import numpy as np

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine.itemsets.results.result import Origin
from veilmine.itemsets.rules.subsets import SubsetTable
from veilmine.itemsets.sets import PAD
from veilmine.itemsets.statistics.figures import IndexedRows, PatternFigures, among_all_rows
from veilmine.itemsets.statistics.significance import SearchSpace
from veilmine.itemsets.statistics.strata import Strata


@dataclass(frozen=True, eq=False)
class RuleTests:
    """Tests rules that are rows of three entries of `table`: whole, antecedent, consequent.

    With `strata`, every ratio and test is adjusted for them.
    """

    origin: Origin
    table: SubsetTable
    space: SearchSpace
    rows: IndexedRows | None
    strata: Strata | None = None
    direction: str = "higher"
    rough: bool = False

    @property
    def figures(self) -> PatternFigures:
        figures = self.origin.figures(self.table.sets, self.table.counts)
        return replace(figures, rows=self.rows, rough=self.rough)

    def effects(self, rules: Ints) -> Floats:
        """The logarithm of each rule's risk ratio; 0 where there is none."""
        tables = replace(self.figures, rough=True).crosstabs(among_all_rows(rules), self.strata)
        with np.errstate(divide="ignore"):
            ratios: Floats = np.log(np.concatenate([each.risk_ratio() for each in tables]))
        return np.nan_to_num(ratios, posinf=1e3, neginf=-1e3)

    def risk_ratios(self, rules: Ints) -> dict[str, Floats]:
        """Each rule's risk ratio and its interval, as columns."""
        tables = self.figures.crosstabs(among_all_rows(rules), self.strata)
        found = np.hstack([[each.risk_ratio(), *each.interval()] for each in tables])
        return dict(zip(("risk_ratio", "risk_ratio_low", "risk_ratio_high"), found, strict=True))

    def significant_rules(self, rules: Ints, *, productive: bool) -> Ints:
        """Those whose risk differs; if `productive`, also from each rule one item simpler."""
        source = self.rows and self.rows.source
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

    def flags(self, rules: Ints, candidates: Ints) -> Flags:
        """Which `rules` are among the significant `candidates`."""
        return self.table.among(rules, self.significant_rules(candidates, productive=False))

    def lowered(self, rules: Ints) -> Flags:
        """Which rules are tested for a lower risk."""
        if self.direction == "both":
            return self.effects(rules) < 0
        return np.full(len(rules), self.direction == "lower")

    def p_values(self, groups: Ints, lower: Flags) -> Floats:
        """One-sided, each in its own direction; 1 where the error is unknown."""
        found, figures = np.ones(len(groups)), self.figures
        for side in np.unique(lower).tolist():
            found[lower == side] = figures.p_values(groups[lower == side], self.strata, lower=side)
        return np.nan_to_num(found, nan=1.0)

    def _against_simpler(self, rules: Ints, lower: Flags) -> Floats:
        """The largest p-value of an antecedent's item, among the rows that hold its other items."""
        table, largest = self.table, np.zeros(len(rules))
        antecedents = table.sets[rules[:, 1]]
        several = (antecedents[:, 1:2] != PAD).any(axis=1, keepdims=True)
        owners, places = np.nonzero((antecedents != PAD) & several)
        items = antecedents[owners, places].astype(np.int64)
        simpler = [table.without(rules[owners, side], items) for side in (0, 1)]
        groups = np.column_stack([rules[owners, :2], *simpler])
        np.maximum.at(largest, owners, self.p_values(groups, lower[owners]))
        return largest
