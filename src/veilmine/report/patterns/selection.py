"""Mining what a page shows. With no threshold given, the work is bounded on any data."""

from dataclasses import replace
from typing import Any

from veilmine.api.itemsets import mining_source
from veilmine.api.specs import RuleSpec
from veilmine.checks import whole_number
from veilmine.data.domain import Domain
from veilmine.data.items import named_spans
from veilmine.errors import held_warnings, warn
from veilmine.itemsets.frequent import hint_if_empty, itemsets_of
from veilmine.itemsets.mining_source import MiningSource
from veilmine.itemsets.request import Request, RuleRequest
from veilmine.itemsets.results.given import given_texts
from veilmine.itemsets.results.patterns import Itemsets, Rules
from veilmine.itemsets.rules.association import rules_of_itemsets
from veilmine.itemsets.thresholds import (
    READABLE,
    MinedItemsets,
    at_lowest_step,
    default_steps,
    find_itemsets,
)
from veilmine.report.markup import counted, listed, percent
from veilmine.report.patterns.contents import (
    MEASURES,
    MOST_ROWS,
    SERIES,
    Contents,
    Listing,
    threshold,
)
from veilmine.report.patterns.dependence import dependence_section
from veilmine.report.patterns.findings import MOST_ITEMS, choose_findings
from veilmine.report.patterns.labels import item_label

_MOST_SHORT_ITEMSETS = 10_000


def select(data: Any, spec: RuleSpec) -> Contents:
    """The options are those of `association_rules`, but that `top` only cuts the tables."""
    most = MOST_ROWS if spec.top is None else whole_number("`--top`", spec.top, 1, MOST_ROWS)
    asked, target = spec.part(RuleRequest, top=most), spec.target
    request = spec.part(Request, top=None, target=None, intervals=True)
    source = mining_source(data, request, spec)
    if target is not None:  # Required, since the most frequent itemsets might all lack it.
        named_spans(source.domain, target, "`--target`")
        request = replace(request, with_items=tuple(dict.fromkeys([*request.with_items, target])))
    unasked = request.min_support is None and request.min_count is None and request.kind == "all"
    found = _at_default(source, request, target) if unasked else find_itemsets(source, request)
    request = replace(found.miner.request, with_items=request.with_items)
    hint_if_empty(found)
    itemsets = itemsets_of(found)
    terms = _thresholds(request, itemsets.min_support, baskets=source.domain.baskets)
    wanted = asked
    if asked.min_confidence is None and asked.min_lift is None:
        wanted = replace(asked, min_lift=1)
    wanted = wanted.settled(target, private=bool(source.privacy and source.privacy.noisy))
    rules, findings = _rules(source, itemsets, target, wanted, asked, terms)
    density = source.learned()
    if is_series := _is_series(source.domain):
        warn(SERIES)
    given = given_texts(source.domain, request.given)
    return Contents(
        rows=itemsets.rows,
        method=request.method,
        baskets=source.domain.baskets,
        privacy=source.privacy,
        weight=source.weighted.column if source.weighted else None,
        given=[[each] if isinstance(each, str) else each for each in given],
        rules=rules,
        itemsets=_itemsets(itemsets, request, most, terms),
        findings=findings,
        is_series=is_series,
        dependence=dependence_section(density, source, itemsets.min_support) if density else None,
    )


def _is_series(domain: Domain) -> bool:
    """Whether there is just a column of numbers, or numbers with a time and at most an id."""
    numbers = [column for column in domain.columns if column.bins and not column.scale]
    times = [own for own in domain.columns if own.scale and own.scale.kind in ("date", "datetime")]
    others = len(domain) - len(numbers) - len(times)
    return bool(numbers) and (len(domain) == 1 or (len(times) == 1 and others <= 1))


def _at_default(source: MiningSource, request: Request, target: str | None) -> MinedItemsets:
    """All itemsets at the lowest default support if they are few, and otherwise the short ones."""
    if target is not None:
        others = [item for item in request.with_items if item != target]
        return find_itemsets(
            source, replace(request, target=target, with_items=others), for_rules=True
        )
    first = replace(request, min_support=default_steps(source, request)[0], top=READABLE + 1)
    found = find_itemsets(source, first)
    if len(found.sets) <= READABLE:
        return found
    length = request.max_len or max(MOST_ITEMS, len(request.with_items) + 2)
    short = replace(found.miner.request, min_support=None, top=None, max_len=length)
    return at_lowest_step(source, short, _MOST_SHORT_ITEMSETS)


def _thresholds(request: Request, support: float, *, baskets: bool) -> list[str]:
    named = (f"“{item if baskets else item_label(item)}”" for item in request.with_items)
    size = [f"at most {counted(request.max_len, 'item')}"] if request.max_len else []
    return [*named, f"a support of {threshold(support)} or more", *size]


def _itemsets(itemsets: Itemsets, request: Request, most: int, terms: list[str]) -> Listing:
    kind = "" if request.kind == "all" else f"{request.kind} "
    scope = f"{counted(len(itemsets), f'{kind}itemset')} with {listed(terms)}."
    cut = f"Only the {most:,} most frequent are here; {len(itemsets) - most:,} are cut."
    listing = Listing.of(itemsets, most)
    return replace(listing, scope=scope, cut=cut * (len(itemsets) > most))


def _rules(
    source: MiningSource,
    itemsets: Itemsets,
    target: str | None,
    wanted: RuleRequest,
    asked: RuleRequest,
    terms: list[str],
) -> tuple[Listing, Listing]:
    """The table, which holds the findings too; and those, which obey only thresholds `asked`."""
    short = replace(asked, prune=True, significant=True, top=None, min_lift=asked.min_lift or 1)
    with held_warnings():  # The page itself says that there is nothing to show.
        request = Request(target=target, intervals=True)
        mined = rules_of_itemsets(itemsets, request, wanted)
        length = max(MOST_ITEMS, len(itemsets._origin.request.with_items) + 1)
        pool = rules_of_itemsets(
            itemsets, replace(request, max_len=length), replace(short, reshuffles=True)
        )
    baskets = source.domain.baskets
    findings = choose_findings(
        Listing.of(pool), baskets=baskets, columns=() if baskets else source.domain.names
    )
    table = Listing.of(mined)
    rows = {key: row for row, key in enumerate(table.patterns())}
    # The findings' test saw more of the search, so it may pass a rule that the table's did not.
    table.figures["significant"][[rows[key] for key in findings.patterns() if key in rows]] = True
    further = findings.take([row for row, key in enumerate(findings.patterns()) if key not in rows])
    if len(further) and mined._cut and len(mined) < MOST_ROWS:
        further = further.take([])  # The user's --top is a promise about the table's length.
    scope = f"{counted(len(mined) + mined._cut, 'rule')} with {_rule_terms(wanted, terms)}."
    if len(further):
        scope += f" The table also ends with {len(further)} of the findings above."
    return replace(table.joined(further), scope=scope, cut=_cut(mined, wanted)), findings


def _rule_terms(wanted: RuleRequest, terms: list[str]) -> str:
    more = {
        f"a confidence of {threshold(wanted.confidence)} or more": wanted.confidence,
        f"a lift of {wanted.min_lift or 0:g} or more": wanted.min_lift,
        "no simpler rule as confident": wanted.prune,
        "a lift beyond chance": wanted.significant,
    }
    return listed([*terms, *(text for text, applies in more.items() if applies)])


def _cut(mined: Rules, wanted: RuleRequest) -> str:
    if not mined._cut:
        return ""
    order, last = wanted.sort_by, getattr(mined[-1], wanted.sort_by)
    others = listed([name for name in MEASURES if name != order], "or")
    return (
        f"{mined._cut:,} of these {len(mined) + mined._cut:,} rules are cut: the page holds the "
        f"first {len(mined):,} by {order}, down to "
        f"{f'{last:.2f}' if order == 'lift' else percent(last)}. Sorting by {others} shows the "
        "highest of those here, not of all, and a search can miss a rule that exists."
    )
