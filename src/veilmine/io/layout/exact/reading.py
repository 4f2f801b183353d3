"""`read_exact`: a table or baskets in one pass, by the votes of each file's first rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from veilmine.errors import InputError, NoRowsError, warn
from veilmine.io.cells import chosen, has_bytes, matches, text_array, values_of
from veilmine.io.csv.rows import Row
from veilmine.io.labels import Spellings
from veilmine.io.layout.basket_cells import BasketCells
from veilmine.io.layout.basket_lines import Lines
from veilmine.io.layout.columns import (
    Cell,
    kind_of,
    settle_order,
    settle_spelling,
    sure_marks,
    value_answers,
)
from veilmine.io.layout.exact import baskets
from veilmine.io.layout.exact.scan import ExactScanner, locate_row
from veilmine.io.layout.layout import ANSWERS, Layout
from veilmine.io.layout.reader import Batch, Reader, split_lines
from veilmine.io.layout.scan import WEIGHT, Written
from veilmine.io.layout.votes import names_recur, names_recur_error
from veilmine.io.locations.addresses import is_database
from veilmine.io.locations.paths import paths_of, source_name
from veilmine.io.options import ReadOptions
from veilmine.io.readers.files import Batches, TableFile, TypedFile
from veilmine.io.readers.jsonl import JsonFile
from veilmine.io.source import TableSource

_LARGEST_WEIGHT = 1e100
"""Within this and its inverse, the squares of weights are still numbers."""


def read_table(data: Any, options: ReadOptions) -> Batches:
    """A table's batches, which are never empty and have the same columns."""
    return (batch.rows for batch in read_exact(TableSource(data, options)))


def read_exact(source: TableSource, **declared: Any) -> Iterator[Batch]:
    """The batches of a `Reader` with these keywords. Data without any row is an error."""
    reader, filled = ExactReader(source, **declared), set()
    for part, batch in reader.batches():
        filled.add(getattr(part, "path", None))
        yield batch
    paths = paths_of(source.data) or []
    if not filled and reader.layout.baskets:
        raise InputError(f"There are no baskets: {source.name} is empty.")
    if not filled and not isinstance(source.data, TableFile):
        has_header = paths and source.options.header and not is_database(paths[0])
        hint = " If its only line is data, add `--no-header`." if has_header else ""
        raise NoRowsError(f"The table is empty: {source.name} has no rows.{hint}")
    for path in paths if len(paths) > 1 and not reader.layout.baskets else ():
        if path not in filled:
            warn(f"{source_name(path)} has no rows.")


def _refuse_row_as_header(written: Written) -> None:
    head = chosen(written.units[: baskets.VOTERS], written.kinds[: baskets.VOTERS] == Row.DATA)
    names, tallies = head.schema.names, np.zeros((head.num_columns, ANSWERS))
    for tally, name, cells in zip(tallies, names, head.columns, strict=True):
        tally[Cell.NAME] = pc.is_in(cells.cast(pa.string()), text_array([name])).true_count
    if names_recur(names, list(tallies), 0):
        raise names_recur_error(source_name(written.part.path))


class ExactReader(Reader):
    """Settles the layout anew for each file, from votes without noise, and reads as it goes."""

    scanner_type = ExactScanner

    def batches(self) -> Iterator[tuple[Any, Batch]]:
        """Each batch that has rows, after the part that it is from."""
        layout, spellings, before = None, Spellings("The baskets"), 0
        for written in self.scan():
            is_file, units = isinstance(written.part, TableFile), written.units
            if not len(units):
                continue
            if first := layout is None or (is_file and written.start == 0):
                layout, before = self.layout, 0
            assert layout is not None
            layout = self._guess_columns(layout, written, first=first)
            layout = replace(layout, totals=self._ends_in_totals(written))
            if first and isinstance(units, BasketCells | Lines):
                layout = baskets.guess_baskets(layout, units)
            if isinstance(units, Lines):
                baskets.check_lines(units, layout)
            written = split_lines(written, layout)
            if layout.form == "matrix" and isinstance(written.units, BasketCells):
                baskets.check_matrix(written.units, written.kinds < Row.UNREAD, first=first)
            batch = self.batch(written, layout)
            self._check_weights(batch, written, before)
            before += len(batch.rows)
            titled = isinstance(units, Lines) and layout.form != "numbers" and layout.width is None
            if first and titled and self.options.skip_rows is None:
                batch = Batch(baskets.without_heading(batch.rows, units, layout))
            if layout.baskets and layout.form not in ("numbers", "matrix"):
                plain = written.units if layout.form == "names" else None
                batch = batch._replace(rows=baskets.in_one_spelling(batch.rows, spellings, plain))
            if len(batch.rows):
                yield written.part, batch

    def _guess_columns(self, layout: Layout, written: Written, *, first: bool) -> Layout:
        """The columns as their distinct values vote: at first, and later where commas turn up."""
        cells = written.units.columns if layout.columns else []
        cells += [written.beside[WEIGHT]] if layout.weight else []
        if first and self.scanner.doubted and layout.columns and self._is_delimited(written):
            _refuse_row_as_header(written)
        columns, voters = list(layout.voted_columns), {}
        for at, (column, own) in enumerate(zip(columns, cells, strict=False)):
            values = values_of(own)
            if column.as_written or values.type != pa.string():
                continue
            unsettled = column.mark is None or column.kind not in ("integer", "number")
            commas = unsettled and has_bytes(values, b",")
            undated = self.layout.voted_columns[at].scale and column.order is None
            if first or commas or undated or column.kind is None:
                marked = chosen(values, matches(values, ",")) if commas else values[:0]
                some = [values[: baskets.VOTERS], marked[: baskets.VOTERS]]
                voters[at] = pa.concat_arrays(some).drop_null().unique()
        if not voters:
            return layout
        found = value_answers(pa.concat_arrays(list(voters.values())))
        runs = np.split(found, np.cumsum(list(map(len, voters.values())))[:-1])
        tallies = [np.bincount(run, minlength=ANSWERS).astype(np.float64) for run in runs]
        for at, tally in zip(voters, tallies, strict=True):
            tally[Cell.FAR_YEAR] *= columns[at].latest_year is None
        kinds = [kind_of(tally, 0, 0.5) for tally in tallies]
        shown = [sure_marks(t, 0) for t, k in zip(tallies, kinds, strict=True) if k == "number"]
        marks = "".join(sorted({*"".join(shown), *(each.mark or "" for each in columns)}))
        for at, tally, kind in zip(voters, tallies, kinds, strict=True):
            column = columns[at]
            if kind in ("integer", "number") and not (self._is_delimited(written) or column.mark):
                kind = "text"  # Where a format has numbers of its own, text is meant as text.
            stated = self.layout.voted_columns[at].kind
            column = replace(column, kind=stated or kind)
            column = settle_spelling(column, tally, 0, self.scanner.separator, marks)
            # Without a schema, the order can wait until all of a column's dates are in.
            columns[at] = settle_order(column, tally, 0) if stated else column
        return replace(layout, weight=layout.weight and columns.pop(), columns=tuple(columns))

    @staticmethod
    def _is_delimited(written: Written) -> bool:
        part = written.part
        return isinstance(part, TableFile) and not isinstance(part, TypedFile | JsonFile)

    def _ends_in_totals(self, written: Written) -> bool:
        """Whether the last row, and no other, is one of totals. Any that is left out is told of."""
        kinds, name = written.kinds, source_name(getattr(written.part, "path", ""))
        if repeats := np.count_nonzero(kinds == Row.HEADER):
            warn(
                f"Left out {repeats:,} row(s) of {name} that repeat its header. If its first row "
                "is data, add `--no-header`."
            )
        if ends := bool(kinds[-1] == Row.TOTALS and np.count_nonzero(kinds == Row.TOTALS) == 1):
            warn(f"Left out the last row of {name}, which holds totals.")
        return ends

    def _check_weights(self, batch: Batch, written: Written, before: int) -> None:
        if (weights := batch.weights) is None:
            return
        usable = (weights == 0) | ((weights >= 1 / _LARGEST_WEIGHT) & (weights <= _LARGEST_WEIGHT))
        if usable.all():
            return
        at, path = int(usable.argmin()), getattr(written.part, "path", None)
        place = f"{'Basket' if self.options.item else 'Row'} {before + at + 1}"
        place = place if path is None else locate_row(path, self.options, before + at)
        cell = chosen(written.beside[WEIGHT], written.kinds != Row.HEADER)[at].as_py()
        found = "empty" if cell is None else f"{str(cell)[:60]!r}"
        hint = " For blank rows, add `--skip-empty-rows`." * (cell is None)
        raise InputError(
            f"{place}: the `--row-weight {self.options.row_weight!r}` is {found}. A weight is 0, "
            "which leaves its row out, or a positive number from "
            f"{1 / _LARGEST_WEIGHT:g} to {_LARGEST_WEIGHT:g}.{hint}"
        )
