import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.itemsets import naive
from veilmine.api.itemsets import frequent_itemsets
from veilmine.errors import InputError
from veilmine.itemsets.items import names_in
from veilmine.itemsets.miners import moment
from veilmine.itemsets.miners.moment import Moment
from veilmine.itemsets.sets import pad_itemsets, tidy


def as_sets(rows):
    numbers = np.array([naive.LETTERS.index(item) for row in rows for item in row])
    return tidy(pad_itemsets(numbers, np.array([len(row) for row in rows])))


def named(sets, counts):
    return dict(zip(map(tuple, names_in(sets, naive.LETTERS)), counts.tolist(), strict=True))


@settings(max_examples=120)
@given(naive.baskets, st.integers(1, 9), st.integers(1, 4))
def test_equals_brute_force_after_every_slide(rows, window, least):
    tree, everything = Moment(7, window, least), as_sets(naive.subsets(naive.LETTERS))
    for end, row in enumerate(rows, 1):
        tree.push(as_sets([row]))
        held = rows[max(end - window, 0) : end]
        assert named(*tree.closed()) == naive.frequent(held, least, "closed")
        assert named(*tree.closed(maximal=True)) == naive.frequent(held, least, "maximal")
        counts = named(everything, tree.count(everything))
        assert {items: n for items, n in counts.items() if n} == naive.frequent(held, least)


@pytest.mark.parametrize("window", [63, 64, 1000, 40_000])
@pytest.mark.parametrize("kind", ["all", "closed"])
def test_a_long_stream_ends_as_its_last_window_mined_alone(table, window, kind):
    last = {name: cells[-window:] for name, cells in table.items()}
    found = frequent_itemsets(table, method="moment", window=window, min_support=0.03, kind=kind)
    assert found.rows == min(window, 4000)
    assert list(found) == list(
        frequent_itemsets(last, method="apriori", min_support=0.03, kind=kind)
    )


@pytest.mark.parametrize("options", [{}, {"top": 30}, {"kind": "closed"}])
def test_with_no_threshold_the_last_window_decides(options):
    rows = [["y"]] * 50 + [list("abcdefghijkl")] * 3 + [["x"]] * 97
    found = frequent_itemsets(rows, method="moment", window=100, **options)
    assert list(found) == list(frequent_itemsets(rows[50:], method="apriori", **options))


def test_an_explosion_is_refused_before_the_window_slides(monkeypatch):
    monkeypatch.setattr(Moment, "push", None)
    with pytest.raises(InputError, match="More than 2,000,000"):
        frequent_itemsets([list(map(str, range(28)))], method="moment", min_count=1)


def test_a_tree_past_the_limit_is_refused(table, monkeypatch):
    monkeypatch.setattr(moment, "MAX_CELLS", 100)
    with pytest.raises(InputError, match="Raise min_support="):
        frequent_itemsets(table, method="moment")
