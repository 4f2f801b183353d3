"""The parts of a caller's data, and their names: paths, arrays, frames, lists and dicts."""

import os
import sys
from array import array
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from veilmine._runtime.arrays import Floats
from veilmine.errors import InputError
from veilmine.io.locations.addresses import is_database
from veilmine.io.locations.paths import paths_of, source_name
from veilmine.io.names import distinct_names
from veilmine.io.readers.frames import is_frame, is_pandas
from veilmine.io.readers.python_rows import is_list_of_rows
from veilmine.series.parameters import MAX_READING
from veilmine.series.read.columns import CLOCKS, INDEX_ID, is_time_name
from veilmine.series.read.layouts import words_of
from veilmine.series.read.series_options import SeriesOptions


class SeriesPart(NamedTuple):
    """A table, or bare readings. `name` is that of its series, unless it has ids."""

    data: Any
    name: str
    is_table: bool = False
    title: str = "the table"
    one_of_several: bool = False
    may_be_empty: bool = False


def parts_of(data: Any, options: SeriesOptions, *, private: bool) -> list[SeriesPart]:
    """The files, or the elements of a list or dict of series, or else the data itself.

    In a `private` run, what an element of a list is goes by its own type, not by the first's.
    """
    if isinstance(data, SeriesPart):
        return [data]
    if paths := paths_of(data):
        names = [Path(path).name for path in paths]  # Where those repeat, the paths serve.
        names = distinct_names(paths if len({*names}) < len(names) else names)
        named = zip(paths, names, strict=True)
        return [
            SeriesPart(path, name, True, source_name(path), len(paths) > 1) for path, name in named
        ]
    several: list[tuple[str, Any]] = []
    rest = [(own_name(data), data)]
    if isinstance(data, Mapping) and not (options.value or options.time or options.series_id):
        if not any(is_time_name(str(name)) for name in data):
            several = list(zip(distinct_names(data), data.values(), strict=True))
            rest = [] if data else [("series", [])]
    elif isinstance(data, list | tuple) and data and (private or _is_series(type(data[0]))):
        kinds = {kind for kind in {*map(type, data)} if _is_series(kind) or not private}
        if kinds:
            several = [(f"series {n}", e) for n, e in enumerate(data, 1) if type(e) in kinds]
            others = [None if type(each) in kinds else each for each in data]
            rest = [("series", others)] * (len(several) < len(data))
    parts = [part_of(each, name, options, private=private) for name, each in several + rest]
    return [part._replace(one_of_several=at < len(several)) for at, part in enumerate(parts)]


def part_of(data: Any, name: str, options: SeriesOptions, *, private: bool) -> SeriesPart:
    """One array, frame, file or run of objects as a part."""
    data = data if is_database(data) else _unwrapped(data, options, private=private)
    if isinstance(data, np.ndarray):
        table = bool(data.dtype.names)
    elif not (table := is_database(data) or not isinstance(data, list | tuple | range | Iterator)):
        if isinstance(data, Iterator):
            data = chain(deciding := list(islice(data, 1)), data)
        else:
            deciding = list(data if private else data[:1])
        table = bool((private and options.value) or (deciding and all(map(_holds_rows, deciding))))
    if table:
        return SeriesPart(data, name, True)
    readings = _readings(data, name, private=private)
    return SeriesPart(
        within_limit(readings.astype(np.float64, copy=False)) if private else readings, name
    )


def within_limit(values: Floats) -> Floats:
    """The readings, with those past the limit missing, as no value may stop a private run."""
    beyond = (values > MAX_READING) | (values < -MAX_READING)
    return np.where(beyond, np.nan, values) if beyond.any() else values


def _is_series(kind: type) -> bool:
    return hasattr(kind, "__len__") and not issubclass(kind, str | bytes | Mapping)


def _holds_rows(element: Any) -> bool:
    whole = isinstance(element, Mapping | os.PathLike) or hasattr(element, "_fields")
    return whole or is_frame(element) or is_list_of_rows(element)


def own_name(data: Any) -> str:
    """What a lone array or frame's series is called."""
    name = getattr(data, "name", None)
    return name if isinstance(name, str) and name else "series"


def _unwrapped(data: Any, options: SeriesOptions, *, private: bool) -> Any:
    """An array for anything like one, and a pandas frame with its index as columns."""
    pandas = sys.modules.get("pandas")
    if pandas and (is_pandas(data) or is_pandas(data, "Series")):
        if isinstance(data.index, pandas.PeriodIndex):
            data = data.to_timestamp()
        index, ids = data.index, _id_levels(data.index, options, private=private)
        dated = any(index.get_level_values(at).dtype.kind == "M" for at in range(index.nlevels))
        named = any(name in (options.series_id, options.time) for name in index.names if name)
        if ids or named or (dated and options.time is not False):
            frame = (data.to_frame("value") if data.ndim == 1 else data).rename(columns=str)
            levels = pandas.DataFrame(_index_columns(frame, ids))
            return pandas.concat([levels, frame.reset_index(drop=True)], axis=1)
        if data.ndim == 1 and data.dtype.kind != "M":
            return data.to_numpy(
                np.float64 if data.dtype.kind in "fiub" else object, na_value=np.nan
            )
    if isinstance(data, np.ma.MaskedArray):
        return np.where(data.mask, np.nan, data.data)
    return np.asarray(data) if hasattr(data, "__array__") and not hasattr(data, "columns") else data


def _id_levels(index: Any, options: SeriesOptions, *, private: bool) -> list[int]:
    """The levels that tell series apart in a pandas index such as (time, meter)."""
    if index.nlevels < 2 or options.series_id is not None:
        return []
    named = options.time if isinstance(options.time, list | tuple) else str(options.time).split(",")
    timed = [
        level.dtype.kind == "M"
        or str(level.dtype).startswith("period")
        or name in named
        or is_time_name(str(name))
        for level, name in zip(index.levels, index.names, strict=True)
    ]
    ids = [
        at
        for at, name in enumerate(index.names)
        if not timed[at] and not {*words_of(str(name))} & CLOCKS
    ]
    if not private:  # Row numbers are no ids.
        ids = [at for at in ids if not index.get_level_values(at).is_unique]
    return ids if any(timed) else []


def _index_columns(frame: Any, ids: list[int]) -> dict[str, Any]:
    """The levels of a frame's index that are no columns yet, with the `ids` joined into one."""
    columns: dict[str, Any] = {}
    for at, name in enumerate(names := frame.index.names):
        own = frame.index.get_level_values(at)
        if at in ids[1:]:
            columns[INDEX_ID] = columns[INDEX_ID].astype(str) + ", " + own.astype(str)
        elif at in ids:
            columns[INDEX_ID] = own
        elif name not in frame.columns:
            name = name or (f"level_{at}" if names[1:] else "index")
            columns[str(name)] = own.to_timestamp() if hasattr(own, "to_timestamp") else own
    return columns


def _readings(values: Any, name: str, *, private: bool) -> Floats:
    """Bare readings as numbers, each by itself."""
    if isinstance(values, np.ndarray):
        if sum(size != 1 for size in values.shape) > 1:
            raise InputError(
                f"An array of shape {values.shape} is not one series. For a window in each row, "
                "leave out `--window`. Pass list(array) for a series in each row, or list(array.T) "
                "for one in each column."
            )
        if values.dtype.kind not in "fiubOUS":
            raise InputError(f"Series {name!r} holds {values.dtype}, and not real numbers.")
        if values.dtype.kind in "fiub":
            return values.reshape(-1)
    values = values.ravel().tolist() if isinstance(values, np.ndarray) else list(values)
    with suppress(Exception):  # A short cut to the same numbers.
        return np.frombuffer(array("d", values))
    readings = np.full(len(values), np.nan)
    for index, value in enumerate(values):
        try:
            readings[index] = np.nan if value is None else float(value)
        except Exception:  # An object's own conversion may raise anything.
            if not private:
                raise InputError(
                    f"Series {name!r}, index {index}: {value!r:.60} is not a number. Pass numbers "
                    "only, and NaN or None for a missing reading."
                ) from None
    return readings


def rows_as_windows(data: Any) -> tuple[Any, int | None]:
    """A 2-D array as its rows end to end, and their length. Other data comes back as it is."""
    if isinstance(data, np.ndarray) and data.ndim == 2 and data.shape[1] > 1:
        return data.reshape(-1), data.shape[1]
    return data, None
