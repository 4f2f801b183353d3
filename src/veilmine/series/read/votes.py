"""Votes on how series are written: what cells show, what a voter finds, and what tallies decide.

A cell's `Sign`s depend on that cell alone. A voter, such as a file or a series, joins those of its
cells, and its `Finding`s go into tallies that add up. A private run adds noise to them.
"""

from dataclasses import replace
from enum import IntEnum, IntFlag, auto

import numpy as np

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine.errors import InputError
from veilmine.series.read.readings import Series
from veilmine.series.read.series_options import SeriesOptions

SIGN_BITS = 20
"""A row's signs are kept below this bit, and its day or its position above."""
_MARGIN = 4  # The deviations by which a tally must rise above its noise.
_COMMON = 0.3  # The share of the voters that a finding needs.


class Sign(IntFlag):
    """What a row's cells show."""

    READING = auto()
    NO_NUMBER = auto()
    POINT = auto()  # 1.5, which has no other meaning.
    COMMA = auto()
    POINT_OR_GROUP = auto()  # 1.234
    COMMA_AS_MARK = auto()  # 1,234, in a file whose separator suggests a decimal comma,
    COMMA_AS_GROUP = auto()  # or thousands. It has both where nothing suggests either.
    TENS = auto()  # 10 to 999, which would stand beside 1.234 if that were a thousand.
    NO_TIME = auto()
    TIME = auto()
    TICK = auto()  # A number that gives order, but no clock.
    DAY_FIRST = auto()
    MONTH_FIRST = auto()
    EITHER_FIRST = auto()
    LIKELY_DAY_FIRST = auto()  # 01.02.2024
    MIDNIGHT = auto()
    END_OF_DAY = auto()  # 24:00
    OFF_HOUR = auto()
    OFF_HALF = auto()
    OFF_QUARTER = auto()


class Finding(IntEnum):
    """What a voter's cells show together. A clean file has none but the first."""

    VOTER = 0
    POINT = auto()
    COMMA = auto()
    UNCLEAR_MARK = auto()
    DAY_FIRST = auto()
    MONTH_FIRST = auto()
    UNCLEAR_ORDER = auto()
    ENDS_OF_HOURS = auto()
    ENDS_OF_HALVES = auto()
    ENDS_OF_QUARTERS = auto()
    NO_READING = auto()
    NO_TIME = auto()
    RUNNING_TOTAL = auto()


_ENDS = {
    Finding.ENDS_OF_HOURS: "1h",
    Finding.ENDS_OF_HALVES: "30min",
    Finding.ENDS_OF_QUARTERS: "15min",
}
UNCLEAR_MARK = (
    "may hold a decimal mark or a thousands separator. Name the decimal mark with `--decimal ','` "
    "or `--decimal '.'`"
)
UNCLEAR_ORDER = (
    "could have the day or the month first. Add `--date-order dmy` or `--date-order mdy`"
)
RUNNING_TOTAL = (
    "The readings only ever rise, as a meter's running total does. To search the use between "
    "readings, add `--cumulative`; to take them as they are, `--no-cumulative`."
)


def findings(signs: Ints, options: SeriesOptions) -> Flags:
    """Voters x findings, from each voter's joined signs. What an option states is not asked."""

    def has(wanted: Sign) -> Flags:
        return np.asarray(signs & wanted.value != 0)

    # An exact run holds later rows to the usual spelling. A private one spends no vote on that.
    exact = options.privacy_unit is None
    found = np.zeros((len(Finding), len(signs)), np.bool_)
    found[Finding.VOTER], found[Finding.NO_READING] = True, ~has(Sign.READING)
    found[Finding.NO_TIME] = has(Sign.NO_TIME) & ~has(Sign.TIME)
    if options.reading.decimal is None:
        point, comma, tens = has(Sign.POINT), has(Sign.COMMA), has(Sign.TENS)
        found[Finding.POINT] = point & ~comma & (exact | has(Sign.COMMA_AS_MARK))
        found[Finding.COMMA] = comma & ~point & has(Sign.POINT_OR_GROUP | Sign.COMMA_AS_GROUP)
        as_marks = has(Sign.POINT_OR_GROUP | Sign.COMMA_AS_MARK)
        found[Finding.UNCLEAR_MARK] = (
            ~point & ~comma & np.where(tens, as_marks, has(Sign.COMMA_AS_GROUP))
        )
    if options.date_order is None:
        day, month = has(Sign.DAY_FIRST), has(Sign.MONTH_FIRST)
        likely = has(Sign.LIKELY_DAY_FIRST) & ~month & exact
        found[Finding.DAY_FIRST] = day | likely
        found[Finding.MONTH_FIRST] = month
        found[Finding.UNCLEAR_ORDER] = has(Sign.EITHER_FIRST) & ~day & ~month
    ends = has(Sign.END_OF_DAY) & ~has(Sign.MIDNIGHT) & (options.interval_end is None)
    for finding, off in zip(_ENDS, (Sign.OFF_HOUR, Sign.OFF_HALF, Sign.OFF_QUARTER), strict=True):
        found[finding], ends = ends & ~has(off), ends & has(off)
    return np.asarray(found.T)


def carried(tally: Floats, sigma: float) -> set[Finding]:
    """The findings of enough voters, given tallies with noise of deviation `sigma`."""
    least = max(_MARGIN * sigma, _COMMON * tally[Finding.VOTER], 0)
    found = {each for each in Finding if tally[each] > least} - {Finding.VOTER}
    for one, other, unclear in (
        (Finding.POINT, Finding.COMMA, Finding.UNCLEAR_MARK),
        (Finding.DAY_FIRST, Finding.MONTH_FIRST, Finding.UNCLEAR_ORDER),
    ):
        if found & {one, other}:
            found -= {unclear, one if tally[one] < tally[other] else other}
    return found


def settled(options: SeriesOptions, found: set[Finding]) -> SeriesOptions:
    """The options with the decimal mark, the day's place and the intervals that were found."""
    if found & {Finding.POINT, Finding.COMMA}:
        mark = replace(options.reading, decimal="." if Finding.POINT in found else ",")
        options = replace(options, reading=mark)
    if found & {Finding.DAY_FIRST, Finding.MONTH_FIRST}:
        options = replace(options, date_order="dmy" if Finding.DAY_FIRST in found else "mdy")
    ends = next((length for each, length in _ENDS.items() if each in found), None)
    return replace(options, interval_end=ends) if ends else options


def interval_end_error(length: object) -> InputError:
    return InputError(
        "The times run to 24:00 and never start at 00:00, so each seems to end its interval. If "
        f"so, add `--interval-end {length}`; if not, `--interval-end 0`."
    )


def are_running_totals(rows: Floats) -> Flags:
    """For each row of readings, whether they hardly ever fall, and rise by uneven steps."""
    with np.errstate(all="ignore"):
        steps = np.nan_to_num(np.diff(rows), posinf=0, neginf=0)
        rises, gains = (steps > 0).sum(axis=1), np.maximum(steps, 0).sum(axis=1)
        rising = (rises >= max(8, steps.shape[1] / 4)) & (50 * (steps < 0).sum(axis=1) <= rises)
        uneven = steps.max(axis=1, initial=0) * rises > 1.2 * gains
        return np.asarray(rising & uneven & (steps.sum(axis=1) >= 0.3 * gains))


def is_running_total(series: Series) -> bool:
    """Whether a series starts as a register does. A few readings may just be one rising shape."""
    first = series.read(0, 48)
    if len(first) < 48 or np.count_nonzero(first[1:] < first[:-1]) > 3:
        return False
    return bool(are_running_totals(series.read(0, 2**12)[None])[0])
