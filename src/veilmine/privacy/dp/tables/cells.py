"""Measurements as a fit takes them: one noisy count for each cell of pooled codes."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine.density.uncertainty.noisy_marginals import Axis, Clique, Measurement, Part

UNMEASURED = 1e18
"""The variance of a cell that no measurement tells."""


@dataclass
class NoisyCells:
    """The noisy counts of marginals over columns of these `sizes`, with their precisions."""

    sizes: tuple[int, ...]
    rows: float
    counts: dict[Clique, Floats] = field(default_factory=dict)
    precisions: dict[Clique, Floats] = field(default_factory=dict)

    @classmethod
    def of(
        cls, measured: Part, lookups: Sequence[Ints], only: Collection[Clique] | None = None
    ) -> "NoisyCells":
        """`lookups[column][code]` is a pooled code. Every column gets a marginal of its own."""
        cells = cls(tuple(int(each.max()) + 1 for each in lookups), max(measured.rows, 1.0))
        pools = [np.arange(each.max() + 1)[:, None] == each for each in lookups]
        taken = [each for each in measured.taken if only is None or each.columns in only]
        mixed = {each.columns for each in taken if any(axis.centred for axis in each.marginal)}
        same = {Axis.of(column, lookup) for column, lookup in enumerate(lookups)}
        for each in (each for each in taken if each.columns not in mixed):
            if same.issuperset(each.marginal):
                cells.add(each.columns, each.counts.ravel(), each.variance)
            else:
                cells.add(each.columns, *_pooled(each, pools))
        alone = {(column,) for column in range(len(lookups))} - cells.counts.keys()
        for clique in sorted(mixed | alone):
            codes = np.indices([cells.sizes[at] for at in clique]).reshape(len(clique), -1, 1)
            conditions = {at: 1.0 * pools[at][own] for at, own in zip(clique, codes, strict=True)}
            counts, covariance = (each.ravel() for each in measured.counts(conditions))
            known = np.isfinite(counts) & (covariance > 0)
            cells.add(clique, np.where(known, counts, 0), np.where(known, covariance, UNMEASURED))
        return cells

    def with_variances(self, clique: Clique) -> Floats:
        """A marginal's counts above their variances, which are `UNMEASURED` if it has none."""
        if clique not in self.counts:
            return np.array([[0], [UNMEASURED]])
        return np.array([self.counts[clique], 1 / self.precisions[clique]])

    def add(self, clique: Clique, counts: Floats, variances: Floats | float) -> None:
        """Record counts; repeated ones are averaged in by inverse variance."""
        precision = np.ones(counts.shape) / variances
        before = self.precisions.get(clique, 0.0)
        self.precisions[clique] = before + precision
        weighted = before * self.counts.get(clique, 0.0) + precision * counts
        self.counts[clique] = weighted / self.precisions[clique]

    def flat(self) -> tuple[Floats, Floats]:
        """The count and the deviation of every cell, marginal after marginal."""
        precisions = np.concatenate(list(self.precisions.values()))
        return np.concatenate(list(self.counts.values())), precisions**-0.5

    @property
    def total_precision(self) -> float:
        """The precision that one count would have with all the budget spent so far."""
        return float(sum(each.max() for each in self.precisions.values()))


def cell_count(sizes: Sequence[int], clique: Clique) -> int:
    """The number of cells in a marginal."""
    return math.prod(sizes[column] for column in clique)


def _pooled(plain: Measurement, pools: Sequence[Flags]) -> tuple[Floats, Floats]:
    """The counts and variances of the pooled cells that are made of a measurement's own."""
    counts, parts = plain.counts, []
    for axis in plain.marginal:
        held = pools[axis.column] @ (np.array(axis.groups)[:, None] == np.arange(axis.size))
        counts = np.tensordot(counts, held, axes=(0, 1))
        parts.append(held.sum(axis=1) * ~(held & (held.sum(axis=0) > 1)).any(axis=1))
    summed = reduce(np.multiply.outer, parts).ravel()
    return counts.ravel(), np.where(summed > 0, summed * plain.variance, UNMEASURED)
