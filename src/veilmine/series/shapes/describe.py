"""From forms and their occurrences to a result: curves, bands, shares and calendars."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from veilmine._runtime.arrays import Floats, Ints
from veilmine.io.times.durations import microseconds, parse_duration
from veilmine.series.motifs.findings import Findings, SeriesFacts, Sightings
from veilmine.series.motifs.notes import cleaning_notes
from veilmine.series.shapes.calendar import Calendar
from veilmine.series.shapes.parameters import ShapeParameters
from veilmine.series.shapes.results import Shape, Shapes
from veilmine.series.shapes.tracks import Track

BAND = (0.1, 0.9)
BAND_WINDOWS = 2**12


class Group(NamedTuple):
    """The windows of one form: their mean, the readings of some of them, and where all are."""

    form: Floats
    mean: Floats
    examples: Floats
    sightings: Sequence[Sightings]
    looseness: float = 1.0

    @property
    def size(self) -> int:
        return sum(len(seen.starts) for seen in self.sightings)


def group_at(form: Floats, tracks: Sequence[Track], starts: Mapping[int, Ints]) -> Group:
    """The group of the windows at `starts`: ascending ones for each track, by its place."""
    count = sum(map(len, starts.values()))
    stride, done = -(-count // BAND_WINDOWS), 0
    total, examples, sightings = np.zeros(len(form)), [], []
    for number, own in sorted(starts.items()):
        if len(own):
            sightings.append(tracks[number].sightings(own))
        for first in range(0, len(own), BAND_WINDOWS):
            readings = tracks[number].windows(own[first : first + BAND_WINDOWS])
            total += readings.sum(axis=0)
            examples.append(readings[-done % stride :: stride].copy())
            done += len(readings)
    return Group(form, total / count, np.concatenate(examples), sightings)


def shapes_of(
    groups: Sequence[Group],
    facts: Sequence[SeriesFacts],
    parameters: ShapeParameters,
    *,
    windows: int,
    others: Iterable[Sightings] = (),
    **fields: Any,
) -> Shapes:
    """The result with a shape for each of `groups`, in their order, and these other `fields`.

    Shares are of `windows`. When a shape occurs is judged against all groups and the `others`.
    """
    every = Calendar.of([*others, *(seen for group in groups for seen in group.sightings)])
    patterns = []
    for group in groups:
        examples = group.examples[:BAND_WINDOWS] if len(group.examples) else group.mean[None]
        low, high = np.quantile(examples, BAND, axis=0).tolist()
        calendar = Calendar.of(group.sightings)
        when = calendar and every and calendar.in_words(every, _span(facts, parameters))
        patterns.append(
            Shape(
                form=tuple(group.form.tolist()),
                shape=tuple(group.mean.tolist()),
                low=tuple(low),
                high=tuple(high),
                count=(size := group.size),
                share=size / windows,
                when=when or None,
                calendar=calendar,
                sightings=tuple(group.sightings),
                looseness=group.looseness,
            )
        )
    findings = Findings(list(facts), [])
    defaults: dict[str, Any] = {
        "coverage": sum(group.size for group in groups) / windows if windows else 0.0,
        "unusual": (),
        "types": facts[0].types,
        "value": facts[0].variable or None,
        "skipped_windows": findings.total("skipped"),
        "notes": tuple(cleaning_notes(findings, parameters)),
    }
    return Shapes(
        patterns=tuple(patterns), windows=windows, parameters=parameters, **defaults | fields
    )


def _span(facts: Sequence[SeriesFacts], parameters: ShapeParameters) -> int:
    """How long a window lasts, in microseconds."""
    if isinstance(parameters.window, str):
        return microseconds(parameters.window)
    intervals = (parse_duration(each.spacing or "") for each in facts)
    return parameters.window * next(filter(None, intervals), 0)
