"""Learning the density of a table from noisy marginals, as a release under differential privacy.

Every column is counted, then every pair, and then, in rounds, the marginals that are least certain.
Each step is one `MarginalsQuery`; all else is post-processing, its random draws included.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from veilmine._runtime import progress
from veilmine._runtime.arrays import Floats, Ints
from veilmine.data.domain import OTHER, Domain
from veilmine.data.rows import DenseRows
from veilmine.data.schema.domain import hint_at_crowded_bin
from veilmine.density.density import Density
from veilmine.density.learn.grow import grow
from veilmine.density.learn.local_counts import LocalCounts
from veilmine.density.learn.split import SplitRule
from veilmine.density.query.expansion import apportion
from veilmine.density.settings import Settings
from veilmine.density.uncertainty.latent_classes import LatentClasses
from veilmine.density.uncertainty.replicates import WIDENING, Replicates
from veilmine.errors import warn
from veilmine.io.names import listing
from veilmine.privacy.dp.noisy_sums import NoisySums
from veilmine.privacy.dp.tables.ensemble import (
    EXPLORERS,
    EXPLORING,
    REPLICATES,
    REPLICATING,
    Fitter,
)
from veilmine.privacy.dp.tables.fit import cell_shares
from veilmine.privacy.dp.tables.marginals import Clique, Measurements, cell_count, measure_marginals
from veilmine.privacy.dp.tables.pooled_codes import PooledCodes, pool_codes
from veilmine.privacy.dp.tables.selection import choose_cliques

COLUMNS_SHARE = 0.05
RECOUNT_SHARE = 0.1
"""For counting the columns again, where the noise is so heavy that they decide most supports."""
HEAVY_NOISE = 50.0
"""The noise is heavy below so many rows to the variance of one count that has the whole budget."""
TARGET_SHARE = 0.8
"""Of what the pairs cost, the part for those with the target."""
ROUNDS = 7
MOST_DRAWS = 1 << 20


class PrivateTable(NamedTuple):
    """A density with its replicates, and the error of a small support, 19 times in 20."""

    density: Density
    support_error: float
    target_error: float
    """The same for the supports that hold the target, or else `support_error` again."""


def private_table(
    sums: NoisySums[DenseRows],
    domain: Domain,
    settings: Settings,
    *,
    target: int | None = None,
    max_rows: int = 1,
    share: float = 1.0,
    filled: Mapping[int, Ints] | None = None,
) -> PrivateTable:
    """Spend a `share` of the budget on a table, and most of that on a `target` column if given.

    The `filled` codes of a column are known to hold rows, and are never pooled as rare.
    """
    rng = np.random.default_rng([settings.seed, 8])
    with progress.task("Measuring under noise", ROUNDS + 5) as advance:
        counts, sigma, left = _count_columns(sums, domain, target, share)
        pools, fitter = _pool_columns(domain, counts, sigma, target, filled or {}, rng)
        if len(domain) > 1:
            _measure_dependence(sums, pools, fitter, target, left, advance)
        recipes = fitter.best_recipes()
        advance(1)
        model = LatentClasses.mean(fitter.fit(recipes * 2))
        advance(1)
        # A void code may hold a few rows after all, which the intervals must allow for.
        free = replace(fitter, void=np.zeros_like(fitter.void))
        others = free.fit(REPLICATING * (REPLICATES // 2), fitter.replay_noise)
        advance(2)
    rows = fitter.measured.rows
    density = fit_chains(domain, _draw_rows(model, pools, rng), rows, settings)
    # A person weighs at most `max_rows`, so the rows are at least this many independent draws.
    draws = rows / max_rows
    lookups, shares = [pool.lookup for pool in pools], [pool.shares for pool in pools]
    density = replace(density, uncertainty=Replicates.of(others, lookups, shares, draws))
    errors = (
        _support_error(model, others, fitter.measured.sizes, draws, at) for at in (None, target)
    )
    return PrivateTable(density, *errors)


def pair_sigma(sums: NoisySums[DenseRows], columns: int, target: int | None, share: float) -> float:
    """About the deviation of the noise in a cell of a pair, or of a pair with the `target`."""
    pairs = max(math.comb(columns, 2), 1)
    part = 1 / pairs if target is None else TARGET_SHARE / max(columns - 1, 1)
    return sums.sigma(share * _pairs_share(pairs, target) * part)


def _count_columns(
    sums: NoisySums[DenseRows], domain: Domain, target: int | None, share: float
) -> tuple[list[Floats], float, float]:
    """Every column's noisy counts, their deviation, and what is left of the `share`."""
    whole, measured = [np.arange(size) for size in domain.sizes], Measurements(tuple(domain.sizes))
    parts: dict[Clique, float] = {(column,): 1 for column in range(len(domain))}

    def count(spent: float) -> None:
        for each in measure_marginals(sums, whole, parts, spent):
            measured.add(*each)

    first = share * (COLUMNS_SHARE if whole[1:] else 1)
    count(first)
    left = share - first
    if whole[1:] and target is None and measured.rows < HEAVY_NOISE * sums.sigma(share) ** 2:
        count(share * RECOUNT_SHARE)
        left -= share * RECOUNT_SHARE
    return list(measured.counts.values()), float(measured.precisions[0,][0] ** -0.5), left


def _pool_columns(
    domain: Domain,
    counts: Sequence[Floats],
    sigma: float,
    target: int | None,
    filled: Mapping[int, Ints],
    rng: np.random.Generator,
) -> tuple[list[PooledCodes], Fitter]:
    """Pool the codes whose counts do not rise above the noise, and start a fit from the rest."""
    _warn_of_misfit(domain, counts, sigma)
    for column, own in zip(domain.columns, counts, strict=True):
        hint_at_crowded_bin(column, own, 5 * sigma)
    pools = pool_codes(domain, counts, sigma, target, filled)
    measured = Measurements(tuple(pool.size for pool in pools))
    for at, pool in enumerate(pools):
        variances = sigma**2 * np.bincount(pool.lookup).astype(np.float64)
        measured.add((at,), np.bincount(pool.lookup, pool.counts).astype(np.float64), variances)
    return pools, Fitter(measured, np.concatenate([pool.void for pool in pools]), rng)


def _warn_of_misfit(domain: Domain, counts: Sequence[Floats], sigma: float) -> None:
    """Tell of data that was probably misread. Only noisy counts are looked at."""
    if max(own.max() for own in counts) < 4.5 * sigma:
        warn(
            "No count rises above the noise, so this release says nothing. The data may be too "
            "small for the budget, or unreadable. A run that is not private would tell which."
        )
    elif strays := [
        column.name
        for column, own in zip(domain.columns, counts, strict=True)
        if column.closed and own[-1] - 5 * sigma > max(0.2 * own.sum(), 0)
    ]:
        warn(
            f"By the noisy counts, many values of {listing(strays)} are not in the schema and "
            f"became {OTHER}. Check their spelling, and `--encoding`."
        )


def _measure_dependence(
    sums: NoisySums[DenseRows],
    pools: Sequence[PooledCodes],
    fitter: Fitter,
    target: int | None,
    share: float,
    advance: progress.Advance,
) -> None:
    """Measure all pairs, and then in each round the marginals that are least certain."""
    measured, lookups = fitter.measured, [pool.lookup for pool in pools]

    def measure(parts: dict[Clique, float], spent: float) -> None:
        for each in measure_marginals(sums, lookups, parts, spent):
            measured.add(*each)
        advance(1)

    pairs = _pair_parts(measured.sizes, target)
    for_pairs = share * (1 if len(pools) == 2 else _pairs_share(len(pairs), target))
    measure(pairs, for_pairs)
    a_round, count = (share - for_pairs) / ROUNDS, _cliques_a_round(len(pools), target)
    fits: list[LatentClasses] = []
    for _ in range(ROUNDS if len(pools) > 2 else 0):
        fits = fitter.fit([EXPLORING] * EXPLORERS, fitter.replay_noise, fits)
        sigma = sums.sigma(a_round / count)
        chosen = choose_cliques(fits, measured, count, sigma, target, fitter.rng)
        measure(dict.fromkeys(chosen, 1), a_round)


def _pair_parts(sizes: Sequence[int], target: int | None) -> dict[Clique, float]:
    """How the pairs divide their share. A larger table gets more, as more cells carry its noise."""
    pairs: list[Clique] = list(combinations(range(len(sizes)), 2))
    parts = {pair: math.sqrt(cell_count(sizes, pair)) for pair in pairs}
    others = sum(part for pair, part in parts.items() if target not in pair)
    if target is None or not others:
        return parts
    boost = TARGET_SHARE / (1 - TARGET_SHARE) * others / (sum(parts.values()) - others)
    return {pair: part * (max(boost, 1) if target in pair else 1) for pair, part in parts.items()}


def _pairs_share(pairs: int, target: int | None) -> float:
    return 0.4 if target is not None else min(max(pairs / (pairs + 140), 0.15), 0.6)


def _cliques_a_round(columns: int, target: int | None) -> int:
    return 1 if target is not None else min(max(columns // 2, 1), 5)


def _draw_rows(
    model: LatentClasses, pools: Sequence[PooledCodes], rng: np.random.Generator
) -> DenseRows:
    """Rows of the model in the whole domain, stratified by class and by each column's codes."""
    # Growing chains takes time in proportion to the rows, times the square of the columns.
    count = min(max((1 << 27) // len(pools) ** 2, 1 << 17), MOST_DRAWS)
    members = apportion(model.weights.astype(np.float64), count)
    codes, start = np.empty((len(pools), count), np.uint16), 0
    for own, pool in zip(codes, pools, strict=True):
        through = np.cumsum(model.probabilities[start : start + pool.size].T, axis=1, dtype=float)
        ends = through / through[:, -1:] * members[:, None] + rng.random((len(members), 1))
        counts = np.diff(np.floor(ends).astype(np.int64), axis=1, prepend=0)
        pooled = np.repeat(np.tile(np.arange(pool.size), len(members)), counts.ravel())
        for part in np.split(pooled, np.cumsum(members)[:-1]):
            rng.shuffle(part)
        own[:] = pool.restore_codes(pooled, rng)
        start += pool.size
    sizes = tuple(len(pool.lookup) for pool in pools)
    return DenseRows(codes, sizes, np.ones(count, np.int64)).project(range(len(pools)))


def fit_chains(domain: Domain, rows: DenseRows, total: float, settings: Settings) -> Density:
    """Chains that follow drawn rows closely, and stand for `total` rows."""
    rule = SplitRule(significance=1e-3, min_leaf=20, shrinkage=min(total / 1e4, 0.1))
    draws = int(rows.weights.sum())
    return grow(domain, LocalCounts(rows), settings, rule=rule, rows=total, evidence=draws)


def _support_error(
    model: LatentClasses,
    others: Sequence[LatentClasses],
    sizes: Sequence[int],
    draws: float,
    column: int | None,
) -> float:
    """A half-width that nine in ten of the smaller supports of pairs with `column` stay within."""
    cliques: list[Clique] = list(combinations(range(len(sizes)), min(2, len(sizes))))
    cliques = [clique for clique in cliques if column is None or column in clique]
    shares, *replicated = (cell_shares(each, sizes, cliques) for each in (model, *others))
    variance = WIDENING**2 * np.mean((np.array(replicated) - shares) ** 2, axis=0)
    widths = 1.96 * np.sqrt(variance + shares * np.maximum(1 - shares, 0) / draws)
    small = (shares > 0.005) & (shares < 0.05)
    return min(float(np.quantile(widths[small] if small.any() else widths, 0.9)), 1.0)
