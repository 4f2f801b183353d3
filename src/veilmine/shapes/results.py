"""What a search for shapes returns. Fields that need the readings are None where hidden.

A curve has one number a reading. With several variables, it holds one variable after another.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, get_args

import msgspec
import numpy as np
import pyarrow as pa

from veilmine._runtime.documents import Fields
from veilmine.checks import choice
from veilmine.io.arrow import arrow_numbers, numbers_of
from veilmine.io.output.printed_table import PrintedTable
from veilmine.io.output.saved import Count, Share, restored, stored
from veilmine.series.calendar import MONTHS, WEEKDAYS, Calendar, spell_time
from veilmine.series.notation import sparkline, value_range
from veilmine.series.parameters import Scaling
from veilmine.series.places import (
    Occurring,
    Sightings,
    occurrence_columns,
    place_columns,
    series_shares,
    sightings_in,
)
from veilmine.series.read.series_options import SeriesReading
from veilmine.series.read.timeline import Times
from veilmine.series.results import Curve as Curve
from veilmine.series.results import Reading, SeriesResult, arrow_column, columns_of, printed_table
from veilmine.shapes.parameters import ShapeParameters, SharesOption
from veilmine.spec import takes

ShapeRows = Literal["patterns", "occurrences", "unusual", "curves", "shares"]
Remembered = Literal["time", "series_id", "timezone", "interval_end"]
Positive = Annotated[float, msgspec.Meta(ge=1e-9, le=1e300)]
SHOWN_UNUSUAL = 12

_REASONS = {"form": "form", "high": "level: high", "low": "level: low", "flat": "flat"}


class Unusual(NamedTuple):
    """A window that was given no shape.

    `score` says how far it lies beyond the ordinary windows, in their deviations. `reason` is
    "form", "high" or "low" (its level), or "flat". `nearest` numbers the most similar shape, from
    1. Only the most unusual windows keep their `readings`.
    """

    series: str
    start: Count
    time: str | float | None
    score: float
    reason: str = "form"
    nearest: Count | None = None
    readings: Curve | None = None

    @property
    def sighting(self) -> Sightings:
        return Sightings(self.series, np.array([self.start]), Times.of_labels([self.time]))


@dataclass(frozen=True, eq=False, kw_only=True)
class Shape(Occurring):
    """One typical curve: `form` after normalising, and `shape` in the data's units.

    The band from `low` to `high` holds the middle 80% of the readings at each place. `share` is of
    all windows. `when` says in words what `calendar` counts. A private shape has instead the
    standard errors of its curves, and an interval for its share.
    """

    form: Curve = field(repr=False)
    count: Count
    share: Share
    shape: Curve | None = field(default=None, repr=False)
    low: Curve | None = field(default=None, repr=False)
    high: Curve | None = field(default=None, repr=False)
    when: str | None = None
    sightings: tuple[Sightings, ...] | None = field(default=None, repr=False)
    share_low: Share | None = field(default=None, repr=False)
    share_high: Share | None = field(default=None, repr=False)
    form_error: Reading | None = field(default=None, repr=False)
    shape_error: Reading | None = field(default=None, repr=False)
    looseness: Positive = field(default=1.0, repr=False)

    @cached_property
    def calendar(self) -> Calendar | None:
        return Calendar.of(self.sightings or ())

    @property
    def series(self) -> dict[str, int] | None:
        """How often it occurs in each series that has it."""
        if self.sightings is None:
            return None
        return {seen.series: len(seen.starts) for seen in self.sightings}

    def to_dict(self) -> dict[str, Any]:
        return {
            **stored(self, but=("sightings",)),
            "weekdays": self.calendar and _named(WEEKDAYS, self.calendar.weekdays),
            "months": self.calendar and _named(MONTHS, self.calendar.months),
            "series": self.series,
            **self._where(),
        }


class _Applying(SharesOption, SeriesReading):
    pass


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Shapes(SeriesResult[Shape]):
    """The shapes, commonest first, and the unusual windows. Iterate, index, print or convert it.

    `coverage` is the share of the windows that have a shape, and `explained` the share of the
    variance among all normalised windows that their nearest forms account for. `protection` says
    in plain words what guarantee applies, and `extra` holds further JSON keys. `windows`
    is None where noise hides it, or where whole series are protected: `series` then counts those.
    `apply` scores new windows by `spread`, the median and deviation of a window's distance from
    its form, after dividing by that shape's `looseness`; `scalings` are the global ones.
    It reads them with the options in `read_with`, unless it is given others.
    """

    kind = "shapes"
    applies_to = "windows"

    windows: Count | None
    parameters: ShapeParameters
    series: Count | None = None
    coverage: Share | None = None
    covered: str = "them"
    explained: float | None = None
    unusual: tuple[Unusual, ...] | None = None
    variables: tuple[str, ...] = ()
    value: str | None = None
    spread: tuple[Reading, Positive] | None = None
    scalings: tuple[Scaling, ...] | None = None
    read_with: dict[Remembered, str] = field(default_factory=dict)

    @takes(_Applying)
    def apply(self, data: Any, options: _Applying) -> pa.Table:
        """The nearest shape of each window of new `data`, counted from 1, and its score."""
        return self._apply(data, options)

    def _applied(self, data: Any, **options: Any) -> Iterator[pa.RecordBatch]:
        from veilmine.shapes.applying import applied

        shares = options.pop("shares", False)
        table = applied(self, data, options)
        if shares:
            series, shapes = (table[name].combine_chunks() for name in ("series", "shape"))
            table = series_shares(series, numbers_of(shapes), len(self))
        yield from table.to_batches()

    def _view(self) -> list[str | PrintedTable]:
        lines: list[str | PrintedTable] = [self._headline()]
        if self.patterns:
            rows = [row for n, each in enumerate(self, 1) for row in self._pattern_rows(n, each)]
            lines += ["", printed_table(rows, right={"#", "count", "share", "series"})]
        if self.unusual:
            rows = [self._unusual_row(each) for each in self.unusual[:SHOWN_UNUSUAL]]
            some = f"The {len(rows)} most unusual of {len(self.unusual):,}:"
            title = some if len(rows) < len(self.unusual) else "Unusual, worst first:"
            lines += ["", title, "", printed_table(rows, right={"score", "nearest"})]
        return [*lines, *self._closing(self.why_fewer)]

    def _headline(self) -> str:
        window, count = self.parameters.window, len(self)
        counted = f"About {self.series:,} series, in windows" if self.series else "Windows"
        if self.windows is not None:
            about = "About " * bool(self.privacy)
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

    def _split(self, curve: Any) -> Any:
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
                own["range"] = (
                    value_range(self._split(pattern.shape)[place]) if pattern.shape else ""
                )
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
            row |= {"shape": sparkline(readings), "range": value_range(readings)}
        return row

    def _fields(self) -> Fields:
        return {**stored(self, but=("privacy", "extra")), **self.extra}

    @classmethod
    def _restore(cls, fields: Fields) -> "Shapes":
        asked = ShapeParameters(**fields["parameters"])
        patterns = tuple(
            restored(Shape, each, sightings=sightings_in(each["occurrences"]))
            for each in fields["patterns"]
        )
        found = cls._restored(fields, (), patterns=patterns, parameters=asked)
        sightings_in(fields.get("unusual"))  # Refuses a time that is none.
        odd = found.unusual or ()
        sizes = {
            len(c) for each in patterns for c in (each.form, each.shape, each.low, each.high) if c
        }
        lengths = sizes | {len(each.readings or ()) for each in odd}
        if len(sizes) > 1 or any(length % (len(found.variables) or 1) for length in lengths):
            raise ValueError("its curves differ in length")
        if any((each.nearest or 0) > len(patterns) or each.reason not in _REASONS for each in odd):
            raise ValueError("an unusual window names a shape or a reason that is not there")
        return found

    def to_arrow(self, *, rows: ShapeRows = "patterns") -> pa.Table:
        """A table whose `rows` are the "patterns", "occurrences", "unusual" windows or "curves".

        The column `pattern` numbers the shapes from 1, as `print` does. "shares" has a row for
        each series, with the share of its windows that each shape has.
        """
        seen, unusual = [each.sightings for each in self], self.unusual or ()
        if choice("rows", rows, get_args(ShapeRows)) == "curves":
            return self._curves()
        if rows == "patterns":
            kinds: dict[str, type] = {"series_count": int, "when": str}
            kinds = {"share_low": float, "share_high": float} if self.privacy else kinds
            numbered = {"pattern": arrow_numbers(np.arange(1, len(self) + 1))}
            return pa.table(numbered | columns_of(self.patterns, count=int, share=float, **kinds))
        if rows == "occurrences":
            numbers, places = occurrence_columns(seen, self.types)
            return pa.table({"pattern": arrow_numbers(numbers + 1)} | places)
        odd = [each.sighting for each in unusual]
        if rows == "shares":
            numbers, places = occurrence_columns([odd, *seen], self.types)
            return series_shares(places["series"], numbers, len(self)).sort_by("series")
        why = columns_of(unusual, score=float, reason=str, nearest=int)
        return pa.table(place_columns(odd, self.types) | why)

    def _curves(self) -> pa.Table:
        names, size = self.variables or (None,), len(self[0].form) if self.patterns else 0
        numbers, variables, readings = np.indices((len(self), len(names), size // len(names)))
        columns = {
            "pattern": arrow_numbers(numbers.ravel() + 1),
            "variable": arrow_column(names, str).take(arrow_numbers(variables.ravel())),
            "reading": arrow_numbers(readings.ravel()),
        }
        for name in "form", "shape", "low", "high":
            cells = [cell for each in self for cell in getattr(each, name) or [None] * size]
            columns[name] = arrow_column(cells, float)
        return pa.table(columns)


def _named(names: tuple[str, ...], counts: Any) -> dict[str, int]:
    return dict(zip(names, counts.tolist(), strict=True))


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share < 1 else f"{share:.0%}"
