"""`EventLog`: each person's events in the order of time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from veilmine._runtime.arrays import Flags, Floats, Indexes, Ints, starts_of
from veilmine.data.hierarchy import Hierarchy
from veilmine.errors import InputError
from veilmine.itemsets.sets import runs

MAX_ENTRIES = 2**31 - 1


@dataclass(frozen=True, eq=False)
class EventLog:
    """Entries sorted by person and time. A person may have none.

    Attributes:
        names: The events. `events` holds places among them.
        times: Plain numbers, or microseconds if the log is `dated`.
    """

    names: Sequence[str]
    people: int
    persons: Indexes
    times: Floats
    events: Indexes
    dated: bool = False

    @classmethod
    def sorting(
        cls,
        names: Sequence[str],
        people: int,
        persons: Ints | Indexes,
        times: Floats,
        events: Ints | Indexes,
        dated: bool = False,
    ) -> "EventLog":
        """The log of entries in any order."""
        steps = np.diff(persons)
        if np.any((steps < 0) | ((steps == 0) & (np.diff(times) < 0))):
            order = np.lexsort([times, persons])
            persons, times, events = persons[order], times[order], events[order]
        return cls(names, people, persons.astype(np.int32), times, events.astype(np.int32), dated)

    def __post_init__(self) -> None:
        if max(len(self.events), self.people) >= MAX_ENTRIES:
            raise InputError(f"A log may hold {MAX_ENTRIES:,} events. Give a part of the people.")

    @cached_property
    def starts(self) -> Ints:
        """Where each person's entries start, and at the end their number."""
        return starts_of(np.bincount(self.persons, minlength=self.people))

    def where(self, kept: Flags) -> "EventLog":
        """The same people with only these entries."""
        return replace(
            self, persons=self.persons[kept], times=self.times[kept], events=self.events[kept]
        )

    def only(self, names: Sequence[str]) -> "EventLog":
        """The log of these events, numbered in this order. It need not hold them all."""
        places = {name: place for place, name in enumerate(names)}
        events = np.array([places.get(name, -1) for name in self.names], np.int32)[self.events]
        return replace(self, names=names, events=events).where(events >= 0)

    def grouped(self, hierarchy: Hierarchy | None) -> "EventLog":
        """The log with each event joined by its groups, or at a level replaced by one."""
        if hierarchy is None:
            return self
        return self.replaced([*map(hierarchy.standing_for, self.names)])

    def replaced(self, lists: Sequence[Sequence[str]]) -> "EventLog":
        """Each of the `names` as the events that stand for it in `lists`, at its time."""
        places = {name: place for place, name in enumerate(dict.fromkeys(chain(*lists)))}
        starts = starts_of([*map(len, lists)])
        entries, chosen = runs(starts[self.events], starts[self.events + 1])
        events = np.array([places[name] for name in chain(*lists)], np.int32)[chosen]
        persons, times = self.persons[entries], self.times[entries]
        return replace(self, names=list(places), persons=persons, times=times, events=events)
