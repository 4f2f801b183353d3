"""Updating, merging and forgetting: one density from earlier ones and a buffer of new rows.

Earlier rows are gone, so rows expanded from their densities stand in for them, and the trees grow
afresh on both. That one step gives updating, merging and forgetting, and keeps the order of the
rows from mattering much. On a steady stream the trees are kept, and the new rows only counted in.
"""

from dataclasses import replace

import numpy as np

from veilmine._runtime import progress
from veilmine._runtime.arrays import Floats
from veilmine._runtime.compiled import kernel
from veilmine._runtime.threads import parallel_map
from veilmine.data.domain import Domain
from veilmine.data.encoding import encode
from veilmine.data.rows import Rows, stacked
from veilmine.density.density import Density, mix_densities
from veilmine.density.learn.grow import grow
from veilmine.density.learn.local_counts import LocalCounts
from veilmine.density.learn.split import rule_for
from veilmine.density.learn.subsample import grow_on
from veilmine.density.online.common_domain import Pool
from veilmine.density.online.replay import PARTICLES_A_ROW, replay, replay_size
from veilmine.density.query.expansion import apportion
from veilmine.density.query.scoring import chain_scores, log_density, with_rows
from veilmine.density.settings import Settings

MAX_STEPS = 1 << 18

MATURE_ROWS = 1 << 18
CHALLENGE_ROWS = 1 << 15


def update_density(pool: Pool, settings: Settings) -> Density:
    domain, unmodelled = pool.domain(settings)
    seed = [settings.seed, 5, round(pool.rows), *(d.leaves for d, _ in pool.densities)]
    rng = np.random.default_rng(seed)
    new = None if pool.tally is None else encode(pool.tally, domain)
    if new is not None and pool.unit == 1 and len(pool.densities) == 1:
        kept = _add_rows_to_leaves(pool.densities[0][0], domain, new, settings, rng)
        if kept is not None:
            return replace(kept, unmodelled=unmodelled)

    unit = 1 if not pool.densities and pool.unit == 1 else PARTICLES_A_ROW
    if new is not None and unit != pool.unit:
        new = new.reweighted(apportion(new.weights, round(pool.new_rows * unit)))
    grown = _grow_chains(pool, domain, settings, new, unit, seed)
    if settings.weights == "learned" and settings.chains > 1 and new and pool.new_rows >= 2:
        # Half of the new rows are held back, to weigh chains that have not seen them.
        held = rng.binomial(new.weights // unit, 0.5) * unit
        if 0 < held.sum() < new.weights.sum():
            trial = _grow_chains(
                pool, domain, settings, new.reweighted(new.weights - held), unit, seed
            )
            weights = learned_weights(trial, new.reweighted(held), int(held.sum()) // unit, rng)
            grown = replace(grown, weights=weights)
    return replace(grown, rows=pool.rows, unmodelled=unmodelled, weighted=pool.weighted)


def _grow_chains(
    pool: Pool, domain: Domain, settings: Settings, new: Rows | None, unit: int, seed: list[int]
) -> Density:
    """Chains for the pool's densities and the `new` rows, in which a row weighs `unit`.

    A table's chain replays only its own forerunners. They share its order, so it can copy them
    exactly; copying the other orders too would blur it a little more with each generation.
    """
    past = [(each, each.rows * factor) for each, factor in pool.densities]
    past = [(each, rows) for each, rows in past if round(rows * unit)]
    fresh = 0.0 if new is None else int(new.weights.sum()) / unit
    total = fresh + sum(rows for _, rows in past)
    evidence = fresh + sum(min(rows, replay_size(each)) for each, rows in past)
    noise = (fresh + sum(rows * rows / replay_size(each) for each, rows in past)) / total
    # With more rows, what a test of significance rejects is too weak to matter.
    replayed = bool(past) and total < MATURE_ROWS
    rule = rule_for(settings, domain, noise=noise * evidence / total if replayed else None)

    def part(only: int | None) -> Density:
        parts = [
            replay(_forerunner(each, only), domain, round(rows * unit), [*seed, at, only or 0])
            for at, (each, rows) in enumerate(past)
        ]
        rows = stacked(parts if new is None else [*parts, new])
        return grow_on(rows, domain, settings, rule=rule, size=total, evidence=evidence, only=only)

    if not past or domain.baskets:
        return part(None)
    chains = []
    with progress.task("Growing chains", settings.chains) as advance:
        for chain in parallel_map(part, range(settings.chains)):
            chains.append(chain)
            advance(1)
    return mix_densities(chains)


def _forerunner(density: Density, chain: int | None) -> Density:
    if chain is None or chain >= len(density.chains):
        return density
    return density.of_chain(density.chains[chain])


def _add_rows_to_leaves(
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


def learned_weights(density: Density, unseen: Rows, count: int, rng: np.random.Generator) -> Floats:
    """The density's weights after `count` rows that its chains have not learned yet.

    Collapsed rows have lost their order, so they are presented in a random one.
    """
    scores = chain_scores(density, unseen)
    order = rng.choice(len(unseen), min(count, MAX_STEPS), p=unseen.weights / unseen.weights.sum())
    likelihoods = np.exp(scores - scores.max(axis=0)).T[order]
    weights = density.weights.copy()
    exponentiated_gradient(np.ascontiguousarray(likelihoods), weights, float(density.rows))
    return weights


@kernel
def exponentiated_gradient(likelihoods: Floats, weights: Floats, seen: float) -> None:
    """Update `weights` row by row, at the rate sqrt(8 ln K / N) for K chains after N rows."""
    chains = len(weights)
    for row in range(len(likelihoods)):
        rate = np.sqrt(8 * np.log(chains) / (seen + row + 1))
        mixed, total = 0.0, 0.0
        for chain in range(chains):
            mixed += weights[chain] * likelihoods[row, chain]
        for chain in range(chains):
            # The gradient of a chain that has nearly died out is unbounded.
            weights[chain] *= np.exp(min(rate * likelihoods[row, chain] / mixed, 1.0))
            total += weights[chain]
        for chain in range(chains):
            weights[chain] = max(weights[chain] / total, 1e-12)
