"""Finding the columns of readings and of times from what the first rows hold."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from veilmine.data.values import numbers_in
from veilmine.errors import InputError, warn
from veilmine.io.names import listing, name_key
from veilmine.io.numbers import is_number
from veilmine.series.inference.timestamps import is_compact_time, looks_like_timestamp
from veilmine.series.read.columns import (
    HOUR_NAMES,
    NO_READING,
    ColumnRoles,
    is_time_name,
    named_columns,
)
from veilmine.series.read.layouts import are_meters, day_rows, day_slots
from veilmine.series.read.series_options import SeriesOptions

_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?\s*([ap]m)?", re.IGNORECASE)
_SAMPLE = 50


def choose_columns(batch: pa.RecordBatch, options: SeriesOptions, source: str) -> ColumnRoles:
    """The named columns, and the others as the first rows of `source` show them."""
    names = batch.schema.names
    named = named_columns(names, options)
    values, times, series_id, free, wide, _ = named
    if not (values or wide) and options.time is not False and (slots := day_slots(free)):
        dates = times or _find_times(batch, [name for name in free if name not in slots], source)
        if len(dates) == 1 and _most_cells_match(batch[dates[0]], _is_whole_day, share=0.99):
            return day_rows(named, dates[0], slots)
    if not times and options.time is not False and (values or len(free) > 1):
        times = _find_times(batch, free, source)
    free = [name for name in free if name not in times]
    if not values:
        _check_bare_readings(batch, options, source)
        plain = partial(is_number, plain=True)
        values = free if len(free) == 1 else [n for n in free if _most_cells_match(batch[n], plain)]
        if wide or (times and are_meters(values)):
            # A meter that starts late has no reading in the first rows.
            empty = [name for name in free if batch[name].null_count == len(batch)]
            values = [name for name in free if name in values or name in empty]
            if not wide and len(values) > 1:
                wide = True
                warn(
                    f"Each of the {len(values):,} columns from {values[0]!r} to {values[-1]!r} is "
                    "read as a series. Add `--wide` to end this warning, or choose with `--value`."
                )
        if not values or (len(values) > 1 and not wide):
            each = " If each column is a series, add `--wide`." * (len(values) > 1)
            raise InputError(
                f"Cannot tell which column of {source} holds the readings. Name it with `--value` "
                "(and any others with `--time` and `--series-id`); there are: "
                f"{listing(names)}.{each}"
            )
    unused = [name for name in free if name not in values]
    if unused and not times and options.time is not False and not options.value:
        warn(
            f"{source} has no timestamps that were recognised, so {values[0]!r} is taken in row "
            f"order. If {listing(unused, ' or ')} matters, name it with `--time` or `--series-id`."
        )
    return ColumnRoles(values, times, series_id, unused, wide)


def _check_bare_readings(batch: pa.RecordBatch, options: SeriesOptions, source: str) -> None:
    """Refuse bare readings that would lose their first to the header, or be read as columns."""
    first, *others = batch.schema.names
    if len(others) > _SAMPLE and len(batch) == 1:
        raise InputError(f"{source} is one long row. Save the readings one a line.")
    unsure = not others and options.reading.header is None
    if unsure and (first in options.reading.missing or NO_READING.fullmatch(first)):
        raise InputError(
            f"{source} starts with {first!r}. If that is a missing reading, add `--no-header` and "
            "name it with `--missing`; if it is the column's name, give it as `--value`."
        )


def _find_times(batch: pa.RecordBatch, names: list[str], source: str) -> list[str]:
    dated = [name for name in names if _most_cells_match(batch[name], looks_like_timestamp)]
    clocks = [name for name in names if _most_cells_match(batch[name], _TIME_OF_DAY.fullmatch)]
    dated = dated or [
        name for name in names if name not in clocks and _is_named_as_time(batch, name)
    ]
    dated = dated or [name for name in names if _most_cells_match(batch[name], is_compact_time)][:1]
    clocks = clocks or [name for name in names if name_key(name) in HOUR_NAMES]
    if len(dated) == 1 and _most_cells_match(batch[dated[0]], _is_midnight):
        dated += clocks
        if len(dated) == 2:
            return dated
    if len(dated) > 1:
        raise InputError(
            f"{source} has several columns of times: {listing(dated)}. Choose one with `--time`."
        )
    return dated


def _is_named_as_time(batch: pa.RecordBatch, name: str) -> bool:
    if name_key(name) != "t":
        return is_time_name(name)
    steps = np.diff(numbers_in(batch[name][:_SAMPLE]))  # T may as well be a temperature.
    return bool((steps >= 0).all() and steps.any())


def _most_cells_match(column: pa.Array, test: Callable[[str], object], share: float = 0.5) -> bool:
    sample = column.drop_null()[:_SAMPLE]
    try:
        texts = sample.cast(pa.string()).to_pylist()
    except pa.ArrowException:
        return False
    return sum(bool(test(text)) for text in texts) > share * len(texts)


def _is_whole_day(text: str) -> bool:
    if is_compact_time(text):
        return not text[8:].strip("0")
    if text.isdecimal() and len(text) > 8:  # A Unix time.
        return int(text) % 86_400 == 0
    clock = re.search(r"\d\d?:\d\d(:\d\d)?", text)
    return clock is None or not clock[0].strip("0:") or text.lower().endswith("12:00:00 am")


def _is_midnight(text: str) -> bool:
    return ":" not in text or re.search(r"00:00(:00(\.0+)?)?$", text) is not None
