"""Contribution bounding: reading rows or baskets so that a person weighs at most so many.

Each cell is coded by the public schema and a fixed rule, never by what other rows hold.

Why `--row-weight` keeps the bound. It multiplies what a row would weigh anyway by a share from 0 to
1: the row's own cell over the schema's maximum, clipped. Rounding cannot pass the whole number that
was multiplied. So no row or person weighs more than without it, and none affects another's weight.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Ints, starts_of
from veilmine._runtime.progress import unobserved
from veilmine.data.declared import declare
from veilmine.data.domain import Domain
from veilmine.data.encoding import encode, encode_baskets
from veilmine.data.rows import DenseRows, Rows, SparseRows, stacked
from veilmine.data.schema.cells import respelled
from veilmine.data.schema.document import read_schema
from veilmine.data.schema.domain import with_missing
from veilmine.data.sums import Bounded, Source, View
from veilmine.data.tally import BasketTally, TableTally
from veilmine.errors import InputError
from veilmine.io.arrow import numbers_of
from veilmine.io.cells import text_array
from veilmine.io.layout.reader import Reader
from veilmine.io.names import find_name
from veilmine.io.options import ReadOptions
from veilmine.io.source import TableSource
from veilmine.privacy.dp.mechanisms import Spending
from veilmine.privacy.dp.noisy_sums import LocalSums

MAX_ROWS = 10**6
ROW_WEIGHT = 1 << 12
"""What a whole row weighs where rows belong to persons, so that parts of a row are integers."""
_WEIGHT_STEPS = 1 << 6
"""How much finer those parts are under `--row-weight`, where most rows are far below the bound."""


@dataclass(frozen=True, eq=False)
class CodedRows(View[Source, Rows]):
    """A source's rows or baskets in a public `domain`, with each person bounded to `max_rows`."""

    domain: Domain
    schema: dict[str, Any] | None
    max_rows: int

    def needs(self) -> Sequence[str]:
        return () if self.domain.baskets else self.domain.names

    def fits(self, units: Source) -> bool:
        most = 1 if units.person is None else MAX_ROWS
        return 1 <= self.max_rows <= most and max(self.domain.sizes, default=0) < 1 << 16

    def apply(self, units: Source) -> Bounded[Rows]:
        options, person = with_missing(replace(units.options, schema=self.schema)), units.person
        read = (
            units.data,
            options,
            self.domain,
            person,
            min(self.max_rows, units.max_rows or MAX_ROWS),
        )
        rows = basket_rows(*read).rows if self.domain.baskets else table_rows(*read)
        return Bounded(rows, self.max_rows, row_unit(options, person))


def table_sums(
    data: Any,
    options: ReadOptions,
    domain: Domain,
    person: str | None,
    most: int,
    spending: Spending,
) -> LocalSums[DenseRows]:
    """The rows of a table, read without a word, behind the noise that their bound calls for."""
    with unobserved():
        rows = table_rows(data, options, domain, person, most)
    return LocalSums(rows, spending, most, row_unit(options, person))


def row_unit(options: ReadOptions, person: str | None) -> int:
    """What a whole row, or one of the greatest weight, weighs in `table_rows`."""
    if options.row_weight is not None:
        return ROW_WEIGHT * _WEIGHT_STEPS
    return 1 if person is None else ROW_WEIGHT


def weight_bound(options: ReadOptions) -> float | None:
    """The schema's maximum for the column of `--row-weight`; None without that option."""
    if options.row_weight is None:
        return None
    field = (
        None if options.schema is None else read_schema(options.schema).field(options.row_weight)
    )
    if field is None or field.maximum is None or not 0 < field.maximum < np.inf:
        raise InputError(
            f"With `--epsilon`, the `--row-weight {options.row_weight!r}` needs a public bound. "
            "Give "
            'its field in `--schema` a "maximum" above 0; a greater weight counts as that.'
        )
    return field.maximum


def table_rows(
    data: Any, options: ReadOptions, domain: Domain, person: str | None, most: int
) -> DenseRows:
    """The coded rows. With a `person` column they weigh as `person_weights` says, and else 1.

    Under `--row-weight` they keep a share of that, in the finer `row_unit`.
    """
    bound, unit = weight_bound(options), row_unit(options, person)
    weight = [] if options.row_weight is None else [options.row_weight]
    if any(find_name(name, [*domain.names, *filter(None, [person])]) for name in weight):
        raise InputError(f"The `--row-weight {weight[0]!r}` cannot also be mined or name persons.")
    reader = declare(data, replace(options, columns=domain.names, drop=(), baskets=False), person)
    parts = [DenseRows(np.empty((len(domain), 0), np.uint16), domain.sizes, np.empty(0, np.int64))]
    ids, shares = [text_array([])], [np.empty(0)]
    schema = None if options.schema is None else read_schema(options.schema)
    for batch in reader.read(reader.layout):
        cells = batch.rows.rename_columns(domain.names)
        cells = cells if schema is None else respelled(cells, schema)
        coded = encode(TableTally.of(cells, np.ones(len(cells), np.int64)), domain)
        assert isinstance(coded, DenseRows)
        parts.append(coded)
        if bound is not None and batch.weights is not None:
            shares.append(np.nan_to_num(batch.weights).clip(0, bound) / bound)
            if person is None:
                parts[-1] = parts[-1].reweighted(np.rint(shares.pop() * unit).astype(np.int64))
        if person is not None:
            ids.append(batch.persons)
        elif sum(map(len, parts[1:])) > len(parts[0]):
            parts = [_collapse_rows(parts)]
    if person is not None:
        weights = person_weights(pa.chunked_array(ids), most)
        if bound is not None:
            weights = np.rint(weights * _WEIGHT_STEPS * np.concatenate(shares)).astype(np.int64)
        rows = stacked(parts).reweighted(weights)
        return rows.project(range(len(domain)))
    return _collapse_rows(parts)


def person_weights(ids: pa.ChunkedArray, most: int) -> Ints:
    """Each row's weight: `ROW_WEIGHT`, or an equal part of `most` rows if its person has more.

    A person's weights depend on that person's rows alone. Keeping the first rows instead would
    favour early years. A row that names nobody could be anyone's, so it weighs nothing.
    """
    persons = numbers_of(ids.dictionary_encode().combine_chunks().indices, null=-1) + 1
    sizes, order = np.bincount(persons), np.argsort(persons, stable=True)
    ranks = np.empty(len(persons), np.int64)
    ranks[order] = np.arange(len(persons)) - starts_of(sizes)[persons[order]]
    whole, rest = np.divmod(np.minimum(sizes, most)[persons] * ROW_WEIGHT, sizes[persons])
    weights: Ints = (whole + (ranks < rest)) * (persons > 0)
    return weights


def _collapse_rows(parts: list[DenseRows]) -> DenseRows:
    return stacked(parts).project(range(len(parts[0].sizes)))


class Baskets(NamedTuple):
    """Weighted baskets whose items are places in `names`, and each unit's items as one row."""

    rows: SparseRows
    names: list[str]
    units: SparseRows


def basket_rows(
    data: Any, options: ReadOptions, items: Domain | None, person: str | None = None, most: int = 1
) -> Baskets:
    """Whole baskets of the public `items`, or else of all items, in the order of their names.

    With a `person` column they weigh as `person_weights` says, and else 1.
    """
    source = TableSource(data, replace(options, skip_empty_rows=True))
    public = None if items is None else items.names
    reader = Reader(source, baskets=True, person=person, items=public)
    ids, batches = [text_array([])], [pa.nulls(0, pa.list_(pa.string()))]
    for batch in reader.read(reader.layout):
        batches.append(batch.rows)
        ids += [] if person is None else [batch.persons]
    tally = BasketTally.joined([BasketTally.of(b, np.ones(len(b), np.int64)) for b in batches])
    names = sorted(tally.values.to_pylist()) if public is None else list(public)
    rows = encode_baskets(tally, names)
    if person is None:
        return Baskets(rows, names, rows)
    owners = pa.chunked_array(ids)
    persons = numbers_of(owners.dictionary_encode().combine_chunks().indices, null=-1)[rows.owners]
    ones = np.ones(persons.max(initial=-1) + 1, np.int64)
    units = SparseRows.of_pairs(persons[persons >= 0], rows.items[persons >= 0], rows.width, ones)
    return Baskets(rows.reweighted(person_weights(owners, most)), names, units)
