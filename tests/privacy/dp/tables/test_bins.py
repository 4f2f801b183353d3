"""Finding bins from noisy counts. The noise here is simulated, and seeded."""

from dataclasses import dataclass

import numpy as np
import pytest

from veilmine.data.domain import Domain
from veilmine.data.rows import DenseRows
from veilmine.data.schema.document import Field
from veilmine.data.schema.domain import declared_column
from veilmine.density.uncertainty.noisy_marginals import Axis
from veilmine.privacy.dp.noisy_sums import NoisySum
from veilmine.privacy.dp.tables.bins import find_bins, public_grids
from veilmine.privacy.dp.tables.marginals import MarginalsQuery

RNG = np.random.default_rng(0)
SKEWED = RNG.lognormal(10, 1, 30_000)


@dataclass
class Simulated:
    rows: DenseRows
    rng: np.random.Generator

    def sigma(self, share):
        return 5.8 / share**0.5  # As at epsilon 1.

    def measure(self, query, share):
        total, sigma = query.total(self.rows), query.norm * self.sigma(share)
        return NoisySum(total + self.rng.normal(0, sigma, len(total)), sigma)


def found_bins(values, kind, low, high, pair_sigma=100):
    domain = Domain((declared_column(Field("x", kind, None, low, high), 8),))
    grids = public_grids(domain)
    codes = (grids[0].cells.locate(values) + 1).astype(np.uint16)
    rows = DenseRows(codes[None], (len(grids[0].cells) + 2,), np.ones(len(values), np.int64))
    sums = Simulated(rows, np.random.default_rng(1))
    found = find_bins(sums, domain, grids, fixed=[], pair_sigma=pair_sigma)
    column = found.domain.columns[0]
    counted = found.sums.measure(
        MarginalsQuery([Axis.of(0, np.arange(column.size))], [(0,)], [1]), 1e12
    ).values
    true = np.bincount(column.bins.locate(values) + 1, minlength=column.size)
    assert counted == pytest.approx(true, abs=0.01)
    return column.bins


@pytest.mark.parametrize("kind", ["integer", "number"])
@pytest.mark.parametrize("heavy", [0, 40, 999])
def test_skew_a_heavy_value_and_negative_bounds(kind, heavy):
    values = np.append(SKEWED.round(0 if kind == "integer" else 2), [heavy] * 15_000)
    bins = found_bins(values, kind, -1e6, 1e7)
    assert str(heavy) in bins.labels
    assert 15 <= len(bins) <= 20
    points = np.array([0, heavy + 1, *np.quantile(SKEWED, [0.1, 0.5, 0.9])])
    measured = bins.spread.under(points) / bins.spread.below[-1]
    assert measured == pytest.approx([(values < at).mean() for at in points], abs=0.02)
    assert max(map(len, bins.labels)) <= 17


def test_more_noise_gives_fewer_bins():
    assert [len(found_bins(SKEWED, "number", 0, 1e6, sigma)) for sigma in (1100, 9000)] == [5, 3]


@pytest.mark.parametrize(("low", "high"), [(5, 5), (0, 1e-9), (-1e200, 1e200), (1e15, 1e15 + 99)])
@pytest.mark.parametrize("rows", [0, 5000])
def test_odd_bounds_and_no_rows_still_give_sound_bins(low, high, rows):
    bins = found_bins(RNG.uniform(low, high, rows), "number", low, high)
    assert len(set(bins.labels)) == len(bins)
    drawn = bins.draw(np.arange(len(bins)), RNG)
    assert np.all((drawn >= low) & (drawn <= high))
