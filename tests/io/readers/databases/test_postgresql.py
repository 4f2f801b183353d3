import socket
import traceback
from contextlib import closing
from pathlib import Path

import pytest

import veilmine as vm
from tests.io.readers.databases.cells import cells, itemsets, private_cells
from tests.postgres import PASSWORD


def test_types_are_read_as_the_server_writes_them(postgres):
    postgres.run("""
        CREATE SCHEMA "Ward 3"; CREATE TYPE mood AS ENUM ('calm');
        CREATE TABLE "Ward 3"."a""b" (n numeric, ok bool, day date, at timestamp, m mood, x real);
        INSERT INTO "Ward 3"."a""b" VALUES
            (1.50, true, '2024-01-31', '2024-01-31 08:00', 'calm', 0.1),
            ('NaN', false, 'infinity', '294276-01-01', NULL, 'Infinity');
    """)
    expected = {
        "n": ["1.50", None],
        "ok": ["true", "false"],
        "day": ["2024-01-31", "infinity"],
        "at": ["2024-01-31 08:00:00", "294276-01-01 00:00:00"],
        "m": ["calm", None],
        "x": ["0.1", "Infinity"],
    }
    assert cells(postgres.address(), table='Ward 3.a"b') == expected
    assert private_cells(postgres.address(), [*expected], table='"Ward 3"."a""b"') == expected


def test_an_array_is_a_basket(postgres):
    query = "VALUES (ARRAY['tea', 'jam']), (ARRAY['tea'])"
    assert itemsets(postgres.address(), query=query, baskets=True)[frozenset({"jam"})] == 0.5


def test_times_with_a_zone_are_read(postgres):
    query = "SELECT time::timestamptz, kwh FROM meter WHERE meter = 'synthetic-a'"
    plain = query.replace("::timestamptz", "")
    address = f"{postgres.address()}?options=-cTimeZone%3DUTC"
    for private in ({}, {"epsilon": 1e3, "center": 0.5, "scale": 0.3}):
        zoned, naive = (
            vm.find_motifs(address, query=each, window="1d", word=4, **private).to_pandas()
            for each in (query, plain)
        )
        assert zoned["count"].max() == pytest.approx(naive["count"].max(), abs=3)


def test_a_stray_byte_does_not_stop_a_private_run(postgres):
    postgres.run("CREATE DATABASE old ENCODING 'SQL_ASCII' TEMPLATE template0")
    postgres.run(r"CREATE TABLE t AS VALUES ('a'), (E'\xff')", database="old")
    found = private_cells(postgres.address(database="old"), ["column1"], table="t")
    assert found == {"column1": ["a", "\ufffd"]}


def test_a_function_that_writes_fails(postgres):
    postgres.run("CREATE SEQUENCE counter")
    with pytest.raises(vm.InputError, match="read-only transaction"):
        cells(postgres.address(), query="SELECT nextval('counter')")


def connect(driver, server, autocommit):
    dbapi = pytest.importorskip(f"{driver}.dbapi")
    if driver != "pg8000":
        return dbapi.connect(server.address(), autocommit=autocommit)
    connection = dbapi.connect("analyst", "127.0.0.1", "postgres", server.port, PASSWORD)
    connection.autocommit = autocommit
    return connection


@pytest.mark.parametrize("driver", ["adbc_driver_postgresql", "pg8000"])
@pytest.mark.parametrize("autocommit", [False, True])
def test_a_connection_is_left_as_it_was(postgres, examples, driver, autocommit):
    expected = itemsets(examples / "patients.csv")
    with closing(connect(driver, postgres, autocommit)) as own, closing(own.cursor()) as cursor:
        cursor.execute("CREATE TEMP TABLE own AS SELECT * FROM patients")
        assert itemsets(own, table="own") == expected
        with pytest.raises(vm.InputError, match="Unknown table"):
            cells(own, table="nope")
        cursor.execute("INSERT INTO own SELECT * FROM patients")
        cursor.execute("SELECT * FROM own")
        assert itemsets(cursor).keys() == expected.keys()
        cursor.execute("CREATE SEQUENCE IF NOT EXISTS tally")
        with pytest.raises(vm.InputError, match="read-only transaction"):
            cells(own, query="SELECT nextval('tally')")


def test_a_failed_connection_names_its_cause_and_no_password(postgres):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        causes = {
            postgres.address(f"{PASSWORD}x"): "refused the login",
            postgres.address(database="nope"): "no database of that name",
            postgres.address().replace(f":{postgres.port}/", f":{port}/"): "Cannot reach",
            postgres.address(f"{PASSWORD}%zz"): "may hold a password",
            f"{postgres.address()}?pasword={PASSWORD}": "may hold a password",
        }
        for address, cause in causes.items():
            with pytest.raises(vm.InputError, match=cause) as caught:
                cells(address, table="patients")
            assert caught.value.__context__ is None
            assert PASSWORD not in "".join(traceback.format_exception(caught.value))


def test_a_connection_lost_part_way_leaves_the_output(postgres, veilmine):
    query = (
        "SELECT repeat('x', 50) AS a, CASE WHEN n = 300000 THEN "
        "pg_terminate_backend(pg_backend_pid()) END AS b FROM generate_series(1, 400000) AS n"
    )
    (output := Path("out.csv")).write_text("earlier")
    printed = veilmine(f'itemsets {postgres.address()} --query "{query}" -o out.csv', code=2).err
    assert printed.startswith("Error: The connection to the PostgreSQL database was lost")
    assert printed.count("\n") == 1 and output.read_text() == "earlier"


@pytest.mark.parametrize("style", ["sql_standard", "postgres_verbose", "iso_8601"])
def test_an_interval_does_not_depend_on_the_servers_style(postgres, style):
    address = f"{postgres.address()}?options=-cIntervalStyle%3D{style}"
    found = cells(address, query="SELECT interval '1 day 2 hours' AS stay")
    assert found == {"stay": ["1 day 02:00:00"]}
