"""`find_shapes`: the typical and the unusual windows of series."""

from dataclasses import replace
from functools import partial
from typing import Any, get_args

from veilmine.checks import as_texts
from veilmine.errors import InputError
from veilmine.series.opening import exact_tracks, noisy_sums, on_dask, with_window
from veilmine.series.read.series_options import split_names
from veilmine.series.tracks import OnePart
from veilmine.shapes.aligned.report import aligned_shapes
from veilmine.shapes.kind import ShapeSpec
from veilmine.shapes.parameters import ShapeParameters
from veilmine.shapes.results import Remembered, Shapes
from veilmine.shapes.typical import typical_shapes
from veilmine.spec import takes


@takes(ShapeSpec)
def find_shapes(data: Any, spec: ShapeSpec) -> Shapes:
    """Find the typical windows of time series, such as their kinds of day, and the unusual ones.

    Args:
        data: Readings (an array, a list, a pandas or Polars series), a list or dict of those, a
            table, or one or more paths. A 2-D array is one window a row. Several `value`
            columns make one joint shape.
    """
    given = {name: getattr(spec, name) for name in get_args(Remembered)}
    read_with = {
        name: ",".join(as_texts(own))
        for name, own in given.items()
        if not isinstance(own, bool | None)
    }
    return replace(_find(*with_window(data, spec)), read_with=read_with)


def _find(data: Any, spec: ShapeSpec) -> Shapes:
    options, asked = spec.series_options, spec.part(ShapeParameters)
    variables = options.variables
    if spec.budget:
        from veilmine.shapes.private.search import PrivateShapes

        named = split_names(spec.value)
        search_for = partial(PrivateShapes, asked, variables=variables)
        with noisy_sums(data, spec, asked, search_for, "shapes") as (search, sums):
            return replace(search.release(sums), value=named[0] if len(named) == 1 else None)
    if asked.step is not None and on_dask(data, spec.scheduler):
        raise InputError(
            "Aligned motifs are found on one machine. Leave out `--step`, or leave out "
            "`--scheduler` and give files or a frame in memory."
        )
    options = options.filling_short_gaps(asked.window)
    with exact_tracks(data, spec.scheduler, options, asked, bool(variables)) as tracks:
        held = tracks.rows if isinstance(tracks, OnePart) else ()
        if any(each.placement.step < each.placement.window for each in held):
            return aligned_shapes(held, asked, variables)
        return typical_shapes(tracks, asked, variables)
