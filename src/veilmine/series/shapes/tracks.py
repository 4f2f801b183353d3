"""Series with their windows, and blocks of those windows as matrices.

A window is one row. With several variables, it holds one variable's readings after another's.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from veilmine._runtime.arrays import Floats, Ints
from veilmine.errors import InputError
from veilmine.series.exact_sums import Moments, Summary, summarise
from veilmine.series.motifs.findings import SeriesFacts, Sightings
from veilmine.series.read.readings import Series
from veilmine.series.shapes.parameters import ShapeParameters
from veilmine.series.windows import BLOCK, Placement, place_windows


@dataclass(frozen=True, eq=False)
class Track:
    """One series, or several variables that were read from the same rows, and its windows."""

    name: str
    variables: tuple[Series, ...]
    placement: Placement

    def windows(self, starts: Ints) -> Floats:
        """A row for each of the ascending `starts`, NaN where a reading is missing."""
        window = self.placement.window
        if not len(starts):
            return np.empty((0, window * len(self.variables)))
        if starts[0] // BLOCK != starts[-1] // BLOCK and starts[-1] - starts[0] > BLOCK:
            groups = np.split(starts, np.flatnonzero(np.diff(starts // BLOCK)) + 1)
            return np.concatenate([self.windows(group) for group in groups])
        spans = [each.read(int(starts[0]), int(starts[-1]) + window) for each in self.variables]
        if (starts[1:] - starts[:-1] == window).all():
            parts = [span.reshape(-1, window) for span in spans]
        elif len(starts) * window < 2**12:  # A view takes longer to set up than this.
            parts = [span[(starts - starts[0])[:, None] + np.arange(window)] for span in spans]
        else:
            parts = [sliding_window_view(span, window)[starts - starts[0]] for span in spans]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    @cached_property
    def starts(self) -> Ints:
        """Where the windows start that have no missing reading."""
        pieces = self.placement.blocks()
        if any(moments.count < len(self.variables[0]) for moments in self.moments):
            pieces = (each[np.isfinite(self.windows(each)).all(axis=1)] for each in pieces)
        return np.concatenate([np.empty(0, np.int64), *pieces])

    def sightings(self, starts: Ints) -> Sightings:
        """The windows at the ascending `starts`, with their times."""
        timeline = self.variables[0].timeline
        return Sightings(self.name, starts, timeline.at(starts) if timeline else None)

    @property
    def moments(self) -> list[Moments]:
        """Of each variable."""
        return [moments for moments, _, _ in self._summaries]

    def facts(self, broken: int = 0) -> SeriesFacts:
        """What the notes tell of this track, in which `broken` windows lacked a reading."""
        parts = zip(self.variables, self._summaries, strict=True)
        first, *others = (SeriesFacts.of(each, self.placement, own) for each, own in parts)
        for other in others:
            missing = first.cleaning["missing"] + other.cleaning["missing"]
            first.cleaning |= other.cleaning | Counter(missing=missing)
        _, low, high = reduce(Summary.joined, self._summaries)
        cleaning = first.cleaning + Counter(skipped=broken)
        return replace(first, name=self.name, low=low, high=high, cleaning=cleaning)

    @cached_property
    def _summaries(self) -> list[Summary]:
        return list(map(summarise, self.variables))


def lay_tracks(
    series: Iterable[Series], parameters: ShapeParameters, variables: Sequence[str] = ()
) -> list[Track]:
    """A track for each series, or for each set of `variables` that share their rows."""
    grouped: dict[str, list[Series]] = {}
    for each in series:
        grouped.setdefault(each.owner if variables else each.name, []).append(each)
    tracks = []
    for name, own in grouped.items():
        if len({len(each) for each in own}) > 1:
            raise InputError(
                f"The variables of series {name!r} have readings at different times, so they make "
                "no joint shape. Give one column to `--value`."
            )
        tracks.append(Track(name, tuple(own), place_windows(own[0], parameters)))
    return tracks


class Extent(NamedTuple):
    """The size of a track's windows, or the `problem` that leaves it none."""

    name: str
    window: int
    variables: int
    problem: str | None

    @classmethod
    def of(cls, track: Track) -> "Extent":
        placement = track.placement
        return cls(track.name, placement.window, len(track.variables), placement.problem)


def common_extent(extents: Sequence[Extent], parameters: ShapeParameters) -> Extent:
    """The size that all windows share. Raises `InputError` if there is none, or several."""
    usable = [extent for extent in extents if extent.problem is None]
    if not usable:
        raise InputError(str(extents[0].problem) if extents else "The data holds no readings.")
    first = usable[0]
    for other in usable:
        if other.window != first.window:
            raise InputError(
                f"A window of {parameters.window} has {first.window:,} readings in series "
                f"{first.name!r} and {other.window:,} in {other.name!r}. Bring them to one rate "
                "with `--resample`."
            )
        if other.variables != first.variables:
            raise InputError(f"Series {first.name!r} and {other.name!r} differ in their variables.")
    if first.window < 2:
        raise InputError(
            f"A window of {parameters.window} holds one reading, which has no shape. Lengthen "
            "`--window`."
        )
    return first
