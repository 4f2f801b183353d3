"""What a page of itemsets and rules shows, whether it was mined for the page or saved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from veilmine._runtime.arrays import Flags
from veilmine.itemsets.request import DEFAULT_TOLERANCE
from veilmine.itemsets.results.facts import Facts
from veilmine.itemsets.results.patterns import Patterns
from veilmine.itemsets.results.tabular import Columns, rows_of
from veilmine.itemsets.rules.generation import find_improving_rules
from veilmine.itemsets.sets import sets_of
from veilmine.itemsets.statistics.estimates import MEASURES as MEASURES
from veilmine.report.markup import listed

MOST_ROWS = 100_000
SERIES = (
    "This looks like a time series, and a report on rows ignores their order. For its typical and "
    "unusual days, run “veilmine shapes DATA --window 1d -o days.html”."
)


@dataclass(frozen=True, eq=False)
class PageTable:
    """One table, by columns that are named as in the result's JSON.

    Attributes:
        sides: The columns of items.
        figures: The numbers, which are NaN where unknown, and the flags.
        scope: A sentence on which patterns were asked for.
        cut: Sentences on those of them that the table lacks.
    """

    sides: Mapping[str, Sequence[tuple[str, ...]]]
    figures: Columns
    facts: Facts
    scope: str = ""
    cut: str = ""

    @classmethod
    def of(cls, result: Patterns[Any], most: int | None = None) -> "PageTable":
        """The first rows of a result, with any intervals."""
        columns = result._shown_columns(slice(most))
        sides = {
            key: [*map(tuple, result._names(own))] for key, own in columns.items() if own.ndim == 2
        }
        if "class" in columns:
            sides["class"] = [(each,) for each in columns["class"]]
        shown = (*MEASURES, "risk_ratio", "significant", "altered")
        figures = {key: own for key, own in columns.items() if _figure_of(key) in shown}
        if result.kind == "rules":
            figures["reversed_by"] = columns.get("reversed_by", np.full(len(columns["lift"]), None))
        return cls(sides, figures, result._facts)

    @property
    def reversers(self) -> NDArray[Any]:
        """For each rule, the columns that turn it around once they are adjusted for, if known."""
        return self.figures["reversed_by"]

    @property
    def alike(self) -> str:
        """The words that follow an adjusted ratio."""
        adjusted = self.facts.adjusted_for
        return f", among rows alike in {listed(adjusted)}" * bool(adjusted)

    def __len__(self) -> int:
        return len(self.figures["support"])

    def flags(self, name: str) -> Flags:
        """A column of flags, all false if the table lacks it."""
        return self.figures.get(name, np.zeros(len(self), np.bool_))

    def patterns(self) -> list[tuple[tuple[str, ...], ...]]:
        """Each row's sides."""
        return list(zip(*self.sides.values(), strict=True))

    def take(self, rows: Sequence[int]) -> "PageTable":
        sides = {name: [column[row] for row in rows] for name, column in self.sides.items()}
        return replace(self, sides=sides, figures=rows_of(self.figures, np.array(rows, np.int64)))

    def joined(self, other: "PageTable") -> "PageTable":
        """These rows and then those of a table with the same columns."""
        sides = {name: [*column, *other.sides[name]] for name, column in self.sides.items()}
        figures = {key: np.append(own, other.figures[key]) for key, own in self.figures.items()}
        return replace(self, sides=sides, figures=figures)

    def improving(self) -> Flags:
        """Which rules are more confident than every simpler one that is listed."""
        items: dict[str, int] = {}
        ends: dict[tuple[str, ...], int] = {}
        lefts, rights = self.sides["antecedents"], self.sides["consequents"]
        sets = sets_of([[items.setdefault(item, len(items)) for item in side] for side in lefts])
        consequents = np.array([ends.setdefault(side, len(ends)) for side in rights], np.int64)
        confidence = np.nan_to_num(self.figures["confidence"])
        return find_improving_rules(sets, consequents, confidence, DEFAULT_TOLERANCE)


@dataclass(frozen=True, eq=False, kw_only=True)
class Contents:
    """The tables of a page.

    Attributes:
        result: That of one table, which tells where all the figures come from.
        findings: The rules that the page leads with.
        saved: Whether the patterns are those of a result, and not mined for the page.
    """

    result: Patterns[Any]
    baskets: bool
    rules: PageTable | None = None
    itemsets: PageTable | None = None
    findings: PageTable | None = None
    dependence: Element | None = None
    saved: bool = False
    is_series: bool = False


def _figure_of(column: str) -> str:
    return column.removesuffix("_low").removesuffix("_high")


def threshold(share: float) -> str:
    """A threshold as a percentage, with no more digits than it needs."""
    return f"{share * 100:.3g}%"
