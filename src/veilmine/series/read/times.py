"""The grammar of timestamps: what a cell means never depends on another cell."""

from contextlib import suppress
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime.arrays import Floats, Ints
from veilmine.io.arrow import arrow_numbers, flags_of, numbers_of
from veilmine.io.cells import by_row, chosen, matches
from veilmine.io.layout.columns import stored_kind
from veilmine.io.times.cells import NO_TIME, NO_ZONE, YEAR_LAST, typed_times
from veilmine.io.times.date_formats import readings_of_date
from veilmine.io.times.durations import DAY, MINUTE, SECOND, microseconds
from veilmine.io.times.timestamps import (
    COMPACT,
    FURTHEST,
    SPREADSHEET_DAYS_TO_1970,
    join_date_and_time,
    map_distinct,
    split_timestamps,
    stamps_at,
)
from veilmine.series.read.numbers import read_numbers
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.read.votes import Sign

_SPAN = (
    r"^(.*?\d:\d\d[^\s/]*(?: [AaPp][Mm])?)(?: +(?:-|to|bis) +| *[\x{2013}\x{2014}] *|/).*\d:\d\d.*$"
)
_QUICK = r"^(\d{4}-[\d :.T-]*|[\d.]*)$"  # Quicker to read than to group.
_UNIX_UNITS = ((1e8, 1e6), (1e11, 1e3), (1e14, 1.0), (1e17, 1e-3))
"""The least Unix time in each unit, from seconds to nanoseconds, and the unit in microseconds."""
_YEAR_1 = -719_162 * DAY


def read_times(
    columns: list[pa.Array], options: SeriesOptions, *, dated: bool, ticks: bool = False
) -> Ints:
    """Each row's time in microseconds, from one column or from a date and a time of day.

    The lines are what the clock showed or `NO_TIME`, how far that was ahead of UTC or `NO_ZONE`,
    and the `Sign`s. If `dated`, numbers may be a spreadsheet's dates; if `ticks`, none is a date.
    """
    cells = columns[0] if len(columns) == 1 else _joined(columns).dictionary_encode()
    if cells.type == pa.string() and not matches(cells[:1], _QUICK).all():
        cells = cells.dictionary_encode()
    if not pa.types.is_dictionary(cells.type):
        return _read_times(cells, options, dated=dated, ticks=ticks)
    found = _read_times(cells.dictionary, options, dated=dated, ticks=ticks)
    return np.stack([*map(partial(by_row, cells), found, (NO_TIME, NO_ZONE, 0))])


def _read_times(cells: pa.Array, options: SeriesOptions, *, dated: bool, ticks: bool) -> Ints:
    if pa.types.is_temporal(cells.type):
        clock = stored_kind(cells.type) in ("date", "datetime")
        ticks_only = np.full(len(cells), 0 if clock else Sign.TICK.value)
        times = np.vstack([typed_times(cells, by_clock=False), ticks_only])
    else:
        times = _from_cells(cells, options, dated=dated, ticks=ticks)
    wall, offsets, signs = times
    known = wall != NO_TIME
    signs |= np.where(known, Sign.TIME.value, flags_of(cells.is_valid()) * Sign.NO_TIME.value)
    if options.interval_end:
        wall[known] -= microseconds(str(options.interval_end))
    if options.timezone is not None and (zoned := known & (offsets != NO_ZONE)).any():
        wall[zoned], offsets[zoned] = stamps_at(wall[zoned] - offsets[zoned], options.timezone)
    return times


def time_fault(text: str, order: str | None) -> str:
    """Why a text is no time, as the end of a sentence about it."""
    written = split_timestamps(pc.replace_substring_regex(pa.array([text]), _SPAN, r"\1"))
    if order and readings_of_date(written.dates[0].as_py()).keys() - {order}:
        written.faults[f"is no date in the order {order}. Check `--date-order`"] = np.ones(1, bool)
    unknown = "is not a timestamp. Write it like 2024-01-31 13:00, or use `--no-time`"
    return next((problem for problem, bad in written.faults.items() if bad[0]), unknown)


def _joined(columns: list[pa.Array]) -> pa.Array:
    """A date and a time of day as one text. A cell that holds both stands alone."""
    texts = [column.cast(pa.string()) for column in columns]
    texts[-1] = pc.replace_substring_regex(texts[-1], r"^(\d\d?)\.0$", r"\1")
    texts[-1] = pc.replace_substring_regex(texts[-1], r"^(\d\d?(:\d\d)?) ?- ?\d\d?(:\d\d)?$", r"\1")
    timed = pc.match_substring_regex(texts[0], r"\d:\d\d")
    midnight = pc.match_substring_regex(texts[0], r"[T ]00:00(:00(\.0+)?)?$")
    joined = pc.coalesce(join_date_and_time(texts), texts[0])
    whole = pc.match_substring_regex(texts[-1], r"\d{8}$|\d[-/. ]\w+[-/. ]\d")
    whole = pc.and_not(whole, pc.match_substring_regex(texts[-1], r"^\d\d?:"))
    joined = pc.if_else(pc.and_kleene(whole.is_valid(), whole), texts[-1], joined)
    return pc.if_else(pc.and_not(timed, midnight), texts[0], joined)


def _from_cells(cells: pa.Array, options: SeriesOptions, *, dated: bool, ticks: bool) -> Ints:
    times = np.full((3, len(cells)), NO_TIME)
    times[2] = 0
    with suppress(pa.ArrowInvalid):  # A short cut, to the meaning that these cells have below.
        if cells.type == pa.string() and cells[:1].cast("timestamp[us]") is not None:
            wall = numbers_of(cells.cast("timestamp[us]").cast("int64"), null=NO_TIME)
            times[0] = np.where(wall < _YEAR_1, NO_TIME, wall)
            times[2] = _clock_signs(wall % DAY) * (times[0] != NO_TIME)
            return times
    numbers = read_numbers(cells, options.reading.decimal, None, distinct=True)[0]
    written = np.isnan(numbers) & flags_of(cells.is_valid())
    with np.errstate(all="ignore"):  # Digits alone begin with the century.
        leading = numbers / 10 ** np.floor(np.log10(numbers))
    maybe = (numbers > 1e7) & (leading >= 1.9) & (leading < 2.1) & (not ticks)
    times[:, ~written] = _from_numbers(numbers[~written], dated=dated, ticks=ticks)
    texts = chosen(cells, rows := written | maybe)
    if pa.types.is_floating(texts.type):
        texts = arrow_numbers(np.minimum(numbers[rows], 1e15).astype(np.int64))
    texts = pc.replace_substring_regex(texts.cast(pa.string()), r"^(\d+)\.0$", r"\1")
    own = written[rows] | matches(texts, COMPACT)
    times[:, np.flatnonzero(rows)[own]] = _from_texts(chosen(texts, own), options)
    return times


def _from_texts(texts: pa.Array, options: SeriesOptions) -> Ints:
    """A span of time counts from its start."""
    written = split_timestamps(pc.replace_substring_regex(texts, _SPAN, r"\1"))
    midnights, known = map_distinct(written.dates, partial(_midnight, order=options.date_order))
    known &= ~np.any(list(written.faults.values()), axis=0)
    signs = (map_distinct(written.dates, _date_sign)[0] | _clock_signs(written.since)) * known
    wall = np.where(known, midnights + written.since, NO_TIME)
    return np.stack([wall, np.where(written.zoned, written.offsets, NO_ZONE), signs])


def _midnight(text: str, order: str | None) -> int | None:
    """With no order, that which fits, and the day first if several do."""
    readings = readings_of_date(text)
    return readings.get(order) if order else next(iter(readings.values()), None)


def _date_sign(text: str) -> int:
    readings, numeric = readings_of_date(text), YEAR_LAST.fullmatch(text)
    if numeric is None or not readings.keys() & {"dmy", "mdy"}:
        return 0
    if "ymd" in readings and "-" in numeric[1]:  # A year of two digits leads only with hyphens.
        return Sign.EITHER_FIRST
    if "dmy" not in readings:
        return Sign.MONTH_FIRST
    if numeric[1].strip() == ".":
        return Sign.LIKELY_DAY_FIRST
    if "mdy" not in readings:
        return Sign.DAY_FIRST
    return Sign.EITHER_FIRST * (readings["dmy"] != readings["mdy"])


@cache
def _signs_of_minutes() -> Ints:
    minutes = np.arange(24 * 60 + 1)
    signs = (minutes == 0) * Sign.MIDNIGHT.value | (minutes == 24 * 60) * Sign.END_OF_DAY.value
    for length, off in ((60, Sign.OFF_HOUR), (30, Sign.OFF_HALF), (15, Sign.OFF_QUARTER)):
        signs |= (minutes % length > 0) * off.value
    return np.asarray(signs)


def _clock_signs(since: Ints) -> Ints:
    return _signs_of_minutes().take(since // MINUTE, mode="clip")


def _from_numbers(numbers: Floats, *, dated: bool, ticks: bool) -> Ints:
    """Unix times by their size. Smaller numbers are spreadsheet dates, or else give order alone."""
    numbers = np.where(np.abs(numbers) < 1e20, numbers, np.nan)
    days = (numbers > 10_000) & (numbers < 80_000) & (dated and not ticks)
    seconds = np.rint((numbers - SPREADSHEET_DAYS_TO_1970) * (DAY // SECOND))
    scaled, unix = np.where(days, seconds, numbers) * SECOND, (numbers >= 1e8) & (not ticks)
    for least, size in _UNIX_UNITS:
        scaled = np.where(unix & (numbers >= least), numbers * size, scaled)
    known = np.abs(scaled) < FURTHEST
    wall = np.where(known, np.rint(np.where(known, scaled, 0)).astype(np.int64), NO_TIME)
    return np.stack([wall, np.where(unix, 0, NO_ZONE), (known & ~unix & ~days) * Sign.TICK.value])
