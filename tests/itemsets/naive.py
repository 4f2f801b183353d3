"""Slow, obvious twins of the miners, and the inputs that they are compared on."""

from collections import Counter
from fractions import Fraction
from itertools import combinations

import numpy as np
from hypothesis import strategies as st

LETTERS = tuple("abcdefg")
baskets = st.lists(st.lists(st.sampled_from(LETTERS), unique=True), min_size=1, max_size=25).filter(
    any
)


def subsets(items):
    items = sorted(items)
    return [part for size in range(1, len(items) + 1) for part in combinations(items, size)]


def all_counts(rows):
    return Counter(part for row in rows for part in subsets(set(row)))


def frequent(rows, min_count, kind="all", tolerance=0.0):
    counts = all_counts(rows)
    items = {item for row in rows for item in row}

    def wanted(itemset, count):
        larger = [counts[tuple(sorted({*itemset, item}))] for item in items - set(itemset)]
        if kind == "closed":
            return all(count - each > tolerance * count for each in larger if each >= min_count)
        return kind == "all" or all(each < min_count for each in larger)

    return {key: n for key, n in counts.items() if n >= min_count and wanted(key, n)}


def ranked(counts):
    return sorted(counts.items(), key=lambda pair: (-pair[1], len(pair[0]), pair[0]))


def rules(rows, wholes, min_confidence):
    counts = all_counts(rows)
    return {
        (left, tuple(sorted(set(whole) - set(left)))): Fraction(counts[whole], counts[left])
        for whole in wholes
        for left in subsets(whole)[:-1]
        if counts[whole] / counts[left] >= min_confidence
    }


def counts_of(result):
    """A result as the twins give theirs, in its order."""
    counts = {items: round(support * result.rows) for items, support in result}
    assert len(counts) == len(result)
    return counts


def related_table(rows, seed=0):
    """Five text columns that depend on one another."""
    rng = np.random.default_rng(seed)
    a = rng.choice(3, rows, p=[0.6, 0.3, 0.1])
    b = np.where(rng.random(rows) < 0.7, a, rng.integers(4, size=rows))
    c = (a + b + (rng.random(rows) < 0.2)) % 3
    columns = {"a": a, "b": b, "c": c, "d": rng.integers(2, size=rows), "e": a == 0}
    return {name: [f"v{int(value)}" for value in values] for name, values in columns.items()}


def items_of(table):
    cells = zip(*table.values(), strict=True)
    return [[f"{name}={cell}" for name, cell in zip(table, row, strict=True)] for row in cells]
