"""The log density of given rows, and adding their counts to the leaves that they reach."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from veilmine._runtime import progress
from veilmine._runtime.arrays import Codes, Floats, Indexes, Ints
from veilmine._runtime.compiled import kernel
from veilmine._runtime.threads import check_stop, parallel_map
from veilmine.data.rows import Rows
from veilmine.density.density import Density, FlatChain

_CHUNK_CELLS = 1 << 15
_TASK_CELLS = 1 << 22


def log_density(density: Density, rows: Rows) -> Floats:
    """The natural logarithm of each row's probability."""
    with np.errstate(divide="ignore"):
        weighted = chain_scores(density, rows) + np.log(density.weights)[:, None]
    scores: Floats = np.logaddexp.reduce(weighted, axis=0)
    return scores


def chain_scores(density: Density, rows: Rows) -> Floats:
    """The log probability of each row under each chain, as `[chain, row]`.

    A value that the model has never seen lies outside its distribution. It costs a factor of
    1 / (rows + 1)^2, so that its row keeps a finite score and ranks among the outliers.
    """
    unseen = -2 * np.log1p(density.rows)

    def score(index: int) -> Floats:
        layout = density.layouts[index]
        with np.errstate(divide="ignore"):
            logs = np.log(layout.probabilities)
        for tree, start in zip(density.chains[index], layout.starts, strict=False):
            leaves = logs[start : start + tree.counts.size].reshape(tree.counts.shape)
            leaves[:, ~tree.counts.any(axis=0)] = unseen
        logs = np.append(logs, unseen)
        scores = np.empty(len(rows))
        for chunk, cells in _cells(layout, rows, 0, len(rows)):
            scores[chunk] = logs[cells].sum(axis=0)
        return scores

    return np.array(list(parallel_map(score, range(len(density.chains)))))


def with_rows(density: Density, rows: Rows) -> Density:
    """The same trees, with these rows of known values counted in."""
    counts = [
        np.concatenate([tree.counts.ravel() for tree in chain]) + added
        for chain, added in zip(density.chains, leaf_counts(density, rows), strict=True)
    ]
    return with_counts(density, counts, density.rows + float(rows.weights.sum()))


def leaf_counts(density: Density, rows: Rows) -> list[Floats]:
    """For each chain, the weight of these rows in every cell of every leaf, as in its layout."""

    def count(task: tuple[int, int]) -> Floats:
        layout, start = density.layouts[task[0]], task[1]
        counts = np.zeros(len(layout.probabilities))
        for chunk, cells in _cells(layout, rows, start, min(start + step, len(rows))):
            _add_rows(cells, rows.weights[chunk], counts)
        return counts

    step = max(_TASK_CELLS // len(rows.sizes), 1)
    tasks = list(product(range(len(density.chains)), range(0, len(rows), step)))
    totals = [np.zeros(len(layout.probabilities)) for layout in density.layouts]
    with progress.task("Counting rows into leaves", len(tasks)) as advance:
        for (chain, _), counts in zip(tasks, parallel_map(count, tasks), strict=True):
            totals[chain] += counts
            advance(1)
    return totals


def with_counts(density: Density, counts: Sequence[Floats], rows: float) -> Density:
    """The same trees, with the `leaf_counts` of so many rows in place of their own."""
    chains = tuple(
        tuple(
            replace(tree, counts=own.reshape(tree.counts.shape))
            for tree, own in zip(chain, np.split(flat, layout.starts[1:-1]), strict=True)
        )
        for chain, layout, flat in zip(density.chains, density.layouts, counts, strict=True)
    )
    return replace(density, chains=chains, rows=float(rows))


def _cells(layout: FlatChain, rows: Rows, first: int, last: int) -> Iterator[tuple[slice, Indexes]]:
    sizes = np.array(rows.sizes)
    step = max(_CHUNK_CELLS // len(rows.sizes), 256)
    for start in range(first, last, step):
        check_stop()
        codes = rows.dense(start, stop := min(start + step, last))
        cells = np.empty((len(layout.targets), len(codes)), np.int32)
        moving = np.empty(len(codes), np.int32)
        _find_cells(codes, layout.targets, layout.roots, layout.nodes, sizes, moving, cells)
        yield slice(start, stop), cells


@kernel
def _find_cells(
    codes: Codes,
    targets: Ints,
    roots: Ints,
    nodes: Indexes,
    sizes: Ints,
    moving: Indexes,
    cells: Indexes,
) -> None:
    """For each step and row, the place of its code in its leaf; -1 for a code out of range.

    All rows go down a level together, which spares a mispredicted branch at the end of each path.
    """
    for step in range(len(targets)):
        target, at = targets[step], cells[step]
        for row in range(len(codes)):
            at[row], moving[row] = roots[step], row
        left = len(codes) if nodes[roots[step], 0] >= 0 else 0
        while left:
            still = 0
            for place in range(left):
                own = np.uint64(moving[place])
                node = np.uint64(at[own])
                below = nodes[node, 2] + (codes[own, np.uint64(nodes[node, 0])] != nodes[node, 1])
                at[own], moving[np.uint64(still)] = below, own
                still += nodes[np.uint64(below), 0] >= 0
            left = still
        for row in range(len(codes)):
            code = codes[row, target]
            at[row] = nodes[np.uint64(at[row]), 2] + code if code < sizes[target] else -1


@kernel
def _add_rows(cells: Indexes, weights: Ints, counts: Floats) -> None:
    for step in range(len(cells)):
        for row in range(len(weights)):
            if cells[step, row] >= 0:
                counts[np.uint64(cells[step, row])] += weights[row]
