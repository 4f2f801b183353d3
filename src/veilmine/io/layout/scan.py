"""`Scanner`: the cells of any source as they are written, before any vote."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Ints
from veilmine.errors import InputError
from veilmine.io.arrow import arrow_numbers
from veilmine.io.cells import as_dictionary, by_row, clean_batch, clean_column, is_list
from veilmine.io.csv.blocks import Block, filled_width, from_line, with_head
from veilmine.io.csv.records import Records
from veilmine.io.csv.rows import DelimitedTable, Header, Row, WrittenRows
from veilmine.io.layout import parts
from veilmine.io.layout.columns import with_century
from veilmine.io.layout.header import LONGEST_TITLE, public_header
from veilmine.io.layout.layout import ColumnLayout
from veilmine.io.locations.formats import format_of
from veilmine.io.locations.paths import is_stream, source_name
from veilmine.io.names import ColumnPicker, distinct_names, find_name, listing
from veilmine.io.options import ReadOptions
from veilmine.io.readers import frames
from veilmine.io.readers.files import TableFile, TypedFile
from veilmine.io.readers.hive import PartitionPicker
from veilmine.io.readers.jsonl import AS_WRITTEN, JsonFile, json_values
from veilmine.io.source import RowStream, TableSource
from veilmine.io.times.scales import Scale

PERSON, WEIGHT, PERIOD = "`--person`", "`--row-weight`", "`--period`"
OBJECTS = pa.struct({"list": pa.list_(pa.string()), "cell": pa.string()})
"""A column of Python objects: each is a list of names, or else a single cell."""
_PLACE = re.compile(r"[cC]([1-9][0-9]{0,5})")


class Written(NamedTuple):
    """Units as they are written: a table's cells, `BasketCells`, `Lines` or finished baskets."""

    units: Any
    kinds: Ints
    """Each unit's `Row`."""
    beside: dict[str, pa.Array]
    """The cells of the columns that say whose a unit is, what it weighs and when it was."""
    part: Any = None
    start: int = 0
    """The rows of the part that came before."""

    @classmethod
    def of(cls, units: Any, beside: dict[str, pa.Array] | None = None) -> "Written":
        return cls(units, np.zeros(len(units), np.int64), beside or {})


class Scanner:
    """Reads by public facts, and takes any row. `ExactScanner` looks at rows, and refuses some."""

    private: ClassVar[bool] = True

    def __init__(self, source: TableSource, picker: ColumnPicker, expected: Sequence[str]) -> None:
        """The `expected` names mark a header, and are the columns where there is none."""
        self.source, self.options, self.picker = source, source.options, picker
        self.expected = expected
        self.separator: str | None = None
        self.keyed = self.doubted = self.headless = False
        self.ids: dict[str, pa.Field] = {}
        """By role, the columns that tell the baskets of order lines apart."""
        self.dates = ColumnLayout("")
        """How the column of a period is read. No vote has a say, or a row could change period."""

    def table(self) -> Iterator[Written]:
        """The picked columns: trimmed text or their own types, and null where a cell is missing.

        Text is string or dictionary<string>, whose entries may repeat or be unused.
        """
        for part in self.parts_of(self._is_table):
            for written in self.rows_in(part):
                for name in written.units.schema.names:
                    self._single(written.units[name], name, ", or read it with `--baskets`")
                yield written

    def _single(self, cells: pa.Array, name: str, hint: str = "") -> pa.Array:
        """The cells, unless their type is one of lists or objects."""
        if cells.type == OBJECTS:
            return clean_column(cells.field("cell"), self.options.missing)
        if pa.types.is_nested(cells.type):
            raise InputError(
                f"Column {name!r} holds lists or objects, not single values. Leave it out with "
                f"`--drop`{hint * is_list(cells.type)}."
            )
        return cells

    def parts_of(self, is_batch: Any) -> Iterator[Any]:
        return parts.parts_of(self.source, is_batch)

    def _is_table(self, element: Any) -> bool:
        if not isinstance(element, Mapping):
            return parts.is_list_of_rows(element)
        names = tuple(self.picker.names or self.options.columns or self.expected)
        whole = parts.is_dict_of_columns(element)
        return whole and None not in parts.places_of(tuple(element), names)

    def rows_in(self, part: Any, convert: frames.Convert = parts.column_of) -> Iterator[Written]:
        """The rows of one part. `convert` makes an array of a column of Python objects."""
        picker, start = self.picker, 0
        if isinstance(part, TableFile):
            found = self._file_rows(part)
        elif isinstance(part, RowStream):
            found = self.records(frames.in_chunks(part.rows), picker, frames.IN_MEMORY)
        else:
            found = map(as_rows, map(self.clean, frames.frame_batches(part, picker, convert)))
        for rows in found:
            cells, kinds = rows.where(rows.kinds != Row.SKIPPED)
            cells = cells.rename_columns(picker.names)
            beside = {role: self._single(cells[name], name) for role, name in picker.beside.items()}
            if PERIOD in beside:
                beside[PERIOD] = self.seconds(beside[PERIOD])
            yield Written(cells.select(picker.own), kinds, beside, part, start)
            start += len(kinds)

    def seconds(self, cells: pa.Array) -> pa.Array:
        """The dates of a period's column as numbers, or NaN."""
        cells = as_dictionary(cells)
        seconds = Scale("datetime", self.dates.order).read(
            with_century(cells.dictionary, self.dates)
        )
        return arrow_numbers(by_row(cells, seconds, np.nan))

    def _file_rows(self, file: TableFile) -> Iterator[WrittenRows]:
        picker, partition = self.picker, file.partition(self.options)
        picker.fix(file.names)
        own = PartitionPicker(picker, partition) if partition else None
        if isinstance(file, TypedFile):
            found: Iterator[WrittenRows] = map(as_rows, file.read(own or picker, self.clean))
        else:
            found = self._text_rows(file, own or picker)
        for cells, kinds in found:
            yield WrittenRows(own.completed(cells, self.options.missing) if own else cells, kinds)

    def clean(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        columns = list(map(parts.decoded, batch.columns))
        return clean_batch(pa.record_batch(columns, names=batch.schema.names), self.options.missing)

    def records(
        self, chunks: Iterable[list[Any]], picker: ColumnPicker, name: str
    ) -> Iterator[WrittenRows]:
        """Rows that name their own cells. No name is taken from them: it could be a secret."""
        self.keyed, names = True, picker.pick(self.stated_names(name), name)
        for chunk in chunks:
            cells, kinds = parts.rows_of(chunk, names, [*names, *self.expected])
            yield WrittenRows(self.clean(cells), kinds)

    def stated_names(self, name: str) -> list[str]:
        """The columns of rows that have no header."""
        options, roles = self.options, list(self.picker.roles.values())
        names = list(self.picker.names or options.columns or self.expected)
        self.headless = True
        if not options.item and all(find_name(each, roles) for each in names):
            example = "c1,c2,c3" if options.header is False else "age,ward"
            raise InputError(
                f"With `--epsilon`, no name is taken from the rows, and {name} has no header. "
                f"Name the columns to read, as in `--columns {example}`, or give a `--schema`. "
                "If each row is a basket, add `--baskets`."
            )
        others = () if self.picker.names else (*roles, *options.drop)
        return [*names, *dict.fromkeys(each for each in others if not find_name(each, names))]

    def text_of(self, file: TableFile) -> tuple[Block, Iterator[Block], ReadOptions]:
        """The top of a file's text from below `skip_rows`, all of it, and its options."""
        options = replace(self.options, separator=file.separator or self.options.separator)
        blocks = from_line(file.blocks(options, private=self.private), 1 + (options.skip_rows or 0))
        lines = 1 if options.header is False or options.baskets else 2
        return *with_head(blocks, LONGEST_TITLE if self.private else lines), options

    def _text_rows(self, file: TableFile, picker: ColumnPicker) -> Iterator[WrittenRows]:
        name, (head, blocks, options) = source_name(file.path), self.text_of(file)
        # Standard input has no extension to tell JSON Lines by.
        braced = head.data.startswith(b'{"') and not file.separator and options.header is not False
        if braced or isinstance(file, JsonFile):
            chunks = json_values(file, blocks, AS_WRITTEN, dict, private=self.private)
            return self.records(chunks, picker, name)
        if (header := self.header(file, head, options)) is None:
            return self.records(json_values(file, blocks, AS_WRITTEN, dict), picker, name)
        self.separator = header.separator
        sheet = file.separator is not None
        trimmed = bool(options.baskets and not options.item) or (sheet and self.private)
        table = DelimitedTable(header, options, name, self.private, trimmed, not sheet)
        blocks = from_line(blocks, header.first_line)
        return self.delimited(table, blocks, picker, slow=is_stream(file.path))

    def header(self, file: TableFile, head: Block, options: ReadOptions) -> Header | None:
        """The header by public facts; None for empty text, or JSON Lines below a damaged line."""
        name, named = source_name(file.path), options.header_names
        stated = list(file.partition(options))
        marking = [
            n for n in (self.expected if named is None else named) if not find_name(n, stated)
        ]
        by_place = bool(self.expected) and all(map(_PLACE.fullmatch, self.expected))
        if options.header is not False and not (options.header is None and by_place):
            try:
                if header := public_header(head, marking, options, name):
                    self.doubted = not marking and options.skip_rows is None
                    return header
            except InputError:
                if head.data.strip() and b'\n{"' not in head.data:
                    raise
                return None
        if not all(map(_PLACE.fullmatch, names := self.stated_names(name))):
            raise InputError(
                f"With `--no-header` the columns are c1, c2, ..., not {listing(names)}."
            )
        separator = options.separator or ("\t" if format_of(file.path) == "tsv" else None)
        return Header([""] * max(int(each[1:]) for each in names), separator, head.line)

    def delimited(
        self, table: DelimitedTable, blocks: Iterator[Block], picker: ColumnPicker, *, slow: bool
    ) -> Iterator[WrittenRows]:
        """The picked columns of the text below a header."""
        written = table.header.names
        if table.header.text:
            names = distinct_names(written)[: filled_width(written)]
            places = dict(zip(names, range(len(names)), strict=True))
        else:
            places = {name: int(name[1:]) - 1 for name in self.stated_names(table.name)}
        wanted = [places[name] for name in picker.pick(list(places), table.name)]
        return table.rows(blocks, wanted, slow=slow)

    def basket_lines(self, records: Records, head: Block, name: str) -> pa.Array:
        """The lines that may be baskets."""
        return records.texts

    def check_order_lines(self, owners: Ints, ids: pa.Array, lines: dict[str, pa.Array]) -> None:
        """Check the ids of order lines. In a private run only votes may, so this does nothing."""


def as_rows(batch: pa.RecordBatch) -> WrittenRows:
    return WrittenRows(batch, np.zeros(len(batch), np.int64))
