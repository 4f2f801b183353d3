"""Tables by the fixed grammar: files as they are saved, and rows that are not."""

import csv
import io
import json
import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.io.private import written_batches
from veilmine.errors import InputError
from veilmine.io.cells import text_array
from veilmine.io.csv.blocks import Block
from veilmine.io.csv.records import record_cells, split, whole_records
from veilmine.io.numbers import plain_numbers


def cells(data, expected="ab", **options):
    batches = written_batches(data, list(expected), **options)
    return [tuple(row.values()) for batch in batches for row in batch.to_pylist()]


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        (b'\xef\xbb\xbf"A"; b \r\n1,5;2\r\n', [("1,5", "2")]),
        (b"Visits, by a\n\nb|x|a\n1|2|3", [("3", "1")]),
        (b"sep=:\na:b\n1:2\n", [("1", "2")]),
        (b'"long\nname",a,b\n0,1,2\n', [("1", "2")]),
        (b"a   b\n 1  2\n", [("1", "2")]),
        (b"a,b\n1\n\n1,2,3\n,\n", [("1", None), ("1", "2"), (None, None)]),
        (b'a,b\n"1,2\n"x""\ny",\xff\n', [('"1', "2"), ('x"\ny', "\ufffd")]),
        (
            b'{"a": 1.0}\n{"a\n{"B": true, "new": [1]}\n',
            [("1.0", None), (None, None), (None, "True")],
        ),
        (b"a,b\n", []),
    ],
)
def test_text(tmp_path, content, rows):
    (tmp_path / "t.txt").write_bytes(content)
    assert cells(tmp_path / "t.txt") == rows


def test_a_missing_header_is_refused_without_quoting_a_row(tmp_path):
    (tmp_path / "t.csv").write_text("Ada,secret\n")
    with pytest.raises(InputError, match="no header with 'a', 'b'") as error:
        cells(tmp_path / "t.csv")
    assert "secret" not in str(error.value)


def test_an_encoding_with_shift_states_is_refused(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n")
    with pytest.raises(InputError, match="Save the file as UTF-8"):
        cells(tmp_path / "t.csv", encoding="iso2022_jp")


def test_python_objects_keep_their_own_spelling():
    assert cells({"a": [1, 2.5, True]}, "a") == [("1",), ("2.5",), ("True",)]
    assert cells([{"a": 10**5000}, {"a": b"x"}], "a") == [("\ufffd",), ("x",)]


def test_an_iterator_may_yield_batches():
    assert cells(iter([{"a": [1, 2]}, [{"a": 3}], {"a": 4}]), "a") == [(n,) for n in "1234"]


def test_a_list_of_dicts_of_columns_is_read_or_refused_by_type():
    typed = [{"a": np.array(["1", "2"])}, {"a": np.array(["3"])}]
    assert cells(typed, "a") == [(n,) for n in "123"]
    with pytest.raises(InputError, match=r"dicts of columns.*iter\(parts\)"):
        cells([{"a": [1, 2]}, {"a": [3]}], "a")
    assert len(cells([{"a": [1, 2, 3]}, {"a": 4}], "a")) == 2


@given(st.text('a ,"', max_size=9), st.sampled_from(", "))
@settings(derandomize=True)
def test_arrow_and_python_split_alike(record, separator):
    assert split(text_array([record]), separator).to_pylist() == [record_cells(record, separator)]


@given(st.lists(st.lists(st.text('a,"\n', max_size=4), min_size=1, max_size=3), max_size=4))
@settings(derandomize=True)
def test_what_a_csv_writer_wrote_is_read_back(rows):
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    found = whole_records(
        (Block.of(line, 1) for line in text.getvalue().splitlines(keepends=True)),
        ",",
        "t",
        private=True,
    )
    assert [row for part in found for row in split(part.texts, ",").to_pylist()] == rows


@pytest.mark.parametrize("other", ["\u03b1", "a\n\u0301"])
@pytest.mark.parametrize("usual", ["\u304b\u3099", "\u212b", "caf\xe9"])
def test_no_row_of_a_json_array_respells_another(tmp_path, usual, other):
    for more in ([], [{"a": other}]):
        (file := tmp_path / "rows.json").write_text(json.dumps([{"a": usual}, *more]))
        assert cells(file, "a")[0] == (unicodedata.normalize("NFC", usual),)


@pytest.mark.parametrize("mark", [None, ".", ","])
def test_no_number_respells_another(mark):
    texts = ["€ 5", "5 €", "$ 1.5", "7", "1,234", "1.234", "1 234", "a b"]
    alone = [plain_numbers(text_array([each]), mark)[0].as_py() for each in texts]
    assert plain_numbers(text_array(texts), mark).to_pylist() == alone


def test_a_null_at_the_start_of_a_json_array_is_one_row(tmp_path):
    (file := tmp_path / "rows.json").write_text('[null, {"a": 1}, {"a": 2}]')
    assert cells(file, "a") == [(None,), ("1",), ("2",)]
