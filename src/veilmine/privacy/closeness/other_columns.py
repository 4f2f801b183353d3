"""The chains of a t-close release for the columns that are not sensitive.

They are fitted to rows expanded from the model, with the sensitive columns left out. Every count
in them comes from those rows: none is copied from the model.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from veilmine._runtime.threads import thread_count
from veilmine.data.domain import Domain
from veilmine.data.rows import DenseRows
from veilmine.density.density import Density
from veilmine.density.learn.grow import grow
from veilmine.density.learn.local_counts import LocalCounts
from veilmine.density.learn.split import SplitRule
from veilmine.density.query.scoring import leaf_counts, with_counts
from veilmine.density.settings import Settings
from veilmine.density.trees import LEAF, Tree
from veilmine.io.arrow import Codes, Indexes


def renumber_columns(tree: Tree, places: Sequence[int]) -> Tree:
    """The tree in a domain where column `i` is at `places[i]`."""
    column: Indexes = np.array([*places, LEAF], np.int32)[tree.column]
    return replace(tree, target=places[tree.target], column=column)


def refit_chains(
    density: Density,
    others: list[int],
    recodings: Sequence[Codes],
    known: Domain,
    rows: DenseRows,
    rule: SplitRule,
) -> Density:
    """The density's chains for the `known` columns, which are at `others` in its domain.

    A tree that tests none but those keeps its shape, less any leaf under the rule's least, and only
    the rest grow anew. `recodings` take each column's codes to those of the `rows`.
    """
    places = np.full(len(density.domain), -1)
    places[others] = np.arange(len(others))
    numbers, codes = places.tolist(), np.concatenate(recodings).astype(np.int32)

    def shape_of(tree: Tree) -> Tree:
        tested = np.where(tree.column == LEAF, 0, density.domain.starts[tree.column] + tree.value)
        blank = np.ones((len(tree.counts), known.sizes[numbers[tree.target]]))
        return renumber_columns(replace(tree, value=codes[tested], counts=blank), numbers)

    def counted(trees: list[Tree]) -> list[Tree]:
        # Counting needs no order among the trees, so any runs of them serve as chains.
        step = max(-(-len(trees) // thread_count()), 1)
        runs = tuple(tuple(trees[at : at + step]) for at in range(0, len(trees), step))
        shapes = Density(known, runs, np.ones(len(runs)), density.rows)
        scale = density.rows / int(rows.weights.sum())
        found = with_counts(shapes, [each * scale for each in leaf_counts(shapes, rows)], 1)
        return [tree for run in found.chains for tree in run]

    chains = [[tree for tree in chain if numbers[tree.target] >= 0] for chain in density.chains]
    shapes = {
        (at, numbers[tree.target]): shape_of(tree)
        for at, chain in enumerate(chains)
        for tree in chain
        if all(numbers[column] >= 0 for column in tree.predictors)
    }
    kept = dict(zip(shapes, counted([*shapes.values()]), strict=True))
    light = {
        key: prune(tree, rule.min_leaf)
        for key, tree in kept.items()
        if tree.counts.sum(axis=1).min() < rule.min_leaf
    }
    kept.update(zip(light, counted([*light.values()]), strict=True))
    orders = [[numbers[tree.target] for tree in chain] for chain in chains]
    return grow(
        known, LocalCounts(rows), Settings(), rule=rule, orders=orders, rows=density.rows, kept=kept
    )


def prune(tree: Tree, least: float) -> Tree:
    """The tree without the splits that have a side lighter than `least`, and with blank counts.

    The heavier side takes the place of such a split, so every leaf that remains only gains rows.
    """
    sizes = tree.node_counts().sum(axis=1).tolist()
    column, value, child = tree.column.tolist(), tree.value.tolist(), tree.child.tolist()
    queue, nodes, leaves = [0], [], 0
    for node in queue:
        while column[node] != LEAF and min(sizes[child[node]], sizes[child[node] + 1]) < least:
            node = child[node] + (sizes[child[node] + 1] > sizes[child[node]])
        if column[node] == LEAF:
            nodes.append((LEAF, 0, leaves))
            leaves += 1
        else:
            nodes.append((column[node], value[node], len(queue)))
            queue += [child[node], child[node] + 1]
    links = np.ascontiguousarray(np.array(nodes, np.int32).T)
    return Tree(tree.target, links[0], links[1], links[2], np.ones((leaves, tree.counts.shape[1])))
