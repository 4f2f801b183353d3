"""`find_motifs`: recurring shapes in series, on one machine, on Dask or differentially private."""

import os
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from datetime import timedelta
from typing import Any, Literal, Unpack

from veilmine.checks import keywords, real_number
from veilmine.cluster.client import is_dask_frame
from veilmine.errors import InputError
from veilmine.io.locations.paths import paths_of
from veilmine.privacy.dp.budget import Budget
from veilmine.series.fixed.times import date_rule
from veilmine.series.motifs.discovery import WordSource, discover, largest_alphabet
from veilmine.series.motifs.local_words import LocalSource
from veilmine.series.motifs.results import Motifs
from veilmine.series.parameters import MAX_ALPHABET, MotifKeywords, MotifParameters
from veilmine.series.periods import suggest
from veilmine.series.read.series_options import SeriesKeywords, SeriesOptions
from veilmine.series.read.series_source import read_series


class _Keywords(MotifKeywords, SeriesKeywords):
    """The keywords that shape a search, and those that read its series."""


@keywords
def find_motifs(
    data: Any,
    *,
    window: int | str | timedelta | None = None,
    word: int | None = None,
    alphabet: int | None = None,
    min_privacy: float | None = None,
    tradeoff: bool = False,
    epsilon: float | None = None,
    delta: float | None = None,
    privacy_unit: Literal["window", "series"] | None = None,
    ledger: str | os.PathLike[str] | None = None,
    scheduler: Any = None,
    **given: Unpack[_Keywords],
) -> Motifs:
    """Find the shapes that recur in time series.

    Args:
        data: Readings (an array, a list, a pandas or Polars series), a list or dict of those, a
            table, or one or more paths.
        window: The length of a shape: a number of readings, or a duration such as "1d". Leaving
            it out raises an error that suggests some.
        word: The letters that describe a window, each the mean of one segment.
        alphabet: The levels that a letter can take: 4, or the largest that meets `min_privacy`.
        min_privacy: The least privacy level, in the data's units.
        tradeoff: Also tabulate the privacy level and information loss against the alphabet.
        epsilon: A privacy budget, which makes the result differentially private.
        delta: With `epsilon`, the chance that its bound fails: 1e-9.
        privacy_unit: What `epsilon` hides: one "window" (the default), or one whole "series".
        ledger: The file of a total budget to charge.
        scheduler: An address, "local" or a `distributed.Client`: Dask workers then read the files.
            A Dask frame needs none, and runs where its `compute` would.
    """
    reading: dict[str, Any] = dict(given)
    asked = {name: reading.pop(name) for name in MotifKeywords.__annotations__ if name in given}
    options = SeriesOptions.of(**reading)
    budget = Budget.asked(epsilon, delta, privacy_unit=privacy_unit, ledger=ledger)
    if budget and (min_privacy is not None or tradeoff):
        raise InputError(
            "`--min-privacy` and `--tradeoff` look at the readings without noise. Leave them out, "
            "or leave out `--epsilon`."
        )
    on_dask = scheduler is not None or is_dask_frame(data)
    if window is None:
        raise window_wanted(None if budget or on_dask else suggest_windows(data, **reading))
    if word is None:
        raise InputError(
            "Give `--word`: how many letters describe a window, such as 6. For typical and unusual "
            "days, which need no word, use 'veilmine shapes' (in Python, find_shapes)."
        )
    asked["window"] = window
    asked["alphabet"] = alphabet if alphabet is not None else 4 if min_privacy is None else 1
    parameters = MotifParameters(word=word, **asked)
    if budget:
        from veilmine.privacy.dp.motifs import PrivateSearch

        search = PrivateSearch(parameters, "window" if privacy_unit is None else privacy_unit)
        spending = search.spending(budget, ledger)
        if on_dask:
            from veilmine.cluster.motifs import bounded_words

            found = search.release(bounded_words(data, scheduler, options, search), spending)
        else:
            found = search.release(search.read_words(data, options), spending)
        if found.why_fewer or options.date_order or options.time is False or not paths_of(data):
            return found
        rule = date_rule(any_day_order=search.reading(options).any_day_order)
        return replace(found, protection=f"{found.protection} {rule}")
    if min_privacy is not None:
        real_number("`--min-privacy`", min_privacy, above=True)
        if alphabet is None:
            parameters = replace(parameters, alphabet=largest_alphabet(word, MAX_ALPHABET))
    opened: AbstractContextManager[WordSource]
    if on_dask:
        from veilmine.cluster.motifs import cluster_source

        opened = cluster_source(data, scheduler, options, by_clock=parameters.by_clock)
    else:
        opened = nullcontext(LocalSource(read_series(data, options, by_clock=parameters.by_clock)))
    with opened as source:
        return discover(source, parameters, min_privacy=min_privacy, tradeoff=tradeoff)


def suggest_windows(data: Any, **reading: Unpack[SeriesKeywords]) -> list[int | str]:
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
