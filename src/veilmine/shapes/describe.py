"""From the windows that have each form to a result: curves, bands, shares and calendars."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from veilmine._runtime.arrays import Floats, Ints
from veilmine.io.times.durations import microseconds, parse_duration
from veilmine.series.calendar import Calendar
from veilmine.series.notes import cleaning_notes, total
from veilmine.series.places import Sightings, occurrences_in
from veilmine.series.tracks import Track, TrackFacts
from veilmine.shapes.parameters import ShapeParameters
from veilmine.shapes.results import Shape, Shapes, Unusual
from veilmine.shapes.survey import Survey

BAND = (0.1, 0.9)
BAND_WINDOWS = 2**12
KEPT_READINGS = 50  # So many of the most unusual windows keep their readings.
NO_SHAPE = -1


class Members(NamedTuple):
    """One track's windows by the label of their form, and the sum of each label's readings.

    The `sample` has some windows' keys, labels and readings.
    """

    sightings: dict[int, Sightings]
    sums: Floats
    sample: tuple[Floats, Ints, Floats]


def members_of(track: Track, starts: Ints, labels: Ints, forms: int, survey: Survey) -> Members:
    """The windows at the ascending `starts`, which have one of so many `forms` or `NO_SHAPE`."""
    everywhere, numbers = track.sightings(starts), np.arange(forms)[:, None]
    sums = [(numbers == labels[at]) @ track.windows(starts[at]) for at in track.blocks(len(starts))]
    rows, keys = survey.sampled(track, starts)
    own = ((label, (labels == label).nonzero()[0]) for label in range(NO_SHAPE, forms))
    return Members(
        {label: everywhere.take(places) for label, places in own if len(places)},
        np.sum(sums, axis=0),
        (keys, labels[rows], track.windows(starts[rows])),
    )


def unusual_at(seen: Sightings, *columns: Sequence[Any]) -> list[Unusual]:
    """The windows, with their scores, reasons and nearest shapes."""
    rows = zip(occurrences_in([seen]), *columns, strict=True)
    return [Unusual(*place, *why) for place, *why in rows]


def worst_first(unusual: Iterable[Unusual], tracks: Sequence[Track] = ()) -> list[Unusual]:
    """The windows in order. The first keep their readings, or get them from their `tracks`."""
    ranked = sorted(unusual, key=lambda each: (-each.score, each.series, each.start))
    by_name = {track.name: track for track in tracks}
    for at, each in enumerate(ranked):
        if at >= KEPT_READINGS and each.readings:
            ranked[at] = each._replace(readings=None)
        elif at < KEPT_READINGS and tracks:
            readings = by_name[each.series].windows(np.array([each.start]))[0]
            ranked[at] = each._replace(readings=tuple(readings.tolist()))
    return ranked


def patterns_of(
    members: Sequence[Members], forms: Floats, span: int, windows: int
) -> dict[int, Shape]:
    """The shape of each label that has members, commonest first. Shares are of `windows`.

    When a shape occurs is judged against all members, each of which lasts `span` microseconds.
    """
    if not members:
        return {}
    every = Calendar.of(seen for each in members for seen in each.sightings.values())
    keys, labels, readings = map(np.concatenate, zip(*(m.sample for m in members), strict=True))
    order, sums, shapes = np.argsort(keys), np.sum([each.sums for each in members], axis=0), {}
    for label, form in enumerate(forms):
        if seen := tuple(each.sightings[label] for each in members if label in each.sightings):
            count, calendar = sum(len(each.starts) for each in seen), Calendar.of(seen)
            mean, some = sums[label] / count, order[labels[order] == label][:BAND_WINDOWS]
            low, high = np.quantile(readings[some] if len(some) else [mean], BAND, axis=0).tolist()
            shapes[label] = Shape(
                form=tuple(form.tolist()),
                shape=tuple(mean.tolist()),
                low=tuple(low),
                high=tuple(high),
                count=count,
                share=count / windows,
                when=(calendar and every and calendar.in_words(every, span)) or None,
                sightings=seen,
            )
    return dict(sorted(shapes.items(), key=lambda pair: -pair[1].count))


def span_of(everyone: Sequence[TrackFacts], asked: ShapeParameters) -> int:
    """How long a window lasts, in microseconds."""
    if isinstance(asked.window, str):
        return microseconds(asked.window)
    intervals = (parse_duration(each.spacing or "") for each in everyone)
    return asked.window * next(filter(None, intervals), 0)


def shapes_of(
    everyone: Sequence[TrackFacts], asked: ShapeParameters, survey: Survey, **fields: Any
) -> Shapes:
    """The result with these `fields`, and with what the tracks' facts tell."""
    names = {each.variable or None for each in everyone}
    return Shapes(
        parameters=asked,
        scalings=None if survey.scalings is None else tuple(survey.scalings),
        types=everyone[0].types,
        value=names.pop() if len(names) == 1 else None,
        skipped_windows=total(everyone, "skipped"),
        notes=tuple(cleaning_notes(everyone, asked)),
        **fields,
    )
