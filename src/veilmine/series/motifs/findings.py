"""Unprotected findings about given motifs: occurrences, mean shapes and information loss."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from veilmine._runtime.arrays import Floats, Ints
from veilmine.series.exact_sums import Summary
from veilmine.series.parameters import Scaling
from veilmine.series.read.readings import ColumnTypes, Series
from veilmine.series.read.timeline import Times
from veilmine.series.windows import Placement


class Sightings(NamedTuple):
    """The occurrences of one pattern in one series."""

    series: str
    starts: Ints
    times: Times | None


class Example(NamedTuple):
    """The readings of one occurrence, for plots, and what they were normalised by."""

    readings: Floats
    scaling: Scaling


@dataclass
class SeriesFacts:
    """One series' part in a search. `error` is summed over `measured` readings."""

    name: str
    readings: int
    low: float
    high: float
    spacing: str | None
    problem: str | None
    cleaning: Counter[str]
    types: ColumnTypes
    variable: str | None
    flattest: Scaling | None = None
    error: float = 0.0
    measured: int = 0

    @classmethod
    def of(cls, series: Series, placement: Placement, summary: Summary) -> "SeriesFacts":
        """What is known of a series before its windows are read."""
        timeline, (moments, low, high) = series.timeline, summary
        counted = Counter(missing=len(series) - moments.count, skipped=placement.across_gaps)
        return cls(
            name=series.name,
            readings=len(series),
            low=low,
            high=high,
            spacing=timeline.spacing if timeline and len(series) > 1 else None,
            problem=placement.problem,
            cleaning=series.cleaning + counted,
            types=series.types,
            variable=series.variable,
        )


@dataclass
class PatternFindings:
    """`sums` has, for each length of window, how many occurrences, and their summed readings."""

    sightings: list[Sightings] = field(default_factory=list)
    sums: dict[int, tuple[int, Floats]] = field(default_factory=dict)
    examples: list[Example] = field(default_factory=list)

    def add_shape(self, count: int, total: Floats) -> None:
        before, earlier = self.sums.get(len(total), (0, 0.0))
        self.sums[len(total)] = before + count, earlier + total


@dataclass
class Findings:
    """Facts for each series, and for each of the patterns that were asked about, in their order."""

    series: list[SeriesFacts]
    patterns: list[PatternFindings]

    @classmethod
    def sum(cls, parts: Iterable["Findings"]) -> "Findings":
        """Join the findings of different series about the same patterns."""
        whole = cls([], [])
        for part in parts:
            whole.series += part.series
            whole.patterns = whole.patterns or [PatternFindings() for _ in part.patterns]
            for joined, pattern in zip(whole.patterns, part.patterns, strict=True):
                joined.sightings += pattern.sightings
                joined.examples += pattern.examples
                for count, total in pattern.sums.values():
                    joined.add_shape(count, total)
        return whole

    @property
    def information_loss(self) -> float | None:
        measured = sum(facts.measured for facts in self.series)
        return math.fsum(facts.error for facts in self.series) / measured if measured else None

    @property
    def range(self) -> tuple[float, float] | None:
        """The lowest and the highest finite reading."""
        low = min((facts.low for facts in self.series), default=math.inf)
        return (low, max(facts.high for facts in self.series)) if low < math.inf else None

    def total(self, kind: str) -> int:
        """The sum of one kind of cleaning count."""
        return sum(facts.cleaning[kind] for facts in self.series)
