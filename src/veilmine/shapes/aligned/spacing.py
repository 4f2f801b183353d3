"""Choosing the best windows that keep their distance from one another."""

import numpy as np
from numpy.typing import NDArray

from veilmine._runtime.arrays import Flags, Ints
from veilmine._runtime.compiled import kernel

Singles = NDArray[np.float32]


def least_spacing(window: int) -> int:
    """How close two occurrences may start: a cycle can be a tenth shorter than the window."""
    return window - window // 10


@kernel
def keep_apart(places: Ints, spacing: int) -> Flags:
    """Which `places`, given best first, lie at least `spacing` from every one kept before."""
    kept = np.zeros(len(places), np.bool_)
    if len(places) == 0:
        return kept
    first = places.min() - spacing
    # A cell is `spacing` wide, so it holds one place at most.
    cells = np.full((places.max() - first) // spacing + 2, first - spacing, np.int64)
    for i in range(len(places)):
        place = places[i]
        cell = (place - first) // spacing
        if (
            abs(place - cells[cell - 1]) >= spacing
            and abs(place - cells[cell]) >= spacing
            and abs(place - cells[cell + 1]) >= spacing
        ):
            cells[cell], kept[i] = place, True
    return kept


@kernel
def dips(distances: Singles, places: Ints, reach: int, limit: float) -> Ints:
    """The windows within `limit` that no window up to `reach` away beats; `places` ascend."""
    found = np.empty(len(places), np.int64)
    count = 0
    for i in range(len(places)):
        distance = distances[i]
        if not distance <= limit:
            continue
        left, right = i - 1, i + 1
        while True:
            before = left >= 0 and places[i] - places[left] <= reach
            after = right < len(places) and places[right] - places[i] <= reach
            if (before and distances[left] <= distance) or (after and distances[right] < distance):
                break
            if not (before or after):
                found[count] = i
                count += 1
                break
            left, right = left - 1, right + 1
    return found[:count].copy()


def matches(distances: Singles, places: Ints, window: int, limit: float) -> Ints:
    """The best-aligned windows within `limit`, nearest first, without those that overlap them."""
    rows = dips(distances, places, window // 8, limit)
    rows = rows[np.argsort(distances[rows], kind="stable")]
    return rows[keep_apart(places[rows], least_spacing(window))]


def near(places: Ints, others: Ints, spacing: int) -> Flags:
    """Which `places` lie closer than `spacing` to one of the ascending `others`."""
    before = np.searchsorted(others, places - spacing, "right")
    return np.asarray(np.searchsorted(others, places + spacing) > before)
