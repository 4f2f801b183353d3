"""Reading files, frames and arrays as named series, by inference: not for private runs."""

from collections import Counter
from functools import partial
from typing import Any

import numpy as np

from veilmine.errors import InputError
from veilmine.io.layout.exact.scan import locate_row
from veilmine.io.locations.paths import paths_of, source_name
from veilmine.series.inference.rows import pieces_of
from veilmine.series.read.containers import flat_readings, name_parts, series_names, unwrap_readings
from veilmine.series.read.pieces import Collector, Table
from veilmine.series.read.readings import Series
from veilmine.series.read.resampling import regularised
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.read.spool import Spool


def read_series(data: Any, options: SeriesOptions, *, by_clock: bool) -> list[Series]:
    """Read and clean `data` once. With `by_clock`, times are taken as the clock showed them."""
    paths = paths_of(data)
    collector = Collector(options, by_clock=by_clock, spill=paths is not None)
    arrays = []
    if paths is not None:
        for path, name in zip(paths, series_names(paths), strict=True):
            collect(collector, file_table(path, name, options), options, by_clock=by_clock)
    else:
        for name, part in name_parts(data, options):
            if isinstance(held := in_memory(part, name, options), Series):
                arrays.append(regularised(held, options, Spool(spill=False)))
            else:
                collect(collector, held, options, by_clock=by_clock)
    return arrays + collector.finish()


def collect(collector: Collector, table: Table, options: SeriesOptions, *, by_clock: bool) -> None:
    """Read `table` into `collector`."""
    cleaning: Counter[str] = Counter()
    pieces = pieces_of(table, options, cleaning, by_clock=by_clock)
    collector.add_table(table.name, pieces, cleaning)


def file_table(path: str, name: str, options: SeriesOptions) -> Table:
    return Table(path, name, source_name(path), partial(locate_row, path, options.reading))


def in_memory(data: Any, name: str, options: SeriesOptions) -> Series | Table:
    """A `Series` if `data` is bare readings, and otherwise a `Table` to be read."""
    if isinstance(data := unwrap_readings(data, options, private=False), np.ndarray | list):
        return Series(name, _parse_vector(data, name))
    return Table(data, name)


def _parse_vector(data: Any, name: str) -> Any:
    try:
        values = np.asarray(data)
    except ValueError:
        raise InputError(f"Series {name!r} mixes numbers and lists. Pass numbers only.") from None
    values = flat_readings(values, name)
    if values.dtype.kind in "fiub":
        return values
    readings = np.empty(len(values))
    for index, value in enumerate(values.tolist()):
        try:
            readings[index] = np.nan if value is None else float(value)
        except (TypeError, ValueError, OverflowError):
            raise InputError(
                f"Series {name!r}, index {index}: {value!r:.60} is not a number. "
                "Use NaN or None for a missing reading."
            ) from None
    return readings
