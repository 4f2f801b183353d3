"""The grammar of readings: what a cell means never depends on another cell."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime.arrays import Floats, Ints
from veilmine.io.arrow import flags_of, numbers_of
from veilmine.io.cells import by_row, chosen, matches
from veilmine.io.layout.columns import stored_kind
from veilmine.io.numbers import MARKED_NUMBER, NOT_FINITE, parse_numbers, plain_numbers
from veilmine.series.read.votes import Sign

_PLAIN = rf"(?i)^([+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|{NOT_FINITE})$"
"""What Arrow casts to a number."""


def read_numbers(
    cells: pa.Array, mark: str | None, separator: str | None, *, distinct: bool = False
) -> tuple[Floats, Ints]:
    """Each cell as a number or NaN, and its `Sign`s.

    With no decimal `mark`, each goes by its own spelling and then by the file's `separator`. That
    is None in a format with numbers of its own, such as a workbook, where 1.234 is never 1234.
    """
    if pa.types.is_dictionary(cells.type):
        numbers, signs = read_numbers(cells.dictionary, mark, separator, distinct=True)
        return by_row(cells, numbers, np.nan), by_row(cells, signs, 0)
    if stored_kind(cells.type) in ("integer", "number") or pa.types.is_boolean(cells.type):
        numbers = numbers_of(cells.cast(pa.float64(), safe=False), null=np.nan)
        return numbers, np.isfinite(numbers) * Sign.READING.value
    texts, plain = cells.cast(pa.string()), None
    with suppress(pa.ArrowInvalid):
        texts[:50].cast(pa.float64())  # Failing on every cell would be slow.
        plain = texts.cast(pa.float64())
    if plain is None and not distinct:
        return read_numbers(texts.dictionary_encode(), mark, separator)
    if plain is None:
        texts = pc.replace_substring(texts, "\N{MINUS SIGN}", "-")
        is_plain = pc.match_substring_regex(texts, _PLAIN)
        plain = pc.if_else(is_plain, texts, pa.nulls(len(texts), pa.string())).cast(pa.float64())
    numbers = numbers_of(plain, null=np.nan).copy()
    settled = separator is None or mark == "."
    signs = np.zeros(len(texts), np.int64) if settled else _plain_signs(texts, numbers)
    if mark == ",":
        grouped = (signs & Sign.POINT_OR_GROUP.value) != 0
        numbers[grouped] = np.rint(1000 * numbers[grouped])
    if plain.null_count > texts.null_count:
        marked = flags_of(texts.is_valid()) & ~flags_of(plain.is_valid())
        numbers[marked], signs[marked] = _marked(chosen(texts, marked), mark, separator)
    return numbers, signs | np.isfinite(numbers) * Sign.READING.value


def _plain_signs(texts: pa.Array, numbers: Floats) -> Ints:
    place, size = numbers_of(pc.find_substring(texts, "."), null=-1), np.abs(numbers)
    three = (numbers_of(pc.binary_length(texts)) - place == 4) & (size >= 1) & (size < 1000)
    pointed = np.where(three, Sign.POINT_OR_GROUP.value, Sign.POINT.value)
    return np.where(place < 0, ((numbers >= 10) & (numbers < 1000)) * Sign.TENS.value, pointed)


def _marked(texts: pa.Array, mark: str | None, separator: str | None) -> tuple[Floats, Ints]:
    """Numbers with a comma, groups of digits or a symbol."""
    fits = {each: matches(texts, MARKED_NUMBER[each]) for each in ".,"}
    numbers, signs = np.full(len(texts), np.nan), np.zeros(len(texts), np.int64)
    both, commas = fits["."] & fits[","], matches(texts, ",")
    as_mark = Sign.COMMA_AS_MARK.value * (separator not in (",", None))
    signs[both & commas] = as_mark | Sign.COMMA_AS_GROUP.value * (separator != ";")
    signs[fits["."] & ~both], signs[fits[","] & ~both] = Sign.POINT, Sign.COMMA
    by_comma = fits[","] & (mark == "," if mark else ~fits["."] | (commas & bool(as_mark)))
    for own, rows in ((",", by_comma), (mark or ".", ~by_comma)):
        numbers[rows] = parse_numbers(plain_numbers(chosen(texts, rows), own))
    return numbers, np.where(np.isnan(numbers), Sign.NO_NUMBER.value, signs)
