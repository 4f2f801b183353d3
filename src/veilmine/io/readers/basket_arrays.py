"""Building Arrow list arrays of baskets from pairs and from one-hot frames."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from veilmine._runtime.arrays import Ints, starts_of
from veilmine.io.arrow import arrow_numbers, numbers_of
from veilmine.io.cells import as_dictionary, by_row, clean_column, matches, text_array
from veilmine.io.lists import list_owners
from veilmine.io.names import ColumnPicker
from veilmine.io.readers.frames import IN_MEMORY, is_pandas, is_sparse_matrix, sparse_rows
from veilmine.io.readers.objects import texts_of

Integers = NDArray[np.integer[Any]]

_BATCH_BASKETS = 1 << 17
_NO_BASKETS = pa.nulls(0, pa.list_(pa.string()))


def from_pairs(baskets: Integers, items: Integers, names: pa.Array, count: int) -> pa.ListArray:
    """The baskets of `in_batches` as one array."""
    parts = list(in_batches(baskets, items, names, count))
    return parts[0] if len(parts) == 1 else pa.concat_arrays([_NO_BASKETS, *parts])


def in_batches(
    baskets: Integers, items: Integers, names: pa.Array, count: int
) -> Iterator[pa.ListArray]:
    """`count` baskets from (basket, place in `names`) pairs in any order, repeats included."""
    keys = baskets.astype(np.int64) * len(names) + items.astype(np.int64)
    keys.sort(kind="stable")  # Several times as fast where the baskets come in order.
    keys = keys[np.diff(keys, prepend=-1) != 0]
    owners, places = np.divmod(keys, max(1, len(names)))
    starts = starts_of(np.bincount(owners, minlength=count))
    for first in range(0, count, _BATCH_BASKETS):
        offsets = starts[first : first + _BATCH_BASKETS + 1]
        codes = places[offsets[0] : offsets[-1]]
        yield pa.ListArray.from_arrays(
            arrow_numbers((offsets - offsets[0]).astype(np.int32)), names.take(arrow_numbers(codes))
        )


def from_items(baskets: Integers, items: pa.Array, count: int, missing: Sequence[str]) -> pa.Array:
    """`count` baskets from items as they were written, and the basket that each belongs to."""
    codes, names = coded(items, missing)
    return from_pairs(baskets[codes >= 0], codes[codes >= 0], names, count)


def coded(
    written: pa.Array, missing: Sequence[str], absent: str | None = None
) -> tuple[Ints, pa.Array]:
    """Each cell's place among the distinct, cleaned texts, and those; -1 if empty or `absent`."""
    written = as_dictionary(written)
    cleaned = clean_column(texts_of(written.dictionary), missing).dictionary_encode()
    codes = numbers_of(cleaned.indices, null=-1)
    if absent is not None:
        codes = np.where(matches(cleaned.dictionary.take(cleaned.indices), absent), -1, codes)
    return by_row(written, codes, -1), cleaned.dictionary


def is_one_hot_frame(data: Any) -> bool:
    """Whether `data` is a SciPy matrix, or a pandas frame with cells, all boolean or sparse."""
    return is_sparse_matrix(data) or bool(
        is_pandas(data) and data.size and all(k == "bool" or _is_sparse(k) for k in data.dtypes)
    )


def _is_sparse(kind: Any) -> bool:
    """Whether a dtype is sparse numbers that store the items rather than their absence."""
    gap = str(getattr(kind, "fill_value", None))
    return kind.kind in "biuf" and gap in ("False", "0", "0.0", "nan")


def _from_sparse_matrix(rows: Any, picker: ColumnPicker) -> Iterator[pa.ListArray]:
    """Baskets whose items are c1, c2, ..., as the columns of a NumPy array are."""
    picked = picker.pick_from([None] * rows.shape[1], range(rows.shape[1]), IN_MEMORY)
    names, cells = list(picked), rows[:, list(picked.values())].tocoo()
    held = np.nan_to_num(cells.data) != 0
    return in_batches(cells.row[held], cells.col[held], text_array(names), rows.shape[0])


def from_one_hot_frame(frame: Any, picker: ColumnPicker) -> Iterator[pa.ListArray]:
    """Baskets from a boolean or sparse frame, a column at a time so that it is never dense."""
    if is_sparse_matrix(frame):
        yield from _from_sparse_matrix(sparse_rows(frame), picker)
        return
    picked = picker.pick_from(frame.columns, (each.array for _, each in frame.items()), IN_MEMORY)
    holders = [
        column.sp_index.indices[np.nan_to_num(column.sp_values) != 0]
        if _is_sparse(column.dtype)
        else np.flatnonzero(column)
        for column in picked.values()
    ]
    items = np.repeat(np.arange(len(picked)), [len(baskets) for baskets in holders])
    yield from in_batches(np.concatenate(holders), items, text_array(list(picked)), len(frame))


def with_item(baskets: pa.ListArray, prefix: str, values: pa.Array) -> pa.ListArray:
    """Each basket with one more item: the `prefix` and its own value, unless that is null."""
    parts = text_array([prefix, ""])
    added = pc.binary_join_element_wise(parts[0], values.cast(pa.string()), parts[1])
    owners = np.append(list_owners(baskets), np.arange(len(baskets)))
    return from_items(owners, pa.concat_arrays([baskets.flatten(), added]), len(baskets), ())
