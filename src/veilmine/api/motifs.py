"""`find_motifs`: recurring shapes in series, on one machine, on Dask or differentially private."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

from veilmine.api.series import on_dask, with_window
from veilmine.api.specs import MotifSpec
from veilmine.io.locations.paths import paths_of
from veilmine.series.fixed.times import date_rule
from veilmine.series.motifs.discovery import WordSource, discover, largest_alphabet
from veilmine.series.motifs.local_words import LocalSource
from veilmine.series.motifs.results import Motifs
from veilmine.series.parameters import MAX_ALPHABET, MotifParameters
from veilmine.series.read.series_options import SeriesOptions, SeriesReading
from veilmine.series.read.series_source import read_series
from veilmine.spec import takes


@takes(MotifSpec)
def find_motifs(data: Any, spec: MotifSpec) -> Motifs:
    """Find the shapes that recur in time series.

    Args:
        data: Readings (an array, a list, a pandas or Polars series), a list or dict of those, a
            table, or one or more paths. A 2-D array is one window a row.
    """
    data, spec = with_window(data, spec)
    options, budget = SeriesOptions.of(**spec.keywords(SeriesReading)), spec.budget
    choosing = spec.alphabet is None and spec.min_privacy is not None
    parameters = spec.part(MotifParameters, alphabet=1 if choosing else spec.alphabet)
    if budget:
        from veilmine.privacy.dp.motifs import PrivateSearch

        search = PrivateSearch(parameters, spec.privacy_unit or "window")
        spending = search.spending(budget, spec.ledger)
        if on_dask(data, spec):
            from veilmine.cluster.motifs import bounded_words

            found = search.release(bounded_words(data, spec.scheduler, options, search), spending)
        else:
            found = search.release(search.read_words(data, options), spending)
        if found.why_fewer or options.date_order or options.time is False or not paths_of(data):
            return found
        rule = date_rule(any_day_order=search.reading(options).any_day_order)
        return replace(found, protection=f"{found.protection} {rule}")
    if choosing:
        parameters = replace(parameters, alphabet=largest_alphabet(parameters.word, MAX_ALPHABET))
    opened: AbstractContextManager[WordSource]
    if on_dask(data, spec):
        from veilmine.cluster.motifs import cluster_source

        opened = cluster_source(data, spec.scheduler, options, by_clock=parameters.by_clock)
    else:
        opened = nullcontext(LocalSource(read_series(data, options, by_clock=parameters.by_clock)))
    with opened as source:
        return discover(source, parameters, min_privacy=spec.min_privacy, tradeoff=spec.tradeoff)
