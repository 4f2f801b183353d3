"""The intervals and p-values of itemsets and rules, from their counts and their source's error."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine.data.domain import Domain
from veilmine.density.uncertainty.accuracy import Accuracy, Conditions
from veilmine.density.uncertainty.intervals import Figures
from veilmine.itemsets.items import Items
from veilmine.itemsets.sets import PAD, Sets

_GROUPS_AT_ONCE = 1 << 17


@dataclass(frozen=True, eq=False)
class PatternFigures:
    """Itemsets with their counts, of which `total` is all the rows.

    A row of `groups` points to some of them, in the order that `Figures` expects. `ALL_ROWS`
    stands for the empty itemset.
    """

    accuracy: Accuracy
    domain: Domain
    items: Items
    sets: Sets
    counts: Ints
    total: int

    def bounds(self, groups: Ints, measures: tuple[str, ...]) -> dict[str, NDArray[Any]]:
        """`support_low`, `support_high` and the like; NaN where there is no interval."""
        parts = [[getattr(each, name)() for name in measures] for each in self._figures(groups)]
        return {
            f"{name}_{end}": np.concatenate([getattr(part[at], end) for part in parts])
            for at, name in enumerate(measures)
            for end in ("low", "high")
        }

    def p_values(self, groups: Ints) -> Floats:
        """For a lift above 1 among the rows of the base; NaN where there is no interval."""
        return np.concatenate([each.p_values() for each in self._figures(groups)])

    def sampling_p_values(self, groups: Ints) -> Floats:
        """`p_values` as if the counts were exact."""
        parts = [replace(each, covariance=None).p_values() for each in self._figures(groups)]
        return np.concatenate(parts)

    def altered(self, entries: Ints) -> Flags:
        """Which of these itemsets have a support that t-closeness altered."""
        return self.accuracy.altered(self._conditions, self.sets[entries, None])

    @cached_property
    def _conditions(self) -> Conditions:
        codes = [np.arange(column.size) for column in self.domain.columns]
        return [
            (at, ((low <= codes[at]) & (codes[at] <= high)).astype(np.float64))
            for at, low, high in self.items.numbers
        ]

    def _figures(self, groups: Ints) -> Iterator[Figures]:
        sets = np.vstack([self.sets, np.full((1, self.sets.shape[1]), PAD)], dtype=np.int32)
        shares = np.append(self.counts / self.total, 1.0)
        for start in range(0, max(len(groups), 1), _GROUPS_AT_ONCE):
            part = groups[start : start + _GROUPS_AT_ONCE]
            yield self.accuracy.figures(self._conditions, sets[part], shares[part])


ALL_ROWS = -1


def among_all_rows(entries: Ints) -> Ints:
    """Groups of these itemsets or rules whose base is all the rows."""
    return np.column_stack([entries, np.full(len(entries), ALL_ROWS)])
