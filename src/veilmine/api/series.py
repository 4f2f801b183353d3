"""What `find_motifs` and `find_shapes` share: settling the window, and reading under a budget."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from veilmine._runtime import progress
from veilmine.api.specs import MotifSpec, ShapeSpec
from veilmine.cluster.client import connected, is_dask_frame
from veilmine.errors import InputError
from veilmine.io.locations.paths import is_stream, paths_of
from veilmine.series.parameters import AUTO, WindowParameters
from veilmine.series.periods import automatic_window, suggest
from veilmine.series.read.containers import rows_as_windows
from veilmine.series.read.exact import read_series
from veilmine.series.read.series_options import SeriesOptions, SeriesReading

if TYPE_CHECKING:
    from veilmine.data.sums import View
    from veilmine.privacy.dp.noisy_sums import Sums

V = TypeVar("V", bound="View[Any, Any]")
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
    elif spec.window and (isinstance(data, Iterator) or any(map(is_stream, paths_of(data) or ()))):
        advice += "; `--window auto` needs data that can be read twice"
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


@contextmanager
def noisy_sums(
    data: Any, spec: S, windows: WindowParameters, search_for: Callable[[str], V], purpose: str
) -> Iterator[tuple[V, "Sums[Any]"]]:
    """The search for the unit that the data calls for, and its sums, after the look.

    Whatever flags and headers can refuse is refused before any charge.
    """
    from veilmine.cluster.series import private_parts
    from veilmine.privacy.dp.mechanisms import Spending
    from veilmine.privacy.dp.noisy_sums import LocalSums
    from veilmine.privacy.dp.series_look import SeriesLook
    from veilmine.privacy.dp.series_units import SeriesSource, protected_unit
    from veilmine.series.read.private import PrivateReader

    assert spec.budget is not None
    options, by_clock = SeriesOptions.of(**spec.keywords(SeriesReading)), windows.by_clock
    with ExitStack() as stack:
        with progress.task("Reading series"), progress.unobserved():
            header = data._meta if is_dask_frame(data) else data
            reader = PrivateReader(header, options, by_clock=by_clock)
            unit = protected_unit(reader, spec.privacy_unit)
            search = search_for(unit.name)
            options = options.within_unit(unit.name, windows.window, windows.step)
            spending = Spending(spec.budget, unit=unit, purpose=purpose, ledger=spec.ledger)
            if getattr(search, "thresholded", False):
                spending.require_delta("Lower `--word` or `--alphabet`")
            client = stack.enter_context(connected(spec.scheduler)) if on_dask(data, spec) else None

            def read(settled: SeriesOptions) -> "Sums[SeriesSource]":
                if on_dask(data, spec):
                    return LocalSums(private_parts(data, client, settled, by_clock), spending)
                series = reader.read(settled, again=True)
                return LocalSums(SeriesSource(None, settled, unit.name, series), spending)

            if (table := reader.first_table) and table.roles:
                options = options if table.roles.times else replace(options, time=False)
                sums = SeriesLook(options, windows).read(read)
            else:
                sums = read(options)
        yield search, sums.view(search)
