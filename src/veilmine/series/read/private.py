"""Reading series by public facts alone: no row causes a message or affects another."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from veilmine.checks import as_texts
from veilmine.errors import InputError
from veilmine.io.csv.blocks import Block, from_line
from veilmine.io.csv.records import NO_SEPARATOR
from veilmine.io.csv.rows import Header, Row, WrittenRows
from veilmine.io.layout.scan import PartPicker, Scanner, Written
from veilmine.io.names import ColumnPicker, chosen_names, listing
from veilmine.io.options import ReadOptions
from veilmine.io.readers import frames
from veilmine.io.times.cells import NO_TIME, NO_ZONE
from veilmine.io.times.durations import DAY
from veilmine.io.times.timestamps import Stamps
from veilmine.series.read.columns import Held, roles_of
from veilmine.series.read.pieces import ParsedRows, Piece
from veilmine.series.read.series_options import SeriesOptions, split_names
from veilmine.series.read.tables import SeriesReader, SeriesTable
from veilmine.series.read.votes import SIGN_BITS, Sign

_PLACE = re.compile(r"[cC]([1-9]\d{0,3})")
_STARTS_WITH_DATE = re.compile(rb'\s*"?\d{1,4}[-/.]\d\d?[-/.]\d')
_REMARKS = re.compile(rb'(?:(?:# .*|```.*|"?sep=.?"?| *)\n)*')
_LONGEST_TITLE = 30
_NEEDS_ORDER = Sign.DAY_FIRST | Sign.MONTH_FIRST | Sign.EITHER_FIRST


class _SeriesScanner(Scanner):
    """Names the columns of a file that has no header, which are readings after any times."""

    options_of_series: SeriesOptions
    timed = empty = False

    def header(self, head: Block, options: ReadOptions, pick: PartPicker) -> Header | None:
        header, self.empty = super().header(head, options, pick), not head.data.strip()
        # A title can be told from a header only if the table must have several columns.
        for _ in range(_LONGEST_TITLE * self.timed):
            if header is None or not header.text or sum(map(bool, header.names[1:])):
                break
            head = next(from_line([head], header.first_line), Block(b"", header.first_line))
            with suppress(InputError):
                below = super().header(head, replace(options, header=None), pick)
                header = below if below and below.text else header
        if header is None or header.text:
            return header
        named = map(_PLACE.fullmatch, [*self.expected, *options.columns, *options.drop])
        least = 1 + self.timed + (self.options_of_series.series_id is not None)
        header = header._replace(names=[""] * max([least, *(int(at[1]) for at in named if at)]))
        if options.header is None and (remarks := _REMARKS.match(head.data)):
            header = header._replace(first_line=head.line + remarks[0].count(b"\n"))
        if options.separator:
            return header
        if options.header is None and _STARTS_WITH_DATE.match(head.data) and not self.expected:
            self.timed = True
            return header._replace(names=["", ""])
        return header._replace(separator=NO_SEPARATOR) if len(header.names) == 1 else header

    def records(self, chunks: Iterable[list[Any]], pick: PartPicker) -> Iterator[WrittenRows]:
        if self.empty:
            return iter(())
        if not self.options_of_series.value:
            raise InputError(
                f"With `--epsilon`, no name is taken from the rows, and {pick.name} has no header. "
                "Name its keys with `--value`, and any others with `--time` and `--series-id`."
            )
        return super().records(chunks, pick)


class PrivateTable(SeriesTable):
    """A table whose roles come from flags and its header, and whose bad cells are missing."""

    def _open(self) -> Scanner:
        options = self.options
        named = [*split_names(options.value), *split_names(options.time)]
        picker = ColumnPicker(options.reading, choose=self._choose)
        self._types = {name: _held(own) for name, own in self.source.declared_types().items()}
        if frames.is_frame(self.source.data):  # One without rows is never scanned.
            self._choose(list(self._types))
        scanner = _SeriesScanner(options.reading, picker, [*named, *as_texts(options.series_id)])
        scanner.options_of_series = options
        scanner.timed = self.by_clock or bool(named[1:] and options.time) or bool(options.resample)
        return scanner

    def _choose(self, names: Sequence[str]) -> list[str]:
        if self.roles is None:
            header = {n: self._types.get(n) for n in chosen_names(names, self.options.reading)}
            self.roles = roles_of(header, self.options, self.part.title, by_clock=self.by_clock)
            if self.roles.wide and self.roles.series_id is not None:
                raise InputError(
                    f"Each id has readings in {listing(self.roles.values)}. With `--epsilon`, name "
                    "those in `--value A,B` and leave out `--wide`, so that the noise hides all."
                )
        return self.roles.used

    def pieces(self, options: SeriesOptions) -> Iterator[Piece]:
        if (roles := self.roles) is None:
            return
        if roles.series_id is not None or roles.wide:
            # No id is empty. Tables that are timed differently clash here, whatever they hold.
            stamps = Stamps(np.empty(0, np.int64), None) if roles.times else None
            yield Piece("", "", ParsedRows([np.empty(0)], stamps), roles._replace(unused=[]))
        yield from self._as_pieces(self._rows(each, options) for each in self._scan())

    def _rows(self, written: Written, options: SeriesOptions) -> ParsedRows:
        """All rows that have a series. Those without a time only vote."""
        cells = self._parse(written, options)
        whole = written.kinds != Row.RAGGED
        values = [np.where(whole, each, np.nan) for each in cells.values]
        signs, stamps = [each * whole for each in cells.signs], None
        if cells.times is not None:
            wall, offsets, own = cells.times
            if self._by_days:  # Only a clock places a duration.
                own = np.where(own & Sign.TICK.value, Sign.NO_TIME.value, own)
            signs = [each | own | wall // DAY * (wall != NO_TIME) << SIGN_BITS for each in signs]
            known = own & (Sign.TIME | _NEEDS_ORDER * (not options.any_day_order)) == Sign.TIME
            ahead = np.where((offsets == NO_ZONE) | self._by_days, 0, offsets)
            stamps = Stamps(np.where(known, wall - ahead, NO_TIME), None)
        return ParsedRows(values, stamps, cells.ids, signs).where(cells.placed)


class PrivateReader(SeriesReader):
    """Reads the series that have readings. Making one declares the roles of its first table."""

    table_type, private = PrivateTable, True

    @property
    def first_table(self) -> SeriesTable | None:
        """The first that has a header, or columns that flags name."""
        return next((table for table in self.tables() if table.roles), None)


def _held(declared: str) -> Held | None:
    if declared.startswith(("date", "timestamp")):
        return "stamps"
    return "numerals" if re.match(r"u?int\d|float|double|decimal", declared) else None
