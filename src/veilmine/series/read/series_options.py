"""The options for reading series from a table. They are local: sites do not share them."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from datetime import timedelta
from functools import partial
from typing import Any, Self

from veilmine.checks import as_texts
from veilmine.errors import InputError
from veilmine.io.options import DateOrder, FileOptions, ReadOptions
from veilmine.io.times.durations import DAY, HOUR, microseconds, spell_duration
from veilmine.series.parameters import checked_duration, checked_length
from veilmine.spec import option

_LONGEST_DEFAULT_FILL = 2 * HOUR
_FILLS_A_WINDOW = 12


def split_names(given: str | Sequence[str] | bool | None) -> list[str]:
    """The columns that a flag such as `--value a,b` names."""
    names = () if isinstance(given, bool) else as_texts(given)
    return [name.strip() for name in (names[0].split(",") if len(names) == 1 else names)]


def within_days(window: int | str, step: int | str) -> bool:
    """Whether every day is cut alike and no window crosses midnight."""
    if not (isinstance(window, str) and isinstance(step, str)):
        return False
    return microseconds(window) <= microseconds(step) and DAY % microseconds(step) == 0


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
        None, "DURATION", "Average the readings to 30min, 1h, ...", checked_duration
    )
    fill_gaps: int | str | timedelta | None = option(
        None,
        "N|DURATION",
        "Bridge gaps up to this long by a line; 0 for none.",
        partial(checked_length, least=0),
    )
    cumulative: bool | None = option(
        None, "", "The readings are a running total: search its rises. Default: stop at one."
    )
    interval_end: int | str | timedelta | None = option(
        None,
        "DURATION",
        "Each time ends an interval this long, as hours 1 to 24 do; 0 if not. Default: found.",
        lambda flag, value: 0 if str(value) == "0" else checked_duration(flag, value, "0 or "),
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
    """Set by `within_unit` for a private run."""
    any_day_order: bool = True
    """False if dates that could have the day or the month first need `date_order` to be read."""
    usual: Mapping[str, str] = field(default_factory=dict)
    """The `value`, `time` or `series_id` to take, if none is named and a table has its columns."""
    reading: ReadOptions = field(default_factory=lambda: ReadOptions(header=None))

    @property
    def variables(self) -> tuple[str, ...]:
        """The columns that `value` names, if they are several variables of each series."""
        names = split_names(self.value)
        return tuple(names) if len(names) > 1 and not self.wide else ()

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
        for flag, given in ("`--fill-gaps`", self.fill_gaps), ("`--cumulative`", self.cumulative):
            if unit == "window" and given:
                raise InputError(
                    f"`--privacy-unit window` cannot take {flag}, which uses readings that may lie "
                    "in another window. Leave it out, or use `--privacy-unit series`."
                )
        if unit == "window" and self.resample is not None:
            interval, lengths = microseconds(self.resample), (window, step or window)
            if any(isinstance(each, int) or microseconds(each) % interval for each in lengths):
                raise InputError(
                    "With `--privacy-unit window`, `--window` and `--step` must be durations and "
                    f"multiples of `--resample {self.resample}`, or a mean would mix two windows."
                )
        # Read in the wrong order, a day is still a day, but a week's days scatter over several.
        swappable = within_days(window, step or window) and not (self.timezone or self.interval_end)
        free = unit != "window" or swappable or self.date_order is not None
        return replace(self, privacy_unit=unit, any_day_order=free)

    @classmethod
    def of(cls, **keywords: Any) -> Self:
        """Sort flat keywords into those for series and those for the file reader."""
        chosen = {name: keywords.pop(name) for name in cls.options().keys() & keywords.keys()}
        keywords.setdefault("header", None)
        return cls(**chosen, reading=ReadOptions(**keywords))
