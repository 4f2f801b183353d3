"""Adaptive selection and noisy measurement of marginals, in the manner of AIM.

`Curator` is the only code that holds the rows, and all that leaves it has been through one of
OpenDP's mechanisms. What to ask next is decided from earlier answers and public sizes alone.
"""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from veilmine._runtime import progress
from veilmine._runtime.threads import parallel_map
from veilmine.data.rows import DenseRows
from veilmine.io.arrow import Ints
from veilmine.privacy.dp.loglinear import Marginal, Particles
from veilmine.privacy.dp.mechanisms import Noisy, Spending

MAX_WAYS = 4
MAX_CELLS = 4096
MAX_CANDIDATES = 400
ROUNDS_A_COLUMN = 2
MAX_ROUNDS = 60
MOST_PARTICLES = 1 << 17
SELECTING_SHARE = 0.1
SLACK = 0.7
"""In standard deviations of the noise: a smaller error in a cell cannot be mended by measuring."""

Clique = tuple[int, ...]


class Curator:
    """Answers questions about `rows`, of which one unit gives at most `bound`."""

    def __init__(self, rows: DenseRows, spending: Spending, bound: int) -> None:
        self._rows, self.spending, self.bound = rows, spending, bound

    def recoded(self, lookups: Sequence[Ints]) -> "Curator":
        """The same rows, where code `c` of a column has become `lookup[c]`."""
        codes = [lookup[own] for lookup, own in zip(lookups, self._rows.codes, strict=True)]
        sizes = tuple(int(lookup.max()) + 1 for lookup in lookups)
        rows = DenseRows(np.array(codes, np.uint16), sizes, self._rows.weights)
        return Curator(rows.project(range(len(sizes))), self.spending, self.bound)

    def margins(self, share: float) -> Noisy:
        """Every column's counts. A unit adds at most `bound` to each column's."""
        sensitivity = self.bound * math.sqrt(len(self._rows.sizes))
        return self.spending.gaussian(self._rows.totals(), sensitivity=sensitivity, share=share)

    def measure(self, columns: Clique, share: float) -> Marginal:
        """One marginal. A unit adds at most `bound` in all, so at most that in L2."""
        noisy = self.spending.gaussian(self._counts(columns), sensitivity=self.bound, share=share)
        return Marginal(
            columns, noisy.counts.astype(float), np.full(len(noisy.counts), noisy.sigma)
        )

    def worst(
        self, particles: Particles, candidates: list[Clique], slack: int, share: float
    ) -> int:
        """The place of a marginal with much error beyond `slack` a cell.

        A cell's term moves by no more than its count does, so a unit moves a score by `bound`.
        """
        rows, weights = particles.rows, particles.weights

        def score(columns: Clique) -> int:
            true = self._counts(columns)
            guess = np.rint(np.bincount(rows.cells(columns), weights, len(true))).astype(np.int64)
            return int(np.maximum(np.abs(true - guess) - slack, 0).sum())

        scores = np.array(list(parallel_map(score, candidates)), np.int64)
        return self.spending.select(scores, sensitivity=self.bound, share=share)

    def _counts(self, columns: Clique) -> Ints:
        size = math.prod(self._rows.sizes[at] for at in columns)
        return np.bincount(self._rows.cells(columns), self._rows.weights, size).astype(np.int64)


def fitted_particles(
    curator: Curator, margins: list[Marginal], rng: np.random.Generator
) -> Particles:
    """Spend all that is left, starting from a noisy marginal of each column alone."""
    particles = Particles(
        [np.maximum(each.counts, 0.2 * each.sigma.min()) for each in margins], rng
    )
    for each in margins:
        particles.add(each)
    sizes = particles.sizes
    size = int(np.clip((1 << 21) // len(sizes), MOST_PARTICLES // 8, MOST_PARTICLES))
    rounds = min(ROUNDS_A_COLUMN * len(sizes), math.comb(len(sizes), 2), MAX_ROUNDS)
    share = curator.spending.left / max(rounds, 1)
    with progress.task("Measuring under noise", rounds + 2) as advance:
        for _ in range(rounds):
            particles.renew(size)
            particles.fit(10)
            candidates = _candidates(sizes, [each.columns for each in particles.marginals], rng)
            slack = round(SLACK * curator.spending.sigma(curator.bound, share))
            place = curator.worst(particles, candidates, slack, SELECTING_SHARE * share)
            particles.add(curator.measure(candidates[place], (1 - SELECTING_SHARE) * share))
            particles.fit(20)
            advance(1)
        for count in (size, 4 * size):
            particles.renew(count, sweeps=2)
            particles.fit(60)
            advance(1)
    return particles


def _candidates(
    sizes: Sequence[int], measured: list[Clique], rng: np.random.Generator
) -> list[Clique]:
    """Pairs, and wider marginals; of many, a sample that favours extensions of measured pairs."""
    every = range(len(sizes))

    def sample(found: set[Clique], most: int) -> list[Clique]:
        small = sorted(each for each in found if math.prod(sizes[at] for at in each) <= MAX_CELLS)
        return [small[at] for at in rng.permutation(len(small))[:most]]

    pairs = sample(set(combinations(every, 2)), MAX_CANDIDATES // 2)
    if math.comb(len(sizes), MAX_WAYS) <= MAX_CANDIDATES:
        wider = {c for w in range(3, MAX_WAYS + 1) for c in combinations(every, w)}
    else:
        parts = {
            part for each in measured for w in range(2, MAX_WAYS) for part in combinations(each, w)
        }
        wider = {tuple(sorted({*part, at})) for part in parts for at in every if at not in part}
    return pairs + sample(wider, MAX_CANDIDATES - len(pairs))
