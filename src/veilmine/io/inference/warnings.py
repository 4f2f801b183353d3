"""Warnings of a likely misread: titles, headers, units, spellings, totals and empty rows."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine.errors import warn
from veilmine.io.cells import text_array
from veilmine.io.csv.blocks import filled_width
from veilmine.io.csv.reader import CsvLayout, TextTable
from veilmine.io.inference.time_scales import scale_of
from veilmine.io.names import listing, name_key
from veilmine.io.numbers import SYMBOLS, is_number, parse_amounts
from veilmine.io.options import MAX_UNBINNED

_TOTAL = re.compile(r'"?(grand total|totals?|totaal|totale|sum|summe|gesamt)\b:?"?(?! \w)', re.I)
_UNIT = re.compile(r"[+-]?\d[\d.,]* ?((?:[^\W\d]|[°/]){1,8})")
_UNIT_ROWS = 200
_MOST_LABELS = 1000


def warn_of_title(line: int, text: str, name: str) -> None:
    warn(
        f"Skipped the title of {name} ({text[:60]!r}) and read from line {line}. "
        "If that is wrong, give the number of lines above the table with `--skip-rows`."
    )


def warn_of_header(layout: CsvLayout, name: str) -> None:
    """Warn if the header looks like data, or seems to have a second row."""
    header = layout.header
    names = [cell for cell in header if cell]
    if not names:
        return
    if 2 * sum(map(is_number, names)) > len(names):
        warn(f"The header of {name} is numbers. If its first row is data, add `--no-header`.")
    elif len(header) == 1 and _has_even_words([header, *layout.sample]):
        warn(
            f"{name} is read as one column. If spaces separate its cells, add `--separator space`."
        )
    elif _has_text_above_numbers(layout.sample):
        warn(
            f"The first row of {name} has text above its numbers, and is read as data. If it "
            "holds units, delete it; if it holds the column names, pass `--skip-rows`."
        )
    elif "" in header[1 : filled_width(header)]:
        warn(
            f"The header of {name} has blank names; such columns are called c2, c3, ... by their "
            "place. If the names are on a later line, pass `--skip-rows`."
        )


def _has_even_words(rows: list[list[str]]) -> bool:
    counts = {len(cells[0].split()) for cells in rows}
    return len(rows) > 2 and len(counts) == 1 and counts != {1}


def _has_text_above_numbers(rows: Sequence[list[str]]) -> bool:
    """Whether every column of numbers starts with a word that does not stand for a gap."""
    firsts = [
        first
        for first, *below in zip_longest(*rows, fillvalue="")
        if len(below) > 1 and any(below) and all(map(is_number, filter(None, below)))
    ]
    words = [first for first in firsts if first.lower() not in ("", "?", "na", "n/a", "null")]
    return bool(words) and not any(map(is_number, words))


def warn_of_labels(batch: pa.RecordBatch, header: dict[str, str], name: str) -> None:
    """Warn of names that recur as values, of units, and of labels that differ only in spelling."""
    recurring = []
    for column, cells in zip(batch.schema.names, batch.columns, strict=True):
        _warn_of_units(cells[:_UNIT_ROWS].cast(pa.string()).unique().drop_null(), column)
        if not isinstance(cells, pa.DictionaryArray):
            continue
        written = header[column]
        if not is_number(written) and pc.is_in(text_array([written]), cells.dictionary).true_count:
            recurring.append(written)
        warn_of_spellings(cells.dictionary, f"Column {column!r}")
    if 3 * len(recurring) >= batch.num_columns:
        warn(
            f"The column names of {name} recur as values ({listing(recurring[:3])}). "
            "If its first row is data, add `--no-header`."
        )


def _warn_of_units(labels: pa.Array, column: str) -> None:
    texts: list[str] = labels.to_pylist() if len(labels) > MAX_UNBINNED else []
    units = Counter(found[1] for found in map(_UNIT.fullmatch, texts) if found)
    symbols = sorted(set(re.findall(SYMBOLS, "".join(texts))))
    if units and 2 * max(units.values()) > len(texts) and scale_of(labels) is None:
        warn(
            f"Column {column!r} holds numbers with a unit, {units.most_common(1)[0][0]!r}, and is "
            "read as text. To have it cut into bins, move the unit into the column's name."
        )
    elif len(symbols) > 1 and np.isfinite(parse_amounts(labels)).mean() > 0.5:
        warn(
            f"Column {column!r} mixes {listing(symbols)}, and its numbers are read as if in one "
            "unit. Convert them, or keep the text with `--categorical`."
        )


def warn_of_spellings(labels: pa.Array, holder: str) -> None:
    spellings: dict[str, str] = {}
    if pc.ascii_is_decimal(labels).true_count == len(labels):
        return
    for label in labels.to_pylist() if len(labels) <= _MOST_LABELS else ():
        other = spellings.setdefault(name_key(label).removesuffix("."), label)
        if other != label and len(label) > 2:
            warn(
                f"{holder} has both {other[:60]!r} and {label[:60]!r}, which count as two values. "
                "If they are one, spell them alike."
            )
            return


def warn_of_totals_and_empty_rows(table: TextTable, name: str) -> None:
    """Warn, once a table is read, of a last row of totals and of empty rows."""
    line, wide = table.last_line, len(table.names) > 1
    cells = [cell.strip() for cell in line.split(table.layout.separator)]
    if wide and _TOTAL.match(line) and all(is_number(c.strip('"')) for c in cells[1:] if c):
        warn(f"The last row of {name} looks like totals, and is read as data. If so, delete it.")
    if count := table.empty_rows:
        what, kind = ("empty row", "rows of no items") if wide else ("blank line", "missing values")
        warn(
            f"{name} has {count} {what}{'s' * (count > 1)}; these count as {kind}. "
            "To leave them out, add `--skip-empty-rows`."
        )
