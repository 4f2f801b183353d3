"""The section on which columns depend on which."""

from xml.etree.ElementTree import Element

import numpy as np

from veilmine._runtime.arrays import Floats
from veilmine.density.density import Density
from veilmine.density.query.description import dependence
from veilmine.itemsets.mining_source import MiningSource
from veilmine.report.markup import listed, percent, section, table, tag
from veilmine.report.patterns.contents import threshold

_WEAKEST = 0.001
_MOST_PAIRS = 10
_MOST_COLUMNS = 16
_SHADES = 6


def dependence_section(density: Density, source: MiningSource, floor: float) -> Element:
    """The strongest pairs in a list and on a grid, of columns that vary in `floor` of the rows.

    A link between rarer items, or rarer values, could show the one row that holds them.
    """
    noun = "item" if density.domain.baskets else "column"
    strengths = _strengths(density)
    rare = [at for at, totals in enumerate(density.totals) if _varying(totals) < floor * (1 - 1e-9)]
    hidden = [*source.hidden, *rare]
    strengths[hidden] = strengths[:, hidden] = 0
    altered = source.accuracy.altered_columns if source.accuracy else frozenset()
    scope = (
        f"Items that fewer than {threshold(floor)} of the baskets hold, or lack, are left out."
        if density.domain.baskets
        else f"A column is left out if fewer than {threshold(floor)} of the rows differ in it."
    )
    if cut_off := [density.domain.names[at] for at in altered if strengths[at].max() < _WEAKEST]:
        scope += f" Protection removed the links of {listed(cut_off)}, which the data may have."
    ones, others = np.nonzero(np.triu(strengths, 1) >= _WEAKEST)
    order = np.argsort(-strengths[ones, others], kind="stable")
    pairs = list(zip(ones[order].tolist(), others[order].tolist(), strict=True))
    if not pairs:
        nothing = tag("p.lead", f"In this model, no {noun} tells anything about another. {scope}")
        return section("dependence", "Dependence", nothing)
    names = density.domain.names
    linked = list(dict.fromkeys(column for pair in pairs for column in pair))
    rows = [
        [
            tag("td", tag("span.item", names[one]), ", ", tag("span.item", names[other])),
            tag("td.number", tag("progress", value=f"{strengths[one, other]:.3f}")),
            tag("td.number.altered", percent(strengths[one, other]), " ", tag("small", "altered"))
            if {one, other} & altered
            else tag("td.number", percent(strengths[one, other])),
        ]
        for one, other in pairs[:_MOST_PAIRS]
    ]
    cut = f" The grid has the {_MOST_COLUMNS} with the strongest links."
    marked = " Links marked † were altered on purpose, and may be much stronger in the data."
    return section(
        "dependence",
        "Dependence",
        tag(
            "p.lead",
            f"Which {noun}s depend on which, in the whole model: the share of the uncertainty "
            "about one that knowing the other removes, beyond what the rest already tell. It does "
            f"not show cause, and a weak link can be chance or noise. {scope}",
            cut * (len(linked) > _MOST_COLUMNS),
            marked * bool(altered & set(linked)),
        ),
        tag(
            "div.pair",
            table([tag("th", "Strongest pairs"), tag("th.number", "Strength", colspan=2)], rows),
            _grid(strengths, names, linked[:_MOST_COLUMNS], altered),
        ),
    )


def _varying(totals: Floats) -> float:
    """The share of the rows that lack a column's commonest value."""
    return float(1 - totals.max() / totals.sum())


def _strengths(density: Density) -> Floats:
    """The gain of each pair, as a share of the smaller of the two entropies."""
    shares = (totals[totals > 0] / totals.sum() for totals in density.totals)
    entropies = np.array([-(each * np.log(each)).sum() for each in shares])
    least = np.maximum(np.minimum.outer(entropies, entropies), 1e-3)
    strengths: Floats = np.minimum(dependence(density) / least, 1)
    return strengths


def _grid(
    strengths: Floats, names: tuple[str, ...], shown: list[int], altered: frozenset[int]
) -> Element:
    def cell(one: int, other: int) -> Element:
        strength, changed = strengths[one, other], bool({one, other} & altered)
        if one == other or strength < _WEAKEST:
            return tag("td.same" if one == other else "td")
        return tag(
            f"td.shade{min(int(np.sqrt(strength) * _SHADES), _SHADES - 1)}",
            f"{strength * 100:.0f}" if strength >= 0.01 else None,
            "†" * changed,
            title=f"{names[one]} and {names[other]}: {percent(strength)}{', altered' * changed}",
        )

    def label(column: int, scope: str) -> Element:
        return tag("th", tag("span", names[column]), scope=scope, title=names[column])

    grid = table(
        [tag("th"), *(label(column, "col") for column in shown)],
        ([label(one, "row"), *(cell(one, other) for other in shown)] for one in shown),
    )
    return tag("div.grid", grid)
