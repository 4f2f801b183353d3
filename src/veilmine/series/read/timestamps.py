"""Reading a column of timestamps, however they are spelled."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine.data.values import numbers_in
from veilmine.errors import InputError, warn
from veilmine.io.arrow import Flags, Floats, Ints, arrow_numbers, flags_of, numbers_of
from veilmine.series.durations import DAY, HOUR, SECOND
from veilmine.series.read.date_formats import DATE_ORDERS, readings_of_date, time_of_day, utc_offset
from veilmine.series.read.series_options import SeriesOptions

TICK = 1_000_000  # Times that are plain numbers are held in millionths.

_PARTS = (
    r"(?i)^(?:(?P<day>\d{8})[T _]?(?P<compact>\d{4}(?:\d\d)?)|(?P<date>[^:]*?[T\s_,:-])"
    r"(?P<clock>\d\d?:\d\d(?::\d\d)?))(?:[.,](?P<fraction>\d{1,12}))?\s*"
    r"(?:(?P<half>[ap])\.?m\.?)?(?P<zone>.*)$|^(?P<alone>.*)$"
)
_SPREADSHEET_DAYS_TO_1970 = 25569


class Stamps(NamedTuple):
    """Times as the clock showed them, and, if the data says so, how far that was ahead of UTC."""

    wall: Ints
    offsets: Ints | None


class BadCellError(Exception):
    """Cells that cannot be read; whoever knows the file turns the first `row` into a place."""

    def __init__(self, bad: Flags, problem: str) -> None:
        self.bad, self.row, self.problem = bad, int(np.argmax(bad)), problem


class SpellingError(BadCellError):
    """An error in how a whole column of times is written, rather than in one cell."""


class AmbiguousDateError(SpellingError):
    """Dates whose day and month cannot be told apart, until a later row settles it."""


def looks_like_timestamp(text: str) -> bool:
    """Whether `text` is a date, with or without a time, and no plain number."""
    if text.lstrip("+-").replace(".", "", 1).isdecimal():
        return False
    head = text.partition(":")[0].rstrip("0123456789") if ":" in text else text
    return bool(readings_of_date(head) or (len(head) > 12 and readings_of_date(head[:8])))


class TimestampReader:
    """Reads the batches of one column, and remembers what they have settled."""

    def __init__(self, options: SeriesOptions, *, by_clock: bool, named_dates: bool) -> None:
        self._orders = [options.date_order] if options.date_order else list(DATE_ORDERS)
        self._zone, self._by_clock = options.timezone, by_clock
        self._may_infer_order = not options.forgiving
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
        elif self._numbers or (not self._text and _mostly_numbers(cells)):
            stamps = self._from_numbers(cells)
        else:
            self._text = True
            stamps = self._from_text(cells.cast(pa.string()))
        self._require_agreement(np.array([stamps.offsets is not None]))
        if self._zone is None:
            return stamps
        if stamps.offsets is None:
            warn("--timezone changes nothing: the timestamps name no zone to convert from.")
            return stamps
        instants = arrow_numbers(stamps.wall - stamps.offsets)
        return _from_arrow(instants.cast(pa.timestamp("us", self._zone)))

    def _require_agreement(self, zoned: Flags) -> None:
        if self._zoned is None:
            self._zoned = bool(zoned[0])
        if (odd := zoned != self._zoned).any():
            raise SpellingError(odd, "differs from earlier rows: give all or none a time zone")

    def _from_numbers(self, cells: pa.Array) -> Stamps:
        numbers = numbers_in(cells)
        _check_cells(np.isfinite(numbers), "is not a number, as the other times are")
        self._numbers = self._numbers or self._kind_of(numbers)
        if self._numbers == "digits":
            return self._from_text(arrow_numbers(numbers.astype(np.int64)).cast(pa.string()))
        if self._numbers == "days":
            _check_cells(np.abs(numbers) < 1e6, "is too large for a spreadsheet date")
            seconds = np.rint((numbers - _SPREADSHEET_DAYS_TO_1970) * (DAY // SECOND))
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
            len(text) in (8, 12, 14)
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
        parts = pc.extract_regex(cells, _PARTS)
        _check_cells(flags_of(parts.is_valid()), "is not a timestamp")
        part = dict(zip(parts.type.names, parts.flatten(), strict=True))

        def joined(*names: str) -> pa.Array:
            nothing = pc.utf8_slice_codeunits(part["zone"], 0, 0)
            return pc.binary_join_element_wise(*(part[name] for name in names), nothing)

        since = _map_distinct(joined("compact", "clock"), time_of_day, "has no valid time of day")
        half = _map_distinct(part["half"], lambda text: " ap".index(text.lower()), "")
        _check_cells((half == 0) | (since < 13 * HOUR), "has no valid time of day")
        since = np.where(half > 0, since % (12 * HOUR) + (half - 1) * 12 * HOUR, since)
        fraction = pc.utf8_rpad(pc.utf8_slice_codeunits(part["fraction"], 0, 6), 6, "0")
        since += numbers_of(fraction.cast(pa.int64()))
        offsets = _map_distinct(
            part["zone"],
            lambda text: utc_offset(text) if text else 0,
            "ends in an unknown zone. Write it as an offset, such as +01:00",
        )
        zoned = numbers_of(pc.binary_length(part["zone"])) > 0
        midnights = self._midnights(joined("day", "date", "alone"))
        self._require_agreement(zoned)
        return Stamps(midnights + since, offsets if zoned[0] else None)

    def _midnights(self, dates: pa.Array) -> Ints:
        encoded = dates.dictionary_encode()
        rows, texts = numbers_of(encoded.indices), encoded.dictionary.to_pylist()
        readings = [readings_of_date(text) for text in texts]
        _check_cells(
            np.array([bool(reading) for reading in readings])[rows],
            "is not a timestamp. Write it like 2024-01-31 13:00, or use --no-time",
        )
        if len(self._orders) > 1 and not self._may_infer_order:
            plain = np.array([len(r) == 3 and len(set(r.values())) == 1 for r in readings])[rows]
            if plain.mean() < 0.5:
                raise SpellingError(~plain, "needs --date-order dmy or mdy under --epsilon")
            _check_cells(plain, "is not spelled as the other dates are")
        for text, reading in zip(texts, readings, strict=True):
            orders = [order for order in self._orders if order in reading]
            if not orders:
                fit = np.array([not each.keys().isdisjoint(self._orders) for each in readings])
                raise BadCellError(
                    ~fit[rows], f"is no date in the order {self._orders[0]}. Check --date-order"
                )
            if len(orders) > 1 and len(set(reading.values())) > 1 and "-" not in text.split()[0]:
                # A two-digit year leads only in dates that are written with hyphens.
                orders = [order for order in orders if order != "ymd"]
            self._orders = orders
        for index, reading in enumerate(readings):
            if len({reading[order] for order in self._orders}) > 1:
                flags = " or ".join(f"--date-order {order}" for order in self._orders)
                raise AmbiguousDateError(
                    rows == index,
                    f"is ambiguous, and no other row tells the day from the month. Add {flags}",
                )
        return np.array([reading[self._orders[0]] for reading in readings], np.int64).take(rows)


def _mostly_numbers(cells: pa.Array) -> bool:
    return bool(np.isfinite(numbers_in(cells[:100])).mean() >= 0.5)


def _has_fractions(numbers: Floats) -> bool:
    return bool((numbers != np.floor(numbers)).any())


def _from_arrow(cells: pa.Array) -> Stamps:
    zone = getattr(cells.type, "tz", None)
    cells = cells.cast(pa.timestamp("us", zone), safe=False)
    instants = numbers_of(cells.cast(pa.int64()))
    _check_cells(np.abs(instants) < 3e17, "is too far from today for a time")
    if zone is None:
        return Stamps(instants, None)
    wall = numbers_of(pc.local_timestamp(cells).cast(pa.int64()))
    return Stamps(wall, wall - instants)


def _map_distinct(texts: pa.Array, meaning: Callable[[str], int | None], problem: str) -> Ints:
    """Apply `meaning` once to each distinct text."""
    encoded = texts.dictionary_encode()
    rows = numbers_of(encoded.indices)
    meanings = [meaning(text) for text in encoded.dictionary.to_pylist()]
    _check_cells(np.array([found is not None for found in meanings])[rows], problem)
    return np.array(meanings, np.int64).take(rows)


def _check_cells(good: Flags, problem: str) -> None:
    if not good.all():
        raise BadCellError(~good, problem)


def check_zone(zone: str) -> None:
    """Refuse a name that is not in the time zone database."""
    try:
        _from_arrow(arrow_numbers(np.zeros(1, np.int64)).cast(pa.timestamp("us", zone)))
    except (pa.ArrowException, TypeError):
        raise InputError(f"Unknown --timezone {zone!r}. Name one such as Europe/Paris.") from None
