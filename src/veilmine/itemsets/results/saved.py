"""The columns of itemsets or rules, from the list of them in a saved document."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from veilmine.io.output.saved import Share
from veilmine.itemsets.results.facts import Itemset, Ratio
from veilmine.itemsets.results.tabular import Columns
from veilmine.itemsets.sets import sets_of

_SIDES = ("items", "antecedents", "consequents")
_CELLS: dict[str, Any] = {"significant": bool, "altered": bool, "class": str}
_CELLS |= dict.fromkeys(_SIDES, Itemset) | {"reversed_by": list[str]}
_FIGURES = {"support": Share, "confidence": Share, "lift": Ratio, "risk": Ratio}


def saved_columns(listed: Any, needed: tuple[str, ...]) -> tuple[list[str], Columns]:
    """The items in order, and the columns, in which itemsets are their numbers."""
    rows = msgspec.convert(listed, list[dict[str, Any]])
    cells: dict[str, list[Any]] = {}
    for name in dict.fromkeys([*(rows[0] if rows else ()), *needed]):
        figure: Any = _FIGURES.get(name.partition("_")[0], int | float)
        kind = _CELLS.get(name, figure | None)
        try:
            cells[name] = msgspec.convert([row[name] for row in rows], list[kind])  # type: ignore[valid-type]
        except msgspec.ValidationError as error:
            raise ValueError(f"a pattern's {name[:40]!r} is not valid: {error}") from None
    sides = cells.keys() & _SIDES
    if not sides <= set(needed) or {"class", "antecedents"} <= cells.keys():
        raise ValueError("a pattern is both an itemset and a rule")
    for figure in (name.rpartition("_")[0] for name in cells if name.endswith(("_low", "_high"))):
        if not {figure, f"{figure}_low", f"{figure}_high"} <= cells.keys():
            raise ValueError(f"it lacks a part of the interval of {figure[:40]!r}")
    if len(sides) == 2 and any({*own["antecedents"]} & {*own["consequents"]} for own in rows):
        raise ValueError("a rule has an item on both sides")
    names = sorted({item for side in sides for items in cells[side] for item in items})
    numbers = {item: number for number, item in enumerate(names)}

    def array(name: str, values: list[Any]) -> NDArray[Any]:
        if name in sides:
            return sets_of([{numbers[item] for item in items} for items in values])
        if name in ("class", "reversed_by"):
            return np.fromiter(values, object, len(values))
        kinds = set(map(type, values))
        return np.array(values, kinds.pop() if kinds in ({bool}, {int}) else float)

    return names, _with_infinities({name: array(name, values) for name, values in cells.items()})


def _with_infinities(columns: Columns) -> Columns:
    """The columns with the infinite figures, which JSON has as null, put back."""
    ratios = np.isnan(columns.get("risk_ratio", 0)) & (columns.get("risk_ratio_low", 0) > 0)
    certain = columns.get("confidence", 0) == 1
    infinite = {"conviction": certain, "risk_ratio": ratios, "risk_ratio_high": ratios}
    found = infinite.keys() & columns.keys()
    return columns | {name: np.where(infinite[name], np.inf, columns[name]) for name in found}
