"""`find_motifs`: recurring shapes in series, on one machine, on Dask or differentially private."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

from veilmine.api.specs import MotifSpec
from veilmine.cluster.client import is_dask_frame
from veilmine.errors import InputError
from veilmine.io.locations.paths import paths_of
from veilmine.series.fixed.times import date_rule
from veilmine.series.motifs.discovery import WordSource, discover, largest_alphabet
from veilmine.series.motifs.local_words import LocalSource
from veilmine.series.motifs.results import Motifs
from veilmine.series.parameters import MAX_ALPHABET, MotifParameters
from veilmine.series.periods import suggest
from veilmine.series.read.series_options import SeriesOptions, SeriesReading
from veilmine.series.read.series_source import read_series
from veilmine.spec import takes


@takes(MotifSpec)
def find_motifs(data: Any, spec: MotifSpec) -> Motifs:
    """Find the shapes that recur in time series.

    Args:
        data: Readings (an array, a list, a pandas or Polars series), a list or dict of those, a
            table, or one or more paths.
    """
    reading, budget, scheduler = spec.keywords(SeriesReading), spec.budget, spec.scheduler
    options = SeriesOptions.of(**reading)
    on_dask = scheduler is not None or is_dask_frame(data)
    if spec.window is None:
        raise window_wanted(None if budget or on_dask else suggest_windows(data, **reading))
    choosing = spec.alphabet is None and spec.min_privacy is not None
    parameters = spec.part(MotifParameters, alphabet=1 if choosing else spec.alphabet)
    if budget:
        from veilmine.privacy.dp.motifs import PrivateSearch

        search = PrivateSearch(parameters, spec.privacy_unit or "window")
        spending = search.spending(budget, spec.ledger)
        if on_dask:
            from veilmine.cluster.motifs import bounded_words

            found = search.release(bounded_words(data, scheduler, options, search), spending)
        else:
            found = search.release(search.read_words(data, options), spending)
        if found.why_fewer or options.date_order or options.time is False or not paths_of(data):
            return found
        rule = date_rule(any_day_order=search.reading(options).any_day_order)
        return replace(found, protection=f"{found.protection} {rule}")
    if choosing:
        parameters = replace(parameters, alphabet=largest_alphabet(parameters.word, MAX_ALPHABET))
    opened: AbstractContextManager[WordSource]
    if on_dask:
        from veilmine.cluster.motifs import cluster_source

        opened = cluster_source(data, scheduler, options, by_clock=parameters.by_clock)
    else:
        opened = nullcontext(LocalSource(read_series(data, options, by_clock=parameters.by_clock)))
    with opened as source:
        return discover(source, parameters, min_privacy=spec.min_privacy, tradeoff=spec.tradeoff)


def suggest_windows(data: Any, **reading: Any) -> list[int | str]:
    """Values for `window` from the periods of the longest series, shortest first; maybe none."""
    return suggest(read_series(data, SeriesOptions.of(**reading), by_clock=False))


def window_wanted(windows: list[int | str] | None) -> InputError:
    """`windows` is None where the readings may not be looked at for suggestions."""
    if windows is None:
        advice = "Use the length of the shapes you expect, such as 1d"
    elif windows:
        advice = "From the series' periods, try " + " or ".join(f"`--window {w}`" for w in windows)
    else:
        advice = "The series shows no clear period, so use the length of the shapes you expect"
    return InputError(f"Give `--window`: a number of readings, or a duration. {advice}.")
