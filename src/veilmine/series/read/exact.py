"""Reading series where rows may be looked at: votes have no noise, and a bad cell is an error."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from veilmine._runtime import progress
from veilmine._runtime.arrays import Flags, Ints
from veilmine.errors import InputError, NoRowsError, warn
from veilmine.io.cells import matches
from veilmine.io.layout.exact.scan import ExactScanner, locate_row
from veilmine.io.layout.scan import Scanner, Written
from veilmine.io.names import ColumnPicker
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

_UNLIKE_ZONES = "differs from earlier rows: give all or none a time zone"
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


def running_totals(series: Sequence[Series], options: SeriesOptions) -> list[bool]:
    """The votes of the series from tables on whether they are running totals, if that is open."""
    asked = [each for each in series if each.variable is not None and options.cumulative is None]
    return list(map(votes.is_running_total, asked))


def refuse_running_totals(totals: Sequence[bool]) -> None:
    if 2 * sum(totals) > len(totals):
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
        lone = roles.times[0] if len(roles.times) == 1 and not roles.slots else None
        self.types = ColumnTypes(_type_of(batch, roles.series_id), _type_of(batch, lone))
        head = Written(batch[:1000], self._held[0].kinds[:1000], {})
        if times := self._parse(head, options).times:
            known = times.wall != NO_TIME
            self.clock = 2 * np.count_nonzero(times.signs & Sign.TICK.value) <= known.sum()
            self._zoned = self.clock and bool((times.offsets[known][:1] != NO_ZONE).any())
            if options.timezone and not self._zoned:
                warn("`--timezone` changes nothing: the timestamps name no zone to convert from.")

    def _open(self) -> Scanner:
        reading = self.options.reading
        return ExactScanner(reading, ColumnPicker(reading), ())

    def pieces(self, options: SeriesOptions) -> Iterator[Piece]:
        with progress.task(f"Reading {self.part.name}") as advance:
            for piece in self._as_pieces(self._voted(options)) if self.roles else ():
                yield piece
                advance(len(piece.rows.values[0]))

    def _voted(self, options: SeriesOptions) -> Iterator[ParsedRows]:
        """The rows, each batch held back for as long as the votes so far leave a doubt."""
        held: list[tuple[Written, Cells]] = []
        seen = passed = 0
        late = InputError(f"Numbers like '1.234' in {self.part.title} {votes.UNCLEAR_MARK}.")
        for written in self._scan():
            held.append((written, cells := self._parse(written, options)))
            for signs in (*cells.signs, *(cells.times or ())[2:]):
                seen |= int(np.bitwise_or.reduce(signs))
            found = votes.carried(votes.findings(np.array([seen]), options)[0] * 1.0, 0)
            settled = votes.settled(options, found)
            mark = settled.reading.decimal
            respelled = _TWO_WAYS[mark] if mark != options.reading.decimal else 0
            if passed and settled.interval_end != options.interval_end:
                raise votes.interval_end_error(settled.interval_end)
            if passed & respelled:
                raise late
            if seen & respelled or replace(settled, reading=options.reading) != options:
                held = [(each, self._parse(each, settled)) for each, _ in held]
            options = settled
            if not found & {Finding.UNCLEAR_MARK, Finding.UNCLEAR_ORDER}:
                yield from (self._checked(*each, options.date_order) for each in held)
                held, passed = [], seen
        for written, cells in held:
            if cells.times and Finding.UNCLEAR_ORDER in found:
                bad = cells.times.signs & Sign.EITHER_FIRST.value
                self._refuse(written, self._roles.times, bad, lambda _: votes.UNCLEAR_ORDER)
            for name, signs in zip(self._roles.values, cells.signs, strict=True):
                bad = (signs & _TWO_WAYS[None].value) * (Finding.UNCLEAR_MARK in found)
                self._refuse(written, [name], bad, lambda _: votes.UNCLEAR_MARK)
        if held:
            raise late

    def _checked(self, written: Written, cells: Cells, order: str | None) -> ParsedRows:
        """The rows that have a time and a series. Others are counted if they hold a reading."""
        placed, stamps = cells.placed, None
        if cells.times is not None:
            names, (wall, offsets, signs) = self._roles.times, cells.times
            bad = (signs & int(Sign.NO_TIME | Sign.TICK * self.clock)) * placed
            self._refuse(written, names, bad, partial(time_fault, order=order))
            placed = placed & (wall != NO_TIME)
            unlike = placed & ((offsets != NO_ZONE) != self._zoned)
            self._refuse(written, names, unlike, lambda _: _UNLIKE_ZONES)
            stamps = Stamps(wall, offsets if self._zoned else None)
        for name, signs in zip(self._roles.values, cells.signs, strict=True):
            self._refuse(written, [name], (signs & Sign.NO_NUMBER.value) * placed, _number_fault)
        self.cleaning["unplaced"] += int((np.isfinite(cells.values[0]) & ~placed).sum())
        return ParsedRows(cells.values, stamps, cells.ids).where(placed)

    def _refuse(
        self, written: Written, names: Sequence[str], bad: Flags | Ints, why: Callable[[str], str]
    ) -> None:
        """Raise an error that names the cell of the first `bad` row, if there is one."""
        for row in np.flatnonzero(bad)[:1].tolist():
            text = " ".join(str(written.units[name][row].as_py()) for name in names)
            place = f"{self.part.title}, row {written.start + row + 1}"
            if isinstance(self.part.data, str):
                place = locate_row(self.part.data, self.options.reading, written.start + row)
            raise InputError(f"{place}: {text[:60]!r} in column {names[0]!r} {why(text)}.")


def _number_fault(text: str) -> str:
    if re.fullmatch(r"[+-]?\d[\d.,' ]*\d", text):
        return "is not a number. Check `--decimal`"
    return "is not a number. If it marks a missing reading, name it with `--missing`"


class ExactReader(SeriesReader):
    """Reads series, and refuses a bad cell or a spelling that stays in doubt."""

    table_type, private = ExactTable, False

    def read(self, options: SeriesOptions | None = None, *, again: bool = False) -> list[Series]:
        series = super().read(options, again=again)
        if not any(map(len, series)) and any(each.cleaning["unplaced"] for each in series):
            raise InputError(
                "No row has both a time and a series id. Check `--time` and `--series-id`."
            )
        refuse_running_totals(running_totals(series, self.options))
        return series

    def _no_number(self, value: Any, place: str) -> float:
        raise InputError(
            f"{place}: {value!r:.60} is not a number. Pass numbers only, and NaN or None for a "
            "missing reading."
        )


def _held(cells: pa.Array, options: SeriesOptions) -> Held | None:
    """What most of a column's first cells hold; None if it has none, as a late meter's."""
    some = cells.drop_null()[:_VOTERS]
    some = some.dictionary_decode() if pa.types.is_dictionary(some.type) else some
    if not len(some):
        return None
    texts, plain = some.cast(pa.string()), SeriesOptions(reading=options.reading)
    if matches(texts, _CLOCK).mean() > 0.5:
        return "clocks"
    numbers = read_numbers(some, options.reading.decimal, None)[0]
    numeric = np.isfinite(numbers).mean() > 0.5 or matches(texts, "(?i)^[+-]?inf").all()
    compact = (matches(texts, COMPACT) & (numbers > 1e9)).mean() > 0.5
    wall, _, signs = read_times([some], plain, dated=False)
    dated = signs & (Sign.TIME | Sign.TICK).value == Sign.TIME.value
    if (compact or not numeric) and dated.mean() > 0.5:
        return "datetimes" if (wall[dated] % DAY).any() else "dates"
    if not numeric:
        return "words"
    steps = np.diff(numbers)
    return "counts" if (steps >= 0).all() and steps.any() else "numbers"


def _type_of(batch: pa.RecordBatch, name: str | None) -> str | None:
    kind = pa.string() if name is None else batch.schema.field(name).type
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return None if kind == pa.string() else str(kind).removesuffix("[day]")
