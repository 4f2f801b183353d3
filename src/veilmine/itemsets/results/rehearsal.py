"""`Rehearsal`: how a private release compares with exact counts of the rows behind it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from veilmine._runtime.arrays import Flags, Floats
from veilmine.data.domain import Domain
from veilmine.data.rows import Rows
from veilmine.itemsets.indexes.row_index import RowIndex, Test
from veilmine.itemsets.results.patterns import Itemsets, Rules
from veilmine.itemsets.results.scores import Evaluation, Score

TOP_RULES = 20
NOT_PRIVATE = "This output is not private: it holds exact figures of the rows. Do not pass it on."

_READ = ("min_support", "itemsets", "exact_itemsets", "f1")


class Trust(NamedTuple):
    """How far a release's intervals and top rules held. With no intervals, a coverage is NaN."""

    coverage: float
    top_rules: int
    true_rules: int
    significant_rules: int
    false_significant: int
    lift_coverage: float


class Rehearsal(Evaluation):
    """A `Score` and a `Trust` of one release, for each support."""

    def __init__(
        self, rows: int, scores: Sequence[Score], trust: Sequence[Trust], budget: str
    ) -> None:
        super().__init__(rows, scores)
        self._trust, self._budget = tuple(trust), budget

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        return {"private": False, "note": NOT_PRIVATE, **super().to_dict()}

    def _columns(self, part: slice = slice(None)) -> dict[str, NDArray[Any]]:
        return super()._columns(part) | {
            name: np.array([getattr(each, name) for each in self._trust[part]], kind)
            for name, kind in Trust.__annotations__.items()
        }

    def _readable(self, part: slice = slice(None)) -> pa.Table:
        columns = self._columns(part)
        return self._table({name: columns[name] for name in (*_READ, *Trust._fields)})

    def _heading(self) -> str:
        return (
            f"A rehearsal of one release at {self._budget}, against exact counts of {self.rows:,} "
            f"rows.\n{NOT_PRIVATE}\nCoverage is the share of 95% intervals that hold the exact "
            f"figure. Of the top {TOP_RULES} rules by lift, a true one has an exact lift above 1."
        )


def trust_in(itemsets: Itemsets, rules: Rules, domain: Domain, rows: Rows) -> Trust:
    """Check a release's results, mined with intervals, against rows in the release's domain."""
    supports = _exact_supports(itemsets, domain, rows, "items")
    sides = ("antecedents", "consequents")
    whole, left, right = (
        _exact_supports(rules, domain, rows, *own) for own in (sides, sides[:1], sides[1:])
    )
    lifts = whole / np.maximum(left * right, 1e-300)
    stated = rules._columns()
    significant: Flags = stated["significant"]
    return Trust(
        coverage=_coverage(itemsets._columns(), "support", supports),
        top_rules=len(rules),
        true_rules=int((lifts > 1).sum()),
        significant_rules=int(significant.sum()),
        false_significant=int((significant & (lifts <= 1)).sum()),
        lift_coverage=_coverage(stated, "lift", lifts),
    )


def _exact_supports(result: Itemsets | Rules, domain: Domain, rows: Rows, *sides: str) -> Floats:
    """The share of the rows that hold all these sides of each pattern."""
    spans = (domain.items[name] for name in result._item_names)
    index = RowIndex.of(rows, [Test.of(domain, (at, code, code)) for at, code in spans])
    sets, strata = (
        np.hstack([result._values[side] for side in sides]),
        np.zeros(len(rows), np.int32),
    )
    return index.split(sets, rows.weights, strata, 1)[:, 0] / max(int(rows.weights.sum()), 1)


def _coverage(stated: dict[str, NDArray[Any]], name: str, exact: Floats) -> float:
    inside = (stated[f"{name}_low"] <= exact) & (exact <= stated[f"{name}_high"])
    inside = inside[~np.isnan(stated[f"{name}_low"])]
    return float(inside.mean()) if len(inside) else math.nan
