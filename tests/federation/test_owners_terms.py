"""What an owner has shared, for whom and within which budget, holds whatever a partner asks."""

import json
import shutil
from pathlib import Path

import pytest

import veilmine as vm
from tests.federation.runs.test_refusals import logged
from tests.federation.sites import SEARCH, share_series
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.history import Scope

PRIVATE = SEARCH | {"normalize": "window", "epsilon": 1}
SAMPLES = Path(__file__).parents[1] / "samples"
VISITS = "patient_id,age,ward\n" + "".join(f"p{n // 2},{20 + n % 50},a\n" for n in range(100))
LABS = "patient,time,mmol\n" + "".join(
    f"p{who},2024-01-01T{hour:02}:00,{who + hour % 5}\n" for who in range(4) for hour in range(24)
)


def share_text(sites, text, **options):
    for site in sites:
        (file := site.card.with_name("data.csv")).write_text(text)
        site.share("data", file, **options)


def refusal(site, dataset="load", **options):
    with pytest.raises(vm.RefusedError) as caught:
        site.find_motifs(dataset, **PRIVATE | options)
    return str(caught.value)


def spent(site):
    return [each["epsilon_spent"] for each in site.describe()["datasets"]]


@pytest.fixture
def new(tmp_path):
    return vm.Site.create(tmp_path / "new", name="new", address="127.0.0.1:1")


@pytest.mark.parametrize(
    ("text", "options", "kind", "unit"),
    [
        (VISITS, {"person": "patient_id"}, "table", "person"),
        (VISITS, {"privacy_unit": "row"}, "table", "row"),
        ("age,ward\n30,a\n", {}, "table", "row"),
        ("tea,jam\ntea\n", {"baskets": True}, "baskets", "basket"),
        ("1.5\n2.5\n", {}, "series", "window"),
        (LABS, {"series_id": "patient"}, "series", "series"),
        (LABS, {"series_id": "patient", "privacy_unit": "window"}, "series", "window"),
        (LABS, {"person": "patient", "value": "mmol"}, "series", "person"),
    ],
)
def test_share_settles_the_kind_and_the_unit(new, text, options, kind, unit):
    share_text([new], text, **options)
    (shared,) = new.describe()["datasets"]
    assert (shared["kind"], shared["privacy_unit"]) == (kind, unit)
    assert f"hide one {unit}" in new.terms("data")


@pytest.mark.parametrize("options", [{}, {"drop": ["patient_id"]}, {"columns": ["age"]}])
def test_rows_are_not_protected_by_omission_where_an_id_repeats(new, options):
    with pytest.raises(vm.InputError, match=r"same 'patient_id'.*person="):
        share_text([new], VISITS, **options)
    assert not new.describe()["datasets"]


def test_a_new_site_answers_only_private_runs_up_to_epsilon_3(serve, new):
    ann, bob, _ = sites = serve(3)
    share_series(sites, "load", [9, 9, 9])
    shutil.copy(new.card.with_name("site.toml"), bob.card.with_name("site.toml"))
    with pytest.raises(vm.RefusedError, match="It answers only runs with epsilon"):
        ann.find_motifs("load", **SEARCH)
    assert bob.status(timeout=5)["datasets"][0]["exact_runs_left"] == 0
    ann.find_motifs("load", **PRIVATE | {"epsilon": 3, "delta": 1e-6})
    assert "cannot pay" in refusal(ann, epsilon=0.1)


def test_a_table_is_never_read_as_series(serve):
    ann, *others = serve(3)
    share_text(others, VISITS, privacy_unit="row")
    share_text([ann], VISITS, value="age", time=False, privacy_unit="window")
    assert "bob declined. It shares a table" in refusal(ann, "data", window=2, word=2)
    with pytest.raises(vm.InputError, match="shared as a table"):
        others[0].find_motifs("data", **PRIVATE, value="age")
    assert spent(others[0]) == [0]


def test_a_run_chooses_neither_the_unit_nor_what_a_series_is(serve):
    ann, *_ = sites = serve(3)
    share_text(sites, LABS, series_id="patient")
    for choice in ({"series_id": "time"}, {"privacy_unit": "window"}, {"time": False}):
        with pytest.raises(vm.InputError, match="A run cannot choose"):
            ann.find_motifs("data", **PRIVATE, **choice)
    share_text([ann], LABS, series_id="patient", privacy_unit="window")
    assert "bob declined. Its owner protects one series" in refusal(ann, "data")


def test_a_persons_series_are_that_person(serve):
    ann, *_ = sites = serve(3)
    share_text(sites, LABS, person="patient", series_id="patient")
    with pytest.raises(vm.RefusedError, match="allow-exact-counts"):
        ann.find_motifs("data", **SEARCH)
    assert ann.find_motifs("data", **PRIVATE).guarantee["unit"] == "person"


def test_private_runs_keep_to_their_group_but_not_to_their_data(serve):
    sites = serve(4)
    share_series(sites, "load", [9, 9, 9, 9])
    sites[0].find_motifs("load", **PRIVATE)
    assert "another group" in refusal(sites[0], sites=["bob", "cyd"])
    share_series(sites, "load", [10, 11, 12, 13])
    assert len(sites[0].find_motifs("load", **PRIVATE).extra["sites"]) == 4


def test_an_empty_site_hides_nobody(serve):
    sites = serve(3)
    share_series(sites, "load", [9, 9, 0], minutes=60, unit="kWh")
    assert "3 sites that hold data" in refusal(sites[0])
    assert not any(spent(site)[0] for site in sites)


def test_a_missing_ledger_stops_the_site(serve):
    ann, bob, _ = sites = serve(3)
    share_series(sites, "load", [9, 9, 9])
    ann.find_motifs("load", **PRIVATE)
    shutil.move(bob.card.with_name("ledgers"), kept := bob.card.with_name("copy"))
    assert "bob declined" in refusal(ann) and logged(bob, "load.ledger is missing")
    with pytest.warns(vm.VeilmineWarning, match="is missing"):
        bob.describe()
    shutil.move(kept, bob.card.with_name("ledgers"))
    ann.find_motifs("load", **PRIVATE)


@pytest.mark.parametrize("how", ["same", "link", "copy"])
@pytest.mark.slow
def test_the_same_files_under_another_name_have_one_budget_and_one_group(serve, how):
    sites = serve(4)
    files = share_series(sites, "load", [9, 9, 9, 9])
    sites[0].find_motifs("load", **PRIVATE | {"epsilon": 2.5})
    for site, file in zip(sites, files, strict=True):
        other = file if how == "same" else file.with_name("other.csv")
        if how != "same":
            other.hardlink_to(file) if how == "link" else shutil.copy(file, other)
        site.unshare("load")
        site.share("again", other)
        assert spent(site)[0] > 1
    assert "another group" in refusal(sites[0], "again", sites=["bob", "cyd"])
    assert "cannot pay" in refusal(sites[0], "again", epsilon=3)
    sites[0].find_motifs("again", **PRIVATE)
    ledger = vm.Ledger(sites[1].card.with_name("ledgers") / "load.ledger")
    assert len(ledger.describe()["charges"]) == 2
    assert spent(sites[1]) == [ledger.describe()["epsilon_spent"]]


def test_a_site_of_the_last_release_opens_and_keeps_protecting(tmp_path):
    path = shutil.copytree(SAMPLES / "site-v2", tmp_path / "east")
    for file in (path / "datasets").iterdir():
        file.write_text(file.read_text().replace("/srv/east", path.as_posix()))
    site, folder = vm.Site(path), Folder(path)
    assert spent(site) == pytest.approx([0.77, 0.77], abs=0.01) and len(site.log()) == 16
    assert all(vm.load(file) is not None for file in (path / "results").iterdir())
    policy = folder.policies().policy
    assert (policy.require_dp, policy.total_epsilon) == (False, 10)
    load, visits = map(folder.settled_dataset, ["load", "visits"])
    assert (load.kind, load.privacy_unit, visits.privacy_unit) == ("series", "window", "person")
    for dataset in (load, visits):
        bound = folder.history(dataset.name).scope
        assert bound.data == dataset.fingerprint()
        with pytest.raises(vm.RefusedError, match="another group"):
            folder.bind(dataset, Scope({"east": bound.group["east"]}, bound.data), exact=False)
        folder.ledger_file(dataset.name).unlink()
        with pytest.raises(vm.InputError, match="is missing"):
            folder.ledgers(dataset)
    history = json.loads((path / "history" / "load.json").read_text())
    assert history["version"] == 3 and len(history["exact_jobs"]) == len(history["grids"]) == 1


def test_what_two_names_of_one_file_spent_in_the_last_release_adds_up(tmp_path):
    path = shutil.copytree(SAMPLES / "site-v2", tmp_path / "east")
    load = (path / "datasets" / "load.json").read_text().replace("/srv/east", path.as_posix())
    (path / "datasets" / "load.json").write_text(load)
    (path / "datasets" / "twin.json").write_text(load.replace('"load"', '"twin"'))
    for file in ("history/load.json", "ledgers/load.ledger"):
        shutil.copy(path / file, path / file.replace("load", "twin"))
    (path / "datasets" / "visits.json").unlink()
    assert spent(vm.Site(path)) == pytest.approx([1.11, 1.11], abs=0.01)  # Each was 0.77.


@pytest.mark.parametrize("column", ["case", "Respondent", "account"])
def test_a_recurring_column_that_is_named_for_people_must_be_accounted_for(new, column):
    with pytest.raises(vm.InputError, match=f"same '{column}'"):
        share_text([new], VISITS.replace("patient_id", column))


def test_order_lines_and_files_of_series_must_say_whose_they_are(new, tmp_path):
    lines = "".join(f"p{n // 4},o{n // 2},i{n % 30}\n" for n in range(200))
    (file := tmp_path / "lines.csv").write_text("customer_id,order_id,item_id\n" + lines)
    with pytest.raises(vm.InputError, match=r"customer_id.*basket"):
        new.share("data", file, basket_id="order_id", item="item_id")
    new.share("data", file, basket_id="order_id", item="item_id", privacy_unit="basket")
    for day in "12":
        (tmp_path / f"day{day}.csv").write_text(LABS.replace("-01T", f"-0{day}T"))
    with pytest.raises(vm.InputError, match="'patient' may tell people apart"):
        new.share("data", tmp_path / "day*.csv", value="mmol")
