"""Reading a table from files or from memory, in batches that all have the same columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from veilmine.errors import InputError, NoRowsError, warn
from veilmine.io.cells import clean_batch, is_list
from veilmine.io.csv.blocks import Block, text_blocks
from veilmine.io.csv.reader import TextTable
from veilmine.io.csv.warnings import warn_of_spellings
from veilmine.io.formats import format_of
from veilmine.io.names import ColumnPicker
from veilmine.io.options import ReadOptions
from veilmine.io.paths import (
    Partition,
    check_readable,
    is_stream,
    paths_of,
    shared_paths,
    source_name,
)
from veilmine.io.readers.excel import WORKBOOK_FORMATS, sheet_blocks
from veilmine.io.readers.frames import (
    IN_MEMORY,
    frame_batches,
    is_collection,
    is_frame,
    record_batches,
)
from veilmine.io.readers.jsonl import json_chunks, json_values

_RECORDS_AT_ONCE = 1 << 15
_PARTITION_ROWS = 1 << 20


def read_table(data: Any, options: ReadOptions) -> Iterator[pa.RecordBatch]:
    """The rows of `data`, in batches that are never empty.

    `data` is a path, "-", a `Partition`, a frame, a dict of columns, an iterable of any of these,
    or an iterable of rows. Text comes trimmed, as string or dictionary<string>, whose entries are
    never null but may repeat or be unused. Other columns keep their type, which may differ from
    part to part. Empty cells, NaN and `options.missing` are null.
    """
    for batch in read_nested(data, options):
        for field in batch.schema:
            if pa.types.is_nested(field.type):
                hint = ", or read it with --baskets" if is_list(field.type) else ""
                raise InputError(
                    f"Column {field.name!r} holds lists or objects, not single values. "
                    f"Leave it out with --drop{hint}."
                )
        yield batch


def read_nested(data: Any, options: ReadOptions) -> Iterator[pa.RecordBatch]:
    """Like `read_table`, but cells may hold lists."""
    paths = paths_of(data) or []
    for path in paths:
        check_readable(path)
    picker, found = ColumnPicker(options), False
    for batch in filter(len, _batches(data, picker, options)):
        found = True
        yield batch.rename_columns(picker.names)
    if not found and not isinstance(data, Partition):
        name = ", ".join(map(source_name, paths)) or IN_MEMORY
        hint = " If its only line is data, add --no-header." if paths and options.header else ""
        raise NoRowsError(f"The table is empty: {name} has no rows.{hint}")


def partitions(data: Any, options: ReadOptions) -> list[Partition]:
    """Parts of the files `data`, in order, each of which `read_table` accepts."""
    paths = shared_paths(data)
    names = tuple(next(read_table(paths, options)).schema.names)
    parts = []
    for path in paths:
        if format_of(path) == "parquet":
            from veilmine.io.readers.parquet import row_group_runs

            runs = row_group_runs(path, _PARTITION_ROWS)
            parts += [Partition(path, names, tuple(run)) for run in runs]
        else:
            parts.append(Partition(path, names))
    return parts


def locate_row(path: str, options: ReadOptions, row: int) -> str:
    """Where a row, counted from 0, stands in its file, for a message. Reads the file again."""
    line = None
    if not is_stream(path) and format_of(path) != "parquet":
        blocks, kind, options = open_text(path, options)
        if kind == "json":
            lines = (line for block in blocks for line, _ in json_values(block, path))
            line = next(islice(lines, row, None), None)
        else:
            line = TextTable(blocks, options, path).line_of(row)
    return f"{source_name(path)}, " + (f"row {row + 1}" if line is None else f"line {line}")


def open_text(path: str, options: ReadOptions) -> tuple[Iterator[Block], str, ReadOptions]:
    """A file's blocks, whether they are "json" or "delimited", and the options to read them by."""
    if format_of(path) in WORKBOOK_FORMATS:
        return sheet_blocks(path, options.sheet), "delimited", replace(options, separator=",")
    blocks = text_blocks(path, options.encoding)
    head = list(islice(blocks, 1))
    # Standard input has no extension to go by.
    is_json = format_of(path) in ("json", "jsonl") or any(b.text.startswith('{"') for b in head)
    return chain(head, blocks), "json" if is_json else "delimited", options


def _batches(data: Any, picker: ColumnPicker, options: ReadOptions) -> Iterator[pa.RecordBatch]:
    if isinstance(data, Partition):
        picker.names = picker.names or list(data.names)
        yield from _file_batches(data.path, picker, options, data.row_groups)
    elif paths := paths_of(data):
        for path in paths:
            rows = 0
            for batch in _file_batches(path, picker, options):
                rows += batch.num_rows
                yield batch
            if not rows and len(paths) > 1:
                warn(f"{source_name(path)} has no rows.")
    elif is_frame(data):
        yield from (clean_batch(each, options.missing) for each in frame_batches(data, picker))
    elif isinstance(data, Mapping):
        yield from _part_batches([data], picker, options)
    elif is_collection(data):
        yield from _part_batches(data, picker, options)
    else:
        raise InputError(
            f"Cannot read a table from type {type(data).__name__}. Give a path, a pandas, Polars "
            "or Arrow frame, a dict of columns, a list of dicts, or an iterable of these."
        )


def _part_batches(
    data: Iterable[Any], picker: ColumnPicker, options: ReadOptions
) -> Iterator[pa.RecordBatch]:
    parts = iter(data)
    for first in parts:
        if is_row(first):
            chunks = in_chunks(_as_records(chain([first], parts)))
            for batch in record_batches(chunks, picker, IN_MEMORY):
                yield clean_batch(batch, options.missing)
        else:
            yield from _batches(first, picker, options)


def in_chunks(rows: Iterator[Any]) -> Iterator[list[Any]]:
    while chunk := list(islice(rows, _RECORDS_AT_ONCE)):
        yield chunk


def is_row(element: object) -> bool:
    """Whether an element of a collection is one row or basket, rather than a batch of them."""
    if isinstance(element, Mapping):
        return not is_frame(element)
    if isinstance(element, list | tuple | set | frozenset):
        return not any(map(is_collection, islice(element, 1)))
    return getattr(element, "ndim", None) == 1 and not hasattr(element, "to_frame")


def _as_records(rows: Iterable[Any]) -> Iterator[Mapping[Any, Any]]:
    width = None
    for place, row in enumerate(rows, 1):
        if not isinstance(row, Mapping) and is_collection(row):
            width = width or len(row)
            if len(row) not in (0, width):
                raise InputError(f"Row {place} has {len(row)} cells, but the first has {width}.")
            names = getattr(row, "_fields", None) or (f"c{n + 1}" for n in range(width))
            row = dict(zip(names, row, strict=False))
        yield row


def _file_batches(
    path: str, picker: ColumnPicker, options: ReadOptions, row_groups: Sequence[int] | None = None
) -> Iterator[pa.RecordBatch]:
    check_readable(path)
    name = source_name(path)
    if format_of(path) == "parquet":
        from veilmine.io.readers.parquet import parquet_batches

        yield from parquet_batches(path, picker, options.missing, row_groups)
        return
    blocks, kind, options = open_text(path, options)
    if kind == "json":
        for place, batch in enumerate(record_batches(json_chunks(blocks, name), picker, name)):
            batch = clean_batch(batch, options.missing)
            for field in batch.schema if place == 0 else ():
                if field.type == pa.string():
                    warn_of_spellings(
                        batch[field.name].unique().drop_null(), f"Column {field.name!r}"
                    )
            yield batch
    else:
        yield from TextTable(blocks, options, name).batches(picker, slow=is_stream(path))
