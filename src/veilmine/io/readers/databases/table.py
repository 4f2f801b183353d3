"""`DatabaseTable`: a table, a query or a cursor, read as a file with named columns is."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from typing import Any, Self

import pyarrow as pa

from veilmine.errors import InputError, VeilmineError
from veilmine.io.cells import is_list
from veilmine.io.locations.addresses import Address, is_cursor
from veilmine.io.names import Pick
from veilmine.io.options import ReadOptions
from veilmine.io.readers.databases import postgresql
from veilmine.io.readers.databases.rows import Selection, cursor_rows
from veilmine.io.readers.files import Batches, TypedFile

_LOST = re.compile(
    r"server closed the connection|terminating connection|connection (is |was )?(lost|closed)"
    r"|no connection to the server|could not (receive|send) data|SSL SYSCALL|network error"
)


@dataclass(frozen=True)
class DatabaseTable(TypedFile):
    """The rows that `options` ask of an `Address` or a connection, or those of a cursor."""

    database: Any = field(default=None, repr=False)
    options: ReadOptions = field(default_factory=ReadOptions)

    @classmethod
    def of(cls, database: Any, options: ReadOptions) -> Self:
        if isinstance(database, Address):
            return cls(database, database=database, options=options)
        name = "the cursor" if is_cursor(database) else "the database"
        return cls(name, database=database, options=options)

    def read(self, pick: Pick) -> Batches:
        """The picked columns as text."""
        with self._rows() as rows:
            picked = pick([name for name, _ in rows.header])
            for columns in rows.fetch(list(picked.values())):
                coded = [c if is_list(c.type) else c.dictionary_encode() for c in columns]
                yield pa.RecordBatch.from_arrays(coded, names=list(picked))

    def declared_types(self) -> dict[str, str]:
        with self._rows() as rows:
            return {name: str(kind) for name, kind in rows.header}

    @contextmanager
    def _rows(self) -> Iterator[Selection]:
        try:
            with ExitStack() as stack:
                yield self._open(stack)
            return
        except (VeilmineError, MemoryError, Warning):
            raise
        except Exception as error:  # Each driver has its own exceptions.
            message = self._failure(str(error))
        raise InputError(message)

    def _open(self, stack: ExitStack) -> Selection:
        from veilmine.io.readers.databases import sqlite  # Python may be built without it.

        database, options = self.database, self.options
        if is_cursor(database):
            if options.table is not None or options.query is not None:
                raise InputError(
                    "A cursor has its rows already. Leave out `--table` and `--query`."
                )
            return cursor_rows(database)
        if own := isinstance(database, Address):
            connect = sqlite.connect if database.kind == "sqlite" else postgresql.connect
            database = stack.enter_context(closing(connect(database.target)))
        if sqlite.is_sqlite(database):
            return stack.enter_context(sqlite.select(database, options))
        if own or postgresql.is_postgresql(database):
            return stack.enter_context(postgresql.select(database, options, own=own))
        raise InputError(
            "Only connections of sqlite3 and those to PostgreSQL can be read without a risk of "
            "writing. Execute the query yourself, and pass the cursor."
        )

    def _failure(self, said: str) -> str:
        if _LOST.search(said):
            return f"The connection to {self.path} was lost before its last row. Run it again."
        if found := re.search(r"'M': (['\"])(.*?)\1[,}]", said):  # pg8000 gives a dict of fields.
            said = found[2]
        # ADBC puts its own steps before the server's words, and the statement after them.
        reason = said.split("ERROR:", 1)[-1].strip().partition("\n")[0][:300].rstrip(".")
        if self.options.query is None:
            return f"Cannot read {self.path}: {reason}."
        return f"Cannot read {self.path}: {reason}. Check `--query`: one SELECT that only reads."
