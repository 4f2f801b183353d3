"""Choosing the minimum support: as given, from top-k, or by default from the data."""

from bisect import bisect_right
from contextlib import suppress
from dataclasses import replace

import numpy as np

from veilmine._runtime import progress
from veilmine.errors import InputError, warn
from veilmine.itemsets.miners.search import TooManyItemsets
from veilmine.itemsets.mining import MinedItemsets, Miner
from veilmine.itemsets.mining_source import MiningSource
from veilmine.itemsets.request import Request
from veilmine.itemsets.sets import lengths_of

LADDER = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0)
# The default support is the lowest on the ladder that gives no more itemsets than this.
READABLE = 2_000
# The same for a search whose result is then cut down to the best few.
SEARCHABLE = 50_000

# With a target, the ladder starts at the step at or below this part of the outcome's share,
_PART_OF_OUTCOME = 0.1
# or below this many rows, if that is more.
_FEWEST_CASES = 20
_FINE_STEPS = (0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005)
_LONGEST = 32
_FEW = 10


def find_itemsets(source: MiningSource, request: Request) -> MinedItemsets:
    """The itemsets at the threshold that was given, or at one that is chosen."""
    source = source.with_known(request.target)
    if source.density is None:
        method = "apriori" if request.automatic else request.method
        request = replace(request, method=method, weighted=source.weighted is not None)
    support = request.support_among(source.size)
    if support is None and request.method == "moment":
        # The tree needs its threshold before the first row, so the last window is asked for one.
        counting = replace(request, method="apriori", window=None)
        found = find_itemsets(replace(source, stream=None), counting)
        support = found.support
        request = replace(found.miner.request, method="moment", window=request.window)
    if support is not None:
        if support <= source.floor:
            raise _below_floor(source, f"A support of {support:.3g}", support)
        _warn_if_in_noise(source, request, support)
        return Miner(source, request, support).mine()
    by_support = request.target is None and request.kind != "maximal"
    if request.top is not None and by_support and request.method != "poet":
        found = _most_frequent(source, request, request.top)
        if len(found.counts):
            least = np.sort(found.counts)[-request.top :][0]
            _warn_if_in_noise(source, request, least / source.total)
        return found
    limit = SEARCHABLE if request.pruned or request.top else READABLE
    found = _for_target(source, request, limit) or at_lowest_step(source, request, limit)
    _warn_if_in_noise(source, request, found.support)
    chosen = f"No threshold was given, so this is at `--min-support {found.support:g}`"
    if found.miner.request.shortened:
        chosen += (
            f" `--max-len {found.miner.request.max_len}`: there are over {limit:,} itemsets with "
            "longer ones. For those, give `--min-support`"
        )
    progress.note(f"{chosen}.")
    return found


def default_steps(source: MiningSource, request: Request) -> list[float]:
    """The supports that may be chosen, lowest first: above any noise, and suiting the target."""
    steps, target = list(LADDER), request.target
    if target is not None:
        share = source.outcome_share(target)
        wanted = max(share * _PART_OF_OUTCOME, min(_FEWEST_CASES / source.size, LADDER[0]))
        steps = [*_FINE_STEPS, *LADDER]
        steps = steps[max(bisect_right(steps, wanted * (1 + 1e-6)) - 1, 0) :]
    steps = [step for step in steps if step > source.floor]
    if not steps:
        raise _below_floor(source, "Every support", LADDER[0])
    noise = 0 if request.ignores_noise else source.noise(target)
    if steps[0] <= noise < 0.09:  # The ladder's next step may be far above it.
        steps = sorted({*steps, (int(noise * 100) + 1) / 100})
    return [step for step in steps if step > noise] or steps[-1:]


def at_lowest_step(source: MiningSource, request: Request, limit: int = READABLE) -> MinedItemsets:
    """The itemsets at the lowest default support that gives no more than `limit`."""
    steps = default_steps(source, request)
    miner = Miner(source, request, steps[0])
    found = _first_within(miner, steps[:-1], limit) or miner.mine(steps[-1])
    poor = request.for_rules and (lengths_of(found.sets) > 1).sum() < _FEW
    if poor and request.kind == "all":
        # Many items that come together are too many at one step, and all gone at the next.
        below = steps[: steps.index(found.support)]
        return next(filter(None, (_shortened(miner, step, limit, 2) for step in below)), found)
    return found


def _for_target(source: MiningSource, request: Request, limit: int) -> MinedItemsets | None:
    """At a support that suits the target, as long as `limit` allows; None if no length does."""
    if request.target is None or request.kind != "all":
        return None
    steps, share = default_steps(source, request), source.outcome_share(request.target)
    # A length that was asked for is worth a higher support, while the outcome can still reach it.
    higher = [step for step in steps[1:] if step <= share / 2 and request.max_len]
    miner = Miner(source, request, steps[0])
    found = _first_within(miner, [steps[0], *higher], limit)
    return found or _shortened(
        miner, steps[0], limit, 1 + request.for_rules + len(request.with_items)
    )


def _shortened(miner: Miner, step: float, limit: int, least: int) -> MinedItemsets | None:
    """The itemsets of as many items as `limit` allows; None if that is fewer than `least`."""
    request, found = miner.request, None
    for length in range(least, request.max_len or _LONGEST):
        shorter = replace(miner, request=replace(request, max_len=length, shortened=True))
        if (longer := _first_within(shorter, [step], limit)) is None:
            break
        found = longer
    return found


def _first_within(miner: Miner, steps: list[float], limit: int) -> MinedItemsets | None:
    for step in steps:
        with suppress(TooManyItemsets):
            return miner.mine(step, limit)
    return None


def _warn_if_in_noise(source: MiningSource, request: Request, support: float) -> None:
    if support <= (noise := source.noise(request.target)) and not request.ignores_noise:
        warn(
            f"A support of {support:.3g} is within this release's noise, which moves a small "
            f"support by up to {noise:.2g}, so the rarer results may be noise alone. "
            "Raise `--min-support` above that."
        )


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
        found = Miner(source, request, support).mine()
        if len(found.sets) >= top:
            return found
        if support == least:
            if source.floor * source.size >= 1:
                raise _below_floor(source, f"`--top {top}`", source.floor / 2)
            return found
        # Under `top`, a search for all itemsets raises its own threshold, so overshooting is cheap.
        support *= 0.25 if request.kind == "all" else 0.7


def _below_floor(source: MiningSource, asked: str, support: float) -> InputError:
    return InputError(
        f"{asked} reaches items too rare for this model, which is complete only above a support "
        f"of {source.floor:.3g}. Ask for less, or learn it again with "
        f"`veilmine learn --min-support {support * source.share:.3g}`; on data, `--method apriori` "
        "has no such limit."
    )
