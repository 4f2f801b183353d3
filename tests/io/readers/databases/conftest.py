import csv
import sqlite3
from contextlib import closing

import pytest

from tests.postgres import programs, running_server

TABLES = {
    "patients": "age integer, sex text, region text, smoker text, activity text, bmi numeric, "
    "diagnosis text, treatment text, readmitted text",
    "meter": "time timestamp, meter text, kwh float8",
}


@pytest.fixture(scope="session")
def postgres(examples):
    """A server that holds the examples as tables."""
    pytest.importorskip("adbc_driver_postgresql")
    if programs() is None:
        pytest.skip("PostgreSQL is not installed; on Debian: apt-get install postgresql")
    with running_server() as server:
        for name, columns in TABLES.items():
            server.run(f"CREATE TABLE {name} ({columns})")
            server.run(
                f"COPY {name} FROM STDIN CSV HEADER", (examples / f"{name}.csv").read_bytes()
            )
        yield server


@pytest.fixture
def sqlite_file(tmp_path, examples):
    """A file that holds the examples as tables."""
    with closing(sqlite3.connect(path := tmp_path / "clinic.db")) as connection, connection:
        for name, columns in TABLES.items():
            header, *rows = csv.reader((examples / f"{name}.csv").read_text().splitlines())
            connection.execute(f"CREATE TABLE {name} ({columns})")
            marks = ",".join("?" * len(header))
            connection.executemany(f"INSERT INTO {name} VALUES ({marks})", rows)
    return path


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def address(request):
    if request.param == "sqlite":
        return f"sqlite:///{request.getfixturevalue('sqlite_file')}"
    return request.getfixturevalue("postgres").address()
