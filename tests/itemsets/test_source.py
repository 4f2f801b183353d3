"""Data is counted unless it overflows the buffer or an option needs a model."""

import pickle

import numpy as np
import pytest

import veilmine as vm
from veilmine.density.online import stream


def method_of(result):
    return result.to_dict()["method"]


@pytest.mark.parametrize("options", [{}, {"given": "b=v1"}, {"kind": "closed"}, {"seed": 3}])
def test_data_is_counted_and_keeps_the_columns_of_a_model(table, options):
    found, exact, estimated = (
        vm.frequent_itemsets(table, min_support=0.05, method=method, **options)
        for method in (None, "apriori", "ison")
    )
    assert list(found) == list(exact) and "counted in" in str(found)
    assert (method_of(found), method_of(estimated)) == ("apriori", "ison")
    assert found.to_arrow().schema == estimated.to_arrow().schema
    assert list(vm.association_rules(found)) == list(vm.association_rules(exact))


@pytest.mark.parametrize(
    "options", [{"chains": 2}, {"half_life": 500}, {"given": "b=v1@0.7"}, {"given": "x>=0.123"}]
)
def test_an_option_that_needs_a_model_gets_one_from_a_single_pass(table, options):
    data = {**table, "x": np.linspace(0, 1, 4000)}
    found = vm.frequent_itemsets(iter([data]), min_support=0.1, **options)
    assert method_of(found) == "ison"
    assert list(found) == list(
        vm.frequent_itemsets(data, min_support=0.1, method="ison", **options)
    )


@pytest.mark.parametrize(("cells", "method"), [(100, "ison"), (10_000, "apriori")])
def test_the_distinct_rows_decide_and_an_overflow_is_the_model(table, monkeypatch, cells, method):
    monkeypatch.setattr(stream, "BLOCK_ROWS", 1500)
    monkeypatch.setattr(stream, "BLOCK_CELLS", 7500)
    monkeypatch.setattr(
        stream, "fills_buffer", lambda parts: sum(each.cells for each in parts) >= cells
    )
    rows = (dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True))
    found = vm.frequent_itemsets(rows, min_support=0.05)
    assert (method_of(found), found.rows) == (method, 4000)
    assert list(found) == list(vm.frequent_itemsets(table, min_support=0.05, method=method))


def test_baskets_keep_the_items_that_a_model_would_leave_out():
    baskets = [["tea", f"rare{n % 1500}"] for n in range(3000)]
    assert len(vm.frequent_itemsets(baskets, min_count=2)) == 3001


def test_a_column_of_ids_is_reported_once(table, tmp_path):
    with pytest.warns(vm.VeilmineWarning) as caught:
        vm.write_report({**table, "id": [f"p{n}" for n in range(4000)]}, tmp_path / "r.html")
    assert ["Left out" in str(each.message) for each in caught] == [True]
    page = (tmp_path / "r.html").read_text()
    assert "Counted in 4,000 rows" in page and 'id="dependence"' in page


@pytest.mark.parametrize("options", [{"kind": "maximal"}, {"with_items": ["b"]}])
def test_a_pickle_of_default_itemsets_still_gives_their_rules(table, options):
    found = vm.frequent_itemsets(table, min_support=0.05, **options)
    stored = pickle.dumps(found)
    rules = list(vm.association_rules(found))
    assert rules and list(vm.association_rules(pickle.loads(stored))) == rules
    assert b"Bitsets" not in stored and b"DenseRows" not in stored
