import math

import pytest

from veilmine.api.evaluation import evaluate
from veilmine.api.itemsets import frequent_itemsets
from veilmine.datasets.poker import generate_poker
from veilmine.datasets.quest import generate_quest
from veilmine.itemsets.results.scores import score_against


def test_rates_follow_the_slides_so_fpr_can_exceed_one():
    exact = frequent_itemsets([["a"], ["b"]], method="apriori", min_support=0.5)
    found = frequent_itemsets([["a", "c"], ["a", "d"]], method="apriori", min_support=0.5)
    score = score_against("some", found, exact, 0, 0)
    assert (score.tpr, score.fpr, score.f1, score.support_error) == (0.5, 2, 2 / 7, 0.5)


def test_each_method_is_scored_at_each_support(table, model):
    scores = evaluate(table, min_support=[0.1, 0.02], windows=[100, 4000], draws=200)
    by_key = {(score.method, score.min_support): score for score in scores}
    assert len(by_key) == 10
    for method in ("apriori", "moment 4000"):
        assert by_key[method, 0.02][4:8] == (1, 0, 1, 0)
    assert by_key["ison", 0.02].itemsets == len(frequent_itemsets(model, min_support=0.02))
    assert by_key["poet", 0.02].tpr < by_key["ison", 0.02].tpr
    assert 0.5 < by_key["moment 100", 0.02].f1 < by_key["ison", 0.02].f1
    late = evaluate(table, min_support=0.02, methods=["moment"], windows=[100], slides=50)
    assert next(iter(late))[1:8] == by_key["moment 100", 0.02][1:8]


def test_a_rate_without_true_itemsets_is_null(table):
    scores = evaluate(table, min_support=1, methods="ison")
    assert math.isnan(next(iter(scores)).tpr)
    assert scores.to_dict()["results"][0]["tpr"] is None
    assert scores.to_polars()["tpr"].to_list() == [None]


@pytest.mark.parametrize("pattern_length", [2, 4])
@pytest.mark.parametrize("baskets", [False, True])
@pytest.mark.slow
def test_ison_recovers_quest_from_a_stream(pattern_length, baskets):
    rows = generate_quest(500_000, pattern_length=pattern_length, baskets=baskets)
    [score] = evaluate(rows, min_support=0.01, methods=["ison"])
    assert score.tpr >= 0.99
    assert score.fpr <= 0.01


@pytest.mark.slow
def test_ison_recovers_dealt_poker():
    [score] = evaluate(generate_poker(1_025_015), min_support=0.01, methods=["ison"])
    assert score.tpr >= 0.97
