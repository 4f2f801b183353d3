"""Growing trees: each short cut gives what plain counting gives."""

import numpy as np
import pytest

import veilmine as vm
from benchmarks.wide import wide_table
from veilmine.data.domain import Domain
from veilmine.data.rows import DenseRows, SparseRows
from veilmine.density.learn.grow import grow
from veilmine.density.learn.local_counts import LocalCounts
from veilmine.density.learn.split import SplitRule
from veilmine.density.settings import Settings


def baskets(weighted, items=36, rows=700):
    """The same baskets in both forms. Item 0 is in most of them, and item 1 in all."""
    rng = np.random.default_rng(1)
    held = rng.random((items, rows)) < 0.15
    for at in range(2, items):
        held[at] |= held[rng.integers(at)] & (rng.random(rows) < 0.5)
    held[0], held[1] = ~held[0], True
    weights = rng.integers(1, 40, rows) if weighted else np.full(rows, 3)
    sparse = SparseRows.of_pairs(*np.nonzero(held.T), items, weights)
    return sparse, DenseRows(held.astype(np.uint16), sparse.sizes, weights)


@pytest.mark.parametrize(
    ("weighted", "rule"),
    [(False, None), (True, SplitRule(max_leaves=6)), (True, SplitRule(hoeffding=True))],
)
def test_trees_of_items_are_those_that_questions_give(weighted, rule):
    domain = Domain.of_items([f"i{at}" for at in range(36)])
    quick, plain = (
        grow(domain, LocalCounts(rows), Settings(chains=1), rule=rule) for rows in baskets(weighted)
    )
    assert plain.leaves > 2 * len(domain)
    for tree, twin in zip(quick.chains[0], plain.chains[0], strict=True):
        for part in ("column", "value", "child", "counts"):
            assert np.array_equal(getattr(tree, part), getattr(twin, part))


@pytest.mark.parametrize("form", [0, 1])
def test_pairs_are_counted_by_weight(form, monkeypatch):
    monkeypatch.setattr("veilmine.density.learn.pairs._BLOCK_ROWS", 100)
    rows = baskets(weighted=True)
    features = np.array([0, 1, 2, 3, 5, 8, 20, 21, 71])
    held = rows[1].codes[features // 2] == features[:, None] % 2
    expected = (held * rows[1].weights) @ held.T
    assert np.array_equal(LocalCounts(rows[form]).pairs(features), expected)


@pytest.mark.parametrize("way", ["learn", "merge", "update"])
def test_a_wide_table_is_learned_without_its_noise(way):
    table = wide_table(40, 7000)
    first, second, unseen = table[:3000], table[3000:6000], table[6000:]
    model = vm.learn(first, chains=1)
    if way == "merge":
        model = vm.merge([model, vm.learn(second, chains=1)])
    elif way == "update":
        model = vm.learn(second, update=model)
    # The table's entropy is 54.6 nats, and that of its columns taken one by one 64.4.
    assert model.score_samples(unseen).mean() > -57
    assert model.density.leaves < 40 * 40
