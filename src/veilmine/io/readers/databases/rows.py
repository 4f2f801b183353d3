"""`Selection`: what a statement or a DB-API cursor gives, with columns known before its rows."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import pyarrow as pa

from veilmine.errors import InputError

_CELLS_AT_ONCE = 1 << 18


class Selection(NamedTuple):
    """Columns with their declared types, and a function from some places to those columns' text."""

    header: list[tuple[str, pa.DataType]]
    fetch: Callable[[list[int]], Iterator[list[pa.Array]]]


def cursor_rows(cursor: Any) -> Selection:
    """The rows that a caller's cursor has left."""
    # Some cursors on the server describe their columns only after a fetch.
    first = cursor.fetchmany(1) if cursor.description is None else []
    if not cursor.description:
        raise InputError("The cursor holds no rows. Execute a SELECT on it first.")
    header = [(str(column[0]), pa.string()) for column in cursor.description]

    def fetch(places: list[int]) -> Iterator[list[pa.Array]]:
        rows = [*first, *cursor.fetchmany(rows_at_once(len(header)))]
        while rows:
            columns = text_columns(rows)
            if len(columns) != len(header):
                raise InputError("The cursor's rows lack some columns. Give each its own name.")
            yield [columns[place] for place in places]
            rows = cursor.fetchmany(rows_at_once(len(header)))

    return Selection(header, fetch)


def rows_at_once(columns: int) -> int:
    """How many rows to hold as Python objects."""
    return max(1, _CELLS_AT_ONCE // columns)


def row_values(row: Any) -> Sequence[Any]:
    """A row's values, be it a tuple or a dict."""
    return tuple(row.values() if isinstance(row, Mapping) else row)


def text_columns(rows: Sequence[Any]) -> list[pa.Array]:
    """The rows as columns of UTF-8 that is not yet checked."""
    columns = zip(*(row if type(row) is tuple else row_values(row) for row in rows), strict=True)
    return [
        pa.array([cell if type(cell) is bytes else _text(cell) for cell in cells], pa.binary())
        for cells in columns
    ]


def _text(cell: object) -> bytes | None:
    if cell is None:
        return None
    if isinstance(cell, bytes | bytearray | memoryview):
        return bytes(cell)
    if isinstance(cell, bool | list | dict):
        cell = json.dumps(cell, default=str, ensure_ascii=False)
    elif isinstance(cell, Decimal):
        cell = format(cell, "f")
    return str(cell).encode(errors="replace")
