"""Running Moment over coded rows, and reading its tree in the numbering of a mining run."""

from dataclasses import dataclass, replace

import numpy as np

from veilmine._runtime import progress
from veilmine._runtime.arrays import Ints, starts_of
from veilmine.data.rows import Rows
from veilmine.itemsets.indexes.occurrences import SparseIndex
from veilmine.itemsets.items import Items
from veilmine.itemsets.miners.moment import Moment
from veilmine.itemsets.sets import (
    Counted,
    Sets,
    add_items,
    inverse,
    pad_itemsets,
    renumber_items,
    tidy,
)

_ROWS_A_PUSH = 1 << 12


@dataclass(frozen=True, eq=False)
class Window:
    """The tree after the last row; `numbers[item]` is the tree's number for each of `items`."""

    tree: Moment
    numbers: Ints
    anchor: tuple[int, ...] = ()
    """Only the rows that hold these items count."""

    @classmethod
    def after(cls, stream: Rows, items: Items, size: int, min_count: int) -> "Window":
        # An item that the whole stream holds too seldom is frequent in no window.
        totals, starts = stream.totals(), starts_of(stream.sizes)
        totals[starts[:-1]] = 0
        kept = np.flatnonzero(totals >= min_count)
        kept = kept[np.argsort(totals[kept], kind="stable")]
        tree, rows = Moment(len(kept), size, min_count), SparseIndex.of(stream, kept).rows
        with progress.task("Sliding the window", len(rows)) as advance:
            for start in range(0, len(rows), _ROWS_A_PUSH):
                ends = rows.starts[start : start + _ROWS_A_PUSH + 1]
                tree.push(tidy(pad_itemsets(rows.items[ends[0] : ends[-1]], np.diff(ends))))
                advance(len(ends) - 1)
        return cls(tree, inverse(kept, len(totals))[starts[items.columns] + items.lows])

    def where(self, items: list[int]) -> "Window":
        return replace(self, anchor=tuple(items))

    def count(self, sets: Sets) -> Ints:
        return self.tree.count(renumber_items(add_items(sets, self.anchor), self.numbers))

    def closed(self, *, maximal: bool) -> Counted:
        """Those that hold the anchor."""
        sets, counts = self.tree.closed(maximal=maximal)
        sets = tidy(renumber_items(sets, inverse(self.numbers, self.numbers.max(initial=0) + 1)))
        held = np.isin(sets, self.anchor).sum(axis=1) == len(self.anchor)
        return sets[held], counts[held]
