"""Scoring one mining result against the exact one, and a table of such scores."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from veilmine.data.weights import WeightedRows
from veilmine.itemsets.results.patterns import Itemsets
from veilmine.itemsets.results.tabular import Columns, Tabular
from veilmine.itemsets.thresholds import LADDER

T = TypeVar("T")


class Score(NamedTuple):
    """One miner at one support. A rate is NaN where there is nothing to divide by."""

    method: str
    min_support: float
    itemsets: int
    exact_itemsets: int
    tpr: float
    fpr: float
    f1: float
    support_error: float
    seconds: float
    mining_seconds: float


class Evaluation(Tabular):
    """A `Score` for each method and support."""

    _shown = 60

    def __init__(
        self, rows: int, scores: Sequence[Score], weighted: WeightedRows | None = None
    ) -> None:
        self.rows, self._scores, self._weighted = rows, tuple(scores), weighted

    def __len__(self) -> int:
        return len(self._scores)

    def __iter__(self) -> Iterator[Score]:
        return iter(self._scores)

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        weighted = {"weighted": self._weighted.to_dict()} if self._weighted else {}
        return {"rows": self.rows, **weighted, "results": self._plain_rows()}

    def _columns(self, part: slice = slice(None)) -> Columns:
        return columns_of(self._scores[part], Score)

    def _heading(self) -> str:
        return (
            f"Each method against Apriori on {self.rows:,} rows"
            f"{f', weighted by {self._weighted.column}' if self._weighted else ''}. "
            "FPR is false itemsets over true ones, so it can exceed 1."
        )


def columns_of(records: Sequence[Any], kind: type) -> Columns:
    """The fields of named tuples of this `kind`."""
    return {
        name: np.array([getattr(each, name) for each in records], object if hint is str else hint)
        for name, hint in kind.__annotations__.items()
    }


def supports_from(lowest: float) -> list[float]:
    """The supports to score if none are given."""
    return [lowest, *(step for step in LADDER if step > lowest)][:3]


def timed(work: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def score_against(
    method: str, found: Itemsets, exact: Itemsets, seconds: float, mining_seconds: float
) -> Score:
    """Score one result; the support error is the mean over the itemsets that both hold."""
    ours, true = dict(iter(found)), dict(iter(exact))
    errors = [abs(support - true[items]) for items, support in ours.items() if items in true]
    hits = len(errors)
    return Score(
        method,
        exact.min_support,
        len(ours),
        len(true),
        tpr=hits / len(true) if true else math.nan,
        fpr=(len(ours) - hits) / len(true) if true else math.nan,
        f1=2 * hits / (len(ours) + len(true)) if ours or true else math.nan,
        support_error=math.fsum(errors) / hits if hits else math.nan,
        seconds=seconds,
        mining_seconds=mining_seconds,
    )
