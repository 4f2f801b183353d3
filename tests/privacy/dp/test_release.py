"""Tables and baskets under differential privacy.

Noise is unseeded. Each check on it has a margin that an honest run misses less than once in 10,000.
"""

import json
import math
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import veilmine as vm
from benchmarks import datasets
from tests.density import naive
from tests.privacy.closeness.test_protect import content_of
from veilmine.guarantee.budget import Budget, Cost
from veilmine.guarantee.provenance import Unit
from veilmine.privacy.dp.mechanisms import Noisy, Spending
from veilmine.privacy.dp.noisy_sums import LocalSums

VALUES = ["v0", "v1", "v2"]
SCHEMA = {"fields": [{"name": f"c{at}", "constraints": {"enum": VALUES}} for at in range(3)]}
ITEMS = {"fields": [{"name": "item", "constraints": {"enum": list("abcdef")}}]}
BOUNDS = {"minimum": 0, "maximum": 1000}
BY_ROW = {"privacy_unit": "row"}
TABLE = naive.random_table(0, [3, 3, 3], 3000)


@pytest.fixture(autouse=True)
def few_particles(monkeypatch, request):
    if "shared_data" not in request.fixturenames:
        monkeypatch.setattr("veilmine.privacy.dp.tables.drawn_rows.MOST_DRAWS", 1 << 15)
        monkeypatch.setattr("veilmine.privacy.dp.tables.learner.REPLICATES", 3)
        monkeypatch.setattr("veilmine.privacy.dp.tables.learner.ROUNDS", 2)


def transcript(data, answers=None, run=vm.learn, **options):
    """A private result and all that its mechanisms were given. They repeat any `answers`."""
    given_to, answered = [], []

    def answer(drawn, values, *bounds):
        given_to.append((values, bounds))
        answered.append(answers[len(answered)] if answers else drawn)
        return answered[-1]

    def gaussian(self, values, *, sensitivity, share=1.0, real=Spending.gaussian):
        drawn = real(self, values, sensitivity=sensitivity, share=share)
        return answer(drawn, dict(enumerate(values.ravel().tolist())), sensitivity, values.size)

    def select(self, query, *shares, real=LocalSums.select):
        scores = self._added(query.scores, lambda one, other: Counter(one) + Counter(other))
        return answer(real(self, query, *shares), scores, query.norm, query.most_keys)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("veilmine.privacy.dp.mechanisms.new_run_id", lambda: "0" * 16)
        patch.setattr(Spending, "gaussian", gaussian)
        patch.setattr(LocalSums, "select", select)
        return run(data, epsilon=2, **options), given_to, answered


def assert_private(data, neighbour, folder, **options):
    """The inputs of each mechanism differ within its sensitivity, and nothing else differs."""
    result, inputs, answers = transcript(data, **options)
    twin, others, _ = transcript(neighbour, answers, **options)
    moved = 0
    for (values, bounds), (other, same) in zip(inputs, others, strict=True):
        gaps = [values.get(key, 0) - other.get(key, 0) for key in {*values, *other}]
        assert bounds == same
        assert np.linalg.norm(gaps) <= bounds[0] + 1e-9 and np.count_nonzero(gaps) <= bounds[1]
        moved += np.count_nonzero(gaps)
    if isinstance(result, dict):
        assert result == twin
    else:
        assert moved > 0
        assert naive.file_bytes(result, folder) == naive.file_bytes(twin, folder)


@given(st.tuples(*[st.sampled_from([*VALUES, None, "stray", "1,234", "1,5"])] * 3))
@settings(max_examples=8)
def test_one_row_reaches_a_release_only_through_bounded_mechanisms(tmp_path, recwarn, row):
    extra = pd.DataFrame([row], columns=TABLE.columns)
    assert_private(TABLE, pd.concat([extra, TABLE]), tmp_path, schema=SCHEMA)
    assert not [each for each in recwarn if each.category is vm.VeilmineWarning]


def test_one_row_cannot_change_how_other_numbers_are_read(tmp_path):
    schema = {"fields": [{"name": n, "constraints": {"minimum": 0, "maximum": 9}} for n in "xy"]}
    rows = "x;y\n" + "1,5;2\n7,25;8\n" * 300
    (tmp_path / "a.csv").write_text(rows)
    (tmp_path / "b.csv").write_text(rows + "1,2,3;1,234.5\n")
    assert_private(tmp_path / "a.csv", tmp_path / "b.csv", tmp_path, schema=schema)
    release = vm.learn(tmp_path / "a.csv", schema=schema, epsilon=100)
    assert release.probability("x<3") == pytest.approx(0.5, abs=0.02)


def test_one_row_cannot_bring_in_the_empty_rows_above_it(tmp_path):
    rows = TABLE.to_csv(index=False) + ",,\n" * 500
    (tmp_path / "a.csv").write_text(rows)
    (tmp_path / "b.csv").write_text(rows + "v0,v1,v2\n")
    assert_private(tmp_path / "a.csv", tmp_path / "b.csv", tmp_path, schema=SCHEMA)


def test_rows_that_name_nobody_leave_only_noise():
    with pytest.warns(vm.VeilmineWarning, match="No count rises above the noise"):
        release = vm.learn(TABLE.assign(who=None), schema=SCHEMA, person="who", epsilon=50)
    assert release.rows < 20


def test_one_person_is_bounded_whatever_their_rows(tmp_path):
    people = TABLE.assign(who=[f"p{n // 2}" for n in range(len(TABLE))])
    heavy = pd.DataFrame([["v0", "v1", "v2", "heavy"]] * 500, columns=people.columns)
    options = {"schema": SCHEMA, "person": "WHO", "max_rows": 3}
    assert_private(people, pd.concat([heavy[:2], people, heavy[2:]]), tmp_path, **options)
    release = vm.learn(people, schema=SCHEMA, person="who", epsilon=50)
    assert release.columns == ("c0", "c1", "c2")
    assert (release.guarantee["unit"], release.rows) == ("person", pytest.approx(1500, abs=20))


def test_a_target_is_measured_through_bounded_mechanisms_too(tmp_path):
    extra = pd.concat([TABLE[:1], TABLE])
    assert_private(TABLE, extra, tmp_path, schema=SCHEMA, target="C1=v0")


def test_a_target_is_stated_and_an_empty_result_is_no_finding():
    aimed = vm.learn(TABLE, schema=SCHEMA, epsilon=1, target="C1").guarantee
    assert aimed["target"] == "c1" and 0 < aimed["target_error"] < 0.1
    release = vm.learn(TABLE, schema=SCHEMA, epsilon=1)
    with pytest.warns(vm.VeilmineWarning, match="Noise hides weak rules.*learn --target"):
        vm.association_rules(release, target="c1", min_lift=500)


def test_every_year_of_a_panel_counts_alike():
    panel = pd.DataFrame([(n, f"v{year}") for n in range(900) for year in range(3)])
    panel.columns = ["who", "c0"]
    release = vm.learn(panel, schema=SCHEMA, columns=["c0"], person="who", epsilon=20)
    assert release.probability("c0=v0") == pytest.approx(1 / 3, abs=0.01)
    assert "shares of people" in release.guarantee["summary"]


def test_values_that_miss_the_schema_are_told_from_the_noisy_counts():
    with pytest.warns(vm.VeilmineWarning, match="many values of 'c1' are not in the schema"):
        vm.learn(TABLE.assign(c1=["V", "v1"] * 1500), schema=SCHEMA, epsilon=2)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (TABLE, {}),
        (TABLE, {"columns": ["c1"]}),
        (
            TABLE.assign(c0=range(3000)),
            {
                "bins": "auto",
                "schema": {"fields": [{"name": "c0", "constraints": BOUNDS}]},
                **BY_ROW,
            },
        ),
        ([["a", "b"], ["b"]] * 900, {"schema": ITEMS}),
    ],
)
def test_the_mechanisms_spend_the_budget_and_no_more(monkeypatch, data, options):
    costs, spend = [], Spending._spend
    monkeypatch.setattr(Spending, "_spend", lambda self, c: (costs.append(c), spend(self, c)))
    stated = vm.learn(data, epsilon=1, delta=1e-9, **{"schema": SCHEMA, **options}).guarantee
    rho = Cost.total(costs).rho
    assert rho == pytest.approx(stated["rho"])
    assert Budget(1, 1e-9).epsilon_of(rho) <= 1
    # No valid conversion beats the exact profile of one Gaussian mechanism with that rho.
    mu = math.sqrt(2 * rho)
    tails = [math.erfc((1 / mu + side * mu / 2) / math.sqrt(2)) / 2 for side in (-1, 1)]
    assert tails[0] - math.e * tails[1] <= 1e-9


def test_the_noise_is_there_and_as_large_as_stated():
    noisy = Spending(Budget(1), unit=Unit("row"), purpose="").gaussian(
        np.zeros(5000, int), sensitivity=3
    )
    assert noisy.sigma == pytest.approx(3 / math.sqrt(2 * Budget(1).limit.rho))
    assert noisy.counts.std() == pytest.approx(noisy.sigma, rel=0.06)


def membership_advantage(learn):
    """How much better than guessing a reader tells 100 planted rows from 100 that were left out."""
    towns = [f"t{n}" for n in range(200)]
    members = np.random.default_rng(0).permutation(200) < 100
    canaries = pd.DataFrame({"town": towns, "ill": "yes"})
    crowd = pd.DataFrame({"town": "city", "ill": ["yes", "no"] * 1000})
    listed = {"town": ["city", *towns], "ill": ["yes", "no"]}
    schema = {"fields": [{"name": k, "constraints": {"enum": v}} for k, v in listed.items()]}
    scores = learn(pd.concat([crowd, canaries[members]]), schema=schema).score_samples(canaries)
    return 2 * np.mean(np.sign(scores[members][:, None] - scores[~members]) / 2 + 0.5) - 1


@pytest.mark.parametrize("target", [None, "ill"])
def test_membership_shows_without_noise_and_hides_with_it(monkeypatch, target):
    def private(data, schema):
        return vm.learn(data, schema=schema, epsilon=1, target=target)

    assert membership_advantage(vm.learn) > 0.95
    assert membership_advantage(private) < 0.4
    silent = lambda self, counts, *, sensitivity, share=1.0: Noisy(counts, 0.1)  # noqa: E731
    monkeypatch.setattr(Spending, "gaussian", silent)
    monkeypatch.setattr(Spending, "left", 0.9)
    assert membership_advantage(private) > 0.95


@pytest.mark.slow
def test_membership_hides_in_bins_that_are_found_under_noise():
    pays = np.arange(1, 201) * 5
    members = np.random.default_rng(0).permutation(200) < 100
    data = pd.DataFrame({"pay": [*[0] * 100, *pays[members]]})
    schema = {"fields": [{"name": "pay", "type": "integer", "constraints": BOUNDS}]}

    def advantage(**options):
        with warnings.catch_warnings(action="ignore"):
            release = vm.learn(data, bins="auto", **options)
        scores = np.diff(release.density.domain.columns[0].bins.spread.under([0, *(pays + 1)]))
        return np.mean(np.sign(scores[members][:, None] - scores[~members]))

    assert advantage(schema=schema, epsilon=1) < 0.4
    assert advantage() > 0.45


@pytest.mark.parametrize("pay", [0, 777.5, -1e9, "N"])
def test_one_row_reaches_the_bins_only_through_bounded_mechanisms(tmp_path, pay):
    table = TABLE[["c0"]].assign(pay=(np.arange(len(TABLE)) % 30) ** 2).astype(str)
    extra = pd.DataFrame({"c0": ["v0"], "pay": [str(pay)]})
    schema = {"fields": [SCHEMA["fields"][0], {"name": "pay", "constraints": BOUNDS}]}
    assert_private(table, pd.concat([extra, table]), tmp_path, schema=schema, bins="auto")


def test_a_planted_value_reaches_neither_draft_nor_release(veilmine):
    table = TABLE.assign(pay=np.arange(len(TABLE)) % 500 * 7.5)
    table.loc[3] = "Zzyzx", "v0", "v0", 987654321
    table.to_csv("t.csv", index=False)
    assert "without noise" in veilmine("schema t.csv -o s.json").err
    draft = json.loads(Path("s.json").read_text())
    assert 3500 < draft["fields"][3]["constraints"]["maximum"] <= 5000
    refused = veilmine("learn t.csv --epsilon 1 --schema s.json -o r.vmine", code=2).err
    assert "veilmine schema --epsilon" in refused
    printed = veilmine("learn t.csv --epsilon 1 --privacy-unit row -o r.vmine").err
    assert "whole error" in veilmine("itemsets r.vmine").out
    for trace in ("Zzyzx", "98765"):
        assert trace not in printed + json.dumps(draft)
        assert trace.encode() not in content_of("r.vmine")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *((f"--epsilon {e} --schema s.json", "--epsilon must") for e in (0, -1, "nan", "inf")),
        ("--epsilon 1", "--person"),
        ("--epsilon 1 --delta 1 --schema s.json", "--delta must"),
        ("--epsilon 1 --schema s.json --target c9", "Unknown column 'c9' in --target"),
        ("--person c0", "Add --epsilon"),
        ("--epsilon 1 --schema s.json --max-rows 2", "--person"),
        ("--epsilon 1 --schema s.json --half-life 9", "--half-life"),
        ("--epsilon 1 --schema s.json --baskets", "lists the items"),
    ],
)
def test_refusals(veilmine, options, message):
    TABLE.to_csv("t.csv", index=False)
    Path("s.json").write_text(json.dumps(SCHEMA))
    assert message in veilmine(f"learn t.csv {options} -o r.vmine", code=2).err
    assert not Path("r.vmine").exists()


@pytest.mark.filterwarnings("ignore:No count rises above the noise")
def test_a_tiny_table_still_gives_a_sound_release(tmp_path):
    vm.learn(TABLE[:1], schema=SCHEMA, epsilon=0.01).save(tmp_path / "r.vmine")
    assert naive.joint(vm.load(tmp_path / "r.vmine"))["p"].sum() == pytest.approx(1)


@pytest.mark.filterwarnings("ignore::veilmine.VeilmineWarning")
def test_adult_at_epsilon_one(shared_data):
    rows = datasets.adult_nine()
    release = vm.learn(rows, privacy_unit="row", epsilon=1, delta=1e-9)
    assert datasets.f1(datasets.supports(release, 0.01), datasets.exact(rows, 0.01)) >= 0.95
