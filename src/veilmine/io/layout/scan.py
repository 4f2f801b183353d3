"""`Scanner`: the cells of any source as they are written, before any vote."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Ints
from veilmine.errors import InputError
from veilmine.io.arrow import arrow_numbers
from veilmine.io.cells import (
    as_dictionary,
    by_row,
    clean_batch,
    clean_column,
    decoded,
    is_list,
    plain_columns,
    text_array,
)
from veilmine.io.csv.blocks import Block, filled_width, from_line, with_head
from veilmine.io.csv.records import RecordBlock
from veilmine.io.csv.rows import DelimitedTable, Header, Row, WrittenRows, cells_by_place
from veilmine.io.layout.columns import with_century
from veilmine.io.layout.header import LONGEST_TITLE, FindHeader, stated_header
from veilmine.io.layout.layout import UNNAMED, ColumnLayout
from veilmine.io.locations.paths import is_stream, source_name
from veilmine.io.names import ColumnPicker, Pick, distinct_names, find_name
from veilmine.io.options import ReadOptions
from veilmine.io.readers import frames
from veilmine.io.readers.files import TableFile, TypedFile
from veilmine.io.readers.jsonl import AS_WRITTEN, JsonFile, json_values
from veilmine.io.readers.python_rows import RowStream, columns_under, keyed_cells, with_keys
from veilmine.io.source import TableSource
from veilmine.io.times.scales import Scale

PERSON, WEIGHT, PERIOD = "`--person`", "`--row-weight`", "`--period`"
OBJECTS = pa.struct({"list": pa.list_(pa.string()), "cell": pa.string()})
"""A column of Python objects: each is a list of names, or else a single cell."""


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
    ids: Mapping[str, pa.Field] = {}
    """By role, the columns that told the baskets of order lines apart."""

    @classmethod
    def of(cls, units: Any, beside: dict[str, pa.Array] | None = None) -> "Written":
        return cls(units, np.zeros(len(units), np.int64), beside or {})


@dataclass
class PartPicker:
    """Picks the columns of one file. The folders of a Hive `partition` add those that it lacks."""

    picker: ColumnPicker
    name: str
    partition: Mapping[str, str]
    _stated: Sequence[str | None] = ()
    """For each picked column, its value if the partition states it."""

    def __call__(self, written: Iterable[object]) -> dict[str, int]:
        places = {name: at for at, name in enumerate(distinct_names(written))}
        added = {key: own for key, own in self.partition.items() if not find_name(key, [*places])}
        picked = self.picker.pick([*places, *added], self.name)
        self._stated = list(map(added.get, picked))
        # With no column of the file's, its rows could not be counted.
        own = [name for name in picked if name not in added] or list(places)[:1]
        return {name: places[name] for name in own}

    def completed(self, batch: pa.RecordBatch, missing: Sequence[str]) -> pa.RecordBatch:
        """The batch with the partition's columns in their places, and the names of the table's."""
        own, zeros = iter(batch.columns), arrow_numbers(np.zeros(len(batch), np.int32))
        columns = [
            next(own)
            if value is None
            else clean_column(pa.DictionaryArray.from_arrays(zeros, text_array([value])), missing)
            for value in self._stated
        ]
        return pa.RecordBatch.from_arrays(columns, names=self.picker.names)


class Scanner:
    """The scanner of a private run: it reads cells by public facts, and refuses no row."""

    private: ClassVar[bool] = True
    find_header: FindHeader = staticmethod(stated_header)

    def __init__(self, options: ReadOptions, picker: ColumnPicker, expected: Sequence[str]) -> None:
        """The `expected` names mark a header, and are the columns where there is none."""
        self.options, self.picker, self.expected = options, picker, expected
        self.separator: str | None = None
        self.keyed = self.doubted = self.headless = False
        self.dates = ColumnLayout("")
        """How the column of a period is read. No vote has a say, or a row could change period."""

    def table(self, source: TableSource) -> Iterator[Written]:
        """The picked columns: trimmed text or their own types, and null where a cell is missing.

        Text is string or dictionary<string>, whose entries may repeat or be unused.
        """
        for part in source.parts(private=self.private):
            for written in self.rows_in(part):
                for name in () if self.unnamed else written.units.schema.names:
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

    def rows_in(
        self, part: Any, convert: frames.Convert = frames.by_declared_type
    ) -> Iterator[Written]:
        """The rows of one part. `convert` makes an array of a column of Python objects."""
        picker, start, pick = self.picker, 0, self.pick_in(part)
        for rows in self._written_rows(part, pick, convert):
            cells, kinds = rows.where(rows.kinds != Row.SKIPPED)
            cells = pick.completed(cells, self.options.missing)
            beside = {role: self._single(cells[name], name) for role, name in picker.beside.items()}
            if PERIOD in beside:
                beside[PERIOD] = self.seconds(beside[PERIOD])
            yield Written(cells.select(picker.own), kinds, beside, part, start)
            start += len(kinds)

    def pick_in(self, part: Any) -> PartPicker:
        if not isinstance(part, TableFile):
            return PartPicker(self.picker, frames.IN_MEMORY, {})
        if part.names and not self.picker.names:
            self.picker.take(part.names, self._with_roles(part.names))
        return PartPicker(self.picker, source_name(part.path), part.partition(self.options))

    def _written_rows(
        self, part: Any, pick: PartPicker, convert: frames.Convert
    ) -> Iterator[WrittenRows]:
        if isinstance(part, RowStream):
            return self.records(part.chunks(), pick)
        if isinstance(part, TypedFile):
            return map(self.cleaned, part.read(pick))
        if isinstance(part, TableFile):
            return self._text_rows(part, pick)
        return map(self.cleaned, frames.frame_batches(part, pick, convert))

    def cleaned(self, batch: pa.RecordBatch) -> WrittenRows:
        """A batch of typed columns, as rows of data."""
        columns = plain_columns(batch)
        columns = list(map(decoded, columns)) if self.private else columns
        batch = clean_batch(
            pa.record_batch(columns, names=batch.schema.names), self.options.missing
        )
        return WrittenRows(batch, np.zeros(len(batch), np.int64))

    def seconds(self, cells: pa.Array) -> pa.Array:
        """The dates of a period's column as numbers, or NaN."""
        cells = as_dictionary(cells)
        seconds = Scale("datetime", self.dates.order).read(
            with_century(cells.dictionary, self.dates)
        )
        return arrow_numbers(by_row(cells, seconds, np.nan))

    def records(self, chunks: Iterable[list[Any]], pick: PartPicker) -> Iterator[WrittenRows]:
        """Rows that name their own cells. None is one that could not be read."""
        self.keyed, names = True, self._stated_names(pick)
        for rows in chunks:
            keyed = keyed_cells(rows, None if self.unnamed else names)
            cells, kinds = named_rows(keyed, names, self.options.missing)
            yield WrittenRows(cells, np.where([row is None for row in rows], Row.UNREAD, kinds))

    def _stated_names(self, pick: PartPicker) -> list[str]:
        """The columns of rows with no header. No name is taken from them: it could be a secret."""
        self.headless = True
        stated = self.picker.names or ([UNNAMED] if self.unnamed else self.options.columns)
        return list(pick(self._with_roles([*(stated or self.expected)], self.options.drop)))

    @property
    def unnamed(self) -> bool:
        """Whether the rows have no header, and no option names their columns."""
        named = self.options.columns or self.options.baskets or self.picker.choose
        return self.headless and (UNNAMED in self.picker.names or not (named or self.picker.names))

    def _with_roles(self, names: Sequence[str], more: Sequence[str] = ()) -> list[str]:
        others = dict.fromkeys([*self.picker.roles.values(), *more])
        return [*names, *(each for each in others if not find_name(each, names))]

    def text_of(self, file: TableFile) -> tuple[Block, Iterator[Block], ReadOptions]:
        """The top of a file's text from below `skip_rows`, all of it, and its options."""
        options = replace(self.options, separator=file.separator or self.options.separator)
        blocks = from_line(file.blocks(options, private=self.private), 1 + (options.skip_rows or 0))
        lines = 1 if options.header is False or options.baskets else 2
        return *with_head(blocks, LONGEST_TITLE if self.private else lines), options

    def _text_rows(self, file: TableFile, pick: PartPicker) -> Iterator[WrittenRows]:
        head, blocks, options = self.text_of(file)
        # Standard input has no extension to tell JSON Lines by.
        braced = head.data.startswith(b'{"') and not file.separator and options.header is not False
        header = None if braced or isinstance(file, JsonFile) else self.header(head, options, pick)
        if header is None:
            rows = json_values(file, blocks, AS_WRITTEN, dict, private=self.private)
            return self.records(rows, pick)
        self.separator = header.separator
        self.headless |= self.private and not header.text
        blocks, sheet = from_line(blocks, header.first_line), file.separator is not None
        if self.unnamed and not header.text:
            names = self._stated_names(pick)
            lists = cells_by_place(blocks, header.separator, pick.name, damageable=not sheet)
            return (named_rows(with_keys(each), names, options.missing) for each in lists)
        trimmed = bool(options.baskets and not options.item) or (sheet and self.private)
        table = DelimitedTable(header, options, pick.name, self.private, trimmed, not sheet)
        return self.delimited(table, blocks, pick, slow=is_stream(file.path))

    def header(self, head: Block, options: ReadOptions, pick: PartPicker) -> Header | None:
        named = options.header_names
        marking = self.expected if named is None or options.header is False else named
        marking = [name for name in marking if not find_name(name, list(pick.partition))]
        header = self.find_header(head, marking, options, pick.name)
        vouched = options.skip_rows is not None or (self.private and marking)
        self.doubted = bool(header and header.text and not vouched)
        return header

    def delimited(
        self, table: DelimitedTable, blocks: Iterator[Block], pick: Pick, *, slow: bool
    ) -> Iterator[WrittenRows]:
        """The picked columns of the text below a header."""
        names = table.header.names
        places = pick(names[: filled_width(names) or None])
        return table.rows(blocks, list(places.values()), slow=slow)

    def basket_lines(self, records: RecordBlock, head: Block, name: str) -> pa.Array:
        """The lines that may be baskets."""
        return records.texts

    def check_order_lines(self, owners: Ints, ids: pa.Array, lines: dict[str, pa.Array]) -> None:
        """Check the ids of order lines. In a private run only votes may, so this does nothing."""


def named_rows(keyed: pa.ListArray, names: Sequence[str], missing: Sequence[str]) -> WrittenRows:
    """Some columns of `keyed_cells`, all of which are `UNNAMED`. A row that lacks one is ragged."""
    cells, lacking = columns_under(keyed, [name for name in names if name != UNNAMED])
    columns = iter(clean_batch(cells, missing).columns)
    cells = pa.record_batch([keyed if n == UNNAMED else next(columns) for n in names], names=names)
    return WrittenRows(cells, Row.RAGGED * (lacking > 0))
