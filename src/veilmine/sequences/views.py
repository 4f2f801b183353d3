"""What a holder of events is asked for, here or at a site. Each treats a person alone."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np

from veilmine._runtime.arrays import Indexes, Ints
from veilmine.data.declared import declare
from veilmine.data.hierarchy import Hierarchy
from veilmine.data.rows import SparseRows
from veilmine.data.sums import Bounded, ExactQuery, Source, SumQuery, View
from veilmine.data.tally import BasketTally
from veilmine.io.cells import text_array
from veilmine.io.labels import places_in_any_case
from veilmine.io.layout.held import held_reader
from veilmine.io.layout.layout import ColumnLayout
from veilmine.io.layout.reader import Reader
from veilmine.io.times.scales import Scale
from veilmine.itemsets.prefixes.log import EventLog
from veilmine.itemsets.prefixes.projection import Projection
from veilmine.itemsets.sets import lengths_of
from veilmine.privacy.dp.baskets.holdings import WeightedLog
from veilmine.privacy.dp.bounded_rows import OwnedRows
from veilmine.sequences.counting import count_exactly
from veilmine.sequences.reading import log_of, times_of, with_clock

_MOST_GROUPS = 100


@dataclass(frozen=True)
class DeclaredEvents(View[Source, Reader]):
    """The reader of a source whose `columns` are its times, its events and any clock."""

    def fits(self, units: Source) -> bool:
        return units.person is not None and len(units.options.columns) in (2, 3)

    def apply(self, units: Source) -> Bounded[Reader]:
        return Bounded(held_reader(declare(units.data, units.options, units.person)))


@dataclass(frozen=True)
class EventVotes(SumQuery[Reader]):
    """What each person's first row is, and what its time and its event are: one answer to each."""

    @property
    def norm(self) -> float:
        return 3**0.5 * (1 + 1e-9)

    def fits(self, rows: Reader) -> bool:
        return rows.layout.questions == 1 + len(rows.layout.columns) >= 3

    def total(self, rows: Reader) -> Ints:
        time, item, *_ = rows.layout.columns
        time = msgspec.structs.replace(time, kind="datetime")  # Then 20240131 votes for a date.
        return rows.votes(msgspec.structs.replace(rows.layout, columns=(time, item)))


@dataclass(frozen=True)
class ReadEvents(View[Reader, EventLog]):
    """The log, by what the votes say of the `time`. If nothing, each is a number or else a date."""

    time: ColumnLayout
    hierarchy: Hierarchy | None

    def fits(self, units: Reader) -> bool:
        groups = self.hierarchy.replacements.values() if self.hierarchy else ()
        return len(units.layout.columns) >= 2 and all(len(own) <= _MOST_GROUPS for own in groups)

    def apply(self, units: Reader) -> EventLog:
        time, *others = units.layout.columns
        time = msgspec.structs.replace(self.time, name=time.name)
        layout = msgspec.structs.replace(units.layout, columns=(time, *others))
        batches = [*map(with_clock, units.read(layout))]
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
class ListedEvents(View[EventLog, WeightedLog]):
    """The log of the public `names`, in which steps may be `within` so much of each other."""

    names: tuple[str, ...]
    within: float | None

    def fits(self, units: EventLog) -> bool:
        return self.within is None or self.within > 0

    def apply(self, units: EventLog) -> WeightedLog:
        events = places_in_any_case(text_array(units.names), self.names)[units.events]
        log = replace(units, names=self.names, events=events.astype(np.int32))
        root = Projection.of(log.where(events >= 0), self.within)
        return WeightedLog(root, np.ones(log.people, np.int64))


@dataclass(frozen=True, eq=False)
class SequenceTotals(ExactQuery[WeightedLog]):
    """The exact counts of people with each sequence, its prefix, its reverse, and both orders."""

    steps: Indexes

    def fits(self, rows: WeightedLog) -> bool:
        return rows.root.fits(self.steps) and bool(lengths_of(self.steps).min() > 1)

    def total(self, rows: WeightedLog) -> Ints:
        found = count_exactly(rows.root, self.steps, np.full(len(self.steps), len(rows.weights)))
        return np.array([found.held, found.prefix, found.reverse, found.both], np.int64).ravel()
