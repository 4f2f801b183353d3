"""The typed keywords of `Site`'s methods; see `checks.keywords`."""

from collections.abc import Sequence
from typing import Annotated, TypedDict

from veilmine.federation import PATIENCE, TIMEOUT
from veilmine.io.options import ReadKeywords
from veilmine.series.parameters import MotifKeywords
from veilmine.series.read.series_options import SeriesColumnKeywords, SeriesKeywords
from veilmine.series.shapes.parameters import ShapeKeywords


class ShareKeywords(ReadKeywords, SeriesKeywords):
    """The keywords that read a shared file, as a table or as series."""


class RunKeywords(TypedDict, total=False):
    """The keywords of every run: whom it invites, and how long it waits."""

    sites: Annotated[Sequence[str], (), "The partners to invite; by default all that are trusted."]
    timeout: Annotated[float, TIMEOUT, "The seconds after which a silent site is given up."]
    patience: Annotated[float, PATIENCE, "The seconds for one step of a site that is still busy."]
    shared_noise: Annotated[
        bool, False, "With `epsilon`, each site adds only a part of the noise. All must allow it."
    ]


class MotifRunKeywords(MotifKeywords, SeriesColumnKeywords, RunKeywords, total=False):
    """The keywords of a motif run: its search, its columns and those of every run."""

    alphabet: Annotated[int, 4, "The levels that a letter can take."]


class ShapeRunKeywords(ShapeKeywords, SeriesColumnKeywords, RunKeywords, total=False):
    """The keywords of a shapes run: its search, its columns and those of every run."""
