"""Weighted rows of codes: dense for tables, sparse for baskets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from veilmine._runtime.arrays import Codes, Flags, Indexes, Ints, starts_of
from veilmine.data.collapse import collapse
from veilmine.data.domain import PRESENT


@dataclass(frozen=True, eq=False)
class DenseRows:
    """Weighted rows of a table, as `codes[column, row]`, each below its column's size."""

    codes: Codes
    sizes: tuple[int, ...]
    weights: Ints

    def __len__(self) -> int:
        return len(self.weights)

    def totals(self) -> Ints:
        """The weight of every code, column after column."""
        counts = [
            np.bincount(codes, self.weights, size)
            for codes, size in zip(self.codes, self.sizes, strict=True)
        ]
        return np.concatenate(counts).astype(np.int64)

    def cells(self, columns: Sequence[int]) -> Ints:
        """Each row's place in the flattened table of these columns' codes."""
        cells = np.zeros(len(self), np.int64)
        for column in columns:
            cells *= self.sizes[column]
            cells += self.codes[column]
        return cells

    def project(self, columns: Sequence[int]) -> "DenseRows":
        """These columns alone, with equal rows collapsed."""
        sizes = tuple(self.sizes[column] for column in columns)
        first, weights = collapse([self.codes[column] for column in columns], sizes, self.weights)
        codes = np.empty((len(columns), len(first)), np.uint16)
        for taken, column in zip(codes, columns, strict=True):
            self.codes[column].take(first, out=taken, mode="clip")
        return DenseRows(codes, sizes, weights)

    def reweighted(self, weights: Ints) -> "DenseRows":
        """The same rows under other weights, less those that now weigh nothing."""
        kept = weights > 0
        return DenseRows(self.codes.compress(kept, axis=1), self.sizes, weights[kept])

    def dense(self, start: int, stop: int) -> Codes:
        """A run of rows as `codes[row, column]`."""
        return np.ascontiguousarray(self.codes[:, start:stop].T)


@dataclass(frozen=True, eq=False)
class SparseRows:
    """Weighted baskets in CSR form: `row` holds `items[starts[row]:starts[row + 1]]`, each once."""

    starts: Ints
    items: Indexes
    width: int
    weights: Ints

    @classmethod
    def of_pairs(cls, rows: Ints, items: Ints | Indexes, width: int, weights: Ints) -> "SparseRows":
        """Baskets from one (row, item) pair for every item present, in any order."""
        starts = starts_of(np.bincount(rows, minlength=len(weights)))
        return cls(starts, items[np.argsort(rows, kind="stable")].astype(np.int32), width, weights)

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def sizes(self) -> tuple[int, ...]:
        return (2,) * self.width

    @cached_property
    def owners(self) -> Ints:
        """The row of each entry of `items`."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    @cached_property
    def holders(self) -> list[Ints]:
        """For each item, the rows that hold it."""
        ends = np.cumsum(np.bincount(self.items, minlength=self.width))
        return np.split(self.owners[np.argsort(self.items, kind="stable")], ends[:-1])

    def totals(self) -> Ints:
        """The weight of every code: absent, then present, item after item."""
        weights = None if (self.weights == 1).all() else self.weights.repeat(np.diff(self.starts))
        present = np.bincount(self.items, weights, self.width).astype(np.int64)
        return np.column_stack([self.weights.sum() - present, present]).ravel()

    def project(self, columns: Sequence[int]) -> DenseRows:
        """A few items alone, with equal rows collapsed."""
        marks = np.zeros((-(-len(columns) // 30), len(self)), np.int32)
        for at, column in enumerate(columns):
            marks[at // 30][self.holders[column]] |= 1 << at % 30
        first, weights = collapse(list(marks), [1 << 30] * len(marks), self.weights)
        marks = marks[:, first]
        codes = np.empty((len(columns), len(first)), np.uint16)
        for at in range(len(columns)):
            codes[at] = (marks[at // 30] >> at % 30) & 1
        return DenseRows(codes, (2,) * len(columns), weights)

    def renumbered(self, numbers: Ints, width: int) -> "SparseRows":
        """The baskets with item `i` as `numbers[i]`, or dropped where that is negative."""
        items = numbers.astype(np.int32).take(self.items)
        if (kept := items >= 0).all():
            return SparseRows(self.starts, items, width, self.weights)
        return SparseRows(starts_of(kept)[self.starts], items[kept], width, self.weights)

    def reweighted(self, weights: Ints) -> "SparseRows":
        """The same rows under other weights, less those that now weigh nothing."""
        kept: Flags = weights > 0
        starts = starts_of(np.diff(self.starts)[kept])
        return SparseRows(starts, self.items[kept[self.owners]], self.width, weights[kept])

    def dense(self, start: int, stop: int) -> Codes:
        """A run of rows as `codes[row, column]`."""
        stop = min(stop, len(self))
        entries = slice(self.starts[start], self.starts[stop])
        codes = np.zeros((stop - start, self.width), np.uint16)
        codes[self.owners[entries] - start, self.items[entries]] = PRESENT
        return codes


Rows = DenseRows | SparseRows


class People(NamedTuple):
    """The column that says whose row it is, and a number for the person of each row."""

    column: str
    numbers: Indexes


def stacked(parts: Sequence[Rows]) -> Rows:
    """The rows of several parts over the same columns, one after another."""
    if len(parts) == 1:
        return parts[0]
    weights = np.concatenate([part.weights for part in parts])
    if dense := [part for part in parts if isinstance(part, DenseRows)]:
        return DenseRows(np.hstack([part.codes for part in dense]), dense[0].sizes, weights)
    sparse = [part for part in parts if isinstance(part, SparseRows)]
    starts = starts_of(np.concatenate([np.diff(part.starts) for part in sparse]))
    items = np.concatenate([part.items for part in sparse])
    return SparseRows(starts, items, sparse[0].width, weights)
