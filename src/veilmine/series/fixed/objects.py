"""Series in Python objects and JSON Lines: each is a bare reading, or a record with its keys."""

import numbers
from array import array
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from veilmine.errors import InputError
from veilmine.io.arrow import arrow_numbers
from veilmine.io.cells import clean_column, text_array
from veilmine.io.fixed.tables import named_cells
from veilmine.io.fixed.values import text_of
from veilmine.io.names import find_name
from veilmine.io.readers import frames
from veilmine.series.fixed.columns import (
    Cells,
    columns_by_header,
    flagged_names,
    split_names,
    text_schema,
)
from veilmine.series.fixed.numbers import Marks
from veilmine.series.read.columns import ColumnRoles
from veilmine.series.read.series_options import SeriesOptions


def object_cells(objects: Iterable[Any], options: SeriesOptions, *, by_clock: bool) -> Cells:
    """A row for each object. No record says whether the others have times, so the flags do."""
    if options.wide and not options.value:
        raise InputError(
            "Records have no header to list the columns of `--wide`. Add `--value A`,B."
        )
    timed = by_clock or bool(split_names(options.time) or options.resample)
    values = split_names(options.value) or ["value"]
    roles = ColumnRoles(values, ["date", "time"] * timed, options.series_id, [], options.wide)
    bare = len(roles.used) == 1

    @lru_cache(maxsize=256)
    def places(keys: tuple[str, ...]) -> list[int]:
        """Where each used column is among a record's cells; past them, if it lacks that."""
        names = [*keys, *(n for n in flagged_names(options) if find_name(n, keys) is None)]
        with suppress(InputError):
            own = columns_by_header(text_schema(names), options, "", by_clock=timed, quiet=True)
            times = [*map(names.index, own.times), len(names)][:2] * timed
            found = [*map(names.index, own.values), *times, *map(names.index, own.ids)]
            if len(found) == len(roles.used):
                return found
        return [len(keys)] * len(roles.used)

    def row_of(each: Any) -> list[str]:
        if not isinstance(each, Mapping | tuple | list):
            return [_reading_text(each) if bare else ""] * len(roles.used)
        keys, cells = named_cells(each)
        found = places(tuple(map(text_of, keys)))
        return [text_of(cells[at]) if at < len(cells) else "" for at in found]

    def columns_of(chunk: list[Any]) -> list[pa.Array]:
        if bare and {*map(type, chunk)} <= {float, int} and not options.reading.missing:
            with suppress(OverflowError):  # A short cut to the numbers that their texts give.
                return [arrow_numbers(np.frombuffer(array("d", chunk)))]
        texts = zip(*map(row_of, chunk), strict=True)
        return [clean_column(text_array(each), options.reading.missing) for each in texts]

    chunks = frames.in_chunks(iter(objects))
    return Cells(roles, map(columns_of, chunks), Marks(options.reading.decimal or "."))


def _reading_text(value: object) -> str:
    if type(value) is not int and isinstance(value, numbers.Real | np.bool_):
        with suppress(OverflowError, TypeError):
            return repr(float(value))
    return text_of(value)
