"""Sampling the windows of tracks, and sorting all of them by the forms that were fitted.

Each answer depends on each track alone, so it is the same however the tracks are grouped.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine._runtime.threads import parallel_map
from veilmine.series.tracks import Track
from veilmine.shapes.kmeans import Nearest, nearest
from veilmine.shapes.normalising import Normalised
from veilmine.shapes.survey import Survey
from veilmine.shapes.unusual import UNUSUAL, FormSpread, form_scores, history_scores, ranked_lower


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
    spread: FormSpread

    @classmethod
    def of(cls, samples: Sequence[Sample], forms: Floats, flat_shape: bool = False) -> Self:
        """The sorter of these forms, with the spread that the sampled windows have about them."""
        rows = np.concatenate([each.forms[~each.flat] for each in samples])
        found = nearest(rows if len(forms) else rows[:0], forms)
        return cls(forms, flat_shape, FormSpread.of(found, len(forms)))


class Verdicts(NamedTuple):
    """For each window of a track: its nearest shape, its score, and what makes most of that.

    `fit` has three sums over the windows: of the mean squared differences from their nearest forms,
    of those from zero, and then of the forms themselves.
    """

    labels: Ints
    scores: Floats
    reasons: NDArray[np.str_]
    fit: Floats


def sample(tracks: Sequence[Track], survey: Survey) -> list[Sample]:
    """The sampled windows of each track that has some."""
    samples = []
    for track in tracks:
        rows, keys = survey.sampled(track, track.starts)
        if len(rows):
            forms, _, _, flat = survey.normalised(track, track.windows(track.starts[rows]))
            samples.append(Sample(keys, forms, flat))
    return samples


def judge(track: Track, survey: Survey, sorter: Sorter) -> Verdicts:
    """Compare each whole window of a track, which has some, with the shapes and with its series."""
    starts, width = track.starts, survey.readings * survey.variables
    blocks = track.blocks(len(starts))
    centres = sorter.forms if len(sorter.forms) else np.zeros((1, width))

    def compare(block: slice) -> tuple[Nearest, Normalised, Floats]:
        forms = (windows := survey.normalised(track, track.windows(starts[block]))).forms
        sums = np.append(np.vdot(forms, forms) / width, np.ones(len(forms)) @ forms)
        return nearest(forms, centres), windows._replace(forms=np.empty(0)), sums

    def read(block: slice | Ints) -> Floats:
        readings = track.windows(starts[block])
        return readings.reshape(len(readings), len(track.variables), -1)

    compared = list((parallel_map if len(blocks) > 1 else map)(compare, blocks))
    nearests, normalised, sums = zip(*compared, strict=True)
    found = Nearest.joined(nearests)
    windows = Normalised(*map(np.concatenate, zip(*normalised, strict=True)))
    by_form, labels = np.maximum(sorter.spread.scores(found), 0), found.labels
    if sorter.flat_shape:
        labels[windows.flat] = len(sorter.forms)
        by_form[windows.flat] = found.errors[windows.flat] = 0
    else:
        by_form[windows.flat] = np.maximum(by_form[windows.flat], UNUSUAL)
    if own_scale := track.asked.normalize == "window":
        by_form = form_scores(by_form, windows.deviations)
    by_history, signs = history_scores(read, blocks, windows, labels, survey.small)
    scores = np.hypot(by_form, by_history)
    reasons = np.array(["form", "high", "low"])[signs * (by_history > by_form)]
    if len(odd := np.flatnonzero(scores >= UNUSUAL)):
        # In a nearly empty home, any use is extreme.
        usual = np.median(np.abs(windows.means) + windows.deviations, axis=0)
        weight = float((usual / np.maximum(survey.small, 1e-150)).max())
        scores = ranked_lower(scores, min(weight, 1.0) ** 2)
        if not own_scale:
            forms = survey.normalised(track, track.windows(starts[odd])).forms
            reasons[odd] = _by_level(reasons[odd], forms - centres[labels[odd]], survey.variables)
    if not sorter.flat_shape:
        reasons[windows.flat] = "flat"
    return Verdicts(labels, scores, reasons, np.append(found.errors.sum(), sum(sums)))


def fits(track: Track, survey: Survey, starts: Ints, forms: Floats) -> Nearest:
    """The nearest of the `forms` to the window at each of these `starts`."""
    own = (survey.normalised(track, track.windows(starts[at])) for at in track.blocks(len(starts)))
    return Nearest.joined(nearest(each.forms, forms) for each in own)


def _by_level(reasons: NDArray[np.str_], apart: Floats, variables: int) -> NDArray[np.str_]:
    """Where forms keep their level, name it if it makes most of how far a window lies `apart`."""
    shifts = apart.reshape(len(apart), variables, -1).mean(axis=2)
    shifted = (reasons == "form") & ((shifts**2).mean(axis=1) > (apart**2).mean(axis=1) / 2)
    return np.where(shifted, np.where(shifts.sum(axis=1) > 0, "high", "low"), reasons)
