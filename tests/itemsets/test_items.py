"""Itemsets over numeric ranges."""

from itertools import combinations

import numpy as np
import pytest

from tests.itemsets import naive
from veilmine.api.itemsets import association_rules, frequent_itemsets

AGE, PAY = np.random.default_rng(0).integers(0, 60, (2, 240))
TABLE = {"age": AGE, "pay": PAY + AGE, "ill": np.where((AGE >= 20) & (AGE < 40), "yes", "no")}


def mined(**options):
    return frequent_itemsets(TABLE, method="apriori", bins=6, **options)


@pytest.fixture(scope="module")
def holders():
    """The rows of every value, bin, and run of bins that covers at most half of the rows."""
    names = [items[0] for items, _ in mined(min_count=1, max_len=1)]
    found = {f"ill={value}": TABLE["ill"] == value for value in ("yes", "no")}
    for column in ("age", "pay"):
        edges = {edge for name in names if column in name for edge in name[5:-1].split(",")}
        for low, high in combinations(sorted(edges, key=float), 2):
            held = (TABLE[column] >= float(low)) & (TABLE[column] < float(high))
            if held.mean() <= 0.5:
                found[f"{column}=[{low},{high})"] = held
    return found


@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
def test_ranges_equal_brute_force(holders, kind):
    rows = {
        items: np.all([holders[item] for item in items], axis=0)
        for size in (1, 2, 3)
        for items in combinations(sorted(holders), size)
        if len({item[:3] for item in items}) == size
    }
    counts = {items: int(held.sum()) for items, held in rows.items() if held.sum() >= 20}

    def narrower(one, other):
        return one != other and all(
            any(a[:3] == b[:3] and (holders[a] <= holders[b]).all() for a in one) for b in other
        )

    if kind != "all":
        counts = {
            items: n
            for items, n in counts.items()
            if not any(
                (kind == "maximal" or m == n) and narrower(other, items)
                for other, m in counts.items()
            )
        }
    assert naive.counts_of(mined(min_count=20, ranges=True, kind=kind)) == counts
    with_age = {items: n for items, n in counts.items() if items[0].startswith("age=")}
    assert (
        naive.counts_of(mined(min_count=20, ranges=True, kind=kind, with_items="age")) == with_age
    )


def test_pruning_drops_a_range_that_is_no_better_than_a_wider_one(holders):
    options = {"method": "apriori", "bins": 6, "ranges": True, "min_count": 10, "target": "ill"}
    every = association_rules(TABLE, min_confidence=0.5, **options)

    def beats(one, other):
        simpler = all(
            any(a[:3] == b[:3] and (holders[b] <= holders[a]).all() for b in other.antecedents)
            for a in one.antecedents
        )
        alike = one != other and one.consequents == other.consequents
        return alike and simpler and one.confidence >= other.confidence

    expected = [rule for rule in every if not any(beats(other, rule) for other in every)]
    assert 2 < len(expected) < len(every) / 2
    assert list(association_rules(TABLE, min_confidence=0.5, prune=True, **options)) == expected


def test_a_range_finds_a_rule_that_single_bins_are_too_rare_for():
    options = {"min_support": 0.25, "target": "ill=yes", "bins": 12, "max_len": 2}
    with pytest.warns(UserWarning, match="No rule"):
        assert not association_rules(TABLE, **options)
    rule = association_rules(TABLE, ranges=True, **options)[0]
    low, high = map(float, rule.antecedents[0].removeprefix("age=[")[:-1].split(","))
    assert 15 <= low < high <= 45  # At most one bin beyond 20 and 40.
    found = frequent_itemsets(TABLE, bins=12, min_support=0.25, with_items=rule.antecedents)
    assert found[0].items == rule.antecedents
