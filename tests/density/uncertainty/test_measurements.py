"""Counts from noisy marginals, against the rows and against the noise that they really have."""

import numpy as np
import pytest

from veilmine.data.rows import DenseRows
from veilmine.density.uncertainty.measurements import Measurements
from veilmine.density.uncertainty.noisy_marginals import LEFT_OUT, Axis
from veilmine.privacy.dp.noisy_sums import NoisySum
from veilmine.privacy.dp.tables.marginals import MarginalsQuery, measure_marginals

SIZES = (4, 3, 3)
A, B, Y = Axis(0, (0, 1, 2, 3)), Axis(1, (0, 1, 2)), Axis(2, (LEFT_OUT, 0, 1))
COARSE_A, CENTRED_A, CENTRED_B = (
    Axis(0, (0, 1, 0, 0), True),
    A._replace(centred=True),
    B._replace(centred=True),
)
PARTS = {
    (A, Y): 2,
    (B, Y): 1,
    (COARSE_A, Y): 1,
    (COARSE_A, CENTRED_B, Y): 3,
    (CENTRED_A, CENTRED_B, Y): 1,
}
# The events a=1 b=2 y=2, a=1 b=2, a=1 y=2 and all rows, each among those whose y is known.
EVENTS = {
    0: np.array([[[0, 1, 0, 0]] * 3 + [[1] * 4]], float),
    1: np.array([[[0, 0, 1]] * 2 + [[1] * 3] * 2], float),
    2: np.array([[[0, 0, 1], [0, 1, 1]] * 2], float),
}


class GaussianSums:
    def __init__(self, deviation):
        self.rng, self.deviation = np.random.default_rng(0), deviation
        codes = np.array([self.rng.integers(size, size=3000) for size in SIZES], np.uint16)
        self.rows = DenseRows(codes, SIZES, np.ones(3000, np.int64)).project(range(3))

    def measure(self, query, share):
        total, sigma = query.total(self.rows), self.deviation * query.norm
        return NoisySum(total + self.rng.normal(0, sigma, len(total)), sigma)

    def measured(self):
        return Measurements().plus(measure_marginals(self, PARTS, 1))

    def true(self):
        held = [EVENTS[at][0][:, codes] for at, codes in enumerate(self.rows.codes)]
        return np.prod(held, axis=0) @ self.rows.weights


def test_without_noise_the_counts_are_those_of_the_rows():
    sums = GaussianSums(1e-9)
    assert sums.measured().counts(EVENTS).values[0] == pytest.approx(sums.true())


def test_the_stated_covariance_is_that_of_the_errors():
    sums = GaussianSums(5)
    found = [sums.measured().counts(EVENTS) for _ in range(600)]
    errors = np.array([each.values[0] for each in found]) - sums.true()
    white = errors @ np.linalg.inv(np.linalg.cholesky(found[0].covariance[0])).T
    assert white.T @ white / len(white) == pytest.approx(np.eye(4), abs=0.2)


@pytest.mark.parametrize("condition", [[0, 0.5, 1], [1, 0, 0]])
def test_only_what_a_marginal_tells_apart_is_measured(condition):
    measured = Measurements().plus(
        measure_marginals(GaussianSums(1), {(Axis(2, (-1, 0, 0)),): 1}, 1)
    )
    assert np.isnan(measured.counts({2: np.array([[condition]], float)}).values).all()


def test_a_projection_keeps_the_counts_of_its_columns():
    sums = GaussianSums(1e-9)
    events = {0: EVENTS[2][:, 2:], 1: EVENTS[0][:, 2:]}
    assert sums.measured().project([2, 0]).counts(events).values[0] == pytest.approx(
        sums.true()[2:]
    )


def test_no_row_moves_a_query_by_more_than_its_norm():
    query = MarginalsQuery([A, Y, COARSE_A, CENTRED_B], [(0, 1), (2, 3, 1), (3,)], [3, 2, 5])
    rows = np.indices(SIZES, np.uint16).reshape(3, -1, 1).transpose(1, 0, 2)
    moves = [np.linalg.norm(query.total(DenseRows(row, SIZES, np.ones(1, int)))) for row in rows]
    assert query.norm * (1 - 1e-12) < max(moves) <= query.norm


@pytest.mark.parametrize(
    ("axes", "marginal"),
    [
        ([Axis(3, (0, 1, 2))], (0,)),
        ([Axis(1, (0, 1))], (0,)),
        ([Axis(1, (0, 2, -2))], (0,)),
        ([Axis(1, (0, 0, 0), True)], (0,)),
        ([B], (1,)),
        ([B], (0, 0)),
    ],
)
def test_a_query_that_does_not_suit_the_columns_does_not_fit(axes, marginal):
    rows = GaussianSums(1).rows
    assert MarginalsQuery([B], [(0,)], [1]).fits(rows)
    assert not MarginalsQuery(axes, [marginal], [1]).fits(rows)
