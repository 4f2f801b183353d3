"""Which columns of a table hold the readings, their times and their series.

Flags decide, then what the columns hold, and then their names. A private run knows of what they
hold only their declared types.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from veilmine.errors import InputError, warn
from veilmine.io.names import find_name, listing, match_name, name_key
from veilmine.series.read.layouts import are_meters, day_slots, names_a_meter, words_of
from veilmine.series.read.series_options import SeriesOptions, split_names

Held = Literal["stamps", "numerals", "dates", "datetimes", "clocks", "counts", "numbers", "words"]
"""What a column holds. The first two are declared types; the others are votes. "counts" rise."""
Header = Mapping[str, Held | None]

INDEX_ID = "(series)"  # The column that the ids in a pandas index become.
NO_CLOCK = (
    "A duration needs timestamps. Name their column with `--time`, or give `--window` and `--step` "
    "as numbers of readings."
)
_NO_READING = re.compile(r"n/?a|null|none|[?-]+|#.+[!?]|#n/a", re.IGNORECASE)
_TIME_NAME = re.compile(
    r"(unix|epoch|utc)?[ _]?(date[ _]?time|time[ _]?stamp|time|date|epoch|ts|t)"
)
_DATES = {"date", "datum", "fecha"}
CLOCKS = {"time", "hour", "hr", "zeit", "uhrzeit", "heure", "hora", "tijd", "stunde", "he"}
_OF_CLOCKS = CLOCKS | {"of", "day", "ending", "start", "local", "utc"}
_STAMPS = {"datetime", "timestamp", "tstp", "ts", "ds", "zeitstempel", "zeitpunkt", "horodate"}
_HINTS = CLOCKS | {"at", "when", "start", "utc", "dt", "day", "week", "month", "period"}
_LABELS = {"id", "name", "label", "meter", "household", "customer", "user", "device", "sensor"}
_LABELS |= {"site", "station", "series", "region", "city", "note", "notes", "comment", "comments"}
_LABELS |= {"remark", "remarks", "status", "quality", "flag", "unit", "type", "source", "index"}
_PUBLIC = (None, "stamps", "numerals")


class ColumnRoles(NamedTuple):
    """The columns of readings, times and ids. `wide`: a series a column; `slots`: a day a row."""

    values: list[str]
    times: list[str]
    series_id: str | None
    unused: list[str]
    wide: bool = False
    slots: tuple[int, ...] = ()

    @property
    def used(self) -> list[str]:
        return [*self.values, *self.times, *filter(None, [self.series_id])]

    @property
    def dated(self) -> bool:
        """Whether the names say that times are dates, so that 45292 is a spreadsheet's."""
        return bool(self.slots) or any({*words_of(name)} & _DATES for name in self.times)


def is_time_name(name: str) -> bool:
    return _TIME_NAME.fullmatch(name_key(name)) is not None


def roles_of(header: Header, options: SeriesOptions, source: str, *, by_clock: bool) -> ColumnRoles:
    """The roles of a table's columns. If they are in doubt, an error names the flag."""
    values, times, series_id, free, wide, _ = named = _named(list(header), options)
    if not (values or wide) and options.time is not False and (slots := day_slots(free)):
        dates = times or _times(header, [n for n in free if n not in slots], source, needed=True)
        if len(dates) == 1 and _are_days(header[dates[0]], dates[0], list(slots), source):
            return _day_rows(named, dates[0], slots)
    if not times and options.time is not False and (values or len(free) > 1):
        times = _times(header, free, source, needed=by_clock)
        if not values and times == free:  # One of the two must hold the readings.
            times = times[:1]
        if not times and free and _comes_first(header, free, named, by_clock=by_clock):
            times = free[:1]
    free = [name for name in free if name not in times]
    if (by_clock or options.resample) and not times:
        raise InputError(NO_CLOCK)
    if not values:
        _refuse_reading_as_name(list(header), options, source)
        meters = [name for name in free if _may_hold_readings(name, header[name], several=True)]
        wide = wide or bool(times and are_meters(meters))
        values = meters if wide and meters else _value(header, free, source)
    unused = [name for name in free if name not in values]
    if unused and not times and options.time is not False and not options.value:
        warn(
            f"{source} has no timestamps that were recognised, so {values[0]!r} is taken in row "
            f"order. If {listing(unused, ' or ')} matters, name it with `--time` or `--series-id`."
        )
    return ColumnRoles(values, times, series_id, unused, wide)


def _named(names: list[str], options: SeriesOptions) -> ColumnRoles:
    """The roles that `options` give; all other columns are `unused`."""

    def matched(given: str | Sequence[str] | bool | None, option: str) -> list[str]:
        whole = isinstance(given, str) and find_name(given, names)  # A name may hold a comma.
        return (
            [whole] if whole else [match_name(n, names, option=option) for n in split_names(given)]
        )

    usual: dict[str, Any] = {
        role: own
        for role, own in options.usual.items()
        if getattr(options, role) is None and all(find_name(n, names) for n in split_names(own))
    }
    options = replace(options, **usual)
    values, times = matched(options.value, "`--value`"), matched(options.time, "`--time`")
    series_id = INDEX_ID if INDEX_ID in names else None
    if options.series_id is not None:
        series_id = match_name(str(options.series_id), names, option="`--series-id`")
    named = [*values, *times, series_id]
    if len(set(named)) < len(named):
        raise InputError("`--value`, `--time` and `--series-id` must name different columns.")
    free = [name for name in names if name not in named]
    return ColumnRoles(values, times, series_id, free, options.wide)


def _are_days(held: Held | None, date: str, slots: list[str], source: str) -> bool:
    """Whether each row is a day. Beside a column of times, h1 to h24 may as well be households."""
    if held not in _PUBLIC:
        return held != "datetimes"
    if are_meters(slots) and not {*words_of(date)} & (_DATES | {"day"}):
        raise InputError(
            f"The header of {source} does not tell a row for each day from a column for each "
            f"meter. For days, call the column {date!r} 'date'; for meters, add `--wide`."
        )
    return True


def _day_rows(named: ColumnRoles, date: str, slots: dict[str, int]) -> ColumnRoles:
    """The roles in a table with a row for each day. A lone column named like a meter is the id."""
    others = [name for name in named.unused if name != date and name not in slots]
    meters = [name for name in others if names_a_meter(name)]
    series_id = named.series_id or (meters[0] if len(meters) == 1 else None)
    unused = [name for name in others if name != series_id]
    return ColumnRoles(list(slots), [date], series_id, unused, slots=tuple(slots.values()))


def _times(header: Header, names: list[str], source: str, *, needed: bool) -> list[str]:
    """With times `needed`, a name that only hints at them will do."""
    words = {name: {*words_of(name)} for name in names}
    unknown = [name for name in names if header[name] in (*_PUBLIC, "counts")]
    typed = [name for name in names if header[name] in ("stamps", "dates", "datetimes")]
    # T may as well be a temperature.
    exact = [n for n in names if is_time_name(n) and (name_key(n) != "t" or header[n] == "counts")]
    worded = [
        name for name in unknown if words[name] & (_DATES | _STAMPS) or words[name] == {"zeit"}
    ]
    hinted = [name for name in unknown if needed and words[name] & _HINTS]
    found = typed or exact or worded or hinted
    dates = [name for name in typed if header[name] == "dates"]
    dates = dates or [name for name in unknown if words[name] & _DATES and not words[name] & CLOCKS]
    dates = dates or [name for name in hinted if words[name] == {"day"}]
    clocks = [name for name in names if header[name] == "clocks"]
    clocks = clocks or [n for n in names if words[n] & CLOCKS and words[n] <= _OF_CLOCKS]
    if len(dates) == len(clocks) == 1 and {*found} <= {*dates, *clocks} and clocks[0] not in typed:
        return dates + clocks
    if len(found) > 1:
        raise InputError(
            f"{source} has several columns of times: {listing(found)}. Choose with `--time`."
        )
    return found


def _comes_first(header: Header, free: list[str], named: ColumnRoles, *, by_clock: bool) -> bool:
    """Whether nothing else can be meant: a duration needs times, and they come before readings."""
    if header[first := free[0]] not in _PUBLIC:
        return False
    if len(free) == (1 if named.values else 2):
        hinted = {*words_of(first)} & _HINTS or first in ("c1", "t", "Unnamed: 0")
        return by_clock or bool(hinted and first == next(iter(header)))
    several = named.wide or are_meters(free[1:])
    return by_clock and not named.values and several and not are_meters(free)


def _refuse_reading_as_name(names: list[str], options: SeriesOptions, source: str) -> None:
    unsure = len(names) == 1 and options.reading.header is None
    if unsure and (names[0] in options.reading.missing or _NO_READING.fullmatch(names[0])):
        raise InputError(
            f"{source} starts with {names[0]!r}. If that is a missing reading, add `--no-header` "
            "and name it with `--missing`; if it is the column's name, give it as `--value`."
        )


def _may_hold_readings(name: str, held: Held | None, *, several: bool = False) -> bool:
    """`note` and `meter_id` do not, but `meter_7` may be one of `several` meters."""
    if held not in _PUBLIC:
        return held in ("counts", "numbers")
    return not {*words_of(name)[-1:]} & _LABELS or (several and bool(re.search(r"\d", name)))


def _value(header: Header, names: list[str], source: str) -> list[str]:
    possible = [name for name in names if _may_hold_readings(name, header[name])]
    for found in (
        names,
        [name for name in possible if header[name] in ("numerals", "counts", "numbers")],
        possible,
        [n for n in possible if header[n] in _PUBLIC and name_key(n) in ("value", "reading")],
    ):
        if len(found) == 1:
            return found
    raise InputError(
        f"Cannot tell which column of {source} holds the readings. Name it with `--value` (and any "
        f"others with `--time` and `--series-id`); there are: {listing(list(header))}. If each "
        "column is a series, add `--wide`."
    )
