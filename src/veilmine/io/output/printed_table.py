"""The one table that people read: aligned plain text for a terminal, or HTML for a notebook."""

import html
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from veilmine.io.output.escaping import escape_controls

# A longer cell sticks out of its column instead of pushing every other row apart.
_WIDEST = 100


class PrintedTable(NamedTuple):
    """Columns of cells under their `names`; `right` tells which are aligned right."""

    names: Sequence[str]
    columns: Sequence[Sequence[str]]
    right: Sequence[bool]
    ruled: bool = True

    @classmethod
    def of_arrow(cls, rows: pa.Table | pa.RecordBatch, *, ruled: bool = True) -> "PrintedTable":
        """Numbers go right, and a list is joined by commas."""
        right = [pa.types.is_integer(t) or pa.types.is_floating(t) for t in rows.schema.types]
        return cls(rows.schema.names, [*map(_cells, rows.columns)], right, ruled)

    def lines(self, widths: list[int] | None = None) -> list[str]:
        """The aligned lines. Parts that share `widths` widen it, and only the first has a head."""
        widths, padded = [] if widths is None else widths, []
        names, headed = [*map(escape_controls, self.names)], not widths
        widths[:] = widths or map(_width, names)
        for at, column in enumerate(self.columns):
            cells = [*map(escape_controls, column)]
            widths[at] = width = max(widths[at], min(_WIDEST, max(map(_width, cells), default=0)))
            cells = [names[at], *["-" * width] * self.ruled] * headed + cells
            pad = str.rjust if self.right[at] else str.ljust
            padded.append([pad(cell, width + len(cell) - _width(cell)) for cell in cells])
        return ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]

    def html(self) -> str:
        """A `<table>` in which every cell is escaped."""
        body = "".join(f"<tr>{_tags('td', row)}</tr>" for row in zip(*self.columns, strict=True))
        head = _tags("th", self.names)
        return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


class Displayed(ABC):
    """Base of a result that prints as sentences and tables, and shows as HTML in a notebook."""

    @abstractmethod
    def _view(self) -> list[str | PrintedTable]:
        """The paragraphs and tables, unescaped. An empty paragraph is a blank line."""

    def __repr__(self) -> str:
        return "\n".join(
            escape_controls(part, keep="\n") if isinstance(part, str) else "\n".join(part.lines())
            for part in self._view()
        )

    def _repr_html_(self) -> str:
        body = "".join(
            _tags("p", [part.replace("\n", " ")]) if isinstance(part, str) else part.html()
            for part in filter(None, self._view())
        )
        # A notebook would typeset the text between two dollar signs, but for these classes.
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def readable_blocks(batches: Iterable[pa.RecordBatch]) -> Iterator[str]:
    """The lines of one table, a batch at a time. Nothing is cut off."""
    widths: list[int] = []
    for batch in batches:
        yield "".join([f"{line}\n" for line in PrintedTable.of_arrow(batch).lines(widths)])


def _tags(name: str, texts: Iterable[str]) -> str:
    escaped = (html.escape(escape_controls(text)) for text in texts)
    return "".join(f'<{name} style="text-align: left">{text}</{name}>' for text in escaped)


def _cells(column: pa.Array) -> list[str]:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    values = column.to_pylist()
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        return [", ".join(map(str, value or ())) for value in values]
    return ["" if v is None else _decimal(v) if isinstance(v, float) else str(v) for v in values]


def _decimal(value: float) -> str:
    return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 1e12 else f"{value:.2e}"


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(each) else 1 + (unicodedata.east_asian_width(each) in "WF")
        for each in text
    )
