"""Windows as forms: each variable less a mean, and divided by a deviation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from veilmine._runtime.arrays import Flags, Floats
from veilmine._runtime.compiled import vector_kernel
from veilmine.series.parameters import Scaling

_FLAT = 1e-12  # A deviation up to this share of the mean comes from rounding.


class Normalised(NamedTuple):
    """A form for each window, and the mean and deviation of each of its variables' readings.

    A window is `flat` if it was to be scaled by its own deviation and has none. Its form is zero.
    """

    forms: Floats
    means: Floats
    deviations: Floats
    flat: Flags


def normalise(readings: Floats, variables: int, scalings: Sequence[Scaling] | None) -> Normalised:
    """Scale each variable in each row by its one of `scalings`, or else by itself."""
    parts = readings.reshape(len(readings) * variables, readings.shape[1] // variables).view()
    parts.flags.writeable = False
    forms, means, deviations = np.empty(parts.shape), np.empty(len(parts)), np.empty(len(parts))
    _normalise(parts, np.array(scalings or (), np.float64).reshape(-1, 2), forms, means, deviations)
    spreads = deviations.reshape(-1, variables)
    flat = np.zeros(len(readings), np.bool_) if scalings else spreads.max(axis=1) == 0
    return Normalised(forms.reshape(readings.shape), means.reshape(-1, variables), spreads, flat)


@vector_kernel
def _normalise(
    parts: Floats, scalings: Floats, forms: Floats, means: Floats, deviations: Floats
) -> None:
    width = parts.shape[1]
    for i in range(len(parts)):
        total = squares = 0.0
        for j in range(width):
            total += parts[i, j]
        center = total / width
        for j in range(width):
            squares += (parts[i, j] - center) ** 2
        scale = np.sqrt(squares / width)
        scale = scale if scale > _FLAT * abs(center) else 0.0
        means[i], deviations[i] = center, scale
        if len(scalings):
            center, scale = scalings[i % len(scalings), 0], scalings[i % len(scalings), 1]
        factor = 1 / scale if scale > 0 else 0.0
        for j in range(width):
            forms[i, j] = (parts[i, j] - center) * factor
