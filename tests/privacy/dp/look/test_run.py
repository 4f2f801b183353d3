"""The look, from raw files. Noise is unseeded, so each check on it has a wide margin."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import veilmine as vm
from tests.privacy.closeness.test_protect import content_of
from tests.privacy.dp.test_release import assert_private, few_particles  # noqa: F401
from veilmine.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:Left out")

RNG, SIZE = np.random.default_rng(0), 4000
VISITS = pd.DataFrame(
    {
        "patient": [f"P{n // 2}" for n in range(SIZE)],
        "first_name": RNG.choice(["Ada", "Bo"], SIZE),
        "visit": np.arange(SIZE) + 7000,
        "ward": RNG.choice(["north", "North", "south"], SIZE, p=[0.4, 0.1, 0.5]),
        "grade": RNG.integers(1, 4, SIZE),
        "cost": RNG.lognormal(6, 1, SIZE).round(2),
        "seen": (pd.Timestamp(2023, 1, 1) + pd.to_timedelta(np.arange(SIZE) % 365, "D")),
    }
)
TEXT = VISITS.to_csv(index=False, sep=";", decimal=",", date_format="%d/%m/%Y")
VALUES = st.sampled_from([None, "a", "A", "Zzyzx", 1.5, [1], "2024-01-12", "01/02/2024", "\ud800"])
CELLS = [
    "",
    "P1",
    "north",
    "Zzyzx",
    "2",
    "1.234",
    "7,5",
    "-1e15",
    "03/04/2023",
    "\ufffd",
    "(other)",
]


def fields_of(data, **options):
    found = vm.draft_schema(data, **{"epsilon": 2, "privacy_unit": "row", **options})
    return {field["name"]: field for field in found["fields"]}


def test_a_european_file_with_no_schema_gives_a_release_without_names_or_ids(veilmine):
    Path("v.csv").write_text(TEXT + "P9999;Zzyzx;1;Zzyzx;77;987654321,5;01/01/1931\n")
    veilmine("ledger create v.ledger --epsilon 9 --delta 1e-9")
    assert "--person" in veilmine("learn v.csv --epsilon 4 --ledger v.ledger -o r.vmine", 2).err
    assert not vm.Ledger("v.ledger").describe()["charges"]
    printed = veilmine("learn v.csv --epsilon 8 --privacy-unit row -o r.vmine").err
    assert "'patient', 'first_name', 'visit'" in printed
    release = vm.load("r.vmine")
    assert release.columns == ("ward", "grade", "cost", "seen")
    assert release.probability("ward=north") == pytest.approx(0.5, abs=0.04)
    assert release.probability("grade=2") == pytest.approx(1 / 3, abs=0.04)
    assert release.probability("cost<403") == pytest.approx(0.5, abs=0.06)
    assert release.probability("seen<2023-04-02") == pytest.approx(0.25, abs=0.06)
    beyond = release.query("cost>=12000")
    assert beyond.low <= (VISITS.cost >= 12000).mean() <= beyond.high
    for trace in (b"Zzyzx", b"987654321", b"Ada"):
        assert trace not in content_of("r.vmine")


@pytest.mark.parametrize(
    "unit",
    [
        pytest.param({"privacy_unit": "row"}, marks=pytest.mark.slow),
        {"person": "patient", "max_rows": 2},
    ],
)
@given(rows=st.lists(st.lists(st.sampled_from(CELLS), min_size=5, max_size=7), min_size=1))
@example(rows=[[f"{n}.5"] * 6 for n in range(400)])
@settings(max_examples=4, deadline=None)
def test_any_unit_reaches_the_look_only_through_bounded_mechanisms(tmp_path, unit, rows):
    head, *lines = TEXT.splitlines(keepends=True)[:2401]
    extra = [";".join(["new", *row]) + "\n" for row in rows[: None if "person" in unit else 1]]
    (tmp_path / "a.csv").write_text("".join([head, *lines]))
    (tmp_path / "b.csv").write_text("".join([head, *extra, *lines]))
    assert_private(tmp_path / "a.csv", tmp_path / "b.csv", None, run=vm.draft_schema, **unit)


@pytest.mark.parametrize("find", [vm.draft_schema, vm.find_sequences])
@given(
    rows=st.lists(
        st.dictionaries(st.sampled_from(["ward", "Ward", "day", "c1", "own"]), VALUES), min_size=1
    )
)
@example(
    rows=[{"own": 1, "day": f"2024-01-{1 + n % 28:02}", "ward": "abc"[n % 3]} for n in range(99)]
)
@settings(max_examples=4, deadline=None)
def test_any_person_among_rows_with_no_header_is_hidden(find, rows):
    data = [
        {"who": n // 2, "day": f"2024-01-{10 + n % 2}", "ward": "ab"[n % 2]} for n in range(2400)
    ]
    events = {"time": "day", "item": "ward", "max_len": 2, "period": "day=2024-01-01,2024-01-20"}

    def run(data, **options):
        found = find(data, **options, **(events if find is vm.find_sequences else {}))
        return found if isinstance(found, dict) else found.to_dict()

    assert_private(
        data, [*(row | {"who": "new"} for row in rows), *data], None, run=run, person="who"
    )


@given(basket=st.lists(st.sampled_from(["tea", "TEA", "jam", "0", "Zzyzx"]) | st.text(max_size=2)))
@example(basket=[f"item {n}" for n in range(1500)])
@settings(max_examples=5, deadline=None)
def test_any_basket_reaches_the_look_only_through_bounded_mechanisms(basket):
    data = [["tea", "jam"], ["tea"], ["rye", "jam"]] * 300
    assert_private(data, [basket, *data], None, run=vm.draft_schema, baskets=True)


@pytest.mark.slow
def test_the_same_noisy_answers_give_the_same_release_with_no_schema(tmp_path):
    extra = VISITS[:30].assign(patient="new", ward="Zzyzx", cost=1e12)
    assert_private(VISITS, pd.concat([extra, VISITS]), tmp_path, person="patient")


def test_a_misread_stops_the_run_and_keeps_nine_tenths(veilmine):
    VISITS[["ward"]].assign(grade="II").to_csv("v.csv", index=False)
    listed = [{"name": "ward"}, {"name": "grade", "categories": ["1", "2"]}]
    Path("s.json").write_text(json.dumps({"fields": listed}))
    veilmine("ledger create v.ledger --epsilon 1 --delta 1e-9")
    line = "learn v.csv --epsilon 1 --schema s.json --ledger v.ledger -o r.vmine"
    assert "most values of 'grade'" in veilmine(line, 2).err
    assert vm.Ledger("v.ledger").describe()["epsilon_left"] > 0.93
    listed[1]["categories"].append("(other)")
    assert vm.learn("v.csv", epsilon=1, schema={"fields": listed}).columns == ("ward", "grade")


def test_baskets_that_mostly_miss_their_list_stop_the_run():
    schema = {"fields": [{"name": "item", "categories": ["tea", "jam"]}]}
    with pytest.raises(vm.InputError, match="most baskets hold no item"):
        vm.learn([["Tee", "Mus"], ["Tee"]] * 2000, epsilon=1, schema=schema)


def test_a_partial_schema_is_completed_and_what_it_states_stays():
    stated = [
        {"name": "ward"},
        {"name": "grade", "categories": [1, 2, 3, 9]},
        {"name": "cost", "cuts": [100, 1000]},
    ]
    fields = fields_of(VISITS, schema={"fields": stated})
    assert list(fields) == ["ward", "grade", "cost"]
    assert fields["ward"]["constraints"]["enum"] == ["north", "south"]
    assert fields["grade"]["constraints"]["enum"] == ["1", "2", "3", "9"]
    assert fields["cost"]["cuts"] == [100, 1000]
    assert 1000 < fields["cost"]["constraints"]["maximum"] <= 1e5


def test_a_private_schema_is_reused_and_its_cost_is_stated():
    schema = vm.draft_schema(VISITS, epsilon=1, person="patient", columns=["ward", "cost"])
    assert "draft" not in schema
    release = vm.learn(VISITS, epsilon=1, person="patient", schema=schema)
    assert release.columns == vm.learn(VISITS, schema=schema).columns == ("ward", "cost")
    assert 1.3 < release.guarantee["epsilon"] < 1.6


def test_a_rare_outcome_needs_no_threshold_and_numbers_get_five_bins():
    data = VISITS[["cost"]].assign(died=["Y"] * 40 + ["-"] * (SIZE - 40))
    release = vm.learn(data, epsilon=2, privacy_unit="row", target="died=Y")
    cost, died = release.density.domain.columns
    assert "Y" in died.labels and 4 <= len(cost.bins) <= 7
    release = vm.learn(data, epsilon=2, privacy_unit="row", target="cost>=1234")
    assert 1234 in release.density.domain.columns[0].bins.edges


@pytest.mark.parametrize(
    "values",
    [
        RNG.lognormal(10, 1.5, 20_000).round(),
        RNG.normal(48.1, 0.05, 20_000),
        RNG.normal(0, 3e-6, 20_000),
        RNG.integers(1930, 2006, 20_000),
        np.where(RNG.random(20_000) < 0.4, 93.994, -RNG.exponential(5, 20_000)),
    ],
    ids=["skewed", "narrow", "tiny", "years", "heavy"],
)
def test_bins_follow_numbers_of_any_size(values):
    field = fields_of({"x": values}, epsilon=1, bins=4)["x"]
    low, high = field["constraints"]["minimum"], field["constraints"]["maximum"]
    assert ((values < low) | (values > high)).mean() < 0.03
    others = values[~np.isin(values, field.get("apart", []))]
    shares = np.bincount(np.searchsorted(field["cuts"], others, "right")) / len(values)
    assert len(shares) > 1 and shares.max() < 0.35


def test_row_numbers_are_left_out_where_people_have_several_rows():
    data = VISITS[["patient", "ward"]].assign(rownames=np.arange(SIZE))
    assert [*fields_of(data, privacy_unit=None, person="patient")] == ["ward"]


@pytest.mark.parametrize("find", [vm.learn, vm.find_sequences])
def test_a_run_that_reads_no_one_says_so(find):
    columns = {} if find is vm.learn else {"time": "seen", "item": "ward"}
    with pytest.raises(InputError, match="hardly a row was read"):
        find(VISITS.assign(patient=None), person="patient", epsilon=1, **columns)


def test_no_draft_lists_names_or_ids():
    names = [f"Name{n % 300}" for n in range(SIZE)]
    data = VISITS.assign(called=names, doctor_id=np.arange(SIZE) % 30)
    data.loc[:11, "patient"] = "P0"
    with pytest.warns(vm.VeilmineWarning):
        draft = json.dumps(vm.draft_schema(data))
    assert "north" in draft and not any(each in draft for each in ("Name1", "P0", "Ada", '"17"'))


def test_a_hierarchy_is_the_public_list_of_items():
    hierarchy = pd.DataFrame({"item": ["tea", "ale", "fig"], "kind": ["drink", "drink", "fruit"]})
    data = [["tea", "Zzyzx"], ["ale", "tea"], ["Zzyzx", "ale"], ["fig"]] * 500
    assert fields_of(data, baskets=True, hierarchy=hierarchy)["item"]["constraints"]["enum"] == [
        *("tea", "kind=drink", "ale", "fig", "kind=fruit")
    ]
    release = vm.learn(data, baskets=True, epsilon=2, hierarchy=hierarchy, level="kind")
    assert release.probability(["drink"]) == pytest.approx(0.75, abs=0.04)


def test_a_files_value_labels_need_no_threshold(tmp_path):
    labels = {"vote": {1: "yes", 2: "no", 3: "void"}}
    votes = pd.DataFrame({"vote": [1.0] * 900 + [2.0] * 3})
    write = pytest.importorskip("pyreadstat").write_sav
    write(votes, str(tmp_path / "v.sav"), variable_value_labels=labels)
    found = vm.draft_schema(tmp_path / "v.sav", epsilon=1, privacy_unit="row")
    assert found["fields"][0]["constraints"]["enum"] == ["yes", "no", "void"]


@pytest.mark.parametrize("form", ["dicts", "t.jsonl", "t.csv"])
def test_the_columns_of_rows_with_no_header_are_found(tmp_path, form):
    names = ["c1", "c2", "c3"] if form == "t.csv" else ["who", "smoker", "ward"]
    cells = [[f"p{n // 2}", "yes" if n % 8 < 2 else "no", "ab"[n % 2]] for n in range(8000)]
    cells[7].append("secret")
    data = rows = [dict(zip([*names, "secret key"], row, strict=False)) for row in cells]
    if form != "dicts":
        lines = map(",".join, cells) if form == "t.csv" else map(json.dumps, rows)
        (data := tmp_path / form).write_text("\n".join(lines))
    options = {"epsilon": 1, "person": names[0], "header": form != "t.csv"}
    release = vm.learn(data, **options)
    assert release.columns == tuple(names[1:])
    assert release.probability(f"{names[1]}=yes") == pytest.approx(0.25, abs=0.05)
    (field,) = vm.draft_schema(data, drop=names[1], **options)["fields"]
    assert field["name"] == names[2]


def test_a_period_of_rows_with_no_header():
    rows = [{"on": f"2021-0{1 + n % 2}-15", "ward": "ab"[n % 2]} for n in range(4000)]
    found = vm.learn(rows, epsilon=2, privacy_unit="row", period="on=2021-01,2021-02")
    assert found.columns == ("ward",)
    assert found.probability("ward=a") > 0.9


@pytest.mark.parametrize("row", [["tea", "jam"], {"shop": 1, "items": ["tea", "jam"]}])
def test_baskets_are_not_taken_for_rows_with_no_header(row):
    with pytest.raises(InputError, match="baskets=True"):
        vm.learn([row] * 4000, epsilon=1, privacy_unit="row")


def test_rows_with_no_common_key_stop_the_run_and_name_none():
    with pytest.raises(InputError, match="no key is common enough") as error:
        vm.learn([{f"secret{n}": 1} for n in range(500)], epsilon=1, privacy_unit="row")
    assert "secret" not in str(error.value)


def test_too_many_columns_to_adjust_for_cost_nothing(tmp_path):
    ledger = vm.Ledger.create(tmp_path / "l", epsilon=2, delta=1e-9)
    asked = {"target": "ward", "adjust": ["grade", "cost", "seen", "visit"], "ledger": ledger}
    with pytest.raises(InputError, match="3 columns at most"):
        vm.learn(VISITS, epsilon=1, person="patient", **asked)
    assert ledger.describe()["charges"] == []


def test_a_rare_key_that_is_found_stops_no_run_but_a_misspelled_one_does():
    rows = [{"ward": "ab"[n % 2]} | ({"note": "x"} if n < 900 else {}) for n in range(60_000)]
    asked = {"epsilon": 0.5, "privacy_unit": "row"}
    assert [each["name"] for each in vm.draft_schema(rows, **asked)["fields"]] == ["note", "ward"]
    with pytest.raises(InputError, match="Hardly any row has the key 'wart'"):
        vm.learn(rows, schema={"fields": [{"name": "wart"}], "fieldsMatch": "partial"}, **asked)


def test_a_period_is_refused_on_a_column_that_a_ledger_could_take_for_another():
    rows = pd.DataFrame({"Day": "2024-01-05", "day": "2024-02-05", "ward": ["a", "b"] * 50})
    with pytest.raises(InputError, match="but for letter case"):
        vm.learn(rows, epsilon=1, privacy_unit="row", period="Day=2024-01,2024-02")
