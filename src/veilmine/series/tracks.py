"""A track: a series with its windows, and what the notes of a search tell of it."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from veilmine._runtime.arrays import Floats, Ints, starts_of
from veilmine.data.sums import Parts
from veilmine.errors import InputError
from veilmine.series.exact_sums import Moments, Summary, summarise
from veilmine.series.parameters import MAX_READING, Scaling, WindowParameters
from veilmine.series.places import Sightings
from veilmine.series.read.readings import ColumnTypes, Series
from veilmine.series.windows import BLOCK, Placement, place_windows

T = TypeVar("T")
_CACHED = 2**18


class TrackFacts(NamedTuple):
    """What a worker tells of a track. `order` sorts tracks as the data does."""

    order: tuple[int, ...]
    name: str
    readings: int
    low: float
    high: float
    moments: list[Moments]
    window: int
    spacing: str | None
    problem: str | None
    cleaning: Counter[str]
    types: ColumnTypes
    variable: str | None


@dataclass(frozen=True, eq=False)
class Track:
    """One series, or several `variables` that were read from the same rows, and its windows."""

    name: str
    variables: Sequence[Series]
    placement: Placement
    asked: WindowParameters

    def __sizeof__(self) -> int:
        """The readings' size, so that Dask sends tasks to them and not them to tasks."""
        return 16 * sum(map(len, self.variables))

    def read(self, start: int, stop: int) -> Floats:
        """A row of readings for each variable."""
        return np.array([each.read(start, stop) for each in self.variables])

    def windows(self, starts: Ints) -> Floats:
        """A row for each of the ascending `starts`: one variable's readings after another's."""
        window = self.placement.window
        if not len(starts):
            return np.empty((0, window * len(self.variables)))
        if starts[0] // BLOCK != starts[-1] // BLOCK and starts[-1] - starts[0] > BLOCK:
            groups = np.split(starts, np.flatnonzero(np.diff(starts // BLOCK)) + 1)
            return np.concatenate([self.windows(group) for group in groups])
        spans = [each.read(int(starts[0]), int(starts[-1]) + window) for each in self.variables]
        if (starts[1:] - starts[:-1] == window).all():
            parts = [span.reshape(-1, window) for span in spans]
        elif len(starts) * window < 2**12:  # A view takes longer to set up than this.
            parts = [span[(starts - starts[0])[:, None] + np.arange(window)] for span in spans]
        else:
            parts = [sliding_window_view(span, window)[starts - starts[0]] for span in spans]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def blocks(self, count: int) -> list[slice]:
        """So many windows, in runs whose readings fit in the processor's cache."""
        size = max(1, _CACHED // (self.placement.window * len(self.variables)))
        return [slice(first, first + size) for first in range(0, count, size)]

    def complete(self, starts: Ints) -> Ints:
        """Those of some nearby, ascending `starts` whose windows miss no reading."""
        first, window = int(starts[0]), self.placement.window
        if (finite := np.isfinite(self.read(first, int(starts[-1]) + window))).all():
            return starts
        missing = starts_of((~finite).sum(axis=0))
        return np.asarray(starts[missing[starts - first + window] == missing[starts - first]])

    @cached_property
    def summaries(self) -> list[Summary]:
        return list(map(summarise, self.variables))

    @cached_property
    def whole(self) -> Ints:
        """Where the windows start that miss no reading."""
        return np.concatenate([np.empty(0, np.int64), *map(self.complete, self.placement.blocks())])

    @property
    def starts(self) -> Ints:
        """The `whole` windows that `--max-windows` leaves."""
        return self.whole[: self.asked.max_windows]

    def scalings(self, shared: Sequence[Scaling] | None) -> Sequence[Scaling] | None:
        """What normalises each variable, given the global scalings; None for each window's own."""
        own = self.asked.normalize == "series"
        return [each.moments.scaling() for each in self.summaries] if own else shared

    def sightings(self, starts: Ints) -> Sightings:
        """The windows at the ascending `starts`, with their times."""
        timeline = self.variables[0].timeline
        return Sightings(self.name, starts, timeline.at(starts) if timeline else None)

    def facts(self, **counted: int) -> TrackFacts:
        """The facts, with the windows that a search has `counted` as skipped or flat."""
        first, placement = self.variables[0], self.placement
        cleaning = Counter(reduce(or_, (each.cleaning for each in self.variables)))
        together, low, high = reduce(Summary.joined, self.summaries)
        missing = len(first) * len(self.variables) - together.count
        cleaning.update(Counter(counted), missing=missing, skipped=placement.across_gaps)
        return TrackFacts(
            order=first.order,
            name=self.name,
            readings=len(first),
            low=low,
            high=high,
            moments=[each.moments for each in self.summaries],
            window=placement.window,
            spacing=first.timeline.spacing if first.timeline and len(first) > 1 else None,
            problem=placement.problem,
            cleaning=cleaning,
            types=first.types,
            variable=first.variable,
        )


@dataclass(frozen=True)
class OnePart(Parts):
    """What this process holds, in place of what workers would."""

    rows: Any

    def mapped(self, function: Callable[[Any], Any]) -> Parts:
        return OnePart(function(self.rows))

    def added(self, function: Callable[[Any], T], add: Callable[[T, T], T]) -> T:
        return function(self.rows)


def grouped(series: Iterable[Series], key: Callable[[Series], str]) -> dict[str, list[Series]]:
    """The series that have each key, in their order."""
    groups: dict[str, list[Series]] = {}
    for each in series:
        groups.setdefault(key(each), []).append(each)
    return groups


def lay_tracks(
    series: Iterable[Series], asked: WindowParameters, joint: bool = False
) -> list[Track]:
    """A track for each series, or if `joint` for all the variables of each owner."""
    tracks = []
    for name, own in grouped(series, lambda each: each.owner if joint else each.name).items():
        if len({*map(len, own)}) > 1:
            raise InputError(
                f"The variables of series {name!r} have readings at different times, so they make "
                "no joint shape. Give one column to `--value`."
            )
        tracks.append(track := Track(name, own, place_windows(own[0], asked), asked))
        _, low, high = reduce(Summary.joined, track.summaries)
        if max(-low, high) > MAX_READING:
            raise InputError(
                f"Series {name!r} holds {max(low, high, key=abs):g}, past the limit of "
                f"{MAX_READING:g}. If that marks a missing reading, name it with `--missing`."
            )
    return tracks


def interval_of(tracks: Sequence[Track]) -> str | None:
    """The sampling intervals that sites compare. Two readings do not make a rhythm."""
    series = (track.variables[0] for track in tracks)
    intervals = {each.timeline.spacing for each in series if each.timeline and len(each) > 2}
    return " and ".join(sorted(intervals)[:5]) or None
