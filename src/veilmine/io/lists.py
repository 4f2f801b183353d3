"""Arrow arrays of lists, which hold baskets and the cells of rows."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from veilmine._runtime.arrays import Ints, starts_of
from veilmine.io.arrow import arrow_numbers, numbers_of
from veilmine.io.cells import as_dictionary, by_row, clean_column, matches, text_array
from veilmine.io.readers.objects import texts_of

Integers = NDArray[np.integer[Any]]

_BATCH_BASKETS = 1 << 17
_NO_BASKETS = pa.nulls(0, pa.list_(pa.string()))


def in_lists(values: pa.Array, lengths: Sequence[int] | Ints) -> pa.ListArray:
    """The values in order, as lists of these lengths."""
    return pa.ListArray.from_arrays(arrow_numbers(starts_of(lengths).astype(np.int32)), values)


def list_array(rows: Sequence[Sequence[str]]) -> pa.ListArray:
    return in_lists(text_array(list(chain.from_iterable(rows))), list(map(len, rows)))


def list_lengths(lists: pa.Array) -> Ints:
    """The number of values in each list; a null has none."""
    return numbers_of(pc.list_value_length(lists)).astype(np.int64)


def list_owners(lists: pa.Array) -> Ints:
    """For each of the flattened values, the place of its list."""
    return np.repeat(np.arange(len(lists)), list_lengths(lists))


def from_pairs(baskets: Integers, items: Integers, names: pa.Array, count: int) -> pa.ListArray:
    """One array of `count` baskets, from (basket, place in `names`) pairs."""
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


def with_item(baskets: pa.ListArray, prefix: str, values: pa.Array) -> pa.ListArray:
    """Each basket with one more item: the `prefix` and its own value, unless that is null."""
    parts = text_array([prefix, ""])
    added = pc.binary_join_element_wise(parts[0], values.cast(pa.string()), parts[1])
    owners = np.append(list_owners(baskets), np.arange(len(baskets)))
    return from_items(owners, pa.concat_arrays([baskets.flatten(), added]), len(baskets), ())
