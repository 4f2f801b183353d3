"""`fixed_batches`: a table's cells as written, from any source, by the fixed grammar."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime.arrays import Ints
from veilmine._runtime.threads import parallel_map
from veilmine.errors import InputError
from veilmine.io.arrow import arrow_numbers
from veilmine.io.cells import STRAY, text_array
from veilmine.io.csv.records import NO_SEPARATOR
from veilmine.io.fixed import records as grammar
from veilmine.io.fixed.header import find_header, head_of, no_header_error
from veilmine.io.fixed.parts import (
    Units,
    is_dict_of_columns,
    is_list_of_rows,
    parts_of,
    text_of_file,
)
from veilmine.io.fixed.values import cleaned, column_of, json_value, text_of
from veilmine.io.locations.formats import format_of
from veilmine.io.locations.paths import source_name
from veilmine.io.names import ColumnPicker, find_name, listing
from veilmine.io.options import ReadOptions
from veilmine.io.readers import frames
from veilmine.io.readers.files import Batches, TableFile, TypedFile
from veilmine.io.readers.hive import PartitionPicker
from veilmine.io.readers.jsonl import JsonFile
from veilmine.io.source import TableSource

Choose: TypeAlias = Callable[[Sequence[str]], Sequence[str]]
_PLACE = re.compile(r"[cC]([1-9][0-9]{0,5})")


class Expected(ColumnPicker):
    """Finds the expected columns in each part, or those chosen from the first part's names."""

    def __init__(self, expected: Sequence[str], choose: Choose | None) -> None:
        self.names, self._choose = list(expected), choose

    def pick(self, available: Sequence[str], source: str) -> list[str]:
        if self._choose is not None:
            self.names, self._choose = list(self._choose(available)), None
        found = [find_name(name, available) for name in self.names]
        if lacking := [name for name, at in zip(self.names, found, strict=True) if at is None]:
            raise InputError(
                f"No column {listing(lacking)} in {source}. There are: {listing(available)}."
            )
        return [name for name in found if name is not None]

    def settled(self, source: str) -> list[str]:
        """The names, for rows that have no header to choose from."""
        if not self.names:
            raise InputError(f"With `--epsilon`, name the columns to read: {source} has no header.")
        return self.pick(self.names, source)


def fixed_batches(
    source: TableSource, expected: Sequence[str], choose: Choose | None = None
) -> Batches:
    """The `expected` columns, so named, with cells as in `TableSource.batches`; maybe no batch.

    `choose` may name the columns to read instead, given the first header (`expected` itself, where
    there is none). Python objects come as text. A cell that a row lacks is null, and cells beyond
    the header are dropped. The options `columns` and `drop` are not applied.
    """
    picker, options = Expected(expected, choose), source.options

    def is_batch(element: Any) -> bool:
        if not isinstance(element, Mapping):
            return is_list_of_rows(element)
        names = tuple(picker.names)
        return is_dict_of_columns(element) and None not in _places(tuple(element), names)

    def clean(batch: pa.RecordBatch) -> pa.RecordBatch:
        if nested := [field.name for field in batch.schema if pa.types.is_nested(field.type)]:
            raise InputError(
                f"Column {nested[0]!r} holds lists or objects, not single values. "
                "Leave it out with `--drop`, or read it with `--baskets`."
            )
        columns = [cleaned(column, options.missing) for column in batch.columns]
        return pa.RecordBatch.from_arrays(columns, names=picker.names)

    for part in parts_of(source, is_batch):
        batches: Iterable[pa.RecordBatch]
        if isinstance(part, TableFile) and (partition := part.partition(options)):
            batches = map(clean, _read_partition(part, PartitionPicker(picker, partition), options))
        elif isinstance(part, TypedFile):
            batches = part.read(picker, clean)
        elif isinstance(part, TableFile):
            batches = map(clean, _read_text(part, picker, options))
        elif isinstance(part, Units):
            batches = [clean(_batch_of(part.objects, picker.settled(frames.IN_MEMORY)))]
        else:
            batches = map(clean, frames.frame_batches(part, picker, column_of))
        yield from filter(len, batches)


@lru_cache(maxsize=256)
def _places(keys: tuple[Any, ...], names: tuple[str, ...]) -> list[int | None]:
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


def _batch_of(rows: Iterable[Any], names: Sequence[str]) -> pa.RecordBatch:
    wanted = tuple(names)
    columns: list[list[str]] = [[] for _ in wanted]
    for keys, cells in map(named_cells, rows):
        if not all(type(key) is str for key in keys):  # The keys 1 and True are equal.
            keys = tuple(map(text_of, keys))
        for column, place in zip(columns, _places(keys, wanted), strict=True):
            column.append("" if place is None else text_of(cells[place]))
    return pa.RecordBatch.from_arrays(list(map(text_array, columns)), names=wanted)


def _read_partition(file: TableFile, own: PartitionPicker, options: ReadOptions) -> Batches:
    """A file's rows with the columns that its folders state, which are always text."""
    if isinstance(file, TypedFile):
        batches = file.read(own, lambda batch: batch)
    else:
        picker = Expected(own.names, lambda names: own.pick(names, file.path))
        batches = _read_text(file, picker, options)
    return (own.completed(batch, options.missing) for batch in batches)


def _read_text(file: TableFile, picker: Expected, options: ReadOptions) -> Batches:
    name, blocks = source_name(file.path), text_of_file(file, options)
    if isinstance(file, JsonFile):
        return _read_json(blocks, picker.settled(name))
    separator = file.separator or options.separator
    by_place = bool(picker.names) and all(map(_PLACE.fullmatch, picker.names))
    if options.header is False or (options.header is None and by_place):
        if not all(map(_PLACE.fullmatch, names := picker.settled(name))):
            raise InputError(
                f"With `--no-header` the columns are c1, c2, ..., not {listing(names)}."
            )
        separator = separator or ("\t" if format_of(file.path) == "tsv" else None)
        places = [int(each[1:]) - 1 for each in names]
        return read_rows(blocks, separator, places, max(places) + 1, options)
    head, blocks = head_of(blocks)
    marking = picker.names if options.header_names is None else options.header_names
    header = None if head.startswith('{"') else find_header(head, blocks, marking, separator)
    if header is not None:
        places = [header.names.index(each) for each in picker.pick(header.names, name)]
        return read_rows(header.rows, header.separator, places, len(header.names), options)
    # Standard input has no extension to go by.
    if re.search(r'^\{"', head, re.MULTILINE) or not head.strip():
        return _read_json(blocks, picker.settled(name))
    raise no_header_error(name, marking)


def _read_json(blocks: Iterable[str], names: Sequence[str]) -> Batches:
    """A row for each line that is a JSON object."""
    for text in blocks:
        values = map(json_value, text.split("\n"))
        yield _batch_of((value for value in values if isinstance(value, dict)), names)


def read_rows(
    blocks: Iterator[str],
    separator: str | None,
    places: list[int],
    width: int,
    options: ReadOptions,
) -> Batches:
    """The cells at `places`. With no `separator`, a row uses one that gives `width` cells."""
    separators = separator or grammar.SEPARATORS
    if options.skip_empty_rows:
        empty = STRAY + separators + '"'
    else:
        empty = STRAY.replace(separator or "\t", "") if width > 1 else ""

    def score(cells: pa.ListArray) -> Ints:
        return np.minimum(grammar.lengths_of(cells), width)

    def parse(rows: pa.Array) -> pa.RecordBatch:
        kept = ~grammar.matches(rows, "^```$")
        if empty:
            kept &= ~grammar.matches(pc.utf8_ltrim(rows, empty), "^$")
        rows = rows if kept.all() else rows.take(arrow_numbers(np.flatnonzero(kept)))
        if grammar.matches(rows, "\u2212").any():  # The typographic minus.
            rows = pc.replace_substring_regex(rows, "(^|[^\\pL\\pN_])\u2212(\\d)", r"\1-\2")
        cells = grammar.split(rows, separator or NO_SEPARATOR)
        if separator is None and (width > 1 or options.decimal != ","):
            cells = grammar.split_by_best(rows, cells, score, np.full(len(rows), width > 1))
        columns = [grammar.column_at(cells, place).dictionary_encode() for place in places]
        return pa.RecordBatch.from_arrays(columns, names=list(map(str, places)))

    return parallel_map(parse, grammar.records(blocks, separators))
