"""`--bins auto` under differential privacy: finding bins from noisy counts on a public grid.

Why it holds. The grid depends on the schema alone, and each row is coded on it by itself. A round
counts runs of grid cells, which are chosen from the schema and from earlier noisy counts. A row
falls in one run of each column, so the round is a `MarginalsQuery`, bounded and charged like any
other. Bins and spreads are post-processing. Their edges lie on the grid, so later queries need only
other lookups, and the rows are never read again.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from veilmine._runtime.arrays import Floats, Ints
from veilmine.data.binning import Bins
from veilmine.data.cutting import AUTO_HEAVY_SHARE, MOST_AUTO_BINS, edges_around, quantile_bins
from veilmine.data.domain import Column, Domain
from veilmine.data.rows import DenseRows
from veilmine.data.sums import SumQuery
from veilmine.density.uncertainty.noisy_marginals import Axis, Marginal
from veilmine.privacy.dp.noisy_sums import NoisySum, NoisySums
from veilmine.privacy.dp.tables.grid import Grid
from veilmine.privacy.dp.tables.marginals import MarginalsQuery, measure_marginals

ROUNDS = 3
COLUMN_SHARE = 0.015
MOST_SHARE = 0.12
BIN_SIGMAS = 5
"""A bin holds about this many deviations of the noise in a cell of a pair, or more."""


@dataclass(frozen=True, eq=False)
class BinnedSums:
    """Sums over rows that are coded on grids, for a learner that knows only the bins."""

    _sums: NoisySums[DenseRows]
    lookups: Sequence[Ints]

    def sigma(self, share: float) -> float:
        return self._sums.sigma(share)

    def measure(self, query: SumQuery[DenseRows], share: float) -> NoisySum:
        assert isinstance(query, MarginalsQuery)
        joined = [
            Axis.of(at, np.array(groups)[self.lookups[at]], centred)
            for at, groups, centred in query.axes
        ]
        return self._sums.measure(replace(query, axes=joined), share)


@dataclass(frozen=True, eq=False)
class FoundBins:
    """A domain with bins that suit the rows, and the sums in it."""

    domain: Domain
    sums: NoisySums[DenseRows]
    filled: Mapping[int, Ints]
    """For a column, the codes of the bins that were seen to hold rows."""


def public_grids(domain: Domain) -> dict[int, Grid]:
    """The grid of each column of a declared domain that has bins."""
    numeric = ((at, column.bins) for at, column in enumerate(domain.columns) if not column.scale)
    return {at: Grid.of(bins) for at, bins in numeric if bins}


def on_grids(domain: Domain, grids: Mapping[int, Grid]) -> Domain:
    """The domain in which the rows are coded."""
    return _with_bins(domain, {at: grid.cells for at, grid in grids.items()})


def bins_share(grids: Mapping[int, Grid]) -> float:
    """The share of the budget that finding bins takes."""
    return min(COLUMN_SHARE * len(grids), MOST_SHARE)


def find_bins(
    sums: NoisySums[DenseRows],
    declared: Domain,
    grids: Mapping[int, Grid],
    *,
    fixed: Sequence[int],
    pair_sigma: float,
) -> FoundBins:
    """Spend `bins_share` on each grid's spread, and cut bins from it but for `fixed` columns."""
    fine = on_grids(declared, grids)
    weights, sigma = _measure_spreads(sums, fine, grids)
    found, filled = {}, {}
    lookups = [np.arange(size) for size in fine.sizes]
    for at, grid in grids.items():
        spread = replace(grid.cells.spread, below=np.append(0, np.cumsum(weights[at])))
        if at in fixed:
            bins = replace(grid.declared, spread=spread)
        else:
            count = int(np.clip(spread.below[-1] / (BIN_SIGMAS * pair_sigma), 3, MOST_AUTO_BINS))
            least = min(BIN_SIGMAS * pair_sigma, spread.below[-1] / 3.01)
            bins = quantile_bins(
                spread, count, heavy=AUTO_HEAVY_SHARE, slack=0.1 / count, least=least
            )
            around = edges_around(bins.apart, spread)
            edges = grid.nearest([edge for edge in bins.edges if edge not in around])
            bins = replace(bins, edges=tuple(sorted({*edges, *around})))
        beside = len(bins) + 1 + np.arange(len(fine.columns[at].categories))
        lookups[at] = np.concatenate([[0], bins.locate(spread.knots[:-1]) + 1, beside])
        least = min(2.5 * sigma, spread.below[-1] / len(bins) / 2)
        filled[at] = np.flatnonzero(np.diff(spread.under(bins.bounds)) > least) + 1
        found[at] = _summarised(bins)
    return FoundBins(_with_bins(declared, found), BinnedSums(sums, lookups), filled)


def _measure_spreads(
    sums: NoisySums[DenseRows], fine: Domain, grids: Mapping[int, Grid]
) -> tuple[dict[int, Floats], float]:
    """The weight of each grid's cells, and the deviation of one noisy count.

    Each round counts runs of about equal weight by the last estimate, so heavy parts are refined.
    """
    weights = {at: grid.prior for at, grid in grids.items()}
    seen: dict[int, list[tuple[Ints, Floats]]] = {at: [] for at in grids}
    sigma = 0.0
    for _ in range(ROUNDS):
        lookups, runs = [np.zeros(size, np.int64) for size in fine.sizes], {}
        for at, grid in grids.items():
            count = int(np.clip(weights[at].sum() / (4 * sigma), 8, 64)) if sigma else 12
            runs[at] = grid.runs(weights[at], count, seen[at][-1][0] if seen[at] else None)
            lookups[at][1 : 1 + len(runs[at])] = runs[at] + 1
        parts: dict[Marginal, float] = {(Axis.of(at, lookups[at]),): 1 for at in grids}
        answers = measure_marginals(sums, parts, bins_share(grids) / ROUNDS)
        for ((at, _, _),), counts, variance in answers:
            sigma = variance**0.5
            seen[at].append((runs[at], counts[1:]))
            weights[at] = _fit_weights(grids[at].prior, seen[at], sigma)
    return weights, sigma


def _fit_weights(prior: Floats, seen: Sequence[tuple[Ints, Floats]], sigma: float) -> Floats:
    """Positive weights near the noisy counts of runs, and otherwise near the prior.

    This is least squares with a penalty on relative entropy, by coordinate ascent on its dual.
    """
    weights = prior * max(float(np.mean([counts.sum() for _, counts in seen])), sigma)
    duals, penalty = [np.zeros(len(counts)) for _, counts in seen], sigma / 10
    for _ in range(100):
        for (runs, counts), dual in zip(seen, duals, strict=True):
            held = np.bincount(runs, weights)
            step = np.clip((counts - held - penalty * dual) / (held + penalty), -1, 1)
            dual += step
            weights *= np.exp(step)[runs]
    return np.maximum(weights, 1e-9 * sigma)


def _summarised(bins: Bins) -> Bins:
    """The bins with fewer knots, among which are all their edges."""
    spread = bins.spread
    knots = np.union1d(spread.pooled([(spread, 1.0)]).knots, bins.edges)
    return replace(bins, spread=replace(spread, knots=knots, below=spread.under(knots)))


def _with_bins(domain: Domain, bins: Mapping[int, Bins]) -> Domain:
    def column(at: int, old: Column) -> Column:
        return replace(old, bins=bins.get(at, old.bins))

    return Domain(tuple(column(at, old) for at, old in enumerate(domain.columns)))
