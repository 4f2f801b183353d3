"""`Itemsets` and `Rules`, the results of mining, held as integer arrays until text is needed."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine._runtime.documents import Fields
from veilmine.io.options import ReadOptions
from veilmine.io.output.options import RecommendOption
from veilmine.itemsets.miners.search import Count
from veilmine.itemsets.mining_source import MiningSource
from veilmine.itemsets.request import RuleRequest
from veilmine.itemsets.results.exports import Export
from veilmine.itemsets.results.measures import rule_measures
from veilmine.itemsets.results.readable import with_intervals
from veilmine.itemsets.results.result import MinedResult, Origin
from veilmine.itemsets.results.subset_counts import SubsetCounts
from veilmine.itemsets.sets import Sets
from veilmine.itemsets.statistics.figures import among_all_rows
from veilmine.itemsets.statistics.significance import CORRECTION
from veilmine.spec import takes

_ENDS = ("_low", "_high")


class Itemset(NamedTuple):
    """One frequent itemset, and the share of rows that hold it."""

    items: tuple[str, ...]
    support: float


class Rule(NamedTuple):
    """One association rule, with its support, confidence and lift."""

    antecedents: tuple[str, ...]
    consequents: tuple[str, ...]
    support: float
    confidence: float
    lift: float


class Itemsets(MinedResult[Itemset]):
    """Frequent itemsets, the most frequent or the most correlated first."""

    kind = "itemsets"

    def __init__(
        self,
        origin: Origin,
        sets: Sets,
        counts: Ints,
        scores: Mapping[str, NDArray[Any]],
        count: Count | None,
        source: MiningSource | None = None,
        bounds: Mapping[str, NDArray[Any]] | None = None,
    ) -> None:
        """`count` gives the supports of subsets, if the result does not hold them all.

        Rules are checked in the `source`. `bounds` are intervals that took its rows to work out.
        """
        super().__init__(origin)
        self._sets, self._counts, self._scores, self._count = sets, counts, scores, count
        self._source, self._by_person = source, bounds

    def __getstate__(self) -> dict[str, Any]:
        """The source and an exact `count` hold the rows, so no copy or pickle has them."""
        count, request = self._count, self._origin.request
        if count is not None and request.exact and not isinstance(count, SubsetCounts):
            count = SubsetCounts.of(self._sets, count) if request.automatic else SubsetCounts({})
        return {**vars(self), "_count": count, "_source": None}

    def __len__(self) -> int:
        return len(self._counts)

    def _records(self, part: slice) -> list[Itemset]:
        supports = (self._counts[part] / self._origin.total).tolist()
        return list(map(Itemset, map(tuple, self._names(self._sets[part])), supports))

    def _columns(self, part: slice = slice(None)) -> dict[str, NDArray[Any]]:
        return {**self._estimates(part), **self._asked_intervals(part)}

    def _intervals(self, part: slice) -> dict[str, NDArray[Any]]:
        entries = np.arange(len(self))[part]
        if self._by_person:
            return {name: values[part] for name, values in self._by_person.items()}
        bounds = self._figures.bounds(among_all_rows(entries), ("support",))
        return {**bounds, **self._altered(entries)}

    def _estimates(self, part: slice) -> dict[str, NDArray[Any]]:
        asked_exact = self._origin.request.exact and not self._origin.request.automatic
        return {
            "items": self._sets[part],
            "support": self._counts[part] / self._origin.total,
            **({"count": self._origin.stated_counts(self._counts[part])} if asked_exact else {}),
            **{name: values[part] for name, values in self._scores.items()},
        }

    def _frame_columns(self) -> dict[str, NDArray[Any]]:
        return {
            "support": self._counts / self._origin.total,
            "itemsets": self._sets,
            **self._scores,
            **self._asked_intervals(slice(None)),
        }

    def _readable(self, part: slice = slice(None)) -> pa.Table:
        columns = self._estimates(part)
        items = columns.pop("items")
        if self._shows_intervals:
            columns = with_intervals(columns, self._intervals(part))
        return self._table({**columns, "items": items})


class _Applying(RecommendOption, ReadOptions):
    pass


class Rules(MinedResult[Rule]):
    """Association rules, best first."""

    kind = "rules"

    def __init__(
        self,
        origin: Origin,
        sets: Sets,
        counts: Ints,
        rules: Ints,
        wanted: RuleRequest,
        significant: Flags | Callable[[], Flags] | None = None,
        further: Mapping[str, NDArray[Any]] | None = None,
        *,
        correction: str = CORRECTION,
        cut: int = 0,
    ) -> None:
        """A row of `rules` points to its whole, antecedent and consequent among `sets`.

        Intervals come with `significant`: a flag for each rule, or a call that works them out.
        The `further` columns took the rows to work out: risk ratios, `reversed_by`, and intervals
        by person. `cut` is the number of further rules that `top` left out.
        """
        super().__init__(origin)
        self._significant, self._further, self._cut = significant, further or {}, cut
        self._sets, self._counts, self._rules = sets, counts, rules
        self._wanted, self._correction = wanted, correction

    def __getstate__(self) -> dict[str, Any]:
        """The call that works out significance holds the source."""
        return {**vars(self), "_significant": self._flags()}

    def __len__(self) -> int:
        return len(self._rules)

    def _flags(self) -> Flags | None:
        if callable(self._significant):
            self._significant = self._significant()
        return self._significant

    def _fields(self) -> Fields:
        adjusted, direction = self._wanted.adjust, self._wanted.direction
        return {
            **({"adjusted_for": list(adjusted)} if adjusted else {}),
            **({"direction": direction} if direction else {}),
            **({"all_significant": True} if self._wanted.significant else {}),
            **super()._fields(),
        }

    @takes(_Applying)
    def apply(self, data: Any, options: _Applying) -> pa.Table:
        """For each row of new `data`, the places of the `rules` whose antecedent it holds."""
        return self._apply(data, options)

    def _applied(self, data: Any, **options: Any) -> Iterator[pa.RecordBatch]:
        from veilmine.itemsets.rules.application import applied_rules

        return applied_rules(self, data, **options)

    def _export(self) -> Export:
        own: Any = {"rules": self._rules, "reversed_by": self._further.get("reversed_by")}
        return super()._export()._replace(min_confidence=self._wanted.confidence, **own)

    def _measures(self, part: slice) -> dict[str, Floats]:
        joint, antecedent, consequent = self._counts[self._rules[part].T]
        return rule_measures(joint, antecedent, consequent, self._origin.total)

    def _records(self, part: slice) -> list[Rule]:
        columns = self._estimates(part)
        sides = [map(tuple, self._names(columns[name])) for name in Rule._fields[:2]]
        return list(map(Rule, *sides, *(columns[name].tolist() for name in Rule._fields[2:])))

    def _columns(self, part: slice = slice(None)) -> dict[str, NDArray[Any]]:
        return {**self._estimates(part), **self._asked_intervals(part)}

    def _intervals(self, part: slice) -> dict[str, NDArray[Any]]:
        rules, flags = self._rules[part], self._flags()
        bounds = {key: own[part] for key, own in self._further.items() if key.endswith(_ENDS)}
        if "lift_low" not in bounds:
            bounds = self._figures.bounds(among_all_rows(rules), Rule._fields[2:]) | bounds
        marks = {} if flags is None else {"significant": flags[part]}
        return {**bounds, **marks, **self._altered(rules[:, 0])}

    def _notes(self) -> list[str]:
        notes, wanted = super()._notes(), self._wanted
        if (notes or wanted.significant) and self._figures.accuracy.uncertainty is not None:
            start = "All are significant" if wanted.significant else "Significant"
            ratio = "risk ratio" if wanted.by_risk else "lift"
            notes.append(f"{start}: {ratio} {wanted.side} 1 beyond chance ({self._correction}).")
        if wanted.adjust:
            notes.append(
                f"Risk ratios are adjusted for {', '.join(wanted.adjust)} (Mantel-Haenszel); "
                "support, confidence and lift are not."
            )
        if any(self._further.get("reversed_by", ())):
            notes.append(
                "Reversed by a column: among rows that are alike in it, the rule points the other "
                "way. Do not act on it before you adjust for that column."
            )
        return notes

    def _estimates(self, part: slice) -> dict[str, NDArray[Any]]:
        return {
            "antecedents": self._sets[self._rules[part, 1]],
            "consequents": self._sets[self._rules[part, 2]],
            **self._measures(part),
            **{key: own[part] for key, own in self._further.items() if not key.endswith(_ENDS)},
        }

    def _readable(self, part: slice = slice(None)) -> pa.Table:
        estimates, rules = self._estimates(part), self._rules[part]
        used, sides = np.unique(rules[:, 1:], return_inverse=True)
        texts = np.array([", ".join(names) for names in self._names(self._sets[used])], object)
        shown = (*Rule._fields[2:], "risk_ratio")
        columns = {name: estimates[name] for name in shown if name in estimates}
        if self._shows_intervals:
            columns = with_intervals(columns, self._intervals(part))
        if self._wanted.significant:
            columns.pop("significant", None)
        columns["rule"] = texts[sides[:, 0]] + " -> " + texts[sides[:, 1]]
        for at, names in enumerate(estimates.get("reversed_by", ())):
            columns["rule"][at] += f"  (reversed by {', '.join(names)})" * bool(names)
        return self._table(columns)

    def _thresholds(self) -> str:
        least = {"confidence": self._wanted.confidence, "lift": self._wanted.min_lift}
        more = [f"{name} >= {value:g}" for name, value in least.items() if value]
        return " and ".join([super()._thresholds(), *more])
