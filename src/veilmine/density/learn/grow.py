"""Growing chains of trees from a count source, one level of a tree at a time."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from veilmine._runtime.arrays import Floats, Indexes, Ints
from veilmine.data.domain import Domain
from veilmine.density.density import Density
from veilmine.density.learn.count_source import CountSource, Question, TreePlan
from veilmine.density.learn.levels import choose_splits, entropy_terms
from veilmine.density.learn.plan import basket_orders, chain_orders, tree_plans
from veilmine.density.learn.split import SplitRule, rule_for
from veilmine.density.settings import Settings
from veilmine.density.trees import LEAF, Tree

# Memory bounds for one tree: the histograms of a level, and the counts of its leaves.
MAX_LEVEL_CELLS = 1 << 23
MAX_LEAF_CELLS = 1 << 19
# And for the leaves of a whole chain, which its trees share equally.
MAX_CHAIN_CELLS = 1 << 21


def grow(
    domain: Domain,
    source: CountSource,
    settings: Settings,
    *,
    rule: SplitRule | None = None,
    orders: Sequence[Sequence[int]] | None = None,
    rows: float | None = None,
    evidence: float | None = None,
    only: int | None = None,
    kept: Mapping[tuple[int, int], Tree] | None = None,
) -> Density:
    """Equally weighted chains. The settings decide the `rule` and the `orders`, unless given.

    The counts stand for `rows` rows (by default one each), and splits are judged as if on
    `evidence` independent ones (by default `rows`). `only` names the one chain to grow.
    Trees that are `kept`, by chain and target, are taken as they are.
    """
    totals = source.totals()
    total = int(totals[: domain.sizes[0]].sum())
    rows = float(total) if rows is None else rows
    rule = rule or rule_for(settings, domain)
    if orders is None and domain.baskets:
        supports = totals[1::2].astype(np.float64) * (rows / total)
        orders = basket_orders(supports, settings.chains, settings.seed)
    orders = orders or chain_orders(domain, settings.chains, settings.seed)
    orders = orders if only is None else [orders[only]]
    limits = rule.limits(total / (evidence or rows), total)
    plans = tree_plans(domain, source, totals, orders)
    cells = min(MAX_LEAF_CELLS, MAX_CHAIN_CELLS // len(domain))
    trees = dict(kept or {})
    growers = {
        (at, plan.target.column): _Grower(plan, limits, rule, cells)
        for at, chain in enumerate(plans)
        for plan in chain
        if (at, plan.target.column) not in trees
    }
    # The largest trees go first, so that no core is left with one at the end.
    source.answer(sorted(growers.values(), key=lambda grower: -len(grower.plan.predictors)))
    trees |= {key: grower.tree(rows / total) for key, grower in growers.items()}
    return Density(
        domain,
        tuple(tuple(trees[at, target] for target in order) for at, order in enumerate(orders)),
        np.full(len(orders), 1 / len(orders)),
        rows,
        shrinkage=0.0 if rule.hoeffding else rule.shrinkage,
        pseudocount=float(rule.hoeffding),
    )


def grow_last(domain: Domain, source: CountSource, rule: SplitRule, rows: float) -> Tree:
    """One tree that predicts the last column from the others, from counts that stand for `rows`."""
    totals = source.totals()
    total = int(totals[: domain.sizes[0]].sum())
    plan = tree_plans(domain, source, totals, [range(len(domain))])[0][-1]
    grower = _Grower(plan, rule.limits(total / rows, total), rule, MAX_LEAF_CELLS)
    source.answer([grower])
    return grower.tree(rows / total)


class _Grower:
    """One tree, which asks for the histograms of a level and then splits its nodes."""

    def __init__(self, plan: TreePlan, limits: Floats, rule: SplitRule, cells: int) -> None:
        self.plan = plan
        self.limits = limits
        self.max_leaves = min(rule.max_leaves, max(cells // plan.target_size, 1))
        self._levels: list[Indexes] = []
        self._leaves = 1
        self._parents = np.empty((0, *plan.histogram_shape), np.int64)
        self._counts = np.empty((0, plan.target_size), np.int64)
        self.question: Question | None = (
            Question("root", (1, *plan.histogram_shape)) if plan.predictors else self._last()
        )

    def receive(self, counts: Ints) -> None:
        assert self.question is not None
        if self.question.kind == "leaves":
            self._counts, self.question = counts, None
            return
        splits = self._split(counts)
        self._levels.append(splits)
        self._leaves += len(splits)
        shape = (len(splits), *self.plan.histogram_shape)
        self.question = Question("splits", shape, splits) if len(splits) else self._last()

    def complete(self, splits: Indexes, counts: Ints) -> None:
        self._levels, self._leaves = [splits], len(counts)
        self._counts, self.question = counts, None

    def tree(self, scale: float) -> Tree:
        splits = np.concatenate([np.empty((0, 4), np.int32), *self._levels])
        nodes, predictors = splits[:, 0], self.plan.predictors
        column = np.full(2 * self._leaves - 1, LEAF, np.int32)
        value, child = np.zeros((2, len(column)), np.int32)
        column[nodes] = self.plan.columns[splits[:, 1]]
        value[nodes] = [predictors[at].codes[slot] for at, slot in splits[:, 1:3].tolist()]
        child[nodes] = np.arange(1, len(column), 2)
        child[column == LEAF] = np.arange(self._leaves)
        counts = self._counts.astype(np.float64) * scale
        return Tree(self.plan.target.column, column, value, child, counts)

    @cached_property
    def _testable(self) -> Ints:
        return np.array([len(slots.codes) for slots in self.plan.predictors], np.int64)

    def _last(self) -> Question:
        return Question("leaves", (self._leaves, self.plan.target_size))

    def _split(self, counts: Ints) -> Indexes:
        new = max(2 * len(self._parents), 1)
        sides = self._levels[-1][:, 3].copy() if self._levels else np.empty(0, np.int32)
        kept = np.empty((new, *self.plan.histogram_shape), np.int64)
        splits, gains = np.empty((new, 4), np.int32), np.empty(new)
        found = choose_splits(
            counts,
            self._parents,
            sides,
            2 * self._leaves - 1 - new,
            self.plan.starts,
            self._testable,
            self.limits,
            entropy_terms(),
            np.empty(len(self.plan.target), np.int64),
            kept,
            splits,
            gains,
        )
        room = min(self.max_leaves - self._leaves, MAX_LEVEL_CELLS // kept[0].size)
        best = (
            slice(found)
            if found <= room
            else np.sort(np.argsort(-gains[:found], stable=True)[:room])
        )
        splits = splits[best]
        # A view would keep the last level's histograms alive for as long as the grower.
        self._parents = kept[best] if len(splits) else kept[:0].copy()
        return splits
