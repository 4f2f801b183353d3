"""Converting a column's raw values to text, to numbers, and to the codes of a known column."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime.arrays import Floats, Ints
from veilmine.data.domain import OTHER, Column
from veilmine.io.arrow import flags_of, numbers_of
from veilmine.io.cells import chosen, text_array
from veilmine.io.labels import places_in_any_case
from veilmine.io.numbers import parse_numbers
from veilmine.io.readers.objects import texts_of
from veilmine.io.times.scales import Scale

UNSEEN = -1


def numbers_in(values: pa.Array, scale: Scale | None = None) -> Floats:
    """Each value as a finite number, or NaN. On a `scale`, as its seconds."""
    if scale is not None:
        return scale.read(values)
    if pa.types.is_duration(values.type):
        values = values.view(pa.int64())
    if pa.types.is_integer(values.type) or pa.types.is_float64(values.type):
        numbers = numbers_of(values).astype(np.float64)
    else:
        numbers = parse_numbers(texts_of(values))
    # Beyond 1e300 the width of a bin could overflow.
    return np.where(np.abs(numbers) < 1e300, numbers, np.nan) + 0.0


def natural_order(labels: list[str]) -> tuple[str, ...]:
    """Numbers by value, then text by code point, then `OTHER`."""
    numbers = np.nan_to_num(numbers_in(text_array(labels)), nan=np.inf).tolist()
    keyed = zip([label == OTHER for label in labels], numbers, labels, strict=True)
    return tuple(label for _, _, label in sorted(keyed))


def zero_padded(values: pa.Array) -> bool:
    """Whether some value is written like `007`, as codes are and quantities are not."""
    if not pa.types.is_string(values.type):
        return False
    return bool(flags_of(pc.match_substring_regex(values, "^0[0-9]+$")).any())


def codes_of(values: pa.Array, column: Column) -> Ints:
    """The code of each value, or `UNSEEN`. Failing its text, a number is known by its value."""
    codes = np.zeros(len(values), np.int64)
    if column.categories:
        codes += places_in_any_case(texts_of(values), column.labels) + 1
    if not codes.all():
        unknown = codes == 0
        rest = chosen(values, unknown)
        codes[unknown] = _codes_by_number(rest, column)
    return codes


def _codes_by_number(values: pa.Array, column: Column) -> Ints:
    numbers = numbers_in(values, column.scale)
    fallback = column.codes[OTHER] if column.closed or column.pooled else UNSEEN
    if column.pooled and column.bins is None and pa.types.is_string(values.type):
        return np.full(len(values), fallback)  # The codes 250.0 and 250.00 differ.
    listed = _codes_of_numbers(column)
    if column.bins is None:
        return np.array([listed.get(number, fallback) for number in numbers.tolist()], np.int64)
    found = column.bins.locate(numbers) + 1
    for number, code in listed.items():
        found[numbers == number] = code
    texts = texts_of(chosen(values, np.isnan(numbers))).to_pylist()
    found[np.isnan(numbers)] = [column.codes.get(text, fallback) for text in texts]
    return found


def _codes_of_numbers(column: Column) -> dict[float, int]:
    """The code of each category that is a number. The shortest spelling wins: 250.0, not 250.00."""
    labels = sorted(column.categories, key=len, reverse=True)
    pairs = zip(numbers_in(text_array(labels), column.scale).tolist(), labels, strict=True)
    return {number: column.codes[label] for number, label in pairs if not np.isnan(number)}
