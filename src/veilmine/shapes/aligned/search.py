"""The search for aligned motifs: centres from a sample, then passes over all windows."""

from functools import partial
from typing import NamedTuple

import numpy as np

from veilmine._runtime.arrays import Floats, Ints
from veilmine._runtime.threads import parallel_map
from veilmine.shapes.aligned.centres import Prototype, find_prototypes, seed_rows
from veilmine.shapes.aligned.outlines import Outlines, SlidingWindows, Stretch
from veilmine.shapes.aligned.spacing import dips, keep_apart, least_spacing, near

_REFERENCES = 256
_SUSPECTS = 128
UNUSUAL_SCORE = 2.0


class Alignment(NamedTuple):
    """The places of each pattern's occurrences, commonest first; unusual places, worst first."""

    patterns: list[Ints]
    unusual: Ints
    scores: Floats
    windows: int
    flat: int


def align(windows: SlidingWindows, top: int | None = None) -> Alignment:
    """The aligned motifs of sliding windows, at most `top` if given, and the unusual stretches."""
    sample = windows.sample()
    patterns, count, flat = _occurrences(windows, find_prototypes(sample, windows.window, top))
    taken = np.sort(np.concatenate([np.empty(0, np.int64), *patterns]))
    return Alignment(patterns, *_unusual(windows, sample, taken), count, flat)


def _occurrences(windows: SlidingWindows, centres: list[Prototype]) -> tuple[list[Ints], int, int]:
    """Where claims overlap, the clearer pattern wins, and within a pattern the nearer window."""
    found, counts, flats = zip(
        *parallel_map(partial(_claims, windows, centres), windows.blocks()), strict=True
    )
    claims = np.concatenate(found)
    claims = claims[np.lexsort((claims["distance"], claims["pattern"]))]
    claims = claims[keep_apart(claims["place"].copy(), least_spacing(windows.window))]
    patterns = [np.sort(claims["place"][claims["pattern"] == i]) for i in range(len(centres))]
    recurring = [places for places in patterns if len(places) > 1]
    return sorted(recurring, key=len, reverse=True), sum(counts), sum(flats)


_CLAIM = np.dtype([("place", np.int64), ("pattern", np.int32), ("distance", np.float32)])


def _claims(
    windows: SlidingWindows, centres: list[Prototype], block: list[Stretch]
) -> tuple[np.ndarray, int, int]:
    outlines = windows.outlines(block)
    claims = [np.empty(0, _CLAIM)]
    for pattern, centre in enumerate(centres):
        distances = outlines.distances(centre.points[None])[0]
        distances[outlines.flat] = np.inf
        rows = dips(distances, outlines.places, windows.window // 8, centre.radius)
        claim = np.empty(len(rows), _CLAIM)
        claim["place"], claim["pattern"] = outlines.places[rows], pattern
        claim["distance"] = distances[rows]
        claims.append(claim)
    return np.concatenate(claims), len(outlines.places), int(outlines.flat.sum())


def _unusual(windows: SlidingWindows, sample: Outlines, taken: Ints) -> tuple[Ints, Floats]:
    """Windows outside every occurrence that are far even from their nearest neighbour.

    A few reference windows name the suspects, and the whole sample judges them. The score is the
    distance to the nearest window elsewhere, as a multiple of the references' median.
    """
    window = windows.window
    references = sample.take(seed_rows(sample, _REFERENCES))
    usual = _nearest(references.take(slice(None, None, 4)), sample, window)
    if not np.isfinite(usual).any():
        return np.empty(0, np.int64), np.empty(0)

    def worst(outlines: Outlines, distances: Floats) -> tuple[Outlines, Floats]:
        rows = np.argsort(-distances, kind="stable")
        rows = rows[keep_apart(outlines.places[rows], window // 4 + 1)][:_SUSPECTS]
        return outlines.take(rows), distances[rows]

    def screen(block: list[Stretch]) -> tuple[Outlines, Floats]:
        outlines = windows.outlines(block, max(1, window // 16 // windows.step))
        outlines = outlines.take(~near(outlines.places, taken, least_spacing(window)))
        return worst(outlines, _nearest(outlines, references, window))

    suspects, distances = sample.take(slice(0)), np.empty(0)
    for more, theirs in parallel_map(screen, windows.blocks()):
        suspects, distances = worst(Outlines.join([suspects, more]), np.append(distances, theirs))
    typical = max(float(np.median(usual[np.isfinite(usual)])), 1e-3)
    scores = np.sqrt(_nearest(suspects, sample, window) / typical)
    rows = np.argsort(-scores, kind="stable")
    rows = rows[np.isfinite(scores[rows]) & (scores[rows] >= UNUSUAL_SCORE)]
    rows = rows[keep_apart(suspects.places[rows], window)]
    return suspects.places[rows], scores[rows]


def _nearest(outlines: Outlines, others: Outlines, window: int) -> Floats:
    """The distance from each outline to the nearest of `others` that it does not overlap."""
    nearest = np.empty(len(outlines.places))
    size = max(1, 2**21 // max(1, len(others.places)))
    for done in range(0, len(nearest), size):
        some = outlines.take(slice(done, done + size))
        distances = others.distances(some.points)
        distances[np.abs(some.places[:, None] - others.places) < window] = np.inf
        nearest[done : done + size] = distances.min(axis=1, initial=np.inf)
    return nearest.clip(0)
