"""Labels that differ only in letter case are one value, unless they are codes."""

import pandas as pd
import pytest

import veilmine as vm

ROWS = pd.DataFrame({"fed": ["By tube", "by tube", "by\xa0tube", "by tube", "NO", "no"] * 50})


def supports(data, **options):
    found = vm.frequent_itemsets(data, min_support=0.1, method="apriori", **options).to_pandas()
    return {min(items): round(n, 2) for items, n in zip(found.itemsets, found.support, strict=True)}


def test_the_commonest_spelling_stands_for_the_others():
    assert supports(ROWS) == {"fed=by tube": 0.67, "fed=no": 0.33}
    assert len(supports(ROWS, categorical="fed")) == 5


def test_a_schema_and_a_model_keep_their_own_spelling():
    schema = {"fields": [{"name": "fed", "constraints": {"enum": ["BY TUBE", "No"]}}]}
    assert supports(ROWS, schema=schema) == {"fed=BY TUBE": 0.67, "fed=No": 0.33}
    model = vm.learn(ROWS[:6])
    model.learn_many(pd.DataFrame({"fed": ["No"] * 594}))
    assert model.probability("fed=no") == pytest.approx(596 / 600, abs=0.01)


def test_short_codes_stay_apart():
    with pytest.warns(vm.VeilmineWarning, match="both 'Aa' and 'AA'"):
        assert supports({"gene": ["Aa", "AA"]}) == {"gene=Aa": 0.5, "gene=AA": 0.5}


def test_a_list_is_confirmed_in_any_spelling():
    confirmed = vm.confirm(["fed=by tube"], ROWS).to_pandas()
    assert confirmed["support"].tolist() == pytest.approx([2 / 3])
