"""Reading files, frames and arrays as named series."""

import numbers
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from veilmine.errors import InputError
from veilmine.io.inference.tables import locate_row
from veilmine.io.names import distinct_names
from veilmine.io.paths import paths_of, source_name
from veilmine.series.read.columns import is_time_name
from veilmine.series.read.pieces import Piece, Table, pieces_of
from veilmine.series.read.readings import Series, SeriesBuilder
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.read.spool import Spool


def read_series(data: Any, options: SeriesOptions, *, by_clock: bool) -> list[Series]:
    """Read and clean `data` once. With `by_clock`, times are taken as the clock showed them."""
    paths = paths_of(data)
    collector = Collector(options, by_clock=by_clock, spill=paths is not None)
    arrays = []
    if paths is not None:
        for path, name in zip(paths, series_names(paths), strict=True):
            collector.add_table(file_table(path, name, options))
    else:
        for name, part in _name_parts(data, options):
            if isinstance(held := in_memory(part, name, options), Series):
                arrays.append(held)
            else:
                collector.add_table(held)
    return arrays + collector.finish()


class Collector:
    """Joins pieces, of any number of tables, into series."""

    def __init__(self, options: SeriesOptions, *, by_clock: bool, spill: bool) -> None:
        self._options, self._by_clock, self._spool = options, by_clock, Spool(spill=spill)
        self._builders: dict[str, SeriesBuilder] = {}

    def add_table(self, table: Table) -> None:
        cleaning: Counter[str] = Counter()
        last = table.name
        for piece in pieces_of(table, self._options, cleaning, by_clock=self._by_clock):
            self.add(piece)
            last = piece.series
        self._builder(last).cleaning.update(cleaning)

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
            self._builders[name] = SeriesBuilder(
                name, self._spool, by_clock=self._by_clock, any_zones=self._options.forgiving
            )
        return self._builders[name]


def file_table(path: str, name: str, options: SeriesOptions) -> Table:
    return Table(path, name, source_name(path), partial(locate_row, path, options.reading))


def in_memory(data: Any, name: str, options: SeriesOptions) -> Series | Table:
    """A `Series` if `data` is bare readings, and otherwise a `Table` to be read."""
    if isinstance(data := _unwrap_readings(data, options), np.ndarray | list):
        return Series(name, _parse_vector(data, name, options.forgiving))
    return Table(data, name)


def own_name(data: Any) -> str:
    """What a lone array or frame's series is called."""
    name = getattr(data, "name", None)
    return name if isinstance(name, str) and name else "series"


def series_names(paths: list[str]) -> list[str]:
    """What the series in these files are called: the file's name, or its path if names repeat."""
    names = [Path(path).name for path in paths]
    return distinct_names(names if len(set(names)) == len(names) else paths)


def _name_parts(data: Any, options: SeriesOptions) -> list[tuple[str, Any]]:
    """The arrays or tables in `data`, each with a name."""
    if isinstance(data, Mapping) and not (options.value or options.time or options.series_id):
        if not any(is_time_name(str(name)) for name in data):
            return [(str(name), part) for name, part in data.items()]
    elif isinstance(data, list | tuple) and data:
        first = data[0]
        if hasattr(first, "__len__") and not isinstance(first, str | bytes | Mapping):
            return [(f"series {number}", part) for number, part in enumerate(data, 1)]
    return [(own_name(data), data)]


def _unwrap_readings(data: Any, options: SeriesOptions) -> Any:
    """An array or list if `data` is bare readings, and otherwise something for the table reader."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.Series | pandas.DataFrame):
        if isinstance(data.index, pandas.PeriodIndex):
            data = data.to_timestamp()
        if levels := _index_levels_to_read(data.index, options):
            frame = data.to_frame("value") if data.ndim == 1 else data
            fresh = [level for level in levels if data.index.names[level] not in frame.columns]
            return frame.rename(columns=str).reset_index(fresh)
        if data.ndim == 1 and data.dtype.kind != "M":
            return data.to_numpy(
                np.float64 if data.dtype.kind in "fiub" else object, na_value=np.nan
            )
    if isinstance(data, np.ma.MaskedArray):
        return np.where(data.mask, np.nan, data.data)
    if isinstance(data, list | tuple | range):
        return iter(data) if data and isinstance(data[0], Mapping) else list(data)
    if hasattr(data, "__array__") and not hasattr(data, "columns"):
        return np.asarray(data)
    if isinstance(data, Iterator):
        first = next(data, None)
        rest = chain([] if first is None else [first], data)
        return list(rest) if first is None or isinstance(first, numbers.Real) else rest
    return data


def _index_levels_to_read(index: Any, options: SeriesOptions) -> list[int]:
    """The levels of a pandas index to read as columns: all, if one holds times or is asked for."""
    levels = list(range(index.nlevels))
    dated = any(index.get_level_values(level).dtype.kind == "M" for level in levels)
    named = any(name in (options.series_id, options.time) for name in index.names if name)
    return levels if named or (dated and options.time is not False) else []


def _parse_vector(data: Any, name: str, forgiving: bool) -> Any:
    try:
        values = np.asarray(data)
    except ValueError:
        raise InputError(f"Series {name!r} mixes numbers and lists. Pass numbers only.") from None
    if sum(size != 1 for size in values.shape) > 1:
        raise InputError(
            f"An array of shape {values.shape} is not one series. Pass list(array) for a series "
            "in each row, or list(array.T) for one in each column."
        )
    values = values.reshape(-1)
    if values.dtype.kind in "fiub":
        return values
    if values.dtype.kind not in "OUS":
        raise InputError(f"Series {name!r} holds {values.dtype}, and not real numbers.")
    readings = np.empty(len(values))
    for index, value in enumerate(values.tolist()):
        try:
            readings[index] = np.nan if value is None else float(value)
        except (TypeError, ValueError, OverflowError):
            if forgiving:
                readings[index] = np.nan
                continue
            raise InputError(
                f"Series {name!r}, index {index}: {value!r:.60} is not a number. "
                "Use NaN or None for a missing reading."
            ) from None
    return readings
