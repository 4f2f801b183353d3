"""Parsing one written date, time of day or time zone."""

import re
from datetime import date
from functools import lru_cache

from veilmine.io.times.durations import DAY, HOUR, MINUTE, SECOND

DATE_ORDERS = ("dmy", "mdy", "ymd")
LAST_SHORT_YEAR = 68
"""By itself, a year of two digits up to this one is in the 2000s."""

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_FILLER = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th|t)\b|\b(at|of)\b")
# Only abbreviations with one common meaning: IST, CST and BST have several.
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3}
_ZONES |= {"est": -5, "edt": -4, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7, "jst": 9}
_OFFSET = re.compile(r"(?:utc|gmt)?\s*([+-])([01]?\d)(?::?([0-5]\d))?(?:\s*(?:\[.*\]|[a-z]+))?")


@lru_cache(maxsize=2**15)
def readings_of_date(text: str) -> dict[str, int]:
    """The date's midnight, in microseconds from 1970, under each order in which it is a date."""
    parts = re.findall(r"\d+|[a-z]+", _FILLER.sub(" ", text.lower()))
    if len(parts) == 1 and len(parts[0]) == 8:
        parts = [parts[0][:4], parts[0][4:6], parts[0][6:]]
    elif len(parts) == 2 and len(parts[0]) == 4 and parts[0].isdecimal():
        parts.append("1")
    elif len(parts) == 2 and len(parts[1]) == 4:
        parts = [parts[1], parts[0], "1"]
    if len(parts) != 3:
        return {}
    found = {order: _midnight(*(parts[order.index(c)] for c in "ymd")) for order in DATE_ORDERS}
    readings = {order: midnight for order, midnight in found.items() if midnight is not None}
    plain = all(part.isdecimal() for part in parts)
    if readings and (not plain or len(parts[0]) == 4):
        # A month's name or a leading year leaves no doubt, whatever the other rows do.
        return dict.fromkeys(DATE_ORDERS, next(iter(readings.values())))
    return readings


def _midnight(year: str, month: str, day: str) -> int | None:
    if len(year) not in (2, 4) or len(day) > 2:
        return None
    named = [n for n, name in enumerate(_MONTHS, 1) if len(month) > 2 and name.startswith(month)]
    try:
        century = 0 if len(year) == 4 else 2000 if int(year) <= LAST_SHORT_YEAR else 1900
        when = date(century + int(year), named[0] if named else int(month), int(day))
    except (ValueError, OverflowError):
        return None
    return (when - date(1970, 1, 1)).days * DAY


@lru_cache(maxsize=2**17)
def time_of_day(text: str) -> int | None:
    """Microseconds from midnight for `13:05`, `13:05:59` or `130559`; 24:00 ends the day."""
    parts = text.split(":") if ":" in text else [text[:2], text[2:4], text[4:]]
    hour, minute, second = (int(part or 0) for part in (*parts, "")[:3])
    since = hour * HOUR + minute * MINUTE + second * SECOND
    return since if minute < 60 and second <= 60 and since <= DAY else None


def utc_offset(text: str) -> int | None:
    """The microseconds by which a zone such as `Z`, `+01:00` or `CET` is ahead of UTC."""
    text = text.strip().lower()
    if found := _OFFSET.fullmatch(text):
        return (int(found[2]) * HOUR + int(found[3] or 0) * MINUTE) * int(f"{found[1]}1")
    return _ZONES[text] * HOUR if text in _ZONES else None
