"""`frequent_itemsets`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilmine.density.query.evidence import Statements
from veilmine.errors import warn
from veilmine.itemsets.miners.correlated import Classes
from veilmine.itemsets.request import Request
from veilmine.itemsets.results.patterns import Itemsets, Origin
from veilmine.itemsets.sets import dictionary_order, lengths_of
from veilmine.itemsets.source import open_source
from veilmine.itemsets.thresholds import MinedItemsets, find_itemsets


def frequent_itemsets(
    source: Any,
    *,
    min_support: float | None = None,
    min_count: int | None = None,
    top: int | None = None,
    max_len: int | None = None,
    with_items: Sequence[str] = (),
    kind: str = "all",
    target: str | None = None,
    given: Statements = (),
    ranges: bool = False,
    method: str = "ison",
    window: int | None = None,
    draws: int | None = None,
    tolerance: float | None = None,
    seed: int = 0,
    **options: Any,
) -> Itemsets:
    """Find the sets of items that many rows share.

    Args:
        source: A model, the path of one, or data. From data, "ison" and "poet" first learn a model.
        min_support: The least share of the rows. With no threshold and no `top`, one is chosen.
        min_count: The same threshold as a number of rows.
        top: Only this many, the most frequent or, with `target`, the most correlated.
        max_len: The most items in an itemset.
        with_items: Items that every itemset must hold; a column stands for any of its values.
        kind: "all", "closed" or "maximal".
        target: A column or an item to rank the itemsets against, by chi-square.
        given: Evidence, as in `Model.probability`. Supports are then shares of the matching rows.
        ranges: Also use runs of adjacent bins as items.
        method: "ison" or "poet" on a model; "apriori" or "moment", which are exact, on data.
        window: For Moment, the number of latest rows.
        draws: For POEt, the number of candidates.
        tolerance: Supports within this share count as equal for "closed"; 0.01 on a model.
        seed: For learning and for POEt.
        **options: The reading and learning options of `learn`.
    """
    request = Request(
        min_support=min_support,
        min_count=min_count,
        top=top,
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
    request.check_correlation()
    found = find_itemsets(open_source(source, request, options), request)
    hint_if_empty(found)
    return itemsets_of(found)


def itemsets_of(found: MinedItemsets) -> Itemsets:
    """The result of a search, in order and cut to length."""
    miner, request = found.miner, found.miner.request
    scores = {} if miner.classes is None else _correlations(found, miner.classes)
    first = [-scores["chi_square"].round(6)] if scores else []
    order = dictionary_order(found.sets, *first, -found.counts, lengths_of(found.sets))
    order = order[: request.top]
    complete = request.kind == "all" and request.method != "poet"
    complete &= not request.with_items and request.target is None
    return Itemsets(
        origin_of(found),
        found.sets[order],
        found.counts[order],
        {name: values[order] for name, values in scores.items()},
        None if complete else miner.index.count,
    )


def origin_of(found: MinedItemsets) -> Origin:
    miner, source = found.miner, found.miner.source
    return Origin(
        request=miner.request,
        items=miner.items,
        domain=source.domain,
        size=source.size,
        total=source.total,
        min_support=float(found.support),
        guarantee=source.guarantee,
    )


def _correlations(found: MinedItemsets, classes: Classes) -> dict[str, NDArray[Any]]:
    """Chi-square, and the class that each itemset favours most."""
    miner, order = found.miner, dictionary_order(found.sets)
    split = np.empty((len(order), len(classes.sizes)), np.int64)
    split[order] = classes.split(found.sets[order], found.counts[order])
    names = [miner.items.names[item] for item in miner.targets]
    column = miner.source.domain.names[miner.items.columns[miner.targets[0]]]
    names.append(f"not {names[0]}" if len(names) == 1 else f"{column}=")
    shares = split / found.counts[:, None]
    priors = classes.sizes / miner.source.total
    residuals = (shares - priors) / np.sqrt(np.where(priors > 0, priors, 1))
    favoured = residuals.argmax(axis=1)
    confidence = shares[np.arange(len(split)), favoured]
    return {
        "chi_square": classes.association(split) * miner.source.size,
        "class": np.array(names, object)[favoured],
        "confidence": confidence,
        "lift": confidence / priors[favoured],
    }


def hint_if_empty(found: MinedItemsets) -> None:
    if not len(found.sets):
        warn(f"No itemset reaches a support of {found.support:.4g}. {_why(found)}")


def _why(found: MinedItemsets) -> str:
    source = found.miner.source
    weights = source.item_weights
    for place in np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)].tolist():
        column = int(np.searchsorted(source.domain.starts, place, side="right")) - 1
        code = place - int(source.domain.starts[column])
        if not source.offers((column, code, code)):
            continue
        if weights[place] >= found.miner.min_count(found.support):
            return "Some items do, so lower --min-support or loosen the other constraints."
        return (
            f"The highest support is {weights[place] / source.total:.4g}, of "
            f"{source.domain.item(column, code)!r}; lower --min-support."
        )
    return "The rows hold no items."
