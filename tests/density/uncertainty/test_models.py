import json
from pathlib import Path

import numpy as np
import pytest

import veilmine as vm
from veilmine.density.uncertainty.accuracy import Accuracy, Sampling

OLD_RELEASE = Path(__file__).parents[2] / "samples" / "private-1.vmine"


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    age = 18 + np.floor(70 * rng.random(6000) ** 2)
    smoker = rng.random(6000) < 0.3
    ill = rng.random(6000) < age / 150 + 0.2 * smoker
    return {"age": age, "smoker": np.where(smoker, "y", "n"), "ill": np.where(ill, "y", "n")}


@pytest.fixture(scope="module")
def model(people):
    return vm.learn(people, bins=3)


def test_a_query_has_an_interval_that_evidence_widens(model):
    plain, given = model.query("smoker=y"), model.query("smoker=y", given="ill=y")
    assert plain.low < 0.3 < plain.high < plain.low + 0.04
    assert given.low < given.probability < given.high
    assert given.high - given.low > 1.5 * (plain.high - plain.low)
    soft = model.query("ill=y", given="smoker=y@0.9")
    assert soft.low < soft.probability < soft.high < soft.low + 0.1
    smaller = model.marginal(drop=["age"]).query("smoker=y")
    assert (smaller.low, smaller.high) == pytest.approx((plain.low, plain.high), abs=0.003)


def test_cutting_through_a_bin_is_allowed_for(model, people):
    old = people["age"] >= 78
    given, asked = model.query("ill=y", given="age>=78"), model.query("age>=78")
    assert given.low < np.mean(people["ill"][old] == "y") < given.high
    assert asked.low < old.mean() < asked.high
    assert min(given.high - given.low, asked.high - asked.low) > 0.2


def test_a_figure_that_t_closeness_altered_has_no_interval(model, veilmine):
    model.save("m.vmine")
    veilmine("protect m.vmine --sensitive ill --t 0.1 -o t.vmine")
    release = vm.load("t.vmine")
    for each in release, release.marginal(drop=["age"]):
        for found in each.query(["ill=y", "smoker=y"]), each.query("smoker=y", given="ill=y"):
            assert (found.low, found.high, found.altered) == (None, None, True)
        assert each.query("ill=y").low < model.probability("ill=y") < each.query("ill=y").high
        assert each.query("smoker=y").low < 0.3 < each.query("smoker=y").high
    assert "Altered" in veilmine("query t.vmine ill=y --given smoker=y").out
    found = json.loads(veilmine("rules t.vmine --min-lift 0 --intervals --format json").out)
    for rule in found["rules"]:
        altered = any(item.startswith("ill=") for item in rule["antecedents"] + rule["consequents"])
        assert rule["altered"] == altered == (rule["lift_low"] is None)
        assert not (altered and rule["significant"])
    assert {rule["altered"] for rule in found["rules"]} == {True, False}


def test_a_release_that_does_not_record_its_error_says_so(veilmine):
    found = json.loads(veilmine(f"query {OLD_RELEASE} smoker=yes --format json").out)
    assert found["low"] is found["high"] is None
    assert "No interval can be given" in veilmine(f"query {OLD_RELEASE} smoker=yes").out
    printed = veilmine(f"rules {OLD_RELEASE} --significant")
    assert printed.out.startswith("0 rules") and "No rule can be called" in printed.err


def test_evidence_joins_each_event_with_one_condition_a_column():
    class Recorder:
        draws = 100

        def covariance(self, events):
            self.events = events
            return Sampling(1).covariance(events)

    recorder = Recorder()
    accuracy = Accuracy(recorder, {0: np.array([0, 1.0, 1.0]), 2: np.array([1.0, 0])}, 0.5)
    members = np.array([[[0], [-1]]], np.int32)
    found = accuracy.figures([(0, np.array([1.0, 1.0, 0]))], members, np.array([[0.4, 1]]))
    conditions, members, estimates = recorder.events
    events = [
        sorted((conditions[at][0], conditions[at][1].tolist()) for at in event if at >= 0)
        for event in members[0]
    ]
    assert events == [[(0, [0, 1, 0]), (2, [1, 0])], [(0, [0, 1, 1]), (2, [1, 0])]]
    assert estimates.tolist() == [[0.2, 0.5]] and found.draws == 50
