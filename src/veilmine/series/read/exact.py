"""Reading series where rows may be looked at: votes have no noise, and a bad cell is an error."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from veilmine._runtime import progress
from veilmine._runtime.arrays import Flags, Ints
from veilmine.errors import InputError, NoRowsError, warn
from veilmine.io.cells import matches
from veilmine.io.layout.exact.reading import ExactReader
from veilmine.io.layout.exact.scan import locate_row
from veilmine.io.layout.scan import Written
from veilmine.io.times.cells import NO_TIME, NO_ZONE
from veilmine.io.times.durations import DAY
from veilmine.io.times.timestamps import COMPACT
from veilmine.series.read import votes
from veilmine.series.read.columns import ColumnRoles, Held, roles_of
from veilmine.series.read.containers import SeriesPart
from veilmine.series.read.numbers import read_numbers
from veilmine.series.read.pieces import ParsedRows, Piece
from veilmine.series.read.readings import ColumnTypes, Series
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.read.tables import SeriesReader, SeriesTable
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
    series = SeriesReader(data, options, ExactSeriesTable, by_clock=by_clock).read()
    if not any(map(len, series)) and any(each.cleaning["unplaced"] for each in series):
        raise InputError(
            "No row has both a time and a series id. Check `--time` and `--series-id`."
        )
    refuse_running_totals(running_totals(series, options))
    return series


def running_totals(series: Sequence[Series], options: SeriesOptions) -> list[bool]:
    """The votes of the series from tables on whether they are running totals, if that is open."""
    asked = [each for each in series if each.variable is not None and options.cumulative is None]
    return list(map(votes.is_running_total, asked))


def refuse_running_totals(totals: Sequence[bool]) -> None:
    if 2 * sum(totals) > len(totals):
        raise InputError(votes.RUNNING_TOTAL)


class ExactSeriesTable(SeriesTable):
    """A table whose first rows say what its columns hold, and that votes on its own spelling."""

    private = False

    def __init__(self, part: SeriesPart, options: SeriesOptions, *, by_clock: bool) -> None:
        super().__init__(part, options, by_clock=by_clock)
        self.reader, self._zoned, self._unplaced = ExactReader(self.source), False, 0
        rest = (written for written in self.reader.scan() if len(written.kinds))
        if not (first := list(islice(rest, 1))):
            if part.may_be_empty:
                return
            raise NoRowsError(f"The table is empty: {part.title} has no rows.")
        self._written, batch = chain(first, rest), first[0].units
        if batch.num_columns > _VOTERS and len(batch) == 1 and not options.value:
            raise InputError(f"{part.title} is one long row. Save the readings one a line.")
        header = {name: _held(batch[name], options) for name in batch.schema.names}
        self.roles = roles = roles_of(header, options, part.title, by_clock=by_clock)
        lone = roles.times[0] if len(roles.times) == 1 and not roles.slots else None
        self.types = ColumnTypes(_type_of(batch, roles.series_id), _type_of(batch, lone))
        if roles.times:
            head = self._parse(Written(batch[:1000], first[0].kinds[:1000], {}), roles, options)
            known = head.times[0] != NO_TIME
            self.clock = 2 * np.count_nonzero(head.signs[0] & Sign.TICK.value) <= known.sum()
            self._zoned = self.clock and bool((head.times[1, known][:1] != NO_ZONE).any())
            if options.timezone and not self._zoned:
                warn("`--timezone` changes nothing: the timestamps name no zone to convert from.")

    def pieces(self, options: SeriesOptions) -> Iterator[Piece]:
        piece = Piece(Series(self.part.name, np.empty(0)), ParsedRows.of(np.empty(0)))
        with progress.task(f"Reading {self.part.name}") as advance:
            for piece in super().pieces(options):
                yield piece
                advance(piece.rows.values.size)
        if self._unplaced:
            yield replace(piece, unplaced=self._unplaced)

    def _rows(self, roles: ColumnRoles, options: SeriesOptions) -> Iterator[ParsedRows]:
        """Each batch is held back for as long as the votes so far leave a doubt."""
        held: list[tuple[Written, ParsedRows]] = []
        seen = passed = 0
        late = InputError(f"Numbers like '1.234' in {self.part.title} {votes.UNCLEAR_MARK}.")
        for written in self._written:
            held.append((written, rows := self._parse(written, roles, options)))
            seen |= int(np.bitwise_or.reduce(rows.signs, axis=None))
            found = votes.carried(votes.findings(np.array([seen]), options)[0] * 1.0, 0)
            settled = votes.settled(options, found)
            mark = settled.reading.decimal
            respelled = _TWO_WAYS[mark] if mark != options.reading.decimal else 0
            if passed and settled.interval_end != options.interval_end:
                raise votes.interval_end_error(settled.interval_end)
            if passed & respelled:
                raise late
            if seen & respelled or replace(settled, reading=options.reading) != options:
                held = [(each, self._parse(each, roles, settled)) for each, _ in held]
            options = settled
            if not found & {Finding.UNCLEAR_MARK, Finding.UNCLEAR_ORDER}:
                yield from (self._checked(*each, roles, options.date_order) for each in held)
                held, passed = [], seen
        for written, rows in held:
            bad = (rows.signs[0] & Sign.EITHER_FIRST.value) * (Finding.UNCLEAR_ORDER in found)
            self._refuse(written, roles.times, bad, lambda _: votes.UNCLEAR_ORDER)
            for name, signs in zip(roles.values, rows.signs, strict=True):
                bad = (signs & _TWO_WAYS[None].value) * (Finding.UNCLEAR_MARK in found)
                self._refuse(written, [name], bad, lambda _: votes.UNCLEAR_MARK)
        if held:
            raise late

    def _checked(
        self, written: Written, rows: ParsedRows, roles: ColumnRoles, order: str | None
    ) -> ParsedRows:
        """The rows that have a time and a series. Others are counted if they hold a reading."""
        placed = rows.ids[0] >= 0
        if roles.times:
            bad = (rows.signs[0] & int(Sign.NO_TIME | Sign.TICK * self.clock)) * placed
            self._refuse(written, roles.times, bad, partial(time_fault, order=order))
            placed &= rows.times[0] != NO_TIME
            unlike = placed & ((rows.times[1] != NO_ZONE) != self._zoned)
            self._refuse(written, roles.times, unlike, lambda _: _UNLIKE_ZONES)
        for name, signs in zip(roles.values, rows.signs, strict=True):
            self._refuse(written, [name], (signs & Sign.NO_NUMBER.value) * placed, _number_fault)
        self._unplaced += int((np.isfinite(rows.values[0]) & ~placed).sum())
        times = rows.times[: 1 + self._zoned]
        return rows._replace(signs=rows.signs[:0], times=times).where(placed)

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
    if not numeric or (matches(texts, COMPACT) & (numbers > 1e9)).mean() > 0.5:
        wall, _, signs = read_times([some], plain, dated=False)
        if (dated := signs & (Sign.TIME | Sign.TICK).value == Sign.TIME.value).mean() > 0.5:
            return "datetimes" if (wall[dated] % DAY).any() else "dates"
    if not numeric:
        return "words"
    steps = np.diff(numbers)
    return "counts" if (steps >= 0).all() and steps.any() else "numbers"


def _type_of(batch: pa.RecordBatch, name: str | None) -> str | None:
    kind = pa.string() if name is None else batch.schema.field(name).type
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return None if kind == pa.string() else str(kind).removesuffix("[day]")
