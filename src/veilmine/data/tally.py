"""Rows as they arrive, before their columns are known: raw values, with equal rows collapsed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Floats, Indexes, Ints, starts_of
from veilmine.data.collapse import collapse, group_numbers
from veilmine.data.rows import SparseRows, stacked
from veilmine.data.weights import RowWeights
from veilmine.io.arrow import numbers_of
from veilmine.io.cells import as_dictionary, chosen
from veilmine.io.readers.objects import texts_of


@dataclass(frozen=True, eq=False)
class TableTally:
    """Dictionary-coded rows: `places[column][row]` points into `values`; -1 is an empty cell.

    `weights` count the equal rows, until `in_fixed_point` puts any `row_weights` in their place.
    """

    names: tuple[str, ...]
    values: tuple[pa.Array, ...]
    places: tuple[Indexes, ...]
    weights: Ints
    row_weights: RowWeights | None = None

    @classmethod
    def of(cls, batch: pa.RecordBatch, weights: Ints) -> "TableTally":
        """The rows of a batch, in order and not yet collapsed."""
        values, places = zip(*map(_factorise_column, batch.columns), strict=True)
        return cls(tuple(batch.schema.names), values, places, weights)

    @classmethod
    def joined(cls, parts: Sequence["TableTally"]) -> "TableTally":
        values, places = [], []
        for column in range(len(parts[0].names)):
            distinct, moves = _unify_values([part.values[column] for part in parts])
            moved = list(map(_move_places, (part.places[column] for part in parts), moves))
            values.append(distinct)
            places.append(np.concatenate(moved))
        weights = np.concatenate([part.weights for part in parts])
        return cls(parts[0].names, tuple(values), tuple(places), weights, _row_weights_of(parts))

    def collapsed(self) -> "TableTally":
        sizes = [len(values) + 1 for values in self.values]
        first, weights = collapse(self.places, sizes, self.weights)
        if len(first) == len(self.weights):
            return self
        kept = first.astype(np.intp)  # `take` would convert them for each column.
        places = tuple(places.take(kept, mode="clip") for places in self.places)
        own = self.row_weights and self.row_weights.grouped(group_numbers(self.places, sizes))
        return TableTally(self.names, self.values, places, weights, own)

    def pruned(self) -> "TableTally":
        """Without the rows that weigh nothing, and the values that only they hold."""
        kept = self.weights > 0
        values, places = [], []
        for known, own in zip(self.values, self.places, strict=True):
            used = np.bincount(own[kept] + 1, minlength=len(known) + 1)[1:] > 0
            values.append(chosen(known, used))
            places.append(np.append(np.cumsum(used) - 1, -1).astype(np.int32)[own[kept]])
        left = self.row_weights and self.row_weights.where(kept)
        return TableTally(self.names, tuple(values), tuple(places), self.weights[kept], left)

    def only(self, names: tuple[str, ...]) -> "TableTally":
        kept = [self.names.index(name) for name in names]
        values, places = (tuple(each[at] for at in kept) for each in (self.values, self.places))
        return TableTally(names, values, places, self.weights, self.row_weights)

    def unweighted(self) -> "TableTally":
        """The tally that counts rows, whatever their weight or age. Aged rows are not collapsed."""
        if self.row_weights is None:
            return replace(self, weights=np.ones_like(self.weights))
        return replace(self, weights=np.ceil(self.row_weights.sums[0]).clip(1).astype(np.int64))

    @property
    def cells(self) -> int:
        return len(self.weights) * len(self.names)

    def totals(self, column: int) -> Floats:
        """The weight of each of a column's values."""
        size = len(self.values[column]) + 1
        return np.bincount(self.places[column] + 1, self.weights, size)[1:].astype(np.float64)


@dataclass(frozen=True, eq=False)
class BasketTally:
    """Baskets whose items point into `values`."""

    values: pa.Array
    rows: SparseRows
    row_weights: RowWeights | None = None

    @classmethod
    def of(cls, baskets: pa.ListArray, weights: Ints) -> "BasketTally":
        values, items = _factorise_column(baskets.flatten())
        starts = starts_of(np.diff(numbers_of(baskets.offsets)))
        return cls(values, SparseRows(starts, items, len(values), weights))

    @classmethod
    def joined(cls, parts: Sequence["BasketTally"]) -> "BasketTally":
        values, moves = _unify_values([part.values for part in parts])
        rows = stacked(
            [
                SparseRows(part.rows.starts, move[part.rows.items], len(values), part.weights)
                for part, move in zip(parts, moves, strict=True)
            ]
        )
        assert isinstance(rows, SparseRows)
        return cls(values, rows, _row_weights_of(parts))

    def collapsed(self) -> "BasketTally":
        """The tally itself: whole baskets seldom repeat, so they collapse later."""
        return self

    def pruned(self) -> "BasketTally":
        """Without the baskets that weigh nothing."""
        left = self.row_weights and self.row_weights.where(self.weights > 0)
        return BasketTally(self.values, self.rows.reweighted(self.weights), left)

    @property
    def weights(self) -> Ints:
        return self.rows.weights

    @property
    def cells(self) -> int:
        return len(self.rows.items)

    def totals(self) -> dict[str, float]:
        """The weight of the baskets that hold each item."""
        present = self.rows.totals()[1::2].astype(np.float64)
        return dict(zip(self.values.to_pylist(), present.tolist(), strict=True))


Tally = TableTally | BasketTally


def tally_of(batch: pa.RecordBatch | pa.ListArray) -> Tally:
    """The rows of a batch of a table or of baskets, in order."""
    kind = TableTally if isinstance(batch, pa.RecordBatch) else BasketTally
    return kind.of(batch, np.ones(len(batch), np.int64))


def joined(parts: Sequence[Tally]) -> Tally:
    """The rows of several tallies of one kind, in order, over one set of distinct values."""
    if tables := [part for part in parts if isinstance(part, TableTally)]:
        return TableTally.joined(tables)
    return BasketTally.joined([part for part in parts if isinstance(part, BasketTally)])


def reweighted(tally: Tally, weights: Ints) -> Tally:
    if isinstance(tally, TableTally):
        return replace(tally, weights=weights)
    return replace(tally, rows=replace(tally.rows, weights=weights))


def in_fixed_point(tally: Tally) -> Tally:
    """The tally with any row weights as its `weights`, in the smallest integers that will do."""
    if tally.row_weights is None:
        return tally
    counts = tally.row_weights.fixed_point()
    return reweighted(tally, counts // np.gcd.reduce(counts))


def _row_weights_of(parts: Sequence[Tally]) -> RowWeights | None:
    own = [part.row_weights for part in parts if part.row_weights is not None]
    return RowWeights(own[0].column, np.hstack([each.sums for each in own])) if own else None


def _factorise_column(cells: pa.Array) -> tuple[pa.Array, Indexes]:
    if pa.types.is_null(cells.type):
        cells = cells.cast(pa.string())
    cells = as_dictionary(cells)
    return cells.dictionary, numbers_of(cells.indices.cast(pa.int32()), null=-1)


def _move_places(places: Indexes, move: Indexes) -> Indexes:
    """The places after a `move`. The first tally, often the largest, mostly keeps its own."""
    stays = np.array_equal(move[:-1], np.arange(len(move) - 1))
    return places if stays else move.take(places, mode="wrap")


def _unify_values(arrays: list[pa.Array]) -> tuple[pa.Array, list[Indexes]]:
    """The distinct values of all arrays, and where each array's went; -1 stays -1."""
    if len({array.type for array in arrays}) > 1:
        arrays = [texts_of(array) for array in arrays]
    values, places = _factorise_column(pa.concat_arrays(arrays))
    ends = np.cumsum([len(array) for array in arrays])
    return values, [np.append(move, np.int32(-1)) for move in np.split(places, ends[:-1])]
