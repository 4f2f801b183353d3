"""Choosing the minimum support: as given, from top-k, or by default from the data."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from veilmine._runtime import progress
from veilmine.errors import InputError
from veilmine.io.arrow import Ints
from veilmine.itemsets.mining import Miner
from veilmine.itemsets.request import Request
from veilmine.itemsets.search import TooManyItemsets
from veilmine.itemsets.sets import Sets
from veilmine.itemsets.source import MiningSource

LADDER = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0)
# The default support is the lowest on the ladder that gives no more itemsets than this.
READABLE = 2_000
# The same for a search whose result is then cut down to the best few.
SEARCHABLE = 50_000


@dataclass(frozen=True, eq=False)
class MinedItemsets:
    miner: Miner
    support: float
    sets: Sets
    counts: Ints


def find_itemsets(
    source: MiningSource, request: Request, *, for_rules: bool = False, pruned: bool = False
) -> MinedItemsets:
    """`pruned` says that most of the result will be dropped, so that it may be larger."""
    support = request.min_support
    if request.min_count is not None:
        support = request.min_count / source.size
    if support is None and request.method == "moment":
        # The tree needs its threshold before the first row, so the last window is asked for one.
        last = replace(source, stream=None), replace(request, method="apriori", window=None)
        support = find_itemsets(*last, for_rules=for_rules, pruned=pruned).support
    if support is not None:
        if support <= source.floor:
            raise _below_floor(source, f"A support of {support:.3g}", support)
        return _at(Miner(source, request, support, for_rules), support)
    by_support = request.target is None and request.kind != "maximal"
    if request.top is not None and by_support and request.method != "poet":
        return _most_frequent(source, request, request.top)
    limit = SEARCHABLE if pruned or request.top else READABLE
    found = at_lowest_step(source, request, limit, for_rules=for_rules)
    progress.note(f"No threshold was given, so this is at --min-support {found.support:g}.")
    return found


def at_lowest_step(
    source: MiningSource, request: Request, limit: int = READABLE, *, for_rules: bool = False
) -> MinedItemsets:
    """At the lowest support on the ladder that gives no more than `limit` itemsets."""
    steps = [step for step in LADDER if step > source.floor]
    if not steps:
        raise _below_floor(source, "Every support", LADDER[0])
    miner = Miner(source, request, steps[0], for_rules)
    for step in steps[:-1]:
        with suppress(TooManyItemsets):
            return MinedItemsets(miner, step, *miner.mine(step, limit))
    return _at(miner, steps[-1])


def _at(miner: Miner, support: float) -> MinedItemsets:
    return MinedItemsets(miner, support, *miner.mine(support))


def _most_frequent(source: MiningSource, request: Request, top: int) -> MinedItemsets:
    """Lower the support step by step until there are enough itemsets."""
    least = max(min(1 / source.size, 1.0), source.floor * (1 + 1e-9))
    supports = np.sort(source.item_weights)[::-1] / source.total
    if request.kind == "all" and not request.with_items and len(supports) >= top:
        support = float(supports[top - 1])
    else:
        support = 0.8 * float(supports.max(initial=0))
    while True:
        support = max(support, least)
        found = _at(Miner(source, request, support), support)
        if len(found.sets) >= top:
            return found
        if support == least:
            if source.floor * source.size >= 1:
                raise _below_floor(source, f"--top {top}", source.floor / 2)
            return found
        # Under `top`, a search for all itemsets raises its own threshold, so overshooting is cheap.
        support *= 0.25 if request.kind == "all" else 0.7


def _below_floor(source: MiningSource, asked: str, support: float) -> InputError:
    return InputError(
        f"{asked} reaches items too rare for this model, which is complete only above a support "
        f"of {source.floor:.3g}. Ask for less, or learn it again with "
        f"`veilmine learn --min-support {support * source.share:.3g}`; on data, --method apriori "
        "has no such limit."
    )
