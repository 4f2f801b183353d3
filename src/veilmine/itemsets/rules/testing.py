"""Testing mined rules: is the lift above 1, and does each item of the antecedent add to it?"""

from dataclasses import dataclass

import numpy as np

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine.density.uncertainty.accuracy import UNRECORDED
from veilmine.itemsets.results.result import Origin
from veilmine.itemsets.rules.subsets import SubsetTable
from veilmine.itemsets.sets import PAD
from veilmine.itemsets.statistics.figures import PatternFigures, among_all_rows
from veilmine.itemsets.statistics.significance import SearchSpace


@dataclass(frozen=True, eq=False)
class RuleTests:
    """Tests rules that are rows of three entries of `table`: whole, antecedent, consequent."""

    origin: Origin
    table: SubsetTable
    space: SearchSpace

    def significant_rules(self, rules: Ints, *, productive: bool) -> Ints:
        """Those with a lift above 1; if `productive`, they also beat each rule one item simpler."""
        figures, groups = self._figures, among_all_rows(rules)
        p_values = figures.p_values(groups)
        if figures.accuracy.uncertainty is not None and self.origin.privacy is not None:
            sampling = figures.sampling_p_values(groups)
            p_values = self.space.joint_p_values(self.table.sets, rules, sampling, p_values)
        kept = self.space.significant(self.table.sets, rules, p_values)
        if productive:
            rules = rules[kept]
            p_values = np.maximum(p_values[kept], self._against_simpler(rules))
            kept = self.space.significant(self.table.sets, rules, p_values)
        return rules[kept]

    def flags(self, rules: Ints, candidates: Ints) -> Flags:
        """Which `rules` are among the significant `candidates`."""
        passed, size = self.significant_rules(candidates, productive=False), len(self.table.sets)
        return np.isin(rules[:, 0] * size + rules[:, 1], passed[:, 0] * size + passed[:, 1])

    def why_none(self, candidates: Ints) -> str:
        """What to tell a user none of whose candidates was kept as significant."""
        figures = self._figures
        if figures.accuracy.uncertainty is None:
            return f"No rule can be called significant. {UNRECORDED}"
        if figures.altered(np.unique(candidates[:, 0])).all():
            return (
                "No rule can be called significant: t-closeness altered them all on purpose. "
                "Save them without `--significant`, and count them on data with `veilmine confirm`."
            )
        return (
            f"No rule is significant, of {len(candidates):,} that reach the thresholds. Rules with "
            "more support (`--min-support`) or fewer items are easier to establish. Or save a "
            "short list without `--significant`, and count it on other rows with "
            "`veilmine confirm`."
        )

    @property
    def _figures(self) -> PatternFigures:
        return self.origin.figures(self.table.sets, self.table.counts)

    def _against_simpler(self, rules: Ints) -> Floats:
        """The largest p-value of an antecedent's item, among the rows that hold its other items."""
        table, largest = self.table, np.zeros(len(rules))
        antecedents = table.sets[rules[:, 1]]
        several = (antecedents[:, 1:2] != PAD).any(axis=1, keepdims=True)
        owners, places = np.nonzero((antecedents != PAD) & several)
        items = antecedents[owners, places].astype(np.int64)
        simpler = [table.without(rules[owners, side], items) for side in (0, 1)]
        groups = np.column_stack([rules[owners, :2], *simpler])
        np.maximum.at(largest, owners, np.nan_to_num(self._figures.p_values(groups), nan=1.0))
        return largest
