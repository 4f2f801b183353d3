"""The quick path for regular rows gives what the full parser gives, or stands aside."""

import csv
import io

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from veilmine.errors import InputError, held_warnings
from veilmine.io.cells import clean_column, text_array
from veilmine.io.csv import reader
from veilmine.io.csv.blocks import Block
from veilmine.io.csv.regular import regular_columns
from veilmine.io.inference.tables import read_table
from veilmine.io.options import ReadOptions

KINDS = {0: pa.dictionary(pa.int32(), pa.string()), 1: pa.string()}
plain = st.builds(
    str.__add__, st.sampled_from(["", "p" * 15, "q" * 63]), st.text("aé \0", max_size=3)
)
cells = plain | plain.map('"{}"'.format) | plain.map('"{},"'.format)


def columns(text):
    block = Block(text, 1)
    found = regular_columns(block.encoded, block.lines, ",", 2, KINDS)
    return found and [column.to_pylist() for column in found]


def parsed(text):
    rows = csv.reader(io.StringIO(text), strict=True)
    return [list(column) for column in zip(*rows, strict=True)]


@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=30))
def test_regular_rows_equal_the_csv_module(rows):
    text = "".join(f"{first},{second}\n" for first, second in rows)
    assert columns(text) == parsed(text)


@pytest.mark.parametrize(
    "odd",
    ['a, "b"', '"a"b,c', 'a"b",c', '"a""b",c', '"a\n",c', '"a,b', "a", "a,b,c\nd", "", ",,," * 99],
)
def test_other_rows_are_left_to_the_parser_wherever_they_fall(odd):
    for before in range(70):
        assert columns(f"{'x' * before},y\n{odd}\nx,y\n") is None


@pytest.mark.parametrize("row", ["x , NaN", '"x,y",""', ",", '"a""b",c', "ragged", '"open,1'])
def test_a_table_reads_alike_on_both_paths(row, tmp_path, monkeypatch):
    lines = ["a,b", *(f"v{n % 3},{n}" for n in range(300)), row, "z,1"]
    (path := tmp_path / "t.csv").write_text("\n".join(lines))

    def read():
        with held_warnings() as warnings:
            try:
                return [each.to_pydict() for each in read_table(path, ReadOptions())], warnings
            except InputError as error:
                return str(error)

    expected = read()
    monkeypatch.setattr(reader, "_LARGE", 0)
    assert read() == expected


@pytest.mark.parametrize(
    ("cell", "clean"), [("", None), ("-9", None), ("NaN", None), (" 7", "7"), ("7\xa0", "7")]
)
def test_a_long_column_of_numbers_is_cleaned_too(cell, clean):
    column = clean_column(text_array([*map(str, range(2000)), cell]), ["-9"])
    assert column.to_pylist() == [*map(str, range(2000)), clean]
