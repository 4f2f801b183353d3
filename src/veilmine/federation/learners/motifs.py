"""`federate motifs`: the ordinary search, or the private one, on all sites' word counts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import msgspec
import numpy as np

from veilmine._runtime import progress
from veilmine._runtime.arrays import Ints
from veilmine.data.sums import ExactQuery, View
from veilmine.federation.learners import exact_limits
from veilmine.federation.protocol.messages import Join, ProtocolError, Reason, WireCount, decoded
from veilmine.federation.runs.sources import SharedSeries
from veilmine.privacy.dp.motifs import PrivateSearch
from veilmine.privacy.dp.noisy_sums import Sums
from veilmine.series.exact_sums import Moments
from veilmine.series.motifs.discovery import assemble, discover
from veilmine.series.motifs.findings import Findings
from veilmine.series.motifs.local_words import LocalSource
from veilmine.series.motifs.privacy_level import PrivacyLevels
from veilmine.series.motifs.results import Motifs
from veilmine.series.parameters import MotifOptions, MotifParameters, Scaling
from veilmine.series.read.readings import Series
from veilmine.series.words.centres import Centre
from veilmine.series.words.word_counts import WordCounts


def find_motifs(sums: Sums[Any], spec: MotifOptions) -> Motifs:
    """Return the patterns of all sites' series, with nothing of any one site's."""
    parameters = spec.part(MotifParameters)
    with progress.task("Summing counts"):
        if sums.spending is None:
            return discover(_PooledWords(sums.view(ExactWords(parameters))), parameters)
        search = PrivateSearch(
            parameters, sums.source.unit, len(sums.source.options.variables) or 1
        )
        return search.learn(sums.view(search))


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
        self._limits = exact_limits.ExactLimits(source, asked)
        self._scaling = asked.public_scaling
        self.pooling = asked.normalize == "global" and self._scaling is None
        series = self._limits.read_series(asked.by_clock)
        self._limits.check(self._scaling)
        self.source = LocalSource(series)
        self.join = Join(any(map(self._has_window, series)), interval_of(series))
        if not self.pooling:
            self._check_level()

    def count_words(self, pooled: Scaling | None) -> Ints:
        """Return the count of every possible word, unless the policy or the history forbids it."""
        if pooled is not None:
            self._shared.pool(*pooled)
            self._scaling = pooled
            if not pooled.scale:  # The mean alone gives every reading away.
                self._policy.check_level(0.0)
            self._check_level()
        self._limits.record(self._scaling)
        return self.source.count_words(self.asked, self._scaling).to_vector(self.asked.word_space)

    def own_result(self, pooled: bytes) -> Motifs:
        told = decoded(pooled, _Pooled)
        if self.pooling and self._scaling is None:
            raise ProtocolError("patterns before any word was counted")
        centres = [self._centre(each) for each in told.patterns]
        findings = self._findings([centre.code for centre in centres])
        found = assemble(self.asked, self._scaling, WordCounts(), centres, findings)
        own = "Occurrences, shapes and the information loss"
        if self._scaling is None:
            own = "Occurrences, shapes, the information loss and the privacy level"
        return replace(
            found,
            levels=self._levels(findings),
            windows=told.windows,
            why_fewer=told.why_fewer,
            protection=f"No formal guarantee: counts are exact, and the sums show a word that only "
            f"one site has. {own} are this site's own.",
        )

    def _centre(self, found: _Pattern) -> Centre:
        letters, alphabet = [ord(letter) - ord("a") for letter in found.word], self.asked.alphabet
        if len(letters) != self.asked.word or max(letters) >= alphabet:
            raise ProtocolError("a pattern that is no word of this run")
        code = sum(letter * alphabet**place for place, letter in enumerate(letters[::-1]))
        return Centre(code, found.density, found.count)

    def _has_window(self, series: Series) -> bool:
        # Which windows count does not depend on a global scaling.
        scaling = Scaling(0.0, 1.0) if self.asked.normalize == "global" else None
        first = replace(self.asked, max_windows=1)
        return bool(LocalSource([series]).count_words(first, scaling).total)

    def _check_level(self) -> None:
        if self._policy.min_privacy_level and self.join.holds_data:
            levels = self._levels(None if self._scaling else self._findings([]))
            self._policy.check_level(levels.run if levels else None)

    def _findings(self, codes: Sequence[int]) -> Findings:
        return self.source.describe(self.asked, self._scaling, codes)

    def _levels(self, findings: Findings | None) -> PrivacyLevels | None:
        """No site knows the range of all readings, so only --bounds closes the outer letters."""
        if findings is not None:
            unbounded = [replace(each, low=-math.inf, high=math.inf) for each in findings.series]
            findings = Findings(unbounded, [])
        return PrivacyLevels.of(self.asked, self._scaling, findings)


@dataclass(frozen=True)
class ExactWords(View[SharedSeries, SiteWords]):
    """The one exact view that needs no `allow_exact_counts`, as it keeps to `exact_limits`."""

    parameters: MotifParameters
    coarse = True

    def fits(self, units: SharedSeries) -> bool:
        if not units.holding.dataset.allow_exact_counts:
            exact_limits.check_parameters(self.parameters)
        return units.request.noise is None

    def apply(self, units: SharedSeries) -> SiteWords:
        return SiteWords(units, self.parameters)


@dataclass(frozen=True)
class MomentSums(ExactQuery[SiteWords]):
    """The count, the sum and the sum of squares of the readings, as Python's integers."""

    def fits(self, rows: SiteWords) -> bool:
        return rows.pooling

    def total(self, rows: SiteWords) -> Ints:
        moments = rows.source.moments()
        return np.array([moments.count, moments.total, moments.squares], object)


@dataclass(frozen=True)
class WordSums(ExactQuery[SiteWords]):
    """The count of every possible word, at the `pooled` mean and deviation if the run has those."""

    pooled: Scaling | None

    def fits(self, rows: SiteWords) -> bool:
        center, scale = self.pooled or (0, 0)
        return rows.pooling == bool(self.pooled) and abs(center) <= 1e151 and 0 <= scale <= 1e151

    def total(self, rows: SiteWords) -> Ints:
        return rows.count_words(self.pooled)


@dataclass(frozen=True)
class _PooledWords:
    """A `WordSource` of all the sites of a run."""

    sums: Sums[SiteWords]

    def moments(self) -> Moments:
        return Moments(*self.sums.total(MomentSums()))

    def count_words(self, parameters: MotifParameters, scaling: Scaling | None) -> WordCounts:
        pooled = None if parameters.public_scaling else scaling
        return WordCounts.from_vector(self.sums.total(WordSums(pooled)))

    def describe(
        self, parameters: MotifParameters, scaling: Scaling | None, codes: Sequence[int]
    ) -> None:
        """Each site looks at its own readings when it gets the patterns."""


def interval_of(series: Sequence[Series]) -> str | None:
    """Return the sampling intervals that sites compare. Two readings do not make a rhythm."""
    intervals = {each.timeline.spacing for each in series if each.timeline and len(each) > 2}
    return " and ".join(sorted(intervals)[:5]) or None
