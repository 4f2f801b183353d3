"""How unusual a window is: by its distance from its form, and against its own series.

A score counts deviations beyond the median. The deviation is taken from the ninth decile, so that
a few strange windows cannot widen it, and what happens in a tenth of them is not unusual.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from veilmine._runtime.arrays import Floats, Ints
from veilmine._runtime.compiled import kernel
from veilmine.shapes.kmeans import Nearest
from veilmine.shapes.normalising import Normalised

UNUSUAL = 3.5
FEWEST = 10  # Fewer windows than this do not show what is ordinary.
NEIGHBOURS = 14  # On each side. They set the level to expect, which so follows seasons and trends.

_DECILE, _ABSOLUTE_DECILE = 1.2816, 1.6449  # Of a standard normal variable, and of its size.
_VISIBLE = 0.02  # The least deviation, as a share of the one that scales the readings.
_LEAST_FACTOR = 0.05  # The least deviation of a logarithm; one reading's is three times that.
_RECURRING = 3
_ENOUGH = 2**14  # Values for a quantile.
_HISTORY = 128  # So many windows show what is ordinary in a series.
_SCATTERED = np.sort(np.arange(_HISTORY) * 2_654_435_769 % 2**32)  # By the golden ratio.


class FormSpread(NamedTuple):
    """How far ordinary windows lie from their forms. `looseness` allows some forms more."""

    median: float
    deviation: float
    looseness: Floats

    @classmethod
    def of(cls, found: Nearest, forms: int, fewest: int = FEWEST) -> Self:
        distances, looseness = np.sqrt(found.errors), np.ones(max(forms, 1))
        if len(distances) < fewest:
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

    median = _of_columns(sample := relative(sample, some), 0.5)
    spread = _of_columns(np.abs(sample - median), 0.9) / _ABSOLUTE_DECILE
    weights = 1 / np.maximum(spread, 3 * _LEAST_FACTOR)
    distances, shifts = np.empty(count), np.empty(count)
    for block in blocks:
        apart = (sample[block] if len(sample) == count else relative(read(block), block)) - median
        shifts[block] = apart @ weights / len(weights)
        distances[block] = np.sqrt(np.square(apart, out=apart) @ weights**2 / len(weights))
    signs = np.sign(shifts).astype(np.int64) * (3 * shifts**2 > distances**2)
    scores = _distance_scores(distances, labels)
    for plain, logged, deviations in zip(means.T.copy(), levels, windows.deviations.T, strict=True):
        _raise_by_level(scores, signs, plain, labels, _VISIBLE * deviations.sum() / count)
        _raise_by_level(scores, signs, logged, labels, _LEAST_FACTOR)
    return scores, signs


def _of_columns(values: Floats, share: float) -> Floats:
    """The quantile of each column. NumPy's own takes far longer on a short series."""
    return np.asarray(np.sort(values, axis=0)[round(share * (len(values) - 1))])


@kernel
def _distance_scores(distances: Floats, labels: Ints) -> Floats:
    """A shape that is rare in a series is no event, so each is allowed its own usual distance."""
    overall, own = max(_quantile(distances, 0.5), 0.5), _by_label(distances, labels, 0.25)
    for i in range(len(distances)):
        distances[i] /= max(own[labels[i]] / overall, 1.0)
    usual, decile = _quantile(distances, 0.5), _quantile(distances, 0.9)
    return (distances - usual) / max((decile - usual) / _DECILE, usual / 6, 0.15)


@kernel
def _raise_by_level(
    scores: Floats, signs: Ints, levels: Floats, labels: Ints, least: float
) -> None:
    """Take the score and the sign of a window's level wherever that is the more unusual."""
    usual, adjusted = _by_label(_from_neighbours(levels), labels, 0.5), levels.copy()
    for i in range(len(levels)):
        adjusted[i], least = levels[i] - usual[labels[i]], max(least, 1e-9 * abs(levels[i]))
    apart = _from_neighbours(adjusted)
    deviation = max(_quantile(np.abs(apart), 0.9) / _ABSOLUTE_DECILE, least, 1e-150)
    for i in range(len(levels)):
        if abs(apart[i]) > scores[i] * deviation:
            scores[i], signs[i] = abs(apart[i]) / deviation, np.sign(apart[i])


@kernel
def _by_label(values: Floats, labels: Ints, share: float) -> Floats:
    """The quantile of the values of each label, or 0 for one that does not recur."""
    found, own = np.zeros(labels.max() + 1), np.empty(len(values))
    for label in range(len(found)):
        count = 0
        for i in range(0, len(values), len(values) // _ENOUGH | 1):
            own[count] = values[i]
            count += labels[i] == label
        found[label] = _quantile(own[:count], share) if count >= _RECURRING else 0.0
    return found


@kernel
def _from_neighbours(values: Floats) -> Floats:
    """Each value less the median of those around it, which are kept sorted as they slide by."""
    size, apart = min(2 * NEIGHBOURS + 1, len(values)), np.empty(len(values))
    held, rest = np.full(size + 1, np.inf), np.full(size + 1, -np.inf)
    for last in range(len(values)):
        old, new = values[last - size] if last >= size else np.inf, values[last]
        # Taking out and putting in with no branch is quicker than searching.
        for i in range(size):
            own, above = held[i], held[i + 1]
            rest[i + 1] = own if own < old else above
        for i in range(size):
            held[i] = max(rest[i], min(rest[i + 1], new))
        apart[last] = held[size // 2]
    for i in range(len(values)):
        apart[i] = values[i] - apart[min(max(i + NEIGHBOURS, size - 1), len(values) - 1)]
    return apart


@kernel
def _quantile(values: Floats, share: float) -> float:
    """By Hoare's selection, among enough of the values. numba's own takes seconds to compile."""
    values = values[:: len(values) // _ENOUGH | 1].copy()
    low, high, rank = 0, len(values) - 1, int(np.ceil(share * (len(values) - 1) - 0.5))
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
