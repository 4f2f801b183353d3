"""Marginals: the query that counts them, and the record of their noisy counts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from veilmine._runtime.arrays import Floats, Ints, starts_of
from veilmine.data.rows import DenseRows
from veilmine.data.sums import MAX_CELLS, SumQuery
from veilmine.privacy.dp.noisy_sums import NoisySums

Clique = tuple[int, ...]
"""The columns of a marginal, in rising order."""

# Multipliers are whole numbers up to this, so that the sums are too.
_FINEST = 64


@dataclass(frozen=True, eq=False)
class MarginalsQuery(SumQuery[DenseRows]):
    """The counts of several marginals, end to end, each times its multiplier.

    Code `c` of a column is first replaced by `lookups[column][c]`. A row falls in exactly one cell
    of each marginal, so the norm of its vector is that of the multipliers.
    """

    lookups: Sequence[Ints]
    cliques: Sequence[Clique]
    multipliers: Sequence[int]

    @property
    def norm(self) -> float:
        return math.nextafter(math.hypot(*self.multipliers), math.inf)

    def fits(self, rows: DenseRows) -> bool:
        lookups, cliques = self.lookups, self.cliques
        if [each.shape for each in lookups] != [(size,) for size in rows.sizes]:
            return False
        pooled = [int(each.max()) + 1 for each in lookups]
        return (
            all(0 <= each.min() <= each.max() < len(each) for each in lookups)
            and 0 < len(cliques) == len(self.multipliers)
            and all(1 <= each <= 1024 for each in self.multipliers)
            and all(0 < len(c) <= 32 and 0 <= min(c) <= max(c) < len(lookups) for c in cliques)
            and sum(cell_count(pooled, clique) for clique in cliques) <= MAX_CELLS
        )

    def total(self, rows: DenseRows) -> Ints:
        sizes = tuple(int(lookup.max()) + 1 for lookup in self.lookups)
        codes = [
            each.astype(np.uint16)[c] for each, c in zip(self.lookups, rows.codes, strict=True)
        ]
        pooled, parts = DenseRows(np.array(codes), sizes, rows.weights), []
        for clique, multiplier in zip(self.cliques, self.multipliers, strict=True):
            counts = np.zeros(cell_count(sizes, clique), np.int64)
            np.add.at(counts, pooled.cells(clique), rows.weights)
            parts.append(counts * multiplier)
        return np.concatenate(parts)


@dataclass
class Measurements:
    """The noisy counts of marginals over columns of these `sizes`, with their precisions."""

    sizes: tuple[int, ...]
    counts: dict[Clique, Floats] = field(default_factory=dict)
    precisions: dict[Clique, Floats] = field(default_factory=dict)

    def add(self, clique: Clique, counts: Floats, variances: Floats | float) -> None:
        """Record a measurement; a repeated one is averaged in by inverse variance."""
        precision = np.broadcast_to(1 / np.asarray(variances), counts.shape)
        before = self.precisions.get(clique, 0.0)
        self.precisions[clique] = before + precision
        weighted = before * self.counts.get(clique, 0.0) + precision * counts
        self.counts[clique] = weighted / self.precisions[clique]

    def flat(self) -> tuple[Floats, Floats]:
        """The count and the deviation of every cell, marginal after marginal."""
        precisions = np.concatenate(list(self.precisions.values()))
        return np.concatenate(list(self.counts.values())), precisions**-0.5

    @property
    def rows(self) -> float:
        """The number of rows, from the sums of all marginals; at least 1."""
        sums = [counts.sum() for counts in self.counts.values()]
        weights = [1 / np.sum(1 / each) for each in self.precisions.values()]
        return max(float(np.average(sums, weights=weights)), 1)

    @property
    def total_precision(self) -> float:
        """The precision that one count would have with all the budget spent so far."""
        return float(sum(each.max() for each in self.precisions.values()))


def cell_count(sizes: Sequence[int], clique: Clique) -> int:
    """The number of cells in a marginal."""
    return math.prod(sizes[column] for column in clique)


def measure_marginals(
    sums: NoisySums[DenseRows], lookups: Sequence[Ints], parts: dict[Clique, float], share: float
) -> list[tuple[Clique, Floats, float]]:
    """Each marginal with its noisy counts and their variance; `parts` divide the `share`."""
    largest = max(parts.values())
    multipliers = [math.ceil(_FINEST * math.sqrt(part / largest)) for part in parts.values()]
    values, sigma = sums.measure(MarginalsQuery(lookups, list(parts), multipliers), share)
    sizes = [int(lookup.max()) + 1 for lookup in lookups]
    pieces = np.split(values, starts_of([cell_count(sizes, clique) for clique in parts])[1:-1])
    return [
        (clique, piece / multiplier, (sigma / multiplier) ** 2)
        for clique, piece, multiplier in zip(parts, pieces, multipliers, strict=True)
    ]
