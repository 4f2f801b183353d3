"""Inferring each column's decimal mark, to rewrite `1.234,5` and `1,234.5` as plain numbers."""

import pyarrow as pa
import pyarrow.compute as pc

from veilmine.errors import InputError
from veilmine.io.cells import with_entries
from veilmine.io.names import name_key
from veilmine.io.numbers import GROUP_SPACES, MARKED_NUMBER, amount_pattern, plain_numbers
from veilmine.io.options import ReadOptions

_EITHER_WAY = {mark: amount_pattern(rf"[1-9]\d{{0,2}}[{mark}]\d{{3}}") for mark in ".,"}
# Words such as "n/a" may stand among numbers, but a list such as 1,2,3 makes a column text.
_DIGITS = rf"^[+-]?\d[\d.,{GROUP_SPACES}]*$"
_SURE_POINT = r"\.(\d\d?|\d{4,})$|^-?0\."
_FEW_WORDS = 3
_matches = pc.match_substring_regex


class DecimalMarks:
    """Remembers each column's decimal mark from the first batch that shows it."""

    def __init__(self, options: ReadOptions, name: str) -> None:
        self._given = options.decimal
        self._as_written = {name_key(column) for column in options.categorical}
        self._name = name
        self._marks: dict[str, str] = {}

    def rewrite(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """`batch`, whose columns are text, with its numbers spelled plainly."""
        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        entries = {
            column: cells.dictionary if isinstance(cells, pa.DictionaryArray) else cells
            for column, cells in columns.items()
            if name_key(column) not in self._as_written
        }
        commas = {column for column in entries if _has_comma(entries[column])}
        if not (commas or self._given or self._marks):
            return batch
        numeric = [
            column for column in entries if column in self._marks or _is_numeric(entries[column])
        ]
        for column in numeric:
            if self._given is None and column in commas and column not in self._marks:
                self._learn_mark(column, entries[column])
        for column in numeric:
            if mark := self._given or self._mark_of(column, entries[column]):
                cells, plain = columns[column], plain_numbers(entries[column], mark)
                columns[column] = plain if cells is entries[column] else with_entries(cells, plain)
        return pa.RecordBatch.from_arrays(list(columns.values()), names=list(columns))

    def _learn_mark(self, column: str, entries: pa.Array) -> None:
        comma, point = (
            _matches(entries, MARKED_NUMBER[","]),
            _matches(entries, MARKED_NUMBER["."]),
        )
        if pc.and_not(comma, point).true_count:
            self._marks[column] = ","
        elif pc.and_not(point, comma).true_count:
            self._marks[column] = "."

    def _mark_of(self, column: str, entries: pa.Array) -> str | None:
        """The column's own mark, or else the comma if other columns use it."""
        mark = self._marks.get(column) or ("," if "," in self._marks.values() else None)
        if mark != ".":
            unsure = entries.filter(_matches(entries, _EITHER_WAY["." if mark else ","]))
            if len(unsure):
                if column not in self._marks and _matches(entries, _SURE_POINT).true_count:
                    return None
                raise InputError(
                    f"In {self._name}, {unsure[0].as_py()!r} in column {column!r} may hold a "
                    "decimal mark or a thousands separator. Name the decimal mark with "
                    "`--decimal ','` or `--decimal '.'`, or keep the text with `--categorical`."
                )
        return mark


def _has_comma(entries: pa.Array) -> bool:
    """Whether any entry holds a comma. The bytes settle the usual case soonest."""
    return b"," in bytes(entries.buffers()[2] or b"") and _matches(entries, ",").true_count > 0


def _is_numeric(entries: pa.Array) -> bool:
    numbers = _matches(entries, f"{MARKED_NUMBER[',']}|{MARKED_NUMBER['.']}")
    if pc.and_not(_matches(entries, _DIGITS), numbers).true_count:
        return False
    words = numbers.false_count
    return bool(words <= min(numbers.true_count, max(_FEW_WORDS, len(entries) // 10)))
