"""The look's queries of cells as they were read, each with the argument for its norm."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime.arrays import Floats, Ints, starts_of
from veilmine.data.binning import number_text
from veilmine.data.domain import OTHER, Column
from veilmine.data.encoding import encode_baskets
from veilmine.data.sums import MAX_CELLS, KeyQuery, SumQuery
from veilmine.data.tally import BasketTally, TableTally
from veilmine.data.values import codes_of, numbers_in
from veilmine.io.arrow import numbers_of
from veilmine.io.cells import chosen, text_array
from veilmine.io.labels import one_spelling, places_in_any_case
from veilmine.io.readers.objects import texts_of
from veilmine.io.times.scales import Scale
from veilmine.privacy.dp.baskets.queries import WHOLE, scaled_down
from veilmine.privacy.dp.bounded_rows import OwnedRows, are_rising

MOST_KEYS = 1_000
"""Of one person's values, or one basket's items, so many take part: the first as text."""
LEAST_UNITS = 10
"""What fewer units hold is never found, however large the budget."""
_LONGEST_LABEL = 1_000


@dataclass(frozen=True)
class Sought:
    """A column in which to find values other than its `known` ones."""

    name: str
    known: tuple[str, ...]
    text: int
    numbers: int
    """With `text`: how much a new value of that kind weighs beside a unit's others, from 0 to 2."""
    numeric: bool = False
    """Whether two spellings of a number are one value."""
    scale: Scale | None = None


class _NewKeys(KeyQuery[OwnedRows]):
    """Private set union: each unit spreads a vector of length `WHOLE` over its new keys.

    A unit whose keys have the priorities p gives each p times `WHOLE / sqrt(sum(p * p))`, rounded
    down. Keys that are known take no part, so a later round puts all weight on the rarer ones.
    """

    @property
    def norm(self) -> float:
        return float(WHOLE)

    @property
    def least(self) -> int:
        return (LEAST_UNITS - 1) * WHOLE

    def _scored(
        self, texts: pa.Array, priorities: Ints, places: Ints, units: Ints, copies: Ints
    ) -> dict[str, int]:
        """The scores, where unit `units[i]` holds `texts[places[i]]`. A text may repeat."""
        from scipy.sparse import csr_array

        distinct = texts.unique().sort()
        numbers = numbers_of(pc.index_in(texts, distinct)).astype(np.int64)
        ranks = np.zeros(len(distinct), np.int64)
        ranks[numbers] = priorities
        # A row for each unit, with each of its keys once and in order.
        held = np.ones(len(units), np.bool_), (units, numbers[places])
        keys = csr_array(held, shape=(len(copies), len(distinct)))
        if (sizes := np.diff(keys.indptr)).max(initial=0) > self.most_keys:
            keys.data = np.arange(keys.nnz) - np.repeat(keys.indptr[:-1], sizes) < self.most_keys
        scores = (scaled_down(keys @ ranks**2, 1) * copies) @ keys * ranks
        return dict(zip(distinct.to_pylist(), scores.tolist(), strict=True))


@dataclass(frozen=True)
class NewValues(_NewKeys):
    """The values of a table. A key is the column's place in `columns`, a tab, and the value."""

    columns: tuple[Sought, ...]
    by_person: bool

    @property
    def most_keys(self) -> int:
        return MOST_KEYS if self.by_person else len(self.columns)

    def fits(self, rows: OwnedRows) -> bool:
        ranked = all({each.text, each.numbers} <= {0, 1, 2} for each in self.columns)
        plain = not any(each.numeric and each.scale for each in self.columns)
        return ranked and plain and _has_columns(rows, self.columns)

    def scores(self, rows: OwnedRows) -> dict[str, int]:
        parts, start = [], 0
        for at, column in enumerate(self.columns):
            values, places = _column(rows, column.name)
            texts, numbers = texts_of(values), numbers_in(values, column.scale)
            priorities = np.where(np.isnan(numbers), column.text, column.numbers)
            new = (_label_places(values, column.known) == len(column.known)) & (priorities > 0)
            new &= numbers_of(pc.utf8_length(texts)) <= _LONGEST_LABEL
            keys = [
                f"{at}\t{number_text(number) if column.numeric and number == number else text}"
                for text, number in zip(
                    chosen(texts, new).to_pylist(), numbers[new].tolist(), strict=True
                )
            ]
            held = np.append(new, False)[places]
            own = start + np.cumsum(new)[places[held]] - 1
            parts.append((text_array(keys), priorities[new], own, rows.units[held]))
            start += len(keys)
        texts, *others = zip(*parts, strict=True)
        priorities, places, units = map(np.concatenate, others)
        return self._scored(pa.concat_arrays(texts), priorities, places, units, rows.copies)


@dataclass(frozen=True)
class NewItems(_NewKeys):
    """The items of baskets, other than the `known` ones."""

    known: tuple[str, ...]

    @property
    def most_keys(self) -> int:
        return MOST_KEYS

    def fits(self, rows: OwnedRows) -> bool:
        return isinstance(rows.tally, BasketTally)

    def scores(self, rows: OwnedRows) -> dict[str, int]:
        assert isinstance(rows.tally, BasketTally)
        texts, baskets = rows.tally.values, rows.tally.rows
        new = places_in_any_case(texts, self.known) < 0
        new &= numbers_of(pc.utf8_length(texts)) <= _LONGEST_LABEL
        held = new[baskets.items]
        places, units = np.cumsum(new)[baskets.items[held]] - 1, rows.units[baskets.owners[held]]
        ones = np.ones(np.count_nonzero(new), np.int64)
        return self._scored(chosen(texts, new), ones, places, units, rows.copies)


@dataclass(frozen=True)
class CellClasses:
    """The classes of a column's cells: its `labels`, and for other numbers the rising `edges`."""

    name: str
    labels: tuple[str, ...] = ()
    edges: tuple[float, ...] = ()
    scale: Scale | None = None

    @property
    def size(self) -> int:
        return 3 + len(self.labels) + len(self.edges) + (not self.edges)


class ClassCounts(NamedTuple):
    """One column's part of the answer to `CellCounts`."""

    empty: float
    text: float
    """Cells that are neither labels nor numbers."""
    labels: Floats
    numbers: Floats
    """Under, between and from the edges; without edges, whole numbers and then fractions."""

    @property
    def filled(self) -> float:
        return float(self.text + self.labels.sum() + self.numbers.sum())


@dataclass(frozen=True)
class CellCounts(SumQuery[OwnedRows]):
    """The rows in each class of each column. A row is in one class a column."""

    columns: tuple[CellClasses, ...]

    @property
    def norm(self) -> float:
        return math.nextafter(math.sqrt(len(self.columns)), math.inf)

    def fits(self, rows: OwnedRows) -> bool:
        rising = all(are_rising(each.edges) for each in self.columns)
        small = sum(each.size for each in self.columns) <= MAX_CELLS
        return rising and small and _has_columns(rows, self.columns)

    def total(self, rows: OwnedRows) -> Ints:
        parts = []
        for column in self.columns:
            values, places = _column(rows, column.name)
            numbers, labels = numbers_in(values, column.scale), _label_places(values, column.labels)
            ranges = np.searchsorted(column.edges, numbers, "right") if column.edges else None
            classes = 2 + len(column.labels) + (numbers % 1 > 0 if ranges is None else ranges)
            classes[np.isnan(numbers)] = 1
            classes = np.where(labels < len(column.labels), 2 + labels, classes)
            parts.append(np.zeros(column.size, np.int64))
            np.add.at(parts[-1], np.append(classes, 0)[places], rows.tally.weights)
        return np.concatenate(parts)

    def split(self, answer: Floats) -> list[ClassCounts]:
        """Each column's counts."""
        parts = np.split(answer, starts_of([each.size for each in self.columns])[1:-1])
        return [
            ClassCounts(own[0], own[1], *np.split(own[2:], [len(column.labels)]))
            for column, own in zip(self.columns, parts, strict=True)
        ]


@dataclass(frozen=True)
class ListedBaskets(SumQuery[OwnedRows]):
    """The baskets that hold one of the `items`, and those that hold only others. None is both."""

    items: tuple[str, ...]

    @property
    def norm(self) -> float:
        return 1.0

    def fits(self, rows: OwnedRows) -> bool:
        return isinstance(rows.tally, BasketTally)

    def total(self, rows: OwnedRows) -> Ints:
        assert isinstance(rows.tally, BasketTally)
        listed = np.diff(encode_baskets(rows.tally, self.items).starts) > 0
        others = (np.diff(rows.tally.rows.starts) > 0) & ~listed
        return np.array([rows.tally.weights[own].sum() for own in (listed, others)], np.int64)


def distinct_spellings(scores: Mapping[str, float]) -> list[str]:
    """The values that passed, with one spelling for those that differ only in letter case."""
    return [each for each in dict.fromkeys(one_spelling(scores).values()) if each != OTHER]


def _has_columns(rows: OwnedRows, columns: Sequence[Sought | CellClasses]) -> bool:
    names = rows.tally.names if isinstance(rows.tally, TableTally) else ()
    return 0 < len(columns) <= len(names) and all(each.name in names for each in columns)


def _column(rows: OwnedRows, name: str) -> tuple[pa.Array, Ints]:
    """A column's distinct values, and the place among them of each row's; -1 if it is empty."""
    assert isinstance(rows.tally, TableTally)
    at = rows.tally.names.index(name)
    return rows.tally.values[at], rows.tally.places[at].astype(np.int64)


def _label_places(values: pa.Array, labels: tuple[str, ...]) -> Ints:
    """The place of each value among the labels, or else their number."""
    if not labels:
        return np.zeros(len(values), np.int64)
    return np.minimum(codes_of(values, Column("", (*labels, OTHER), closed=True)) - 1, len(labels))
