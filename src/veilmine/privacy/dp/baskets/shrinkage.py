"""Empirical Bayes: noisy counts shrunk towards what their subsets predict.

The ratio of a count to its prediction has a prior that is fitted to the counts of its level. It is
a mixture, so that a few strong patterns keep their counts among many itemsets that have none. The
posterior allows for selection: an itemset that noise alone put at the top is pulled back.
"""

import numpy as np

from veilmine._runtime.arrays import Floats

_RATIOS = 1.25 ** np.arange(-16, 36)
_WIDTH = 0.15
_STRATUM = 4
_MOST_FITTED = 4000
_AT_ONCE = 1 << 14
_STEPS = 40
# The itemsets' worth of an even prior that every fit starts from, so that few cannot narrow it.
_EVEN = 3.0


def shrunk(
    counts: Floats, variances: Floats, predicted: Floats, ceilings: Floats
) -> tuple[Floats, Floats]:
    """Posterior means and variances of counts, which cannot be far above their `ceilings`."""
    means, spreads = np.empty(len(counts)), np.empty(len(counts))
    # Rare itemsets stray further from their predictions than common ones.
    strata = np.floor(np.log(predicted) / np.log(_STRATUM))

    def components(at: np.ndarray) -> tuple[Floats, Floats, Floats]:
        centres = np.minimum(predicted[at, None] * _RATIOS, ceilings[at, None])
        widths = (_WIDTH * centres) ** 2
        widths[:, -1] = ceilings[at] ** 2  # Whatever the others miss.
        total = widths + variances[at, None]
        logs = -0.5 * ((counts[at, None] - centres) ** 2 / total + np.log(total))
        # One component at the ceiling is enough.
        logs[:, 1:-1][centres[:, 1:-1] == centres[:, :-2]] = -np.inf
        return centres, widths / total, np.exp(logs - logs.max(axis=1, keepdims=True))

    for stratum in np.unique(strata):
        members = np.flatnonzero(strata == stratum)
        near = np.flatnonzero(np.abs(strata - stratum) <= (len(members) < 100))
        # The highest counts are all fitted, and a sample stands for the rest.
        near = near[np.argsort(-counts[near] / np.sqrt(variances[near]), stable=True)]
        top, rest = np.split(near, [_MOST_FITTED // 4])
        step = len(rest) // _MOST_FITTED + 1
        rest = rest[step // 2 :: step]
        weights = np.repeat([1.0, step], [len(top), len(rest)])
        prior = _fitted_prior(components(np.append(top, rest))[2], weights)
        for at in np.split(members, range(_AT_ONCE, len(members), _AT_ONCE)):
            centres, trust, shares = components(at)
            shares *= prior / (shares @ prior)[:, None]
            each = centres + trust * (counts[at, None] - centres)
            means[at] = (shares * each).sum(axis=1)
            scatter = trust * variances[at, None] + (each - means[at, None]) ** 2
            spreads[at] = (shares * scatter).sum(axis=1)
    return means, spreads


def _fitted_prior(likelihoods: Floats, weights: Floats) -> Floats:
    """The weights of the components, by expectation maximisation."""
    prior = np.full(len(_RATIOS), 1 / len(_RATIOS))
    for _ in range(_STEPS):
        prior = prior * ((weights / (likelihoods @ prior)) @ likelihoods) + _EVEN / len(prior)
        prior /= prior.sum()
    return prior
