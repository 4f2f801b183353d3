"""`Itemsets` and `Rules`: named columns, from which the JSON, frames and printed table derive.

Mined, confirmed and loaded patterns differ only in their columns and their heading.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar

import msgspec
import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Floats
from veilmine._runtime.documents import Fields
from veilmine.data.items import is_comparison
from veilmine.guarantee.privacy import Privacy
from veilmine.io.options import ReadOptions
from veilmine.io.output.options import RecommendOption
from veilmine.io.output.result import Result
from veilmine.io.output.writing import Writers
from veilmine.itemsets.results.exports import with_guarantee, writers_of
from veilmine.itemsets.results.facts import Facts
from veilmine.itemsets.results.readable import counted, readable_columns
from veilmine.itemsets.results.saved import saved_columns
from veilmine.itemsets.results.tabular import Columns, Tabular, rows_of
from veilmine.spec import takes

if TYPE_CHECKING:
    from veilmine.itemsets.origin import Origin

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


@dataclass(frozen=True, eq=False, repr=False)
class Records(Tabular, Result, Generic[T]):
    """A result whose columns also read as a list of named tuples."""

    _record: ClassVar[Any]

    _item_names: Sequence[str] = field()
    _values: Columns
    _facts: Any
    privacy: Privacy | None

    def __len__(self) -> int:
        return len(self._values["support"])

    def __iter__(self) -> Iterator[T]:
        for start in range(0, len(self), 1 << 14):
            yield from self[start : start + (1 << 14)]

    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return self[(place := range(len(self))[index]) : place + 1][0]

        def cells(name: str) -> Iterable[Any]:
            if name not in self._values:
                return repeat(None)
            own = self._values[name][index]
            if own.ndim == 2:
                return map(tuple, self._names(own))
            return self._plain(own) if name in self._record._field_defaults else own.tolist()

        return list(map(self._record, *map(cells, self._record._fields)))

    def to_arrow(self) -> pa.Table:
        """An Arrow table in which patterns are lists of strings; its metadata has any guarantee."""
        return with_guarantee(super().to_arrow(), self.guarantee)

    def _columns(self, part: slice = slice(None)) -> Columns:
        return rows_of(self._values, part)


@dataclass(frozen=True, eq=False, repr=False)
class Patterns(Records[T]):
    """What itemsets and rules have in common."""

    _facts: Facts
    _lead: str
    """The first sentence of the heading, which the `_notes` on its figures end."""
    _notes: Sequence[str]
    _unsaved: Callable[[slice], Columns] | None = None
    """Columns that a person is shown unasked, and that are worked out only for the rows shown."""
    extra: Mapping[str, Any] = field(default_factory=dict)
    """Further JSON keys: those of a run across sites."""

    @property
    def rows(self) -> int:
        """The rows that supports are shares of."""
        return self._facts.rows

    @property
    def min_support(self) -> float:
        """The threshold in force, whether it was given or chosen."""
        return self._facts.min_support

    @property
    def _exact(self) -> bool:
        """Whether the figures were counted in rows, without noise."""
        return self._facts.counted and self.privacy is None

    @property
    def _of_baskets(self) -> bool:
        """Whether some item names no column."""
        return not all(map(is_comparison, self._item_names))

    def _shares(self) -> Floats:
        """As `[pattern, event]`: the support, and for a rule that of each side too."""
        return self._values["support"][:, None]

    def _shown_columns(self, part: slice) -> Columns:
        return self._columns(part) | (self._unsaved(part) if self._unsaved else {})

    def _readable(self, part: slice = slice(None)) -> pa.Table:
        columns = readable_columns(self._shown_columns(part), self._item_names)
        if self._facts.all_significant:
            columns.pop("significant", None)
        return self._table(columns)

    def _row_notes(self) -> list[str]:
        """Which rows were counted, and as what."""
        facts = self._facts
        notes = [str(facts.weighted)] if facts.weighted else []
        if facts.empty_outcomes:
            rows = "about " * (not self._exact) + counted(facts.empty_outcomes, "row")
            notes.append(f"Left out, as the outcome is empty: {rows}, counting marks such as NA.")
        if facts.person:
            people = f"the {facts.people:,} in column {facts.person}"
            notes.append(f"Tests and intervals count people: {people}.")
        return notes

    def _heading(self) -> str:
        sites = [f"Pooled over {', '.join(self.extra['sites'])}."] if "sites" in self.extra else []
        summary = [self.privacy.summary] if self.privacy else []
        return "\n".join([self._lead, *sites, *self._row_notes(), *summary, *self._notes])

    def _brief(self) -> str:
        return " ".join([self._lead, *self._row_notes()])

    def _writers(self) -> Writers:
        return writers_of(self)

    def _fields(self) -> Fields:
        return {**msgspec.to_builtins(self._facts), self.kind: self._plain_rows(), **self.extra}

    @classmethod
    def _restore(cls, fields: Fields) -> Any:
        own = {kind.kind: kind for kind in (Itemsets, Rules)}.get(fields["kind"])
        if own is None:
            raise ValueError(f"it holds {fields['kind'][:20]!r}, and this needs itemsets or rules")
        facts = msgspec.convert({"rows": 0, "method": "ison", "min_support": 0} | fields, Facts)
        if len(facts.strata) != len(facts.adjusted_for) or (facts.strata and own is not Rules):
            raise ValueError(
                "its `strata` are not those of the columns that rules are adjusted for"
            )
        names, columns = saved_columns(fields[own.kind], own._record._fields)
        count = counted(len(columns["support"]), f"saved {own.kind[:-1]}")
        lead = f"{count}, from {counted(facts.rows, 'row')}{facts.where}."
        notes = ["In brackets: 95% intervals for the population."] * ("support_low" in columns)
        known = {"format", "version", "kind", "guarantee", own.kind, *Facts.__struct_fields__}
        extra = {key: value for key, value in fields.items() if key not in known}
        return own(names, columns, facts, Privacy.of(fields["guarantee"]), lead, notes, None, extra)


@dataclass(frozen=True, eq=False, repr=False)
class Itemsets(Patterns[Itemset]):
    """Frequent itemsets, the most frequent or the most correlated first."""

    kind, _record = "itemsets", Itemset

    _origin: "Origin | None" = None
    """If they were mined here, what their rules are counted and tested in."""

    def __getstate__(self) -> dict[str, Any]:
        """No copy or pickle has the rows."""
        origin = self._origin and self._origin.without_rows(self._values)
        return {**vars(self), "_origin": origin}

    def _frame_columns(self) -> Columns:
        rest = {key: own for key, own in self._values.items() if key not in ("items", "count")}
        return {"support": rest["support"], "itemsets": self._values["items"], **rest}


class _Applying(RecommendOption, ReadOptions):
    pass


@dataclass(frozen=True, eq=False, repr=False)
class Rules(Patterns[Rule]):
    """Association rules, best first."""

    kind, _record = "rules", Rule

    _min_confidence: float = 0

    @takes(_Applying)
    def apply(self, data: Any, options: _Applying) -> pa.Table:
        """For each row of new `data`, the places of the `rules` whose antecedent it holds."""
        return self._apply(data, options)

    def _applied(self, data: Any, **options: Any) -> Iterator[pa.RecordBatch]:
        from veilmine.itemsets.rules.application import applied_rules

        return applied_rules(self, data, **options)

    def _shares(self) -> Floats:
        own = self._values
        with np.errstate(all="ignore"):
            left = own.get("antecedent support", own["support"] / own["confidence"])
            right = own.get("consequent support", own["confidence"] / own["lift"])
        return np.column_stack([own["support"], left, right])

    def _heading(self) -> str:
        lines = [super()._heading()]
        if adjusted := self._facts.adjusted_for:
            lines.append(
                f"Risk ratios are adjusted for {', '.join(adjusted)} (Mantel-Haenszel); "
                "support, confidence and lift are not."
            )
        if any(self._values.get("reversed_by", ())):
            lines.append(
                "Reversed by a column: among rows that are alike in it, the rule points the other "
                "way. Do not act on it before you adjust for that column."
            )
        return "\n".join(lines)
