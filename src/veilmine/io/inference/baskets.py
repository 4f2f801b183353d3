"""Reading baskets as lists of item names, with their layout inferred.

The layouts are lists in memory, long tables, one-hot columns, and text with one basket a line
(names, FIMI or SPMF).
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from veilmine.errors import InputError, as_written, warn
from veilmine.io.cells import STRAY, text_array
from veilmine.io.csv.blocks import Block, check_quotes, records, split_head, whole_rows
from veilmine.io.inference.layout import (
    basket_separator,
    below_basket_title,
    quoted_separator,
    shortened,
)
from veilmine.io.inference.matrices import (
    HEAD_ROWS,
    ColumnBaskets,
    is_bare_matrix,
    is_headed_matrix,
    refuse_matrix_of_lists,
)
from veilmine.io.inference.tables import open_text, read_delimited, read_table, read_text
from veilmine.io.inference.warnings import warn_of_spellings
from veilmine.io.locations.paths import source_name
from veilmine.io.names import ColumnPicker, name_key
from veilmine.io.options import ReadOptions
from veilmine.io.readers import basket_arrays as arrays
from veilmine.io.readers.files import TableFile
from veilmine.io.readers.frames import in_chunks
from veilmine.io.readers.jsonl import AS_ITEMS, json_values, line_type
from veilmine.io.readers.objects import item_names
from veilmine.io.source import RowStream, TableSource

_SPMF_REMARK = re.compile(r"^[#%@].*", re.MULTILINE)
_SPMF_NAME = re.compile(r"^@ITEM=(\d+)=(.+)", re.MULTILINE)
_NUMBERS = re.compile(r"\s*\d(?:[0-9 \n]++|\d)*+")
_NUMBERED_NAME = re.compile(r"(item|product|col|column|v|x)[ _]?(\d+|\(s\))", re.IGNORECASE)
_JOINED = re.compile(r'items\n(?:(?:"[^"]*+(?:""[^"]*+)*+"|[^",;\t\n]*+)\n)*+', re.IGNORECASE)
_PRINTED_LIST = re.compile(
    r"""(?:^|[\t;,])"?(?:\[|\{|\(|frozenset\(\{)['"].*['"],?[]})]""", re.MULTILINE
)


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
        return _read_lists(in_chunks(part.rows), options)
    if arrays.is_one_hot_frame(part):
        return arrays.from_one_hot_frame(part, options)
    return _read_wide(part, options)


def _read_lists(chunks: Iterable[list[Any]], options: ReadOptions) -> Iterator[pa.ListArray]:
    for place, chunk in enumerate(chunks):
        if place == 0:  # A basket that is an iterator can be read only once.
            chunk[:HEAD_ROWS] = head = list(map(item_names, chunk[:HEAD_ROWS]))
            refuse_matrix_of_lists(head)
        yield arrays.from_lists(chunk, options.missing)


def _read_wide(data: Any, options: ReadOptions) -> Iterator[pa.ListArray]:
    return map(ColumnBaskets(options.missing).read, TableSource(data, options).batches(read_text))


def _read_file(file: TableFile, options: ReadOptions) -> Iterator[pa.ListArray]:
    blocks, is_json, options = open_text(file, options)
    name = source_name(file.path)
    if not is_json:
        yield from _read_lines(blocks, options, name)
        return
    for place, baskets in enumerate(_read_json(blocks, options, name)):
        if place == 0:
            warn_of_spellings(baskets.values.unique(), name)
        yield baskets


def _read_json(blocks: Iterator[Block], options: ReadOptions, name: str) -> Iterator[pa.ListArray]:
    columns = ColumnBaskets(options.missing)
    for block in blocks:
        rows = [row for _, row in json_values(block, name, line_type(block), AS_ITEMS)]
        if rows and isinstance(rows[0], list):
            yield from _read_lists([rows], options)
        elif rows:
            keys = dict.fromkeys(key for row in rows for key in row)
            table = {key: [row.get(key) for row in rows] for key in keys}
            yield from map(columns.read, TableSource(table, options).batches(read_text))


def _read_long(
    data: Any, options: ReadOptions, basket_id: str, item: str
) -> Iterator[pa.ListArray]:
    pair = (basket_id, item)
    if name_key(item) == name_key(basket_id):
        raise InputError("`--basket-id` and `--item` must name different columns.")
    try:
        yield from arrays.from_long_table(
            read_table(data, replace(options, columns=pair, drop=(), categorical=pair))
        )
    except InputError as error:
        raise InputError(
            as_written(error).replace("in `--columns`", "in `--basket-id` or `--item`")
        ) from None


def _read_lines(blocks: Iterator[Block], options: ReadOptions, name: str) -> Iterator[pa.Array]:
    head = split_head(blocks, 1, options.skip_rows)
    while not _without_remarks(shortened(head).text).strip() and (more := next(blocks, None)):
        head = Block(head.text + more.text, head.line)
    if _JOINED.fullmatch(shortened(head).text):
        yield from _read_joined(chain([head], blocks), options, name)
        return
    bare = _without_remarks(head.text)
    numbered = options.separator in (None, " ") and bool(_NUMBERS.fullmatch(bare))
    labels = dict(_SPMF_NAME.findall(head.text)) if numbered and "@" in head.text else {}
    separator = " " if numbered else options.separator or basket_separator(head)
    if not numbered and options.skip_rows is None:
        head = below_basket_title(head, separator, name)
    if not numbered:
        _refuse_printed_lists(shortened(head), name)
    inner = None if numbered else quoted_separator(shortened(head), separator, name)
    separator = inner if inner and separator == " " else separator
    rows = [cells for _, cells in islice(records(shortened(head), separator, name), HEAD_ROWS)]
    rows = [cells for cells in rows if any(cells)]
    if inner:
        rows = [_unpacked(cells, inner) for cells in rows]
    elif not labels and _is_matrix(rows, options, name):
        picker, options = ColumnPicker(options), replace(options, skip_rows=None)
        options = replace(options, separator=separator) if separator == " " else options
        batches = read_delimited(chain([head], blocks), picker, options, name, slow=True)
        yield from map(ColumnBaskets(options.missing, taken_for_matrix=True).read, batches)
        return
    if options.columns or options.drop:
        raise InputError(
            "One basket a line has no columns for `--columns` or `--drop`. To leave an item out, "
            "name it with `--missing`."
        )
    if not numbered and options.skip_rows is None:
        _warn_of_header(rows, head, name)
    for block in whole_rows(chain([head], blocks), separator, name):
        text = _without_remarks(block.text) if numbered else block.text.removesuffix("```\n")
        if separator == " " and options.separator is None and "," in text:
            raise InputError(
                f"{name}, line {Block(text, block.line).line_at(text.index(','))} has a comma, "
                "but the lines above were split at spaces. Name the `--separator`."
            )
        baskets = _split_lines(Block(text, block.line), separator, inner, options, name)
        if block.line == head.line and not numbered:
            warn_of_spellings(baskets.values.unique(), name)
        yield _rename_items(baskets, labels) if labels else baskets


def _without_remarks(text: str) -> str:
    """The text with SPMF's remarks as blank lines. A search for a character is far quicker."""
    return _SPMF_REMARK.sub("", text) if any(mark in text for mark in "#%@") else text


def _is_matrix(rows: list[list[str]], options: ReadOptions, name: str) -> bool:
    """Whether lines are rows of flags or quantities. Without a header that takes `--no-header`."""
    if is_headed_matrix(rows):
        return True
    if not is_bare_matrix(rows) or (options.skip_rows == 0 and options.header is not False):
        return False
    if options.header is not False:
        raise InputError(
            f"{name} looks like a matrix of flags or quantities with no header. Name the items in "
            "a first line, or add `--no-header`. If the numbers are items, add `--skip-rows 0`."
        )
    return True


def _refuse_printed_lists(head: Block, name: str) -> None:
    found = list(_PRINTED_LIST.finditer(head.text))
    if 2 * len(found) >= head.text.count("\n") > 0:
        raise InputError(
            f"{name}, line {head.line_at(found[0].end())} holds a list with its brackets and "
            "quotes. Write only the items, or save the lists as Parquet or in a .jsonl file."
        )


def _unpacked(cells: list[str], inner: str | None) -> list[str]:
    """The items that a line's only cell lists; or else its cells."""
    if inner is None or sum(map(bool, cells)) > 1:
        return cells
    return [item.strip(STRAY) for item in "".join(cells).split(inner)]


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
            "a title or a header, add `--skip-rows 1`; if not, `--skip-rows 0` ends this warning."
        )


def _split_lines(
    block: Block, separator: str, inner: str | None, options: ReadOptions, name: str
) -> pa.Array:
    if '"' in block.text or inner:
        check_quotes(block, separator, name)
        rows = [
            _unpacked(cells, inner) for _, cells in records(block, separator, name) if any(cells)
        ]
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
