"""One release of baskets from several: their counts add up, and baskets are fitted to the sums.

Where one release did not count an itemset that another did, its own baskets stand in, with the
error that it gives such a figure.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from veilmine._runtime.arrays import Floats, Indexes, Ints
from veilmine.data.domain import MAX_COLUMNS, Domain
from veilmine.data.rows import SparseRows, stacked
from veilmine.density.density import Density
from veilmine.density.fitted_baskets import TOTAL_WEIGHT
from veilmine.density.online.replay import replay
from veilmine.density.settings import Settings
from veilmine.density.uncertainty.events import Events
from veilmine.density.uncertainty.intervals import Z
from veilmine.density.uncertainty.measured_itemsets import MeasuredItemsets
from veilmine.itemsets.prefixes.projection import Projection
from veilmine.itemsets.sets import PAD, distinct, renumber_items, singles, stack, tidy
from veilmine.privacy.dp.baskets.dense import MAX_JOINT_ITEMS
from veilmine.privacy.dp.baskets.fit import redrawn
from veilmine.privacy.dp.baskets.learner import MAX_MEASURED, fitted_density

_MOST_DENSE_SETS = 1_200


def merged_baskets(
    densities: Sequence[Density], lowest: Sequence[float], settings: Settings, max_rows: int
) -> tuple[Density, float]:
    """The density of all the baskets, and the error of a small support.

    A release may have missed any support under its `lowest`.
    """
    total = sum(each.rows for each in densities)
    shares = np.array([each.rows / total for each in densities])
    counts: Counter[str] = Counter()
    for each in densities:
        counts.update(each.item_counts)
    modelled = {name for each in densities for name in each.domain.names}
    names = [name for name, _ in counts.most_common() if name in modelled][:MAX_COLUMNS]
    places = {name: at for at, name in enumerate(names)}
    numbers = [np.array([places.get(name, -1) for name in e.domain.names]) for e in densities]
    parts = list(zip(densities, numbers, strict=True))
    sets = stack([singles(np.arange(len(names))), *(_longer_sets(*part) for part in parts)])
    sets = sets[np.sort(distinct(sets))]
    baskets = [_baskets_of(each, settings).renumbered(own, len(names)) for each, own in parts]
    figures = np.array(
        [
            _figures(density, own, rows, sets, names, least)
            for (density, own), rows, least in zip(parts, baskets, lowest, strict=True)
        ]
    )
    # Noise is independent, but large baskets cost an itemset about the same in every part.
    supports, measured, _, doubts = np.tensordot(shares, figures, 1)
    noise = np.sqrt(shares**2 @ figures[:, 2] ** 2)
    ranked = len(names) + np.argsort(-supports[len(names) :], stable=True)
    kept = np.append(np.arange(len(names)), np.sort(ranked[:MAX_MEASURED]))
    known = [each.uncertainty for each in densities]
    ceiling = shares @ [e.ceiling if isinstance(e, MeasuredItemsets) else 1.0 for e in known]
    scales = shares * [e.scale_deviation if isinstance(e, MeasuredItemsets) else 0 for e in known]
    pooled = MeasuredItemsets.within_limits(
        total / max_rows,
        tidy(sets[kept]),
        np.array([supports, measured, noise, doubts])[:, kept],
        float((supports + Z * noise)[ranked[MAX_MEASURED:]].max(initial=ceiling)),
        float(np.linalg.norm(scales)),
    )
    mixed = stacked(baskets)
    assert isinstance(mixed, SparseRows)
    chances = np.concatenate([share * e.weights for share, e in zip(shares, baskets, strict=True)])
    rng = np.random.default_rng([settings.seed, 8])
    rows = redrawn(mixed, chances, pooled.supports, float(shares @ lowest), rng)
    unmodelled = {name: count for name, count in counts.items() if name not in places}
    density = fitted_density(Domain.of_items(names), pooled, rows, settings, total)
    return replace(density, unmodelled=unmodelled), pooled.support_error(float(shares @ lowest))


def _baskets_of(density: Density, settings: Settings) -> SparseRows:
    if density.fitted_baskets is not None:
        return density.fitted_baskets
    rows = replay(density, density.domain, TOTAL_WEIGHT, [settings.seed, 10])
    assert isinstance(rows, SparseRows)
    return rows


def _longer_sets(density: Density, numbers: Ints) -> Indexes:
    """Those that a release counted, in the merged one's numbers. Of dense baskets: the short."""
    if isinstance(density.uncertainty, MeasuredItemsets):
        sets = density.uncertainty.sets
    else:
        joint = range(min(len(numbers), MAX_JOINT_ITEMS))
        lengths = [k for k in (2, 3, 4) if 0 < math.comb(len(joint), k) <= _MOST_DENSE_SETS]
        listed = [np.array([*combinations(joint, length)], np.int32) for length in lengths]
        sets = stack([singles(np.array(joint)), *listed])
    return _renumbered(sets, numbers)[0]


def _renumbered(sets: Indexes, numbers: Ints) -> tuple[Indexes, Ints]:
    """The itemsets whose items all have new `numbers`, in those, and where they were."""
    whole = np.flatnonzero(((numbers[sets] >= 0) | (sets == PAD)).all(axis=1))
    return tidy(renumber_items(sets[whole], numbers)), whole


def _figures(
    density: Density,
    numbers: Ints,
    rows: SparseRows,
    sets: Indexes,
    names: list[str],
    lowest: float,
) -> Floats:
    """One release's supports of the `sets`, as given and as counted, and their two deviations."""
    supports = Projection.of_baskets(rows).holders(sets).shares(rows.weights)
    known = density.uncertainty
    supports[: len(names)] += [density.unmodelled.get(name, 0) / density.rows for name in names]
    figures = np.array([supports, supports, np.full(len(sets), lowest / Z), np.zeros(len(sets))])
    back = np.full(len(names) + 1, -1)
    back[numbers] = np.arange(len(numbers))
    own, places = _renumbered(sets, back[:-1])
    if isinstance(known, MeasuredItemsets):
        at = known.places_of(own)
        figures[1:, places[at >= 0]] = np.array([known.measured, known.noise, known.doubts])[
            :, at[at >= 0]
        ]
        own, places = own[at < 0], places[at < 0]
    if known is not None and len(own):
        present = [(column, np.array([0.0, 1.0])) for column in range(len(numbers))]
        events = Events(present, own[:, None], supports[places, None])
        figures[2, places] = np.sqrt(known.covariance(events)[:, 0, 0])
    return figures
