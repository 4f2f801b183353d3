"""The equivalence classes of a t-close release: merging leaves, and the trees that hold them.

The first sensitive tree sorts rows into leaves by the other columns alone. Each later one repeats
it, and below each leaf tests nothing but the sensitive columns before it. Every chain ends in them.
"""

from collections.abc import Sequence

import numpy as np

from veilmine._runtime.arrays import Floats, Ints
from veilmine.density.density import Density
from veilmine.density.trees import LEAF, Chain, Tree
from veilmine.privacy.closeness.distance import Distance

_Node = tuple[int, int, "_Node", "_Node"] | Floats
"""A test of (column, value) with its two sides, or the counts of a leaf."""


def group_leaves(counts: Floats, distance: Distance, limit: float) -> Ints:
    """A group number for each leaf, such that no group is further than `limit`.

    The furthest group joins the one, anywhere in the tree, that removes most excess distance for
    the least change to the counts. All leaves together are at distance 0, so this ends.
    """
    groups, sums = np.arange(len(counts)), counts.copy()
    alive = np.ones(len(counts), np.bool_)
    weights, shares = sums.sum(axis=1), _shares(sums)
    beyond = np.maximum(distance(shares) - limit, 0)
    while beyond.any() and alive.sum() > 1:
        worst = int(np.argmax(beyond))
        alive[worst] = False
        others = np.flatnonzero(alive)
        own, size, sizes = sums[worst], weights[worst], weights[others]
        joined = (sums.take(others, axis=0) + own) / (size + sizes)[:, None]
        after = np.maximum(distance(joined) - limit, 0)
        relief = size * beyond[worst] + sizes * beyond[others] - (size + sizes) * after
        gaps = shares.take(others, axis=0) - shares[worst]
        change = size * sizes / (size + sizes) * np.einsum("ij,ij->i", gaps, gaps)
        best = int(np.argmax(relief / (change + 1e-12)))
        partner = others[best]
        sums[partner] += own
        weights[partner], shares[partner] = size + sizes[best], joined[best]
        beyond[partner], beyond[worst] = after[best], 0
        groups[groups == worst] = partner
    numbers: Ints = np.unique(groups, return_inverse=True)[1]
    return numbers


def _shares(counts: Floats) -> Floats:
    shares: Floats = counts / counts.sum(axis=1, keepdims=True)
    return shares


def sensitive_trees(tree: Tree, groups: Ints, shares: Floats, targets: Sequence[int]) -> Chain:
    """Trees that give each leaf of `tree` the `shares[group]`, which have an axis for each target.

    Splits within one group are dropped: they would hint at differences that merging has hidden.
    """
    sizes, group_of = tree.node_counts().sum(axis=1), np.full(len(tree.column), -1)
    for node in reversed(range(len(tree.column))):
        below = tree.child[node]
        if tree.column[node] == LEAF:
            group_of[node] = groups[below]
        elif group_of[below] == group_of[below + 1]:
            group_of[node] = group_of[below]

    def build(step: int) -> Tree:
        later = tuple(range(step + 2, shares.ndim))
        tables, nodes = shares.sum(axis=later), dict[int, _Node]()
        for node in reversed(range(len(tree.column))):
            below = int(tree.child[node])
            if group_of[node] >= 0:
                nodes[node] = _by_value(tables[group_of[node]] * sizes[node], targets[:step])
            else:
                test = int(tree.column[node]), int(tree.value[node])
                nodes[node] = (*test, nodes[below], nodes[below + 1])
        return _flatten_tree(targets[step], nodes[0])

    return tuple(build(step) for step in range(len(targets)))


def _by_value(counts: Floats, earlier: Sequence[int]) -> _Node:
    """A ladder of tests that takes each value of the earlier columns to its own counts."""
    if not earlier:
        return counts
    *tested, last = [code for code in range(len(counts)) if counts[code].any()]
    node = _by_value(counts[last], earlier[1:])
    for code in reversed(tested):
        node = (earlier[0], code, _by_value(counts[code], earlier[1:]), node)
    return node


def _flatten_tree(target: int, root: _Node) -> Tree:
    queue, nodes, leaves = [root], [], list[Floats]()
    for node in queue:
        if isinstance(node, tuple):
            nodes.append((node[0], node[1], len(queue)))
            queue += node[2:]
        else:
            nodes.append((LEAF, 0, len(leaves)))
            leaves.append(node)
    column, value, child = np.ascontiguousarray(np.array(nodes, np.int32).T)
    return Tree(target, column, value, child, np.array(leaves))


def shared_ending(density: Density, sensitive: Sequence[int]) -> Chain | None:
    """The sensitive trees, if the density has the form above; nothing but its trees is trusted."""
    ending = density.chains[0][-len(sensitive) :]
    if {tree.target for tree in ending} != set(sensitive):
        return None
    for chain in density.chains[1:]:
        if not all(map(_same, chain[-len(sensitive) :], ending)):
            return None
    return ending if all(_refines(tree, ending[0], sensitive) for tree in ending[1:]) else None


def _same(one: Tree, other: Tree) -> bool:
    fields = ("target", "column", "value", "child", "counts")
    return all(np.array_equal(getattr(one, name), getattr(other, name)) for name in fields)


def _refines(tree: Tree, first: Tree, sensitive: Sequence[int]) -> bool:
    repeated, pairs = 0, [(0, 0)]
    for own, theirs in pairs:
        if first.column[theirs] != LEAF:
            if (tree.column[own], tree.value[own]) != (first.column[theirs], first.value[theirs]):
                return False
            repeated += 1
            pairs += [(tree.child[own] + side, first.child[theirs] + side) for side in (0, 1)]
    return repeated == int(np.isin(tree.column, [LEAF, *sensitive], invert=True).sum())


def leaf_paths(tree: Tree) -> list[list[tuple[int, int, bool]]]:
    """For each leaf, the (column, code, equal) tests that lead to it."""
    paths: dict[int, list[tuple[int, int, bool]]] = {0: []}
    leaves = {}
    for node, (column, value, child) in enumerate(
        zip(tree.column.tolist(), tree.value.tolist(), tree.child.tolist(), strict=True)
    ):
        path = paths.pop(node)
        if column == LEAF:
            leaves[child] = path
        else:
            paths[child] = [*path, (column, value, True)]
            paths[child + 1] = [*path, (column, value, False)]
    return [leaves[leaf] for leaf in range(len(leaves))]
