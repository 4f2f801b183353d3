"""One series, and how rows in any order become one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from veilmine._runtime.arrays import Floats, Ints
from veilmine.errors import InputError
from veilmine.io.times.durations import HOUR
from veilmine.series.read.spool import Spool, Spooled, StoredArray
from veilmine.series.read.timeline import Timeline


class ColumnTypes(NamedTuple):
    """Arrow's names for the types that the ids and the times came in; None for text."""

    series: str | None = None
    time: str | None = None


@dataclass(frozen=True, eq=False)
class Series:
    """Readings in time order, NaN where one is missing. `cleaning` counts what was done to them.

    The variables of one id have the same `owner`. `variable` is the name of a lone column of
    readings, "" for one of several, and None for an array. `signs` are a private run's votes.
    `order` sorts the series of several workers as the data does.
    """

    name: str
    values: StoredArray
    timeline: Timeline | None = None
    cleaning: Counter[str] = field(default_factory=Counter)
    types: ColumnTypes = field(default_factory=ColumnTypes)
    owner: str = ""
    variable: str | None = None
    signs: Sequence[Ints] = ()
    order: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.values)

    def __sizeof__(self) -> int:
        """The readings' size, so that Dask sends tasks to them and not them to tasks."""
        return 16 * len(self)

    def read(self, start: int, stop: int) -> Floats:
        """A slice in the one form that the kernels are compiled for."""
        values = np.ascontiguousarray(self.values[start:stop], np.float64).view()
        values.flags.writeable = False
        return values


class SeriesBuilder:
    """Collects the rows of one series. Only a series that is out of order is held in memory."""

    def __init__(self, known: Series, spool: Spool, *, by_clock: bool) -> None:
        """`known` is the series without its readings."""
        self._known, self._spool, self._by_clock = known, spool, by_clock
        self.cleaning = known.cleaning.copy()
        self.signs: list[Ints] = []
        self._values, self._times = Spooled(spool, np.float64), Spooled(spool, np.int64)
        self._zones: list[Ints] = []
        self._kind: tuple[int, bool] | None = None
        self._last, self._ascending = -(2**62), True

    def __len__(self) -> int:
        return len(self._values)

    def extend(self, values: Floats, stamps: Ints, *, clock: bool) -> None:
        """`stamps` has no line, or what the clock showed, and perhaps the offsets from UTC."""
        kind = len(stamps), clock
        if self._kind and bool(self._kind[0]) != bool(len(stamps)):
            raise InputError(
                "The tables are timed in different ways. Give all of them timestamps, or add "
                "`--no-time`."
            )
        if self._kind not in (None, kind):
            raise InputError(
                f"The rows of series {self._known.name!r} are timed in different ways. Give all "
                "of them timestamps, and all or none a time zone."
            )
        self._kind = kind
        self._values.extend(values)
        if not stamps.size:
            return
        times = stamps[0]
        for offsets in stamps[1:]:
            times = times if self._by_clock else times - offsets
            order = np.argsort(times, kind="stable")
            changes = order[np.diff(offsets[order], prepend=2**62) != 0]
            self._zones.append(np.stack([times[changes], offsets[changes]]))
        self._ascending &= bool(times[0] > self._last and (times[1:] > times[:-1]).all())
        self._last = int(times[-1])
        self._times.extend(times)

    def finish(self) -> Series:
        timeline = None
        if self._kind and len(self._times):
            if not self._ascending:
                self._put_in_order()
            timeline = Timeline.of(
                self._times, clock=self._kind[1], by_clock=self._by_clock, zones=self._merge_zones()
            )
            self.cleaning["gaps"] = len(timeline.positions) - 1
        known = replace(self._known, cleaning=self.cleaning, signs=self.signs)
        return replace(known, values=self._values, timeline=timeline)

    def _put_in_order(self) -> None:
        times, values = self._times[:], self._values[:]
        self.cleaning["unsorted"] = int((times[1:] < times[:-1]).sum())
        order = np.argsort(times, kind="stable")
        times, values = times[order], values[order]
        firsts = np.flatnonzero(np.diff(times, prepend=times[0] - 1))
        if len(firsts) < len(times):
            self.cleaning["repeated"] = len(times) - len(firsts)
            # Repeats are added from the smallest up, so that the order of rows cannot matter.
            repeats = np.flatnonzero(np.repeat((n := np.diff(firsts, append=len(times))) > 1, n))
            values[repeats] = values[repeats][np.lexsort((values[repeats], times[repeats]))]
            values = run_means(values, firsts)
        self._times, self._values = Spooled(self._spool, np.int64), Spooled(self._spool, np.float64)
        self._times.extend(times[firsts])
        self._values.extend(values)

    def _merge_zones(self) -> tuple[Ints, Ints] | None:
        if not self._zones:
            return None
        times, offsets = np.concatenate(self._zones, axis=1)
        if self._by_clock and np.ptp(offsets) > HOUR:
            raise InputError(
                f"The timestamps of series {self._known.name!r} are in several time zones, so a "
                "day has no one midnight. Choose the clock with `--timezone`, as in "
                "`--timezone UTC`."
            )
        order = np.lexsort((offsets, times))
        return times[order], offsets[order]


def run_means(values: Floats, firsts: Ints) -> Floats:
    """The mean of the finite values in each run that starts at one of `firsts`, or NaN."""
    finite = np.isfinite(values)
    with np.errstate(all="ignore"):
        sums = np.add.reduceat(np.where(finite, values, 0.0), firsts)
        return sums / np.add.reduceat(finite.astype(np.int64), firsts)
