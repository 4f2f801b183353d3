"""Particles that run singly, against the enumerated density."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings

import veilmine as vm
from tests.density import naive
from veilmine.density.query import expansion
from veilmine.density.query.expansion import expand


@pytest.fixture
def singly(monkeypatch):
    monkeypatch.setattr(expansion._Walk, "scatters", lambda self, particles: True)
    monkeypatch.setattr(expansion, "_reach", lambda *_: 1 << 60)


def assert_follows(density, particles, likelihoods=None):
    """Every possible row has its share, within five standard errors of independent draws."""
    sizes, found = density.domain.sizes, expand(density, particles, [0], likelihoods=likelihoods)
    assert found.rows.weights.max() == 1
    every = list(product(*map(range, sizes)))
    true = np.array([naive.row_probability(density, codes) for codes in every])
    for column, shares in (likelihoods or {}).items():
        true *= shares[np.array(every)[:, column]]
    cells = np.ravel_multi_index(found.rows.dense(0, len(found.rows)).T, sizes)
    counts = np.bincount(cells, found.likelihood, len(every))
    assert not counts[true == 0].any()
    assert np.all(np.abs(counts - particles * true) <= 5 * np.sqrt(particles * true) + 2)


@given(naive.tables(columns=(3, 4), rows=(300, 1500)))
@settings(max_examples=5)
def test_rows_follow_the_density(singly, table):
    density = vm.learn(table, chains=2).density
    assert_follows(density, 70_001)
    shares = np.resize([0.5, 1, 0], density.domain.sizes[1])
    assert_follows(density, 70_001, {1: shares})


def test_baskets_follow_the_density(singly):
    rng = np.random.default_rng(0)
    chances = np.array([[0.9, 0.01, 0.3, 0.02, 0.002, 0.1], [0.6, 0.2, 0.01, 0.1, 0.05, 0.1]])
    held = rng.random((4000, 6)) < chances[rng.integers(2, size=4000)]
    density = vm.learn([[f"i{at}" for at in np.flatnonzero(row)] for row in held]).density
    assert_follows(density, 200_003)
    assert_follows(density, 200_003, {2: np.array([0.0, 1.0])})


def test_a_value_beside_its_predictors_is_exact_up_to_rounding(singly):
    density = vm.learn(naive.random_table(1, [4, 4], 2000), chains=1).density
    counts = np.bincount(expand(density, 30_000, [0]).rows.cells([0, 1]), minlength=25)
    true = [naive.row_probability(density, codes) for codes in product(range(5), repeat=2)]
    # Values that share a leaf are parted at random, so only the last column's own sums are exact.
    last = density.chains[0][-1].target
    gaps = (counts - 30_000 * np.array(true)).reshape(5, 5).sum(axis=1 - last)
    assert np.abs(gaps).max() < 6


def test_only_a_chain_with_many_likely_rows_runs_singly():
    wide = vm.learn(naive.random_table(2, [4] * 30, 500), chains=1).density
    assert len(expand(wide, 5000, [0]).rows) == 5000
    narrow = replace(wide, chains=(wide.chains[0][:3],))
    assert len(expand(narrow, 5000, [0]).rows) <= 64
