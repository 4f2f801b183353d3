"""The rows of a delimited table under a known header. Arrow parses the regular blocks."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, reduce
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from veilmine._runtime.arrays import Flags, Ints
from veilmine._runtime.threads import parallel_map
from veilmine.errors import InputError
from veilmine.io.arrow import arrow_numbers, flags_of
from veilmine.io.cells import STRAY, chosen, clean_batch, has_bytes, matches, text_array, values_of
from veilmine.io.csv import records as grammar
from veilmine.io.csv.blocks import Block, filled_width
from veilmine.io.csv.records import NO_SEPARATOR, SEPARATORS, RecordBlock
from veilmine.io.lists import list_lengths
from veilmine.io.options import ReadOptions

_DICTIONARY = pa.dictionary(pa.int32(), pa.string())
_TOTAL = r'(?i:(?:grand |sub-?)?totals?|totaal|totale|sum|summe|gesamt):?"? *'
_QUOTED_CELL = re.compile(r'(?<![^\t;|,])"[^"]*"(?![^\t;|,])')
_TAIL = 1 << 12


class Row(IntEnum):
    """The kind of a record, such as data or totals, judged by itself and the header."""

    DATA = 0
    WIDER = 1  # It has a cell that no option names, where there is no header to show that.
    RAGGED = 2
    TOTALS = 3
    HEADER = 4
    EMPTY = 5
    UNREAD = 6
    SKIPPED = 7


class Header(NamedTuple):
    """A delimited table's names as written, its separator, and the line where its rows begin."""

    names: list[str]
    """All blank if the file has no header."""
    separator: str | None
    """None lets each row use its own."""
    first_line: int
    text: str = ""
    sample: Sequence[list[str]] = ()
    """The first rows, which only an exact run looks at."""


class WrittenRows(NamedTuple):
    """Cells as written, and for each row a `Row`."""

    cells: pa.RecordBatch
    kinds: Ints

    def where(self, kept: Flags) -> "WrittenRows":
        return WrittenRows(chosen(self.cells, kept), self.kinds[kept])


@dataclass(frozen=True)
class DelimitedTable:
    """Reads the text below a header. In a `private` run no single row is an error."""

    header: Header
    options: ReadOptions
    name: str
    private: bool
    trimmed: bool = False
    """Whether rows may lack their last cells, as those of a sheet or of baskets do."""
    damageable: bool = True
    """False if the quotes are Veilmine's own."""

    def rows(
        self, blocks: Iterable[Block], places: list[int], *, slow: bool
    ) -> Iterator[WrittenRows]:
        """The cells at `places`. A `slow` source is not read ahead."""
        mapping = map if slow else parallel_map
        return mapping(lambda records: self.parse(records, places), self.records(blocks))

    def records(self, blocks: Iterable[Block]) -> Iterator[RecordBlock]:
        marks = self.header.separator or SEPARATORS
        for records in grammar.whole_records(blocks, marks, self.name, private=self.private):
            if self.damageable and (self.private or len(self.header.names) > 1):
                grammar.refuse_swallowed_rows(records, self.name, self._is_row)
            yield records

    def _is_row(self, line: str) -> bool:
        """Whether a line has as many cells as the header, not counting the commas of prose."""
        bare, text = _QUOTED_CELL.sub("", line), self.header.text
        for mark in self.header.separator or SEPARATORS:
            prose = len(re.findall(rf"{re.escape(mark)} \D", bare)) * bool(
                text and f"{mark} " not in text
            )
            if bare.count(mark) - prose + 1 == len(self.header.names):
                return True
        return False

    def parse(self, records: RecordBlock, places: list[int]) -> WrittenRows:
        """The cells at `places` of each record, trimmed."""
        batch, kinds = None, None
        if records.regular and self.header.separator not in (None, " "):
            with suppress(pa.ArrowInvalid):
                batch = self._parse_by_arrow(records.block.data, places)
        if batch is None:
            cells = self._split(records.texts)
            columns = [grammar.column_at(cells, place).dictionary_encode() for place in places]
            batch = pa.RecordBatch.from_arrays(columns, names=list(map(str, places)))
            kinds = self._kinds_by_width(cells)
        batch = clean_batch(batch, self.options.missing)
        kinds = np.zeros(len(batch), np.int64) if kinds is None else kinds
        self._mark_others(records, batch, places, kinds)
        if not self.private and len(odd := np.flatnonzero(kinds == Row.RAGGED)):
            raise self._ragged_row_error(records, int(odd[0]))
        return WrittenRows(batch, kinds)

    def _parse_by_arrow(self, data: bytes, places: list[int]) -> pa.RecordBatch:
        names = list(map(str, range(len(self.header.names))))
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            arrow_csv.ParseOptions(
                delimiter=self.header.separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(
                column_types={names[place]: self._types[place] for place in places},
                include_columns=[names[place] for place in places],
                check_utf8=False,
            ),
        )
        columns = [
            each.chunk(0) if each.num_chunks == 1 else each.combine_chunks()
            for each in table.columns
        ]
        return pa.RecordBatch.from_arrays(columns, names=table.column_names)

    @cached_property
    def _types(self) -> list[pa.DataType]:
        """For each column a dictionary, unless nearly every sampled cell is new."""
        sample, types = self.header.sample, [_DICTIONARY] * len(self.header.names)
        for place, cells in zip(range(len(types)), zip_longest(*sample), strict=False):
            if len(set(cells)) > max(100, 0.9 * len(sample)):
                types[place] = pa.string()
        return types

    def _split(self, texts: pa.Array) -> pa.ListArray:
        if self.header.separator:
            return grammar.split(texts, self.header.separator)
        several = len(self.header.names) > 1
        order = SEPARATORS if several or self.options.decimal != "," else SEPARATORS[:-1]
        return grammar.split_by_own(texts, order, several)

    def _kinds_by_width(self, cells: pa.ListArray) -> Ints:
        """Rows that lack a cell, or hold one beyond the header, are ragged."""
        names, lengths = self.header.names, list_lengths(cells)
        kinds = Row.RAGGED * (lengths < (0 if self.trimmed else filled_width(names) or len(names)))
        at = np.flatnonzero(lengths > len(names))
        beyond = pc.list_slice(cells.take(arrow_numbers(at)), len(names))
        filled = matches(pc.utf8_ltrim(pc.binary_join(beyond, text_array([""])[0]), STRAY), "(?s).")
        kinds[at[filled]] = Row.RAGGED if self.header.text or not self.private else Row.WIDER
        return kinds

    def _mark_others(
        self, records: RecordBlock, batch: pa.RecordBatch, places: list[int], kinds: Ints
    ) -> None:
        """Mark the records that are no data. A glance at the block mostly shows that none is."""
        data, separator = records.block.data, self.header.separator or SEPARATORS
        several, marks = len(self.header.names) > 1, grammar.escaped(separator)
        # An exact run takes only the last row for totals.
        totals = rf'^[{marks} "]*{_TOTAL}[{marks}][\d{marks} ".,%$€£()+-]*\d[{marks} "%€)]*$'
        if several and (self.private or re.search(totals, _tail(data), re.MULTILINE)):
            kinds[matches(records.texts, totals)] = Row.TOTALS
        named = self.private or has_bytes(
            values_of(batch[0]), self.header.names[places[0]].encode()
        )
        if several and self.header.text and named and self.header.text.encode() in data:
            kinds[flags_of(pc.is_in(records.texts, text_array([self.header.text])))] = Row.HEADER
        if (empty := _without_values(batch)).any():
            rest = pc.utf8_ltrim(records.texts, STRAY + separator + '"')
            skip = self.options.skip_empty_rows
            kinds[empty & matches(rest, "^$")] = Row.SKIPPED if skip else Row.EMPTY
            rest = pc.utf8_ltrim(records.texts, STRAY.replace(separator[0], ""))
            kinds[matches(rest, "^$") & several] = Row.SKIPPED
        if b"`" in data:
            kinds[matches(records.texts, "^```$")] = Row.SKIPPED

    def _ragged_row_error(self, records: RecordBlock, at: int) -> InputError:
        separator, names = self.header.separator or NO_SEPARATOR, self.header.names
        found = len(grammar.record_cells(records.texts[at].as_py(), separator))
        split = "" if separator == NO_SEPARATOR else f" when split at {separator!r}"
        hint = (
            "one basket a line has no columns, and `--missing` leaves an item out"
            if self.options.baskets
            else "for one basket a line, add `--baskets`"
        )
        return InputError(
            f"{self.name}, line {records.line_of(at)} has {found} cell{'s' * (found != 1)}{split}, "
            f"but the table has {filled_width(names) or len(names)} columns. Mend the row, or see "
            f"`--separator` and `--skip-rows`; {hint}."
        )


def cells_by_place(
    blocks: Iterable[Block], separator: str | None, name: str, *, damageable: bool
) -> Iterator[pa.ListArray]:
    """The cells of each filled row of a private run, where nothing says how many a row has."""
    for records in grammar.whole_records(blocks, separator or SEPARATORS, name, private=True):
        if damageable:
            grammar.refuse_swallowed_rows(records, name, lambda line: True)
        rows = chosen(records.texts, matches(records.texts, f"[^{STRAY}{SEPARATORS}]"))
        if separator:
            yield grammar.split(rows, separator)
        else:
            yield grammar.split_by_own(rows, SEPARATORS, matches(rows, r"^[\d. eE+-]+$"))


def _tail(data: bytes) -> str:
    return data[-_TAIL:].decode(errors="replace")


def _without_values(batch: pa.RecordBatch) -> Flags:
    if not all(column.null_count for column in batch.columns):
        return np.zeros(len(batch), np.bool_)
    return flags_of(reduce(pc.and_, (column.is_null() for column in batch.columns)))
