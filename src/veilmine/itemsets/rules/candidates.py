"""The itemsets whose rules are tried: the frequent ones, or those that a release measured."""

from itertools import product

import numpy as np

from veilmine._runtime.arrays import Ints
from veilmine.data.items import named_spans
from veilmine.itemsets.miners.apriori import apriori
from veilmine.itemsets.miners.search import Search
from veilmine.itemsets.mining import MinedItemsets
from veilmine.itemsets.mining_source import MiningSource
from veilmine.itemsets.origin import Origin
from veilmine.itemsets.request import Request, RuleRequest
from veilmine.itemsets.rules.subsets import SubsetTable
from veilmine.itemsets.sets import (
    Sets,
    add_items,
    dictionary_order,
    distinct,
    lengths_of,
    renumber_items,
    sets_of,
    stack,
)
from veilmine.itemsets.statistics.significance import Weights


def candidate_itemsets(
    found: MinedItemsets, origin: Origin, wanted: RuleRequest
) -> tuple[SubsetTable, Ints, Weights | None]:
    """A table of counts, its entries to split and, if only some rules were measured, which."""
    miner, request, sets, counts = found.miner, found.miner.request, found.sets, found.counts
    plain = miner.targets and request.kind == "all" and not (request.with_items or request.ranges)
    unasked = request.min_support is None and request.min_count is None
    protective = bool(plain and unasked and wanted.direction in ("lower", "both"))
    measured = _measured(found, wanted) if plain and wanted.significant else None

    def noisy_counts(sets: Sets) -> Ints:
        """A release's own measurements, in place of its model's counts."""
        shares = miner.index.count(sets) / origin.total
        shares = origin.accuracy.shares(origin.conditions, sets, shares)
        return np.rint(shares * origin.total).astype(np.int64)

    def as_measured(sets: Sets) -> Ints:
        """Noise may not leave an antecedent with fewer rows than it has cases, or with none."""
        lacking = ~np.isin(sets, miner.targets).any(axis=1)
        some = [sets, *(add_items(sets[lacking], [target]) for target in miner.targets)]
        own, *cases = map(noisy_counts, some)
        own[lacking] = np.max([own[lacking], *cases], axis=0, initial=1)
        return own

    count = miner.index.count if measured is None else as_measured
    if measured is not None:
        sets = sets_of(measured)
    elif protective:
        sets = stack([*(add_items(_common(found), [target]) for target in miner.targets), sets])
    if measured is not None or protective:
        sets = sets[distinct(sets)]
        sets = sets[~origin.items.restating(sets).any(axis=1)]
        counts = count(sets)
    order = dictionary_order(sets, lengths_of(sets))  # Threads find them in any order.
    sets, counts = sets.take(order, axis=0), counts[order]
    kept = (counts >= miner.min_count(found.support)) | protective
    table = SubsetTable(sets, counts, origin.total, count, len(origin.items))
    return table, np.flatnonzero(kept) + 1, measured


def was_aimed(source: MiningSource, request: Request) -> bool:
    """Whether the source is a table's release that measured the target's rules, up to pairs."""
    measured = source.accuracy and source.accuracy.measurements
    if not measured or request.target is None or request.given or source.domain.baskets:
        return False
    return named_spans(source.domain, request.target, "`--target`")[0][0] == measured.target


def _measured(found: MinedItemsets, wanted: RuleRequest) -> Weights | None:
    """The rules that a release measured for the target; None for any other source."""
    miner, request, numbers = found.miner, found.miner.request, found.miner.items.numbers
    accuracy, spans, weights = miner.source.accuracy, list(numbers), dict[tuple[int, ...], float]()
    if accuracy is None or miner.source.domain.baskets:
        return None
    longest = len(numbers) if request.shortened else (request.max_len or len(numbers)) - 1
    longest = min(longest, 1) if wanted.adjust else longest  # Only items are counted by stratum.
    sides = {"lower": [True], "both": [False, True]}.get(wanted.direction or "", [False])
    for target, lower in product(miner.targets, sides):
        column, code, _ = spans[target]
        if (listed := accuracy.antecedents(column, code, lower, found.support)) is None:
            return None
        for antecedent, weight in listed.items():
            items = [numbers.get((at, own, own), -1) for at, own in antecedent]
            if min(items) >= 0 and len(items) <= longest:
                whole = tuple(sorted([*items, target]))
                weights[whole] = max(weights.get(whole, 0), weight)
    return weights


def _common(found: MinedItemsets) -> Sets:
    """The items and pairs that would be frequent with the outcome if they had no effect on it.

    The better an antecedent protects, the less support its rule has, and so it would be missed.
    """
    miner, request = found.miner, found.miner.request
    assert request.target is not None
    least = miner.min_count(min(found.support / miner.source.outcome_share(request.target), 1))
    free = np.setdiff1d(np.arange(len(miner.items)), miner.targets)

    def count(sets: Sets) -> Ints:
        return miner.index.count(renumber_items(sets, free))

    longest = min((request.max_len or 3) - 1, 2)
    sets, _ = apriori(Search(count, miner.items.extents[free], least, longest))
    return renumber_items(sets[lengths_of(sets) <= longest], free)
