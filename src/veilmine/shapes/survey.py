"""What all tracks show together, and so how each of them is normalised and sampled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import add
from typing import Self

import numpy as np

from veilmine._runtime.arrays import Floats, Ints
from veilmine.data.sums import Parts
from veilmine.errors import InputError
from veilmine.series.exact_sums import Moments
from veilmine.series.notes import NO_WHOLE_WINDOW
from veilmine.series.parameters import Scaling
from veilmine.series.tracks import Track, TrackFacts
from veilmine.shapes.normalising import Normalised, normalise
from veilmine.shapes.parameters import ShapeParameters

SAMPLED_WINDOWS = 2**15
SAMPLED_READINGS = 2**22


@dataclass(frozen=True)
class Survey:
    """The tracks have so many `windows`, each of so many `variables` and `readings` of each.

    `scalings` are the global ones, if those are asked for. `ranks` numbers the tracks by name.
    `small` has each variable's level in a small series: the lower quartile of the tracks' means.
    """

    windows: int
    variables: int
    readings: int
    scalings: Sequence[Scaling] | None
    ranks: Mapping[str, int]
    small: Floats

    @classmethod
    def of(cls, everyone: Sequence[TrackFacts], asked: ShapeParameters, windows: int) -> Self:
        """An `InputError` says so if the windows differ in size, or if none fits."""
        first = _common_extent(everyone, asked)
        moments = [each.moments for each in everyone if len(each.moments) == len(first.moments)]
        levels = [[abs(each.scaling().center) for each in own] for own in moments]
        pooled = [sum(own, Moments()).scaling() for own in zip(*moments, strict=True)]
        return cls(
            windows,
            len(first.moments),
            first.window,
            pooled if asked.normalize == "global" else None,
            {name: rank for rank, name in enumerate(sorted(each.name for each in everyone))},
            np.quantile(levels, 0.25, axis=0, method="lower"),
        )

    def normalised(self, track: Track, readings: Floats) -> Normalised:
        return normalise(readings, self.variables, track.scalings(self.scalings))

    def sampled(self, track: Track, starts: Ints) -> tuple[Ints, Floats]:
        """Which of these windows are in the sample, and keys that shuffle it: SplitMix64's.

        Each depends on its own place alone, so the sample is the same however tracks are grouped.
        """
        x = (starts + (self.ranks[track.name] << 40) + 1).astype(np.uint64) * 0x9E3779B97F4A7C15
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9
        x = (x ^ x >> 27) * 0x94D049BB133111EB
        keys = (x >> 11) * 2.0**-53
        room = min(SAMPLED_WINDOWS, max(256, SAMPLED_READINGS // (self.readings * self.variables)))
        return (rows := np.flatnonzero(keys < room / self.windows)), keys[rows]


def surveyed(tracks: Parts, asked: ShapeParameters) -> tuple[list[TrackFacts], Survey]:
    """The facts of all tracks in the data's order, and the survey of their whole windows."""
    counted = sorted(tracks.added(_counted, add), key=lambda pair: pair[0].order)
    everyone = [facts for facts, _ in counted]
    survey = Survey.of(everyone, asked, sum(windows for _, windows in counted))
    if not survey.windows:
        raise InputError(NO_WHOLE_WINDOW)
    return everyone, survey


def _counted(tracks: Sequence[Track]) -> list[tuple[TrackFacts, int]]:
    return [
        (each.facts(skipped=int(each.placement.ordinals[-1]) - len(each.whole)), len(each.starts))
        for each in tracks
    ]


def _common_extent(everyone: Sequence[TrackFacts], asked: ShapeParameters) -> TrackFacts:
    """The first track that has windows, which must be as large as those of all others."""
    if not (usable := [each for each in everyone if each.problem is None]):
        raise InputError(str(everyone[0].problem) if everyone else "The data holds no readings.")
    first = usable[0]
    for other in usable:
        if other.window != first.window:
            raise InputError(
                f"A window of {asked.window} has {first.window:,} readings in series "
                f"{first.name!r} and {other.window:,} in {other.name!r}. Bring them to one rate "
                "with `--resample`."
            )
        if len(other.moments) != len(first.moments):
            raise InputError(f"Series {first.name!r} and {other.name!r} differ in their variables.")
    if first.window < 2:
        raise InputError(
            f"A window of {asked.window} holds one reading, which has no shape. Lengthen "
            "`--window`."
        )
    return first
