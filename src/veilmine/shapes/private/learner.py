"""`learn_shapes`: curves and shares from noisy sums. It never holds a reading."""

from typing import NamedTuple

import numpy as np

from veilmine._runtime.arrays import Floats
from veilmine.density.uncertainty.intervals import Z
from veilmine.io.times.durations import microseconds
from veilmine.privacy.dp.noisy_sums import NoisySums
from veilmine.series.parameters import Scaling
from veilmine.series.read.timeline import ROUND_INTERVALS
from veilmine.shapes.parameters import ShapeParameters
from veilmine.shapes.private.centres import CentreSearch, active_waves
from veilmine.shapes.private.queries import WHOLE, Shares, SizeCounts
from veilmine.shapes.private.windows import MAX_READINGS, MAX_WAVES, ONE, UnitWindows, cosines
from veilmine.shapes.results import Shape

_SIZE_SHARE = 0.03
_SHARES_SHARE = 0.1
_LEVELS_SHARE = 0.2  # In place of the above, if the data's units are asked for.
_PLAIN = 4  # So many deviations of noise are not chance.


class NoisyShapes(NamedTuple):
    """The shapes, commonest first, among about so many `units`; and the noise in each count.

    A count is in units, each of which is shared evenly among its windows.
    """

    shapes: list[Shape]
    units: float = 0.0
    count_error: float = 0.0


def learn_shapes(
    sums: NoisySums[UnitWindows], asked: ShapeParameters, variables: int, budget: float = 1.0
) -> NoisyShapes:
    """Spend a share of the budget on `top` shapes, or on as many as the noise tells apart."""
    size, units, spent = _size_and_units(sums, asked.window)
    if size is None:
        return NoisyShapes([])
    left, levels = budget - spent, asked.bounds is not None and asked.normalize != "global"
    last = left * (_LEVELS_SHARE if levels else _SHARES_SHARE)
    search = CentreSearch(sums, units, active_waves(asked, variables, size))
    curves = search.run(asked.top, left - last)
    query = Shares(curves.centres, levels)
    answer, scale = sums.measure(query, last), query.radius(variables) / (ONE * WHOLE)
    totals, sigma = answer.values.reshape(len(curves.waves), -1) * scale, answer.sigma * scale
    forms = curves.waves @ cosines(size, curves.waves.shape[2])
    errors = np.sqrt(curves.variances.sum(axis=2).mean(axis=1)).tolist()
    counts = np.maximum(totals[:, 0], 0)
    means, doubts = _pooled_levels(totals[:, 1:], np.maximum(counts, sigma), sigma)
    units, shapes = max(float(counts.sum()), sigma), []
    for each in np.argsort(-counts, kind="stable"):
        share = float(counts[each]) / units
        margin = Z * sigma / units * ((1 - share) ** 2 + (len(counts) - 1) * share**2) ** 0.5
        curve, error = _in_units(forms[each], errors[each], means[each], doubts[each], asked)
        shapes.append(
            Shape(
                form=tuple(forms[each].ravel().tolist()),
                shape=None if curve is None else tuple(curve.ravel().tolist()),
                count=round(counts[each]),
                share=share,
                share_low=max(share - margin, 0.0),
                share_high=min(share + margin, 1.0),
                form_error=errors[each],
                shape_error=error,
            )
        )
    return NoisyShapes(shapes, units, sigma)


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
    form: Floats, error: float, means: Floats, doubts: Floats, asked: ShapeParameters
) -> tuple[Floats | None, float | None]:
    """The form at its windows' mean level and deviation, whose variances are `doubts`."""
    if asked.bounds is None:
        return None, None
    low, high = asked.bounds
    if asked.normalize == "global":
        center, scale = Scaling.of_bounds(low, high)
        return np.clip(center + scale * form, low, high), scale * error
    level, deviation = np.clip(means[::2, None], -1, 1), np.clip(means[1::2, None], 0, 1)
    curve, half = np.clip(level + deviation * form, -1, 1), (high - low) / 2
    noise = doubts[::2, None] + doubts[1::2, None] * (form**2 + error**2) + (deviation * error) ** 2
    return low + half * (curve + 1), half * min(float(np.sqrt(noise.mean())), 1)
