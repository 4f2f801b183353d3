"""One more unit, whatever it holds, leaves the others' words and votes, and the messages."""

import csv
import io
import json
import warnings
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from importlib import import_module
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from veilmine.cli.main import run
from veilmine.motifs.parameters import MotifParameters
from veilmine.motifs.private import PrivateSearch, WordVector
from veilmine.privacy.dp.mechanisms import Noisy, Spending
from veilmine.privacy.dp.noisy_sums import LocalSums
from veilmine.series.cluster import read_on_workers
from veilmine.series.look import WHOLE, SeriesLook
from veilmine.series.read.private import PrivateSeriesTable
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.read.tables import SeriesReader
from veilmine.series.units import UNITS, SeriesSource

NAMES = ["time", "meter", "kwh", "note"]
START = datetime(2023, 1, 2)
SHAPES = [[1.5, 2.5, 3.5, 4.5], [4.5, 3.5, 2.5, 1.5], [1.5, 4.5, 4.5, 1.5]]
SPELLINGS = [
    *("%Y-%m-%d %H:%M", "%Y-%m-%dT%H", "%d.%m.%Y %H:%M", "%Y-%m-%dT%H:%M:%S+01:00", "%Y%m%d%H"),
    *("%d %b %Y %I:%M %p", "unix", "unix ms", "%d/%m/%Y %H:%M"),
]
ODD = [
    *("", "unknown", "1,2,3", "1,234", "1.234,5", "0,5", "1e999", "-9e200", "nan", "0", "45292.25"),
    *(
        "13/01/2024 00:00",
        "2023-02-31 00:00",
        "2023-01-04T05:00+14:00",
        "9999-12-31 23:59",
        "9" * 30,
    ),
    *("0001-01-01", "1672617600000000000", "a;b;c;d;e", "\t", "# x", "sep=;", '{"a":1}', "Total"),
]
NO_OTHER_DAY = [*ODD[:10], "2023-02-31 00:00", "2023-01-04T05:00+14:00"]
texts = st.sampled_from(ODD) | st.text(st.characters(exclude_categories=["C"]), max_size=8)
cells = texts | st.integers(0, 5).map(str)
objects = cells | st.none() | st.booleans() | st.integers() | st.floats() | st.just([1, {"a": 2}])


def spell(when, spelling):
    seconds = int(when.replace(tzinfo=UTC).timestamp())
    return {"unix": f"{seconds}", "unix ms": f"{seconds}000"}.get(spelling) or f"{when:{spelling}}"


def days(spelling, numbers=(0, 1, 3, 4), meters="ab"):
    return [
        [spell(START + timedelta(days=day, hours=6 * n), spelling), meter, str(value), ""]
        for meter in meters
        for day in numbers
        for n, value in enumerate(SHAPES[day % 3])
    ]


def delimited(separator):
    def write(rows, folder):
        text = io.StringIO()
        csv.writer(text, delimiter=separator, lineterminator="\n").writerows([NAMES, *rows])
        (folder / "a.csv").write_text(text.getvalue(), encoding="utf-8")
        return folder / "a.csv"

    return write


def records(rows, _=None):
    return [dict(zip(NAMES, row, strict=True)) for row in rows]


def columns(rows, _=None):
    return {name: [row[at] for row in rows] for at, name in enumerate(NAMES)}


def json_lines(rows, folder):
    (folder / "a.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in records(rows)))
    return folder / "a.jsonl"


def parquet(rows, folder):
    pq.write_table(pa.table(columns(rows)), folder / "a.parquet", row_group_size=7)
    return folder / "a.parquet"


def workbook(rows, folder):
    import openpyxl

    book = openpyxl.Workbook()
    for row in [NAMES, *rows]:
        book.active.append(row)
    book.save(folder / "a.xlsx")
    return folder / "a.xlsx"


def frame(rows, _=None):
    return pd.DataFrame(rows, columns=NAMES, dtype=object)


def polars(rows, _=None):
    import polars as pl

    return pl.DataFrame(columns(rows))


def dask_frame(rows, _=None):
    import dask.dataframe as dd

    return dd.from_pandas(frame(rows), npartitions=3)


READERS = {
    "csv": (delimited(","), cells),
    "semicolons": (delimited(";"), cells),
    "tabs": (delimited("\t"), cells),
    "json lines": (json_lines, objects),
    "parquet": (parquet, cells),
    "records": (records, objects),
    "columns": (columns, objects),
    "pandas": (frame, objects),
    "polars": (polars, cells),
    "workbook": (workbook, cells),
    "dask frame": (dask_frame, cells),
    "dask csv": (delimited(","), cells),
    "dask parquet": (parquet, cells),
}


def search_of(unit, window="1d"):
    cap = 5 if unit == "series" else None
    asked = MotifParameters(window=window, word=4, normalize="window", max_windows=cap)
    return PrivateSearch(asked, unit)


class Outcome(NamedTuple):
    words: Counter
    warnings: list
    votes: np.ndarray
    norm: float


def outcome(search, data, *, dask=False, **reading):
    asked = search.parameters
    options = SeriesOptions.of(**reading).within_unit(search.unit, asked.window, asked.step)
    look = SeriesLook(options if asked.by_clock else replace(options, time=False), asked)
    with warnings.catch_warnings(record=True) as caught, ExitStack() as stack:
        warnings.simplefilter("always")
        if dask:
            stack.enter_context(import_module("dask").config.set(scheduler="synchronous"))
            rows = read_on_workers(data, None, look.options, PrivateSeriesTable, asked.by_clock)
            rows = rows.mapped(partial(SeriesSource.of, look.options))
        else:
            series = SeriesReader(
                data, look.options, PrivateSeriesTable, by_clock=asked.by_clock
            ).read()
            rows = SeriesSource(None, options, search.unit, series)
        sums = LocalSums(rows, None)
        words, votes = sums.view(search).total(WordVector(search)), sums.total(look)
    counts = +Counter(dict(enumerate(words.tolist())))
    return Outcome(counts, [str(each.message) for each in caught], votes, look.norm)


def assert_only_adds(search, before, after):
    assert before.words.total() and after.warnings == before.warnings
    assert after.words >= before.words
    assert (after.words - before.words).total() <= search.sensitivity.total
    assert np.linalg.norm(after.votes - before.votes) <= before.norm


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("neighbours")


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize(
    "reader",
    [pytest.param(n, marks=[pytest.mark.slow] * (n != "csv")) for n in READERS],
)
@settings(max_examples=15, phases=[Phase.generate])  # Shrinking would take minutes.
@given(data=st.data(), spelling=st.sampled_from(SPELLINGS))
def test_one_more_unit_in_a_table(reader, unit, folder, data, spelling):
    write, cell = READERS[reader]
    search, rows = search_of(unit), days(spelling)
    reading = {"series_id": "meter", "dask": reader.startswith("dask")}
    reading |= {"value": "kwh", "time": "time"} if reader in ("json lines", "records") else {}
    before = outcome(search, write(rows, folder), **reading)
    assert before.words.total() == 8 and before.votes[0] > 0
    own = st.sampled_from([row[0] for how in SPELLINGS for row in days(how, [2], "a")])
    if unit == "window":  # A time within the empty day, or one that is in no day.
        row = st.tuples(own | st.sampled_from(NO_OTHER_DAY), st.just("a"), cell, cell)
    else:
        row = st.tuples(own | cell, st.just("new"), cell, cell)
    whole = days(spelling, [2], ["a" if unit == "window" else "new"]) * data.draw(st.booleans())
    for added in whole + data.draw(st.lists(row, min_size=1, max_size=6)):
        rows.insert(data.draw(st.just(0) | st.integers(0, len(rows))), list(added))
    assert_only_adds(search, before, outcome(search, write(rows, folder), **reading))


@pytest.mark.slow
@pytest.mark.parametrize("separator", ",;")
@settings(max_examples=60)
@given(
    line=st.binary(max_size=30) | st.text('",;\t\0 1a\\', max_size=12).map(str.encode),
    place=st.integers(1, 33),
)
def test_one_more_line_of_any_bytes(separator, folder, line, place):
    search, path = search_of("series"), delimited(separator)(days(SPELLINGS[0]), folder)
    before, lines = outcome(search, path, series_id="meter"), path.read_bytes().split(b"\n")
    path.write_bytes(b"\n".join([*lines[:place], line, *lines[place:]]))
    assert_only_adds(search, before, outcome(search, path, series_id="meter"))


def bare_file(values, folder, name="a.txt", header=""):
    (folder / name).write_text(header + "".join(f"{v}\n" for v in values), encoding="utf-8")
    return folder / name


BARE = {
    "list": (lambda values, _: list(values), objects, {}),
    "iterator": (lambda values, _: iter(values), objects, {}),
    "objects": (lambda values, _: pd.Series(values, dtype=object), objects, {}),
    "array": (lambda values, _: np.array(values, float), st.floats(), {}),
    "named column": (lambda values, at: bare_file(values, at, header="kwh\n"), cells, {}),
    "no header": (bare_file, cells, {"header": False, "separator": ";"}),
}


@pytest.mark.parametrize("reader", BARE)
@settings(max_examples=25)
@given(data=st.data(), place=st.integers(0, 6))
@pytest.mark.slow
def test_one_more_window_among_bare_readings(reader, folder, data, place):
    write, cell, reading = BARE[reader]
    search, values = search_of("window", 4), [value for shape in SHAPES * 2 for value in shape]
    before = outcome(search, write(values, folder), **reading)
    values[4 * place : 4 * place] = data.draw(st.lists(cell, min_size=4, max_size=4))
    assert_only_adds(search, before, outcome(search, write(values, folder), **reading))


@pytest.mark.parametrize("holder", ["list", "dict", "files"])
@settings(max_examples=30)
@given(data=st.data(), place=st.integers(0, 3))
@pytest.mark.slow
def test_one_more_series_among_several(holder, folder, data, place):
    def held(named):
        if holder == "files":
            return [bare_file(values, folder, f"{name}.txt") for name, values in named]
        return dict(named) if holder == "dict" else [values for _, values in named]

    search, named = search_of("series", 4), [(f"s{n}", s * 2) for n, s in enumerate(SHAPES)]
    reading = {"header": False, "separator": ";"} if holder == "files" else {}
    before = outcome(search, held(named), **reading)
    added = data.draw(st.lists(cells if holder == "files" else objects, max_size=30))
    named.insert(place, ("new", added))
    assert_only_adds(search, before, outcome(search, held(named), **reading))


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize(
    ("spelling", "flags", "odd"),
    [
        ("%Y-%m-%d %H:%M", ["--decimal", ","], ["2023-01-04 00:00", "a", "1,2,3", ""]),
        ("%Y-%m-%dT%H", [], ["unknown", "a", "1", ""]),
        ("%Y-%m-%d %H:%M", [], ["2023-01-04 00:00", "a", "1", "1,234"]),
        ("%Y-%m-%d %H:%M", [], ["2023-01-04T00:00+05:00", "a", "1", ""]),
        ("unix", [], ["1672790400000", "a", "1", "", "too", "long"]),
    ],
)
def test_an_odd_row_changes_no_output(spelling, flags, odd, unit, tmp_path, capsys, monkeypatch):
    def gaussian(_, counts, *, sensitivity, share):
        return Noisy(1000 * counts * (sensitivity < WHOLE), 6.0)  # The look sees nothing.

    monkeypatch.setattr(Spending, "gaussian", gaussian)
    rows, seen = days(spelling), []
    if flags:
        rows = [[*row[:2], row[2].replace(".", ","), ""] for row in rows]
    asked = ["--window", "1d", "--word", "4", "--normalize", "window", "--epsilon", "1"]
    asked += ["--series-id", "meter", "--privacy-unit", unit, *flags]
    for table in (rows, [odd, *rows], [*rows, odd], [odd], []):
        code = run(["motifs", str(delimited(",")(table, tmp_path)), *asked])
        seen.append((code, *capsys.readouterr()))
    assert seen[0] == seen[1] == seen[2] and "abcd" in seen[0][1]
    assert seen[3] == seen[4] and seen[3][::2] == seen[0][::2] and seen[0][0] == 0
