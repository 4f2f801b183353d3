"""Finding association rules, in rows or among itemsets that are already mined."""

import math
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from veilmine._runtime.arrays import Ints
from veilmine.data.items import named_spans
from veilmine.errors import InputError, held_warnings, warn
from veilmine.io.names import listing
from veilmine.itemsets.frequent import why_no_itemset
from veilmine.itemsets.items import Items
from veilmine.itemsets.mining_source import MiningSource
from veilmine.itemsets.origin import Origin
from veilmine.itemsets.request import Request, RuleRequest
from veilmine.itemsets.results.patterns import Itemsets
from veilmine.itemsets.rules import advice
from veilmine.itemsets.rules.candidates import candidate_itemsets, was_aimed
from veilmine.itemsets.rules.generation import RuleGenerator
from veilmine.itemsets.rules.mined import MinedRules
from veilmine.itemsets.rules.redundancy import (
    restating_columns,
    unexplained,
    with_determined_values,
)
from veilmine.itemsets.rules.subsets import SubsetTable, TooManyRules
from veilmine.itemsets.rules.testing import RuleTests
from veilmine.itemsets.sets import lengths_of
from veilmine.itemsets.statistics.significance import SearchSpace, Weights
from veilmine.itemsets.statistics.strata import Strata
from veilmine.itemsets.thresholds import find_itemsets


def rules_of_source(source: MiningSource, request: Request, asked: RuleRequest) -> MinedRules:
    """Mine the itemsets that rules need, and split them."""
    wanted = asked.settled(request.target, private=bool(source.privacy and source.privacy.noisy))
    source = source.with_known(request.target).without(wanted.adjust, request.target)
    pruned = with_determined_values(source) if wanted.prune else source
    if not (restating := restating_columns(pruned, request.target)):
        return _mined(pruned, request, wanted)
    with held_warnings() as messages:
        rules = _mined(pruned, request, wanted)
    if not len(rules) and not asked.prune:  # Nothing but those columns tells of the outcome.
        return _mined(source, request, wanted)
    said = f"These columns only restate the target, and give no rules: {listing(restating)}."
    for message in (f"{said} `--no-prune` lists those too.", *messages):
        warn(message)
    return rules


def _mined(source: MiningSource, request: Request, wanted: RuleRequest) -> MinedRules:
    request = replace(
        request, for_rules=True, tested=bool(wanted.significant), pruned=bool(wanted.prune)
    )
    if wanted.significant and request.max_len is None and was_aimed(source, request):
        request = replace(request, max_len=3)
    found = find_itemsets(source, request)
    origin = Origin.of(found.miner, found.support)
    table, wholes, measured = candidate_itemsets(found, origin, wanted)
    tests = _tests(origin, table, wanted, measured)
    if not len(wholes):
        warn(why_no_itemset(found) + advice.what_noise_hides(tests, wholes))
    if wanted.unbounded and wanted.significant and origin.noisy:
        # Noise leaves few rules, and baskets have few of the usual confidence to begin with.
        with held_warnings():
            rules = _rules(tests, wholes, wanted)
        return rules if len(rules) else _rules(tests, wholes, replace(wanted, min_confidence=0.0))
    return _rules(tests, wholes, wanted)


def rules_of_itemsets(itemsets: Itemsets, request: Request, wanted: RuleRequest) -> MinedRules:
    """Split mined itemsets, or mine again where the target leaves rows or columns out."""
    origin, target = itemsets._origin or Origin.of_saved(itemsets), request.target
    source, items, facts, mined = origin.source, origin.items, origin.facts, origin.request
    support = request.support_among(origin.size) or facts.min_support
    if support < facts.min_support:
        raise InputError(
            f"These itemsets were mined at a support of {facts.min_support:.4g}. For a lower "
            "one, call frequent_itemsets() again."
        )
    tolerance = mined.tolerance if request.tolerance is None else request.tolerance
    mined = replace(mined, target=target, tolerance=tolerance, intervals=request.intervals)
    if source is None and wanted.adjust:
        raise InputError("`--adjust` needs rows, and a copy of itemsets holds none. Pass the data.")
    if source and (wanted.adjust or source.with_known(target) is not source):
        limits: Any = {"min_count": None, "top": None, "max_len": request.max_len or mined.max_len}
        return rules_of_source(source, replace(mined, min_support=support, **limits), wanted)
    wanted = wanted.settled(target, private=origin.noisy)
    if source is None and not itemsets._of_baskets and (wanted.prune or target):
        warn(
            "A copy of itemsets holds no rows, so its rules are not checked against other columns."
        )
    if source and wanted.prune:
        items = Items.of(origin.domain, set(items.numbers), with_determined_values(source).groups)
    table, given = origin.table_of(itemsets._values), np.arange(len(itemsets)) + 1
    kept = table.counts[given] >= support * origin.total * (1 - mined.slack)
    kept &= lengths_of(table.sets[given]) <= (request.max_len or math.inf)
    kept &= ~items.restating(table.sets[given]).any(axis=1)
    empty = facts.empty_outcomes or (None if target is None else 0)
    facts = msgspec.structs.replace(facts, target=target, empty_outcomes=empty, min_support=support)
    origin = replace(origin, request=mined, items=items, facts=facts)
    return _rules(_tests(origin, table, wanted), given[kept], wanted)


def _tests(
    origin: Origin, table: SubsetTable, wanted: RuleRequest, measured: Weights | None = None
) -> RuleTests:
    numbers, source, targets = origin.items.numbers, origin.source, None
    if origin.request.target is not None:
        spans = named_spans(origin.domain, origin.request.target, "`--target`")
        targets = np.array([numbers[span] for span in spans if span in numbers], np.int64)
    return RuleTests(
        origin,
        table,
        space=SearchSpace(origin.items, targets, measured),
        strata=Strata.of(source, wanted.adjust) if source and wanted.adjust else None,
        direction=wanted.direction or "higher",
    )


def _rules(tests: RuleTests, wholes: Ints, wanted: RuleRequest) -> MinedRules:
    generator, request = RuleGenerator(tests, wanted), tests.origin.request
    by_groups = wanted.by_groups and len(tests.origin.items.wider) > 0
    reduce = not (wanted.significant or by_groups)
    try:
        rules = candidates = generator.candidates(wholes, reduce=reduce)
        if wanted.significant:
            rules = tests.significant_rules(rules, productive=bool(wanted.prune))
        elif wanted.direction in ("higher", "lower"):
            rules = rules[tests.effects(rules) * (1 if wanted.direction == "higher" else -1) > 0]
        rules = generator.best(unexplained(tests, rules) if by_groups else rules)
    except TooManyRules:
        unused = {
            "`--max-len N`": request.max_len is None,
            "`--target COLUMN`": request.target is None,
            "`--top K`": reduce and wanted.top is None,
            "`--prune`": reduce and not wanted.prune,
        }
        fewer = request.advice(unused, "`--min-confidence`")
        raise InputError(f"These itemsets give too many rules to list. {fewer}") from None
    if len(wholes) and not len(rules):
        warn(advice.why_none(generator, candidates) + advice.what_noise_hides(tests, wholes))
    return MinedRules(tests, wanted, rules, candidates, generator.cut)
