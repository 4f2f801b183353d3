"""Sequences from `Sums` of a source of events: the look, and then the search or a saved list."""

from dataclasses import replace
from itertools import chain

import msgspec
import numpy as np

from veilmine._runtime import progress
from veilmine.data.hierarchy import Hierarchy, read_hierarchy
from veilmine.data.schema.domain import public_items
from veilmine.data.sums import Source
from veilmine.errors import InputError
from veilmine.guarantee.privacy import Privacy
from veilmine.io.layout.columns import Cell
from veilmine.io.layout.layout import ANSWERS, NOISE_MARGIN, ColumnLayout, Layout
from veilmine.io.layout.votes import settle
from veilmine.io.options import ReadOptions
from veilmine.itemsets.prefixes.log import EventLog
from veilmine.privacy.dp.composition import composed
from veilmine.privacy.dp.look.allowance import Allowance
from veilmine.privacy.dp.look.items import any_held, find_items
from veilmine.privacy.dp.look.named import WITH, named_in
from veilmine.privacy.dp.look.reading import public_schema
from veilmine.privacy.dp.noisy_sums import Sums
from veilmine.privacy.dp.release import with_options
from veilmine.sequences.counting import SequenceCounts
from veilmine.sequences.kind import EventReading, SequenceSearch
from veilmine.sequences.levels import count_listed, counter_of, find_by_levels
from veilmine.sequences.listing import listing_of, required_events
from veilmine.sequences.reading import gap_of
from veilmine.sequences.results import Sequences
from veilmine.sequences.views import (
    DeclaredEvents,
    EventBaskets,
    EventVotes,
    ListedEvents,
    ReadEvents,
)

_VOTES = 0.02
_WRITTEN_SUPPORT = 0.1
"""What is expected of a sequence that has no earlier figure, in choosing how to bound people."""


def pooled_sequences(sums: Sums[Source], asked: SequenceSearch) -> Sequences:
    """Spend the whole budget, if there is one, on the sequences of all holders' people."""
    hierarchy, allowance = read_hierarchy(asked.hierarchy, asked.level), Allowance()
    names = _public_events(sums.source, asked, hierarchy)
    if names is not None:
        required_events(asked, names)
    elif sums.spending:
        sums.spending.require_delta()
    log, dated, people = looked_at(sums, allowance, asked.within, hierarchy)
    baskets = log.view(EventBaskets())
    if names is None:
        names = find_items(baskets, allowance, named_in(WITH, asked.with_items), people)
    elif sums.spending and not any_held(baskets, allowance, names):
        raise InputError(
            "By the noisy counts, few people or none have an event of the "
            f"{'`--hierarchy`' if asked.schema is None else '`--schema`'}. Check their spelling."
        )
    with progress.task("Counting sequences"):
        listed = log.view(ListedEvents(tuple(names), gap_of(asked.within, dated=dated)))
        steps, counts, events = find_by_levels(
            counter_of(listed, 1 - allowance.spent), names, asked
        )
    return listing_of(names, steps, counts, events, asked, dated, _privacy_of(sums, asked))


def looked_at(
    sums: Sums[Source], allowance: Allowance, within: object, hierarchy: Hierarchy | None
) -> tuple[Sums[EventLog], bool, float]:
    """The sums over the log, read as the votes say; whether its times are dates; the voters."""
    options, reader = sums.source.options, sums.view(DeclaredEvents())
    time, item, *_ = options.columns
    order = options.date_order if options.date_order in ("dmy", "mdy") else None
    columns = ColumnLayout(time, order=order), ColumnLayout(item, as_written=True)
    votes, sigma = reader.measure(EventVotes(), _VOTES)
    allowance.spent += _VOTES
    layout = settle(Layout(columns, in_period=options.period is not None), votes, sigma)
    column = layout.columns[0]
    if column.kind == "text" and votes.reshape(-1, ANSWERS)[1, Cell.TEXT] > NOISE_MARGIN * sigma:
        raise InputError(
            f"Most cells of the `--time` column {time!r} are neither dates nor plain numbers. "
            "Without `--epsilon`, the error names the first."
        )
    if column.kind == "text" and within is not None:
        column = msgspec.structs.replace(
            column, kind="datetime" if isinstance(within, str) else "number"
        )
    gap_of(within, dated=column.scale is not None)
    return reader.view(ReadEvents(column, hierarchy)), column.scale is not None, layout.units


def _privacy_of(sums: Sums[Source], asked: SequenceSearch) -> Privacy | None:
    if sums.spending is None:
        return None
    remark = "Sequences that are too rare to rise above the noise are left out."
    own = replace(sums.spending.privacy(), remarks=(remark,))
    return with_options(own, ReadOptions(schema=asked.schema))


def _public_events(
    source: Source, asked: SequenceSearch, hierarchy: Hierarchy | None
) -> list[str] | None:
    """Those of the schema, or else of the hierarchy; None if they must be found."""
    options = ReadOptions(
        schema=asked.schema, basket_id=source.person, item=source.options.columns[1]
    )
    if (schema := public_schema(options)) is None:
        return None if hierarchy is None else hierarchy.items
    names = list(public_items(schema, options).names)
    if hierarchy is None:
        return names
    return list(dict.fromkeys(chain(*map(hierarchy.standing_for, names))))


def check_list(listed: Sequences) -> None:
    """Refuse a list that may tell of people, since it is printed with its new counts."""
    if not (listed._written or (listed.privacy and listed.privacy.noisy)):
        raise InputError(
            "This list was not mined under differential privacy, so which sequences it holds can "
            "give people away, whatever noise their new counts get. Mine it with `--epsilon`."
        )


def pooled_counts(
    sums: Sums[Source], listed: Sequences, reading: EventReading
) -> tuple[SequenceCounts, bool, Privacy]:
    """A list's counts, whether the times are dates, and a guarantee with any earlier figures."""
    allowance, within = Allowance(), listed._facts.within
    log, dated, _ = looked_at(
        sums, allowance, within, read_hierarchy(reading.hierarchy, reading.level)
    )
    events = ListedEvents(tuple(listed._item_names), gap_of(within, dated=dated))
    if not any_held(log.view(EventBaskets()), allowance, events.names):
        raise InputError("By the noisy counts, few people or none have an event of the list.")
    counter = counter_of(log.view(events), 1 - allowance.spent)
    shares = np.nan_to_num(listed._values["support"], nan=_WRITTEN_SUPPORT)
    counts = count_listed(counter, listed._steps, shares * counter.units)
    assert sums.spending is not None
    own = sums.spending.privacy()
    return counts, dated, own if listed.privacy is None else composed(own, listed.privacy)
