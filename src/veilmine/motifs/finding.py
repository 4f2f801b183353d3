"""`find_motifs`: recurring shapes in series, on one machine, on Dask or differentially private."""

from functools import partial
from typing import Any

from veilmine.motifs.discovery import discover, largest_alphabet
from veilmine.motifs.kind import MotifSpec
from veilmine.motifs.parameters import MAX_ALPHABET, MotifParameters
from veilmine.motifs.results import Motifs
from veilmine.series.opening import exact_tracks, noisy_sums, with_window
from veilmine.spec import takes


@takes(MotifSpec)
def find_motifs(data: Any, spec: MotifSpec) -> Motifs:
    """Find the shapes that recur in time series.

    Args:
        data: Readings (an array, a list, a pandas or Polars series), a list or dict of those, a
            table, or one or more paths. A 2-D array is one window a row.
    """
    data, spec = with_window(data, spec)
    options, alphabet = spec.series_options, spec.alphabet
    if spec.min_privacy is not None and alphabet is None:
        alphabet = largest_alphabet(spec.word or 1, MAX_ALPHABET)
    asked = spec.part(MotifParameters, alphabet=alphabet)
    if spec.budget:
        from veilmine.motifs.private import PrivateSearch

        search_for = partial(PrivateSearch, asked, variables=len(options.variables) or 1)
        with noisy_sums(data, spec, asked, search_for, "motifs") as (search, sums):
            return search.learn(sums)
    with exact_tracks(data, spec.scheduler, options, asked) as tracks:
        return discover(tracks, asked, min_privacy=spec.min_privacy, tradeoff=spec.tradeoff)
