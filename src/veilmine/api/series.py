"""What `find_motifs` and `find_shapes` do first: settle the window."""

from typing import Any, TypeVar

from veilmine.api.specs import MotifSpec, ShapeSpec
from veilmine.cluster.client import is_dask_frame
from veilmine.errors import InputError
from veilmine.series.parameters import AUTO
from veilmine.series.periods import automatic_window, suggest
from veilmine.series.read.containers import rows_as_windows
from veilmine.series.read.series_options import SeriesOptions, SeriesReading
from veilmine.series.read.series_source import read_series

S = TypeVar("S", MotifSpec, ShapeSpec)


def on_dask(data: Any, spec: MotifSpec | ShapeSpec) -> bool:
    return spec.scheduler is not None or is_dask_frame(data)


def with_window(data: Any, spec: S) -> tuple[Any, S]:
    """The data, and a spec whose window is a length: an array's width, or a period for "auto"."""
    readings, width = rows_as_windows(data)
    if width is not None and spec.window in (None, AUTO, width) and spec.step in (None, width):
        return readings, spec.part(type(spec), window=width)
    if spec.window not in (None, AUTO):
        return data, spec
    advice = "Use the length of the shapes you expect, such as 1d"
    if spec.budget or on_dask(data, spec):
        advice += "; no period is looked for under `--epsilon` or on a cluster"
    else:
        series = read_series(data, SeriesOptions.of(**spec.keywords(SeriesReading)), by_clock=False)
        if not (periods := suggest(series)):
            advice += ", since the series show no clear period"
        elif spec.window == AUTO:
            window, step = automatic_window(periods)
            return data, spec.part(type(spec), window=window, step=spec.step or step)
        else:
            advice = "From the series' periods, try " + " or ".join(
                f"`--window {each}`" for each in periods
            )
    raise InputError(f"Give `--window`: a number of readings, or a duration. {advice}.")
