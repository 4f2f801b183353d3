"""Pieces of series: grouping parsed rows by their series, and joining the pieces."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine.io.arrow import arrow_numbers, numbers_of
from veilmine.io.times.cells import NO_TIME
from veilmine.io.times.durations import DAY
from veilmine.io.times.timestamps import Stamps
from veilmine.series.read.columns import ColumnRoles
from veilmine.series.read.readings import ColumnTypes, Series, SeriesBuilder
from veilmine.series.read.resampling import regularised
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.read.spool import Spool
from veilmine.series.read.votes import SIGN_BITS, Sign

_GROUPED_ROWS = 2**20


class ParsedRows(NamedTuple):
    """One array for each value column, and in a private run its `signs`. `ids` is a dictionary."""

    values: Sequence[Floats]
    stamps: Stamps | None = None
    ids: pa.Array | None = None
    signs: Sequence[Ints] = ()

    def where(self, kept: Flags) -> "ParsedRows":
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def take(self, rows: Ints) -> "ParsedRows":
        ids = None if self.ids is None else self.ids.take(arrow_numbers(rows))
        return _combined([self], lambda arrays: arrays[0][rows])._replace(ids=ids)


def _combined(parts: Sequence[ParsedRows], combine: Callable[[Any], Any]) -> ParsedRows:
    """Each array from those that the parts have in its place; without ids."""
    stamps = zip(*(each.stamps or () for each in parts), strict=True)
    times = [None if arrays[0] is None else combine(arrays) for arrays in stamps]
    values = map(combine, zip(*(each.values for each in parts), strict=True))
    signs = map(combine, zip(*(each.signs for each in parts), strict=True))
    return ParsedRows(list(values), Stamps(*times) if times else None, None, list(signs))  # type: ignore[arg-type]


class Piece(NamedTuple):
    """Some rows of one variable of one `owner`, and the columns that they came from."""

    series: str
    owner: str
    rows: ParsedRows
    columns: ColumnRoles | None = None
    clock: bool = True
    types: ColumnTypes = ColumnTypes()


class Collector:
    """Joins pieces, of any number of tables, into series."""

    def __init__(self, options: SeriesOptions, *, by_clock: bool, spill: bool) -> None:
        self._options, self._by_clock, self._spool = options, by_clock, Spool(spill=spill)
        self._arrays: list[Series] = []
        self._builders: dict[tuple[str, str], SeriesBuilder] = {}

    def add_readings(self, name: str, readings: Floats) -> None:
        self._arrays.append(Series(name, readings, owner=name))

    def add_table(self, name: str, pieces: Iterable[Piece], cleaning: Counter[str]) -> None:
        """Add a table's pieces, and the `cleaning` that making them has counted."""
        last = Piece(name, name, ParsedRows([]))
        for last in pieces:
            self.add(last)
        self._builder(last).cleaning.update(cleaning)

    def add(self, piece: Piece) -> None:
        builder, rows, columns = self._builder(piece), piece.rows, piece.columns
        if rows.signs:
            builder.signs.append(self._by_voter(rows.signs[0], rows.stamps, len(builder)))
            rows = rows.where(rows.stamps.wall != NO_TIME) if rows.stamps else rows
        builder.extend(rows.values[0], rows.stamps, clock=piece.clock)
        if columns and columns.unused and not columns.series_id:
            builder.cleaning["may_hold_several"] = 1
        if columns and len(columns.values) > 1 and not columns.slots:
            builder.cleaning["one_of_several_columns"] = 1

    def finish(self) -> list[Series]:
        """The arrays, and then the others in the order in which they first appeared."""
        finished = chain(self._arrays, (builder.finish() for builder in self._builders.values()))
        return [regularised(series, self._options, self._spool) for series in finished]

    def _by_voter(self, signs: Ints, stamps: Stamps | None, before: int) -> Ints:
        """The signs of a whole series, or else those of each day, or of each position."""
        if self._options.privacy_unit != "window":
            return np.bitwise_or.reduce(signs, keepdims=True) & (2**SIGN_BITS - 1)  # type: ignore[no-any-return]
        if stamps is None:
            return signs | np.arange(before, before + len(signs)) << SIGN_BITS
        return np.unique(signs[signs & Sign.TIME.value != 0])

    def _builder(self, piece: Piece) -> SeriesBuilder:
        if (key := (piece.owner, piece.series)) not in self._builders:
            roles = piece.columns
            single = roles and not roles.slots and len(roles.values) == 1
            variable = roles and (roles.values[0] if single else "")
            known = Series(piece.series, np.empty(0), owner=piece.owner, variable=variable)
            known = replace(known, types=piece.types)
            self._builders[key] = SeriesBuilder(known, self._spool, by_clock=self._by_clock)
        return self._builders[key]


def as_pieces(parsed: Iterable[ParsedRows], name: str, roles: ColumnRoles) -> Iterator[Piece]:
    """A piece for each id and each value column. Rows with no ids are series `name`."""
    columns = roles.values[:1] if roles.slots else roles.values
    if roles.slots:
        parsed = (_unfold_days(rows, np.array(roles.slots)) for rows in parsed)
    for label, rows in _regroup_by_id(parsed, name):
        for at, column in enumerate(columns):
            own, owner = f"{label}: {column}" if len(columns) > 1 else label, label
            if roles.wide and roles.series_id is None:
                own = owner = column
            one = ParsedRows(rows.values[at : at + 1], rows.stamps, None, rows.signs[at : at + 1])
            yield Piece(own, owner, one, roles)


def _unfold_days(days: ParsedRows, slots: Ints) -> ParsedRows:
    """A row for each reading, from rows that each hold a day."""
    assert days.stamps is not None
    wall = days.stamps.wall[:, None]
    stamps = Stamps(np.where(wall == NO_TIME, NO_TIME, wall // DAY * DAY + slots).ravel(), None)
    rows = arrow_numbers(np.repeat(np.arange(len(wall)), len(slots)))
    ids = None if days.ids is None else days.ids.take(rows)
    signs = [np.stack(days.signs, axis=1).ravel()] if days.signs else []
    return ParsedRows([np.stack(days.values, axis=1).ravel()], stamps, ids, signs)


def _regroup_by_id(parsed: Iterable[ParsedRows], name: str) -> Iterator[tuple[str, ParsedRows]]:
    """Regroup many batches at a time, so that interleaved series still come in long pieces."""
    known: dict[str, int] = {}
    held: list[ParsedRows] = []
    ids: list[Ints] = []
    for rows in chain(parsed, [None]):
        if rows is not None and rows.ids is None:
            yield name, rows
        elif rows is not None and rows.ids is not None:
            # A dictionary's order and its unused entries are no part of the data.
            places, texts = numbers_of(rows.ids.indices), rows.ids.dictionary
            first = np.full(len(texts), len(places))
            first[places[::-1]] = np.arange(len(places))[::-1]
            used, codes = np.argsort(first)[: np.count_nonzero(first < len(places))], first
            names = texts.take(arrow_numbers(used)).to_pylist()
            codes[used] = [known.setdefault(text, len(known)) for text in names]
            ids.append(codes[places])
            held.append(rows)
        if held and (rows is None or sum(map(len, ids)) >= _GROUPED_ROWS):
            names, codes, whole = list(known), np.concatenate(ids), _combined(held, np.concatenate)
            order = np.argsort(codes, kind="stable")
            for group in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
                yield names[codes[group[0]]], whole.take(group)
            held, ids = [], []
