"""Words and typical windows from a Dask cluster, whose workers each answer for their series.

Every task is a function of its inputs, so Dask repeats those of a worker that is lost.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from operator import add, methodcaller
from typing import Any, TypeVar

from veilmine._runtime import progress
from veilmine.cluster.client import connected
from veilmine.cluster.parts import ClusterParts
from veilmine.cluster.series import Held, Outline, spread
from veilmine.data.sums import Parts
from veilmine.errors import warn
from veilmine.series.exact_sums import Moments
from veilmine.series.motifs.findings import Findings, SeriesFacts
from veilmine.series.motifs.local_words import LocalSource
from veilmine.series.parameters import MotifParameters, Scaling, WindowParameters
from veilmine.series.read.exact import refuse_running_totals, running_totals
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.shapes.parameters import ShapeParameters
from veilmine.series.shapes.tracks import lay_tracks
from veilmine.series.words.word_counts import WordCounts

T = TypeVar("T")


@dataclass(frozen=True)
class ClusterSeries:
    """A `WordSource`, and with the `parameters` of shapes a `TrackSource`, on workers."""

    groups: Parts
    outline: Outline
    options: SeriesOptions
    parameters: Any

    def moments(self) -> Moments:
        return self.added(methodcaller("moments"), add)  # type: ignore[no-any-return]

    def count_words(self, parameters: MotifParameters, scaling: Scaling | None) -> WordCounts:
        return self.added(methodcaller("count_words", parameters, scaling), add)  # type: ignore[no-any-return]

    def describe(
        self, parameters: MotifParameters, scaling: Scaling | None, codes: Sequence[int]
    ) -> Findings:
        whole = self.added(methodcaller("describe", parameters, scaling, codes), _joined)
        whole.series = self.in_order(whole.series)
        rank = {facts.name: place for place, facts in enumerate(whole.series)}
        for pattern in whole.patterns:
            pattern.sightings.sort(key=lambda seen: rank[seen.series])
        return whole

    def ask(self, question: Callable[..., list[T]], *arguments: Any) -> list[T]:
        return self.added(
            partial(_of_tracks, self.parameters, self.options, question, arguments), add
        )

    def in_order(self, facts: list[SeriesFacts]) -> list[SeriesFacts]:
        if not self.outline.series:
            return facts
        rank = {name: at for at, name in enumerate(self.outline.series)}
        first, *rest = sorted(facts, key=lambda each: rank[each.name])
        return [replace(first, cleaning=first.cleaning + self.outline.cleaning), *rest]

    def added(self, question: Callable[[LocalSource], T], add: Callable[[T, T], T]) -> T:
        """The sum of the groups' answers, in their order."""
        return self.groups.added(partial(_of_source, question), add)


@contextmanager
def cluster_series(
    data: Any, scheduler: Any, options: SeriesOptions, parameters: WindowParameters
) -> Iterator[ClusterSeries]:
    """Have workers read files or a Dask frame, and hold the series until the block ends."""
    with connected(scheduler) as client, progress.task("Searching on the cluster"):
        groups, outline = spread(data, client, options, by_clock=parameters.by_clock, private=False)
        for message in outline.warnings:
            warn(message)
        held = ClusterSeries(ClusterParts(groups, client), outline, options, parameters)
        refuse_running_totals(held.added(partial(_totals, options), add))
        yield held


def _of_source(question: Callable[[LocalSource], T], held: Held) -> T:
    return question(held.source)


def _of_tracks(
    parameters: ShapeParameters,
    options: SeriesOptions,
    question: Callable[..., list[T]],
    arguments: Sequence[Any],
    source: LocalSource,
) -> list[T]:
    return question(lay_tracks(source.series, parameters, options.variables), *arguments)


def _totals(options: SeriesOptions, source: LocalSource) -> list[bool]:
    return running_totals(source.series, options)


def _joined(*parts: Findings) -> Findings:
    return Findings.sum(parts)
