"""The motif job: the ordinary search, on word counts that are securely summed.

`find_motifs` asks, and `ExactMotifJob` or `PrivateMotifJob` answers.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from veilmine._runtime import progress
from veilmine.errors import InputError, as_written, warn
from veilmine.federation.jobs import exact_limits
from veilmine.federation.options import RunOptions
from veilmine.federation.protocol import messages
from veilmine.federation.protocol.masking import Words
from veilmine.federation.protocol.messages import ProtocolError, out_of_turn
from veilmine.federation.runs.job import Job, Pool
from veilmine.federation.runs.session import Session, session
from veilmine.federation.runs.site_noise import SiteNoise
from veilmine.federation.store.account import Account
from veilmine.federation.store.datasets import Dataset
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.policy import Policy, PolicyError
from veilmine.guarantee.privacy import Privacy
from veilmine.io.output.writing import json_text
from veilmine.privacy.dp.budget import Budget
from veilmine.privacy.dp.mechanisms import Spending
from veilmine.privacy.dp.motifs import PrivateSearch
from veilmine.privacy.dp.shared_noise import SharedNoise
from veilmine.series.exact_sums import Moments
from veilmine.series.motifs.discovery import assemble, discover
from veilmine.series.motifs.findings import Findings
from veilmine.series.motifs.local_words import LocalSource
from veilmine.series.motifs.privacy_level import PrivacyLevels
from veilmine.series.motifs.results import Motifs
from veilmine.series.parameters import MotifParameters, Scaling
from veilmine.series.read.readings import Series
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.words.centres import Centre
from veilmine.series.words.word_counts import WordCounts


class MotifJob(Job[messages.MotifRequest]):
    """What exact and private motif runs share: the log line and the stored result."""

    def describe(self) -> str:
        sent = msgspec.to_builtins(self.request)
        asked = sent["parameters"] | sent["columns"] | (sent["noise"] or {})
        return f"motifs {' '.join(f'{k}={v}' for k, v in asked.items() if v is not None)}"

    def keep(self, result: messages.JobResult, payload: bytes, pool: Pool) -> tuple[Motifs, bytes]:
        if not isinstance(result, messages.MotifResult):
            raise out_of_turn(result)
        found = self.build_motifs(result, len(pool.sites))
        isolation = (
            f"It takes {pool.colluders} colluding sites to remove one's masks, but the sums alone "
            "show a word that only one site has."
        )
        protection = f"{found.protection} Pooled over {', '.join(pool.sites)}."
        if not self.private:
            protection += f" {isolation}"
        found = replace(found, protection=protection, extra={**found.extra, **pool._asdict()})
        return found, f"{json_text(found.to_dict())}\n".encode()

    @abstractmethod
    def search(self, run: Session[Any]) -> Motifs:
        """Ask for the sums, as the initiator, and return the patterns in them."""

    @abstractmethod
    def build_motifs(self, result: messages.MotifResult, sites: int) -> Motifs:
        """Return the pooled patterns, with what this site may add of its own."""


class ExactMotifJob(MotifJob):
    """A site's exact moments and word counts, and then its own occurrences."""

    def check_request(self, dataset: Dataset, policy: Policy) -> None:
        self._asked, self._policy = _check_parameters(self.request, policy), policy
        if not dataset.allow_exact_counts:
            exact_limits.check_parameters(self._asked)

    def prepare(self, dataset: Dataset, policy: Policy, folder: Folder, run: str) -> messages.Join:
        self._limits = exact_limits.ExactLimits(folder, dataset, self._asked, self.request.columns)
        self._scaling = self._asked.public_scaling
        self._pooling = self._asked.normalize == "global" and self._scaling is None
        first = messages.MomentsQuestion if self._pooling else messages.WordsQuestion
        self._due: type | None = first
        series = self._limits.read_series(self._asked.by_clock)
        self._limits.check(self._scaling)
        self._source = LocalSource(series)
        self._holds_data = any(self._has_window(each) for each in series)
        if self._holds_data and not self._pooling:
            self._check_level()
        return messages.Join(self._holds_data, interval_of(series))

    def check_scale(self, scale: messages.Scale) -> None:
        self._take_turn(scale, then=messages.WordsQuestion)
        self._scaling = Scaling(scale.center, scale.scale)
        self._limits.check(self._scaling)
        if not scale.scale:  # The mean alone gives every reading away.
            self._policy.check_level(0.0)
        if self._holds_data:
            self._check_level()

    def count(self, question: messages.SumQuestion) -> Words:
        if isinstance(question, messages.MomentsQuestion):
            self._take_turn(question, then=messages.Scale)
            moments = self._source.moments()
            return np.array([moments.count, moments.total, moments.squares], object)
        self._take_turn(question, then=messages.MotifResult)
        self._limits.record(self._scaling)
        words = self._source.count_words(self._asked, self._scaling)
        return words.to_vector(self._asked.word_space)

    def search(self, run: Session[Any]) -> Motifs:
        return discover(PooledWords(run), self._asked)

    def build_motifs(self, result: messages.MotifResult, sites: int) -> Motifs:
        self._take_turn(result, then=None)
        centres = _decode_centres(result, self._asked)
        findings = self._findings([centre.code for centre in centres])
        found = assemble(self._asked, self._scaling, WordCounts(), centres, findings)
        own = "Occurrences, shapes and the information loss"
        if self._scaling is None:
            own = "Occurrences, shapes, the information loss and the privacy level"
        protection = f"No formal guarantee: counts are exact. {own} are this site's own."
        opened = replace(found, privacy=self._levels(findings), protection=protection)
        return replace(opened, windows=result.windows, why_fewer=result.why_fewer)

    def _take_turn(self, message: Any, *, then: type | None) -> None:
        if type(message) is not self._due:
            raise out_of_turn(message)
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


def check_series_choice(columns: messages.ColumnChoice, dataset: Dataset, policy: Policy) -> None:
    """Refuse a private run that would choose the unit of a site that protects whole series."""
    chosen = (columns.series_id or columns.value) and not dataset.fixes_columns
    if chosen and "window" not in policy.privacy_units:
        raise PolicyError("Its policy protects whole series, so a run may not say what one is.")


class PrivateMotifJob(MotifJob):
    """A site's word counts with the full noise, or with its part of shared noise."""

    private = True
    _shared: SharedNoise | None = None

    def prepare(self, dataset: Dataset, policy: Policy, folder: Folder, run: str) -> messages.Join:
        noise, columns = self.request.noise, self.request.columns
        assert noise is not None
        try:
            self._search = PrivateSearch(_check_parameters(self.request, policy), noise.unit)
        except InputError as error:
            raise PolicyError(as_written(error)) from None
        asked = self._search.parameters
        check_series_choice(columns, dataset, policy)
        levels = PrivacyLevels.of(asked, asked.public_scaling, None)
        policy.check_level(levels.run if levels else None)
        self._account = Account(folder, dataset.name, policy, *msgspec.structs.astuple(noise))
        self._purpose = f"motifs for {run}"
        self._spending: Spending | None = None
        options = dataset.series_options(msgspec.structs.asdict(columns))
        self._words = self._search.read_words(dataset.paths(), options)
        # Whether there is a window, and the interval, depend on the rows, so neither is told.
        return messages.Join(holds_data=True, interval=None)

    def share_noise(self, shared: SharedNoise) -> None:
        self._shared = shared

    def count(self, question: messages.SumQuestion) -> Words:
        if not isinstance(question, messages.WordsQuestion) or self._spending is not None:
            raise out_of_turn(question)
        self._spending = self._account.pay(self._purpose, self.run_id)
        self.paid, self._spending.shared = self._spending.budget, self._shared
        return self._search.noisy_vector(self._words, self._spending)

    def search(self, run: Session[Any]) -> Motifs:
        return self._patterns_in(run.total(messages.WordsQuestion()), len(run.participant.sites))

    def _patterns_in(self, total: Words, sites: int) -> Motifs:
        """The patterns in the sum of so many sites' vectors."""
        assert self._spending is not None
        return self._search.from_vector(total, self._spending, sites=sites)

    def build_motifs(self, result: messages.MotifResult, sites: int) -> Motifs:
        asked = self._search.parameters
        stated = self._patterns_in(np.zeros(asked.word_space + 1, np.int64), sites)
        centres = _decode_centres(result, asked)
        patterns = assemble(asked, asked.public_scaling, WordCounts(), centres, None).patterns
        assert stated.guarantee is not None
        privacy = SiteNoise(sites, self._shared).stated_in(
            Privacy.from_dict(stated.guarantee), "motifs"
        )
        return replace(
            stated,
            patterns=patterns,
            windows=result.windows,
            why_fewer=result.why_fewer,
            protection=privacy.summary,
            extra={"guarantee": privacy.to_dict()},
        )


class PooledWords:
    """A `WordSource` of all the sites of a run."""

    def __init__(self, run: Session[Any]) -> None:
        self._run = run

    def moments(self) -> Moments:
        return Moments(*self._run.total(messages.MomentsQuestion()))

    def count_words(self, parameters: MotifParameters, scaling: Scaling | None) -> WordCounts:
        if scaling is not None and parameters.public_scaling is None:
            self._run.announce(messages.Scale(*scaling))
        return WordCounts.from_vector(self._run.total(messages.WordsQuestion()))

    def describe(
        self, parameters: MotifParameters, scaling: Scaling | None, codes: Sequence[int]
    ) -> None:
        """Each site looks at its own readings when it gets the patterns."""


def motif_job(request: messages.MotifRequest) -> MotifJob:
    return ExactMotifJob(request) if request.noise is None else PrivateMotifJob(request)


def _check_parameters(request: messages.MotifRequest, policy: Policy) -> MotifParameters:
    try:
        asked = MotifParameters.from_dict(request.parameters)
    except InputError as error:
        raise ProtocolError(f"parameters that cannot be used: {as_written(error)[:300]}") from None
    if asked.word_space > policy.max_words:
        raise PolicyError(
            f"`--word {asked.word}` with `--alphabet {asked.alphabet}` makes {asked.word_space:,} "
            f"possible words, and it takes up to {policy.max_words:,} (max_words). Lower either."
        )
    return asked


def interval_of(series: Sequence[Series]) -> str | None:
    """The sampling intervals that sites compare. Two readings do not make a rhythm."""
    intervals = {each.timeline.spacing for each in series if each.timeline and len(each) > 2}
    return " and ".join(sorted(intervals)[:5]) or None


def _decode_centres(result: messages.MotifResult, asked: MotifParameters) -> list[Centre]:
    centres = []
    for found in result.patterns:
        letters = [ord(letter) - ord("a") for letter in found.word]
        if len(letters) != asked.word or max(letters) >= asked.alphabet:
            raise ProtocolError("a pattern that is no word of this run")
        code = sum(letter * asked.alphabet**place for place, letter in enumerate(letters[::-1]))
        centres.append(Centre(code, found.density, found.count))
    return centres


def find_motifs(
    folder: Folder,
    dataset: str,
    budget: Budget | None,
    privacy_unit: str | None,
    keywords: dict[str, Any],
) -> Motifs:
    """Start a run that finds the motifs of all sites' series, and send them to each."""
    columns = {k: keywords.pop(k) for k in messages.ColumnChoice.__struct_fields__ if k in keywords}
    running = {k: keywords.pop(k) for k in RunOptions.options() if k in keywords}
    SeriesOptions(**columns)
    parameters, noise = MotifParameters(**keywords), None
    if budget:
        search = PrivateSearch(parameters, privacy_unit or PrivateSearch.unit)
        parameters = search.parameters
        noise = messages.Noise(budget.epsilon, budget.delta, search.unit)
    request = messages.MotifRequest(parameters.to_dict(), messages.ColumnChoice(**columns), noise)
    proposed = session(folder, dataset, request, motif_job, **running)
    with proposed as run, progress.task("Summing counts"):
        pooled = run.job.search(run)
        patterns = tuple(messages.SharedPattern(p.word, p.density, p.count) for p in pooled)
        why_fewer = pooled.why_fewer and pooled.why_fewer[: messages.MAX_REASON]
        found: Motifs = run.finish(messages.MotifResult(pooled.windows, patterns, why_fewer))
    for note in found.notes or ():
        warn(note)
    return replace(found, extra={**found.extra, **run.facts()})
