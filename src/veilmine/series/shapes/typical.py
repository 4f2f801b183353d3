"""Typical windows: forms are fitted to a sample, and every window gets one or is unusual."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from veilmine._runtime.arrays import Floats
from veilmine.errors import InputError, warn
from veilmine.series.exact_sums import Moments
from veilmine.series.motifs.findings import SeriesFacts
from veilmine.series.shapes import passes
from veilmine.series.shapes.describe import Group, shapes_of
from veilmine.series.shapes.kmeans import find_centres, nearest, refine
from veilmine.series.shapes.parameters import ShapeParameters
from veilmine.series.shapes.passes import Request, Sample, Sorted, Sorter
from veilmine.series.shapes.results import Shapes
from veilmine.series.shapes.tracks import Extent, Track, common_extent
from veilmine.series.shapes.unusual import UNUSUAL, Spread

T = TypeVar("T")

SAMPLED_WINDOWS = 2**15
SAMPLED_READINGS = 2**22
FLAT_SHARE = 0.05  # Flat windows that are this common are a shape, and otherwise unusual.
IDLE_SHARE = 0.01  # This is enough in series that are mostly flat, unless `top` is given.


class TrackSource(Protocol):
    """Tracks, wherever they are held."""

    def ask(self, question: Callable[..., list[T]], *arguments: Any) -> list[T]:
        """The joined answers to `question(tracks, *arguments)` of each group of tracks."""

    def in_order(self, facts: list[SeriesFacts]) -> list[SeriesFacts]:
        """The facts of all tracks, as the data orders them."""


@dataclass(frozen=True)
class LocalTracks:
    """A `TrackSource` for tracks that this process can read."""

    tracks: Sequence[Track]

    def ask(self, question: Callable[..., list[T]], *arguments: Any) -> list[T]:
        return question(self.tracks, *arguments)

    def in_order(self, facts: list[SeriesFacts]) -> list[SeriesFacts]:
        return facts


def typical_shapes(
    source: TrackSource,
    parameters: ShapeParameters,
    variables: tuple[str, ...],
    forms: Floats | None = None,
) -> Shapes:
    """The shapes of side-by-side windows, and the windows that have none.

    The `forms` are fitted to the windows, unless they are given.
    """
    facts, extent, windows, request = survey_tracks(source, parameters)
    order = {each.name: place for place, each in enumerate(facts)}
    samples = source.ask(passes.sample, request)
    sorter = _fit(samples, parameters.top) if forms is None else sorter_for(samples, forms)
    answers = source.ask(passes.sort_windows, request, sorter)
    answers.sort(key=lambda answer: order[answer.name])

    groups = _groups(answers, sorter)
    numbers = {label: number for number, label in enumerate(groups, 1)}
    ranked = sorted((each for answer in answers for each in answer.unusual), key=passes.rank_of)
    unusual = [
        each._replace(
            nearest=None if each.reason == "flat" else numbers.get(each.nearest or 0),
            readings=each.readings if place < passes.KEPT_READINGS else None,
        )
        for place, each in enumerate(ranked)
    ]
    found = shapes_of(
        list(groups.values()),
        facts,
        parameters,
        windows=windows,
        others=[answer.unusual_at for answer in answers],
        unusual=tuple(unusual),
        explained=_explained(answers, windows),
        spread=sorter.spread[:2] if math.isfinite(sorter.spread.deviation) else None,
        scalings=request.scalings and tuple(request.scalings),
        variables=variables if extent.variables > 1 else (),
        why_fewer=_why_fewer(len(groups), parameters.top, windows),
    )
    for note in found.notes or ():
        warn(note)
    return found


def survey_tracks(
    source: TrackSource, parameters: ShapeParameters
) -> tuple[list[SeriesFacts], Extent, int, Request]:
    """The tracks' facts in order, their windows' size and number, and how to read those."""
    surveys = source.ask(passes.survey, parameters)
    facts = source.in_order([each.facts for each in surveys])
    order = {each.name: place for place, each in enumerate(facts)}
    surveys.sort(key=lambda each: order[each.facts.name])
    extent = common_extent([each.extent for each in surveys], parameters)
    if not (windows := sum(each.windows for each in surveys)):
        raise InputError(
            "No window is free of gaps and missing readings. Try a shorter `--window`, or "
            "`--no-time` to take the rows as evenly spaced."
        )
    moments = [each.moments for each in surveys if each.extent.variables == extent.variables]
    small = np.quantile(
        [[abs(m.scaling().center) for m in own] for own in moments], 0.25, axis=0, method="lower"
    )
    scalings = None
    if parameters.normalize == "global":
        scalings = [sum(own, Moments()).scaling() for own in zip(*moments, strict=True)]
    room = min(SAMPLED_WINDOWS, max(256, SAMPLED_READINGS // (extent.window * extent.variables)))
    ranks = {name: rank for rank, name in enumerate(sorted(order))}
    return facts, extent, windows, Request(parameters, scalings, ranks, room / windows, small)


def _fit(samples: Sequence[Sample], top: int | None) -> Sorter:
    keys, rows, flat = map(np.concatenate, zip(*samples, strict=True))
    order = np.argsort(keys)
    rows = rows[order[~flat[order]]]
    idle = sum(each.flat.sum() for each in samples if each.flat.mean() > 0.5) / len(flat)
    common = flat.sum() > 1 and (flat.mean() >= FLAT_SHARE or (top is None and idle >= IDLE_SHARE))
    flat_shape = bool(not len(rows) or (common and top != 1))
    if not len(rows):
        return Sorter(rows, flat_shape, Spread(0.0, np.inf, np.ones(1)))
    forms = find_centres(rows, top and top - flat_shape)
    for _ in range(2):  # Unusual windows would pull the forms towards themselves.
        found = nearest(rows, forms)
        forms = refine(rows[Spread.of(found, len(forms)).scores(found) < UNUSUAL], forms)
    return Sorter(forms, flat_shape, Spread.of(nearest(rows, forms), len(forms)))


def sorter_for(samples: Sequence[Sample], forms: Floats) -> Sorter:
    """The sorter of forms that were fitted elsewhere, with the spread of these windows."""
    rows = np.concatenate([each.forms[~each.flat] for each in samples])
    if not len(rows) or not len(forms):
        return Sorter(forms, False, Spread(0.0, np.inf, np.ones(len(forms))))
    return Sorter(forms, False, Spread.of(nearest(rows, forms), len(forms)))


def _groups(answers: Sequence[Sorted], sorter: Sorter) -> dict[int, Group]:
    """The group of each label that has windows, largest first."""
    keys, labels, readings = map(np.concatenate, zip(*(a.sample for a in answers), strict=True))
    order = np.argsort(keys)
    sums = sum(answer.sums for answer in answers)
    forms = np.vstack([sorter.forms, np.zeros(readings.shape[1])])
    groups, looseness = {}, [*sorter.spread.looseness[: len(sorter.forms)].tolist(), 1.0]
    for label, total in enumerate(np.asarray(sums)):
        if seen := [a.sightings[label] for a in answers if label in a.sightings]:
            mean = total / sum(len(each.starts) for each in seen)
            examples = readings[order[labels[order] == label]]
            groups[label] = Group(forms[label], mean, examples, seen, looseness[label])
    return dict(sorted(groups.items(), key=lambda pair: -pair[1].size))


def _explained(answers: Sequence[Sorted], windows: int) -> float:
    """The share of the variance of all windows' forms that their nearest shapes explain."""
    error, square, *mean = (np.sum([each.fit for each in answers], axis=0) / windows).tolist()
    variance: float = square - float(np.square(mean).mean())
    return max(0.0, 1 - error / variance) if variance > 1e-12 else 1.0


def _why_fewer(found: int, top: int | None, windows: int) -> str | None:
    if top is None or found == top:
        return None
    few = f"there {'is only 1 window' if windows == 1 else f'are only {windows} windows'}"
    cause = few if windows < top else "the windows hold no more that differ and recur"
    return f"{found} of the {top} shapes asked for: {cause}."
