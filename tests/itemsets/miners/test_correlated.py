import numpy as np
import pytest

from tests.itemsets import naive
from veilmine.api.itemsets import frequent_itemsets
from veilmine.itemsets.indexes.bitsets import Bitsets


def chi_square(held, classes):
    observed = np.array(
        [[np.sum(side & (classes == c)) for c in set(classes)] for side in (held, ~held)]
    )
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / len(held)
    return ((observed - expected) ** 2 / expected).sum()


@pytest.mark.parametrize("target", ["c", "c=v2"])
def test_scores_equal_the_textbook_statistic(table, target):
    rows, labels = [set(row) for row in naive.items_of(table)], np.array(table["c"])
    found = frequent_itemsets(table, method="apriori", min_support=0.05, target=target)
    records = found.to_dict()["itemsets"]
    expected = {items for items in naive.frequent(rows, 200) if "c=" not in " ".join(items)}
    assert {tuple(record["items"]) for record in records} == expected
    scores = [round(record["chi_square"], 6) for record in records]
    assert scores == sorted(scores, reverse=True)
    for record in records:
        held = np.array([set(record["items"]) <= row for row in rows])
        classes = labels if target == "c" else labels == "v2"
        assert record["chi_square"] == pytest.approx(chi_square(held, classes))
        in_class = (labels == record["class"][-2:]) != record["class"].startswith("not ")
        assert record["confidence"] == pytest.approx(in_class[held].mean())
        assert record["lift"] >= 1


@pytest.mark.parametrize("method", ["ison", "apriori"])
@pytest.mark.parametrize("target", ["e", "b", "c=v1"])
def test_the_bound_saves_work_and_changes_nothing(table, model, method, target, monkeypatch):
    source, counted, count = model if method == "ison" else table, [], Bitsets.count
    monkeypatch.setattr(Bitsets, "count", lambda *a: counted.append(len(a[1])) or count(*a))
    monkeypatch.setattr("veilmine.itemsets.mining._SHORT_WORDS", 0)  # Both then go by levels.
    options = {"method": method, "min_support": 0.002, "target": target}
    whole, work = frequent_itemsets(source, **options), sum(counted)
    assert list(frequent_itemsets(source, top=3, **options)) == whole[:3]
    assert sum(counted) - work < work
