"""Building Arrow list arrays of baskets from pairs, lists and long tables."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from veilmine.errors import InputError, warn
from veilmine.io.arrow import arrow_numbers, numbers_of
from veilmine.io.cells import clean_column, text_array
from veilmine.io.names import chosen_names, distinct_names
from veilmine.io.options import ReadOptions
from veilmine.io.readers.frames import is_pandas, is_sparse_matrix, sparse_rows
from veilmine.io.readers.objects import canonical_number, item_names

Integers = NDArray[np.integer[Any]]

_BATCH_BASKETS = 1 << 17
PLACE_NAME = r"(?i)^(?:(?:item|product|col|column|c|v|x)[ _]?(?:\d+|\(s\))|items?)$"
"""The name of a column that holds a basket's first item, second item and so on."""


def are_places(names: Sequence[str]) -> bool:
    """Whether columns are named by their place in a basket rather than after an item."""
    counted = ([str(first + place) for place in range(len(names))] for first in (0, 1))
    return list(names) in counted or all(re.match(PLACE_NAME, name) for name in names)


def item_texts(items: pa.Array) -> pa.Array:
    """Items of any type as text, with numbers and booleans spelled as `cell_text` spells them."""
    if pa.types.is_boolean(items.type):
        return text_array(["False", "True"]).take(items.cast(pa.uint8()))
    texts = items.cast(pa.string())
    if not pa.types.is_floating(items.type) and not pa.types.is_decimal(items.type):
        return texts
    coded = texts.dictionary_encode()
    return text_array(list(map(canonical_number, coded.dictionary.to_pylist()))).take(coded.indices)


def from_pairs(
    baskets: Integers, items: Integers, names: pa.Array, count: int
) -> Iterator[pa.ListArray]:
    """`count` baskets from (basket, place in `names`) pairs in any order, repeats included."""
    keys = baskets.astype(np.int64) * len(names) + items.astype(np.int64)
    keys.sort()
    keys = keys[np.diff(keys, prepend=-1) != 0]
    starts = np.searchsorted(keys, np.arange(count + 1) * len(names))
    for first in range(0, count, _BATCH_BASKETS):
        offsets = starts[first : first + _BATCH_BASKETS + 1]
        codes = keys[offsets[0] : offsets[-1]] % max(1, len(names))
        yield pa.ListArray.from_arrays(
            arrow_numbers((offsets - offsets[0]).astype(np.int32)), names.take(arrow_numbers(codes))
        )


def from_holders(
    holders: Sequence[Integers], names: Sequence[str], count: int
) -> Iterator[pa.ListArray]:
    """`count` baskets from the numbers of the baskets that hold each item."""
    items = np.repeat(np.arange(len(names)), [len(baskets) for baskets in holders])
    return from_pairs(np.concatenate(holders), items, text_array(names), count)


def from_items(baskets: Integers, items: pa.Array, count: int, missing: Sequence[str]) -> pa.Array:
    """`count` baskets from items as they were written, and the basket that each belongs to."""
    written = item_texts(items).dictionary_encode()
    cleaned = clean_column(written.dictionary, missing).dictionary_encode()
    codes = cleaned.indices.take(written.indices)
    kept = numbers_of(pc.indices_nonzero(codes.is_valid()))
    parts = list(
        from_pairs(baskets[kept], numbers_of(codes.drop_null()), cleaned.dictionary, count)
    )
    return pa.concat_arrays(parts) if parts else pa.nulls(0, pa.list_(pa.string()))


def from_list_array(lists: pa.Array, missing: Sequence[str]) -> pa.Array:
    if pa.types.is_nested(lists.type.value_type):
        raise InputError("The items of a basket must be single values, not lists or objects.")
    owners = np.repeat(np.arange(len(lists)), numbers_of(pc.list_value_length(lists)))
    try:
        return from_items(owners, lists.flatten(), len(lists), missing)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise InputError(f"Items of type {lists.type.value_type} are not text.") from None


def from_lists(baskets: Sequence[Iterable[Any]], missing: Sequence[str]) -> pa.Array:
    """Baskets from Python collections; items that are not text are named by their text."""
    lists = list(map(item_names, baskets))
    owners = np.repeat(np.arange(len(lists)), [len(basket) for basket in lists])
    return from_items(owners, text_array(list(chain.from_iterable(lists))), len(lists), missing)


def from_long_table(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.ListArray]:
    """Baskets in order of first appearance, from clean batches of (basket, item).

    A basket's last row may come at any time, so all pairs are held, as integer codes.
    """
    ids, items, orphans = [], [], 0
    for batch in batches:
        orphans += batch.column(0).null_count
        batch = batch.filter(batch.column(0).is_valid())
        ids.append(item_texts(batch.column(0)).dictionary_encode())
        items.append(item_texts(batch.column(1)).dictionary_encode())
    if orphans:
        warn(f"Left out {orphans} row{'s' * (orphans > 1)} with an empty `--basket-id`.")
    basket, item = (pa.chunked_array(each).combine_chunks() for each in (ids, items))
    del ids, items
    owners = numbers_of(basket.indices.filter(item.is_valid()))
    yield from from_pairs(
        owners, numbers_of(item.indices.drop_null()), item.dictionary, len(basket.dictionary)
    )


def is_one_hot_frame(data: Any) -> bool:
    """Whether `data` is a SciPy matrix, or a pandas frame with cells, all boolean or sparse."""
    return is_sparse_matrix(data) or bool(
        is_pandas(data) and data.size and all(k == "bool" or _is_sparse(k) for k in data.dtypes)
    )


def _is_sparse(kind: Any) -> bool:
    """Whether a dtype is sparse numbers that store the items rather than their absence."""
    gap = str(getattr(kind, "fill_value", None))
    return kind.kind in "biuf" and gap in ("False", "0", "0.0", "nan")


def _from_sparse_matrix(rows: Any, options: ReadOptions) -> Iterator[pa.ListArray]:
    """The items are c1, c2, ..., as the columns of a NumPy array are."""
    places = {name: at for at, name in enumerate(distinct_names([None] * rows.shape[1]))}
    names = chosen_names(list(places), options)
    cells = rows[:, [places[name] for name in names]].tocoo()
    held = np.nan_to_num(cells.data) != 0
    return from_pairs(cells.row[held], cells.col[held], text_array(names), rows.shape[0])


def from_one_hot_frame(frame: Any, options: ReadOptions) -> Iterator[pa.ListArray]:
    """Baskets from a boolean or sparse frame, a column at a time so that it is never dense."""
    if is_sparse_matrix(frame):
        yield from _from_sparse_matrix(sparse_rows(frame), options)
        return
    columns = (column.array for _, column in frame.items())
    by_name = dict(zip(distinct_names(frame.columns), columns, strict=True))
    names = chosen_names(list(by_name), options)
    holders = [
        column.sp_index.indices[np.nan_to_num(column.sp_values) != 0]
        if _is_sparse(column.dtype)
        else np.flatnonzero(column)
        for column in map(by_name.__getitem__, names)
    ]
    yield from from_holders(holders, names, len(frame))
