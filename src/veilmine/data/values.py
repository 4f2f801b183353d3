"""Converting a column's raw values to text, to numbers, and to the codes of a known column."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine.data.domain import OTHER, Column
from veilmine.io.arrow import Flags, Floats, Ints, arrow_numbers, flags_of, numbers_of
from veilmine.io.cells import text_array
from veilmine.io.numbers import parse_numbers

UNSEEN = -1


def texts_of(values: pa.Array) -> pa.Array:
    """The values as they are written in items."""
    if pa.types.is_boolean(values.type):
        return text_array([str(value) for value in values.to_pylist()])
    return values.cast(pa.string())


def numbers_in(values: pa.Array) -> Floats:
    """Each value as a finite number, or NaN."""
    if pa.types.is_integer(values.type) or pa.types.is_float64(values.type):
        numbers = numbers_of(values).astype(np.float64)
    else:
        numbers = parse_numbers(texts_of(values))
    # Beyond 1e300 the width of a bin could overflow.
    return np.where(np.abs(numbers) < 1e300, numbers, np.nan) + 0.0


def zero_padded(values: pa.Array) -> bool:
    """Whether some value is written like `007`, as codes are and quantities are not."""
    if not pa.types.is_string(values.type):
        return False
    return bool(flags_of(pc.match_substring_regex(values, "^0[0-9]+$")).any())


def chosen(values: pa.Array, flags: Flags) -> pa.Array:
    return values.take(arrow_numbers(np.flatnonzero(flags)))


def codes_of(values: pa.Array, column: Column) -> Ints:
    """The code of each value, or `UNSEEN`. Failing its text, a number is known by its value."""
    known = pc.index_in(texts_of(values), text_array(column.labels)) if column.categories else None
    codes = np.zeros(len(values), np.int64)
    if known is not None:
        codes += numbers_of(known, null=-1) + 1
    if not codes.all():
        unknown = codes == 0
        rest = chosen(values, unknown)
        codes[unknown] = _codes_by_number(rest, column)
    return codes


def _codes_by_number(values: pa.Array, column: Column) -> Ints:
    numbers = numbers_in(values)
    fallback = column.codes[OTHER] if column.closed else UNSEEN
    if column.bins is None:
        written = numbers_in(text_array(column.labels)).tolist()
        codes = {number: code for code, number in enumerate(written, start=1)}
        return np.array([codes.get(number, fallback) for number in numbers.tolist()], np.int64)
    found = column.bins.locate(numbers) + 1
    texts = texts_of(chosen(values, np.isnan(numbers))).to_pylist()
    found[np.isnan(numbers)] = [column.codes.get(text, fallback) for text in texts]
    return found
