"""What a search for shapes returns. Fields that need the readings are None where hidden.

A curve has one number a reading. With several variables, it holds one variable after another.
"""

import os
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from veilmine.checks import choice
from veilmine.errors import import_extra
from veilmine.guarantee.privacy import Guarantee
from veilmine.io.output.text_table import Displayed, TextTable
from veilmine.io.output.writing import save_result
from veilmine.series.motifs.findings import Sightings
from veilmine.series.motifs.notation import figure, sparkline
from veilmine.series.motifs.results import Occurrence, occurrences_in
from veilmine.series.shapes.calendar import Calendar, spell_time
from veilmine.series.shapes.parameters import ShapeParameters
from veilmine.series.tables import arrow_table, text_table

Curve = tuple[float, ...]
ShapeRows = Literal["patterns", "occurrences", "unusual", "curves"]
SHOWN_UNUSUAL = 12

_REASONS = {"form": "form", "high": "level: high", "low": "level: low", "flat": "flat"}


class Unusual(NamedTuple):
    """A window that was given no shape.

    `score` says how far it lies beyond the ordinary windows, in their deviations. `reason` is
    "form", "high" or "low" (its level), or "flat". `nearest` numbers the most similar shape, from
    1. Only the most unusual windows keep their `readings`.
    """

    series: str
    start: int
    time: str | float | None
    score: float
    reason: str = "form"
    nearest: int | None = None
    readings: Curve | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Shape:
    """One typical curve: `form` after normalising, and `shape` in the data's units.

    The band from `low` to `high` holds the middle 80% of the readings at each place. `share` is of
    all windows. `when` says in words what `calendar` counts. A private shape has instead the
    standard errors of its curves, and an interval for its share.
    """

    form: Curve = field(repr=False)
    count: int
    share: float
    shape: Curve | None = field(default=None, repr=False)
    low: Curve | None = field(default=None, repr=False)
    high: Curve | None = field(default=None, repr=False)
    when: str | None = None
    calendar: Calendar | None = field(default=None, repr=False)
    sightings: tuple[Sightings, ...] | None = field(default=None, repr=False)
    share_low: float | None = field(default=None, repr=False)
    share_high: float | None = field(default=None, repr=False)
    form_error: float | None = field(default=None, repr=False)
    shape_error: float | None = field(default=None, repr=False)

    @property
    def series(self) -> dict[str, int] | None:
        """How often it occurs in each series that has it."""
        if self.sightings is None:
            return None
        return {seen.series: len(seen.starts) for seen in self.sightings}

    @property
    def series_count(self) -> int | None:
        """In how many series it occurs."""
        return None if self.sightings is None else len(self.sightings)

    @property
    def occurrences(self) -> list[Occurrence] | None:
        """Where it occurs, series by series."""
        return None if self.sightings is None else occurrences_in(self.sightings)

    def to_dict(self) -> dict[str, Any]:
        curves = {name: getattr(self, name) for name in ("form", "shape", "low", "high")}
        plain = ("count", "share", "share_low", "share_high", "form_error", "shape_error", "when")
        found = self.occurrences
        return {
            **{name: curve and list(curve) for name, curve in curves.items()},
            **{name: getattr(self, name) for name in plain},
            "weekdays": self.calendar and self.calendar.by_weekday(),
            "months": self.calendar and self.calendar.by_month(),
            "series_count": self.series_count,
            "series": self.series,
            "occurrences": found and [occurrence._asdict() for occurrence in found],
        }


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Shapes(Displayed):
    """The shapes, commonest first, and the unusual windows. Iterate, index, print or convert it.

    `coverage` is the share of the windows that have a shape, and `explained` the share of the
    variance among all normalised windows that their nearest forms account for. `protection` says
    in plain words what guarantee applies, and `extra` holds further JSON keys. `windows`
    is None where noise hides it, or where whole series are protected: `series` then counts those.
    """

    patterns: tuple[Shape, ...]
    windows: int | None
    parameters: ShapeParameters
    series: int | None = None
    coverage: float | None = None
    covered: str = "them"
    explained: float | None = None
    unusual: tuple[Unusual, ...] | None = None
    variables: tuple[str, ...] = ()
    why_fewer: str | None = None
    skipped_windows: int | None = None
    notes: tuple[str, ...] | None = None
    guarantee: Guarantee | None = None
    protection: str = "No formal guarantee: counts, shapes and occurrences are exact."
    extra: Mapping[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.patterns)

    def __iter__(self) -> Iterator[Shape]:
        return iter(self.patterns)

    def __getitem__(self, index: int) -> Shape:
        return self.patterns[index]

    def _view(self) -> list[str | TextTable]:
        lines: list[str | TextTable] = [self._headline()]
        if self.patterns:
            rows = [row for n, each in enumerate(self, 1) for row in self._pattern_rows(n, each)]
            lines += ["", text_table(rows, right={"#", "count", "share", "series"})]
        if self.unusual:
            rows = [self._unusual_row(each) for each in self.unusual[:SHOWN_UNUSUAL]]
            some = f"The {len(rows)} most unusual of {len(self.unusual):,}:"
            title = some if len(rows) < len(self.unusual) else "Unusual, worst first:"
            lines += ["", title, "", text_table(rows, right={"score", "nearest"})]
        sentences = filter(None, [self.why_fewer, self.protection])
        return [*lines, "", *(textwrap.fill(s, 100, break_on_hyphens=False) for s in sentences)]

    def _headline(self) -> str:
        window, count = self.parameters.window, len(self)
        counted = f"About {self.series:,} series, in windows" if self.series else "Windows"
        if self.windows is not None:
            about = "About " * bool(self.guarantee)
            counted = f"{about}{self.windows:,} window{'s' * (self.windows != 1)}"
        text = (
            f"{counted} "
            f"of {window}{' readings' * isinstance(window, int)}: {count} shape{'s' * (count != 1)}"
        )
        if self.coverage is not None and count:
            text += f" cover{'s' * (count == 1)} {_percent(self.coverage)} of {self.covered}"
        if self.explained is not None and count > 1:
            text += f" and explain {_percent(self.explained)} of their variance"
        return text

    @cached_property
    def _several_series(self) -> bool:
        names = {seen.series for each in self for seen in each.sightings or ()}
        return len(names | {each.series for each in self.unusual or ()}) > 1

    def _split(self, curve: Curve) -> Any:
        return np.reshape(curve, (len(self.variables) or 1, -1))

    def _pattern_rows(self, number: int, pattern: Shape) -> Iterator[dict[str, str]]:
        share = _percent(pattern.share)
        if pattern.share_low is not None and pattern.share_high is not None:
            share += f" ({_percent(pattern.share_low)} to {_percent(pattern.share_high)})"
        before = {"#": str(number), "count": f"{pattern.count:,}", "share": share}
        after = {"series": f"{pattern.series_count:,}"} if self._several_series else {}
        if any(each.when for each in self):
            after["when"] = pattern.when or ""
        for place, form in enumerate(self._split(pattern.form)):
            own = {"variable": self.variables[place]} if self.variables else {}
            own["shape"] = sparkline(form)
            if any(each.shape for each in self):  # A site may hold no window of a pooled shape.
                own["range"] = _range(self._split(pattern.shape)[place]) if pattern.shape else ""
            yield before | own | after
            before, after = dict.fromkeys(before, ""), dict.fromkeys(after, "")

    def _unusual_row(self, window: Unusual) -> dict[str, str]:
        row = {"series": window.series} if self._several_series else {}
        row |= {
            "start": f"{window.start:,}" if window.time is None else spell_time(window.time),
            "score": f"{window.score:.1f}",
            "by": _REASONS[window.reason],
            "nearest": str(window.nearest or ""),
        }
        if window.readings and not self.variables:
            readings = np.array(window.readings)
            row |= {"shape": sparkline(readings), "range": _range(readings)}
        return row

    def save(self, path: str | os.PathLike[str], *, rows: ShapeRows = "patterns") -> None:
        """Write .csv, .tsv, .jsonl, .parquet, .json or .txt, by the extension, as `-o` does.

        A table holds the `rows` of `to_arrow`. JSON holds everything, and .txt what `print` shows.
        """
        table, text = self.to_arrow(rows=rows), f"{self}\n".encode()
        save_result(path, lambda: table, self.to_dict, {"txt": lambda file: file.write(text)})

    def to_dict(self) -> dict[str, Any]:
        """The document that `--format json` prints."""
        unusual = [
            each._asdict() | {"readings": each.readings and list(each.readings)}
            for each in self.unusual or ()
        ]
        return {
            "windows": self.windows,
            **({} if self.series is None else {"series": self.series}),
            "coverage": self.coverage,
            "explained": self.explained,
            "patterns": [pattern.to_dict() for pattern in self.patterns],
            "unusual": None if self.unusual is None else unusual,
            "variables": list(self.variables),
            "why_fewer": self.why_fewer,
            "parameters": self.parameters.to_dict(),
            "guarantee": self.guarantee,
            "protection": self.protection,
            "skipped_windows": self.skipped_windows,
            "notes": None if self.notes is None else list(self.notes),
            **self.extra,
        }

    def to_arrow(self, *, rows: ShapeRows = "patterns") -> pa.Table:
        """A table whose `rows` are the "patterns", "occurrences", "unusual" windows or "curves".

        The column `pattern` numbers the shapes from 1, as `print` does.
        """
        wanted = choice("rows", rows, ("patterns", "occurrences", "unusual", "curves"))
        numbered, place = list(enumerate(self, 1)), {"series": str, "start": int, "time": str}
        kinds: dict[str, type]
        if wanted == "patterns":
            kinds = {"count": int, "share": float, "series_count": int, "when": str}
            if self.guarantee:
                kinds = {"count": int} | dict.fromkeys(("share", "share_low", "share_high"), float)
            cells = [[n, *(getattr(each, name) for name in kinds)] for n, each in numbered]
        elif wanted == "occurrences":
            kinds = place
            cells = [[n, *_place(at)] for n, each in numbered for at in each.occurrences or ()]
        elif wanted == "unusual":
            cells = [[*_place(at), at.score, at.reason, at.nearest] for at in self.unusual or ()]
            return arrow_table(place | {"score": float, "reason": str, "nearest": int}, cells)
        else:
            kinds = {"variable": str, "reading": int}
            kinds |= dict.fromkeys(("form", "shape", "low", "high"), float)
            cells = [[n, *row] for n, each in numbered for row in self._curve_rows(each)]
        return arrow_table({"pattern": int} | kinds, cells)

    def _curve_rows(self, pattern: Shape) -> Iterator[list[Any]]:
        names = self.variables or (None,)
        curves = pattern.form, pattern.shape, pattern.low, pattern.high
        for at in range(len(pattern.form)):
            variable, reading = divmod(at, len(pattern.form) // len(names))
            yield [names[variable], reading, *(curve and curve[at] for curve in curves)]

    def to_pandas(self, *, rows: ShapeRows = "patterns") -> Any:
        """`to_arrow` of these `rows`, as a pandas frame."""
        import_extra("pandas", "to_pandas()", "all")
        return self.to_arrow(rows=rows).to_pandas()

    def to_polars(self, *, rows: ShapeRows = "patterns") -> Any:
        """`to_arrow` of these `rows`, as a Polars frame."""
        return import_extra("polars", "to_polars()", "all").from_arrow(self.to_arrow(rows=rows))


def _place(at: Occurrence | Unusual) -> list[Any]:
    return [at.series, at.start, None if at.time is None else str(at.time)]


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share < 1 else f"{share:.0%}"


def _range(curve: Any) -> str:
    return f"{figure(curve.min())} to {figure(curve.max())}"
