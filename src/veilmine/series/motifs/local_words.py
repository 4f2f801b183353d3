"""The source of word counts for series that this process can read."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from veilmine._runtime.threads import parallel_map
from veilmine.series.exact_sums import Moments, Summary, summarise
from veilmine.series.motifs.findings import Findings, SeriesFacts
from veilmine.series.motifs.occurrences import locate_patterns, pick_examples
from veilmine.series.parameters import MotifParameters, Scaling
from veilmine.series.read.readings import Series
from veilmine.series.windows import place_windows
from veilmine.series.words.scan import ScaledSeries, WindowBlock, scan
from veilmine.series.words.word_counts import WordCounts

_REMEMBERED_WINDOWS = 2**21

_Request = tuple[MotifParameters, Scaling | None]


class LocalSource:
    """A `WordSource`. `examples` is how many occurrences of a pattern keep their readings."""

    def __init__(self, series: Sequence[Series], *, examples: int = 40) -> None:
        self.series, self._examples = series, examples
        self._remembered: tuple[_Request, list[ScaledSeries], list[WindowBlock]] | None = None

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
            SeriesFacts.of(series, placement, summary)
            for (series, placement, _), summary in zip(tracks, self._summaries, strict=True)
        ]
        patterns = locate_patterns(tracks, blocks, parameters, codes, facts)
        for pattern in patterns:
            pattern.examples = pick_examples(tracks, pattern, self._examples)
        return Findings(facts, patterns)

    @cached_property
    def _summaries(self) -> list[Summary]:
        return list((parallel_map if len(self.series) > 1 else map)(summarise, self.series))

    def _scan(
        self, parameters: MotifParameters, scaling: Scaling | None
    ) -> tuple[list[ScaledSeries], Iterator[WindowBlock]]:
        """The counted windows, from the last scan if that was the same one and small enough."""
        if self._remembered and self._remembered[0] == (parameters, scaling):
            return self._remembered[1], iter(self._remembered[2])
        self._remembered = None
        scalings = [scaling] * len(self.series)
        if parameters.normalize == "series":
            scalings = [summary.moments.scaling() for summary in self._summaries]
        tracks = [
            ScaledSeries(series, place_windows(series, parameters), own)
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
