"""`find_motifs`: recurring shapes in series, on one machine, on Dask or differentially private."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from veilmine.api.series import noisy_sums, on_dask, with_window
from veilmine.api.specs import MotifSpec
from veilmine.series.motifs.discovery import WordSource, discover, largest_alphabet
from veilmine.series.motifs.local_words import LocalSource
from veilmine.series.motifs.results import Motifs
from veilmine.series.parameters import MAX_ALPHABET, MotifParameters
from veilmine.series.read.exact import read_series
from veilmine.series.read.series_options import SeriesOptions, SeriesReading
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

        search_for = partial(PrivateSearch, parameters, variables=len(options.variables) or 1)
        with noisy_sums(data, spec, parameters, search_for, "motifs") as (search, sums):
            return search.learn(sums)
    if choosing:
        parameters = replace(parameters, alphabet=largest_alphabet(parameters.word, MAX_ALPHABET))
    opened: AbstractContextManager[WordSource]
    if on_dask(data, spec):
        from veilmine.cluster.windows import cluster_series

        opened = cluster_series(data, spec.scheduler, options, parameters)
    else:
        opened = nullcontext(LocalSource(read_series(data, options, by_clock=parameters.by_clock)))
    with opened as source:
        return discover(source, parameters, min_privacy=spec.min_privacy, tradeoff=spec.tradeoff)
