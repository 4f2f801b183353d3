"""The fixed grammar of timestamps: what a cell means never depends on another cell."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine.io.arrow import arrow_numbers, flags_of, numbers_of
from veilmine.io.times.cells import EITHER_ORDER, NO_TIME, NO_ZONE, typed_times, written_times
from veilmine.io.times.durations import DAY, SECOND
from veilmine.io.times.timestamps import (
    COMPACT,
    FURTHEST,
    SPREADSHEET_DAYS_TO_1970,
    join_date_and_time,
    stamps_at,
)
from veilmine.series.fixed.numbers import Marks, read_numbers
from veilmine.series.read.series_options import SeriesOptions

_ISO = r"^[12]\d{3}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d)?$"
_UNIX_UNITS = ((1e8, 1e6), (1e11, 1e3), (1e14, 1.0), (1e17, 1e-3))
"""The least Unix time in each unit, from seconds to nanoseconds, and the unit in microseconds."""


def date_rule(*, any_day_order: bool) -> str:
    """What a run without --date-order says of dates that end in their year."""
    if any_day_order:
        return (
            "Dates such as 01/02/2024 are read day first where both orders fit (with --timezone, "
            "only with --date-order)."
        )
    return (
        "If the dates look like 31/12/2024 or 12/31/2024, add --date-order dmy or mdy: without "
        "it, no such row is read. 01.02.2024 is read day first."
    )


def read_times(
    columns: list[pa.Array], options: SeriesOptions, marks: Marks, *, by_clock: bool
) -> tuple[Ints, Flags]:
    """Each row's time in microseconds, and whether it has one.

    With `by_clock` that is what the clock showed, and otherwise the instant.
    """
    columns = [c.dictionary_decode() if pa.types.is_dictionary(c.type) else c for c in columns]
    cells = columns[0] if len(columns) == 1 else _joined(columns)
    if pa.types.is_temporal(cells.type):
        wall, offsets = typed_times(cells, by_clock=by_clock)
    else:
        order = options.date_order or (EITHER_ORDER if options.any_day_order else None)
        wall, offsets = _from_cells(cells, order, marks, by_clock=by_clock)
    known = wall != NO_TIME
    zoned = known & (offsets != NO_ZONE)
    instants = wall[zoned] - offsets[zoned]
    if not by_clock:
        wall[zoned] = instants
    elif options.timezone is not None:
        wall[zoned] = stamps_at(instants, options.timezone).wall
    return wall, known


def _joined(columns: list[pa.Array]) -> pa.Array:
    """A date and a time of day as one text. A cell that holds both stands alone."""
    texts = [column.cast(pa.string()) for column in columns]
    texts[-1] = pc.replace_substring_regex(texts[-1], r"^(\d\d?)\.0$", r"\1")
    timed = pc.match_substring_regex(texts[0], r"\d:\d\d")
    midnight = pc.match_substring_regex(texts[0], r"[T ]00:00(:00(\.0+)?)?$")
    joined = pc.coalesce(join_date_and_time(texts), texts[0])
    whole = pc.match_substring_regex(texts[-1], r"\d{8}$|\d[-/. ]\w+[-/. ]\d")
    whole = pc.and_not(whole, pc.match_substring_regex(texts[-1], r"^\d\d?:"))
    joined = pc.if_else(pc.and_kleene(whole.is_valid(), whole), texts[-1], joined)
    return pc.if_else(pc.and_not(timed, midnight), texts[0], joined)


def _from_cells(cells: pa.Array, order: str | None, marks: Marks, *, by_clock: bool) -> Ints:
    texts, times = cells.cast(pa.string()), np.full((2, len(cells)), NO_TIME)
    left = flags_of(texts.is_valid())
    iso = pc.match_substring_regex(texts, _ISO)
    try:  # A short cut, which gives these cells the meaning that `written_times` does.
        times[0, flags_of(iso)] = numbers_of(texts.filter(iso).cast("timestamp[us]").cast("int64"))
        left &= ~flags_of(iso)
    except pa.ArrowInvalid:
        pass
    rows = np.flatnonzero(left)
    texts = texts.take(arrow_numbers(rows))
    numbers = read_numbers(texts, marks)
    whole = (np.abs(numbers) < 1e15) & (numbers == np.floor(numbers))
    digits = arrow_numbers(np.where(whole, numbers, 0).astype(np.int64), valid=whole)
    texts = pc.coalesce(digits.cast(pa.string()), texts)
    written = np.isnan(numbers) | flags_of(pc.match_substring_regex(texts, COMPACT))
    times[:, rows[written]] = written_times(
        texts.take(arrow_numbers(np.flatnonzero(written))), order
    )
    times[:, rows[~written]] = _from_numbers(numbers[~written], by_clock=by_clock)
    return times


def _from_numbers(numbers: Floats, *, by_clock: bool) -> Ints:
    """Unix times by their size. Smaller numbers are spreadsheet dates, or else give order alone."""
    numbers = np.where(np.abs(numbers) < 1e20, numbers, np.nan)
    if by_clock:
        seconds = np.rint((numbers - SPREADSHEET_DAYS_TO_1970) * (DAY // SECOND))
        scaled = np.where((numbers > 10_000) & (numbers < 80_000), seconds * SECOND, np.nan)
    else:
        scaled = numbers * SECOND
    for least, size in _UNIX_UNITS:
        scaled = np.where(numbers >= least, numbers * size, scaled)
    known = np.abs(scaled) < FURTHEST
    wall = np.where(known, np.rint(np.where(known, scaled, 0)).astype(np.int64), NO_TIME)
    return np.stack([wall, np.where(numbers >= _UNIX_UNITS[0][0], 0, NO_ZONE)])
