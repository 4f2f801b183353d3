"""SAX words on a fixed grid, where no window's word depends on readings outside it.

The usual scan finds a series' interval and grid from all its rows, so one window's rows can move
every other window. Here the grid is fixed beforehand, which differential privacy by window needs.
"""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from veilmine._runtime.arrays import Flags, Ints
from veilmine.io.times.durations import microseconds
from veilmine.series.parameters import MotifParameters
from veilmine.series.read.readings import Series
from veilmine.series.read.spool import StoredArray
from veilmine.series.read.timeline import MONDAY, SLACK
from veilmine.series.windows import BLOCK
from veilmine.series.words import sax
from veilmine.series.words.scan import TrivialMatches
from veilmine.series.words.word_counts import WordCounts


class GridWindows(NamedTuple):
    """Where windows begin on the grid, their first readings, and how many readings they hold."""

    begins: Ints
    firsts: Ints
    sizes: Ints

    def where(self, chosen: Flags) -> "GridWindows":
        return GridWindows(*(each[chosen] for each in self))


def grid_lengths(parameters: MotifParameters) -> tuple[int, int]:
    """The window and the step, which must be of one kind: in readings or in microseconds."""
    window, step = parameters.window, parameters.step or parameters.window
    return (
        window if isinstance(window, int) else microseconds(window),
        step if isinstance(step, int) else microseconds(step),
    )


def fixed_grid_words(series: Series, parameters: MotifParameters) -> WordCounts:
    """The words of one series, normalised by each window or by the public scaling."""
    return WordCounts.sum(map(WordCounts.of, _codes(series, parameters)))


def grid_windows(
    series: Series, length: int, step: int, offset: int, by_clock: bool
) -> Iterator[GridWindows]:
    """Blocks of the evenly spaced windows of a series, each judged by its own times alone."""
    if not by_clock:
        yield from _by_position(series, length, step, offset)
    elif series.timeline is not None:
        yield from _by_clock(series.timeline.times, length, step)


def _codes(series: Series, parameters: MotifParameters) -> Iterator[Ints]:
    length, step = grid_lengths(parameters)
    matches = TrivialMatches(length)
    for windows in grid_windows(series, length, step, parameters.offset, parameters.by_clock):
        windows = windows.where(windows.sizes >= parameters.word)
        if not len(windows.firsts):
            continue
        origin = int(windows.firsts[0])
        values = series.read(origin, int((windows.firsts + windows.sizes).max()))
        codes = np.empty(len(windows.firsts), np.int64)
        for size in np.unique(windows.sizes).tolist():
            alike = windows.sizes == size
            shape = size, parameters.word, parameters.alphabet, parameters.public_scaling
            # Shared running sums would let a neighbour's place change how this one is rounded.
            found = sax.encode(values, windows.firsts[alike] - origin, *shape, share_sums=False)
            codes[alike] = found.codes
        begins, codes = windows.begins[codes >= 0], codes[codes >= 0]
        yield codes[matches.kept(begins, codes)] if step < length else codes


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
