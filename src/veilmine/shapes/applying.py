"""Giving the windows of new series the shapes that were found before."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Floats, Ints
from veilmine.errors import InputError, warn
from veilmine.io.arrow import arrow_numbers
from veilmine.series.notes import cleaning_notes
from veilmine.series.parameters import Scaling
from veilmine.series.places import place_columns
from veilmine.series.read.containers import rows_as_windows
from veilmine.series.read.exact import read_series
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.tracks import OnePart, Track, lay_tracks
from veilmine.shapes.aligned.spacing import keep_apart, least_spacing
from veilmine.shapes.sorting import Sorter, fits, judge, sample
from veilmine.shapes.survey import Survey, surveyed
from veilmine.shapes.unusual import FormSpread

if TYPE_CHECKING:
    from veilmine.shapes.results import Shapes


def applied(found: "Shapes", data: Any, reading: dict[str, Any]) -> pa.Table:
    """A row for each whole window of `data`: its place, its nearest shape from 1, and its score."""
    if not found.patterns:
        raise InputError("This result has no shapes to apply.")
    asked = replace(found.parameters, max_windows=None, offset=0)
    data, width = rows_as_windows(data)
    if width is not None:
        asked = replace(asked, window=width, step=None)
    earlier: dict[str, Any] = {str(name): own for name, own in found.read_with.items()}
    usual = {role: earlier.pop(role) for role in earlier.keys() & {"time", "series_id"}}
    usual |= {"value": found.value} if found.value and not reading.get("wide") else {}
    options = SeriesOptions.of(**{**earlier, "value": found.variables or None, **reading})
    options = replace(options, usual=usual)
    series = read_series(data, options.filling_short_gaps(asked.window), by_clock=asked.by_clock)
    tracks = lay_tracks(series, asked, bool(options.variables))
    facts, survey = surveyed(OnePart(tracks), asked)
    forms, variables = np.array([each.form for each in found]), len(found.variables) or 1
    if (survey.variables, survey.readings) != (variables, forms.shape[1] // variables):
        raise InputError(
            f"These shapes have {variables} x {forms.shape[1] // variables:,} readings, and the "
            f"data's windows {survey.variables} x {survey.readings:,}. Name as many variables in "
            "`--value`, and bring them to the same rate with `--resample`."
        )
    if asked.normalize == "global":
        survey = replace(survey, scalings=_scalings(found, variables))
    flat = ~forms.any(axis=1) & (asked.normalize == "window")
    if found.spread is None:
        sorter = Sorter.of(sample(tracks, survey), forms[~flat], bool(flat.any()))
    else:
        looseness = np.array([each.looseness for each in found])[~flat]
        sorter = Sorter(forms[~flat], bool(flat.any()), FormSpread(*found.spread, looseness))
    used = [track for track in tracks if len(track.starts)]
    starts, labels, scores = zip(*(_judged(track, survey, sorter) for track in used), strict=True)
    for note in cleaning_notes(facts, asked):
        warn(note)
    numbers = np.argsort(flat, kind="stable") + 1  # A sorter has the flat shape last.
    figures = {"shape": numbers[np.concatenate(labels)], "score": np.concatenate(scores)}
    places = place_columns([*map(Track.sightings, used, starts)], facts[0].types)
    return pa.table(places | {name: arrow_numbers(own) for name, own in figures.items()})


def _judged(track: Track, survey: Survey, sorter: Sorter) -> tuple[Ints, Ints, Floats]:
    """Starts, labels and scores. Of windows that slide, only the best fits that keep apart."""
    if track.placement.step >= track.placement.window:
        return track.starts, *judge(track, survey, sorter)[:2]
    found = fits(track, survey, track.starts, sorter.forms)
    order = np.argsort(found.errors, kind="stable")
    kept = np.sort(order[keep_apart(track.starts[order], least_spacing(survey.readings))])
    return track.starts[kept], found.labels[kept], sorter.spread.scores(found)[kept].clip(0)


def _scalings(found: "Shapes", variables: int) -> list[Scaling]:
    """What `--normalize global` scaled the first data by. A private search takes the bounds."""
    if found.scalings is not None and len(found.scalings) == variables:
        return list(found.scalings)
    if found.guarantee and (bounds := found.parameters.bounds):
        return [Scaling.of_bounds(*bounds)] * variables
    raise InputError("This result lacks the scale of `--normalize global`. Find the shapes again.")
