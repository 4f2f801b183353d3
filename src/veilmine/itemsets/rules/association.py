"""`association_rules`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from veilmine.density.query.evidence import Statements
from veilmine.errors import InputError, warn
from veilmine.io.arrow import Ints
from veilmine.itemsets.frequent import hint_if_empty, origin_of
from veilmine.itemsets.items import named_spans
from veilmine.itemsets.request import Request, RuleRequest
from veilmine.itemsets.results.patterns import Itemsets, Origin, Rules
from veilmine.itemsets.rules.generation import RuleGenerator
from veilmine.itemsets.rules.subsets import SubsetTable
from veilmine.itemsets.sets import lengths_of
from veilmine.itemsets.source import open_source
from veilmine.itemsets.thresholds import find_itemsets


def association_rules(
    source: Any,
    *,
    min_support: float | None = None,
    min_count: int | None = None,
    min_confidence: float | None = None,
    min_lift: float | None = None,
    target: str | None = None,
    prune: bool = False,
    top: int | None = None,
    sort_by: str = "lift",
    max_len: int | None = None,
    with_items: Sequence[str] = (),
    kind: str = "all",
    given: Statements = (),
    ranges: bool = False,
    method: str = "ison",
    window: int | None = None,
    draws: int | None = None,
    tolerance: float | None = None,
    seed: int = 0,
    **options: Any,
) -> Rules:
    """Find rules `antecedents -> consequents` whose two sides together are a frequent itemset.

    Args:
        source: What `frequent_itemsets` takes, or what it returned.
        min_confidence: The least confidence; 0.8 unless `min_lift` is given instead.
        min_lift: The least lift.
        target: Only rules whose consequent is this item, or one value of this column.
        prune: Drop a rule if one from fewer of its antecedents, or wider ranges, is as confident.
        top: Only this many, the first by `sort_by`.
        sort_by: "lift", "confidence" or "support".
        tolerance: For `prune`, confidences this close count as equal; 0.01 on a model.

    The other options choose the itemsets, as in `frequent_itemsets`.
    """
    wanted = RuleRequest(
        min_confidence=min_confidence, min_lift=min_lift, prune=prune, top=top, sort_by=sort_by
    )
    request = Request(
        min_support=min_support,
        min_count=min_count,
        max_len=max_len,
        with_items=with_items,
        kind=kind,
        target=target,
        given=given,
        ranges=ranges,
        method=method,
        window=window,
        draws=draws,
        tolerance=tolerance,
        seed=seed,
    )
    if isinstance(source, Itemsets):
        return _from_itemsets(source, request, wanted, options)
    if {"support", "itemsets"} <= set(map(str, _columns_of(source))):
        raise InputError(
            "This frame lists itemsets. Pass what frequent_itemsets() returned, before "
            "to_pandas() or to_polars(), or pass the data."
        )
    opened = open_source(source, request, options)
    found = find_itemsets(opened, request, for_rules=True, pruned=prune)
    hint_if_empty(found)
    origin = origin_of(found)
    table = SubsetTable(found.sets, found.counts, origin.total, found.miner.index.count)
    return _rules(origin, table, np.arange(1, len(found.sets) + 1), wanted)


def _columns_of(source: Any) -> list[Any]:
    return list(source.columns) if hasattr(source, "columns") and hasattr(source, "shape") else []


def _from_itemsets(
    itemsets: Itemsets, request: Request, wanted: RuleRequest, options: Mapping[str, Any]
) -> Rules:
    origin = itemsets._origin
    bare = replace(request, min_support=None, min_count=None, max_len=None, target=None)
    if options or replace(bare, tolerance=None, given=bool(bare.given) or ()) != Request():
        raise InputError(
            "These itemsets are already mined, so only thresholds, max_len, target, prune, top "
            "and sort_by apply. Give the other options to frequent_itemsets()."
        )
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
    mined = replace(mined, target=request.target, tolerance=tolerance)
    kept = itemsets._counts >= support * origin.total * (1 - mined.slack)
    kept &= lengths_of(itemsets._sets) <= (request.max_len or math.inf)
    table = SubsetTable(itemsets._sets, itemsets._counts, origin.total, itemsets._count)
    origin = replace(origin, request=mined, min_support=support)
    return _rules(origin, table, np.flatnonzero(kept) + 1, wanted)


def _rules(origin: Origin, table: SubsetTable, wholes: Ints, wanted: RuleRequest) -> Rules:
    request, numbers, targets = origin.request, origin.items.numbers, None
    if request.target is not None:
        spans = named_spans(origin.domain, request.target, "--target")
        targets = np.array([numbers[span] for span in spans if span in numbers], np.int64)
    splitter = RuleGenerator(table, origin.items, wanted, request.slack, request.equal_within)
    rules = splitter.rules(wholes, targets)
    if len(wholes) and not len(rules):
        warn(_why_none(splitter, origin))
    used, places = np.unique(rules, return_inverse=True)
    least = {"confidence": wanted.confidence, "lift": wanted.min_lift or 0.0}
    return Rules(origin, table.sets[used], table.counts[used], places.reshape(-1, 3), least)


def _why_none(splitter: RuleGenerator, origin: Origin) -> str:
    if splitter.highest_lift:
        return (
            f"No rule reaches a lift of {splitter.request.min_lift:g}. The highest is "
            f"{splitter.highest_lift:.4g}; lower --min-lift."
        )
    if splitter.highest_confidence:
        return (
            f"No rule reaches a confidence of {splitter.request.confidence:g}. The highest is "
            f"{splitter.highest_confidence:.4g}; lower --min-confidence or --min-support."
        )
    single = origin.request.max_len == 1
    return (
        f"No rule reaches a support of {origin.min_support:.4g}: a rule needs two items that are "
        f"frequent together. {'Raise --max-len' if single else 'Lower --min-support'}."
    )
