"""ISON: itemsets from the paths of a density's trees, merged until nothing new is frequent.

The itemsets found so far form a prefix tree, which is the index for merging: two itemsets are
merged only if they are siblings. No frequent itemset is missed, because each is the union of two
frequent siblings, and those meet in the round after the later of them is found.
"""

import numpy as np

from veilmine._runtime.arrays import Indexes, Ints, starts_of
from veilmine._runtime.compiled import kernel
from veilmine.data.collapse import collapse
from veilmine.data.domain import EMPTY, PRESENT
from veilmine.density.density import Density
from veilmine.itemsets.items import Items
from veilmine.itemsets.miners.search import Search
from veilmine.itemsets.sets import (
    PAD,
    Counted,
    Sets,
    batched_runs,
    empty_sets,
    find,
    group_ends,
    lengths_of,
    runs,
    stack_counted,
    tidy,
)

_MOST_PATHS = 1 << 16

# Round 0 only gives merging a head start, so on a huge model it may leave some paths unread.
_MOST_PATH_SUBSETS = 1 << 18


class _PrefixTree:
    """Node 0 is the empty itemset. A node's key is its parent's number and its last item."""

    def __init__(self, search: Search) -> None:
        self.search, self.width = search, len(search.extents)
        self.sets, self.counts = empty_sets(1), np.zeros(1, np.int64)
        self.keys, self.lengths = np.full(1, -1), np.zeros(1, np.int64)
        self._found: list[tuple[Counted, Ints]] = []

    def __len__(self) -> int:
        return len(self.keys)

    def offer(self, keys: Ints) -> None:
        """Count candidates; the frequent ones become nodes at the next `grow`."""
        parents, items = np.divmod(keys, self.width)
        lengths = self.lengths[parents]
        longest = int(lengths.max(initial=0))
        sets = np.full((len(keys), longest + 1), PAD, np.int32)
        sets[:, :longest] = self.sets[parents, :longest]
        sets[np.arange(len(keys)), lengths] = items
        kept, counts = self.search.test(sets)
        self._found.append(((sets[kept], counts), keys[kept]))

    def grow(self) -> None:
        found = [counted for counted, _ in self._found]
        self.sets, self.counts = stack_counted([(self.sets, self.counts), *found])
        self.keys = np.concatenate([self.keys, *(keys for _, keys in self._found)])
        self.lengths = np.concatenate([self.lengths, *(lengths_of(sets) for sets, _ in found)])
        self._found = []


def ison(search: Search, paths: Sets) -> Counted:
    """Every frequent itemset. Each row of `paths` holds the items of a path, in rising order."""
    tree = _PrefixTree(search)
    tried = _round_zero(tree, paths)
    first_new, rounds = 1, 0
    while first_new < len(tree):
        known = len(tree)
        _merge(tree, first_new, tried, all_pairs_known=rounds > 0)
        first_new, rounds = known, rounds + 1
    return tree.sets[1:], tree.counts[1:]


def _round_zero(tree: _PrefixTree, paths: Sets) -> Ints:
    """Add the frequent subsets of the paths, shortest first; return the sorted keys tried."""
    tried = [np.arange(tree.width)]  # Every column has a tree, so every item ends some path.
    tree.offer(tried[0])
    tree.grow()
    items, ends = paths[paths != PAD], np.cumsum(lengths_of(paths))
    # Each subset in play: its node, where its last item is in `items`, and where its path ends.
    nodes, places = find(tree.keys, items), np.arange(len(items))
    ends = np.repeat(ends, lengths_of(paths))
    for _ in range(tree.search.max_len - 1):
        alive = np.flatnonzero((nodes > 0) & (places + 1 < ends))
        alive = alive[np.cumsum((ends - places)[alive]) <= _MOST_PATH_SUBSETS]
        if not len(alive):
            break
        owners, places = runs(places[alive] + 1, ends[alive])
        ends = ends[alive][owners]
        keys, inverse = np.unique(
            nodes[alive][owners] * tree.width + items[places], return_inverse=True
        )
        tried.append(keys)
        tree.offer(keys)
        tree.grow()
        nodes = find(tree.keys, keys)[inverse]  # Until merging starts, keys rise with the nodes.
    return np.concatenate(tried)


def _merge(tree: _PrefixTree, first_new: int, tried: Ints, *, all_pairs_known: bool) -> None:
    """Merge the nodes from `first_new` on with their siblings, leaving out what was `tried`."""
    width = tree.width
    nodes = np.flatnonzero((tree.lengths > 0) & (tree.lengths < tree.search.max_len))
    active = np.zeros(len(tree), np.bool_)
    active[tree.keys[first_new:] // width] = True
    nodes = nodes[active[tree.keys[nodes] // width]]
    nodes = nodes[np.argsort(tree.keys[nodes], kind="stable")]
    parents, lasts = np.divmod(tree.keys[nodes], width)
    new = nodes >= first_new
    pairs = tree.sets[tree.lengths == 2].astype(np.int64)
    pair_keys = np.sort(pairs[:, 0] * width + pairs[:, 1]) if len(pairs) else np.empty(0, np.int64)
    for left, right in batched_runs(np.arange(1, len(nodes) + 1), group_ends(parents)):
        wanted = (new[left] | new[right]) & tree.search.apart(lasts[left], lasts[right])
        left, right = left[wanted], right[wanted]
        keys = nodes[left] * width + lasts[right]
        if all_pairs_known:
            keys = keys[find(pair_keys, lasts[left] * width + lasts[right]) >= 0]
        tree.offer(keys[find(tried, keys) < 0])
    tree.grow()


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
