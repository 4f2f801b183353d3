"""Reading SQLite with Python's own driver, which gives each cell in the type that it has."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

import pyarrow as pa

from veilmine.errors import InputError
from veilmine.io.options import ReadOptions
from veilmine.io.readers.databases.rows import Selection, rows_at_once, text_columns
from veilmine.io.readers.databases.statements import Listed, quoted, relation


def connect(path: str) -> sqlite3.Connection:
    """A connection that can neither change the file nor create it."""
    if not Path(path).is_file():
        raise InputError(
            f"Cannot read {path[:500]}: there is no such file. A path from the root takes four "
            "slashes, as in sqlite:////data/file.db."
        )
    return sqlite3.connect(read_only_uri(Path(path).absolute()), uri=True, check_same_thread=False)


def read_only_uri(path: PurePath) -> str:
    """The URI of an absolute path. SQLite takes no host, so a Windows share stays in the path."""
    written = path.as_posix()
    return f"file://{'/' * (written[0] != '/')}{quote(os.fsencode(written), '/:')}?mode=ro"


def is_sqlite(connection: object) -> bool:
    return isinstance(connection, sqlite3.Connection)


@contextmanager
def select(connection: sqlite3.Connection, options: ReadOptions) -> Iterator[Selection]:
    """The rows of the table or query. The connection is left as it was."""
    with closing(connection.cursor()) as cursor:
        cursor.row_factory = None
        source = relation(options, lambda: _tables(cursor))
        cursor.execute(f"SELECT * FROM {source} LIMIT 0")
        names = [column[0] for column in cursor.description]

        def fetch(places: list[int]) -> Iterator[list[pa.Array]]:
            # With a plus, a column has no declared type for the connection's converters to act on.
            cells = ", ".join(f"+c{place}" for place in places)
            renamed = ", ".join(f"c{place}" for place in range(len(names)))
            cursor.execute(
                f"WITH veilmine_rows({renamed}) AS (SELECT * FROM {source}) "
                f"SELECT {cells} FROM veilmine_rows"
            )
            while rows := _undecoded(cursor, rows_at_once(len(places))):
                yield text_columns(rows)

        yield Selection([(name, pa.string()) for name in names], fetch)


def _undecoded(cursor: sqlite3.Cursor, count: int) -> list[Any]:
    """Rows with text as bytes, since one cell that is not UTF-8 would stop the driver."""
    connection = cursor.connection
    own, connection.text_factory = connection.text_factory, bytes
    try:
        return cursor.fetchmany(count)
    finally:
        connection.text_factory = own


def _tables(cursor: sqlite3.Cursor) -> Iterator[Listed]:
    cursor.execute("SELECT name FROM pragma_database_list")
    schemas = [name.decode(errors="replace") for (name,) in _undecoded(cursor, 1000)]
    for schema in schemas:
        cursor.execute(
            f"SELECT name FROM {quoted(schema)}.sqlite_master "
            "WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY name"
        )
        for (name,) in _undecoded(cursor, 10**6):
            yield Listed(schema, name.decode(errors="replace"), schema in ("main", "temp"))
