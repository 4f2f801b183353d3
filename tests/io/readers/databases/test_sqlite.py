import sqlite3
from contextlib import closing
from pathlib import Path, PureWindowsPath

import pytest

import veilmine as vm
from tests.io.readers.databases.cells import cells, itemsets, private_cells
from tests.series.private import read_private
from veilmine.io.readers.databases.sqlite import read_only_uri
from veilmine.series.read.exact import read_series
from veilmine.series.read.series_options import SeriesOptions


@pytest.fixture
def connection(sqlite_file):
    with closing(sqlite3.connect(sqlite_file, detect_types=sqlite3.PARSE_DECLTYPES)) as opened:
        yield opened


def test_a_path_a_connection_and_a_cursor_are_the_same_table(sqlite_file, connection, examples):
    expected = itemsets(examples / "patients.csv")
    assert itemsets(sqlite_file, table="main.patients") == expected
    assert itemsets(connection.execute("SELECT * FROM patients")) == expected
    connection.row_factory = lambda cursor, row: {"only": row[0]}
    assert itemsets(connection, table="patients") == expected
    assert connection.text_factory is str


def test_a_cursor_is_a_table_to_a_private_run(connection):
    cursor = connection.execute("SELECT 'tea' AS a, 2 AS b")
    assert private_cells(cursor, ["b", "a"]) == {"b": ["2"], "a": ["tea"]}


def test_a_cursor_may_have_row_weights(connection):
    cursor = connection.execute("SELECT 'tea' AS a, 3 AS w UNION ALL SELECT 'jam', 1")
    assert vm.frequent_itemsets(cursor, row_weight="w", min_support=0.5)[0].support == 0.75


@pytest.mark.parametrize("read", [read_series, read_private])
def test_a_cursor_and_a_connection_hold_series(connection, read):
    query = "SELECT time || '' AS time, kwh FROM meter LIMIT 48"
    for data, reading in ((connection.execute(query), {}), (connection, {"query": query})):
        (series,) = read(data, SeriesOptions.of(**reading), by_clock=True)
        assert len(series) == 48


def test_cells_are_read_one_by_one_whatever_the_column_declares(connection):
    connection.executescript("""
        CREATE TABLE odd (n NUMERIC, flag BOOLEAN, day DATE);
        INSERT INTO odd VALUES (1, 1, '2024-01-31'), (0.1 + 0.2, 0, NULL), ('n/a', 'yes', 'soon'),
            (9007199254740993, NULL, '');
    """)
    expected = {
        "n": ["1", "0.30000000000000004", "n/a", "9007199254740993"],
        "flag": ["1", "0", "yes", None],
        "day": ["2024-01-31", None, "soon", None],
    }
    assert cells(connection, table="odd") == expected
    assert private_cells(connection, [*expected], table="odd") == expected


def test_bytes_that_are_not_text_do_not_stop_a_private_run(connection):
    query = "SELECT 'a' AS x UNION ALL VALUES (CAST(x'ff' AS TEXT)), (x'fe'), ('b')"
    assert private_cells(connection, ["x"], query=query) == {"x": ["a", "\ufffd", "\ufffd", "b"]}
    with pytest.raises(vm.InputError, match="'x' holds bytes that are not text"):
        cells(connection, query=query)


def test_any_name_is_a_name(connection):
    connection.execute('CREATE TABLE "a.b ""c""; --" AS SELECT 1 AS "select"')
    assert cells(connection, table='a.b "c"; --') == {"select": ["1"]}


def test_a_missing_file_is_not_created(veilmine):
    assert "no such file" in veilmine("itemsets sqlite:///new.db --table t", code=2).err
    assert "No such file" in veilmine("itemsets new.db --table t", code=2).err
    assert not list(Path().iterdir())


def test_a_cut_off_file_is_refused(sqlite_file):
    sqlite_file.write_bytes(sqlite_file.read_bytes()[:20_000])
    with pytest.raises(vm.InputError, match="malformed"):
        cells(sqlite_file, table="patients")


def test_text_named_db_is_still_text(tmp_path):
    (path := tmp_path / "rows.db").write_text("a,b\nx,y\n")
    assert cells(path) == {"a": ["x"], "b": ["y"]}
    with pytest.raises(vm.InputError, match="is not known as one"):
        cells(path, table="rows")


def test_a_cursor_without_a_result_is_refused(connection):
    with pytest.raises(vm.InputError, match="Execute a SELECT"):
        cells(connection.cursor())


def test_the_uri_of_a_windows_share_names_no_host(sqlite_file):
    assert read_only_uri(PureWindowsPath(r"C:\a b\c.db")) == "file:///C:/a%20b/c.db?mode=ro"
    share = read_only_uri(PureWindowsPath(f"/{sqlite_file}"))  # Two slashes: \\server\share\...
    with closing(sqlite3.connect(share, uri=True)) as connection:
        assert connection.execute("SELECT count(*) FROM patients").fetchone() == (5000,)
