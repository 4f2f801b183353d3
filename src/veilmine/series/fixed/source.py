"""`read_fixed_series`: series from any source, with nothing learned from the rows."""

import numbers
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from veilmine.errors import InputError, warn
from veilmine.io.arrow import arrow_numbers, flags_of
from veilmine.io.fixed.header import head_of
from veilmine.io.fixed.parts import (
    is_dict_of_arrays,
    is_dict_of_columns,
    refuse_dicts_of_lists,
    text_of_file,
)
from veilmine.io.fixed.tables import fixed_batches
from veilmine.io.fixed.values import id_texts, json_value
from veilmine.io.locations.addresses import is_database
from veilmine.io.locations.paths import paths_of, source_name
from veilmine.io.names import chosen_names, distinct_names, find_name
from veilmine.io.readers import frames
from veilmine.io.readers.files import TableFile, TypedFile
from veilmine.io.readers.jsonl import JsonFile
from veilmine.io.source import TableSource, table_file
from veilmine.io.times.timestamps import Stamps, check_zone
from veilmine.series.fixed.columns import NO_CLOCK, Cells, columns_by_header, declared_schema
from veilmine.series.fixed.numbers import Marks, read_numbers
from veilmine.series.fixed.objects import object_cells
from veilmine.series.fixed.text import text_cells
from veilmine.series.fixed.times import read_times
from veilmine.series.read.containers import (
    flat_readings,
    name_parts,
    own_name,
    series_names,
    unwrap_readings,
)
from veilmine.series.read.pieces import Collector, ParsedRows, Piece, as_pieces
from veilmine.series.read.readings import Series
from veilmine.series.read.series_options import SeriesOptions


def read_fixed_series(data: Any, options: SeriesOptions, *, by_clock: bool) -> list[Series]:
    """The series in `data` that have readings. No row causes a message or affects another.

    With `by_clock`, times are needed, and are taken as the clock showed them.
    """
    collector = Collector(options, by_clock=by_clock, spill=paths_of(data) is not None)
    for name, part in _named_parts(data, options, by_clock=by_clock):
        for piece in fixed_pieces(part, name, options, by_clock=by_clock):
            collector.add(piece)
    return [series for series in collector.finish() if len(series)]


def fixed_pieces(
    part: Any, name: str, options: SeriesOptions, *, by_clock: bool
) -> Iterator[Piece]:
    """The pieces of one file, frame, array or list. Without ids, they are of the series `name`."""
    if options.timezone is not None:
        check_zone(options.timezone)
    if (options.resample or options.fill_gaps) and options.privacy_unit is None:
        raise InputError("This private run takes neither `--resample` nor `--fill-gaps`.")
    cells = _cells_of(part, name, options, by_clock=by_clock)
    if cells.roles.slots:  # A row's date stands as it is written.
        options, by_clock = replace(options, timezone=None), True
    if cells.roles.series_id is not None or cells.roles.wide:
        # No id is empty. Tables that are timed in different ways clash here, whatever they hold.
        stamps = Stamps(np.empty(0, np.int64), None) if cells.roles.times else None
        yield Piece("", np.empty(0), stamps, clock=True, columns=cells.roles._replace(unused=[]))
    parsed = (_parse(columns, cells, options, by_clock=by_clock) for columns in cells.batches)
    for piece in as_pieces((p for p in parsed if len(p.values[0])), name, cells.roles):
        yield piece._replace(clock=True)


def _named_parts(data: Any, options: SeriesOptions, *, by_clock: bool) -> Iterator[tuple[str, Any]]:
    """What an element of a list is goes by its own type, never by that of the first."""
    if paths := paths_of(data):
        files = [table_file(path, options.reading) for path in paths]
        yield from zip(series_names(paths), files, strict=True)
    elif is_database(data):
        yield "series", data
    elif isinstance(data, Mapping):
        named = name_parts(data, options)
        yield from zip(distinct_names(n for n, _ in named), (p for _, p in named), strict=True)
    elif isinstance(data, list | tuple):
        refuse_dicts_of_lists(data, is_dict_of_columns)
        kinds = {*map(type, data)}
        if by_clock and kinds and all(issubclass(kind, numbers.Real) for kind in kinds):
            raise InputError(NO_CLOCK)
        several = {
            k for k in kinds if hasattr(k, "__len__") and not issubclass(k, str | bytes | Mapping)
        }
        for number, each in enumerate(data if several else (), 1):
            if type(each) in several:
                yield f"series {number}", each
        yield from _runs(None if type(each) in several else each for each in data)
    elif isinstance(data, Iterator):
        yield from _runs(data, lazy=True)
    else:
        yield own_name(data), data


def _runs(elements: Iterable[Any], *, lazy: bool = False) -> Iterator[tuple[str, Any]]:
    """The parts of one table: each frame or file by itself, and the objects between them."""
    for whole, run in groupby(elements, partial(_is_table, lazy=lazy)):
        for part in run if whole else [run]:
            yield "series", part


def _is_table(element: Any, *, lazy: bool) -> bool:
    if isinstance(element, float | int | str | np.ndarray | tuple):
        return False
    if isinstance(element, list):
        return bool(element) and all(isinstance(each, Mapping) for each in element)
    if isinstance(element, Mapping):  # A record is no table for holding a list.
        return is_dict_of_columns(element) if lazy else is_dict_of_arrays(element)
    return isinstance(element, os.PathLike) or frames.is_frame(element)


def _cells_of(part: Any, name: str, options: SeriesOptions, *, by_clock: bool) -> Cells:
    if isinstance(part, str | os.PathLike) or is_database(part):
        part = next(TableSource(part, options.reading).parts())
    if isinstance(part, TableFile) and not isinstance(part, TypedFile):
        return _text_cells(part, options, by_clock=by_clock)
    if not isinstance(part, list | tuple | range | Iterator):
        part = unwrap_readings(part, options)
    if isinstance(part, np.ndarray):
        if by_clock or options.resample:
            raise InputError(NO_CLOCK)
        return _array_cells(flat_readings(part, name), options)
    if isinstance(part, Mapping) and not frames.is_frame(part):
        part = [part]
    if isinstance(part, TypedFile) or frames.is_frame(part):
        title = source_name(part.path) if isinstance(part, TypedFile) else "the table"
        header = declared_schema(part)
        for stated in part.partition(options.reading) if isinstance(part, TypedFile) else ():
            if find_name(stated, header.names) is None:
                header = header.append(pa.field(stated, pa.string()))
        header = pa.schema(map(header.field, chosen_names(header.names, options.reading)))
        roles = columns_by_header(header, options, title, by_clock=by_clock)
        batches = fixed_batches(TableSource(part, options.reading), roles.used)
        return Cells(roles, (b.columns for b in batches), Marks(options.reading.decimal or "."))
    if not frames.is_collection(part):
        raise InputError(
            f"Cannot read a series from type {type(part).__name__}. Give a path, an array, a "
            "frame, or a list or dict of these."
        )
    return object_cells(part, options, by_clock=by_clock)


def _array_cells(values: Any, options: SeriesOptions) -> Cells:
    cells = object_cells(values, SeriesOptions(reading=options.reading), by_clock=False)
    if values.dtype.kind not in "fiub":
        return cells
    return cells._replace(batches=[[arrow_numbers(values.astype(np.float64, copy=False))]])


def _text_cells(file: TableFile, options: SeriesOptions, *, by_clock: bool) -> Cells:
    head, blocks = head_of(text_of_file(file, options.reading))
    # Standard input has no extension to go by.
    if not isinstance(file, JsonFile) and not (file.path == "-" and head.startswith('{"')):
        return text_cells(file, head, blocks, options, by_clock=by_clock)
    if not by_clock and options.time is None:
        warn("JSON Lines have no header, so rows are taken in order. To sort them, add `--time`.")
    lines = (line for text in blocks for line in text.split("\n") if line.strip())
    return object_cells(map(json_value, lines), options, by_clock=by_clock)


def _parse(
    columns: list[pa.Array], cells: Cells, options: SeriesOptions, *, by_clock: bool
) -> ParsedRows:
    """The rows that have a time and a series, where those are asked for."""
    count, marks = len(cells.roles.values), cells.marks
    values = [read_numbers(column, marks) for column in columns[:count]]
    times, known, ids = None, np.ones(len(values[0]), np.bool_), None
    if timing := columns[count : count + len(cells.roles.times)]:
        times, known = read_times(timing, options, marks, by_clock=by_clock)
    if cells.roles.series_id is not None:
        ids = id_texts(columns[-1])
        known &= flags_of(ids.is_valid())
        ids = ids.take(arrow_numbers(np.flatnonzero(known))).dictionary_encode()
    stamps = None if times is None else Stamps(times[known], None)
    return ParsedRows(values if known.all() else [each[known] for each in values], stamps, ids)
