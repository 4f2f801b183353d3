"""Reading a table with its layout and decimal marks inferred, and with warnings of misreads."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from veilmine.errors import InputError
from veilmine.io.cells import clean_batch, is_list
from veilmine.io.csv.blocks import Block, split_head
from veilmine.io.csv.reader import TextTable
from veilmine.io.inference import warnings
from veilmine.io.inference.decimal_marks import DecimalMarks
from veilmine.io.inference.layout import find_layout
from veilmine.io.locations.paths import is_stream, source_name
from veilmine.io.names import ColumnPicker
from veilmine.io.options import ReadOptions
from veilmine.io.readers.files import Batches, TableFile
from veilmine.io.readers.frames import record_batches
from veilmine.io.readers.jsonl import JsonFile, json_values
from veilmine.io.source import TableSource, table_file


def read_table(data: Any, options: ReadOptions) -> Batches:
    """`TableSource.batches` with text files read by inference. No cell may hold a list."""
    for batch in TableSource(data, options).batches(read_text):
        for field in batch.schema:
            if pa.types.is_nested(field.type):
                hint = ", or read it with `--baskets`" if is_list(field.type) else ""
                raise InputError(
                    f"Column {field.name!r} holds lists or objects, not single values. "
                    f"Leave it out with `--drop`{hint}."
                )
        yield batch


def read_text(file: TableFile, picker: ColumnPicker, options: ReadOptions) -> Batches:
    """The picked columns of a text file, be it JSON Lines or delimited."""
    blocks, is_json, options = open_text(file, options)
    name = source_name(file.path)
    if not is_json:
        yield from read_delimited(blocks, picker, options, name, slow=is_stream(file.path))
        return
    chunks = ([row for _, row in json_values(block, name)] for block in blocks)
    for place, batch in enumerate(record_batches(chunks, picker, name)):
        batch = clean_batch(batch, options.missing)
        for field in batch.schema if place == 0 else ():
            if field.type == pa.string():
                labels = batch[field.name].unique().drop_null()
                warnings.warn_of_spellings(labels, f"Column {field.name!r}")
        yield batch


def open_text(file: TableFile, options: ReadOptions) -> tuple[Iterator[Block], bool, ReadOptions]:
    """A file's blocks, whether they are JSON Lines, and the options to read them by."""
    blocks = file.blocks(options)
    if file.separator:
        return blocks, False, replace(options, separator=file.separator)
    head = list(islice(blocks, 1))
    # Standard input has no extension to go by.
    is_json = isinstance(file, JsonFile) or any(block.text.startswith('{"') for block in head)
    return chain(head, blocks), is_json, options


def read_delimited(
    blocks: Iterator[Block], picker: ColumnPicker, options: ReadOptions, name: str, *, slow: bool
) -> Batches:
    """The picked columns of delimited text, with numbers spelled plainly."""
    table = _open_table(blocks, options, name)
    layout = table.layout
    if layout.title:
        warnings.warn_of_title(layout.first_line - any(layout.header), layout.title[0][1][0], name)
    if (block := next(table.blocks, None)) is None:
        return
    # Only a column without a name can be padding; otherwise no block need wait for the first.
    early = [] if options.columns or all(layout.header) else [table.parse(block, table.names)]
    padding = _find_padding(early[0], layout.header) if early else []
    picked = picker.pick([each for each in table.names if each not in padding], name)
    warnings.warn_of_header(layout, name)
    table.blocks = table.blocks if early else chain([block], table.blocks)
    batches = chain(early, table.batches(picked + padding, slow=slow))
    first = next(batches)
    written = dict(zip(table.names, layout.header, strict=True))
    warnings.warn_of_labels(first.select(picked), written, name)
    marks = DecimalMarks(options, name)
    for batch in chain([first], batches):
        for column in padding:
            if batch[column].null_count < batch.num_rows:
                raise InputError(
                    f"Column {column} of {name} has no name and starts out empty, but holds "
                    "values later. Name it in the header, or choose columns with `--columns`."
                )
        yield marks.rewrite(batch.select(picked))
    warnings.warn_of_totals_and_empty_rows(table, name)


def locate_row(path: str, options: ReadOptions, row: int) -> str:
    """Where a row, counted from 0, stands in its file, for a message. Reads the file again."""
    line = None
    if not is_stream(path) and (file := table_file(path)).is_text:
        blocks, is_json, options = open_text(file, options)
        if is_json:
            lines = (line for block in blocks for line, _ in json_values(block, path))
            line = next(islice(lines, row, None), None)
        else:
            line = _open_table(blocks, options, path).line_of(row)
    return f"{source_name(path)}, " + (f"row {row + 1}" if line is None else f"line {line}")


def header_of(path: str, options: ReadOptions) -> list[str]:
    """The names in the header of a delimited file; none for any other file."""
    if not (file := table_file(path)).is_text:
        return []
    blocks, is_json, options = open_text(file, options)
    return [] if is_json else [*filter(None, _open_table(blocks, options, path).layout.header)]


def _open_table(blocks: Iterator[Block], options: ReadOptions, name: str) -> TextTable:
    head = split_head(blocks, 1 if options.header is False else 2, options.skip_rows)
    layout = find_layout(head, options, name)
    rows = chain([head.after(layout.first_line - head.line)], blocks)
    return TextTable(rows, layout, options, name)


def _find_padding(first: pa.RecordBatch, header: list[str]) -> list[str]:
    """Columns with neither a name nor values, as a separator at the end of each line makes."""
    names: list[str] = first.schema.names
    kept = [at for at, name in enumerate(header) if name or first[at].null_count < len(first)]
    if not any(header):
        return names[max(kept, default=0) + 1 :]
    return [names[at] for at in sorted(set(range(len(names))).difference(kept))]
