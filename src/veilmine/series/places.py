"""Where windows lie: as occurrences, and as columns in the data's own types."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Ints
from veilmine.io.arrow import arrow_numbers, numbers_of
from veilmine.io.cells import text_array
from veilmine.io.output.saved import Count
from veilmine.io.times.durations import SECOND
from veilmine.series.read.readings import ColumnTypes
from veilmine.series.read.timeline import Times


class Sightings(NamedTuple):
    """Some windows of one series, such as the occurrences of one pattern."""

    series: str
    starts: Ints
    times: Times | None

    @property
    def dates(self) -> Ints | None:
        """What the clock showed, in microseconds; None unless the times are dates."""
        dated = self.times is not None and self.times.wall.dtype.kind == "M"
        return self.times.wall.view(np.int64) if self.times and dated else None

    def take(self, rows: Ints | slice) -> "Sightings":
        if (times := self.times) is not None:
            times = Times(times.wall[rows], None if times.offsets is None else times.offsets[rows])
        return Sightings(self.series, self.starts[rows], times)


class Occurrence(NamedTuple):
    """One place where a pattern occurs.

    `start` counts the series' readings from 0, in time order, with repeats averaged.
    """

    series: str
    start: Count
    time: str | float | None


def occurrences_in(sightings: Iterable[Sightings]) -> list[Occurrence]:
    """The sightings, one occurrence at a time."""
    found: list[Occurrence] = []
    for series, starts, times in sightings:
        labels = times.labels() if times else [None] * len(starts)
        found += map(Occurrence, [series] * len(starts), starts.tolist(), labels)
    return found


def sightings_in(saved: Any) -> tuple[Sightings, ...] | None:
    """The sightings of a document's list of occurrences, if it has one."""
    if saved is None:
        return None
    by_series: dict[str, list[Occurrence]] = {}
    for each in msgspec.convert(
        [[at[key] for key in Occurrence._fields] for at in saved], list[Occurrence]
    ):
        by_series.setdefault(each.series, []).append(each)
    return tuple(
        Sightings(
            name, np.array([at.start for at in own]), Times.of_labels([at.time for at in own])
        )
        for name, own in by_series.items()
    )


class Occurring:
    """What a motif and a shape say of their `sightings`, which are None where those are hidden."""

    sightings: tuple[Sightings, ...] | None

    @property
    def series_count(self) -> int | None:
        """In how many series it occurs."""
        return None if self.sightings is None else len(self.sightings)

    @property
    def occurrences(self) -> list[Occurrence] | None:
        """Where it occurs, series by series."""
        return None if self.sightings is None else occurrences_in(self.sightings)

    def _where(self) -> dict[str, Any]:
        found = self.occurrences
        listed = None if found is None else [occurrence._asdict() for occurrence in found]
        return {"series_count": self.series_count, "occurrences": listed}


def place_columns(sightings: Sequence[Sightings], types: ColumnTypes) -> dict[str, pa.Array]:
    """A row for each window of the `sightings`, in their order."""
    names = _in_type(text_array([seen.series for seen in sightings]), types.series)
    starts = np.concatenate([np.empty(0, np.int64), *(seen.starts for seen in sightings)])
    owners = np.repeat(np.arange(len(sightings)), [len(seen.starts) for seen in sightings] or 0)
    return {
        "series": names.take(arrow_numbers(owners)),
        "start": arrow_numbers(starts),
        "time": _in_type(_times(sightings, zoned="tz=" in (types.time or "")), types.time),
    }


def occurrence_columns(
    patterns: Sequence[Sequence[Sightings] | None], types: ColumnTypes
) -> tuple[Ints, dict[str, pa.Array]]:
    """For each occurrence of the patterns, its pattern's number from 0, and its place."""
    counts = [sum(len(seen.starts) for seen in own or ()) for own in patterns]
    sightings = [seen for own in patterns for seen in own or ()]
    return np.repeat(np.arange(len(counts)), counts or 0), place_columns(sightings, types)


def series_shares(series: pa.Array, shapes: Ints, count: int) -> pa.Table:
    """For each series of these windows, how many it has, and the share of each of `count` shapes.

    `shapes` count from 1. A window of shape 0 has none.
    """
    coded = series.dictionary_encode()
    counts = np.zeros((len(coded.dictionary), count + 1))
    np.add.at(counts, (numbers_of(coded.indices), shapes), 1)
    windows = counts.sum(axis=1)
    shares = {f"shape_{n}": arrow_numbers(counts[:, n] / windows) for n in range(1, count + 1)}
    return pa.table(
        {"series": coded.dictionary, "windows": arrow_numbers(windows.astype(np.int64))} | shares
    )


def _times(sightings: Sequence[Sightings], *, zoned: bool) -> pa.Array:
    """Timestamps or numbers. Offsets with no zone to hold them, and mixed times, are text."""
    times = [seen.times for seen in sightings if seen.times is not None]
    kinds = {(each.wall.dtype.kind, each.offsets is not None and not zoned) for each in times}
    if len(times) == len(sightings) and kinds == {("M", False)}:
        instants = [t.wall.view(np.int64) - (0 if t.offsets is None else t.offsets) for t in times]
        stamps = arrow_numbers(joined := np.concatenate(instants)).cast(pa.timestamp("us"))
        return stamps if (joined % SECOND).any() else stamps.cast(pa.timestamp("s"))
    if len(times) == len(sightings) and kinds == {("f", False)}:
        return arrow_numbers(np.concatenate([each.wall for each in times]))
    labels = [
        text_array(list(map(str, seen.times.labels())))
        if seen.times
        else pa.nulls(len(seen.starts), pa.string())
        for seen in sightings
    ]
    return pa.concat_arrays([text_array([]), *labels])


def _in_type(column: pa.Array, name: str | None) -> pa.Array:
    """The column in the type that Arrow calls so, if its values fit that."""
    zoned = re.fullmatch(r"timestamp\[(\w+), tz=(.+)\]", name or "")
    with suppress(ValueError, pa.ArrowException):
        kind = pa.timestamp(*zoned.groups()) if zoned else pa.type_for_alias(name or "")
        if pa.types.is_floating(column.type) and pa.types.is_duration(kind):
            whole = np.rint(numbers_of(column) * SECOND).astype(np.int64)
            return arrow_numbers(whole).cast(pa.duration("us")).cast(kind)
        if not pa.types.is_timestamp(column.type) or pa.types.is_temporal(kind):
            return column.cast(kind)
    return column
