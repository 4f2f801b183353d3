"""`find_sequences`, and counting a saved list of sequences in other data."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from veilmine._runtime import progress
from veilmine.api.specs import ConfirmSpec
from veilmine.cluster.parts import opened
from veilmine.data.hierarchy import read_hierarchy
from veilmine.data.sums import Source
from veilmine.errors import InputError, warn
from veilmine.guarantee.options import LedgerOptions
from veilmine.guarantee.provenance import Unit
from veilmine.io.labels import Spellings
from veilmine.io.names import find_name, listing
from veilmine.itemsets.confirmation.written import written_sequences
from veilmine.itemsets.prefixes.log import EventLog
from veilmine.itemsets.prefixes.projection import MAX_STEPS, Projection
from veilmine.privacy.dp.mechanisms import Spending
from veilmine.privacy.dp.noisy_sums import LocalSums, Sums
from veilmine.sequences.counting import count_exactly
from veilmine.sequences.growth import Growth
from veilmine.sequences.kind import EventReading, SequenceSearch, SequenceSpec
from veilmine.sequences.listing import facts_of, listing_of, required_events
from veilmine.sequences.reading import event_source, gap_of, read_events
from veilmine.sequences.results import Sequences
from veilmine.spec import takes


@takes(SequenceSpec)
def find_sequences(data: Any, spec: SequenceSpec) -> Sequences:
    """Find the events that many people have one after another, and which order is the commoner.

    A person holds a sequence if they have its events at strictly rising times, whatever lies
    between them. With `epsilon`, a `schema` or a `hierarchy` may list the events.

    Args:
        data: A table with the columns `person`, `time` and `item`, in any order of rows. Without
            those, an SPMF file, or a list that holds each person's list of events or sets of them.
    """
    if spec.budget is not None:
        from veilmine.sequences.pooled import pooled_sequences

        with _noisy_sums(data, spec, spec, "sequences") as sums:
            return pooled_sequences(sums, spec)
    log, _ = _read(data, spec)
    within, least = gap_of(spec.within, dated=log.dated), spec.least(log.people)
    required = [log.names[at] for at in required_events(spec, log.names)]
    with progress.task("Finding sequences"):
        _, events, counts = Projection.of(log, None).frequent(least)
        log = log.only(sorted(log.names[at] for at in events))
        root = Projection.of(log, within)
        places = [log.names.index(name) if name in log.names else -2 for name in required]
        among = np.ones(log.people, np.bool_)
        for place in places:
            among &= np.bincount(log.persons[log.events == place], minlength=log.people) > 0
        searched = Projection.of(log.where(among[log.persons]), within) if places else root
        steps, held = Growth(least, spec.max_len, spec.searched, places).run(searched)
        found = count_exactly(root, steps, held)
    lowest = found.held.min() if spec.searched and len(steps) else least
    return listing_of(log.names, steps, found, int((counts >= lowest).sum()), spec, log.dated)


def confirm_sequences(given: Any, data: Any, spec: ConfirmSpec) -> Sequences:
    """The same sequences with the figures of this data, tested as a list that was fixed before."""
    private = [*LedgerOptions.options(), "significant", *["scheduler"] * bool(spec.budget)]
    if not isinstance(given, Sequences):
        asked = SequenceSearch(**spec.keywords(SequenceSearch))
        given = Sequences._of(written_sequences(given, MAX_STEPS), facts_of(asked))
    elif spec.within is not None:
        raise InputError("Saved sequences keep their own `--within`. Leave it out.")
    listed: Sequences = given
    if foreign := spec.changed(but=[*EventReading.options(), *private, "within"]):
        raise InputError(f"{foreign[0].marked} is of no use with sequences. Leave it out.")
    if not len(listed):  # Nothing is read, and so nothing is charged.
        return listed
    reading, privacy = reading_like(listed, spec.keywords(EventReading)), None
    if spec.budget is None:
        root, _ = root_like(listed, data, reading)
        dated = root.log.dated
        shares = np.nan_to_num(listed._values["support"], nan=1)
        counts = count_exactly(root, listed._steps, shares * root.log.people)
    else:
        from veilmine.sequences.pooled import check_list, pooled_counts

        check_list(listed)
        with _noisy_sums(data, reading, spec, "confirm") as sums:
            counts, dated, privacy = pooled_counts(sums, listed, reading)
    figures = counts.figures(listed._steps, None, listed._facts.within)
    figures |= {} if listed._written else {"earlier_support": listed._values["support"]}
    facts = msgspec.structs.replace(
        listed._facts, people=round(counts.people), dated=dated, confirmed=True
    )
    found = replace(listed, _values=figures, _facts=facts, privacy=privacy, extra={})
    return found._taken(np.flatnonzero(figures["significant"] | (not spec.significant)))


def reading_like(listed: Sequences, given: Mapping[str, Any]) -> EventReading:
    """The options for reading new data: those `given`, and else as the list was found."""
    facts = listed._facts
    if facts.hierarchy and given.get("hierarchy") is None:
        raise InputError("These sequences were found with a `--hierarchy`. Give that again.")
    columns = dict(zip(("person", "time", "item"), facts.columns or (), strict=False))
    return EventReading(**{**columns, "level": facts.level, **given})


def root_like(listed: Sequences, data: Any, reading: EventReading) -> tuple[Projection, pa.Array]:
    """The data's log, of the list's events only, as a projection; and its people's ids."""
    log, ids = _read(data, reading)
    names = [find_name(name, log.names) or name for name in listed._item_names]
    absent = [name for name in names if name not in log.names]
    within, log = gap_of(listed._facts.within, dated=log.dated), log.only(names)
    if len(listed) and not len(log.events):
        raise InputError("The data has none of the events of these sequences. Check `--item`.")
    if absent:
        warn(
            f"Nobody has {listing(absent)}. If that is a surprise, check how the data spells them."
        )
    return Projection.of(log, within), ids


def _read(data: Any, asked: EventReading) -> tuple[EventLog, pa.Array]:
    hierarchy = read_hierarchy(asked.hierarchy, asked.level)
    log, ids = read_events(event_source(data, asked))
    rows = dict(
        zip(log.names, np.bincount(log.events, minlength=len(log.names)).tolist(), strict=True)
    )
    spelled = Spellings("The events").of(rows)
    if spelled != log.names:
        log = log.replaced([[name] for name in spelled])
    if hierarchy is not None:
        hierarchy.check(log.names)
    return log.grouped(hierarchy), ids


@contextmanager
def _noisy_sums(
    data: Any, asked: EventReading, spec: SequenceSpec | ConfirmSpec, purpose: str
) -> Iterator[Sums[Source]]:
    assert spec.budget is not None
    given = event_source(data, asked, private=True)
    period = getattr(spec, "period", None)
    given = replace(given, options=replace(given.options, period=period))
    with opened(given, spec.scheduler, private=True) as source:
        unit, order = Unit("person", given.person), asked.date_order
        period = period and replace(period, order=None if order == "ymd" else order)
        yield LocalSums.of(
            source,
            Spending(spec.budget, unit=unit, purpose=purpose, ledger=spec.ledger, period=period),
        )
