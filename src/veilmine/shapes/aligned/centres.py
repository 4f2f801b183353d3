"""Finding the centres of aligned motifs, and their radii, in a bounded sample of windows.

Distances here are mean squared differences, so 2 (1 - correlation) between z-normalised windows.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.fft import dct

from veilmine._runtime.arrays import Flags, Ints
from veilmine.shapes.aligned.outlines import Outlines, outline_size
from veilmine.shapes.aligned.spacing import Singles, least_spacing, matches, near

SEEDS = 1024
MOST_CHOSEN = 8
_SEEDS_AT_ONCE = 64
_PROBES = 32
_ROUNDS = 3
_SPARE_ROUNDS = 16
# Added to distances before a ratio is taken, so that exact copies do not leave an endless gap.
_FLOOR = 5e-4
# What size alone is worth beside a gap, and the powers of size for whole and for split groups.
_SIZE_CREDIT = 0.3
_BROAD, _TIGHT = 0.5, 0.05
# A group is split if this share of it lies in parts, each at most `_PART` of it, with such a gap.
_MIXED_SHARE, _PART, _CLEAR_GAP = 0.3, 0.6, 0.8
# A match lies this many deviations below the mean distance, kept within these correlations.
_DEVIATIONS = 3.0
_LOOSE, _STRICT = 0.6, 0.9
# Without `top`, the search ends at a group that scores under this share of the first.
_WEAKEST = 0.3
# Phases whose spread is within this factor of the least count as equally good.
_SLACK = 1.25


class Prototype(NamedTuple):
    """An outline, and the distance within which a window is an occurrence of it."""

    points: Singles
    radius: float


class _Seed(NamedTuple):
    """A window's matches, nearest first and so itself first, as far as `limit`.

    `credit` is what each match is worth where no gap sets the matches apart.
    """

    rows: Ints
    distances: Singles
    limit: float
    credit: float = _SIZE_CREDIT

    def among(self, free: Flags, *, distinct: bool) -> "_Seed":
        """The `free` matches; if `distinct`, only those nearer than every match that is taken."""
        kept, limit = free[self.rows], self.limit
        if distinct and not kept.all():
            first = int(kept.argmin())
            kept[first:], limit = False, float(self.distances[first])
        return _Seed(self.rows[kept], self.distances[kept], limit, self.credit)


class _Group(NamedTuple):
    """Matches of a seed. `gap` is the log of how much further the next match is than the last."""

    rows: Ints
    score: float
    gap: float


def seed_rows(sample: Outlines, count: int) -> Ints:
    """Windows spread over the sample. Steps of the golden ratio fall in step with no period."""
    rows = np.flatnonzero(~sample.flat)
    if len(rows) <= count:
        return rows
    turns = np.arange(count) * (5**0.5 - 1) / 2 % 1
    return np.unique(rows[(turns * len(rows)).astype(np.int64)])


def find_prototypes(sample: Outlines, window: int, top: int | None) -> list[Prototype]:
    """The clearest group of matches, then the clearest among the readings left, and so on."""
    sample = sample.take(~sample.flat) if sample.flat.any() else sample
    strictest = _strictest(sample, window)
    seeds = list(_seeds(sample, window, strictest))
    free = np.ones(len(sample.places), np.bool_)
    mixed = np.zeros_like(free)
    centres: list[Prototype] = []
    first = 0.0
    for _ in range((top or MOST_CHOSEN) + _SPARE_ROUNDS):
        seeds = [seed.among(free, distinct=top is None) for seed in seeds if free[seed.rows[0]]]
        seeds = [seed for seed in seeds if len(seed.rows) > 1]
        if not seeds or len(centres) == (top or MOST_CHOSEN):
            break
        groups = [_cut(seed, _TIGHT if mixed[seed.rows[0]] else _BROAD) for seed in seeds]
        best = max(groups, key=lambda group: group.score)
        if top != 1 and not mixed[best.rows[0]] and _is_mixture(best, seeds, sample, window):
            mixed |= near(sample.places, np.sort(sample.places[best.rows]), window)
            continue
        if top is None and best.score < _WEAKEST * first:
            break
        left = sample if free.all() else sample.take(free)
        rows = np.searchsorted(left.places, sample.places[best.rows])
        centre, places = _refine(
            left, rows, window, _TIGHT if mixed[best.rows[0]] else _BROAD, strictest
        )
        free &= ~near(sample.places, np.sort(places), least_spacing(window))
        if _has_shape(left.points[np.searchsorted(left.places, places)], window):
            centres.append(centre)
            first = first or best.score
    return centres


def _has_shape(members: Singles, window: int) -> bool:
    """Whether a group's mean is more than noise, away from the ends that neighbours may share."""
    size = outline_size(window)
    middle = members.reshape(len(members), -1, size)[:, :, size // 5 : size - size // 5]
    middle = middle - middle.mean(axis=2, keepdims=True)
    signal = float(np.square(middle.mean(axis=0)).mean())
    return signal > max(0.75 * float(middle.var(axis=0, ddof=1).mean()), 1e-10)


def _strictest(sample: Outlines, window: int) -> float:
    """The most correlation that a match may need: less where noise keeps every pair from it."""
    likeness = [0.0]
    for row in seed_rows(sample, _PROBES):
        distances = sample.distances(sample.points[row : row + 1])[0]
        elsewhere = np.abs(sample.places - sample.places[row]) >= least_spacing(window)
        nearest = float(distances[elsewhere].min(initial=np.inf))
        likeness.append(1 - nearest / max(float(distances.mean()), _FLOOR))
    return min(max(1 - 3 * (1 - max(likeness)), _LOOSE), _STRICT)


def _seeds(sample: Outlines, window: int, strictest: float) -> Iterator[_Seed]:
    rows = seed_rows(sample, SEEDS)
    for done in range(0, len(rows), _SEEDS_AT_ONCE):
        for distances in sample.distances(sample.points[rows[done : done + _SEEDS_AT_ONCE]]):
            limit = _limit(distances, strictest)
            found = matches(distances, sample.places, window, limit)
            if len(found) > 1:
                credit = _SIZE_CREDIT * _beyond_trend(sample.points[found[0]], outline_size(window))
                yield _Seed(found, distances[found], limit, credit)


def _beyond_trend(points: Singles, size: int) -> float:
    """The share of an outline that no slope or single bend explains: any drift has those."""
    power = np.square(dct(points.reshape(-1, size), norm="ortho")[:, 1:]).sum(axis=0)
    return max(float(power[2:].sum()) / max(float(power.sum()), 1e-12), 0.05)


def _limit(distances: Singles, strictest: float) -> float:
    """The distance beyond which a window is no more alike than chance would make it."""
    some = distances[:: len(distances) // 4096 | 1]
    mean = max(float(some.mean()), _FLOOR)
    return mean * (1 - min(max(_DEVIATIONS * float(some.std()) / mean, _LOOSE), strictest))


def _cut(seed: _Seed, power: float) -> _Group:
    """The nearest matches that stand apart from the rest most clearly.

    A group scores by the gap behind its last member and by a `power` of its size. So a few near
    copies among look-alikes make a pattern, and so do many beats that shade into one another.
    """
    gaps = np.diff(np.log(np.append(seed.distances[1:], seed.limit).clip(0) + _FLOOR))
    scores = np.arange(1, len(gaps) + 1) ** power * (gaps + seed.credit)
    last = int(scores.argmax())
    return _Group(seed.rows[: last + 2], float(scores[last]), float(gaps[last]))


def _is_mixture(group: _Group, seeds: list[_Seed], sample: Outlines, window: int) -> bool:
    """Whether much of a group lies in smaller groups that are clearly apart: look-alike motifs."""
    parts = [
        part.rows
        for part in (_cut(seed, _TIGHT) for seed in seeds)
        if part.gap >= _CLEAR_GAP and len(part.rows) <= _PART * len(group.rows)
    ]
    if not parts:
        return False
    places = sample.places[np.unique(np.concatenate(parts))]
    return bool(near(sample.places[group.rows], places, window // 4 + 1).mean() >= _MIXED_SHARE)


def _refine(
    sample: Outlines, rows: Ints, window: int, power: float, strictest: float
) -> tuple[Prototype, Ints]:
    """Re-phase a group, then average it and match again. Returns its centre and its places."""
    rows = _rephase(sample, rows, window)
    for _ in range(_ROUNDS):
        centre = sample.points[rows].mean(axis=0)
        distances = sample.distances(centre[None])[0]
        furthest = max(float(distances[rows].max()), 0.0) + _FLOOR / 10
        limit = max(_limit(distances, strictest), furthest)
        found = matches(distances, sample.places, window, limit)
        if len(found) < 2:
            return Prototype(centre, furthest), sample.places[rows]
        count = min(len(rows), len(found))
        if count >= 8:
            count = max(count, len(_cut(_Seed(found, distances[found], limit), power).rows))
        rows = found[:count]
    inside = max(float(distances[rows[-1]]), 0.0) + _FLOOR / 10
    outside = max(float(distances[found[count]]), 0.0) if count < len(found) else limit
    return Prototype(centre, max(inside, (inside * outside) ** 0.5)), sample.places[rows]


def _rephase(sample: Outlines, rows: Ints, window: int) -> Ints:
    """Shift a group as one: to where it agrees best and, among equals, is active in the middle."""
    shifts = np.unique(np.linspace(-(window // 2), window // 2, 33).round().astype(np.int64))
    options: list[tuple[float, float, Ints]] = []
    for shift in shifts:
        moved = np.searchsorted(sample.places, sample.places[rows] + shift).clip(
            max=len(sample.places) - 1
        )
        moved = moved[np.abs(sample.places[moved] - sample.places[rows] - shift) <= window // 32]
        if len(moved) < len(rows) - len(rows) // 5:
            continue
        points = sample.points[moved]
        slopes = np.square(np.diff(points.mean(axis=0))) + 1e-12
        off_centre = np.average(np.linspace(-1, 1, len(slopes)) ** 2, weights=slopes)
        spread = float(points.var(axis=0).mean()) / max(float(points.var()), 1e-12)
        options.append((spread + _FLOOR / 10, off_centre, moved))
    least = min(spread for spread, _, _ in options)
    return min((o for o in options if o[0] <= _SLACK * least), key=lambda o: o[1])[2]
