import csv
import gzip
import io
import subprocess
import sys
import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st

import veilmine as vm
from veilmine.errors import InputError, VeilmineWarning
from veilmine.io.csv import blocks
from veilmine.io.layout.exact.reading import read_table
from veilmine.io.layout.exact.scan import locate_row
from veilmine.io.options import ReadOptions

pytestmark = pytest.mark.filterwarnings("error::veilmine.errors.VeilmineWarning")

CLEAN = "name,colour,price\nann,red,1.5\nbob,dark blue,1234.25\ncy,red,-3\n"
COLUMNS = {
    "name": ["ann", "bob", "cy"],
    "colour": ["red", "dark blue", "red"],
    "price": ["1.5", "1234.25", "-3"],
}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def columns(content, name="t.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        found = {}
        for batch in read_table(path, ReadOptions(**options)):
            for column, cells in batch.to_pydict().items():
                found.setdefault(column, []).extend(cells)
        return found

    return columns


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no final newline": CLEAN.rstrip(),
    "byte-order mark": "\ufeff" + CLEAN,
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "line of spaces": CLEAN.replace("bob", "   \nbob"),
    "separator rows below": CLEAN + ",,\n,,\n",
    "spaces around cells": CLEAN.replace(",", " , ").replace("\n", "\xa0\n"),
    "space before quotes": CLEAN.replace(",dark blue", ', "dark blue"'),
    "all quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separator in header": CLEAN.replace("\n", ",\n", 1),
    "trailing separator in rows": CLEAN.replace("\n", ",\n").replace("price,", "price"),
    "trailing separator once": CLEAN.replace(".25", ".25,"),
    "empty first column": "," + CLEAN.replace("\n", "\n,")[:-1],
    "padding NUL": CLEAN.replace("ann", "ann\0"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "decimal commas": EUROPEAN,
    "quoted decimal comma": CLEAN.replace("1.5", '"1,5"').replace("1234.25", '"1234,25"'),
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1234.25", '"1,234.25"'),
}
TITLED = {
    "title": "Sales\n" + CLEAN,
    "title with a comma": "Sales, 2024\n\n" + CLEAN,
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "title above semicolons": "Sales, north, 2024\n" + EUROPEAN,
    "remarks": "# Exported: today\n# Source: till\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "group names": "Person,,\n" + CLEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("kind", SAME)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, kind):
    assert read(SAME[kind]) == COLUMNS


@pytest.mark.parametrize("kind", TITLED)
def test_a_title_is_skipped_and_reported(read, kind):
    with pytest.warns(VeilmineWarning, match="Skipped the title.*skip_rows="):
        assert read(TITLED[kind]) == COLUMNS


def test_options_settle_the_layout(read):
    assert read("x,y,z\n" + CLEAN, skip_rows=1) == COLUMNS
    assert read(CLEAN.replace(",", ":"), separator=":") == COLUMNS
    assert read("a,b,\n,d,\n", header=False) == {"c1": ["a", None], "c2": ["b", "d"]}
    assert read(gzip.compress(CLEAN.encode()), "T.CSV.GZ") == COLUMNS


def test_numbers_aligned_with_spaces_are_columns(read):
    assert read(" x   y\n 1  20 \n30   4\n", "t.txt") == {"x": ["1", "30"], "y": ["20", "4"]}


def test_cells_stay_as_written(read):
    cells = ["007", "7", "yes", "1.0", "NA", "?", "1e3", "2024-01-02", '12" pizza', "廊殆", "Дили"]
    assert read("k,v\n" + "".join(f"k1,{cell}\n" for cell in cells))["v"] == cells


def test_empty_cells_nan_and_named_tokens_are_null(read):
    found = read('a,b\n?,x\nNaN,""\n ,NA\n', missing=["?"])
    assert found == {"a": [None, None, None], "b": ["x", None, "NA"]}


def test_both_spellings_of_an_accent_are_one_value(read):
    assert read("a\ncaf\xe9\ncafe\u0301\n") == {"a": ["caf\xe9"] * 2}


def test_blank_and_repeated_names_are_made_distinct(read):
    assert list(read(",a,a,a_2\n1,2,3,4\n5,6,7,8\n")) == ["c1", "a", "a_3", "a_2"]


def test_blank_lines_inside_one_column_are_missing_values(read):
    with pytest.warns(VeilmineWarning, match="1 blank line"):
        assert read("a\n1\n1\n\n0\n\n\n") == {"a": ["1", "1", None, "0"]}
    assert read("a\n1\n \n0\n", skip_empty_rows=True) == {"a": ["1", "0"]}


def test_a_row_of_empty_cells_counts_unless_asked(read):
    content = "a;b\nx;y\n;\nz;w\n"
    with pytest.warns(VeilmineWarning, match="1 empty row.*skip_empty_rows=True"):
        assert read(content)["a"] == ["x", None, "z"]
    assert read(content, skip_empty_rows=True)["a"] == ["x", "z"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1.5\n2\n", {"c1": ["1.5", "2"]}),
        ("7", {"c1": ["7"]}),
        ("NaN\n2\n", {"c1": [None, "2"]}),
        ("load\n1,5\n2,25\n", {"load": ["1.5", "2.25"]}),
        ("1,5\n2\n3,5\n", {"c1": ["1.5", "2", "3.5"]}),
        ("2024-01-01,\n2024-01-02,4\n", {"c1": ["2024-01-01", "2024-01-02"], "c2": [None, "4"]}),
    ],
)
def test_a_first_row_of_numbers_may_be_taken_for_data(read, content, expected):
    assert read(content, header=None) == expected


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a;b\nx;1,234\n", {"decimal": ","}, ["1.234"]),
        ("a;b\nx;1,234\n", {"decimal": "."}, ["1234"]),
        ("a;b\nx;1.234\n", {"decimal": ","}, ["1234"]),
        ("a;b\nx;1.234\n", {}, ["1.234"]),
        ("a;b\n0,5;1,234\n", {}, ["1.234"]),
        ("a;b\nx;1,234\n", {"categorical": "B"}, ["1,234"]),
        ("a;b\nx;1,2\ny;1,2,3\n", {}, ["1,2", "1,2,3"]),
        ("a;b\nx;1,5\ny;n/a\n", {}, ["1.5", "n/a"]),
        ("a;b\n0,5;31.01.2024\n", {}, ["31.01.2024"]),
        ("a;b\nx;1.234,50 €\ny;(2,5)\n", {}, ["1234.50€", "(2.5)"]),
        ("a;b\nx;$1,234\n", {}, ["$1234"]),
        (
            "a;b\n" + "".join(f"x;1,{n}\n" for n in range(100, 130)),
            {},
            [f"1.{n}" for n in range(100, 130)],
        ),
        ("a;b\nx;2,5\nx;1.234\n", {}, ["2.5", "1234"]),
        ("a;b\nx;$1,234.50\ny;-$7\n", {}, ["$1234.50", "-$7"]),
    ],
)
def test_decimal_marks(read, content, options, expected):
    assert read(content, **options)["b"] == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,10\n2,11\n", "is numbers.*header=False"),
        ("a,b\n,kg\nx,1\ny,2\n", "text above its numbers"),
        ("a,,c\nx,y,z\n", "blank names"),
        ("a,b\n" + "".join(f"x,{n}.5 kg\n" for n in range(30)), "with a unit, 'kg'"),
        ("a,b\nx,€3\n" + "".join(f"x,${n}\n" for n in range(30)), r"mixes '\$', '€'"),
        ("a b\nx y\nz w\n", "separator=.space."),
    ],
)
def test_a_doubtful_table_is_read_with_a_warning(read, content, message):
    with pytest.warns(VeilmineWarning, match=message):
        assert read(content)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ('a,b\n"x\ny",1\n\nz,2,3\n', "t.csv", "t.csv, line 5 has 3 cells"),
        ("a,b,c\nx,y,z\nx,y\n", "t.csv", "line 3 has 2 cells.*baskets=True"),
        ("a,b\n1,2,3,4\n5,6,7,8\n", "t.csv", "line 2 has 4 cells"),
        ('a,b\nx,"y\nz,w\n', "t.csv", "line 2: a cell opens a quote"),
        ('a,b\nx,"y\nz,"w\n', "t.csv", "line 2: a cell opens a quote"),
        ("a;b\nx;1,234\n", "t.csv", "'1,234' in column 'b'.*decimal="),
        ("a;b\nx;215\ny;1.712\n", "t.csv", "'1.234' in column 'b'.*decimal="),
        ("usual,proper\nusual,less\ngreat,proper\n", "t.csv", "recur as values.*header=False"),
        ('a,b\nx,"y\nz,w\nz,w"\n', "t.csv", "line 2: .* whole rows"),
        ('a, b\nx, "y\nz, w\nz, w"\n', "t.csv", "line 2: .* whole rows"),
        ('a,b\nx,"y\nz,w"\n', "t.csv", "line 2: .* whole rows"),
        ("a,due\nx,31/01/61\n", "t.csv", "1945 or 2045"),
        ("a;b\n0,5;1.234\n", "t.csv", "'1.234' in column 'b'.*decimal="),
        ("", "t.csv", "is empty"),
        ("\n\n,,\n", "t.csv", "is empty"),
        ("a,b\n", "t.csv", "is empty"),
        ("a\nx\ncafé\n".encode("cp1252"), "t.csv", "line 3 is not utf-8.*encoding="),
        (CLEAN.encode("utf-16"), "t.csv", "encoding="),
        (CLEAN.encode("utf-16-le"), "t.csv", "encoding="),
        (bytes(range(256)), "t.bin", "binary"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "t.csv.gz", "cut short"),
        (CLEAN, "t.csv.gz", "not gzipped"),
        (CLEAN, "t.vmine", "is a model"),
        (CLEAN, "t.xls", "not supported"),
        (CLEAN, "t.xlsx", "as an xlsx workbook"),
        (CLEAN, "t.parquet", "as Parquet"),
        (CLEAN, "t.jsonl", "line 1 is not one JSON value"),
    ],
)
def test_bad_files_get_a_clear_error(read, content, name, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_nursery_without_no_header_is_doubted(shared_data):
    with pytest.raises(InputError, match=r"recur as values.*header=False"):
        assert list(read_table(shared_data / "tables" / "nursery.data.gz", ReadOptions()))


def test_a_last_row_of_totals_and_a_repeated_header_are_left_out(read):
    with pytest.warns(VeilmineWarning, match=r"last row .* totals"):
        assert read("a,b\nx,1\ny,2\nTotal,3\n,\n", drop="a") == {"b": ["1", "2"]}
    with pytest.warns(VeilmineWarning, match="repeat its header"):
        assert read("a,b\nx,1\na,b\ny,2\n")["b"] == ["1", "2"]
    assert read("a,b\ntotal,1\npartial,2\ntotal,3\n")["b"] == ["1", "2", "3"]


def test_prose_of_several_lines_is_one_cell(read):
    assert read('a,b\nx,"1 High St\nLeeds, UK"\n')["b"] == ["1 High St\nLeeds, UK"]


def test_births_are_in_the_past_and_a_stated_order_is_followed(read):
    assert read("born,k\n31/01/61,x\n1-Feb-05,x\n")["born"] == ["31/01/1961", "1-Feb-05"]
    found = read("on,k\n1/2/2024 08:30,x\n03/04/99,x\n", date_order="dmy")
    assert found["on"] == ["2024-02-01 08:30", "1999-04-03"]


def test_decimal_commas_in_a_column_of_distinct_readings(read):
    content = "a;b\n" + "".join(f"x;{n},5\n" for n in range(300)) + "x;\n"
    assert read(content)["b"] == [*(f"{n}.5" for n in range(300)), None]


def test_one_number_or_two_is_not_guessed(read):
    with pytest.raises(InputError, match="one number or two"):
        read("1,5\n2,5\n", header=None)
    assert read("1,5\n2,5\n", header=None, decimal=",") == {"c1": ["1.5", "2.5"]}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named(read, encoding):
    assert read("a\ncafé\n".encode(encoding), encoding=encoding) == {"a": ["café"]}


def test_an_endless_line_is_refused(read, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 64)
    monkeypatch.setattr(blocks, "LONGEST_ROW", 100)
    with pytest.raises(InputError, match="has a line of over"):
        read("x" * 1000)


def test_values_in_a_column_taken_for_padding_are_not_lost(read, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 16)
    with pytest.raises(InputError, match=r"c3 .* holds values later"):
        read("a,b,\n" + "x,y,\n" * 9 + "x,y,z\n")


def test_a_row_is_located_by_its_line(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text('Title\n\na,b\n"x\ny",1\n\nz,2\n')
    assert locate_row(str(path), ReadOptions(), 1) == f"{path}, line 7"


cells = st.text('ab,;" \né', max_size=5).map(lambda cell: f"x{cell}y")


@given(st.lists(st.tuples(cells, cells | st.just("")), min_size=1), st.integers(1, 60))
def test_blocks_of_any_size_give_what_the_csv_module_wrote(read, monkeypatch, rows, size):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", size)
    written = io.StringIO()
    csv.writer(written).writerows([("p", "q"), *rows])
    try:
        found = read(written.getvalue(), separator=",")
    except InputError as error:
        assert "whole rows" in str(error) and any("\n" in "".join(row) for row in rows)
        return
    assert found == {"p": [row[0] for row in rows], "q": [row[1] or None for row in rows]}


@given(st.text('a1,;"\t \n.#\0', max_size=40), st.sampled_from([True, False, None]))
def test_any_text_is_a_table_or_a_clear_error(read, content, header):
    try:
        with warnings.catch_warnings(action="ignore"):
            found = read(content, header=header)
    except InputError as error:
        assert "t.csv" in str(error)
    else:
        assert len({len(column) for column in found.values()}) == 1


def test_rows_on_an_open_standard_input_arrive_without_pandas():
    program = (
        "import sys\n"
        "from veilmine.io.layout.exact.reading import read_table, ReadOptions\n"
        "for batch in read_table('-', ReadOptions()):\n"
        "    print(batch.to_pylist(), 'pandas' in sys.modules, flush=True)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as child:
        for sent, row in [("a,b\nx,1\ny,", {"a": "x", "b": "1"}), ("2\n", {"a": "y", "b": "2"})]:
            child.stdin.write(sent)
            child.stdin.flush()
            assert child.stdout.readline() == f"{[row]} False\n"
    assert child.returncode == 0


@pytest.mark.parametrize("options", [{}, {"epsilon": 1, "privacy_unit": "row"}])
def test_too_many_columns_are_refused_from_the_header(tmp_path, options):
    (tmp_path / "t.csv").write_text(",".join(f"k{n}" for n in range(3000)) + '\n"never read\n')
    with pytest.raises(InputError, match="3,000 columns; the limit is 2,000"):
        vm.learn(tmp_path / "t.csv", **options)
