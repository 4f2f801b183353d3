"""Cutting a table into pieces of series, in the order of its rows."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from veilmine._runtime import progress
from veilmine.io.arrow import Floats, Ints, numbers_of
from veilmine.io.inference.tables import read_table
from veilmine.io.names import name_key
from veilmine.series.read.columns import ColumnRoles, choose_columns
from veilmine.series.read.parsing import ParsedRows, parse_rows
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.read.timestamps import Stamps, TimestampReader, check_zone

_GROUPED_ROWS = 2**20


class Table(NamedTuple):
    """`name` is that of its series, if no column tells several apart; `locate` places a row."""

    data: Any
    name: str
    title: str = "the table"
    locate: Callable[[int], str] = "Row {}".format


class Piece(NamedTuple):
    """Some rows of one series, and the columns that they came from, if from a table."""

    series: str
    values: Floats
    stamps: Stamps | None = None
    clock: bool = False
    columns: ColumnRoles | None = None


def pieces_of(
    table: Table, options: SeriesOptions, cleaning: Counter[str], *, by_clock: bool
) -> Iterator[Piece]:
    """Read `table` once. Rows that belong to no series are counted in `cleaning`."""
    if options.timezone is not None:
        check_zone(options.timezone)
    batches = iter(read_table(table.data, options.reading))
    if (first := next(batches, None)) is None:
        return
    columns = choose_columns(first, options, table.title)
    dates = any("date" in name_key(name) for name in columns.times)
    times = TimestampReader(options, by_clock=by_clock, named_dates=dates)
    parsed = parse_rows(
        chain([first], batches), columns, times, table.locate, cleaning, forgiving=options.forgiving
    )
    labelled = _by_id(parsed) if columns.series_id else ((table.name, rows) for rows in parsed)
    with progress.task(f"Reading {table.name}") as advance:
        for label, rows in labelled:
            for column, values in zip(columns.values, rows.values, strict=True):
                name = f"{label}: {column}" if len(columns.values) > 1 else label
                yield Piece(name, values, rows.stamps, times.clock, columns)
            advance(len(rows.values[0]))


def _by_id(parsed: Iterable[ParsedRows]) -> Iterator[tuple[str, ParsedRows]]:
    """Regroup many batches at a time, so that interleaved series still come in long pieces."""
    known: dict[str, int] = {}
    held: list[ParsedRows] = []
    ids: list[Ints] = []
    for rows in chain(parsed, [None]):
        if rows is not None and rows.ids is not None:
            codes = [known.setdefault(text, len(known)) for text in rows.ids.dictionary.to_pylist()]
            ids.append(np.array(codes)[numbers_of(rows.ids.indices)])
            held.append(rows)
        if held and (rows is None or sum(map(len, ids)) >= _GROUPED_ROWS):
            yield from _grouped(held, np.concatenate(ids), list(known))
            held, ids = [], []


def _grouped(
    held: list[ParsedRows], ids: Ints, names: list[str]
) -> Iterator[tuple[str, ParsedRows]]:
    values = np.concatenate([rows.values for rows in held], axis=1)
    stamps = [rows.stamps for rows in held if rows.stamps is not None]
    wall = np.concatenate([each.wall for each in stamps]) if stamps else None
    zoned = [each.offsets for each in stamps if each.offsets is not None]
    offsets = np.concatenate(zoned) if zoned else None
    order = np.argsort(ids, kind="stable")
    for group in np.split(order, np.flatnonzero(np.diff(ids[order])) + 1):
        ahead = None if offsets is None else offsets[group]
        times = None if wall is None else Stamps(wall[group], ahead)
        yield names[ids[group[0]]], ParsedRows(list(values[:, group]), times, None)
