"""What a holder of events is asked for, here or at a site. Each treats a person alone."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np

from veilmine._runtime.arrays import Indexes, Ints
from veilmine.data.declared import declare
from veilmine.data.hierarchy import Hierarchy
from veilmine.data.rows import SparseRows
from veilmine.data.sums import Bounded, Source, SumQuery, View
from veilmine.data.tally import BasketTally
from veilmine.io.cells import text_array
from veilmine.io.labels import places_in_any_case
from veilmine.io.layout.held import held_reader
from veilmine.io.layout.layout import ColumnLayout
from veilmine.io.layout.reader import Reader
from veilmine.io.times.scales import Scale
from veilmine.itemsets.sets import PAD, runs, singles
from veilmine.privacy.dp.bounded_rows import OwnedRows
from veilmine.sequences.growth import MAX_STEPS
from veilmine.sequences.log import EventLog
from veilmine.sequences.projection import Projection
from veilmine.sequences.reading import log_of, times_of

MAX_ASKED = 100_000
"""The most sequences that one view may list."""
_MOST_GROUPS = 100


@dataclass(frozen=True)
class DeclaredEvents(View[Source, Reader]):
    """The reader of a source whose `columns` are its times and its events."""

    def fits(self, units: Source) -> bool:
        return units.person is not None and len(units.options.columns) == 2

    def apply(self, units: Source) -> Bounded[Reader]:
        return Bounded(held_reader(declare(units.data, units.options, units.person)))


@dataclass(frozen=True)
class EventVotes(SumQuery[Reader]):
    """What each person's first row is, and what its time and its event are: one answer to each."""

    @property
    def norm(self) -> float:
        return 3**0.5 * (1 + 1e-9)

    def fits(self, rows: Reader) -> bool:
        return rows.layout.questions == 3

    def total(self, rows: Reader) -> Ints:
        return rows.votes()


@dataclass(frozen=True)
class ReadEvents(View[Reader, EventLog]):
    """The log, by what the votes say of the `time`. If nothing, each is a number or else a date."""

    time: ColumnLayout
    hierarchy: Hierarchy | None

    def fits(self, units: Reader) -> bool:
        groups = self.hierarchy.replacements.values() if self.hierarchy else ()
        return len(units.layout.columns) == 2 and all(len(own) <= _MOST_GROUPS for own in groups)

    def apply(self, units: Reader) -> EventLog:
        time, item = units.layout.columns
        time = msgspec.structs.replace(self.time, name=time.name)
        batches = list(units.read(msgspec.structs.replace(units.layout, columns=(time, item))))
        times = [times_of(batch.rows.column(0), time.scale) for batch in batches]
        for batch, own in zip(batches, times if time.kind == "text" else (), strict=False):
            dates = times_of(batch.rows.column(0), Scale("datetime", time.order))
            np.copyto(own, dates, where=np.isnan(own))
        return log_of(batches, times, dated=time.scale is not None)[0].grouped(self.hierarchy)


@dataclass(frozen=True)
class EventBaskets(View[EventLog, OwnedRows]):
    """Each person's events as one basket, in which the look finds the common ones."""

    def apply(self, units: EventLog) -> OwnedRows:
        width, ones = max(len(units.names), 1), np.ones(units.people, np.int64)
        pairs = np.divmod(np.unique(units.persons.astype(np.int64) * width + units.events), width)
        baskets = SparseRows.of_pairs(*pairs, len(units.names), ones)
        return OwnedRows(
            BasketTally(text_array(units.names), baskets), np.arange(units.people), ones
        )


@dataclass(frozen=True)
class ListedEvents(View[EventLog, Projection]):
    """The log of the public `names`, in which steps may be `within` so much of each other."""

    names: tuple[str, ...]
    within: float | None

    def fits(self, units: EventLog) -> bool:
        return self.within is None or self.within > 0

    def apply(self, units: EventLog) -> Projection:
        events = places_in_any_case(text_array(units.names), self.names)[units.events]
        log = replace(units, names=self.names, events=events.astype(np.int32))
        return Projection.of(log.where(events >= 0), self.within)


@dataclass(frozen=True, eq=False)
class HeldSequences(View[Projection, SparseRows]):
    """Each person as a basket of the places of those `steps` that they hold; if none, events."""

    steps: Indexes | None

    def fits(self, units: Projection) -> bool:
        if (steps := self.steps) is None:
            return True
        if steps.ndim != 2 or not (0 < len(steps) <= MAX_ASKED and 0 < steps.shape[1] <= MAX_STEPS):
            return False
        padded = np.all((steps[:, :-1] >= 0) | (steps[:, 1:] == PAD)) and steps[:, 0].min() >= 0
        return bool(padded and steps.min() >= PAD and steps.max() < len(units.log.names))

    def apply(self, units: Projection) -> SparseRows:
        steps = singles(np.arange(len(units.log.names))) if self.steps is None else self.steps
        holders, ones = units.holders(steps), np.ones(units.log.people, np.int64)
        places, entries = runs(holders.starts, holders.stops)
        persons = holders.persons[entries].astype(np.int64)
        return SparseRows.of_pairs(persons, places, len(steps), ones)
