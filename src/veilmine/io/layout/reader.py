"""`Reader`: a source with its declared layout, its votes, and its rows by a finished layout."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC
from itertools import chain, islice
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine._runtime.threads import parallel_map
from veilmine.checks import as_texts
from veilmine.errors import InputError
from veilmine.guarantee.provenance import Period
from veilmine.io.arrow import numbers_of
from veilmine.io.cells import chosen, text_array
from veilmine.io.csv.rows import Row
from veilmine.io.layout.basket_cells import BasketCells
from veilmine.io.layout.basket_lines import Lines
from veilmine.io.layout.basket_scan import scan_baskets
from veilmine.io.layout.columns import answers, declared_layout, numbers_written, plain, stored_kind
from veilmine.io.layout.header import FindHeader
from veilmine.io.layout.layout import ANSWERS, ColumnLayout, Layout
from veilmine.io.layout.order_lines import scan_order_lines
from veilmine.io.layout.scan import PERIOD, PERSON, WEIGHT, Scanner, Written
from veilmine.io.names import GROUP, ColumnPicker, find_name, name_key
from veilmine.io.options import ReadOptions
from veilmine.io.readers.objects import id_texts
from veilmine.io.source import TableSource


class Batch(NamedTuple):
    """A table's rows, or baskets as lists of distinct names, and what stands beside them."""

    rows: Any
    persons: pa.Array | None = None
    """Ids as text; null where a row is nobody's."""
    weights: Floats | None = None
    """NaN where a cell is no number."""
    weighted_by: str = ""
    ids: Sequence[tuple[pa.Field, pa.Array]] = ()
    """For order lines, each column of the baskets' ids, and those as text."""


class Reader:
    """Reads a table or baskets, once. Making one declares its `layout` from public facts.

    To take the votes and then read, use a `HeldReader`.
    """

    scanner_type = Scanner

    def __init__(
        self,
        source: TableSource,
        *,
        baskets: bool = False,
        person: str | None = None,
        stated: Sequence[ColumnLayout] = (),
        items: Sequence[str] | None = None,
        expected: Sequence[str] | None = None,
        choose: Callable[[Sequence[str]], Sequence[str]] | None = None,
        find_header: FindHeader | None = None,
        most_columns: int | None = None,
    ) -> None:
        """A schema gives the `stated` columns and the public `items`.

        `find_header` knows the header by the `expected` names, and `choose` may pick from it.
        """
        options = replace(source.options, baskets=baskets)
        self.source, self.options = replace(source, options=options), options
        self._stated, self._items = stated, text_array(items or ())
        roles = _roles(options, person)
        picker = ColumnPicker(options, roles, choose, None if baskets else most_columns)
        if expected is None:
            named = () if baskets else [column.name for column in stated]
            expected = [*(options.columns or named), *roles.values(), *options.drop]
            expected = list({name_key(name): name for name in reversed(expected)}.values())[::-1]
        self.scanner = self.scanner_type(options, picker, expected)
        self.scanner.find_header = find_header or self.scanner.find_header
        if options.period:
            self.scanner.dates = self._column(roles[PERIOD])
        by_row = baskets and not options.item
        scanner, source = self.scanner, self.source
        rest = scan_baskets(scanner, source, self._items) if by_row else scanner.table(source)
        first = list(islice(rest, 1))
        self.lines: Iterator[Written] = chain(first, rest)
        """In place of `scan`: the one pass over the rows, with order lines not yet joined."""
        cells = first[0].units if first and not baskets else None
        self.layout = self._declare(cells, baskets=baskets, listed=items is not None)

    def _column(self, name: str, cells: pa.Array | None = None) -> ColumnLayout:
        found = find_name(name, [column.name for column in self._stated])
        column = next((each for each in self._stated if each.name == found), ColumnLayout(name))
        stored = None if cells is None else stored_kind(cells.type)
        column = msgspec.structs.replace(column, name=name, stored=stored)
        return declared_layout(column, self.options)

    def _declare(self, first: pa.RecordBatch | None, *, baskets: bool, listed: bool) -> Layout:
        scanner, options, picker = self.scanner, self.options, self.scanner.picker
        if not baskets and not picker.names and scanner.private:
            list(scanner.records([], scanner.pick_in(None)))  # No rows are no header either.
        weight = picker.beside.get(WEIGHT, options.row_weight)
        names = () if baskets else picker.own
        return Layout(
            tuple(self._column(name, None if first is None else first[name]) for name in names),
            weight=self._column(weight) if weight else None,
            separator=options.separator if baskets else scanner.separator,
            keyed=scanner.keyed,
            headless=scanner.headless,
            doubted=scanner.doubted,
            in_period=options.period is not None,
            baskets=baskets,
            listed=listed,
            order_lines=options.item is not None,
        )

    @property
    def header(self) -> list[str]:
        """All the names of the data's columns, where those are public."""
        return self.scanner.picker.header

    @property
    def unaccounted(self) -> list[str]:
        """The columns that neither a schema nor an option accounts for. One could name persons."""
        known = [*(each.name for each in self._stated), *self.scanner.picker.roles.values()]
        keys = set(map(name_key, [*known, *self._items.to_pylist()]))
        lone = self.layout.baskets and len(self.header) == 1
        return [] if lone else [name for name in self.header if name_key(name) not in keys]

    def scan(self) -> Iterator[Written]:
        """The units as they are written."""
        lines = self.lines
        del self.lines  # A second pass must fail, and not find the data empty.
        return scan_order_lines(self.scanner, lines) if self.options.item else lines

    def ballot(self, written: Written, layout: Layout) -> tuple[pa.Array | None, Ints]:
        """The answers of each row inside the period. They depend on that row alone."""
        found, units = [written.kinds], written.units
        data = written.kinds <= Row.TOTALS
        found += [answers(_cells_in(units, column), column) * data for column in layout.columns]
        if layout.weight:
            found.append(answers(written.beside[WEIGHT], layout.weight))
        if layout.baskets:
            found += basket_answers(units, self._items)
        inside = self._in_period(written)
        persons = written.beside.get(PERSON)
        persons = None if persons is None else chosen(id_texts(persons), inside)
        return persons, np.stack(found, axis=1)[inside]

    def votes(self, layout: Layout | None = None) -> Ints:
        """The tallies of all questions. A person votes with their first row; nobody's is void.

        So one unit more adds 1 to one tally of each question, and changes no other.
        """
        if (layout := layout or self.layout).unnamed:
            raise InputError(
                "The rows have no header. Name the columns to read, as in `--columns age,ward` or "
                "`--columns c1,c2`, or give a `--schema`. If each row is a basket, add `--baskets`."
            )
        tallies, voted = np.zeros((layout.questions, ANSWERS), np.int64), {None}
        for persons, found in parallel_map(lambda each: self.ballot(each, layout), self.scan()):
            if persons is not None:
                coded = persons.dictionary_encode(null_encoding="encode")
                _, first = np.unique(numbers_of(coded.indices), return_index=True)
                ids = coded.dictionary.to_pylist()
                found = found[first[[each not in voted for each in ids]]]
                voted.update(ids)
            tallies += tally(found)
        return tallies.ravel()

    def read(self, layout: Layout) -> Iterator[Batch]:
        """Batches by a layout, none of them empty. Each row is read by itself."""
        batches = parallel_map(lambda written: self.batch(written, layout), self.scan())
        return (batch for batch in batches if len(batch.rows))

    def batch(self, written: Written, layout: Layout) -> Batch:
        """Some units by a layout."""
        written = split_lines(written, layout)
        rows, kinds = written.units, written.kinds
        kept = self._in_period(written) & (kinds != Row.HEADER) & (kinds < Row.UNREAD)
        kept &= (kinds != Row.TOTALS) | (not layout.totals)
        if isinstance(rows, BasketCells):
            rows = rows.baskets(layout, self.options.missing)
        elif isinstance(rows, pa.RecordBatch):
            own = {column.name: column for column in layout.columns}
            columns = [
                plain(rows[each.name], own.get(each.name) or layout.column(each.name) or each)
                for each in self.layout.columns
            ]
            rows = pa.RecordBatch.from_arrays(columns, names=self.layout.names)
        persons, weights = written.beside.get(PERSON), written.beside.get(WEIGHT)
        if weights is not None:
            weights = numbers_written(plain(weights, layout.weight or self._column("")))[kept]
        persons = None if persons is None else chosen(id_texts(persons), kept)
        ids = [(own, chosen(written.beside[role], kept)) for role, own in written.ids.items()]
        weighted_by = layout.weight.name if layout.weight else ""
        return Batch(chosen(rows, kept), persons, weights, weighted_by, ids)

    def _in_period(self, written: Written) -> Flags:
        if self.options.period is None:
            return np.ones(len(written.kinds), np.bool_)
        period, seconds = Period.parse(self.options.period), numbers_of(written.beside[PERIOD])
        start, end = (each.replace(tzinfo=UTC).timestamp() for each in (period.start, period.end))
        inside: Flags = (seconds >= start) & (seconds < end)
        return inside


def _roles(options: ReadOptions, person: str | None) -> dict[str, str]:
    """The columns that options name, by the option."""
    named = {PERSON: person, WEIGHT: options.row_weight, "`--item`": options.item}
    named |= {PERIOD: options.period and Period.parse(options.period).column}
    named |= {
        "`--basket-id`" + " " * at: name for at, name in enumerate(as_texts(options.basket_id))
    }
    roles = {role: name for role, name in named.items() if name}
    for role in (WEIGHT, "`--item`"):
        others = [name for other, name in roles.items() if other != role]
        if role in roles and find_name(roles[role], others):
            raise InputError(
                f"{', '.join(dict.fromkeys(map(str.strip, roles)))} must name different columns."
            )
    groups = [
        name for name in options.groups if options.item and not find_name(name, [options.item])
    ]
    return roles | {GROUP + " " * at: name for at, name in enumerate(groups)}


def split_lines(written: Written, layout: Layout) -> Written:
    """The units, with any lines of baskets split into `BasketCells`."""
    if not isinstance(written.units, Lines):
        return written
    cells, kept = written.units.cells(layout)
    return written._replace(units=cells, kinds=np.where(kept, written.kinds, Row.SKIPPED))


def basket_answers(units: Any, items: pa.Array) -> list[Ints]:
    """The answers of baskets in any form; only lines say where they are split."""
    if isinstance(units, Lines):
        return units.answers()
    if not isinstance(units, BasketCells):
        units = replace(BasketCells.of(units, (), items), sealed=np.ones(len(units), np.bool_))
    return [*units.answers(), np.zeros(len(units), np.int64)]


def tally(found: Ints) -> Ints:
    """How many rows gave each answer to each question."""
    return np.array([np.bincount(each, minlength=ANSWERS) for each in found.T])


def _cells_in(batch: pa.RecordBatch, column: ColumnLayout) -> pa.Array:
    found = find_name(column.name, batch.schema.names)
    return pa.nulls(len(batch), pa.string()) if found is None else batch[found]
