"""Releases of baskets. Noise is unseeded, so each check on it has a wide margin."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import veilmine as vm
from tests.privacy.dp.test_release import assert_private, few_particles  # noqa: F401
from veilmine.guarantee.budget import Budget, Cost
from veilmine.privacy.dp.mechanisms import Noisy, Spending

NAMES = [f"i{n}" for n in range(40)]
SAMPLE = Path(__file__).parents[3] / "samples" / "private-baskets-2.vmine"
RNG = np.random.default_rng(0)
BASKETS = [
    sorted({*RNG.choice(NAMES, 2).tolist(), *(NAMES[:3] if n % 10 == 0 else ())})
    for n in range(4000)
]


def schema_of(names):
    return {"fields": [{"name": "item", "constraints": {"enum": list(names)}}]}


SCHEMA = schema_of(NAMES)


@pytest.fixture(autouse=True)
def few_baskets(monkeypatch):
    monkeypatch.setattr("veilmine.privacy.dp.baskets.fit._MOST", 1 << 14)


@pytest.mark.parametrize("options", [{}, {"max_items": 2, "target": "i1", "min_support": 0.03}])
def test_one_basket_is_bounded_whatever_its_size(tmp_path, options):
    assert_private(BASKETS, [[*NAMES, "stray"], *BASKETS], tmp_path, schema=SCHEMA, **options)


@pytest.mark.slow
def test_dense_baskets_are_learned_as_a_table(tmp_path):
    baskets = [["a", "b"], ["a", "c", "unlisted"], ["d"], ["a", "b", "e"]] * 500
    assert_private(baskets, [list("abcdef"), *baskets], tmp_path, schema=schema_of("abcdef"))
    release = vm.learn(baskets, schema=schema_of("abcdef"), epsilon=20)
    assert release.probability(["a", "b"]) == pytest.approx(0.5, abs=0.03)


def test_one_person_is_bounded_even_in_the_baskets_of_others(tmp_path):
    rows = [(n // 2, n, item) for n, basket in enumerate(BASKETS) for item in basket]
    heavy = [(-1, n, item) for n in range(50) for item in NAMES]
    frames = [pd.DataFrame(each, columns=["who", "id", "item"]) for each in (rows, heavy + rows)]
    options = {"basket_id": "id", "item": "item", "person": "who", "max_rows": 2}
    assert_private(*frames, tmp_path, schema=SCHEMA, **options)


@pytest.mark.parametrize("layout", ["frame", "dicts", "csv", "parquet"])
def test_the_person_is_found_in_every_layout_with_columns(tmp_path, layout):
    data = frame = pd.DataFrame({"Who": np.arange(len(BASKETS)) // 4, "items": BASKETS})
    if layout == "dicts":
        data = frame.to_dict("records")
    elif layout == "csv":
        cells = pd.DataFrame([dict(enumerate(each)) for each in BASKETS]).add_prefix("slot")
        cells["Who"] = frame["Who"]
        cells.to_csv(data := tmp_path / "b.csv", index=False)
    elif layout == "parquet":
        frame.to_parquet(data := tmp_path / "b.parquet")
    release = vm.learn(data, baskets=True, person="who", epsilon=100)
    assert set(release.columns) == set(NAMES)
    assert release.rows == pytest.approx(1000, abs=10)
    assert "shares of people" in release.guarantee["summary"]


def test_unlisted_items_reach_a_release_only_through_the_threshold(tmp_path):
    assert_private(BASKETS, [["a rare one", "i3"], *BASKETS], tmp_path, baskets=True)


def test_finding_items_is_charged_and_never_shows_what_one_basket_holds(monkeypatch):
    costs, spend = [], Spending._spend
    monkeypatch.setattr(Spending, "_spend", lambda self, c: (costs.append(c), spend(self, c)))
    lone = [[f"lone{n}"] for n in range(300)]
    release = vm.learn(BASKETS + lone, baskets=True, epsilon=50, delta=1e-5)
    assert set(release.columns) == set(NAMES)
    assert Cost.total(costs).rho == pytest.approx(Budget(50, 1e-5).limit.rho)
    assert 0 < Cost.total(costs).delta <= 1e-6


def test_membership_shows_without_noise_and_hides_with_it(monkeypatch):
    canaries = [f"c{n}" for n in range(200)]
    members = np.random.default_rng(0).permutation(200) < 100
    data = BASKETS + [[name] for name in np.array(canaries)[members].tolist()]

    def advantage():
        release = vm.learn(data, schema=schema_of(NAMES + canaries), epsilon=1)
        scores = np.array([release.probability([name]) for name in canaries])
        return np.mean(np.sign(scores[members][:, None] - scores[~members]))

    assert advantage() < 0.4
    monkeypatch.setattr(Spending, "gaussian", lambda self, counts, **_: Noisy(counts, 0.1))
    assert advantage() > 0.9


def test_a_saved_release_gives_the_measured_supports_to_mining_queries_and_samples(tmp_path):
    vm.learn(BASKETS, schema=SCHEMA, epsilon=30).save(tmp_path / "r.vmine")
    release, planted = vm.load(tmp_path / "r.vmine"), frozenset(NAMES[:3])
    mined = {frozenset(k): v for k, v in vm.frequent_itemsets(release, min_support=0.05)}
    answer = release.query(planted)
    assert mined[planted] == pytest.approx(answer.probability)
    assert 0.07 < answer.low < 0.1 < answer.high < 0.13
    assert release.marginal(columns=NAMES[:3]).query(planted).low == pytest.approx(answer.low)
    assert release.query({"i0": True, "i1": False}).high < 0.08
    drawn = release.sample(5000)["items"].to_pylist()
    assert np.mean([planted <= set(each) for each in drawn]) == pytest.approx(0.1, abs=0.03)
    assert np.isfinite(release.score_samples(BASKETS[:9])).all()


@pytest.mark.parametrize("member", ["baskets.bin", "uncertainty.bin"])
@pytest.mark.parametrize("end", [b"", b"\xff\x7f\xff\x7f"])
def test_a_damaged_member_is_refused(tmp_path, member, end):
    with zipfile.ZipFile(SAMPLE) as old, zipfile.ZipFile(tmp_path / "r.vmine", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name)[:-4] + end if name == member else old.read(name))
    with pytest.raises(vm.InputError, match="damaged"):
        vm.load(tmp_path / "r.vmine")


@pytest.mark.slow
def test_an_item_in_nearly_every_dense_basket_is_not_taken_to_be_in_all():
    present = np.random.default_rng(1).random((2000, 20)) < 0.9
    baskets = [np.array(NAMES[:20])[own].tolist() for own in present]
    release = vm.learn(baskets, schema=schema_of(NAMES[:20]), epsilon=1)
    assert np.mean([release.probability([name]) for name in NAMES[:20]]) < 0.96


@pytest.mark.slow
def test_rules_by_person_are_significant_and_true_and_intervals_cover():
    rng = np.random.default_rng(2)
    rows = pd.DataFrame({"who": np.repeat(np.arange(6000), rng.integers(1, 9, 6000))})
    drawn = [set(rng.choice(NAMES[2:], 2).tolist()) for _ in range(len(rows))]
    rows["items"] = [sorted(own | ({"i0", "i1"} if rng.random() < 0.1 else set())) for own in drawn]
    release = vm.learn(rows, baskets=True, person="who", schema=SCHEMA, epsilon=1)
    rules = vm.association_rules(release, min_confidence=0.1, max_len=2, intervals=True).to_pandas()
    assert set(map(frozenset.union, rules.antecedents, rules.consequents)) == {frozenset(NAMES[:2])}
    assert (rules.lift_low >= 1).all()
    answers = [release.query([name]) for name in NAMES[2:]]
    assert np.mean([each.low < 1 - (37 / 38) ** 2 < each.high for each in answers]) > 0.8


def test_an_item_that_only_small_baskets_hold_is_not_overestimated():
    baskets = [["alone"]] * 3000 + [NAMES[at % 30 :][:6] for at in range(6000)] + [[]] * 6000
    release = vm.learn(baskets, schema=schema_of(["alone", *NAMES]), epsilon=4)
    assert release.probability(["alone"]) == pytest.approx(0.2, rel=0.04)


def test_a_bundle_of_many_items_is_fitted_whole():
    """Its 2**16 frequent parts must not each get baskets of their own."""
    rng, panel = np.random.default_rng(0), NAMES[:16]
    others = rng.choice(NAMES[16:], (20_000, 1)).tolist()
    baskets = [own + panel * (at % 10 == 0) for at, own in enumerate(others)]
    release = vm.learn(baskets, schema=SCHEMA, epsilon=1)
    for items in (panel[:1], panel[:2], panel[5:8]):
        answer = release.query(items)
        assert answer.probability == pytest.approx(0.1, abs=0.04)
        assert answer.low < 0.1 < answer.high
    assert release.probability(panel) > 0.03


def test_ten_thousand_shop_baskets_show_their_strongest_rules(shared_data):
    path, asked = shared_data / "baskets" / "groceries.csv.gz", {"target": "whole milk"}
    real = vm.association_rules(path, baskets=True, min_support=0.005, min_lift=1, **asked)
    runs = [vm.association_rules(path, baskets=True, epsilon=1, **asked) for _ in range(3)]
    listed = [rule.antecedents for each in runs for rule in each]
    assert len(listed) >= 4 and set(listed) <= {rule.antecedents for rule in real}
