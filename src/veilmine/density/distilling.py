"""Making one density of earlier ones and a buffer of new rows.

Earlier rows are gone, so rows expanded from their densities stand in for them, and the trees grow
afresh on both. That one step gives updating, merging and forgetting, and keeps the order of the
rows from mattering much. On a steady stream the trees are kept, and the new rows only counted in.
"""

from dataclasses import replace

import numpy as np

from veilmine.data.domain import Domain
from veilmine.data.encoding import encode
from veilmine.data.rows import Rows, stacked
from veilmine.density.counting import LocalCounts
from veilmine.density.expansion import apportion
from veilmine.density.growth import grow
from veilmine.density.mixture import Density
from veilmine.density.pooling import Pool
from veilmine.density.replay import PARTICLES_A_ROW, replay, replay_size
from veilmine.density.scoring import log_density, with_rows
from veilmine.density.settings import Settings
from veilmine.density.splitting import rule_for
from veilmine.density.weighting import learned_weights

MATURE_ROWS = 1 << 18
CHALLENGE_ROWS = 1 << 15


def distil(pool: Pool, settings: Settings) -> Density:
    domain, unmodelled = pool.domain(settings)
    seed = [settings.seed, 5, round(pool.rows), *(d.leaves for d, _ in pool.densities)]
    rng = np.random.default_rng(seed)
    new = None if pool.tally is None else encode(pool.tally, domain)
    if new is not None and not settings.half_life and len(pool.densities) == 1:
        kept = _counted_in(pool.densities[0][0], domain, new, settings, rng)
        if kept is not None:
            return replace(kept, unmodelled=unmodelled)

    unit = 1 if not pool.densities and pool.unit == 1 else PARTICLES_A_ROW
    parts, evidence = [], pool.new_rows
    for index, (density, factor) in enumerate(pool.densities):
        if total := round(density.rows * factor * unit):
            parts.append(replay(density, domain, total, [*seed, index]))
            evidence += min(density.rows * factor, replay_size(density))
    if new is not None:
        if unit != pool.unit:
            new = new.reweighted(apportion(new.weights, round(pool.new_rows * unit)))
        parts.append(new)
    # With more rows, what a test of significance rejects is too weak to matter.
    replayed = bool(pool.densities) and pool.rows < MATURE_ROWS
    rule = rule_for(settings, baskets=domain.baskets, replayed=replayed)
    source = LocalCounts(stacked(parts))
    grown = grow(domain, source, settings, rule=rule, rows=pool.rows, evidence=evidence)
    if settings.weights == "learned" and settings.chains > 1 and pool.new_rows >= 2:
        # Half of the new rows are held back, to weigh chains that have not seen them.
        held = rng.binomial(parts[-1].weights // unit, 0.5) * unit
        if 0 < held.sum() < parts[-1].weights.sum():
            rest = stacked([*parts[:-1], parts[-1].reweighted(parts[-1].weights - held)])
            size = int(rest.weights.sum()) / unit
            trial = grow(domain, LocalCounts(rest), settings, rule=rule, rows=size)
            unseen = parts[-1].reweighted(held)
            weights = learned_weights(trial, unseen, int(held.sum()) // unit, rng)
            grown = replace(grown, weights=weights)
    return replace(grown, unmodelled=unmodelled)


def _counted_in(
    density: Density, domain: Domain, new: Rows, settings: Settings, rng: np.random.Generator
) -> Density | None:
    """The density with the new rows added to its leaves, if its trees still fit them.

    They do if they predict a sample of the new rows as well as a chain grown on another sample.
    """
    count = int(new.weights.sum())
    if (
        min(density.rows, 8 * count) < MATURE_ROWS
        or len(density.chains) != settings.chains
        or [each.labels for each in domain.columns] != [e.labels for e in density.domain.columns]
    ):
        return None
    drawn = rng.multivariate_hypergeometric(new.weights, CHALLENGE_ROWS, method="marginals")
    held = rng.binomial(drawn, 0.25)
    challenger = grow(
        domain, LocalCounts(new.reweighted(drawn - held)), replace(settings, chains=1)
    )
    test = new.reweighted(held)
    lead = log_density(challenger, test) - log_density(density, test)
    mean = np.average(lead, weights=test.weights)
    if mean > 2 * np.sqrt(np.average((lead - mean) ** 2, weights=test.weights) / held.sum()):
        return None
    learned = settings.weights == "learned"
    weights = learned_weights(density, new, count, rng) if learned else density.weights
    return replace(with_rows(density, new), domain=domain, weights=weights)
