"""The parts of a caller's data, and their names: paths, arrays, frames, lists and dicts."""

import os
import sys
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from veilmine.errors import InputError
from veilmine.io.locations.addresses import is_database
from veilmine.io.locations.paths import paths_of, source_name
from veilmine.io.names import distinct_names
from veilmine.io.readers.frames import is_frame
from veilmine.io.readers.python_rows import is_list_of_rows
from veilmine.series.read.columns import CLOCKS, INDEX_ID, is_time_name
from veilmine.series.read.layouts import words_of
from veilmine.series.read.series_options import SeriesOptions


class Part(NamedTuple):
    """A table, or bare readings. `name` is that of its series, unless it has ids."""

    data: Any
    name: str
    is_table: bool = False
    title: str = "the table"
    one_of_several: bool = False
    may_be_empty: bool = False


def parts_of(data: Any, options: SeriesOptions, *, private: bool) -> list[Part]:
    """The files, or the elements of a list or dict of series, or else the data itself.

    In a `private` run, what an element of a list is goes by its own type, not by the first's.
    """
    if paths := paths_of(data):
        named = zip(paths, series_names(paths), strict=True)
        return [Part(path, name, True, source_name(path), len(paths) > 1) for path, name in named]
    several: list[tuple[str, Any]] = []
    if isinstance(data, Mapping) and not (options.value or options.time or options.series_id):
        if not any(is_time_name(str(name)) for name in data):
            several, data = (
                list(zip(distinct_names(data), data.values(), strict=True)),
                None if data else [],
            )
    elif isinstance(data, list | tuple) and data and (private or _is_series(type(data[0]))):
        kinds = {kind for kind in {*map(type, data)} if _is_series(kind) or not private}
        several = [(f"series {n}", e) for n, e in enumerate(data, 1) if kinds and type(e) in kinds]
        if several:
            rest = [None if type(each) in kinds else each for each in data]
            data = rest if len(several) < len(data) else None
    parts = [part_of(each, name, options, private=private) for name, each in several]
    parts = [part._replace(one_of_several=True) for part in parts]
    return (
        parts
        if several and data is None
        else [*parts, part_of(data, own_name(data), options, private=private)]
    )


def part_of(data: Any, name: str, options: SeriesOptions, *, private: bool) -> Part:
    """One array, frame, file or run of objects as a part."""
    data = data if is_database(data) else _unwrapped(data, options, private=private)
    if isinstance(data, np.ndarray):
        return Part(data, name, bool(data.dtype.names))
    if is_database(data) or not isinstance(data, list | tuple | range | Iterator):
        return Part(data, name, True)
    if isinstance(data, Iterator):
        data = chain(deciding := list(islice(data, 1)), data)
    else:
        deciding = list(data if private else data[:1])
    if (private and options.value) or (len(deciding) and all(map(_holds_rows, deciding))):
        return Part(data, name, True)
    return Part(list(data), name)


def _is_series(kind: type) -> bool:
    return hasattr(kind, "__len__") and not issubclass(kind, str | bytes | Mapping)


def _holds_rows(element: Any) -> bool:
    whole = isinstance(element, Mapping | os.PathLike) or hasattr(element, "_fields")
    return whole or is_frame(element) or is_list_of_rows(element)


def own_name(data: Any) -> str:
    """What a lone array or frame's series is called."""
    name = getattr(data, "name", None)
    return name if isinstance(name, str) and name else "series"


def series_names(paths: list[str]) -> list[str]:
    """What the series in these files are called: the file's name, or its path if names repeat."""
    names = [Path(path).name for path in paths]
    return distinct_names(names if len(set(names)) == len(names) else paths)


def _unwrapped(data: Any, options: SeriesOptions, *, private: bool) -> Any:
    """An array for anything like one, and a pandas frame with its index as columns."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.Series | pandas.DataFrame):
        if isinstance(data.index, pandas.PeriodIndex):
            data = data.to_timestamp()
        if ids := _id_levels(data.index, options, private=private):
            return _with_index_ids(data, ids)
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


def _with_index_ids(data: Any, ids: list[int]) -> Any:
    """A frame with the index as columns, and these levels of it joined into `INDEX_ID`."""
    frame = (data.to_frame("value") if data.ndim == 1 else data).rename(columns=str)
    index, frame = frame.index, frame.reset_index(drop=True)
    labels, *others = (index.get_level_values(at) for at in ids)
    for more in others:
        labels = labels.astype(str) + ", " + more.astype(str)
    levels = {INDEX_ID: labels}
    for at in sorted({*range(index.nlevels)} - {*ids}):
        times = index.get_level_values(at)
        times = times.to_timestamp() if hasattr(times, "to_timestamp") else times
        levels[str(index.names[at] or f"level_{at}")] = times
    return frame.assign(**levels)


def _index_levels_to_read(index: Any, options: SeriesOptions) -> list[int]:
    """The levels of a pandas index to read as columns: all, if one holds times or is asked for."""
    levels = list(range(index.nlevels))
    dated = any(index.get_level_values(level).dtype.kind == "M" for level in levels)
    named = any(name in (options.series_id, options.time) for name in index.names if name)
    return levels if named or (dated and options.time is not False) else []


def flat_readings(values: NDArray[Any], name: str) -> NDArray[Any]:
    """An array in one dimension. One whose shape or type is not that of a series is refused."""
    if sum(size != 1 for size in values.shape) > 1:
        raise InputError(
            f"An array of shape {values.shape} is not one series. For a window in each row, leave "
            "out `--window`. Pass list(array) for a series in each row, or list(array.T) for one "
            "in each column."
        )
    if values.dtype.kind not in "fiubOUS":
        raise InputError(f"Series {name!r} holds {values.dtype}, and not real numbers.")
    return values.reshape(-1)


def rows_as_windows(data: Any) -> tuple[Any, int | None]:
    """A 2-D array as its rows end to end, and their length. Other data comes back as it is."""
    if isinstance(data, np.ndarray) and data.ndim == 2 and data.shape[1] > 1:
        return data.reshape(-1), data.shape[1]
    return data, None
