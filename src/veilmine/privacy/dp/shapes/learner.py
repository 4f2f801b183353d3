"""`learn_shapes`: curves and shares from noisy sums. It never holds a reading."""

from dataclasses import dataclass

import numpy as np

from veilmine._runtime.arrays import Floats
from veilmine.io.times.durations import microseconds
from veilmine.privacy.dp.noisy_sums import NoisySums
from veilmine.privacy.dp.shapes.centres import CentreSearch, Curves
from veilmine.privacy.dp.shapes.queries import WHOLE, Centres, Shares, SizeCounts
from veilmine.privacy.dp.shapes.windows import (
    MAX_READINGS,
    MAX_WAVES,
    ONE,
    Cutting,
    UnitWindows,
    cosines,
)
from veilmine.series.read.timeline import ROUND_INTERVALS
from veilmine.series.shapes.kmeans import needed_gain

MOST_CHOSEN = 8
_SIZE_SHARE = 0.03
_SHARES_SHARE = 0.1
_LEVELS_SHARE = 0.2  # In place of the above, if the data's units are asked for.
_NOISES_A_SHAPE = 16  # The units that a shape needs, in deviations of the whole budget's noise.
_PLAIN = 4  # So many deviations of noise are not chance.
_FAINT = 2  # A count below so many deviations may be noise alone.


@dataclass(frozen=True, eq=False)
class NoisyShape:
    """Curves are variables x readings. An error is the deviation that the noise causes.

    `count` is in units, each of which is shared evenly among its windows.
    """

    form: Floats
    form_error: float
    shape: Floats | None
    shape_error: float | None
    count: float
    count_error: float
    share: float
    share_error: float

    @property
    def faint(self) -> bool:
        """Whether noise alone could have given this count."""
        return self.count < _FAINT * self.count_error


@dataclass(frozen=True, eq=False)
class NoisyShapes:
    """The shapes, the commonest first, among about so many `units`."""

    shapes: list[NoisyShape]
    units: float


def learn_shapes(
    sums: NoisySums[UnitWindows], cutting: Cutting, top: int | None, budget: float = 1.0
) -> NoisyShapes:
    """Spend a share of the budget on `top` shapes, or on as many as the noise tells apart."""
    size, units, spent = _size_and_units(sums, cutting.window)
    left = budget - spent
    if size is None:
        return NoisyShapes([], 0.0)
    active = _active_waves(cutting, size)
    levels = cutting.bounds is not None and cutting.scaling is None
    last = left * (_LEVELS_SHARE if levels else _SHARES_SHARE)
    count = top or int(np.clip(units / (_NOISES_A_SHAPE * sums.sigma(budget)), 1, MOST_CHOSEN))
    curves = CentreSearch(sums, units, active).run(count, left - last, merge=top is None)
    query = Shares(curves.centres, levels)
    answer, scale = sums.measure(query, last), query.radius(cutting.variables) / (ONE * WHOLE)
    totals = answer.values.reshape(len(curves.waves), -1) * scale
    return _described(curves, totals, answer.sigma * scale, size, cutting)


def exact_centres(
    sums: NoisySums[UnitWindows], cutting: Cutting, windows: int, size: int, top: int | None
) -> Centres:
    """The same search on sums that have no noise, among so many windows of `size` readings.

    Without `top`, centres are added by the rule of one machine. Normalised readings have a mean
    square of 1, so the error is 1 less that of the centres.
    """

    def search(count: int) -> tuple[Centres, float]:
        active = _active_waves(cutting, size)
        curves = CentreSearch(sums, windows, active).run(count, 1.0, merge=False)
        counts = sums.measure(Shares(curves.centres, False), 1.0).values.ravel()
        squares = (curves.waves**2).sum(axis=2).mean(axis=1)
        return curves.centres, max(1 - float(counts @ squares / counts.sum()), 0.0)

    chosen, variance = search(top or 1)
    before = variance
    for count in range(2, 0 if top else min(MOST_CHOSEN, windows // 2) + 1):
        if count > len(chosen) + 2:
            break
        centres, error = search(count)
        width = size * cutting.variables
        if before - error > needed_gain(variance, before, windows - count + 1, width):
            chosen = centres
        before = min(before, error)
    return chosen


def _active_waves(cutting: Cutting, size: int) -> Floats:
    active = np.ones((cutting.variables, min(size, MAX_WAVES)))
    active[:, 0] = cutting.normalize != "window"
    return active


def possible_sizes(window: int | str) -> tuple[int, ...]:
    """The readings that a window may have: for a duration, those at each round interval."""
    if isinstance(window, int):
        return (window,)
    length = microseconds(window)
    sizes = {length // each for each in ROUND_INTERVALS.tolist() if length % each == 0}
    return tuple(sorted(size for size in sizes if 2 <= size <= MAX_READINGS)) or (MAX_WAVES,)


def _size_and_units(
    sums: NoisySums[UnitWindows], window: int | str
) -> tuple[int | None, float, float]:
    """The commonest size, if any rises above the noise; the units; and the share spent."""
    sizes = possible_sizes(window)
    counts, precision, spent = np.zeros(len(sizes)), 0.0, 0.0
    for share in _SIZE_SHARE, 3 * _SIZE_SHARE:
        answer = sums.measure(SizeCounts(sizes), share)
        added, spent = (WHOLE / answer.sigma) ** 2, spent + share
        counts += (answer.values.ravel() / WHOLE - counts) * added / (precision + added)
        precision += added
        if (plain := counts > _PLAIN / np.sqrt(precision)).any():
            return sizes[counts.argmax()], float(counts[plain].sum()), spent
    return None, 0.0, spent


def _described(
    curves: Curves, totals: Floats, sigma: float, size: int, cutting: Cutting
) -> NoisyShapes:
    basis = cosines(size, curves.waves.shape[2])
    forms, errors = curves.waves @ basis, np.sqrt(curves.variances.sum(axis=2).mean(axis=1))
    counts = np.maximum(totals[:, 0], 0)
    means, doubts = _pooled_levels(totals[:, 1:], np.maximum(counts, sigma), sigma)
    units, shapes = max(float(counts.sum()), sigma), []
    for each in np.argsort(-counts, kind="stable"):
        count, form, error = float(counts[each]), forms[each], float(errors[each])
        share = count / units
        doubt = sigma / units * np.sqrt((1 - share) ** 2 + (len(counts) - 1) * share**2)
        in_units = _in_units(form, error, means[each], doubts[each], cutting)
        shapes.append(NoisyShape(form, error, *in_units, count, sigma, share, float(doubt)))
    return NoisyShapes(shapes, units)


def _pooled_levels(sums: Floats, counts: Floats, sigma: float) -> tuple[Floats, Floats]:
    """Each shape's means, shrunk towards those of all windows, and their variances."""
    shapes, parts = len(counts), counts[:, None] / counts.sum()
    pooled = np.clip(sums.sum(axis=0) / counts.sum(), -1, 1)
    # The count that a sum is divided by has noise too.
    noise = (sigma / counts[:, None]) ** 2 * (1 + pooled**2)
    own, usual = sums / counts[:, None] - pooled, (parts * noise).sum(axis=0)
    apart = np.maximum((parts * own**2).sum(axis=0) - usual * (1 - 1 / shapes), 0.15 * usual)
    kept = apart / (apart + noise)
    return pooled + kept * own, kept * noise + (1 - kept) ** 2 * (parts**2 * noise).sum(axis=0)


def _in_units(
    form: Floats, error: float, means: Floats, doubts: Floats, cutting: Cutting
) -> tuple[Floats | None, float | None]:
    """The form at its windows' mean level and deviation, whose variances are `doubts`."""
    if cutting.bounds is None:
        return None, None
    low, high = cutting.bounds
    if cutting.scaling is not None:
        center, scale = cutting.scaling
        return np.clip(center + scale * form, low, high), scale * error
    level, deviation = np.clip(means[::2, None], -1, 1), np.clip(means[1::2, None], 0, 1)
    curve, half = np.clip(level + deviation * form, -1, 1), (high - low) / 2
    noise = doubts[::2, None] + doubts[1::2, None] * (form**2 + error**2) + (deviation * error) ** 2
    return low + half * (curve + 1), half * min(float(np.sqrt(noise.mean())), 1)
