"""Patterns as a person reads them: a few figures, each with its interval in its cell."""

from collections.abc import Sequence

import numpy as np

from veilmine.guarantee.privacy import Privacy
from veilmine.itemsets.items import names_in
from veilmine.itemsets.results.tabular import Columns

_SHOWN = ("support", "count", "chi_square", "class", "confidence", "lift", "risk_ratio")
_DECIMALS = {"support": 4, "confidence": 3, "lift": 2, "risk_ratio": 2}


def counted(number: int, noun: str) -> str:
    """A number with its noun, such as "1 row" and "1,000 rows"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def counted_rows(number: int, privacy: Privacy | None, noun: str = "row") -> str:
    """So many rows, or people if each of those counts as one."""
    return f"{number:,} people" if privacy and privacy.counts_people else counted(number, noun)


def readable_columns(columns: Columns, names: Sequence[str]) -> Columns:
    """The figures, then the marks, and last the patterns, whose items have these `names`."""
    shown: Columns = {}
    for name in filter(columns.__contains__, _SHOWN):
        if (key := f"earlier {name}") in columns:
            shown[key] = np.array([f"{own:.{_DECIMALS[name]}f}" for own in columns[key]], object)
        shown[name] = columns[name]
        if name in _DECIMALS and f"{name}_low" in columns:
            ends = (columns[name + end].tolist() for end in ("", "_low", "_high"))
            cells = [_cell(_DECIMALS[name], *row) for row in zip(*ends, strict=True)]
            shown[name] = np.array(cells, object)
    for name, (yes, no) in {"significant": ("yes", "no"), "altered": ("altered", "")}.items():
        if name in columns:
            marks = np.where(columns[name], yes, no)
            shown[name] = np.where(columns.get("altered", False), "altered", marks).astype(object)
            break
    if "items" in columns:
        return {**shown, "items": columns["items"]}
    left, right = (names_in(columns[side], names) for side in ("antecedents", "consequents"))
    rules = [f"{', '.join(a)} -> {', '.join(b)}" for a, b in zip(left, right, strict=True)]
    for at, against in enumerate(columns.get("reversed_by", ())):
        rules[at] += f"  (reversed by {', '.join(against)})" * bool(against)
    return {**shown, "rule": np.array(rules, object)}


def _cell(decimals: int, value: float, low: float, high: float) -> str:
    """The bounds are rounded outwards, so that an interval never looks narrower than it is."""
    while 0 < value < 10 ** (1 - decimals):
        decimals += 1
    if np.isnan(low):
        return "unknown" if np.isnan(value) else f"{value:.{decimals}f}"
    scale = 10**decimals
    low, high = np.floor(low * scale) / scale, np.ceil(high * scale) / scale
    return f"{value:.{decimals}f} [{low:.{decimals}f}, {high:.{decimals}f}]"
