"""Which rules, findings and links a page is given."""

import re

import numpy as np
import pytest

import veilmine as vm


def findings(page):
    return re.findall(r"Of \w+ with (.+?), [\d.]+% have (.+?), against", page.section("findings"))


def test_findings_ignore_a_confidence_that_nobody_gave(written, examples):
    page = written(examples / "patients.csv", min_support=0.05)
    assert ("smoker=yes", "diagnosis=copd") in findings(page)
    assert "32.8% have diagnosis=copd, against 10.2% overall: 3.20 times" in page.text()
    rules = {(r["antecedents"], r["consequents"]): r for r in page.rows("rules")}
    assert rules[("smoker=yes",), ("diagnosis=copd",)]["significant"]
    pairs = [frozenset(re.split("[= ]", side)[0] for side in each) for each in findings(page)]
    assert len(set(pairs)) == len(pairs) == 6
    asked = written(examples / "patients.csv", min_support=0.05, min_confidence=0.8)
    assert ("smoker=yes", "diagnosis=copd") not in findings(asked) != []


def test_chance_gives_no_findings(written):
    noise = np.random.default_rng(0).integers(3, size=(6, 500))
    page = written({f"c{at}": [f"v{n}" for n in column] for at, column in enumerate(noise)})
    assert len(page.rows("rules")) > 100
    assert "no short rule can be told from chance" in page.section("findings")


@pytest.mark.parametrize("options", [{"prune": False}, {}, {"significant": True}])
def test_the_rules_that_are_cut_are_counted(written, examples, options):
    options = {"min_support": 0.1, "min_confidence": 0.3, **options}
    total = len(vm.association_rules(examples / "patients.csv", **{"prune": True} | options))
    page = written(examples / "patients.csv", top=5, **options)
    assert f"{total - 5} of these {total} rules are cut" in page.section("rules")
    assert len(page.rows("rules")) == 5


def test_dependence_obeys_the_support_floor(written):
    baskets = [["tea", "jam"], ["tea", "jam"], ["tea"], ["oil"], ["oil"]] * 100
    baskets += [["caviar", "truffle"]] * 4
    assert "caviar" in written(baskets, min_count=4).section("dependence")
    page = written(baskets, min_support=0.05)
    assert "jam" in page.section("dependence") and "caviar" not in page


def test_the_default_page_of_groceries_shows_no_single_basket(written, shared_data):
    path = shared_data / "baskets" / "groceries.csv.gz"
    page = written(path, baskets=True)
    items = vm.frequent_itemsets(path, baskets=True, max_len=1, min_count=1)
    supports = {each.items[0]: each.support for each in items}
    named = re.findall(r'scope="row" title="([^"]+)"', page)
    assert named and min(supports[name] for name in named) >= 0.01


def test_two_names_for_one_thing_do_not_lead(written):
    grades = ["low", "high"] * 300
    jobs = [grade if at % 3 else "none" for at, grade in enumerate(grades)]
    page = written({"grade": grades, "code": [grade[0] for grade in grades], "job": jobs})
    assert findings(page)[0][1].startswith("job=")
