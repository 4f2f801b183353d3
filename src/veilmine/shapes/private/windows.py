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
from veilmine.series.parameters import Scaling
from veilmine.series.tracks import Track
from veilmine.shapes.normalising import normalise

ONE = 1 << 12
"""A normalised reading of 1, in whole numbers."""
MAX_NORMALIZED = 32
MAX_WAVES = 256
MAX_READINGS = 1 << 14
_COSINE = 1 << 14

Wholes = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class UnitWindows:
    """A row for each window. Those of one unit are consecutive, and `units` rises.

    `waves` is windows x variables x waves. `levels` is windows x variables x 2: the mean and the
    deviation that normalised the window, where the bounds are -`ONE` and `ONE`.
    """

    units: Ints
    sizes: Ints
    waves: Wholes
    levels: Wholes


def cosines(size: int, waves: int) -> Floats:
    """Waves x readings. The waves are orthogonal, and each has a mean square of 1."""
    turns = np.outer(np.arange(waves), np.arange(size) + 0.5) / size
    return np.asarray(np.cos(np.pi * turns) * np.sqrt(1 + (np.arange(waves) > 0))[:, None])


def unit_windows(tracks: Sequence[Track], variables: int, unit: str | None) -> UnitWindows:
    """The whole windows of tracks, of which those of one name are consecutive. Nothing raises.

    With no `unit` the run is exact, and leaves the flat windows out.
    """
    waves = min(max([1, *(track.placement.window for track in tracks)]), MAX_WAVES)
    empty = np.empty((0, variables, waves), np.int32), np.empty((0, variables, 2), np.int32)
    parts, owners = [(np.empty(0, np.int64), np.empty(0, np.int64), *empty)], dict[str, int]()
    for track in tracks:
        owner = owners.setdefault(track.name, len(owners))
        for own, levels in _encoded(track, waves, with_flat=unit is not None):
            size = np.full(len(own), track.placement.window)
            parts.append((np.full(len(own), owner), size, own, levels))
    units, *others = map(np.concatenate, zip(*parts, strict=True))
    return UnitWindows(units if unit == "series" else np.arange(len(units)), *others)


def _encoded(track: Track, waves: int, *, with_flat: bool) -> Iterator[tuple[Wholes, Wholes]]:
    """Blocks of a track's windows, as their first `waves` and their levels."""
    asked, variables, size = track.asked, len(track.variables), track.placement.window
    bounds = Scaling.of_bounds(*asked.bounds or (-1, 1))
    scalings = track.scalings([bounds] * variables if asked.normalize == "global" else None)
    for block in track.blocks(len(track.starts)):
        forms, *moments, flat = normalise(track.windows(track.starts[block]), variables, scalings)
        # Whole numbers below 2**53 multiply exactly, so a row's place in the block cannot matter.
        whole = np.rint(forms.clip(-MAX_NORMALIZED, MAX_NORMALIZED) * ONE).reshape(-1, size)
        own = np.zeros((len(whole), waves), np.int32)
        own[:, :size] = np.rint(whole @ _whole_cosines(size) / (size * _COSINE))
        if asked.normalize == "series":
            moments = list(np.broadcast_to(np.array(scalings).T[:, None], np.shape(moments)))
        # Readings within the bounds could have no other mean and deviation than these.
        level = (moments[0] - bounds.center).clip(-bounds.scale, bounds.scale) / bounds.scale
        deviation = np.minimum(moments[1], bounds.scale * np.sqrt(1 - level**2)) / bounds.scale
        levels, kept = np.rint(np.stack([level, deviation], axis=2) * ONE), ~flat | with_flat
        yield own.reshape(-1, variables, waves)[kept], levels[kept].astype(np.int32)


@lru_cache(4)
def _whole_cosines(size: int) -> Floats:
    return np.asarray(np.rint(cosines(size, min(size, MAX_WAVES)).T * _COSINE))
