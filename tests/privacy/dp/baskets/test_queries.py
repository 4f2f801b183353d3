"""The sums over baskets: their values, and what one unit moves."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from veilmine.data.rows import SparseRows
from veilmine.itemsets.sets import pad_itemsets
from veilmine.privacy.dp.baskets.holdings import OwnedBaskets, WeightedLog
from veilmine.privacy.dp.baskets.queries import WHOLE, HeldHistogram, PatternCounts

basket = st.lists(st.integers(0, 6), unique=True)
baskets = st.lists(basket, max_size=12)
itemsets = st.lists(st.frozensets(st.integers(0, 6), min_size=1), min_size=1, unique=True)


def sparse(lists):
    owners = np.repeat(np.arange(len(lists)), np.array(list(map(len, lists)), int))
    items = np.array([item for each in lists for item in each], int)
    return SparseRows.of_pairs(owners, items, 7, np.ones(len(lists), np.int64))


def rows_of(lists):
    return WeightedLog.of_baskets(sparse(lists))


def matrix_of(sets):
    items = [item for each in sets for item in sorted(each)]
    return pad_itemsets(np.array(items), np.array(list(map(len, sets))))


@given(baskets, itemsets)
def test_counts_within_the_bound_are_exact(lists, sets):
    counts = PatternCounts(matrix_of(sets), len(sets)).total(rows_of(lists))
    assert counts.tolist() == [WHOLE * sum(each <= set(own) for own in lists) for each in sets]


@given(baskets, basket, itemsets, st.integers(1, 5))
def test_one_basket_moves_a_sum_by_at_most_its_norm(lists, extra, sets, bound):
    sets = matrix_of(sets)
    for query in PatternCounts(sets, bound), HeldHistogram(sets):
        moved = query.total(rows_of([extra, *lists])) - query.total(rows_of(lists))
        assert moved @ moved <= query.norm**2


def owned(people):
    """Each person's baskets, which share a weight of 60."""
    rows = sparse([each for own in people for each in own])
    sizes = np.array(list(map(len, people)), int)
    weights, persons = np.repeat(60 // sizes, sizes), np.repeat(np.arange(len(people)), sizes)
    return WeightedLog.of_baskets(OwnedBaskets(rows.starts, rows.items, 7, weights, persons, 60))


person = st.lists(basket, min_size=1, max_size=5)


@given(st.lists(person, max_size=5), person, itemsets, st.sampled_from([0.01, 0.3, 1, 2.5]))
def test_a_person_is_bounded_as_a_whole(monkeypatch, people, extra, sets, bound):
    monkeypatch.setattr("veilmine.privacy.dp.baskets.holdings._ENTRIES_AT_ONCE", 3)
    sets = matrix_of(sets)
    for query in PatternCounts(sets, bound), HeldHistogram(sets):
        moved = query.total(owned([*people[:2], extra, *people[2:]])) - query.total(owned(people))
        assert moved @ moved <= (60 * query.norm) ** 2


def test_a_person_whose_baskets_differ_loses_nothing_to_a_bound_of_one():
    counts = PatternCounts(matrix_of([{0}, {1}, {2}, {3}]), 1).total(owned([[[0, 1], [2, 3]]]))
    assert counts.tolist() == [30 * WHOLE] * 4
