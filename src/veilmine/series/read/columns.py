"""Which columns of a table hold the readings, their times and their series, as flags name them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from veilmine.errors import InputError
from veilmine.io.names import find_name, match_name, name_key
from veilmine.series.read.series_options import SeriesOptions

HOUR_NAMES = ("hour", "hr", "hour ending")
INDEX_ID = "(series)"  # The column that the ids in a pandas index become.
NO_READING = re.compile(r"n/?a|null|none|[?-]+|#.+[!?]|#n/a", re.IGNORECASE)
_TIME_NAME = re.compile(
    r"(unix|epoch|utc)?[ _]?(date[ _]?time|time[ _]?stamp|time|date|epoch|ts|t)"
)


class ColumnRoles(NamedTuple):
    """If `wide`, a series is named by its column. With `slots`, `values` are times of one day."""

    values: list[str]
    times: list[str]
    series_id: str | None
    unused: list[str]
    wide: bool = False
    slots: tuple[int, ...] = ()

    @property
    def ids(self) -> list[str]:
        return [] if self.series_id is None else [self.series_id]

    @property
    def used(self) -> list[str]:
        return [*self.values, *self.times, *self.ids]


def is_time_name(name: str) -> bool:
    return _TIME_NAME.fullmatch(name_key(name)) is not None


def named_columns(names: list[str], options: SeriesOptions) -> ColumnRoles:
    """The roles that `options` give; all other columns are `unused`."""
    values = _match_columns(options.value, names, "`--value`")
    times = (
        [] if isinstance(options.time, bool) else _match_columns(options.time, names, "`--time`")
    )
    series_id = INDEX_ID if INDEX_ID in names else None
    if options.series_id is not None:
        series_id = match_name(str(options.series_id), names, option="`--series-id`")
    named = [*values, *times, series_id]
    if len(set(named)) < len(named):
        raise InputError("`--value`, `--time` and `--series-id` must name different columns.")
    free = [name for name in names if name not in named]
    return ColumnRoles(values, times, series_id, free, options.wide)


def _match_columns(given: str | Sequence[str] | None, names: list[str], option: str) -> list[str]:
    if given is None:
        return []
    wanted = [str(name) for name in given] if isinstance(given, list | tuple) else [str(given)]
    if len(wanted) == 1 and find_name(wanted[0], names) is None:
        wanted = wanted[0].split(",")
    return [match_name(name.strip(), names, option=option) for name in wanted]
