"""From windows of readings to words: piecewise aggregate approximation (PAA), then SAX."""

import math
from functools import cache, lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from veilmine.compiled import kernel
from veilmine.data.arrays import Flags, Floats, Ints
from veilmine.series.parameters import Scaling

BROKEN = -1  # The code of a window with a missing reading,
FLAT = -2  # and of one with no deviation to normalise by.

# A mean this close to a breakpoint is on it, so that the order of a float sum picks no letter.
_TIE = 1e-10
_ROUNDING = 2.0**-51


class Encoded(NamedTuple):
    """Windows: where each starts, its word, and what it was normalised by."""

    starts: Ints
    codes: Ints
    centers: Floats
    scales: Floats

    def take(self, chosen: Flags | slice) -> "Encoded":
        return Encoded(
            self.starts[chosen], self.codes[chosen], self.centers[chosen], self.scales[chosen]
        )


@cache
def breakpoints(alphabet: int) -> Floats:
    """The values that cut the standard normal into `alphabet` equally likely intervals."""
    return np.array([NormalDist().inv_cdf(i / alphabet) for i in range(1, alphabet)])


def medians(alphabet: int) -> Floats:
    """The normal median of each letter's interval."""
    return breakpoints(2 * alphabet)[::2].copy()


@lru_cache(maxsize=64)
def _segments(window: int, word: int) -> tuple[Ints, Floats]:
    """The reading in which each segment begins, and how much of it the segment before takes."""
    edges, rests = np.divmod(np.arange(word + 1) * window, word)
    return edges, rests / word


def encode(
    values: Floats, starts: Ints, window: int, word: int, alphabet: int, scaling: Scaling | None
) -> Encoded:
    """The words of the windows at `starts`. With no `scaling`, each is normalised by its own."""
    center, scale = scaling or (0.0, 0.0)
    edges, shares = _segments(window, word)
    own = scaling is None
    found = Encoded(
        starts, np.empty_like(starts), np.full(len(starts), center), np.full(len(starts), scale)
    )
    cuts = breakpoints(alphabet)
    overlapping = len(starts) * window > 3 * len(values)
    running = np.empty((2, 2 * window + 1 if overlapping else 0))
    # Sums are taken a few thousand windows at a time, so that they stay in the processor's cache.
    batch = max(4096, 2 * window if overlapping else 0)
    sums = np.empty((min(batch, len(starts)), word + 1))
    for first in range(0, len(starts), batch):
        some = found.take(slice(first, first + batch))
        if overlapping:
            _sum_overlapping(values, some.starts, edges, shares, own, some.centers, sums, running)
        else:
            _sum_apart(values, some.starts, edges, shares, own, some.centers, sums)
        _spell(sums, window, cuts, own, some.centers, some.scales, some.codes)
    return found


def absolute_error(values: Floats, found: Encoded, window: int, word: int, alphabet: int) -> float:
    """The summed distance of the windows' readings from the medians of their letters."""
    return _absolute_error(values, *found, *_segments(window, word), medians(alphabet))


@kernel
def _sum_apart(
    values: Floats,
    starts: Ints,
    edges: Ints,
    shares: Floats,
    own: bool,
    bases: Floats,
    sums: Floats,
) -> None:
    """Sum each segment's distances from the window's base, and if `own` their squares too."""
    word, window = len(edges) - 1, edges[-1]
    for i in range(len(starts)):
        readings = values[starts[i] : starts[i] + window]
        if own:
            bases[i] = readings[0]
        base, carried = bases[i], 0.0
        for j in range(word):
            total = carried
            for k in range(np.uint64(edges[j]), np.uint64(edges[j + 1])):
                total += readings[k] - base
            carried = 0.0
            if shares[j + 1] > 0:
                carried = -shares[j + 1] * (readings[edges[j + 1]] - base)
            sums[i, j] = total - carried
        if own:
            squares = 0.0
            for k in range(len(readings)):
                squares += (readings[k] - base) ** 2
            sums[i, word] = squares


@kernel
def _sum_overlapping(
    values: Floats,
    starts: Ints,
    edges: Ints,
    shares: Floats,
    own: bool,
    bases: Floats,
    sums: Floats,
    running: Floats,
) -> None:
    """As `_sum_apart`, at a cost that does not grow with the window.

    Running sums go outwards from an anchor that lies in all the windows that use them. So a spike
    or a NaN touches only the windows that hold it, and rounding errors do not pile up.
    """
    word, window = len(edges) - 1, edges[-1]
    plain, squared = running[0], running[1]
    origin, anchor, base = 0, -1, 0.0
    for i in range(len(starts)):
        if starts[i] > anchor:
            origin, anchor = starts[i], starts[i] + window - 1
            base = values[anchor] if own else bases[i]
            plain[window - 1] = squared[window - 1] = 0.0
            for k in range(window - 2, -1, -1):
                distance = values[origin + k] - base
                plain[k], squared[k] = plain[k + 1] - distance, squared[k + 1] - distance**2
            for k in range(window - 1, min(2 * window - 1, len(values) - origin)):
                distance = values[origin + k] - base
                plain[k + 1], squared[k + 1] = plain[k] + distance, squared[k] + distance**2
        bases[i] = base
        at = starts[i] - origin
        before = plain[at]
        for j in range(word):
            upto = plain[np.uint64(at + edges[j + 1])]
            if shares[j + 1] > 0:
                upto += shares[j + 1] * (values[starts[i] + edges[j + 1]] - base)
            sums[i, j], before = upto - before, upto
        sums[i, word] = squared[at + window] - squared[at]


@kernel
def _spell(
    sums: Floats, window: int, cuts: Floats, own: bool, centers: Floats, scales: Floats, codes: Ints
) -> None:
    word = sums.shape[1] - 1
    for i in range(len(codes)):
        total = mean = 0.0
        for j in range(word):
            total += sums[i, j]
        if own:
            mean = total / window
            centers[i] += mean
            scales[i] = math.sqrt(max(sums[i, word] / window - mean * mean, 0.0))
        noise = _ROUNDING * abs(centers[i])
        if not (math.isfinite(total) and math.isfinite(scales[i])):
            codes[i] = BROKEN
        elif scales[i] <= noise:
            codes[i] = FLAT
        else:
            factor = word / (window * scales[i])
            shift = (mean + noise) / scales[i] + _TIE
            code = 0
            for j in range(word):
                level = sums[i, j] * factor - shift
                code *= len(cuts) + 1
                k = 0
                while k < len(cuts):
                    code += level > cuts[np.uint64(k)]
                    k += 1
            codes[i] = code


@kernel
def _absolute_error(
    values: Floats,
    starts: Ints,
    codes: Ints,
    centers: Floats,
    scales: Floats,
    edges: Ints,
    shares: Floats,
    levels: Floats,
) -> float:
    error, alphabet = 0.0, np.uint64(len(levels))
    for i in range(len(starts)):
        readings, code = values[starts[i] : starts[i] + edges[-1]], np.uint64(codes[i])
        for j in range(len(edges) - 2, -1, -1):
            level = centers[i] + scales[i] * levels[code % alphabet]
            code //= alphabet
            total = -shares[j] * abs(readings[edges[j]] - level)
            for k in range(np.uint64(edges[j]), np.uint64(edges[j + 1])):
                total += abs(readings[k] - level)
            if shares[j + 1] > 0:
                total += shares[j + 1] * abs(readings[edges[j + 1]] - level)
            error += total
    return error
