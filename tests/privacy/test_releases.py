"""Updating and merging private releases."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import veilmine as vm
from tests.privacy.dp.baskets.test_release import BASKETS, SAMPLE, few_baskets  # noqa: F401
from tests.privacy.dp.test_release import few_particles  # noqa: F401

JANUARY, FEBRUARY = "day=2024-01-01,2024-02-01", "day=2024-02-01,2024-03-01"
VISITS = pd.DataFrame(
    {
        "day": ["2024-01-31"] * 3000 + ["2024-02-01"] * 1000,
        "who": np.arange(4000) % 2000,
        "ward": ["north", "south"] * 1500 + ["north", "annex"] * 500,
        "ill": ["yes", "no"] * 2000,
    }
)
BY_ROW = {"epsilon": 2, "privacy_unit": "row"}


@pytest.fixture(scope="module")
def january():
    return vm.learn(VISITS, period=JANUARY, drop="who", **BY_ROW)


def assert_both_months(release):
    assert release.guarantee["epsilon"] == pytest.approx(2, abs=0.01)
    assert release.columns == ("ward", "ill")
    assert release.rows == pytest.approx(4000, abs=150)
    assert release.probability(["ward=annex", "ill=no"]) == pytest.approx(0.125, abs=0.03)
    assert release.probability("ward=south") == pytest.approx(0.375, abs=0.03)


def test_an_update_gains_a_category_and_costs_a_row_no_more(january, veilmine):
    VISITS.to_csv("v.csv", index=False)
    january.save("r.vmine")
    flags = f"--epsilon 2 --privacy-unit row --period {FEBRUARY}"
    veilmine(f"learn v.csv {flags} --update r.vmine -o r.vmine")
    assert_both_months(vm.load("r.vmine"))
    with pytest.raises(vm.RefusedError, match="counted twice"):
        vm.merge(["r.vmine", january])


def test_releases_merge_and_without_periods_their_costs_add_up(january):
    later = {"columns": ["ward", "ill"], **BY_ROW}
    assert_both_months(vm.merge([january, vm.learn(VISITS, period=FEBRUARY, **later)]))
    assert vm.merge([january, vm.learn(VISITS[3000:], **later)]).guarantee["epsilon"] > 2.7


def test_a_person_pays_for_every_period():
    asked = {"epsilon": 2, "person": "who"}
    first = vm.learn(VISITS, period=JANUARY, columns=["ill"], **asked)
    both = vm.learn(VISITS, period=FEBRUARY, update=first, **asked)
    assert both.guarantee["epsilon"] > 2.7 and "once in each" in both.guarantee["summary"]


def test_what_cannot_be_pooled_is_refused_before_any_charge(january, tmp_path):
    ledger = vm.Ledger.create(tmp_path / "l", epsilon=5, delta=1e-9)
    for earlier, unit, cause in [
        (january, {"person": "who"}, "do not add up"),
        (vm.learn(VISITS[["ill"]]), {"privacy_unit": "row"}, "working model"),
        (SAMPLE, {"privacy_unit": "row"}, "earlier version"),
    ]:
        with pytest.raises(vm.InputError, match=cause):
            vm.learn(VISITS, update=earlier, epsilon=1, ledger=ledger, **unit)
    assert not ledger.describe()["charges"]
    with pytest.raises(vm.InputError, match="earlier version"):
        vm.merge([SAMPLE, SAMPLE])


@pytest.mark.parametrize(
    "first",
    [pytest.param(BASKETS, marks=pytest.mark.slow), [["i0", "i1"], ["i0"], ["i2"]] * 1000],
    ids=["sparse", "dense"],
)
def test_baskets_gain_an_item_and_keep_their_supports(first, tmp_path):
    later = [["new", "i0"], *BASKETS[:3]] * 300 + BASKETS[:800]
    release = vm.learn(first, baskets=True, epsilon=8)
    vm.learn(later, baskets=True, epsilon=8, update=release).save(path := Path(tmp_path, "r.vmine"))
    for items in ({"new"}, {"new", "i0"}, {"i0", "i1"}):
        true = np.mean([items <= set(each) for each in first + later])
        answer = vm.load(path).query(items)
        assert answer.probability == pytest.approx(true, abs=0.015)
        assert answer.low < true < answer.high < true + 0.06


def test_pooled_values_are_mined_only_when_asked_for():
    rows = VISITS[["ward", "ill"]].assign(
        ward=[*["north"] * 3000, *map("bed {}".format, range(1000))]
    )
    release = vm.learn(rows, **BY_ROW)
    unasked, asked = (
        set().union(*vm.frequent_itemsets(release, min_support=0.1, **more).to_pandas().itemsets)
        for more in ({}, {"with_items": ["ward=(other)"]})
    )
    assert unasked == {"ward=north", "ill=yes", "ill=no"}
    assert "ward=(other)" in asked


@pytest.mark.filterwarnings("ignore:The releases have different bins")
def test_values_that_only_a_later_release_has_keep_their_shares():
    rng = np.random.default_rng(0)
    months = [
        pd.DataFrame(
            {"fined": fined, "cost": rng.normal(mean, 9, 4000), "fee": rng.random(4000) * mean}
        )
        for fined, mean in [(["unasked"] * 4000, 50), (["no", "no", "no", "yes"] * 1000, 90)]
    ]
    merged = vm.merge([vm.learn(each, **BY_ROW) for each in months])
    assert merged.probability("fined=yes") == pytest.approx(0.125, abs=0.025)
