"""Reading text with one basket a line: lists of names, FIMI and SPMF."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc

from veilmine.errors import InputError, warn
from veilmine.io.basket_arrays import (
    ABSENT,
    PRESENT,
    from_list_array,
    from_lists,
    from_wide_batch,
)
from veilmine.io.cells import STRAY, text_array
from veilmine.io.csv.blocks import Block, check_quotes, records, split_head, whole_rows
from veilmine.io.csv.layout import SEPARATORS, shortened
from veilmine.io.csv.reader import TextTable
from veilmine.io.csv.warnings import warn_of_spellings, warn_of_title
from veilmine.io.names import ColumnPicker
from veilmine.io.options import ReadOptions

_SPMF_REMARK = re.compile(r"^[#%@].*", re.MULTILINE)
_SPMF_NAME = re.compile(r"^@ITEM=(\d+)=(.+)", re.MULTILINE)
_REMARKS = re.compile(r"(?:(?:# .*|```.*|sep=.)\n)*")
_NUMBERED_NAME = re.compile(r"(item|product|col|column|v|x)[ _]?(\d+|\(s\))", re.IGNORECASE)
_JOINED = re.compile(r'items\n(?:(?:"[^"]*+(?:""[^"]*+)*+"|[^",;\t\n]*+)\n)*+', re.IGNORECASE)
_HEAD_ROWS = 200


def line_baskets(blocks: Iterator[Block], options: ReadOptions, name: str) -> Iterator[pa.Array]:
    head = split_head(blocks, 1, options.skip_rows)
    while not _SPMF_REMARK.sub("", shortened(head).text).strip() and (more := next(blocks, None)):
        head = Block(head.text + more.text, head.line)
    if _JOINED.fullmatch(shortened(head).text):
        yield from _joined_baskets(chain([head], blocks), options, name)
        return
    bare = _SPMF_REMARK.sub("", head.text)
    numbered = options.separator in (None, " ") and bool(re.fullmatch(r"\s*\d[\d \n]*", bare))
    labels = dict(_SPMF_NAME.findall(head.text)) if numbered else {}
    separator = " " if numbered else options.separator or _find_separator(head)
    if not numbered and options.skip_rows is None:
        head = _below_title(head, separator, name)
    rows = [cells for _, cells in islice(records(shortened(head), separator, name), _HEAD_ROWS)]
    rows = [cells for cells in rows if any(cells)]
    if not numbered and _is_one_hot(rows):
        table = TextTable(chain([head], blocks), replace(options, skip_rows=None), name)
        for batch in table.batches(ColumnPicker(options), slow=True):
            yield from_wide_batch(batch, options.missing)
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
        baskets = _split(Block(text, block.line), separator, options, name)
        if block.line == head.line and not numbered:
            warn_of_spellings(baskets.values.unique(), name)
        yield _renamed(baskets, labels) if labels else baskets


def _joined_baskets(blocks: Iterator[Block], options: ReadOptions, name: str) -> Iterator[pa.Array]:
    """A lone column `items` with a basket in each cell, which is how baskets are written as CSV."""
    options = replace(options, separator=",", header=True, skip_rows=0, categorical="items")
    for batch in TextTable(blocks, options, name).batches(ColumnPicker(options), slow=True):
        cells = batch.column(0).cast(pa.string())
        yield from_list_array(pc.split_pattern(cells, ","), options.missing)


def _find_separator(head: Block) -> str:
    """The separator that most lines have between two items; a space if there is none."""
    if declared := re.match(r"sep=(.)\n", head.text):
        return declared[1]
    text = re.sub(r'"[^"]*"|^# .*', "x", shortened(head).text, flags=re.MULTILINE)
    lines = [line.strip() for line in text.split("\n")]
    counts = {mark: sum(mark in line for line in lines) for mark in SEPARATORS}
    best = max(SEPARATORS, key=counts.__getitem__)
    return best if counts[best] else "," if "," in head.text and '"' not in head.text else " "


def _below_title(head: Block, separator: str, name: str) -> Block:
    """Skip remarks, and a phrase that stands alone above an empty row and is no item."""
    mark = re.escape(separator)
    remarks = _REMARKS.match(head.text)
    start = remarks.end() if remarks else 0
    title = re.compile(rf"([^{mark}\n]+ [^{mark}\n]+){mark}*\n[{mark} ]*\n").match(head.text, start)
    if title and separator != " " and head.text.count(title[1].strip(' "')) == 1:
        start = title.end()
    if start:
        warn_of_title(head.line_at(start), head.text.partition("\n")[0].strip(separator), name)
    return Block(head.text[start:], head.line_at(start))


def _is_one_hot(rows: list[list[str]]) -> bool:
    """A header of names above flags, perhaps with a column of ids in front."""
    flags = {*PRESENT, *ABSENT, ""}
    if len(rows) < 2 or len(rows[0]) < 2 or flags.issuperset(rows[0][1:]):
        return False
    cells = {cell for row in rows[1:] for cell in row[1:]}
    even = all(len(row) == len(rows[0]) for row in rows)
    return even and cells <= flags and any(cells) and not flags.intersection(rows[0][1:]) - {""}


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


def _split(block: Block, separator: str, options: ReadOptions, name: str) -> pa.Array:
    if '"' in block.text:
        check_quotes(block, separator, name)
        rows = [cells for _, cells in records(block, separator, name) if any(cells)]
        return from_lists(rows, options.missing)
    lines = pc.split_pattern(text_array([block.text]), "\n").flatten()
    lines = pc.utf8_trim(lines, STRAY + separator)
    lines = lines.filter(pc.binary_length(lines).cast(pa.bool_()))
    return from_list_array(pc.split_pattern(lines, separator), options.missing)


def _renamed(baskets: pa.ListArray, labels: dict[str, str]) -> pa.Array:
    """Replace SPMF's item numbers by the names that the file gives them."""
    places = pc.index_in(baskets.values, text_array(list(labels)))
    names = pc.coalesce(text_array(list(labels.values())).take(places), baskets.values)
    return from_list_array(pa.ListArray.from_arrays(baskets.offsets, names), ())
