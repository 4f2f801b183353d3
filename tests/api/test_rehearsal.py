"""`evaluate --epsilon` scores a release against exact counts, and says that it is not private."""

import json

import pytest

import veilmine as vm
from veilmine.api.rehearsal import trust_in
from veilmine.data.loading import encode_weighted
from veilmine.io.options import ReadOptions

SCHEMA = {"fields": [{"name": name, "constraints": {"enum": ["x", "y"]}} for name in "ab"]}


def table(alike, unlike):
    pairs = ["xx", "yy"] * alike + ["xy", "yx"] * unlike
    return [{"a": a, "b": b} for a, b in pairs]


def test_results_that_the_rows_contradict_are_counted_as_false():
    asked = {"method": "apriori", "min_support": 0.3, "intervals": True}
    itemsets = vm.frequent_itemsets(table(400, 100), **asked)
    rules = vm.association_rules(table(400, 100), min_lift=1, **asked)
    same, reversed_ = (
        encode_weighted(rows, ReadOptions(), itemsets._origin.domain)[1]
        for rows in (table(400, 100), table(100, 400))
    )
    assert trust_in(itemsets, rules, itemsets._origin.domain, same) == (1, 4, 4, 4, 0, 1)
    assert trust_in(itemsets, rules, itemsets._origin.domain, reversed_) == (4 / 6, 4, 0, 4, 4, 0)


@pytest.mark.slow
def test_a_release_with_little_noise_scores_well(veilmine, tmp_path):
    lines = [f"{row['a']},{row['b']},{n // 2}\n" for n, row in enumerate(table(400, 100))]
    (tmp_path / "t.csv").write_text("".join(["a,b,id\n", *lines]))
    (tmp_path / "s.json").write_text(json.dumps(SCHEMA))
    line = "evaluate t.csv --epsilon 500 --schema s.json --person id --max-rows 2 --target b=x"
    printed = veilmine(f"{line} --min-support 0.05 --format json")
    found = json.loads(printed.out)
    (score,) = found["results"]
    assert (found["private"], found["rows"]) == (False, 1000)
    assert [score[key] for key in ("f1", "coverage", "top_rules", "true_rules")] == [1, 1, 1, 1]
    assert "not private" in printed.err
    assert "not private" in veilmine(line).out
    veilmine(f"{line} --ledger l", 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"person": "a"}, "Add epsilon"),
        ({"epsilon": 1, "schema": SCHEMA, "methods": "poet"}, "Leave out method"),
    ],
)
def test_options_that_do_not_go_together_are_refused(options, message):
    with pytest.raises(vm.InputError, match=message):
        vm.evaluate(table(4, 1), **options)
