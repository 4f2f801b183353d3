"""The latent class fit, against a naive twin that enumerates the whole table."""

from functools import reduce

import numpy as np
import pytest

from veilmine._runtime.arrays import starts_of
from veilmine.density.uncertainty.latent_classes import LatentClasses
from veilmine.privacy.dp.tables.cells import NoisyCells
from veilmine.privacy.dp.tables.fit import (
    Targets,
    cell_shares,
    fit_classes,
    initial_classes,
    loss_gradient,
)

SIZES = (2, 3, 4, 2)
CLIQUES = [(0,), (1,), (2,), (3,), (0, 2), (1, 2, 3), (2, 3), (0, 1), (0, 1, 2, 3)]
NONE_VOID = np.zeros(sum(SIZES), bool)


def whole_table(weights, probabilities):
    columns = np.split(np.asarray(probabilities, float), starts_of(SIZES)[1:-1])
    classes = (reduce(np.multiply.outer, own) for own in zip(*(c.T for c in columns), strict=True))
    return sum(float(weight) * table for weight, table in zip(weights, classes, strict=True))


def marginal(table, clique):
    return table.sum(axis=tuple(set(range(len(SIZES))) - set(clique))).ravel()


def measurements(table, rows=10_000, sigma=10):
    measured = NoisyCells(SIZES, rows)
    for clique in CLIQUES:
        measured.add(clique, rows * marginal(table, clique), sigma**2)
    return measured


@pytest.fixture
def truth():
    return np.random.default_rng(0).dirichlet(np.ones(48)).reshape(SIZES)


def test_cells_equal_those_of_the_whole_table(truth):
    model = initial_classes(measurements(truth), 5, 1, np.random.default_rng(1))
    expected = np.concatenate([marginal(whole_table(*model), clique) for clique in CLIQUES])
    assert cell_shares(model, SIZES, CLIQUES) == pytest.approx(expected, rel=1e-5)


def test_the_gradient_is_that_of_the_stated_loss(truth):
    measured, penalty = measurements(truth), 3000.0
    model = initial_classes(measured, 3, 1, np.random.default_rng(1))
    counts, sigmas = measured.flat()

    def split(logits):
        parts = np.split(np.exp(logits[:-1]), starts_of(SIZES)[1:-1])
        weights = np.exp(logits[-1]) / np.exp(logits[-1]).sum()
        return weights, np.vstack([part / part.sum(axis=0) for part in parts])

    def loss(logits):
        weights, shares = split(logits)
        cells = np.concatenate([marginal(whole_table(weights, shares), c) for c in CLIQUES])
        information = np.sum(weights * shares * np.log(shares / (shares @ weights)[:, None]))
        variances = sigmas**2 + 0.03 * np.maximum(counts, 2)
        return np.sum((measured.rows * cells - counts) ** 2 / variances) / 2 + penalty * information

    logs = np.log(np.vstack([model.probabilities, model.weights]))
    gradient = np.empty_like(logs)
    loss_gradient(Targets.of(measured), penalty, *model, logs, gradient)
    for step in np.random.default_rng(2).normal(0, 1e-6, (5, *logs.shape)):
        ends = [logs.astype(float) + side * step for side in (1, -1)]
        after, before = (np.log(np.vstack(split(end)[::-1])) for end in ends)
        change = loss(ends[0]) - loss(ends[1])
        assert np.sum(gradient * (after - before)) == pytest.approx(change, rel=1e-3)


def test_a_fit_recovers_a_table_and_a_heavy_penalty_makes_columns_independent(truth):
    measured = measurements(truth)
    start = initial_classes(measured, 32, 0.3, np.random.default_rng(1))
    free, bound = (fit_classes(start, Targets.of(measured), p, 500, NONE_VOID) for p in (0.0, 1e7))
    assert whole_table(*free) == pytest.approx(truth, abs=1e-3)
    table = whole_table(*bound)
    alone = reduce(np.multiply.outer, (marginal(table, (at,)) for at in range(4)))
    assert table == pytest.approx(alone, abs=1e-3)


def test_a_void_code_gets_no_rows(truth):
    measured, void = measurements(truth), np.arange(sum(SIZES)) == 4
    start = initial_classes(measured, 4, 0.3, np.random.default_rng(1))
    model = LatentClasses.mean([fit_classes(start, Targets.of(measured), 0.0, 50, void)] * 2)
    assert cell_shares(model, SIZES, [(1,)]) @ [[0, 1], [0, 1], [1, 1]] == pytest.approx(
        [0, 1], abs=1e-4
    )


def test_a_fit_converges_however_heavy_the_noise_is_said_to_be(truth):
    measured = measurements(truth, rows=100_000, sigma=1000)
    start = initial_classes(measured, 32, 0.3, np.random.default_rng(1))
    model = fit_classes(start, Targets.of(measured), 0.0, 500, NONE_VOID)
    assert whole_table(*model) == pytest.approx(truth, abs=1e-3)
