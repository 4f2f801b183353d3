"""Parsing a table's rows, with columns and spellings inferred. A bad cell is an error."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime import progress
from veilmine._runtime.arrays import Floats, Ints
from veilmine.data.values import numbers_in, texts_of
from veilmine.errors import InputError
from veilmine.io.arrow import arrow_numbers, flags_of, numbers_of
from veilmine.io.layout.exact.reading import read_table
from veilmine.io.names import name_key
from veilmine.io.times.timestamps import check_zone, join_date_and_time
from veilmine.series.inference.columns import choose_columns
from veilmine.series.inference.timestamps import AmbiguousDateError, BadCellError, TimestampReader
from veilmine.series.read.columns import ColumnRoles
from veilmine.series.read.pieces import ParsedRows, Piece, Table, as_pieces
from veilmine.series.read.series_options import SeriesOptions


def pieces_of(
    table: Table, options: SeriesOptions, cleaning: Counter[str], *, by_clock: bool
) -> Iterator[Piece]:
    """Read `table` once. Rows that belong to no series are counted in `cleaning`."""
    if options.timezone is not None:
        check_zone(options.timezone)
    batches = iter(read_table(table.data, options.reading))
    if (first := next(batches, None)) is None:
        return
    columns = choose_columns(first, options, table.title)
    if columns.slots:  # A row's date stands as it is written.
        options = replace(options, timezone=None)
    dates = bool(columns.slots) or any("date" in name_key(name) for name in columns.times)
    times = TimestampReader(options, by_clock=by_clock, named_dates=dates)
    parsed = _parse_rows(chain([first], batches), columns, times, table.locate, cleaning)
    with progress.task(f"Reading {table.name}") as advance:
        for piece in as_pieces(parsed, table.name, columns):
            yield piece._replace(clock=times.clock, columns=columns)
            advance(len(piece.values))


def _parse_rows(
    batches: Iterable[pa.RecordBatch],
    columns: ColumnRoles,
    times: TimestampReader,
    locate: Callable[[int], str],
    cleaning: Counter[str],
) -> Iterator[ParsedRows]:
    """Parse the batches, holding them back for as long as day and month are in doubt."""
    held: list[tuple[int, pa.RecordBatch, Ints]] = []
    doubt: InputError | None = None

    def parse(first: int, batch: pa.RecordBatch, rows: Ints) -> ParsedRows:
        ids = stamps = None
        try:
            if columns.times:
                name, cells = columns.times[0], _join_time_cells(batch, columns.times)
                stamps = times.read(cells)
            values = []
            for name in columns.values:
                values.append(_parse_readings(cells := _decode_cells(batch[name])))
            if columns.series_id is not None:
                name = columns.series_id
                ids = texts_of(_decode_cells(batch[name])).dictionary_encode()
        except BadCellError as error:
            text = str(cells[error.row : error.row + 1].cast(pa.string())[0])[:60]
            place = locate(first + int(rows[error.row]))
            raise InputError(f"{place}: {text!r} in column {name!r} {error.problem}.") from error
        except pa.ArrowException as error:
            raise InputError(
                f"{locate(first)}: column {name!r} holds {batch[name].type}, which does not fit. "
                "Check `--value`, `--time` and `--series-id`."
            ) from error
        return ParsedRows(values, stamps, ids)

    first = 0
    for batch in batches:
        rows = _find_placeable(batch, columns, cleaning)
        part = first, batch if len(rows) == len(batch) else batch.take(arrow_numbers(rows)), rows
        first += len(batch)
        if not len(rows):
            continue
        try:
            latest = parse(*part)
            earlier = [parse(*waiting) for waiting in held]
        except InputError as error:
            if not isinstance(error.__cause__, AmbiguousDateError):
                raise
            doubt = doubt or error
            held.append(part)
        else:
            yield from (*earlier, latest)
            held, doubt = [], None
    if doubt:
        raise doubt


def _find_placeable(batch: pa.RecordBatch, columns: ColumnRoles, cleaning: Counter[str]) -> Ints:
    """The rows that have a time and a series. Others are counted if they hold a reading."""
    known = np.ones(len(batch), np.bool_)
    for name in filter(None, (*columns.times, columns.series_id)):
        if batch[name].null_count:
            known &= flags_of(batch[name].is_valid())
    if not known.all():
        cleaning["unplaced"] += int((flags_of(batch[columns.values[0]].is_valid()) & ~known).sum())
    return np.flatnonzero(known)


def _decode_cells(cells: pa.Array) -> pa.Array:
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def _join_time_cells(batch: pa.RecordBatch, names: list[str]) -> pa.Array:
    if len(names) == 1:
        return _decode_cells(batch[names[0]])
    return join_date_and_time([_decode_cells(batch[name]).cast(pa.string()) for name in names])


def _parse_readings(cells: pa.Array) -> Floats:
    """The numbers in `cells`, with NaN for an empty one."""
    try:
        return numbers_of(cells.cast(pa.float64(), safe=False), null=np.nan)
    except pa.ArrowInvalid:
        texts = pc.replace_substring(texts_of(cells), "\N{MINUS SIGN}", "-")
    numbers = numbers_in(texts)
    spelled = flags_of(pc.match_substring_regex(texts, r"(?i)^[+-]?(nan|inf|infinity)$"))
    wrong = np.isnan(numbers) & flags_of(texts.is_valid()) & ~spelled
    if wrong.any():
        row = int(np.argmax(wrong))
        advice = "If it marks a missing reading, name it with `--missing`"
        if flags_of(pc.match_substring_regex(texts[row : row + 1], r"^[+-]?\d[\d.,' ]*\d$"))[0]:
            advice = "Name the decimal mark with `--decimal`"
        raise BadCellError(wrong, f"is not a number. {advice}")
    return numbers
