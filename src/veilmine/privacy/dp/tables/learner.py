"""Learning the density of a table from noisy marginals, as a release under differential privacy.

Every column is counted, then every pair, and then, in rounds, the marginals that are least certain;
for a target, see `outcome`. Each step is one `MarginalsQuery`. All else is post-processing, its
random draws included.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from veilmine._runtime import progress
from veilmine._runtime.arrays import Ints
from veilmine.data.domain import Domain
from veilmine.data.rows import DenseRows
from veilmine.density.density import Density
from veilmine.density.learn.grow import grow
from veilmine.density.learn.local_counts import LocalCounts
from veilmine.density.learn.split import SplitRule
from veilmine.density.settings import Settings
from veilmine.density.uncertainty.intervals import Z
from veilmine.density.uncertainty.latent_classes import LatentClasses
from veilmine.density.uncertainty.measurements import Measurements
from veilmine.density.uncertainty.noisy_marginals import (
    MAX_WAYS,
    Axis,
    Clique,
    Marginal,
    Measurement,
)
from veilmine.density.uncertainty.replicates import Replicates
from veilmine.errors import warn
from veilmine.privacy.dp.noisy_sums import NoisySums
from veilmine.privacy.dp.tables.cells import NoisyCells, cell_count
from veilmine.privacy.dp.tables.drawn_rows import FEW_CELLS, draw_rows, raked
from veilmine.privacy.dp.tables.ensemble import (
    EXPLORERS,
    EXPLORING,
    REPLICATES,
    REPLICATING,
    Fitter,
)
from veilmine.privacy.dp.tables.fit import cell_shares
from veilmine.privacy.dp.tables.marginals import measure_marginals
from veilmine.privacy.dp.tables.outcome import Aim, measure_outcome
from veilmine.privacy.dp.tables.pooled_codes import PooledCodes, pool_codes
from veilmine.privacy.dp.tables.selection import choose_cliques, tied_triples

COLUMNS_SHARE = 0.05
RECOUNT_SHARE = 0.1
"""For counting the columns again, where the noise is so heavy that they decide most supports."""
HEAVY_NOISE = 50.0
"""The noise is heavy below so many rows to the variance of one count that has the whole budget."""
ROUNDS = 7
WIDE = 64
"""With more columns, a round covers too few of them to guide the next, so there are only two."""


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
    aim: Aim | None = None,
    max_rows: int = 1,
    share: float = 1.0,
    filled: Mapping[int, Ints] | None = None,
) -> PrivateTable:
    """Spend a `share` of the budget on a table or, with an `aim`, on the rules of its outcome.

    The `filled` codes of a column are known to hold rows, and are never pooled as rare.
    """
    rng, filled = np.random.default_rng([settings.seed, 8]), filled or {}
    with progress.task("Measuring under noise", ROUNDS + 1) as advance:
        if aim is not None and len(domain) > 1:
            measured, pools = measure_outcome(sums, domain, aim, share, filled, max_rows, advance)
        else:
            measured, pools, left = _count_columns(sums, domain, share, filled)
            if len(domain) > 1:
                measured = _measure_dependence(sums, measured, pools, left, rng, advance)
    if all(pool.counts.max() < 4.5 * pool.sigma for pool in pools):
        warn(
            "No count rises above the noise, so this release says nothing. The data may be too "
            "small for the budget, or unreadable. A run that is not private would tell which."
        )
    cells = NoisyCells.of(measured.parts[0], [pool.lookup for pool in pools])
    return fitted_table(measured, Fitter.of(cells, pools, rng), pools, domain, settings, max_rows)


def fitted_table(
    measured: Measurements,
    fitter: Fitter,
    pools: Sequence[PooledCodes],
    domain: Domain,
    settings: Settings,
    max_rows: int,
) -> PrivateTable:
    """The density that is fitted to measurements, and keeps them."""
    with progress.task("Fitting the density", 3) as advance:
        model = fitter.best_model()
        advance(1)
        # A void code may hold a few rows after all, which the intervals must allow for.
        free = replace(fitter, void=np.zeros_like(fitter.void))
        others = free.fit(REPLICATING * (REPLICATES // 2), fitter.replay_noise)
        advance(1)
        rows = raked(draw_rows(model, pools, fitter.rng), model, fitter.measured, pools)
        density = fit_chains(domain, rows, measured.rows, settings)
    # A person weighs at most `max_rows`, so the rows are at least this many independent draws.
    draws = measured.rows / max_rows
    lookups, shares = [pool.lookup for pool in pools], [pool.shares for pool in pools]
    replicates = Replicates.of(others, lookups, shares, draws)
    errors = (_support_error(model, fitter.measured, draws, at) for at in (None, measured.target))
    return PrivateTable(replace(density, uncertainty=replicates, measurements=measured), *errors)


def _count_columns(
    sums: NoisySums[DenseRows], domain: Domain, share: float, filled: Mapping[int, Ints]
) -> tuple[Measurements, list[PooledCodes], float]:
    """Every column's noisy counts, its pooled codes, and what is left of the `share`."""
    parts: dict[Marginal, float] = {
        (Axis.of(at, np.arange(size)),): 1 for at, size in enumerate(domain.sizes)
    }
    spent = share * (COLUMNS_SHARE if len(domain) > 1 else 1)
    measured = Measurements().plus(measure_marginals(sums, parts, spent))
    if len(domain) > 1 and measured.rows < HEAVY_NOISE * sums.sigma(share) ** 2:
        measured = measured.plus(measure_marginals(sums, parts, share * RECOUNT_SHARE))
        spent += share * RECOUNT_SHARE
    columns = [(each.counts, each.variance**0.5) for each in measured.parts[0].taken]
    return measured, pool_codes(columns, filled), share - spent


def _measure_dependence(
    sums: NoisySums[DenseRows],
    measured: Measurements,
    pools: Sequence[PooledCodes],
    share: float,
    rng: np.random.Generator,
    advance: progress.Advance,
) -> Measurements:
    """Measure all pairs, and then in each round the marginals that are least certain."""
    axes, sizes = (
        [Axis.of(at, pool.lookup) for at, pool in enumerate(pools)],
        [p.size for p in pools],
    )

    def measure(parts: Mapping[Clique, float], spent: float) -> list[Measurement]:
        marginals = {tuple(axes[at] for at in clique): part for clique, part in parts.items()}
        advance(1)
        return measure_marginals(sums, marginals, spent)

    if len(pools) == 2 or (math.prod(sizes) <= FEW_CELLS and len(pools) <= MAX_WAYS):
        return measured.plus(measure({tuple(range(len(pools))): 1}, share))
    # A larger table gets more, as more cells carry its noise.
    pairs: dict[Clique, float] = {
        pair: math.sqrt(cell_count(sizes, pair)) for pair in combinations(range(len(pools)), 2)
    }
    for_pairs = share * _pairs_share(len(pairs))
    measured = measured.plus(measure(pairs, for_pairs))
    cells = NoisyCells.of(measured.parts[0], [pool.lookup for pool in pools])
    fitter, fits, more = Fitter.of(cells, pools, rng), list[LatentClasses](), list[Measurement]()
    rounds, count = (ROUNDS, min(len(pools) // 2, 5)) if len(pools) <= WIDE else (2, 18)
    a_round = (share - for_pairs) / rounds
    for step in range(rounds):
        fits = fitter.fit([EXPLORING] * EXPLORERS, fitter.replay_noise, fits)
        chosen = tied_triples(fits, sizes, count, rng) if step == 0 and rounds > 2 else []
        chosen = chosen or choose_cliques(fits, cells, count, sums.sigma(a_round / count), rng)
        for each in measure(dict.fromkeys(chosen, 1), a_round):
            cells.add(each.columns, each.counts.ravel(), each.variance)
            more.append(each)
    return measured.plus(more)


def _pairs_share(pairs: int) -> float:
    return min(max(pairs / (pairs + 140), 0.15), 0.6)


def fit_chains(domain: Domain, rows: DenseRows, total: float, settings: Settings) -> Density:
    """Chains that follow drawn rows closely, and stand for `total` rows."""
    rule = SplitRule(significance=1e-3, min_leaf=20, shrinkage=min(total / 1e4, 0.1))
    draws = int(rows.weights.sum())
    return grow(domain, LocalCounts(rows), settings, rule=rule, rows=total, evidence=draws)


def _support_error(
    model: LatentClasses, cells: NoisyCells, draws: float, column: int | None
) -> float:
    """A half-width that nine in ten of the smaller measured supports with `column` stay within."""
    cliques = [each for each in cells.counts if column is None or column in each]
    ways = 2 if column is not None else 3 if any(len(each) == 3 for each in cliques) else 2
    cliques = [each for each in cliques if 1 < len(each) <= ways] or cliques
    shares = cell_shares(model, cells.sizes, cliques)
    noise = 1 / np.concatenate([cells.precisions[each] for each in cliques]) / cells.rows**2
    widths = Z * np.sqrt(noise + shares * np.maximum(1 - shares, 0) / draws)
    small = (shares > 0.005) & (shares < 0.05) & (widths < 1)
    return min(float(np.quantile(widths[small], 0.9) if small.any() else np.median(widths)), 1.0)
