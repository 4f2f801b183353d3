"""Pieces of series: grouping parsed rows by their series, and joining the pieces."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine.io.times.cells import NO_TIME
from veilmine.io.times.durations import DAY
from veilmine.series.read.columns import ColumnRoles
from veilmine.series.read.readings import Series, SeriesBuilder
from veilmine.series.read.resampling import regularised
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.read.spool import Spool
from veilmine.series.read.votes import SIGN_BITS, Sign

_GROUPED_ROWS = 2**20


class ParsedRows(NamedTuple):
    """Parsed rows, which run along the last axis of each array.

    `values` has a line for each column of readings, and so has `signs` while those are needed.
    `times` has none, or what the clock showed, and perhaps how far that was ahead of UTC. `ids`
    has the number of each row's series, until the rows are grouped by that.
    """

    values: Floats
    signs: Ints
    times: Ints
    ids: Ints

    @classmethod
    def of(cls, readings: Floats, times: int = 0) -> "ParsedRows":
        none = np.empty((0, len(readings)), np.int64)
        return cls(readings[None], none, np.empty((times, len(readings)), np.int64), none)

    def where(self, kept: Flags) -> "ParsedRows":
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def take(self, rows: Ints) -> "ParsedRows":
        return ParsedRows._make(each.take(rows, axis=1) for each in self)


@dataclass(frozen=True)
class Piece:
    """Some rows of one column of a series, of which all else is `known`.

    Or else a table's count of the rows that were `unplaced`, for want of a time or an id.
    """

    known: Series
    rows: ParsedRows
    clock: bool = True
    unplaced: int = 0

    def __sizeof__(self) -> int:
        """So that Dask sends tasks to the readings, and not them to tasks."""
        return sum(each.nbytes for each in self.rows)


def collect(
    pieces: Iterable[Piece], options: SeriesOptions, *, by_clock: bool, spill: bool
) -> list[Series]:
    """The series that the pieces make, in the order in which they first appeared."""
    spool, builders = Spool(spill=spill), dict[tuple[str, str], SeriesBuilder]()
    for piece in pieces:
        known, rows = piece.known, piece.rows
        if (builder := builders.get(key := (known.owner, known.name))) is None:
            builder = builders[key] = SeriesBuilder(known, spool, by_clock=by_clock)
        if len(rows.signs):
            builder.signs.append(_by_voter(rows, len(builder), options.privacy_unit))
            rows = rows.where(rows.times[0] != NO_TIME) if len(rows.times) else rows
        builder.cleaning["unplaced"] += piece.unplaced
        if not piece.unplaced:
            builder.extend(rows.values[0], rows.times, clock=piece.clock)
    return [regularised(builder.finish(), options, spool) for builder in builders.values()]


def _by_voter(rows: ParsedRows, before: int, unit: str | None) -> Ints:
    """The signs of a whole series, or else those of each day, or of each position."""
    (signs,) = rows.signs
    if unit != "window":
        return np.asarray(np.bitwise_or.reduce(signs, keepdims=True) & (2**SIGN_BITS - 1))
    if not len(rows.times):
        return np.asarray(signs | np.arange(before, before + len(signs)) << SIGN_BITS)
    return np.unique(signs[signs & Sign.TIME.value != 0])


def as_pieces(
    parsed: Iterable[ParsedRows], known: Series, roles: ColumnRoles, ids: dict[str, int]
) -> Iterator[tuple[Series, ParsedRows]]:
    """The rows of each id and each column of readings. Without ids, they are of `known`."""
    columns = roles.values[:1] if roles.slots else roles.values
    if roles.slots:
        parsed = (_unfold_days(rows, np.array(roles.slots)) for rows in parsed)
    groups = _by_id(parsed, ids) if roles.series_id else ((known.name, rows) for rows in parsed)
    for owner, (values, signs, times, numbers) in groups:
        for at, column in enumerate(columns):
            own = replace(known, name=f"{owner}: {column}" if columns[1:] else owner, owner=owner)
            if roles.wide and roles.series_id is None:
                own = replace(known, name=column, owner=column)
            yield own, ParsedRows(values[at : at + 1], signs[at : at + 1], times, numbers[:0])


def _unfold_days(days: ParsedRows, slots: Ints) -> ParsedRows:
    """A row for each reading, from rows that each hold a day."""
    wall = days.times[0][:, None]
    times = np.where(wall == NO_TIME, NO_TIME, wall // DAY * DAY + slots).reshape(1, -1)
    signs = days.signs.T.reshape(len(days.signs[:1]), times.size)
    return ParsedRows(
        days.values.T.reshape(1, -1), signs, times, days.ids.repeat(len(slots), axis=1)
    )


def _by_id(parsed: Iterable[ParsedRows], ids: dict[str, int]) -> Iterator[tuple[str, ParsedRows]]:
    """Regroup many batches at a time, so that interleaved series still come in long pieces."""
    held: list[ParsedRows] = []
    for rows in chain(parsed, [None]):
        held += [] if rows is None else [rows]
        if held and (rows is None or sum(each.ids.size for each in held) >= _GROUPED_ROWS):
            whole, names = ParsedRows(*map(np.hstack, zip(*held, strict=True))), list(ids)
            order = np.argsort(numbers := whole.ids[0], kind="stable")
            groups = np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)
            for group in sorted(groups, key=lambda own: own[0]):
                yield names[numbers[group[0]]], whole.take(group)
            held = []
