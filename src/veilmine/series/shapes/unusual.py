"""How unusual a window is: by its distance from its form, and against its own series.

A score counts deviations beyond the median. The deviation is taken from the ninth decile, so that
a few strange windows cannot widen it, and what happens in a tenth of them is not unusual.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from veilmine._runtime.arrays import Floats, Ints
from veilmine._runtime.compiled import kernel
from veilmine.series.shapes.kmeans import Nearest
from veilmine.series.shapes.normalising import Normalised

UNUSUAL = 3.5
FEWEST = 10  # Fewer windows than this do not show what is ordinary.
NEIGHBOURS = 14  # On each side. They set the level to expect, which so follows seasons and trends.

_DECILE, _ABSOLUTE_DECILE = 1.2816, 1.6449  # Of a standard normal variable, and of its size.
_VISIBLE = 0.02  # The least deviation, as a share of the one that scales the readings.
_LEAST_FACTOR = 0.05  # The least deviation of a logarithm; one reading's is three times that.
_RECURRING = 3
_HISTORY = 128  # So many windows show what is ordinary in a series.
_SCATTERED = np.sort(np.arange(_HISTORY) * 2_654_435_769 % 2**32)  # By the golden ratio.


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


def form_scores(by_form: Floats, deviations: Floats) -> Floats:
    """The scores of one series' forms, given the `deviations` that each window was scaled by.

    Scaling magnifies the noise of an idle window, such as an office's Sunday. Where those are
    common, one whose form is strange stays unusual, but ranks lower.
    """
    if by_form.max() <= UNUSUAL:
        return by_form
    usual = np.maximum(np.median(deviations, axis=0), 1e-150)
    weights = np.minimum(2 * (deviations / usual).max(axis=1), 1)
    return ranked_lower(by_form, weights) if (weights < 1).mean() > 0.1 else by_form


def ranked_lower(scores: Floats, weights: Floats | float) -> Floats:
    """The scores, with only this share of their excess over `UNUSUAL`."""
    return np.minimum(scores, UNUSUAL + np.maximum(scores - UNUSUAL, 0) * weights)


def history_scores(
    read: Callable[[slice | Ints], Floats],
    blocks: Sequence[slice],
    windows: Normalised,
    labels: Ints,
    small: Floats,
) -> tuple[Floats, Ints]:
    """Each window's score against its own series, and whether it is high (1), low (-1) or neither.

    Its level is set against its neighbours' and what is usual for its form, and its readings
    against the series' median window. Logarithms let a fall count as a rise does. `read` gives
    windows x variables x readings, and `small` is each variable's level in a small series.
    """
    means, count = windows.means, len(labels)
    if count < FEWEST:
        return np.zeros(count), np.zeros(count, np.int64)
    # Evenly spaced ones could all be Sundays.
    some = np.arange(count) if count <= 2 * _HISTORY else _SCATTERED * count // 2**32
    sample = read(some)
    # Added before the logarithm. Where readings can be negative, it makes that nearly linear.
    offsets = 0.03 * (np.abs(means).mean(axis=0) + small) + 1e-150
    offsets -= 10 * np.minimum(sample.min(axis=(0, 2)), 0)
    levels = np.ascontiguousarray(np.log1p(np.maximum(means / offsets, -0.5)).T)
    expected = np.array([each - _from_neighbours(each) for each in levels], np.float32).T

    def relative(readings: Floats, places: slice | Ints) -> Floats:
        """Logarithms less the neighbours' level. Single precision is several times as quick."""
        own = np.empty(readings.shape, np.float32)
        np.multiply(readings, 1 / offsets[:, None], out=own)
        np.log(np.maximum(own, -0.5, out=own) + 1, out=own)
        own -= expected[places, :, None]
        return own.reshape(len(own), -1)  # type: ignore[return-value]

    median = _quantile(sample := relative(sample, some), 0.5)
    spread = _quantile(np.abs(sample - median), 0.9) / _ABSOLUTE_DECILE
    weights = 1 / np.maximum(spread, 3 * _LEAST_FACTOR)
    distances, shifts = np.empty(count), np.empty(count)
    for block in blocks:
        apart = (sample[block] if len(sample) == count else relative(read(block), block)) - median
        shifts[block] = apart @ weights / len(weights)
        distances[block] = np.sqrt(np.square(apart, out=apart) @ weights**2 / len(weights))
    signs = np.sign(shifts) * (3 * shifts**2 > distances**2)
    overall = max(float(_quantile(distances, 0.5)), 0.5)
    for label in np.flatnonzero(np.bincount(labels) >= _RECURRING):  # A rare shape is no event.
        if (looseness := _quantile(distances[own := labels == label], 0.25) / overall) > 1:
            distances[own] /= looseness
    usual, decile = (float(_quantile(distances, share)) for share in (0.5, 0.9))
    scores = (distances - usual) / max((decile - usual) / _DECILE, usual / 6, 0.15)
    for variable, logged in enumerate(levels):
        least = _VISIBLE * float(windows.deviations[:, variable].mean())
        plain = _level_scores(np.ascontiguousarray(means[:, variable]), labels, least)
        for by_level in plain, _level_scores(logged, labels, _LEAST_FACTOR):
            signs = np.where(np.abs(by_level) > scores, np.sign(by_level), signs)
            scores = np.maximum(scores, np.abs(by_level))
    return scores, signs.astype(np.int64)


def _quantile(values: Floats, share: float) -> Floats:
    """Along the first axis. NumPy's own takes far longer on a short series."""
    return np.asarray(np.sort(values, axis=0)[round(share * (len(values) - 1))])


@kernel
def _level_scores(levels: Floats, labels: Ints, least: float) -> Floats:
    apart, adjusted, own = _from_neighbours(levels), levels.copy(), np.empty(len(levels))
    stride = len(levels) // 2**14 | 1  # Quantiles need no more.
    for label in range(labels.max() + 1):
        count = 0
        for i in range(0, len(levels), stride):
            own[count] = apart[i]
            count += labels[i] == label
        if count >= _RECURRING:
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
