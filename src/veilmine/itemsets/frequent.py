"""Turning mined itemsets into the `Itemsets` result: order, correlations, and why it is empty."""

from functools import partial

import numpy as np

from veilmine.errors import warn
from veilmine.itemsets.miners.correlated import TargetClasses
from veilmine.itemsets.mining import MinedItemsets
from veilmine.itemsets.origin import Origin
from veilmine.itemsets.results.patterns import Itemsets
from veilmine.itemsets.results.tabular import Columns, rows_of
from veilmine.itemsets.sets import dictionary_order, lengths_of
from veilmine.itemsets.statistics.estimates import Estimates
from veilmine.itemsets.statistics.figures import PatternFigures


def itemsets_of(found: MinedItemsets) -> Itemsets:
    """The result of a search, in order and cut to length."""
    miner, request = found.miner, found.miner.request
    scores = {} if miner.classes is None else _correlations(found, miner.classes)
    first = [-scores["chi_square"].round(6)] if scores else []
    order = dictionary_order(found.sets, *first, -found.counts, lengths_of(found.sets))
    order = order[: request.top]
    origin, counts = Origin.of(miner, found.support), found.counts[order]
    columns: Columns = {"items": found.sets.take(order, axis=0), "support": counts / origin.total}
    if request.exact and not request.automatic:
        weighted = miner.source.weighted
        columns["count"] = counts * (weighted.total / origin.total) if weighted else counts
    columns |= rows_of(scores, order)
    if request.intervals:
        columns |= support_intervals(origin, columns, slice(None))
    noun = f"{request.kind} itemset".removeprefix("all ")
    said = origin.lead(len(order), noun), origin.interval_notes()
    unasked = origin.privacy and not request.intervals
    unsaved = partial(support_intervals, origin, columns) if unasked else None
    return Itemsets(
        miner.items.names, columns, origin.facts, origin.privacy, *said, unsaved, {}, origin
    )


def support_intervals(origin: Origin, itemsets: Columns, part: slice) -> Columns:
    """The bounds and marks of some of the itemsets."""
    some = rows_of(itemsets, part)
    figures, entries = PatternFigures(origin, origin.table_of(some)), np.arange(len(some["items"]))
    return figures.columns(Estimates.bounds, entries + 1) | figures.altered(entries + 1)


def _correlations(found: MinedItemsets, classes: TargetClasses) -> Columns:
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
        share = source.outcome_share(target)
        if share < found.support and found.miner.request.for_rules:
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
