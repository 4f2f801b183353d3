"""Warnings about a text table that can be read, though perhaps not as it was meant."""

import re
from itertools import zip_longest

import pyarrow as pa
import pyarrow.compute as pc

from veilmine.data.cells import text_array
from veilmine.data.layout import Layout, filled_width, is_number
from veilmine.data.names import listing, name_key
from veilmine.errors import warn

_TOTAL = re.compile(r'"?(grand total|totals?|totaal|totale|sum|summe|gesamt)\b:?"?(?! \w)', re.I)
_MOST_LABELS = 1000


def warn_of_title(line: int, text: str, name: str) -> None:
    warn(
        f"Skipped the title of {name} ({text[:60]!r}) and read from line {line}. "
        "If that is wrong, give the number of lines above the table with --skip-rows."
    )


def doubt_header(layout: Layout, name: str) -> None:
    """Warn if the header looks like data, or seems to have a second row."""
    header, columns = layout.header, list(zip_longest(*layout.sample, fillvalue=""))
    names = [cell for cell in header if cell]
    if not names:
        return
    numeric = [
        len(column) > 2 and all(map(is_number, filter(None, column[1:]))) and any(column[1:])
        for column in columns
    ]
    if 2 * sum(map(is_number, names)) > len(names):
        warn(f"The header of {name} is numbers. If its first row is data, add --no-header.")
    elif any(numeric) and all(
        not is_number(cell) if is_numeric else not cell
        for cell, is_numeric in zip(layout.sample[0], numeric, strict=False)
    ):
        if len(names) > sum(numeric) or sum(numeric) > 1:
            warn(f"The first row of {name} has no numbers. If it holds units, delete it.")
    elif "" in header[1 : filled_width(header)]:
        warn(
            f"The header of {name} has blank names; such columns are called c2, c3, ... by their "
            "place. If the names are on a later line, pass --skip-rows."
        )


def doubt_labels(batch: pa.RecordBatch, header: dict[str, str], name: str) -> None:
    """Warn of names that recur as values, and of labels that differ only in spelling."""
    recurring = []
    for column, cells in zip(batch.schema.names, batch.columns, strict=True):
        written = header[column]
        if not is_number(written) and pc.is_in(text_array([written]), cells.dictionary).true_count:
            recurring.append(written)
        doubt_spellings(cells.dictionary, f"Column {column!r}")
    if 3 * len(recurring) >= batch.num_columns:
        warn(
            f"The column names of {name} recur as values ({listing(recurring[:3])}). "
            "If its first row is data, add --no-header."
        )


def doubt_spellings(labels: pa.Array, holder: str) -> None:
    spellings: dict[str, str] = {}
    for label in labels.to_pylist() if len(labels) <= _MOST_LABELS else ():
        other = spellings.setdefault(name_key(label).removesuffix("."), label)
        if other != label and len(label) > 2:
            warn(
                f"{holder} has both {other[:60]!r} and {label[:60]!r}, which count as two values. "
                "If they are one, spell them alike."
            )
            return


def doubt_last_row(line: str, separator: str, name: str) -> None:
    cells = [cell.strip() for cell in line.split(separator)]
    if _TOTAL.match(line) and all(is_number(cell.strip('"')) for cell in cells[1:] if cell):
        warn(f"The last row of {name} looks like totals, and is read as data. If so, delete it.")
