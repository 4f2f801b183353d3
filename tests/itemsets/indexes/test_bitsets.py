import numpy as np
import pytest

from veilmine.data.domain import Column, Domain
from veilmine.data.rows import DenseRows, SparseRows
from veilmine.itemsets.indexes.bitsets import Bitsets
from veilmine.itemsets.items import Items
from veilmine.itemsets.sets import PAD, dictionary_order, tidy


@pytest.mark.parametrize("threads", ["1", "3"])
@pytest.mark.parametrize("sparse", [False, True])
def test_counts_are_sums_of_weights_over_many_words_and_digits(sparse, threads, monkeypatch):
    monkeypatch.setenv("VEILMINE_THREADS", threads)
    monkeypatch.setattr("veilmine.itemsets.indexes.bitsets._WORDS_A_TASK", 1)
    rng = np.random.default_rng(0)
    held = rng.random((20, 9000)) < np.linspace(0.01, 0.9, 20)[:, None]
    weights = rng.integers(1, 2**40, 9000)
    if sparse:
        rows = SparseRows.of_pairs(*np.nonzero(held.T), 20, weights)
    else:
        rows = DenseRows(held.astype(np.uint16), (2,) * 20, weights)
    domain = Domain(tuple(Column(f"{at:02}", ("x",)) for at in range(20)))
    bitsets = Bitsets.of(rows, Items.of(domain, {(at, 1, 1) for at in range(20)}))
    sets = tidy(np.where(rng.random((600, 20)) < 0.15, np.arange(20), PAD).astype(np.int32))

    for order in (np.arange(600), dictionary_order(sets)):
        expected = [weights[held[row[row != PAD]].all(axis=0)].sum() for row in sets[order]]
        assert bitsets.count(sets[order]).tolist() == expected
    both = held[3] & held[15]
    expected = [weights[both & held[row[row != PAD]].all(axis=0)].sum() for row in sets]
    assert bitsets.where([3, 15]).count(sets).tolist() == expected


@pytest.mark.parametrize("items", [3, 254, 255, 70_000])
@pytest.mark.parametrize("spread", [2, 2**40])
def test_dictionary_order_is_that_of_tuples(items, spread):
    rng = np.random.default_rng(0)
    sets = rng.choice([PAD, 0, 1, items - 1, items], (300, 9)).astype(np.int32)
    first = rng.integers(-2, 2, 300) * spread
    expected = sorted(range(300), key=lambda row: (first[row], *sets[row]))
    assert dictionary_order(sets, first).tolist() == expected
