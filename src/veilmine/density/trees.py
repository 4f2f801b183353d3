"""A tree that predicts one column from others, as flat arrays."""

from dataclasses import dataclass

import numpy as np

from veilmine._runtime.arrays import Floats, Indexes
from veilmine._runtime.compiled import kernel

LEAF = -1


@dataclass(frozen=True, eq=False)
class Tree:
    """A decision tree that predicts one column.

    Node 0 is the root, and children come after their parent.

    A row at node `i` goes on to `child[i]` if its code in `column[i]` equals `value[i]`, and to
    `child[i] + 1` otherwise. Where `column[i]` is `LEAF`, `counts[child[i]]` holds the weight of
    each code of `target`.
    """

    target: int
    column: Indexes
    value: Indexes
    child: Indexes
    counts: Floats

    @classmethod
    def stump(cls, target: int, counts: Floats) -> "Tree":
        """A tree of one leaf."""
        zero = np.zeros(1, np.int32)
        return cls(target, np.full(1, LEAF, np.int32), zero, zero, counts.reshape(1, -1))

    @property
    def predictors(self) -> list[int]:
        """The columns that some node tests."""
        return sorted(set(self.column.tolist()) - {LEAF})

    def node_counts(self) -> Floats:
        """The counts at every node: those of the leaves below it, summed."""
        nodes = np.empty((len(self.column), self.counts.shape[1]))
        _sum_up(self.column, self.child, self.counts, nodes)
        return nodes

    def probabilities(self, shrinkage: float) -> Floats:
        """Each leaf's distribution, after adding `shrinkage` rows distributed as its parent is.

        A leaf without any weight takes its parent's distribution.
        """
        nodes, leaves = self.node_counts(), np.empty(self.counts.shape)
        nodes[0] /= nodes[0].sum()
        _shrink(self.column, self.child, float(shrinkage), nodes, leaves)
        return leaves


Chain = tuple[Tree, ...]
"""One tree for every column; each tests only the targets of the trees before it."""


@kernel
def _sum_up(column: Indexes, child: Indexes, counts: Floats, nodes: Floats) -> None:
    size = counts.shape[1]
    for node in range(len(column) - 1, -1, -1):
        below = child[node]
        for code in range(size):
            if column[node] < 0:
                nodes[node, code] = counts[below, code]
            else:
                nodes[node, code] = nodes[below, code] + nodes[below + 1, code]


@kernel
def _shrink(
    column: Indexes, child: Indexes, shrinkage: float, nodes: Floats, leaves: Floats
) -> None:
    """Turn counts into distributions, from a root that already holds one."""
    size = nodes.shape[1]
    for node in range(len(column)):
        if column[node] < 0:
            for code in range(size):
                leaves[child[node], code] = nodes[node, code]
            continue
        for below in range(child[node], child[node] + 2):
            total = 0.0
            for code in range(size):
                total += nodes[below, code]
            prior = shrinkage if total > 0 else 1.0
            for code in range(size):
                nodes[below, code] = (nodes[below, code] + prior * nodes[node, code]) / (
                    total + prior
                )
