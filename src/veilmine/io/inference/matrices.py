"""Baskets from columns: telling a matrix of flags or quantities from cells that name items."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime.arrays import Floats
from veilmine.errors import InputError, warn
from veilmine.io.arrow import arrow_numbers, numbers_of
from veilmine.io.cells import is_list, text_array
from veilmine.io.csv.blocks import filled_width
from veilmine.io.names import listing
from veilmine.io.numbers import is_number, parse_numbers
from veilmine.io.readers import basket_arrays as arrays

HEAD_ROWS = 200
_TITLE_ROWS = 5
_WORDS = {
    spell(word): amount
    for word, amount in {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}.items()
    for spell in (str.lower, str.title, str.upper)
} | {"Y": 1.0, "N": 0.0}
_FLAG = re.compile(r"[01](\.0+)?")

Rows = Sequence[Sequence[str]]


def _amount(cell: str) -> float | None:
    return float(cell) if is_number(cell, plain=True) else _WORDS.get(cell)


def is_bare_matrix(rows: Rows) -> bool:
    """Whether rows without names are flags or quantities, as no lists of item numbers would be.

    They are equally long, mark absence by zeros or gaps, and repeat numbers within a row.
    """
    if len(rows) < 3 or len(rows[0]) < 2 or any(len(row) != len(rows[0]) for row in rows):
        return False
    amount_of = {cell: _amount(cell) for cell in set().union(*rows) if cell}
    values = set(amount_of.values())
    gaps = any("" in row[: filled_width(list(row))] for row in rows)
    if None in values or not (0 in values or gaps):
        return False
    amounts = [[amount_of[cell] for cell in row if cell] for row in rows]
    repeating = sum(len(set(row)) < len(row) for row in amounts)
    return 4 * repeating >= len(rows) or (
        values <= {0, 1} and any(row[:1] == [1] for row in amounts)
    )


def is_headed_matrix(rows: Rows) -> bool:
    """Whether lines are a header, perhaps below a title, above columns of flags or quantities."""
    if len(rows) < 2:
        return False
    header, body = rows[0], rows[1:]
    if len(header) > 1 and all(len(row) == len(header) for row in body):
        # Items may be numbers, and the first column may hold ids.
        cells = {cell for row in body for cell in row[1:] if cell}
        flags = {cell for cell in {*cells, *header} if _FLAG.fullmatch(cell) or cell in _WORDS}
        if cells and cells <= flags and flags.isdisjoint(header[1:]) and any(header[1:]):
            return True
        is_new = len(set(header)) == len(header) > 2 and header[-1] not in {"", *cells}
        if is_new and is_bare_matrix([row[1:] for row in body]):
            return True
    return any(
        _names_amounts(rows[at], rows[at + 1 :]) for at in range(len(rows[:-2][:_TITLE_ROWS]))
    )


def _names_amounts(header: Sequence[str], body: Rows) -> bool:
    """Whether most columns have a name above numbers, with a few odd rows allowed for."""
    odd, width = max(len(body) // 10, len(body) > 3), filled_width(list(header))
    if sum(bool(name) and _amount(name) is None for name in header) < 2:
        return False
    even = [row for row in body if filled_width(list(row)) <= width <= len(row)]
    if width < 2 or len(even) < len(body) - odd:
        return False
    numeric = 0
    for name, *cells in zip(header, *even, strict=False):
        if name and _amount(name) is None:
            amounts = [_amount(cell) for cell in cells if cell]
            texts = amounts.count(None)
            numeric += texts <= odd and texts < len(amounts)
    return numeric > 1 and 2 * numeric >= width


def refuse_matrix_of_lists(baskets: Rows) -> None:
    """Refuse lists that are the rows of a matrix, whose items would be 0 and 1."""
    if is_bare_matrix(baskets):
        raise InputError(
            "These lists look like the rows of a matrix of flags or quantities, not like lists of "
            "items. Give the matrix a named column for each item; if the numbers are items, name "
            "each once in a basket."
        )


class ColumnBaskets:
    """A basket a row: from its one list, its flags or quantities, or else the names in its cells.

    The first batch settles which, so that all rows are read alike. Lines that were
    `taken_for_matrix` hold names only in columns that are named by their place.
    """

    def __init__(self, missing: Sequence[str], *, taken_for_matrix: bool = False) -> None:
        self._missing, self._expected = missing, taken_for_matrix
        self._is_matrix: bool | None = None

    def read(self, batch: pa.RecordBatch) -> pa.Array:
        if any(pa.types.is_nested(field.type) for field in batch.schema):
            return self._of_lists(batch)
        if self._is_matrix is None:
            self._is_matrix = _holds_matrix(batch, expected=self._expected)
        if not self._is_matrix:
            cells = pa.concat_arrays(list(map(arrays.item_texts, batch.columns)))
            owners = np.tile(np.arange(len(batch)), batch.num_columns)
            return arrays.from_items(owners, cells, len(batch), self._missing)
        holders = []
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            amounts = _amounts_in(column)
            if not (amounts >= 0).all():
                raise _not_one_hot_error(name)
            holders.append(np.flatnonzero(amounts))
        return pa.concat_arrays(list(arrays.from_holders(holders, batch.schema.names, len(batch))))

    def _of_lists(self, batch: pa.RecordBatch) -> pa.Array:
        field, *others = (field for field in batch.schema if pa.types.is_nested(field.type))
        if others:
            raise InputError("Several columns could hold the baskets. Choose one with `--columns`.")
        if not is_list(field.type):
            raise InputError(
                f"Column {field.name!r} holds objects, not lists. Leave it out with `--drop`."
            )
        baskets = arrays.from_list_array(batch[field.name], self._missing)
        if self._is_matrix is None:
            self._is_matrix = False
            head = batch[field.name][:HEAD_ROWS].to_pylist()
            refuse_matrix_of_lists([list(map(str, row or ())) for row in head])
        return baskets


def _holds_matrix(batch: pa.RecordBatch, *, expected: bool) -> bool:
    names = batch.schema.names
    texts, numeric, quantities, never_absent, has_flags = [], [], [], [], False
    for name, column in zip(names, batch.columns, strict=True):
        amounts = _amounts_in(column)
        if not (amounts >= 0).all():
            texts.append(name)
            continue
        numeric += [name] * (column.null_count < len(column))
        if np.isin(amounts, (0, 1)).all():
            has_flags |= bool(amounts.any() and (amounts == 0).sum() > column.null_count)
        else:
            quantities.append(name)
            never_absent += [name] * bool(amounts.all())
    if not texts and not quantities:
        return True
    if len(names) == 1 or arrays.are_places(names):
        head = [arrays.item_texts(column[:HEAD_ROWS]).to_pylist() for column in batch.columns]
        rows = [[cell or "" for cell in row] for row in zip(*head, strict=True)]
        if not has_flags and not is_bare_matrix(rows):
            return False
    elif texts and not (expected or has_flags) and len(numeric) < max(2, len(texts)):
        return False
    if texts:
        raise _not_one_hot_error(texts[0])
    if never_absent:
        raise InputError(
            f"Column {never_absent[0]!r} is not one-hot: it holds numbers, but is never 0 or empty "
            "as a quantity would be. Leave it out with `--drop`. If the cells are the numbers of "
            "items, name the columns item1, item2, ..."
        )
    warn(f"Read {listing(quantities)} as quantities: a basket holds the item where it is above 0.")
    return True


def _not_one_hot_error(name: str) -> InputError:
    return InputError(
        f"Column {name!r} is not one-hot: it holds values besides True, False, 0 and positive "
        "numbers. Leave it out with `--drop`, or name a mark of absence with `--missing`. For one "
        "item a row, give `--basket-id` and `--item`."
    )


def _amounts_in(column: pa.Array) -> Floats:
    """Each cell as a quantity: 0 if it is empty or false, 1 if true, and NaN if it is no number."""
    if pa.types.is_boolean(column.type):
        return numbers_of(column.cast(pa.uint8())).astype(np.float64)
    if not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode()
    entries = column.dictionary.cast(pa.string())
    words = arrow_numbers(np.array([*_WORDS.values()]))
    words = words.take(pc.index_in(entries, text_array(list(_WORDS))))
    amounts = pc.coalesce(words, arrow_numbers(parse_numbers(entries)))
    return numbers_of(amounts.take(column.indices))
