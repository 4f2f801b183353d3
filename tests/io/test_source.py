import datetime
import io
import json
import pickle
import sys
from types import ModuleType

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from veilmine.errors import InputError, VeilmineWarning
from veilmine.io import source
from veilmine.io.layout.exact.reading import read_table
from veilmine.io.locations.paths import peekable
from veilmine.io.options import ReadOptions
from veilmine.io.readers import arrow_files, files
from veilmine.io.source import TableSource

GIVEN = {"colour": [" red", "", None, "?"], "size": [1.5, float("nan"), -999.0, 2.0]}
ROWS = [
    {"colour": "red", "size": 1.5},
    {"colour": None, "size": None},
    {"colour": None, "size": None},
    {"colour": None, "size": 2.0},
]


def rows_of(data, **options):
    return [row for batch in read_table(data, ReadOptions(**options)) for row in batch.to_pylist()]


def records():
    return [dict(zip(GIVEN, row, strict=True)) for row in zip(*GIVEN.values(), strict=True)]


IN_MEMORY = {
    "columns": lambda: GIVEN,
    "array columns": lambda: {name: np.array(cells) for name, cells in GIVEN.items()},
    "records": records,
    "record iterator": lambda: iter(records()),
    "lists of records": lambda: [records()[:1], records()[1:]],
    "pandas": lambda: pd.DataFrame(GIVEN, index=[3, 1, 1, 0]),
    "pandas categories": lambda: pd.DataFrame(GIVEN).astype("category"),
    "pandas objects": lambda: pd.DataFrame(GIVEN, dtype=object),
    "pandas chunks": lambda: (pd.DataFrame(GIVEN)[n : n + 3] for n in (0, 3, 6)),
    "polars": lambda: pl.DataFrame(GIVEN),
    "polars categories": lambda: pl.DataFrame(GIVEN).cast({"colour": pl.Categorical}),
    "lazy polars": lambda: pl.LazyFrame(GIVEN),
    "arrow": lambda: pa.table(GIVEN),
    "arrow batches": lambda: pa.table(GIVEN).to_batches(3),
    "arrow reader": lambda: pa.table(GIVEN).to_reader(3),
}


@pytest.mark.parametrize("kind", IN_MEMORY)
def test_every_kind_of_frame_gives_the_same_rows(kind):
    assert rows_of(IN_MEMORY[kind](), missing=["?", "-999"]) == ROWS
    assert list(rows_of(IN_MEMORY[kind](), drop=" COLOUR")[0]) == ["size"]


def test_mixed_objects_and_odd_names_become_text():
    frame = pd.DataFrame({0: [1, "a", None, np.nan], (1, 2): pd.cut([1, 1, 3, 9], [0, 2, 4])})
    assert rows_of(frame) == [
        {"0": "1", "(1, 2)": "(0, 2]"},
        {"0": "a", "(1, 2)": "(0, 2]"},
        {"0": None, "(1, 2)": "(2, 4]"},
        {"0": None, "(1, 2)": None},
    ]


def test_rows_without_names_get_numbered_columns():
    expected = [{"c1": 1, "c2": 2}, {"c1": 3, "c2": 4}]
    assert rows_of(np.array([[1, 2], [3, 4]])) == rows_of([[1, 2], (3, 4)]) == expected


def test_chunked_readers_and_dask_frames_are_tables():
    expected = [{"a": 1}, {"a": 2}]
    with pd.read_csv(io.StringIO("a\n1\n2\n"), chunksize=1) as chunks:
        assert rows_of(peekable(chunks)) == expected
    dask = pytest.importorskip("dask.dataframe")
    assert rows_of(dask.from_pandas(pd.DataFrame(expected), npartitions=2)) == expected


def test_a_record_may_lack_a_key():
    assert rows_of([{"a": 1}, {"b": "x"}]) == [{"a": 1, "b": None}, {"a": None, "b": "x"}]


def test_a_large_frame_comes_in_slices(monkeypatch):
    monkeypatch.setattr(files, "_BATCH_CELLS", 300)
    for frame in (pd.DataFrame, pl.DataFrame, pa.table):
        batches = read_table(frame({"a": np.arange(700)}), ReadOptions())
        assert [len(batch) for batch in batches] == [300, 300, 100]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (
            GIVEN,
            {"columns": ["color"]},
            "Unknown column 'color' in columns=. Did you mean 'colour'",
        ),
        (GIVEN, {"drop": ["zzz"]}, "in drop=. There are: 'colour', 'size'"),
        (GIVEN, {"drop": list(GIVEN)}, "No column is left"),
        ({"a": [1], "b": [1, 2]}, {}, "one length"),
        ({"a": [[1], [2]]}, {}, "holds lists.*baskets=True"),
        ({"a": [b"\xff"]}, {}, "not text"),
        ([[1, 2], [3]], {}, "Row 2 has 1 cells"),
        ([{"a": 1}, 5], {}, "must all be dicts"),
        ([], {}, "is empty"),
        (pd.DataFrame({"a": []}), {}, "is empty"),
        (42, {}, "type int"),
        ("no-such-file.csv", {}, "No such file"),
    ],
)
def test_bad_data_gets_a_clear_error(data, options, message):
    with pytest.raises(InputError, match=message):
        rows_of(data, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"bins": 1},
        {"bins": 2.5},
        {"separator": ";;"},
        {"encoding": "klingon"},
        {"encoding": "hex"},
        {"decimal": ";"},
        {"skip_rows": -1},
        {"item": "a"},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(InputError, match=f"{next(iter(options))}="):
        ReadOptions(**options)


def test_files_are_matched_by_name_in_any_order_and_case(tmp_path):
    first, second, third = (tmp_path / name for name in ("1.csv", "2.parquet", "3.csv"))
    first.write_text("a,b\nx,y\n")
    pq.write_table(pa.table({"B": ["w"], "A ": ["z"]}), second)
    third.write_text("a,b,c\nx,y,z\n")
    assert rows_of([first, second]) == [{"a": "x", "b": "y"}, {"a": "z", "b": "w"}]
    assert rows_of([first, third], columns=["B"]) == [{"b": "y"}] * 2
    with pytest.raises(InputError, match=r"3\.csv has 'c'"):
        rows_of([first, third])
    with pytest.raises(InputError, match=r"1\.csv lacks 'c'"):
        rows_of([third, first])


@pytest.mark.parametrize(("group", "at_once"), [(7, 10**6), (400, 10**6), (400, 10)])
def test_parquet_keeps_order_types_and_dictionaries(tmp_path, monkeypatch, group, at_once):
    monkeypatch.setattr(arrow_files, "_MOST_CELLS_AT_ONCE", at_once)
    path = tmp_path / "t.parquet"
    frame = pd.DataFrame({"n": range(1000), "t": ["a", " a", "", None] * 250}, index=[5] * 1000)
    frame.to_parquet(path, row_group_size=group)
    assert rows_of(path) == [{"n": n, "t": "a" if n % 4 < 2 else None} for n in range(1000)]
    column = next(read_table(path, ReadOptions()))["t"]
    assert set(column.dictionary.to_pylist()) == {"a"}


def test_partitions_together_are_the_table(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "PARTITION_ROWS", 4)
    paths = [tmp_path / "1.parquet", tmp_path / "2.csv"]
    pq.write_table(pa.table({"a": list("pqrstu"), "b": list("uvwxyz")}), paths[0], row_group_size=2)
    paths[1].write_text("B,A\nk,l\n")
    parts = pickle.loads(pickle.dumps(TableSource(paths).partitions(("a", "b"))))
    assert [part.row_groups for part in parts] == [(0, 1), (2,), None]
    assert [row for part in parts for row in rows_of(part)] == rows_of(paths)
    with pytest.raises(InputError, match="needs files"):
        TableSource("-").partitions()


def test_json_lines_keep_their_spelling(tmp_path):
    path = tmp_path / "t.jsonl"
    path.write_text('{"a": 1.0, "b": "007"}\n\n{"b": 7, "a": null}\n{"a": "2024-01-02"}\n')
    assert rows_of(path) == [
        {"a": "1.0", "b": "007"},
        {"a": None, "b": "7"},
        {"a": "2024-01-02", "b": None},
    ]
    path.write_text(json.dumps({"a": 1, "b": {"c": 2}}))
    assert rows_of(path, drop="b") == [{"a": "1"}]
    path.write_text(json.dumps({"a": "e\u0301"}))
    assert rows_of(path) == [{"a": "\xe9"}]
    (path := tmp_path / "t.json").write_text(json.dumps([{"a": "x"}, {"a": 2}], indent=1))
    assert rows_of(path) == [{"a": "x"}, {"a": "2"}]


def test_a_workbook_reads_like_its_csv(tmp_path):
    book = openpyxl.Workbook()
    midnight = datetime.datetime(2024, 1, 2)
    for row in (["Sales"], [], ["id", "n", "at"], ["007", 0.1 + 0.2, midnight.date()], []):
        book.active.append(row)
    book.active.append(['a,"b"', 3, midnight])
    book.active.append(["c"])
    book.create_sheet("Other").append(["x"])
    book["Other"].append(["e\u0301"])
    book.save(path := tmp_path / "t.xlsx")
    with pytest.warns(VeilmineWarning) as told:
        assert rows_of(path) == [
            {"id": "007", "n": "0.3", "at": "2024-01-02"},
            {"id": 'a,"b"', "n": "3", "at": "2024-01-02 00:00:00"},
            {"id": "c", "n": None, "at": None},
        ]
    assert ["sheet=" in str(each.message) for each in told] == [True, False]
    assert rows_of(path, sheet="other") == [{"x": "\xe9"}]


@pytest.mark.parametrize(
    ("name", "header", "shape"),
    [
        ("tables/adult.csv.gz", True, (48842, 15)),
        ("tables/nursery.data.gz", False, (12960, 9)),
        ("tables/Skin_NonSkin.txt.gz", True, (245057, 4)),
        ("series/dutch_power_demand.txt", None, (35040, 1)),
    ],
)
@pytest.mark.filterwarnings("error::veilmine.errors.VeilmineWarning")
def test_public_files_have_their_published_shape(shared_data, name, header, shape):
    batches = read_table(shared_data / name, ReadOptions(header=header))
    assert pa.Table.from_batches(batches).shape == shape


def test_the_fingerprint_is_the_one_that_sites_have_stored(tmp_path):
    paths = [tmp_path / "1.csv", tmp_path / "2.csv"]
    paths[0].write_bytes(b"a\n1\n")
    paths[1].write_bytes(b"a\n2\n")
    stored = "4479a2f79588bfe95cd559bd3299514c0d0263bfce0b888124199d78571613cb"
    assert TableSource(paths).fingerprint({"separator": ";"}) == stored
    assert TableSource(paths[::-1]).fingerprint({"separator": ";"}) == stored
    assert TableSource(paths).fingerprint({}) != stored


@pytest.mark.parametrize("name", ["pandas", "scipy.sparse"])
def test_rows_are_read_while_another_thread_imports_a_library(monkeypatch, name):
    monkeypatch.setitem(sys.modules, name, ModuleType(name))
    (batch,) = read_table([{"colour": "red"}], ReadOptions())
    assert batch.to_pydict() == {"colour": ["red"]}
