import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.itemsets import naive
from veilmine.api.itemsets import association_rules, frequent_itemsets
from veilmine.errors import InputError, VeilmineWarning
from veilmine.itemsets.rules import generation

pytestmark = pytest.mark.filterwarnings("ignore::veilmine.errors.VeilmineWarning")
confidences = st.sampled_from([0, 0.5, 0.75, 1])


def exact(data, **options):
    return association_rules(data, method="apriori", **options)


def by_sides(rules):
    found = {(rule.antecedents, rule.consequents): rule.confidence for rule in rules}
    assert len(found) == len(rules)
    return found


def floats(rules):
    return {sides: float(confidence) for sides, confidence in rules.items()}


@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
@given(naive.baskets, st.integers(1, 3), confidences)
def test_equals_brute_force_from_data_and_from_itemsets(kind, rows, least, confidence):
    expected = floats(naive.rules(rows, naive.frequent(rows, least, kind), confidence))
    assert by_sides(exact(rows, min_count=least, min_confidence=confidence, kind=kind)) == expected
    itemsets = frequent_itemsets(rows, method="apriori", min_count=least, kind=kind)
    assert by_sides(association_rules(itemsets, min_confidence=confidence)) == expected


@given(naive.baskets, confidences)
def test_pruning_keeps_of_each_itemset_one_rule_that_beats_every_simpler_one(rows, confidence):
    every = naive.rules(rows, naive.frequent(rows, 1), confidence)
    expected = {
        (left, right): value
        for (left, right), value in every.items()
        if all(every.get((fewer, right), 0) < value for fewer in naive.subsets(left)[:-1])
    }
    found = exact(rows, min_count=1, min_confidence=confidence, prune=True)
    assert by_sides(found).items() <= floats(expected).items()
    wholes = [frozenset(left + right) for left, right in by_sides(found)]
    assert sorted(wholes, key=sorted) == sorted({frozenset(a + b) for a, b in expected}, key=sorted)


def test_measures_and_columns_equal_those_of_mlxtend(table):
    patterns = pytest.importorskip("mlxtend.frequent_patterns")
    import pandas as pd

    hot = pd.get_dummies(pd.DataFrame({**table, "f": ["same"] * 4000}), prefix_sep="=")
    frequent = patterns.apriori(hot, min_support=0.05, use_colnames=True)
    with np.errstate(all="ignore"):
        theirs = patterns.association_rules(frequent, len(hot), min_threshold=0.61)
    ours = exact(hot, min_support=0.05, min_confidence=0.61).to_pandas()
    assert list(ours.columns) == list(theirs.columns)
    both = ours.merge(theirs, on=["antecedents", "consequents"])
    assert len(both) == len(ours) == len(theirs) > 100
    for name in ours.columns[2:]:
        np.testing.assert_allclose(both[f"{name}_x"], both[f"{name}_y"], atol=1e-9, err_msg=name)


@pytest.mark.parametrize("target", ["c", "c=v1"])
@pytest.mark.parametrize("method", ["ison", "apriori", "moment"])
def test_a_target_equals_filtering(table, model, method, target):
    source = model if method == "ison" else table
    options = {"min_support": 0.02, "method": method}
    expected = [
        rule
        for rule in association_rules(source, min_confidence=0.5, **options)
        if len(rule.consequents) == 1 and rule.consequents[0].startswith(target)
    ]
    assert expected
    assert list(association_rules(source, target=target, min_confidence=0.5, **options)) == expected
    itemsets = frequent_itemsets(source, **options)
    assert list(association_rules(itemsets, target=target, min_confidence=0.5)) == expected


@pytest.mark.parametrize("sort_by", ["lift", "confidence", "support"])
@pytest.mark.parametrize("prune", [False, True])
def test_top_is_the_start_of_the_order_however_the_work_is_cut(model, sort_by, prune, monkeypatch):
    options = {"min_support": 0.02, "min_lift": 1.2, "sort_by": sort_by, "prune": prune}
    whole = list(association_rules(model, **options))
    values = [round(getattr(rule, sort_by), 9) for rule in whole]
    assert values == sorted(values, reverse=True)
    assert min(rule.lift for rule in whole) >= 1.2
    assert min(rule.confidence for rule in whole) < 0.5
    monkeypatch.setattr(generation, "_CANDIDATES_AT_ONCE", 64)
    assert list(association_rules(model, top=25, **options)) == whole[:25]


def test_a_confidence_on_the_threshold_is_kept():
    rules = exact([["A", "B"]] * 4 + [["A"], ["C"]], min_support=0.5, min_confidence=0.8)
    assert by_sides(rules) == {(("A",), ("B",)): 0.8, (("B",), ("A",)): 1.0}


def test_of_two_equally_confident_rules_the_simpler_is_kept():
    rows = [["banana", "eggs"], ["banana", "apple", "eggs"], ["apple"]]
    rules = exact(rows, min_count=1, target="eggs", min_confidence=0.8, prune=True)
    assert list(by_sides(rules)) == [(("banana",), ("eggs",))]


def test_an_empty_result_has_every_column_and_a_hint():
    rows = [["a", "b"], ["a"], ["b"], ["c"]]
    with pytest.warns(VeilmineWarning, match="highest support is 0.5"):
        frame = exact(rows, min_support=0.9).to_pandas()
    assert frame.shape == (0, 14)
    with pytest.warns(VeilmineWarning, match="confidence of 0.8. The highest is 0.5"):
        assert exact(rows, min_count=1).to_polars().shape == (0, 14)
    with pytest.warns(VeilmineWarning, match="lift of 2. The highest is 1"):
        assert exact(rows, min_count=1, min_lift=2).to_dict()["rules"] == []


def test_too_many_rules_are_refused_with_the_fix(monkeypatch):
    monkeypatch.setattr("veilmine.itemsets.rules.subsets.MAX_ITEMSETS", 5000)
    basket = [list(map(str, range(28)))]
    with pytest.raises(InputError, match=r"too many rules.*target="):
        exact(basket, min_count=1, kind="maximal")
    assert len(exact(basket, min_count=1, kind="maximal", target="7", significant=False)) == 1


def test_mined_itemsets_can_be_narrowed_but_not_widened(model):
    itemsets = frequent_itemsets(model, min_support=0.05)
    narrow = {"min_support": 0.1, "max_len": 2}
    assert list(association_rules(itemsets, **narrow)) == list(association_rules(model, **narrow))
    with pytest.raises(InputError, match=r"mined at a support of 0\.05"):
        association_rules(itemsets, min_support=0.01)
    with pytest.raises(InputError, match="already mined"):
        association_rules(itemsets, kind="closed")
    with pytest.raises(InputError, match="before to_pandas"):
        association_rules(itemsets.to_pandas())
