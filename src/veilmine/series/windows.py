"""Where the windows of a series lie: on a regular grid, and never across a gap."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from veilmine._runtime.arrays import Ints, starts_of
from veilmine.errors import as_written
from veilmine.io.times.durations import DAY, WEEK, microseconds
from veilmine.series.parameters import WindowParameters
from veilmine.series.read.readings import Series

BLOCK = 2**20


class _UnfitError(Exception):
    """Says why no window fits, as the end of a sentence about the series."""


@dataclass(frozen=True)
class Placement:
    """The positions of the windows of one series.

    Stretch i has windows `step` apart from `firsts[i]`, numbered from `ordinals[i]`.

    `across_gaps` windows were left out. If no window fits the series at all, `problem` says why.
    """

    window: int
    step: int
    firsts: Ints
    ordinals: Ints
    across_gaps: int = 0
    problem: str | None = None

    def blocks(self) -> Iterator[Ints]:
        """The starts of all windows, in pieces that each span a bounded number of readings."""
        span, done = max(min(BLOCK, BLOCK // 8 * self.step), 4 * self.window), 0
        while done < self.ordinals[-1]:
            stretch = int(np.searchsorted(self.ordinals, done, "right")) - 1
            end = self.firsts[stretch] + (done - self.ordinals[stretch]) * self.step + span
            last = int(np.searchsorted(self.firsts, end)) - 1
            before_end = self.ordinals[last] - (self.firsts[last] - end) // self.step
            numbers = np.arange(done, min(before_end, self.ordinals[last + 1]))
            of = (
                stretch if last == stretch else np.searchsorted(self.ordinals, numbers, "right") - 1
            )
            yield self.firsts[of] + (numbers - self.ordinals[of]) * self.step
            done += len(numbers)


def place_windows(series: Series, parameters: WindowParameters) -> Placement:
    """Lay the windows that `parameters` ask for over `series`."""
    try:
        return _place(series, parameters)
    except _UnfitError as error:
        problem = f"Series {series.name!r} {as_written(error)}."
        return Placement(1, 1, np.empty(0, np.int64), np.zeros(1, np.int64), problem=problem)


def _place(series: Series, parameters: WindowParameters) -> Placement:
    offset, timeline = parameters.offset, series.timeline
    if len(series) < 2 and parameters.window != len(series):
        raise _UnfitError(f"has {'one reading' if len(series) else 'no readings'}: too few")
    window = _in_readings("`--window`", parameters.window, series)
    step = _in_readings("`--step`", parameters.step or parameters.window, series)
    if window < (word := getattr(parameters, "word", 0)):
        raise _UnfitError(
            f"has {window} readings in {parameters.window}, fewer than the {word} "
            "letters of `--word`. Shorten the word or lengthen the window"
        )
    if len(series) - offset < window:
        raise _UnfitError(
            f"has {len(series):,} readings, shorter than the window of {window:,}"
            + (f" after `--offset {offset:,}`. Lower either" if offset else ". Lower `--window`")
        )
    positions = timeline.positions if timeline else np.zeros(1, np.int64)
    slots = timeline.slots if timeline else positions
    ends = np.append(positions[1:], len(series))
    usable = ends > offset
    shifts, ends = (slots - positions)[usable], ends[usable]
    positions = np.maximum(positions[usable], offset)
    origin = int(positions[0] + shifts[0])
    if timeline and parameters.by_clock:
        origin = _first_boundary(origin, step, timeline.interval)
    firsts = np.maximum(positions + shifts, origin)
    firsts += (origin - firsts) % step - shifts
    counts = np.maximum(0, (ends - window - firsts) // step + 1)
    possible = int(ends[-1] + shifts[-1] - window - origin) // step + 1
    if possible <= 0 and not counts.any():
        raise _UnfitError(
            f"ends before one whole window of {parameters.window}, which starts at midnight "
            "(on Monday for weeks). Lower `--window`, or give it as a number of readings"
        )
    skipped = max(0, possible - int(counts.sum()))
    return Placement(window, step, firsts[counts > 0], starts_of(counts[counts > 0]), skipped)


def _in_readings(flag: str, length: int | str, series: Series) -> int:
    if isinstance(length, int):
        return length
    if series.timeline is None or not series.timeline.clock:
        raise _UnfitError(
            f"has no timestamps, which {flag} {length} needs. Name their column with `--time`, or "
            f"give {flag} as a number of readings"
        )
    readings, rest = divmod(microseconds(length), series.timeline.interval)
    if rest:
        raise _UnfitError(
            f"has a reading every {series.timeline.spacing}, and {flag} {length} is no multiple "
            "of that. Choose one that is"
        )
    return readings


def _first_boundary(slot: int, step: int, interval: int) -> int:
    """The first slot from `slot` on where a window starts, counting from a (Monday) midnight."""
    unit = WEEK if step * interval % WEEK == 0 else DAY
    if unit % (step * interval) == 0:
        return slot + -slot % step
    time = slot * interval
    return -(-(time + -time % unit) // interval)
