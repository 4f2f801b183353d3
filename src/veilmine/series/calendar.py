"""When a shape occurs: counts by weekday, month and hour, and the same in words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

import numpy as np

from veilmine._runtime.arrays import Flags, Ints
from veilmine.io.times.durations import DAY, HOUR, WEEK
from veilmine.series.places import Sightings

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
HOURS = tuple(f"{hour:02}:00" for hour in range(24))
_RARE = 0.4  # Times are left out if the shape has at most this much of its rate at the others.
_MOST = 0.55  # The times that are named hold at least this share of the occurrences.
_BEYOND_CHANCE = 2.5  # Standard errors.
_MOSTLY = 0.9  # Below this share of the occurrences, the words say "mostly".


@dataclass(frozen=True, eq=False)
class Calendar:
    """How many windows start on each weekday from Monday, in each month, and in each hour."""

    weekdays: Ints
    months: Ints
    hours: Ints

    @classmethod
    def of(cls, sightings: Iterable[Sightings]) -> Self | None:
        """None unless the windows have dates."""
        if not (dates := [each.dates for each in sightings if each.dates is not None]):
            return None
        days, within = np.divmod(np.concatenate(dates), DAY)
        return cls(
            np.bincount((days + 3) % 7, minlength=7),
            np.bincount(days.astype("M8[D]").astype("M8[M]").view(np.int64) % 12, minlength=12),
            np.bincount(within // HOUR, minlength=24),
        )

    def in_words(self, every: "Calendar", span: int) -> str:
        """Such as "Monday to Friday, all year", given `every` window's calendar and their `span`.

        Rates decide, not counts, so that a month of which the data has one week is not left out.
        """
        parts = []
        whole_year = "all year" if every.months.all() else "throughout"
        scales = [
            (self.hours, every.hours, HOURS, "at any hour", "starting ", span < DAY),
            (self.weekdays, every.weekdays, WEEKDAYS, "any day", "", span < WEEK),
            (self.months, every.months, MONTHS, whole_year, "", True),
        ]
        for own, seen, names, always, before, told in scales:
            present = seen > 0
            if not told or present.sum() < 2:
                continue
            named = _preferred(own, seen)
            if named[present].all():
                parts.append(always)
            else:
                said = any(part.startswith("mostly") for part in parts)
                mostly = "mostly " * bool(own[named].sum() < _MOSTLY * own.sum() and not said)
                parts.append(mostly + before + _runs(named, names, present))
        return ("; " if any("," in part for part in parts) else ", ").join(parts)


def _preferred(own: Ints, seen: Ints) -> Flags:
    """Where the shape is common: the best split of the rates, if wide and beyond chance."""
    rates, overall = own / np.maximum(seen, 1), own.sum() / seen.sum()
    best, named = _BEYOND_CHANCE**2, seen > 0
    for least in np.unique(rates[seen > 0])[1:]:
        above = rates >= least
        inside, outside = int(seen[above].sum()), int(seen[~above].sum())
        high, low = own[above].sum() / inside, own[~above].sum() / outside
        chi_square = (high - low) ** 2 / (overall * (1 - overall) * (1 / inside + 1 / outside))
        if chi_square > best and low <= _RARE * high and own[above].sum() >= _MOST * own.sum():
            best, named = chi_square, rates >= min(least, high / 2)
    return named


def _runs(named: Flags, names: Sequence[str], present: Flags) -> str:
    """The named places of a cycle, with three or more in a row as "first to last"."""
    first = int(np.argmin(named)) if named[0] and named[-1] else 0
    if not present.all():  # Begin where the data does.
        first = int(np.argmax(present & ~np.roll(present, 1))) if names is MONTHS else first
    runs: list[list[str]] = [[]]
    for place in np.roll(np.arange(len(names)), -first).tolist():
        if named[place]:
            runs[-1].append(names[place])
        elif present[place]:
            runs.append([])
    words = [w for run in runs for w in (run if len(run) < 3 else [f"{run[0]} to {run[-1]}"])]
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def spell_time(time: str | float) -> str:
    """An ISO time with its weekday, and without a time of day that is midnight."""
    if not isinstance(time, str):
        return f"{time:.15g}"
    weekday = WEEKDAYS[datetime.fromisoformat(time).weekday()][:3]
    midnight = time[11:19] == "00:00:00" and "." not in time
    return f"{weekday} {time[:10] if midnight else time.replace('T', ' ')}"
