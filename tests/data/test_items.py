import pytest

import veilmine as vm
from veilmine.data.items import item_text, named_spans, parse_item

ROWS = [
    {"n": i % 3, "age": 20 + i % 60, "a=b": "xy"[i % 2], "c>": ["[p,q]", "r"][i % 5 > 0]}
    for i in range(600)
]


@pytest.fixture(scope="module")
def model():
    return vm.learn(ROWS, bins=4, seed=0)


@pytest.mark.parametrize("text", ["n=1", "n=1.0", "N = 1", "age=41", "A=B=X", "C>=[P,Q]"])
def test_mining_and_evidence_read_an_item_alike(model, text):
    domain = model.density.domain
    [(column, low, high)] = named_spans(domain, text, "with_items")
    index, condition = parse_item(domain, text)
    assert (index, condition.allowed.nonzero()[0].tolist(), high) == (column, [low], low)
    found = vm.frequent_itemsets(model, min_support=0.05, with_items=text, max_len=1)
    assert [each.items for each in found] == [(item_text(domain, column, low),)]


def test_an_interval_is_an_item_only_if_it_covers_whole_bins(model):
    domain = model.density.domain
    edges = domain.columns[1].bins.edges
    assert named_spans(domain, f"age=[{edges[0]:.1f}, {edges[2]:.1f})", "x") == [(1, 2, 3)]
    for text in (f"age=[{edges[0] + 2},{edges[2]})", "age=", "age>=30"):
        with pytest.raises(vm.InputError, match="takes a column or an item"):
            named_spans(domain, text, "x")
