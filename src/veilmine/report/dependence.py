"""The section on which columns depend on which."""

from collections.abc import Collection
from xml.etree.ElementTree import Element

import numpy as np

from veilmine.density.density import Density
from veilmine.density.query.description import dependence
from veilmine.io.arrow import Floats
from veilmine.report.markup import percent, section, table, tag

_WEAKEST = 0.001
_MOST_PAIRS = 10
_MOST_COLUMNS = 16
_SHADES = 6


def dependence_section(density: Density, hidden: Collection[int]) -> Element:
    """The strongest pairs in a list and on a grid, without the `hidden` columns."""
    noun = "item" if density.domain.baskets else "column"
    strengths = _strengths(density)
    strengths[list(hidden)] = strengths[:, list(hidden)] = 0
    ones, others = np.nonzero(np.triu(strengths, 1) >= _WEAKEST)
    order = np.argsort(-strengths[ones, others], kind="stable")
    pairs = list(zip(ones[order].tolist(), others[order].tolist(), strict=True))
    if not pairs:
        nothing = tag("p.lead", f"In this model, no {noun} tells anything about another.")
        return section("dependence", "Dependence", nothing)
    names = density.domain.names
    linked = list(dict.fromkeys(column for pair in pairs for column in pair))
    rows = [
        [
            tag("td", tag("span.item", names[one]), " ", tag("span.item", names[other])),
            tag("td.number", tag("progress", value=f"{strengths[one, other]:.3f}")),
            tag("td.number", percent(strengths[one, other])),
        ]
        for one, other in pairs[:_MOST_PAIRS]
    ]
    cut = f" The grid has the {_MOST_COLUMNS} with the strongest links."
    return section(
        "dependence",
        "Dependence",
        tag(
            "p.lead",
            f"Which {noun}s depend on which, in the whole model: the share of the uncertainty "
            "about one that knowing the other removes, beyond what the rest already tell. It does "
            "not show cause, and a weak link can be chance or noise."
            + cut
            * (len(linked) > _MOST_COLUMNS),
        ),
        tag(
            "div.pair",
            table([tag("th", "Strongest pairs"), tag("th.number", "Strength", colspan=2)], rows),
            _grid(strengths, names, linked[:_MOST_COLUMNS]),
        ),
    )


def _strengths(density: Density) -> Floats:
    """The gain of each pair, as a share of the smaller of the two entropies."""
    shares = (totals[totals > 0] / totals.sum() for totals in density.totals)
    entropies = np.array([-(each * np.log(each)).sum() for each in shares])
    least = np.maximum(np.minimum.outer(entropies, entropies), 1e-3)
    strengths: Floats = np.minimum(dependence(density) / least, 1)
    return strengths


def _grid(strengths: Floats, names: tuple[str, ...], shown: list[int]) -> Element:
    def cell(one: int, other: int) -> Element:
        strength = strengths[one, other]
        if one == other or strength < _WEAKEST:
            return tag("td.same" if one == other else "td")
        return tag(
            f"td.shade{min(int(np.sqrt(strength) * _SHADES), _SHADES - 1)}",
            f"{strength * 100:.0f}" if strength >= 0.01 else None,
            title=f"{names[one]} and {names[other]}: {percent(strength)}",
        )

    def label(column: int, scope: str) -> Element:
        return tag("th", tag("span", names[column]), scope=scope, title=names[column])

    grid = table(
        [tag("th"), *(label(column, "col") for column in shown)],
        ([label(one, "row"), *(cell(one, other) for other in shown)] for one in shown),
    )
    return tag("div.grid", grid)
