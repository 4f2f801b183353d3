"""When patterns occur: by weekday and month for each, and as a calendar of them all."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self
from xml.etree.ElementTree import Element

import numpy as np

from veilmine._runtime.arrays import Flags, Ints
from veilmine.io.times.durations import DAY, WEEK, microseconds
from veilmine.report.markup import section, tag
from veilmine.report.series.charts import FURTHER, UNUSUAL, Chart, ChartCard, Drawn, short_label
from veilmine.report.series.svg import card_grid
from veilmine.series.calendar import HOURS, MONTHS, WEEKDAYS, Calendar
from veilmine.series.places import Sightings

_MOST_CALENDARS = 24
_MOST_LANES = 12
_LANE_STEPS, _SHARE_STEPS = 400, 60


class Placed(NamedTuple):
    """The `series`, and for each window its number among them, its place and its colour.

    A place is in microseconds if the windows are `dated`, and otherwise in readings. Each window is
    drawn over a `length`, which is its step if windows may overlap.
    """

    series: list[str]
    lanes: Ints
    at: Ints
    colours: Ints
    dated: bool
    length: int | str

    @classmethod
    def of(
        cls,
        patterns: Sequence[Sequence[Sightings] | None],
        length: int | str,
        unusual: Sequence[Sightings] = (),
    ) -> Self | None:
        """Where the windows of each pattern lie, and the unusual ones; None if none is given."""
        seen = [(min(n, FURTHER), each) for n, own in enumerate(patterns) for each in own or ()]
        if not (seen := seen + [(UNUSUAL, each) for each in unusual]):
            return None
        dated = all(each.dates is not None for _, each in seen)
        lane = {name: n for n, name in enumerate(sorted({each.series for _, each in seen}))}
        places: list[Any] = [each.dates if dated else each.starts for _, each in seen]
        own = [(lane[each.series], colour) for colour, each in seen]
        lanes, colours = np.repeat(own, list(map(len, places)), axis=0).T
        return cls(list(lane), lanes, np.concatenate(places), colours, dated, length)

    def period(self) -> list[str]:
        """The first and last day, as a fact for the head of a page, if there are dates."""
        first, last = (np.array([self.at.min(), self.at.max()]) // DAY).astype("M8[D]").astype(str)
        return [first if first == last else f"{first} to {last}"] * self.dated

    def section(self, names: Sequence[str]) -> Element:
        labels = {**dict(enumerate(names)), FURTHER: "further ones", UNUSUAL: "unusual"}
        legend = (
            tag(f"span.kind{each}", tag("span.swatch"), labels[each])
            for each in np.unique(self.colours).tolist()
        )
        lead, cards = self.cards()
        content = tag("p.lead", lead), tag("p.legend", legend), card_grid(cards)
        return section("when", "When", content)

    def cards(self) -> tuple[str, list[ChartCard]]:
        """What they show; and a calendar for each series and year, a lane a series, or shares."""
        days = (self.at // DAY).astype("M8[D]")
        years = days.astype("M8[Y]").astype(np.int64) + 1970
        sheets = np.unique(np.column_stack([self.lanes, years]), axis=0).tolist()
        if self.dated and self.length == "1d" and len(sheets) <= _MOST_CALENDARS:
            lead = "Each square is a day. A blank one has none of these, or no readings."
            charts = []
            for lane, year in sheets:
                own = (self.lanes == lane) & (years == year)
                name = f"{short_label(self.series[lane])}, " * (len(self.series) > 1)
                charts.append(_calendar(f"{name}{year}", days, self.colours, own))
        elif len(self.series) <= _MOST_LANES:
            lead, charts = "The commonest kind at each time.", [self._lanes()]
        else:
            lead, charts = "The share of each kind in each period.", [self._shares()]
        return lead, [ChartCard([chart]) for chart in charts]

    def _lanes(self) -> Chart:
        counts, ticks = self._over_time(self.lanes, _LANE_STEPS)
        lanes, steps = counts.sum(axis=2).nonzero()
        marks = _boxes(counts.argmax(axis=2)[lanes, steps], steps, lanes + 0.1, 1, 0.8)
        names = {lane + 0.5: short_label(name) for lane, name in enumerate(self.series)}
        limits = (0, counts.shape[1]), (len(names), 0)
        return Chart("Windows over time", *limits, marks, ticks, names, height=20 * len(names))

    def _shares(self) -> Chart:
        (counts,), ticks = self._over_time(0 * self.lanes, _SHARE_STEPS)
        shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
        steps, colours = held = shares.nonzero()
        marks = _boxes(colours, steps, (shares.cumsum(axis=1) - shares)[held], 0.9, shares[held])
        caption = f"Windows over time, in {len(self.series):,} series"
        return Chart(caption, (0, len(counts)), (0, 1), marks, ticks, {0: "0", 1: "100%"})

    def _over_time(self, lanes: Ints, most: int) -> tuple[Ints, dict[float, str]]:
        """Lanes x steps of time x colours: the windows that cover each; and some steps' names."""
        window, starts = self.length, np.unique(self.at)
        length = microseconds(window) if isinstance(window, str) else window
        if isinstance(window, str) != self.dated:  # It is in another unit than the places.
            length = int(np.diff(starts).min()) if len(starts) > 1 else 1
        span = int(np.ptp(starts)) + length
        steps = most if ((starts - starts[0]) % length).any() else min(most, span // length)
        first, end = ((self.at - starts[0] + n) / (span / steps) + 1e-6 for n in (0, length))
        counts = np.zeros((lanes.max() + 1, steps + 2, UNUSUAL + 1), np.int64)
        np.add.at(counts, (lanes, first.astype(int), self.colours), 1)
        np.add.at(counts, (lanes, np.maximum(end, first + 1).astype(int), self.colours), -1)
        shown = np.array([1, 3, 5]) / 6
        times = starts[0] + (shown * span).astype(np.int64)
        names = [f"reading {time:,}" for time in times.tolist()]
        if self.dated:
            names = list(np.datetime_as_string(times.view("M8[us]"), "D" if span > WEEK else "m"))
        return counts.cumsum(axis=1)[:, :steps], dict(zip(shown * steps, names, strict=True))


def calendar_bars(
    own: Calendar | None, every: Calendar | None, window: int | str, colour: int
) -> list[Chart]:
    """One pattern's windows by hour, weekday and month, where a window is short enough to tell."""
    if own is None:
        return []
    span = microseconds(window) if isinstance(window, str) else 0
    hours = np.count_nonzero((every or own).hours)
    scales = [
        ("hours", HOURS, "starting hour", span < DAY and hours > 1),
        ("weekdays", WEEKDAYS, "weekday", span < WEEK),
        ("months", MONTHS, "month", True),
    ]
    behind = "" if every is None else " (faint: all windows)"
    return [
        _bars(f"By {by}{behind}", names, getattr(own, key), getattr(every, key, None), colour)
        for key, names, by, told in scales
        if told
    ]


def _bars(
    caption: str, names: Sequence[str], counts: Ints, totals: Ints | None, colour: int
) -> Chart:
    """A bar for each count, in front of a faint one for its total if that is known."""
    at, few = np.arange(len(names)), len(names) <= 12
    tops = counts if totals is None else totals
    faint, bars = (_boxes(at * 0 + colour, at + 0.1, 0, 0.8, each)[0] for each in (tops, counts))
    return Chart(
        caption,
        (0, len(names)),
        (0, tops.max()),
        [faint._replace(style="all"), bars],
        {n + 0.5: names[n][: 3 if few else 2] for n in at[:: 1 if few else 3]},
        height=32,
        labels=[(n + 0.5, tops[n], _short(counts[n])) for n in at if few and counts[n]],
        told=", ".join(f"{name} {count:,}" for name, count in zip(names, counts, strict=True)),
    )


def _short(count: int) -> str:
    if count < 1000:
        return str(count)
    return f"{count / 1e3:.{int(count < 9950)}f}k" if count < 999_500 else f"{count / 1e6:.1f}M"


def _calendar(caption: str, days: np.ndarray, colours: Ints, own: Flags) -> Chart:
    """The `own` days. Each month of any is a row, shifted so that every column is one weekday."""
    months = days.astype("M8[M]")
    firsts = months.astype("M8[D]")
    columns = (days - firsts).astype(int) + (firsts.astype(int) + 3) % 7
    rows = months.astype(int) % 12
    names = {row + 0.5: MONTHS[row][:3] for row in range(rows.min(), rows.max() + 1)}
    mondays = {7 * week + 0.5: "Mon" for week in range(6)}
    marks = _boxes(colours[own], columns[own], rows[own], 0.9, 0.9)
    limits = rows.max() + 1, rows.min()
    return Chart(caption, (0, 37), limits, marks, mondays, names, height=11 * len(names))


def _boxes(colours: Ints, *sides: Any) -> list[Drawn]:
    """A mark for each colour, of boxes that are given by their x, y, width and height."""
    boxes = np.column_stack(np.broadcast_arrays(*sides))
    return [Drawn("bars", each, boxes[colours == each]) for each in np.unique(colours).tolist()]
