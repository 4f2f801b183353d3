"""Private rules for an outcome, and small risks in a release."""

import numpy as np
import pandas as pd
import pytest

import veilmine as vm

# Public Health England's counts of survivors and deaths, as the R package openintro gives them.
GROUPS = {
    ("young", "no"): (147_564, 48),
    ("young", "yes"): (89_786, 21),
    ("old", "no"): (3_235, 205),
    ("old", "yes"): (26_847, 460),
}
PRIVATE = {"epsilon": 1, "privacy_unit": "row"}


@pytest.fixture(scope="module")
def vaccination():
    rows = pd.DataFrame(
        [(*group, end) for group in GROUPS for end in ("survived", "death")],
        columns=["age", "vaccinated", "outcome"],
    )
    return rows.loc[rows.index.repeat(np.ravel(list(GROUPS.values())))]


@pytest.fixture(scope="module")
def patients():
    """Smoking and age each raise the risk. So does dust, but only for smokers."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({name: rng.choice(["no", "yes"], 20_000) for name in ("smoker", "dust")})
    for name in ("age", "ward", "town"):
        rows[name] = rng.choice([*"abcd"], len(rows))
    smoker = rows.smoker == "yes"
    risk = 0.05 + 0.1 * smoker + 0.15 * (rows.age == "d") + 0.15 * (smoker & (rows.dust == "yes"))
    return rows.assign(ill=np.where(rng.random(len(rows)) < risk, "yes", "no"))


@pytest.mark.parametrize(
    ("options", "within"),
    [({}, 0.01), ({"epsilon": 100}, 0.0005), ({"target": "outcome=death"}, 0.015)],
)
def test_a_small_groups_risk_is_as_it_was_counted(vaccination, options, within):
    release = vm.learn(vaccination, **PRIVATE | options)
    risk = release.probability("outcome=death", given=["age=old", "vaccinated=no"])
    assert risk == pytest.approx(205 / 3440, abs=within)


@pytest.mark.slow
def test_a_small_groups_risk_is_counted_beside_idle_columns_too(vaccination):
    rng = np.random.default_rng(0)
    idle = {f"idle{n}": rng.choice([*"abcdefghi"][:n], len(vaccination)) for n in (3, 4, 6, 9)}
    release = vm.learn(vaccination.assign(**idle), **PRIVATE | {"epsilon": 3})
    risk = release.probability("outcome=death", given=["age=old", "vaccinated=no"])
    assert risk == pytest.approx(205 / 3440, abs=0.015)


def test_an_adjusted_ratio_is_measured_by_stratum(vaccination):
    asked = {"target": "outcome=death", "adjust": "age", "direction": "lower"}
    (rule,) = vm.association_rules(vaccination, **asked, **PRIVATE).to_dict()["rules"]
    assert rule["antecedents"] == ["vaccinated=yes"]
    assert rule["risk_ratio"] == pytest.approx(0.32, abs=0.09)


def test_a_saved_release_lists_the_planted_rules_with_their_measured_figures(patients, tmp_path):
    vm.learn(patients, target="ill=yes", **PRIVATE).save(tmp_path / "r.vmine")
    rules = vm.association_rules(tmp_path / "r.vmine", target="ill=yes").to_dict()["rules"]
    found = {frozenset(rule["antecedents"]): rule["confidence"] for rule in rules}
    planted = [["smoker=yes"], ["age=d"], ["smoker=yes", "dust=yes"], ["smoker=yes", "age=d"]]
    for items in planted:
        held = np.all([patients[name] == v for name, v in (i.split("=") for i in items)], axis=0)
        true = np.mean(patients.ill[held] == "yes")
        assert found[frozenset(items)] == pytest.approx(true, abs=0.08)
    assert sum(any(i.startswith(("ward", "town")) for i in each) for each in found) <= 3


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::veilmine.VeilmineWarning")
@pytest.mark.parametrize("epsilon", [1, 15])
def test_a_shuffled_outcome_rarely_gives_a_rule(patients, epsilon):
    rng, asked = np.random.default_rng(1), PRIVATE | {"epsilon": epsilon, "target": "ill=yes"}
    shuffled = (patients.assign(ill=rng.permutation(patients.ill)) for _ in range(10))
    assert sum(len(vm.association_rules(each, **asked)) > 0 for each in shuffled) <= 3
