"""Reading a table or baskets together with the column of `--row-weight`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime.arrays import Floats
from veilmine.errors import InputError, as_written, held_warnings
from veilmine.io.arrow import arrow_numbers, flags_of, numbers_of
from veilmine.io.inference.matrices import ColumnBaskets
from veilmine.io.inference.tables import locate_row, read_table, read_text
from veilmine.io.locations.paths import first_element, is_stream, paths_of
from veilmine.io.names import find_name, match_name, name_key
from veilmine.io.numbers import parse_numbers
from veilmine.io.options import ReadOptions
from veilmine.io.readers import basket_arrays as arrays
from veilmine.io.readers.files import TableFile
from veilmine.io.source import TableSource

_LARGEST = 1e100
"""Within this and its inverse, the squares of weights are still numbers."""


@dataclass(frozen=True, eq=False)
class WeightedBatch:
    """Rows or baskets, and the positive weight that each has in `column`."""

    rows: pa.RecordBatch | pa.ListArray
    column: str
    weights: Floats

    def __len__(self) -> int:
        return len(self.weights)

    def slice(self, start: int, size: int) -> "WeightedBatch":
        rows, weights = self.rows.slice(start, size), self.weights[start : start + size]
        return WeightedBatch(rows, self.column, weights)

    def as_table(self) -> pa.RecordBatch:
        """The batch with its weights as a column again."""
        rows = self.rows
        if not isinstance(rows, pa.RecordBatch):
            rows = pa.RecordBatch.from_arrays([rows], names=[f"items by {self.column}"])
        return rows.append_column(self.column, arrow_numbers(self.weights))


def with_weight_column(options: ReadOptions) -> ReadOptions:
    """The options with the weights among the columns that are read, whatever else is chosen."""
    if (column := options.row_weight) is None:
        return options
    columns = options.columns
    if columns and not find_name(column, columns):
        columns = (*columns, column)
    drop = [name for name in options.drop if name_key(name) != name_key(column)]
    return replace(options, columns=columns, drop=drop)


def read_weighted(data: Any, options: ReadOptions) -> Iterator[WeightedBatch]:
    """Batches without the column of weights, and without the rows that weigh nothing."""
    column = options.row_weight
    assert column is not None
    try:
        unweighted = replace(options, drop=(*options.drop, column))
        baskets = TableSource(data, unweighted).holds_baskets()
        if baskets and options.item is None and _holds_bare_lists(data):
            raise InputError("Lists of items have no column for `--row-weight`. Give a frame.")
        if options.basket_id is not None and options.item is not None:
            batches = _read_long(data, options, options.basket_id, options.item, column)
        else:
            batches = _read_rows(data, with_weight_column(options), column, baskets=baskets)
        for batch in batches:
            if not batch.weights.all():
                kept = np.flatnonzero(batch.weights)
                rows = batch.rows.take(arrow_numbers(kept))
                batch = WeightedBatch(rows, batch.column, batch.weights[kept])
            if len(batch):
                yield batch
    except InputError as error:
        for option in ("`--columns`", "`--drop`"):
            error.args = (
                as_written(error).replace(
                    f"{column!r} in {option}", f"{column!r} in `--row-weight`"
                ),
            )
        raise


def _holds_bare_lists(data: Any) -> bool:
    if not TableSource(data).is_collection:
        return False
    return not isinstance(data, Mapping) and isinstance(first_element(data), list | tuple | set)


def _read_rows(
    data: Any, options: ReadOptions, column: str, *, baskets: bool = False
) -> Iterator[WeightedBatch]:
    before = 0
    columns = ColumnBaskets(options.missing)
    for batch in (
        TableSource(data, options).batches(read_text) if baskets else read_table(data, options)
    ):
        name = match_name(column, batch.schema.names, option="`--row-weight`")
        weights = _parse_weights(batch[name])
        if len(bad := np.flatnonzero(np.isnan(weights))):
            cell = batch[name][int(bad[0])].as_py()
            raise _bad_weight(_locate(data, options, name, before + int(bad[0])), name, cell)
        before += len(batch)
        rows = batch.drop_columns([name])
        if not rows.num_columns:
            raise InputError(f"No column is left to read besides the `--row-weight`, {name!r}.")
        yield WeightedBatch(_baskets_of(rows, columns, options) if baskets else rows, name, weights)


def _baskets_of(batch: pa.RecordBatch, columns: ColumnBaskets, options: ReadOptions) -> pa.Array:
    cells = batch.column(0)
    if list(map(name_key, batch.schema.names)) == ["items"] and not pa.types.is_nested(cells.type):
        lists = pc.split_pattern(cells.cast(pa.string()), ",")
        return arrays.from_list_array(lists, options.missing)
    return columns.read(batch)


def _read_long(
    data: Any, options: ReadOptions, basket_id: str, item: str, column: str
) -> Iterator[WeightedBatch]:
    """Baskets from one item a row. All the rows of a basket state its weight."""
    if len({name_key(name) for name in (basket_id, item, column)}) < 3:
        raise InputError("`--basket-id`, `--item` and `--row-weight` must name different columns.")
    pair = (basket_id, item)
    options = replace(options, columns=(*pair, column), drop=(), categorical=pair)
    parts = list(_read_rows(data, options, column))
    ids = pa.concat_arrays([part.rows.column(0).cast(pa.string()) for part in parts])
    named = np.flatnonzero(flags_of(ids.is_valid()))
    owners = numbers_of(ids.drop_null().dictionary_encode().indices)
    stated = np.concatenate([part.weights for part in parts])[named]
    weights = stated[np.unique(owners, return_index=True)[1]]
    if len(odd := np.flatnonzero(stated != weights[owners])):
        raise InputError(
            f"Basket {ids[int(named[odd[0]])].as_py()!r:.60} has both {weights[owners[odd[0]]]:g} "
            f"and {stated[odd[0]]:g} in {column!r}. With `--row-weight`, all its rows need the "
            "same."
        )
    start = 0
    for baskets in arrays.from_long_table(part.rows for part in parts):
        yield WeightedBatch(baskets, parts[0].column, weights[start : start + len(baskets)])
        start += len(baskets)


def _parse_weights(cells: pa.Array) -> Floats:
    """Each cell as a weight, or NaN."""
    if pa.types.is_nested(cells.type):
        return np.full(len(cells), np.nan)
    if not pa.types.is_dictionary(cells.type):
        cells = cells.cast(pa.string()).dictionary_encode()
    numbers = np.append(parse_numbers(cells.dictionary.cast(pa.string())), np.nan)
    usable = (numbers == 0) | ((numbers >= 1 / _LARGEST) & (numbers <= _LARGEST))
    places = numbers_of(cells.indices.cast(pa.int32()), null=-1)
    weights: Floats = np.where(usable, numbers, np.nan)[places]
    return weights


def _locate(data: Any, options: ReadOptions, column: str, row: int) -> str:
    """The file and line of the first bad weight, for which files are read again."""
    paths = [data.path] if isinstance(data, TableFile) else paths_of(data) or []
    with held_warnings():
        for path in () if any(map(is_stream, paths)) else paths:
            before = 0
            for batch in TableSource(path, options).batches(read_text):
                cells = batch[match_name(column, batch.schema.names)]
                if len(bad := np.flatnonzero(np.isnan(_parse_weights(cells)))):
                    return locate_row(path, options, before + int(bad[0]))
                before += len(batch)
    return f"Row {row + 1}"


def _bad_weight(place: str, column: str, cell: object) -> InputError:
    found = "empty" if cell is None else f"{str(cell)[:60]!r}"
    hint = " For blank rows, add `--skip-empty-rows`." * (cell is None)
    return InputError(
        f"{place}: the `--row-weight {column!r}` is {found}. A weight is 0, which leaves its row "
        f"out, or a positive number from {1 / _LARGEST:g} to {_LARGEST:g}.{hint}"
    )
