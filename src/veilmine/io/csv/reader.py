"""Reading CSV and its relatives: each block of whole rows is one call to Arrow's parser."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

import pyarrow as pa
import pyarrow.csv as arrow_csv

from veilmine._runtime.progress import note
from veilmine._runtime.threads import parallel_map
from veilmine.errors import InputError, warn
from veilmine.io.cells import clean_batch
from veilmine.io.csv.blocks import Block, check_quotes, occurrences, records, split_head, whole_rows
from veilmine.io.csv.decimal_marks import DecimalMarks
from veilmine.io.csv.layout import NO_SEPARATOR, CsvLayout, filled_width, find_layout
from veilmine.io.csv.warnings import (
    warn_of_header,
    warn_of_labels,
    warn_of_title,
    warn_of_totals_row,
)
from veilmine.io.names import ColumnPicker, distinct_names
from veilmine.io.options import ReadOptions

_DICTIONARY = pa.dictionary(pa.int32(), pa.string())
_EXTRA_SPACES = re.compile(r'("[^"]*")|^ +| +$|(?<= ) +', re.MULTILINE)


def _column_types(layout: CsvLayout) -> Iterator[pa.DataType]:
    """Dictionaries make later steps cheap, unless nearly every cell is new, as readings are."""
    for place in range(len(layout.header)):
        distinct = {cells[place] for cells in layout.sample if place < len(cells)}
        yield pa.string() if len(distinct) > max(100, 0.9 * len(layout.sample)) else _DICTIONARY


class TextTable:
    """A delimited table, to be read once."""

    def __init__(self, blocks: Iterator[Block], options: ReadOptions, name: str) -> None:
        head = split_head(blocks, 1 if options.header is False else 2, options.skip_rows)
        self._layout = layout = find_layout(head, options, name)
        self._blocks = chain([head.after(layout.first_line - head.line)], blocks)
        self._options, self._name = options, name
        self._separator = layout.separator
        self._names = distinct_names(layout.header)
        self._types = dict(zip(self._names, _column_types(layout), strict=True))
        self._empty_rows = 0
        self._last_line = ""

    def batches(self, picker: ColumnPicker, *, slow: bool) -> Iterator[pa.RecordBatch]:
        """Clean batches of the picked columns. A `slow` source is not read ahead."""
        layout, name = self._layout, self._name
        if layout.title:
            line = layout.first_line - any(layout.header)
            warn_of_title(line, layout.title[0][1][0], name)
        blocks = self._row_blocks()
        first = next(blocks, None)
        if first is None:
            return
        whole = self._parse(first, self._names)
        padding = self._padding(whole)
        picked = picker.pick([each for each in self._names if each not in padding], name)
        warn_of_header(layout, name)
        warn_of_labels(
            whole.select(picked), dict(zip(self._names, layout.header, strict=True)), name
        )
        rest = (map if slow else parallel_map)(lambda b: self._parse(b, picked + padding), blocks)
        marks = DecimalMarks(self._options, name)
        for batch in chain([whole], rest):
            for column in padding:
                if batch[column].null_count < batch.num_rows:
                    raise InputError(
                        f"Column {column} of {name} has no name and starts out empty, but holds "
                        "values later. Name it in the header, or choose columns with --columns."
                    )
            yield marks.plain(batch.select(picked))
        self._report()

    def line_of(self, row: int) -> int | None:
        """The line on which a row, counted from 0, begins."""
        for block in self._row_blocks():
            for line, _ in self._rows(block):
                if row == 0:
                    return line
                row -= 1
        return None

    def _padding(self, first: pa.RecordBatch) -> list[str]:
        """Columns with neither a name nor values, as a separator at the end of each line makes."""
        if self._options.columns:
            return []
        header = self._layout.header
        empty = [
            not written and column.null_count == first.num_rows
            for written, column in zip(header, first.columns, strict=True)
        ]
        if not any(header):
            last = max((place for place, is_empty in enumerate(empty) if not is_empty), default=0)
            return self._names[last + 1 :]
        return [name for name, is_empty in zip(self._names, empty, strict=True) if is_empty]

    def _row_blocks(self) -> Iterator[Block]:
        for block in self._without_tail(whole_rows(self._blocks, self._separator, self._name)):
            text = _EXTRA_SPACES.sub(r"\1", block.text) if self._separator == " " else block.text
            if "\u2212" in text:  # The typographic minus, as in numbers copied from a page.
                text = re.sub(r"(?<!\w)\u2212(?=\d)", "-", text)
            text = self._after_empty_rows(text)
            self._last_line = text[text.rfind("\n", 0, -1) + 1 : -1]
            yield Block(text, block.line)

    def _after_empty_rows(self, text: str) -> str:
        """Count the empty rows, or turn them into blank lines if they are to be skipped."""
        mark = re.escape(self._separator)
        empty = r"\n[ \t]*(?=\n)" if len(self._names) == 1 else rf"\n{mark}[{mark} ]*(?=\n)"
        if not re.search(empty, f"\n{text}"):
            return text
        outside_quotes = re.compile(rf'((?<=[{mark}\n])"[^"]*+(?:""[^"]*+)*+")|{empty}')
        if self._options.skip_empty_rows:
            return outside_quotes.sub(lambda found: found[1] or "\n", f"\n{text}")[1:]
        self._empty_rows += outside_quotes.findall(f"\n{text}").count("")
        return text

    def _without_tail(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Hold empty rows back until a filled one follows: those below a table are not in it."""
        held = Block("", 0)
        for block in blocks:
            if held.text:
                block = Block(held.text + block.text, held.line)
            filled = len(block.text.rstrip(f" \t\n{self._separator}"))
            end = block.text.index("\n", filled) + 1 if filled else 0
            if block.text.endswith("\n```\n", 0, end):
                end -= len("```\n")
            tail = block.text[end:]
            held = Block(tail, block.line_at(end) if tail else 0)
            if end:
                yield Block(block.text[:end], block.line)
        if self._separator in held.text.replace(" ", ""):
            note(f"Left out the empty rows at the end of {self._name}, from line {held.line}.")

    def _parse(self, block: Block, wanted: list[str]) -> pa.RecordBatch:
        batch, quoted = None, '"' in block.text
        if not (quoted and f'{self._separator} "' in block.text):
            with suppress(pa.ArrowInvalid):
                batch = self._arrow_batch(block.text, wanted)
        if quoted and (batch is None or batch.num_rows != occurrences(block.text, "\n")):
            check_quotes(block, self._separator, self._name)
        if batch is None:
            mended = io.StringIO()
            writer = csv.writer(mended, delimiter=self._separator, quoting=csv.QUOTE_ALL)
            writer.writerows(cells for _, cells in self._rows(block))
            batch = self._arrow_batch(mended.getvalue(), wanted)
        return clean_batch(batch, self._options.missing)

    def _arrow_batch(self, text: str, wanted: list[str]) -> pa.RecordBatch:
        encoded = text.encode(errors="replace") or b"\n"
        table = arrow_csv.read_csv(
            pa.BufferReader(encoded),
            arrow_csv.ReadOptions(
                column_names=self._names, use_threads=False, block_size=len(encoded) + 1
            ),
            arrow_csv.ParseOptions(
                delimiter=self._separator,
                newlines_in_values=True,
                ignore_empty_lines=self._skips_blank_lines,
            ),
            arrow_csv.ConvertOptions(
                column_types=self._types, include_columns=wanted, check_utf8=False
            ),
        )
        columns = [column.combine_chunks() for column in table.columns]
        return pa.RecordBatch.from_arrays(columns, names=wanted)

    @property
    def _skips_blank_lines(self) -> bool:
        return len(self._names) > 1 or self._options.skip_empty_rows

    def _rows(self, block: Block) -> Iterator[tuple[int, list[str]]]:
        """Row by row, forgiving lines of spaces and separators at the end of a line."""
        width = len(self._names)
        least = filled_width(self._layout.header) or width
        for line, cells in records(block, self._separator, self._name):
            if len(cells) <= 1 and not any(cells) and self._skips_blank_lines:
                continue
            if any(cells[width:]) or (any(cells) and len(cells) < least):
                raise self._ragged(line, len(cells), least)
            yield line, (cells + [""] * width)[:width]

    def _ragged(self, line: int, found: int, expected: int) -> InputError:
        split = "" if self._separator == NO_SEPARATOR else f" when split at {self._separator!r}"
        return InputError(
            f"{self._name}, line {line} has {found} cell{'s' * (found != 1)}{split}, but the table "
            f"has {expected} columns. Mend the row, or see --separator and --skip-rows; "
            "for one basket a line, add --baskets."
        )

    def _report(self) -> None:
        if len(self._names) > 1:
            warn_of_totals_row(self._last_line, self._separator, self._name)
        if count := self._empty_rows:
            one_column = len(self._names) == 1
            what, read_as = (
                ("blank line", "missing values")
                if one_column
                else ("empty row", "rows of no items")
            )
            warn(
                f"{self._name} has {count} {what}{'s' * (count > 1)}; these count as {read_as}. "
                "To leave them out, add --skip-empty-rows."
            )
