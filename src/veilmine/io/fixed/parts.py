"""The files, frames and rows that a caller's data consists of, each judged by itself."""

import csv
import io
import os
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby, islice
from typing import Any, NamedTuple

import numpy as np

from veilmine.errors import InputError
from veilmine.io.fixed.records import below, decoded
from veilmine.io.locations.addresses import is_connection, is_cursor
from veilmine.io.options import ReadOptions
from veilmine.io.readers import frames
from veilmine.io.readers.excel import Workbook, sheet_rows
from veilmine.io.readers.files import TableFile
from veilmine.io.source import TableSource


class Units(NamedTuple):
    """A run of rows or baskets in memory, which may be any objects."""

    objects: list[Any]


def parts_of(source: TableSource, is_batch: Callable[[Any], bool]) -> Iterator[Any]:
    """The data in order, each part a `TableFile`, a frame or `Units`.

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
        if several:
            for element in run:
                yield from parts_of(TableSource(element, source.options), is_batch)
        else:
            yield from map(Units, frames.in_chunks(run))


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
    return isinstance(element, list) and bool(element) and all(map(frames.is_collection, element))


def text_of_file(file: TableFile, options: ReadOptions) -> Iterator[str]:
    """A text file or a workbook as blocks of whole lines, from below `skip_rows`."""
    if isinstance(file, Workbook):
        return _sheet_as_csv(islice(sheet_rows(file.path, options.sheet), options.skip_rows, None))
    return below(decoded(file.path, options.encoding), options.skip_rows or 0)


def _sheet_as_csv(rows: Iterator[list[str]]) -> Iterator[str]:
    while True:
        text = io.StringIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # It reports odd cells.
            csv.writer(text, lineterminator="\n").writerows(islice(rows, 1 << 14))
        if not text.tell():
            return
        yield unicodedata.normalize("NFC", text.getvalue())
