"""The windows that private shapes are sums over, each as whole numbers made from its own unit.

A window is held as its slowest cosine waves. Their amplitudes do not depend on how often it was
sampled, so no window needs to know the length of another.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from veilmine._runtime.arrays import Floats, Ints
from veilmine.io.times.durations import microseconds
from veilmine.series.parameters import MAX_READING, Scaling
from veilmine.series.read.readings import Series
from veilmine.series.shapes.tracks import Track
from veilmine.series.words.fixed_grid import grid_windows

ONE = 1 << 12
"""A normalised reading of 1, in whole numbers."""
MAX_NORMALIZED = 32
MAX_WAVES = 256
MAX_READINGS = 1 << 14
_COSINE = 1 << 14
_BLOCK_WINDOWS = 1 << 10
_FLAT = 1e-12  # A deviation this small a part of the mean is rounding.


@dataclass(frozen=True)
class Cutting:
    """How readings become windows. All of it is public. `scaling` goes with "global"."""

    window: int | str
    unit: str = "window"
    normalize: str = "window"
    variables: int = 1
    offset: int = 0
    scaling: Scaling | None = None
    bounds: tuple[float, float] | None = None
    max_windows: int | None = None


@dataclass(frozen=True, eq=False)
class UnitWindows:
    """A row for each window. Those of one unit are consecutive, and `units` rises.

    `waves` is windows x variables x waves. `levels` is windows x variables x 2: the mean and the
    deviation that normalised the window, where the bounds are -`ONE` and `ONE`.
    """

    units: Ints
    sizes: Ints
    waves: NDArray[np.int32]
    levels: NDArray[np.int32]


def cosines(size: int, waves: int) -> Floats:
    """Waves x readings. The waves are orthogonal, and each has a mean square of 1."""
    turns = np.outer(np.arange(waves), np.arange(size) + 0.5) / size
    return np.asarray(np.cos(np.pi * turns) * np.sqrt(1 + (np.arange(waves) > 0))[:, None])


def cut_windows(series: Sequence[Series], cutting: Cutting) -> UnitWindows:
    """The complete windows of series that were read privately. Nothing here raises or warns."""
    owners: dict[str, list[Series]] = {}
    for each in series:
        owners.setdefault(each.owner, []).append(each)
    parts = [
        (number, part)
        for number, variables in enumerate(owners.values())
        if len(variables) == cutting.variables and len({*map(len, variables)}) == 1
        for part in _windows_of(variables, cutting)
    ]
    return _joined(parts, cutting)


def track_windows(tracks: Sequence[Track], cutting: Cutting) -> UnitWindows:
    """The windows that a search without noise has placed, less the flat ones."""
    parts = []
    for number, track in enumerate(tracks):
        starts, size = track.starts[: cutting.max_windows], track.placement.window
        whole = _whole_series(track.variables, cutting) if len(starts) else None
        for first in range(0, len(starts), _BLOCK_WINDOWS):
            readings = track.windows(starts[first : first + _BLOCK_WINDOWS])
            readings = readings.reshape(-1, cutting.variables, size)
            if whole is None:
                readings = readings[np.ptp(readings, axis=2).any(axis=1)]
            if len(readings):
                reference = readings if whole is None else whole
                parts.append((number, _encode(readings, reference, cutting)))
    return _joined(parts, cutting)


def _joined(parts: list[tuple[int, UnitWindows]], cutting: Cutting) -> UnitWindows:
    """All the parts, each of which comes with the number of its series."""
    count, width = (
        sum(len(p.sizes) for _, p in parts),
        max([1, *(p.waves.shape[2] for _, p in parts)]),
    )
    held = UnitWindows(
        np.arange(count),
        np.empty(count, np.int64),
        np.zeros((count, cutting.variables, width), np.int32),
        np.empty((count, cutting.variables, 2), np.int32),
    )
    done = 0
    for number, part in parts:
        rows = slice(done, done := done + len(part.sizes))
        held.sizes[rows], held.levels[rows] = part.sizes, part.levels
        held.waves[rows, :, : part.waves.shape[2]] = part.waves
        if cutting.unit == "series":
            held.units[rows] = number
    return held


def _windows_of(variables: list[Series], cutting: Cutting) -> Iterator[UnitWindows]:
    window, left = cutting.window, cutting.max_windows or len(variables[0])
    length, by_clock = (window, False) if isinstance(window, int) else (microseconds(window), True)
    whole = _whole_series(variables, cutting)
    for block in grid_windows(variables[0], length, length, cutting.offset, by_clock):
        block = block.where(block.sizes <= MAX_READINGS)
        if not len(block.firsts):
            continue
        origin = int(block.firsts[0])
        values = _read(variables, origin, int(block.firsts[-1] + block.sizes[-1]))
        missing = np.append(0, np.cumsum(np.isnan(values).any(axis=0)))
        block = block.where(
            missing[block.firsts - origin + block.sizes] == missing[block.firsts - origin]
        )
        block = block.where(np.arange(len(block.firsts)) < left)
        left -= len(block.firsts)
        for size in np.unique(block.sizes).tolist():
            places = (block.firsts[block.sizes == size] - origin)[:, None] + np.arange(size)
            readings = np.ascontiguousarray(values[:, places].transpose(1, 0, 2))
            yield _encode(readings, readings if whole is None else whole, cutting)


def _whole_series(variables: Sequence[Series], cutting: Cutting) -> Floats | None:
    """All complete readings as one window, if those are what normalises the others."""
    if cutting.normalize != "series":
        return None
    everything = _read(variables, 0, len(variables[0]))
    return everything[:, np.isfinite(everything).all(axis=0)][None]


def _read(variables: Sequence[Series], start: int, stop: int) -> Floats:
    values = np.stack([each.read(start, stop) for each in variables])
    return np.where(np.abs(values) <= MAX_READING, values, np.nan)


def _encode(readings: Floats, reference: Floats, cutting: Cutting) -> UnitWindows:
    """Windows x variables x readings, normalised by the `reference` of each, or of all."""
    count, variables, size = readings.shape
    if cutting.scaling is None:
        center, scale = reference.mean(axis=2, keepdims=True), reference.std(axis=2, keepdims=True)
        scale[scale <= _FLAT * np.abs(center)] = np.inf
    else:
        center, scale = map(np.asarray, cutting.scaling)
    with np.errstate(over="ignore"):
        normalized = np.clip((readings - center) / scale, -MAX_NORMALIZED, MAX_NORMALIZED)
    # Whole numbers below 2**53 multiply exactly, so a row's place in the block cannot matter.
    sums = np.rint(normalized * ONE).reshape(-1, size) @ _whole_cosines(size)
    waves = np.rint(sums / (size * _COSINE)).astype(np.int32).reshape(count, variables, -1)
    levels = np.zeros((count, variables, 2), np.int32)
    if cutting.bounds is not None:
        low, high = cutting.bounds
        within = (np.clip(reference, low, high) - low) / (high - low) * 2 - 1
        levels[:] = np.rint(np.stack([within.mean(axis=2), within.std(axis=2)], axis=2) * ONE)
    return UnitWindows(np.arange(count), np.full(count, size), waves, levels)


@lru_cache(4)
def _whole_cosines(size: int) -> Floats:
    return np.asarray(np.rint(cosines(size, min(size, MAX_WAVES)).T * _COSINE))
