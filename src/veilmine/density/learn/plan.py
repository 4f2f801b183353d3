"""The column order of each classifier chain, and the candidate predictors of each tree."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Annotated

import numpy as np
from msgspec import Meta

from veilmine._runtime.arrays import Floats, Ints
from veilmine.data.domain import Domain
from veilmine.density.learn.split import MAX_PREDICTORS, MAX_SLOTS

MAX_FEATURES = 2048
LEAST_PREDICTORS = 16
FAINT = 1e-4
"""In nats a basket. An item that tells less is a predictor only among the `LEAST_PREDICTORS`.

Such items are mostly common ones, which take the longest to count.
"""
MANY_BASKETS = 20_000
"""Fewer baskets are soon counted, and keep their faint predictors."""

Index = Annotated[int, Meta(ge=0, le=2**31 - 1)]
Pairs = Callable[[Ints], Ints]
"""`pair_counts` of all the rows, given the features."""


@dataclass(frozen=True, eq=False)
class Slots:
    """The codes of a column that splits tell apart. With `rest`, one more slot takes all others."""

    column: Index
    codes: Annotated[tuple[Index, ...], Meta(min_length=1, max_length=MAX_SLOTS)]
    rest: bool

    def __len__(self) -> int:
        return len(self.codes) + self.rest


@dataclass(frozen=True, eq=False)
class TreePlan:
    """What one tree predicts, and from which columns it may."""

    target: Slots
    target_size: int
    predictors: Annotated[tuple[Slots, ...], Meta(max_length=MAX_PREDICTORS)]

    @cached_property
    def starts(self) -> Ints:
        """Where each predictor's slots begin in a histogram."""
        return np.array([0, *accumulate(len(each.codes) + each.rest for each in self.predictors)])

    @cached_property
    def columns(self) -> Ints:
        """Those of the predictors, and last the target's."""
        return np.array([each.column for each in (*self.predictors, self.target)])

    @cached_property
    def histogram_shape(self) -> tuple[int, int]:
        """A row for every slot of every predictor, and a column for every slot of the target."""
        return int(self.starts[-1]), len(self.target)

    def answer_shape(self, splits: int, *, leaves: int, fresh: bool = False) -> tuple[int, ...]:
        """The shape of what `TreeCounter.count` gives: histograms, or the counts of the leaves."""
        histograms = splits or int(fresh and bool(self.predictors))
        return (histograms, *self.histogram_shape) if histograms else (leaves, self.target_size)

    def fits(self, sizes: Sequence[int]) -> bool:
        """Whether a plan from elsewhere names only columns and codes of these sizes, each once."""
        every = *self.predictors, self.target
        known = all(own.column < len(sizes) and max(own.codes) < sizes[own.column] for own in every)
        distinct = len({own.column for own in every}) == len(every)
        return known and distinct and self.target_size == sizes[self.target.column]


def chain_orders(domain: Domain, chains: int, seed: int) -> list[list[int]]:
    """Random orders, each followed by its reverse.

    A column's place follows from its name, so orders survive columns that come, go or move.
    """

    def shuffled(pair: int) -> list[int]:
        keys = [hashlib.sha256(f"{seed}/{pair}/{name}".encode()).digest() for name in domain.names]
        return sorted(range(len(keys)), key=keys.__getitem__)

    return [shuffled(chain // 2)[:: -1 if chain % 2 else 1] for chain in range(chains)]


def basket_orders(supports: Floats, chains: int, seed: int) -> list[list[int]]:
    """Orders from common items to rare ones, each a little different.

    Only common items are in enough baskets to split on, so they should come first.
    """
    jitter = np.random.default_rng([seed, 6]).normal(0, 0.3, (chains, len(supports)))
    orders: list[list[int]] = np.argsort(jitter - np.log1p(supports), stable=True).tolist()
    return orders


def tree_plans(
    domain: Domain, pairs: Pairs, totals: Ints, orders: Sequence[Sequence[int]]
) -> list[list[TreePlan]]:
    """For each order, a plan for every column. In wide data a tree gets its closest columns."""
    slots = [_slots(at, counts) for at, counts in enumerate(np.split(totals, domain.starts[1:-1]))]
    varying = np.array([len(each) > 1 for each in slots])
    wide = varying.sum() > MAX_PREDICTORS + 1
    closeness = _dependence(domain, pairs, totals, slots) if wide else np.zeros((0, 0))
    closest = np.argsort(-closeness, stable=True)
    rows = float(totals[: domain.sizes[0]].sum())
    faint = 2 * FAINT * rows if domain.baskets and rows >= MANY_BASKETS else -np.inf

    def plans(order: Ints) -> Iterator[TreePlan]:
        steps = np.full(len(domain), len(order))
        steps[order] = np.where(varying[order], np.arange(len(order)), len(order))
        for step, target in enumerate(order.tolist()):
            earlier = steps[closest[target] if wide else order]
            chosen = earlier[(earlier < step) & varying[target]][:MAX_PREDICTORS]
            if wide:
                clear = np.count_nonzero(closeness[target, order[chosen]] > faint)
                chosen = np.sort(chosen[: max(clear, LEAST_PREDICTORS)])
            predictors = tuple(map(slots.__getitem__, order[chosen].tolist()))
            yield TreePlan(slots[target], domain.sizes[target], predictors)

    return [list(plans(np.array(order))) for order in orders]


def _slots(column: int, counts: Ints) -> Slots:
    """A slot for each of the commonest codes, the commonest last."""
    seen = np.count_nonzero(counts)
    codes = np.argsort(-counts, stable=True)[: min(seen, MAX_SLOTS)]
    # Of two slots that cut a node alike the first is chosen, and the rarer value says more.
    return Slots(column, tuple(codes[::-1].tolist()), rest=bool(seen > MAX_SLOTS))


def _dependence(domain: Domain, pairs: Pairs, totals: Ints, slots: list[Slots]) -> Floats:
    """For each pair of columns, the strongest G statistics between their common values."""
    most = max(MAX_FEATURES // len(domain), 1)
    features = np.sort(
        [domain.starts[each.column] + code for each in slots for code in each.codes[-1 - most : -1]]
    )
    both = pairs(features).astype(np.float64)
    own, total = both.diagonal().copy(), float(totals[: domain.sizes[0]].sum())

    def term(counts: Floats) -> Floats:
        return counts * np.log(np.maximum(counts, 1))

    margins = term(own) + term(total - own)
    cells = term(both) + term(own - both) + term(own[:, None] - both)
    cells += term(total - own - own[:, None] + both)
    statistic = 2 * (cells - margins - margins[:, None] + total * np.log(total))
    # Independent values score 1 on average; taking that off is fair to columns of few values.
    columns, firsts = np.unique(np.searchsorted(domain.starts, features, "right") - 1, True)
    closeness = np.zeros((len(domain), len(domain)))
    summed = np.add.reduceat(np.add.reduceat(statistic - 1, firsts, axis=0), firsts, axis=1)
    closeness[np.ix_(columns, columns)] = summed
    return closeness
