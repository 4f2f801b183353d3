"""Pictures of an evaluation. matplotlib loads on first use."""

import os
from typing import TYPE_CHECKING

from veilmine.itemsets.results.scores import Evaluation
from veilmine.report.plots.pictures import save_picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

TITLES = {
    "tpr": "TPR",
    "fpr": "FPR",
    "f1": "F1",
    "support_error": "mean support error",
    "seconds": "seconds",
}
STYLES = {
    "ison": ("#0072B2", "o"),
    "poet": ("#D55E00", "s"),
    "apriori": ("#777777", "x"),
    "moment": ("#009E73", "^"),
}
_DASHES = ("-", "--", "-.", ":")


def plot_evaluation(
    evaluation: Evaluation, *, path: str | os.PathLike[str] | None = None
) -> "Figure":
    """Draw each measure of an `evaluation` against the support; save it if `path` is given."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 6), layout="constrained")
    figure.suptitle(f"Each method against Apriori, on {evaluation.rows:,} rows")
    *panels, key = figure.subplots(2, 3).flat
    for axes, (measure, title) in zip(panels, TITLES.items(), strict=True):
        draw_measure(axes, evaluation, measure)
        axes.set(xlabel="minimum support", ylabel=title)
    key.set_axis_off()
    key.legend(*panels[0].get_legend_handles_labels(), loc="center", frameon=False)
    save_picture(figure, path)
    return figure


def draw_measure(axes: "Axes", evaluation: Evaluation, measure: str) -> None:
    """One measure against the support. The windows of Moment differ by their dashes."""
    methods = list(dict.fromkeys(score.method for score in evaluation))
    for method in methods:
        family = method.split()[0]
        colour, marker = STYLES[family]
        kin = [other for other in reversed(methods) if other.startswith(family)]
        scores = [score for score in evaluation if score.method == method]
        axes.plot(
            [score.min_support for score in scores],
            [getattr(score, measure) for score in scores],
            color=colour,
            marker=marker,
            markersize=4,
            linestyle=_DASHES[kin.index(method) % len(_DASHES)],
            label=method,
            clip_on=False,
            zorder=4 if family == "ison" else 3,
        )
    supports = sorted({score.min_support for score in evaluation})
    axes.set_xscale("log")
    axes.set_xticks(supports, [f"{support:g}" for support in supports])
    if measure == "fpr":  # A small window can give hundreds of false itemsets for a true one.
        axes.set_yscale("symlog", linthresh=0.01)
        axes.yaxis.set_major_formatter("{x:g}")
    axes.set_ylim(0, 1 if measure in ("tpr", "f1") else None)
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
