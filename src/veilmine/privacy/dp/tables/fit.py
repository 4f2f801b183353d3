"""Fitting a latent class model to noisy marginals, by Adam. Nothing here sees a row.

The loss is half the chi-square of the measured cells, plus `penalty` times the information that a
row holds about its class. That pulls columns towards independence wherever the measurements are too
noisy to object. A negative penalty sharpens the classes instead.
"""

from collections.abc import Sequence
from importlib import import_module
from typing import NamedTuple

import numpy as np

from veilmine._runtime.arrays import Flags, Floats, Ints, starts_of
from veilmine._runtime.blas import one_blas_thread
from veilmine._runtime.compiled import vector_kernel
from veilmine.density.uncertainty.latent_classes import LatentClasses, Singles
from veilmine.density.uncertainty.noisy_marginals import Clique
from veilmine.privacy.dp.tables.cells import NoisyCells, cell_count

_RATE = 0.2
_WEIGHT_RATE = 0.02
# Products of a few such probabilities stay clear of the slow subnormal floats.
_LEAST_LOG = -13.0
# A gradient below this, in chi-square a row, is not scaled up to a full step.
_FAINT = 1e-5
# Where the rows times the total precision are less, all gradients are faint, so the limit shrinks.
_AMPLE = 100.0
_STEPS_A_CALL = 25
# This much of a count's own sampling variance joins its noise, or large cells would drown small.
_SAMPLING = 0.03
# An empty cell counts as this full, since a model can only approach 0, at any cost to the rest.
_LEAST_SHARE = 1e-4


class Targets(NamedTuple):
    """Measured marginals as the kernels take them: shares of the rows, and their precisions.

    A gradient below `faint` gets less than a full step.
    """

    starts: Ints
    cliques: Ints
    shares: Singles
    precisions: Singles
    deviations: Singles
    faint: float

    @classmethod
    def of(cls, measured: NoisyCells) -> "Targets":
        (counts, sigmas), rows = measured.flat(), measured.rows
        shares = (counts / rows).astype(np.float32)
        sampling = _SAMPLING * np.maximum(counts, rows * _LEAST_SHARE + 1)
        precisions = (rows**2 / (sigmas**2 + sampling)).astype(np.float32)
        starts, cliques = starts_of(measured.sizes), _clique_matrix(list(measured.counts))
        faint = _FAINT * rows * min(rows * measured.total_precision / _AMPLE, 1)
        deviations = (sigmas / rows).astype(np.float32)
        return cls(starts, cliques, shares, precisions, deviations, float(faint))

    def moved(self, shifts: Floats | float) -> "Targets":
        """The targets with each share moved by so many deviations of its noise."""
        return self._replace(shares=(self.shares + shifts * self.deviations).astype(np.float32))


def initial_classes(
    measured: NoisyCells, classes: int, spread: float, rng: np.random.Generator
) -> LatentClasses:
    """Equal classes, whose log odds scatter by `spread` around each column's own counts."""
    parts = []
    for column in range(len(measured.sizes)):
        least = 0.3 * np.minimum(measured.precisions[column,] ** -0.5, measured.rows)
        odds = np.maximum(measured.counts[column,], least)[:, None]
        odds = odds * np.exp(rng.normal(0, spread, (len(odds), classes)))
        parts.append(odds / odds.sum(axis=0))
    weights = np.full(classes, 1 / classes, np.float32)
    return LatentClasses(weights, np.concatenate(parts, dtype=np.float32))


def fit_classes(
    start: LatentClasses, targets: Targets, penalty: float, steps: int, void: Flags
) -> LatentClasses:
    """The model after so many steps from `start`. The codes in `void` are held near zero."""
    weights, shares = start.weights.copy(), start.probabilities.copy()
    # The last row of each of these is for the classes' weights.
    logs = np.log(np.vstack([shares, weights]))
    gradient, mean, square = np.zeros((3, *logs.shape), np.float32)
    step = np.arange(1, steps + 1)
    rates = np.minimum(np.minimum(step / 10, 3 * (1.02 - step / steps)), 1)
    rates = (rates * np.sqrt(1 - 0.99**step) / (1 - 0.9**step)).astype(np.float32)
    import_module("scipy.linalg.cython_blas")  # Kernels multiply with SciPy's own BLAS.
    state = weights, shares, logs, gradient, mean, square
    with one_blas_thread():
        for first in range(0, steps, _STEPS_A_CALL):
            _descend(targets, float(penalty), void, rates[first : first + _STEPS_A_CALL], *state)
    return LatentClasses(weights, shares)


def cell_shares(model: LatentClasses, sizes: Sequence[int], cliques: Sequence[Clique]) -> Singles:
    """The model's probability of every cell of these marginals, end to end."""
    shares = np.empty(sum(cell_count(sizes, clique) for clique in cliques), np.float32)
    _fill_cells(starts_of(sizes), _clique_matrix(cliques), *model, shares)
    return shares


def _clique_matrix(cliques: Sequence[Clique]) -> Ints:
    """A row for each clique: its number of columns, and then the columns."""
    width = max(map(len, cliques))
    return np.array([(len(each), *each, *[0] * (width - len(each))) for each in cliques], np.int64)


@vector_kernel
def _halves(starts: Ints, clique: Ints) -> tuple[Ints, Ints]:
    """A clique's columns in two runs with about equally many combinations of codes."""
    columns = clique[1 : 1 + clique[0]]
    cells, before, cut = 1, 1, 0
    for column in columns:
        cells *= starts[column + 1] - starts[column]
    for column in columns[:-1]:
        size = starts[column + 1] - starts[column]
        if before * before * size >= cells:
            break
        before, cut = before * size, cut + 1
    return columns[:cut], columns[cut:]


@vector_kernel
def _products(starts: Ints, columns: Ints, shares: Singles, factors: Singles) -> Singles:
    """For each combination of these columns' codes and each class, its probability by `factors`."""
    products = factors.reshape(1, -1).copy()
    for column in columns:
        size = starts[column + 1] - starts[column]
        longer = np.empty((len(products) * size, len(factors)), np.float32)
        for row in range(len(products)):
            for code in range(size):
                out, left, right = (
                    longer[row * size + code],
                    products[row],
                    shares[starts[column] + code],
                )
                for k in range(len(factors)):
                    out[k] = left[k] * right[k]
        products = longer
    return products


@vector_kernel
def _add_pulls(starts: Ints, columns: Ints, pulls: Singles, gradient: Singles) -> None:
    """Add each combination's row of `pulls` to the gradient of each of its codes."""
    stride = 1
    for column in columns[::-1]:
        size = starts[column + 1] - starts[column]
        for row in range(len(pulls)):
            out, own = gradient[starts[column] + row // stride % size], pulls[row]
            for k in range(len(own)):
                out[k] += own[k]
        stride *= size


@vector_kernel
def _fill_cells(
    starts: Ints, cliques: Ints, weights: Singles, shares: Singles, cells: Singles
) -> None:
    done, ones = 0, np.ones_like(weights)
    for clique in cliques:
        left, right = _halves(starts, clique)
        table = _products(starts, left, shares, weights) @ _products(starts, right, shares, ones).T
        for share in table.ravel():
            cells[done] = share
            done += 1


@vector_kernel
def loss_gradient(
    targets: Targets,
    penalty: float,
    weights: Singles,
    shares: Singles,
    logs: Singles,
    gradient: Singles,
) -> None:
    """Fill `gradient` by the logarithm of each probability, and last of each class's weight."""
    starts, classes = targets.starts, len(weights)
    by_weight = gradient[-1]
    by_weight[:] = 0
    for code in range(len(shares)):
        own, out, own_logs, overall = shares[code], gradient[code], logs[code], np.float32(0)
        for k in range(classes):
            overall += weights[k] * own[k]
        overall = np.log(overall)
        for k in range(classes):
            out[k] = np.float32(penalty) * weights[k] * own[k] * (own_logs[k] - overall)
            by_weight[k] += out[k]
    done, ones = 0, np.ones_like(weights)
    pair_starts = np.full((len(starts) - 1, len(starts) - 1), -1)
    for clique in targets.cliques:
        if clique[0] == 2:
            one, other = clique[1], clique[2]
            pair_starts[one, other] = done
            done += (starts[one + 1] - starts[one]) * (starts[other + 1] - starts[other])
            continue
        # A marginal is the product of two matrices, one for each half of its columns.
        left, right = _halves(starts, clique)
        rows, columns = (
            _products(starts, left, shares, weights),
            _products(starts, right, shares, ones),
        )
        misses = rows @ columns.T
        flat, wanted, precisions = misses.ravel(), targets.shares[done:], targets.precisions[done:]
        for cell in range(len(flat)):
            flat[cell] = (flat[cell] - wanted[cell]) * precisions[cell]
        done += len(flat)
        by_row, by_column = misses @ columns, misses.T @ rows
        for row in range(len(rows)):
            for k in range(classes):
                by_row[row, k] *= rows[row, k]
                by_weight[k] += by_row[row, k]
        for row in range(len(columns)):
            for k in range(classes):
                by_column[row, k] *= columns[row, k]
        _add_pulls(starts, left, by_row, gradient)
        _add_pulls(starts, right, by_column, gradient)
    for column in range(len(starts) - 2):
        _add_pair_pulls(targets, column, pair_starts[column], weights, shares, gradient)


@vector_kernel
def _add_pair_pulls(
    targets: Targets,
    column: int,
    pair_starts: Ints,
    weights: Singles,
    shares: Singles,
    gradient: Singles,
) -> None:
    """Add the gradient of all pairs of `column` with a later one, side by side in one product.

    `pair_starts` has each pair's first cell in `targets`, or -1 if it was not measured.
    """
    starts, by_weight = targets.starts, gradient[-1]
    wanted, precisions = targets.shares, targets.precisions
    first, end = starts[column], starts[column + 1]
    rows, later = shares[first:end] * weights, shares[end:]
    misses = rows @ later.T
    for other in range(column + 1, len(starts) - 1):
        at, low, high = pair_starts[other], starts[other] - end, starts[other + 1] - end
        if at < 0:
            misses[:, low:high] = 0
            continue
        for row in range(len(rows)):
            for code in range(low, high):
                misses[row, code] = (misses[row, code] - wanted[at]) * precisions[at]
                at += 1
    by_row, by_later = misses @ later, misses.T @ rows
    for row in range(len(rows)):
        for k in range(len(weights)):
            gradient[first + row, k] += by_row[row, k] * rows[row, k]
            by_weight[k] += by_row[row, k] * rows[row, k]
    for code in range(len(later)):
        out, pull, own = gradient[end + code], by_later[code], later[code]
        for k in range(len(weights)):
            out[k] += pull[k] * own[k]


@vector_kernel
def _descend(
    targets: Targets,
    penalty: float,
    void: Flags,
    rates: Singles,
    weights: Singles,
    shares: Singles,
    logs: Singles,
    gradient: Singles,
    mean: Singles,
    square: Singles,
) -> None:
    """One step of Adam for each of `rates`, on the logits of every column in every class."""
    starts, classes, sums = targets.starts, len(weights), np.empty_like(weights)
    faint = np.float32(targets.faint)
    for rate in rates:
        loss_gradient(targets, penalty, weights, shares, logs, gradient)
        for column in range(len(starts) - 1):
            sums[:] = 0
            for code in range(starts[column], starts[column + 1]):
                for k in range(classes):
                    sums[k] += gradient[code, k]
            for code in range(starts[column], starts[column + 1]):
                for k in range(classes):
                    gradient[code, k] = (gradient[code, k] - sums[k] * shares[code, k]) / weights[k]
                size = np.float32(rate * _RATE)
                _adam(logs[code], gradient[code], mean[code], square[code], size, faint)
                if void[code]:
                    logs[code] = _LEAST_LOG
            _normalise(logs, shares, starts[column], starts[column + 1], sums)
        total = gradient[-1].sum()
        for k in range(classes):
            gradient[-1, k] -= total * weights[k]
        size = np.float32(rate * _WEIGHT_RATE)
        _adam(logs[-1], gradient[-1], mean[-1], square[-1], size, np.float32(1e-8))
        total = np.float32(0)
        for k in range(classes):
            weights[k] = np.exp(logs[-1, k])
            total += weights[k]
        for k in range(classes):
            weights[k] /= total
            logs[-1, k] = max(np.log(weights[k]), _LEAST_LOG)


@vector_kernel
def _adam(
    logs: Singles,
    gradient: Singles,
    mean: Singles,
    square: Singles,
    size: np.float32,
    faint: np.float32,
) -> None:
    for k in range(len(logs)):
        mean[k] += np.float32(0.1) * (gradient[k] - mean[k])
        square[k] += np.float32(0.01) * (gradient[k] * gradient[k] - square[k])
        logs[k] -= size * mean[k] / (np.sqrt(square[k]) + faint)


@vector_kernel
def _normalise(logs: Singles, shares: Singles, first: int, end: int, sums: Singles) -> None:
    """Make the rows from `first` to `end` a distribution in each class, and `logs` its logs."""
    sums[:] = 0
    for code in range(first, end):
        for k in range(len(sums)):
            logs[code, k] = max(logs[code, k], np.float32(_LEAST_LOG))
            shares[code, k] = np.exp(logs[code, k])
            sums[k] += shares[code, k]
    for code in range(first, end):
        for k in range(len(sums)):
            shares[code, k] /= sums[k]
    for k in range(len(sums)):
        sums[k] = np.log(sums[k])
    for code in range(first, end):
        for k in range(len(sums)):
            logs[code, k] -= sums[k]
