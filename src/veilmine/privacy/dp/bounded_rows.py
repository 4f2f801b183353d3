"""Contribution bounding: reading at most so many rows a person, or items a basket.

Each cell is coded by the public schema and a fixed rule, never by what other rows hold.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine.data.domain import Column, Domain
from veilmine.data.encoding import encode
from veilmine.data.rows import DenseRows, SparseRows, stacked
from veilmine.data.tally import TableTally, tally_of
from veilmine.io.arrow import Ints, arrow_numbers
from veilmine.io.cells import text_array
from veilmine.io.fixed.baskets import fixed_baskets
from veilmine.io.fixed.tables import fixed_batches
from veilmine.io.fixed.values import id_texts
from veilmine.io.numbers import plain_numbers
from veilmine.io.options import ReadOptions
from veilmine.io.source import TableSource


def table_rows(
    data: Any, options: ReadOptions, domain: Domain, person: str | None, most: int
) -> DenseRows:
    """The coded rows; with a `person` column, only the first `most` of each person."""
    names = [*domain.names, *filter(None, [person])]
    batches = fixed_batches(TableSource(data, replace(options, skip_empty_rows=True)), names)
    parts = [DenseRows(np.empty((len(domain), 0), np.uint16), domain.sizes, np.empty(0, np.int64))]
    for batch in batches if person is None else _first_rows(batches, most):
        parts.append(_encode_batch(batch, domain, options.decimal))
        if sum(map(len, parts[1:])) > len(parts[0]):
            parts = [_collapse_rows(parts)]
    return _collapse_rows(parts)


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


def _first_rows(batches: Iterable[pa.RecordBatch], most: int) -> Iterator[pa.RecordBatch]:
    """The last column names the person. A row that names nobody could be anyone's, so it goes."""
    given: Counter[str] = Counter()
    for batch in batches:
        kept = []
        for row, person in enumerate(id_texts(batch.columns[-1]).to_pylist()):
            if person is not None and given[person] < most:
                given[person] += 1
                kept.append(row)
        yield batch.select(range(batch.num_columns - 1)).take(
            arrow_numbers(np.array(kept, np.int64))
        )


def basket_rows(data: Any, options: ReadOptions, domain: Domain, most: int) -> SparseRows:
    """The baskets' public items; of more than `most`, a random choice.

    The choice is not seeded: one basket more would shift a seeded stream for all later ones.
    """
    none = np.empty(0, np.int64)
    batches = fixed_baskets(TableSource(data, options), domain.names)
    coded = [encode(tally_of(batch), domain) for batch in batches]
    rows = stacked(coded or [SparseRows.of_pairs(none, none, len(domain), none)])
    assert isinstance(rows, SparseRows)
    shuffled: Ints = np.lexsort((np.random.default_rng().random(len(rows.items)), rows.owners))
    kept = shuffled[np.arange(len(shuffled)) - rows.starts[rows.owners] < most]
    return SparseRows.of_pairs(rows.owners[kept], rows.items[kept], rows.width, rows.weights)
