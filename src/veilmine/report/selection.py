"""Mining what a report shows. With no threshold given, the work is bounded on any data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from veilmine.api.itemsets import association_rules
from veilmine.checks import whole_number
from veilmine.data.items import named_spans
from veilmine.itemsets.frequent import hint_if_empty, itemsets_of
from veilmine.itemsets.request import (
    DEFAULT_CONFIDENCE,
    Request,
    RuleRequest,
    take_options,
    take_request,
)
from veilmine.itemsets.results.patterns import Itemsets, Rules
from veilmine.itemsets.source import MiningSource, open_source
from veilmine.itemsets.thresholds import READABLE, default_steps, find_itemsets

MOST_ROWS = 100_000
_ENOUGH_RULES = 100


@dataclass(frozen=True, eq=False)
class Selection:
    source: MiningSource
    request: Request
    itemsets: Itemsets
    rule_request: RuleRequest
    rules: Rules | None
    """None if no itemset has two items."""
    most: int
    """The rows that a table of the page may have."""


def select(data: Any, options: Mapping[str, Any]) -> Selection:
    """`options` are those of `association_rules`, but that `top` only cuts the tables."""
    rest = dict(options)
    most, target = rest.pop("top", None), rest.pop("target", None)
    most = MOST_ROWS if most is None else whole_number("--top", most, 1, MOST_ROWS)
    wanted = replace(take_options(RuleRequest, rest), top=most)
    request = take_request(rest)
    source = open_source(data, request, rest)
    if target is not None:  # Required, since the most frequent itemsets might all lack it.
        named_spans(source.domain, target, "--target")
        request = replace(request, with_items=tuple(dict.fromkeys([*request.with_items, target])))
    unasked = request.min_support is None and request.min_count is None and request.kind == "all"
    if unasked and target is not None:
        others = [item for item in request.with_items if item != target]
        aimed = replace(request, target=target, with_items=others)
        found = find_itemsets(source, aimed, for_rules=True)
    else:
        if unasked:
            request = replace(request, min_support=default_steps(source)[0], top=READABLE)
        found = find_itemsets(source, request)
    request = replace(found.miner.request, with_items=request.with_items)
    hint_if_empty(found)
    itemsets = itemsets_of(found)
    rules = None
    if any(len(itemset.items) > 1 for itemset in itemsets):
        if unasked and wanted.min_confidence is None and wanted.min_lift is None:
            wanted = replace(wanted, min_confidence=_telling_confidence(itemsets, target))
        rules = association_rules(itemsets, target=target, **vars(wanted))
    return Selection(source, request, itemsets, wanted, rules, most)


def _telling_confidence(itemsets: Itemsets, target: str | None) -> float:
    """The usual confidence, or as many tenths less as it takes to have some rules to show."""
    best = association_rules(
        itemsets, min_confidence=0, target=target, top=_ENOUGH_RULES, sort_by="confidence"
    )
    least = best[-1].confidence if len(best) else 0
    return min(max(math.floor(least * 10) / 10, 0.1), DEFAULT_CONFIDENCE)
