"""`Itemsets` and `Rules`, the results of mining, held as integer arrays until text is needed."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine.itemsets.miners.search import Count
from veilmine.itemsets.results.exports import Export
from veilmine.itemsets.results.measures import rule_measures
from veilmine.itemsets.results.readable import with_intervals
from veilmine.itemsets.results.result import Origin, Result
from veilmine.itemsets.results.subset_counts import SubsetCounts
from veilmine.itemsets.sets import Sets
from veilmine.itemsets.statistics.figures import among_all_rows
from veilmine.itemsets.statistics.significance import CORRECTION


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


class Itemsets(Result[Itemset]):
    """Frequent itemsets, the most frequent or the most correlated first."""

    kind = "itemsets"

    def __init__(
        self,
        origin: Origin,
        sets: Sets,
        counts: Ints,
        scores: Mapping[str, NDArray[Any]],
        count: Count | None,
    ) -> None:
        """`count` gives the supports of subsets, if the result does not hold them all."""
        super().__init__(origin)
        self._sets, self._counts, self._scores, self._count = sets, counts, scores, count

    def __getstate__(self) -> dict[str, Any]:
        """An exact `count` holds the rows, item by item, so no copy or pickle has it."""
        count, request = self._count, self._origin.request
        if count is not None and request.exact and not isinstance(count, SubsetCounts):
            count = SubsetCounts.of(self._sets, count) if request.automatic else SubsetCounts({})
        return {**vars(self), "_count": count}

    def __len__(self) -> int:
        return len(self._counts)

    def _records(self, part: slice) -> list[Itemset]:
        supports = (self._counts[part] / self._origin.total).tolist()
        return list(map(Itemset, map(tuple, self._names(self._sets[part])), supports))

    def _columns(self, part: slice = slice(None)) -> dict[str, NDArray[Any]]:
        return {**self._estimates(part), **self._asked_intervals(part)}

    def _intervals(self, part: slice) -> dict[str, NDArray[Any]]:
        entries = np.arange(len(self))[part]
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


class Rules(Result[Rule]):
    """Association rules, best first."""

    kind = "rules"

    def __init__(
        self,
        origin: Origin,
        sets: Sets,
        counts: Ints,
        rules: Ints,
        least: Mapping[str, float],
        significant: Flags | Callable[[], Flags] | None = None,
        *,
        correction: str = CORRECTION,
        only_significant: bool = False,
        cut: int = 0,
    ) -> None:
        """A row of `rules` points to its whole, antecedent and consequent among `sets`.

        Intervals come with `significant`: a flag for each rule, or a call that works them out.
        `cut` is the number of further rules that `top` left out.
        """
        super().__init__(origin)
        self._significant, self._correction = significant, correction
        self._only_significant, self._cut = only_significant, cut
        self._sets, self._counts, self._rules, self._least = sets, counts, rules, least

    def __len__(self) -> int:
        return len(self._rules)

    def _export(self) -> Export:
        least = self._least["confidence"]
        return super()._export()._replace(rules=self._rules, min_confidence=least)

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
        if callable(self._significant):
            self._significant = self._significant()
        rules = self._rules[part]
        bounds = self._figures.bounds(among_all_rows(rules), Rule._fields[2:])
        flags = {} if self._significant is None else {"significant": self._significant[part]}
        return {**bounds, **flags, **self._altered(rules[:, 0])}

    def _notes(self) -> list[str]:
        notes, accuracy = super()._notes(), self._figures.accuracy
        if (notes or self._only_significant) and accuracy.uncertainty is not None:
            start = "All are significant" if self._only_significant else "Significant"
            notes.append(f"{start}: lift above 1 beyond chance ({self._correction}).")
        return notes

    def _estimates(self, part: slice) -> dict[str, NDArray[Any]]:
        return {
            "antecedents": self._sets[self._rules[part, 1]],
            "consequents": self._sets[self._rules[part, 2]],
            **self._measures(part),
        }

    def _readable(self, part: slice = slice(None)) -> pa.Table:
        measures, rules = self._measures(part), self._rules[part]
        used, sides = np.unique(rules[:, 1:], return_inverse=True)
        texts = np.array([", ".join(names) for names in self._names(self._sets[used])], object)
        columns: dict[str, NDArray[Any]] = {name: measures[name] for name in Rule._fields[2:]}
        if self._shows_intervals:
            columns = with_intervals(columns, self._intervals(part))
        return self._table({**columns, "rule": texts[sides[:, 0]] + " -> " + texts[sides[:, 1]]})

    def _thresholds(self) -> str:
        more = [f"{name} >= {value:g}" for name, value in self._least.items() if value]
        return " and ".join([super()._thresholds(), *more])
