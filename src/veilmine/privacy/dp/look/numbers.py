"""Where the numbers of a column lie, from noisy counts, and the bins that suit them.

The first count is on a public logarithmic grid. Each later one is between round quantiles of the
estimate so far, which closes in on where the rows are. No edge is a number of the data, but for
the heavy values that passed the threshold.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from veilmine._runtime.arrays import Flags, Floats
from veilmine.data.binning import Bins, Spread
from veilmine.data.cutting import AUTO_HEAVY_SHARE, edges_around, quantile_bins, round_edge
from veilmine.io.times.scales import DAY_SECONDS, Scale
from veilmine.privacy.dp.bounded_rows import OwnedRows
from veilmine.privacy.dp.look.allowance import Allowance
from veilmine.privacy.dp.look.queries import CellClasses, CellCounts
from veilmine.privacy.dp.noisy_sums import Sums

FEWEST_ROUNDS, MOST_ROUNDS = 3, 5
ROUND_SHARE, SMALL_ROUND_SHARE = 0.012, 0.03
"""The most that a round costs, and that where the noise would be over a fortieth of the rows."""

_YEARS = (1900, 1950, 2000, 2050)
_CLEAR = 4.0


@dataclass(eq=False)
class Quantity:
    """A column of numbers or times, any public bounds, and the `spread` that is found for it."""

    name: str
    whole: bool
    scale: Scale | None = None
    low: float | None = None
    high: float | None = None
    heavy: Sequence[float] = ()
    spread: Spread | None = None
    _counted: list[tuple[Floats, Floats, float]] = field(default_factory=list)

    def edges(self) -> Floats:
        """Those between which to count next."""
        if self.spread is None:
            return self._with_heavy(self._grid())
        spread, sigma = self.spread, self._counted[-1][2]
        total, knots = spread.below[-1], spread.knots
        count = int(np.clip(total / (4 * sigma), 8, 32))
        levels = (np.arange(count) + (0.5 if len(self._counted) % 2 else 1)) * total / count
        # The outer cells are halved as well, which finds where a thin tail ends.
        wanted = [*spread.quantiles(levels[levels < total]), knots[:2].mean(), knots[-2:].mean()]
        slack = 0.2 * total / count
        slacks = [slack] * (len(wanted) - 2) + [
            min(slack, mass / 4) for mass in np.diff(spread.below)[[0, -1]]
        ]
        edges = self._with_heavy(
            [round_edge(float(e), spread, s) for e, s in zip(wanted, slacks, strict=True)]
        )
        return np.compress((edges > knots[0]) & (edges < knots[-1]), edges)

    def observe(self, edges: Floats, counts: Floats, sigma: float) -> None:
        """Take in the noisy counts under, between and from the `edges`."""
        self._counted.append((edges, counts, sigma))
        if self.spread is None:
            self.spread = self._first_spread(edges, counts, sigma)
            return
        knots = np.union1d(self.spread.knots, edges)
        prior = np.diff(self.spread.under(knots))
        weights = _fitted(knots, prior + 0.01 * prior.mean(), self._counted[1:])
        self.spread = replace(self.spread, knots=knots, below=np.append(0, np.cumsum(weights)))

    @property
    def resolved(self) -> bool:
        """Whether another round would tell little: no cell of several values stands out."""
        if self.spread is None or len(self._counted) < FEWEST_ROUNDS:
            return self.spread is None and bool(self._counted)
        knots, weights = self.spread.knots, np.diff(self.spread.below)
        wide = knots[1:] > np.array([self.spread.after(each) for each in knots[:-1].tolist()])
        most = max(0.1 * weights.sum(), 2 * _CLEAR * self._counted[-1][2])
        return bool(weights[wide].max(initial=0) < most)

    @property
    def only_heavy(self) -> bool:
        """Whether the numbers other than the heavy ones stay within the noise."""
        if self.spread is None:
            return False
        weights = np.diff(self.spread.below)[~np.isin(self.spread.knots[:-1], self.heavy)]
        return bool(weights.sum() < 3 * self._counted[-1][2])

    def trimmed(self) -> Spread | None:
        """The spread, with ends that the noise could have made moved into their neighbours."""
        if self.spread is None:
            return None
        knots, below = self.spread.knots, self.spread.below
        depth = min(2 * self._counted[-1][2], below[-1] / 50)
        first = int(np.searchsorted(below, depth, side="right")) - 1
        last = int(np.searchsorted(below, below[-1] - depth))
        inner = below[first + 1 : last]
        return replace(
            self.spread, knots=knots[first : last + 1], below=np.array([0, *inner, below[-1]])
        )

    @property
    def _ends(self) -> Spread:
        """The widest range that is allowed."""
        low = -1e19 if self.low is None else self.low
        high = 1e19 if self.high is None else self.high
        if self.scale and self.scale.kind != "duration":
            first, last = (-5.4e9, 7.3e9) if self.scale.calendar else (0, DAY_SECONDS - 1)
            low = self.scale.floor(first) if self.low is None else low
            high = self.scale.floor(last) if self.high is None else high
        return Bins.even((), low, max(low, high), whole=self.whole, scale=self.scale).spread

    def _grid(self) -> list[float]:
        ends = self._ends
        grid: list[float]
        if self.scale and self.scale.calendar:
            years = np.array([*range(1850, 1990, 10), *range(1990, 2041), 2050, 2100]) - 1970
            grid = years.astype("M8[Y]").astype("M8[s]").astype(np.float64).tolist()
        elif self.scale and self.scale.kind == "time":
            grid = [3600.0 * hour for hour in range(0, 24, 2)]
        else:
            powers = range(0 if self.whole else -12, 19)
            steps = {power: (1, 2, 5) if -3 <= power <= 9 else (1,) for power in powers}
            sizes = [float(f"{step}e{power}") for power in powers for step in steps[power]]
            grid = [*sizes, *(-size for size in sizes), 0.0, ends.after(0.0), *_YEARS]
        if self.low is not None and self.high is not None:
            even = np.linspace(ends.knots[0], ends.knots[-1], 9)[1:-1].tolist()
            grid += [round_edge(edge, ends, 0.03) for edge in even]
        return grid

    def _with_heavy(self, edges: Sequence[float]) -> Floats:
        ends = self._ends
        found = np.union1d(edges, edges_around(self.heavy, ends))
        return np.compress((found > ends.knots[0]) & (found < ends.knots[-1]), found)

    def _first_spread(self, edges: Floats, counts: Floats, sigma: float) -> Spread | None:
        """The cells that stand out of the noise, and those beside them that may hold rows."""
        ends = self._ends
        knots = np.array([ends.knots[0], *edges, ends.knots[-1]])
        kept = (counts > _CLEAR * sigma) | np.isin(knots[:-1], self.heavy)
        kept |= (_beside(counts) + counts > _CLEAR * math.sqrt(3) * sigma) & (counts > 2 * sigma)
        if not kept.any():
            bounded = self.low is not None and self.high is not None
            return replace(ends, below=np.array([0, sigma])) if bounded else None
        for least in (1.5 * sigma, 0.5 * sigma):
            kept |= (_beside(kept) > 0) & (counts > least)
        first, last = np.flatnonzero(kept)[[0, -1]]
        weights = np.where(kept, np.maximum(counts, sigma), 1e-6 * sigma)[first : last + 1]
        return replace(ends, knots=knots[first : last + 2], below=np.append(0, np.cumsum(weights)))


def find_spreads(
    sums: Sums[OwnedRows],
    quantities: Sequence[Quantity],
    allowance: Allowance,
    rows: float,
    fine: bool,
) -> None:
    """Give each quantity its spread, unless it has too few numbers. A `fine` one costs more."""
    for _ in range(MOST_ROUNDS):
        if not (left := [each for each in quantities if not each.resolved]):
            return
        edges = [each.edges() for each in left]
        query = CellCounts(
            tuple(
                CellClasses(each.name, (), tuple(own.tolist()), each.scale)
                for each, own in zip(left, edges, strict=True)
            )
        )
        share = max(
            allowance.enough(sums, query.norm, rows / (250 if fine else 80), ROUND_SHARE),
            allowance.enough(sums, query.norm, rows / 40, SMALL_ROUND_SHARE / allowance.factor),
        )
        answer, sigma = allowance.measure(sums, query, share)
        for each, own, counts in zip(left, edges, query.split(answer), strict=True):
            each.observe(own, counts.numbers if len(own) else counts.numbers[:1], sigma)


def bins_for(spread: Spread, count: int, least: float) -> Bins:
    """Up to `count` bins that weigh about `least` or more, with heavy values apart."""
    least = min(least, spread.below[-1] / 3.01)
    # Edges are chosen among the knots, of which heavy noise leaves few.
    knots = np.union1d(spread.knots, spread.quantiles(np.arange(1, 100) * spread.below[-1] / 100))
    spread = replace(spread, knots=knots, below=spread.under(knots))
    return quantile_bins(spread, count, heavy=AUTO_HEAVY_SHARE, slack=0.1 / count, least=least)


def tail_cuts(bins: Bins, least: float) -> list[float]:
    """Up to two more cuts at each end where a long tail thins out, with `least` rows beyond."""
    spread, cuts = bins.spread, []
    total, outer = spread.below[-1], bins.edges[:1] + bins.edges[-1:]
    for upper, (end, inner) in enumerate(zip(spread.knots[[0, -1]], outer, strict=False)):
        for _ in range(2):
            under = spread.under([inner])[0]
            depth = (total - under if upper else under) / 4
            level = np.array([total - depth if upper else depth])
            edge = round_edge(float(spread.quantiles(level)[0]), spread, depth / 3)
            if depth < least or edge == inner or abs(end - edge) < 2 * abs(edge - inner):
                break
            cuts.append(inner := edge)
    return cuts


def with_tails(bins: Bins, *, low: bool, high: bool) -> Bins:
    """The bins, reaching on at their `low` and `high` ends, where noise hides a few rows.

    A skewed column gets a thin tail. Beyond that, and in any other, the weight is too small to be
    drawn, but keeps a query from calling such numbers impossible.
    """
    if bins.scale is not None and bins.scale.kind == "time":
        return bins
    spread, last = bins.spread, len(bins) - 1
    knots, weights = spread.knots.tolist(), np.diff(spread.below).tolist()
    tiny, reach = 1e-7 * spread.below[-1], 10 * (knots[-1] - knots[0])
    if high and last not in bins.lone_values:
        lower, middle = spread.quantiles(np.array([0.1, 0.5]) * spread.below[-1])
        if spread.scale is None and knots[-1] > 0 and knots[-1] - middle > 6 * (middle - lower) > 0:
            tail = min(weights[-1] / 4, spread.below[-1] / 200)
            knots += [2 * knots[-1], 4 * knots[-1]]
            weights[-1:] = weights[-1] - 1.25 * tail, tail, tail / 4
        knots, weights = [*knots, knots[-1] + reach], [*weights, tiny]
    if low and 0 not in bins.lone_values and knots[0] != 0:
        start = max(knots[0] - reach, 0) if knots[0] > 0 else knots[0] - reach
        knots, weights = (
            [bins.scale.floor(start) if bins.scale else start, *knots],
            [tiny, *weights],
        )
    return replace(
        bins, spread=replace(spread, knots=np.array(knots), below=np.append(0, np.cumsum(weights)))
    )


def _beside(values: Floats | Flags) -> Floats:
    """For each cell, the sum of its two neighbours."""
    padded = np.pad(values.astype(np.float64), 1)
    return padded[:-2] + padded[2:]


def _fitted(
    knots: Floats, prior: Floats, counted: Sequence[tuple[Floats, Floats, float]]
) -> Floats:
    """Positive weights of the cells between knots: near the noisy counts, and else near the prior.

    This is least squares with a penalty on relative entropy, by coordinate ascent on its dual.
    """
    weights = prior.copy()
    runs = [np.searchsorted(edges, knots[:-1], side="right") for edges, _, _ in counted]
    duals = [np.zeros(len(counts)) for _, counts, _ in counted]
    for _ in range(100):
        for own, dual, (_, counts, sigma) in zip(runs, duals, counted, strict=True):
            held, penalty = np.bincount(own, weights, len(counts)), sigma / 10
            step = np.clip((counts - held - penalty * dual) / (held + penalty), -1, 1)
            dual += step
            weights *= np.exp(step)[own]
    return np.maximum(weights, 1e-9 * counted[-1][2])
