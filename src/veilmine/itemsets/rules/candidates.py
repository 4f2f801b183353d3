"""The itemsets whose rules are tried: the frequent ones, or those that a release measured."""

import numpy as np

from veilmine._runtime.arrays import Ints
from veilmine.itemsets.miners.apriori import apriori
from veilmine.itemsets.miners.search import Search
from veilmine.itemsets.outcome import outcome_of
from veilmine.itemsets.request import RuleRequest
from veilmine.itemsets.results.result import Origin
from veilmine.itemsets.rules.subsets import SubsetTable
from veilmine.itemsets.sets import (
    Sets,
    add_items,
    dictionary_order,
    distinct,
    lengths_of,
    pad_itemsets,
    renumber_items,
    stack,
)
from veilmine.itemsets.thresholds import MinedItemsets


def candidate_itemsets(
    found: MinedItemsets, origin: Origin, wanted: RuleRequest
) -> tuple[SubsetTable, Ints, int | None]:
    """A table of counts, its entries to split, and how many rules were measured, if only some."""
    miner, request, sets, counts = found.miner, found.miner.request, found.sets, found.counts
    plain = miner.targets and request.kind == "all" and not (request.with_items or request.ranges)
    unasked = request.min_support is None and request.min_count is None
    protective = bool(plain and unasked and wanted.direction in ("lower", "both"))
    antecedents = _measured(found) if plain and wanted.significant else None
    measured = None if antecedents is None else len(antecedents) * len(miner.targets)
    if antecedents is not None or protective:
        antecedents = _common(found) if antecedents is None else antecedents
        sets = stack(
            [*(add_items(antecedents, [t]) for t in miner.targets), *[sets] * (not measured)]
        )
        sets = sets[distinct(sets)]
        sets = sets[~origin.items.restating(sets).any(axis=1)]
        counts = miner.index.count(sets)

    def count(sets: Sets) -> Ints:
        return origin.figures(sets, miner.index.count(sets)).measured()

    order = dictionary_order(sets, lengths_of(sets))  # Threads find them in any order.
    sets, counts = sets.take(order, axis=0), counts[order]
    if origin.privacy is not None:
        counts = origin.figures(sets, counts).measured()
    counter = miner.index.count if origin.privacy is None else count
    kept = (counts >= miner.min_count(found.support)) | protective
    table = SubsetTable(sets, counts, origin.total, counter, len(origin.items))
    return table, np.flatnonzero(kept) + 1, measured


def _measured(found: MinedItemsets) -> Sets | None:
    """The antecedents that a release measured against the target; None for any other source."""
    miner, request, numbers = found.miner, found.miner.request, found.miner.items.numbers
    accuracy, outcome = miner.source.accuracy, int(miner.items.columns[miner.targets[0]])
    if accuracy is None or (listed := accuracy.antecedents(outcome)) is None:
        return None
    longest = len(numbers) if request.shortened else (request.max_len or len(numbers)) - 1
    sets = [[numbers.get((at, code, code), -1) for at, code in each] for each in listed]
    sets = [each for each in sets if min(each) >= 0 and len(each) <= longest]
    flat = np.array([item for each in sets for item in each], np.int32)
    return pad_itemsets(flat, np.array([*map(len, sets)], np.int64))


def _common(found: MinedItemsets) -> Sets:
    """The items and pairs that would be frequent with the outcome if they had no effect on it.

    The better an antecedent protects, the less support its rule has, and so it would be missed.
    """
    miner, request = found.miner, found.miner.request
    assert request.target is not None
    least = miner.min_count(min(found.support / outcome_of(miner.source, request.target).share, 1))
    free = np.setdiff1d(np.arange(len(miner.items)), miner.targets)

    def count(sets: Sets) -> Ints:
        return miner.index.count(renumber_items(sets, free))

    longest = min((request.max_len or 3) - 1, 2)
    sets, _ = apriori(Search(count, miner.items.extents[free], least, longest))
    return renumber_items(sets[lengths_of(sets) <= longest], free)
