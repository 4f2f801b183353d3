"""Typed and written timestamps as microseconds, each cell by itself."""

import re
from functools import partial

import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Ints
from veilmine.io.arrow import flags_of, numbers_of
from veilmine.io.times.date_formats import DATE_ORDERS, readings_of_date
from veilmine.io.times.durations import DAY, SECOND
from veilmine.io.times.timestamps import (
    FURTHEST,
    map_distinct,
    split_timestamps,
    stamps_at,
)

# Each time is two numbers: what the clock showed, and how far that was ahead of UTC.
NO_TIME = NO_ZONE = np.iinfo(np.int64).min
YEAR_LAST = re.compile(r"[^\d]*\d\d?([^\w]+)\d\d?[^\w]+\d+[^\d]*")


def typed_times(cells: pa.Array, *, by_clock: bool) -> Ints:
    kind, times = cells.type, np.full((2, len(cells)), NO_TIME)
    if not (pa.types.is_timestamp(kind) or pa.types.is_date(kind)) and (
        by_clock or pa.types.is_interval(kind)
    ):
        return times
    unit = getattr(kind, "unit", "D" if kind == pa.date32() else "ms")
    counts = numbers_of(cells.view(pa.int32() if kind.bit_width == 32 else pa.int64()))
    size = {"D": DAY, "s": SECOND, "ms": 1000}.get(unit, 1)
    whole = counts.astype(np.int64) // (1000 if unit == "ns" else 1)
    known = flags_of(cells.is_valid()) & (np.abs(whole.astype(np.float64)) < FURTHEST / size)
    stamps = stamps_at(whole[known] * size, getattr(kind, "tz", None))
    times[0, known] = stamps.wall
    times[1, known] = NO_ZONE if stamps.offsets is None else stamps.offsets
    return times


def written_times(texts: pa.Array, order: str | None) -> Ints:
    written = split_timestamps(texts)
    midnights, known = map_distinct(written.dates, partial(_midnight, order=order))
    known &= ~np.any(list(written.faults.values()), axis=0)
    wall = np.where(known, midnights + written.since, NO_TIME)
    return np.stack([wall, np.where(written.zoned, written.offsets, NO_ZONE)])


def _midnight(text: str, order: str | None) -> int | None:
    """The date's midnight; with no order, only where its spelling leaves no doubt.

    Even 31/12/2024 is then unread, or a file that puts the month first would lose twelve days a
    month and still seem to work.
    """
    if order is None and (numeric := YEAR_LAST.fullmatch(text)):
        return readings_of_date(text).get("dmy") if numeric[1].strip() == "." else None
    readings = readings_of_date(text)
    if order is None and (len(readings) < len(DATE_ORDERS) or len(set(readings.values())) > 1):
        return None
    return readings.get(order or "ymd")
