"""Reading baskets as lists of item names, with their layout inferred.

The layouts are lists in memory, long tables, one-hot columns, and text with one basket a line
(names, FIMI or SPMF).
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine.errors import InputError, warn
from veilmine.io.arrow import numbers_of
from veilmine.io.cells import STRAY, is_list, text_array
from veilmine.io.csv.blocks import Block, check_quotes, records, split_head, whole_rows
from veilmine.io.inference.layout import basket_separator, below_basket_title, shortened
from veilmine.io.inference.tables import open_text, read_delimited, read_table, read_text
from veilmine.io.inference.warnings import warn_of_spellings
from veilmine.io.names import ColumnPicker, name_key
from veilmine.io.options import ReadOptions
from veilmine.io.paths import source_name
from veilmine.io.readers import basket_arrays as arrays
from veilmine.io.readers.files import TableFile
from veilmine.io.readers.frames import in_chunks
from veilmine.io.readers.jsonl import json_values, line_type
from veilmine.io.source import RowStream, TableSource

_PRESENT = ("1", "1.0", "true", "True", "TRUE")
_ABSENT = ("0", "0.0", "false", "False", "FALSE")
_SPMF_REMARK = re.compile(r"^[#%@].*", re.MULTILINE)
_SPMF_NAME = re.compile(r"^@ITEM=(\d+)=(.+)", re.MULTILINE)
_NUMBERED_NAME = re.compile(r"(item|product|col|column|v|x)[ _]?(\d+|\(s\))", re.IGNORECASE)
_JOINED = re.compile(r'items\n(?:(?:"[^"]*+(?:""[^"]*+)*+"|[^",;\t\n]*+)\n)*+', re.IGNORECASE)
_HEAD_ROWS = 200


def read_baskets(data: Any, options: ReadOptions) -> Iterator[pa.ListArray]:
    """Batches of baskets: list<string>, trimmed, each item once. A basket may be empty."""
    source, found = TableSource(data, options), False
    if options.basket_id is not None and options.item is not None:
        batches = _read_long(data, options, options.basket_id, options.item)
    else:
        batches = (batch for part in source.parts() for batch in _read_part(part, options))
    for baskets in filter(len, batches):
        found = True
        yield baskets
    if not found:
        raise InputError(f"There are no baskets: {source.name} is empty.")


def _read_part(part: Any, options: ReadOptions) -> Iterator[pa.ListArray]:
    if isinstance(part, TableFile):
        return _read_file(part, options) if part.is_text else _read_wide(part, options)
    if isinstance(part, RowStream):
        if isinstance(part.first, Mapping):
            return _read_wide(part.rows, options)
        return (arrays.from_lists(chunk, options.missing) for chunk in in_chunks(part.rows))
    if arrays.is_one_hot_frame(part):
        return arrays.from_one_hot_frame(part, options)
    return _read_wide(part, options)


def _read_wide(data: Any, options: ReadOptions) -> Iterator[pa.ListArray]:
    for batch in TableSource(data, options).batches(read_text):
        yield split_wide_batch(batch, options.missing)


def _read_file(file: TableFile, options: ReadOptions) -> Iterator[pa.ListArray]:
    blocks, is_json, options = open_text(file, options)
    if not is_json:
        yield from _read_lines(blocks, options, source_name(file.path))
        return
    for block in blocks:
        rows = [row for _, row in json_values(block, source_name(file.path), line_type(block))]
        if rows and isinstance(rows[0], list):
            yield arrays.from_lists(rows, options.missing)
        elif rows:
            keys = dict.fromkeys(key for row in rows for key in row)
            yield from _read_wide({key: [row.get(key) for row in rows] for key in keys}, options)


def _read_long(
    data: Any, options: ReadOptions, basket_id: str, item: str
) -> Iterator[pa.ListArray]:
    pair = (basket_id, item)
    if name_key(item) == name_key(basket_id):
        raise InputError("--basket-id and --item must name different columns.")
    try:
        yield from arrays.from_long_table(
            read_table(data, replace(options, columns=pair, drop=(), categorical=pair))
        )
    except InputError as error:
        raise InputError(str(error).replace("in --columns", "in --basket-id or --item")) from None


def _read_lines(blocks: Iterator[Block], options: ReadOptions, name: str) -> Iterator[pa.Array]:
    head = split_head(blocks, 1, options.skip_rows)
    while not _SPMF_REMARK.sub("", shortened(head).text).strip() and (more := next(blocks, None)):
        head = Block(head.text + more.text, head.line)
    if _JOINED.fullmatch(shortened(head).text):
        yield from _read_joined(chain([head], blocks), options, name)
        return
    bare = _SPMF_REMARK.sub("", head.text)
    numbered = options.separator in (None, " ") and bool(re.fullmatch(r"\s*\d[\d \n]*", bare))
    labels = dict(_SPMF_NAME.findall(head.text)) if numbered else {}
    separator = " " if numbered else options.separator or basket_separator(head)
    if not numbered and options.skip_rows is None:
        head = below_basket_title(head, separator, name)
    rows = [cells for _, cells in islice(records(shortened(head), separator, name), _HEAD_ROWS)]
    rows = [cells for cells in rows if any(cells)]
    if not numbered and _is_one_hot(rows):
        picker, options = ColumnPicker(options), replace(options, skip_rows=None)
        for batch in read_delimited(chain([head], blocks), picker, options, name, slow=True):
            yield split_wide_batch(batch, options.missing)
        return
    if options.columns or options.drop:
        raise InputError(
            "One basket a line has no columns for --columns or --drop. To leave an item out, "
            "name it with --missing."
        )
    if not numbered and options.skip_rows is None:
        _warn_of_header(rows, head, name)
    for block in whole_rows(chain([head], blocks), separator, name):
        text = _SPMF_REMARK.sub("", block.text) if numbered else block.text.removesuffix("```\n")
        if separator == " " and options.separator is None and "," in text:
            raise InputError(
                f"{name}, line {Block(text, block.line).line_at(text.index(','))} has a comma, "
                "but the lines above were split at spaces. Name the --separator."
            )
        baskets = _split_lines(Block(text, block.line), separator, options, name)
        if block.line == head.line and not numbered:
            warn_of_spellings(baskets.values.unique(), name)
        yield _rename_items(baskets, labels) if labels else baskets


def _read_joined(blocks: Iterator[Block], options: ReadOptions, name: str) -> Iterator[pa.Array]:
    """Baskets from a lone column `items` with one in each cell, as they are written as CSV."""
    options = replace(options, separator=",", header=True, skip_rows=0, categorical="items")
    for batch in read_delimited(blocks, ColumnPicker(options), options, name, slow=True):
        cells = batch.column(0).cast(pa.string())
        yield arrays.from_list_array(pc.split_pattern(cells, ","), options.missing)


def _warn_of_header(rows: list[list[str]], head: Block, name: str) -> None:
    """Warn of a first line that shares no item, if it reads like names or all others share some."""
    if len(rows) < 3:
        return
    first, *others = ({cell for cell in row if cell} for row in rows)
    holders = Counter(chain(*others))
    below = shortened(head).text.lstrip().partition("\n")[2]
    alone = sum(all(holders[item] == 1 for item in row) for row in others)
    unusual = 10 * (alone + 1) <= len(others) and not any(item in below for item in first)
    if first.isdisjoint(holders) and (unusual or all(map(_NUMBERED_NAME.fullmatch, first))):
        warn(
            f"The first line of {name} is read as a basket, but its items do not recur. If it is "
            "a title or a header, add --skip-rows 1; if not, --skip-rows 0 ends this warning."
        )


def _split_lines(block: Block, separator: str, options: ReadOptions, name: str) -> pa.Array:
    if '"' in block.text:
        check_quotes(block, separator, name)
        rows = [cells for _, cells in records(block, separator, name) if any(cells)]
        return arrays.from_lists(rows, options.missing)
    lines = pc.split_pattern(text_array([block.text]), "\n").flatten()
    lines = pc.utf8_trim(lines, STRAY + separator)
    lines = lines.filter(pc.binary_length(lines).cast(pa.bool_()))
    return arrays.from_list_array(pc.split_pattern(lines, separator), options.missing)


def _rename_items(baskets: pa.ListArray, labels: dict[str, str]) -> pa.Array:
    """Replace SPMF's item numbers by the names that the file gives them."""
    places = pc.index_in(baskets.values, text_array(list(labels)))
    names = pc.coalesce(text_array(list(labels.values())).take(places), baskets.values)
    return arrays.from_list_array(pa.ListArray.from_arrays(baskets.offsets, names), ())


def _is_one_hot(rows: list[list[str]]) -> bool:
    """Whether rows are a header of names above flags, perhaps with a column of ids in front."""
    flags = {*_PRESENT, *_ABSENT, ""}
    if len(rows) < 2 or len(rows[0]) < 2 or flags.issuperset(rows[0][1:]):
        return False
    cells = {cell for row in rows[1:] for cell in row[1:]}
    even = all(len(row) == len(rows[0]) for row in rows)
    return even and cells <= flags and any(cells) and not flags.intersection(rows[0][1:]) - {""}


def split_wide_batch(batch: pa.RecordBatch, missing: Sequence[str]) -> pa.Array:
    """A basket a row: from its one list, its one-hot columns, or else the names in its cells."""
    nested = [column for column in batch.columns if pa.types.is_nested(column.type)]
    if len(nested) == 1 and is_list(nested[0].type):
        return arrays.from_list_array(nested[0], missing)
    if nested:
        raise InputError("Several columns could hold the baskets. Choose one with --columns.")
    flags = [_one_hot_flags(column) for column in batch.columns]
    other = [name for name, flag in zip(batch.schema.names, flags, strict=True) if flag is None]
    if not other:
        holders = [numbers_of(pc.indices_nonzero(flag)) for flag in flags]
        return pa.concat_arrays(list(arrays.from_holders(holders, batch.schema.names, len(batch))))
    if any(flag is not None and flag.true_count and flag.false_count for flag in flags):
        raise InputError(
            f"Column {other[0]!r} is not one-hot like the others: it holds values besides 0 and 1, "
            "or True and False. Leave it out with --drop."
        )
    cells = pa.concat_arrays([column.cast(pa.string()) for column in batch.columns])
    owners = np.tile(np.arange(len(batch)), batch.num_columns)
    return arrays.from_items(owners, cells, len(batch), missing)


def _one_hot_flags(column: pa.Array) -> pa.BooleanArray | None:
    """Which rows hold the column's item; None if it is not a one-hot column."""
    if pa.types.is_boolean(column.type):
        return column
    if not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode()
    entries = column.dictionary.cast(pa.string())
    if pc.is_in(entries, text_array(_PRESENT + _ABSENT)).false_count:
        return None
    return pc.is_in(entries, text_array(_PRESENT)).take(column.indices)
