"""The three passes over a group of tracks: survey them, sample them, and sort their windows.

Each answer depends on each track alone, so it is the same however the tracks are grouped.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from veilmine._runtime import progress
from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine._runtime.threads import parallel_map
from veilmine.series.exact_sums import Moments
from veilmine.series.motifs.findings import SeriesFacts, Sightings
from veilmine.series.parameters import Scaling
from veilmine.series.read.timeline import Times
from veilmine.series.shapes.kmeans import Nearest, nearest
from veilmine.series.shapes.normalising import Normalised, normalise
from veilmine.series.shapes.parameters import ShapeParameters
from veilmine.series.shapes.results import Unusual
from veilmine.series.shapes.tracks import Extent, Track
from veilmine.series.shapes.unusual import (
    UNUSUAL,
    Spread,
    form_scores,
    history_scores,
    ranked_lower,
)

KEPT_READINGS = 50  # So many of the most unusual windows keep their readings.
_BLOCK = 2**18


class Survey(NamedTuple):
    """One track's facts, and how many whole windows it has."""

    extent: Extent
    facts: SeriesFacts
    moments: list[Moments]
    windows: int


@dataclass(frozen=True)
class Request:
    """How to read the windows: `scalings` are the global ones, if those are asked for.

    `ranks` numbers the tracks by name. A window is sampled if its key is below `rate`. `small`
    has each variable's level in a small series: the lower quartile of the tracks' means.
    """

    parameters: ShapeParameters
    scalings: list[Scaling] | None
    ranks: Mapping[str, int]
    rate: float
    small: Floats

    def normalised(self, track: Track, readings: Floats) -> Normalised:
        scalings = self.scalings
        if self.parameters.normalize == "series":
            scalings = [moments.scaling() for moments in track.moments]
        return normalise(readings, len(track.variables), scalings)

    def keys(self, track: Track, starts: Ints) -> Floats:
        """A number from 0 to 1 for each window, as if drawn at random: SplitMix64's output."""
        x = (starts + (self.ranks[track.name] << 40) + 1).astype(np.uint64) * 0x9E3779B97F4A7C15
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9
        x = (x ^ x >> 27) * 0x94D049BB133111EB
        return np.asarray((x >> 11) * 2.0**-53)


class Sample(NamedTuple):
    """Sampled windows: their keys, their forms, and which are flat."""

    keys: Floats
    forms: Floats
    flat: Flags


@dataclass(frozen=True)
class Sorter:
    """The fitted forms. If `flat_shape`, flat windows make one more, after them."""

    forms: Floats
    flat_shape: bool
    spread: Spread

    @property
    def shapes(self) -> int:
        return len(self.forms) + self.flat_shape


class Verdicts(NamedTuple):
    """For each window of a track: its nearest shape, its score, and what makes most of that.

    `fit` has three sums over the windows: of the mean squared differences from their nearest forms,
    of those from zero, and then of the forms themselves.
    """

    starts: Ints
    labels: Ints
    scores: Floats
    reasons: NDArray[np.str_]
    fit: Floats


class Sorted(NamedTuple):
    """One track's windows by shape, the sampled ones' keys, shapes and readings, and its `fit`."""

    name: str
    sightings: dict[int, Sightings]
    sums: Floats
    sample: tuple[Floats, Ints, Floats]
    unusual: list[Unusual]
    unusual_at: Sightings
    fit: Floats


def survey(tracks: Sequence[Track], parameters: ShapeParameters) -> list[Survey]:
    """The facts of each track."""
    surveys = []
    for track in tracks:
        whole = len(track.starts)
        facts = track.facts(broken=int(track.placement.ordinals[-1]) - whole)
        used = min(whole, parameters.max_windows or whole)
        surveys.append(Survey(Extent.of(track), facts, track.moments, used))
    return surveys


def sample(tracks: Sequence[Track], request: Request) -> list[Sample]:
    """The sampled windows of each track that has some."""
    samples = []
    for track in tracks:
        starts = track.starts[: request.parameters.max_windows]
        keys = request.keys(track, starts)
        if (chosen := keys < request.rate).any():
            forms, _, _, flat = request.normalised(track, track.windows(starts[chosen]))
            samples.append(Sample(keys[chosen], forms, flat))
    return samples


def sort_windows(tracks: Sequence[Track], request: Request, sorter: Sorter) -> list[Sorted]:
    """Give each window of each track a shape, or call it unusual."""
    used = [track for track in tracks if len(track.starts)]
    answers = []
    with progress.task("Sorting windows", len(used)) as done:
        for track in used:
            answers.append(_sort_track(track, request, sorter))
            done(1)
    by_name = {track.name: track for track in used}
    worst = [(a.unusual, place) for a in answers for place in range(len(a.unusual))]
    worst.sort(key=lambda pair: rank_of(pair[0][pair[1]]))
    for listed, place in worst[:KEPT_READINGS]:
        readings = by_name[listed[place].series].windows(np.array([listed[place].start]))[0]
        listed[place] = listed[place]._replace(readings=tuple(readings.tolist()))
    return answers


def rank_of(window: Unusual) -> tuple[float, str, int]:
    """The key that sorts unusual windows, worst first."""
    return -window.score, window.series, window.start


def judge(track: Track, request: Request, sorter: Sorter) -> Verdicts:
    """Compare each whole window of a track, which has some, with the shapes and with its series."""
    starts = track.starts[: request.parameters.max_windows]
    width, blocks = track.placement.window * len(track.variables), _blocks(track, len(starts))
    centres = sorter.forms if len(sorter.forms) else np.zeros((1, width))

    def compare(block: slice) -> tuple[Nearest, Normalised, Floats]:
        forms = (windows := request.normalised(track, track.windows(starts[block]))).forms
        sums = np.append(np.vdot(forms, forms) / width, np.ones(len(forms)) @ forms)
        return nearest(forms, centres), windows._replace(forms=np.empty(0)), sums

    def read(block: slice | Ints) -> Floats:
        readings = track.windows(starts[block])
        return readings.reshape(len(readings), len(track.variables), -1)

    compared = list((parallel_map if len(blocks) > 1 else map)(compare, blocks))
    nearests, normalised, sums = zip(*compared, strict=True)
    found = Nearest(*map(np.concatenate, zip(*nearests, strict=True)))
    windows = Normalised(*map(np.concatenate, zip(*normalised, strict=True)))
    by_form, labels = np.maximum(sorter.spread.scores(found), 0), found.labels
    if sorter.flat_shape:
        labels[windows.flat] = len(sorter.forms)
        by_form[windows.flat] = found.errors[windows.flat] = 0
    else:
        by_form[windows.flat] = np.maximum(by_form[windows.flat], UNUSUAL)
    if own_scale := request.parameters.normalize == "window":
        by_form = form_scores(by_form, windows.deviations)
    by_history, signs = history_scores(read, blocks, windows, labels, request.small)
    scores = np.hypot(by_form, by_history)
    reasons = np.array(["form", "high", "low"])[signs * (by_history > by_form)]
    if len(odd := np.flatnonzero(scores >= UNUSUAL)):
        # In a nearly empty home, any use is extreme.
        usual = np.median(np.abs(windows.means) + windows.deviations, axis=0)
        weight = float((usual / np.maximum(request.small, 1e-150)).max())
        scores = ranked_lower(scores, min(weight, 1.0) ** 2)
        if not own_scale:
            reasons[odd] = _by_level(
                reasons[odd], track, starts[odd], centres[labels[odd]], request
            )
    if not sorter.flat_shape:
        reasons[windows.flat] = "flat"
    return Verdicts(starts, labels, scores, reasons, np.append(found.errors.sum(), sum(sums)))


def _blocks(track: Track, count: int) -> list[slice]:
    size = max(1, _BLOCK // (track.placement.window * len(track.variables)))
    return [slice(first, first + size) for first in range(0, count, size)]


def _sort_track(track: Track, request: Request, sorter: Sorter) -> Sorted:
    starts, labels, scores, reasons, fit = judge(track, request, sorter)
    everywhere, odd = track.sightings(starts), np.flatnonzero(scores >= UNUSUAL)
    unusual_at = _some(everywhere, odd)
    times = unusual_at.times.labels() if unusual_at.times else [None] * len(odd)
    columns = (each[odd].tolist() for each in (scores, reasons, labels))
    unusual = list(map(Unusual, [track.name] * len(odd), starts[odd].tolist(), times, *columns))
    labels[odd] = -1

    shapes = np.arange(sorter.shapes)[:, None]
    blocks = _blocks(track, len(starts))
    sums = np.sum([(shapes == labels[at]) @ track.windows(starts[at]) for at in blocks], axis=0)
    keys = request.keys(track, starts)
    chosen = np.flatnonzero(keys < request.rate)
    members = ((label, (labels == label).nonzero()[0]) for label in range(sorter.shapes))
    return Sorted(
        track.name,
        {label: _some(everywhere, own) for label, own in members if len(own)},
        sums,
        (keys[chosen], labels[chosen], track.windows(starts[chosen])),
        unusual,
        unusual_at,
        fit,
    )


def _by_level(
    reasons: NDArray[np.str_], track: Track, starts: Ints, centres: Floats, request: Request
) -> NDArray[np.str_]:
    """Where forms keep their level, name it if it makes most of a window's distance."""
    apart = request.normalised(track, track.windows(starts)).forms - centres
    shifts = apart.reshape(len(apart), len(track.variables), -1).mean(axis=2)
    shifted = (reasons == "form") & ((shifts**2).mean(axis=1) > (apart**2).mean(axis=1) / 2)
    return np.where(shifted, np.where(shifts.sum(axis=1) > 0, "high", "low"), reasons)


def _some(seen: Sightings, places: Ints) -> Sightings:
    times = seen.times
    if times is not None:
        times = Times(times.wall[places], None if times.offsets is None else times.offsets[places])
    return Sightings(seen.series, seen.starts[places], times)
