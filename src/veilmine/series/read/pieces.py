"""Pieces of series: grouping parsed rows by their series, and joining the pieces."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Floats, Ints
from veilmine.io.arrow import arrow_numbers, numbers_of
from veilmine.io.times.durations import DAY
from veilmine.io.times.timestamps import Stamps
from veilmine.series.read.columns import ColumnRoles
from veilmine.series.read.readings import Series, SeriesBuilder
from veilmine.series.read.resampling import regularised
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.read.spool import Spool

_GROUPED_ROWS = 2**20


class Table(NamedTuple):
    """A table to read series from. `name` names a lone series; `locate` places a row."""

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


class ParsedRows(NamedTuple):
    """Parsed rows: one array for each value column; `ids` is a dictionary array."""

    values: list[Floats]
    stamps: Stamps | None
    ids: pa.Array | None


class Collector:
    """Joins pieces, of any number of tables, into series."""

    def __init__(self, options: SeriesOptions, *, by_clock: bool, spill: bool) -> None:
        self._options = options
        self._by_clock, self._spool = by_clock, Spool(spill=spill)
        self._builders: dict[str, SeriesBuilder] = {}

    def add_table(self, name: str, pieces: Iterable[Piece], cleaning: Counter[str]) -> None:
        """Add a table's pieces, and the `cleaning` that making them has counted."""
        for piece in pieces:
            self.add(piece)
            name = piece.series
        self._builder(name).cleaning.update(cleaning)

    def add(self, piece: Piece) -> None:
        builder, columns = self._builder(piece.series), piece.columns
        builder.extend(piece.values, piece.stamps, clock=piece.clock)
        if columns and columns.unused and not columns.series_id:
            builder.cleaning["may_hold_several"] = 1
        if columns and len(columns.values) > 1 and not columns.slots:
            builder.cleaning["one_of_several_columns"] = 1

    def finish(self) -> list[Series]:
        """In the order in which they first appeared."""
        finished = (builder.finish() for builder in self._builders.values())
        return [regularised(series, self._options, self._spool) for series in finished]

    def _builder(self, name: str) -> SeriesBuilder:
        if name not in self._builders:
            self._builders[name] = SeriesBuilder(name, self._spool, by_clock=self._by_clock)
        return self._builders[name]


def as_pieces(parsed: Iterable[ParsedRows], name: str, roles: ColumnRoles) -> Iterator[Piece]:
    """A piece for each id and each value column. Rows with no ids are series `name`."""
    columns = roles.values[:1] if roles.slots else roles.values
    if roles.slots:
        parsed = (_unfold_days(rows, np.array(roles.slots)) for rows in parsed)
    for label, rows in _regroup_by_id(parsed, name):
        for column, values in zip(columns, rows.values, strict=True):
            own = f"{label}: {column}" if len(columns) > 1 else label
            own = column if roles.wide and not roles.ids else own
            yield Piece(own, values, rows.stamps)


def _unfold_days(days: ParsedRows, slots: Ints) -> ParsedRows:
    """A row for each reading, from rows that each hold a day."""
    stamps = days.stamps and Stamps(
        ((days.stamps.wall // DAY * DAY)[:, None] + slots).ravel(), None
    )
    rows = arrow_numbers(np.repeat(np.arange(len(days.values[0])), len(slots)))
    ids = None if days.ids is None else days.ids.take(rows)
    return ParsedRows([np.stack(days.values, axis=1).ravel()], stamps, ids)


def _regroup_by_id(parsed: Iterable[ParsedRows], name: str) -> Iterator[tuple[str, ParsedRows]]:
    """Regroup many batches at a time, so that interleaved series still come in long pieces."""
    known: dict[str, int] = {}
    held: list[ParsedRows] = []
    ids: list[Ints] = []
    for rows in chain(parsed, [None]):
        if rows is not None and rows.ids is None:
            yield name, rows
        elif rows is not None and rows.ids is not None:
            codes = [known.setdefault(text, len(known)) for text in rows.ids.dictionary.to_pylist()]
            ids.append(np.array(codes)[numbers_of(rows.ids.indices)])
            held.append(rows)
        if held and (rows is None or sum(map(len, ids)) >= _GROUPED_ROWS):
            yield from _split_by_id(held, np.concatenate(ids), list(known))
            held, ids = [], []


def _split_by_id(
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
