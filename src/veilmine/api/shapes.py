"""`find_shapes`: the typical and the unusual windows of series."""

import os
from datetime import timedelta
from typing import Any, Literal, Unpack

from veilmine.api.motifs import suggest_windows, window_wanted
from veilmine.checks import keywords
from veilmine.cluster.client import is_dask_frame
from veilmine.errors import InputError
from veilmine.privacy.dp.budget import Budget
from veilmine.series.read.series_options import SeriesKeywords, SeriesOptions
from veilmine.series.read.series_source import read_series
from veilmine.series.shapes.aligned.report import aligned_shapes
from veilmine.series.shapes.parameters import ShapeKeywords, ShapeParameters
from veilmine.series.shapes.results import Shapes
from veilmine.series.shapes.tracks import lay_tracks, variable_names
from veilmine.series.shapes.typical import LocalTracks, typical_shapes


class _Keywords(ShapeKeywords, SeriesKeywords):
    """The keywords that shape a search, and those that read its series."""


@keywords
def find_shapes(
    data: Any,
    *,
    window: int | str | timedelta | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    privacy_unit: Literal["window", "series"] | None = None,
    ledger: str | os.PathLike[str] | None = None,
    scheduler: Any = None,
    **given: Unpack[_Keywords],
) -> Shapes:
    """Find the typical windows of time series, such as their kinds of day, and the unusual ones.

    Args:
        data: Readings (an array, a list, a pandas or Polars series), a list or dict of those, a
            table, or one or more paths. Several `value` columns make one joint shape.
        window: The length of a shape: a number of readings, or a duration such as "1d". Leaving
            it out raises an error that suggests some.
        epsilon: A privacy budget, which makes the result differentially private.
        delta: With `epsilon`, the chance that its bound fails: 1e-9.
        privacy_unit: What `epsilon` hides: one "window" (the default), or one whole "series".
        ledger: The file of a total budget to charge.
        scheduler: An address, "local" or a `distributed.Client`: Dask workers then read the files.
            A Dask frame needs none, and runs where its `compute` would.
    """
    reading: dict[str, Any] = dict(given)
    asked = {name: reading.pop(name) for name in ShapeKeywords.__annotations__ if name in given}
    options = SeriesOptions.of(**reading)
    budget = Budget.asked(epsilon, delta, privacy_unit=privacy_unit, ledger=ledger)
    on_dask = scheduler is not None or is_dask_frame(data)
    if window is None:
        raise window_wanted(None if budget or on_dask else suggest_windows(data, **reading))
    asked["window"] = window
    parameters = ShapeParameters(**asked)
    variables = variable_names(None if options.wide else options.value)
    if budget:
        from veilmine.privacy.dp.shapes.search import PrivateShapes

        if on_dask:
            raise InputError(
                "Private shapes are learned on one machine. Leave out `--scheduler`, and give "
                "files or a frame in memory."
            )
        unit = "window" if privacy_unit is None else privacy_unit
        return PrivateShapes(parameters, unit, variables).run(data, options, budget, ledger)
    if on_dask:
        from veilmine.cluster.shapes import cluster_tracks

        if parameters.step is not None:
            raise InputError(
                "Aligned motifs are found on one machine. Leave out `--step`, or leave out "
                "`--scheduler` and give files or a frame in memory."
            )
        with cluster_tracks(
            data, scheduler, options.filling_short_gaps(parameters.window), parameters
        ) as source:
            return typical_shapes(source, parameters, variables)
    series = read_series(
        data, options.filling_short_gaps(parameters.window), by_clock=parameters.by_clock
    )
    tracks = lay_tracks(series, parameters, variables)
    if any(t.placement.step < t.placement.window for t in tracks):
        return aligned_shapes(tracks, parameters, variables)
    return typical_shapes(LocalTracks(tracks), parameters, variables)
