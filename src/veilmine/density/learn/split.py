"""The split criterion of a tree: a G-test of significance, or the Hoeffding bound."""

import math
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

import numpy as np

from veilmine._runtime.compiled import kernel
from veilmine.density.settings import Settings
from veilmine.io.arrow import Floats, Indexes, Ints

MAX_SLOTS = 100

# MOA's defaults, as the original EDO used them.
HOEFFDING_GRACE = 200
HOEFFDING_DELTA = 1e-7
HOEFFDING_TIE = 0.05


@dataclass(frozen=True, kw_only=True)
class SplitRule:
    """The thresholds that a split must pass.

    A split tests one value against the rest, and the best has the largest G statistic.
    """

    hoeffding: bool = False
    """Split when the best column is clearly the best, instead of when it is better than none."""
    significance: float = 0.05
    sufficient: float = math.inf
    """A G statistic that passes whatever its degrees of freedom."""
    min_leaf: float = 10
    """In rows."""
    min_gain: float = 5e-6
    """In nats a row of the whole table, so that trees stop growing however many rows there are."""
    max_leaves: int = 8192
    shrinkage: float = 1.0

    def limits(self, unit: float, total: float) -> Floats:
        """For the kernel: counts a row, the least leaf, Hoeffding's settings (or zeros), and then
        the G, in counts, that a split must pass for each number of degrees of freedom."""
        hoeffding = (HOEFFDING_GRACE, np.log(1 / HOEFFDING_DELTA), HOEFFDING_TIE)
        critical = 0 * _critical(0.5) if self.hoeffding else _critical(self.significance)
        least = np.maximum(np.minimum(critical, self.sufficient) * unit, 2 * self.min_gain * total)
        head = [unit, max(self.min_leaf * unit, 1), *(hoeffding if self.hoeffding else (0, 0, 0))]
        return np.concatenate([head, least])


_BASKET_RULE = SplitRule(significance=0.2, shrinkage=0.5)
"""Items depend weakly on very many others, and a stricter test underrates every large itemset."""


def rule_for(settings: Settings, *, baskets: bool, replayed: bool = False) -> SplitRule:
    """The rule that the settings ask for.

    Rows `replayed` from a density hold no sampling noise to guard against, and each test of
    significance would strip more of what earlier ones let pass.
    """
    if settings.split == "hoeffding":
        return SplitRule(hoeffding=True)
    if baskets:
        return _BASKET_RULE
    return SplitRule(sufficient=2) if replayed else SplitRule()


@cache
def _critical(significance: float) -> Floats:
    """Chi-square quantiles by Wilson and Hilferty's approximation, exact for one degree."""
    if significance >= 1:
        return np.zeros(MAX_SLOTS + 1)
    freedom = np.maximum(np.arange(MAX_SLOTS + 1), 1)
    z = NormalDist().inv_cdf(1 - significance)
    values: Floats = freedom * (1 - 2 / (9 * freedom) + z * np.sqrt(2 / (9 * freedom))) ** 3
    values[:2] = NormalDist().inv_cdf(1 - significance / 2) ** 2
    return values


@cache
def entropy_terms() -> Floats:
    """n ln n for the small counts that most cells hold."""
    counts = np.arange(1 << 16, dtype=np.float64)
    return counts * np.log(np.maximum(counts, 1))


@kernel
def choose_splits(
    counted: Ints,
    parents: Ints,
    sides: Indexes,
    first_node: int,
    starts: Ints,
    testable: Ints,
    limits: Floats,
    terms: Floats,
    sums: Ints,
    kept: Ints,
    splits: Indexes,
    gains: Floats,
) -> int:
    """Judge the new nodes: the root, or both children of each parent, of which one was `counted`.

    Fills `splits` as in a `Question`, `gains`, and the nodes' histograms in `kept`; returns how
    many nodes split.
    """
    found = 0
    slots, targets = counted.shape[1], counted.shape[2]
    for new in range(max(2 * len(parents), 1)):
        pair = new // 2
        histogram = kept[found]
        flat, source = histogram.reshape(-1), counted[pair].reshape(-1)
        if len(parents) == 0 or sides[pair] == new % 2:
            for cell in range(slots * targets):
                flat[cell] = source[cell]
        else:
            parent = parents[pair].reshape(-1)
            for cell in range(slots * targets):
                flat[cell] = parent[cell] - source[cell]

        total, freedom, whole = 0, -1, 0.0
        for target in range(targets):
            count = 0
            for slot in range(starts[1]):
                count += histogram[slot, target]
            sums[target] = count
            total += count
            freedom += count > 0
            whole += _term(count, terms)
        if freedom < 1 or total < max(2 * limits[1], limits[2] * limits[0]):
            continue

        best, runner_up = 0.0, 0.0
        for predictor in range(len(testable)):
            own, own_slot, own_count = 0.0, 0, 0
            for slot in range(starts[predictor], starts[predictor] + testable[predictor]):
                count = 0
                for target in range(targets):
                    count += histogram[slot, target]
                if count < limits[1] or total - count < limits[1]:
                    continue
                gain = (
                    _term(total, terms) - _term(count, terms) - _term(total - count, terms) - whole
                )
                for target in range(targets):
                    cell = histogram[slot, target]
                    gain += _term(cell, terms) + _term(sums[target] - cell, terms)
                if gain > own:
                    own, own_slot, own_count = gain, slot - starts[predictor], count
            runner_up = max(runner_up, min(own, best))
            if own > best:
                best = own
                splits[found, 1], splits[found, 2] = predictor, own_slot
                splits[found, 3] = 2 * own_count > total
        if 2 * best <= limits[5 + freedom]:
            continue
        if limits[2] > 0:
            bound = np.log2(targets) * np.sqrt(limits[3] * limits[0] / (2 * total))
            if (best - runner_up) / total / np.log(2) <= bound and bound >= limits[4]:
                continue
        splits[found, 0], gains[found] = first_node + new, best
        found += 1
    return found


@kernel
def _term(count: int, terms: Floats) -> float:
    return terms[np.uint64(count)] if count < len(terms) else count * np.log(count)  # type: ignore[no-any-return]
