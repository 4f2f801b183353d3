"""Typical windows: forms are fitted to a sample, and every window gets one or is unusual."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import add
from typing import NamedTuple

import numpy as np

from veilmine._runtime import progress
from veilmine._runtime.arrays import Floats
from veilmine.data.sums import Parts
from veilmine.errors import warn
from veilmine.series.tracks import Track
from veilmine.shapes import describe
from veilmine.shapes.kmeans import find_forms, nearest, refine
from veilmine.shapes.parameters import ShapeParameters
from veilmine.shapes.results import Shapes, Unusual
from veilmine.shapes.sorting import Sample, Sorter, judge, sample
from veilmine.shapes.survey import Survey, surveyed
from veilmine.shapes.unusual import UNUSUAL, FormSpread

FLAT_SHARE = 0.05  # Flat windows that are this common are a shape, and otherwise unusual.
IDLE_SHARE = 0.01  # This is enough in series that are mostly flat, unless `top` is given.


class _Sorted(NamedTuple):
    """Each track's members and the `fit` of its verdicts, by its name; and the unusual windows."""

    members: dict[str, describe.Members]
    fits: dict[str, Floats]
    unusual: list[Unusual]

    def joined(self, other: "_Sorted") -> "_Sorted":
        members, fits, unusual = other
        return _Sorted(self.members | members, self.fits | fits, self.unusual + unusual)


def typical_shapes(
    tracks: Parts, asked: ShapeParameters, variables: tuple[str, ...], forms: Floats | None = None
) -> Shapes:
    """The shapes of side-by-side windows, and the windows that have none.

    The `forms` are fitted to the windows, unless they are given.
    """
    everyone, survey = surveyed(tracks, asked)
    samples, windows = tracks.added(partial(sample, survey=survey), add), survey.windows
    sorter = _fit(samples, asked.top) if forms is None else Sorter.of(samples, forms)
    told = tracks.added(partial(_sort, survey=survey, sorter=sorter), _Sorted.joined)
    names = [each.name for each in everyone if each.name in told.members]
    members = [told.members[name] for name in names]
    forms = np.vstack([sorter.forms, np.zeros(survey.readings * survey.variables)])
    shapes = describe.patterns_of(members, forms, describe.span_of(everyone, asked), windows)
    looseness = [*sorter.spread.looseness.tolist(), 1.0]
    numbers = {label: number for number, label in enumerate(shapes, 1)}
    found = describe.shapes_of(
        everyone,
        asked,
        survey,
        patterns=tuple(replace(each, looseness=looseness[n]) for n, each in shapes.items()),
        windows=windows,
        coverage=sum(each.count for each in shapes.values()) / windows,
        unusual=tuple(
            each._replace(nearest=None if each.reason == "flat" else numbers.get(each.nearest or 0))
            for each in describe.worst_first(told.unusual)
        ),
        explained=_explained(np.sum([told.fits[name] for name in names], axis=0) / windows),
        spread=sorter.spread[:2] if math.isfinite(sorter.spread.deviation) else None,
        variables=variables if survey.variables > 1 else (),
        why_fewer=_why_fewer(len(shapes), asked.top, windows),
    )
    for note in found.notes or ():
        warn(note)
    return found


def _sort(tracks: Sequence[Track], survey: Survey, sorter: Sorter) -> _Sorted:
    """Give each window of each track a shape, or call it unusual."""
    used, members, fits, unusual = [track for track in tracks if len(track.starts)], {}, {}, []
    with progress.task("Sorting windows", len(used)) as done:
        for track in used:
            labels, scores, reasons, fits[track.name] = judge(track, survey, sorter)
            why = (each[scores >= UNUSUAL].tolist() for each in (scores, reasons, labels))
            labelled = np.where(scores >= UNUSUAL, describe.NO_SHAPE, labels)
            own = describe.members_of(track, track.starts, labelled, len(sorter.forms) + 1, survey)
            if odd := own.sightings.get(describe.NO_SHAPE):
                unusual += describe.unusual_at(odd, *why)
            members[track.name] = own
            done(1)
    return _Sorted(members, fits, describe.worst_first(unusual, used))


def _fit(samples: Sequence[Sample], top: int | None) -> Sorter:
    keys, rows, flat = map(np.concatenate, zip(*samples, strict=True))
    order = np.argsort(keys)
    rows = rows[order[~flat[order]]]
    idle = sum(each.flat.sum() for each in samples if each.flat.mean() > 0.5) / len(flat)
    common = flat.sum() > 1 and (flat.mean() >= FLAT_SHARE or (top is None and idle >= IDLE_SHARE))
    flat_shape = bool(not len(rows) or (common and top != 1))
    if not len(rows):
        return Sorter.of(samples, rows, flat_shape)
    forms = find_forms(rows, top and top - flat_shape)
    for _ in range(2):  # Unusual windows would pull the forms towards themselves.
        found = nearest(rows, forms)
        forms = refine(rows[FormSpread.of(found, len(forms)).scores(found) < UNUSUAL], forms)
    return Sorter.of(samples, forms, flat_shape)


def _explained(fit: Floats) -> float:
    """The share of the variance of all windows' forms that their nearest shapes explain."""
    error, square, *mean = fit.tolist()
    variance: float = square - float(np.square(mean).mean())
    return max(0.0, 1 - error / variance) if variance > 1e-12 else 1.0


def _why_fewer(found: int, top: int | None, windows: int) -> str | None:
    if top is None or found == top:
        return None
    few = f"there {'is only 1 window' if windows == 1 else f'are only {windows} windows'}"
    cause = few if windows < top else "the windows hold no more that differ and recur"
    return f"{found} of the {top} shapes asked for: {cause}."
