"""Reading series where rows may be looked at: votes have no noise, and a bad cell is an error."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
import pyarrow as pa

from veilmine._runtime import progress
from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine.errors import InputError, NoRowsError, warn
from veilmine.io.cells import matches
from veilmine.io.layout.columns import stored_kind
from veilmine.io.layout.exact.scan import ExactScanner, locate_row
from veilmine.io.layout.scan import Scanner, Written
from veilmine.io.names import ColumnPicker
from veilmine.io.source import TableSource
from veilmine.io.times.cells import NO_TIME, NO_ZONE
from veilmine.io.times.durations import DAY
from veilmine.io.times.timestamps import COMPACT, Stamps
from veilmine.series.read import votes
from veilmine.series.read.columns import Held, roles_of
from veilmine.series.read.containers import Part
from veilmine.series.read.numbers import read_numbers
from veilmine.series.read.pieces import ParsedRows, Piece
from veilmine.series.read.readings import ColumnTypes, Series
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.read.tables import Cells, SeriesReader, SeriesTable
from veilmine.series.read.times import read_times, time_fault
from veilmine.series.read.votes import Finding, Sign

_MISSING = ". If it marks a missing reading, name it with `--missing`"
_CLOCK = r"(?i)^\d\d?:\d\d(:\d\d(\.\d+)?)?\s*([ap]m)?( ?- ?\d\d?:\d\d)?$"
_VOTERS = 50  # So many cells of a column say what it holds.
_TWO_WAYS = {
    ",": Sign.POINT_OR_GROUP | Sign.COMMA_AS_GROUP,
    ".": Sign.COMMA_AS_MARK,
    None: Sign.POINT_OR_GROUP | Sign.COMMA_AS_GROUP | Sign.COMMA_AS_MARK,
}
"""The cells whose meaning a decimal mark changes."""


def read_series(data: Any, options: SeriesOptions, *, by_clock: bool) -> list[Series]:
    """Read and clean `data` once. With `by_clock`, times are taken as the clock showed them."""
    return ExactReader(data, options, by_clock=by_clock).read()


def refuse_running_totals(totals: int, series: int) -> None:
    """Stop if so many of the series from tables are running totals that they carry the vote."""
    if 2 * totals > series:
        raise InputError(votes.RUNNING_TOTAL)


class ExactTable(SeriesTable):
    """A table whose first rows say what its columns hold, and that votes on its own spelling."""

    def __init__(self, part: Part, options: SeriesOptions, *, by_clock: bool) -> None:
        super().__init__(part, options, by_clock=by_clock)
        self._zoned = False
        if not self._held and part.may_be_empty:
            return
        if not self._held:
            raise NoRowsError(f"The table is empty: {part.title} has no rows.")
        batch = self._held[0].units
        if batch.num_columns > _VOTERS and len(batch) == 1 and not options.value:
            raise InputError(f"{part.title} is one long row. Save the readings one a line.")
        header = {name: _held(batch[name], options) for name in batch.schema.names}
        self.roles = roles = roles_of(header, options, part.title, by_clock=by_clock)
        ids, times = (
            _type_of(batch, name) for name in (roles.series_id, *roles.times[:1], None)[:2]
        )
        self.types = ColumnTypes(ids, times if len(roles.times) == 1 and not roles.slots else None)
        if first := self._parse(
            self._held[0]._replace(units=batch[:1000], kinds=self._held[0].kinds[:1000]), options
        ).times:
            known = first.wall != NO_TIME
            self.clock = 2 * np.count_nonzero(first.signs & Sign.TICK.value) <= known.sum()
            self._zoned = self.clock and bool((first.offsets[known][:1] != NO_ZONE).any())
            if options.timezone and not self._zoned:
                warn("`--timezone` changes nothing: the timestamps name no zone to convert from.")

    def _open(self) -> Scanner:
        reading = self.options.reading
        return ExactScanner(TableSource(self.part.data, reading), ColumnPicker(reading), ())

    def pieces(self, options: SeriesOptions) -> Iterator[Piece]:
        with progress.task(f"Reading {self.part.name}") as advance:
            for piece in self._as_pieces(self._voted(options)) if self.roles else ():
                yield piece
                advance(len(piece.rows.values[0]))

    def _voted(self, options: SeriesOptions) -> Iterator[ParsedRows]:
        """The rows, each batch held back for as long as the votes so far leave a doubt."""
        held: list[tuple[Written, Cells]] = []
        seen = passed = 0
        for written in self._scan():
            held.append((written, cells := self._parse(written, options)))
            signs = [*cells.signs, *([cells.times.signs] if cells.times else [])]
            seen = reduce(or_, (int(np.bitwise_or.reduce(each)) for each in signs), seen)
            found = votes.carried(votes.findings(np.array([seen]), options)[0] * 1.0, 0)
            if (settled := votes.settled(options, found)) != options:
                if settled.interval_end != options.interval_end and passed:
                    raise votes.interval_end_error(settled.interval_end)
                mark = settled.reading.decimal
                if mark != options.reading.decimal and passed & _TWO_WAYS[mark]:
                    raise InputError(
                        f"Numbers like '1.234' in {self.part.title} {votes.UNCLEAR_MARK}."
                    )
                if replace(settled, reading=options.reading) != options or seen & _TWO_WAYS[mark]:
                    held = [(each, self._parse(each, settled)) for each, _ in held]
                options = settled
            if not found & {Finding.UNCLEAR_MARK, Finding.UNCLEAR_ORDER}:
                yield from (self._checked(*each, options) for each in held)
                held, passed = [], seen
        for written, cells in held:
            self._checked(written, cells, options, doubts=found)
        if held:
            raise InputError(f"Numbers like '1.234' in {self.part.title} {votes.UNCLEAR_MARK}.")

    def _checked(
        self, written: Written, cells: Cells, options: SeriesOptions, doubts: Any = ()
    ) -> ParsedRows:
        """The rows that have a time and a series. Others are counted if they hold a reading."""
        assert self.roles is not None
        placed, stamps = cells.placed, None
        if cells.times is not None:
            names, (wall, offsets, signs) = self.roles.times, cells.times
            if Finding.UNCLEAR_ORDER in doubts:
                self._refuse(written, names, signs & Sign.EITHER_FIRST, votes.UNCLEAR_ORDER)
            odd = Sign.NO_TIME | Sign.TICK * self.clock
            self._refuse(written, names, (signs & int(odd)) * placed, None, options.date_order)
            placed = placed & (wall != NO_TIME)
            unlike = "differs from earlier rows: give all or none a time zone"
            self._refuse(written, names, placed & ((offsets != NO_ZONE) != self._zoned), unlike)
            stamps = Stamps(wall, offsets if self._zoned else None)
        for name, signs in zip(self.roles.values, cells.signs, strict=True):
            if Finding.UNCLEAR_MARK in doubts:
                self._refuse(written, [name], signs & _TWO_WAYS[None].value, votes.UNCLEAR_MARK)
            self._refuse(
                written, [name], (signs & Sign.NO_NUMBER.value) * placed, "is not a number"
            )
        self.cleaning["unplaced"] += int((np.isfinite(cells.values[0]) & ~placed).sum())
        return ParsedRows(cells.values, stamps, cells.ids).where(placed)

    def _refuse(
        self,
        written: Written,
        names: Sequence[str],
        bad: Flags | Ints,
        why: str | None,
        order: Any = None,
    ) -> None:
        """Raise an error that names the first `bad` row's cell; with no `why`, that of a time."""
        if not bad.any():
            return
        row = int(np.argmax(bad != 0))
        text = " ".join(str(written.units[name][row].as_py()) for name in names)
        if why == "is not a number":
            marked = re.fullmatch(r"[+-]?\d[\d.,' ]*\d", text)
            why += ". Check `--decimal`" if marked else _MISSING
        row += written.start
        place = f"{self.part.title}, row {row + 1}"
        if isinstance(self.part.data, str):
            place = locate_row(self.part.data, self.options.reading, row)
        raise InputError(
            f"{place}: {text[:60]!r} in column {names[0]!r} {why or time_fault(text, order)}."
        )


class ExactReader(SeriesReader):
    """Reads series, and refuses a bad cell or a spelling that stays in doubt."""

    table_type, private = ExactTable, False

    def read(self, options: SeriesOptions | None = None, *, again: bool = False) -> list[Series]:
        series = super().read(options, again=again)
        if not any(map(len, series)) and any(each.cleaning["unplaced"] for each in series):
            raise InputError(
                "No row has both a time and a series id. Check `--time` and `--series-id`."
            )
        refuse_running_totals(*running_totals(series, self.options))
        return series

    def _readings(self, values: Any, name: str) -> Floats:
        try:
            array = np.asarray(values)
        except ValueError:
            raise InputError(
                f"Series {name!r} mixes numbers and lists. Pass numbers only."
            ) from None
        if array is not values:
            return self.readings(Part(array, name))
        if array.dtype.kind in "fiub":
            return np.asarray(array)
        readings = np.empty(len(array))
        for index, value in enumerate(array.tolist()):
            try:
                readings[index] = np.nan if value is None else float(value)
            except (TypeError, ValueError, OverflowError):
                raise InputError(
                    f"Series {name!r}, index {index}: {value!r:.60} is not a number. "
                    "Use NaN or None for a missing reading."
                ) from None
        return readings


def running_totals(series: Sequence[Series], options: SeriesOptions) -> tuple[int, int]:
    """How many series are running totals, and how many were asked: those from tables."""
    asked = [each for each in series if each.variable is not None and options.cumulative is None]
    return sum(map(votes.is_running_total, asked)), len(asked)


def _held(cells: pa.Array, options: SeriesOptions) -> Held | None:
    """What most of a column's first cells hold; None if it has none, as a late meter's."""
    some = cells.drop_null()[:_VOTERS]
    some = some.dictionary_decode() if pa.types.is_dictionary(some.type) else some
    if not len(some):
        return None
    if (
        stored_kind(some.type) == "time"
        or matches(texts := some.cast(pa.string()), _CLOCK).mean() > 0.5
    ):
        return "clocks"
    numbers = read_numbers(some, options.reading.decimal, None)[0]
    numeric = np.isfinite(numbers).mean() > 0.5 or matches(texts, "(?i)^[+-]?inf").all()
    wall = read_times(
        [some], replace(options, date_order=None, timezone=None, interval_end=0), dated=False
    ).wall
    compact = (matches(texts, COMPACT) & (numbers > 1e9)).mean() > 0.5
    if (
        stored_kind(some.type) != "duration"
        and (compact or not numeric)
        and (wall != NO_TIME).mean() > 0.5
    ):
        return "datetimes" if (wall[wall != NO_TIME] % DAY).any() else "dates"
    if not numeric:
        return "words"
    steps = np.diff(numbers)
    return "counts" if (steps >= 0).all() and steps.any() else "numbers"


def _type_of(batch: pa.RecordBatch, name: str | None) -> str | None:
    kind = pa.string() if name is None else batch.schema.field(name).type
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return None if kind == pa.string() else str(kind).removesuffix("[day]")
