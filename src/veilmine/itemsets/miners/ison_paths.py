"""The root-to-leaf paths of a density's trees, as itemsets: where ISON starts."""

import numpy as np

from veilmine._runtime.compiled import kernel
from veilmine.data.collapse import collapse
from veilmine.data.domain import EMPTY, PRESENT
from veilmine.density.density import Density
from veilmine.io.arrow import Indexes, Ints, starts_of
from veilmine.itemsets.items import Items
from veilmine.itemsets.sets import PAD, Sets, empty_sets, runs, tidy

_MOST_PATHS = 1 << 16


def path_itemsets(density: Density, items: Items) -> Sets:
    """For each path, the values that it tests equal, with each value of its tree's own column.

    Values that are not among `items` are left out, since no frequent itemset holds them.
    """
    domain, trees = density.domain, [tree for chain in density.chains for tree in chain]
    plain = np.flatnonzero(items.lows == items.highs)
    item_of = np.full(domain.starts[-1] + 1, PAD, np.int64)
    item_of[domain.starts[items.columns[plain]] + items.lows[plain]] = plain

    roots = starts_of([len(tree.column) for tree in trees])
    owner = np.repeat(np.arange(len(trees)), np.diff(roots))
    column = np.concatenate([tree.column for tree in trees])
    value = np.concatenate([tree.value for tree in trees]).astype(np.int64)
    equal = np.concatenate([tree.child for tree in trees]) + roots[owner]
    other = equal + 1
    if domain.baskets:  # "Not absent" is an equality test too.
        equal, other = equal + (value == EMPTY), other - (value == EMPTY)
        value[:] = PRESENT
    tested = item_of[np.where(column >= 0, domain.starts[column] + value, -1)]
    above = np.full(len(column) + 1, -1, np.int64)
    _link(column, tested, equal, other, above)

    leaves = np.flatnonzero(column < 0)
    _, first = np.unique(above[leaves] * len(trees) + owner[leaves], return_index=True)
    leaves = leaves[first[:_MOST_PATHS]]
    by_column = plain[np.argsort(items.columns[plain], kind="stable")]
    bounds = np.searchsorted(items.columns[by_column], np.arange(len(domain) + 1))
    targets = np.array([tree.target for tree in trees])[owner[leaves]]
    fits = np.cumsum(bounds[targets + 1] - bounds[targets]) <= _MOST_PATHS
    path, own = runs(bounds[targets[fits]], bounds[targets[fits] + 1])
    if not len(path):
        return empty_sets(0)
    steps, node, tested = [by_column[own]], above[leaves[path]], np.append(tested, PAD)
    while node.max() >= 0:
        steps.append(tested[node])
        node = above[node]
    sets = tidy(np.column_stack(steps).astype(np.int32))
    first_seen, _ = collapse(list(sets.T + 1), [len(items) + 1] * sets.shape[1], np.ones_like(path))
    return sets[first_seen]


@kernel
def _link(column: Indexes, tested: Ints, equal: Ints, other: Ints, above: Ints) -> None:
    """`above[node]` becomes the nearest ancestor whose test added an item to the path."""
    for node in range(len(column)):
        if column[node] >= 0:
            above[equal[node]] = node if tested[node] >= 0 else above[node]
            above[other[node]] = above[node]
