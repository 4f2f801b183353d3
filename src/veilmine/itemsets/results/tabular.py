"""The base of tabular mining results: conversion to Arrow, pandas and Polars, and a preview."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from veilmine._runtime import progress
from veilmine._runtime.arrays import starts_of
from veilmine.errors import import_extra
from veilmine.io.arrow import arrow_numbers
from veilmine.io.cells import text_array
from veilmine.io.output.printed_table import Displayed, PrintedTable
from veilmine.itemsets.items import names_in
from veilmine.itemsets.sets import PAD, Sets, lengths_of

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

Columns = dict[str, NDArray[Any]]
"""Named as in JSON. A matrix stands for a column of itemsets."""

_ROWS_AT_ONCE = 1 << 16


def rows_of(columns: Columns, rows: slice | NDArray[Any]) -> Columns:
    return {name: values[rows] for name, values in columns.items()}


class Tabular(Displayed):
    """A result that is a table, some of whose columns may hold itemsets."""

    _item_names: Sequence[str] = ()
    _shown = 10

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _columns(self, part: slice = slice(None)) -> Columns: ...

    def _readable(self, part: slice = slice(None)) -> pa.Table:
        """The few columns that a person reads."""
        return self._table(self._columns(part))

    @abstractmethod
    def _heading(self) -> str: ...

    def _brief(self) -> str:
        """What a command says beside a result that it writes for a machine."""
        return self._heading().splitlines()[0]

    def to_arrow(self) -> pa.Table:
        """An Arrow table in which itemsets are lists of strings."""
        return self._table(self._columns())

    def to_pandas(self) -> "pd.DataFrame":
        """The frame that mlxtend gives: itemsets are frozensets."""
        pandas = import_extra("pandas", "to_pandas()", "all")
        frame = {
            name: pandas.Series([*map(frozenset, self._names(values))], dtype=object)
            if values.ndim == 2
            else values
            for name, values in self._frame_columns().items()
        }
        return pandas.DataFrame(frame)

    def to_polars(self) -> "pl.DataFrame":
        """The columns of `to_pandas`, with itemsets as lists of strings."""
        polars = import_extra("polars", "to_polars()", "all")
        return cast("pl.DataFrame", polars.DataFrame(self._table(self._frame_columns())))

    def _view(self) -> list[str | PrintedTable]:
        table = PrintedTable.of_arrow(self._readable(slice(self._shown)), ruled=False)
        rest = [f"... and {len(self) - self._shown:,} more"] * (len(self) > self._shown)
        return [*self._heading().splitlines(), table, *rest]

    def _frame_columns(self) -> Columns:
        return self._columns()

    def _names(self, sets: Sets) -> list[list[str]]:
        return names_in(sets, self._item_names)

    def _plain_rows(self) -> list[dict[str, Any]]:
        columns, rows = self._columns(), list[dict[str, Any]]()
        with progress.task("Listing results", len(self)) as advance:
            for start in range(0, len(self), _ROWS_AT_ONCE):
                lists = [self._plain(each[start:][:_ROWS_AT_ONCE]) for each in columns.values()]
                rows += [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]
                advance(len(rows) - start)
        return rows

    def _plain(self, values: NDArray[Any]) -> Sequence[Any]:
        if values.ndim == 2:
            return self._names(values)
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            values = np.where(np.isfinite(values), values, np.array(None))
        return list(values.tolist())

    def _table(self, columns: Mapping[str, NDArray[Any]]) -> pa.Table:
        names = text_array(self._item_names)

        def array(name: str, values: NDArray[Any]) -> pa.Array:
            if name == "reversed_by":
                starts = arrow_numbers(starts_of([*map(len, values)]).astype(np.int32))
                return pa.ListArray.from_arrays(starts, text_array([*chain(*values)]))
            if values.ndim == 2:
                starts = arrow_numbers(starts_of(lengths_of(values)).astype(np.int32))
                items = names.take(arrow_numbers(values[values != PAD]))
                return pa.ListArray.from_arrays(starts, items)
            if values.dtype == np.bool_:
                return arrow_numbers(values.astype(np.int8)).cast(pa.bool_())
            if values.dtype == object:
                return text_array(values.tolist())
            return arrow_numbers(values, valid=~np.isnan(values))

        return pa.Table.from_arrays([*map(array, columns, columns.values())], names=list(columns))
