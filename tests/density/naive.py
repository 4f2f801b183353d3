"""Slow, obvious twins of the density's kernels, and small tables to try them on."""

from itertools import product

import numpy as np
import pandas as pd
from hypothesis import strategies as st


def random_table(seed, sizes, rows, *, empty=0.0):
    """Columns c0, c1, ... of values v0, v1, ..., each leaning on up to two earlier ones."""
    rng = np.random.default_rng(seed)
    codes = np.zeros((len(sizes), rows), int)
    for at, size in enumerate(sizes):
        context = np.zeros(rows, int)
        for parent in rng.permutation(at)[:2]:
            context = context * sizes[parent] + codes[parent]
        through = rng.dirichlet(np.full(size, 0.5), context.max() + 1).cumsum(axis=1)
        codes[at] = np.minimum((rng.random((rows, 1)) > through[context]).sum(axis=1), size - 1)
    cells = np.char.add("v", codes.astype(str)).astype(object)
    cells[rng.random(cells.shape) < empty] = None
    return pd.DataFrame({f"c{at}": column for at, column in enumerate(cells)})


def tables(columns=(2, 4), rows=(50, 1500)):
    return st.builds(
        random_table,
        st.integers(0, 10**6),
        st.lists(st.integers(2, 4), min_size=columns[0], max_size=columns[1]),
        st.integers(*rows),
        empty=st.sampled_from([0.0, 0.1]),
    )


def row_probability(density, codes):
    total = 0.0
    for chain, weight in zip(density.chains, density.weights, strict=True):
        for tree in chain:
            weight *= _leaf(density, tree, codes)[codes[tree.target]]
        total += weight
    return total


def _leaf(density, tree, codes):
    def counts(node):
        if tree.column[node] < 0:
            return tree.counts[tree.child[node]]
        return counts(tree.child[node]) + counts(tree.child[node] + 1)

    node, shares = 0, counts(0) / counts(0).sum()
    while tree.column[node] >= 0:
        node = tree.child[node] + (codes[tree.column[node]] != tree.value[node])
        if counts(node).any():
            shares = counts(node) + density.shrinkage * shares
            shares /= shares.sum()
    if density.pseudocount:
        shares = counts(node) + density.pseudocount * (counts(0) > 0)
    return shares / shares.sum()


def joint(model):
    """Every possible row of a small model, with its probability in the column `p`."""
    density = model.density
    every = list(product(*map(range, density.domain.sizes)))
    labels = [(None, *column.labels) for column in density.domain.columns]
    rows = pd.DataFrame(list(product(*labels)), columns=list(model.columns))
    rows["p"] = [row_probability(density, codes) for codes in every]
    return rows[rows["p"] > 0].reset_index(drop=True)


def file_bytes(model, folder):
    model.save(folder / "same.vmine")
    return (folder / "same.vmine").read_bytes()
