"""From the rows of one table to arrays of readings, times and series ids."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine.data.values import numbers_in, texts_of
from veilmine.errors import InputError
from veilmine.io.arrow import Floats, Ints, arrow_numbers, flags_of, numbers_of
from veilmine.io.cells import text_array
from veilmine.series.read.columns import ColumnRoles
from veilmine.series.read.timestamps import (
    AmbiguousDateError,
    BadCellError,
    SpellingError,
    Stamps,
    TimestampReader,
)


class ParsedRows(NamedTuple):
    """Parsed rows: one array for each value column; `ids` is a dictionary array."""

    values: list[Floats]
    stamps: Stamps | None
    ids: pa.Array | None


def parse_rows(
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

    def parsed(first: int, batch: pa.RecordBatch, rows: Ints) -> ParsedRows | None:
        ids = stamps = None
        try:
            if columns.times:
                name, cells = columns.times[0], _time_cells(batch, columns.times)
                stamps = times.read(cells)
            values = []
            for name in columns.values:
                values.append(_readings(cells := _decoded(batch[name]), forgiving))
            if columns.series_id is not None:
                name = columns.series_id
                ids = texts_of(_decoded(batch[name])).dictionary_encode()
        except BadCellError as error:
            if forgiving and not isinstance(error, SpellingError):
                good = np.flatnonzero(~error.bad)
                rest = batch.take(arrow_numbers(good))
                return parsed(first, rest, rows[good]) if len(good) else None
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
        rows = _placeable(batch, columns, cleaning)
        part = first, batch if len(rows) == len(batch) else batch.take(arrow_numbers(rows)), rows
        first += len(batch)
        if not len(rows):
            continue
        try:
            latest = parsed(*part)
            earlier = [parsed(*waiting) for waiting in held]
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


def _placeable(batch: pa.RecordBatch, columns: ColumnRoles, cleaning: Counter[str]) -> Ints:
    """The rows that have a time and a series. Others are counted if they hold a reading."""
    known = np.ones(len(batch), np.bool_)
    for name in filter(None, (*columns.times, columns.series_id)):
        if batch[name].null_count:
            known &= flags_of(batch[name].is_valid())
    if not known.all():
        cleaning["unplaced"] += int((flags_of(batch[columns.values[0]].is_valid()) & ~known).sum())
    return np.flatnonzero(known)


def _decoded(cells: pa.Array) -> pa.Array:
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def _time_cells(batch: pa.RecordBatch, names: list[str]) -> pa.Array:
    if len(names) == 1:
        return _decoded(batch[names[0]])
    texts = [_decoded(batch[name]).cast(pa.string()) for name in names]
    texts[0] = pc.replace_substring_regex(texts[0], r"[T ]00:00(:00(\.0+)?)?$", "")
    texts[-1] = pc.replace_substring_regex(texts[-1], r"^(\d\d?)$", r"\1:00")
    return pc.binary_join_element_wise(*texts, text_array([" "])[0])


def _readings(cells: pa.Array, forgiving: bool) -> Floats:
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
