"""The counts of some itemsets' subsets, which a copy of an exact result keeps in place of rows."""

from dataclasses import dataclass

import numpy as np

from veilmine._runtime.arrays import Ints
from veilmine.errors import InputError
from veilmine.itemsets.miners.search import Count
from veilmine.itemsets.sets import PAD, Sets, dictionary_order, pad_itemsets

MOST_SUBSETS = 200_000


@dataclass(frozen=True)
class SubsetCounts:
    """A support function that answers from `known` alone."""

    known: dict[tuple[int, ...], int]

    @classmethod
    def of(cls, sets: Sets, count: Count) -> "SubsetCounts":
        """Those of every subset of the `sets`; none, if there are more than `MOST_SUBSETS`."""
        level, subsets = set(_keys(sets)), set[tuple[int, ...]]()
        while level:
            smaller: set[tuple[int, ...]] = set()
            for items in level:
                smaller.update(items[:at] + items[at + 1 :] for at in range(len(items)))
                if len(smaller) > MOST_SUBSETS or len(subsets) > MOST_SUBSETS:
                    return cls({})
            level = smaller - subsets - {()}
            subsets |= level
        if not subsets:
            return cls({})
        flat = np.array([item for items in subsets for item in items], np.int32)
        listed = pad_itemsets(flat, np.array([*map(len, subsets)], np.int64))
        listed = listed[dictionary_order(listed)]
        return cls(dict(zip(_keys(listed), count(listed).tolist(), strict=True)))

    def __call__(self, sets: Sets) -> Ints:
        try:
            return np.array([self.known[items] for items in _keys(sets)], np.int64)
        except KeyError:
            raise InputError(
                "Rules need the supports of subsets that these itemsets lack, and a copy or a "
                "pickle holds no rows to count them in. Call association_rules() on the original, "
                "or on the data."
            ) from None


def _keys(sets: Sets) -> list[tuple[int, ...]]:
    return [tuple(item for item in items if item != PAD) for items in sets.tolist()]
