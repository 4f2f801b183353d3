"""Timestamps as numbers, and splitting written ones into date, time of day and zone."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime.arrays import Flags, Ints
from veilmine.errors import InputError
from veilmine.io.arrow import arrow_numbers, flags_of, numbers_of
from veilmine.io.cells import text_array
from veilmine.io.times.date_formats import time_of_day, utc_offset
from veilmine.io.times.durations import HOUR

TICK = 1_000_000  # Times that are plain numbers are held in millionths.
FURTHEST = 3 * 10**17  # From 1970, in microseconds.

_PARTS = (
    r"(?i)^(?:(?P<day>\d{8})[T _]?(?P<compact>\d{4}(?:\d\d)?)|(?P<date>[^:]*?[T\s_,:-])"
    r"(?P<clock>\d\d?:\d\d(?::\d\d)?))(?:[.,](?P<fraction>\d{1,12}))?\s*"
    r"(?:(?P<half>[ap])\.?m\.?)?(?P<zone>.*)$|^(?P<alone>.*)$"
)
_MONTH_DAY, _HOUR = r"(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])", r"([01]\d|2[0-4])"
# Ten digits are also Unix seconds, which reach 1970010100 in the year 2032.
COMPACT = (
    rf"^((19|20)\d\d{_MONTH_DAY}({_HOUR}[0-5]\d([0-5]\d(\d{{3}}){{0,3}})?)?"
    rf"|(19[7-9]|20\d)\d{_MONTH_DAY}{_HOUR})$"
)
_RESPELLINGS = {
    r"^(\d{4}-\d\d-\d\d[T ]\d\d)(Z|[+-]\d\d(?::?\d\d)?)?$": r"\1:00\2",
    r"^(\d{10})$": r"\100",
    r"^(\d{14})(\d{3}|\d{6}|\d{9})$": r"\1.\2",
}
SPREADSHEET_DAYS_TO_1970 = 25569


class Stamps(NamedTuple):
    """Times as the clock showed them, and, if the data says so, how far that was ahead of UTC."""

    wall: Ints
    offsets: Ints | None


class WrittenTimes(NamedTuple):
    """The parts of written timestamps. `faults` marks, for each problem, the cells that have it."""

    dates: pa.Array
    since: Ints
    offsets: Ints
    zoned: Flags
    faults: dict[str, Flags]


def split_timestamps(cells: pa.Array) -> WrittenTimes:
    """Each text's date as written, its time since midnight, and its offset from UTC."""
    for spelling, plain in _RESPELLINGS.items():
        cells = pc.replace_substring_regex(cells, spelling, plain)
    parts = pc.extract_regex(cells, _PARTS)
    nothing = text_array([""])[0]
    fields = zip(parts.type.names, parts.flatten(), strict=True)
    part = {name: pc.coalesce(texts, nothing) for name, texts in fields}

    def joined(*names: str) -> pa.Array:
        return pc.binary_join_element_wise(*(part[name] for name in names), nothing)

    since, timed = map_distinct(joined("compact", "clock"), time_of_day)
    half, _ = map_distinct(part["half"], lambda text: " ap".index(text.lower()))
    timed &= (half == 0) | (since < 13 * HOUR)
    since = np.where(half > 0, since % (12 * HOUR) + (half - 1) * 12 * HOUR, since)
    fraction = pc.utf8_rpad(pc.utf8_slice_codeunits(part["fraction"], 0, 6), 6, "0")
    since += numbers_of(fraction.cast(pa.int64()))
    offsets, known = map_distinct(part["zone"], lambda text: utc_offset(text) if text else 0)
    faults = {
        "is not a timestamp": ~flags_of(parts.is_valid()),
        "has no valid time of day": ~timed,
        "ends in an unknown zone. Write it as an offset, such as +01:00": ~known,
    }
    zoned = numbers_of(pc.binary_length(part["zone"])) > 0
    return WrittenTimes(joined("day", "date", "alone"), since, offsets, zoned, faults)


def map_distinct(texts: pa.Array, meaning: Callable[[str], int | None]) -> tuple[Ints, Flags]:
    """Each text's `meaning`, worked out once for equal texts, and whether it has one."""
    encoded = texts.dictionary_encode()
    rows = numbers_of(encoded.indices)
    meanings = [meaning(text) for text in encoded.dictionary.to_pylist()]
    known = np.array([found is not None for found in meanings], np.bool_)
    return np.array([found or 0 for found in meanings], np.int64)[rows], known[rows]


def join_date_and_time(texts: list[pa.Array]) -> pa.Array:
    """Timestamps from a column of dates and one of times of day or of whole hours."""
    dates = pc.replace_substring_regex(texts[0], r"[T ]00:00(:00(\.0+)?)?$", "")
    clocks = pc.replace_substring_regex(texts[-1], r"^(\d\d?)$", r"\1:00")
    return pc.binary_join_element_wise(dates, *texts[1:-1], clocks, text_array([" "])[0])


def stamps_at(instants: Ints, zone: str | None) -> Stamps:
    """These microseconds from 1970, by the clock of `zone`."""
    if zone is None:
        return Stamps(instants, None)
    cells = arrow_numbers(instants).cast(pa.timestamp("us", zone))
    wall = numbers_of(pc.local_timestamp(cells).cast(pa.int64()))
    return Stamps(wall, wall - instants)


def check_zone(zone: str) -> None:
    """Refuse a name that is not in the time zone database."""
    try:
        stamps_at(np.zeros(1, np.int64), zone)
    except (pa.ArrowException, TypeError):
        raise InputError(f"Unknown `--timezone {zone!r}`. Name one such as Europe/Paris.") from None
