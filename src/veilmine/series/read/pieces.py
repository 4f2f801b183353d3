"""Pieces of series: grouping parsed rows by their series, and joining the pieces."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from veilmine.io.arrow import Floats, Ints, numbers_of
from veilmine.io.times.timestamps import Stamps
from veilmine.series.read.columns import ColumnRoles
from veilmine.series.read.readings import Series, SeriesBuilder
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

    def __init__(self, *, by_clock: bool, spill: bool) -> None:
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

    def finish(self) -> list[Series]:
        """In the order in which they first appeared."""
        return [builder.finish() for builder in self._builders.values()]

    def _builder(self, name: str) -> SeriesBuilder:
        if name not in self._builders:
            self._builders[name] = SeriesBuilder(name, self._spool, by_clock=self._by_clock)
        return self._builders[name]


def as_pieces(parsed: Iterable[ParsedRows], name: str, columns: Sequence[str]) -> Iterator[Piece]:
    """A piece for each id and each of the value `columns`. Rows with no ids are series `name`."""
    for label, rows in _regroup_by_id(parsed, name):
        for column, values in zip(columns, rows.values, strict=True):
            yield Piece(f"{label}: {column}" if len(columns) > 1 else label, values, rows.stamps)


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
