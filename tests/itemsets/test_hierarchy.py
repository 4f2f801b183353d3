"""Mining across the levels of a hierarchy, and at one of them."""

from itertools import combinations

import numpy as np
import pytest

import veilmine as vm
from tests.itemsets import naive

pytestmark = pytest.mark.filterwarnings("ignore::veilmine.errors.VeilmineWarning")

# `sweet` lies in two aisles, as types do in real catalogues, and 7 has no type.
ROWS = [
    ("1", "milk", "dairy"),
    ("2", "milk", "dairy"),
    ("3", "sweet", "dairy"),
    ("4", "sweet", "dry"),
    ("5", "cereal", "dry"),
    ("6", "cereal", "dry"),
    ("7", "", "dry"),
]
LINES = {row[0]: [row[0], *[f"type={row[1]}"] * bool(row[1]), f"aisle={row[2]}"] for row in ROWS}
RELATED = {frozenset(pair) for line in LINES.values() for pair in combinations(line, 2)}


@pytest.fixture(scope="module")
def catalogue(tmp_path_factory):
    path = tmp_path_factory.mktemp("hierarchy") / "products.csv"
    path.write_text("\n".join(map(",".join, [("product", "type", "aisle"), *ROWS])))
    return path


@pytest.fixture(scope="module")
def baskets():
    """Either cereal goes with either milk alike, and only 3 goes with the unlisted 8."""
    rng = np.random.default_rng(0)
    held = rng.random((6000, 8)) < 0.12
    held[:, :2] |= held[:, 4:6].any(axis=1, keepdims=True) & (rng.random((6000, 2)) < 0.5)
    held[:, 7] |= held[:, 2] & (rng.random(6000) < 0.8)
    return [[str(at + 1) for at in np.flatnonzero(row)] for row in held]


@pytest.mark.parametrize("options", [{}, {"top": 10_000}, {"method": "moment"}])
def test_itemsets_are_those_of_widened_baskets_that_hold_no_item_with_its_group(
    baskets, catalogue, options
):
    wide = [{each for item in own for each in LINES.get(item, [item])} for own in baskets[:300]]
    expected = {
        frozenset(items): count / 300
        for items, count in naive.frequent([sorted(own) for own in wide], 15).items()
        if RELATED.isdisjoint(map(frozenset, combinations(items, 2)))
    }
    found = vm.frequent_itemsets(baskets[:300], hierarchy=catalogue, min_count=15, **options)
    assert {frozenset(items): support for items, support in found} == pytest.approx(expected)


@pytest.mark.parametrize("stored", [False, True])
def test_a_rule_is_listed_at_the_level_where_it_holds(baskets, catalogue, stored, tmp_path):
    source, options = baskets, {"hierarchy": catalogue}
    if stored:
        vm.learn(baskets, **options).save(source := tmp_path / "m.vmine")
        options = {}
    options |= {"min_support": 0.02, "min_lift": 1.5, "max_len": 2}
    pairs = {frozenset(rule[0] + rule[1]) for rule in vm.association_rules(source, **options)}
    assert {"type=cereal", "type=milk"} in pairs and {"3", "8"} in pairs
    assert {"5", "1"} not in pairs and {"5", "type=milk"} not in pairs
    assert RELATED.isdisjoint(pairs)
    unpruned = vm.association_rules(source, prune=False, **options)
    assert (("5",), ("1",)) in [rule[:2] for rule in unpruned]


def test_a_level_replaces_items_on_data_and_on_a_model(baskets, catalogue):
    options = {"hierarchy": catalogue, "level": "Type", "max_len": 1}
    with pytest.warns(vm.VeilmineWarning, match="Left out 2 of"):
        exact = dict(iter(vm.frequent_itemsets(baskets, **options)))
    assert exact.keys() == {("milk",), ("sweet",), ("cereal",)}
    assert exact["milk",] == np.mean([bool({"1", "2"} & set(own)) for own in baskets])
    model = vm.learn(baskets, hierarchy=catalogue)
    modelled = dict(iter(vm.frequent_itemsets(model, **options)))
    assert modelled.pop(("8",)) and modelled == pytest.approx(exact, abs=0.01)
    with pytest.raises(vm.InputError, match="Give it again"):
        vm.learn(baskets, update=model)


def test_closed_itemsets_hold_no_group_of_their_items(baskets, catalogue):
    found = vm.frequent_itemsets(baskets, hierarchy=catalogue, kind="closed", min_support=0.05)
    assert ("1",) in dict(iter(found))
    assert all(RELATED.isdisjoint(map(frozenset, combinations(own, 2))) for own, _ in found)


def test_a_hierarchy_of_other_items_is_refused(catalogue):
    with pytest.raises(vm.InputError, match="knows no item of the data, such as 'tea'"):
        vm.frequent_itemsets([["tea"]], hierarchy=catalogue)
    with pytest.raises(vm.InputError, match="is for baskets"):
        vm.frequent_itemsets({"product": ["1"]}, hierarchy=catalogue)


def test_a_level_gives_ids_their_names_though_they_are_written_with_a_point(tmp_path):
    (path := tmp_path / "names.csv").write_text("id;name\n7.0;tea\n;none\n8.0;jam\n")
    found = vm.frequent_itemsets([[7], [7, 8]], hierarchy=path, level="name", max_len=1)
    assert dict(iter(found)) == {("tea",): 1, ("jam",): 0.5}


@pytest.mark.parametrize("private", [{}, {"epsilon": 20, "baskets": True}])
def test_letter_case_keeps_no_item_from_its_group(private):
    hierarchy = {"Milk": "Dairy", "cheese": "DAIRY", "curd": "Dairy", "rye": "bread"}
    baskets = [["milk"], ["Cheese"], ["curd", "rye"], ["rye"]] * 500
    found = vm.frequent_itemsets(baskets, hierarchy=hierarchy, max_len=1, **private)
    assert dict(iter(found))["group=Dairy",] == pytest.approx(0.75, abs=0.02)


def test_items_that_a_hierarchy_lacks_are_told_of(catalogue):
    with pytest.warns(vm.VeilmineWarning, match="lacks 1 of the first 2 items, such as '01'"):
        vm.frequent_itemsets([["01", "2"]], hierarchy=catalogue)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"1,milk\n2,milk\n", "no header, as 'milk' is a group too"),
        (b"id,type\n1,K\xe4se\n", r"line 2 is not utf-8 text\. The reading .* save this as UTF-8"),
    ],
)
def test_a_hierarchy_that_would_be_misread_is_refused(content, said, tmp_path):
    (path := tmp_path / "h.csv").write_bytes(content)
    with pytest.raises(vm.InputError, match=said):
        vm.frequent_itemsets([["1", "2"]], hierarchy=path)
