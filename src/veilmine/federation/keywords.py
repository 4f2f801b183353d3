"""The typed keywords of `Site`'s methods; see `checks.keywords`."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Annotated, TypedDict

from veilmine.federation import PATIENCE, TIMEOUT
from veilmine.io.options import ReadKeywords
from veilmine.series.parameters import KernelName, Normalization
from veilmine.series.read.series_options import SeriesColumnKeywords, SeriesKeywords


class ShareKeywords(ReadKeywords, SeriesKeywords):
    """The keywords that read a shared file, as a table or as series."""


class RunKeywords(TypedDict, total=False):
    """The keywords of every run: whom it invites, and how long it waits."""

    sites: Annotated[Sequence[str], (), "The partners to invite; by default all that are trusted."]
    timeout: Annotated[float, TIMEOUT, "The seconds after which a silent site is given up."]
    patience: Annotated[float, PATIENCE, "The seconds for one step of a site that is still busy."]


class _SearchKeywords(TypedDict, total=False):
    alphabet: Annotated[int, 4, "The levels that a letter can take."]
    radius: Annotated[float, 1.0, "Words nearer than this add to each other's density."]
    kernel: Annotated[KernelName, "triangle", "How that falls with distance."]
    top: Annotated[int, 5, "The most patterns to return."]
    min_count: Annotated[int, 2, "The fewest windows that make a pattern."]
    step: Annotated[int | str | timedelta | None, None, "Between windows; by default, the window."]
    offset: Annotated[int, 0, "Readings to skip at the start of each series."]
    normalize: Annotated[Normalization, "global", "Whose mean and deviation scale a reading."]
    center: Annotated[float | None, None, "With `scale`, a public value for the global mean."]
    scale: Annotated[float | None, None, "With `center`, a public value for the global deviation."]
    bounds: Annotated[tuple[float, float] | None, None, "The public range of a reading."]
    max_windows: Annotated[int | None, None, "Count only the first so many windows of each series."]


class MotifRunKeywords(_SearchKeywords, SeriesColumnKeywords, RunKeywords):
    """The keywords of a motif run: its search, its columns and those of every run."""
