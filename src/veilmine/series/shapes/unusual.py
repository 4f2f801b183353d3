"""How unusual a window is: by its distance from its form, and by its level.

A score counts deviations beyond the median. The deviation is taken from the ninth decile, so that
a few strange windows cannot widen it, and what happens in a tenth of them is not unusual.
"""

from typing import NamedTuple, Self

import numpy as np

from veilmine._runtime.arrays import Floats, Ints
from veilmine._runtime.compiled import kernel
from veilmine.series.shapes.kmeans import Nearest

UNUSUAL = 3.5
FEWEST = 10  # Fewer windows than this do not show what is ordinary.
NEIGHBOURS = 14  # On each side. They set the level to expect, which so follows seasons and trends.

_DECILE, _ABSOLUTE_DECILE = 1.2816, 1.6449  # Of a standard normal variable, and of its size.
_VISIBLE = 0.02  # The least deviation, as a share of the one that scales the readings.


class Spread(NamedTuple):
    """How far ordinary windows lie from their forms. `looseness` allows some forms more."""

    median: float
    deviation: float
    looseness: Floats

    @classmethod
    def of(cls, found: Nearest, forms: int) -> Self:
        distances, looseness = np.sqrt(found.errors), np.ones(forms)
        if len(distances) < FEWEST:
            return cls(0.0, np.inf, looseness)
        usual = max(float(np.median(distances)), _VISIBLE)
        for label in np.flatnonzero(np.bincount(found.labels) >= FEWEST):
            looseness[label] = max(1.0, np.median(distances[found.labels == label]) / usual)
        median, decile = np.quantile(distances / looseness[found.labels], (0.5, 0.9)).tolist()
        return cls(median, max((decile - median) / _DECILE, median / 10, _VISIBLE), looseness)

    def scores(self, found: Nearest) -> Floats:
        """The score of each window's form."""
        return (np.sqrt(found.errors) / self.looseness[found.labels] - self.median) / self.deviation


def joint_scores(by_form: Floats, by_level: Floats, deviations: Floats | None) -> Floats:
    """One score for each window of a series, given the `deviations` that each was scaled by.

    Scaling magnifies the noise of an idle window, such as an office's Sunday. Where those are
    common, one whose form is strange stays unusual, but ranks lower.
    """
    by_form = np.maximum(by_form, 0)
    if deviations is not None and by_form.max() > UNUSUAL:
        usual = np.maximum(np.median(deviations, axis=0), 1e-150)
        weights = np.minimum(2 * (deviations / usual).max(axis=1), 1)
        if (weights < 1).mean() > 0.1:
            by_form = np.minimum(by_form, UNUSUAL + np.maximum(by_form - UNUSUAL, 0) * weights)
    return np.sqrt(by_form**2 + by_level**2)


def level_scores(means: Floats, deviations: Floats, labels: Ints) -> Floats:
    """The score of the level of each window of one series, negative if it is low.

    The level to expect is that of the neighbours, plus what is usual for the window's form. Of
    several variables, which are the columns of `means`, the most unusual one counts.
    """
    scores = np.zeros(len(labels))
    for variable in range(means.shape[1] if len(labels) >= FEWEST else 0):
        least = _VISIBLE * float(deviations[:, variable].mean())
        own = _level_scores(np.ascontiguousarray(means[:, variable]), labels, least)
        scores = np.where(np.abs(own) > np.abs(scores), own, scores)
    return scores


@kernel
def _level_scores(levels: Floats, labels: Ints, least: float) -> Floats:
    apart, adjusted, own = _from_neighbours(levels), levels.copy(), np.empty(len(levels))
    stride = len(levels) // 2**14 | 1  # Quantiles need no more.
    for label in range(labels.max() + 1):
        count = 0
        for i in range(0, len(levels), stride):
            own[count] = apart[i]
            count += labels[i] == label
        if count >= 3:
            usual = _ranked(own[:count], (count - 1) // 2)
            for i in range(len(levels)):
                adjusted[i] -= usual if labels[i] == label else 0.0
    apart, count, largest = _from_neighbours(adjusted), 0, 0.0
    for i in range(0, len(levels), stride):
        own[count], largest = abs(apart[i]), max(largest, abs(levels[i]))
        count += 1
    decile = _ranked(own[:count], int(0.9 * (count - 1) + 0.5))
    deviation = max(decile / _ABSOLUTE_DECILE, least, 1e-9 * largest, 1e-150)
    for i in range(len(levels)):
        apart[i] /= deviation
    return apart


@kernel
def _from_neighbours(values: Floats) -> Floats:
    """Each value less the median of those around it, which are kept sorted as they slide by."""
    size = min(2 * NEIGHBOURS + 1, len(values))
    held, apart = np.full(size, np.inf), np.empty(len(values))
    for last in range(len(values)):
        at, new = last, values[last]
        if last >= size:
            at = 0
            for value in held:
                at += value < values[last - size]
        while at > 0 and held[at - 1] > new:
            held[at], at = held[at - 1], at - 1
        while at < size - 1 and held[at + 1] < new:
            held[at], at = held[at + 1], at + 1
        held[at] = new
        if last >= size - 1:
            first = 0 if last == size - 1 else last - NEIGHBOURS
            for i in range(
                first, len(values) if last == len(values) - 1 else last - NEIGHBOURS + 1
            ):
                apart[i] = values[i] - held[size // 2]
    return apart


@kernel
def _ranked(values: Floats, rank: int) -> float:
    """Hoare's selection, in place. numba's own takes seconds to compile."""
    low, high = 0, len(values) - 1
    while low < high:
        pivot, i, j = values[rank], low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while values[j] > pivot:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        low, high = i if j < rank else low, j if rank < i else high
    return float(values[rank])
