"""Numbers as spreadsheets dress them: `$1.50`, `12 %`, `(2.5)`, `2.5-` and full-width digits."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine.io.arrow import Floats, flags_of, numbers_of

SYMBOLS = "[$€£¥₹₩%]"
SPACE = "[ \xa0\u202f]?"

_DIGIT, _POINT, _MINUS = "[0-9\uff10-\uff19]", "[.\uff0e]", "[-\uff0d]"
_BARE = f"(?:{_DIGIT}+{_POINT}?{_DIGIT}*|{_POINT}{_DIGIT}+)"


def amount_pattern(number: str) -> str:
    """A pattern for whole cells that hold `number`, with or without a symbol and a sign."""
    amount = f"(?:{SYMBOLS}{SPACE}{number}|{number}(?:{SPACE}{SYMBOLS})?)"
    inside = rf"{SYMBOLS}{SPACE}(?:-{number}|\({number}\))"
    return rf"^(?:(?:\+|{_MINUS})?{amount}|{amount}-|\({amount}\)|{inside})$"


def parse_amounts(texts: pa.Array) -> Floats:
    """Each text as a number in the unit that it is written in, so `12%` is 12; or else NaN."""
    found = pc.match_substring_regex(texts, amount_pattern(_BARE))
    written = pc.utf8_normalize(texts.filter(found), "NFKC")
    sizes = numbers_of(pc.replace_substring_regex(written, "[^0-9.]", "").cast(pa.float64()))
    negative = flags_of(pc.match_substring_regex(written, "[-(]"))
    amounts = np.full(len(texts), np.nan)
    amounts[flags_of(found)] = np.where(negative, -sizes, sizes)
    return amounts
