"""Reading a table of events into an `EventLog`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Floats, Indexes
from veilmine.checks import as_texts
from veilmine.data.schema.domain import with_missing
from veilmine.data.sums import Source
from veilmine.errors import InputError, warn
from veilmine.io.arrow import flags_of, numbers_of
from veilmine.io.cells import as_dictionary, by_row, matches, text_array
from veilmine.io.layout.columns import numbers_written, stored_kind
from veilmine.io.layout.exact.reading import ExactReader
from veilmine.io.layout.exact.scales import scale_of
from veilmine.io.layout.exact.scan import locate_row
from veilmine.io.layout.reader import Batch
from veilmine.io.names import name_key
from veilmine.io.options import ReadOptions
from veilmine.io.readers.objects import texts_of
from veilmine.io.source import TableSource
from veilmine.io.times.cells import NO_TIME, NO_ZONE, typed_times, written_times
from veilmine.io.times.durations import SECOND, parse_duration
from veilmine.io.times.scales import Scale
from veilmine.io.times.timestamps import COMPACT, join_date_and_time
from veilmine.itemsets.prefixes.log import EventLog
from veilmine.sequences.kind import EventReading
from veilmine.sequences.listed import COLUMNS, listed_events


def event_source(data: Any, asked: EventReading, *, private: bool = False) -> Source:
    """The data with its column of persons, and as `columns` the times, events and any clock."""
    time, *clock = as_texts(asked.time) or [None]
    named: Sequence[str | None] = asked.person, time, asked.item, *clock
    options = with_missing(asked.part(ReadOptions, item=None, hierarchy=None, level=None))
    if not any(named):
        data, options, named = listed_events(data, options, private=private), ReadOptions(), COLUMNS
    if None in named or len({name_key(str(name)) for name in named}) < len(named):
        raise InputError("Name three different columns in `--person`, `--time` and `--item`.")
    person, *columns = map(str, named)
    options = replace(options, columns=columns, categorical=columns[1:], schema=None, baskets=False)
    return Source(data, replace(options, columns_from="`--time` or `--item`"), person)


def read_events(source: Source) -> tuple[EventLog, pa.Array]:
    """The log of an exact run, and its people's ids in the order in which they first appear."""
    reader = ExactReader(TableSource(source.data, source.options), person=source.person)
    parts = [(part, with_clock(batch)) for part, batch in reader.batches()]
    if not parts:
        raise InputError(f"There are no events: {reader.source.name} has no rows.")
    batches = [batch for _, batch in parts]
    scale = _scale_of([batch.rows.column(0) for batch in batches])
    times = [times_of(batch.rows.column(0), scale) for batch in batches]
    before: dict[str | None, int] = {}
    for (part, batch), own in zip(parts, times, strict=True):
        path, unread = getattr(part, "path", None), np.isnan(own)
        unread &= flags_of(batch.rows.column(1).is_valid()) & _is_owned(batch)
        if unread.any():
            row = before.get(path, 0) + int(unread.argmax())
            place = locate_row(path, source.options, row) if path else f"Row {row + 1}"
            raise _unreadable(place, batch.rows.column(0)[int(unread.argmax())].as_py())
        before[path] = before.get(path, 0) + len(own)
    if nobodys := sum(
        np.count_nonzero(flags_of(batch.rows.column(1).is_valid()) & ~_is_owned(batch))
        for batch in batches
    ):
        warn(
            f"Left out {nobodys:,} event(s) with no `--person`. If an id stands only on a person's "
            "first row, fill it down."
        )
    return log_of(batches, times, dated=scale is not None)


def with_clock(batch: Batch) -> Batch:
    """The batch with the times of day of any third column joined to its dates."""
    if (rows := batch.rows).num_columns < 3:
        return batch
    joined = join_date_and_time([rows.column(at).cast(pa.string()) for at in (0, 2)])
    return batch._replace(rows=rows.set_column(0, rows.schema.names[0], joined))


def log_of(
    batches: Sequence[Batch], times: Iterable[Floats], *, dated: bool
) -> tuple[EventLog, pa.Array]:
    """The log and the people's ids. A row with no event or no time only counts its person."""
    ids, persons = _coded([batch.persons for batch in batches])
    names, events = _coded([texts_of(batch.rows.column(1)) for batch in batches])
    when = np.concatenate([np.empty(0), *times])
    kept = (persons >= 0) & (events >= 0) & np.isfinite(when)
    entries = persons[kept], when[kept], events[kept]
    return EventLog.sorting(names.to_pylist(), len(ids), *entries, dated), ids


def times_of(cells: pa.Array, scale: Scale | None) -> Floats:
    """Each cell by itself as a plain number or, on a `scale`, as microseconds; else NaN."""
    if scale is None:
        typed = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
        numbers = (
            numbers_of(cells.cast(pa.float64(), safe=False), null=np.nan)
            if typed
            else numbers_written(cells)
        )
        return np.where(np.isfinite(numbers), numbers, np.nan)
    cells = as_dictionary(cells)
    values = cells.dictionary
    if not scale.calendar:
        return by_row(cells, np.rint(scale.read(values) * SECOND), np.nan)
    typed = stored_kind(values.type) in ("date", "datetime")
    wall, offsets = (
        typed_times(values, by_clock=False)
        if typed
        else written_times(values.cast(pa.string()), scale.order)
    )
    instants = wall.astype(np.float64) - np.where(offsets == NO_ZONE, 0, offsets)
    return by_row(cells, np.where(wall == NO_TIME, np.nan, instants), np.nan)


def gap_of(within: Any, *, dated: bool) -> float | None:
    """`--within` in the units of a log's times."""
    if within is None or isinstance(within, str) == dated:
        return parse_duration(within) if isinstance(within, str) else within
    raise InputError(
        f"The times are dates, so `--within` needs a unit, as in `--within {within:g}d`."
        if dated
        else "The times are plain numbers, so `--within` must be a number in their unit."
    )


def _is_owned(batch: Batch) -> Any:
    assert batch.persons is not None
    return flags_of(batch.persons.is_valid())


def _coded(columns: Sequence[pa.Array]) -> tuple[pa.Array, Indexes]:
    """The distinct texts as they first appear, and each cell's place among them or -1."""
    coded = pa.concat_arrays([text_array([]), *columns]).dictionary_encode()
    return coded.dictionary, numbers_of(coded.indices, null=-1)


def _scale_of(columns: Sequence[pa.Array]) -> Scale | None:
    kinds = (getattr(each.type, "value_type", each.type) for each in columns)
    stored = next(filter(None, map(stored_kind, kinds)), None)
    if scale := Scale.of(stored):
        return scale
    values = [as_dictionary(each[:1000] if stored else each).dictionary for each in columns]
    texts = pa.concat_arrays([each.cast(pa.string()) for each in values]).drop_null().unique()
    if len(texts) and matches(texts, COMPACT).mean() > 0.5:
        return Scale("datetime")
    if stored or not len(texts) or np.isfinite(numbers_written(texts)).mean() > 0.5:
        return None
    return scale_of(texts) or Scale("datetime")


def _unreadable(place: str, cell: object) -> InputError:
    if cell is None:
        return InputError(f"{place}: the event has no `--time`. Give it one, or remove the row.")
    if any(np.isfinite(Scale("datetime", order).number(str(cell))) for order in ("dmy", "mdy")):
        advice = (
            "If the day or the month comes first, say so: `--date-order dmy` or `--date-order mdy`."
        )
    else:
        advice = "Times are all dates, such as 2024-03-01 14:30, or all plain numbers."
    return InputError(f"{place}: cannot read the `--time` {str(cell)[:60]!r}. {advice}")
