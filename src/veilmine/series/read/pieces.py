"""Parsing a table's rows into pieces of series: readings, times and ids, in row order."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime import progress
from veilmine.data.values import numbers_in, texts_of
from veilmine.errors import InputError
from veilmine.io.arrow import Floats, Ints, arrow_numbers, flags_of, numbers_of
from veilmine.io.cells import text_array
from veilmine.io.inference.tables import read_table
from veilmine.io.names import name_key
from veilmine.series.read.columns import ColumnRoles, choose_columns
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.read.timestamps import (
    AmbiguousDateError,
    BadCellError,
    SpellingError,
    Stamps,
    TimestampReader,
    check_zone,
)

_GROUPED_ROWS = 2**20


class Table(NamedTuple):
    """A table to read series from. `name` names a lone series; `locate` places a row."""

    data: Any
    name: str
    title: str = "the table"
    locate: Callable[[int], str] = "Row {}".format


class Piece(NamedTuple):
    """Some rows of one series, and the columns that they came from, if from a table."""

    series: str
    values: Floats
    stamps: Stamps | None = None
    clock: bool = False
    columns: ColumnRoles | None = None


class ParsedRows(NamedTuple):
    """Parsed rows: one array for each value column; `ids` is a dictionary array."""

    values: list[Floats]
    stamps: Stamps | None
    ids: pa.Array | None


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
    dates = any("date" in name_key(name) for name in columns.times)
    times = TimestampReader(options, by_clock=by_clock, named_dates=dates)
    parsed = _parse_rows(
        chain([first], batches), columns, times, table.locate, cleaning, forgiving=options.forgiving
    )
    labelled = (
        _regroup_by_id(parsed) if columns.series_id else ((table.name, rows) for rows in parsed)
    )
    with progress.task(f"Reading {table.name}") as advance:
        for label, rows in labelled:
            for column, values in zip(columns.values, rows.values, strict=True):
                name = f"{label}: {column}" if len(columns.values) > 1 else label
                yield Piece(name, values, rows.stamps, times.clock, columns)
            advance(len(rows.values[0]))


def _regroup_by_id(parsed: Iterable[ParsedRows]) -> Iterator[tuple[str, ParsedRows]]:
    """Regroup many batches at a time, so that interleaved series still come in long pieces."""
    known: dict[str, int] = {}
    held: list[ParsedRows] = []
    ids: list[Ints] = []
    for rows in chain(parsed, [None]):
        if rows is not None and rows.ids is not None:
            codes = [known.setdefault(text, len(known)) for text in rows.ids.dictionary.to_pylist()]
            ids.append(np.array(codes)[numbers_of(rows.ids.indices)])
            held.append(rows)
        if held and (rows is None or sum(map(len, ids)) >= _GROUPED_ROWS):
            yield from _split_by_id(held, np.concatenate(ids), list(known))
            held, ids = [], []


def _split_by_id(
    held: list[ParsedRows], ids: Ints, names: list[str]
) -> Iterator[tuple[str, ParsedRows]]:
    values = np.concatenate([rows.values for rows in held], axis=1)
    stamps = [rows.stamps for rows in held if rows.stamps is not None]
    wall = np.concatenate([each.wall for each in stamps]) if stamps else None
    zoned = [each.offsets for each in stamps if each.offsets is not None]
    offsets = np.concatenate(zoned) if zoned else None
    order = np.argsort(ids, kind="stable")
    for group in np.split(order, np.flatnonzero(np.diff(ids[order])) + 1):
        ahead = None if offsets is None else offsets[group]
        times = None if wall is None else Stamps(wall[group], ahead)
        yield names[ids[group[0]]], ParsedRows(list(values[:, group]), times, None)


def _parse_rows(
    batches: Iterable[pa.RecordBatch],
    columns: ColumnRoles,
    times: TimestampReader,
    locate: Callable[[int], str],
    cleaning: Counter[str],
    *,
    forgiving: bool,
) -> Iterator[ParsedRows]:
    """Parse the batches, holding them back for as long as day and month are in doubt."""
    held: list[tuple[int, pa.RecordBatch, Ints]] = []
    doubt: InputError | None = None

    def parse(first: int, batch: pa.RecordBatch, rows: Ints) -> ParsedRows | None:
        ids = stamps = None
        try:
            if columns.times:
                name, cells = columns.times[0], _join_time_cells(batch, columns.times)
                stamps = times.read(cells)
            values = []
            for name in columns.values:
                values.append(_parse_readings(cells := _decode_cells(batch[name]), forgiving))
            if columns.series_id is not None:
                name = columns.series_id
                ids = texts_of(_decode_cells(batch[name])).dictionary_encode()
        except BadCellError as error:
            if forgiving and not isinstance(error, SpellingError):
                good = np.flatnonzero(~error.bad)
                rest = batch.take(arrow_numbers(good))
                return parse(first, rest, rows[good]) if len(good) else None
            text = str(cells[error.row : error.row + 1].cast(pa.string())[0])[:60]
            place = locate(first + int(rows[error.row]))
            raise InputError(f"{place}: {text!r} in column {name!r} {error.problem}.") from error
        except pa.ArrowException as error:
            raise InputError(
                f"{locate(first)}: column {name!r} holds {batch[name].type}, which does not fit. "
                "Check --value, --time and --series-id."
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
            yield from filter(None, (*earlier, latest))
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
    texts = [_decode_cells(batch[name]).cast(pa.string()) for name in names]
    texts[0] = pc.replace_substring_regex(texts[0], r"[T ]00:00(:00(\.0+)?)?$", "")
    texts[-1] = pc.replace_substring_regex(texts[-1], r"^(\d\d?)$", r"\1:00")
    return pc.binary_join_element_wise(*texts, text_array([" "])[0])


def _parse_readings(cells: pa.Array, forgiving: bool) -> Floats:
    """The numbers in `cells`, with NaN for an empty one."""
    try:
        return numbers_of(cells.cast(pa.float64(), safe=False), null=np.nan)
    except pa.ArrowInvalid:
        texts = pc.replace_substring(texts_of(cells), "\N{MINUS SIGN}", "-")
    numbers = numbers_in(texts)
    spelled = flags_of(pc.match_substring_regex(texts, r"(?i)^[+-]?(nan|inf|infinity)$"))
    wrong = np.isnan(numbers) & flags_of(texts.is_valid()) & ~spelled
    if wrong.any() and not forgiving:
        row = int(np.argmax(wrong))
        advice = "If it marks a missing reading, name it with --missing"
        if flags_of(pc.match_substring_regex(texts[row : row + 1], r"^[+-]?\d[\d.,' ]*\d$"))[0]:
            advice = "Name the decimal mark with --decimal"
        raise BadCellError(wrong, f"is not a number. {advice}")
    return numbers
