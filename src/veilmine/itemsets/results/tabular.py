"""Showing and converting a result that is a table, some of whose columns hold itemsets."""

import html
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from veilmine.errors import missing_extra
from veilmine.io.arrow import arrow_numbers, starts_of
from veilmine.io.cells import text_array
from veilmine.io.output.escaping import escape_controls
from veilmine.itemsets.items import names_in
from veilmine.itemsets.sets import PAD, Sets, lengths_of

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl


class Tabular(ABC):
    _item_names: Sequence[str] = ()
    _shown = 10

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _columns(self, part: slice = slice(None)) -> dict[str, NDArray[Any]]:
        """A matrix stands for a column of itemsets."""

    @abstractmethod
    def _readable(self, part: slice = slice(None)) -> pa.Table:
        """The few columns that a person reads."""

    @abstractmethod
    def _heading(self) -> str: ...

    def to_arrow(self) -> pa.Table:
        """An Arrow table in which itemsets are lists of strings."""
        return self._table(self._columns())

    def to_pandas(self) -> "pd.DataFrame":
        """The frame that mlxtend gives: itemsets are frozensets."""
        try:
            import pandas as pd
        except ImportError:
            raise missing_extra("to_pandas()", "all") from None
        frame = {
            name: pd.Series([*map(frozenset, self._names(values))], dtype=object)
            if values.ndim == 2
            else values
            for name, values in self._frame_columns().items()
        }
        return pd.DataFrame(frame)

    def to_polars(self) -> "pl.DataFrame":
        """The columns of `to_pandas`, with itemsets as lists of strings."""
        try:
            import polars as pl
        except ImportError:
            raise missing_extra("to_polars()", "all") from None
        return pl.DataFrame(self._table(self._frame_columns()))

    def __repr__(self) -> str:
        cells = self._preview()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join([*map(str.rjust, row[:-1], widths), row[-1]]) for row in cells]
        lines = [*self._heading().splitlines(), *lines, *self._rest()]
        return "\n".join(map(escape_controls, lines))

    def _repr_html_(self) -> str:
        def tags(name: str, texts: Iterable[str]) -> str:
            return "".join(
                f'<{name} style="text-align: left">{html.escape(escape_controls(text))}</{name}>'
                for text in texts
            )

        names, *rows = self._preview()
        body = "".join(f"<tr>{tags('td', row)}</tr>" for row in rows)
        # A notebook would typeset the text between two dollar signs, but for these classes.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{tags("p", self._heading().splitlines())}'
            f"<table><thead><tr>{tags('th', names)}</tr></thead><tbody>{body}</tbody></table>"
            f"{tags('p', self._rest())}</div>"
        )

    def _rest(self) -> list[str]:
        return [f"... and {len(self) - self._shown:,} more"] * (len(self) > self._shown)

    def _preview(self) -> list[list[str]]:
        table = self._readable(slice(self._shown))
        return [table.column_names, *([*map(_cell, row.values())] for row in table.to_pylist())]

    def _frame_columns(self) -> dict[str, NDArray[Any]]:
        return self._columns()

    def _names(self, sets: Sets) -> list[list[str]]:
        return names_in(sets, self._item_names)

    def _plain_rows(self) -> list[dict[str, Any]]:
        columns = self._columns()
        lists = [self._plain(values) for values in columns.values()]
        return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]

    def _plain(self, values: NDArray[Any]) -> Sequence[Any]:
        if values.ndim == 2:
            return self._names(values)
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            values = np.where(np.isfinite(values), values, np.array(None))
        return list(values.tolist())

    def _table(self, columns: Mapping[str, NDArray[Any]]) -> pa.Table:
        names = text_array(self._item_names)

        def array(values: NDArray[Any]) -> pa.Array:
            if values.ndim == 2:
                starts = arrow_numbers(starts_of(lengths_of(values)).astype(np.int32))
                items = names.take(arrow_numbers(values[values != PAD]))
                return pa.ListArray.from_arrays(starts, items)
            if values.dtype == object:
                return text_array(values.tolist())
            return arrow_numbers(values, valid=~np.isnan(values))

        return pa.Table.from_arrays([*map(array, columns.values())], names=list(columns))


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(value)
    return "" if value is None else f"{value:.4f}" if isinstance(value, float) else str(value)
