"""Which itemsets of a list one row can hold at once, from the items alone: no data is read."""

import heapq
from collections.abc import Sequence

import numpy as np

from veilmine._runtime.arrays import Flags, Ints
from veilmine.itemsets.confirmation.coded_items import CodedItems
from veilmine.itemsets.sets import Sets

_MOST_STEPS = 3_000
_MOST_WORK = 2e9


def column_choices(items: CodedItems, sets: Sets) -> list[Flags]:
    """For each column, as `[choice, itemset]`, the itemsets that each kind of value allows.

    A row that matches the evidence makes one choice in every column, and holds the itemsets that
    all of its choices leave. There is always a first entry, with one choice that leaves them all.
    """
    by_column: dict[int, list[int]] = {}
    for number, test in enumerate(items.tests):
        by_column.setdefault(test.column, []).append(number)
    choices = [np.ones((1, len(sets)), np.bool_)]
    for column, numbers in by_column.items():
        possible = np.ones(items.domain.sizes[column], np.bool_)
        for test in items.given:
            if test.column == column:
                possible &= test.allowed
        if not possible.any():
            continue  # No row matches, so any bound holds.
        kinds = _distinct(np.column_stack([items.tests[n].allowed[possible] for n in numbers]))
        met = np.ones((len(kinds), len(items.tests) + 1), np.bool_)
        met[:, numbers] = kinds
        choices.append(_distinct(np.array([own[sets].all(axis=1) for own in met])))
    return choices


def possible_rows(choices: Sequence[Flags], most: int) -> Flags | None:
    """Every set of itemsets that a row can hold, as `[row, itemset]`; None if over `most`."""
    rows = choices[0]
    for own in choices[1:]:
        if len(rows) * len(own) > 16 * most:
            return None
        rows = _distinct((rows[:, None] & own).reshape(-1, own.shape[1]))
        if len(rows) > most:
            return None
    return rows


def heaviest_overlap(choices: Sequence[Flags], weights: Ints) -> int:
    """The most that the itemsets held by one row can weigh, or else a bound above that.

    The search is best first, so the highest bound still open holds wherever it stops. To bound a
    branch, each undecided itemset answers only to the last of its columns.
    """
    columns, start = [], weights.astype(np.float64)  # Whole and below 2**53, so sums are exact.
    for own in choices:
        if (own == own.any(axis=0)).all(axis=1).any():  # One choice is as good as any other.
            start *= own.any(axis=0)
        else:
            columns.append(own)
    columns.sort(key=lambda own: -float(start @ ~own.all(axis=0)))
    last = np.full(len(weights), -1)
    for at, own in enumerate(columns):
        last[~own.all(axis=0)] = at
    owned = [np.flatnonzero(last == at) for at in range(len(columns))]
    tables = [own[:, its].T.astype(np.float64) for own, its in zip(columns, owned, strict=True)]
    size = sum(table.size for table in tables) + len(weights) * 20
    branches: list[tuple[float, int, tuple[int, ...]]] = [(-start.sum(), 0, ())]
    work = 0
    for _ in range(_MOST_STEPS):
        if (depth := len(path := branches[0][2])) == len(columns) or work > _MOST_WORK:
            break
        above = -heapq.heappop(branches)[0]
        left = start.copy()
        for own, choice in zip(columns, path, strict=False):
            left *= own[choice]
        for first in range(0, len(columns[depth]), 64):
            each = left * columns[depth][first : first + 64]
            bounds = each @ (last <= depth)
            for its, table in zip(owned[depth + 1 :], tables[depth + 1 :], strict=True):
                bounds += (each[:, its] @ table).max(axis=1)
            for choice, bound in enumerate(bounds.tolist(), first):
                heapq.heappush(branches, (-min(bound, above), -depth - 1, (*path, choice)))
        work += len(columns[depth]) * size
    return int(-branches[0][0])


def _distinct(flags: Flags) -> Flags:
    packed = np.ascontiguousarray(np.packbits(flags, axis=1))
    return flags[np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True)[1]]
