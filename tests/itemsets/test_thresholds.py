"""Default thresholds suit a rare outcome, and the noise of a release."""

import numpy as np
import pytest

import veilmine as vm
from tests.guarantee.test_privacy import private
from veilmine.density.model import model_of
from veilmine.density.settings import Settings


@pytest.fixture(scope="module")
def visits():
    """An outcome in 6% of the rows, and in 40% of those at risk, beside 14 common items."""
    rng = np.random.default_rng(0)
    risk = rng.random(10_000) < 0.1
    columns = {f"c{n}": rng.random(10_000) < 0.9 for n in range(14)}
    columns |= {"risk": risk, "y": rng.random(10_000) < np.where(risk, 0.4, 0.02)}
    return {name: np.where(values, "yes", "no") for name, values in columns.items()}


@pytest.mark.parametrize("target", ["y=yes", "y"])
@pytest.mark.parametrize("prune", [False, True])
def test_the_support_follows_the_outcome_and_the_length_gives_way(visits, target, prune):
    rules = vm.association_rules(visits, target=target, prune=prune)
    assert rules.min_support == 0.005
    assert "risk=yes" in rules[0].antecedents and rules[0].consequents == ("y=yes",)
    assert min(rule.lift for rule in rules) >= 1 - 1e-9
    if not prune:
        longest = max(len(rule.antecedents) for rule in rules) + 1
        assert f"at most {longest} items" in str(rules)


def test_moment_gets_the_same_thresholds(visits):
    options = {"target": "y=yes", "columns": ["risk", "c0", "y"]}
    slid = vm.association_rules(visits, method="moment", **options)
    assert len(slid) and list(slid) == list(vm.association_rules(visits, **options))


def test_a_length_that_was_given_is_kept_if_the_outcome_allows(visits):
    rules = vm.association_rules(visits, target="y=yes", max_len=5, min_lift=1)
    assert max(len(rule.antecedents) for rule in rules) == 4 and rules.min_support <= 0.02


def test_a_support_switches_on_no_confidence_for_a_target(visits):
    rules = vm.association_rules(visits, target="y=yes", min_support=0.01)
    assert [rule.antecedents for rule in rules] == [("risk=yes",)] and rules[0].confidence < 0.5
    with pytest.warns(vm.VeilmineWarning, match="is in only 0.05"):
        assert not vm.association_rules(visits, target="y=yes", min_support=0.2)


def test_a_report_follows_the_outcome_too(visits, tmp_path):
    vm.write_report(visits, tmp_path / "r.html", target="y")
    assert '"y=yes"' in (tmp_path / "r.html").read_text()


@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("derived", [False, True])
def test_on_a_release_the_support_stays_above_the_noise(model, derived):
    stated = private(support_error=0.03, derived=derived)
    release = model_of(model.density, Settings(), privacy=stated)
    assert vm.frequent_itemsets(release).min_support == 0.04
    assert vm.frequent_itemsets(release, target="a=v2").min_support == 0.04
    assert vm.frequent_itemsets(release, given="d=v0").min_support == 0.06
    for options in ({"min_support": 0.02}, {"min_count": 40}, {"top": 250}):
        with pytest.warns(vm.VeilmineWarning, match="within this release's noise.*0.03"):
            vm.frequent_itemsets(release, **options)


def test_a_long_bundle_does_not_push_the_default_support_past_every_pair():
    baskets = [[f"part {at}" for at in range(30)]] * 25 + [["milk", "tea"]] * 5 + [["jam"]] * 70
    rules = vm.association_rules(baskets, baskets=True)
    assert len(rules) == 30 * 29 + 2 and rules[0].lift == pytest.approx(20)


@pytest.mark.parametrize("target", ["delay>=37", "delay>36", "delay=[37,1000)"])
def test_a_range_is_a_target_wherever_the_bins_end(target):
    rows = [
        {"delay": at % 100, "wet": "yes" if at % 100 > 36 and at < 500 else "no"}
        for at in range(1000)
    ]
    (rule,) = vm.association_rules(rows, target=target)
    assert (rule.support, rule.lift) == pytest.approx((0.315, 1 / 0.63))
