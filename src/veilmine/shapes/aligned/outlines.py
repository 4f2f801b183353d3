"""Sliding windows as outlines: a bounded number of means each, whatever their length."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from veilmine._runtime.arrays import Flags, Floats, Ints, starts_of
from veilmine._runtime.compiled import kernel
from veilmine.series.parameters import MAX_COUNT
from veilmine.series.tracks import Track
from veilmine.shapes.aligned.spacing import Singles
from veilmine.shapes.survey import Survey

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
    """Some nearby windows of the track with this number."""

    series: int
    starts: Ints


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


class SlidingWindows:
    """The windows to search, which are normalised as the `survey` of their `tracks` says.

    A *place* numbers the readings of all series in one line, with room between the series.
    """

    def __init__(self, tracks: Sequence[Track], survey: Survey) -> None:
        self.tracks, self.survey, self.window = tracks, survey, survey.readings
        placements = [track.placement for track in tracks]
        self.step = next(each.step for each in placements if each.problem is None)
        self._origins = starts_of([len(track.variables[0]) + 2 * self.window for track in tracks])
        most = tracks[0].asked.max_windows or MAX_COUNT
        self._counts = [min(int(each.ordinals[-1]), most) for each in placements]
        self.count = sum(self._counts)

    def by_track(self, places: Ints) -> Iterator[tuple[Track, Ints, Ints]]:
        """Each track that has some of the `places`, their starts there, rising, and their rows."""
        order = np.argsort(places)
        edges = np.searchsorted(places[order], self._origins)
        for number in np.flatnonzero(np.diff(edges)).tolist():
            rows = order[edges[number] : edges[number + 1]]
            yield self.tracks[number], places[rows] - self._origins[number], rows

    def blocks(self) -> Iterator[list[Stretch]]:
        """All windows, in groups that span a bounded number of readings."""
        size, held = max(1, BLOCK // self.step), 0
        block: list[Stretch] = []
        for piece in self._pieces(size):
            block.append(piece)
            held += len(piece.starts)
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
        share = room / self.count
        if share >= 1:
            return self.outlines(list(self._pieces(BLOCK)), every)
        # Drawn at random, since a fixed stride could fall in step with a week or a season.
        random = np.random.default_rng(0)
        pieces = [p for p in self._pieces(_PIECE_LENGTHS * lengths) if random.random() < share]
        return self.outlines(pieces or [next(self._pieces(room))], every)

    def outlines(self, stretches: Sequence[Stretch], every: int = 1) -> Outlines:
        return Outlines.join([self._outline(stretch, every) for stretch in stretches])

    def _pieces(self, size: int) -> Iterator[Stretch]:
        for number, left in enumerate(self._counts):
            for block in self.tracks[number].placement.blocks():
                starts, left = block[: max(left, 0)], left - len(block)
                for first in range(0, len(starts), size):
                    yield Stretch(number, starts[first : first + size])

    def _outline(self, stretch: Stretch, every: int) -> Outlines:
        track, starts = self.tracks[stretch.series], stretch.starts[::every]
        first = int(starts[0])
        values, starts = track.read(first, int(starts[-1]) + self.window), track.complete(starts)
        scalings = track.scalings(self.survey.scalings)
        for row, (mean, deviation) in zip(values, scalings or (), strict=False):
            row[:] = (row - mean) / (deviation or 1.0)
        width = -(-self.window // POINTS)
        offsets = np.linspace(0, self.window - width, outline_size(self.window)).round()
        outlined = _outline(values, starts - first, offsets.astype(np.int64), width, not scalings)
        return Outlines(starts + self._origins[stretch.series], *outlined)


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
