"""Number grammars: plain numbers, decimal marks, and amounts such as `$1.50`, `12 %` or `(2.5)`.

Each function judges a cell by itself, never by the other cells of its column.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime.arrays import Floats
from veilmine.io.arrow import arrow_numbers, flags_of, numbers_of
from veilmine.io.cells import bytes_of, chosen, matches

SYMBOLS = "[$€£¥₹₩%]"
SPACE = "[ \xa0\u202f]?"
GROUP_SPACES = " '\u2019\xa0\u2009\u202f"
NOT_FINITE = "[+-]?(nan|inf|infinity)"

_PLAIN = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?"
_ANY_MARKS = r"[+-]?(\d[\d.,]*|\.\d+)(e[+-]?\d+)?"
_IS_PLAIN, _IS_NUMBER = (re.compile(f"(?i){each}|{NOT_FINITE}") for each in (_PLAIN, _ANY_MARKS))
_GROUPING = {",": f"[.{GROUP_SPACES}]", ".": f"[,{GROUP_SPACES}]"}
_DIGIT, _POINT, _MINUS = "[0-9\uff10-\uff19]", "[.\uff0e]", "[-\uff0d]"
_BARE = f"(?:{_DIGIT}+{_POINT}?{_DIGIT}*|{_POINT}{_DIGIT}+)"


def amount_pattern(number: str) -> str:
    """A pattern for whole cells that hold `number`, with or without a symbol and a sign."""
    amount = f"(?:{SYMBOLS}{SPACE}{number}|{number}(?:{SPACE}{SYMBOLS})?)"
    inside = rf"{SYMBOLS}{SPACE}(?:-{number}|\({number}\))"
    return rf"^(?:(?:\+|{_MINUS})?{amount}|{amount}-|\({amount}\)|{inside})$"


MARKED_NUMBER = {
    mark: amount_pattern(rf"(\d+|[1-9]\d{{0,2}}({grouping}\d{{3}})+)([{mark}]\d+)?([eE][+-]?\d+)?")
    for mark, grouping in _GROUPING.items()
}
"""For each decimal mark, the pattern of amounts that use it, with any thousands separators."""
POINT_OR_GROUP = amount_pattern(r"[1-9]\d{0,2}[.]\d{3}")


def is_number(cell: str, *, plain: bool = False) -> bool:
    """Whether a cell is a number, with any points and commas among its digits unless `plain`."""
    return (_IS_PLAIN if plain else _IS_NUMBER).fullmatch(cell) is not None


def parse_numbers(texts: pa.Array) -> Floats:
    """Each text as a plain number or an amount, in the unit written (`12%` is 12); or else NaN."""
    plain = pc.match_substring_regex(texts, f"^{_PLAIN}$")
    numbers = parse_amounts(texts) if plain.false_count else np.full(len(texts), np.nan)
    numbers[flags_of(plain)] = numbers_of(texts.filter(plain).cast(pa.float64()))
    return numbers


def parse_amounts(texts: pa.Array) -> Floats:
    """Parse currency signs, percentages, bracketed negatives and full-width digits; else NaN."""
    found = pc.match_substring_regex(texts, amount_pattern(_BARE))
    written = pc.utf8_normalize(texts.filter(found), "NFKC")
    sizes = numbers_of(pc.replace_substring_regex(written, "[^0-9.]", "").cast(pa.float64()))
    negative = flags_of(pc.match_substring_regex(written, "[-(]"))
    amounts = np.full(len(texts), np.nan)
    amounts[flags_of(found)] = np.where(negative, -sizes, sizes)
    return amounts


def plain_numbers(texts: pa.Array, mark: str | None) -> pa.Array:
    """Numbers respelled with a point and no grouping.

    With no `mark`, each goes by its own spelling, in which `1,234` and `1.234` are small numbers.
    """
    data, signs = bytes_of(texts), b", '" if mark == "." else b", '."
    if data.isascii() and not any(sign in data for sign in signs):
        return texts
    if mark is None:
        grouped = matches(texts, rf",|\d[{GROUP_SPACES}]\d|\.\d+\.")
        if not grouped.any():
            return texts
        respelled = plain_numbers(plain_numbers(chosen(texts, grouped), ","), ".")
        return pc.replace_with_mask(
            texts, arrow_numbers(grouped.view(np.uint8)).cast(pa.bool_()), respelled
        )
    if mark == "." and not matches(texts, rf"(?:\d|{SYMBOLS}){_GROUPING[mark]}").any():
        return texts
    plain = pc.replace_substring(pc.replace_substring_regex(texts, _GROUPING[mark], ""), mark, ".")
    return pc.if_else(pc.match_substring_regex(texts, MARKED_NUMBER[mark]), plain, texts)
