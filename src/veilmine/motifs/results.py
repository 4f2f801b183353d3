"""What a motif search returns. Fields that need the readings are None where those are hidden."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pyarrow as pa

from veilmine._runtime.documents import Fields
from veilmine.checks import choice
from veilmine.io.arrow import arrow_numbers
from veilmine.io.output.printed_table import PrintedTable
from veilmine.io.output.saved import Count, restored, stored
from veilmine.motifs.findings import Example
from veilmine.motifs.parameters import MotifParameters
from veilmine.motifs.privacy_level import COVERS, PrivacyLevels
from veilmine.motifs.words.sax import letter_levels
from veilmine.series.notation import figure, sparkline, value_range
from veilmine.series.parameters import Scaling
from veilmine.series.places import (
    Occurring,
    Sightings,
    occurrence_columns,
    occurrences_in,
    sightings_in,
)
from veilmine.series.results import Curve, SeriesResult, columns_of, printed_table

TableRows = Literal["patterns", "occurrences", "tradeoff"]


class Tradeoff(NamedTuple):
    """What one alphabet size gives and costs."""

    alphabet: int
    privacy_level: float | None
    information_loss: float | None
    patterns: int


@dataclass(frozen=True, eq=False)
class Pattern(Occurring):
    """A recurring shape. `shape` is the mean of its occurrences, in the data's units."""

    word: str
    density: float
    count: Count
    shape: Curve | None = field(default=None, repr=False)
    sightings: tuple[Sightings, ...] | None = field(default=None, repr=False)
    examples: tuple[Example, ...] = field(default=(), repr=False)

    def to_dict(self) -> dict[str, Any]:
        return stored(self, but=("sightings", "examples")) | self._where()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Motifs(SeriesResult[Pattern]):
    """The patterns, densest first, and the facts of the run. Iterate, index, print or convert it.

    `protection` says in plain words what guarantee applies, and `extra` holds further JSON keys.
    """

    kind = "motifs"

    windows: Count
    parameters: MotifParameters
    scaling: Scaling | None
    levels: PrivacyLevels | None
    information_loss: float | None = None
    flat_windows: int | None = None
    tradeoff: tuple[Tradeoff, ...] | None = None

    @property
    def privacy_level(self) -> float | None:
        """The narrowest interval, in the data's units, that a letter stands for."""
        return None if self.levels is None else self.levels.run

    def _view(self) -> list[str | PrintedTable]:
        asked = self.parameters
        unit = " readings" * isinstance(asked.window, int)
        lines: list[str | PrintedTable] = [
            f"{'About ' * bool(self.privacy)}{self.windows:,} windows of {asked.window}{unit}; "
            f"word {asked.word}, alphabet {asked.alphabet}, radius {asked.radius:g}"
        ]
        if self.patterns:
            rows = [_pattern_row(pattern, asked.alphabet) for pattern in self.patterns]
            lines += ["", printed_table(rows, right={"density", "count", "series"})]
        if self.tradeoff:
            names = [name.replace("_", " ") for name in Tradeoff._fields]
            rows = [dict(zip(names, map(figure, row), strict=True)) for row in self.tradeoff]
            lines += ["", printed_table(rows, right=set(rows[0]))]
        sentences = [self.coverage_in_words(), self.why_fewer]
        if self.privacy_level is not None:
            sentences.append(f"Privacy level {figure(self.privacy_level)}: {COVERS}.")
        if self.information_loss is not None:
            sentences.append(
                f"Information loss {figure(self.information_loss)}: the mean distance of a reading "
                "from its letter's median."
            )
        return [*lines, *self._closing(*sentences)]

    def coverage_in_words(self) -> str | None:
        """What share of the windows the patterns hold, and whether their counts overlap."""
        if not self.patterns or not self.windows:
            return None
        covered = counted = sum(pattern.count for pattern in self)
        about, overlap = "about " * bool(self.privacy), ""
        if self.parameters.radius > 1 and len(self) > 1:
            overlap = " Above radius 1 a window can count for several patterns, so counts overlap."
            starts: dict[str, list[Any]] = {}
            for seen in (seen for pattern in self for seen in pattern.sightings or ()):
                starts.setdefault(seen.series, []).append(seen.starts)
            if sum(len(each) for own in starts.values() for each in own) == counted:
                covered = sum(len(np.unique(np.concatenate(own))) for own in starts.values())
            else:
                covered, about = min(counted, self.windows), f"at most {about}"
        share = f"{covered / self.windows:.1%}"
        return f"The patterns cover {about}{share} of the windows ({covered:,}).{overlap}"

    def _fields(self) -> Fields:
        levels = self.levels and {
            "letters": {letter: _finite(width) for letter, width in self.levels.letters.items()},
            "series": self.levels.series,
            "covers": COVERS,
        }
        own = stored(self, but=("levels", "privacy", "extra")) | {"privacy_levels": levels}
        return {**own, "privacy_level": _finite(self.privacy_level), **self.extra}

    @classmethod
    def _restore(cls, fields: Fields) -> "Motifs":
        asked, levels = MotifParameters(**fields["parameters"]), fields.get("privacy_levels")
        patterns = tuple(
            restored(Pattern, each, sightings=sightings_in(each["occurrences"]), examples=())
            for each in fields["patterns"]
        )
        if not all(asked.spells(each.word) for each in patterns):
            raise ValueError("a word has a letter beyond the alphabet, or another length")
        if levels is not None:
            run = math.inf if fields["privacy_level"] is None else fields["privacy_level"]
            levels = restored(PrivacyLevels, {**levels, "run": run})
        derived = ("privacy_level", "privacy_levels")
        return cls._restored(fields, derived, patterns=patterns, parameters=asked, levels=levels)

    def _listed(self) -> pa.Table:
        return self.to_arrow(rows="tradeoff" if self.tradeoff else "patterns")

    def to_arrow(self, *, rows: TableRows = "patterns") -> pa.Table:
        """A table whose `rows` are the "patterns", the "occurrences" or the "tradeoff"."""
        if choice("rows", rows, get_args(TableRows)) == "tradeoff":
            figures = {"privacy_level": float, "information_loss": float}
            return pa.table(columns_of(self.tradeoff or (), alphabet=int, **figures, patterns=int))
        own = columns_of(self.patterns, word=str, density=float, count=int, series_count=int)
        if rows == "patterns":
            return pa.table(own)
        numbers, places = occurrence_columns([each.sightings for each in self], self.types)
        return pa.table({"word": own["word"].take(arrow_numbers(numbers))} | places)


def _finite(number: float | None) -> float | None:
    return number if number is not None and math.isfinite(number) else None


def _pattern_row(pattern: Pattern, alphabet: int) -> dict[str, str]:
    shape = np.array(pattern.shape) if pattern.shape else letter_levels(pattern.word, alphabet)
    row = {
        "word": pattern.word,
        "density": f"{pattern.density:.4f}",
        "count": f"{pattern.count:,}",
        "shape": sparkline(shape),
    }
    if pattern.sightings is not None:
        row |= {"range": "", "series": str(pattern.series_count), "first at": ""}
    if pattern.sightings:
        (first,) = occurrences_in([pattern.sightings[0].take(slice(1))])
        row["range"] = value_range(shape)
        row["first at"] = str(first.start if first.time is None else first.time)
    return row
