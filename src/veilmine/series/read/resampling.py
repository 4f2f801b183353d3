"""Differencing a running total, resampling and filling short gaps, each within one series."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from veilmine._runtime.arrays import Floats, Ints
from veilmine.errors import InputError
from veilmine.io.times.durations import microseconds
from veilmine.series.read.readings import Series, run_means
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.read.spool import Spool, Spooled
from veilmine.series.read.timeline import MONDAY, SLACK, Timeline

MAX_FILLED = 1000  # Readings in one gap.
_CHUNK = 2**19

_Chunk = tuple[Floats, Ints]


def regularised(series: Series, options: SeriesOptions, spool: Spool) -> Series:
    """The series differenced, resampled and filled as asked. New readings go to `spool`."""
    if options.cumulative and len(series):
        series = _differenced(series, spool)
    if options.resample is not None and len(series):
        series = _resampled(series, options, spool)
    if options.fill_gaps and len(series):
        series = _filled(series, options.fill_gaps, spool)
    return series


def _differenced(series: Series, spool: Spool) -> Series:
    """Each total less the one before. After a gap, or where the total falls, that is unknown."""
    values = Spooled(spool, np.float64)
    runs = series.timeline.positions if series.timeline else np.zeros(1, np.int64)
    for start in range(0, len(series), _CHUNK):
        before = series.read(start - 1, start) if start else np.nan
        with np.errstate(all="ignore"):
            rises = np.diff(series.read(start, start + _CHUNK), prepend=before)
        rises[runs[(runs >= start) & (runs < start + _CHUNK)] - start] = np.nan
        values.extend(np.where(rises >= 0, rises, np.nan))
    return replace(series, values=values)


def _resampled(series: Series, options: SeriesOptions, spool: Spool) -> Series:
    timeline, interval = series.timeline, microseconds(str(options.resample))
    if timeline is None or not timeline.clock:
        raise InputError(
            f"Series {series.name!r} has no timestamps, which `--resample` needs. Name their "
            "column with `--time`."
        )
    too_fine = len(series) > 1 and interval < (1 - SLACK) * timeline.interval
    if too_fine and options.privacy_unit is None:
        raise InputError(
            f"Series {series.name!r} has a reading every {timeline.spacing}, and `--resample` "
            f"{options.resample} would invent readings between them. Choose a longer one."
        )
    return _stored(series, _means(series, timeline, interval), interval, spool)


def _means(series: Series, timeline: Timeline, interval: int) -> Iterator[_Chunk]:
    """The mean of each interval from a Monday midnight on. No interval is split between chunks."""
    start, size = 0, _CHUNK
    while start < len(series):
        slots = (timeline.times[start : start + size] - MONDAY) // interval
        if start + size < len(series):
            slots = slots[slots < slots[-1]]
        if not len(slots):
            size *= 2
            continue
        firsts = np.flatnonzero(np.diff(slots, prepend=slots[0] - 1))
        means = run_means(series.read(start, start + len(slots)), firsts)
        yield means, slots[firsts] * interval + MONDAY
        start += len(slots)


def _filled(series: Series, longest: int | str, spool: Spool) -> Series:
    timeline = series.timeline
    if isinstance(longest, str):
        if timeline is None or not timeline.clock:
            return replace(series, cleaning=series.cleaning + Counter(unfilled=1))
        longest = microseconds(longest) // timeline.interval
    starts = range(0, len(series), _CHUNK)
    if not longest or (
        not series.cleaning["gaps"]
        and all(np.isfinite(series.read(at, at + _CHUNK)).all() for at in starts)
    ):
        return series
    series = replace(series, cleaning=series.cleaning.copy())
    chunks = (_fill_chunk(series, at, min(longest, MAX_FILLED)) for at in starts)
    return _stored(series, chunks, timeline.interval if timeline else 1, spool)


def _fill_chunk(series: Series, start: int, longest: int) -> _Chunk:
    """One chunk with straight lines across its short gaps, which `series.cleaning` counts."""
    first, stop = max(0, start - longest - 1), min(len(series), start + _CHUNK + longest + 1)
    timeline, known = series.timeline, series.read(first, stop)
    interval = timeline.interval if timeline else 1
    times = timeline.times[first:stop] if timeline else np.arange(first, stop)
    steps = np.diff(times, append=times[-1] + interval)
    spans = np.rint(steps / interval).astype(np.int64)
    joined = (spans >= 1) & (spans <= longest + 1)
    joined &= np.abs(steps - spans * interval) <= SLACK * interval
    spans[~joined] = 1
    rows = np.repeat(np.arange(len(times)), spans)
    places = np.cumsum(spans) - spans
    times = times[rows] + (np.arange(len(rows)) - places[rows]) * (steps // spans)[rows]
    values = np.full(len(rows), np.nan)
    values[places] = known
    own = (rows >= start - first) & (rows < start - first + _CHUNK)
    finite = np.isfinite(values)
    anchors, holes = np.flatnonzero(finite), np.flatnonzero(~finite & own)
    if len(anchors) > 1:
        holes = holes[(holes > anchors[0]) & (holes < anchors[-1])]
        following = np.searchsorted(anchors, holes)
        before, after = anchors[following - 1], anchors[following]
        stretch: Ints = (np.cumsum(~joined) - ~joined)[rows]
        holes = holes[(after - before <= longest + 1) & (stretch[before] == stretch[after])]
        values[holes] = np.interp(holes, anchors, values[anchors])
        series.cleaning["filled"] += len(holes)
    return values[own], times[own].astype(np.int64, copy=False)


def _stored(series: Series, chunks: Iterable[_Chunk], interval: int, spool: Spool) -> Series:
    values, times, old = Spooled(spool, np.float64), Spooled(spool, np.int64), series.timeline
    for readings, stamps in chunks:
        values.extend(readings)
        if old is not None:
            times.extend(stamps)
    if old is None:
        return replace(series, values=values)
    timeline = Timeline.of(
        times, clock=old.clock, by_clock=old.by_clock, zones=old.zones, interval=interval
    )
    cleaning = series.cleaning.copy()
    cleaning["gaps"] = len(timeline.positions) - 1
    return replace(series, values=values, timeline=timeline, cleaning=cleaning)
