"""Sliding windows as outlines: a bounded number of means each, whatever their length."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from veilmine._runtime.arrays import Floats, Ints, starts_of
from veilmine._runtime.compiled import kernel
from veilmine.series.shapes.aligned.spacing import Flags, Singles

POINTS = 64
BLOCK = 2**15
SAMPLED_WINDOWS = 2**16
SAMPLED_LENGTHS = 2048
_PIECE_LENGTHS = 8
_PHASES = 128


def outline_size(window: int) -> int:
    """How many means stand for one variable of a window."""
    return -(-window // -(-window // POINTS))


class Stretch(NamedTuple):
    """`windows` windows of one series, a step apart from `first`, with no gap among them."""

    series: int
    first: int
    windows: int


class Outlines(NamedTuple):
    """The windows that miss no reading, in order. `squares` is each outline's mean square."""

    places: Ints
    points: Singles
    squares: Singles
    flat: Flags

    def distances(self, centres: Singles) -> Singles:
        """The mean squared difference from each centre (a row) to each window."""
        distances: Singles = (centres * np.float32(-2 / centres.shape[1])) @ self.points.T
        distances += self.squares
        distances += np.square(centres).mean(axis=1, keepdims=True)
        return distances

    def take(self, rows: Ints | Flags | slice) -> "Outlines":
        return Outlines(self.places[rows], self.points[rows], self.squares[rows], self.flat[rows])

    @staticmethod
    def join(parts: Sequence["Outlines"]) -> "Outlines":
        return Outlines(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class SlidingWindows:
    """The windows to search. `read(series, start, stop)` gives a row for each variable.

    Readings come scaled already, unless `by_window` asks for each window to be z-normalised.
    A *place* numbers the readings of all series in one line, with room between the series.
    """

    read: Callable[[int, int, int], Floats]
    stretches: Sequence[Stretch]
    window: int
    step: int = 1
    by_window: bool = True

    @cached_property
    def _origins(self) -> Ints:
        ends = np.zeros(max(each.series for each in self.stretches) + 1, np.int64)
        for series, first, windows in self.stretches:
            ends[series] = max(ends[series], first + windows * self.step + 2 * self.window)
        return starts_of(ends)

    def locate(self, places: Ints) -> tuple[Ints, Ints]:
        """The series of each place, and its position there."""
        series = np.searchsorted(self._origins, places, "right") - 1
        return series, places - self._origins[series]

    def blocks(self) -> Iterator[list[Stretch]]:
        """All windows, in groups that span a bounded number of readings."""
        size, held = max(1, BLOCK // self.step), 0
        block: list[Stretch] = []
        for piece in self._pieces(size):
            block.append(piece)
            held += piece.windows
            if held >= size:
                yield block
                block, held = [], 0
        if block:
            yield block

    def sample(self) -> Outlines:
        """All windows of a short input; of a long one, pieces drawn evenly from end to end."""
        every = max(1, self.window // _PHASES // self.step)
        lengths = max(1, self.window // self.step)
        room = min(SAMPLED_WINDOWS * every, SAMPLED_LENGTHS * lengths)
        share = room / sum(each.windows for each in self.stretches)
        if share >= 1:
            return self.outlines(list(self._pieces(BLOCK)), every)
        # Drawn at random, since a fixed stride could fall in step with a week or a season.
        random = np.random.default_rng(0)
        pieces = [p for p in self._pieces(_PIECE_LENGTHS * lengths) if random.random() < share]
        return self.outlines(pieces or [next(self._pieces(room))], every)

    def outlines(self, stretches: Sequence[Stretch], every: int = 1) -> Outlines:
        return Outlines.join([self._outline(stretch, every) for stretch in stretches])

    def _pieces(self, size: int) -> Iterator[Stretch]:
        for series, first, windows in self.stretches:
            for done in range(0, windows, size):
                yield Stretch(series, first + done * self.step, min(size, windows - done))

    def _outline(self, stretch: Stretch, every: int) -> Outlines:
        starts = np.arange(0, stretch.windows, every) * self.step
        stop = stretch.first + int(starts[-1]) + self.window
        values = np.array(self.read(stretch.series, stretch.first, stop), np.float64, order="C")
        missing = starts_of(np.asarray(~np.isfinite(values).all(axis=0), np.int64))
        starts = starts[missing[starts + self.window] == missing[starts]]
        width = -(-self.window // POINTS)
        offsets = np.linspace(0, self.window - width, outline_size(self.window)).round()
        points, squares, flat = _outline(
            values, starts, offsets.astype(np.int64), width, self.by_window
        )
        places = starts + stretch.first + self._origins[stretch.series]
        return Outlines(places, points, squares, flat)


@kernel
def _outline(
    values: Floats, starts: Ints, offsets: Ints, width: int, by_window: bool
) -> tuple[Singles, Singles, Flags]:
    variables, size = len(values), len(offsets)
    points = np.empty((len(starts), variables * size), np.float32)
    squares = np.zeros(len(starts), np.float32)
    flat = np.ones(len(starts), np.bool_)
    means, outline = np.empty(values.shape[1] - width + 1), np.empty(size)
    for variable in range(variables):
        # Summed afresh: a running sum would carry one huge reading's rounding into later windows.
        for i in range(len(means)):
            total = 0.0
            for j in range(width):
                total += values[variable, i + j]
            means[i] = total / width
        for row in range(len(starts)):
            level, spread, square = 0.0, 0.0, 0.0
            for j in range(size):
                outline[j] = means[starts[row] + offsets[j]]
                level += outline[j]
            level /= size
            for j in range(size):
                spread += (outline[j] - level) ** 2
            spread = np.sqrt(spread / size)
            varies = spread > 1e-13 * abs(level)
            flat[row] &= not varies
            scale = 1.0
            if by_window:
                scale = 1 / spread if varies else 0.0
            else:
                level = 0.0
            for j in range(size):
                point = (outline[j] - level) * scale
                points[row, variable * size + j] = point
                square += point * point
            squares[row] += square / (variables * size)
    return points, squares, flat
