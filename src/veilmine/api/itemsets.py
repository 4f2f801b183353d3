"""`frequent_itemsets` and `association_rules`, and the keywords that they share."""

from collections.abc import Sequence
from typing import Annotated, Any, TypedDict, Unpack

from veilmine.checks import keywords
from veilmine.density.query.evidence import Statements
from veilmine.density.settings import ModelKeywords
from veilmine.errors import InputError
from veilmine.itemsets.confirmation.confirmed import ConfirmedItemsets
from veilmine.itemsets.frequent import hint_if_empty, itemsets_of
from veilmine.itemsets.request import Kind, Method, Order, RuleRequest, take_options, take_request
from veilmine.itemsets.results.patterns import Itemsets, Rules
from veilmine.itemsets.rules.association import rules_of_itemsets, rules_of_source
from veilmine.itemsets.source import open_source
from veilmine.itemsets.thresholds import find_itemsets


class _SearchKeywords(TypedDict, total=False):
    min_support: Annotated[float | None, None, "The least share of the rows; by default, chosen."]
    min_count: Annotated[int | None, None, "The same threshold as a number of rows."]
    max_len: Annotated[int | None, None, "The most items in an itemset."]
    with_items: Annotated[Sequence[str], (), "Items to require; a column means any of its values."]
    kind: Annotated[Kind, "all", "Which of the frequent itemsets."]
    given: Annotated[Statements, (), "Evidence, as in `Model.query`: only the matching rows count."]
    ranges: Annotated[bool, False, "Also use runs of adjacent bins or small counts as items."]
    method: Annotated[
        Method | None,
        None,
        '"ison" and "poet" mine a model; the others count, exactly. By default data is counted, '
        "if its distinct rows fit the buffer and no option needs a model.",
    ]
    window: Annotated[int | None, None, 'For "moment", the number of latest rows: 10,000.']
    draws: Annotated[int | None, None, 'For "poet", the number of candidates: 100,000.']
    intervals: Annotated[bool, False, "Add 95% intervals, and to rules `significant`."]
    tolerance: Annotated[
        float | None,
        None,
        'Supports (for "closed") or confidences (for pruning) within this share count as equal: '
        "0.01 on a model, and 0 for exact counts.",
    ]


class _RuleKeywords(TypedDict, total=False):
    min_confidence: Annotated[float | None, None, "0.8 if no `min_lift`; less for a rare `target`."]
    min_lift: Annotated[float | None, None, "The least lift; 1 is independence."]
    target: Annotated[str | None, None, "Only rules that predict this item, or this column."]
    prune: Annotated[bool, False, "Drop a rule if a more general one is as confident."]
    significant: Annotated[bool, False, "Only rules whose lift is above 1 beyond chance."]
    top: Annotated[int | None, None, "Only this many rules, the first by `sort_by`."]
    sort_by: Annotated[Order, "lift", "The measure that orders the rules, highest first."]


class ItemsetKeywords(_SearchKeywords, ModelKeywords):
    """The keywords that choose itemsets, and those that read data and learn a model of it."""


class RuleKeywords(_RuleKeywords, ItemsetKeywords):
    """The keywords that choose rules, and those of their itemsets."""


@keywords
def frequent_itemsets(
    source: Any,
    *,
    top: int | None = None,
    target: str | None = None,
    **options: Unpack[ItemsetKeywords],
) -> Itemsets:
    """Find the sets of items that many rows share.

    Args:
        source: A model, the path of one, or data. Data is counted, or learned: see `method`.
        top: Only this many, the most frequent or, with `target`, the most correlated.
        target: A column or an item to rank the itemsets against, by chi-square.
    """
    rest = dict(options, top=top, target=target)
    request = take_request(rest)
    request.check_correlation()
    found = find_itemsets(open_source(source, request, rest), request)
    hint_if_empty(found)
    return itemsets_of(found)


@keywords
def association_rules(source: Any, **options: Unpack[RuleKeywords]) -> Rules:
    """Find rules `antecedents -> consequents` whose two sides together are a frequent itemset.

    Args:
        source: What `frequent_itemsets` takes, or what it returned.
    """
    rest = dict(options)
    wanted, request = take_options(RuleRequest, rest), take_request(rest)
    if isinstance(source, ConfirmedItemsets):
        raise InputError("Confirmed itemsets give no rules. Mine the rules, and confirm those.")
    if isinstance(source, Itemsets):
        return rules_of_itemsets(source, request, wanted, rest)
    is_frame = hasattr(source, "columns") and hasattr(source, "shape")
    if is_frame and {"support", "itemsets"} <= set(map(str, source.columns)):
        raise InputError(
            "This frame lists itemsets. Pass what frequent_itemsets() returned, before "
            "to_pandas() or to_polars(), or pass the data."
        )
    return rules_of_source(open_source(source, request, rest), request, wanted)
