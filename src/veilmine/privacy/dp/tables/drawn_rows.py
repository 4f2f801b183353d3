"""Rows that stand for a fitted model: drawn from it, and raked to the counts that it missed.

Latent classes follow the bulk of a table, and can leave a small cell far from a precise count, such
as the deaths in one small group. Raking has no such blind spot, and is convex, so it converges.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from veilmine._runtime.arrays import Floats, Ints, starts_of
from veilmine.data.rows import DenseRows
from veilmine.density.query.expansion import apportion
from veilmine.density.uncertainty.latent_classes import LatentClasses
from veilmine.density.uncertainty.noisy_marginals import Clique
from veilmine.privacy.dp.tables.cells import NoisyCells
from veilmine.privacy.dp.tables.fit import cell_shares
from veilmine.privacy.dp.tables.pooled_codes import PooledCodes

MOST_DRAWS = 1 << 20
FEW_CELLS = 270
"""A table of no more cells is counted whole."""
MAX_RAKED = 48
"""Marginals; the worst fitted come first."""
MAX_SWEEPS = 40
SMALL = 0.005
"""A miss of a larger share of the rows is one that the fit saw, and chose for smoothness."""
_CHECKED = 200


def draw_rows(
    model: LatentClasses, pools: Sequence[PooledCodes], rng: np.random.Generator
) -> DenseRows:
    """Rows of the model in the whole domain, stratified by class and by each column's codes."""
    # Growing chains takes time in proportion to the rows, times the square of the columns.
    count = min(max((1 << 27) // len(pools) ** 2, 1 << 17), MOST_DRAWS)
    pooled = _pooled_codes(model, [pool.size for pool in pools], count, rng)
    codes = np.empty((len(pools), count), np.uint16)
    for own, pool, drawn in zip(codes, pools, pooled, strict=True):
        own[:] = pool.restore_codes(drawn, rng)
    sizes = tuple(len(pool.lookup) for pool in pools)
    return DenseRows(codes, sizes, np.ones(count, np.int64)).project(range(len(pools)))


def _pooled_codes(
    model: LatentClasses, sizes: Sequence[int], count: int, rng: np.random.Generator
) -> Iterator[Ints]:
    """Each column of so many rows. A small table gets every cell's share, with no chance in it."""
    if math.prod(sizes) <= count // 64:
        shares = cell_shares(model, sizes, [tuple(range(len(sizes)))]).astype(np.float64)
        cells = np.repeat(np.arange(len(shares)), apportion(shares / shares.sum(), count))
        yield from np.unravel_index(cells, sizes)
        return
    members = apportion(model.weights.astype(np.float64), count)
    for own in np.split(model.probabilities, np.cumsum(sizes)[:-1]):
        through = np.cumsum(own.T, axis=1, dtype=float)
        ends = through / through[:, -1:] * members[:, None] + rng.random((len(members), 1))
        counts = np.diff(np.floor(ends).astype(np.int64), axis=1, prepend=0)
        pooled = np.repeat(np.tile(np.arange(len(own)), len(members)), counts.ravel())
        for part in np.split(pooled, np.cumsum(members)[:-1]):
            rng.shuffle(part)
        yield pooled


def raked(
    rows: DenseRows, model: LatentClasses, cells: NoisyCells, pools: Sequence[PooledCodes]
) -> DenseRows:
    """The rows of the `model`, reweighted until no small miss is more than noise would make.

    They stay as they are if that would make the marginals fit worse as a whole.
    """
    draws, (counts, sigmas) = int(rows.weights.sum()), cells.flat()
    # The rows cannot follow a count more closely than one draw, and one in a thousand.
    slack = np.sqrt(sigmas**2 + (cells.rows / draws) ** 2 + (counts / 1000) ** 2)
    misses = np.abs(cell_shares(model, cells.sizes, list(cells.counts)) * cells.rows - counts)
    misses *= misses < SMALL * cells.rows
    starts = starts_of([len(each) for each in cells.counts.values()])
    spans = dict(zip(cells.counts, map(slice, starts[:-1], starts[1:]), strict=True))
    # A miss must stand out among the cells of all marginals that are no larger than its own.
    sizes = np.repeat(np.diff(starts), np.diff(starts))
    limits = np.sqrt(2 * np.log(np.sort(sizes).searchsorted(sizes, "right") + 1)) * slack
    if (whole := spans.get(tuple(range(len(pools))))) and whole.stop - whole.start <= FEW_CELLS:
        limits[whole] *= counts[whole] < limits[whole]  # Nothing knows a full cell better.
    worst = dict(zip(spans, np.maximum.reduceat(misses - limits, starts[:-1]), strict=True))
    missed = sorted((each for each in worst if worst[each] > 0), key=worst.__getitem__)
    if not (missed := missed[-MAX_RAKED:]):
        return rows
    held = [set(each) for each in missed]
    cliques = sorted((c for c in worst if any(set(c) <= other for other in held)), key=len)
    codes = [
        pool.lookup.astype(np.uint16)[own] for pool, own in zip(pools, rows.codes, strict=True)
    ]
    pooled = DenseRows(np.array(codes), cells.sizes, rows.weights)
    places = {each: pooled.cells(each).astype(np.int32) for each in cliques}
    weights: Floats = rows.weights.astype(np.float64) * (cells.rows / draws)
    followed = np.zeros(len(counts), np.bool_)

    def sums(clique: Clique) -> Floats:
        return np.bincount(places[clique], weights, len(cells.counts[clique])).astype(np.float64)

    for _ in range(MAX_SWEEPS):
        before = weights.copy()
        for clique in cliques:
            span, own = spans[clique], sums(clique)
            miss = np.abs(own - counts[span])
            followed[span] |= (limits[span] < miss) & (miss < SMALL * cells.rows)
            if followed[span].any():
                factors = np.clip(counts[span] / np.maximum(own, 1e-9), 0.1, 10)
                weights *= np.where(followed[span], factors, 1)[places[clique]]
        weights *= cells.rows / weights.sum()
        settled = max(slack[followed].min(initial=np.inf) / 4, cells.rows / 1e4)
        if np.abs(weights - before).sum() < settled:
            break
    moved, gain = apportion(weights, draws), 0.0
    for clique in {*cliques, *list(worst)[:: len(worst) // _CHECKED + 1]}:
        span, held_in = spans[clique], pooled.cells(clique)
        for sign, each in ((1, rows.weights), (-1, moved)):
            fitted = np.bincount(held_in, each, len(counts[span])) * (cells.rows / draws)
            gain += sign * np.sum(((fitted - counts[span]) / slack[span]) ** 2)
    return rows.reweighted(moved) if gain > 0 else rows
