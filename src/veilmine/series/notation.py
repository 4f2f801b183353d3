"""How readings are written in a result: rounded figures and sparklines."""

import math

import numpy as np

from veilmine._runtime.arrays import Floats

_BARS = "▁▂▃▄▅▆▇█"
_SPARK = 28


def figure(number: float | None) -> str:
    """Four significant digits, or all the whole ones."""
    if number is None or math.isinf(number):
        return "unknown" if number is None else "unbounded"
    return f"{number:.0f}" if 1000 <= abs(number) < 1e12 else f"{number:.4g}"


def sparkline(values: Floats) -> str:
    """At most `_SPARK` bars, each as high as the mean of its part of `values`."""
    means = np.array([part.mean() for part in np.array_split(values, min(len(values), _SPARK))])
    heights = (means - means.min()) / (np.ptp(means) or 1.0) * (len(_BARS) - 1)
    return "".join(_BARS[round(height)] for height in heights.tolist())


def value_range(values: Floats) -> str:
    return f"{figure(values.min())} to {figure(values.max())}"
