"""Lengths of time such as `15min` or `1w`, held as whole microseconds."""

import re
from fractions import Fraction

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY

_UNITS = {"w": WEEK, "d": DAY, "h": HOUR, "min": MINUTE, "s": SECOND, "ms": 1000, "us": 1}
_SPELLINGS = {"week": "w", "day": "d", "hour": "h", "hr": "h", "minute": "min", "m": "min"}
_SPELLINGS |= {"second": "s", "sec": "s", "min": "min"}


def parse_duration(text: str) -> int | None:
    """The microseconds in `text`, or None if it is not a positive duration."""
    found = re.fullmatch(r"(\d{1,9}(?:\.\d{1,9})?)\s*([A-Za-z]+)", text.strip())
    if found is None or found[2] == "M":  # pandas reads M as months, which have no fixed length.
        return None
    unit = found[2].lower()
    if unit not in _UNITS:
        unit = _SPELLINGS.get(unit.removesuffix("s"), "")
    length = Fraction(found[1]) * _UNITS.get(unit, 0)
    return int(length) if length.denominator == 1 and 0 < length < 2**60 else None


def microseconds(duration: str) -> int:
    """The length of a duration that is known to be valid."""
    return parse_duration(duration) or 0


def spell_duration(length: int) -> str:
    """The duration in the largest unit that divides it."""
    unit = next(unit for unit, size in _UNITS.items() if length % size == 0)
    return f"{length // _UNITS[unit]}{unit}"
