"""Building arrays of baskets from lists, wide batches and long tables."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from veilmine.errors import InputError, warn
from veilmine.io.arrow import arrow_numbers, numbers_of
from veilmine.io.cells import clean_column, is_list, text_array
from veilmine.io.readers.frames import cell_text, is_collection

Integers = NDArray[np.integer[Any]]

PRESENT = ("1", "1.0", "true", "True", "TRUE")
ABSENT = ("0", "0.0", "false", "False", "FALSE")
_BATCH_BASKETS = 1 << 17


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
    written = _as_text(items).dictionary_encode()
    cleaned = clean_column(written.dictionary, missing).dictionary_encode()
    codes = cleaned.indices.take(written.indices)
    kept = numbers_of(pc.indices_nonzero(codes.is_valid()))
    parts = list(
        from_pairs(baskets[kept], numbers_of(codes.drop_null()), cleaned.dictionary, count)
    )
    return pa.concat_arrays(parts) if parts else pa.nulls(0, pa.list_(pa.string()))


def from_list_array(lists: pa.Array, missing: Sequence[str]) -> pa.Array:
    lists = lists.cast(pa.large_list(lists.type.value_type))
    if pa.types.is_nested(lists.type.value_type):
        raise InputError("The items of a basket must be single values, not lists or objects.")
    return from_items(
        numbers_of(pc.list_parent_indices(lists)), lists.flatten(), len(lists), missing
    )


def from_lists(baskets: Sequence[Iterable[Any]], missing: Sequence[str]) -> pa.Array:
    """Baskets from Python collections; items that are not text are named by their text."""
    lists = []
    for basket in baskets:
        if not is_collection(basket):
            raise InputError(f"Each basket must be a list, set or tuple, not {basket!r:.60}.")
        texts = list(map(cell_text, basket))
        # The order of a set of strings changes from run to run.
        lists.append(sorted(texts) if isinstance(basket, set | frozenset) else texts)
    owners = np.repeat(np.arange(len(lists)), [len(basket) for basket in lists])
    return from_items(owners, text_array(list(chain.from_iterable(lists))), len(lists), missing)


def from_wide_batch(batch: pa.RecordBatch, missing: Sequence[str]) -> pa.Array:
    """A basket a row: from its one list, its one-hot columns, or else the names in its cells."""
    nested = [column for column in batch.columns if pa.types.is_nested(column.type)]
    if len(nested) == 1 and is_list(nested[0].type):
        return from_list_array(nested[0], missing)
    if nested:
        raise InputError("Several columns could hold the baskets. Choose one with --columns.")
    flags = [_flags(column) for column in batch.columns]
    other = [name for name, flag in zip(batch.schema.names, flags, strict=True) if flag is None]
    if not other:
        holders = [numbers_of(pc.indices_nonzero(flag)) for flag in flags]
        return pa.concat_arrays(list(from_holders(holders, batch.schema.names, len(batch))))
    if any(flag is not None and flag.true_count and flag.false_count for flag in flags):
        raise InputError(
            f"Column {other[0]!r} is not one-hot like the others: it holds values besides 0 and 1, "
            "or True and False. Leave it out with --drop."
        )
    cells = pa.concat_arrays([_as_text(column) for column in batch.columns])
    return from_items(np.tile(np.arange(len(batch)), batch.num_columns), cells, len(batch), missing)


def from_long_table(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.ListArray]:
    """Baskets in order of first appearance, from clean batches of (basket, item).

    A basket's last row may come at any time, so all pairs are held, as integer codes.
    """
    ids, items, orphans = [], [], 0
    for batch in batches:
        orphans += batch.column(0).null_count
        batch = batch.filter(batch.column(0).is_valid())
        ids.append(_as_text(batch.column(0)).dictionary_encode())
        items.append(_as_text(batch.column(1)).dictionary_encode())
    if orphans:
        warn(f"Left out {orphans} row{'s' * (orphans > 1)} with an empty --basket-id.")
    basket, item = (pa.chunked_array(each).combine_chunks() for each in (ids, items))
    del ids, items
    owners = numbers_of(basket.indices.filter(item.is_valid()))
    yield from from_pairs(
        owners, numbers_of(item.indices.drop_null()), item.dictionary, len(basket.dictionary)
    )


def _flags(column: pa.Array) -> pa.BooleanArray | None:
    """Which rows hold the column's item; None if it is not a one-hot column."""
    if pa.types.is_boolean(column.type):
        return column
    if not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode()
    entries = _as_text(column.dictionary)
    if pc.is_in(entries, text_array(PRESENT + ABSENT)).false_count:
        return None
    return pc.is_in(entries, text_array(PRESENT)).take(column.indices)


def _as_text(column: pa.Array) -> pa.Array:
    return column.cast(pa.string())
