"""Series in delimited text and workbooks: finding the header, or reading rows that have none."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine.errors import InputError, warn
from veilmine.io.arrow import arrow_numbers
from veilmine.io.cells import STRAY, clean_column, text_array
from veilmine.io.fixed import records as grammar
from veilmine.io.fixed.header import Header, find_header
from veilmine.io.fixed.tables import Expected, read_rows
from veilmine.io.locations.formats import format_of
from veilmine.io.locations.paths import source_name
from veilmine.io.names import chosen_names, find_name
from veilmine.io.numbers import is_number
from veilmine.io.readers.files import TableFile
from veilmine.io.readers.hive import PartitionPicker
from veilmine.series.fixed.columns import Cells, columns_by_header, flagged_names, text_schema
from veilmine.series.fixed.numbers import Marks, read_numbers
from veilmine.series.read.columns import NO_READING, ColumnRoles, is_time_name
from veilmine.series.read.series_options import SeriesOptions

_PLACE = re.compile(r"[cC]([1-9]\d{0,3})")
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}([ T]\d.*)?")
_REMARKS = re.compile(r'(?:(?:# .*|```.*|"?sep=.?"?| *)\n)*')
_LONGEST_TITLE = 30
_LEAST_UNIX_TIME = 1e8


def text_cells(
    file: TableFile, head: str, blocks: Iterator[str], options: SeriesOptions, *, by_clock: bool
) -> Cells:
    """The cells of a file's text, whose `blocks` begin with `head`."""
    name, reading = source_name(file.path), options.reading
    separator = file.separator or reading.separator
    header = _header(head, blocks, options, separator, by_clock=by_clock)
    if header is None:
        return _without_header(file, head, blocks, options, by_clock=by_clock)
    partition = file.partition(reading)
    stated = [each for each in partition if find_name(each, header.names) is None]
    names = chosen_names([*header.names, *stated], reading)
    roles = columns_by_header(text_schema(names), options, name, by_clock=by_clock)
    if len(header.names) == 1 and " " in names[0] and not options.value:
        warn(f"Took the first line of {name} to name its one column. Past a title, `--skip-rows`.")
    own = PartitionPicker(Expected(roles.used, None), partition)
    places = [header.names.index(each) for each in own.pick(header.names, name)]
    rows = read_rows(header.rows, header.separator, places, len(header.names), reading)
    batches = (own.completed(batch, reading.missing) for batch in rows)
    return Cells(roles, _cleaned(batches, options), _marks(file, header.separator, options))


def _header(
    head: str, blocks: Iterator[str], options: SeriesOptions, mark: str | None, *, by_clock: bool
) -> Header | None:
    """The line with the names that flags give, or else the first line, if that is not data."""
    if options.reading.header is False:
        return None
    if (named := options.reading.header_names) is None:
        named = [name for name in flagged_names(options) if not _PLACE.fullmatch(name)]
    if named and (header := find_header(head, blocks, named, mark)):
        return header
    if (first := find_header(head, blocks, (), mark)) is None:
        return None
    if not (named or options.reading.header) and _is_data(first.names, options):
        return None
    # A title can be told from a header only if the table must have several columns.
    for title in range(_LONGEST_TITLE if by_clock else 0):
        rest = "".join(grammar.below([head], title))
        header = find_header(rest, grammar.below(blocks, title), (), mark)
        if header is None or _is_data(header.names, options):
            break
        if any(not _PLACE.fullmatch(name) for name in header.names[1:]):
            return header
    return first


def _is_data(cells: list[str], options: SeriesOptions) -> bool:
    if cells[0] in options.reading.missing or (len(cells) == 1 and NO_READING.fullmatch(cells[0])):
        return True
    if any(is_time_name(cell) and len(cell) > 2 for cell in cells):  # Meters may be numbered.
        return False
    return any(is_number(cell) or _DATE.fullmatch(cell) for cell in cells)


def _without_header(
    file: TableFile, head: str, blocks: Iterator[str], options: SeriesOptions, *, by_clock: bool
) -> Cells:
    """Columns by their places. No row's width is taken for that of the table."""
    name, reading = source_name(file.path), options.reading
    separator = file.separator or reading.separator
    if separator is None and format_of(file.path) == "tsv":
        separator = "\t"
    elif separator is None and reading.decimal == ",":
        separator = ";"
    marks = _marks(file, separator, options)
    if reading.header is None and (remarks := _REMARKS.match(head)):
        blocks = grammar.below(blocks, remarks[0].count("\n"))
    if (options.wide and not options.value) or (
        options.resample and not (by_clock or options.time)
    ):
        raise InputError(
            f"{name} has no header. Name its columns, as in `--time` c1 `--value` c2,c3."
        )
    flagged = [*flagged_names(options), *reading.columns, *reading.drop]
    if not flagged and not by_clock:
        lines = (_bare_readings(text, separator, marks, options) for text in blocks)
        return Cells(ColumnRoles(["c1"], [], None, []), ([each] for each in lines), marks)
    if not all(map(_PLACE.fullmatch, flagged)):
        if not head.strip(STRAY):
            return Cells(ColumnRoles([], [], None, []), (), marks)
        raise InputError(f"{name} has no header, so its columns are called c1, c2, ...")
    least = 1 + by_clock + (options.series_id is not None)
    width = max([least + bool(options.time and not by_clock), *(int(n[1:]) for n in flagged)])
    names = chosen_names([f"c{place + 1}" for place in range(width)], reading)
    roles = columns_by_header(text_schema(names), options, name, by_clock=by_clock)
    if not flagged:
        warn(f"{name} has no header, so column 1 is taken as times and column 2 as readings.")
    batches = read_rows(blocks, separator, [int(n[1:]) - 1 for n in roles.used], width, reading)
    return Cells(roles, _cleaned(batches, options), marks)


def _bare_readings(
    text: str, separator: str | None, marks: Marks, options: SeriesOptions
) -> pa.Array:
    """A reading for each line: its only cell, or the second of two if the first is a time."""
    lines = pc.split_pattern(text_array([text[:-1]]), "\n").values
    if options.reading.skip_empty_rows:
        lines = lines.filter(pc.match_substring_regex(lines, r"[^\s,;|]"))
    lines = pc.ascii_rtrim(pc.utf8_trim(lines, STRAY), separator or grammar.SEPARATORS)
    cells = grammar.split(lines, separator or "\n")
    if separator is None:
        cells = grammar.split_by_best(lines, cells, grammar.lengths_of, np.zeros(len(lines), bool))
    first, second = (
        read_numbers(clean_column(grammar.column_at(cells, at), options.reading.missing), marks)
        for at in (0, 1)
    )
    widths = grammar.lengths_of(cells)
    after_time = (widths == 2) & ~(first < _LEAST_UNIX_TIME)
    return arrow_numbers(np.where(widths == 1, first, np.where(after_time, second, np.nan)))


def _marks(file: TableFile, separator: str | None, options: SeriesOptions) -> Marks:
    if file.separator or options.reading.decimal is None:  # A workbook's numbers have a point.
        return Marks(options.reading.decimal or ("." if separator == "," else ","))
    return Marks(options.reading.decimal, named=True)


def _cleaned(batches: Iterable[pa.RecordBatch], options: SeriesOptions) -> Iterator[list[pa.Array]]:
    for batch in batches:
        yield [clean_column(column, options.reading.missing) for column in batch.columns]
