"""Motifs under differential privacy: bounded word counts, their noise, and the result.

The noisy counts are all that leaves the readings. Centres, densities, messages and plots are
functions of those and of the parameters.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from veilmine._runtime.arrays import Ints
from veilmine._runtime.threads import parallel_map
from veilmine.data.sums import Bounded, KeyQuery, SumQuery, View
from veilmine.errors import InputError
from veilmine.guarantee.privacy import Privacy
from veilmine.motifs.discovery import motifs_of
from veilmine.motifs.parameters import MotifParameters
from veilmine.motifs.privacy_level import PrivacyLevels
from veilmine.motifs.results import Motifs
from veilmine.motifs.words import sax
from veilmine.motifs.words.scan import TrivialMatches, Words
from veilmine.motifs.words.word_counts import WordCounts
from veilmine.privacy.dp.noisy_sums import Sums
from veilmine.series.grid import grid_lengths, grid_windows
from veilmine.series.read.readings import Series
from veilmine.series.tracks import Track, grouped
from veilmine.series.units import FEW_SERIES, UNSEEN, SeriesSource, check_unit, not_covered
from veilmine.series.windows import place_windows

DEFAULT_MAX_WINDOWS = 14  # Of a series that is the unit of privacy: as days, two whole weeks.
MAX_DENSE_WORDS = 2**16
MAX_UNIT_WINDOWS = 10**6

_TOTAL_SHARE = 0.1
_FALSE_WORD_CHANCE = 0.001  # That noise alone lifts any word that never occurred over the floor.


class Sensitivity(NamedTuple):
    """The most that a unit changes: how many counts, each one, their sum, and all of them in L2."""

    words: int
    each: int
    total: int
    l2: float


@dataclass(frozen=True)
class PrivateSearch(View[SeriesSource, "UnitWords"]):
    """A search in which one `unit` has a bounded effect on the counts. Others are refused."""

    parameters: MotifParameters
    unit: str = "window"
    variables: int = 1
    """The columns of readings, all of which one unit has."""

    def __post_init__(self) -> None:
        asked = self.parameters
        check_unit(self.unit, asked)
        if asked.normalize == "global" and asked.public_scaling is None:
            raise InputError(
                "The mean and deviation of all readings would leak. With `--epsilon`, use "
                "`--normalize window`, or give a public `--center` and `--scale`."
            )
        if self.unit == "series" and asked.max_windows is None:
            object.__setattr__(self, "parameters", replace(asked, max_windows=DEFAULT_MAX_WINDOWS))
        if self.sensitivity.total > MAX_UNIT_WINDOWS:
            fix = "Raise `--step`" if self.unit == "window" else "Lower `--max-windows`"
            raise InputError(
                f"One {self.unit} could change over {MAX_UNIT_WINDOWS:,} windows, and the noise "
                f"to hide that would drown every pattern. {fix}."
            )

    @property
    def thresholded(self) -> bool:
        """Whether there are too many possible words to put noise on each."""
        return self.parameters.word_space > MAX_DENSE_WORDS

    @property
    def privacy_level(self) -> float | None:
        """For a site's policy. It is known only at a public scaling."""
        levels = PrivacyLevels.of(self.parameters, self.parameters.public_scaling)
        return levels.run if levels else None

    @property
    def sensitivity(self) -> Sensitivity:
        times = self.variables
        if (cap := self.parameters.max_windows) is not None:
            return Sensitivity(*[times * cap] * 4)
        # Without one window's readings, it and the windows that overlap it lose their words. By
        # the clock, those others may gain one, if what is left of them is evenly spaced. Dropping
        # trivial matches from the left keeps the most disjoint windows of a word that there are,
        # and at most two of the touched ones are disjoint: so no count moves by more than two.
        length, step = grid_lengths(self.parameters)
        lost = 2 * -(-length // step) - 1
        moved = 2 * lost - 1 if self.parameters.by_clock else lost
        l2 = math.sqrt(2 * moved - 1)
        return Sensitivity(times * moved, times * min(lost, 2), times * lost, times * l2)

    def count_words(self, series: Sequence[Series]) -> WordCounts:
        """The exact, bounded counts of series that were read privately."""
        asked = self.parameters
        if self.unit == "window":
            counts = parallel_map(lambda own: list(_grid_words(own, asked)), series)
            return WordCounts.sum(each for own in counts for each in own)
        # Files that spell a column differently give an owner more series than variables.
        owners = grouped(sorted(series, key=attrgetter("name")), attrgetter("owner"))
        kept = (each for own in owners.values() for each in own[: self.variables])
        tracks = [Track(each.name, [each], place_windows(each, asked), asked) for each in kept]
        return Words(tracks, asked, asked.public_scaling).counts()

    def fits(self, units: SeriesSource) -> bool:
        return units.unit == self.unit and 1 <= self.variables >= len(units.options.variables)

    def apply(self, units: SeriesSource) -> "Bounded[UnitWords]":
        return Bounded(UnitWords(self.count_words(units.read(self.parameters)), self))

    def learn(self, sums: "Sums[UnitWords]") -> Motifs:
        """Spend what is left of the budget on the words, and find the patterns in what comes out.

        Sites cannot add up words that they do not all list, so they count every possible one.
        """
        assert sums.spending is not None
        of_total = sums.spending.left * _TOTAL_SHARE
        of_words = sums.spending.left - of_total
        if not self.thresholded or sums.sites > 1:
            counts, sigma = sums.measure(WordVector(self), of_words)
            floor = math.ceil(-sigma * NormalDist().inv_cdf(_FALSE_WORD_CHANCE / len(counts)) + 0.5)
            noisy = WordCounts.from_vector(np.where(counts >= floor, counts, 0).astype(np.int64))
        else:
            _, floor, found, sigma = sums.select(WordScores(self), of_words, 1.0)
            pairs = sorted((int(code), count) for code, count in (found or {}).items())
            noisy = WordCounts(*np.array(pairs, np.int64).reshape(-1, 2).T)
        windows = int(sums.measure(WordVector(self, summed=True), of_total).values[0])
        return self._result(noisy, windows, sigma, floor, sums.spending.privacy())

    def _result(
        self, noisy: WordCounts, windows: int, sigma: float, floor: int, stated: Privacy
    ) -> Motifs:
        asked, windows = self.parameters, max(windows, noisy.total)
        found = motifs_of(noisy, asked, asked.public_scaling)
        patterns = [replace(each, density=each.density * noisy.total / windows) for each in found]
        cap = [f"Its first {asked.max_windows:,} windows count."] if asked.max_windows else []
        noise = (
            f"Each word's count has noise of deviation {sigma:.3g}, and counts below {floor:,} "
            "are left out."
        )
        privacy = replace(
            stated,
            remarks=(*cap, noise),
            count_error=sigma,
            count_floor=floor,
            not_covered=not_covered(self.unit, by_clock=asked.by_clock),
        )
        fewer = (
            f"{len(found) or 'None'} of the {asked.top} patterns asked for: {len(noisy.codes):,} "
            f"word{'s' * (len(noisy.codes) != 1)} rose above the noise. "
            f"More data, a shorter --word or a larger --epsilon lets more through."
            f"{FEW_SERIES * (self.unit == 'series' and not patterns)} {UNSEEN}"
        )
        return replace(
            found,
            patterns=tuple(patterns),
            windows=windows,
            why_fewer=found.why_fewer and fewer,
            privacy=privacy,
        )


@dataclass(frozen=True, eq=False)
class UnitWords:
    """The exact counts of words, as a `search` has bounded each unit's."""

    counts: WordCounts
    search: PrivateSearch


@dataclass(frozen=True)
class WordVector(SumQuery[UnitWords]):
    """The count of every possible word, or else with `summed` only that of all windows."""

    search: PrivateSearch
    summed: bool = False

    @property
    def norm(self) -> float:
        return self.search.sensitivity.total if self.summed else self.search.sensitivity.l2

    def fits(self, rows: UnitWords) -> bool:
        return rows.search == self.search

    def total(self, rows: UnitWords) -> Ints:
        if self.summed:
            return np.array([rows.counts.total])
        return rows.counts.to_vector(self.search.parameters.word_space)


@dataclass(frozen=True)
class WordScores(KeyQuery[UnitWords]):
    """The count of each word that occurs, by its code."""

    search: PrivateSearch

    @property
    def norm(self) -> float:
        return self.search.sensitivity.l2

    @property
    def most_keys(self) -> int:
        return self.search.sensitivity.words

    @property
    def most_each(self) -> int:
        return self.search.sensitivity.each

    def fits(self, rows: UnitWords) -> bool:
        return rows.search == self.search

    def scores(self, rows: UnitWords) -> Mapping[str, int]:
        codes, counts = rows.counts.codes.tolist(), rows.counts.counts.tolist()
        return dict(zip(map(str, codes), counts, strict=True))


def _grid_words(series: Series, asked: MotifParameters) -> Iterator[WordCounts]:
    """The words on the fixed grid, each normalised by its own window or by the public scaling."""
    length, step = grid_lengths(asked)
    matches = TrivialMatches(length)
    for block in grid_windows(series, asked):
        begins, firsts, sizes = block.where(block.sizes >= asked.word)
        if not len(firsts):
            continue
        origin, codes = int(firsts[0]), np.empty(len(firsts), np.int64)
        values = series.read(origin, int((firsts + sizes).max()))
        for size in np.unique(sizes).tolist():
            shape = size, asked.word, asked.alphabet, asked.public_scaling
            # Shared running sums would let a neighbour's place change how this one is rounded.
            found = sax.encode(values, firsts[sizes == size] - origin, *shape, share_sums=False)
            codes[sizes == size] = found.codes
        begins, codes = begins[codes >= 0], codes[codes >= 0]
        yield WordCounts.of(codes[matches.kept(begins, codes)] if step < length else codes)
