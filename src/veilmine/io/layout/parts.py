"""A caller's objects in a private run: files, frames, rows and cells, each judged by itself."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine.errors import InputError
from veilmine.io.arrow import arrow_numbers
from veilmine.io.cells import has_bytes, text_array
from veilmine.io.csv.rows import Row, WrittenRows
from veilmine.io.locations.addresses import is_connection, is_cursor
from veilmine.io.names import find_name
from veilmine.io.readers import frames
from veilmine.io.readers.files import TableFile
from veilmine.io.readers.objects import cell_text, is_collection, texts_of
from veilmine.io.source import RowStream, TableSource


def parts_of(source: TableSource, is_batch: Callable[[Any], bool]) -> Iterator[Any]:
    """The data in order, each part a `TableFile`, a frame or a `RowStream`.

    An element of a collection is one unit unless it is a `Path`, a frame or a dict of typed arrays.
    An iterator may also yield file names and plain Python batches. `is_batch` tells the batches.
    """
    data = source.data
    if not source.is_collection:
        yield from source.parts()
        return
    elements = [data] if isinstance(data, Mapping) else data
    lazy = not isinstance(elements, Sequence)
    if not lazy:
        refuse_dicts_of_lists(elements, is_batch)

    def is_several(element: Any) -> bool:
        if isinstance(element, str):
            return lazy and os.path.isfile(element)  # noqa: PTH113 (`Path` raises for a long text.)
        if isinstance(element, Mapping):
            return (lazy or is_dict_of_arrays(element)) and is_batch(element)
        return _is_part(element) or (lazy and is_batch(element))

    for several, run in groupby(elements, is_several):
        if not several:
            yield RowStream(run)
        for element in run if several else ():
            yield from parts_of(TableSource(element, source.options), is_batch)


def refuse_dicts_of_lists(elements: Iterable[Any], is_batch: Callable[[Any], bool]) -> None:
    """Refuse a list of nothing but dicts of plain columns. Among real rows, one is a single row."""
    plain = (isinstance(e, Mapping) and not is_dict_of_arrays(e) and is_batch(e) for e in elements)
    if next(plain, False) and all(plain):
        raise InputError(
            "With `--epsilon` an element of a list is one row, but these are dicts of columns. "
            "If each is a part of the table, pass iter(parts), or make each a frame."
        )


def is_dict_of_arrays(element: object) -> bool:
    """Whether an element is a table by its types: a dict of NumPy, pandas or Arrow columns."""
    if not isinstance(element, Mapping) or not element:
        return False
    typed = all(hasattr(each, "dtype") or hasattr(each, "null_count") for each in element.values())
    return typed and is_dict_of_columns(element)


def is_dict_of_columns(element: object) -> bool:
    """Whether an element is a dict of flat collections that are equally long."""
    if not isinstance(element, Mapping) or not frames.is_frame(element):
        return False
    columns = element.values()
    flat = all(hasattr(each, "__len__") and getattr(each, "ndim", 1) == 1 for each in columns)
    return flat and len(set(map(len, columns))) == 1


def _is_part(element: object) -> bool:
    if isinstance(element, list | tuple | set):
        return False
    if isinstance(element, np.ndarray):
        return element.ndim == 2 or (element.ndim == 1 and element.dtype.names is not None)
    if is_cursor(element) or is_connection(element):
        return True
    return isinstance(element, os.PathLike | TableFile) or frames.is_frame(element)


def is_list_of_rows(element: object) -> bool:
    """Whether an element is a list that holds nothing but rows or baskets."""
    return isinstance(element, list) and bool(element) and all(map(is_collection, element))


def holds_several_baskets(element: Any) -> bool:
    """Whether an element is a list of baskets, or a dict of columns of flags or lists."""
    if not is_dict_of_columns(element):
        return is_list_of_rows(element)
    return all(
        len(cells) and all(isinstance(cell, bool | np.bool_ | list | tuple | set) for cell in cells)
        for cells in element.values()
    )


def text_of(value: object) -> str:
    """Any object as text; empty if it is a missing value."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    try:
        return cell_text(value)
    except Exception:  # Such as an integer of 5,000 digits, or an object with no text of its own.
        return "\ufffd"


def names_in(value: Any) -> list[str]:
    """The names in a list, set or the like; none for anything else."""
    try:
        return list(map(text_of, value)) if is_collection(value) else []
    except Exception:  # Such as an array of no dimensions.
        return []


@lru_cache(maxsize=256)
def places_of(keys: tuple[Any, ...], names: tuple[str, ...]) -> list[int | None]:
    """Where each of the names is among one row's keys."""
    written = [text_of(key) for key in keys]
    found = (find_name(name, written) for name in names)
    return [None if name is None else written.index(name) for name in found]


def named_cells(row: Any) -> tuple[tuple[Any, ...], list[Any]]:
    """The keys and values of a dict or named tuple; other sequences have c1, c2, ..."""
    if isinstance(row, Mapping):
        return tuple(row), list(row.values())
    listed = isinstance(row, list | tuple) or (isinstance(row, np.ndarray) and row.ndim == 1)
    cells = list(row) if listed else []
    return getattr(row, "_fields", None) or tuple(f"c{n + 1}" for n in range(len(cells))), cells


def rows_of(objects: Iterable[Any], names: Sequence[str], known: Sequence[str]) -> WrittenRows:
    """The named cells of any objects, as text.

    A row with a key that is not `known` is wider, one that lacks a cell is ragged, and None unread.
    """
    wanted, accounted, kinds = tuple(names), tuple(known), []
    columns: list[list[str]] = [[] for _ in wanted]
    for row in objects:
        keys, cells = named_cells(row)
        if not all(type(key) is str for key in keys):  # The keys 1 and True are equal.
            keys = tuple(map(text_of, keys))
        places = places_of(keys, wanted)
        kind = Row.RAGGED if None in places else Row.DATA
        wider = len({*places_of(keys, accounted)} - {None}) < len(keys)
        kinds.append(Row.UNREAD if row is None else Row.WIDER if wider else kind)
        for column, place in zip(columns, places, strict=True):
            column.append("" if place is None else text_of(cells[place]))
    batch = pa.RecordBatch.from_arrays(list(map(text_array, columns)), names=wanted)
    return WrittenRows(batch, np.array(kinds, np.int64))


def holds_objects(values: Any) -> bool:
    """Whether a column in memory has no declared type, so that Arrow would infer one."""
    kind = getattr(values, "dtype", None)
    if isinstance(values, pa.Array) or hasattr(kind, "pyarrow_dtype"):
        return False
    return getattr(kind, "storage", "") != "pyarrow" and getattr(kind, "kind", "O") not in "biufmM"


def column_of(values: Any) -> pa.Array:
    """A column in memory in its declared type, or else as the text of each cell."""
    if frames.is_pandas(values, "Categorical"):
        codes = arrow_numbers(values.codes, valid=values.codes >= 0)
        return column_of(values.categories.array).take(codes)
    if holds_objects(values):
        cells = values if isinstance(values, list) else np.asarray(values, object)
        return text_array([cell if type(cell) is str else text_of(cell) for cell in cells])
    return frames.to_arrow(values)


def decoded(column: pa.Array) -> pa.Array:
    """A typed column with U+FFFD for bytes that are not text."""
    if isinstance(column, pa.ExtensionArray):
        return decoded(column.storage)
    if pa.types.is_dictionary(column.type):
        return pa.DictionaryArray.from_arrays(column.indices, decoded(column.dictionary))
    if pa.types.is_nested(column.type) or not any(
        kind in str(column.type) for kind in ("string", "binary")
    ):
        return column
    raw = column.cast(pa.large_binary())
    try:
        return raw.cast(pa.large_string())
    except pa.ArrowInvalid:
        return text_array([text_of(cell) for cell in raw.to_pylist()])


def id_texts(column: pa.Array) -> pa.Array:
    """Ids as they are compared: as written, except that `7.0` is `7`."""
    if pa.types.is_dictionary(column.type):
        return id_texts(column.dictionary).take(column.indices)
    texts = texts_of(column) if pa.types.is_floating(column.type) else column.cast(pa.string())
    if not has_bytes(texts, b".0"):
        return texts
    return pc.replace_substring_regex(texts, r"^(-?\d+)\.0$", r"\1")
