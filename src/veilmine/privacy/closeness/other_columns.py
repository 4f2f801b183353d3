"""The chains of a t-close release for the other columns, where few rows repeat.

Growing all their trees can take minutes, so each chain of the model lends the shapes of its own.
It is fitted to rows expanded from itself alone, since the other orders would blur it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from veilmine._runtime import progress
from veilmine._runtime.arrays import Codes, Indexes
from veilmine.data.domain import Domain
from veilmine.data.rows import DenseRows, Rows
from veilmine.density.density import Density, mix_densities
from veilmine.density.learn.grow import grow
from veilmine.density.learn.local_counts import LocalCounts
from veilmine.density.learn.split import SplitRule
from veilmine.density.query.expansion import expand
from veilmine.density.query.inference import particle_budget
from veilmine.density.query.scoring import leaf_counts, with_counts
from veilmine.density.settings import Settings
from veilmine.density.trees import LEAF, Chain, Tree

_PARTICLES_A_ROW = 8
_FEWEST_PARTICLES = 1 << 16


def renumber_columns(tree: Tree, places: Sequence[int]) -> Tree:
    """The tree in a domain where column `i` is at `places[i]`."""
    column: Indexes = np.array([*places, LEAF], np.int32)[tree.column]
    return replace(tree, target=places[tree.target], column=column)


def recode(rows: Rows, domain: Domain, recodings: Sequence[Codes]) -> DenseRows:
    """The rows of a table in another `domain`, given each old code's new one."""
    assert isinstance(rows, DenseRows)
    codes = np.array([new.take(old) for new, old in zip(recodings, rows.codes, strict=True)])
    return DenseRows(codes, domain.sizes, rows.weights)


def refit_chains(
    density: Density, domain: Domain, recodings: Sequence[Codes], others: list[int], rule: SplitRule
) -> Density:
    """The density's chains, over the columns at `others` of the `domain` that it is recoded to.

    A tree that tests none but those keeps its shape, less any leaf under the rule's least, and is
    counted afresh. The rest grow anew.
    """
    known = Domain(tuple(domain.columns[at] for at in others))
    places = {column: at for at, column in enumerate(others)}
    numbers = [places.get(column, LEAF) for column in range(len(domain))]
    codes = np.concatenate(recodings).astype(np.int32)
    most = particle_budget(density) // 2
    count = int(np.clip(_PARTICLES_A_ROW * density.rows, _FEWEST_PARTICLES, most))
    rule = replace(rule, noise=density.rows / count)

    def shape_of(tree: Tree) -> Tree:
        tested = np.where(tree.column == LEAF, 0, density.domain.starts[tree.column] + tree.value)
        blank = np.ones((len(tree.counts), domain.sizes[tree.target]))
        return renumber_columns(replace(tree, value=codes[tested], counts=blank), numbers)

    def refit(at: int) -> Density:
        alone = density.of_chain(density.chains[at])
        rows = recode(expand(alone, count, [8, at]).rows, domain, recodings).project(others)
        trees = [tree for tree in alone.chains[0] if tree.target in places]
        shapes = tuple(shape_of(tree) for tree in trees if places.keys() >= set(tree.predictors))
        kept = _counted(shapes, known, rows, density.rows)
        light = (tree for tree in kept if tree.counts.sum(axis=1).min() < rule.min_leaf)
        pruned = tuple(prune(tree, rule.min_leaf) for tree in light)
        kept += _counted(pruned, known, rows, density.rows)
        return grow(
            known,
            LocalCounts(rows),
            Settings(),
            rule=rule,
            orders=[[places[tree.target] for tree in trees]],
            rows=density.rows,
            kept={(0, tree.target): tree for tree in kept},
        )

    parts = []
    with progress.task("Refitting chains", len(density.chains)) as advance:
        for at in range(len(density.chains)):
            parts.append(refit(at))
            advance(1)
    return mix_densities(parts)


def _counted(trees: Chain, domain: Domain, rows: DenseRows, size: float) -> Chain:
    """The trees with the counts of these rows, which stand for `size` rows."""
    if not trees:
        return ()
    shapes = Density(domain, (trees,), np.ones(1), size)
    counts = leaf_counts(shapes, rows)[0] * (size / int(rows.weights.sum()))
    return with_counts(shapes, [counts], size).chains[0]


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
