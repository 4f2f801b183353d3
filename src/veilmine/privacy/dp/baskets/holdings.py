"""Which of some listed patterns each basket holds, and each person."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from veilmine._runtime.arrays import Floats, Ints
from veilmine.data.rows import SparseRows
from veilmine.itemsets.prefixes.projection import Projection
from veilmine.itemsets.sets import Sets, batches

_ENTRIES_AT_ONCE = 1 << 17


@dataclass(frozen=True, eq=False)
class OwnedBaskets(SparseRows):
    """Baskets in the order of their `persons`, none of whom weighs more than `most` in all."""

    persons: Ints
    most: int


class UnitVectors(NamedTuple):
    """For some units, the weight with which they hold each pattern, as sparse vectors."""

    units: Ints
    patterns: Ints
    amounts: Ints
    squares: Floats
    """Each unit's squared length, over that of its `weight`. For a basket: how many it holds."""
    weights: Ints


@dataclass(frozen=True, eq=False)
class WeightedLog:
    """Baskets or people's events, each with a weight. `persons` and `most` are `OwnedBaskets`'."""

    root: Projection
    weights: Ints
    persons: Ints | None = None
    most: int = 1

    @classmethod
    def of_baskets(cls, rows: SparseRows) -> "WeightedLog":
        owned = (rows.persons, rows.most) if isinstance(rows, OwnedBaskets) else (None, 1)
        return cls(Projection.of_baskets(rows), rows.weights, *owned)

    def vectors(self, sets: Sets) -> Iterator[UnitVectors]:
        """The vectors of all units, some at a time. A person's is the sum of their baskets'."""
        firsts = [run.start for run in batches(np.diff(self.root.log.starts) + 1, _ENTRIES_AT_ONCE)]
        if self.persons is not None:  # A run never divides a person.
            firsts = np.unique(np.searchsorted(self.persons, self.persons[firsts])).tolist()
        for first, stop in pairwise([*firsts, len(self.weights)]):
            patterns, units = self.root.among(slice(first, stop)).holders(sets).pairs()
            amounts, units, weights = self.weights[units], units - first, self.weights[first:stop]
            if self.persons is None:
                squares = np.bincount(units, minlength=len(weights)).astype(np.float64)
                yield UnitVectors(units, patterns, amounts, squares, weights)
                continue
            persons = np.unique(self.persons[first:stop], return_inverse=True)[1]
            keys, places = np.unique(patterns * len(persons) + persons[units], return_inverse=True)
            patterns, units = np.divmod(keys, len(persons))
            amounts = np.bincount(places, amounts, len(keys)).astype(np.int64)
            squares = np.bincount(units, (amounts / self.most) ** 2, persons[-1] + 1).astype(float)
            yield UnitVectors(units, patterns, amounts, squares, np.full(len(squares), self.most))
