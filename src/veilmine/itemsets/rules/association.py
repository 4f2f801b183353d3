"""Making the `Rules` result, from rows or from itemsets that are already mined."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from veilmine._runtime.arrays import Flags, Ints
from veilmine.data.items import named_spans
from veilmine.density.uncertainty.accuracy import UNRECORDED
from veilmine.errors import InputError, warn
from veilmine.itemsets.frequent import hint_if_empty, origin_of
from veilmine.itemsets.mining_source import MiningSource
from veilmine.itemsets.request import Request, RuleRequest
from veilmine.itemsets.results.patterns import Itemsets, Rules
from veilmine.itemsets.results.result import Origin
from veilmine.itemsets.rules.confidence import suited_to_outcome
from veilmine.itemsets.rules.generation import RuleGenerator
from veilmine.itemsets.rules.subsets import SubsetTable, TooManyRules
from veilmine.itemsets.rules.testing import RuleTests
from veilmine.itemsets.sets import dictionary_order, lengths_of
from veilmine.itemsets.statistics.significance import SearchSpace
from veilmine.itemsets.thresholds import find_itemsets


def rules_of_source(source: MiningSource, request: Request, wanted: RuleRequest) -> Rules:
    """Mine the itemsets that rules need, and split them."""
    found = find_itemsets(source, request, for_rules=True, pruned=wanted.prune)
    hint_if_empty(found)
    wanted = suited_to_outcome(found, wanted)
    origin = origin_of(found)
    order = dictionary_order(found.sets, lengths_of(found.sets))  # Threads find them in any order.
    sets, counts = found.sets.take(order, axis=0), found.counts[order]
    table = SubsetTable(sets, counts, origin.total, found.miner.index.count, len(origin.items))
    return _rules(origin, table, np.arange(1, len(found.sets) + 1), wanted)


def rules_of_itemsets(itemsets: Itemsets, request: Request, wanted: RuleRequest) -> Rules:
    """Split mined itemsets."""
    origin = itemsets._origin
    support = request.min_support or origin.min_support
    if request.min_count is not None:
        support = request.min_count / origin.size
    if support < origin.min_support:
        raise InputError(
            f"These itemsets were mined at a support of {origin.min_support:.4g}. For a lower "
            "one, call frequent_itemsets() again."
        )
    mined = origin.request
    tolerance = mined.tolerance if request.tolerance is None else request.tolerance
    mined = replace(mined, target=request.target, tolerance=tolerance, intervals=request.intervals)
    kept = itemsets._counts >= support * origin.total * (1 - mined.slack)
    kept &= lengths_of(itemsets._sets) <= (request.max_len or math.inf)
    table = SubsetTable(
        itemsets._sets, itemsets._counts, origin.total, itemsets._count, len(origin.items)
    )
    origin = replace(origin, request=mined, min_support=support)
    return _rules(origin, table, np.flatnonzero(kept) + 1, wanted)


def _rules(origin: Origin, table: SubsetTable, wholes: Ints, wanted: RuleRequest) -> Rules:
    try:
        return _split(origin, table, wholes, wanted)
    except TooManyRules:
        request, reducible = origin.request, not wanted.significant
        unused = {
            "`--max-len N`": request.max_len is None,
            "`--target COLUMN`": request.target is None,
            "`--top K`": reducible and wanted.top is None,
            "`--prune`": reducible and not wanted.prune,
        }
        advice = request.advice(unused, "`--min-confidence`")
        raise InputError(f"These itemsets give too many rules to list. {advice}") from None


def _split(origin: Origin, table: SubsetTable, wholes: Ints, wanted: RuleRequest) -> Rules:
    request, numbers, targets = origin.request, origin.items.numbers, None
    if request.target is not None:
        spans = named_spans(origin.domain, request.target, "`--target`")
        targets = np.array([numbers[span] for span in spans if span in numbers], np.int64)
    splitter = RuleGenerator(table, origin.items, wanted, request.slack, request.equal_within)
    tests = RuleTests(origin, table, SearchSpace(origin.items, targets), None)
    significant: Flags | Callable[[], Flags] | None = None
    if wanted.significant:
        candidates = splitter.candidates(wholes, targets, reduce=False)
        rules = splitter.best(tests.significant_rules(candidates, productive=wanted.prune))
        significant = np.ones(len(rules), np.bool_)
    else:
        candidates = splitter.candidates(wholes, targets)
        rules = splitter.best(candidates)
        if request.intervals:
            significant = tests.flags(rules, candidates)
        elif origin.privacy is not None:  # Only a person who reads them needs these.
            significant = partial(tests.flags, rules, candidates)
    if len(wholes) and not len(rules):
        warn(
            _why_not_significant(tests, candidates)
            if len(candidates)
            else _why_none(splitter, origin) + _noise_hint(origin)
        )
    used, places = np.unique(rules, return_inverse=True)
    least = {"confidence": wanted.confidence, "lift": wanted.min_lift or 0.0}
    arrays = table.sets[used], table.counts[used], places.reshape(-1, 3)
    return Rules(
        origin, *arrays, least, significant, only_significant=wanted.significant, cut=splitter.cut
    )


def _why_none(splitter: RuleGenerator, origin: Origin) -> str:
    if splitter.highest_lift:
        return (
            f"No rule reaches a lift of {splitter.request.min_lift:g}. The highest is "
            f"{splitter.highest_lift:.4g}; lower `--min-lift`."
        )
    if splitter.highest_confidence:
        return (
            f"No rule reaches a confidence of {splitter.request.confidence:g}. The highest is "
            f"{splitter.highest_confidence:.4g}; lower `--min-confidence` or `--min-support`."
        )
    single = origin.request.max_len == 1
    return (
        f"No rule reaches a support of {origin.min_support:.4g}: a rule needs two items that are "
        f"frequent together. {'Raise `--max-len`' if single else 'Lower `--min-support`'}."
    )


def _why_not_significant(tests: RuleTests, candidates: Ints) -> str:
    figures = tests.figures
    if figures.accuracy.uncertainty is None:
        return f"No rule can be called significant. {UNRECORDED}"
    if figures.altered(np.unique(candidates[:, 0])).all():
        return (
            "No rule can be called significant: t-closeness altered them all on purpose. "
            "Save them with `--no-significant`, and count them on data with `veilmine confirm`."
        )
    return (
        f"No rule is significant, of {len(candidates):,} that reach the thresholds. Rules with "
        "more support (`--min-support`) or fewer items are easier to establish. Or save a short "
        "list with `--no-significant`, and count it on other rows with `veilmine confirm`."
    )


def _noise_hint(origin: Origin) -> str:
    """A private release shows no rule where its noise hides one, which is no finding."""
    stated = origin.privacy
    if stated is None or not stated.noisy:
        return ""
    aimed = stated.target is not None or origin.request.target is None
    advice = "" if aimed else " A release from `veilmine learn --target` sees more of one column."
    return f" Noise flattens rules, so this does not show that the data has none.{advice}"
