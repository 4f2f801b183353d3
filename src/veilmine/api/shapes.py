"""`find_shapes`: the typical and the unusual windows of series."""

from datetime import timedelta
from typing import Any, Unpack

from veilmine.api.motifs import suggest_windows, window_wanted
from veilmine.checks import keywords
from veilmine.cluster.client import is_dask_frame
from veilmine.errors import InputError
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
    scheduler: Any = None,
    **given: Unpack[_Keywords],
) -> Shapes:
    """Find the typical windows of time series, such as their kinds of day, and the unusual ones.

    Args:
        data: Readings (an array, a list, a pandas or Polars series), a list or dict of those, a
            table, or one or more paths. Several `value` columns make one joint shape.
        window: The length of a shape: a number of readings, or a duration such as "1d". Leaving
            it out raises an error that suggests some.
        scheduler: An address, "local" or a `distributed.Client`: Dask workers then read the files.
            A Dask frame needs none, and runs where its `compute` would.
    """
    reading: dict[str, Any] = dict(given)
    asked = {name: reading.pop(name) for name in ShapeKeywords.__annotations__ if name in given}
    options = SeriesOptions.of(**reading)
    on_dask = scheduler is not None or is_dask_frame(data)
    if window is None:
        raise window_wanted(None if on_dask else suggest_windows(data, **reading))
    asked["window"] = window
    parameters = ShapeParameters(**asked)
    variables = variable_names(options.value)
    if on_dask:
        from veilmine.cluster.shapes import cluster_tracks

        if parameters.step is not None:
            raise InputError(
                "Aligned motifs are found on one machine. Leave out --step, or leave out "
                "--scheduler and give files or a frame in memory."
            )
        with cluster_tracks(data, scheduler, options, parameters) as source:
            return typical_shapes(source, parameters, variables)
    series = read_series(data, options, by_clock=parameters.by_clock)
    tracks = lay_tracks(series, parameters, variables)
    if any(t.placement.step < t.placement.window for t in tracks):
        return aligned_shapes(tracks, parameters, variables)
    return typical_shapes(LocalTracks(tracks), parameters, variables)
