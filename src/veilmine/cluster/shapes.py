"""Typical windows on a Dask cluster. Each series stays on a worker, which answers for it.

A bounded sample of windows comes to the client, which fits the forms.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from veilmine.cluster.client import computed, task
from veilmine.cluster.motifs import ClusterSource, cluster_source
from veilmine.cluster.series import Held
from veilmine.series.motifs.findings import SeriesFacts
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.shapes.parameters import ShapeParameters
from veilmine.series.shapes.tracks import lay_tracks

T = TypeVar("T")


@dataclass(frozen=True)
class ClusterTracks:
    """A `TrackSource` over groups of series that workers hold."""

    held: ClusterSource
    parameters: ShapeParameters
    variables: Sequence[str]

    def ask(self, question: Callable[..., list[T]], *arguments: Any) -> list[T]:
        asked = _Question(question, arguments, self.parameters, self.variables)
        tasks = [task(_answer, group, asked=asked) for group in self.held.groups]
        return [each for answers in computed(tasks, self.held.client) for each in answers]

    def in_order(self, facts: list[SeriesFacts]) -> list[SeriesFacts]:
        outline = self.held.outline
        if not outline.series:
            return facts
        rank = {name: at for at, name in enumerate(outline.series)}
        first, *rest = sorted(facts, key=lambda each: rank[each.name])
        return [replace(first, cleaning=first.cleaning + outline.cleaning), *rest]


@contextmanager
def cluster_tracks(
    data: Any, scheduler: Any, options: SeriesOptions, parameters: ShapeParameters
) -> Iterator[ClusterTracks]:
    """Have workers read files or a Dask frame, and hold the series until the block ends."""
    with cluster_source(data, scheduler, options, by_clock=parameters.by_clock) as held:
        yield ClusterTracks(held, parameters, options.variables)


@dataclass(frozen=True)
class _Question:
    function: Callable[..., list[Any]]
    arguments: tuple[Any, ...]
    parameters: ShapeParameters
    variables: Sequence[str]


def _answer(held: Held, *, asked: _Question) -> list[Any]:
    tracks = lay_tracks(held.source.series, asked.parameters, asked.variables)
    return asked.function(tracks, *asked.arguments)
