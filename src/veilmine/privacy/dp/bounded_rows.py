"""Contribution bounding: reading rows or baskets so that a person weighs at most so many.

Why `--row-weight` keeps the bound. It multiplies what a row would weigh anyway by a share from 0 to
1: the row's own cell over the schema's maximum, clipped. Rounding cannot pass the whole number that
was multiplied. So no row or person weighs more than without it, and none affects another's weight.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Ints, starts_of
from veilmine.data.domain import MAX_COLUMNS, OTHER, Domain
from veilmine.data.encoding import encode
from veilmine.data.rows import DenseRows, Rows
from veilmine.data.schema.cells import respelled
from veilmine.data.schema.document import read_schema
from veilmine.data.sums import MAX_CELLS, Bounded, Source, View
from veilmine.data.tally import TableTally, Tally, joined, reweighted, tally_of
from veilmine.density.fitted_baskets import picked
from veilmine.errors import InputError
from veilmine.guarantee.options import MAX_ROWS
from veilmine.io.arrow import numbers_of
from veilmine.io.cells import text_array
from veilmine.io.layout.reader import Batch
from veilmine.io.options import ReadOptions
from veilmine.privacy.dp.baskets.holdings import OwnedBaskets

ROW_WEIGHT = 1 << 12
"""What a whole row weighs where rows belong to persons, so that parts of a row are integers."""
_WEIGHT_STEPS = 1 << 6
"""How much finer those parts are under `--row-weight`, where most rows are far below the bound."""


@dataclass(frozen=True, eq=False)
class OwnedRows:
    """Rows or baskets as they were read, with their bounded weights and the unit of each."""

    tally: Tally
    units: Ints
    copies: Ints
    """For each unit, how many equal ones it stands for."""
    person_weight: int | None = None
    """The most that a unit weighs, if units are persons."""


@dataclass(frozen=True, eq=False)
class Coded(View[OwnedRows, Rows]):
    """Each cell as its code in a public `domain`."""

    domain: Domain

    def fits(self, units: OwnedRows) -> bool:
        domain, tally = self.domain, units.tally
        if not isinstance(tally, TableTally):
            return domain.baskets and 0 < len(domain) <= MAX_CELLS
        known = not domain.baskets and {*domain.names} <= {*tally.names}
        # Without a code for other values, the first row to have one would raise an error.
        sound = all(
            (OTHER in each.categories or not (each.closed or each.pooled))
            and are_rising(each.bins.edges if each.bins else ())
            for each in domain.columns
        )
        return known and sound and 0 < len(domain) <= MAX_COLUMNS and max(domain.sizes) < 1 << 16

    def apply(self, units: OwnedRows) -> Rows:
        rows = encode(units.tally, self.domain)
        if isinstance(rows, DenseRows):
            return rows.project(range(len(self.domain)))
        if units.person_weight is None:
            return rows
        order = np.argsort(units.units, stable=True)
        starts, items = (own := picked(rows, order)).starts, own.items
        weights, persons = rows.weights[order], units.units[order]
        return OwnedBaskets(starts, items, rows.width, weights, persons, units.person_weight)


def are_rising(edges: Sequence[float]) -> bool:
    """Whether edges may be searched. Out of order, one row could move the bin of the next."""
    return bool(np.all(np.diff([-np.inf, *edges]) > 0))


def bounded_cells(
    batches: Iterable[Batch],
    options: ReadOptions,
    source: Source,
    max_rows: int,
    names: Sequence[str],
) -> Bounded[OwnedRows]:
    """The cells of batches, under a table's `names`. A row weighs 1, or as `person_weights` says.

    Under `--row-weight` it keeps a share of that, in finer parts.
    """
    by_person = source.person is not None
    schema = read_schema(None if options.baskets else options.schema)
    bound, parts = weight_bound(options), list[Tally]()
    ids, shares = [text_array([])], [np.empty(0)]
    for batch in batches:
        rows = batch.rows.rename_columns(list(names)) if names else batch.rows
        parts.append(tally_of(respelled(rows, schema)))
        ids += [batch.persons] * by_person
        if bound is not None and batch.weights is not None:
            shares.append(np.nan_to_num(batch.weights).clip(0, bound) / bound)
        elif not by_person and sum(each.cells for each in parts[1:]) > parts[0].cells:
            parts = [joined(parts).collapsed()]
    tally = joined(parts or [_no_rows(names)])
    if not by_person and bound is None:
        tally = tally.collapsed()
        return Bounded(OwnedRows(tally, np.arange(len(tally.weights)), tally.weights))
    units, weights = np.arange(len(tally.weights)), np.full(len(tally.weights), ROW_WEIGHT)
    if by_person:
        coded = pa.chunked_array(ids).dictionary_encode().combine_chunks()
        units = numbers_of(coded.indices, null=-1).astype(np.int64)
        weights = person_weights(units, min(max_rows, source.max_rows or MAX_ROWS))
    if bound is not None:
        weights = np.rint(weights * _WEIGHT_STEPS * np.concatenate(shares)).astype(np.int64)
    row_weight = ROW_WEIGHT * (1 if bound is None else _WEIGHT_STEPS)
    units, copies = units[weights > 0], np.ones(len(units), np.int64)
    most = max_rows * row_weight if by_person else None
    cells = OwnedRows(reweighted(tally, weights).pruned(), units, copies, most)
    return Bounded(cells, max_rows, row_weight)


def _no_rows(names: Sequence[str]) -> Tally:
    if not names:
        return tally_of(pa.nulls(0, pa.list_(pa.string())))
    return tally_of(pa.RecordBatch.from_arrays([text_array([])] * len(names), names=names))


def weight_bound(options: ReadOptions) -> float | None:
    """The schema's maximum for the column of `--row-weight`; None without that option."""
    if options.row_weight is None:
        return None
    field = read_schema(options.schema).field(options.row_weight)
    if field is None or field.maximum is None or not 0 < field.maximum < np.inf:
        raise InputError(
            f"With `--epsilon`, the `--row-weight {options.row_weight!r}` needs a public bound. "
            'Give its field in `--schema` a "maximum" above 0; a greater weight counts as that.'
        )
    return field.maximum


def person_weights(numbers: Ints, most: int) -> Ints:
    """Each row's weight: `ROW_WEIGHT`, or an equal part of `most` rows if its person has more.

    A person's weights depend on that person's rows alone. Keeping the first rows instead would
    favour early years. A row of nobody, numbered -1, could be anyone's, so it weighs nothing.
    """
    persons = numbers + 1
    sizes, order = np.bincount(persons), np.argsort(persons, stable=True)
    ranks = np.empty(len(persons), np.int64)
    ranks[order] = np.arange(len(persons)) - starts_of(sizes)[persons[order]]
    whole, rest = np.divmod(np.minimum(sizes, most)[persons] * ROW_WEIGHT, sizes[persons])
    weights: Ints = (whole + (ranks < rest)) * (persons > 0)
    return weights
