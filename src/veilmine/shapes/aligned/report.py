"""From tracks to a result of aligned motifs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from veilmine._runtime.arrays import Floats
from veilmine.errors import InputError
from veilmine.series.tracks import Track
from veilmine.shapes import describe
from veilmine.shapes.aligned.outlines import SlidingWindows
from veilmine.shapes.aligned.search import Alignment, align
from veilmine.shapes.kmeans import Nearest, nearest
from veilmine.shapes.parameters import ShapeParameters
from veilmine.shapes.results import Shapes, Unusual
from veilmine.shapes.sorting import fits
from veilmine.shapes.survey import Survey
from veilmine.shapes.unusual import FormSpread


def aligned_shapes(
    tracks: Sequence[Track], asked: ShapeParameters, variables: tuple[str, ...]
) -> Shapes:
    """The aligned motifs of sliding windows. Shares and coverage are of the readings."""
    survey = Survey.of(everyone := [track.facts() for track in tracks], asked, 0)
    windows = SlidingWindows(tracks, survey)
    if not windows.count or not (found := align(windows, asked.top)).windows:
        raise InputError(
            f"Every window of {asked.window} has a gap or a missing reading. Lower `--window`."
        )
    everyone[0].cleaning["skipped"] += windows.count - found.windows
    counts = np.array([len(own) for own in found.patterns], np.int64)
    places = np.concatenate([counts[:0], *found.patterns])
    labels, survey = np.arange(len(counts)).repeat(counts), replace(survey, windows=len(places))
    members, forms = [], np.zeros((len(counts), survey.readings * survey.variables))
    for track, starts, rows in windows.by_track(places):
        members.append(describe.members_of(track, starts, labels[rows], len(counts), survey))
        for at in track.blocks(len(starts)):
            own = survey.normalised(track, track.windows(starts[at])).forms
            forms += (np.arange(len(counts))[:, None] == labels[rows[at]]) @ own / counts[:, None]
    # An occurrence ends where the next one starts.
    ends = np.append(every := np.sort(places), np.iinfo(np.int64).max)
    owned = np.minimum(ends[np.searchsorted(every, places, "right")] - places, survey.readings)
    readings = sum(min(moments.count for moments in facts.moments) for facts in everyone)
    shares = (np.bincount(labels, owned) / readings).tolist()
    shapes = describe.patterns_of(members, forms, describe.span_of(everyone, asked), found.windows)
    spread = None
    if len(places):
        near = (fits(track, survey, starts, forms) for track, starts, _ in windows.by_track(places))
        spread = FormSpread.of(Nearest.joined(near), len(forms), fewest=1)
        for label, each in shapes.items():
            shapes[label] = replace(
                each, share=shares[label], looseness=float(spread.looseness[label])
            )
    return describe.shapes_of(
        everyone,
        asked,
        survey,
        patterns=tuple(shapes.values()),
        spread=spread and (spread.median, spread.deviation),
        windows=found.windows,
        variables=variables,
        coverage=float(sum(shares)),
        covered="the readings",
        unusual=tuple(describe.worst_first(_unusual(found, windows, forms), tracks)),
        why_fewer=_why_fewer(found, asked.top),
    )


def _unusual(found: Alignment, windows: SlidingWindows, forms: Floats) -> Iterator[Unusual]:
    for track, starts, rows in windows.by_track(found.unusual):
        own = windows.survey.normalised(track, track.windows(starts))
        reasons = np.where(own.deviations.any(axis=1), "form", "flat").tolist()
        closest = (nearest(own.forms, forms).labels + 1).tolist() if len(forms) else None
        why = found.scores[rows].tolist(), reasons, closest or [None] * len(rows)
        yield from describe.unusual_at(track.sightings(starts), *why)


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
