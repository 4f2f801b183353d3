"""One more unit, whatever it holds, changes no other unit's contribution and causes no message.

Warnings are errors here, so a reader that returns has also kept silent.
"""

import csv
import io
import json
import warnings
from collections import Counter
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import veilmine as vm
from tests.io.private import coded_rows
from veilmine.data.domain import Domain
from veilmine.data.schema.document import read_schema
from veilmine.data.schema.domain import public_domain
from veilmine.io.options import ReadOptions
from veilmine.privacy.dp.bounded_rows import ROW_WEIGHT

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

SCHEMA = {
    "fields": [
        {"name": "c1", "constraints": {"enum": ["1", "True", "red, dark", "é"]}},
        {"name": "c2", "type": "number", "constraints": {"minimum": 0, "maximum": 8}},
    ]
}
DOMAIN = public_domain(read_schema(SCHEMA), ReadOptions())
ROWS = [[1, 1.5], ["red, dark", 7], ["é", 3], [1, None], ["two\nlines", 5]]
ITEMS = ["bread", "milk", "tea"]
BASKETS = [["bread", "milk"], ["bread"], ["tea", "milk", "bread"], ["tea"], ["bread", "tea"]]

PIECES = [
    *'",;|\t {}[]:#@%\\\0\x1f\x0b\x85\ufeff\u2212\u0301', '""', *ITEMS, "0", "1", "2", "1,5",
    "1e999", "true", "nan", "items", "sep=;", "```", "c1", "c2", '{"', "@ITEM=1=", "@ITEM=9=",
    "9" * 400,
]  # fmt: skip
texts = st.lists(st.sampled_from(PIECES), max_size=7).map("".join)
lines = st.one_of(texts.map(str.encode), st.binary(max_size=9)).map(
    lambda line: line.replace(b"\n", b"").replace(b"\r", b"")
)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["c1", "c2", "C1", "new", *ITEMS]), inner, max_size=3)
    ),
    max_leaves=5,
)
json_lines = lines | json_values.map(lambda value: json.dumps(value).encode())
ODD = [b"\xff", "\ud800", 1.0, 2**70, datetime(2020, 1, 2), np.array(1), pd.NA, {1}, 1j, object()]
objects = json_values | st.sampled_from(ODD)
places = st.integers(0, len(ROWS))
seeded = settings(max_examples=15, derandomize=True, deadline=None)


def table(data, person=None, **options):
    rows = coded_rows(data, ReadOptions(**options), DOMAIN, person, 2)
    return Counter(dict(zip(map(tuple, rows.codes.T.tolist()), rows.weights.tolist(), strict=True)))


def baskets(data, items=ITEMS, **options):
    rows = coded_rows(data, ReadOptions(**options), Domain.of_items(items))
    return Counter(tuple(sorted(each.tolist())) for each in np.split(rows.items, rows.starts)[1:-1])


CODED_ROWS = table([dict(zip(("c1", "c2"), row, strict=True)) for row in ROWS])
CODED_BASKETS = Counter(tuple(sorted(map(ITEMS.index, basket))) for basket in BASKETS)


@pytest.mark.parametrize("part", [{"tea": [True, True]}, {"items": [["tea"], ["tea"]]}])
def test_dicts_of_columns_of_baskets_are_read_from_an_iterator_and_refused_in_a_list(part):
    assert baskets(iter([part, part])) == {(2,): 4}
    with pytest.raises(vm.InputError, match="dicts of columns"):
        baskets([part, part])
    assert baskets([{"items": np.array(["tea", "milk"])}, {"items": ["tea"]}]).total() == 2


def assert_one_more(before, after, most=1):
    assert not before - after
    assert (after - before).total() <= most


def inserted(units, place, unit):
    return [*units[:place], unit, *units[place:]]


def written(path, head, units):
    path.write_bytes(b"".join(line + b"\n" for line in [*head, *units]))
    return path


def delimited(rows, separator=",", quoting=csv.QUOTE_MINIMAL):
    def line(row):
        csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting).writerow(row)
        return text.getvalue().removesuffix("\r\n").encode()

    return list(map(line, rows))


def as_json(values):
    return [json.dumps(value).encode() for value in values]


def workbook(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path


DICTS = [dict(zip(("c1", "c2"), row, strict=True)) for row in ROWS]
TEXT_TABLES = {
    "commas": ("csv", [b"c1,c2"], delimited(ROWS), {}),
    "title": ("csv", [b"Visits; 2024", b"", b"C1;c2;"], delimited(ROWS, ";"), {}),
    "quoted": ("tsv", [b'"c1"\t"c2"'], delimited(ROWS, "\t", csv.QUOTE_ALL), {}),
    "spaces": ("txt", [b"c1  c2"], delimited(ROWS, " "), {}),
    "no header": ("csv", [], delimited(ROWS, ";"), {"header": False}),
    "objects": ("jsonl", [], as_json(DICTS), {}),
}
FLAGS = [[int(item in basket) for item in ITEMS] for basket in BASKETS]
NUMBERS = [[ITEMS.index(item) + 1 for item in basket] for basket in BASKETS]
LABELS = [b"@CONVERTED_FROM_TEXT", *(f"@ITEM={n}={i}".encode() for n, i in enumerate(ITEMS, 1))]
PAIRS = [[f"b{n}", item] for n, basket in enumerate(BASKETS) for item in basket]
TEXT_BASKETS = {
    **{f"split at {mark!r}": ("txt", [], delimited(BASKETS, mark), {}) for mark in ",;\t| "},
    "stated": ("txt", [], delimited(BASKETS, ":"), {"separator": ":"}),
    "FIMI": ("dat", [], delimited(NUMBERS, " "), {"items": ["1", "2", "3"]}),
    "SPMF": ("txt", LABELS, delimited(NUMBERS, " "), {}),
    "one-hot": ("csv", [b"bread,milk,tea"], delimited(FLAGS), {}),
    "with ids": (
        "csv", [b"id;bread;milk;tea"], delimited([[7, *row] for row in FLAGS], ";"), {"drop": "id"}
    ),
    "sampled": ("csv", [b"items"], delimited([[", ".join(each)] for each in BASKETS]), {}),
    "arrays": ("jsonl", [], as_json(BASKETS), {}),
    "flags": ("jsonl", [], as_json(dict.fromkeys(each, 1) for each in BASKETS), {}),
    "lists": ("txt", [], as_json({"id": 1, "items": each} for each in BASKETS), {}),
}  # fmt: skip


@pytest.mark.parametrize("layout", TEXT_TABLES)
@given(place=places, line=json_lines)
@example(place=0, line=b'"never closed,1')
@example(place=0, line=b"1,2,3;4\t5")
@example(place=2, line=b"x" * 200_000)
@example(place=0, line=b"[" * 100_000)
@seeded
def test_a_line_of_a_table(tmp_path, layout, place, line):
    extension, head, units, options = TEXT_TABLES[layout]
    path = tmp_path / f"t.{extension}"
    assert table(written(path, head, units), **options) == CODED_ROWS
    after = table(written(path, head, inserted(units, place, line)), **options)
    assert_one_more(CODED_ROWS, after)


@pytest.mark.parametrize("layout", TEXT_BASKETS)
@given(place=places, line=json_lines)
@example(place=0, line=b"milk,tea")
@example(place=1, line=b"1,2,0")
@example(place=0, line=b'{"tea":2}')
@example(place=0, line=b"items")
@example(place=0, line=b"@ITEM=1=3")
@seeded
@pytest.mark.slow
def test_a_line_of_baskets(tmp_path, layout, place, line):
    extension, head, units, options = TEXT_BASKETS[layout]
    path = tmp_path / f"b.{extension}"
    before = baskets(written(path, head, units), **options)
    assert before == CODED_BASKETS + Counter([(0, 1, 2)] * (layout == "one-hot"))
    assert_one_more(before, baskets(written(path, head, inserted(units, place, line)), **options))


@given(place=places, cells=st.lists(st.lists(st.sampled_from([*PIECES, "\n"])).map("".join)))
@seeded
def test_a_quoted_row_of_many_lines_is_one_row_wherever_a_block_ends(tmp_path, place, cells):
    units = inserted(delimited(ROWS), place, *delimited([cells]))
    whole = table(written(tmp_path / "t.csv", [b"c1,c2"], units))
    assert_one_more(CODED_ROWS, whole)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("veilmine.io.csv.blocks.BLOCK_BYTES", 16)
        assert table(tmp_path / "t.csv") == whole


def frame_of(rows, names=("c1", "c2")):
    return pd.DataFrame(
        {name: pd.Series(cells, dtype=object) for name, cells in columns_of(rows, names).items()}
    )


def columns_of(rows, names=("c1", "c2")):
    return {name: [row[at] for row in rows] for at, name in enumerate(names)}


@pytest.mark.parametrize("build", [list, frame_of, columns_of])
@given(place=places, row=st.tuples(objects, objects))
@seeded
def test_a_row_of_python_objects(build, place, row):
    assert_one_more(CODED_ROWS, table(build(inserted(ROWS, place, row))))
    whole = [[1, 2]] * 3
    assert_one_more(table(build(whole)), table(build(inserted(whole, place, row))))


@given(place=places, unit=objects)
@example(place=0, unit={"c1": [1, 1], "c2": [2, 3]})
@example(place=0, unit=[["tea"], ["tea"]])
@seeded
def test_any_object_in_a_list(place, unit):
    assert_one_more(CODED_ROWS, table(inserted(DICTS, place, unit)))
    assert_one_more(CODED_BASKETS, baskets(inserted(BASKETS, place, unit)))
    column = frame_of([[each] for each in inserted(BASKETS, place, unit)], ["items"])
    assert_one_more(CODED_BASKETS, baskets(column))
    wide = frame_of(inserted(FLAGS, place, [unit, 1, 0]), ITEMS)
    assert_one_more(CODED_BASKETS, baskets(wide))


@given(place=places, row=st.tuples(*[st.floats()] * 3))
@seeded
def test_a_row_of_a_numeric_frame(place, row):
    frame = pd.DataFrame(inserted(FLAGS, place, row), columns=ITEMS)
    assert_one_more(CODED_BASKETS, baskets(frame))
    assert_one_more(CODED_BASKETS, baskets(frame.astype(pd.SparseDtype(float, 0))))


@given(place=places, cell=st.none() | lines, number=st.none() | st.floats())
@seeded
def test_a_row_of_parquet(tmp_path, place, cell, number):
    def saved(**columns):
        pq.write_table(pa.table(columns), tmp_path / "t.parquet")
        return tmp_path / "t.parquet"

    first = pa.array(inserted([str(row[0]).encode() for row in ROWS], place, cell))
    second = pa.array(inserted([row[1] for row in ROWS], place, number), pa.float64())
    for column in (first, first.view(pa.string())):
        assert_one_more(CODED_ROWS, table(saved(c1=column, c2=second)))
    lists = [[item.encode() for item in basket] for basket in BASKETS]
    assert_one_more(
        CODED_BASKETS,
        baskets(saved(items=inserted(lists, place, None if cell is None else [cell]))),
    )


cells = st.none() | st.booleans() | st.floats(-1e9, 1e9) | st.sampled_from(['"', "a,\nb", "tea"])


@given(place=places, row=st.lists(cells, max_size=5))
@example(place=0, row={"A": 1, "XFD": "note"})
@settings(seeded, max_examples=6)
def test_a_row_of_a_workbook(tmp_path, place, row):
    rows = [["Visits"], ["c1", "c2"], *inserted(ROWS, place, row)]
    assert_one_more(CODED_ROWS, table(workbook(tmp_path / "t.xlsx", rows)))
    after = baskets(workbook(tmp_path / "b.xlsx", inserted(BASKETS, place, row)))
    assert_one_more(CODED_BASKETS, after)


@given(st.lists(st.tuples(st.integers(0, len(PAIRS)), lines), max_size=4))
@seeded
def test_the_rows_of_one_long_basket_or_person(tmp_path, extra):
    pairs, people = delimited(PAIRS), delimited([[n % 2, *row] for n, row in enumerate(ROWS)])
    before = table(written(tmp_path / "t.csv", [b"who,c1,c2"], people), "who")
    assert before.total() == 4 * ROW_WEIGHT
    for place, line in extra:
        line = b"new," + line.replace(b'"', b"")
        pairs, people = inserted(pairs, place, line), inserted(people, place, line)
    after = baskets(written(tmp_path / "b.csv", [b"id,item"], pairs), basket_id="id", item="item")
    assert_one_more(CODED_BASKETS, after)
    assert_one_more(
        before, table(written(tmp_path / "t.csv", [b"who,c1,c2"], people), "who"), 2 * ROW_WEIGHT
    )


def test_a_person_is_the_same_whatever_the_types_of_other_ids():
    rows = [{"who": who, "c1": 1, "c2": 1} for who in (7, 7.0, " 7", "7", "007", True, 1, None)]
    assert table(rows, "who").total() == 5 * ROW_WEIGHT


@pytest.mark.parametrize(
    ("content", "options"),
    [("c1,c2\n", {}), ("", {"header": False}), ("", {"baskets": True}), ([], {}), ([], None)],
)
def test_no_rows_are_a_data_set_too(tmp_path, content, options):
    if isinstance(content, str):
        (tmp_path / "t.csv").write_text(content)
        content = tmp_path / "t.csv"
    of_items = options is None or "baskets" in options
    schema = {"fields": [{"name": "item", "constraints": {"enum": ITEMS}}]} if of_items else SCHEMA
    options = (options or {}) | ({} if of_items else {"privacy_unit": "row"})
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "No count rises above the noise")
        release = vm.learn(content, schema=schema, epsilon=50, **options)
    assert release.rows < 30
    assert release.guarantee["unit"] == ("basket" if of_items else "row")


def test_a_listed_float_matches_its_number_and_counts_once():
    found = baskets([[1.0, 2.5], ["1.0", "1"], [3]], items=["1.0", "2.5", "3.0", "3"])
    assert found == Counter([(0, 1), (0,), (3,)])
