"""Projected logs, as in PrefixSpan: where the next step of each prefix may lie.

A prefix has a list of spans, in the order of the log. A span is the entries that can follow some
chain of the prefix. Without a limit on gaps a person has one: all after their earliest chain. With
one, every chain counts, and spans that touch are joined.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from veilmine._runtime.arrays import Flags, Floats, Indexes, Ints, starts_of
from veilmine._runtime.compiled import kernel
from veilmine._runtime.threads import check_stop
from veilmine.data.rows import SparseRows
from veilmine.itemsets.prefixes.log import EventLog
from veilmine.itemsets.sets import PAD, Sets, batches, lengths_of, runs

MAX_STEPS = 100
_ENTRIES_AT_ONCE = 1 << 21


class Holders(NamedTuple):
    """Who holds each sequence: `persons[starts[i]:stops[i]]`, in rising order."""

    starts: Ints
    stops: Ints
    persons: Indexes
    ends: Indexes
    """The entry at which each first completed it."""
    open: Flags
    """Whether a step after the person's last entry could still go on from it."""

    @property
    def counts(self) -> Ints:
        return self.stops - self.starts

    def shares(self, weights: Ints) -> Floats:
        """The share of the people's total weight that holds each sequence."""
        through = starts_of(weights[self.persons])
        return (through[self.stops] - through[self.starts]) / float(weights.sum())

    def pairs(self, *, only_open: bool = False) -> tuple[Ints, Ints]:
        """Each sequence beside each person who holds it."""
        places, entries = runs(self.starts, self.stops)
        kept = self.open[entries] if only_open else slice(None)
        return places[kept], self.persons[entries[kept]].astype(np.int64)


@dataclass(frozen=True, eq=False)
class Projection:
    """The `spans[starts[i]:starts[i + 1]]` of some prefixes, as (from, to, person, last step).

    After an entry of the `log`, a step may lie from `after` up to `reach`.
    """

    log: EventLog
    after: Indexes
    reach: Indexes
    starts: Ints
    spans: Indexes

    @classmethod
    def of(cls, log: EventLog, within: float | None) -> "Projection":
        """That of the empty prefix, for steps that are at most `within` apart."""
        after, reach = np.empty((2, len(log.events)), np.int32)
        # Times such as 0.1 and 0.4 are 0.3 apart, though their floats are not.
        gap = np.inf if within is None else within * (1 + 1e-9 * (not log.dated))
        _find_reach(log.persons, log.times, gap, after, reach)
        firsts = log.starts[:-1]
        spans = np.column_stack([firsts, log.starts[1:], np.arange(log.people), firsts])
        return cls(log, after, reach, np.array([0, log.people]), spans.astype(np.int32))

    @classmethod
    def of_baskets(cls, rows: SparseRows) -> "Projection":
        """That in which a basket's items follow by their numbers, so an itemset is a sequence."""
        owners, items = np.divmod(np.sort(rows.owners * rows.width + rows.items), rows.width)
        log = EventLog.sorting(("",) * rows.width, len(rows), owners, items.astype(float), items)
        return cls.of(log, None)

    @cached_property
    def sizes(self) -> Ints:
        """The entries in the spans of each prefix."""
        return np.diff(starts_of(self.spans[:, 1] - self.spans[:, 0])[self.starts])

    def parts(self) -> Iterator[tuple[slice, "Projection"]]:
        """Runs of the prefixes, each small enough to extend at once."""
        for run in batches(self.sizes, _ENTRIES_AT_ONCE):
            check_stop()
            starts = self.starts[run.start : run.stop + 1]
            spans = self.spans[starts[0] : starts[-1]]
            yield run, Projection(self.log, self.after, self.reach, starts - starts[0], spans)

    def by_people(self) -> Iterator["Projection"]:
        """The empty prefix in runs of the people, each small enough to stay in the cache."""
        for run in batches(np.diff(self.log.starts) + 1, _ENTRIES_AT_ONCE // 8):
            yield self.among(run)

    def among(self, people: slice) -> "Projection":
        """The empty prefix in a run of the people."""
        spans = self.spans[people]
        return Projection(self.log, self.after, self.reach, np.array([0, len(spans)]), spans)

    def fits(self, steps: Sets) -> bool:
        """Whether each row, sent from elsewhere, holds events of the log and then only padding."""
        if steps.ndim != 2 or not (0 < steps.size <= 1 << 24 and steps.shape[1] <= MAX_STEPS):
            return False
        padded = np.all((steps[:, :-1] >= 0) | (steps[:, 1:] == PAD)) and steps[:, 0].min() >= 0
        return bool(padded and steps.min() >= PAD and steps.max() < len(self.log.names))

    def frequent(self, least: int) -> tuple[Ints, Ints, Ints]:
        """The prefixes and next events that at `least` so many people hold, and how many do."""
        width = len(self.log.names)
        found = np.empty((3, np.minimum(self.sizes // least, width).sum()), np.int64)
        scratch = np.zeros((3, width + 1), np.int32)
        count = _count_next(self.starts, self.spans, self.log.events, least, scratch, found)
        return found[0, :count], found[1, :count], found[2, :count]

    def extended(self, prefixes: Ints, events: Ints) -> "Projection":
        """That of each prefix followed by its event. The pairs differ, and prefixes never fall."""
        room = int(self.sizes[prefixes].max(initial=0)), int(self.sizes[np.unique(prefixes)].sum())
        hits, spans = np.empty((room[0], 5), np.int32), np.empty((room[1], 4), np.int32)
        starts, child = np.zeros(len(events) + 1, np.int64), np.full(len(self.log.names), -1)
        log = self.log.events, self.after, self.reach
        wanted = np.ascontiguousarray(prefixes), np.ascontiguousarray(events)
        _project(self.starts, self.spans, *log, *wanted, child, hits, starts, spans)
        return Projection(self.log, self.after, self.reach, starts, spans[: starts[-1]].copy())

    def holders(self, steps: Sets) -> Holders:
        """Who holds each of these sequences, padded with -1. This must be the empty prefix."""
        starts, stops = np.zeros((2, len(steps)), np.int64)
        parts, size = [np.empty((3, 0), np.int32)], 0
        for ended, projection, places in self._walk(steps, np.arange(len(steps)), 0 * starts, 0):
            bounds = np.zeros(len(ended) + 1, np.int64)
            found = np.empty((3, np.diff(projection.starts)[places].sum()), np.int32)
            _by_person(projection.starts, projection.spans, places, self.log.starts, bounds, found)
            starts[ended], stops[ended] = size + bounds[:-1], size + bounds[1:]
            parts.append(found[:, : bounds[-1]])
            size += bounds[-1]
        persons, ends, still_open = np.hstack(parts)
        return Holders(starts, stops, persons, ends, still_open > 0)

    def _walk(
        self, steps: Sets, chosen: Ints, prefixes: Ints, depth: int
    ) -> Iterator[tuple[Ints, "Projection", Ints]]:
        """Yield some `chosen` sequences that end together, and their places in a projection.

        The first `depth` steps of each are its entry of `prefixes`.
        """
        width = max(len(self.log.names), 1)
        for run, part in self.parts():
            own = (prefixes >= run.start) & (prefixes < run.stop)
            keys = (prefixes[own] - run.start) * width + steps[chosen[own], depth:][:, :1].ravel()
            if len(keys):
                keys, places = np.unique(keys, return_inverse=True)
                longer, here = part.extended(*np.divmod(keys, width)), chosen[own]
                ended = lengths_of(steps[here]) == depth + 1
                yield here[ended], longer, places[ended]
                if not ended.all():
                    yield from longer._walk(steps, here[~ended], places[~ended], depth + 1)


@kernel
def _find_reach(
    persons: Indexes, times: Floats, gap: float, after: Indexes, reach: Indexes
) -> None:
    size, low, high = len(times), 0, 0
    for entry in range(size):
        person, time = persons[entry], times[entry]
        while low < size and (low <= entry or (persons[low] == person and times[low] <= time)):
            low += 1
        high = max(high, low)
        while high < size and persons[high] == person and times[high] - time <= gap:
            high += 1
        after[entry], reach[entry] = low, high


@kernel
def _count_next(
    starts: Ints, spans: Indexes, events: Indexes, least: int, scratch: Indexes, found: Ints
) -> int:
    """Fill `found` with prefixes, events and counts, and return how many there are."""
    counts, latest, met = scratch[0], scratch[1], scratch[2]
    size = 0
    for prefix in range(len(starts) - 1):
        kinds = 0
        for span in range(starts[prefix], starts[prefix + 1]):
            person = spans[span, 2] + 1
            for entry in range(np.uint32(spans[span, 0]), np.uint32(spans[span, 1])):
                event = np.uint32(events[entry])
                met[kinds] = event
                kinds += counts[event] == 0
                counts[event] += latest[event] != person
                latest[event] = person
        for at in range(kinds):
            seen = met[at]
            if counts[seen] >= least:
                found[0, size], found[1, size], found[2, size] = prefix, seen, counts[seen]
                size += 1
            counts[seen] = latest[seen] = 0
    return size


@kernel
def _project(
    starts: Ints,
    spans: Indexes,
    events: Indexes,
    after: Indexes,
    reach: Indexes,
    prefixes: Ints,
    wanted: Ints,
    child: Ints,
    hits: Indexes,
    new_starts: Ints,
    new_spans: Indexes,
) -> None:
    """Collect each prefix's new spans in `hits`, and then sort them by child into `new_spans`."""
    latest = np.full(len(wanted), -1)
    first = 0
    while first < len(wanted):
        prefix, stop, size = prefixes[first], first, 0
        while stop < len(wanted) and prefixes[stop] == prefix:
            child[wanted[stop]] = stop
            stop += 1
        for span in range(starts[prefix], starts[prefix + 1]):
            person = spans[span, 2]
            for entry in range(np.uint32(spans[span, 0]), np.uint32(spans[span, 1])):
                own = child[np.uint32(events[entry])]
                if own < 0:
                    continue
                last = latest[own]
                if last >= 0 and hits[last, 2] == person and after[entry] <= hits[last, 1]:
                    hits[last, 1] = reach[entry]
                    continue
                hits[size, 0], hits[size, 1], hits[size, 2] = after[entry], reach[entry], person
                hits[size, 3], hits[size, 4], latest[own] = entry, own, size
                new_starts[own + 1] += 1
                size += 1
        for own in range(first, stop):
            child[wanted[own]], latest[own] = -1, new_starts[own]
            new_starts[own + 1] += new_starts[own]
        for hit in range(size):
            own = hits[hit, 4]
            for column in range(4):
                new_spans[latest[own], column] = hits[hit, column]
            latest[own] += 1
        first = stop


@kernel
def _by_person(
    starts: Ints, spans: Indexes, places: Ints, persons: Ints, bounds: Ints, found: Indexes
) -> None:
    """Fill `found` with one column of `Holders` for each person of the prefixes at `places`."""
    size = 0
    for at in range(len(places)):
        latest = -1
        for span in range(starts[places[at]], starts[places[at] + 1]):
            person = spans[span, 2]
            if person != latest:
                found[0, size], found[1, size], latest = person, spans[span, 3], person
                size += 1
            found[2, size - 1] = spans[span, 1] == persons[person + 1]
        bounds[at + 1] = size
