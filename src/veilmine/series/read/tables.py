"""The one reader of series: a caller's data as tables and arrays, and their cells as numbers.

`exact` and `private` differ in what they may look at, and in what a bad cell does.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Ints
from veilmine.errors import InputError
from veilmine.io.arrow import arrow_numbers, numbers_of
from veilmine.io.cells import as_dictionary
from veilmine.io.csv.rows import Row
from veilmine.io.layout.reader import Reader
from veilmine.io.layout.scan import Written
from veilmine.io.locations.paths import paths_of
from veilmine.io.readers.objects import id_texts
from veilmine.io.source import TableSource
from veilmine.io.times.timestamps import check_zone
from veilmine.series.read.columns import NO_CLOCK, ColumnRoles
from veilmine.series.read.containers import SeriesPart, parts_of
from veilmine.series.read.numbers import read_numbers
from veilmine.series.read.pieces import ParsedRows, Piece, as_pieces, collect
from veilmine.series.read.readings import ColumnTypes, Series
from veilmine.series.read.resampling import regularised
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.read.spool import Spool
from veilmine.series.read.times import read_times


class SeriesTable(ABC):
    """One file, frame or run of rows. Making one settles its `roles`, unless it is empty."""

    private: ClassVar[bool]
    reader: Reader

    def __init__(self, part: SeriesPart, options: SeriesOptions, *, by_clock: bool) -> None:
        if options.timezone is not None:
            check_zone(options.timezone)
        self.part, self.options, self.by_clock = part, options, by_clock
        self.source = TableSource(part.data, options.reading)
        self.roles: ColumnRoles | None = None
        self.types, self.clock = ColumnTypes(), True
        self._ids: dict[str, int] = {}

    @abstractmethod
    def _rows(self, roles: ColumnRoles, options: SeriesOptions) -> Iterator[ParsedRows]:
        """The rows that count. The `options` may settle more than those that it was made with."""

    def pieces(self, options: SeriesOptions) -> Iterator[Piece]:
        """The rows by series."""
        if (roles := self.roles) is None:
            return
        several, name = len(roles.values) > 1 and not roles.slots, self.part.name
        hints = Counter(
            may_hold_several=int(bool(roles.unused) and not roles.series_id),
            one_of_several_columns=int(several),
        )
        variable = "" if several or roles.slots else roles.values[0]
        known = Series(name, np.empty(0), None, hints, self.types, name, variable)
        filled = (rows for rows in self._rows(roles, options) if rows.values.size)
        for series, rows in as_pieces(filled, known, roles, self._ids):
            yield Piece(series, rows, self.clock)

    def _parse(self, written: Written, roles: ColumnRoles, options: SeriesOptions) -> ParsedRows:
        """All rows, with the signs of their times among their own. One of no series has id -1."""
        batch, layout = written.units, self.reader.layout
        typed = layout.keyed or getattr(written.part, "separator", None) is not None
        spelling = options.reading.decimal, None if typed else layout.separator
        numbers = [read_numbers(batch[name], *spelling) for name in roles.values]
        values, signs = (np.stack(each) for each in zip(*numbers, strict=True))
        times = np.empty((0, len(batch)), np.int64)
        if roles.slots:  # A row's date stands as it is written.
            options = replace(options, timezone=None, interval_end=0)
        if roles.times:
            columns, dated = [batch[name] for name in roles.times], self.by_clock or roles.dated
            times = read_times(columns, options, dated=dated, ticks=not self.clock)
            times, signs = times[:2], signs | times[2]
        ids = self._numbered(batch[roles.series_id]) if roles.series_id else 0
        data = (written.kinds != Row.HEADER) & (written.kinds != Row.TOTALS)
        return ParsedRows(values, signs, times, np.where(data, ids, -1)[None])

    def _numbered(self, ids: pa.Array) -> Ints:
        """The number of each id, or -1. A dictionary's unused entries are no part of the data."""
        ids = as_dictionary(ids)
        places = numbers_of(ids.indices.cast(pa.int32()), null=len(ids.dictionary))
        numbers = np.full(len(ids.dictionary) + 1, -1)
        used = np.flatnonzero(np.bincount(places, minlength=len(numbers))[:-1])
        texts = id_texts(ids.dictionary.take(arrow_numbers(used))).to_pylist()
        numbers[used] = [self._ids.setdefault(t, len(self._ids)) if t else -1 for t in texts]
        return np.asarray(numbers[places])


class SeriesReader:
    """The series in files, frames and arrays. With `by_clock`, times are as the clock showed."""

    def __init__(
        self, data: Any, options: SeriesOptions, kind: type[SeriesTable], *, by_clock: bool
    ) -> None:
        self.options, self.by_clock, self._kind = options, by_clock, kind
        self.parts = parts_of(data, options, private=kind.private)
        bare = not all(part.is_table for part in self.parts)
        if kind.private and bare and (by_clock or options.resample):
            raise InputError(NO_CLOCK)
        self._spill = paths_of(data) is not None or isinstance(data, SeriesPart)
        self._tables: dict[int, SeriesTable] = {}

    def tables(self) -> Iterator[SeriesTable]:
        """Each part that is a table, opened when it is reached."""
        for at, part in enumerate(self.parts):
            if part.is_table and at not in self._tables:
                self._tables[at] = self._kind(part, self.options, by_clock=self.by_clock)
            if part.is_table:
                yield self._tables[at]

    @property
    def first_table(self) -> SeriesTable | None:
        """The first that has a header, or columns that flags name."""
        return next((table for table in self.tables() if table.roles), None)

    def read(self, options: SeriesOptions | None = None) -> list[Series]:
        """The arrays, and then the tables' series. Only a private reader can read again."""
        options, spool = options or self.options, Spool(spill=False)
        arrays = (Series(p.name, p.data, owner=p.name) for p in self.parts if not p.is_table)
        pieces = (piece for table in self.tables() for piece in table.pieces(options))
        tables = collect(pieces, options, by_clock=self.by_clock, spill=self._spill)
        return [*(regularised(each, options, spool) for each in arrays), *tables]
