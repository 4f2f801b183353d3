"""Learning the density of baskets from noisy sums, as a release under differential privacy.

Sparse baskets get a level-wise search. Dense ones have too many frequent itemsets for that, so
their commonest items become the columns of a table. All but the queries is post-processing.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from veilmine._runtime import progress
from veilmine._runtime.arrays import Ints
from veilmine.data.domain import MAX_COLUMNS, Domain
from veilmine.data.rows import SparseRows
from veilmine.density.density import Density
from veilmine.density.learn.grow import grow
from veilmine.density.learn.local_counts import LocalCounts
from veilmine.density.settings import DEFAULT_MOST_ITEMS, Settings
from veilmine.density.uncertainty.measured_itemsets import MeasuredItemsets
from veilmine.errors import warn
from veilmine.itemsets.sets import renumber_items, stack, tidy
from veilmine.privacy.dp.baskets.counting import PatternCounter
from veilmine.privacy.dp.baskets.dense import dense_density, is_dense
from veilmine.privacy.dp.baskets.fit import drawn, raked
from veilmine.privacy.dp.baskets.queries import AsLog
from veilmine.privacy.dp.baskets.search import LevelSearch
from veilmine.privacy.dp.noisy_sums import Sums

MAX_MEASURED = 30_000
_MOST_HELD = 128  # Of the measured itemsets, by an average basket.
DEFAULT_SUPPORT = 0.005
MAX_LENGTH, MAX_PAIRS, MAX_LONGER = 8, 250_000, 20_000

# Each is a share of what is left at its turn.
_BASKETS, _ITEMS, _ITEMS_AGAIN, _TARGET_AGAIN = 0.02, 0.08, 0.08, 0.4
_PAIRS, _TRIPLES, _LONGER, _RULES, _THEIR_ITEMS = 0.24, 0.15, 0.1, 0.3, 0.3
_MANY = 2000  # A level of fewer itemsets needs only a part of its share.
# So many pairs are counted again, unless as many stand out by so many deviations already.
_MOST_RULES, _SHOWN = 15, 5
# By default, look no lower than this many deviations of the noise that the whole budget buys.
_DEVIATIONS = 15
# A pair or more is extended only if its count is so many deviations of its own noise.
_CLEAR = 3


class PrivateBaskets(NamedTuple):
    """A density with its uncertainty, and what a guarantee states about it."""

    density: Density
    support_error: float
    """The error of a small support, 19 times in 20."""
    max_items: int
    """The bound on a basket when every item was counted."""
    lowest: float | None
    """The support down to which itemsets were searched for; None for dense baskets."""


def private_baskets(
    sums: Sums[SparseRows],
    items: Domain,
    settings: Settings,
    *,
    target: int | None = None,
    max_items: int | None = None,
    max_rows: int = 1,
    by_person: bool = False,
    share: float = 1.0,
) -> PrivateBaskets:
    """Spend a `share` of the budget on baskets of these `items`, and favour a `target` item."""
    counter = PatternCounter(sums.view(AsLog()), share, max_items, by_person)
    search = _count_items(counter, len(items), settings.min_support, target)
    audible = counter.units > 4.5 * counter.units_sigma
    if not audible:
        warn(
            "No count rises above the noise, so this release says nothing. "
            "The data may be too small for the budget, or unreadable."
        )
    if not (dense := audible and is_dense(search)):
        with progress.task("Measuring under noise"):
            _count_longer(search)
    columns = _columns(search, target)
    domain = Domain.of_items([items.names[at] for at in columns])
    if dense:
        density, error = dense_density(sums, search, domain, columns, settings, max_rows)
    else:
        density, error = _sparse_density(search, domain, columns, settings, max_rows)
    counts = np.minimum(search.levels[0].counts / counter.units, 1) * density.rows
    others = np.setdiff1d(np.arange(len(items)), columns).tolist()
    density = replace(density, unmodelled={items.names[at]: float(counts[at]) for at in others})
    lowest = None if dense else search.lowest / counter.units
    return PrivateBaskets(density, error, max_items or math.ceil(counter.first_bound), lowest)


def _count_items(
    counter: PatternCounter, width: int, min_support: float | None, target: int | None
) -> LevelSearch:
    """Count the baskets and every item, and settle how low to look."""
    counter.count_units(_BASKETS)
    baskets, audible = counter.units, _DEVIATIONS * counter.sums.sigma(1.0)
    lowest = min(max(DEFAULT_SUPPORT * baskets, audible), baskets)
    lowest = lowest if min_support is None else min_support * baskets
    search = LevelSearch(counter, lowest, favoured=() if target is None else [target])
    search.count_items(width, _ITEMS, lowest)
    return search


def _count_longer(search: LevelSearch) -> None:
    """Spend the rest: on items again, each longer level, all that may be frequent, and rules."""
    levels, lowest = search.levels, search.lowest
    search.count_again([levels[0].upper(2.5) >= lowest], _ITEMS_AGAIN)
    for length in range(2, MAX_LENGTH + 2):
        most = MAX_PAIRS if length == 2 else MAX_LONGER if length <= MAX_LENGTH else 0
        level, skipped = search.candidates(length, most, _CLEAR * (length > 2))
        search.skipped = max(search.skipped, skipped)
        if not len(level.sets):
            break
        fewer = min(math.sqrt(len(level.sets) / _MANY), 1)
        search.count_level(level, fewer * {2: _PAIRS, 3: _TRIPLES}.get(length, _LONGER), lowest)
    for target in search.favoured:
        near = [
            (each.upper(2) >= lowest / 2) & (each.sets == target).any(axis=1) for each in levels
        ]
        search.count_again(near, _TARGET_AGAIN)
    lowest = min(lowest, levels[0].counts.max())
    search.count_again([each.upper(2) >= lowest for each in levels], 1 - _RULES)
    if levels[1:] and len(best := _doubtful_rules(search)):
        pairs, items = levels[1].sets[best], np.unique(levels[1].sets[best])
        search.counter.count(pairs, 1 - _THEIR_ITEMS, levels[1].counts[best])
        search.counter.count(items[:, None], 1.0, levels[0].counts[items])
        search.settle()
    else:
        search.count_again([each.upper(2) >= lowest for each in levels], 1.0)


def _doubtful_rules(search: LevelSearch) -> Ints:
    """The frequent pairs that the rest of the budget is likeliest to show as beyond chance."""
    counter, pairs = search.counter, search.levels[1]
    excess, (_, noise, doubts) = pairs.counts - pairs.predicted(), counter.of(pairs.sets)
    shown = excess > _SHOWN * np.sqrt(noise + (doubts * pairs.counts) ** 2)
    wanted = (pairs.counts >= search.lowest) & (excess > 0)
    if search.favoured:
        wanted &= np.isin(pairs.sets, search.favoured).any(axis=1)
    doubtful = wanted & ~shown & (np.count_nonzero(wanted & shown) < _MOST_RULES)
    # About the noise and the doubt that such a round leaves.
    scores = excess / np.hypot(3 * counter.sums.sigma(counter.left), 0.06 * pairs.counts)
    return np.flatnonzero(doubtful)[np.argsort(-scores[doubtful])[:_MOST_RULES]]


def _columns(search: LevelSearch, target: int | None) -> Ints:
    """The items that the release models: the target, and then the commonest."""
    counts = search.levels[0].counts.copy()
    if target is not None:
        counts[target] = np.inf
    wanted = np.count_nonzero(counts >= search.lowest / 2)
    return np.argsort(-counts, stable=True)[: np.clip(wanted, DEFAULT_MOST_ITEMS, MAX_COLUMNS)]


def _sparse_density(
    search: LevelSearch, domain: Domain, columns: Ints, settings: Settings, max_rows: int
) -> tuple[Density, float]:
    measured, lift = _measured(search, columns, max_rows), 1.0
    if search.levels[1:]:
        lift = float(np.median(search.levels[1].counts / search.levels[1].predicted()))
    lowest, rng = search.lowest / search.counter.units, np.random.default_rng([settings.seed, 8])
    rows = drawn(measured.sets, measured.supports, lift, lowest, rng)
    density = fitted_density(domain, measured, rows, settings, search.counter.units)
    return density, measured.support_error(lowest)


def fitted_density(
    domain: Domain, measured: MeasuredItemsets, rows: SparseRows, settings: Settings, baskets: float
) -> Density:
    """The density of so many `baskets`, from synthetic `rows` that are fitted to the supports."""
    deviations = np.hypot(measured.noise, measured.doubts)
    rows, supports = raked(rows, measured.sets, measured.supports, deviations)
    fitted = replace(measured, supports=supports)
    density = grow(domain, LocalCounts(rows), settings, rows=baskets, evidence=len(rows))
    return replace(density, fitted_baskets=rows, uncertainty=fitted)


def _measured(search: LevelSearch, columns: Ints, max_rows: int) -> MeasuredItemsets:
    """Every column, and the longer itemsets that are near enough to frequent to matter."""
    items, *longer = search.levels
    numbers = np.full(len(items.sets), -1)
    numbers[columns] = np.arange(len(columns))
    parts = [(items, columns)]
    ceiling, room = max(search.lowest, search.skipped), MAX_MEASURED
    held = _MOST_HELD * search.counter.units
    for level in longer:
        # One that is rare where its subsets predict otherwise must be held down.
        reach = np.maximum(level.upper(1), 2 * level.predicted())
        near = np.flatnonzero((reach >= search.lowest / 2) & (numbers[level.sets] >= 0).all(axis=1))
        near = near[np.argsort(-reach[near], stable=True)][: room // 2]
        # A large bundle has very many common parts, which the shorter ones already imply.
        near = near[np.argsort(level.predicted()[near], stable=True)]
        near = near[level.counts[near].cumsum() <= held / 2]
        held -= level.counts[near].sum()
        ceiling = max(ceiling, float(np.delete(level.upper(1), near).max(initial=0)))
        parts.append((level, near))
        room -= len(near)
    counts = np.concatenate([level.counts[own] for level, own in parts])
    sets = stack([level.sets[own] for level, own in parts])
    (noisy, noise, doubts), baskets = search.counter.of(sets), search.counter.units
    return MeasuredItemsets.within_limits(
        baskets / max_rows,  # A person weighs at most so many baskets.
        tidy(renumber_items(sets, numbers)),
        np.array([counts, noisy, np.sqrt(noise), doubts * counts]) / baskets,
        ceiling / baskets,
        search.counter.units_sigma / baskets,
    )
