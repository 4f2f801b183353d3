"""k, l and t of tables, and t of working models."""

import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given

import veilmine as vm
from tests.density import naive
from tests.privacy.closeness.test_protect import total_variation


def test_the_empty_value_is_a_group_too(veilmine):
    Path("t.csv").write_text("g,s\na,x\na,x\na,x\n,y\n")
    found = json.loads(veilmine("audit t.csv --sensitive s --format json").out)
    assert (found["t"], found["k"], found["l"]) == (0.75, 1, 1)
    assert (found["worst"][0]["evidence"], found["worst"][0]["reveals"]) == (["g="], ["s=y"])
    assert "k = 1 and l = 1" in veilmine("audit t.csv --sensitive s").out


def test_ordered_unordered_and_constant_columns():
    table = pd.DataFrame({"g": list("aaabbbccc"), "pay": [3, 4, 5, 6, 8, 11, 7, 9, 10]})
    assert vm.audit(table, sensitive="pay", ordered=True)["t"] == pytest.approx(0.375)
    assert vm.audit(table, sensitive="pay", ordered=False)["t"] == pytest.approx(2 / 3)
    for ordered in (True, False):
        assert vm.audit(table.assign(pay=1), sensitive="pay", ordered=ordered)["t"] == 0


def test_text_is_ranked_as_listed():
    table = pd.DataFrame({"g": list("abc"), "risk": ["low", "mid", "high"]})
    worst = vm.audit(table, sensitive="risk", order=["low", "mid", "high"])["worst"]
    assert [each["t"] for each in worst] == pytest.approx([0.5, 0.5, 1 / 3])
    assert worst[-1]["evidence"] == ["g=b"]


def test_ids_and_numbers_count_as_they_are():
    table = pd.DataFrame({"age": range(200), "ill": ["yes", "no"] * 100})
    assert vm.audit(table, sensitive="ill")["k"] == 1
    assert vm.audit(table, sensitive="age")["distance"] == "earth mover's distance"


@given(naive.tables(columns=(3, 4), rows=(5, 300)))
def test_tables_equal_a_grouping_in_pandas(table):
    found, rows = vm.audit(table, sensitive=["c2", "c0"]), table.fillna("")
    counts = pd.crosstab([rows[c] for c in rows if c not in ("c0", "c2")], [rows.c0, rows.c2])
    gaps = counts.div(counts.sum(axis=1), axis=0) - counts.sum() / len(rows)
    assert found["t"] == pytest.approx(gaps.abs().sum(axis=1).max() / 2)
    assert (found["k"], found["l"]) == (counts.sum(axis=1).min(), (counts > 0).sum(axis=1).min())


def test_a_working_model_gets_a_lower_bound_and_no_verdict():
    model = vm.learn(naive.random_table(0, [3, 3, 3], 2000))
    found = vm.audit(model, sensitive="c1")
    assert (found["exact"], found["holds"]) == (False, None)
    assert found["t"] == pytest.approx(total_variation(model, ["c1"]), abs=1e-6)
