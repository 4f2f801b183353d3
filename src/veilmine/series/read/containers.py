"""The series in a caller's data, and their names: paths, arrays, frames, lists and dicts."""

import numbers
import sys
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilmine.errors import InputError
from veilmine.io.locations.addresses import is_database
from veilmine.io.names import distinct_names, name_key
from veilmine.series.read.columns import HOUR_NAMES, INDEX_ID, is_time_name
from veilmine.series.read.series_options import SeriesOptions


def own_name(data: Any) -> str:
    """What a lone array or frame's series is called."""
    name = getattr(data, "name", None)
    return name if isinstance(name, str) and name else "series"


def series_names(paths: list[str]) -> list[str]:
    """What the series in these files are called: the file's name, or its path if names repeat."""
    names = [Path(path).name for path in paths]
    return distinct_names(names if len(set(names)) == len(names) else paths)


def name_parts(data: Any, options: SeriesOptions) -> list[tuple[str, Any]]:
    """The arrays or tables in `data`, each with a name."""
    if isinstance(data, Mapping) and not (options.value or options.time or options.series_id):
        if not any(is_time_name(str(name)) for name in data):
            return [(str(name), part) for name, part in data.items()]
    elif isinstance(data, list | tuple) and data:
        first = data[0]
        if hasattr(first, "__len__") and not isinstance(first, str | bytes | Mapping):
            return [(f"series {number}", part) for number, part in enumerate(data, 1)]
    return [(own_name(data), data)]


def unwrap_readings(data: Any, options: SeriesOptions, *, private: bool = True) -> Any:
    """An array or list if `data` is bare readings, and otherwise something for the table reader."""
    if is_database(data):
        return data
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
    if isinstance(data, list | tuple | range):
        return iter(data) if data and isinstance(data[0], Mapping) else list(data)
    if hasattr(data, "__array__") and not hasattr(data, "columns"):
        return np.asarray(data)
    if isinstance(data, Iterator):
        first = next(data, None)
        rest = chain([] if first is None else [first], data)
        return list(rest) if first is None or isinstance(first, numbers.Real) else rest
    return data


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
        if not timed[at] and name_key(str(name)) not in HOUR_NAMES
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
