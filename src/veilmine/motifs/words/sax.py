"""From windows of readings to words: piecewise aggregate approximation (PAA), then SAX."""

import math
from functools import cache, lru_cache
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from veilmine._runtime.arrays import Floats, Ints
from veilmine._runtime.compiled import kernel
from veilmine.series.parameters import Scaling

BROKEN = -1  # The code of a window with a missing reading,
FLAT = -2  # and of one with no deviation to normalise by.

# A mean this close to a breakpoint is on it, so that the order of a float sum picks no letter.
_TIE = 1e-10
_ROUNDING = 2.0**-51

_Segments = tuple[Ints, Floats]


class Encoded(NamedTuple):
    """Windows: where each starts, its word, and what it was normalised by."""

    starts: Ints
    codes: Ints
    centers: Floats
    scales: Floats

    def take(self, chosen: Ints | slice) -> "Encoded":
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


def letter_levels(word: str, alphabet: int) -> Floats:
    """The normal median of each letter: the shape that the word alone gives."""
    return medians(alphabet)[[ord(letter) - ord("a") for letter in word]]


@lru_cache(maxsize=64)
def _segments(window: int, word: int) -> _Segments:
    """The reading in which each segment begins, and how much of it the segment before takes."""
    edges, rests = np.divmod(np.arange(word + 1) * window, word)
    return edges, rests / word


def encode(
    values: Floats,
    starts: Ints,
    window: int,
    word: int,
    alphabet: int,
    scaling: Scaling | None,
    *,
    share_sums: bool = True,
) -> Encoded:
    """The words of the windows at `starts`. With no `scaling`, each is normalised by its own."""
    center, scale = scaling or (0.0, 0.0)
    segments = _segments(window, word)
    own = scaling is None
    found = Encoded(
        starts, np.empty_like(starts), np.full(len(starts), center), np.full(len(starts), scale)
    )
    cuts = breakpoints(alphabet)
    overlapping = share_sums and len(starts) * window > 3 * len(values)
    running = np.empty((2, 2 * window + 1 if overlapping else 0))
    # Sums are taken a few thousand windows at a time, so that they stay in the processor's cache.
    batch = max(2000, 2 * window if overlapping else 0)
    sums = np.empty((word + 3, min(batch, len(starts))))  # `_spell` works in the last two rows.
    for first in range(0, len(starts), batch):
        some = found.take(slice(first, first + batch))
        if overlapping:
            _sum_overlapping(values, some, segments, own, sums, running)
        else:
            _sum_apart(values, some, segments, own, sums)
        _spell(sums, window, cuts, own, some.centers, some.scales, some.codes)
    return found


def absolute_error(values: Floats, found: Encoded, window: int, word: int, alphabet: int) -> float:
    """The summed distance of the windows' readings from the medians of their letters."""
    places = alphabet ** np.arange(word - 1, -1, -1)
    return _absolute_error(values, found, _segments(window, word), medians(alphabet), places)


@intrinsic  # type: ignore[untyped-decorator]
def _in_fours(typing: Any, values: Any, first: Any, fours: Any, base: Any) -> Any:
    """`_distances` over `4 * fours` readings, four to an instruction.

    The compiler may not reorder a float sum itself, and with leave to do so it would choose
    another order on each machine.
    """

    def build(context: Any, code: Any, signature: Any, arguments: Any) -> Any:
        lanes = ir.VectorType(ir.DoubleType(), 4)
        readings = context.make_array(signature.args[0])(context, code, arguments[0]).data
        groups = code.bitcast(code.gep(readings, [arguments[1]]), lanes.as_pointer())
        places = [ir.IntType(32)(place) for place in range(4)]
        bases = lanes(None)
        for place in places:
            bases = code.insert_element(bases, arguments[3], place)
        size = cgutils.get_or_insert_function(
            code.module, ir.FunctionType(lanes, [lanes]), "llvm.fabs.v4f64"
        )
        sums = [cgutils.alloca_once_value(code, lanes(None)) for _ in range(3)]
        with cgutils.for_range(code, arguments[2]) as loop:
            apart = code.fsub(code.load(code.gep(groups, [loop.index]), align=8), bases)
            terms = apart, code.fmul(apart, apart), code.call(size, [apart])
            for total, term in zip(sums, terms, strict=True):
                code.store(code.fadd(code.load(total), term), total)
        parts = ([code.extract_element(code.load(total), at) for at in places] for total in sums)
        totals = [code.fadd(code.fadd(a, c), code.fadd(b, d)) for a, b, c, d in parts]
        return context.make_tuple(code, signature.return_type, totals)

    return types.UniTuple(types.float64, 3)(values, types.intp, types.intp, types.float64), build


@kernel
def _distances(values: Floats, first: int, end: int, base: float) -> tuple[float, float, float]:
    """The sums of `values[first:end] - base`: plain, squared and absolute. Unused ones are free."""
    plain, squared, absolute = _in_fours(values, first, end - first >> 2, base)
    for back in range(3):
        if back < (end - first & 3):
            apart = values[np.uint64(end - 1 - back)] - base
            plain, squared, absolute = plain + apart, squared + apart**2, absolute + abs(apart)
    return plain, squared, absolute


@kernel
def _sum_apart(
    values: Floats, found: Encoded, segments: _Segments, own: bool, sums: Floats
) -> None:
    """Sum each segment's distances from the window's base, and if `own` their squares too."""
    starts, bases, (edges, shares) = found.starts, found.centers, segments
    word = len(edges) - 1
    for i in range(len(starts)):
        start = starts[i]
        if own:
            bases[i] = values[start]
            sums[word, i] = _distances(values, start, start + edges[word], bases[i])[1]
        base, carried = bases[i], 0.0
        for j in range(word):
            end = start + edges[j + 1]
            total, carried = carried + _distances(values, start + edges[j], end, base)[0], 0.0
            if shares[j + 1] > 0:
                carried = -shares[j + 1] * (values[end] - base)
            sums[j, i] = total - carried


@kernel
def _sum_overlapping(
    values: Floats, found: Encoded, segments: _Segments, own: bool, sums: Floats, running: Floats
) -> None:
    """As `_sum_apart`, at a cost that does not grow with the window.

    Running sums go outwards from an anchor that lies in all the windows that use them. So a spike
    or a NaN touches only the windows that hold it, and rounding errors do not pile up.
    """
    starts, bases, (edges, shares) = found.starts, found.centers, segments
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
            sums[j, i], before = upto - before, upto
        sums[word, i] = squared[at + window] - squared[at]


@kernel
def _spell(
    sums: Floats, window: int, cuts: Floats, own: bool, centers: Floats, scales: Floats, codes: Ints
) -> None:
    """The inner loops run across windows, which lets them be vectorised."""
    word, count = len(sums) - 3, len(codes)
    squares, means, shifts = sums[word], sums[word + 1], sums[word + 2]
    for i in range(count):
        means[i], codes[i] = 0.0, 0
    for j in range(word):
        for i in range(count):
            means[i] += sums[j, i]
    for i in range(count):
        mean = means[i] / window if own else 0.0
        if own:
            centers[i] += mean
            scales[i] = math.sqrt(max(squares[i] / window - mean * mean, 0.0))
        shifts[i] = mean + _ROUNDING * abs(centers[i]) + _TIE * scales[i]
    for j in range(word):
        levels = sums[j]
        for i in range(count):
            levels[i] = levels[i] * (word / window) - shifts[i]
            codes[i] *= len(cuts) + 1
        for cut in cuts:
            for i in range(count):
                codes[i] += levels[i] > cut * scales[i]
    for i in range(count):
        if not (math.isfinite(means[i]) and math.isfinite(scales[i])):
            codes[i] = BROKEN
        elif scales[i] <= _ROUNDING * abs(centers[i]):
            codes[i] = FLAT


@kernel
def _absolute_error(
    values: Floats, found: Encoded, segments: _Segments, levels: Floats, places: Ints
) -> float:
    """Letters are taken from the left, since the processor reads ahead only in one direction."""
    (starts, codes, centers, scales), (edges, shares) = found, segments
    error = 0.0
    for i in range(len(starts)):
        start, code = starts[i], np.uint64(codes[i])
        for j in range(len(places)):
            first, end = start + edges[j], start + edges[j + 1]
            letter = code // np.uint64(places[j])
            code -= letter * np.uint64(places[j])
            level = centers[i] + scales[i] * levels[letter]
            total = _distances(values, first, end, level)[2]
            if shares[j] > 0:
                total -= shares[j] * abs(values[first] - level)
            if shares[j + 1] > 0:
                total += shares[j + 1] * abs(values[end] - level)
            error += total
    return error
