"""`MinedResult`, what itemsets and rules have in common, and the `Origin` of their counts."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from veilmine._runtime.arrays import Flags, Ints
from veilmine._runtime.documents import Fields
from veilmine.data.domain import Domain
from veilmine.data.weights import WeightedRows
from veilmine.density.uncertainty.accuracy import Accuracy, Sampling
from veilmine.guarantee.privacy import Guarantee, Privacy, guarantee_of
from veilmine.io.output.result import Result
from veilmine.io.output.writing import Writers
from veilmine.itemsets.items import Items
from veilmine.itemsets.request import Request
from veilmine.itemsets.results.exports import Export, with_guarantee
from veilmine.itemsets.results.given import given_texts
from veilmine.itemsets.results.readable import interval_notes
from veilmine.itemsets.results.tabular import Tabular
from veilmine.itemsets.sets import Sets
from veilmine.itemsets.statistics.figures import PatternFigures

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Origin:
    """How a result came about. A count of `total` stands for `size` rows."""

    request: Request
    items: Items
    domain: Domain
    size: float
    total: int
    min_support: float
    privacy: Privacy | None
    accuracy: Accuracy | None = None
    """None for exact counts of `size` independent rows."""
    weighted: WeightedRows | None = None
    """If the rows have weights; `size` is then their effective number."""
    people: tuple[str, int] | None = None
    """If people are the draws, the column that names them and their number."""
    empty_outcomes: int = 0

    @classmethod
    def of_names(
        cls,
        names: Sequence[str],
        *,
        baskets: bool,
        method: Any,
        given: Any,
        target: str | None,
        **facts: Any,
    ) -> "Origin":
        """That of patterns whose figures are all given, so that their items need no codes."""
        none = np.zeros(len(names), np.int64)
        return cls(
            request=Request(method=method, given=given, target=target, intervals=True),
            items=Items(tuple(names), np.arange(len(names)), none, none),
            domain=Domain((), baskets=baskets),
            accuracy=Accuracy(None),
            **facts,
        )

    def stated_counts(self, counts: Ints) -> NDArray[Any]:
        """Exact counts as results show them: in rows, or as sums of the rows' weights."""
        return counts * (self.weighted.total / self.total) if self.weighted else counts

    def figures(self, sets: Sets, counts: Ints) -> PatternFigures:
        """What gives intervals and p-values for these itemsets."""
        accuracy = self.accuracy or Accuracy(Sampling(self.size))
        return PatternFigures(accuracy, self.domain, self.items, sets, counts, self.total)


class MinedResult(Tabular, Result, Generic[T]):
    """What itemsets and rules have in common."""

    _sets: Sets
    _counts: Ints

    def __init__(self, origin: Origin) -> None:
        self._origin, self._item_names = origin, origin.items.names

    @property
    def rows(self) -> int:
        """The rows that supports are shares of."""
        weighted = self._origin.weighted
        return round(weighted.rows if weighted else self._origin.size)

    @property
    def min_support(self) -> float:
        """The threshold in force, whether it was given or chosen."""
        return self._origin.min_support

    @property
    def guarantee(self) -> Guarantee | None:
        """That of the release that was mined; None if there is no formal guarantee."""
        return guarantee_of(self.privacy)

    @property
    def privacy(self) -> Privacy | None:
        return self._origin.privacy

    @abstractmethod
    def _records(self, part: slice) -> list[T]: ...

    @abstractmethod
    def _estimates(self, part: slice) -> dict[str, NDArray[Any]]: ...

    @abstractmethod
    def _intervals(self, part: slice) -> dict[str, NDArray[Any]]: ...

    def _asked_intervals(self, part: slice) -> dict[str, NDArray[Any]]:
        return self._intervals(part) if self._origin.request.intervals else {}

    @property
    def _shows_intervals(self) -> bool:
        """A person who reads a release's figures gets their intervals unasked."""
        return self._origin.request.intervals or self.privacy is not None

    @property
    def _figures(self) -> PatternFigures:
        return self._origin.figures(self._sets, self._counts)

    def _altered(self, entries: Ints) -> dict[str, Flags]:
        figures = self._figures
        return {"altered": figures.altered(entries)} if figures.accuracy.altered_columns else {}

    def _row_notes(self) -> list[str]:
        """Which rows were counted, and as what."""
        origin = self._origin
        notes = [str(origin.weighted)] if origin.weighted else []
        if count := origin.empty_outcomes:
            rows = f"{'about ' * (not origin.request.exact)}{count:,} row{'s' * (count != 1)}"
            notes.append(f"Left out, as the outcome is empty: {rows}.")
        if origin.people:
            column, count = origin.people
            notes.append(f"Tests and intervals count people: the {count:,} in column {column}.")
        return notes

    def _brief(self) -> str:
        return " ".join([super()._brief(), *self._row_notes()])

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

    @classmethod
    def _restore(cls, fields: Fields) -> Any:
        from veilmine.itemsets.results.saved import restore_patterns

        return restore_patterns(fields)

    def _fields(self) -> Fields:
        origin = self._origin
        aimed = {"target": origin.request.target, "empty_outcomes": origin.empty_outcomes}
        return {
            "rows": self.rows,
            **({"weighted": origin.weighted.to_dict()} if origin.weighted else {}),
            **(
                dict(zip(("person", "people"), origin.people, strict=True)) if origin.people else {}
            ),
            **(aimed if origin.request.target is not None else {}),
            "method": self._origin.request.method,
            "min_support": self.min_support,
            **({"given": self._given()} if self._origin.request.given else {}),
            self.kind: self._plain_rows(),
        }

    def _given(self) -> list[str | list[str]]:
        return given_texts(self._origin.domain, self._origin.request.given)

    def _writers(self) -> Writers:
        return self._export().writers()

    def _export(self) -> Export:
        origin = self._origin
        arrays = origin.items.names, self._sets, self._counts, origin.total
        facts = self.rows, self.min_support, self.guarantee
        return Export(self._heading(), origin.request.method, *arrays, *facts)

    def _heading(self) -> str:
        request = self._origin.request
        kind = f"{request.kind} " if request.kind != "all" and self.kind == "itemsets" else ""
        noun = self.kind.removesuffix("s" if len(self) == 1 else "")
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
        summary = [self.privacy.summary] if self.privacy else []
        return "\n".join([heading, *self._row_notes(), *summary, *self._notes()])

    def _thresholds(self) -> str:
        return f"support >= {self.min_support:.4g}"
