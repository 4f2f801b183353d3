"""Making the `Rules` result, from rows or from itemsets that are already mined."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilmine._runtime.arrays import Flags, Ints
from veilmine.data.items import named_spans
from veilmine.errors import InputError, held_warnings, warn
from veilmine.io.names import listing
from veilmine.itemsets.frequent import origin_of, why_no_itemset
from veilmine.itemsets.items import Items
from veilmine.itemsets.mining_source import MiningSource
from veilmine.itemsets.request import Request, RuleRequest
from veilmine.itemsets.results.patterns import Itemsets, Rules
from veilmine.itemsets.results.result import Origin
from veilmine.itemsets.rules import advice
from veilmine.itemsets.rules.candidates import candidate_itemsets, was_aimed
from veilmine.itemsets.rules.generation import RuleGenerator
from veilmine.itemsets.rules.redundancy import (
    restating_columns,
    unexplained,
    with_determined_values,
)
from veilmine.itemsets.rules.reversal import reversed_by
from veilmine.itemsets.rules.subsets import SubsetTable, TooManyRules
from veilmine.itemsets.rules.testing import RuleTests
from veilmine.itemsets.sets import lengths_of
from veilmine.itemsets.statistics.figures import IndexedRows, among_all_rows
from veilmine.itemsets.statistics.significance import SearchSpace, Weights
from veilmine.itemsets.statistics.strata import Strata
from veilmine.itemsets.thresholds import find_itemsets


def rules_of_source(source: MiningSource, request: Request, wanted: RuleRequest) -> Rules:
    """Mine the itemsets that rules need, and split them."""
    asked, private = wanted, bool(source.privacy and source.privacy.noisy)
    wanted = wanted.settled(request.target, private=private)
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


def _mined(source: MiningSource, request: Request, wanted: RuleRequest) -> Rules:
    request = replace(request, tested=bool(wanted.significant))
    if wanted.significant and request.max_len is None and was_aimed(source, request):
        request = replace(request, max_len=3)
    found = find_itemsets(source, request, for_rules=True, pruned=bool(wanted.prune))
    origin = origin_of(found)
    table, wholes, measured = candidate_itemsets(found, origin, wanted)
    tests = _tests(origin, table, source, wanted, measured)
    if not len(wholes):
        warn(why_no_itemset(found) + advice.what_noise_hides(tests, wholes))
    unasked = wanted.min_confidence is None and wanted.min_lift is None
    if unasked and wanted.significant and source.privacy and source.privacy.noisy:
        # Noise leaves few rules, and baskets have few of the usual confidence to begin with.
        with held_warnings():
            rules = _rules(tests, wholes, wanted)
        return rules if len(rules) else _rules(tests, wholes, replace(wanted, min_confidence=0.0))
    return _rules(tests, wholes, wanted)


def rules_of_itemsets(itemsets: Itemsets, request: Request, wanted: RuleRequest) -> Rules:
    """Split mined itemsets, or mine again where the target leaves rows or columns out."""
    origin, source = itemsets._origin, itemsets._source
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
    if source is None and wanted.adjust:
        raise InputError("`--adjust` needs rows, and a copy of itemsets holds none. Pass the data.")
    if source and (wanted.adjust or source.with_known(request.target) is not source):
        limits: Any = {"min_count": None, "top": None, "max_len": request.max_len or mined.max_len}
        return rules_of_source(source, replace(mined, min_support=support, **limits), wanted)
    wanted = wanted.settled(request.target, private=bool(origin.privacy and origin.privacy.noisy))
    items = origin.items
    if source is None and not origin.domain.baskets and (wanted.prune or request.target):
        warn(
            "A copy of itemsets holds no rows, so its rules are not checked against other columns."
        )
    if source and wanted.prune:
        groups = with_determined_values(source).groups
        items = Items.of(origin.domain, set(items.numbers), groups)
    kept = itemsets._counts >= support * origin.total * (1 - mined.slack)
    kept &= lengths_of(itemsets._sets) <= (request.max_len or math.inf)
    kept &= ~items.restating(itemsets._sets).any(axis=1)
    table = SubsetTable(itemsets._sets, itemsets._counts, origin.total, itemsets._count, len(items))
    origin = replace(origin, request=mined, items=items, min_support=support)
    return _rules(_tests(origin, table, source, wanted), np.flatnonzero(kept) + 1, wanted)


def reversers_of(rules: Rules, source: MiningSource, places: Ints) -> NDArray[Any]:
    """`reversed_by` for some rules that were mined with no target. Each has one consequent."""
    origin = rules._origin
    table = SubsetTable(rules._sets, rules._counts, origin.total, None, len(origin.items))
    return reversed_by(_tests(origin, table, source, rules._wanted), rules._rules[places] + 1)


def _tests(
    origin: Origin,
    table: SubsetTable,
    source: MiningSource | None,
    wanted: RuleRequest,
    measured: Weights | None = None,
) -> RuleTests:
    numbers, targets = origin.items.numbers, None
    if origin.request.target is not None:
        spans = named_spans(origin.domain, origin.request.target, "`--target`")
        targets = np.array([numbers[span] for span in spans if span in numbers], np.int64)
    rows = IndexedRows(source, origin.items, table.sets) if source else None
    strata = Strata.of(source, wanted.adjust) if source and wanted.adjust else None
    space = SearchSpace(origin.items, targets, measured)
    return RuleTests(origin, table, space, rows, strata, wanted.direction or "higher")


def _rules(tests: RuleTests, wholes: Ints, wanted: RuleRequest) -> Rules:
    origin, table, request = tests.origin, tests.table, tests.origin.request
    effects = tests.effects if wanted.by_risk else None
    generator = RuleGenerator(
        table, origin.items, wanted, request.slack, request.equal_within, effects
    )
    by_groups = wanted.by_groups and len(origin.items.wider) > 0
    try:
        reduce = not (wanted.significant or by_groups)
        rules = candidates = generator.candidates(wholes, tests.space.targets, reduce=reduce)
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
        warn(advice.why_none(generator, tests, candidates) + advice.what_noise_hides(tests, wholes))
    significant: Flags | Callable[[], Flags] | None = None
    if wanted.significant:
        significant = np.ones(len(rules), np.bool_)
    elif request.intervals:
        significant = tests.flags(rules, candidates)
    elif origin.privacy is not None:  # Only a person who reads them needs these.
        significant = partial(tests.flags, rules, candidates)
    columns = _further_columns(tests, rules, wanted)
    used, places = np.unique(rules, return_inverse=True)
    arrays = table.sets[used], table.counts[used], places.reshape(-1, 3)
    correction = tests.space.correction
    return Rules(
        origin, *arrays, wanted, significant, columns, correction=correction, cut=generator.cut
    )


def _further_columns(tests: RuleTests, rules: Ints, wanted: RuleRequest) -> dict[str, NDArray[Any]]:
    """The columns that need the rows, which a result does not keep."""
    origin, columns = tests.origin, dict[str, NDArray[Any]]()
    aimed, intervals = origin.request.target is not None, origin.request.intervals
    if intervals and origin.people:
        columns |= tests.figures.bounds(among_all_rows(rules), ("support", "confidence", "lift"))
    if intervals and (aimed or wanted.by_risk):
        columns |= tests.risk_ratios(rules)
    if aimed and tests.rows is not None:
        columns["reversed_by"] = reversed_by(tests, rules)
    return columns
