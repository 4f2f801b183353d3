"""`ExactScanner`: the scanner of a run that may look at rows, and that refuses a broken one."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Ints
from veilmine._runtime.progress import note
from veilmine.errors import InputError, held_warnings, warn
from veilmine.io.arrow import flags_of
from veilmine.io.csv.blocks import Block, from_line
from veilmine.io.csv.records import RecordBlock
from veilmine.io.csv.rows import DelimitedTable, Row, WrittenRows
from veilmine.io.layout.columns import numbers_written
from veilmine.io.layout.exact.doubts import warn_of_header, warn_of_units
from veilmine.io.layout.exact.header import shortened, voted_header, warn_of_title
from veilmine.io.layout.scan import WEIGHT, Scanner, Written
from veilmine.io.layout.votes import single_lines_error
from veilmine.io.locations.paths import is_stream, source_name
from veilmine.io.names import ColumnPicker, Pick, distinct_names
from veilmine.io.options import ReadOptions
from veilmine.io.readers import frames
from veilmine.io.readers.files import TypedFile
from veilmine.io.readers.jsonl import JsonFile
from veilmine.io.readers.python_rows import row_batches
from veilmine.io.source import table_file

# A basket may well start with "#tag", which is no remark there.
_REMARKS = re.compile(r'(?:(?:# .*|```.*|(?:sep=.|"sep=.")[\t;|, ]*)\n)*')
_TITLE = re.compile(r"([^\t;|,\n]+ [^\t;|,\n]+)[\t;|,]*\n[\t;|, ]*\n")


class ExactScanner(Scanner):
    private = False
    find_header = staticmethod(voted_header)

    def rows_in(self, part: Any, convert: Any = None) -> Iterator[Written]:
        return super().rows_in(part, frames.to_arrow)

    def records(self, chunks: Iterable[list[Any]], pick: Pick) -> Iterator[WrittenRows]:
        return map(self.cleaned, row_batches(chunks, pick))

    def delimited(
        self, table: DelimitedTable, blocks: Iterator[Block], pick: Pick, *, slow: bool
    ) -> Iterator[WrittenRows]:
        """The picked columns. One with neither a name nor values is padding, and no column."""
        header, name = table.header, table.name
        if (block := next(blocks, None)) is None:
            return
        names, blocks = distinct_names(header.names), chain([block], blocks)
        padding = [] if self.options.columns else _padding(table, block)
        picked = pick([each for at, each in enumerate(names) if at not in padding])
        warn_of_header(header, name)
        places = dict(zip(names, range(len(names)), strict=True))
        found = table.rows(blocks, [*map(places.__getitem__, picked), *padding], slow=slow)
        for at, (cells, kinds) in enumerate(_without_empty_end(found, table)):
            for column, own in zip(picked, cells.columns, strict=False) if at == 0 else ():
                warn_of_units(own, column)
            for place, own in zip(padding, cells.columns[len(picked) :], strict=True):
                if own.null_count < len(own):
                    raise InputError(
                        f"Column {names[place]} of {name} has no name and starts out empty, but "
                        "holds values later. Name it in the header, or choose columns with "
                        "`--columns`."
                    )
            yield WrittenRows(cells.select(range(len(picked))), kinds)

    def basket_lines(self, records: RecordBlock, head: Block, name: str) -> pa.Array:
        """The lines, less any remarks at the top or a phrase above an empty row that is no item."""
        if records.block.line != head.line or self.options.skip_rows is not None:
            return records.texts
        text = shortened(records.block).text
        start = found.end() if (found := _REMARKS.match(text)) else 0
        title, spaced = _TITLE.match(text, start), not re.search(r"[\t;|,]|^[\d ]+$", text, re.M)
        if title and not spaced and text.count(title[1].strip(' "')) == 1:
            start = title.end()
        elif re.fullmatch(r"(?:[#%@].*\n|[\d ]*\n)*+", text):
            return records.texts
        if lines := text.count("\n", 0, start):
            warn_of_title(head.line + lines, text.partition("\n")[0].strip("\t;|,"), name)
        return records.texts[lines:]

    def check_order_lines(self, owners: Ints, ids: pa.Array, lines: dict[str, pa.Array]) -> None:
        """Refuse ids that stand only on first lines, and a basket of two weights."""
        named = owners >= 0
        orphans = int(np.count_nonzero(~named & flags_of(lines["`--item`"].is_valid())))
        if orphans > owners.max(initial=0) / 10 and named.sum() == owners.max(initial=-1) + 1:
            raise single_lines_error(
                f"{orphans:,} of the rows have no `--basket-id`, and no id recurs"
            )
        if orphans:
            warn(f"Left out {orphans} row{'s' * (orphans > 1)} with an empty `--basket-id`.")
        if WEIGHT in lines:
            stated, own = numbers_written(lines[WEIGHT])[named], owners[named]
            first = stated[np.unique(own, return_index=True)[1]][own]
            if len(odd := np.flatnonzero((stated != first) & ~np.isnan(first))):
                basket = ids[int(np.flatnonzero(named)[odd[0]])].as_py()
                raise InputError(
                    f"Basket {basket!r:.60} has both {first[odd[0]]:g} and {stated[odd[0]]:g} in "
                    f"{self.options.row_weight!r}. With `--row-weight`, all its rows need the same."
                )


def _padding(table: DelimitedTable, block: Block) -> list[int]:
    """The columns with neither a name nor values, as a separator at the end of each line makes."""
    names = table.header.names
    if not (unnamed := [at for at, name in enumerate(names) if not name]):
        return []
    lenient = replace(table, private=True, damageable=False)
    cells = next(lenient.rows([block], unnamed, slow=True)).cells
    empty = [at for at, own in zip(unnamed, cells, strict=True) if own.null_count == len(own)]
    last = max(set(unnamed).difference(empty), default=0)
    return empty if any(names) else [at for at in empty if at > last]


def _without_empty_end(
    found: Iterable[WrittenRows], table: DelimitedTable
) -> Iterator[WrittenRows]:
    """Hold empty rows back until a filled one follows: those below a table are not in it."""
    held: list[WrittenRows] = []
    count, wide = 0, len(table.header.names) > 1
    for rows in found:
        filled = np.flatnonzero(rows.kinds < Row.EMPTY)
        if len(filled):
            end = int(filled[-1]) + 1
            for each in (*held, WrittenRows(rows.cells[:end], rows.kinds[:end])):
                count += int(np.count_nonzero(each.kinds == Row.EMPTY))
                yield each
            held, rows = [], WrittenRows(rows.cells[end:], rows.kinds[end:])
        held += [rows.where(rows.kinds == Row.EMPTY)] * bool((rows.kinds == Row.EMPTY).any())
    if held and wide:
        note(f"Left out the empty rows at the end of {table.name}.")
    if count:
        what, kind = ("empty row", "rows of no items") if wide else ("blank line", "missing values")
        warn(
            f"{table.name} has {count} {what}{'s' * (count > 1)}; these count as {kind}. "
            "To leave them out, add `--skip-empty-rows`."
        )


def _opened(path: str, options: ReadOptions) -> tuple[DelimitedTable | None, Iterator[Block]]:
    """A file's table, if it is delimited text, and its rows' text."""
    if is_stream(path) or isinstance(file := table_file(path), TypedFile):
        return None, iter(())
    head, blocks, options = ExactScanner(options, ColumnPicker(options), ()).text_of(file)
    if isinstance(file, JsonFile) or head.data.startswith(b'{"'):
        return None, blocks
    with held_warnings():
        header = voted_header(head, (), options, path)
    table = DelimitedTable(header, options, path, private=True, damageable=False)
    return table, from_line(blocks, header.first_line)


def locate_row(path: str, options: ReadOptions, row: int) -> str:
    """Where a row, counted from 0, stands in its file, for a message. Reads the file again."""
    table, blocks = _opened(path, options)
    lines: Iterable[int] = (
        line
        for block in blocks
        for line, text in enumerate(block.text.split("\n"), block.line)
        if text.startswith("{")
    )
    if table is not None:
        lines = chain.from_iterable(_lines_of(table, each) for each in table.records(blocks))
    line = next(islice(lines, row, None), None)
    return f"{source_name(path)}, " + (f"row {row + 1}" if line is None else f"line {line}")


def _lines_of(table: DelimitedTable, records: RecordBlock) -> list[int]:
    ends = np.flatnonzero(np.frombuffer(records.block.data, np.uint8) == ord("\n"))
    lines = records.block.line + np.searchsorted(ends, records.starts[:-1])
    kinds = table.parse(records, [0]).kinds
    return list(lines[(kinds != Row.SKIPPED) & (kinds != Row.HEADER)].tolist())


def header_of(path: str, options: ReadOptions) -> list[str]:
    """The names in the header of a delimited file; none for any other file."""
    table = _opened(path, options)[0]
    return [] if table is None else [*filter(None, table.header.names)]
