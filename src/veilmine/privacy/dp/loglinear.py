"""A log-linear model fitted to noisy marginals by L-BFGS and Gibbs sampling. It sees no row.

The table follows a log-linear model with a term for every measured cell. Terms have a Gaussian
prior, so a cell too small to rise above its noise keeps what the other marginals imply for it.
Fitting only reweights particles; Gibbs sampling then moves them to where the weight has gone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from veilmine._runtime.compiled import kernel
from veilmine._runtime.threads import parallel_map
from veilmine.data.rows import DenseRows
from veilmine.io.arrow import Codes, Floats, Indexes, Ints, starts_of

PRIOR_DEVIATION = 1.5

_PIECE = 1 << 14
_HISTORY = 8
# For each row of a cell. Under faint noise, large cells would otherwise make the fit too stiff.
_OWN_VARIANCE = 0.3

_Model = tuple[Ints, Ints, Ints, Floats, Floats]
"""`_Links.arrays`, the base share of each code, and the factor of each term."""


@dataclass(frozen=True, eq=False)
class Marginal:
    """Noisy counts of some columns' codes, flat as in `DenseRows.cells`."""

    columns: tuple[int, ...]
    counts: Floats
    sigma: Floats


class Particles:
    """A log-linear model, held as weighted rows.

    Starts with independent columns that have these `counts` of their codes.
    """

    def __init__(self, counts: Sequence[Floats], rng: np.random.Generator) -> None:
        self.sizes = tuple(map(len, counts))
        self.marginals: list[Marginal] = []
        self._rng = rng
        self._base = np.concatenate([np.log(each / each.sum()) for each in counts])
        self._terms = np.empty(0)
        self._codes = np.zeros((len(counts), 1), np.uint16)
        self.weights: Floats = np.ones(1)

    @property
    def rows(self) -> DenseRows:
        """The particles, whose counts are `weights`."""
        return DenseRows(self._codes, self.sizes, np.ones(len(self.weights), np.int64))

    def total(self) -> float:
        """The rows, from the marginals' sums. The weights err high, as no cell is negative."""
        sums = [each.counts.sum() for each in self.marginals]
        weights = [1 / np.sum(each.sigma**2) for each in self.marginals]
        return max(float(np.average(sums, weights=weights)), 1)

    def add(self, marginal: Marginal) -> None:
        self.marginals.append(marginal)
        self._terms = np.append(self._terms, np.zeros(len(marginal.counts)))

    def renew(self, count: int, sweeps: int = 1) -> None:
        """Draw `count` particles by weight, and let each draw its codes afresh."""
        through = np.cumsum(self.weights)
        points = (np.arange(count) + self._rng.random()) * (through[-1] / count)
        picks = np.minimum(np.searchsorted(through, points), len(through) - 1)
        codes = np.ascontiguousarray(self._codes.T[picks])
        links = _Links(self.sizes, self.marginals)
        model = (*links.arrays, np.exp(self._base), np.exp(self._terms))

        def sweep(job: tuple[Codes, np.random.Generator]) -> None:
            piece, rng = job
            cells = links.cells(DenseRows(piece.T, self.sizes, np.ones(len(piece), np.int64)))
            for _ in range(sweeps):
                _gibbs_sweep(
                    piece, cells, rng.random(piece.shape), model, np.empty(max(self.sizes))
                )

        pieces = np.split(codes, range(_PIECE, count, _PIECE))
        list(parallel_map(sweep, zip(pieces, self._rng.spawn(len(pieces)), strict=True)))
        drawn = DenseRows(np.ascontiguousarray(codes.T), self.sizes, np.ones(count, np.int64))
        distinct = drawn.project(range(len(self.sizes)))
        self._codes = distinct.codes
        self.weights = distinct.weights.astype(np.float64) * (self.total() / count)

    def fit(self, steps: int) -> None:
        """Move the terms towards their most probable values, and the weights with them."""
        cells = _Links(self.sizes, self.marginals).cells(self.rows)
        observed = np.concatenate([each.counts for each in self.marginals])
        noise = np.concatenate([each.sigma for each in self.marginals]) ** 2
        fitted = _sum_by_term(cells, self.weights, len(observed))
        # By the observed count alone, it would pay to shrink everything to spare an empty cell.
        precision = 1 / (noise + _OWN_VARIANCE * np.maximum(fitted, observed))
        start, logs = self._terms, np.log(self.weights)

        def weights_at(terms: Floats) -> Floats:
            weights: Floats = np.exp(np.minimum(logs + _sum_by_particle(cells, terms - start), 50))
            return weights

        def loss(terms: Floats) -> tuple[float, Floats]:
            weights = weights_at(terms)
            residual = _sum_by_term(cells, weights, len(terms)) - observed
            pull = weights * _sum_by_particle(cells, residual * precision)
            prior = terms / PRIOR_DEVIATION**2
            value = (np.sum(residual**2 * precision) + np.sum(terms * prior)) / 2
            return float(value), _sum_by_term(cells, pull, len(terms)) + prior

        curvature = fitted * np.maximum(fitted, observed) * precision + PRIOR_DEVIATION**-2
        self._terms = _minimise_loss(loss, start, curvature, steps)
        self.weights = np.maximum(weights_at(self._terms), 1e-100)


@dataclass(frozen=True, eq=False)
class _Links:
    """Which terms each column takes part in."""

    sizes: tuple[int, ...]
    marginals: Sequence[Marginal]

    def cells(self, rows: DenseRows) -> Indexes:
        """For each particle, its term of each marginal."""
        cells = np.empty((len(rows), len(self.marginals)), np.int32)
        starts = starts_of([len(each.counts) for each in self.marginals])
        for at, marginal in enumerate(self.marginals):
            cells[:, at] = rows.cells(marginal.columns) + starts[at]
        return cells

    @property
    def arrays(self) -> tuple[Ints, Ints, Ints]:
        """Where each column's codes and its links start, and the links: (marginal, stride)."""
        links: list[list[tuple[int, int]]] = [[] for _ in self.sizes]
        for at, marginal in enumerate(self.marginals):
            stride = 1
            for column in reversed(marginal.columns):
                links[column].append((at, stride))
                stride *= self.sizes[column]
        flat = np.array([link for own in links for link in own], np.int64).reshape(-1, 2)
        return starts_of(self.sizes), starts_of([len(own) for own in links]), flat


def _minimise_loss(
    loss: Callable[[Floats], tuple[float, Floats]], point: Floats, curvature: Floats, steps: int
) -> Floats:
    """L-BFGS, starting from a diagonal `curvature`."""

    def dot(one: Floats, other: Floats) -> float:
        return float(np.sum(one * other))  # BLAS would start threads for these short vectors.

    value, gradient = loss(point)
    history: list[tuple[Floats, Floats]] = []
    for _ in range(steps):
        direction, alphas = -gradient, []
        for moved, change in reversed(history):
            alphas.append(dot(moved, direction) / dot(moved, change))
            direction = direction - alphas[-1] * change
        direction = direction / curvature
        if history:
            moved, change = history[-1]
            direction *= dot(moved, change) / dot(change, change / curvature)
        for (moved, change), alpha in zip(history, reversed(alphas), strict=True):
            direction += moved * (alpha - dot(change, direction) / dot(moved, change))
        # Clipping keeps a few loose terms from holding back all others, if it still goes downhill.
        clipped = np.clip(direction, -1, 1)
        downhill = dot(clipped, gradient) < 0
        direction = clipped if downhill else direction / max(np.abs(direction).max(), 1)
        for _ in range(30):
            new_value, new_gradient = loss(point + direction)
            if new_value <= value + 1e-4 * dot(gradient, direction):
                break
            direction /= 3
        else:
            break
        if dot(direction, new_gradient - gradient) > 1e-12:
            history = [*history[1 - _HISTORY :], (direction, new_gradient - gradient)]
        point, value, gradient = point + direction, new_value, new_gradient
    return point


def _sum_by_particle(cells: Indexes, values: Floats) -> Floats:
    sums = np.empty(len(cells))
    _gather(cells, values, sums)
    return sums


def _sum_by_term(cells: Indexes, weights: Floats, size: int) -> Floats:
    sums = np.zeros(size)
    _scatter(cells, weights, sums)
    return sums


@kernel
def _gather(cells: Indexes, values: Floats, sums: Floats) -> None:
    for particle in range(len(cells)):
        total = 0.0
        for at in range(cells.shape[1]):
            total += values[np.uint64(cells[particle, at])]
        sums[particle] = total


@kernel
def _scatter(cells: Indexes, weights: Floats, sums: Floats) -> None:
    for particle in range(len(cells)):
        for at in range(cells.shape[1]):
            sums[np.uint64(cells[particle, at])] += weights[particle]


@kernel
def _gibbs_sweep(
    codes: Codes, cells: Indexes, uniforms: Floats, model: _Model, odds: Floats
) -> None:
    """Each particle draws each of its codes given its others; `cells` follow."""
    code_starts, link_starts, links, base, factors = model
    for particle in range(len(codes)):
        for column in range(codes.shape[1]):
            size, old = code_starts[column + 1] - code_starts[column], codes[particle, column]
            for code in range(size):
                odds[code] = base[code_starts[column] + code]
            for link in range(link_starts[column], link_starts[column + 1]):
                stride = links[link, 1]
                first = cells[particle, links[link, 0]] - old * stride
                for code in range(size):
                    odds[code] *= factors[np.uint64(first + code * stride)]
            left = 0.0
            for code in range(size):
                left += odds[code]
            left, new = left * uniforms[particle, column] - odds[0], 0
            while left > 0 and new < size - 1:
                new += 1
                left -= odds[new]
            codes[particle, column] = new
            for link in range(link_starts[column], link_starts[column + 1]):
                cells[particle, links[link, 0]] += (new - np.int64(old)) * links[link, 1]
