"""Reading a column of timestamps in the one spelling that its rows show."""

import re

import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine.data.values import numbers_in
from veilmine.errors import warn
from veilmine.io.arrow import arrow_numbers, numbers_of
from veilmine.io.times.date_formats import DATE_ORDERS, readings_of_date
from veilmine.io.times.durations import DAY, SECOND
from veilmine.io.times.timestamps import (
    COMPACT,
    FURTHEST,
    SPREADSHEET_DAYS_TO_1970,
    TICK,
    Stamps,
    split_timestamps,
    stamps_at,
)
from veilmine.series.read.series_options import SeriesOptions


class BadCellError(Exception):
    """Cells that cannot be read; whoever knows the file turns the first `row` into a place."""

    def __init__(self, bad: Flags, problem: str) -> None:
        self.bad, self.row, self.problem = bad, int(np.argmax(bad)), problem


class AmbiguousDateError(BadCellError):
    """Dates whose day and month cannot be told apart, until a later row settles it."""


def looks_like_timestamp(text: str) -> bool:
    """Whether `text` is a date, with or without a time, and no plain number."""
    if text.lstrip("+-").replace(".", "", 1).isdecimal():
        return False
    head = text.partition(":")[0].rstrip("0123456789") if ":" in text else text
    return bool(readings_of_date(head) or (len(head) > 12 and readings_of_date(head[:8])))


def is_compact_time(text: str) -> bool:
    """Whether `text` is a date and a time in digits alone, from `yyyymmddHH` to nanoseconds."""
    return len(text) > 8 and re.fullmatch(COMPACT, text) is not None


class TimestampReader:
    """Reads the batches of one column, and remembers what they have settled."""

    def __init__(self, options: SeriesOptions, *, by_clock: bool, named_dates: bool) -> None:
        self._orders = [options.date_order] if options.date_order else list(DATE_ORDERS)
        self._zone, self._by_clock = options.timezone, by_clock
        self._named_dates, self._text = named_dates, False
        self._numbers: str | None = None
        self._zoned: bool | None = None

    @property
    def clock(self) -> bool:
        """Whether the times have a clock; plain numbers give order and gaps but no midnight."""
        return self._numbers != "ticks"

    def read(self, cells: pa.Array) -> Stamps:
        """The times in `cells`, of which there is at least one and none is null."""
        if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            stamps = _from_arrow(cells)
        elif pa.types.is_duration(cells.type):
            self._numbers = "ticks"
            stamps = Stamps(numbers_of(cells.cast("duration[us]", safe=False).cast("int64")), None)
        elif self._numbers or (not self._text and _mostly_numbers(cells) and not _compact(cells)):
            stamps = self._from_numbers(cells)
        else:
            self._text = True
            stamps = self._from_text(cells.cast(pa.string()))
        self._require_agreement(np.array([stamps.offsets is not None]))
        if self._zone is None:
            return stamps
        if stamps.offsets is None:
            warn("`--timezone` changes nothing: the timestamps name no zone to convert from.")
            return stamps
        instants = arrow_numbers(stamps.wall - stamps.offsets)
        return _from_arrow(instants.cast(pa.timestamp("us", self._zone)))

    def _require_agreement(self, zoned: Flags) -> None:
        if self._zoned is None:
            self._zoned = bool(zoned[0])
        if (odd := zoned != self._zoned).any():
            raise BadCellError(odd, "differs from earlier rows: give all or none a time zone")

    def _from_numbers(self, cells: pa.Array) -> Stamps:
        numbers = numbers_in(cells)
        _check_cells(np.isfinite(numbers), "is not a number, as the other times are")
        self._numbers = self._numbers or self._kind_of(numbers)
        if self._numbers == "digits":
            return self._from_text(arrow_numbers(numbers.astype(np.int64)).cast(pa.string()))
        if self._numbers == "days":
            _check_cells(np.abs(numbers) < 1e6, "is too large for a spreadsheet date")
            seconds = np.rint((numbers - SPREADSHEET_DAYS_TO_1970) * (DAY // SECOND))
            return Stamps(seconds.astype(np.int64) * SECOND, None)
        scaled = (
            numbers * {"ticks": TICK, "s": SECOND, "ms": 1e3, "us": 1, "ns": 1e-3}[self._numbers]
        )
        _check_cells(np.abs(scaled) < 2e17, "is too large for a time")
        wall = np.rint(scaled).astype(np.int64)
        return Stamps(wall, np.zeros_like(wall) if self.clock else None)

    def _kind_of(self, numbers: Floats) -> str:
        """The kind of time that most numbers show, so that a stray 0 changes nothing."""
        middle = np.median(numbers)
        sample = [f"{number:.0f}" for number in numbers[:100]]
        if 0.9 * len(sample) <= sum(
            (len(text) in (8, 12, 14) or is_compact_time(text))
            and "19" <= text[:2] <= "21"
            and bool(readings_of_date(text[:8]))
            for text in sample
        ):
            return "digits"
        for unit, size in (("s", 1), ("ms", 1e3), ("us", 1e6), ("ns", 1e9)):
            if 1e8 * size <= middle < 1e11 * size:
                return unit
        if 10_000 < middle < 80_000 and (
            self._named_dates or (self._by_clock and _has_fractions(numbers))
        ):
            warn("The times are numbers such as 45292.25; they were read as spreadsheet dates.")
            return "days"
        return "ticks"

    def _from_text(self, cells: pa.Array) -> Stamps:
        try:
            cells[:1].cast("timestamp[us]")  # Failing on every cell would be slow.
            return _from_arrow(cells.cast("timestamp[us]"))
        except pa.ArrowInvalid:
            pass
        written = split_timestamps(cells)
        for problem, bad in written.faults.items():
            _check_cells(~bad, problem)
        midnights = self._midnights(written.dates)
        self._require_agreement(written.zoned)
        return Stamps(midnights + written.since, written.offsets if written.zoned[0] else None)

    def _midnights(self, dates: pa.Array) -> Ints:
        encoded = dates.dictionary_encode()
        rows, texts = numbers_of(encoded.indices), encoded.dictionary.to_pylist()
        readings = [readings_of_date(text) for text in texts]
        _check_cells(
            np.array([bool(reading) for reading in readings])[rows],
            "is not a timestamp. Write it like 2024-01-31 13:00, or use `--no-time`",
        )
        for text, reading in zip(texts, readings, strict=True):
            orders = [order for order in self._orders if order in reading]
            if not orders:
                fit = np.array([not each.keys().isdisjoint(self._orders) for each in readings])
                raise BadCellError(
                    ~fit[rows], f"is no date in the order {self._orders[0]}. Check `--date-order`"
                )
            if len(orders) > 1 and len(set(reading.values())) > 1 and "-" not in text.split()[0]:
                # A two-digit year leads only in dates that are written with hyphens.
                orders = [order for order in orders if order != "ymd"]
            self._orders = orders
        for index, reading in enumerate(readings):
            if len({reading[order] for order in self._orders}) > 1:
                flags = " or ".join(f"`--date-order {order}`" for order in self._orders)
                raise AmbiguousDateError(
                    rows == index,
                    f"is ambiguous, and no other row tells the day from the month. Add {flags}",
                )
        return np.array([reading[self._orders[0]] for reading in readings], np.int64).take(rows)


def _mostly_numbers(cells: pa.Array) -> bool:
    return bool(np.isfinite(numbers_in(cells[:100])).mean() >= 0.5)


def _compact(cells: pa.Array) -> bool:
    """Whether these are compact times, which may have more digits than a float holds."""
    texts = cells[:100].cast(pa.string()).to_pylist()
    return not pa.types.is_floating(cells.type) and sum(map(is_compact_time, texts)) >= 0.9 * len(
        texts
    )


def _has_fractions(numbers: Floats) -> bool:
    return bool((numbers != np.floor(numbers)).any())


def _from_arrow(cells: pa.Array) -> Stamps:
    cells = cells.cast(pa.timestamp("us", getattr(cells.type, "tz", None)), safe=False)
    instants = numbers_of(cells.cast(pa.int64()))
    _check_cells(np.abs(instants) < FURTHEST, "is too far from today for a time")
    return stamps_at(instants, cells.type.tz)


def _check_cells(good: Flags, problem: str) -> None:
    if not good.all():
        raise BadCellError(~good, problem)
