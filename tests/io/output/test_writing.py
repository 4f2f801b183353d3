import csv
import gzip
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from veilmine.errors import InputError
from veilmine.io.output.writing import json_text, save_result

TABLE = pa.table({"items": [["a", "b"], ["c"]], "lift": [1.5, float("inf")], "n": [None, -3]})


def write_table(rows, path):
    save_result(path, lambda: rows, None, {})


def csv_rows(table, path):
    write_table(table, path)
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_each_extension_gives_its_format(tmp_path):
    def written(name):
        write_table(iter(TABLE.to_batches(1)), tmp_path / name)
        return (tmp_path / name).read_bytes()

    rows = [{"items": ["a", "b"], "lift": 1.5, "n": None}, {"items": ["c"], "lift": None, "n": -3}]
    assert written("t.CSV") == b'items,lift,n\n"a, b",1.5,\nc,inf,-3\n'
    assert gzip.decompress(written("t.tsv.gz")) == b'items\tlift\tn\n"a, b"\t1.5\t\nc\tinf\t-3\n'
    assert json.loads(written("t.json")) == rows
    assert list(map(json.loads, written("t.jsonl").splitlines())) == rows
    assert pq.ParquetFile(pa.BufferReader(written("t.parquet"))).read().equals(TABLE)


def test_an_empty_table_keeps_its_columns(tmp_path):
    assert csv_rows(TABLE.slice(0, 0), tmp_path / "t.csv") == [TABLE.column_names]


@pytest.mark.parametrize("cell", ["=1+1", "@x", "+cmd", "-2+3", " =1", "\t1", "\r1"])
def test_a_formula_is_defused_in_cells_lists_and_names(tmp_path, cell):
    table = pa.table({cell: [cell], "l": [[cell]], "d": pa.array([cell]).dictionary_encode()})
    assert csv_rows(table, tmp_path / "t.csv") == [[f"'{cell}", "l", "d"], [f"'{cell}"] * 3]


@pytest.mark.parametrize("cell", ["-3.5", "+1", "-1e-5", "-", "a=b", "<=50K"])
def test_plain_numbers_and_labels_are_untouched(tmp_path, cell):
    assert csv_rows(pa.table({"a": [cell]}), tmp_path / "t.csv")[1] == [cell]


@given(st.lists(st.lists(st.text('a,;"\n é', max_size=4), min_size=2, max_size=2), min_size=1))
def test_the_csv_module_reads_back_what_was_written(tmp_path, rows):
    table = pa.table({"p": [row[0] for row in rows], "q": [row[1] for row in rows]})
    assert csv_rows(table, tmp_path / "t.csv")[1:] == rows


def test_json_is_strict_and_cannot_drive_a_terminal():
    document = {"a": [float("nan"), np.float32("inf"), np.int64(2)], "b": "é\x1b\x9b"}
    assert json_text(document) == '{"a": [null, null, 2], "b": "é\\u001b\\u009b"}'


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    def batches():
        yield TABLE
        raise OSError(28, "No space left on device")

    (tmp_path / "t.csv").write_text("old")
    with pytest.raises(InputError, match="No space left"):
        write_table(batches(), tmp_path / "t.csv")
    with pytest.raises(InputError, match="Cannot tell a format"):
        write_table(TABLE, tmp_path / "t.doc")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_file_name_that_is_no_text_is_escaped():
    assert json.loads(json_text({"file": "a\udcff"}).encode()) == {"file": "a\udcff"}
