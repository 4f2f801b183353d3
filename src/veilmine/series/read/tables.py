"""The one reader of series: a caller's data as tables and arrays, and their cells as numbers.

`exact` and `private` differ in what they may look at, and in what a bad cell does.
"""

from abc import ABC, abstractmethod
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine.errors import InputError
from veilmine.io.arrow import flags_of
from veilmine.io.cells import as_dictionary
from veilmine.io.csv.rows import Row
from veilmine.io.layout.scan import Scanner, Written
from veilmine.io.locations.paths import paths_of
from veilmine.io.readers.objects import id_texts
from veilmine.io.source import TableSource
from veilmine.io.times.timestamps import check_zone
from veilmine.series.read.columns import NO_CLOCK, ColumnRoles
from veilmine.series.read.containers import Part, flat_readings, parts_of
from veilmine.series.read.numbers import read_numbers
from veilmine.series.read.pieces import Collector, ParsedRows, Piece, as_pieces
from veilmine.series.read.readings import ColumnTypes, Series
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.read.times import RowTimes, read_times


class Cells(NamedTuple):
    """A batch of rows: each column of readings with its signs, the times, and the ids."""

    values: list[Floats]
    signs: list[Ints]
    times: RowTimes | None
    ids: pa.DictionaryArray | None
    placed: Flags
    """The rows that are data, and have an id if one is needed."""


class SeriesTable(ABC):
    """One file, frame or run of rows. Making one settles its `roles`, unless it has no header."""

    def __init__(self, part: Part, options: SeriesOptions, *, by_clock: bool) -> None:
        self.part, self.options, self.by_clock = part, options, by_clock
        self.roles: ColumnRoles | None = None
        self.cleaning: Counter[str] = Counter()
        self.types, self.clock = ColumnTypes(), True
        if options.timezone is not None:
            check_zone(options.timezone)
        self.source = TableSource(part.data, options.reading)
        self.scanner = self._open()
        self._rest: Iterator[Written] | None = (
            w for w in self.scanner.table(self.source) if len(w.kinds)
        )
        self._held = list(islice(self._rest, 1))
        self.keep = False
        """Whether rows that cannot be read again are held for a second pass."""

    @abstractmethod
    def _open(self) -> Scanner: ...

    @abstractmethod
    def pieces(self, options: SeriesOptions) -> Iterator[Piece]:
        """The rows by series. The `options` may settle more than those that it was made with."""

    def _scan(self) -> Iterator[Written]:
        """The cells as they are written."""
        if self._rest is None:
            return self._open().table(self.source)
        if self.keep and not self.source.is_rereadable:
            self._held += self._rest
            return iter(self._held)
        first, rest, self._held, self._rest = self._held, self._rest, [], None
        return chain(first, rest)

    @property
    def _roles(self) -> ColumnRoles:
        assert self.roles is not None  # A table that has rows has roles.
        return self.roles

    @property
    def _by_days(self) -> bool:
        return self.by_clock or bool(self.roles and self.roles.slots)

    def _parse(self, written: Written, options: SeriesOptions) -> Cells:
        roles, batch, times, ids = self._roles, written.units, None, None
        sheet = getattr(written.part, "separator", None) is not None
        separator = None if sheet or self.scanner.keyed else self.scanner.separator
        mark = options.reading.decimal
        values, signs = zip(
            *(read_numbers(batch[name], mark, separator) for name in roles.values), strict=True
        )
        if roles.slots:  # A row's date stands as it is written.
            options = replace(options, timezone=None, interval_end=0)
        if roles.times:
            columns, dated = [batch[name] for name in roles.times], self.by_clock or roles.dated
            times = read_times(columns, options, dated=dated, ticks=not self.clock)
        placed = (written.kinds != Row.HEADER) & (written.kinds != Row.TOTALS)
        if roles.series_id is not None:
            ids = as_dictionary(batch[roles.series_id])
            ids = pa.DictionaryArray.from_arrays(ids.indices, id_texts(ids.dictionary))
            placed &= flags_of(ids.is_valid())
        return Cells(list(values), list(signs), times, ids, placed)

    def _as_pieces(self, parsed: Iterable[ParsedRows]) -> Iterator[Piece]:
        filled = (rows for rows in parsed if len(rows.values[0]))
        for piece in as_pieces(filled, self.part.name, self._roles):
            yield piece._replace(clock=self.clock, types=self.types)


class SeriesReader:
    """The series in files, frames and arrays. With `by_clock`, times are as the clock showed."""

    table_type: ClassVar[type[SeriesTable]]
    private: ClassVar[bool]

    def __init__(self, data: Any, options: SeriesOptions, *, by_clock: bool) -> None:
        self.options, self.by_clock = options, by_clock
        self.parts = [
            part if part.is_table else part._replace(data=self.readings(part))
            for part in parts_of(data, options, private=self.private)
        ]
        self._spill = paths_of(data) is not None
        self._tables: dict[int, SeriesTable] = {}

    def _no_number(self, value: Any, place: str) -> float:
        """The reading of an object that is no number."""
        return np.nan

    def readings(self, part: Part) -> Floats:
        """Bare readings as numbers, each by itself."""
        if self.private and (self.by_clock or self.options.resample):
            raise InputError(NO_CLOCK)
        values = part.data
        if isinstance(values, np.ndarray):
            if (values := flat_readings(values, part.name)).dtype.kind in "fiub":
                return values
            values = values.tolist()
        with suppress(Exception):  # A short cut to the same numbers.
            return np.frombuffer(array("d", values))
        readings = np.empty(len(values))
        for index, value in enumerate(values):
            try:
                readings[index] = np.nan if value is None else float(value)
            except Exception:  # An object's own conversion may raise anything.
                readings[index] = self._no_number(value, f"Series {part.name!r}, index {index}")
        return readings

    def tables(self) -> Iterator[SeriesTable]:
        """Each part that is a table, opened when it is reached."""
        for at, part in enumerate(self.parts):
            if part.is_table and at not in self._tables:
                self._tables[at] = self.table_type(part, self.options, by_clock=self.by_clock)
            if part.is_table:
                yield self._tables[at]

    def read(self, options: SeriesOptions | None = None, *, again: bool = False) -> list[Series]:
        """The arrays, and then the tables' series. `again` allows for another call."""
        options = options or self.options
        collector = Collector(options, by_clock=self.by_clock, spill=self._spill)
        for part in self.parts:
            if not part.is_table:
                collector.add_readings(part.name, part.data)
        for table in self.tables():
            table.keep = table.keep or again
            collector.add_table(table.part.name, table.pieces(options), table.cleaning)
        return collector.finish()
