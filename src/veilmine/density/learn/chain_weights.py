"""Learning the weights of the chains by exponentiated gradient."""

import numpy as np

from veilmine._runtime.compiled import kernel
from veilmine.data.rows import Rows
from veilmine.density.density import Density
from veilmine.density.query.scoring import chain_scores
from veilmine.io.arrow import Floats

MAX_STEPS = 1 << 18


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
