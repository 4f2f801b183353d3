"""Cards as a picture, drawn by matplotlib, which loads on first use."""

import os
import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from veilmine.report.plots.pictures import save_picture
from veilmine.report.series.charts import Chart, ChartCard

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# First come Okabe and Ito's colours, which most colour-blind readers can tell apart.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7B4FA3"]
_COLOURS += ["#8C564B", "#BCBD22", "#F0E442", "#1B4D3E", "#F4B6C2", "#BBBBBB", "#111111"]
_LINES: dict[str, dict[str, Any]] = {
    "line": {"lw": 1.8},
    "example": {"lw": 0.8, "alpha": 0.15},
    "letters": {"lw": 1.2, "ls": "--", "color": "#222222"},
}
_COLUMNS = 4
_TEXT: dict[str, Any] = {"fontsize": 9, "parse_math": False}


def picture(
    title: str,
    parts: Mapping[str, Sequence[ChartCard]],
    foot: str,
    path: str | os.PathLike[str] | None,
) -> "Figure":
    """A grid of cards under each heading that has some; saved if there is a `path`."""
    from matplotlib.figure import Figure

    parts = {heading: cards for heading, cards in parts.items() if cards}
    rows = [-(-len(cards) // _COLUMNS) * len(cards[0].charts) for cards in parts.values()]
    inches = [0.5 + cards[0].charts[0].height / 60 for cards in parts.values()]
    heights = [0.8 + count * each for count, each in zip(rows, inches, strict=True)] or [1.0]
    figure = Figure(figsize=(12, 0.8 + sum(heights)), layout="constrained")
    figure.suptitle(title, parse_math=False)
    figure.supxlabel(textwrap.fill(foot, 160), **_TEXT)
    areas = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    for area, count, (heading, cards) in zip(areas, rows, parts.items(), strict=False):
        area.suptitle(heading, fontsize=10)
        deep = len(cards[0].charts)
        columns = -(-len(cards) // (count // deep))
        grid = area.add_gridspec(count, columns)
        for number, card in enumerate(cards):
            notes = [textwrap.fill(note, 150 // columns, max_lines=3) for note in card.notes]
            for place, chart in enumerate(card.charts):
                axes = area.add_subplot(grid[number // columns * deep + place, number % columns])
                lines = [chart.caption] if place else [card.title, *notes, chart.caption]
                axes.set_title("\n".join(filter(None, lines)), loc="left", **_TEXT)
                _draw(axes, chart)
    save_picture(figure, path)
    return figure


def _draw(axes: "Axes", chart: Chart) -> None:
    from matplotlib.collections import PolyCollection

    for style, colour, points in chart.marks:
        if style in _LINES:
            axes.plot(*points.T, color=_COLOURS[colour])[0].set(**_LINES[style])
        elif style == "band":
            axes.fill(*points.T, color=_COLOURS[colour], alpha=0.22, lw=0)
        else:
            boxes = points[:, None, :2] + points[:, None, 2:] * [(0, 0), (1, 0), (1, 1), (0, 1)]
            axes.add_collection(PolyCollection(list(boxes), color=_COLOURS[colour], lw=0))
    axes.set_xticks(np.array([*chart.xticks]), chart.xticks.values(), **_TEXT)
    axes.set_yticks(np.array([*chart.yticks]), chart.yticks.values(), **_TEXT)
    axes.set(xlim=chart.xlim, ylim=chart.ylim)
    axes.set_xlabel(chart.xlabel, **_TEXT)
    axes.spines[["top", "right"]].set_visible(False)
