"""Mining what a page shows. With no threshold given, the work is bounded on any data."""

from dataclasses import replace
from functools import partial
from typing import Any

from veilmine.api.itemsets import mining_source
from veilmine.checks import whole_number
from veilmine.data.domain import Domain
from veilmine.errors import held_warnings, warn
from veilmine.itemsets.frequent import hint_if_empty, itemsets_of, support_intervals
from veilmine.itemsets.kind import RuleSpec
from veilmine.itemsets.mining import MinedItemsets
from veilmine.itemsets.mining_source import MiningSource
from veilmine.itemsets.origin import Origin
from veilmine.itemsets.request import Request, RuleRequest
from veilmine.itemsets.results.patterns import Itemsets
from veilmine.itemsets.rules.association import rules_of_itemsets, rules_of_source
from veilmine.itemsets.rules.mined import MinedRules
from veilmine.itemsets.rules.redundancy import with_determined_values
from veilmine.itemsets.rules.reversal import reversed_by
from veilmine.itemsets.thresholds import (
    READABLE,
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
    PageTable,
    threshold,
)
from veilmine.report.patterns.dependence import dependence_section
from veilmine.report.patterns.findings import MOST_ITEMS, choose_findings
from veilmine.report.patterns.labels import item_label

_MOST_SHORT_ITEMSETS = 10_000


def select(data: Any, spec: RuleSpec) -> Contents:
    """Mine a page's tables, by the options of `association_rules`; `top` only cuts them."""
    most = MOST_ROWS if spec.top is None else whole_number("`--top`", spec.top, 1, MOST_ROWS)
    asked, target = spec.part(RuleRequest, top=most, prune=spec.prune is not False), spec.target
    aimed = spec.part(Request, top=None, intervals=True)
    whole = mining_source(data, replace(aimed, tested=target is not None), spec)
    source, baskets = whole.with_known(target), whole.domain.baskets
    wanted = (
        replace(asked, min_lift=1) if asked.unbounded and not (target or asked.by_risk) else asked
    )
    wanted = wanted.settled(target, private=bool(source.privacy and source.privacy.noisy))
    strict = replace(wanted, prune=True, significant=True, top=None, reshuffles=True)
    if target is None:
        itemsets = _mined_itemsets(source, aimed, prune=bool(asked.prune))
        short = Request(intervals=True, max_len=max(MOST_ITEMS, len(aimed.with_items) + 1))
        with held_warnings():  # The page itself says that there is nothing to show.
            mined = rules_of_itemsets(itemsets, Request(intervals=True), wanted)
            pool = rules_of_itemsets(itemsets, short, strict)
    else:
        mined = pool = rules_of_source(whole, aimed, wanted)
        # Required, since the most frequent itemsets might all lack it.
        held: Any = {"target": None, "with_items": (*aimed.with_items, target), "min_count": None}
        origin = mined.tests.origin
        held |= {"min_support": origin.facts.min_support, "max_len": origin.request.max_len}
        with held_warnings():  # They were given for the rules.
            itemsets = _mined_itemsets(source, replace(aimed, **held), prune=bool(asked.prune))
            if mined.cut or not (wanted.significant and wanted.prune):
                pool = rules_of_source(whole, aimed, strict)
    rules = mined.result()
    table, checked = PageTable.of(rules), PageTable.of(rules if pool is mined else pool.result())
    findings = _findings(pool, checked)
    density = source.learned()
    if is_series := _is_series(source.domain):
        warn(SERIES)
    return Contents(
        result=rules,
        baskets=baskets,
        rules=_rule_table(mined, table, checked, findings, _thresholds(mined.tests.origin, aimed)),
        itemsets=_itemset_table(itemsets, most, aimed),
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


def _mined_itemsets(source: MiningSource, request: Request, *, prune: bool) -> Itemsets:
    source = with_determined_values(source) if prune else source
    request = replace(request, intervals=False)  # They are needed only for the rows of the table.
    unasked = request.min_support is None and request.min_count is None and request.kind == "all"
    found = _at_default(source, request) if unasked else find_itemsets(source, request)
    hint_if_empty(found)
    return itemsets_of(found)


def _at_default(source: MiningSource, request: Request) -> MinedItemsets:
    """All itemsets at the lowest default support if they are few, and otherwise the short ones."""
    first = replace(request, min_support=default_steps(source, request)[0], top=READABLE + 1)
    found = find_itemsets(source, first)
    if len(found.sets) <= READABLE:
        return found
    length = request.max_len or max(MOST_ITEMS, len(request.with_items) + 2)
    short = replace(found.miner.request, min_support=None, top=None, max_len=length)
    return at_lowest_step(source, short, _MOST_SHORT_ITEMSETS)


def _findings(pool: MinedRules, listing: PageTable) -> PageTable:
    """The findings in the pool's listing. In a table, each is checked for a reversal."""
    domain, reversers = pool.tests.origin.domain, listing.reversers
    columns = () if domain.baskets else domain.names
    while True:
        rows = choose_findings(listing, baskets=domain.baskets, columns=columns)
        if domain.baskets or not (new := [row for row in rows if reversers[row] is None]):
            return listing.take(rows)
        reversers[new] = reversed_by(pool.tests, pool.rules[new])


def _thresholds(origin: Origin, aimed: Request) -> list[str]:
    held = dict.fromkeys([*aimed.with_items, *filter(None, [aimed.target])])
    named = (f"“{item if origin.domain.baskets else item_label(item)}”" for item in held)
    longest = origin.request.max_len
    size = [f"at most {counted(longest, 'item')}"] if longest else []
    return [*named, f"a support of {threshold(origin.facts.min_support)} or more", *size]


def _itemset_table(itemsets: Itemsets, most: int, aimed: Request) -> PageTable:
    assert itemsets._origin is not None
    noun, terms = f"{aimed.kind} itemset".removeprefix("all "), _thresholds(itemsets._origin, aimed)
    intervals = partial(support_intervals, itemsets._origin, itemsets._values)
    scope = f"{counted(len(itemsets), noun)} with {listed(terms)}."
    cut = f"Only the {most:,} most frequent are here; {len(itemsets) - most:,} are cut."
    table = PageTable.of(replace(itemsets, _unsaved=intervals), most)
    return replace(table, scope=scope, cut=cut * (len(itemsets) > most))


def _rule_table(
    mined: MinedRules, table: PageTable, pool: PageTable, findings: PageTable, terms: list[str]
) -> PageTable:
    """The table, which holds the findings too, and what their `pool` knows of reversals."""
    wanted, rows = mined.wanted, {key: row for row, key in enumerate(table.patterns())}
    # The findings' test saw more of the search, so it may pass a rule that the table's did not.
    table.figures["significant"][[rows[key] for key in findings.patterns() if key in rows]] = True
    for key, names in zip(pool.patterns(), pool.reversers, strict=True):
        if names and key in rows:
            table.reversers[rows[key]] = names
    further = findings.take([row for row, key in enumerate(findings.patterns()) if key not in rows])
    if mined.cut and len(mined) < MOST_ROWS:
        further = further.take([])  # The user's --top is a promise about the table's length.
    implied = wanted.min_lift == 1 and wanted.significant and not wanted.by_risk
    more = {
        f"a confidence of {threshold(wanted.confidence)} or more": wanted.confidence,
        f"a lift of {wanted.min_lift or 0:g} or more": wanted.min_lift and not implied,
        f"a {'risk ratio' if wanted.by_risk else 'lift'} beyond chance": wanted.significant,
    }
    terms = [*terms, *(text for text, applies in more.items() if applies)]
    scope = f"{counted(len(mined) + mined.cut, 'rule')} with {listed(terms)}."
    if wanted.prune:
        scope += " Left out are those that add nothing to a simpler rule, or only restate one."
    if len(further):
        scope += f" The table also ends with {len(further)} of the findings above."
    return replace(table.joined(further), scope=scope, cut=_cut(mined, table))


def _cut(mined: MinedRules, table: PageTable) -> str:
    if not mined.cut:
        return ""
    order, last = mined.wanted.sort_by, table.figures[mined.wanted.sort_by][-1]
    others = listed([name for name in MEASURES if name != order], "or")
    return (
        f"{mined.cut:,} of these {len(mined) + mined.cut:,} rules are cut: the page holds the "
        f"first {len(mined):,} by {order}, down to "
        f"{f'{last:.2f}' if order == 'lift' else percent(last)}. Sorting by {others} shows the "
        "highest of those here, not of all, and a search can miss a rule that exists."
    )
