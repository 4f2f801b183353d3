"""The options for reading series from a table. They are local: sites do not share them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Annotated, Any, Literal, Self, TypedDict

from veilmine.checks import choice
from veilmine.errors import InputError
from veilmine.io.options import FileKeywords, ReadOptions
from veilmine.io.times.date_formats import DATE_ORDERS
from veilmine.io.times.durations import HOUR, microseconds, parse_duration, spell_duration

_LONGEST_DEFAULT_FILL = 2 * HOUR
_FILLS_A_WINDOW = 12


class SeriesColumnKeywords(TypedDict, total=False):
    """The keywords that find the series in a table."""

    value: Annotated[str | Sequence[str] | None, None, "The column of readings, or several."]
    time: Annotated[
        str | Sequence[str] | bool | None,
        None,
        "The column of timestamps, or of dates and of times; False takes the rows in their order.",
    ]
    series_id: Annotated[str | None, None, "The column that tells the series apart."]
    date_order: Annotated[Literal["dmy", "mdy", "ymd"] | None, None, "How to read 01/02/03."]
    timezone: Annotated[str | None, None, "The clock for timestamps that carry an offset."]


class MeterKeywords(TypedDict, total=False):
    """The keywords that only the data's owner gives: no federated run can choose them."""

    wide: Annotated[bool, False, "Each column of readings is a series of its own."]
    resample: Annotated[str | timedelta | None, None, "Average the readings to this interval."]
    fill_gaps: Annotated[
        int | str | timedelta | None,
        None,
        "The longest gap to bridge by a straight line: readings, a duration, or 0 for none.",
    ]


class SeriesKeywords(FileKeywords, SeriesColumnKeywords, MeterKeywords, total=False):
    """The keywords that read series: the arguments of `SeriesOptions.of`."""

    header: Annotated[bool | None, None, "False if the first row is data; None goes by that row."]


@dataclass(frozen=True, kw_only=True)
class SeriesOptions:
    """How a table becomes series. Columns that are not named are found, if beyond doubt."""

    value: str | Sequence[str] | None = None
    """Several columns are several series."""
    time: str | Sequence[str] | bool | None = None
    """One column, or a date and a time of day; False takes the rows in their order."""
    series_id: str | None = None
    date_order: str | None = None
    timezone: str | None = None
    """The zone by whose clock timestamps that carry an offset are read."""
    wide: bool = False
    resample: str | None = None
    fill_gaps: int | str | None = None
    privacy_unit: str | None = None
    """Set by `within_unit`, without which a private run neither resamples nor fills."""
    any_day_order: bool = False
    """For a private run: nothing depends on the order of the days, so day and month may swap."""
    reading: ReadOptions = field(default_factory=lambda: ReadOptions(header=None))

    def __post_init__(self) -> None:
        if self.date_order is not None:
            order = choice("`--date-order`", self.date_order, DATE_ORDERS)
            object.__setattr__(self, "date_order", order)
        if self.resample is not None:
            object.__setattr__(self, "resample", _duration("`--resample`", self.resample, ""))
            if self.time is False:
                raise InputError("`--resample` needs timestamps. Leave it out, or `--no-time`.")
        if (gap := self.fill_gaps) is not None:
            counted = str(gap).isdecimal() and len(str(gap)) < 10
            gap = (
                int(gap) if counted else _duration("`--fill-gaps`", gap, "a number of readings or ")
            )
            object.__setattr__(self, "fill_gaps", gap)

    def filling_short_gaps(self, window: int | str) -> Self:
        """Unless `fill_gaps` says otherwise, fill a twelfth of a window and at most two hours."""
        if self.fill_gaps is not None:
            return self
        if isinstance(window, int):
            return replace(self, fill_gaps=window // _FILLS_A_WINDOW)
        longest = min(microseconds(window) // _FILLS_A_WINDOW, _LONGEST_DEFAULT_FILL)
        return replace(self, fill_gaps=spell_duration(longest) if longest else 0)

    def within_unit(self, unit: str, window: int | str, step: int | str | None) -> Self:
        """The options for a private run, unless they would carry readings between its units."""
        if unit == "window" and self.fill_gaps:
            raise InputError(
                "`--privacy-unit window` cannot take `--fill-gaps`: a gap is filled from readings "
                "that may lie in another window. Leave it out, or use `--privacy-unit series`."
            )
        if unit == "window" and self.resample is not None:
            interval, lengths = microseconds(self.resample), (window, step or window)
            if any(isinstance(each, int) or microseconds(each) % interval for each in lengths):
                raise InputError(
                    "With `--privacy-unit window`, `--window` and `--step` must be durations and "
                    f"multiples of `--resample {self.resample}`, or a mean would mix two windows."
                )
        return replace(self, privacy_unit=unit)

    @classmethod
    def of(cls, **keywords: Any) -> Self:
        """Sort flat keywords into those for series and those for the file reader."""
        own = {*SeriesColumnKeywords.__annotations__, *MeterKeywords.__annotations__}
        chosen = {name: keywords.pop(name) for name in own & keywords.keys()}
        keywords.setdefault("header", None)
        if chosen.get("series_id"):  # An id such as 1,234 is a label, not a number to rewrite.
            keywords.setdefault("categorical", chosen["series_id"])
        return cls(**chosen, reading=ReadOptions(**keywords))


def _duration(flag: str, value: object, other: str) -> str:
    if isinstance(value, timedelta) and value >= timedelta(microseconds=1):
        return spell_duration(value // timedelta(microseconds=1))
    if not isinstance(value, str) or (length := parse_duration(value)) is None:
        raise InputError(f"{flag} must be {other}a duration, such as 30min or 1h, not {value!r}.")
    return spell_duration(length)
