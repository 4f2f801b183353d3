"""One release of a table from several, or from one and the rows of a new period.

The parts' measurements add up, and the density is fitted to their sum. Where one release did not
count a cell that another did, its own density stands in, for the fit alone.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine.data.domain import EMPTY, OTHER, Column, Domain
from veilmine.data.rows import DenseRows
from veilmine.density.density import Density
from veilmine.density.online.replay import replay
from veilmine.density.settings import Settings
from veilmine.density.uncertainty.measurements import Measurements
from veilmine.density.uncertainty.noisy_marginals import (
    LEFT_OUT,
    Axis,
    Clique,
    Marginal,
    Measurement,
    Part,
    averaged,
)
from veilmine.privacy.dp.noisy_sums import NoisySums
from veilmine.privacy.dp.tables.cells import UNMEASURED, NoisyCells, cell_count
from veilmine.privacy.dp.tables.ensemble import Fitter
from veilmine.privacy.dp.tables.learner import PrivateTable, fitted_table
from veilmine.privacy.dp.tables.marginals import measure_marginals
from veilmine.privacy.dp.tables.pooled_codes import MAX_KEPT, PooledCodes, pool_codes

RISEN = 4.0
"""A code that was pooled gets a place of its own once its new count is this many deviations."""
MAX_WIDE = 64
"""The marginals of three columns or more that only some parts counted, and that are fitted."""
_REPLAYED = 1 << 24


class _Release(NamedTuple):
    """An earlier release's measurements and rows, in the codes of the merged one."""

    measured: Measurements
    rows: DenseRows | None

    @classmethod
    def of(cls, density: Density, domain: Domain, seed: int) -> "_Release":
        rows = replay(density, domain, _REPLAYED, [seed, 10])
        assert isinstance(rows, DenseRows)
        return cls(_recoded(density, domain), rows)

    def counts(self, clique: Clique, lookups: Sequence[Ints]) -> tuple[Floats, Floats]:
        """Those of the density, and a variance as if they were a sample of their own."""
        assert self.rows is not None
        sizes = tuple(int(lookups[at].max()) + 1 for at in clique)
        cells = np.ravel_multi_index([lookups[at][self.rows.codes[at]] for at in clique], sizes)
        weights = self.rows.weights * (self.measured.rows / self.rows.weights.sum())
        counts = np.bincount(cells, weights, math.prod(sizes)).astype(np.float64)
        return counts, counts + np.median([each.variance for each in self.measured.parts[-1].taken])


def merged_table(
    densities: Sequence[Density], domain: Domain, settings: Settings, max_rows: int
) -> PrivateTable:
    """The release of the rows of several. The `domain` has their columns, and all their values."""
    releases = [_Release.of(each, domain, settings.seed) for each in densities]
    return _pooled(releases, domain, settings, max_rows)


def updated_table(
    sums: NoisySums[DenseRows],
    earlier: Density,
    domain: Domain,
    settings: Settings,
    *,
    max_rows: int = 1,
    share: float = 1.0,
) -> PrivateTable:
    """Spend a `share` of the budget on counting in new rows what the `earlier` release counted."""
    before = _Release.of(earlier, domain, settings.seed)
    target, last = before.measured.target, before.measured.parts[-1].taken
    costs = {each.marginal: _cost(each) for each in last}
    whole = [Axis.of(at, np.arange(size)) for at, size in enumerate(domain.sizes)]
    # The first marginal of a column counts each of its codes, new ones too.
    firsts = {
        tuple(whole[at] if axis.column == at else axis for axis in each): costs.pop(each)
        for at in range(len(domain))
        for each in [next(each for each in costs if _is_first(each, at, target))]
    }
    for_firsts = sum(firsts.values()) / sum([*firsts.values(), *costs.values()])
    taken = measure_marginals(sums, firsts, share * for_firsts)
    alone = [each.summed_to([at]) for at, each in enumerate(taken)]
    risen = [each.counts > RISEN * each.variance**0.5 for each in alone if each]
    if parts := {tuple(_split(a, risen[a.column]) for a in each): costs[each] for each in costs}:
        taken += measure_marginals(sums, parts, share * (1 - for_firsts))
    fresh = _Release(Measurements((Part(averaged(taken)),), target), None)
    return _pooled([before, fresh], domain, settings, max_rows)


def _pooled(
    releases: Sequence[_Release], domain: Domain, settings: Settings, max_rows: int
) -> PrivateTable:
    targets = {each.measured.target for each in releases}
    parts = (part for each in releases for part in each.measured.parts)
    measured = Measurements.pooled(parts, targets.pop() if len(targets) == 1 else None)
    alone = [(at,) for at in range(len(domain))]
    codes = _added(releases, alone, [np.arange(size) for size in domain.sizes], measured.rows)
    columns = [(codes.counts[at], float(np.median(codes.precisions[at]) ** -0.5)) for at in alone]
    pools = pool_codes(columns, {})
    if (at := measured.target) is not None:
        pools[at] = PooledCodes.of_outcome(*columns[at], (), None)
    lookups = [pool.lookup for pool in pools]
    cells = _added(releases, [*alone, *_cliques(releases)], lookups, measured.rows)
    fitter = Fitter.of(cells, pools, np.random.default_rng([settings.seed, 8]))
    return fitted_table(measured, fitter, pools, domain, settings, max_rows)


def _cliques(releases: Sequence[_Release]) -> list[Clique]:
    """The pairs, and the wider marginals of each release in turn; new rows have only their own."""
    counted = [
        [each.columns for each in release.measured.parts[-1].taken if len(each.columns) > 1]
        for release in releases
        if release.rows is None or releases[-1].rows is not None
    ]
    cliques = list(dict.fromkeys(filter(None, (c for turn in zip_longest(*counted) for c in turn))))
    wide = [each for each in cliques if len(each) > 2]
    left_out = set(wide[max(MAX_WIDE, sum(len(each) > 2 for each in set(counted[-1]))) :])
    return [each for each in cliques if each not in left_out]


def _added(
    releases: Sequence[_Release], cliques: Sequence[Clique], lookups: Sequence[Ints], rows: float
) -> NoisyCells:
    """The cells of all releases together."""
    total = NoisyCells(tuple(int(each.max()) + 1 for each in lookups), rows)
    own = [
        [NoisyCells.of(part, lookups, set(cliques)) for part in each.measured.parts]
        for each in releases
    ]
    for clique in cliques:
        sums = np.zeros((2, cell_count(total.sizes, clique)))
        for release, parts in zip(releases, own, strict=True):
            found = np.zeros_like(sums) + sum(each.with_variances(clique) for each in parts)
            # Each measurement that does not tell a cell still lowers its variance a little.
            if (unknown := found[1] >= UNMEASURED / 1e4).any() and release.rows is not None:
                found = np.where(unknown, release.counts(clique, lookups), found)
            sums += found
        total.add(clique, *sums)
    return total


def _recoded(density: Density, domain: Domain) -> Measurements:
    """A release's measurements in another domain, less any column whose bins have changed."""
    assert density.measurements is not None
    measured = density.measurements.project([density.domain.index(name) for name in domain.names])
    old = [density.domain.columns[density.domain.index(name)] for name in domain.names]
    codes = {at: found for at, new in enumerate(domain.columns) if (found := _codes(new, old[at]))}

    def recoded(taken: Iterable[Measurement]) -> Iterable[Measurement]:
        for each in filter(None, (each.summed_to(list(codes)) for each in taken)):
            axes = (
                a._replace(groups=tuple(a.groups[c] for c in codes[a.column]))
                for a in each.marginal
            )
            yield each._replace(marginal=tuple(axes))

    parts = tuple(Part(averaged(recoded(part.taken))) for part in measured.parts)
    return replace(measured, parts=parts)


def _codes(new: Column, old: Column) -> list[int] | None:
    """The old code that holds each new one, if there is one for each and all are used."""
    if (new.bins and new.bins.edges) != (old.bins and old.bins.edges):
        return None
    binned = list(range(EMPTY, len(new.bins or ()) + 1))
    codes = binned + [old.codes.get(each, old.codes.get(OTHER, -1)) for each in new.categories]
    return codes if set(codes) == set(range(old.size)) else None


def _cost(measurement: Measurement) -> float:
    """In proportion to its part of the budget."""
    centred = (1 - 1 / axis.size for axis in measurement.marginal if axis.centred)
    return math.prod(centred) / measurement.variance


def _is_first(marginal: Marginal, column: int, target: int | None) -> bool:
    plain = not any(axis.centred for axis in marginal)
    return plain and {axis.column for axis in marginal} == {column, target} - {None}


def _split(axis: Axis, risen: Flags) -> Axis:
    """A plain axis with a place of its own for each `risen` code that shares one."""
    groups = np.array(axis.groups)
    for code in () if axis.centred else np.flatnonzero(risen):
        shared = groups[code] == LEFT_OUT or np.count_nonzero(groups == groups[code]) > 1
        if shared and groups.max() < MAX_KEPT:
            groups[code] = groups.max() + 1
    return Axis.of(axis.column, groups, axis.centred)
