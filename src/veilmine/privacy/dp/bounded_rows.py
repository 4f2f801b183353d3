"""Contribution bounding: reading rows or baskets so that a person weighs at most so many.

Each cell is coded by the public schema and a fixed rule, never by what other rows hold.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime.progress import unobserved
from veilmine.data.domain import Column, Domain
from veilmine.data.encoding import encode
from veilmine.data.rows import DenseRows, SparseRows, stacked
from veilmine.data.tally import BasketTally, TableTally
from veilmine.io.arrow import Ints, numbers_of, starts_of
from veilmine.io.cells import text_array
from veilmine.io.fixed.baskets import fixed_baskets
from veilmine.io.fixed.owned_baskets import owned_baskets
from veilmine.io.fixed.tables import fixed_batches
from veilmine.io.fixed.values import id_texts
from veilmine.io.numbers import plain_numbers
from veilmine.io.options import ReadOptions
from veilmine.io.source import TableSource
from veilmine.privacy.dp.mechanisms import Spending
from veilmine.privacy.dp.noisy_sums import LocalSums

ROW_WEIGHT = 1 << 12
"""What a whole row weighs where rows belong to persons, so that parts of a row are integers."""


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
    return LocalSums(rows, spending, most, 1 if person is None else ROW_WEIGHT)


def table_rows(
    data: Any, options: ReadOptions, domain: Domain, person: str | None, most: int
) -> DenseRows:
    """The coded rows. With a `person` column they weigh as `person_weights` says, and else 1."""
    names = [*domain.names, *filter(None, [person])]
    batches = fixed_batches(TableSource(data, replace(options, skip_empty_rows=True)), names)
    parts = [DenseRows(np.empty((len(domain), 0), np.uint16), domain.sizes, np.empty(0, np.int64))]
    ids = [text_array([])]
    for batch in batches:
        parts.append(_encode_batch(batch.select(range(len(domain))), domain, options.decimal))
        if person is not None:
            ids.append(id_texts(batch.columns[-1]))
        elif sum(map(len, parts[1:])) > len(parts[0]):
            parts = [_collapse_rows(parts)]
    if person is not None:
        rows = stacked(parts).reweighted(person_weights(pa.chunked_array(ids), most))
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


def _encode_batch(batch: pa.RecordBatch, domain: Domain, decimal: str | None) -> DenseRows:
    tally = TableTally.of(batch, np.ones(len(batch), np.int64))
    pairs = zip(tally.values, domain.columns, strict=True)
    values = tuple(_plain(own, column, decimal) for own, column in pairs)
    rows = encode(replace(tally, values=values), domain)
    assert isinstance(rows, DenseRows)
    return rows


def _collapse_rows(parts: list[DenseRows]) -> DenseRows:
    return stacked(parts).project(range(len(parts[0].sizes)))


def _plain(values: pa.Array, column: Column, decimal: str | None) -> pa.Array:
    if not pa.types.is_string(values.type):
        return values
    listed = pc.is_in(values, text_array(column.labels))
    return pc.if_else(listed, values, plain_numbers(values, decimal))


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
    source, public = TableSource(data, options), None if items is None else items.names
    ids, batches = [text_array([])], [pa.nulls(0, pa.list_(pa.string()))]
    if person is None:
        batches += fixed_baskets(source, public)
    else:
        for owners, batch in owned_baskets(source, public, person):
            ids.append(owners)
            batches.append(batch)
    tally = BasketTally.joined([BasketTally.of(b, np.ones(len(b), np.int64)) for b in batches])
    written = tally.values.to_pylist()
    names = sorted(written) if public is None else list(public)
    places = {name: at for at, name in enumerate(names)}
    numbers = np.array([places.get(name, -1) for name in written], np.int64)
    rows = tally.rows.renumbered(numbers, max(len(names), 1))
    if person is None:
        return Baskets(rows, names, rows)
    owners = pa.chunked_array(ids)
    persons = numbers_of(owners.dictionary_encode().combine_chunks().indices, null=-1)[rows.owners]
    ones = np.ones(persons.max(initial=-1) + 1, np.int64)
    units = SparseRows.of_pairs(persons[persons >= 0], rows.items[persons >= 0], rows.width, ones)
    return Baskets(rows.reweighted(person_weights(owners, most)), names, units)
