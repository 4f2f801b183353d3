"""`federate motifs`: the ordinary search, or the private one, on all sites' word counts."""

from dataclasses import astuple, dataclass
from typing import Annotated, Any

import msgspec
import numpy as np

from veilmine._runtime import progress
from veilmine._runtime.arrays import Ints
from veilmine.data.sums import ExactQuery, View
from veilmine.federation.protocol.messages import Join, ProtocolError, Reason, WireCount, decoded
from veilmine.federation.runs.sources import SharedSeries
from veilmine.motifs import site_limits
from veilmine.motifs.discovery import described, moments_of, motifs_of
from veilmine.motifs.findings import findings_in
from veilmine.motifs.parameters import MotifOptions, MotifParameters
from veilmine.motifs.privacy_level import PrivacyLevels
from veilmine.motifs.private import PrivateSearch
from veilmine.motifs.results import Motifs, Pattern
from veilmine.motifs.words.scan import Words
from veilmine.motifs.words.word_counts import WordCounts
from veilmine.privacy.dp.noisy_sums import Sums
from veilmine.series.exact_sums import Moments
from veilmine.series.parameters import Scaling
from veilmine.series.tracks import OnePart, interval_of, lay_tracks


def pooled_motifs(sums: Sums[Any], spec: MotifOptions) -> Motifs:
    """Return the patterns of all sites' series, with nothing of any one site's."""
    asked, source = spec.part(MotifParameters), sums.source
    with progress.task("Summing counts"):
        if sums.spending is not None:
            search = PrivateSearch(asked, source.unit, len(source.options.variables) or 1)
            return search.learn(sums.view(search))
        held = sums.view(ExactWords(asked))
        pooled = Moments(*held.total(MomentSums())).scaling() if asked.pooling else None
        counts = WordCounts.from_vector(held.total(WordSums(pooled)))
    return motifs_of(counts, asked, pooled or asked.public_scaling)


class _Pattern(msgspec.Struct):
    word: Annotated[str, msgspec.Meta(pattern=r"\A[a-z]{1,63}\Z")]
    density: float
    count: WireCount


class _Pooled(msgspec.Struct):
    """What a site takes from the initiator's result."""

    windows: WireCount
    patterns: list[_Pattern]
    why_fewer: Reason | None


class SiteWords:
    """A site's series in an exact run: their moments, their words, and then its own occurrences."""

    def __init__(self, source: SharedSeries, asked: MotifParameters) -> None:
        self._shared, self.asked, self._policy = source, asked, source.holding.policy
        self._limits = site_limits.ExactLimits(source, asked)
        self._scaling = asked.public_scaling
        self._limits.check(self._scaling)
        self.tracks = lay_tracks(self._limits.read_series(asked.by_clock), asked)
        # Which windows count does not depend on a global scaling.
        scaling = Scaling(0.0, 1.0) if asked.pooling else self._scaling
        self._words = Words(self.tracks, asked, scaling)
        counted = any(len(block.windows.codes) for block in self._words.blocks())
        self.join = Join(counted, interval_of(self.tracks))
        if not asked.pooling:
            self._check_level()

    def count_words(self, pooled: Scaling | None) -> Ints:
        """Return the count of every possible word, unless the policy or the history forbids it."""
        if pooled is not None:
            self._shared.pool(*pooled)
            self._scaling, self._words = pooled, Words(self.tracks, self.asked, pooled)
            if not pooled.scale:  # The mean alone gives every reading away.
                self._policy.check_level(0.0)
            self._check_level()
        self._limits.record(self._scaling)
        return self._words.counts().to_vector(self.asked.word_space)

    def own_result(self, pooled: bytes) -> Motifs:
        told, asked = decoded(pooled, _Pooled), self.asked
        if asked.pooling and self._scaling is None:
            raise ProtocolError("patterns before any word was counted")
        if not all(asked.spells(each.word) for each in told.patterns):
            raise ProtocolError("a pattern that is no word of this run")
        own = "Occurrences, shapes and the information loss"
        if self._scaling is None:
            own = "Occurrences, shapes, the information loss and the privacy level"
        found = Motifs(
            patterns=tuple(Pattern(each.word, each.density, each.count) for each in told.patterns),
            windows=told.windows,
            parameters=asked,
            scaling=self._scaling,
            levels=None,
            why_fewer=told.why_fewer,
            protection=f"No formal guarantee: counts are exact, and the sums show a word that only "
            f"one site has. {own} are this site's own.",
        )
        return described(found, OnePart(self._words), of_all=False)[0]

    def _check_level(self) -> None:
        """No site knows the range of all readings, so only `--bounds` closes the outer letters."""
        if self._policy.min_privacy_level and self.join.holds_data:
            findings = None if self._scaling else findings_in(OnePart(self._words), [])
            levels = PrivacyLevels.of(self.asked, self._scaling, findings, of_all=False)
            self._policy.check_level(levels.run if levels else None)


@dataclass(frozen=True)
class ExactWords(View[SharedSeries, SiteWords]):
    """The one exact view that needs no `allow_exact_counts`, as it keeps to `site_limits`."""

    parameters: MotifParameters
    coarse = True

    def fits(self, units: SharedSeries) -> bool:
        if not units.holding.dataset.allow_exact_counts:
            site_limits.check_parameters(self.parameters)
        return units.request.noise is None

    def apply(self, units: SharedSeries) -> SiteWords:
        return SiteWords(units, self.parameters)


@dataclass(frozen=True)
class MomentSums(ExactQuery[SiteWords]):
    """The count, the sum and the sum of squares of the readings, as Python's integers."""

    def fits(self, rows: SiteWords) -> bool:
        return rows.asked.pooling

    def total(self, rows: SiteWords) -> Ints:
        return np.array(astuple(moments_of(rows.tracks)), object)


@dataclass(frozen=True)
class WordSums(ExactQuery[SiteWords]):
    """The count of every possible word, at the `pooled` mean and deviation if the run has those."""

    pooled: Scaling | None

    def fits(self, rows: SiteWords) -> bool:
        center, scale = self.pooled or (0, 0)
        sane = abs(center) <= 1e151 and 0 <= scale <= 1e151
        return sane and rows.asked.pooling == bool(self.pooled)

    def total(self, rows: SiteWords) -> Ints:
        return rows.count_words(self.pooled)
