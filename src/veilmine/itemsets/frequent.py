"""Turning mined itemsets into the `Itemsets` result: order, correlations, and why it is empty."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilmine.errors import warn
from veilmine.itemsets.miners.correlated import Classes
from veilmine.itemsets.outcome import outcome_of
from veilmine.itemsets.results.patterns import Itemsets
from veilmine.itemsets.results.result import Origin
from veilmine.itemsets.sets import dictionary_order, lengths_of
from veilmine.itemsets.statistics.figures import IndexedRows, among_all_rows
from veilmine.itemsets.thresholds import MinedItemsets


def itemsets_of(found: MinedItemsets) -> Itemsets:
    """The result of a search, in order and cut to length."""
    miner, request = found.miner, found.miner.request
    scores = {} if miner.classes is None else _correlations(found, miner.classes)
    first = [-scores["chi_square"].round(6)] if scores else []
    order = dictionary_order(found.sets, *first, -found.counts, lengths_of(found.sets))
    order = order[: request.top]
    complete = request.kind == "all" and request.method != "poet" and not len(miner.items.wider)
    complete &= not request.with_items and request.target is None
    origin, sets, counts = origin_of(found), found.sets.take(order, axis=0), found.counts[order]
    bounds = {}
    if request.intervals and origin.people:
        rows = IndexedRows(miner.source, miner.items, sets)
        figures = replace(origin.figures(sets, counts), rows=rows)
        bounds = figures.bounds(among_all_rows(np.arange(len(sets))), ("support",))
    scores = {name: values[order] for name, values in scores.items()}
    count = None if complete else miner.index.count
    return Itemsets(origin, sets, counts, scores, count, miner.source, bounds)


def origin_of(found: MinedItemsets) -> Origin:
    miner, source = found.miner, found.miner.source
    return Origin(
        request=miner.request,
        items=miner.items,
        domain=source.domain,
        size=source.size,
        total=source.total,
        min_support=float(found.support),
        privacy=source.privacy,
        accuracy=source.accuracy,
        weighted=source.weighted,
        people=source.people and (source.people.column, len(np.unique(source.people.numbers))),
        empty_outcomes=source.empty_outcomes,
    )


def _correlations(found: MinedItemsets, classes: Classes) -> dict[str, NDArray[Any]]:
    """Chi-square, and the class that each itemset favours most."""
    miner, order = found.miner, dictionary_order(found.sets)
    split = np.empty((len(order), len(classes.sizes)), np.int64)
    split[order] = classes.split(found.sets[order], found.counts[order])
    names = [miner.items.names[item] for item in miner.targets]
    names.append(f"not {names[0]}" if len(names) == 1 else "none of them")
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
        warn(why_no_itemset(found))


def why_no_itemset(found: MinedItemsets) -> str:
    return f"No itemset reaches a support of {found.support:.4g}. {_why(found)}"


def _why(found: MinedItemsets) -> str:
    source = found.miner.source
    if (target := found.miner.request.target) is not None:
        share = outcome_of(source, target).share
        if share < found.support and found.miner.for_rules:
            return f"`--target {target}` is in only {share:.3g} of the rows; lower `--min-support`."
    weights = source.item_weights
    for place in np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)].tolist():
        column = int(np.searchsorted(source.domain.starts, place, side="right")) - 1
        code = place - int(source.domain.starts[column])
        if not source.offers((column, code, code)):
            continue
        if weights[place] >= found.miner.min_count(found.support):
            return "Some items do, so lower `--min-support` or loosen the other constraints."
        return (
            f"The highest support is {weights[place] / source.total:.4g}, of "
            f"{source.domain.item(column, code)!r}; lower `--min-support`."
        )
    return "The rows hold no items."
