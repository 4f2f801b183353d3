"""Groups and people on order lines."""

import numpy as np
import pandas as pd
import pytest

import veilmine as vm

pytestmark = pytest.mark.filterwarnings("ignore::veilmine.errors.VeilmineWarning")
LINES = {"basket_id": "order", "item": "product"}


@pytest.fixture(scope="module")
def lines():
    """Fish and lemons sell at the port, but not together. Three regulars buy gin with tonic."""
    rng = np.random.default_rng(0)
    store = rng.choice(["port", "hill", "mall", None], 4000, p=[0.3, 0.3, 0.3, 0.1])
    customer = rng.integers(0, 100, 4000)
    held = {
        name: rng.random(4000) < np.where(store == "port", 0.6, 0.1) for name in ("fish", "lemon")
    }
    held |= {name: (customer < 3) | (rng.random(4000) < 0.1) for name in ("gin", "tonic")}
    orders, items = np.nonzero(np.column_stack([*held.values(), np.ones(4000)]))
    products = np.array([*held, "bag"])[items]
    columns = {"order": orders, "store": store[orders], "customer": customer[orders]}
    return pd.DataFrame({**columns, "product": products})


def sides(rules):
    return {(*rule.antecedents, *rule.consequents) for rule in rules}


@pytest.mark.parametrize("learned", [False, True])
def test_a_column_can_be_the_target_the_evidence_or_the_adjustment(lines, learned):
    source, options = lines.drop(columns="customer"), LINES
    if learned:
        source, options = vm.learn(source, groups="store", **LINES), {}
    by_store = vm.association_rules(source, target="store", max_len=2, **options)
    assert sides(by_store) == {("fish", "store=port"), ("lemon", "store=port")}
    known = lines.dropna().order.nunique()
    assert by_store.rows == pytest.approx(known, rel=0.02 * learned)
    assert ("lemon", "fish") in sides(vm.association_rules(source, target="fish", **options))
    assert not vm.association_rules(source, target="fish", given="store=port", **options)
    assert not vm.association_rules(source, target="fish", adjust="store", **options)


@pytest.mark.parametrize("adjust", ["store", "lemon"])
def test_adjusted_rules_of_baskets_are_confirmed_in_their_strata(lines, adjust):
    rules = vm.association_rules(lines, target="fish", adjust=adjust, significant=False, **LINES)
    ratios = rules.to_pandas().risk_ratio.tolist()
    assert ratios and vm.confirm(rules, lines, **LINES).to_pandas().risk_ratio.tolist() == (
        pytest.approx(ratios, nan_ok=True)
    )


def test_a_joined_column_is_confirmed_too(lines):
    rules = vm.association_rules(lines, target="store=port", **LINES)
    counted = vm.confirm(rules, lines.dropna(), **LINES)
    assert [rule.lift for rule in counted] == pytest.approx([rule.lift for rule in rules])


def test_a_habit_of_three_customers_is_no_significant_rule(lines):
    assert ("gin", "tonic") in sides(
        vm.association_rules(lines, target="tonic", drop="customer", **LINES)
    )
    unasked = vm.association_rules(lines, target="tonic", **LINES)
    assert not unasked and "the 100 in column customer" in str(unasked)
    named = lines.rename(columns={"customer": "who"})
    assert not vm.association_rules(named, target="tonic", person="who", **LINES)
    by_basket, by_person = (
        vm.confirm(["gin -> tonic"], named, person=own, **LINES).to_pandas()
        for own in (None, "who")
    )
    assert by_person.lift_low[0] < 1.5 < 2 < by_basket.lift_low[0]
