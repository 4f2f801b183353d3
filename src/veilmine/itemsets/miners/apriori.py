"""Apriori: itemsets of each length from those one shorter."""

import numpy as np

from veilmine._runtime.arrays import Ints
from veilmine.itemsets.miners.search import Search
from veilmine.itemsets.sets import (
    Counted,
    Sets,
    batched_runs,
    find,
    group_ends,
    singles,
    stack_counted,
)


def apriori(search: Search) -> Counted:
    """Every frequent itemset, by length."""
    items, counts = search.test(singles(np.arange(len(search.extents))))
    levels = [(singles(items), counts)]
    subsets = np.zeros((len(items), 1), np.int64)
    while len(levels[-1][0]) > 1 and len(levels) < search.max_len:
        level, subsets = _next_level(search, levels[-1][0], subsets)
        levels.append(level)
    return stack_counted(levels)


def _next_level(search: Search, sets: Sets, subsets: Ints) -> tuple[Counted, Ints]:
    """Join the itemsets that share a prefix, prune by their other subsets, and count the rest.

    `subsets[i, j]` is where itemset `i` without its item `j` is in the level below, so the last
    column is its prefix.
    """
    width, prefixes, lasts = len(search.extents), subsets[:, -1], sets[:, -1]
    keys = prefixes * width + lasts
    found, links = [], []
    for left, right in batched_runs(np.arange(1, len(sets) + 1), group_ends(prefixes)):
        apart = search.apart(lasts[left], lasts[right])
        below = [right[apart], left[apart]]
        for dropped in reversed(range(sets.shape[1] - 1)):
            subset = find(keys, subsets[below[-1], dropped] * width + lasts[below[-2]])
            frequent = np.flatnonzero(subset >= 0)
            below = [places[frequent] for places in (subset, *below)]
        candidates = np.column_stack([sets[below[-1]], lasts[below[-2]]])
        kept, counts = search.test(candidates)
        found.append((candidates[kept], counts))
        links.append(np.column_stack([places[kept] for places in below]))
    return stack_counted(found), np.concatenate(links)
