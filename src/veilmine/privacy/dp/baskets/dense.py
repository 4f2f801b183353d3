"""Dense baskets: the commonest items as the columns of a table, and the rest on their own."""

from dataclasses import dataclass, replace

import numpy as np

from veilmine._runtime.arrays import Floats, Ints
from veilmine.data.domain import PRESENT, Domain
from veilmine.data.rows import DenseRows, SparseRows
from veilmine.data.sums import SumQuery
from veilmine.density.density import Density
from veilmine.density.settings import Settings
from veilmine.density.uncertainty.replicates import Replicates
from veilmine.privacy.dp.baskets.queries import OfItemTable
from veilmine.privacy.dp.baskets.search import LevelSearch
from veilmine.privacy.dp.noisy_sums import NoisySum, NoisySums
from veilmine.privacy.dp.tables.learner import private_table
from veilmine.privacy.dp.tables.outcome import Aim

MAX_JOINT_ITEMS = 48
DENSE_SUPPORT = 0.125
"""Baskets are dense if their `MAX_JOINT_ITEMS` commonest items have this mean support."""

# In log odds: how far an item outside the table may depend on one in it, and on the class.
_DEPENDENCE, _SCATTER = 6.0, 2.0


@dataclass(frozen=True, eq=False)
class _TableSums:
    baskets: NoisySums[SparseRows]
    items: tuple[int, ...]

    def sigma(self, share: float) -> float:
        return self.baskets.sigma(share)

    def measure(self, query: SumQuery[DenseRows], share: float) -> NoisySum:
        return self.baskets.measure(OfItemTable(self.items, query), share)


def is_dense(search: LevelSearch) -> bool:
    """Whether the noisy item counts foretell more frequent itemsets than a search could count."""
    commonest = np.sort(search.levels[0].counts)[-MAX_JOINT_ITEMS:]
    return bool(commonest.mean() >= DENSE_SUPPORT * search.counter.units)


def dense_density(
    sums: NoisySums[SparseRows],
    search: LevelSearch,
    domain: Domain,
    columns: Ints,
    settings: Settings,
    max_rows: int,
) -> tuple[Density, float]:
    """Spend what is left, and return the density and its support error.

    The `domain` names the items in `columns`. The first is any target.
    """
    joint = columns[:MAX_JOINT_ITEMS].tolist()
    density, error, _ = private_table(
        _TableSums(sums, tuple(joint)),
        Domain.of_items(list(domain.names[: len(joint)])),
        settings,
        aim=Aim(0, (PRESENT,)) if search.favoured else None,
        max_rows=max_rows,
        share=search.counter.left,
        filled=dict.fromkeys(range(len(joint)), np.arange(2)),  # Absence is no stray value.
    )
    items, rest = search.levels[0], columns[len(joint) :]
    supports = np.clip(items.counts[rest] / search.counter.units, 1e-6, 1 - 1e-6)
    density = density.with_items(
        dict(zip(domain.names[len(joint) :], density.rows * supports, strict=True))
    )
    assert isinstance(density.uncertainty, Replicates)
    deviations = np.sqrt(items.variances[rest]) / search.counter.units
    rng = np.random.default_rng([settings.seed, 9])
    replicates = _with_loose_items(density.uncertainty, supports, deviations, rng)
    return replace(density, uncertainty=replicates), error


def _with_loose_items(
    replicates: Replicates, supports: Floats, deviations: Floats, rng: np.random.Generator
) -> Replicates:
    """Further items, whose dependence was not measured: each replicate makes up a strong one."""
    table = replicates.numbers.astype(np.float64)
    weights = table[-1] / table[-1].sum(axis=1, keepdims=True)
    shape = len(supports), len(weights)
    wanted = np.clip(rng.normal(supports[:, None], deviations[:, None], shape), 0, 1)
    partners = table[rng.integers(len(table) - 1, size=shape), np.arange(len(weights))]
    odds = np.exp(_DEPENDENCE * partners + rng.normal(0, _SCATTER, partners.shape))
    for _ in range(30):
        odds *= (wanted / ((odds / (1 + odds) * weights).sum(axis=2) + 1e-12))[:, :, None]
    added = np.stack([1 / (1 + odds), odds / (1 + odds)], axis=1).reshape(-1, *weights.shape)
    return replace(
        replicates,
        lookups=[*replicates.lookups, *[np.arange(2)] * len(supports)],
        shares=[*replicates.shares, *[np.ones(2)] * len(supports)],
        numbers=np.concatenate([table[:-1], added, table[-1:]]).astype(np.float16),
    )
