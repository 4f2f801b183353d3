"""`find_shapes`: the typical and the unusual windows of series."""

from dataclasses import replace
from functools import partial
from typing import Any

from veilmine.api.series import noisy_sums, on_dask, with_window
from veilmine.api.specs import ShapeSpec
from veilmine.errors import InputError
from veilmine.series.read.exact import read_series
from veilmine.series.read.series_options import SeriesOptions, SeriesReading, split_names
from veilmine.series.shapes.aligned.report import aligned_shapes
from veilmine.series.shapes.parameters import ShapeParameters
from veilmine.series.shapes.results import Shapes
from veilmine.series.shapes.tracks import lay_tracks
from veilmine.series.shapes.typical import LocalTracks, typical_shapes
from veilmine.spec import takes


@takes(ShapeSpec)
def find_shapes(data: Any, spec: ShapeSpec) -> Shapes:
    """Find the typical windows of time series, such as their kinds of day, and the unusual ones.

    Args:
        data: Readings (an array, a list, a pandas or Polars series), a list or dict of those, a
            table, or one or more paths. A 2-D array is one window a row. Several `value`
            columns make one joint shape.
    """
    data, spec = with_window(data, spec)
    options, budget = SeriesOptions.of(**spec.keywords(SeriesReading)), spec.budget
    parameters = spec.part(ShapeParameters)
    variables = options.variables
    if budget:
        from veilmine.privacy.dp.shapes.search import PrivateShapes

        named = split_names(spec.value)
        search_for = partial(PrivateShapes, parameters, variables=variables)
        with noisy_sums(data, spec, parameters, search_for, "shapes") as (search, sums):
            return replace(search.release(sums), value=named[0] if len(named) == 1 else None)
    options = options.filling_short_gaps(parameters.window)
    if on_dask(data, spec):
        from veilmine.cluster.windows import cluster_series

        if parameters.step is not None:
            raise InputError(
                "Aligned motifs are found on one machine. Leave out `--step`, or leave out "
                "`--scheduler` and give files or a frame in memory."
            )
        with cluster_series(data, spec.scheduler, options, parameters) as source:
            return typical_shapes(source, parameters, variables)
    series = read_series(data, options, by_clock=parameters.by_clock)
    tracks = lay_tracks(series, parameters, variables)
    if any(t.placement.step < t.placement.window for t in tracks):
        return aligned_shapes(tracks, parameters, variables)
    return typical_shapes(LocalTracks(tracks), parameters, variables)
