"""Reading CSV under a given layout: regular blocks by a kernel, and others by Arrow's parser."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.csv as arrow_csv

from veilmine._runtime.progress import note
from veilmine._runtime.threads import parallel_map
from veilmine.errors import InputError
from veilmine.io.cells import clean_batch
from veilmine.io.csv.blocks import (
    Block,
    check_quotes,
    filled_width,
    records,
    whole_rows,
)
from veilmine.io.names import distinct_names
from veilmine.io.options import ReadOptions

NO_SEPARATOR = "\x1f"

_LARGE = 1 << 21
_TAIL = 1 << 12
_DICTIONARY = pa.dictionary(pa.int32(), pa.string())
_EXTRA_SPACES = re.compile(r'("[^"]*")|^ +| +$|(?<= ) +', re.MULTILINE)


Row = tuple[int, list[str]]


class CsvLayout(NamedTuple):
    """How a delimited table is laid out, whether that was stated or inferred."""

    separator: str
    header: list[str]
    """One name a column, as written; all blank if the file has no header."""
    first_line: int
    """Where the rows begin."""
    title: Sequence[Row] = ()
    sample: Sequence[list[str]] = ()
    """The first rows."""


def _column_types(layout: CsvLayout) -> Iterator[pa.DataType]:
    """Each column's Arrow type: a dictionary, unless nearly every sampled cell is new."""
    for place in range(len(layout.header)):
        distinct = {cells[place] for cells in layout.sample if place < len(cells)}
        yield pa.string() if len(distinct) > max(100, 0.9 * len(layout.sample)) else _DICTIONARY


class TextTable:
    """A delimited table, to be read once. `blocks` start at the layout's first line."""

    def __init__(
        self, blocks: Iterator[Block], layout: CsvLayout, options: ReadOptions, name: str
    ) -> None:
        self.layout, self._options, self._name = layout, options, name
        self._separator = layout.separator
        self.names = distinct_names(layout.header)
        self._types = dict(zip(self.names, _column_types(layout), strict=True))
        self.blocks = self._row_blocks(blocks)
        self.empty_rows, self.last_line = 0, ""

    def batches(self, wanted: list[str], *, slow: bool) -> Iterator[pa.RecordBatch]:
        """The wanted columns of the remaining blocks. A `slow` source is not read ahead."""
        return (map if slow else parallel_map)(lambda block: self.parse(block, wanted), self.blocks)

    def line_of(self, row: int) -> int | None:
        """The line on which a row, counted from 0, begins."""
        lines = (line for block in self.blocks for line, _ in self._split_rows(block))
        return next(islice(lines, row, None), None)

    def _row_blocks(self, blocks: Iterator[Block]) -> Iterator[Block]:
        for block in self._drop_empty_tail(whole_rows(blocks, self._separator, self._name)):
            text = _EXTRA_SPACES.sub(r"\1", block.text) if self._separator == " " else block.text
            if "\u2212" in text:  # The typographic minus, as in numbers copied from a page.
                text = re.sub(r"(?<!\w)\u2212(?=\d)", "-", text)
            block, mark = block.with_text(text), self._separator
            if len(self.names) == 1 or text.startswith(mark) or block.count(f"\n{mark}"):
                block = block.with_text(text := self._count_or_blank_empty_rows(text))
            self.last_line = text[text.rfind("\n", 0, -1) + 1 : -1]
            yield block

    def _count_or_blank_empty_rows(self, text: str) -> str:
        """Count the empty rows, or turn them into blank lines if they are to be skipped."""
        mark = re.escape(self._separator)
        empty = r"\n[ \t]*(?=\n)" if len(self.names) == 1 else rf"\n{mark}[{mark} ]*(?=\n)"
        if not re.search(empty, f"\n{text}"):
            return text
        outside_quotes = re.compile(rf'((?<=[{mark}\n])"[^"]*+(?:""[^"]*+)*+")|{empty}')
        if self._options.skip_empty_rows:
            return outside_quotes.sub(lambda found: found[1] or "\n", f"\n{text}")[1:]
        self.empty_rows += outside_quotes.findall(f"\n{text}").count("")
        return text

    def _drop_empty_tail(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Hold empty rows back until a filled one follows: those below a table are not in it."""
        held = Block("", 0)
        for block in blocks:
            if held.text:
                block = Block(held.text + block.text, held.line)
            blank, start = f" \t\n{self._separator}", max(len(block.text) - _TAIL, 0)
            filled = len(block.text[start:].rstrip(blank))  # Spares a copy of the whole block.
            filled = start + filled if filled else len(block.text.rstrip(blank))
            end = block.text.index("\n", filled) + 1 if filled else 0
            if block.text.endswith("\n```\n", 0, end):
                end -= len("```\n")
            tail = block.text[end:]
            held = Block(tail, block.line_at(end) if tail else 0)
            if end:
                yield block.with_text(block.text[:end])
        if self._separator in held.text.replace(" ", ""):
            note(f"Left out the empty rows at the end of {self._name}, from line {held.line}.")

    def parse(self, block: Block, wanted: list[str]) -> pa.RecordBatch:
        """The wanted columns of one block, as trimmed text."""
        if len(block.text) >= _LARGE and len(self.names) > 1:
            from veilmine.io.csv.regular import regular_columns  # Small files need no kernels.

            places = {name: place for place, name in enumerate(self.names)}
            kinds = {places[name]: self._types[name] for name in wanted}
            shape = block.lines, self._separator, len(self.names)
            if columns := regular_columns(block.encoded, *shape, kinds):
                return clean_batch(
                    pa.RecordBatch.from_arrays(columns, wanted), self._options.missing
                )
        batch, quoted = None, '"' in block.text
        if not (quoted and block.count(f'{self._separator} "')):
            with suppress(pa.ArrowInvalid):
                batch = self._arrow_batch(block, wanted)
        if quoted and (batch is None or batch.num_rows != block.lines):
            check_quotes(block, self._separator, self._name)
        if batch is None:
            mended = io.StringIO()
            writer = csv.writer(mended, delimiter=self._separator, quoting=csv.QUOTE_ALL)
            writer.writerows(cells for _, cells in self._split_rows(block))
            batch = self._arrow_batch(block.with_text(mended.getvalue()), wanted)
        return clean_batch(batch, self._options.missing)

    def _arrow_batch(self, block: Block, wanted: list[str]) -> pa.RecordBatch:
        encoded = block.encoded or b"\n"
        table = arrow_csv.read_csv(
            pa.BufferReader(encoded),
            arrow_csv.ReadOptions(
                column_names=self.names, use_threads=False, block_size=len(encoded) + 1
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
        columns = [
            each.chunk(0) if each.num_chunks == 1 else each.combine_chunks()
            for each in table.columns
        ]
        return pa.RecordBatch.from_arrays(columns, names=wanted)

    @property
    def _skips_blank_lines(self) -> bool:
        return len(self.names) > 1 or self._options.skip_empty_rows

    def _split_rows(self, block: Block) -> Iterator[tuple[int, list[str]]]:
        """Row by row, forgiving lines of spaces and separators at the end of a line."""
        width = len(self.names)
        least = filled_width(self.layout.header) or width
        for line, cells in records(block, self._separator, self._name):
            if len(cells) <= 1 and not any(cells) and self._skips_blank_lines:
                continue
            if any(cells[width:]) or (any(cells) and len(cells) < least):
                raise self._ragged_row_error(line, len(cells), least)
            yield line, (cells + [""] * width)[:width]

    def _ragged_row_error(self, line: int, found: int, expected: int) -> InputError:
        split = "" if self._separator == NO_SEPARATOR else f" when split at {self._separator!r}"
        return InputError(
            f"{self._name}, line {line} has {found} cell{'s' * (found != 1)}{split}, but the table "
            f"has {expected} columns. Mend the row, or see `--separator` and `--skip-rows`; "
            "for one basket a line, add `--baskets`."
        )
