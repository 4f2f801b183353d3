"""`MinedRules`: the rules that a search kept, and the columns of their result."""

from dataclasses import dataclass, replace
from functools import cached_property

import msgspec
import numpy as np

from veilmine._runtime.arrays import Flags, Ints
from veilmine.itemsets.request import RuleRequest, side_of
from veilmine.itemsets.results.measures import rule_measures
from veilmine.itemsets.results.patterns import Rules
from veilmine.itemsets.results.tabular import Columns
from veilmine.itemsets.rules.reversal import reversed_by
from veilmine.itemsets.rules.testing import RuleTests
from veilmine.itemsets.sets import trimmed
from veilmine.itemsets.statistics.estimates import Estimates


@dataclass(frozen=True, eq=False)
class MinedRules:
    """The `rules` among the `candidates` that reach the thresholds; `top` has `cut` some more."""

    tests: RuleTests
    wanted: RuleRequest
    rules: Ints
    candidates: Ints
    cut: int

    def __len__(self) -> int:
        return len(self.rules)

    def result(self) -> Rules:
        tests, rules, wanted, origin = self.tests, self.rules, self.wanted, self.tests.origin
        aimed, asked = origin.request.target is not None, origin.request.intervals
        columns: Columns = {
            "antecedents": trimmed(tests.table.sets[rules[:, 1]]),
            "consequents": trimmed(tests.table.sets[rules[:, 2]]),
            **rule_measures(tests.table.counts[rules], origin.total),
        }
        ratios: Columns = {}
        if asked and (aimed or wanted.by_risk):
            ratios = tests.columns(Estimates.risk_ratios, rules, tests.strata)
            columns["risk_ratio"] = ratios.pop("risk_ratio")
        if aimed and origin.source is not None:
            columns["reversed_by"] = reversed_by(tests, rules)
        if asked:
            columns |= self.intervals(slice(None), **ratios)
        facts = msgspec.structs.replace(
            origin.facts,
            adjusted_for=list(wanted.adjust),
            strata=origin.source.stratifying_items(wanted.adjust) if origin.source else [],
            direction=wanted.direction,
            all_significant=bool(wanted.significant),
        )
        least = {"confidence": wanted.confidence, "lift": wanted.min_lift}
        thresholds = (f"{name} >= {value:g}" for name, value in least.items() if value)
        found = Rules(
            origin.items.names,
            columns,
            facts,
            origin.privacy,
            origin.lead(len(rules), "rule", *thresholds),
            self._notes(),
            _min_confidence=wanted.confidence,
        )
        return replace(found, _unsaved=self.intervals) if origin.privacy and not asked else found

    def intervals(self, part: slice, **further: np.ndarray) -> Columns:
        """The bounds of some rules' figures, any `further` ones, and the rules' marks."""
        tests, rules = self.tests, self.rules[part]
        marks = {"significant": self._significant[part], **tests.altered(rules[:, 0])}
        return tests.columns(Estimates.bounds, rules) | further | marks

    @cached_property
    def _significant(self) -> Flags:
        if self.wanted.significant:
            return np.ones(len(self.rules), np.bool_)
        passed = self.tests.significant_rules(self.candidates, productive=False)
        return self.tests.table.among(self.rules, passed)

    def _notes(self) -> list[str]:
        origin, wanted = self.tests.origin, self.wanted
        notes = origin.interval_notes()
        if (notes or wanted.significant) and origin.accuracy.uncertainty is not None:
            start = "All are significant" if wanted.significant else "Significant"
            ratio = f"{'risk ratio' if wanted.by_risk else 'lift'} {side_of(wanted.direction)} 1"
            notes.append(f"{start}: {ratio} beyond chance ({self.tests.space.correction}).")
        return notes
