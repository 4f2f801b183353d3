"""Checking a density from outside. Kernels check no bounds, so nothing unsound may reach them."""

import math

import numpy as np

from veilmine.data.domain import MAX_CATEGORIES, MAX_COLUMNS, OTHER, Column
from veilmine.density.density import Density
from veilmine.density.settings import MAX_CHAINS
from veilmine.density.trees import LEAF, Chain
from veilmine.io.options import MAX_BINS

_MAX_ROWS = 1e15


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def require_sound(density: Density) -> None:
    """Raise `ValueError`, naming the fault, unless this is a well-formed density."""
    domain, weights = density.domain, density.weights
    require(0 < len(set(domain.names)) == len(domain) <= MAX_COLUMNS, "bad columns")
    require(not domain.baskets or set(domain.sizes) == {2}, "bad items")
    for column in domain.columns:
        _require_sound_column(column)
    require(0 < len(density.chains) <= MAX_CHAINS, "bad number of chains")
    require(weights.shape == (len(density.chains),), "bad weights")
    require(
        np.all((weights >= 0) & (weights <= 1)) and abs(weights.sum() - 1) < 1e-6, "bad weights"
    )
    require(1e-3 <= density.rows < _MAX_ROWS, "bad row count")
    amounts = (density.shrinkage, density.pseudocount, *density.unmodelled.values())
    require(all(0 <= amount < _MAX_ROWS for amount in amounts), "bad amounts")
    for chain in density.chains:
        _require_sound_chain(chain, domain.sizes)


def _require_sound_column(column: Column) -> None:
    require(len(column.codes) == len(column.labels) <= MAX_CATEGORIES + MAX_BINS, "bad labels")
    require(not column.closed or column.labels[-1:] == (OTHER,), "bad closed column")
    if column.bins is not None:
        edges, spread = np.array(column.bins.edges), column.bins.spread
        require(spread.knots.ndim == 1 and spread.knots.shape == spread.below.shape, "bad bins")
        numbers = np.concatenate([edges, spread.knots, spread.below])
        require(len(spread.knots) > 1 and np.all(np.abs(numbers) < 1e301), "bad bins")
        require(np.all(np.diff(edges) > 0) and np.all(np.diff(spread.knots) >= 0), "bad bins")
        require(spread.below[0] == 0 < spread.below[-1], "bad bins")
        require(np.all(np.diff(spread.below) >= -1e-9 * spread.below[-1]), "bad bins")


def _require_sound_chain(chain: Chain, sizes: tuple[int, ...]) -> None:
    targets = [tree.target for tree in chain]
    require(all(type(target) is int for target in targets), "bad chain")
    require(sorted(targets) == list(range(len(sizes))), "a chain does not cover the columns")
    # The codes that a node may test for: none in the columns that are still to come.
    testable = np.zeros(len(sizes), np.int64)
    for tree in chain:
        inner = np.flatnonzero(tree.column != LEAF)
        column, value, child = tree.column[inner], tree.value[inner], tree.child[inner]
        require(np.all((column >= 0) & (column < len(sizes))), "bad split")
        require(np.all((value >= 0) & (value < testable[column])), "bad split")
        below = np.sort(np.concatenate([child, child + 1]))
        require(np.all(child > inner), "bad tree")
        require(np.array_equal(below, np.arange(1, len(tree.column))), "bad tree")
        leaves = np.sort(tree.child[tree.column == LEAF])
        require(np.array_equal(leaves, np.arange(len(tree.counts))), "bad leaves")
        require(0 <= tree.counts.min() <= tree.counts.max() < _MAX_ROWS, "bad counts")
        require(1e-9 < tree.counts.sum() < math.inf, "bad counts")
        testable[tree.target] = sizes[tree.target]
