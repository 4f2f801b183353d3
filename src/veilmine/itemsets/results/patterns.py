"""`Itemsets` and `Rules`, the results of mining, held as integer arrays until text is needed."""

import os
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from veilmine.data.domain import Domain
from veilmine.density.guarantee import Guarantee
from veilmine.density.uncertainty.accuracy import Accuracy, Sampling
from veilmine.io.arrow import Flags, Floats, Ints
from veilmine.io.output.writing import save_result
from veilmine.itemsets.items import Items
from veilmine.itemsets.request import Request
from veilmine.itemsets.results.exports import Export, with_guarantee
from veilmine.itemsets.results.given import given_texts
from veilmine.itemsets.results.measures import rule_measures
from veilmine.itemsets.results.readable import interval_notes, with_intervals
from veilmine.itemsets.results.subset_counts import SubsetCounts
from veilmine.itemsets.results.tabular import Tabular
from veilmine.itemsets.search import Count
from veilmine.itemsets.sets import Sets
from veilmine.itemsets.statistics.figures import PatternFigures, among_all_rows
from veilmine.itemsets.statistics.significance import CORRECTION

T = TypeVar("T")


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


@dataclass(frozen=True, eq=False)
class Origin:
    """How a result came about. A count of `total` stands for `size` rows."""

    request: Request
    items: Items
    domain: Domain
    size: float
    total: int
    min_support: float
    guarantee: Guarantee | None
    accuracy: Accuracy | None = None
    """None for exact counts of `size` independent rows."""

    def figures(self, sets: Sets, counts: Ints) -> PatternFigures:
        """What gives intervals and p-values for these itemsets."""
        accuracy = self.accuracy or Accuracy(Sampling(self.size))
        return PatternFigures(accuracy, self.domain, self.items, sets, counts, self.total)


class Result(Tabular, Generic[T]):
    """What itemsets and rules have in common."""

    _noun: str
    _sets: Sets
    _counts: Ints

    def __init__(self, origin: Origin) -> None:
        self._origin, self._item_names = origin, origin.items.names

    @property
    def rows(self) -> int:
        """The rows that supports are shares of."""
        return round(self._origin.size)

    @property
    def min_support(self) -> float:
        """The threshold in force, whether it was given or chosen."""
        return self._origin.min_support

    @property
    def guarantee(self) -> Guarantee | None:
        """That of the release that was mined; None if there is no formal guarantee."""
        return self._origin.guarantee

    @abstractmethod
    def _records(self, part: slice) -> list[T]: ...

    @abstractmethod
    def _intervals(self, part: slice) -> dict[str, NDArray[Any]]: ...

    def _asked_intervals(self, part: slice) -> dict[str, NDArray[Any]]:
        return self._intervals(part) if self._origin.request.intervals else {}

    @property
    def _shows_intervals(self) -> bool:
        """A person who reads a release's figures gets their intervals unasked."""
        return self._origin.request.intervals or self.guarantee is not None

    @property
    def _figures(self) -> PatternFigures:
        return self._origin.figures(self._sets, self._counts)

    def _altered(self, entries: Ints) -> dict[str, Flags]:
        figures = self._figures
        return {"altered": figures.altered(entries)} if figures.accuracy.altered_columns else {}

    def _notes(self) -> list[str]:
        return interval_notes(self._figures.accuracy) if self._shows_intervals else []

    def __iter__(self) -> Iterator[T]:
        for start in range(0, len(self), 1 << 14):
            yield from self._records(slice(start, start + (1 << 14)))

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return self._records(index)
        place = range(len(self))[index]
        return self._records(slice(place, place + 1))[0]

    def to_arrow(self) -> pa.Table:
        """An Arrow table in which itemsets are lists of strings; its metadata has any guarantee."""
        return with_guarantee(super().to_arrow(), self.guarantee)

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints; infinity is None."""
        return {
            "rows": self.rows,
            "method": self._origin.request.method,
            "min_support": self.min_support,
            "guarantee": None if self.guarantee is None else dict(self.guarantee),
            **({"given": self._given()} if self._origin.request.given else {}),
            self._noun: self._plain_rows(),
        }

    def _given(self) -> list[str | list[str]]:
        return given_texts(self._origin.domain, self._origin.request.given)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write .csv, .tsv, .json, .jsonl, .parquet, .fimi, .spmf or .pmml, by the extension."""
        save_result(path, self.to_arrow, self.to_dict, self._export().writers())

    def _export(self) -> Export:
        origin = self._origin
        arrays = origin.items.names, self._sets, self._counts, origin.total
        facts = self.rows, self.min_support, self.guarantee
        return Export(self._heading(), origin.request.method, *arrays, *facts)

    def _heading(self) -> str:
        request = self._origin.request
        kind = f"{request.kind} " if request.kind != "all" and self._noun == "itemsets" else ""
        noun = self._noun.removesuffix("s" if len(self) == 1 else "")
        how = "counted in" if request.exact else "estimated from a model of"
        heading = (
            f"{len(self):,} {kind}{noun} with {self._thresholds()}, {how} "
            f"{'the last ' * (request.method == 'moment')}{self.rows:,} row{'s' * (self.rows != 1)}"
            f"{' that match the evidence' * bool(request.given)}."
        )
        if request.shortened:
            heading += f" Each has at most {request.max_len} item{'s' * (request.max_len != 1)}."
        if request.kind == "closed" and request.equal_within:
            heading += f" Supports within {request.equal_within * 100:g}% count as equal."
        summary = [self.guarantee["summary"]] if self.guarantee else []
        return "\n".join([heading, *summary, *self._notes()])

    def _thresholds(self) -> str:
        return f"support >= {self.min_support:.4g}"


class Itemsets(Result[Itemset]):
    """Frequent itemsets, the most frequent or the most correlated first."""

    _noun = "itemsets"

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
            **({"count": self._counts[part]} if asked_exact else {}),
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

    _noun = "rules"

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
    ) -> None:
        """A row of `rules` points to its whole, antecedent and consequent among `sets`.

        Intervals come with `significant`: a flag for each rule, or a call that works them out.
        """
        super().__init__(origin)
        self._significant, self._correction = significant, correction
        self._only_significant = only_significant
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
