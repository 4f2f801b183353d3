"""The rows of a result about series, as an Arrow table or a printed one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from veilmine.io.arrow import arrow_numbers
from veilmine.io.cells import text_array
from veilmine.io.output.text_table import TextTable


def arrow_table(kinds: Mapping[str, type], rows: list[list[Any]]) -> pa.Table:
    columns = []
    for place, kind in enumerate(kinds.values()):
        cells = [row[place] for row in rows]
        valid = np.array([cell is not None for cell in cells], np.bool_)
        if kind is str:
            texts = text_array([cell or "" for cell in cells])
            columns.append(texts.take(arrow_numbers(np.arange(len(cells)), valid=valid)))
        else:
            columns.append(arrow_numbers(np.array([c or 0 for c in cells], kind), valid=valid))
    return pa.Table.from_arrays(columns, names=list(kinds))


def text_table(rows: list[dict[str, str]], *, right: set[str]) -> TextTable:
    names = list(rows[0])
    return TextTable(names, [[row[n] for row in rows] for n in names], [n in right for n in names])
