"""Lists and iterators: which elements are rows, and the cells of rows that name their own."""

import os
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from collections.abc import Set as AbstractSet
from functools import cache
from itertools import chain, compress, groupby, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Ints
from veilmine.errors import InputError
from veilmine.io.arrow import arrow_numbers, flags_of, numbers_of
from veilmine.io.cells import chosen, clean_column, text_array
from veilmine.io.lists import from_items, in_lists, list_array, list_lengths, list_owners
from veilmine.io.locations.addresses import is_database
from veilmine.io.names import Pick, name_key
from veilmine.io.readers.files import Batches, TableFile
from veilmine.io.readers.frames import converted, is_frame, to_arrow
from veilmine.io.readers.objects import any_text, is_collection

_ROWS_AT_ONCE = 1 << 15


class RowStream(NamedTuple):
    """Rows or baskets in memory, one an element."""

    rows: Iterator[Any]

    def chunks(self) -> Iterator[list[Any]]:
        while chunk := list(islice(self.rows, _ROWS_AT_ONCE)):
            yield chunk


def is_row(element: object) -> bool:
    """Whether an element looks like one row or basket, rather than a batch of them."""
    if isinstance(element, Mapping):
        return not is_frame(element)
    if isinstance(element, list | tuple | AbstractSet | range | deque):
        return not any(map(is_collection, islice(element, 1)))
    return getattr(element, "ndim", None) == 1 and not hasattr(element, "to_frame")


def parts_by_first(elements: Iterable[Any]) -> Iterator[Any]:
    """The elements up to the first that `is_row`, and a `RowStream` of the rest."""
    for first in (rest := iter(elements)):
        yield RowStream(chain([first], rest)) if is_row(first) else first


def parts_by_type(elements: Iterable[Any], *, baskets: bool) -> Iterator[Any]:
    """For a private run: the elements that are parts, and a `RowStream` of each run of the others.

    An element is one unit unless it is a `Path`, a frame or a dict of typed arrays. An iterator
    may also yield file names, lists of rows and dicts of columns.
    """
    lazy = not isinstance(elements, Sequence)
    plain = (_is_dict_of_columns(each, baskets) and not _is_typed(each) for each in elements)
    if not lazy and next(plain, False) and all(plain):  # Among real rows, one is a single row.
        raise InputError(
            "With `--epsilon` an element of a list is one row, but these are dicts of columns. "
            "If each is a part of the table, pass iter(parts), or make each a frame."
        )

    def is_part(element: Any) -> bool:
        if isinstance(element, str):
            return lazy and os.path.isfile(element)  # noqa: PTH113 (`Path` raises for a long text.)
        if isinstance(element, Mapping):
            return (lazy or _is_typed(element)) and _is_dict_of_columns(element, baskets)
        if isinstance(element, list | tuple | set):
            return lazy and is_list_of_rows(element)
        if isinstance(element, np.ndarray):
            return element.ndim == 2 or (element.ndim == 1 and element.dtype.names is not None)
        whole = is_frame(element) or is_database(element)
        return whole or isinstance(element, os.PathLike | TableFile)

    for are_parts, run in groupby(elements, is_part):
        yield from run if are_parts else [RowStream(run)]  # noqa: B031


def is_list_of_rows(element: object) -> bool:
    """Whether an element is a list that holds nothing but rows or baskets."""
    return isinstance(element, list) and bool(element) and all(map(is_collection, element))


def _is_typed(columns: Mapping[Any, Any]) -> bool:
    return all(hasattr(each, "dtype") or hasattr(each, "null_count") for each in columns.values())


def _is_dict_of_columns(element: Any, baskets: bool) -> bool:
    """Whether an element is a dict of flat columns of one length; of `baskets`, flags or lists."""
    if not isinstance(element, Mapping) or not is_frame(element):
        return False
    columns, held = element.values(), bool | np.bool_ | list | tuple | set
    if not all(hasattr(each, "__len__") and getattr(each, "ndim", 1) == 1 for each in columns):
        return False
    fit = not baskets or all(len(own) and all(isinstance(c, held) for c in own) for own in columns)
    return fit and len(set(map(len, columns))) == 1


def _named_cells(row: Any) -> Mapping[Any, Any] | None:
    """A row's cells by name; those of a list or a plain tuple are c1, c2, ..."""
    if isinstance(row, Mapping):
        return row
    if not is_collection(row) or not hasattr(row, "__len__") or getattr(row, "ndim", 1) != 1:
        return None
    names = getattr(row, "_fields", None) or (f"c{n + 1}" for n in range(len(row)))
    return dict(zip(names, row, strict=False))


def row_batches(chunks: Iterable[Sequence[Any]], pick: Pick) -> Batches:
    """For an exact run, a batch from each chunk. A key that a row lacks is an empty cell."""
    keys: dict[Any, None] = {}
    for chunk in filter(None, chunks):
        rows, width = [], 0
        for place, written in enumerate(chunk, 1):
            if (row := _named_cells(written)) is None:
                raise InputError(f"Rows must all be dicts, but one is a {type(written).__name__}.")
            if row is not written and len(row) not in (0, width := width or len(row)):
                raise InputError(f"Row {place} has {len(row)} cells, but the first has {width}.")
            if not row.keys() <= keys.keys():
                keys.update(dict.fromkeys(row))
            rows.append(row)
        listed = list(keys)
        picked = {name: listed[place] for name, place in pick(listed).items()}
        yield converted({n: [row.get(key) for row in rows] for n, key in picked.items()}, to_arrow)


def keyed_cells(objects: Iterable[Any], wanted: Collection[str] | None) -> pa.ListArray:
    """For a private run, each object as a list of its `wanted` keys, or all, and cells, as text."""

    @cache
    def kept(keys: tuple[str, ...]) -> list[bool]:
        return [wanted is None or name_key(key) in map(name_key, wanted) for key in keys]

    keys, cells = [], []
    for row in (_named_cells(each) or {} for each in objects):
        own = tuple(row) if {*map(type, row)} == {str} else tuple(map(any_text, row))
        keys.append(list(compress(own, flags := kept(own))))
        cells.append(list(map(any_text, compress(row.values(), flags))))
    return with_keys(list_array(cells), list_array(keys).values)


def with_keys(cells: pa.ListArray, keys: pa.Array | None = None) -> pa.ListArray:
    """Each list of cells as (key, cell) pairs. Without `keys` they are c1, c2, ... by place."""
    lengths = list_lengths(cells)
    if keys is None:
        places = np.arange(lengths.sum()) - (np.cumsum(lengths) - lengths).repeat(lengths)
        names = text_array([f"c{n + 1}" for n in range(lengths.max(initial=0))])
        keys = names.take(arrow_numbers(places))
    return in_lists(pa.StructArray.from_arrays([keys, cells.flatten()], ["key", "cell"]), lengths)


def filled_keys(keyed: pa.ListArray, missing: Sequence[str]) -> pa.ListArray:
    """The keys under which each row of `keyed_cells` has a value."""
    keys, cells = keyed.flatten().flatten()
    filled = flags_of(clean_column(cells, missing).is_valid())
    return from_items(list_owners(keyed)[filled], chosen(keys, filled), len(keyed), ())


def columns_under(keyed: pa.ListArray, names: Sequence[str]) -> tuple[pa.RecordBatch, Ints]:
    """The cells of `keyed_cells` that have these names, and how many of them each row lacks.

    A key matches in any letter case, but the exact spelling wins.
    """
    (keys, cells), owners = keyed.flatten().flatten(), list_owners(keyed)
    keys, columns, lacking = keys.dictionary_encode(), [], np.zeros(len(keyed), np.int64)
    codes, written = numbers_of(keys.indices), keys.dictionary.to_pylist()
    loose = list(map(name_key, written))
    for name, key in zip(names, map(name_key, names), strict=True):
        places = np.full(len(keyed), -1)
        for fits in ([each == key for each in loose], [each == name for each in written]):
            at = np.flatnonzero(np.array(fits, np.bool_)[codes])
            places[owners[at]] = at
        columns.append(cells.take(arrow_numbers(places, valid=places >= 0)))
        lacking += places < 0
    return pa.RecordBatch.from_arrays(columns, names=list(names)), lacking
