"""Scanned rows in memory: a `Reader` over them, and their split into parts by person."""

import zlib
from collections.abc import Iterator, Sequence
from copy import copy
from itertools import groupby
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Ints
from veilmine.io.arrow import arrow_numbers
from veilmine.io.cells import as_dictionary, by_row
from veilmine.io.layout.basket_cells import BasketCells
from veilmine.io.layout.layout import UNNAMED
from veilmine.io.layout.order_lines import scan_order_lines
from veilmine.io.layout.reader import Reader
from veilmine.io.layout.scan import PERSON, Written, named_rows
from veilmine.io.names import find_name, match_name
from veilmine.io.readers.objects import id_texts
from veilmine.io.source import TableSource

BUCKETS = 1 << 12
_IDS_AT_ONCE = 1 << 15


class HeldReader(Reader):
    """A reader with the layout that another has declared, and some of its units in memory."""

    _rows: Sequence[Written] = ()

    def __init__(self, declared: Reader) -> None:
        vars(self).update(vars(declared), source=TableSource((), declared.options), lines=())
        self.code_book = {} if self.layout.baskets else declared.source.code_book()
        """The labels that the files declare, which no row has a say in."""

    def holding(self, rows: Sequence[Written]) -> Self:
        """Return a reader of these `Reader.lines`, which must have whole units."""
        held = copy(self)
        held._rows = list(scan_order_lines(held.scanner, rows)) if self.options.item else rows
        return held

    def narrowed(self, columns: Sequence[str]) -> Self:
        """Return a reader of a table's `columns` alone, if any are named."""
        if self.layout.baskets or not columns:
            return self
        names, held = self.layout.names, copy(self)
        if self.layout.unnamed:
            kept = [self._column(name) for name in columns]
            held._rows = [self._named(each, columns) for each in self._rows]
        else:
            kept = [self.layout.columns[names.index(match_name(name, names))] for name in columns]
        held.layout = msgspec.structs.replace(self.layout, columns=tuple(kept))
        return held

    def _named(self, rows: Written, names: Sequence[str]) -> Written:
        cells, kinds = named_rows(rows.units[UNNAMED], names, self.options.missing)
        if self.layout.keyed:  # A key that was found is not misspelled, however few rows have it.
            stated = [name for name in names if find_name(name, [e.name for e in self._stated])]
            kinds = named_rows(rows.units[UNNAMED], stated, ()).kinds
        return rows._replace(units=cells, kinds=np.maximum(rows.kinds, kinds))

    def scan(self) -> Iterator[Written]:
        return iter(self._rows)


def held_reader(reader: Reader) -> HeldReader:
    """Return a reader that has all the units in memory, for several passes."""
    if isinstance(reader, HeldReader):
        return reader
    return HeldReader(reader).holding(list(reader.lines))


class Dealt(NamedTuple):
    """Rows in the order of their owners' buckets, and where each bucket `starts`."""

    rows: Written
    starts: Ints

    @classmethod
    def of(cls, written: Written) -> Self:
        """Return the rows sorted, but with those of one owner in the order that they had."""
        buckets = np.zeros(len(written.kinds), np.int64)
        for ids in owners_of(written):
            starts = range(0, len(ids), _IDS_AT_ONCE)
            hashes = np.concatenate([_hashes(ids[at : at + _IDS_AT_ONCE]) for at in starts])
            # Rows that are nobody's may be many, and need not be together.
            buckets += np.where(hashes < 0, np.arange(len(hashes)), hashes)
        buckets = (buckets % BUCKETS).astype(np.int16)
        order = np.argsort(buckets, kind="stable")
        return cls(_taken(written, order), np.searchsorted(buckets[order], np.arange(BUCKETS + 1)))

    def share(self, part: int, parts: int) -> Written:
        """Return the rows of one of so many parts, with no reference to the others'."""
        start, stop = (self.starts[each * BUCKETS // parts] for each in (part, part + 1))
        return _taken(self.rows, np.arange(start, stop), compact=True)


def _hashes(ids: pa.Array) -> Ints:
    """Return a number for each id that is the same in every process, or -1 where there is none."""
    cells = as_dictionary(_compacted(ids))
    texts = id_texts(cells.dictionary).cast(pa.binary()).to_pylist()
    return by_row(cells, np.array([zlib.crc32(each or b"") for each in texts], np.int64), -1)


def owners_of(written: Written) -> list[pa.Array]:
    """Return the columns that say which rows are one unit; none if each is a unit by itself."""
    role = PERSON if PERSON in written.beside else "`--basket-id`"
    return [cells for name, cells in written.beside.items() if name.startswith(role)]


def joined(pieces: Sequence[Written]) -> list[Written]:
    """Return the same rows in few batches. Only tables with equal types can be joined."""

    def types(piece: Written) -> Any:
        is_table = isinstance(piece.units, pa.RecordBatch)
        return (
            [piece.units.schema, *(c.type for c in piece.beside.values())]
            if is_table
            else id(piece)
        )

    batches = []
    for _, alike in groupby((each for each in pieces if len(each.kinds)), types):
        first, *rest = run = list(alike)
        if rest:
            tables = pa.Table.from_batches([each.units for each in run])
            columns = [column.combine_chunks() for column in tables.columns]
            units = pa.record_batch(columns, schema=tables.schema) if columns else first.units
            beside = {
                role: pa.chunked_array([each.beside[role] for each in run]).combine_chunks()
                for role in first.beside
            }
            first = Written(units, np.concatenate([each.kinds for each in run]), beside)
        batches.append(first)
    return batches


def _taken(written: Written, rows: Ints, *, compact: bool = False) -> Written:
    places, units = arrow_numbers(rows), written.units

    def take(cells: pa.Array) -> pa.Array:
        return _compacted(cells.take(places)) if compact else cells.take(places)

    if isinstance(units, BasketCells):
        units = units.take(rows)
    elif isinstance(units, pa.RecordBatch):
        units = pa.record_batch(list(map(take, units.columns)), names=units.schema.names)
    else:
        units = take(units)
    return Written(units, written.kinds[rows], {k: take(v) for k, v in written.beside.items()})


def _compacted(cells: pa.Array) -> pa.Array:
    """Return the cells with a small dictionary of their own, which keeps no spilled file mapped."""
    if not pa.types.is_dictionary(cells.type):
        return cells
    if len(cells.dictionary) <= len(cells) // 4:
        return pa.DictionaryArray.from_arrays(cells.indices, pa.concat_arrays([cells.dictionary]))
    used = cells.indices.dictionary_encode()
    return pa.DictionaryArray.from_arrays(used.indices, cells.dictionary.take(used.dictionary))
