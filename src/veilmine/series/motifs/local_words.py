"""The source of word counts for series that this process can read."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from veilmine._runtime.threads import parallel_map
from veilmine.series.exact_sums import Moments, measure
from veilmine.series.motifs.findings import Findings, SeriesFacts
from veilmine.series.motifs.occurrences import locate_patterns, pick_examples
from veilmine.series.parameters import MotifParameters, Scaling
from veilmine.series.read.readings import Series
from veilmine.series.windows import place_windows
from veilmine.series.words.scan import Track, WindowBlock, scan
from veilmine.series.words.word_counts import WordCounts

_CHUNK = 2**20
_REMEMBERED_WINDOWS = 2**21

_Request = tuple[MotifParameters, Scaling | None]


class _Summary(NamedTuple):
    moments: Moments
    low: float
    high: float


class LocalSource:
    """A `WordSource`. `examples` is how many occurrences of a pattern keep their readings."""

    def __init__(self, series: Sequence[Series], *, examples: int = 40) -> None:
        self.series, self._examples = series, examples
        self._remembered: tuple[_Request, list[Track], list[WindowBlock]] | None = None

    def moments(self) -> Moments:
        return sum((summary.moments for summary in self._summaries), Moments())

    def count_words(self, parameters: MotifParameters, scaling: Scaling | None) -> WordCounts:
        _, blocks = self._scan(parameters, scaling)
        return WordCounts.sum(WordCounts.of(block.windows.codes) for block in blocks)

    def describe(
        self, parameters: MotifParameters, scaling: Scaling | None, codes: Sequence[int]
    ) -> Findings:
        tracks, blocks = self._scan(parameters, scaling)
        facts = [
            SeriesFacts(
                name=series.name,
                readings=len(series),
                low=low,
                high=high,
                spacing=series.timeline.spacing if series.timeline and len(series) > 1 else None,
                problem=placement.problem,
                cleaning=series.cleaning
                + Counter(missing=len(series) - moments.count, skipped=placement.across_gaps),
            )
            for (series, placement, _), (moments, low, high) in zip(
                tracks, self._summaries, strict=True
            )
        ]
        patterns = locate_patterns(tracks, blocks, parameters, codes, facts)
        for pattern in patterns:
            pattern.examples = pick_examples(tracks, pattern, self._examples)
        return Findings(facts, patterns)

    @cached_property
    def _summaries(self) -> list[_Summary]:
        def summarise(job: tuple[int, int]) -> tuple[int, _Summary]:
            series = self.series[job[0]]
            return job[0], _Summary(*measure(series.read(job[1], job[1] + _CHUNK), series.name))

        summaries = [_Summary(Moments(), math.inf, -math.inf)] * len(self.series)
        jobs = ((n, at) for n, each in enumerate(self.series) for at in range(0, len(each), _CHUNK))
        for number, part in parallel_map(summarise, jobs):
            moments, low, high = summaries[number]
            summaries[number] = _Summary(
                moments + part.moments, min(low, part.low), max(high, part.high)
            )
        return summaries

    def _scan(
        self, parameters: MotifParameters, scaling: Scaling | None
    ) -> tuple[list[Track], Iterator[WindowBlock]]:
        """The counted windows, from the last scan if that was the same one and small enough."""
        if self._remembered and self._remembered[0] == (parameters, scaling):
            return self._remembered[1], iter(self._remembered[2])
        self._remembered = None
        scalings = [scaling] * len(self.series)
        if parameters.normalize == "series":
            scalings = [summary.moments.scaling() for summary in self._summaries]
        tracks = [
            Track(series, place_windows(series, parameters), own)
            for series, own in zip(self.series, scalings, strict=True)
        ]

        def remembering() -> Iterator[WindowBlock]:
            held, windows = [], 0
            for block in scan(tracks, parameters):
                windows += len(block.windows.codes)
                if windows <= _REMEMBERED_WINDOWS:
                    held.append(block)
                else:
                    held.clear()
                yield block
            if windows <= _REMEMBERED_WINDOWS:
                self._remembered = (parameters, scaling), tracks, held

        return tracks, remembering()
