"""Windows on a fixed grid, where none depends on readings outside it.

`place_windows` finds a series' interval and grid from all its rows, so one window's rows can move
every other window. Here the grid is fixed beforehand, which differential privacy by window needs.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from veilmine._runtime.arrays import Flags, Ints
from veilmine.io.times.durations import microseconds
from veilmine.series.parameters import WindowParameters
from veilmine.series.read.readings import Series
from veilmine.series.read.spool import StoredArray
from veilmine.series.read.timeline import MONDAY, SLACK
from veilmine.series.tracks import Track
from veilmine.series.windows import BLOCK, Placement


class GridWindows(NamedTuple):
    """Where windows begin on the grid, their first readings, and how many readings they hold."""

    begins: Ints
    firsts: Ints
    sizes: Ints

    def where(self, chosen: Flags) -> "GridWindows":
        return GridWindows(*(each[chosen] for each in self))


def grid_lengths(parameters: WindowParameters) -> tuple[int, int]:
    """The window and the step, which must be of one kind: in readings or in microseconds."""
    window, step = parameters.window, parameters.step or parameters.window
    return (
        window if isinstance(window, int) else microseconds(window),
        step if isinstance(step, int) else microseconds(step),
    )


def grid_windows(series: Series, asked: WindowParameters) -> Iterator[GridWindows]:
    """Blocks of the evenly spaced windows of a series, each judged by its own times alone."""
    if not asked.by_clock:
        yield from _by_position(series, *grid_lengths(asked), asked.offset)
    elif series.timeline is not None:
        yield from _by_clock(series.timeline.times, *grid_lengths(asked))


def grid_tracks(variables: Sequence[Series], asked: WindowParameters) -> Iterator[Track]:
    """The windows of one owner's variables: a track for each number of readings that they hold."""
    blocks = [GridWindows(*np.empty((3, 0), np.int64)), *grid_windows(variables[0], asked)]
    _, firsts, sizes = np.concatenate(blocks, axis=1)
    for size in np.unique(sizes).tolist():
        own = firsts[sizes == size]
        placement = Placement(size, size, own, np.arange(len(own) + 1))
        yield Track(variables[0].owner, variables, placement, asked)


def _by_position(series: Series, length: int, step: int, offset: int) -> Iterator[GridWindows]:
    stop, stride = len(series) - length + 1, max(1, BLOCK // step) * step
    for origin in range(offset, stop, stride):
        firsts = np.arange(origin, min(stop, origin + stride), step)
        windows = GridWindows(firsts, firsts, np.full(len(firsts), length))
        if series.timeline is not None and length > 1:
            times = series.timeline.times[origin : int(firsts[-1]) + length]
            starts, lasts = firsts - origin, firsts - origin + length - 1
            usual = (times[lasts] - times[starts]) / (length - 1)
            windows = windows.where(_regular(_extreme_steps(times, starts, lasts), usual))
        yield windows


def _by_clock(times: StoredArray, length: int, step: int) -> Iterator[GridWindows]:
    """Windows from a Monday of 1970 on, kept if evenly spaced readings fill them."""
    done = None
    for origin in range(0, len(times), BLOCK):
        numbers, starts = np.unique((times[origin : origin + BLOCK] - MONDAY) // step, True)
        fresh = slice(int(numbers[0] == done), None)
        done, begins, starts = numbers[-1], numbers[fresh] * step + MONDAY, starts[fresh]
        if not len(starts):
            continue
        end = bisect_left(range(len(times)), begins[-1] + length, key=lambda i: times[i : i + 1][0])
        held = times[origin:end]
        windows = GridWindows(begins, starts, np.searchsorted(held, begins + length) - starts)
        begins, starts, sizes = windows.where(windows.sizes > 1)
        if len(starts):
            lasts = starts + sizes - 1
            # The step from the last reading round to the first shows a gap at either end.
            steps = [*_extreme_steps(held, starts, lasts), held[starts] + length - held[lasts]]
            yield GridWindows(begins, starts + origin, sizes).where(_regular(steps, length / sizes))


def _extreme_steps(times: Ints, starts: Ints, lasts: Ints) -> list[Ints]:
    """The shortest and the longest step within each window."""
    steps, edges = np.diff(times, append=0), np.stack([starts, lasts], axis=1).ravel()
    return [extreme.reduceat(steps, edges)[::2] for extreme in (np.minimum, np.maximum)]


def _regular(steps: list[Ints], usual: np.ndarray) -> Flags:
    return np.asarray((np.abs(np.stack(steps) - usual) <= SLACK * usual).all(axis=0))
