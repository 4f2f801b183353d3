"""Reading PostgreSQL through ADBC, or through a caller's connection. The server makes the text."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa

from veilmine.errors import InputError, import_extra
from veilmine.io.cells import is_list
from veilmine.io.locations.addresses import BAD_ADDRESS
from veilmine.io.options import ReadOptions
from veilmine.io.readers.databases.rows import Selection, row_values, rows_at_once, text_columns
from veilmine.io.readers.databases.statements import Listed, relation

_BATCH_BYTES = 1 << 22
_SETTINGS = {
    "transaction_read_only": "on",
    "DateStyle": "ISO",
    "IntervalStyle": "postgres",
    "bytea_output": "hex",
    "extra_float_digits": "1",
    "synchronize_seqscans": "off",  # Or a scan joins another in the middle of the table.
}
_CATALOGUE = """
SELECT nspname::text, relname::text, pg_table_is_visible(pg_class.oid)
FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE relkind IN ('r', 'p', 'v', 'm', 'f')
AND nspname NOT IN ('pg_catalog', 'information_schema') ORDER BY 1, 2
"""
# The driver's own words quote parts of the address, and in a mistyped one any may be the password.
_FAILURES = {
    r"authentication|no password|pg_hba|role \"|permission denied for": (
        "PostgreSQL refused the login. Check the user and the password, and that this user may "
        "connect to this database from here."
    ),
    r'database ".*" does not exist': (
        "The PostgreSQL server has no database of that name. Check the end of the address."
    ),
    r"SSL|certificate": "Cannot set up TLS with the PostgreSQL server. Check its sslmode.",
    r"connection to server|could not translate|timeout": (
        "Cannot reach the PostgreSQL server, or it takes no connections now. Check the host and "
        "the port, and that it is running."
    ),
}


def connect(uri: str) -> Any:
    """An ADBC connection, or an error that neither quotes the address nor chains one that does."""
    adbc = import_extra("adbc_driver_postgresql.dbapi", "Reading PostgreSQL", "postgresql")
    try:
        return adbc.connect(uri, autocommit=True)
    except (adbc.Error, ValueError) as error:
        causes = [text for words, text in _FAILURES.items() if re.search(words, str(error))]
    raise InputError([*causes, BAD_ADDRESS][0])


def is_postgresql(connection: Any) -> bool:
    """Whether a caller's connection is one of psycopg, pg8000 or ADBC to PostgreSQL."""
    if hasattr(connection, "adbc_get_info"):
        return bool(connection.adbc_get_info().get("vendor_name") == "PostgreSQL")
    drivers = {kind.__module__.partition(".")[0] for kind in type(connection).__mro__}
    return not drivers.isdisjoint({"psycopg", "psycopg2", "pg8000"})


@contextmanager
def select(connection: Any, options: ReadOptions, *, own: bool) -> Iterator[Selection]:
    """The rows of the table or query. The connection is left as it was; `own` if we made it."""
    with _read_only(connection, own=own), _cursor(connection) as cursor:

        def catalogue() -> list[Listed]:
            cursor.execute(_CATALOGUE)
            return [Listed(*row_values(row)) for row in cursor.fetchall()]

        source = relation(options, catalogue)
        cursor.execute(f"SELECT * FROM {source} AS q LIMIT 0")
        header = [
            (column[0], column[1] if isinstance(column[1], pa.DataType) else pa.string())
            for column in cursor.description
        ]
        cursor.fetchall()

        def fetch(places: list[int]) -> Iterator[list[pa.Array]]:
            cells = ", ".join(
                f"c{at}::text{'[]' * is_list(header[at][1])} AS c{at}" for at in places
            )
            renamed = ", ".join(f"c{place}" for place in range(len(header)))
            statement = f"SELECT {cells} FROM {source} AS q({renamed})"
            if hasattr(cursor, "fetch_record_batch"):
                return _copied(cursor, statement)
            return _fetched(cursor, statement, rows_at_once(len(places)))

        yield Selection(header, fetch)


def _copied(cursor: Any, statement: str) -> Iterator[list[pa.Array]]:
    cursor.adbc_statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": _BATCH_BYTES})
    cursor.execute(statement)
    for batch in cursor.fetch_record_batch():
        # As bytes, the text is checked when it is cleaned.
        yield [each if is_list(each.type) else each.view(pa.binary()) for each in batch.columns]


def _fetched(cursor: Any, statement: str, count: int) -> Iterator[list[pa.Array]]:
    """These drivers hold a whole result in memory, unless the cursor is the server's."""
    cursor.execute(f"DECLARE veilmine_rows NO SCROLL CURSOR FOR {statement}")
    while True:
        cursor.execute(f"FETCH {count} FROM veilmine_rows")
        if not (rows := cursor.fetchall()):
            return
        yield text_columns(rows)


@contextmanager
def _read_only(connection: Any, *, own: bool) -> Iterator[None]:
    """A read-only transaction, or such a part of the one that the caller is in."""
    ending = ["ROLLBACK TO veilmine", "RELEASE veilmine"]
    if own or not _succeeds(connection, "SAVEPOINT veilmine"):
        _run(connection, "BEGIN")
        ending = [] if own else ["ROLLBACK"]
    try:
        for name, value in _SETTINGS.items():
            _run(connection, f"SET LOCAL {name} = {value}")
        if own:  # A database that declares no encoding would fail at one stray byte.
            _run(
                connection,
                "SELECT set_config('client_encoding', CASE current_setting('server_encoding') "
                "WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END, true)",
            )
        yield
    finally:
        for statement in ending:
            _succeeds(connection, statement)


def _run(connection: Any, statement: str) -> None:
    with _cursor(connection) as cursor:
        cursor.execute(statement)
        if cursor.description:
            cursor.fetchall()


def _succeeds(connection: Any, statement: str) -> bool:
    with suppress(Exception):  # Each driver has its own exceptions.
        _run(connection, statement)
        return True
    return False


@contextmanager
def _cursor(connection: Any) -> Iterator[Any]:
    cursor = connection.cursor()
    try:
        yield cursor
    finally:
        with suppress(Exception):  # On a lost connection, this would hide the cause.
            cursor.close()
