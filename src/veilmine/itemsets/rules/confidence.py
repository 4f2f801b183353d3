"""The default confidence for a rare outcome, which seldom has a rule at the usual one."""

from dataclasses import replace

import numpy as np

from veilmine._runtime import progress
from veilmine.errors import warn
from veilmine.itemsets.outcome import outcome_of
from veilmine.itemsets.request import DEFAULT_CONFIDENCE, RuleRequest
from veilmine.itemsets.sets import PAD, dictionary_order, hold_all_items, lengths_of, tidy
from veilmine.itemsets.thresholds import MinedItemsets

TELLING_LIFT = 1.5


def suited_to_outcome(found: MinedItemsets, wanted: RuleRequest) -> RuleRequest:
    """`wanted`, or a lower confidence if no threshold was given and the outcome needs one.

    A run with a support of its own, or for a column of many values, gets advice instead.
    """
    miner, request = found.miner, found.miner.request
    if request.target is None or (wanted.min_confidence, wanted.min_lift) != (None, None):
        return wanted
    outcome = outcome_of(miner.source, request.target)
    item, lower = (
        miner.items.numbers.get(outcome.span),
        float(f"{TELLING_LIFT * outcome.share:.2g}"),
    )
    if item is None or lower >= DEFAULT_CONFIDENCE:
        return wanted
    best = _highest_confidence(found, item)
    if not 0 < best < DEFAULT_CONFIDENCE * (1 - request.slack):
        return wanted
    lack = (
        f"No rule for {miner.items.names[item]!r}, which {outcome.share * 100:.2g}% of the rows "
        f"hold, reaches a confidence of {DEFAULT_CONFIDENCE:g}"
    )
    if request.min_support is None and request.min_count is None and outcome.values <= 2:
        progress.note(f"{lack}, so this is at `--min-confidence {lower:g}` `--min-lift 1`.")
        return replace(wanted, min_confidence=lower, min_lift=1.0)
    warn(f"{lack}. For a rare outcome, go by lift: `--min-lift {TELLING_LIFT:g}`.")
    return wanted


def _highest_confidence(found: MinedItemsets, item: int) -> float:
    held = hold_all_items(found.sets, [item]) & (lengths_of(found.sets) > 1)
    if not held.any():
        return 0.0
    antecedents = tidy(np.where(found.sets[held] == item, PAD, found.sets[held]))
    order = dictionary_order(antecedents)
    return float((found.counts[held][order] / found.miner.index.count(antecedents[order])).max())
