"""Intervals as a person reads them: beside their figures, under a sentence on what they cover."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilmine.density.uncertainty.accuracy import ALTERED, UNRECORDED, Accuracy

_DECIMALS = {"support": 4, "confidence": 3, "lift": 2, "risk_ratio": 2}


def with_intervals(
    columns: Mapping[str, NDArray[Any]], intervals: Mapping[str, NDArray[Any]]
) -> dict[str, NDArray[Any]]:
    """The columns with each interval in the cell of its figure, and then the marks."""
    shown = dict(columns)
    for name in _DECIMALS:
        if f"{name}_low" in intervals:
            ends = columns[name], intervals[f"{name}_low"], intervals[f"{name}_high"]
            rows = zip(*(each.tolist() for each in ends), strict=True)
            shown[name] = np.array([_cell(_DECIMALS[name], *row) for row in rows], object)
    if "significant" in intervals:
        marks = np.where(intervals["significant"], "yes", "no")
        shown["significant"] = np.where(intervals.get("altered", False), "altered", marks)
        shown["significant"] = shown["significant"].astype(object)
    elif "altered" in intervals:
        shown["altered"] = np.where(intervals["altered"], "altered", "").astype(object)
    return shown


def interval_notes(accuracy: Accuracy) -> list[str]:
    """What the intervals allow for, and why some figures have none."""
    if accuracy.uncertainty is None:
        return [UNRECORDED]
    cut = " They are wider because --given cuts through a bin." * (accuracy.blur > 0)
    covered = f"In brackets: 95% intervals for the population, allowing for {accuracy.covers}.{cut}"
    return [covered, *[ALTERED] * bool(accuracy.altered_columns)]


def _cell(decimals: int, value: float, low: float, high: float) -> str:
    """The bounds are rounded outwards, so that an interval never looks narrower than it is."""
    while 0 < value < 10 ** (1 - decimals):
        decimals += 1
    if np.isnan(low):
        return f"{value:.{decimals}f}"
    scale = 10**decimals
    low, high = np.floor(low * scale) / scale, np.ceil(high * scale) / scale
    return f"{value:.{decimals}f} [{low:.{decimals}f}, {high:.{decimals}f}]"
