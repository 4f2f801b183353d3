"""Finding the items of baskets that have no public list: private set union.

A unit with m distinct items gives each the weight `WHOLE / sqrt(m)`, rounded down, so its weights
measure at most `WHOLE` in L2. An item's score is the sum of its weights less the largest one. A new
unit of weight w raises that by the smaller of w and the largest so far, so never by more than w,
and the scores have the same sensitivity as the sums. An item that one unit holds scores 0, and is
not even given to the mechanism.
"""

from typing import NamedTuple

import numpy as np

from veilmine._runtime.arrays import Ints
from veilmine.data.rows import SparseRows
from veilmine.density.fitted_baskets import rising
from veilmine.privacy.dp.baskets.queries import WHOLE, scaled_down
from veilmine.privacy.dp.mechanisms import Spending

DISCOVERY_SHARE = 0.3
MOST_ITEMS = 1_000
"""Of one unit's items, so many take part: the first by name."""


class FoundItems(NamedTuple):
    """The items that passed, and the weight that it took, in units that hold nothing else."""

    items: Ints
    threshold: float


def item_scores(units: SparseRows) -> Ints:
    """Each item's score. A row holds all of one unit's items, numbered in the order of names."""
    units = rising(units)
    first = np.arange(len(units.items)) - units.starts[units.owners] < MOST_ITEMS
    weights = scaled_down(np.minimum(np.diff(units.starts), MOST_ITEMS), 1)[units.owners[first]]
    sums, largest = np.zeros((2, units.width), np.int64)
    np.add.at(sums, units.items[first], weights)
    np.maximum.at(largest, units.items[first], weights)
    scores: Ints = sums - largest
    return scores


def find_items(units: SparseRows, spending: Spending) -> FoundItems:
    """Spend `DISCOVERY_SHARE` of the budget. Items come in the order of names."""
    scores = item_scores(units)
    keys = np.flatnonzero(scores)
    passed = spending.thresholded(
        keys, scores[keys], most_keys=MOST_ITEMS, most_each=WHOLE, l2=WHOLE, share=DISCOVERY_SHARE
    )
    return FoundItems(passed.keys, passed.threshold / WHOLE)
