"""From whatever the user passes (files, frames, arrays) to named series."""

import numbers
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from veilmine import progress
from veilmine.data.arrays import Ints, numbers_of
from veilmine.data.names import distinct_names
from veilmine.data.sources import paths_of
from veilmine.data.tables import locate_row, read_table
from veilmine.errors import InputError
from veilmine.series.cells import Rows, parse_rows
from veilmine.series.columns import choose_columns, is_time_name
from veilmine.series.options import SeriesOptions
from veilmine.series.readings import Series, SeriesBuilder
from veilmine.series.spool import Spool
from veilmine.series.timestamps import Stamps, TimestampReader, check_zone

_GROUPED_ROWS = 2**20


def read_series(data: Any, options: SeriesOptions, *, by_clock: bool) -> list[Series]:
    """Read and clean `data` once. With `by_clock`, times are taken as the clock showed them."""
    if options.timezone is not None:
        check_zone(options.timezone)
    paths = paths_of(data)
    collector = _Collector(options, by_clock, Spool(spill=paths is not None))
    arrays = []
    if paths is not None:
        for path, name in zip(paths, series_names(paths), strict=True):
            collector.add_table(path, name, path)
    else:
        for name, part in _parts(data, options):
            if isinstance(part := _plain(part, options), np.ndarray | list):
                arrays.append(Series(name, _vector(part, name, options.forgiving)))
            else:
                collector.add_table(part, name, None)
    return arrays + [builder.finish() for builder in collector.builders.values()]


def series_names(paths: list[str]) -> list[str]:
    """What the series in these files are called: the file's name, or its path if names repeat."""
    names = [Path(path).name for path in paths]
    return distinct_names(names if len(set(names)) == len(names) else paths)


def _parts(data: Any, options: SeriesOptions) -> list[tuple[str, Any]]:
    """The arrays or tables in `data`, each with a name."""
    if isinstance(data, Mapping) and not (options.value or options.time or options.series_id):
        if not any(is_time_name(str(name)) for name in data):
            return [(str(name), part) for name, part in data.items()]
    elif isinstance(data, list | tuple) and data:
        first = data[0]
        if hasattr(first, "__len__") and not isinstance(first, str | bytes | Mapping):
            return [(f"series {number}", part) for number, part in enumerate(data, 1)]
    name = getattr(data, "name", None)
    return [(name if isinstance(name, str) and name else "series", data)]


def _plain(data: Any, options: SeriesOptions) -> Any:
    """An array or list if `data` is bare readings, and otherwise something for the table reader."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.Series | pandas.DataFrame):
        if isinstance(data.index, pandas.PeriodIndex):
            data = data.to_timestamp()
        if isinstance(data.index, pandas.DatetimeIndex) and options.time is not False:
            frame = data.to_frame("value") if data.ndim == 1 else data
            return frame.rename(columns=str).reset_index(drop=data.index.name in frame.columns)
        if data.ndim == 1 and data.dtype.kind in "fiub":
            return data.to_numpy(np.float64, na_value=np.nan)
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


def _vector(data: Any, name: str, forgiving: bool) -> Any:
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


class _Collector:
    def __init__(self, options: SeriesOptions, by_clock: bool, spool: Spool) -> None:
        self.options, self.by_clock, self.spool = options, by_clock, spool
        self.builders: dict[str, SeriesBuilder] = {}

    def add_table(self, data: Any, name: str, path: str | None) -> None:
        options = self.options
        batches = iter(read_table(data, options.reading))
        if (first := next(batches, None)) is None:
            self._builder(name)
            return
        columns = choose_columns(first, options, path or "the table")
        times = TimestampReader(options, by_clock=self.by_clock)
        locate = partial(locate_row, path, options.reading) if path else "Row {}".format
        cleaning: Counter[str] = Counter()
        parsed = parse_rows(
            chain([first], batches), columns, times, locate, cleaning, forgiving=options.forgiving
        )
        builder = None
        with progress.task(f"Reading {name}") as advance:
            for label, rows in _by_id(parsed) if columns.series_id else ((name, r) for r in parsed):
                for column, values in zip(columns.values, rows.values, strict=True):
                    several = len(columns.values) > 1
                    builder = self._builder(f"{label}: {column}" if several else label)
                    builder.extend(values, rows.stamps, clock=times.clock)
                    builder.cleaning["may_hold_several"] = bool(
                        columns.unused and not columns.series_id
                    )
                advance(len(rows.values[0]))
        (builder or self._builder(name)).cleaning.update(cleaning)

    def _builder(self, name: str) -> SeriesBuilder:
        if name not in self.builders:
            self.builders[name] = SeriesBuilder(
                name, self.spool, by_clock=self.by_clock, any_zones=self.options.forgiving
            )
        return self.builders[name]


def _by_id(parsed: Iterable[Rows]) -> Iterator[tuple[str, Rows]]:
    """Regroup many batches at a time, so that interleaved series still come in long pieces."""
    known: dict[str, int] = {}
    held: list[Rows] = []
    ids: list[Ints] = []
    for rows in chain(parsed, [None]):
        if rows is not None and rows.ids is not None:
            codes = [known.setdefault(text, len(known)) for text in rows.ids.dictionary.to_pylist()]
            ids.append(np.array(codes)[numbers_of(rows.ids.indices)])
            held.append(rows)
        if held and (rows is None or sum(map(len, ids)) >= _GROUPED_ROWS):
            yield from _grouped(held, np.concatenate(ids), list(known))
            held, ids = [], []


def _grouped(held: list[Rows], ids: Ints, names: list[str]) -> Iterator[tuple[str, Rows]]:
    values = np.concatenate([rows.values for rows in held], axis=1)
    stamps = [rows.stamps for rows in held if rows.stamps is not None]
    wall = np.concatenate([each.wall for each in stamps]) if stamps else None
    zoned = [each.offsets for each in stamps if each.offsets is not None]
    offsets = np.concatenate(zoned) if zoned else None
    order = np.argsort(ids, kind="stable")
    for group in np.split(order, np.flatnonzero(np.diff(ids[order])) + 1):
        ahead = None if offsets is None else offsets[group]
        times = None if wall is None else Stamps(wall[group], ahead)
        yield names[ids[group[0]]], Rows(list(values[:, group]), times, None)
