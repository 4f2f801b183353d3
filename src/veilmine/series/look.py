"""The look at series: noisy votes on how they are written, before anything is learned from them.

A voter is a whole series if that is the unit. Otherwise it is one day of a series or, without
times, the positions of one window. Its ballot depends on its own rows alone.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine.data.sums import SumQuery
from veilmine.errors import InputError
from veilmine.io.times.durations import DAY, microseconds
from veilmine.privacy.dp.mechanisms import Spending
from veilmine.privacy.dp.noisy_sums import Sums
from veilmine.series.grid import grid_tracks
from veilmine.series.parameters import WindowParameters
from veilmine.series.read import votes
from veilmine.series.read.readings import Series
from veilmine.series.read.series_options import SeriesOptions, within_days
from veilmine.series.read.votes import SIGN_BITS, Finding, Sign
from veilmine.series.units import SeriesSource

WHOLE = 1024
"""The most that a ballot measures, in L2."""
_OF_VOTER = 0.4  # Of that, for being counted. A voter's findings share the rest.
_OF_FINDINGS = math.sqrt(1 - _OF_VOTER**2)
_NEARLY_ALL = 0.8
_UNREAD = {
    Finding.NO_TIME: "Hardly any time can be read. Check `--time` and `--date-order`.",
    Finding.NO_READING: (
        "Hardly any reading is a number. Check `--value`, `--decimal`, `--separator` and "
        "`--skip-rows`."
    ),
}


@dataclass(frozen=True)
class SeriesLook(SumQuery[SeriesSource]):
    """The votes of series that are read by these `options`, for a search with these `windows`."""

    options: SeriesOptions
    windows: WindowParameters

    @property
    def norm(self) -> float:
        """The most that one unit moves the tally, in L2.

        A ballot that comes or goes moves it by `WHOLE`, and one that changes by root 2 times that.
        """
        options, window = self.options, self.windows.window
        if options.privacy_unit != "window" or (window == "1d" and self._within_days):
            return WHOLE
        if isinstance(window, int):  # Each of its rows may lie in a day of its own, or two by UTC.
            aligned = self.windows.step in (None, window)
            voters = 2 * window if options.time is not False else 1 if aligned else 2
        else:
            days = -(-microseconds(window) // DAY) + 1
            moved = options.timezone or options.interval_end
            voters = 1 if self._within_days else 2 * (days + 2) if moved else days
        return math.sqrt(2) * voters * WHOLE

    @property
    def _within_days(self) -> bool:
        window, step = self.windows.window, self.windows.step
        return within_days(window, step or window) and self.options.any_day_order

    def fits(self, rows: SeriesSource) -> bool:
        return False  # No site is asked: its owner has settled how its series are written.

    def total(self, rows: SeriesSource) -> Ints:
        """The sum of the ballots of all voters."""
        owners: dict[str, list[Series]] = {}
        for each in rows.series or ():
            owners.setdefault(each.owner, []).extend([each] * bool(each.signs))
        voters = [self._voters(own) for own in owners.values() if own]
        signs = np.concatenate([np.empty(0, np.int64), *(each for each, _ in voters)])
        found = votes.findings(signs, self.options)[:, 1:]
        found[:, -1] = np.concatenate([np.empty(0, np.bool_), *(each for _, each in voters)])
        for unread in _UNREAD:  # Nothing else matters then.
            found[found[:, unread - 1]] = np.arange(1, len(Finding)) == unread
        weights = _OF_FINDINGS * WHOLE / np.sqrt(np.maximum(found.sum(axis=1), 1))
        return np.append(int(_OF_VOTER * WHOLE) * len(found), weights.astype(np.int64) @ found)

    def _voters(self, variables: Sequence[Series]) -> tuple[Ints, Flags]:
        """Each voter's joined signs, and whether its readings are a running total."""
        packed = np.concatenate([part for each in variables for part in each.signs])
        if self.options.time is False:  # The signs of another file that has times are by day.
            packed = packed[packed & Sign.TIME.value == 0]
        keys, asked = packed >> SIGN_BITS, self.options.cumulative is None
        if self.options.privacy_unit != "window":
            totals = [0] * (asked and any(map(votes.is_running_total, variables)))
        else:
            totals = [key for each in variables if asked for key in self._running_totals(each)]
            if self.options.time is False:
                keys = (keys - self.windows.offset) // int(self.windows.window)
        voters, places = np.unique(keys, return_inverse=True)
        signs = np.zeros(len(voters), np.int64)
        np.bitwise_or.at(signs, places, packed)
        return signs, np.isin(voters, totals)

    def _running_totals(self, series: Series) -> Iterator[int]:
        """The voters whose readings rise from a level that one of them could not have built up."""
        timed, offset = self.options.time is not False, self.windows.offset
        days = WindowParameters(window="1d") if timed else replace(self.windows, step=None)
        for track in grid_tracks([series], days):
            for starts in track.placement.blocks():
                rows = track.windows(starts)
                rising = votes.are_running_totals(rows) & (rows[:, 0] >= rows[:, -1] / 2)
                if timed and (times := track.sightings(starts).times):
                    yield from (times.wall[rising].view(np.int64) // DAY).tolist()
                else:
                    yield from ((starts[rising] - offset) // track.placement.window).tolist()

    def read(self, read: Callable[[SeriesOptions], Sums[SeriesSource]]) -> Sums[SeriesSource]:
        """What `read` gives by the options that the votes settle, for the look's share."""
        held = read(self.options)
        settled = self.settle(*held.measure(self, Spending.first))
        # Where both orders fit, the day was put first already.
        again = replace(settled, date_order=self.options.date_order) != self.options
        return (
            read(settled)
            if again or settled.date_order not in (self.options.date_order, "dmy")
            else held
        )

    def settle(self, tally: Floats, sigma: float) -> SeriesOptions:
        """The options, given a noisy tally. If the data is misread, an error names the flag."""
        counts = tally / WHOLE / np.array([_OF_VOTER, *[_OF_FINDINGS] * (len(tally) - 1)])
        options, found = self.options, votes.carried(counts, sigma / WHOLE / _OF_FINDINGS)
        for unread, message in _UNREAD.items():
            if unread in found and counts[unread] > _NEARLY_ALL * counts[Finding.VOTER]:
                raise InputError(message)
        if Finding.UNCLEAR_MARK in found:
            raise InputError(f"Readings like '1.234' {votes.UNCLEAR_MARK}.")
        by_window = options.privacy_unit == "window"
        if Finding.RUNNING_TOTAL in found:
            needs = " `--cumulative` needs `--privacy-unit series`." * by_window
            raise InputError(votes.RUNNING_TOTAL + needs)
        orders = found & {Finding.UNCLEAR_ORDER, Finding.MONTH_FIRST, Finding.DAY_FIRST}
        if not self._within_days and (orders if by_window else Finding.UNCLEAR_ORDER in found):
            raise InputError(f"Dates like '01/02/2024' {votes.UNCLEAR_ORDER}.")
        # No vote may move a window's rows into other windows.
        settled = votes.settled(options, found - orders if by_window else found)
        if by_window and settled.interval_end != options.interval_end:
            raise votes.interval_end_error(settled.interval_end)
        return settled
