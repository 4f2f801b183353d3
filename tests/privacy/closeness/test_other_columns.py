"""Releases of models whose particles scatter, and the reuse of a wide model's trees."""

import importlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import veilmine as vm
from benchmarks import datasets
from benchmarks.wide import wide_table
from tests.density import naive
from tests.privacy.closeness.test_protect import content_of, total_variation
from veilmine.density.query.expansion import expand
from veilmine.density.trees import LEAF, Tree
from veilmine.privacy.closeness.other_columns import prune
from veilmine.privacy.closeness.particles import Particles, particles_of

pytestmark = pytest.mark.filterwarnings("ignore:Here the sensitive")


@pytest.fixture
def scattered(monkeypatch):
    """Small tables, of which every row can be scored, take the path of wide ones."""
    module = importlib.import_module("veilmine.privacy.closeness.protect")

    def drawn(density):
        return Particles(expand(density, 1 << 15, [0]).rows, density.rows / (1 << 15))

    monkeypatch.setattr(module, "particles_of", drawn)


def leading_trees(release, sensitive):
    return [tree for chain in release.density.chains for tree in chain[: -len(sensitive)]]


@given(
    naive.tables(columns=(3, 4), rows=(300, 1500)),
    st.sampled_from([["c0"], ["c1"], ["c2", "c0"]]),
    st.sampled_from([0, 0.05, 0.3]),
    st.sampled_from([10, 60]),
)
@settings(max_examples=6)
def test_reused_trees_keep_t_and_the_group_size(scattered, tmp_path, table, sensitive, t, least):
    model = vm.learn(table, chains=2)
    vm.protect(model, sensitive=sensitive, t=t, min_group=least).save(tmp_path / "r.vmine")
    release = vm.load(tmp_path / "r.vmine")
    assert total_variation(release, sensitive) <= t + 1e-9
    assert vm.audit(release)["holds"]
    for tree in leading_trees(release, sensitive):
        assert tree.counts.sum(axis=1).min() > least - 1e-6
        assert tree.counts.sum() == pytest.approx(len(table))


def test_reused_trees_follow_their_values_through_pooling(scattered, tmp_path):
    table = naive.random_table(5, [4, 4, 4, 3], 4000)
    table.loc[:2, ["c0", "c1"]] = "Aardvark"
    model = vm.learn(table)
    release = vm.protect(model, sensitive="c3", t=0.2)
    release.save(tmp_path / "r.vmine")
    assert b"Aardvark" not in content_of(tmp_path / "r.vmine")
    assert vm.compare(model, release)["largest_move_elsewhere"] < 0.005


def test_pruning_puts_the_heavier_side_in_place_of_a_split():
    links = np.array([[0, LEAF, 1, LEAF, LEAF], [1, 0, 2, 0, 0], [1, 0, 3, 1, 2]], np.int32)
    tree = Tree(2, *links, np.array([[1.0, 2], [20, 5], [7, 30]]))
    assert prune(tree, 3).column.tolist() == tree.column.tolist()
    pruned = prune(tree, 10)
    assert (pruned.column.tolist(), pruned.value[0]) == ([1, LEAF, LEAF], 2)
    assert prune(tree, 30).column.tolist() == [LEAF]


def test_particles_that_stay_in_groups_are_those_of_the_miners():
    particles = particles_of(vm.learn(naive.random_table(0, [3, 3], 500)).density)
    assert (particles.noise, particles.rows.weights.sum()) == (0, 1 << 32)


@pytest.mark.slow
@pytest.mark.parametrize("columns", [12, 40])
def test_the_wide_table_keeps_its_t_and_its_other_itemsets(columns):
    table = wide_table(columns)
    model = vm.learn(table)
    assert particles_of(model.density).noise == 1 / 16
    release = vm.protect(model, sensitive="c0", t=0.2)
    known = table[:2000].drop(columns="c0")
    joint = np.exp([release.score_samples(known.assign(c0=value)) for value in "abcde"]).T
    overall = release.sample(50_000).to_pandas()["c0"].value_counts(normalize=True).sort_index()
    distances = (
        np.abs(joint / joint.sum(axis=1, keepdims=True) - overall.to_numpy()).sum(axis=1) / 2
    )
    assert 0.15 < distances.max() < 0.21
    assert vm.audit(release)["holds"]
    found = datasets.supports(release, 0.08, drop=["c0"])
    assert datasets.f1(found, datasets.exact(table, 0.08, drop=["c0"])) > 0.99
