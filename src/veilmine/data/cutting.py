"""Choosing the edges of bins: at round quantiles, and around heavy values."""

import math
from collections.abc import Sequence
from decimal import ROUND_FLOOR, ROUND_HALF_EVEN, Context

import numpy as np

from veilmine.data.binning import Bins, Spread
from veilmine.errors import InputError
from veilmine.io.options import BinCount
from veilmine.io.times.scales import DAY_SECONDS, Scale

# An edge may move past this share of the rows to become a rounder number.
ROUNDING_SLACK = 0.002
# Bins, and so item names, are kept for as long as each edge is this close to its quantile.
DRIFT_SLACK = 0.02
HEAVY_SHARE = 0.2
"""A value that holds this share of a column's numbers, and a bin's worth, is heavy."""
AUTO_HEAVY_SHARE = 0.08
MOST_AUTO_BINS = 20


def bins_of(spread: Spread, asked: BinCount, current: Bins | None = None) -> Bins:
    """The bins that `--bins` asks for: the `current` ones, if they still fit."""
    if asked != "auto":
        return quantile_bins(spread, asked, current=current)
    count = int(np.clip(spread.below[-1] ** (1 / 3) / 1.5, 4, MOST_AUTO_BINS))
    return quantile_bins(spread, count, heavy=AUTO_HEAVY_SHARE, slack=0.1 / count, current=current)


def quantile_bins(
    spread: Spread,
    count: int,
    *,
    heavy: float = HEAVY_SHARE,
    slack: float = ROUNDING_SLACK,
    least: float = 0,
    current: Bins | None = None,
) -> Bins:
    """Up to `count` bins: one a heavy value, and equal ones that weigh about `least` or more."""
    apart = _heavy_values(spread, max(heavy, 1 / count), current.apart if current else ())
    while len(around := edges_around(apart, spread)) >= count:
        apart.pop()
    rest = _without(spread, apart)
    total, left = rest.below[-1], count - len(around)
    left = min(left, max(int(total / least), 1)) if least else left
    chosen = _quantile_edges(rest, left) if total > 0 else []
    if current is not None and current.apart == tuple(sorted(apart)):
        kept = [edge for edge in current.edges if edge not in around]
        free = [edge for edge in chosen if edge not in around]
        if len(kept) == len(free) and len(kept) + len(around) == len(current.edges):
            moved = np.abs(rest.under(kept) - rest.under(free))
            if np.all(moved <= DRIFT_SLACK * total):
                return Bins(current.edges, spread, current.apart)
    slack = 0.3 / left if spread.scale else min(slack, 0.1 / left)
    edges = {round_edge(edge, rest, slack * total) for edge in chosen}
    if around:  # An edge close to a heavy value would leave a sliver between them.
        taken = rest.under(around)
        edges = {e for e in edges if np.abs(taken - rest.under([e])).min() > total / left / 4}
    return Bins(tuple(sorted({*edges, *around})), spread, tuple(sorted(apart)))


def check_cuts(name: str, cuts: Sequence[float], scale: Scale | None) -> None:
    """Refuse cuts that are no values of a column's scale, such as a bare year among dates."""
    for cut in cuts if scale else ():
        assert scale is not None
        small = scale.calendar and 0 < abs(cut) < DAY_SECONDS
        if (
            small
            or scale.floor(cut) != cut
            or abs(cut) > (DAY_SECONDS if scale.kind == "time" else 1e12)
        ):
            raise InputError(f"Write the cuts of {name!r} like its values, as in {scale.example}.")


def edges_around(values: Sequence[float], spread: Spread) -> list[float]:
    """The edges that give each value a bin of its own, but for those with nothing beyond."""
    edges = {value for value in values if value > spread.knots[0]}
    return sorted(edges | {e for e in map(spread.after, values) if e < spread.knots[-1]})


def _heavy_values(spread: Spread, share: float, known: Sequence[float]) -> list[float]:
    """The values that hold a `share` of the weight, heaviest first; `known` ones may dip below."""
    starts, weights = spread.knots[:-1], np.diff(spread.below) / spread.below[-1]
    single = spread.knots[1:] <= np.maximum(starts + spread.whole, np.nextafter(starts, np.inf))
    single &= (starts == np.floor(starts)) | (not spread.whole)
    found = np.flatnonzero(single & (weights >= share * np.where(np.isin(starts, known), 0.8, 1)))
    return [float(starts[at]) for at in found[np.argsort(-weights[found], stable=True)]]


def _without(spread: Spread, values: Sequence[float]) -> Spread:
    if not values:
        return spread
    weights = np.where(np.isin(spread.knots[:-1], values), 0, np.diff(spread.below))
    return Spread(spread.knots, np.append(0, np.cumsum(weights)), spread.whole, spread.scale)


def _quantile_edges(spread: Spread, count: int) -> list[float]:
    # Of knots with the same weight under them, the last is a value that occurs.
    rises = np.flatnonzero(np.diff(spread.below) > 0)
    levels = np.append(spread.below[rises], np.inf)
    wanted = np.arange(1, count) * spread.below[-1] / count
    after = np.searchsorted(levels, wanted)
    nearest = after - (wanted - levels[after - 1] <= levels[after] - wanted)
    return [float(edge) for edge in spread.knots[rises[np.unique(nearest[nearest > 0])]]]


def round_edge(edge: float, spread: Spread, slack: float) -> float:
    """The number with the fewest digits that cuts the rows nearly where `edge` does."""
    edge = float(math.ceil(edge) if spread.whole else edge)
    if spread.scale is not None:
        for pair in spread.scale.round_values(edge):
            moved = np.abs(spread.under(pair) - spread.under([edge])[0])
            if moved.min() <= slack:
                return pair[int(moved.argmin())] + 0.0
        if spread.whole:
            return spread.scale.ceil(edge)
    # Rounding down too finds a number in the gap below, where `edge` is one row's own value.
    candidates = [
        float(Context(digits, rounding).create_decimal(repr(edge)))
        for digits in range(1, 18)
        for rounding in (ROUND_HALF_EVEN, ROUND_FLOOR)
    ]
    before = math.nextafter(edge, -math.inf)
    if not spread.whole and before in spread.knots:
        # The edge is just past a value, so a round number must come from the gap above.
        top = -math.floor(math.log10(spread.knots[-1] - spread.knots[0]))
        places = range(max(top, -300), min(top, 280) + 16)
        above = [round(round(before, at) + up * 10.0**-at, at) for at in places for up in (0, 1)]
        short = [each for each in candidates if float(f"{each:.12g}") == each != edge]
        candidates = [*short, *(each for each in above if each > before), *candidates]
    moved = np.abs(spread.under(candidates) - spread.under([edge])[0])
    return candidates[int(np.argmax(moved <= slack))] + 0.0
