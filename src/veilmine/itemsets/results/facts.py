"""`Facts`: what a list of itemsets or rules says of all its patterns, under its keys in JSON."""

from typing import Annotated

import msgspec

from veilmine.data.weights import WeightedRows
from veilmine.io.output.saved import Count
from veilmine.itemsets.request import EXACT_METHODS, Direction

Item = Annotated[str, msgspec.Meta(min_length=1)]
Itemset = Annotated[list[Item], msgspec.Meta(min_length=1, max_length=100)]
Ratio = Annotated[float, msgspec.Meta(ge=0, le=1e18)]


class Weighted(msgspec.Struct, frozen=True):
    """The `weighted` entry of a result's JSON: the column, the total and the effective rows."""

    column: str
    total: Annotated[float, msgspec.Meta(gt=0, le=1e150)]
    effective_rows: Annotated[float, msgspec.Meta(gt=0, le=1e18)]

    @classmethod
    def of(cls, rows: WeightedRows | None) -> "Weighted | None":
        return None if rows is None else cls(**rows.to_dict())

    def __str__(self) -> str:
        return str(WeightedRows(self.column, 0, self.total, self.total**2 / self.effective_rows))


class Facts(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The keys of a result's JSON that hold for all its patterns: rows, method and thresholds.

    Attributes:
        strata: For each column that rules are `adjusted_for`, the items that divide the rows.
        person: If people were the draws, the column that names the `people`.
        empty_outcomes: The rows that were left out because their `target` is unknown.
        method: A miner, or "confirm".
        given: Statements that all hold. A list among them is a choice of values of one column.
    """

    adjusted_for: list[str] = []
    strata: list[Annotated[list[Item], msgspec.Meta(min_length=1)]] = []
    direction: Direction | None = None
    all_significant: bool = False
    rows: Count
    weighted: Weighted | None = None
    person: str | None = None
    people: Count = 0
    target: str | None = None
    empty_outcomes: Count | None = None
    method: str
    min_support: Ratio
    given: list[Item | Itemset] = []

    @property
    def evidence(self) -> list[list[str]]:
        """`given` as choices: a row meets one statement of each."""
        return [[each] if isinstance(each, str) else each for each in self.given]

    @property
    def where(self) -> str:
        """The evidence as words to follow "rows"."""
        return f" with {', '.join(map(' or '.join, self.evidence))}" * bool(self.given)

    @property
    def counted(self) -> bool:
        """Whether the figures were counted in rows, and not estimated from a model."""
        return self.method in (*EXACT_METHODS, "confirm")

    @property
    def by_risk(self) -> bool:
        """Whether rules were judged by their risk ratio, and not by lift."""
        return bool(self.adjusted_for) or self.direction in ("lower", "both")
