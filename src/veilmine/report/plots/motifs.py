"""Pictures of motifs. They hold only what the result does, and matplotlib loads on first use."""

import os
from typing import TYPE_CHECKING, Any

import numpy as np

from veilmine.report.plots.pictures import COLOURS, WindowAxis, save_picture, short_label
from veilmine.series.motifs.notation import figure as spelled
from veilmine.series.motifs.notation import letter_levels
from veilmine.series.motifs.results import Motifs, Pattern

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_PATTERNS = 12
_MOST_SERIES = 12
_MOST_MARKS = 1500


def plot_motifs(motifs: Motifs, *, path: str | os.PathLike[str] | None = None) -> "Figure":
    """Draw the `motifs` over their occurrences, and where they fall; save it at any `path`."""
    from matplotlib.figure import Figure

    shown = motifs.patterns[:_MOST_PATTERNS]
    placed = any(pattern.sightings for pattern in shown)
    rows = max(1, len(shown)) + bool(motifs.tradeoff)
    figure = Figure(figsize=(11 if placed else 7, 1 + 1.9 * rows), layout="constrained")
    grid = figure.add_gridspec(rows, 1 + placed)
    more = f" (the first {len(shown)} of {len(motifs)})" * (len(shown) < len(motifs))
    figure.suptitle(f"Patterns in {_windows(motifs, motifs.windows)}{more}{_protection(motifs)}")
    shapes = timeline = None
    names = list(dict.fromkeys(seen.series for p in shown for seen in p.sightings or ()))
    dated = {seen.times and seen.times.wall.dtype.kind for p in shown for seen in p.sightings or ()}
    for row, pattern in enumerate(shown):
        colour = COLOURS[row % len(COLOURS)]
        shapes = figure.add_subplot(grid[row, 0], sharex=shapes, sharey=shapes)
        label = _draw_shape(shapes, motifs, pattern, colour)
        if placed:
            timeline = figure.add_subplot(grid[row, 1], sharex=timeline)
            _draw_timeline(timeline, pattern, colour, names, dated in ({"M"}, {"f"}))
    if shapes is None:
        empty = figure.add_subplot(grid[0, :])
        empty.set_axis_off()
        empty.text(0.5, 0.5, motifs.why_fewer or "", ha="center", va="center", wrap=True)
    else:
        shapes.set_xlabel(label)
        key = figure.axes[0].get_legend_handles_labels()
        figure.legend(*key, loc="outside lower left", ncols=3, frameon=False, fontsize=9)
    if timeline is not None:
        timeline.set_xlabel("time" if dated in ({"M"}, {"f"}) else "reading")
    if motifs.tradeoff:
        _draw_tradeoff(figure.add_subplot(grid[-1, :]), motifs)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    save_picture(figure, path)
    return figure


def _windows(motifs: Motifs, count: int) -> str:
    return f"{'about ' * bool(motifs.privacy)}{count:,} windows"


def _protection(motifs: Motifs) -> str:
    if stated := motifs.privacy:
        weak = " (not meaningful)" * (not stated.meaningful)
        return f"; epsilon {stated.epsilon:g} for one {stated.unit}{weak}"
    level = motifs.privacy_level
    return "" if level is None else f"; privacy level {spelled(level)}"


def _draw_shape(axes: "Axes", motifs: Motifs, pattern: Pattern, colour: str) -> str:
    """Return the label of the horizontal axis."""
    span, label, ticks = axis = WindowAxis.of(motifs.parameters)
    levels = letter_levels(pattern.word, motifs.parameters.alphabet)
    curves = [example.readings for example in pattern.examples]
    mean = np.array(pattern.shape) if pattern.shape else None
    if motifs.scaling is not None:
        levels = motifs.scaling.center + motifs.scaling.scale * levels
    else:
        # Occurrences have scales of their own, and line up only once they are normalised.
        curves = [(readings - own.center) / own.scale for readings, own in pattern.examples]
        alike = [curve for curve in curves if len(curve) == len(curves[0])]
        if alike:
            mean = np.mean(alike, axis=0)
        elif mean is not None:
            mean = (mean - mean.mean()) / (mean.std() or 1)
    for curve in curves:
        axes.plot(*axis.points(curve), color=colour, alpha=0.08 + 0.6 / len(curves), lw=0.8)
    if curves:
        axes.plot([], [], color=colour, alpha=0.4, lw=0.8, label="occurrences")
    if mean is not None:
        axes.plot(*axis.points(mean), color=colour, lw=1.8, label="mean")
    edges = np.linspace(0, span, len(levels) + 1)
    style = {"color": colour, "lw": 1.8} if mean is None else {"color": "#222222", "ls": "--"}
    axes.stairs(levels, edges, baseline=None, label="letters", **style)
    axes.set_xlim(0, span)
    if ticks:
        axes.set_xticks(list(ticks), list(ticks.values()))
    elif len(levels) <= 12:
        axes.set_xticks(edges, [f"{edge:.4g}" if span < 1e4 else f"{edge:.0f}" for edge in edges])
    axes.set_ylabel("value" if motifs.scaling else "deviations")
    title = f"{pattern.word}: {_windows(motifs, pattern.count)}, density {pattern.density:.3g}"
    axes.set_title(title, loc="left", fontsize=10)
    return label


def _draw_timeline(
    axes: "Axes", pattern: Pattern, colour: str, names: list[str], timed: bool
) -> None:
    from matplotlib import dates

    apart = len(names) <= _MOST_SERIES
    lanes: dict[int, list[Any]] = {}
    for series, starts, times in pattern.sightings or ():
        lane = names.index(series) if apart else 0
        lanes.setdefault(lane, []).append(times.wall if timed and times else starts)
    for lane, pieces in lanes.items():
        marks = np.sort(np.concatenate(pieces))
        if marks.dtype.kind == "M":
            marks = dates.date2num(marks)  # type: ignore[no-untyped-call]
            locator = dates.AutoDateLocator(maxticks=8)  # type: ignore[no-untyped-call]
            axes.xaxis.set_major_locator(locator)
            axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        if len(marks) > _MOST_MARKS:  # Marks that would share a pixel are drawn once.
            pixels = ((marks - marks[0]) / (np.ptp(marks) or 1) * _MOST_MARKS).astype(int)
            marks = marks[np.unique(pixels, return_index=True)[1]]
        axes.vlines(
            marks, lane - 0.38, lane + 0.38, color=colour, lw=2 if len(marks) < 100 else 0.5
        )
    labels = [short_label(name) for name in names] if apart else [f"{len(names):,} series"]
    axes.set_yticks(range(len(labels)), labels, fontsize=8, parse_math=False)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.set_title(f"where it occurs, in {pattern.series_count:,} series", loc="left", fontsize=10)


def _draw_tradeoff(axes: "Axes", motifs: Motifs) -> None:
    sizes, levels, losses, _ = np.array(motifs.tradeoff, np.float64).T
    axes.plot(sizes, levels, "o-", color=COLOURS[0], label="privacy level")
    axes.plot(sizes, losses, "s-", color=COLOURS[1], label="information loss")
    axes.axvline(motifs.parameters.alphabet, color="#888888", lw=1, ls=":", label="this run")
    axes.set(xlabel="alphabet size", ylabel="the data's units", xticks=sizes, ylim=(0, None))
    axes.legend(frameon=False, ncols=3)
