"""`Scale`: dates, times of day and durations as seconds, and back as text."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime.arrays import Floats
from veilmine.io.arrow import arrow_numbers, flags_of, numbers_of
from veilmine.io.cells import text_array
from veilmine.io.times.cells import NO_TIME, typed_times, written_times
from veilmine.io.times.durations import SECOND, parse_duration, spell_duration

Kind = Literal["date", "datetime", "yearmonth", "time", "duration"]
KINDS: tuple[Kind, ...] = get_args(Kind)
DAY_SECONDS = 86_400

_FINEST = {"yearmonth": "M", "date": "D"}
_ROUND_LENGTHS = (DAY_SECONDS, 21_600, 3_600, 900, 300, 60, 10, 1)
_AMOUNT = r"(\d{1,9}(?:\.\d{1,9})?)"
_ISO_LENGTH = re.compile(
    rf"(-?)P(?=.*\d)(?:0Y)?(?:0M)?(?:{_AMOUNT}W)?(?:{_AMOUNT}D)?"
    rf"(?:T(?:{_AMOUNT}H)?(?:{_AMOUNT}M)?(?:{_AMOUNT}S)?)?"
)
_CLOCK_LENGTH = re.compile(
    r"(?:(-?\d{1,6}) days?,? \+?)?(-?)(\d{1,6}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?"
)


@dataclass(frozen=True)
class Scale:
    """What a column's numbers stand for: seconds from 1970 or from midnight, or a length.

    A timestamp counts as its own clock showed it, whatever its zone.
    """

    kind: Kind
    order: Literal["dmy", "mdy"] | None = None
    """How to read a date such as 01/02/2024; with none, it is not read."""

    @classmethod
    def of(cls, kind: str | None, order: Literal["dmy", "mdy"] | None = None) -> "Scale | None":
        """The scale of a column of this kind; None if it holds text or numbers."""
        return next((cls(each, order) for each in KINDS if each == kind), None)

    @property
    def calendar(self) -> bool:
        return self.kind not in ("time", "duration")

    @property
    def example(self) -> str:
        return self.text(1_614_556_800 if self.calendar else 5_400)

    def read(self, cells: pa.Array) -> Floats:
        """The seconds of each cell, judged by itself, or NaN."""
        kind, types = cells.type, pa.types
        dated = types.is_timestamp(kind) or types.is_date(kind)
        if self.kind == "duration" and not types.is_duration(kind):
            texts = cells.cast(pa.string()).to_pylist()
            return np.array([_length(text or "") for text in texts], np.float64)
        if self.kind == "duration" or (dated and self.calendar):
            wall = typed_times(cells, by_clock=False)[0]
        else:
            texts = cells.cast(pa.string())
            if not self.calendar:
                texts = pc.replace_substring_regex(texts, r"^(\d\d?:\d\d)", r"1970-01-01 \1")
            wall = written_times(texts, self.order)[0]
        seconds = np.where(wall == NO_TIME, np.nan, wall / SECOND)
        if self.kind == "time":
            return np.where((seconds >= 0) & (seconds <= DAY_SECONDS), np.floor(seconds), np.nan)
        return np.floor(seconds) if self.calendar else seconds

    def number(self, text: str) -> float:
        """The seconds of one text, which may be `inf` or `-inf`; or else NaN."""
        text = text.strip()
        if text in ("inf", "-inf"):
            return float(text)
        return float(self.read(text_array([text]))[0])

    def text(self, seconds: float) -> str:
        """The shortest text that reads back as these seconds."""
        if math.isinf(seconds):
            return str(seconds)
        if self.kind == "duration":
            length = round(seconds * SECOND)
            if length % (DAY_SECONDS * SECOND) == 0:
                return f"{length // (DAY_SECONDS * SECOND)}d"
            return spell_duration(length)
        hours, rest = divmod(math.floor(seconds), 3600)
        if self.kind == "time":
            return f"{hours:02}:{rest // 60:02}:{rest % 60:02}".removesuffix(":00")
        full = str(np.datetime64(math.floor(seconds), "s"))
        if seconds % DAY_SECONDS:
            return full.removesuffix(":00")
        day = full.partition("T")[0]
        return day.removesuffix("-01") if self.kind == "yearmonth" else day

    def cells(self, seconds: Floats) -> pa.Array:
        """A typed column of these seconds; months and durations are text."""
        whole = np.floor(seconds).astype(np.int64)
        if self.kind == "datetime":
            return arrow_numbers(whole).cast(pa.timestamp("s"))
        if self.kind == "date":
            return arrow_numbers((whole // DAY_SECONDS).astype(np.int32)).cast(pa.date32())
        if self.kind == "time":
            return arrow_numbers((whole % DAY_SECONDS).astype(np.int32)).cast(pa.time32("s"))
        distinct, places = np.unique(seconds, return_inverse=True)
        texts = [self.text(self.floor(each)) for each in distinct.tolist()]
        return text_array(texts).take(arrow_numbers(places))

    def floor(self, seconds: float) -> float:
        """The start of the day or month, on a scale that has nothing finer."""
        return _around(seconds, _FINEST[self.kind])[0] if self.kind in _FINEST else seconds

    def ceil(self, seconds: float) -> float:
        """The first value of this scale from `seconds` on."""
        if self.floor(seconds) == seconds:
            return seconds
        return _around(seconds, _FINEST[self.kind])[1]

    def round_values(self, seconds: float) -> list[tuple[float, float]]:
        """The round values on either side of `seconds`, from the coarsest to the finest."""
        pairs = [_around(seconds, unit) for unit in "YM" if self.calendar]
        steps = _ROUND_LENGTHS[: {"yearmonth": 0, "date": 1}.get(self.kind)]
        return pairs + [(seconds // step * step, (seconds // step + 1) * step) for step in steps]


def joint_scale(scales: Sequence[Scale]) -> Scale | None:
    """The finest of a column's scales, with the order of the latest rows that needed one."""
    if not scales:
        return None
    kind = max(
        (each.kind for each in scales), key=lambda kind: ("yearmonth", "date", kind).index(kind)
    )
    return Scale(kind, next((each.order for each in reversed(scales) if each.order), None))


def scale_of_bound(text: str) -> Scale | None:
    """The scale of a bound such as `2021-03-01`, `08:30` or `90min`; None for a number."""
    scales = Scale("datetime"), Scale("time"), Scale("duration")
    if re.fullmatch(r"[\s+-]*\d*\.?\d*(e[+-]?\d+)?\s*", text):
        return None
    return next((scale for scale in scales if math.isfinite(scale.number(text))), None)


def duration_texts(cells: pa.Array) -> pa.Array:
    """Typed durations as text, whatever their unit."""
    scale = Scale("duration")
    seconds, known = scale.read(cells), flags_of(cells.is_valid())
    counts = numbers_of(cells.view(pa.int64())).tolist()
    pairs = zip(seconds.tolist(), counts, strict=True)
    texts = [f"{count}{cells.type.unit}" if math.isnan(s) else scale.text(s) for s, count in pairs]
    return text_array(texts).take(arrow_numbers(np.arange(len(cells)), valid=known))


def _around(seconds: float, unit: str) -> tuple[float, float]:
    if not abs(seconds) < 1e15:
        return seconds, seconds
    start = np.array([math.floor(seconds)], "M8[s]").astype(f"M8[{unit}]")
    low, high = (start + np.arange(2)).astype("M8[s]").astype(np.int64).tolist()
    return float(low), float(high)


def _length(text: str) -> float:
    """The seconds in `90min`, `PT1H30M`, `1:30:00` or `2 days 01:30:00`; or else NaN."""
    if found := _ISO_LENGTH.fullmatch(text):
        sizes = zip(found.groups()[1:], (7 * DAY_SECONDS, DAY_SECONDS, 3600, 60, 1), strict=True)
        return sum(float(count or 0) * size for count, size in sizes) * int(f"{found[1]}1")
    if found := _CLOCK_LENGTH.fullmatch(text):
        clock = int(found[3]) * 3600 + int(found[4]) * 60 + float(found[5] or 0)
        return int(found[1] or 0) * DAY_SECONDS + clock * int(f"{found[2]}1")
    if (zero := re.fullmatch(r"0+(?:\.0+)?(\s*[a-z]+)", text)) and parse_duration(f"1{zero[1]}"):
        return 0.0
    length = parse_duration(text.removeprefix("-"))
    return math.nan if length is None else length / SECOND * (-1 if text[0] == "-" else 1)
