"""Meter files that a header gives away: a column for each meter, or a row for each day."""

import re
from collections.abc import Sequence
from itertools import pairwise

from veilmine.io.names import name_key
from veilmine.io.times.date_formats import time_of_day
from veilmine.io.times.durations import DAY, HOUR

_CLOCK = re.compile(r"(?:\D*|1899-12-3[01][ t])(\d\d?:\d\d(?::\d\d)?)\s*(?:([ap])\.?m)?(?:\D.*)?")
_NUMBERED = re.compile(r"(\D*?)[ _.-]*(\d{1,4})")
_SLOT_STEMS = {"", "h", "hh", "he", "hr", "hour", "hour ending", "t", "p", "q", "qh", "sp", "v"}
_SLOT_STEMS |= {"period", "interval", "slot", "kwh", "value", "stunde", "heure", "hora", "uur"}
_SLOTS_A_DAY = (24, 48, 96, 144, 288, 1440)
_FEWEST_CLOCKS = 4
_METERS = {"meter", "household", "house", "customer", "account", "user", "device", "sensor", "site"}
_METERS |= {"station", "series", "zone", "building", "mpan", "nmi", "lclid", "id"}


def words_of(name: str) -> list[str]:
    """The words of a column's name, in lower case: `readAt` and `read_at` have the same two."""
    return re.findall(r"[^\W\d_]+", name_key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def day_slots(names: Sequence[str]) -> dict[str, int]:
    """The columns named like `00:30` or `h1`, each with the time of day at which it starts."""
    return _clock_slots(names) or _numbered_slots(names)


def are_meters(names: Sequence[str]) -> bool:
    """Whether the names differ only in a number or a last letter, as `MT_001` and `meter_b` do."""
    keys = [name.strip().lower() for name in names]
    stems = {re.sub(r"\d+|(?<=[ _-])[a-z]$", "#", key) for key in keys}
    # Columns with no name of their own are called c1, c2, ...
    return len(keys) > 1 and len(stems) == 1 and stems != {"c#"} and not _clock_slots(names)


def names_a_meter(name: str) -> bool:
    words = [word for word in words_of(name) if word not in ("no", "nr", "number", "name")]
    return bool(words) and (words[-1] in _METERS or words[-1].removesuffix("id") in _METERS)


def _clock_slots(names: Sequence[str]) -> dict[str, int]:
    slots = {}
    for name in names:
        found = _CLOCK.fullmatch(name.strip().lower())
        if found and (since := time_of_day(found[1])) is not None:
            slots[name] = since % (12 * HOUR) + 12 * HOUR * (found[2] == "p") if found[2] else since
    if len(slots) < _FEWEST_CLOCKS:
        return {}
    if slots[last := list(slots)[-1]] == 0 and len(set(slots.values())) == len(slots):
        slots[last] = DAY
    times = sorted(slots.values())
    step = min(after - before for before, after in pairwise(times))
    # A day that runs to 24:00 names each interval by its end.
    early = step if times[-1] == DAY and times[0] >= step else 0
    return {name: slots[name] - early for name in sorted(slots, key=slots.__getitem__)}


def _numbered_slots(names: Sequence[str]) -> dict[str, int]:
    stems: dict[str, dict[int, str]] = {}
    for name in names:
        if found := _NUMBERED.fullmatch(name.strip().lower()):
            stems.setdefault(found[1].replace("_", " "), {})[int(found[2])] = name
    days = [
        {columns[number]: at * DAY // len(columns) for at, number in enumerate(sorted(columns))}
        for stem, columns in stems.items()
        if stem in _SLOT_STEMS
        and len(columns) in _SLOTS_A_DAY
        and min(columns) <= 1
        and max(columns) - min(columns) == len(columns) - 1
    ]
    return days[0] if len(days) == 1 else {}
