"""Column summaries of a density, and the strength of dependence between its columns."""

from typing import Any

import numpy as np

from veilmine._runtime.arrays import Floats
from veilmine.density.density import Density
from veilmine.density.trees import LEAF, Tree


def describe_columns(density: Density) -> list[dict[str, Any]]:
    """For each column its kind, the share of each value, and the columns that predict it."""
    strengths = dependence(density)
    described = []
    for at, (column, totals) in enumerate(zip(density.domain.columns, density.totals, strict=True)):
        shares = (totals / totals.sum()).tolist()
        closest = [other for other in np.argsort(-strengths[at])[:5] if strengths[at, other] > 1e-4]
        kind = "item" if density.domain.baskets else "numeric" if column.bins else "category"
        described.append(
            {
                "name": column.name,
                "kind": kind,
                "empty": shares[0],
                "values": dict(zip(column.labels, shares[1:], strict=True)),
                "depends_on": {density.domain.names[o]: float(strengths[at, o]) for o in closest},
            }
        )
    return described


def dependence(density: Density) -> Floats:
    """For each pair of columns, the nats a row that splits on one gain in predicting the other."""
    gains = np.zeros((len(density.domain), len(density.domain)))
    for chain, weight in zip(density.chains, density.weights, strict=True):
        for tree in chain:
            inner = np.flatnonzero(tree.column != LEAF)
            loss = _node_losses(tree)
            gained = loss[inner] - loss[tree.child[inner]] - loss[tree.child[inner] + 1]
            np.add.at(gains[tree.target], tree.column[inner], weight * gained)
    symmetric: Floats = np.maximum(gains + gains.T, 0)
    return symmetric


def _node_losses(tree: Tree) -> Floats:
    """Each node's entropy, times its share of the rows."""
    shares = tree.node_counts() / tree.counts.sum()
    within = shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
    losses: Floats = -(shares * np.log(np.maximum(within, 1e-300))).sum(axis=1)
    return losses
