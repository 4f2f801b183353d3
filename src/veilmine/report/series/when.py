"""When patterns occur: by weekday and month for each, and as a calendar of them all."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from veilmine._runtime.arrays import Flags, Ints
from veilmine.io.times.durations import DAY, WEEK, microseconds
from veilmine.report.markup import section, tag
from veilmine.report.plots.calendar import FURTHER, UNUSUAL, Placed
from veilmine.report.plots.pictures import short_label
from veilmine.report.series.charts import WIDTH, bar_chart, boxes, chart, text
from veilmine.series.parameters import WindowParameters
from veilmine.series.shapes.calendar import MONTHS, WEEKDAYS, Calendar

_MOST_CALENDARS = 24
_MOST_STEPS = 60


def calendar_bars(
    own: Calendar | None, every: Calendar | None, window: int | str, colour: str
) -> list[Element]:
    """One pattern's windows by hour, weekday and month, where a window is short enough to tell."""
    if own is None:
        return []
    span = microseconds(window) if isinstance(window, str) else 0
    scales = [
        ("hours", [f"{hour:02}:00" for hour in range(24)], "starting hour", span < DAY),
        ("weekdays", WEEKDAYS, "weekday", span < WEEK),
        ("months", MONTHS, "month", True),
    ]
    behind = "" if every is None else " (faint: all windows)"
    return [
        bar_chart(f"By {by}{behind}", names, getattr(own, key), getattr(every, key, None), colour)
        for key, names, by, told in scales
        if told and (key != "hours" or np.count_nonzero((every or own).hours) > 1)
    ]


def period(placed: Placed) -> list[str]:
    """The first and last day, as a fact for the head of a page, if there are dates."""
    if not placed.dated:
        return []
    first, last = (str(day) for day in _days(np.array([placed.at.min(), placed.at.max()])))
    return [first if first == last else f"{first} to {last}"]


def when_section(placed: Placed, asked: WindowParameters, names: Sequence[str]) -> Element:
    """A calendar for each series and year if there are few, and otherwise shares over time."""
    daily = placed.dated and asked.window == "1d" and asked.step in (None, "1d")
    years = _days(placed.at).astype("datetime64[Y]").astype(np.int64) + 1970
    sheets = np.unique(np.column_stack([placed.lanes, years]), axis=0).tolist()
    if daily and len(sheets) <= _MOST_CALENDARS:
        lead = "Each square is a day. A blank one has none of these, or no readings."
        charts = [
            _year(placed, (placed.lanes == lane) & (years == year), lane, year)
            for lane, year in sheets
        ]
    else:
        lead, charts = (
            "The share of each kind among those that start in each period.",
            [_over_time(placed)],
        )
    labels = {**dict(enumerate(names)), FURTHER: "further ones", UNUSUAL: "unusual"}
    legend = (
        tag(f"span.kind{each}", tag("span.swatch"), labels[each])
        for each in np.unique(placed.kinds).tolist()
    )
    cards = tag("div.cards", (tag("div.card", each) for each in charts))
    return section("when", "When", tag("p.lead", lead), tag("p.legend", legend), cards)


def _days(places: Ints) -> NDArray[np.datetime64]:
    return (places // DAY).astype("datetime64[D]")


def _year(placed: Placed, own: Flags, lane: int, year: int) -> Element:
    """A row for each month, shifted so that every column is one weekday."""
    days, kinds = _days(placed.at[own]), placed.kinds[own]
    months = days.astype("datetime64[M]")
    firsts = months.astype("datetime64[D]")
    columns = (days - firsts).astype(int) + (firsts.astype(int) + 3) % 7
    rows, size, left = (months - months.min()).astype(int), 7.4, 25
    start = int(months.min().astype(int) % 12)
    cells: dict[int, list[tuple[float, ...]]] = {}
    for each, x, y in np.column_stack([kinds, columns, rows]).tolist():
        cells.setdefault(each, []).append((left + size * x, 12 + 11 * y, size - 0.8, 10))
    name = f"{short_label(placed.series[lane])}, " * (len(placed.series) > 1)
    return chart(
        f"{name}{year}",
        14 + 11 * (rows.max() + 1),
        (text("Mon", left + size * 7 * week, 8, "start") for week in range(5)),
        (text(MONTHS[start + y][:3], left - 3, 21 + 11 * y, "end") for y in range(rows.max() + 1)),
        (boxes(f"bars.kind{each}", corners) for each, corners in cells.items()),
    )


def _over_time(placed: Placed) -> Element:
    starts = np.unique(placed.at)
    steps = min(len(starts), _MOST_STEPS)
    columns = ((placed.at - starts[0]) / (np.ptp(starts) + 1.0) * steps).astype(np.int64)
    counts = np.zeros((UNUSUAL + 1, steps))
    np.add.at(counts, (placed.kinds, columns.clip(max=steps - 1)), 1)
    left = 34
    heights, width = counts * 110 / counts.sum(axis=0).clip(1), (WIDTH - left) / steps
    tops = 118 - heights.cumsum(axis=0)
    ends = _days(starts[[0, -1]]) if placed.dated else [f"reading {n:,}" for n in starts[[0, -1]]]
    return chart(
        f"Windows over time{f', in {len(placed.series):,} series' * (len(placed.series) > 1)}",
        132,
        (
            boxes(
                f"bars.kind{each}",
                [
                    (left + at * width, tops[each, at], width * 0.9, up[at])
                    for at in up.nonzero()[0]
                ],
            )
            for each, up in enumerate(heights)
            if up.any()
        ),
        [text("100%", left - 4, 14, "end"), text("0", left - 4, 118, "end")],
        [text(str(ends[0]), left, 130, "start"), text(str(ends[1]), WIDTH, 130, "end")],
    )
