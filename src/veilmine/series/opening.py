"""How a search gets at its series: the window, and then exact tracks or noisy sums."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from operator import add
from typing import TYPE_CHECKING, Any, TypeVar

from veilmine._runtime import progress
from veilmine.cluster.client import connected, is_dask_frame
from veilmine.data.sums import Parts, View
from veilmine.errors import InputError
from veilmine.io.locations.paths import is_stream, paths_of
from veilmine.series.parameters import AUTO, WindowParameters
from veilmine.series.periods import automatic_window, suggest
from veilmine.series.read.containers import rows_as_windows
from veilmine.series.read.exact import (
    ExactSeriesTable,
    read_series,
    refuse_running_totals,
    running_totals,
)
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.specs import SeriesSpec
from veilmine.series.tracks import OnePart, lay_tracks

if TYPE_CHECKING:
    from veilmine.privacy.dp.noisy_sums import Sums

V = TypeVar("V", bound=View[Any, Any])
S = TypeVar("S", bound=SeriesSpec)


def on_dask(data: Any, scheduler: Any) -> bool:
    return scheduler is not None or is_dask_frame(data)


def with_window(data: Any, spec: S) -> tuple[Any, S]:
    """The data, and a spec whose window is a length: an array's width, or a period for "auto"."""
    readings, width = rows_as_windows(data)
    if width is not None and spec.window in (None, AUTO, width) and spec.step in (None, width):
        return readings, spec.part(type(spec), window=width)
    if spec.window not in (None, AUTO):
        return data, spec
    advice = "Use the length of the shapes you expect, such as 1d"
    if spec.budget or on_dask(data, spec.scheduler):
        advice += "; no period is looked for under `--epsilon` or on a cluster"
    elif spec.window and (isinstance(data, Iterator) or any(map(is_stream, paths_of(data) or ()))):
        advice += "; `--window auto` needs data that can be read twice"
    else:
        series = read_series(data, spec.series_options, by_clock=False)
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
def exact_tracks(
    data: Any, scheduler: Any, options: SeriesOptions, asked: WindowParameters, joint: bool = False
) -> Iterator[Parts]:
    """The tracks, which this process or else Dask's workers hold until the block ends."""
    lay = partial(lay_tracks, asked=asked, joint=joint)
    if not on_dask(data, scheduler):
        yield OnePart(lay(read_series(data, options, by_clock=asked.by_clock)))
        return
    from veilmine.series.cluster import read_on_workers

    with connected(scheduler) as client, progress.task("Searching on the cluster"):
        series = read_on_workers(data, client, options, ExactSeriesTable, asked.by_clock)
        refuse_running_totals(series.added(partial(running_totals, options=options), add))
        yield series.mapped(lay)


@contextmanager
def noisy_sums(
    data: Any, spec: S, windows: WindowParameters, search_for: Callable[[str], V], purpose: str
) -> Iterator[tuple[V, "Sums[Any]"]]:
    """The search for the unit that the data calls for, and its sums, after the look.

    Whatever flags and headers can refuse is refused before any charge.
    """
    from veilmine.privacy.dp.mechanisms import Spending
    from veilmine.privacy.dp.noisy_sums import LocalSums
    from veilmine.series.cluster import read_on_workers
    from veilmine.series.look import SeriesLook
    from veilmine.series.read.private import PrivateSeriesTable
    from veilmine.series.read.tables import SeriesReader
    from veilmine.series.units import SeriesSource, protected_unit

    assert spec.budget is not None
    options, by_clock = spec.series_options, windows.by_clock
    with ExitStack() as stack:
        with progress.task("Reading series"), progress.unobserved():
            header = data._meta if is_dask_frame(data) else data
            reader = SeriesReader(header, options, PrivateSeriesTable, by_clock=by_clock)
            unit = protected_unit(reader, spec.privacy_unit)
            search = search_for(unit.name)
            options = options.within_unit(unit.name, windows.window, windows.step)
            spending = Spending(spec.budget, unit=unit, purpose=purpose, ledger=spec.ledger)
            if getattr(search, "thresholded", False):
                spending.require_delta("Lower `--word` or `--alphabet`")
            client = stack.enter_context(connected(spec.scheduler))

            def read(settled: SeriesOptions) -> "Sums[SeriesSource]":
                if on_dask(data, spec.scheduler):
                    series = read_on_workers(data, client, settled, PrivateSeriesTable, by_clock)
                else:
                    series = OnePart(reader.read(settled))
                return LocalSums(series.mapped(partial(SeriesSource.of, settled)), spending)

            if (table := reader.first_table) and table.roles:
                options = options if table.roles.times else replace(options, time=False)
                sums = SeriesLook(options, windows).read(read)
            else:
                sums = read(options)
        yield search, sums.view(search)
