"""Results as frames, text and files."""

import json
from xml.etree import ElementTree

import pyarrow.parquet as pq
import pytest

from veilmine.api.itemsets import association_rules, frequent_itemsets
from veilmine.errors import InputError

SHOP = [["whole milk", "tea"]] * 3 + [["tea"]]
ODD = ['<b>&"x"', "\x1b[2J"]
PMML = {"": "http://www.dmg.org/PMML-4_4"}


@pytest.fixture
def itemsets():
    return frequent_itemsets(SHOP, method="apriori", min_support=0.5)


def test_itemsets_convert(itemsets):
    assert itemsets[-1].items == ("tea", "whole milk")
    assert itemsets.to_pandas().to_dict("list") == {
        "support": [1.0, 0.75, 0.75],
        "itemsets": [{"tea"}, {"whole milk"}, {"tea", "whole milk"}],
    }
    assert itemsets.to_polars().row(2) == (0.75, ["tea", "whole milk"])
    assert itemsets.to_dict()["itemsets"][0] == {"items": ["tea"], "support": 1.0, "count": 4}
    assert repr(itemsets).splitlines()[:3] == [
        "3 itemsets with support >= 0.5, counted in 4 rows.",
        "support  count  items",
        " 1.0000      4  tea",
    ]


def test_infinity_is_null_in_json_and_infinite_in_frames(itemsets, tmp_path):
    rules = association_rules(itemsets)
    rules.save(tmp_path / "r.json")
    assert json.loads((tmp_path / "r.json").read_text())["rules"][0]["conviction"] is None
    rules.save(tmp_path / "r.parquet")
    [row] = pq.read_table(tmp_path / "r.parquet").to_pylist()
    assert (row["antecedents"], row["conviction"]) == (["whole milk"], float("inf"))


@pytest.mark.parametrize("mine", [frequent_itemsets, association_rules])
def test_names_stay_text_in_a_notebook_a_terminal_and_xml(mine, tmp_path):
    result = mine([ODD], method="apriori", min_count=1)
    assert "<b>" not in result._repr_html_()
    assert "&lt;b&gt;&amp;" in result._repr_html_()
    assert "\x1b" not in repr(result)
    result.save(tmp_path / "r.pmml")
    items = ElementTree.parse(tmp_path / "r.pmml").iterfind(".//Item", PMML)
    assert {item.get("value") for item in items} == {ODD[0], r"\x1b[2J"}


def test_line_formats(itemsets, tmp_path):
    def written(result, name):
        result.save(tmp_path / name)
        return (tmp_path / name).read_text().splitlines()

    assert written(itemsets, "s.fimi") == ["tea (4)", "whole_milk (3)", "tea whole_milk (3)"]
    assert written(itemsets, "s.spmf")[2] == "tea whole_milk #SUP: 3"
    assert written(itemsets, "s.csv")[::3] == ["items,support,count", '"tea, whole milk",0.75,3']
    rules = association_rules(itemsets)
    assert written(rules, "r.spmf") == ["whole_milk ==> tea #SUP: 3 #CONF: 1.0 #LIFT: 1.0"]
    with pytest.raises(InputError, match=r"\.spmf, \.pmml"):
        rules.save(tmp_path / "r.fimi")
    with pytest.raises(InputError, match="look alike"):
        written(frequent_itemsets([["a b", "a_b"]], method="apriori"), "s.fimi")
    assert len((tmp_path / "s.fimi").read_text().splitlines()) == 3


def test_pmml_reads_back_as_the_same_rules(model, tmp_path):
    rules = association_rules(model, min_support=0.1)
    rules.save(tmp_path / "r.xml")
    root = ElementTree.parse(tmp_path / "r.xml").find("AssociationModel", PMML)
    names = {item.get("id"): item.get("value") for item in root.iterfind("Item", PMML)}
    sets = {
        each.get("id"): tuple(names[ref.get("itemRef")] for ref in each)
        for each in root.iterfind("Itemset", PMML)
    }
    read = [
        (
            *(sets[rule.get(side)] for side in ("antecedent", "consequent")),
            *(float(rule.get(name)) for name in ("support", "confidence", "lift")),
        )
        for rule in root.iterfind("AssociationRule", PMML)
    ]
    assert read == list(rules)
    stated = [int(root.get(f"numberOf{n}")) for n in ("Transactions", "Items", "Itemsets", "Rules")]
    assert stated == [4000, len(names), len(sets), len(rules)]
