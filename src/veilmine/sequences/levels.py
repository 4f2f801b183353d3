"""The search through `Sums`, one length at a time: under noise, across sites, or both.

It is the search of private baskets, with candidates and shares of the budget to suit sequences.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from veilmine._runtime.arrays import Floats
from veilmine.itemsets.prefixes.projection import MAX_STEPS
from veilmine.itemsets.sets import PAD, Sets, lengths_of, stack
from veilmine.privacy.dp.baskets.counting import PatternCounter
from veilmine.privacy.dp.baskets.holdings import WeightedLog
from veilmine.privacy.dp.baskets.search import LevelSearch
from veilmine.privacy.dp.noisy_sums import Sums
from veilmine.sequences.counting import (
    SequenceCounts,
    contained,
    hold_events,
    prefixes_of,
    reverses_of,
)
from veilmine.sequences.growth import too_many
from veilmine.sequences.kind import PRIVATE_STEPS, SequenceSearch
from veilmine.sequences.listing import required_events
from veilmine.sequences.views import SequenceTotals

# Each is a share of what is left at its turn. The rest counts the likeliest sequences again.
_PEOPLE, _EVENTS, _LIKELY, _UNLIKELY, _LONGER = 0.01, 0.04, 0.16, 0.05, 0.1
_MOST_LIKELY, _MOST_UNLIKELY, _MOST_AGAIN = 1_500, 20_000, 2_000
MAX_ASKED = 100_000
"""The most sequences that sites count at once without noise."""


def counter_of(sums: Sums[WeightedLog], share: float) -> PatternCounter:
    """A counter of sequences with a `share` of the budget, which has counted the people."""
    counter = PatternCounter(sums, share, ordered=True)
    counter.count_units(_PEOPLE)
    return counter


def find_by_levels(
    counter: PatternCounter, names: Sequence[str], asked: SequenceSearch
) -> tuple[Sets, SequenceCounts, int]:
    """The sequences that may be wanted, their counts, and how many events are common."""
    people, top = counter.units, asked.searched
    search = LevelSearch(counter, asked.least(people), required_events(asked, names))
    search.count_items(len(names), _EVENTS, max(search.lowest, people / 50))
    longest = asked.max_len or (MAX_STEPS if counter.exact else PRIVATE_STEPS)
    # The likeliest pairs are counted apart: people who hold many others would be scaled down.
    rounds = [(2, _MOST_LIKELY, _LIKELY), (2, _MOST_UNLIKELY, _UNLIKELY)]
    rounds += [(length, _MOST_LIKELY, _LONGER) for length in range(3, longest + 1)]
    for turn, (length, most, part) in enumerate(rounds):
        level, skipped = search.candidates(length, MAX_ASKED if counter.exact and turn else most)
        if skipped and counter.exact and turn:
            raise too_many(f"Sites would have to count more than {MAX_ASKED:,} sequences at once")
        if not len(level.sets):
            break
        search.count_level(level, part, max(search.lowest, people / 200))
        if top and len(counts := _wanted(search)[1]) >= top:
            search.lowest = max(asked.least(people), np.sort(counts)[-top])
    steps, counts, sigmas = _wanted(search)
    near = np.flatnonzero(counts + 2 * sigmas >= search.lowest)
    events = int((search.levels[0].counts >= search.lowest).sum())
    if counter.exact:
        return steps[near], _exact_counts(counter, steps[near]), events
    most = min(2 * (top or _MOST_AGAIN) + 10, _MOST_AGAIN)
    near = near[np.argsort(-(counts + sigmas)[near], stable=True)[:most]]
    near = np.union1d(near, contained(steps[near], steps, asked.within)[1])
    found = count_listed(counter, steps[near], counts[near])
    search.settle()
    found = replace(found, believed=_wanted(search)[1][near])
    return steps[near], found, max(events, len(np.setdiff1d(steps[near], PAD)))


def _wanted(search: LevelSearch) -> tuple[Sets, Floats, Floats]:
    """The sequences so far that have the required events, their counts and deviations."""
    steps = stack([level.sets for level in search.levels])
    counts, variances = np.hstack([[level.counts, level.variances] for level in search.levels])
    kept = (lengths_of(steps) > 1) & hold_events(steps, search.favoured)
    return steps[kept], counts[kept], np.sqrt(variances[kept])


def count_listed(counter: PatternCounter, steps: Sets, sizes: Floats) -> SequenceCounts:
    """Spend the rest on sequences of about these `sizes`, their prefixes and their reverses."""
    lists = np.vstack([steps, prefixes_of(steps), reverses_of(steps)])
    before, sizes = counter.of(lists), np.maximum(np.tile(sizes, 3), 1)
    sizes = np.maximum(sizes, before.values - np.sqrt(before.noise))
    counter.count_again(lists, sizes, 1.0, sizes.min(initial=counter.units))
    values, noise, doubts = np.reshape(counter.of(lists), (3, 3, -1))
    held, prefix, reverse = values
    variances = np.vstack(
        [noise + (doubts * values) ** 2, np.full(len(steps), counter.units_sigma**2)]
    )
    return SequenceCounts(counter.units, held, prefix, reverse, variances=variances)


def _exact_counts(counter: PatternCounter, steps: Sets) -> SequenceCounts:
    totals = [
        counter.sums.measure(SequenceTotals(steps[start:][:MAX_ASKED]), 1).values.reshape(4, -1)
        for start in range(0, len(steps), MAX_ASKED)
    ]
    return SequenceCounts(counter.units, *np.hstack([np.empty((4, 0)), *totals]))
