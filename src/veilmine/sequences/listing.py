"""From counted sequences to the list that was asked for."""

from collections.abc import Sequence

import numpy as np

from veilmine.errors import warn
from veilmine.guarantee.privacy import Privacy
from veilmine.io.names import match_name
from veilmine.itemsets.sets import Sets, dictionary_order, lengths_of
from veilmine.sequences.counting import SequenceCounts
from veilmine.sequences.kind import SequenceSearch
from veilmine.sequences.results import SequenceFacts, Sequences

_AUDIBLE = 3.0
"""The deviations of its noise by which a count must rise above 0 to be listed."""


def required_events(asked: SequenceSearch, names: Sequence[str]) -> list[int]:
    """The places of the events of `--with`."""
    found = (match_name(each, names, option="`--with`", what="event") for each in asked.with_items)
    return [*map(names.index, found)]


def facts_of(
    asked: SequenceSearch, people: float = 0, least: float = 0, dated: bool = False
) -> SequenceFacts:
    """How a list was counted: by these options, among so many people, down to a `least` support."""
    time = asked.time if isinstance(asked.time, str | None) else (asked.time[0], asked.time[1])
    return SequenceFacts(
        people=round(people),
        min_support=min(float(least), 1.0),
        within=asked.within if isinstance(asked.within, float | str) else None,
        dated=dated,
        columns=(asked.person, time, asked.item) if asked.person and time and asked.item else None,
        hierarchy=asked.hierarchy is not None,
        level=asked.level,
    )


def listing_of(
    names: Sequence[str],
    steps: Sets,
    counts: SequenceCounts,
    events: int,
    asked: SequenceSearch,
    dated: bool,
    privacy: Privacy | None = None,
) -> Sequences:
    """The result: the sequences above their noise, by support, then length, then name."""
    figures = counts.figures(steps, events, asked.within)
    ranks = np.append(np.argsort(np.argsort(np.array(names, object), kind="stable")), -1)
    order = dictionary_order(ranks[steps].astype(np.int32), -figures["support"], lengths_of(steps))
    noise = 0 if counts.variances is None else np.sqrt(counts.variances[0])
    frequent = figures["support"] >= asked.least(counts.people) / max(counts.people, 1)
    order = order[(frequent & (counts.held >= _AUDIBLE * noise))[order]]
    common = len(order)
    order = (order[figures["significant"][order]] if asked.significant else order)[: asked.most]
    least = asked.min_support or asked.least(counts.people) / max(counts.people, 1)
    if len(order) == asked.most or (len(order) and privacy):
        least = figures["support"][order[-1]]
    if not len(order):
        warn(_why_none(asked, common, noisy=privacy is not None))
    facts = facts_of(asked, counts.people, least, dated)
    return Sequences(names, figures, facts, privacy)._taken(order)


def _why_none(asked: SequenceSearch, common: int, *, noisy: bool) -> str:
    if common:
        return f"None of the {common:,} sequences is commoner than its reverse beyond chance."
    if noisy:
        return (
            "No sequence is common enough to rise above the noise, which does not show that the "
            "data has none. It takes more people, a higher `--epsilon` or wider groups of events."
        )
    loose = "Lower `--min-support`" if asked.most is None else "Check `--person` and `--time`"
    within = ", or lengthen `--within`" * (asked.within is not None)
    return f"No sequence is that common. Events at the same time are in no order. {loose}{within}."
