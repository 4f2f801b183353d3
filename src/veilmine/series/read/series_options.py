"""The options for reading series from a table. They are local: sites do not share them."""

from collections.abc import Sequence
from dataclasses import field, replace
from datetime import timedelta
from typing import Any, Self

from veilmine.errors import InputError
from veilmine.io.options import DateOrder, FileOptions, ReadOptions
from veilmine.io.times.durations import HOUR, microseconds, parse_duration, spell_duration
from veilmine.spec import option

_LONGEST_DEFAULT_FILL = 2 * HOUR
_FILLS_A_WINDOW = 12


def _duration(flag: str, value: object, other: str = "") -> str:
    if isinstance(value, timedelta) and value >= timedelta(microseconds=1):
        return spell_duration(value // timedelta(microseconds=1))
    if not isinstance(value, str) or (length := parse_duration(value)) is None:
        raise InputError(f"{flag} must be {other}a duration, such as 30min or 1h, not {value!r}.")
    return spell_duration(length)


def _gap(flag: str, gap: Any) -> int | str:
    counted = str(gap).isdecimal() and len(str(gap)) < 10
    return int(gap) if counted else _duration(flag, gap, "a number of readings or ")


class SeriesColumns(DateOrder, heading="Series"):
    """Which columns of a table hold the series. Those not named are found, if beyond doubt."""

    value: str | Sequence[str] | None = option(
        None, "COL", "The readings, or several columns: A,B. Default: found."
    )
    time: str | Sequence[str] | bool | None = option(
        None,
        "COL",
        "The timestamps, or DATE,TIME. Default: found. `--no-time` takes the rows in their order.",
        off="--no-time",
    )
    series_id: str | None = option(None, "COL", "Tells series apart. Default: one for each file.")
    timezone: str | None = option(
        None, "ZONE", "Convert zoned timestamps to this clock, as in Europe/Paris."
    )


class MeterOptions(SeriesColumns):
    """How a table becomes series. No federated run can choose these: only the data's owner."""

    wide: bool = option(False, "", "Each column of readings is a series: a column a meter.")
    resample: str | timedelta | None = option(
        None, "DURATION", "Average the readings to 30min, 1h, ...", _duration
    )
    fill_gaps: int | str | timedelta | None = option(
        None, "N|DURATION", "Bridge gaps up to this long by a line; 0 for none.", _gap
    )

    def _check(self) -> None:
        if self.resample is not None and self.time is False:
            raise InputError("`--resample` needs timestamps. Leave it out, or `--no-time`.")


class SeriesReading(MeterOptions, FileOptions):
    """Every option for reading series: the keywords of `SeriesOptions.of`."""

    header: bool | None = None


class SeriesOptions(MeterOptions):
    """How a table becomes series, with what a run adds."""

    resample: str | None = None
    fill_gaps: int | str | None = None
    privacy_unit: str | None = None
    """Set by `within_unit`, without which a private run neither resamples nor fills."""
    any_day_order: bool = False
    """For a private run: nothing depends on the order of the days, so day and month may swap."""
    reading: ReadOptions = field(default_factory=lambda: ReadOptions(header=None))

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
        chosen = {name: keywords.pop(name) for name in cls.options().keys() & keywords.keys()}
        keywords.setdefault("header", None)
        if chosen.get("series_id"):  # An id such as 1,234 is a label, not a number to rewrite.
            keywords.setdefault("categorical", chosen["series_id"])
        return cls(**chosen, reading=ReadOptions(**keywords))
