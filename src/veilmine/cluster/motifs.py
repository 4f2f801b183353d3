"""Word counts from a Dask cluster. Each series stays on a worker, which answers for it.

Every task is a function of its inputs, so Dask repeats those of a worker that is lost.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from veilmine._runtime import progress
from veilmine.cluster.client import computed, connected, reduced, task
from veilmine.cluster.series import Held, Outline, spread
from veilmine.errors import warn
from veilmine.series.exact_sums import Moments
from veilmine.series.motifs.findings import Findings
from veilmine.series.parameters import MotifParameters, Scaling
from veilmine.series.read.exact import refuse_running_totals, running_totals
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.words.word_counts import WordCounts


@dataclass(frozen=True)
class ClusterSource:
    """A `WordSource` over groups of series that workers hold."""

    groups: Sequence[Any]
    outline: Outline
    client: Any

    def moments(self) -> Moments:
        return sum(self._ask(_moments), Moments())

    def count_words(self, parameters: MotifParameters, scaling: Scaling | None) -> WordCounts:
        counts = [
            task(_count, each, parameters=parameters, scaling=scaling) for each in self.groups
        ]
        words: WordCounts = computed(reduced(_added, counts), self.client)
        return words

    def describe(
        self, parameters: MotifParameters, scaling: Scaling | None, codes: Sequence[int]
    ) -> Findings:
        whole = Findings.sum(self._ask(_describe, request=(parameters, scaling, codes)))
        if self.outline.series:
            rank = {name: place for place, name in enumerate(self.outline.series)}
            whole.series.sort(key=lambda facts: rank[facts.name])
            for pattern in whole.patterns:
                pattern.sightings.sort(key=lambda seen: rank[seen.series])
            whole.series[0] = replace(
                first := whole.series[0], cleaning=first.cleaning + self.outline.cleaning
            )
        return whole

    def _ask(self, question: Callable[..., Any], **fixed: Any) -> list[Any]:
        return list(
            computed([task(question, group, **fixed) for group in self.groups], self.client)
        )


@contextmanager
def cluster_source(
    data: Any, scheduler: Any, options: SeriesOptions, *, by_clock: bool
) -> Iterator[ClusterSource]:
    """Have workers read files or a Dask frame, and hold the series until the block ends."""
    with connected(scheduler) as client, progress.task("Searching on the cluster"):
        groups, outline = spread(data, client, options, by_clock=by_clock, private=False)
        for message in outline.warnings:
            warn(message)
        refuse_running_totals(
            *np.sum(
                computed([task(_totals, each, options=options) for each in groups], client), axis=0
            )
        )
        yield ClusterSource(groups, outline, client)


def _totals(held: Held, *, options: SeriesOptions) -> tuple[int, int]:
    return running_totals(held.source.series, options)


def _moments(held: Held) -> Moments:
    return held.source.moments()


def _count(held: Held, *, parameters: MotifParameters, scaling: Scaling | None) -> WordCounts:
    return held.source.count_words(parameters, scaling)


def _describe(
    held: Held, *, request: tuple[MotifParameters, Scaling | None, Sequence[int]]
) -> Findings:
    return held.source.describe(*request)


def _added(*counts: WordCounts) -> WordCounts:
    return WordCounts.sum(counts)
