"""From tracks to a result of aligned motifs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from veilmine._runtime.arrays import Floats, Ints
from veilmine.errors import InputError
from veilmine.series.exact_sums import Moments
from veilmine.series.parameters import MAX_COUNT
from veilmine.series.places import occurrences_in
from veilmine.series.shapes.aligned.outlines import SlidingWindows, Stretch
from veilmine.series.shapes.aligned.search import Alignment, align
from veilmine.series.shapes.describe import group_at, shapes_of
from veilmine.series.shapes.normalising import normalise
from veilmine.series.shapes.parameters import ShapeParameters
from veilmine.series.shapes.results import SHOWN_UNUSUAL, Shapes, Unusual
from veilmine.series.shapes.tracks import Extent, Track, common_extent
from veilmine.series.windows import BLOCK


class _Scaler:
    """Normalises readings as `--normalize` asks, each variable by itself."""

    def __init__(self, tracks: Sequence[Track], normalize: str) -> None:
        self._tracks, self.by_window = tracks, normalize == "window"
        moments = [track.moments for track in tracks]
        if normalize == "global":
            pooled = [sum(each, Moments()) for each in zip(*moments, strict=False)]
            moments = [pooled] * len(tracks)
        self.scalings = [[each.scaling() for each in own] for own in moments]

    def read(self, number: int, start: int, stop: int) -> Floats:
        values = np.array([each.read(start, stop) for each in self._tracks[number].variables])
        if not self.by_window:
            for row, (mean, deviation) in zip(values, self.scalings[number], strict=True):
                row[:] = (row - mean) / (deviation or 1.0)
        return values

    def forms(self, number: int, starts: Ints) -> Floats:
        track, scalings = self._tracks[number], None if self.by_window else self.scalings[number]
        readings = np.ascontiguousarray(track.windows(starts))
        return normalise(readings, len(track.variables), scalings).forms

    def mean_form(self, starts: dict[int, Ints], window: int) -> Floats:
        size = max(1, BLOCK // window)
        sums = (
            self.forms(number, own[done : done + size]).sum(axis=0)
            for number, own in starts.items()
            for done in range(0, len(own), size)
        )
        return np.asarray(sum(sums) / sum(map(len, starts.values())))


def aligned_shapes(
    tracks: Sequence[Track], parameters: ShapeParameters, variables: tuple[str, ...]
) -> Shapes:
    """The aligned motifs of sliding windows. Shares and coverage are of the readings."""
    window = common_extent([Extent.of(track) for track in tracks], parameters).window
    stretches = list(_stretches(tracks, parameters.max_windows))
    if not stretches:
        raise _no_window(parameters)
    scaler, step = _Scaler(tracks, parameters.normalize), tracks[stretches[0].series].placement.step
    windows = SlidingWindows(scaler.read, stretches, window, step, scaler.by_window)
    found = align(windows, parameters.top)
    if not found.windows:
        raise _no_window(parameters)
    starts = [_by_track(windows, places) for places in found.patterns]
    groups = [group_at(scaler.mean_form(own, window), tracks, own) for own in starts]
    facts = [track.facts() for track in tracks]
    broken = sum(stretch.windows for stretch in stretches) - found.windows
    facts[0] = tracks[0].facts(broken)
    readings = sum(min(moments.count for moments in track.moments) for track in tracks)
    shares = [owned / readings for owned in _owned_readings(found.patterns, window)]
    result = shapes_of(
        groups,
        facts,
        parameters,
        windows=found.windows,
        variables=variables,
        coverage=sum(shares),
        covered="the readings",
        scalings=tuple(scaler.scalings[0]) if parameters.normalize == "global" else None,
        unusual=tuple(_unusual(found, windows, tracks, scaler, [group.form for group in groups])),
        why_fewer=_why_fewer(found, parameters.top),
    )
    patterns = (replace(each, share=share) for each, share in zip(result, shares, strict=True))
    return replace(result, patterns=tuple(patterns))


def _no_window(parameters: ShapeParameters) -> InputError:
    return InputError(
        f"Every window of {parameters.window} has a gap or a missing reading. Lower `--window`."
    )


def _stretches(tracks: Sequence[Track], most: int | None) -> Iterator[Stretch]:
    for number, track in enumerate(tracks):
        counts = np.diff(np.minimum(track.placement.ordinals, most or MAX_COUNT))
        for first, count in zip(track.placement.firsts.tolist(), counts.tolist(), strict=True):
            if count:
                yield Stretch(number, first, count)


def _by_track(windows: SlidingWindows, places: Ints) -> dict[int, Ints]:
    owners, starts = windows.locate(places)
    numbers, firsts = np.unique(owners, return_index=True)
    return dict(zip(numbers.tolist(), np.split(starts, firsts[1:]), strict=True))


def _owned_readings(patterns: list[Ints], window: int) -> list[int]:
    """How many readings each pattern owns: an occurrence ends where the next one starts."""
    every = np.sort(np.concatenate([*patterns, [np.iinfo(np.int64).max]]))
    return [
        int(np.minimum(every[np.searchsorted(every, own, "right")] - own, window).sum())
        for own in patterns
    ]


def _unusual(
    found: Alignment,
    windows: SlidingWindows,
    tracks: Sequence[Track],
    scaler: _Scaler,
    forms: list[Floats],
) -> Iterator[Unusual]:
    owners, starts = windows.locate(found.unusual)
    for rank, number in enumerate(owners.tolist()):
        track, start = tracks[number], starts[rank : rank + 1]
        readings, form = track.windows(start)[0], scaler.forms(number, start)[0]
        misses = [float(np.square(form - each).sum()) for each in forms]
        (at,) = occurrences_in([track.sightings(start)])
        yield Unusual(
            at.series,
            at.start,
            at.time,
            float(found.scores[rank]),
            "form" if np.ptp(readings.reshape(-1, windows.window), axis=1).any() else "flat",
            misses.index(min(misses)) + 1 if misses else None,
            tuple(readings.tolist()) if rank < SHOWN_UNUSUAL else None,
        )


def _why_fewer(found: Alignment, top: int | None) -> str | None:
    if found.flat == found.windows:
        return "Every window is flat, so none has a shape."
    if not found.patterns:
        return (
            "No stretch of this length recurs more closely than by chance. Try another `--window`."
        )
    if top and len(found.patterns) < top:
        return f"Fewer than the {top} shapes asked for: nothing recurs in the readings left."
    return None
