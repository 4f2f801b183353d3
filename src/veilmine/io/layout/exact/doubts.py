"""Warnings that only the user can settle: a doubtful header, and units in the cells."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
import pyarrow as pa

from veilmine.errors import warn
from veilmine.io.csv.blocks import filled_width
from veilmine.io.csv.rows import Header
from veilmine.io.layout.exact.scales import scale_of
from veilmine.io.names import listing
from veilmine.io.numbers import SYMBOLS, is_number, parse_amounts
from veilmine.io.options import MAX_UNBINNED

_UNIT = re.compile(r"[+-]?\d[\d.,]* ?((?:[^\W\d]|[°/]){1,8})")
_UNIT_ROWS = 200


def warn_of_header(found: Header, name: str) -> None:
    """Warn if the header looks like data, or seems to have a second row."""
    header = found.names
    names = [cell for cell in header if cell]
    if not names:
        return
    if 2 * sum(map(is_number, names)) > len(names):
        warn(f"The header of {name} is numbers. If its first row is data, add `--no-header`.")
    elif len(header) == 1 and _has_even_words([header, *found.sample]):
        warn(
            f"{name} is read as one column. If spaces separate its cells, add `--separator space`."
        )
    elif _has_text_above_numbers(found.sample):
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


def warn_of_units(cells: pa.Array, column: str) -> None:
    """Warn if the first cells are numbers with a unit, or in several currencies."""
    labels = cells[:_UNIT_ROWS].cast(pa.string()).unique().drop_null()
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
