import json

import pytest

import veilmine as vm
from tests.federation.runs.test_refusals import logged
from tests.federation.sites import set_policy
from veilmine.cli.main import run

SCHEMA = {
    "fields": [
        {"name": "scan", "constraints": {"enum": ["clear", "shadow"]}},
        {"name": "kg", "type": "number", "constraints": {"minimum": 30, "maximum": 200}},
    ]
}


@pytest.mark.parametrize(
    ("row", "cause"),
    [("klar,70", "40% of scan, such as 'klar'"), ("clear,70000", "40% of kg, such as")],
)
def test_a_column_that_misses_the_schema_is_declined_and_logged_at_home(serve, row, cause):
    ann, bob, _ = sites = serve(3)
    for site in sites:
        rows = ["scan,kg", *["shadow,80"] * 60, *[row if site is bob else "clear,"] * 40]
        (file := site.card.with_name("rows.csv")).write_text("\n".join(rows))
        site.share("rows", file, allow_exact_counts=True)
    with pytest.raises(vm.RefusedError, match=r"bob declined.* Its log says why") as told:
        ann.learn("rows", schema=SCHEMA)
    assert logged(bob, cause) and "40%" not in str(told.value) + str(ann.log())
    set_policy(bob, max_outside_schema=0.4)
    assert ann.learn("rows", schema=SCHEMA).model.rows == 300


def test_an_exact_confirm_is_declined_too(serve):
    ann, bob, _ = sites = serve(3)
    for site in sites:
        cell = "klar" if site is bob else "clear"
        (file := site.card.with_name("rows.csv")).write_text("scan,kg\n" + f"{cell},70\n" * 9)
        site.share("rows", file, allow_exact_counts=True)
    listed = {"itemsets": [{"items": ["scan=clear"], "support": 0.5}]}
    with pytest.raises(vm.RefusedError, match="bob declined"):
        ann.confirm("rows", listed, schema=SCHEMA)
    assert logged(bob, "100% of scan")


@pytest.fixture
def alone(tmp_path):
    site = vm.Site.create(tmp_path / "site", name="west", address="127.0.0.1:1")

    def share(text, **options):
        (file := tmp_path / "rows.csv").write_text(text)
        site.share("rows", file, **options)
        return site

    return share


def test_check_counts_unknown_values_and_numbers_out_of_bounds(alone):
    site = alone("scan,kg\n" + "clear,70\n" * 6 + "klar,70000\n" * 3 + "n/a,\n")
    found, before = site.check("rows", schema=SCHEMA), site.log()
    assert [list(each.values()) for each in found["columns"]] == [
        ["scan", 10, 4, 0, ["klar", "n/a"]],
        ["kg", 9, 0, 3, ["70000"]],
    ]
    assert len(found["problems"]) == 2 and [each["event"] for each in before] == ["shared"]


@pytest.mark.parametrize("options", [{"rename": {"kg": "weight"}}, {"drop": ["kg"]}])
def test_check_names_a_missing_column(alone, options):
    found = alone("scan,kg\nclear,70\n", **options).check("rows", schema=SCHEMA)
    assert found["missing"] == ["kg"] and [each["name"] for each in found["columns"]] == ["scan"]


def test_check_tells_what_only_a_private_run_would_lose(alone):
    text = "scan,kg,who\n" + "clear,70,a\nclear,80,\n" * 5
    assert not alone(text).check("rows", schema=SCHEMA)["problems"]
    problems = alone(text, person="who").check("rows", schema=SCHEMA)["problems"]
    assert len(problems) == 2 and "would lose 50% more of scan" in problems[0]


def test_the_command_checks_baskets_and_series(alone, tmp_path, capsys, examples):
    listed = {"fields": [{"name": "item", "constraints": {"enum": ["milk", "tea"]}}]}
    (schema := tmp_path / "schema.json").write_text(json.dumps(listed))
    asked = ["site", "check", str(tmp_path / "site"), "rows"]
    alone("milk,tea\nMilch\n", baskets=True)
    assert run([*asked, "--schema", str(schema)]) == 2 and "'Milch'" in capsys.readouterr().err
    alone("milk,tea\nMilch\n", baskets=True, rename={"Milch": "milk"})
    assert run([*asked, "--schema", str(schema)]) == 0
    alone((examples / "meter.csv").read_text(), series_id="meter", resample="2h")
    capsys.readouterr()
    assert run([*asked, "--format", "json"]) == 0
    assert {each["interval"] for each in json.loads(capsys.readouterr().out)["series"]} == {"2h"}


def test_check_takes_a_site_with_no_rows_yet(alone):
    assert alone("").check("rows", schema=SCHEMA)["problems"] == []


def test_check_needs_no_schema(alone):
    found = alone("scan,kg\nclear,70\nclear,\n").check("rows")
    assert [(each["name"], each["filled"]) for each in found["columns"]] == [("scan", 2), ("kg", 1)]


def test_check_names_a_unit_that_the_policy_lacks(alone):
    site = alone("scan,kg\nclear,70\n")
    set_policy(site, privacy_units='["window"]')
    assert 'Add "row" to privacy_units' in site.check("rows", schema=SCHEMA)["problems"][0]


def test_check_suspects_baskets_that_were_shared_as_a_table(alone):
    items = {"fields": [{"name": "item", "constraints": {"enum": ["tea", "jam"]}}]}
    assert "--baskets" in alone("tea,jam\njam,tea\n").check("rows", schema=items)["problems"][-1]
