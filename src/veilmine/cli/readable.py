"""Laying out rows as an aligned table of plain text."""

import unicodedata
from collections.abc import Iterable, Iterator

import pyarrow as pa

from veilmine.io.output.escaping import escape_controls

# A longer cell sticks out of its column instead of pushing every other row apart.
_WIDEST = 100


def readable_blocks(batches: Iterable[pa.RecordBatch]) -> Iterator[str]:
    """The lines of the table, a batch at a time. Numbers go right, and nothing is cut off."""
    widths: list[int] = []
    for batch in batches:
        names = [escape_controls(name) for name in batch.schema.names]
        columns = [_cells(column) for column in batch.columns]
        first = not widths
        widths = [
            max(least, min(_WIDEST, max(map(_width, cells), default=0)))
            for least, cells in zip(widths or map(_width, names), columns, strict=True)
        ]
        if first:
            columns = [
                [name, "-" * width, *cells]
                for name, width, cells in zip(names, widths, columns, strict=True)
            ]
        padded = [
            _padded(cells, width, right=_is_number(field.type))
            for cells, width, field in zip(columns, widths, batch.schema, strict=True)
        ]
        yield "".join(["  ".join(row).rstrip() + "\n" for row in zip(*padded, strict=True)])


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def _cells(column: pa.Array) -> list[str]:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    values = column.to_pylist()
    if pa.types.is_floating(column.type):
        return ["" if value is None else _decimal(value) for value in values]
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        return [escape_controls(", ".join(map(str, value or ()))) for value in values]
    return ["" if value is None else escape_controls(str(value)) for value in values]


def _decimal(value: float) -> str:
    return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 1e12 else f"{value:.2e}"


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(each) else 1 + (unicodedata.east_asian_width(each) in "WF")
        for each in text
    )


def _padded(cells: list[str], width: int, *, right: bool) -> list[str]:
    if right:
        return [" " * (width - _width(cell)) + cell for cell in cells]
    return [cell + " " * (width - _width(cell)) for cell in cells]
