"""Running Moment over coded rows, and reading its tree in the numbering of a mining run."""

from dataclasses import dataclass

import numpy as np

from veilmine._runtime import progress
from veilmine._runtime.arrays import Ints, starts_of
from veilmine.data.rows import DenseRows, Rows, SparseRows
from veilmine.itemsets.items import Items
from veilmine.itemsets.miners.moment import Moment
from veilmine.itemsets.sets import Counted, Sets, pad_itemsets, renumber_items, tidy

_ROWS_A_PUSH = 1 << 12


@dataclass(frozen=True, eq=False)
class Window:
    """The tree after the last row; `numbers[item]` is the tree's number for each of `items`."""

    tree: Moment
    numbers: Ints

    @classmethod
    def after(cls, stream: Rows, items: Items, size: int, min_count: int) -> "Window":
        # An item that the whole stream holds too seldom is frequent in no window.
        totals, starts = stream.totals(), starts_of(stream.sizes)
        totals[starts[:-1]] = 0
        kept = np.flatnonzero(totals >= min_count)
        item_of = np.full(len(totals), -1, np.int32)
        item_of[kept[np.argsort(totals[kept], kind="stable")]] = np.arange(len(kept))
        tree = Moment(len(kept), size, min_count)
        with progress.task("Sliding the window", len(stream)) as advance:
            for start in range(0, len(stream), _ROWS_A_PUSH):
                rows = row_range(stream, start, start + _ROWS_A_PUSH)
                if isinstance(rows, DenseRows):
                    tree.push(tidy(item_of[rows.dense(0, len(rows)) + starts[:-1]]))
                else:
                    tree.push(tidy(pad_itemsets(item_of[2 * rows.items + 1], np.diff(rows.starts))))
                advance(len(rows))
        return cls(tree, item_of[starts[items.columns] + items.lows].astype(np.int64))

    def count(self, sets: Sets) -> Ints:
        return self.tree.count(renumber_items(sets, self.numbers))

    def closed(self, *, maximal: bool) -> Counted:
        sets, counts = self.tree.closed(maximal=maximal)
        items = np.zeros(self.numbers.max(initial=0) + 1, np.int64)
        items[self.numbers] = np.arange(len(self.numbers))
        return tidy(renumber_items(sets, items)), counts


def row_range(rows: Rows, start: int, stop: int) -> Rows:
    """A run of consecutive rows."""
    if isinstance(rows, DenseRows):
        return DenseRows(rows.codes[:, start:stop], rows.sizes, rows.weights[start:stop])
    starts = rows.starts[start : stop + 1]
    items = rows.items[starts[0] : starts[-1]]
    return SparseRows(starts - starts[0], items, rows.width, rows.weights[start:stop])
