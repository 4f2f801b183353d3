"""The fixed grammar of readings: what a cell means never depends on another cell."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime.arrays import Floats
from veilmine.io.arrow import arrow_numbers, numbers_of
from veilmine.io.numbers import parse_numbers, plain_numbers


class Marks(NamedTuple):
    """The decimal mark to try first. Unless a flag `named` it, `1.234` is as written."""

    decimal: str = "."
    named: bool = False


def read_numbers(cells: pa.Array, marks: Marks) -> Floats:
    """Each cell as a number, or NaN."""
    kind, types = cells.type, pa.types
    if types.is_dictionary(kind):
        numbers: Floats = np.append(read_numbers(cells.dictionary, marks), np.nan)
        return numbers.take(numbers_of(cells.indices.cast(pa.int64()), null=-1))
    if types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind):
        return numbers_of(cells.cast(pa.float64(), safe=False), null=np.nan)
    texts = pc.replace_substring(cells.cast(pa.string()), "\N{MINUS SIGN}", "-")
    if marks.named:
        return parse_numbers(plain_numbers(texts, marks.decimal))
    numbers = parse_numbers(texts)
    unread = np.flatnonzero(np.isnan(numbers))
    marked = texts.take(arrow_numbers(unread))
    first = parse_numbers(plain_numbers(marked, marks.decimal))
    numbers[unread] = np.where(np.isnan(first), parse_numbers(plain_numbers(marked, None)), first)
    return numbers
