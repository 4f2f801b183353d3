"""Expanding a density into weighted rows (particles), which stand in for the data.

A number of particles runs down each chain together. At every column a group of them is shared out
among the values in proportion to their probability, with the remainders settled by one random
offset. The result is unbiased, and exact up to rounding wherever groups stay large. In a chain with
more likely rows than particles they would not, and its particles run singly (`single_particles`).
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from veilmine._runtime import progress
from veilmine._runtime.arrays import Codes, Floats, Indexes, Ints, starts_of
from veilmine._runtime.compiled import kernel
from veilmine._runtime.threads import parallel_map
from veilmine.data.rows import DenseRows, Rows, SparseRows, stacked
from veilmine.density.density import Density, FlatChain
from veilmine.density.fitted_baskets import agreement, picked
from veilmine.density.query.single_particles import BitChain
from veilmine.density.trees import Chain

Likelihoods = Mapping[int, Floats]
"""For some columns, how well each code agrees with the evidence."""

_PIECE_CELLS = 1 << 24
# Groups pay while the likely rows of a chain, times its steps, are under so many a particle.
_GROUP_STEPS = 8
# Groups that last until so few steps from the end are worth their precision.
_LAST_STEPS = 6


@dataclass(frozen=True, eq=False)
class ParticleGroups:
    """Groups of equal particles: `rows.weights` counts them, and each has a `likelihood`."""

    rows: Rows
    likelihood: Floats


def expand(
    density: Density,
    particles: int,
    seed: Sequence[int],
    *,
    likelihoods: Likelihoods | None = None,
    columns: Collection[int] | None = None,
    independent: bool = False,
) -> ParticleGroups:
    """Run `particles` down the chains; those that the evidence rules out are left out.

    With `columns`, the rows are meaningful only in those. `independent` particles form no groups.
    """
    rng = np.random.default_rng([*seed, 0])
    if (fitted := density.fitted_baskets) is not None:
        if independent:
            chances = fitted.weights / fitted.weights.sum()
            rows = picked(fitted, rng.choice(len(fitted), particles, p=chances))
            return ParticleGroups(rows, agreement(rows, likelihoods or {}))
        likelihood = agreement(fitted, likelihoods or {})
        weights = apportion(fitted.weights, particles) * (likelihood > 0)
        return ParticleGroups(fitted.reweighted(weights), likelihood[weights > 0])
    if independent:
        shares = rng.multinomial(particles, density.weights)
    else:
        shares = apportion(density.weights, particles)
    step = max(_PIECE_CELLS // len(density.domain), 1)
    pieces: list[tuple[_Walk, BitChain | None, int]] = []
    for chain, share in enumerate(shares.tolist()):
        walk, singly = _Walk.of(density, chain, likelihoods or {}, columns), None
        count = -(-min(share, share if independent else walk.reach) // step)
        if not independent and 0 < share < walk.reach and walk.scatters(min(share, step)):
            singly = BitChain.of(density.domain, walk.layout)
            count = -(-share // singly.capacity)
        sizes = apportion(np.ones(max(count, 1)), share).tolist()
        pieces += [(walk, singly, size) for size in sizes]

    def run(index: int) -> ParticleGroups:
        (walk, singly, share), rng = pieces[index], np.random.default_rng([*seed, index + 1])
        if singly is None:
            return walk.run(density, share, rng, independent)
        rows, likelihood = singly.run(walk.steps, walk.cumulative, walk.likelihood, share, rng)
        if likelihood.all():
            return ParticleGroups(rows, likelihood)
        alive = likelihood > 0
        return ParticleGroups(rows.reweighted(rows.weights * alive), likelihood[alive])

    parts = []
    with progress.task("Expanding the model", len(pieces)) as advance:
        for part in parallel_map(run, range(len(pieces))):
            parts.append(part)
            advance(1)
    likelihood = np.concatenate([part.likelihood for part in parts])
    return ParticleGroups(stacked([part.rows for part in parts]), likelihood)


def reach(density: Density, likelihoods: Likelihoods, columns: Collection[int] | None) -> int:
    """The most groups that `expand` can make in one chain, however many particles it has."""
    if density.fitted_baskets is not None:
        return 1  # They are listed already, so it takes no work to enumerate them.
    chains = range(len(density.chains))
    return max(
        _reach(density, chain, _steps(density, chain, columns), likelihoods) for chain in chains
    )


def apportion(weights: Floats | Ints, total: int) -> Ints:
    """Whole numbers that sum to `total`, each within 1 of its share."""
    through = np.cumsum(weights, dtype=np.float64)
    shares: Ints = np.diff(np.rint(through / through[-1] * total), prepend=0).astype(np.int64)
    return shares


def _steps(density: Density, chain: int, columns: Collection[int] | None) -> list[int]:
    """The steps of a chain that these columns depend on; all others sum to 1."""
    trees = density.chains[chain]
    if columns is None:
        return list(range(len(trees)))
    needed, steps = set(columns), []
    for step in reversed(range(len(trees))):
        if trees[step].target in needed:
            needed.update(trees[step].predictors)
            steps.append(step)
    return steps[::-1]


def _reach(density: Density, chain: int, steps: list[int], likelihoods: Likelihoods) -> int:
    groups = 1
    for step in steps:
        tree = density.chains[chain][step]
        possible = tree.counts.sum(axis=0) * likelihoods.get(tree.target, 1.0)
        groups *= max(int(np.count_nonzero(possible)), 1)
        if groups >> 63:  # More than there can be particles.
            break
    return groups


@dataclass(frozen=True, eq=False)
class _Walk:
    """A chain under evidence: each leaf's cumulative shares, and at its start its likelihood.

    `ceilings` has for each node the highest probability, in any leaf below, of a code other than 0.
    """

    layout: FlatChain
    steps: list[int]
    cumulative: Floats
    likelihood: Floats
    ceilings: Floats
    reach: int
    trees: Chain

    @classmethod
    def of(
        cls, density: Density, chain: int, likelihoods: Likelihoods, columns: Collection[int] | None
    ) -> "_Walk":
        layout, steps = density.layouts[chain], _steps(density, chain, columns)
        cumulative = np.zeros_like(layout.probabilities)
        likelihood = np.ones_like(layout.probabilities)
        for step in steps:
            tree, cells = (
                density.chains[chain][step],
                slice(layout.starts[step], layout.starts[step + 1]),
            )
            leaves = layout.probabilities[cells].reshape(tree.counts.shape)
            through = np.cumsum(leaves * likelihoods.get(tree.target, 1.0), axis=1)
            if tree.target in likelihoods:
                likelihood[cells][:: tree.counts.shape[1]] = through[:, -1]
            cumulative[cells] = (
                through / np.where(through[:, -1:] > 0, through[:, -1:], 1)
            ).ravel()
        ceilings = np.empty(len(layout.nodes))
        _find_ceilings(layout.nodes, cumulative, likelihood, ceilings)
        most = _reach(density, chain, steps, likelihoods)
        trees = tuple(density.chains[chain][step] for step in steps)
        return cls(layout, steps, cumulative, likelihood, ceilings, most, trees)

    def scatters(self, particles: int) -> bool:
        """Whether groups of so many particles would be too small to pay, judged by the entropy."""

        def spread(counts: Floats) -> float:
            return float((counts * np.log(np.maximum(counts, 1e-300))).sum())

        entropy = 0.0
        for tree in self.trees[:-_LAST_STEPS]:
            sizes = tree.counts.sum(axis=1)
            entropy += (spread(sizes) - spread(tree.counts)) / float(sizes.sum())
            if entropy > math.log(particles * _GROUP_STEPS / len(self.trees)):
                return True
        return False

    def run(
        self, density: Density, particles: int, rng: np.random.Generator, independent: bool
    ) -> ParticleGroups:
        domain, depth = density.domain, len(self.steps)
        most = particles if independent else min(particles, self.reach)
        codes = np.empty((most, len(domain)), np.uint16)
        counts, likelihood = np.empty(most, np.int64), np.empty(most)
        groups, size = (particles, 1) if independent else (min(particles, 1), particles)
        made = _descend(
            self.layout.targets[self.steps],
            self.layout.roots[self.steps],
            self.layout.nodes,
            self.cumulative,
            self.likelihood,
            self.ceilings,
            groups,
            size,
            rng,
            np.zeros(len(domain), np.uint16),
            np.empty((depth, 5), np.int64),
            np.empty((depth, 2)),
            codes,
            counts,
            likelihood,
        )
        codes, counts = codes[:made], counts[:made].copy()
        rows: Rows
        if domain.baskets:
            owners, items = np.divmod(np.flatnonzero(codes.ravel() != 0), len(domain))
            starts = starts_of(np.bincount(owners, minlength=made))
            rows = SparseRows(starts, items.astype(np.int32), len(domain), counts)
        else:
            rows = DenseRows(np.ascontiguousarray(codes.T), domain.sizes, counts)
        return ParticleGroups(rows, likelihood[:made].copy())


@kernel
def _find_ceilings(
    nodes: Indexes, cumulative: Floats, likelihood: Floats, ceilings: Floats
) -> None:
    for node in range(len(nodes) - 1, -1, -1):
        below = nodes[node, 2]
        if nodes[node, 0] >= 0:
            ceilings[node] = max(ceilings[below], ceilings[below + 1])
        else:  # A leaf that the evidence weighs must always be reached.
            ceilings[node] = 1 - cumulative[below] if likelihood[below] == 1 else 1


@kernel
def _descend(
    targets: Ints,
    roots: Ints,
    nodes: Indexes,
    cumulative: Floats,
    leaf_likelihood: Floats,
    ceilings: Floats,
    groups: int,
    size: int,
    rng: np.random.Generator,
    row: Codes,
    pending: Ints,
    reals: Floats,
    codes: Codes,
    counts: Ints,
    likelihoods: Floats,
) -> int:
    """Depth first, so that a group's row is never copied on the way down.

    A group that is not yet fully shared out waits in `pending` as (step, leaf, next code, size,
    particles given out), with its offset and likelihood in `reals`.
    """
    made = 0
    for _ in range(groups):
        waiting, step, count, likelihood = 0, 0, size, 1.0
        while True:
            if step < len(targets) and likelihood > 0:
                node, offset = np.uint64(roots[step]), rng.random()
                # Most items are absent from a basket, and that is clear long before a leaf.
                while nodes[node, 0] >= 0 and offset < count * ceilings[node]:
                    if row[np.uint64(nodes[node, 0])] == nodes[node, 1]:
                        node = np.uint64(nodes[node, 2])
                    else:
                        node = np.uint64(nodes[node, 2] + 1)
                if offset >= count * ceilings[node]:
                    row[targets[step]] = 0
                    step += 1
                    continue
                leaf, code, given = np.int64(nodes[node, 2]), 0, 0
                likelihood *= leaf_likelihood[leaf]
                if likelihood <= 0:
                    continue
            else:
                if likelihood > 0:
                    for column in range(len(row)):
                        codes[made, column] = row[column]
                    counts[made], likelihoods[made] = count, likelihood
                    made += 1
                if waiting == 0:
                    break
                waiting -= 1
                step, leaf, code = pending[waiting, 0], pending[waiting, 1], pending[waiting, 2]
                count, given = pending[waiting, 3], pending[waiting, 4]
                offset, likelihood = reals[waiting, 0], reals[waiting, 1]
            while count * cumulative[leaf + code] + offset < given + 1:
                code += 1
            through = min(int(count * cumulative[leaf + code] + offset), count)
            if through < count:
                pending[waiting, 0], pending[waiting, 1], pending[waiting, 2] = step, leaf, code + 1
                pending[waiting, 3], pending[waiting, 4] = count, through
                reals[waiting, 0], reals[waiting, 1] = offset, likelihood
                waiting += 1
            row[targets[step]] = code
            step, count = step + 1, through - given
    return made
