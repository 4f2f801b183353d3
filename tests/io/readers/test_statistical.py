import datetime
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import veilmine as vm
from tests.io.stores import cells, itemsets, private_cells, survey
from veilmine.errors import InputError
from veilmine.io.readers.statistical import reader
from veilmine.io.readers.statistical.dates import clock_of
from veilmine.io.source import TableSource

WRITERS = {
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "zsav": lambda frame, path: pyreadstat.write_sav(frame, path, compress=True),
    "sas7bdat": pyreadstat.write_sas7bdat,
    "xpt": pyreadstat.write_xport,
}
each_format = pytest.mark.parametrize("kind", WRITERS)


def saved(folder, kind, frame, **keywords):
    WRITERS[kind](frame, path := str(folder / f"survey.{kind}"), **keywords)
    return path


@each_format
@pytest.mark.parametrize("chunk", [100, 128])
def test_gives_the_itemsets_of_its_csv(tmp_path, monkeypatch, kind, chunk):
    monkeypatch.setattr(reader, "batch_rows", lambda columns: chunk)
    survey().to_csv(tmp_path / "survey.csv", index=False)
    doubles = survey().astype({"kids": float, "office": float}).fillna({"region": ""})
    assert itemsets(saved(tmp_path, kind, doubles)) == itemsets(tmp_path / "survey.csv")


def test_spss_labels_are_the_values_and_declared_codes_are_missing(tmp_path):
    path = saved(
        tmp_path,
        "sav",
        pd.DataFrame({"vote": [1, 2, 9, 5], "age": [30, -1, -8, 40], "town": list("abxa")}),
        variable_value_labels={"vote": {1: "yes", 2: "no", 9: "refused"}, "town": {"a": "Aš"}},
        missing_ranges={"vote": [9], "age": [{"lo": -9, "hi": -1}], "town": ["x"]},
    )
    rows = [("yes", 30, "Aš"), ("no", None, "b"), (None, None, None), ("5", 40, "Aš")]
    assert [tuple(row.values()) for row in cells(path)] == rows
    assert private_cells(path, ["vote", "age", "town"]) == cells(path)
    assert TableSource(path).code_book() == {"vote": ("yes", "no"), "town": ("Aš",)}


def test_statas_lettered_missing_values_are_missing(tmp_path):
    path = saved(
        tmp_path,
        "dta",
        pd.DataFrame({"vote": [1, "a", 2]}),
        variable_value_labels={"vote": {1: "yes", 2: "no", "a": "refused"}},
        missing_user_values={"vote": ["a"]},
    )
    assert [row["vote"] for row in cells(path)] == ["yes", None, "no"]


def test_a_sas_catalog_gives_labels_and_is_in_the_fingerprint(tmp_path, monkeypatch):
    path = saved(
        tmp_path, "sas7bdat", pd.DataFrame({"sex": [1, 2]}), variable_format={"sex": "SEX"}
    )
    before = TableSource(path).fingerprint({})
    (tmp_path / "formats.sas7bcat").write_bytes(b"pyreadstat cannot write a catalog")
    catalog = SimpleNamespace(value_labels={"SEX": {1.0: "male", 2.0: "female"}})
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda *_, **__: ({}, catalog))
    assert cells(path) == [{"sex": "male"}, {"sex": "female"}]
    assert TableSource(path).fingerprint({}) != before


@each_format
def test_dates_and_times_are_kept(tmp_path, kind):
    row = {"day": datetime.date(1951, 3, 4), "seen": datetime.datetime(2024, 2, 29, 5, 6, 7)}
    assert cells(saved(tmp_path, kind, pd.DataFrame([row]))) == [row]


def test_an_impossible_date_affects_no_other_row():
    months = clock_of("Stata", "%tm").times(np.array([721, 1e300, np.nan]))
    assert months.to_pylist() == [datetime.date(2020, 2, 1), None, None]


@pytest.mark.filterwarnings("ignore:This draft")
def test_a_draft_lists_the_code_book_in_its_order(tmp_path):
    frame = pd.DataFrame({"health": [1, 2] * 100, "hours": [*range(33)] * 6 + [0, 999]})
    labels = {"health": {1: "poor", 2: "good", 3: "excellent"}, "hours": {999: "varies"}}
    path = saved(tmp_path, "dta", frame, variable_value_labels=labels)
    health, hours = vm.draft_schema(path)["fields"]
    assert health["constraints"]["enum"] == ["poor", "good", "excellent"]
    assert (hours["type"], hours["textValues"]) == ("integer", ["varies"])


@each_format
@pytest.mark.parametrize("share", [0, 0.01, 0.503, 0.9])
def test_a_cut_off_file_is_refused(tmp_path, kind, share):
    path = tmp_path / f"survey.{kind}"
    saved(tmp_path, kind, survey(2000).fillna({"region": ""}))
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share) | 1])
    with pytest.raises(InputError, match="cut off"):
        cells(path)


def test_a_stata_file_that_lost_its_labels_is_refused(tmp_path):
    saved(tmp_path, "dta", pd.DataFrame({"a": [1]}), variable_value_labels={"a": {1: "yes"}})
    (path := tmp_path / "survey.dta").write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="cut off"):
        cells(path)


def test_an_encoding_can_be_named(tmp_path):
    saved(tmp_path, "xpt", pd.DataFrame({"town": ["Koln"]}))
    (path := tmp_path / "survey.xpt").write_bytes(path.read_bytes().replace(b"Koln", b"K\xf6ln"))
    with pytest.raises(InputError, match="Name its encoding"):
        cells(path)
    assert cells(path, encoding="latin-1") == cells(path, encoding="cp1252") == [{"town": "Köln"}]


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    path = saved(tmp_path, "sav", survey())
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(InputError, match=r"pip install .*\[stats\]"):
        cells(path)


@pytest.mark.parametrize(
    ("encoding", "town"), [("euc-kr", "부산"), ("shift_jis", "京都"), ("mac_roman", "Köln")]
)
def test_any_spelling_of_an_encoding_reaches_the_decoder(tmp_path, encoding, town):
    saved(tmp_path, "xpt", pd.DataFrame({"town": ["Koln"]}))
    path = tmp_path / "survey.xpt"
    path.write_bytes(path.read_bytes().replace(b"Koln", town.encode(encoding)))
    assert cells(path, encoding=encoding) == [{"town": town}]


@pytest.mark.parametrize(
    ("kind", "display", "number", "day"),
    [
        ("dta", "%tw", 64 * 52 + 9, datetime.date(2024, 3, 4)),
        ("dta", "%tw", -1, datetime.date(1959, 12, 24)),
        *(
            ("xpt", display, 23_439, datetime.date(2024, 3, 4))
            for display in ("YEAR4.", "QTR1.", "MONNAME9.", "DOWNAME.", "WEEKV5.", "DEUDFDE9.")
        ),
        ("xpt", "DTYEAR4.", 23_439 * 86_400, datetime.datetime(2024, 3, 4)),
    ],
)
def test_a_format_that_shows_part_of_a_date_marks_a_date(tmp_path, kind, display, number, day):
    frame = pd.DataFrame({"seen": [float(number)]})
    assert cells(saved(tmp_path, kind, frame, variable_format={"seen": display})) == [{"seen": day}]


def test_a_scale_with_labelled_ends_has_the_numbers_between(tmp_path):
    frame = pd.DataFrame({"pain": [0, 2, 5], "vote": [1, 2, 9]})
    labels = {"pain": {0: "none", 5: "worst"}, "vote": {1: "yes", 2: "no", 9: "refused"}}
    path = saved(tmp_path, "sav", frame, variable_value_labels=labels)
    assert [row["pain"] for row in cells(path)] == ["none", "2", "worst"]
    book = {"pain": ("none", "1", "2", "3", "4", "worst"), "vote": ("yes", "no", "refused")}
    assert TableSource(path).code_book() == book


def test_a_labelled_date_is_a_date_unless_it_is_declared_missing(tmp_path):
    first = (datetime.date(2020, 1, 1) - datetime.date(1582, 10, 14)).days * 86_400.0
    path = saved(
        tmp_path,
        "sav",
        pd.DataFrame({"seen": [first, first + 86_400]}),
        variable_format={"seen": "DATE11"},
        variable_value_labels={"seen": {first: "unknown", first + 86_400: "opening day"}},
        missing_ranges={"seen": [first]},
    )
    assert [row["seen"] for row in cells(path)] == [None, datetime.date(2020, 1, 2)]


def test_utf_8_can_be_named_for_a_file_that_implies_another_encoding(tmp_path):
    pd.DataFrame({"town": ["Ko_ln"]}).to_stata(path := tmp_path / "a.dta", write_index=False)
    path.write_bytes(path.read_bytes().replace(b"Ko_ln", "Köln".encode()))
    assert cells(path) == [{"town": "KÃ¶ln"}]
    assert cells(path, encoding="utf-8") == [{"town": "Köln"}]
