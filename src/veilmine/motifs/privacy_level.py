"""The paper's privacy measure: 2^h, the width of the interval that a letter leaves open."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from string import ascii_lowercase
from typing import Self

from veilmine.motifs.findings import Findings
from veilmine.motifs.parameters import MotifParameters
from veilmine.motifs.words.sax import breakpoints
from veilmine.series.notes import reading_range
from veilmine.series.parameters import Scaling

COVERS = (
    "the narrowest interval, in the data's units, to which a letter confines the mean of a "
    "segment. It says nothing about single readings within a segment, and it is no formal guarantee"
)


def letter_widths(
    alphabet: int, scaling: Scaling, bounds: tuple[float, float] | None
) -> list[float | None]:
    """Each letter's interval within `bounds`: infinite if it is open, None if it lies outside."""
    low, high = (bound - scaling.center for bound in bounds or (-math.inf, math.inf))
    edges = [-math.inf, *(breakpoints(alphabet) * scaling.scale).tolist(), math.inf]
    widths = (min(upper, high) - max(lower, low) for lower, upper in pairwise(edges))
    return [width if width > 0 else None for width in widths]


def narrowest(alphabet: int, scaling: Scaling, bounds: tuple[float, float] | None) -> float:
    """The privacy level of readings that were normalised by `scaling`."""
    return min(filter(None, letter_widths(alphabet, scaling, bounds)), default=0.0)


@dataclass(frozen=True)
class PrivacyLevels:
    """The measure for a reading by its letter, for each series, and for the run (the least)."""

    letters: dict[str, float | None]
    series: dict[str, float] | None
    run: float

    @classmethod
    def of(
        cls,
        asked: MotifParameters,
        scaling: Scaling | None,
        findings: Sequence[Findings] | None = None,
        *,
        of_all: bool = True,
    ) -> Self | None:
        """None if no scale is known. Findings `of_all` series close the outer letters."""
        alphabet, bounds, series = asked.alphabet, asked.bounds, None
        if findings is not None:
            bounds = bounds or reading_range([each.facts for each in findings if of_all])
            used = {each.facts.name: each.flattest for each in findings if each.flattest}
            levels = {own: narrowest(alphabet, own, bounds) for own in used.values()}
            series = {name: levels[own] for name, own in used.items()}
            scaling = scaling or min(levels, key=levels.__getitem__, default=None)
        if scaling is None:
            return None
        letters = dict(zip(ascii_lowercase, letter_widths(alphabet, scaling, bounds), strict=False))
        return cls(letters, series, narrowest(alphabet, scaling, bounds))
