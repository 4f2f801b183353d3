"""Row weights, as surveys have them: their sums, Kish's effective rows, and their fixed point."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine.io.arrow import arrow_numbers

_TOTAL_BITS = 44


@dataclass(frozen=True, eq=False)
class WeightedBatch:
    """Rows or baskets, and the positive weight that each has in `column`."""

    rows: pa.RecordBatch | pa.ListArray
    column: str
    weights: Floats

    def __len__(self) -> int:
        return len(self.weights)

    def slice(self, start: int, size: int) -> "WeightedBatch":
        rows, weights = self.rows.slice(start, size), self.weights[start : start + size]
        return WeightedBatch(rows, self.column, weights)

    def as_table(self) -> pa.RecordBatch:
        """The batch with its weights as a column again."""
        rows = self.rows
        if not isinstance(rows, pa.RecordBatch):
            rows = pa.RecordBatch.from_arrays([rows], names=[f"items by {self.column}"])
        return rows.append_column(self.column, arrow_numbers(self.weights))


@dataclass(frozen=True)
class WeightedRows:
    """Rows that are weighted by a column: their number, their total and their effective number."""

    column: str
    rows: float
    total: float
    squares: float
    """The sum of the squared weights."""

    @property
    def effective(self) -> float:
        """Kish's number: so many equal rows would give a share the same sampling error."""
        return self.total * (self.total / self.squares) if self.squares else 0.0

    def __add__(self, other: "WeightedRows") -> "WeightedRows":
        sums = self.rows + other.rows, self.total + other.total, self.squares + other.squares
        return WeightedRows(self.column, *sums)

    def part(self, share: float) -> "WeightedRows":
        """A share of the rows, with weights like those of the whole."""
        return WeightedRows(
            self.column, self.rows * share, self.total * share, self.squares * share
        )

    def to_dict(self) -> dict[str, Any]:
        """What JSON says under `weighted`."""
        return {"column": self.column, "total": self.total, "effective_rows": self.effective}

    def __str__(self) -> str:
        return (
            f"Weighted by {self.column}: the weights sum to {self.total:,.10g}, and the rows are "
            f"worth {self.effective:,.0f} of equal weight."
        )


@dataclass(frozen=True, eq=False)
class RowWeights:
    """The sums of `WeightedRows` for each distinct row, as `sums[rows|total|squares, row]`."""

    column: str
    sums: Floats

    @classmethod
    def of(cls, column: str, weights: Floats) -> "RowWeights":
        return cls(column, np.array([np.ones(len(weights)), weights, weights**2]))

    @property
    def whole(self) -> WeightedRows:
        return WeightedRows(self.column, *self.sums.sum(axis=1).tolist())

    def grouped(self, groups: Ints) -> "RowWeights":
        """The sums by each row's group number."""
        return replace(self, sums=np.array([np.bincount(groups, each) for each in self.sums]))

    def where(self, kept: Flags) -> "RowWeights":
        return replace(self, sums=self.sums[:, kept])

    def scaled(self, shares: Floats) -> "RowWeights":
        """A share of each row, as age or sampling leaves it."""
        return replace(self, sums=self.sums * shares)

    def fixed_point(self) -> Ints:
        """Positive integers in the proportions of the weights, for kernels to count.

        The scale is a power of two, so whole-number weights stay exact.
        """
        totals = self.sums[1]
        scaled = np.ldexp(totals, _TOTAL_BITS - math.frexp(totals.sum())[1])
        counts: Ints = np.maximum(np.rint(scaled), 1).astype(np.int64)
        return counts
