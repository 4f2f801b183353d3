"""Mining a model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.itemsets import naive
from veilmine.api.itemsets import frequent_itemsets
from veilmine.data.domain import Column, Domain
from veilmine.density.density import Density
from veilmine.density.model import learn, model_of
from veilmine.density.query.inference import expanded
from veilmine.density.settings import Settings
from veilmine.density.trees import Tree
from veilmine.errors import InputError, VeilmineWarning
from veilmine.itemsets.items import Items, names_in
from veilmine.itemsets.miners.apriori import apriori
from veilmine.itemsets.miners.ison import ison, path_itemsets
from veilmine.itemsets.miners.search import Search
from veilmine.itemsets.sets import pad_itemsets, tidy


def model_supports(model):
    """The support of every itemset, straight from the expanded rows."""
    rows, domain, supports = expanded(model.density).rows, model.density.domain, {}
    for codes, weight in zip(rows.dense(0, len(rows)), rows.weights, strict=True):
        for items in naive.subsets(domain.item(at, code) for at, code in enumerate(codes) if code):
            supports[items] = supports.get(items, 0) + int(weight)
    return {items: weight / rows.weights.sum() for items, weight in supports.items()}


@given(naive.baskets, naive.baskets, st.integers(1, 4), st.integers(1, 7))
def test_any_paths_lead_to_the_level_wise_result_and_nothing_is_counted_twice(
    rows, paths, least, longest
):
    counts, asked = naive.all_counts(rows), []

    def count(sets):
        named = list(map(tuple, names_in(sets, naive.LETTERS)))
        asked.extend(named)
        return np.array([counts[items] for items in named], np.int64)

    def result(sets, found):
        return sorted(zip(map(tuple, names_in(sets, naive.LETTERS)), found.tolist(), strict=True))

    numbers = np.array([naive.LETTERS.index(item) for path in paths for item in path])
    seeds = tidy(pad_itemsets(numbers, np.array([len(path) for path in paths])))
    merged = result(
        *ison(Search(count, np.arange(7).repeat(2).reshape(-1, 2), least, longest), seeds)
    )
    assert len(asked) == len(set(asked))
    assert merged == result(
        *apriori(Search(count, np.arange(7).repeat(2).reshape(-1, 2), least, longest))
    )
    assert dict(merged) == {k: n for k, n in counts.items() if n >= least and len(k) <= longest}


def test_a_path_gives_its_equality_tests_with_each_value_of_its_column():
    domain = Domain((Column("a", ("x", "y")), Column("b", ("u", "v"))))
    nodes = [np.array(each, np.int32) for each in ([0, -1, -1], [2, 0, 0], [1, 0, 1])]
    chain = Tree.stump(0, np.array([0.0, 1, 1])), Tree(1, *nodes, np.ones((2, 3)))
    items = Items.of(domain, {(0, 1, 1), (0, 2, 2), (1, 1, 1), (1, 2, 2)})
    paths = path_itemsets(Density(domain, (chain,), np.ones(1), 2), items)
    assert sorted(map(" ".join, names_in(paths, items.names))) == [
        *("a=x", "a=y", "a=y b=u", "a=y b=v", "b=u", "b=v")
    ]


@pytest.mark.parametrize("support", [0.3, 0.002, 0.05])
def test_equals_a_search_of_all_the_supports_of_the_model(model, support):
    expected = {items: s for items, s in model_supports(model).items() if s >= support}
    assert dict(iter(frequent_itemsets(model, min_support=support))) == expected


def test_constraints_on_a_model_equal_filtering(model):
    whole = list(frequent_itemsets(model, min_support=0.01))
    assert list(frequent_itemsets(model, top=50)) == whole[:50]
    assert list(frequent_itemsets(model, min_count=40)) == whole
    found = frequent_itemsets(model, min_support=0.01, with_items=["c=v1"], max_len=3)
    assert list(found) == [each for each in whole if "c=v1" in each.items and len(each.items) <= 3]
    found = frequent_itemsets(model, min_support=0.01, drop=["a"])
    assert list(found) == [each for each in whole if not each.items[0].startswith("a=")]
    maximal = [e for e in whole if not any(set(e.items) < set(other.items) for other in whole)]
    assert list(frequent_itemsets(model, min_support=0.01, kind="maximal")) == maximal


def test_closed_on_a_model_sees_through_the_smoothing(table, model):
    exact = frequent_itemsets(
        table, min_support=0.1, kind="closed", method="apriori", tolerance=0.01
    )
    found = frequent_itemsets(model, min_support=0.1, kind="closed")
    assert ("a=v0",) not in dict(iter(found))
    assert set(dict(iter(found))) == set(dict(iter(exact)))
    assert "within 1%" in repr(found)


def test_data_a_model_and_its_file_give_the_same(table, model, tmp_path):
    model.save(tmp_path / "m.vmine")
    sources = table, model, tmp_path / "m.vmine"
    results = [frequent_itemsets(each, min_support=0.05, method="ison") for each in sources]
    assert [dict(iter(each)) for each in results] == [pytest.approx(dict(iter(results[0])))] * 3
    with pytest.raises(InputError, match="holds none"):
        frequent_itemsets(tmp_path / "m.vmine", method="apriori")
    with pytest.warns(VeilmineWarning, match="already learned: bins="):
        frequent_itemsets(model, bins=3)


def test_supports_under_evidence_are_conditional_probabilities(model):
    found = frequent_itemsets(model, min_support=0.1, given=["b=v1"])
    assert found.rows == round(4000 * model.probability("b=v1"))
    assert len(found) > 10
    for items, support in found:
        assert "b=v1" not in items
        assert support == pytest.approx(model.probability(items, given="b=v1"), abs=1e-6)


def test_a_tiny_table_points_to_the_exact_method():
    with pytest.warns(VeilmineWarning, match="12 rows.*too small to estimate.*method=.apriori."):
        frequent_itemsets(naive.related_table(12), min_support=0.3, method="ison")


def test_a_basket_model_refuses_supports_that_it_was_not_built_for():
    domain = Domain.of_items(["a", "b"])
    chain = tuple(Tree.stump(at, np.array([500.0, 500])) for at in range(2))
    model = model_of(Density(domain, (chain,), np.ones(1), 1000, unmodelled={"c": 30}), Settings())
    assert len(frequent_itemsets(model, min_support=0.04)) == 3
    assert frequent_itemsets(model).min_support == 0.05
    for options in ({"min_support": 0.03}, {"top": 4}, {"min_support": 0.05, "given": "a"}):
        with pytest.raises(InputError, match="learn --min-support"):
            frequent_itemsets(model, **options)


def test_poet_finds_only_frequent_itemsets_and_more_with_more_draws(model):
    whole = set(frequent_itemsets(model, min_support=0.02))
    found = [
        set(frequent_itemsets(model, min_support=0.02, method="poet", draws=draws))
        for draws in (50, 500, 50_000, 50)
    ]
    assert 0 < len(found[0]) < len(found[1]) < len(whole)
    assert found[1] < whole == found[2]
    assert found[0] == found[3]


def test_recovers_the_itemsets_of_adult(shared_data):
    path = shared_data / "tables" / "adult.csv.gz"
    columns = [
        "workclass",
        "education",
        "marital-status",
        "occupation",
        "relationship",
        "race",
        "gender",
    ]
    columns += ["native-country", "income"]
    exact = dict(iter(frequent_itemsets(path, columns=columns, min_support=0.01, method="apriori")))
    found = dict(iter(frequent_itemsets(learn(path, columns=columns), min_support=0.01)))
    assert len(exact) == 8053
    assert 2 * len(found.keys() & exact.keys()) / (len(found) + len(exact)) >= 0.98
