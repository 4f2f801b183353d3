"""Which columns hold the readings and their times, by flags and the header's names and types."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from veilmine.errors import InputError, warn
from veilmine.io.names import distinct_names, listing, name_key
from veilmine.io.options import as_texts
from veilmine.io.readers import frames
from veilmine.io.readers.files import TypedFile
from veilmine.series.fixed.numbers import Marks
from veilmine.series.read.columns import ColumnRoles, is_time_name, named_columns
from veilmine.series.read.layouts import are_meters, day_rows, day_slots, words_of
from veilmine.series.read.series_options import SeriesOptions

NO_CLOCK = (
    "A duration needs timestamps. Name their column with `--time`, or give `--window` and "
    "`--step` as numbers of readings."
)

_DATES = {"date", "datum", "fecha"}
_CLOCKS = {"time", "hour", "hr", "zeit", "uhrzeit", "heure", "hora", "tijd"}
_OF_CLOCKS = _CLOCKS | {"of", "day", "ending", "start", "local", "utc"}
_STAMPS = {"datetime", "timestamp", "tstp", "ts", "ds", "zeitstempel", "zeitpunkt", "horodate"}
_HINTS = {"at", "when", "start", "utc", "dt", "day", "week", "month", "period"}
_LABELS = {"id", "name", "label", "meter", "household", "customer", "user", "device", "sensor"}
_LABELS |= {"site", "station", "series", "region", "city", "note", "notes", "comment", "comments"}
_LABELS |= {"remark", "remarks", "status", "quality", "flag", "unit", "type", "source", "index"}
_READINGS = {"value", "reading"}


class Cells(NamedTuple):
    """A table's roles, batches of its `roles.used` columns, and how their numbers are spelled."""

    roles: ColumnRoles
    batches: Iterable[list[pa.Array]]
    marks: Marks


def columns_by_header(
    header: pa.Schema, options: SeriesOptions, source: str, *, by_clock: bool, quiet: bool = False
) -> ColumnRoles:
    """The roles of the columns. A column of text has the type string, whatever its cells spell."""
    named = named_columns(header.names, options)
    values, times, series_id, free, wide, _ = named
    if not (values or wide) and options.time is not False and (slots := day_slots(free)):
        others = [name for name in free if name not in slots]
        dates = times or _time_columns(header, others, source, needed=True)
        # Beside a column of times, h1 to h24 may as well be households.
        if len(dates) == 1 and (
            not are_meters(list(slots)) or {*words_of(dates[0])} & (_DATES | {"day"})
        ):
            return day_rows(named, dates[0], slots)
        if dates:
            raise InputError(
                f"The header of {source} does not tell a row for each day from a column for each "
                f"meter. For days, call the column {dates[0]!r} 'date'; for meters, add `--wide`."
            )
    if not times and options.time is not False and (values or len(free) > 1):
        times = _time_columns(header, free, source, needed=by_clock)
        if not values and times == free:  # One of the two must hold the readings.
            times = times[:1]
        # Where nothing else can be meant: a duration needs times, and they come before readings.
        if not times and len(free) == (1 if values else 2):
            words = {*words_of(free[0])}
            hinted = words & (_CLOCKS | _HINTS) or free[0] in (
                "c1",
                "t",
                "Unnamed: 0",
            )
            times = free[:1] if by_clock or (hinted and free[0] == header.names[0]) else []
        if not times and by_clock and not values and (wide or are_meters(free[1:])):
            times = [] if are_meters(free) else free[:1]
    if (by_clock or options.resample) and not times:
        raise InputError(NO_CLOCK)
    free = [name for name in free if name not in times]
    if not values:
        meters = [name for name in free if not _is_label(name)]
        wide = wide or bool(times and are_meters(meters))
        values = meters if wide and meters else _value_column(header, free, source)
    unused = [name for name in free if name not in values]
    if unused and not times and options.time is not False and not options.value and not quiet:
        warn(
            f"No column of {source} is named like a time, so {values[0]!r} is taken in row order. "
            f"If {listing(unused, ' or ')} matters, name it with `--time` or `--series-id`."
        )
    return ColumnRoles(values, times, series_id, unused, wide)


def split_names(given: str | Sequence[str] | bool | None) -> list[str]:
    """The columns that a flag such as `--value a,b` names."""
    names = () if isinstance(given, bool) else as_texts(given)
    return [name.strip() for name in (names[0].split(",") if len(names) == 1 else names)]


def flagged_names(options: SeriesOptions) -> list[str]:
    """All the columns that flags give a role."""
    return [*split_names(options.value), *split_names(options.time), *as_texts(options.series_id)]


def text_schema(names: Iterable[str]) -> pa.Schema:
    """A header whose columns have no declared types."""
    return pa.schema((name, pa.string()) for name in distinct_names(names))


def declared_schema(table: Any) -> pa.Schema:
    """The names of a frame's or Parquet file's columns, each as times, numbers or else text."""
    named: Iterable[tuple[object, object]]
    if isinstance(table, TypedFile):
        named = ((field.name, field.type) for field in table.schema())
    elif isinstance(table, Mapping):
        named = ((k, getattr(v, "dtype", getattr(v, "type", ""))) for k, v in table.items())
    elif hasattr(table, "collect_schema"):
        named = table.collect_schema().items()
    elif frames.is_pandas(table, "Series"):
        named = [(table.name, table.dtype)]
    elif hasattr(getattr(table, "dtypes", None), "items"):
        named = table.dtypes.items()
    elif hasattr(table, "scanner"):  # A pyarrow.dataset
        named = ((field.name, field.type) for field in table.schema)
    else:
        named = (
            (field.name, field.type) for field in pa.RecordBatchReader.from_stream(table).schema
        )
    pairs = list(named)
    kinds = (_kind_of(str(kind).lower()) for _, kind in pairs)
    return pa.schema(zip(distinct_names(name for name, _ in pairs), kinds, strict=True))


def _kind_of(declared: str) -> pa.DataType:
    if declared.startswith(("date", "timestamp")):
        return pa.timestamp("us")
    return pa.float64() if re.match(r"u?int\d|float|double|decimal", declared) else pa.string()


def _time_columns(header: pa.Schema, names: list[str], source: str, *, needed: bool) -> list[str]:
    """With times `needed`, a name that only hints at them will do."""
    words = {name: {*words_of(name)} for name in names}
    typed = [name for name in names if pa.types.is_timestamp(header.field(name).type)]
    exact = [name for name in names if is_time_name(name) and name_key(name) != "t"]
    worded = [name for name in names if words[name] & (_DATES | _STAMPS) or words[name] == {"zeit"}]
    hinted = [name for name in names if needed and words[name] & (_CLOCKS | _HINTS)]
    found = typed or exact or worded or hinted
    dates = [name for name in names if words[name] & _DATES and not words[name] & _CLOCKS]
    dates = dates or [name for name in hinted if words[name] == {"day"}]
    clocks = [name for name in names if words[name] & _CLOCKS and words[name] <= _OF_CLOCKS]
    if len(dates) == len(clocks) == 1 and {*found} <= {*dates, *clocks} and clocks[0] not in typed:
        return dates + clocks
    if len(found) > 1:
        raise InputError(
            f"{source} may have several columns of times: {listing(found)}. Choose with `--time`."
        )
    return found


def _value_column(header: pa.Schema, names: list[str], source: str) -> list[str]:
    if len(names) == 1:
        return names
    possible = [name for name in names if not {*words_of(name)[-1:]} & _LABELS]
    for found in (
        [name for name in possible if header.field(name).type == pa.float64()],
        possible,
        [name for name in possible if name_key(name) in _READINGS],
    ):
        if len(found) == 1:
            return found
    raise InputError(
        f"The header of {source} does not tell which column holds the readings, and a private "
        "run does not look at the rows. Name it with `--value` (and any others with `--time` and "
        "`--series-id`). If each column is a series, add `--wide`."
    )


def _is_label(name: str) -> bool:
    """Whether a column is named like `note` or `meter_id`; `meter_7` is one of many meters."""
    return bool({*words_of(name)[-1:]} & _LABELS) and not re.search(r"\d", name)
