"""The exact miner against brute force and pyfim, under every constraint."""

import gzip
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.itemsets import naive
from tests.itemsets.naive import counts_of
from veilmine.api.itemsets import association_rules, frequent_itemsets
from veilmine.errors import InputError, VeilmineWarning
from veilmine.itemsets import mining
from veilmine.itemsets.miners import depth_first

pytestmark = pytest.mark.filterwarnings("ignore::veilmine.errors.VeilmineWarning")
kinds = st.sampled_from(["all", "closed", "maximal"])


SEARCHES = {
    "occurrence lists": {"_SPARSE": 2},
    "bitsets, depth first": {"_SPARSE": 0},
    "bitsets, by levels": {"_SPARSE": 0, "_SHORT_WORDS": 0},
}
searches = st.sampled_from(list(SEARCHES))


def by(search):
    return patch.multiple(mining, **SEARCHES[search])


def exact(data, **options):
    return frequent_itemsets(data, method="apriori", **options)


@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
@given(naive.baskets, st.integers(1, 5))
def test_equals_brute_force_in_order(kind, rows, least):
    for search in SEARCHES:
        with by(search):
            found = counts_of(exact(rows, min_count=least, kind=kind))
        assert list(found.items()) == naive.ranked(naive.frequent(rows, least, kind))


@pytest.mark.parametrize("method", ["apriori", "moment"])
@given(naive.baskets, st.integers(1, 3), kinds, st.integers(1, 4), st.data())
def test_constraints_equal_filtering(method, rows, least, kind, longest, data):
    required = data.draw(st.lists(st.sampled_from(sorted(set().union(*rows))), max_size=2))
    top = data.draw(st.none() | st.integers(1, 10))
    options = {"kind": kind, "max_len": longest, "with_items": required, "top": top}
    with by(data.draw(searches)):
        found = frequent_itemsets(rows, method=method, min_count=least, **options)
    expected = [
        (items, count)
        for items, count in naive.ranked(naive.frequent(rows, least, kind))
        if len(items) <= longest and set(required) <= set(items)
    ]
    assert list(counts_of(found).items()) == expected[:top]


@pytest.mark.parametrize("kind", ["all", "closed"])
@given(naive.baskets, st.integers(1, 40))
def test_top_needs_no_threshold(kind, rows, top):
    expected = naive.ranked(naive.frequent(rows, 1, kind))[:top]
    assert list(counts_of(exact(rows, top=top, kind=kind)).items()) == expected


@given(naive.baskets, st.integers(1, 8), st.sampled_from([0.125, 0.25, 0.5]), searches)
def test_closed_within_a_tolerance_equals_its_definition(rows, least, tolerance, search):
    with by(search):
        found = exact(rows, min_count=least, kind="closed", tolerance=tolerance)
    assert counts_of(found) == naive.frequent(rows, least, "closed", tolerance)


@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
@pytest.mark.parametrize(("name", "least"), [("chess.dat", 2400), ("retail.dat", 200)])
def test_equals_pyfim_on_public_baskets(shared_data, name, least, kind):
    fim = pytest.importorskip("fim")
    path = shared_data / "baskets" / f"{name}.gz"
    rows = [line.split() for line in gzip.decompress(path.read_bytes()).decode().splitlines()]
    theirs = fim.fpgrowth(rows, target={"all": "s"}.get(kind, kind[0]), supp=-least)
    theirs = {tuple(sorted(items)): count for items, count in theirs}
    assert counts_of(exact(path, baskets=True, min_count=least, kind=kind)) == theirs
    if kind != "maximal":
        top = exact(path, baskets=True, top=300, kind=kind)
        assert list(counts_of(top).items()) == naive.ranked(theirs)[:300]


@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
@pytest.mark.parametrize("search", list(SEARCHES)[:2])
def test_threads_and_small_buffers_change_nothing(search, kind, monkeypatch):
    monkeypatch.setenv("VEILMINE_THREADS", "3")
    monkeypatch.setattr(depth_first, "_WORK_FOR_THREADS", 0)
    monkeypatch.setattr(depth_first, "_RESULTS_A_CALL", 3)
    held = np.random.default_rng(0).random((200, 10)) < np.linspace(0.3, 0.9, 10)
    rows = [[f"i{item}" for item in np.flatnonzero(row)] for row in held]
    with by(search):
        found = counts_of(exact(rows, min_count=2, kind=kind))
    assert found == naive.frequent(rows, 2, kind)


def test_sparse_rows_need_no_bitsets_of_every_item(monkeypatch):
    rows = [[f"a{n}", f"b{n}"] for n in range(100)] * 2
    assert len(association_rules(rows, min_count=2, kind="closed")) == 200
    monkeypatch.setattr("veilmine.itemsets.indexes.bitsets.MAX_BYTES", 0)
    assert len(exact(rows, min_count=2, kind="maximal")) == 100
    assert len(association_rules(rows, min_count=2)) == 200


@pytest.mark.parametrize(
    ("options", "ending"),
    [
        ({"kind": "maximal"}, "maximal itemsets are .* with max_len=N or with_items=ITEM.$"),
        ({"kind": "closed", "max_len": 9}, 'fewer with with_items=ITEM or kind="maximal".$'),
        ({"kind": "maximal", "max_len": 9, "with_items": "a"}, r"frequent\. Raise min_count=\.$"),
    ],
)
def test_a_refusal_advises_no_option_that_is_in_use(options, ending, monkeypatch):
    monkeypatch.setattr(mining.Miner.mine, "__defaults__", (None, 3))
    with pytest.raises(InputError, match=ending):
        exact([["a", other] for other in "bcdef"], min_count=1, **options)


@pytest.mark.parametrize("search", SEARCHES)
def test_a_table_gives_one_item_a_cell(table, search, monkeypatch):
    for name, value in SEARCHES[search].items():
        monkeypatch.setattr(mining, name, value)
    expected = naive.frequent(naive.items_of(table), 40)
    assert counts_of(exact(table, min_support=0.01)) == expected
    with_column = {items: n for items, n in expected.items() if any("b=" in i for i in items)}
    assert counts_of(exact(table, min_support=0.01, with_items="B")) == with_column


def test_rounding_never_drops_an_itemset_on_the_threshold():
    assert 0.28 * 25 > 7
    assert dict(iter(exact([["A", "B"]] * 7 + [["C"]] * 18, min_support=0.28)))["A", "B"] == 0.28


def test_one_long_basket_is_refused_with_the_fixes_and_each_fix_works():
    basket = [[f"i{n:02}" for n in range(28)]]
    with pytest.raises(InputError, match=r"max_len=.*top=.*kind="):
        exact(basket, min_support=0.5)
    for kind in ("maximal", "closed"):
        assert list(exact(basket, min_support=0.5, kind=kind)) == [(tuple(basket[0]), 1.0)]
    assert len(exact(basket, min_support=0.5, max_len=2)) == 28 + 28 * 27 // 2
    assert len(exact(basket, top=1000)) == 1000


def test_an_explosion_is_refused_before_the_search(monkeypatch):
    monkeypatch.setattr(mining, "apriori", None)
    monkeypatch.setattr(mining, "_SHORT_WORDS", 0)
    with pytest.raises(InputError, match="More than 2,000,000"):
        exact([list(map(str, range(28))), ["x"]], min_count=1)


def test_a_repeated_item_counts_once(tmp_path):
    (tmp_path / "one.dat").write_text("1 3 3 4 3\n")
    found = exact(tmp_path / "one.dat", baskets=True, min_count=1)
    assert counts_of(found) == dict.fromkeys(naive.subsets("134"), 1)


def test_an_empty_cell_gives_no_item_and_its_row_counts():
    assert list(exact({"x": [1, 1, None, 0]}, min_count=1)) == [(("x=1",), 0.5), (("x=0",), 0.25)]


@pytest.mark.parametrize("option", ["with_items", "target"])
def test_an_empty_column_cannot_be_asked_for(option):
    with pytest.raises(InputError, match=r"'y' in \w+= is empty"):
        exact({"x": ["a", "b"], "y": [None, None]}, **{option: "y"})


def test_labels_are_printed_as_written(tmp_path):
    (tmp_path / "t.csv").write_text("x\n007\n7\nyes\n1.0\n")
    found = exact(tmp_path / "t.csv", min_count=1)
    assert {items[0] for items, _ in found} == {"x=007", "x=7", "x=yes", "x=1.0"}


def test_nothing_frequent_names_the_highest_support():
    with pytest.warns(VeilmineWarning, match=r"highest support is 0.5, of 'a'"):
        assert len(exact([["a"], ["a"], ["b"], ["c"]], min_support=0.9)) == 0


def test_the_default_support_is_the_lowest_that_stays_readable():
    rows = [list("abcdefghijkl")] * 3 + [["x"]] * 97
    found = exact(rows)
    assert (found.min_support, list(found)) == (0.05, [(("x",), 0.97)])
    assert exact(rows, kind="closed").min_support == 0.01


def test_evidence_keeps_the_matching_rows(table):
    rows = [row[1:] for row in naive.items_of(table) if row[0] == "a=v1"]
    found = exact(table, min_count=30, given="a=v1")
    assert (found.rows, counts_of(found)) == (len(rows), naive.frequent(rows, 30))
    shop = [["a", "b"], ["a", "c"], ["b"]]
    assert counts_of(exact(shop, min_count=1, given="a")) == {("b",): 1, ("c",): 1}
    with pytest.raises(InputError, match="impossible"):
        exact(table, given=["a=v0", "e=v0"])
    with pytest.raises(InputError, match=r"method=.ison."):
        exact(table, given="a=v0@0.5")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_support": 10}, "min_count="),
        ({"min_support": 0}, "above 0"),
        ({"min_support": float("nan")}, "above 0"),
        ({"min_support": "0.1"}, "above 0"),
        ({"min_support": 0.1, "min_count": 2}, "Give one"),
        ({"min_count": 0.5}, "min_count= must be a whole"),
        ({"top": 0}, "top="),
        ({"max_len": -1}, "max_len="),
        ({"kind": "free"}, "'closed' or 'maximal'"),
        ({"method": "eclat"}, "'ison', 'poet'"),
        ({"window": 5}, "method=.moment."),
        ({"method": "poet", "kind": "closed"}, "method=.ison."),
        ({"method": "moment", "target": "a"}, "method=.apriori."),
        ({"with_items": ["a=v9"]}, "Unknown value of 'a': 'v9' in with_items="),
        ({"with_items": ["a>=2"]}, "not the comparison.*given="),
        ({"target": "z"}, "Unknown column 'z' in target="),
    ],
)
def test_bad_options_name_the_fix(model, options, message):
    with pytest.raises(InputError, match=message):
        frequent_itemsets(model, **options)
