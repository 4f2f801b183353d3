"""A site's part in a motif run: its moments and its words, and then its own occurrences."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from veilmine._runtime.progress import unobserved
from veilmine.errors import InputError
from veilmine.federation.protocol.masking import Words
from veilmine.federation.protocol.messages import (
    ColumnChoice,
    Join,
    MomentsQuestion,
    MotifJob,
    MotifResult,
    ProtocolError,
    Scale,
    SumQuestion,
    WordsQuestion,
    kind_of,
)
from veilmine.federation.store.account import Account
from veilmine.federation.store.datasets import Dataset
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.policy import Policy, PolicyError
from veilmine.privacy.dp.budget import Budget
from veilmine.privacy.dp.mechanisms import Spending
from veilmine.privacy.dp.motifs import PrivateSearch
from veilmine.series.motifs.discovery import assemble
from veilmine.series.motifs.findings import Findings
from veilmine.series.motifs.local_words import LocalSource
from veilmine.series.motifs.privacy_level import PrivacyLevels
from veilmine.series.motifs.results import Motifs
from veilmine.series.parameters import MotifParameters, Scaling
from veilmine.series.read.readings import Series
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.read.series_source import read_series
from veilmine.series.words.centres import Centre
from veilmine.series.words.word_counts import WordCounts


class ExactWords:
    def __init__(self, job: MotifJob, dataset: Dataset, policy: Policy) -> None:
        self._asked, self._policy = _parameters(job, policy), policy
        self._scaling = self._asked.public_scaling
        self._pooling = self._asked.normalize == "global" and self._scaling is None
        self._due: type | None = MomentsQuestion if self._pooling else WordsQuestion
        series = _read(job, dataset, by_clock=self._asked.by_clock, forgiving=False)
        self._source = LocalSource(series)
        holds_data = any(self._has_window(each) for each in series)
        if holds_data and not self._pooling:
            self._check_level()
        intervals = sorted(_intervals(series))[:5]
        self.join = Join(holds_data, " and ".join(intervals) or None)

    def check_scale(self, scale: Scale) -> None:
        self._take_turn(scale, then=WordsQuestion)
        self._scaling = Scaling(scale.center, scale.scale)
        if not scale.scale:  # The mean alone gives every reading away.
            self._policy.check_level(0.0)
        if self.join.holds_data:
            self._check_level()

    def count(self, question: SumQuestion) -> Words:
        if isinstance(question, MomentsQuestion):
            self._take_turn(question, then=Scale)
            moments = self._source.moments()
            return np.array([moments.count, moments.total, moments.squares], object)
        self._take_turn(question, then=MotifResult)
        words = self._source.count_words(self._asked, self._scaling)
        return words.to_vector(self._asked.word_space)

    def motifs(self, result: MotifResult, sites: int) -> Motifs:
        self._take_turn(result, then=None)
        centres = _centres(result, self._asked)
        findings = self._findings([centre.code for centre in centres])
        found = assemble(self._asked, self._scaling, WordCounts(), centres, findings)
        own = "Occurrences, shapes and the information loss"
        if self._scaling is None:
            own = "Occurrences, shapes, the information loss and the privacy level"
        protection = f"No formal guarantee: counts are exact. {own} are this site's own."
        opened = replace(found, privacy=self._levels(findings), protection=protection)
        return replace(opened, windows=result.windows, why_fewer=result.why_fewer)

    def _take_turn(self, message: SumQuestion | Scale | MotifResult, *, then: type | None) -> None:
        if type(message) is not self._due:
            raise ProtocolError(f"a message out of turn ({kind_of(message)})")
        self._due = then

    def _has_window(self, series: Series) -> bool:
        # Which windows count does not depend on a global scaling.
        scaling = Scaling(0.0, 1.0) if self._asked.normalize == "global" else None
        first = replace(self._asked, max_windows=1)
        return bool(LocalSource([series]).count_words(first, scaling).total)

    def _check_level(self) -> None:
        if self._policy.min_privacy_level:
            levels = self._levels(None if self._scaling else self._findings([]))
            self._policy.check_level(levels.run if levels else None)

    def _findings(self, codes: Sequence[int]) -> Findings:
        return self._source.describe(self._asked, self._scaling, codes)

    def _levels(self, findings: Findings | None) -> PrivacyLevels | None:
        """No site knows the range of all readings, so only --bounds closes the outer letters."""
        if findings is not None:
            unbounded = [replace(each, low=-math.inf, high=math.inf) for each in findings.series]
            findings = Findings(unbounded, [])
        return PrivacyLevels.of(self._asked, self._scaling, findings)


class NoisyWords:
    """Each site adds the full noise, so its guarantee needs no other site to be honest."""

    def __init__(
        self, job: MotifJob, dataset: Dataset, policy: Policy, folder: Folder, purpose: str
    ) -> None:
        assert job.noise is not None
        try:
            self._search = PrivateSearch(_parameters(job, policy), job.noise.unit)
            budget = Budget(job.noise.epsilon, job.noise.delta)
        except InputError as error:
            raise PolicyError(str(error)) from None
        asked = self._search.parameters
        chosen = (job.columns.series_id or job.columns.value) and not dataset.fixes_columns
        if chosen and "window" not in policy.privacy_units:
            raise PolicyError("Its policy protects whole series, so a run may not say what one is.")
        levels = PrivacyLevels.of(asked, asked.public_scaling, None)
        policy.check_level(levels.run if levels else None)
        self._account = Account(folder, dataset.name, policy, budget, job.noise.unit)
        self._purpose = purpose
        self._spending: Spending | None = None
        with unobserved():
            series = _read(job, dataset, by_clock=asked.by_clock, forgiving=True)
            self._words = self._search.count_words(series)
        # Whether there is a window at all depends on the readings, so it is not told.
        usual = _intervals(series).most_common(1)
        self.join = Join(holds_data=True, interval=usual[0][0] if usual else None)

    def check_scale(self, scale: Scale) -> None:
        raise ProtocolError("a pooled deviation in a private run")

    def count(self, question: SumQuestion) -> Words:
        if not isinstance(question, WordsQuestion) or self._spending is not None:
            raise ProtocolError(f"a message out of turn ({kind_of(question)})")
        self._spending = self._account.pay(self._purpose)
        return self._search.noisy_vector(self._words, self._spending)

    def search(self, total: Words, sites: int) -> Motifs:
        """The patterns in the sum of so many sites' vectors."""
        assert self._spending is not None
        return self._search.from_vector(total, self._spending, sites=sites)

    def motifs(self, result: MotifResult, sites: int) -> Motifs:
        asked = self._search.parameters
        stated = self.search(np.zeros(asked.word_space + 1, np.int64), sites)
        centres = _centres(result, asked)
        patterns = assemble(asked, asked.public_scaling, WordCounts(), centres, None).patterns
        guarantee = dict(stated.guarantee or {})
        guarantee["not_covered"] = [
            *guarantee.get("not_covered", ()),
            "That a site shares this data set, and its unit and sampling interval, are public.",
        ]
        return replace(
            stated,
            patterns=patterns,
            windows=result.windows,
            why_fewer=result.why_fewer,
            extra={"guarantee": guarantee},
        )


def _parameters(job: MotifJob, policy: Policy) -> MotifParameters:
    try:
        asked = MotifParameters.from_dict(job.parameters)
    except InputError as error:
        raise ProtocolError(f"parameters that cannot be used: {str(error)[:300]}") from None
    if asked.word_space > policy.max_words:
        raise PolicyError(
            f"--word {asked.word} with --alphabet {asked.alphabet} makes {asked.word_space:,} "
            f"possible words, and it takes up to {policy.max_words:,} (max_words). Lower either."
        )
    return asked


def _read(job: MotifJob, dataset: Dataset, *, by_clock: bool, forgiving: bool) -> list[Series]:
    chosen = job.columns
    if dataset.fixes_columns:
        chosen = ColumnChoice(date_order=chosen.date_order, timezone=chosen.timezone)
    options = SeriesOptions.of(**msgspec.structs.asdict(chosen) | dataset.reading)
    files = dataset.files_with_rows(options.reading)
    options = replace(options, forgiving=forgiving)
    return read_series(files, options, by_clock=by_clock) if files else []


def _intervals(series: Sequence[Series]) -> Counter[str]:
    """How many readings come at each interval. Two readings do not make a rhythm."""
    intervals: Counter[str] = Counter()
    for each in series:
        if each.timeline and len(each) > 2:
            intervals[each.timeline.spacing] += len(each)
    return intervals


def _centres(result: MotifResult, asked: MotifParameters) -> list[Centre]:
    centres = []
    for found in result.patterns:
        letters = [ord(letter) - ord("a") for letter in found.word]
        if len(letters) != asked.word or max(letters) >= asked.alphabet:
            raise ProtocolError("a pattern that is no word of this run")
        code = sum(letter * asked.alphabet**place for place, letter in enumerate(letters[::-1]))
        centres.append(Centre(code, found.density, found.count))
    return centres
