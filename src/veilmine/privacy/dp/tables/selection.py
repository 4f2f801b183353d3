"""Choosing the next marginals to measure: those on which equally good fits disagree most.

As in AIM, a marginal must be uncertain beyond the noise that measuring it would bring. Unlike in
AIM, the choice looks at earlier answers alone. So it costs no privacy, and works across sites.
"""

from collections.abc import Sequence

import numpy as np

from veilmine._runtime.arrays import Floats, starts_of
from veilmine._runtime.threads import parallel_map
from veilmine.density.uncertainty.latent_classes import LatentClasses
from veilmine.density.uncertainty.noisy_marginals import Clique
from veilmine.privacy.dp.tables.cells import NoisyCells, cell_count
from veilmine.privacy.dp.tables.fit import cell_shares

MAX_WAYS = 6
MAX_CELLS = 12_000
"""Of one marginal; a third of it beyond `NARROW` columns, where there is more to fit."""
NARROW = 12
MAX_CANDIDATES = 600
# What is left of a candidate's worth, by the columns that it shares with one just chosen.
_OVERLAP = (1, 0.9, 0.7, 0.45, 0.25, 0.1, 0)


def choose_cliques(
    fits: Sequence[LatentClasses],
    measured: NoisyCells,
    count: int,
    sigma: float,
    rng: np.random.Generator,
) -> list[Clique]:
    """Up to `count` marginals to measure with noise `sigma`."""
    sizes = measured.sizes
    candidates = _candidates(sizes, pair_information(fits, sizes), rng)
    shares = list(parallel_map(lambda fit: cell_shares(fit, sizes, candidates), fits))
    variance = np.var(shares, axis=0, ddof=1, dtype=np.float64) * measured.rows**2
    gain = np.sqrt(variance) - np.sqrt(variance * sigma**2 / (variance + sigma**2))
    worth = np.add.reduceat(gain, starts_of([cell_count(sizes, c) for c in candidates])[:-1])
    return _best(candidates, worth, count)


def tied_triples(
    fits: Sequence[LatentClasses], sizes: Sequence[int], count: int, rng: np.random.Generator
) -> list[Clique]:
    """Up to `count` triples of columns, in each of which one depends most on both others.

    A small cell of theirs, such as the deaths in one group, is lost in a wider marginal's noise,
    and the fits agree in smoothing it away.
    """
    information = pair_information(fits, sizes)
    triples = [each for each in _candidates(sizes, information, rng) if len(each) == 3]
    ties = [np.median(information[[a, a, b], [b, c, c]]) for a, b, c in triples]
    return _best(triples, np.array(ties), count)


def _best(candidates: Sequence[Clique], worth: Floats, count: int) -> list[Clique]:
    chosen = []
    for _ in range(min(count, len(candidates))):
        chosen.append(best := candidates[int(np.argmax(worth))])
        worth *= [_OVERLAP[len(set(best) & set(each))] for each in candidates]
        worth[candidates.index(best)] = 0
    return chosen


def pair_information(fits: Sequence[LatentClasses], sizes: Sequence[int]) -> Floats:
    """The mutual information of every two columns under the mean of the fits, in nats."""
    weights, shares = (each.astype(np.float64) for each in LatentClasses.mean(fits))
    joint, alone = (shares * weights) @ shares.T + 1e-12, shares @ weights + 1e-12
    terms, starts = joint * np.log(joint / np.outer(alone, alone)), starts_of(sizes)[:-1]
    information = np.add.reduceat(np.add.reduceat(terms, starts), starts, axis=1)
    between: Floats = np.maximum(information, 1e-9) * (1 - np.eye(len(sizes)))
    return between


def _candidates(
    sizes: Sequence[int], information: Floats, rng: np.random.Generator
) -> list[Clique]:
    """Cliques grown at random, a column at a time, favouring columns that depend on each other."""
    found: dict[Clique, None] = {}
    most = MAX_CELLS if len(sizes) <= NARROW else MAX_CELLS // 3
    for _ in range(MAX_CANDIDATES):
        clique = [int(rng.integers(len(sizes)))]
        while len(clique) < MAX_WAYS and len(found) < MAX_CANDIDATES:
            odds = np.sqrt(information[clique].sum(axis=0))
            odds *= np.array(sizes) * cell_count(sizes, tuple(clique)) <= most
            odds[clique] = 0
            if not odds.any():
                break
            clique.append(int(rng.choice(len(sizes), p=odds / odds.sum())))
            found[tuple(sorted(clique))] = None
    return list(found)
