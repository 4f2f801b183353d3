"""Finding motifs across sites: the ordinary search, on counts that are securely summed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from veilmine._runtime import progress
from veilmine.errors import warn
from veilmine.federation.jobs.motif_counts import NoisyWords
from veilmine.federation.net.session import Session, session
from veilmine.federation.protocol.messages import (
    MAX_REASON,
    ColumnChoice,
    MomentsQuestion,
    MotifJob,
    MotifResult,
    Noise,
    Scale,
    SharedPattern,
    WordsQuestion,
)
from veilmine.federation.store.folder import Folder
from veilmine.privacy.dp.budget import Budget
from veilmine.privacy.dp.motifs import PrivateSearch
from veilmine.series.exact_sums import Moments
from veilmine.series.motifs.discovery import discover
from veilmine.series.motifs.results import Motifs
from veilmine.series.parameters import MotifParameters, Scaling
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.words.word_counts import WordCounts


class PooledWords:
    """A `WordSource` of all the sites of a run."""

    def __init__(self, run: Session) -> None:
        self._run = run

    def moments(self) -> Moments:
        return Moments(*self._run.total(MomentsQuestion()))

    def count_words(self, parameters: MotifParameters, scaling: Scaling | None) -> WordCounts:
        if scaling is not None and parameters.public_scaling is None:
            self._run.announce(Scale(*scaling))
        return WordCounts.from_vector(self._run.total(WordsQuestion()))

    def describe(
        self, parameters: MotifParameters, scaling: Scaling | None, codes: Sequence[int]
    ) -> None:
        """Each site looks at its own readings when it gets the patterns."""


def find_motifs(
    folder: Folder,
    dataset: str,
    *,
    epsilon: float | None,
    delta: float | None,
    privacy_unit: str | None,
    keywords: dict[str, Any],
    **running: Any,
) -> Motifs:
    columns = {
        name: keywords.pop(name) for name in ColumnChoice.__struct_fields__ if name in keywords
    }
    SeriesOptions(**columns)
    parameters, noise = MotifParameters(**keywords), None
    if budget := Budget.asked(epsilon, delta, privacy_unit=privacy_unit):
        search = PrivateSearch(parameters, privacy_unit or PrivateSearch.unit)
        parameters, noise = search.parameters, Noise(budget.epsilon, budget.delta, search.unit)
    job = MotifJob(parameters.to_dict(), ColumnChoice(**columns), noise)
    with session(folder, dataset, job, **running) as run, progress.task("Summing counts"):
        if isinstance(part := run.participant.part, NoisyWords):
            pooled = part.search(run.total(WordsQuestion()), len(run.participant.sites))
        else:
            pooled = discover(PooledWords(run), parameters)
        patterns = tuple(SharedPattern(each.word, each.density, each.count) for each in pooled)
        why_fewer = pooled.why_fewer and pooled.why_fewer[:MAX_REASON]
        found: Motifs = run.finish(MotifResult(pooled.windows, patterns, why_fewer))
    for note in found.notes or ():
        warn(note)
    return replace(found, extra={**found.extra, **run.facts()})
