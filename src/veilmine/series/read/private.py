"""Reading series by public facts alone: no row causes a message or affects another."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from veilmine.checks import as_texts
from veilmine.errors import InputError
from veilmine.io.csv.blocks import Block, from_line
from veilmine.io.csv.records import NO_SEPARATOR
from veilmine.io.csv.rows import Header, Row
from veilmine.io.layout.header import stated_header
from veilmine.io.layout.reader import Reader
from veilmine.io.layout.scan import Written
from veilmine.io.names import chosen_names, listing
from veilmine.io.options import ReadOptions
from veilmine.io.readers import frames
from veilmine.io.times.cells import NO_TIME, NO_ZONE
from veilmine.io.times.durations import DAY
from veilmine.series.read.columns import ColumnRoles, Held, roles_of
from veilmine.series.read.containers import SeriesPart, within_limit
from veilmine.series.read.pieces import ParsedRows, Piece
from veilmine.series.read.readings import Series
from veilmine.series.read.series_options import SeriesOptions, split_names
from veilmine.series.read.tables import SeriesTable
from veilmine.series.read.votes import SIGN_BITS, Sign

_PLACE = re.compile(r"[cC]([1-9]\d{0,3})")
_STARTS_WITH_DATE = re.compile(rb'\s*"?\d{1,4}[-/.]\d\d?[-/.]\d')
_REMARKS = re.compile(rb'(?:(?:# .*|```.*|"?sep=.?"?| *)\n)*')
_LONGEST_TITLE = 30
_OF_READINGS = Sign.NO_TIME.value - 1  # The signs below those of times.
_NEEDS_ORDER = Sign.DAY_FIRST | Sign.MONTH_FIRST | Sign.EITHER_FIRST


class PrivateSeriesTable(SeriesTable):
    """A table whose roles come from flags and its header, and whose bad cells are missing."""

    private = True

    def __init__(self, part: SeriesPart, options: SeriesOptions, *, by_clock: bool) -> None:
        super().__init__(part, options, by_clock=by_clock)
        self._declared, self._empty = self.source.declared_types(), False
        self._named = [*split_names(options.value), *split_names(options.time)]
        self._timed = by_clock or bool(self._named[1:] and options.time) or bool(options.resample)
        self._named += as_texts(options.series_id)
        if frames.is_frame(part.data):  # One without rows is never scanned.
            self._choose(list(self._declared))
        self.reader, self._scanned = self._opened(), False
        self._held: list[Written] = []

    def pieces(self, options: SeriesOptions) -> Iterator[Piece]:
        if self.roles and (self.roles.series_id or self.roles.wide):
            # No id is empty. Tables that are timed differently clash here, whatever they hold.
            yield Piece(
                Series("", np.empty(0)), ParsedRows.of(np.empty(0), len(self.roles.times[:1]))
            )
        yield from super().pieces(options)

    def _opened(self) -> Reader:
        return Reader(
            self.source, expected=self._named, choose=self._choose, find_header=self._header
        )

    def _header(
        self, head: Block, expected: Sequence[str], options: ReadOptions, name: str
    ) -> Header | None:
        """A file that has no header holds readings, after any times and ids."""
        header, self._empty = stated_header(head, expected, options, name), not head.data.strip()
        # A title can be told from a header only if the table must have several columns.
        for _ in range(_LONGEST_TITLE * self._timed):
            if header is None or not header.text or sum(map(bool, header.names[1:])):
                break
            head = next(from_line([head], header.first_line), Block(b"", header.first_line))
            with suppress(InputError):
                below = stated_header(head, expected, replace(options, header=None), name)
                header = below if below and below.text else header
        if header is None or header.text:
            return header
        line, unsure = header.first_line, options.header is None
        if unsure and (remarks := _REMARKS.match(head.data)):
            line = head.line + remarks[0].count(b"\n")
        dated = unsure and not expected and _STARTS_WITH_DATE.match(head.data)
        named = map(_PLACE.fullmatch, [*expected, *options.columns, *options.drop])
        least = 1 + bool(self._timed or dated) + (self.options.series_id is not None)
        width = max([least, *(int(place[1]) for place in named if place)])
        alone = width == 1 and not options.separator
        return Header([""] * width, NO_SEPARATOR if alone else header.separator, line)

    def _choose(self, names: Sequence[str]) -> list[str]:
        if self._empty:
            return []
        if self.roles is None:
            if not self.options.value and {*names} <= {*self._named} and not self._declared:
                raise InputError(
                    f"With `--epsilon`, no name is taken from the rows, and {self.part.title} has "
                    "no header. Name its keys with `--value`, and any others with `--time` and "
                    "`--series-id`."
                )
            chosen = chosen_names(names, self.options.reading)
            header = {name: _held(self._declared.get(name, "")) for name in chosen}
            self.roles = roles_of(header, self.options, self.part.title, by_clock=self.by_clock)
            if self.roles.wide and self.roles.series_id is not None:
                raise InputError(
                    f"Each id has readings in {listing(self.roles.values)}. With `--epsilon`, name "
                    "those in `--value A,B` and leave out `--wide`, so that the noise hides all."
                )
        return self.roles.used

    def _scan(self) -> Iterator[Written]:
        """The cells as they are written. Those that cannot be read again are kept."""
        first, self._scanned = not self._scanned, True
        if self.source.is_rereadable:
            return (self.reader if first else self._opened()).scan()
        self._held += self.reader.scan() if first else ()
        return iter(self._held)

    def _rows(self, roles: ColumnRoles, options: SeriesOptions) -> Iterator[ParsedRows]:
        """All rows that have a series. Those without a time only vote."""
        by_days = self.by_clock or bool(roles.slots)
        for written in (each for each in self._scan() if len(each.kinds)):
            values, signs, times, ids = self._parse(written, roles, options)
            ragged = written.kinds == Row.RAGGED
            values[:, ragged] = np.nan
            signs[:, ragged] &= ~_OF_READINGS
            if roles.times:
                wall, offsets = times
                if by_days:  # Only a clock places a duration.
                    ticks = signs[0] & Sign.TICK.value != 0
                    signs[:, ticks] = signs[:, ticks] & _OF_READINGS | Sign.NO_TIME.value
                unsure = int(Sign.TIME | _NEEDS_ORDER * (not options.any_day_order))
                ahead = np.where((offsets == NO_ZONE) | by_days, 0, offsets)
                times = np.where(signs[:1] & unsure == Sign.TIME, wall - ahead, NO_TIME)
                signs |= wall // DAY * (wall != NO_TIME) << SIGN_BITS
            yield ParsedRows(within_limit(values), signs, times, ids).where(ids[0] >= 0)


def _held(declared: str) -> Held | None:
    if declared.startswith(("date", "timestamp")):
        return "stamps"
    return "numerals" if re.match(r"u?int\d|float|double|decimal", declared) else None
