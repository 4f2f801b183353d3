"""Growing chains of trees from counts, which may be of rows in hand or at sites."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from veilmine._runtime.arrays import Ints
from veilmine.data.domain import Domain
from veilmine.density.density import Density
from veilmine.density.learn.grower import MAX_LEAF_CELLS, Grower
from veilmine.density.learn.plan import basket_orders, chain_orders, tree_plans
from veilmine.density.learn.split import SplitRule, rule_for
from veilmine.density.settings import Settings
from veilmine.density.trees import Tree

MAX_CHAIN_CELLS = 1 << 21
"""In the leaves of a whole chain, which its trees share equally."""


class CountSource(Protocol):
    """The rows that trees grow on: those in hand, or those of all sites."""

    def totals(self) -> Ints:
        """The weight of every code, column after column."""

    def pairs(self, features: Ints) -> Ints:
        """As `pair_counts` gives them."""

    def complete(self, growers: Sequence[Grower]) -> None:
        """Count for each tree, in any interleaving, until all are complete."""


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
    plans = tree_plans(domain, source.pairs, totals, orders)
    cells = min(MAX_LEAF_CELLS, MAX_CHAIN_CELLS // len(domain))
    trees = dict(kept or {})
    growers = {
        (at, plan.target.column): Grower(plan, limits, rule.max_leaves, cells)
        for at, chain in enumerate(plans)
        for plan in chain
        if (at, plan.target.column) not in trees
    }
    # The largest trees go first, so that no core is left with one at the end.
    source.complete(sorted(growers.values(), key=lambda grower: -len(grower.plan.predictors)))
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
    plan = tree_plans(domain, source.pairs, totals, [range(len(domain))])[0][-1]
    grower = Grower(plan, rule.limits(total / rows, total), rule.max_leaves, MAX_LEAF_CELLS)
    source.complete([grower])
    return grower.tree(rows / total)
