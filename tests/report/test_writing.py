"""What `write_report` puts in the file."""

from datetime import date

import pandas as pd
import pytest

import veilmine as vm
from tests.guarantee.test_privacy import private
from veilmine.cli.main import run
from veilmine.density.model import model_of
from veilmine.density.settings import Settings
from veilmine.report.document import data_name


@pytest.fixture(scope="module")
def patients(examples):
    rows = pd.read_csv(examples / "patients.csv")
    rows.loc[0, "diagnosis"] = "kuru"
    return rows


@pytest.fixture(scope="module")
def model(patients):
    return vm.learn(patients)


def test_the_page_of_a_t_close_release_is_that_of_its_file_alone(written, model, tmp_path):
    vm.protect(model, sensitive=["diagnosis"], t=0.3).save(tmp_path / "r.vmine")
    options = {"min_count": 1, "max_len": 2, "min_confidence": 0, "prune": False}
    page = written(tmp_path / "r.vmine", **options)
    assert "Protected by t-closeness" in page
    assert vm.load(tmp_path / "r.vmine").guarantee["summary"] in page
    assert "kuru" in written(model, min_support=1e-4, max_len=1)
    assert "kuru" not in page and str(tmp_path) not in page
    shown = {(r["antecedents"], r["consequents"]): r["confidence"] for r in page.rows("rules")}
    mined = vm.association_rules(tmp_path / "r.vmine", **options)
    assert shown == pytest.approx({rule[:2]: rule.confidence for rule in mined}, rel=1e-5)


def test_the_page_of_a_private_release_holds_only_public_labels(written, patients, examples):
    pytest.importorskip("opendp")
    public = {"schema": examples / "patients.schema.json", "columns": ["smoker", "diagnosis"]}
    release = vm.learn(patients, epsilon=1, **public)
    page = written(release, min_count=1, min_confidence=0)
    assert "Protected by differential privacy" in page and "any one row" in page
    assert f"about {release.rows:,} rows" in page and "kuru" not in page
    assert len(page.rows("rules")) == len(
        vm.association_rules(release, min_count=1, min_confidence=0)
    )
    assert "Protected by differential privacy" in written(release.marginal(columns=["smoker"]))


@pytest.mark.parametrize(
    ("unit", "caveat"), [("basket", "gave more than one basket"), ("person", "under several ids")]
)
def test_the_caveat_fits_the_unit_of_privacy(written, model, unit, caveat):
    stated = private(unit=unit)
    assert caveat in written(model_of(model.density, Settings(), privacy=stated), min_support=0.3)


def test_a_dropped_column_is_nowhere_on_the_page(written, model):
    assert "diagnosis" in written(model, min_support=0.1)
    assert "diagnosis" not in written(model, min_support=0.1, drop=["diagnosis"])


def test_thresholds_are_chosen_so_that_even_a_rare_target_has_rules(written, model):
    rules = written(model, target="treatment=oxygen").rows("rules")
    assert len(rules) >= 3
    assert {rule["consequents"] for rule in rules} == {("treatment=oxygen",)}


def test_the_same_input_gives_the_same_file(written, examples, tmp_path):
    path, copy = examples / "baskets.txt", tmp_path / "copy.html"
    assert run(["report", str(path), "--baskets", "--prune", "-o", str(copy)]) == 0
    assert copy.read_text("utf-8") == written(path, baskets=True, prune=True)
    assert "2,000 baskets" in copy.read_text("utf-8")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("r.pdf", {}, "End the name"),
        ("nowhere/r.html", {}, "no folder"),
        ("r.html", {"top": 10**6}, "top= must be.*100,000"),
        ("r.html", {"target": "cure"}, "'cure' in target="),
        ("r.html", {"min_support": 5}, "min_count="),
    ],
)
def test_bad_options_leave_no_file(model, tmp_path, name, options, message):
    with pytest.raises(vm.InputError, match=message):
        vm.write_report(model, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("source", "private", "name"),
    [
        ("/data/2024/load.csv", True, "load.csv"),
        (["a/ann.csv", "a/bob.csv"], False, "ann.csv and bob.csv"),
        (["a/ann.csv", "a/bob.csv"], True, "several files"),
        ("postgresql://me:secret@host/db", False, "a database"),
        ([1.0, 2.0], False, None),
    ],
)
def test_the_data_is_named_without_its_folder_or_password(source, private, name):
    assert data_name(source, private=private) == name


def test_the_title_has_the_name_the_date_and_the_protection(written):
    title = written([["a", "b"]], name="<Shop>").text("<title>", "</title>")
    day = f"{date.today().day} {date.today():%B %Y}"
    assert title == f"Patterns in <Shop> · {day} · No formal privacy guarantee"


@pytest.mark.slow
def test_a_private_page_of_data_names_none_of_its_files(tmp_path):
    files = [tmp_path / "annika.csv", tmp_path / "bertil.csv"]
    for file in files:
        file.write_text("x,y\n" + "a,b\nc,d\n" * 500)
    vm.write_report(files, tmp_path / "r.html", epsilon=1, privacy_unit="row")
    assert "annika" not in (tmp_path / "r.html").read_text()
