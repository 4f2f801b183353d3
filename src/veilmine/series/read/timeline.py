"""When a series was sampled: its interval, its gap-free runs, and its clock."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from veilmine._runtime.arrays import Ints
from veilmine.io.times.durations import DAY, HOUR, MINUTE, SECOND, spell_duration
from veilmine.io.times.timestamps import TICK
from veilmine.series.read.spool import StoredArray

MONDAY = 4 * DAY  # The first Monday of 1970.

_CHUNK = 2**19
SLACK = 0.4  # A step this share of the interval longer or shorter is still regular.
ROUND_INTERVALS = np.array(
    [n * unit for unit in (SECOND, MINUTE) for n in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)]
    + [n * HOUR for n in (1, 2, 3, 4, 6, 8, 12, 24, 168)]
    + [n * 1000 for n in (1, 2, 4, 5, 8, 10, 20, 25, 40, 50, 100, 125, 200, 250, 500)]
)


class Times(NamedTuple):
    """Times as the data had them: datetimes or plain numbers, and any offsets from UTC."""

    wall: NDArray[Any]
    offsets: Ints | None

    @classmethod
    def of_labels(cls, labels: Sequence[str | float | None]) -> "Times | None":
        """The inverse of `labels`; None if one is missing."""
        moments = [datetime.fromisoformat(each) for each in labels if isinstance(each, str)]
        if len(moments) < len(labels):
            return None if None in labels else cls(np.array(labels, np.float64), None)
        wall = np.array([each.replace(tzinfo=None) for each in moments], "datetime64[us]")
        ahead = [each.utcoffset() for each in moments]
        return cls(wall, None if None in ahead else np.array(ahead, "m8[us]").view(np.int64))

    def labels(self) -> list[str] | list[float]:
        """ISO 8601 texts, or the numbers."""
        if self.wall.dtype.kind != "M":
            return list(self.wall.tolist())
        whole = not (self.wall.view(np.int64) % SECOND).any()
        texts: list[str] = np.datetime_as_string(self.wall, "s" if whole else "us").tolist()
        if self.offsets is None:
            return texts
        return [
            f"{text}{'-' if ahead < 0 else '+'}{abs(ahead) // 60:02}:{abs(ahead) % 60:02}"
            for text, ahead in zip(texts, (self.offsets // MINUTE).tolist(), strict=True)
        ]


@dataclass(frozen=True)
class Timeline:
    """A series' gap-free runs: run i starts at reading `positions[i]` and slot `slots[i]`.

    `times` ascend. They are wall-clock times if `by_clock`, and slots then count intervals from a
    Monday midnight; otherwise they are instants. `zones` has the times from which each offset
    from UTC holds, and the offsets.
    """

    times: StoredArray
    clock: bool
    by_clock: bool
    zones: tuple[Ints, Ints] | None
    interval: int
    positions: Ints
    slots: Ints

    @classmethod
    def of(
        cls,
        times: StoredArray,
        *,
        clock: bool,
        by_clock: bool,
        zones: tuple[Ints, Ints] | None,
        interval: int | None = None,
    ) -> Self:
        """The runs of these times, at their usual step unless the `interval` is known."""
        interval, phase = _find_step_and_phase(times, clock, interval)
        origin = (MONDAY + phase if by_clock else int(times[:1][0])) - interval // 2
        positions, slots = [np.zeros(1, np.int64)], [(times[:1] - origin) // interval]
        for first, chunk in _overlapping_chunks(times):
            slot = (chunk - origin) // interval
            regular = np.abs(np.diff(chunk) - interval) <= SLACK * interval
            if by_clock:
                regular &= np.diff(slot) == 1
            breaks = np.flatnonzero(~regular) + 1
            positions.append(first + breaks)
            slots.append(slot[breaks])
        runs = np.concatenate(positions), np.concatenate(slots)
        return cls(times, clock, by_clock, zones, interval, *runs)

    @property
    def spacing(self) -> str:
        """The interval, for people and for comparing sites."""
        return spell_duration(self.interval) if self.clock else f"{self.interval / TICK:g}"

    def at(self, positions: Ints) -> Times:
        """The times of the readings at these ascending positions."""
        groups = np.split(positions, np.flatnonzero(np.diff(positions // _CHUNK)) + 1)
        times = np.concatenate([self.times[g[0] : g[-1] + 1][g - g[0]] for g in groups])
        if not self.clock:
            return Times(times / TICK, None)
        if self.zones is None:
            return Times(times.view("datetime64[us]"), None)
        offsets = self.zones[1][np.searchsorted(self.zones[0][1:], times, "right")]
        return Times((times if self.by_clock else times + offsets).view("datetime64[us]"), offsets)


def _overlapping_chunks(times: StoredArray) -> Iterator[tuple[int, Ints]]:
    for first in range(0, len(times) - 1, _CHUNK):
        yield first, times[first : first + _CHUNK + 1]


def _find_step_and_phase(times: StoredArray, clock: bool, known: int | None) -> tuple[int, int]:
    """The usual step between readings, and how long after the start of a slot they come."""
    if len(times) < 2:
        return known or SECOND, 0
    if not known and len(times) <= 2**14 and np.ptp(steps := np.diff(whole := times[:])) == 0:
        return int(steps[0]), int((whole[0] - MONDAY) % steps[0])  # A short cut, for many series.
    pairs = np.arange(0, len(times) - 1, (len(times) - 1) // 2**14 | 1)
    sampled = [
        (chunk[chosen], chunk[chosen + 1])
        for first, chunk in _overlapping_chunks(times)
        for chosen in [pairs[pairs // _CHUNK == first // _CHUNK] - first]
    ]
    before, after = np.concatenate(sampled, axis=1)
    steps = after - before
    distinct, counts = np.unique(steps, return_counts=True)
    interval = known or int(distinct[np.argmax(counts)])
    jitter = bool((steps % interval).any()) or counts.max() < 0.2 * len(steps)
    if jitter and not known and counts.max() < 0.9 * len(steps):
        interval = int(np.sort(steps)[(len(steps) - 1) // 2])
        nearest = int(ROUND_INTERVALS[np.argmin(np.abs(ROUND_INTERVALS - interval))])
        if clock and abs(nearest - interval) <= 0.05 * interval:
            interval = nearest
    early = interval // 10 if jitter else 0
    return interval, int(np.median((before - MONDAY + early) % interval)) - early
