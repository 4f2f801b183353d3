"""k-means from seeded starts, and the choice of how many centres the rows need.

A few stray rows never get a centre of their own: they are set aside, and the search is repeated.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from veilmine._runtime.arrays import Floats, Ints
from veilmine._runtime.compiled import vector_kernel

MOST_CHOSEN = 12
LEAST_GAIN = 0.02  # Of the variance, for a further centre to be chosen.

_SEARCHED = 2**12
_SEARCH_COST = 2**22  # Readings times centres times starts.
_GROUP = 20  # So many rows are never strays. Of fewer rows, 2% are enough.
_STRAYS = 0.1  # The largest share of the rows that may be set aside.
_SAME = 1e-12  # A mean squared difference that only rounding explains.


class Nearest(NamedTuple):
    """For each row, its nearest centre and the mean squared difference from it."""

    labels: Ints
    errors: Floats

    @classmethod
    def joined(cls, parts: Iterable["Nearest"]) -> "Nearest":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def nearest(rows: Floats, centres: Floats) -> Nearest:
    """Compare each of `rows` with each of `centres`."""
    found = Nearest(np.empty(len(rows), np.int64), np.empty(len(rows)))
    _assign(rows, centres, *found)
    return found


def refine(rows: Floats, centres: Floats) -> Floats:
    """Lloyd's iterations from `centres`, until they no longer help."""
    centres = centres.copy()
    _lloyd(rows, centres, np.empty(len(rows), np.int64), np.empty(len(rows)))
    return centres


def find_forms(rows: Floats, count: int | None) -> Floats:
    """`count` centres, unless fewer rows differ, or as many as pay. `rows` are in random order."""
    some = rows[: max(_SEARCHED, 200 * (count or 0))]
    fewest = 2 if len(rows) < 21 else min(max(3, math.ceil(len(rows) / 50)), _GROUP)
    fewest = max(2, math.ceil(fewest * len(some) / len(rows)))
    return _choose(some, fewest) if count is None else _without_strays(some, count, fewest)[0]


def _choose(rows: Floats, fewest: int) -> Floats:
    """Add centres while one explains `LEAST_GAIN` of the variance, and more than noise would."""
    size, width = rows.shape
    chosen: Floats = rows.mean(axis=0, keepdims=True)
    previous = chosen
    for count in range(2, min(MOST_CHOSEN, size // 2) + 1):
        centres, kept = _without_strays(rows, count, fewest)
        labels, errors = nearest(kept, centres)
        if len(centres) < count or count > len(chosen) + 2:
            break
        before = nearest(kept, refine(kept, previous)).errors.mean()
        needed = needed_gain(kept.var(axis=0).mean(), before, size - count + 1, width)
        large = np.bincount(labels, minlength=count).min() >= fewest
        if large and before - errors.mean() > needed:
            chosen = centres
        previous = centres
    return chosen


def needed_gain(variance: float, error: float, size: int, width: int) -> float:
    """By how much one more centre must lower the `error` that is left of the rows' `variance`."""
    return max(LEAST_GAIN * variance, _noise_gain(size, width) * error, _SAME)


def _noise_gain(size: int, width: int) -> float:
    """A little more than the share of white noise that halving its widest direction explains."""
    widest = (1 + math.sqrt(width / size)) ** 2 / max(width - 1, 1)
    return min(1.2 * min(2 / math.pi + size**-0.5, 1) * widest, 0.8)


def _without_strays(rows: Floats, count: int, fewest: int) -> tuple[Floats, Floats]:
    """The centres, and the rows that they were fitted to. Groups under `fewest` are strays."""
    kept = rows
    first = centres = _best_of_starts(rows, count)
    for _ in range(5 if len(rows) >= fewest * count else 0):
        labels = nearest(kept, centres).labels
        stray = np.bincount(labels)[labels] < fewest
        if not stray.any():
            break
        kept = kept[~stray]
        if len(kept) < min((1 - _STRAYS) * len(rows), len(rows) - 1):
            return first, rows
        centres = _best_of_starts(kept, count)
    return (centres, kept) if len(centres) == len(first) else (first, rows)


def _best_of_starts(rows: Floats, count: int) -> Floats:
    random = np.random.default_rng(0)
    starts = min(max(_SEARCH_COST // (rows.size * count), 4), 20)
    tried = [refine(rows, _spread_out(rows, count, random)) for _ in range(starts)]
    return min(tried, key=lambda centres: nearest(rows, centres).errors.sum())


def _spread_out(rows: Floats, count: int, random: np.random.Generator) -> Floats:
    """Greedy k-means++: of a few rows drawn far from the centres, add the one that helps most."""
    chosen = [int(random.integers(len(rows)))]
    errors = nearest(rows, rows[chosen]).errors
    while len(chosen) < count and errors.max() > _SAME:
        totals = np.cumsum(errors)
        drawn = np.searchsorted(totals, random.random(2 + int(math.log(count))) * totals[-1])
        after = [np.minimum(errors, nearest(rows, rows[[row]]).errors) for row in drawn]
        best = int(np.argmin([each.sum() for each in after]))
        chosen.append(int(drawn[best]))
        errors = after[best]
    return rows[chosen]


@vector_kernel
def _assign(rows: Floats, centres: Floats, labels: Ints, errors: Floats) -> None:
    for i in range(len(rows)):
        best, least = 0, np.inf
        for k in range(len(centres)):
            error = 0.0
            for j in range(rows.shape[1]):
                error += (rows[i, j] - centres[k, j]) ** 2
            if error < least:
                best, least = k, error
        labels[i], errors[i] = best, least / rows.shape[1]


@vector_kernel
def _lloyd(rows: Floats, centres: Floats, labels: Ints, errors: Floats) -> None:
    before = np.inf
    for _ in range(100):
        _assign(rows, centres, labels, errors)
        sums, counts, total = np.zeros(centres.shape), np.zeros(len(centres)), 0.0
        for i in range(len(rows)):
            label = labels[i]
            counts[label] += 1
            total += errors[i]
            for j in range(rows.shape[1]):
                sums[label, j] += rows[i, j]
        for k in range(len(centres)):
            for j in range(rows.shape[1] if counts[k] else 0):
                centres[k, j] = sums[k, j] / counts[k]
        if total >= before * (1 - 1e-4):
            break
        before = total
