"""A density of baskets under differential privacy.

All public items are counted once. The commonest then become the columns of a table, beside the
basket's size, through which most items depend on each other. The rest stay independent.
"""

import math
from dataclasses import replace

import numpy as np

from veilmine.data.domain import Domain
from veilmine.data.rows import DenseRows, SparseRows
from veilmine.density.density import Density
from veilmine.density.query.expansion import apportion
from veilmine.density.settings import DEFAULT_MOST_ITEMS, Settings
from veilmine.density.trees import Tree
from veilmine.privacy.dp.curator import Curator, fitted_particles
from veilmine.privacy.dp.loglinear import Marginal
from veilmine.privacy.dp.mechanisms import Spending
from veilmine.privacy.dp.old_tables import DRAWS, fit_chains, largest_sigma
from veilmine.privacy.dp.pooled_codes import SIGMAS

ITEMS_SHARE = 0.4
MAX_JOINT_ITEMS = 40

_SIZE_EDGES = (2, 3, 5, 8, 13)


def private_baskets(
    rows: SparseRows, spending: Spending, most: int, public: Domain, settings: Settings
) -> tuple[Density, float]:
    """The density of baskets of at most `most` items, and the largest deviation of its noise."""
    sizes = np.searchsorted(_SIZE_EDGES, np.diff(rows.starts), side="right").astype(np.uint16)
    classes = len(_SIZE_EDGES) + 1
    exact = np.append(rows.totals()[1::2], np.bincount(sizes, minlength=classes))
    # A basket adds 1 to the count of each of its items, and 1 to that of its size.
    sensitivity = math.sqrt(min(most, len(public)) + 1)
    noisy = spending.gaussian(exact, sensitivity=sensitivity, share=ITEMS_SHARE)
    counts, by_size = np.split(noisy.counts.astype(np.float64), [len(public)])
    total, sigma = max(float(by_size.sum()), 1), noisy.sigma

    ranked = np.argsort(-counts, stable=True).tolist()
    joint = ranked[: int(np.clip(np.sum(counts > SIGMAS * sigma), 1, MAX_JOINT_ITEMS))]
    codes = np.zeros((len(joint) + 1, len(rows)), np.uint16)
    for held, item in zip(codes, joint, strict=False):
        held[rows.holders[item]] = 1
    codes[-1] = sizes
    table = DenseRows(codes, (*[2] * len(joint), classes), rows.weights).project(range(len(codes)))
    # The count of baskets without an item was not measured; it only starts the fit off.
    margins = [
        Marginal((at,), np.array([total - counts[item], counts[item]]), np.array([np.inf, sigma]))
        for at, item in enumerate(joint)
    ]
    margins.append(Marginal((len(joint),), by_size, np.full(classes, sigma)))
    rng = np.random.default_rng([settings.seed, 8])
    particles = fitted_particles(Curator(table, spending, 1), margins, rng)

    drawn = particles.rows.reweighted(apportion(particles.weights, DRAWS)).project(
        range(len(joint))
    )
    names = [public.names[item] for item in ranked]
    density = fit_chains(Domain.of_items(names[: len(joint)]), drawn, particles.total(), settings)
    present = np.clip(counts[ranked], 1e-6 * density.rows, density.rows).tolist()
    kept = min(len(names), DEFAULT_MOST_ITEMS)
    stumps = tuple(
        Tree.stump(at, np.array([density.rows - present[at], present[at]]))
        for at in range(len(joint), kept)
    )
    return replace(
        density,
        domain=Domain.of_items(names[:kept]),
        chains=tuple(chain + stumps for chain in density.chains),
        unmodelled=dict(zip(names[kept:], present[kept:], strict=True)),
    ), largest_sigma(sigma, particles.marginals)
