"""Marginalisation: the density of some columns, with the others summed out."""

from dataclasses import replace

import numpy as np

from veilmine.data.domain import Domain
from veilmine.data.rows import SparseRows
from veilmine.density.density import Density
from veilmine.density.fitted_baskets import rising
from veilmine.density.learn.grow import grow
from veilmine.density.learn.local_counts import LocalCounts
from veilmine.density.learn.split import SplitRule
from veilmine.density.query.inference import expanded
from veilmine.density.settings import Settings
from veilmine.density.uncertainty.measured_itemsets import MeasuredItemsets
from veilmine.density.uncertainty.replicates import Replicates
from veilmine.io.names import chosen_names
from veilmine.io.options import ReadOptions

# The rows come from a density that is smooth already, so the trees copy them closely.
_COPYING = SplitRule(significance=1, min_leaf=0, min_gain=1e-12, shrinkage=1e-6)


def marginal_density(density: Density, choice: ReadOptions, settings: Settings) -> Density:
    """A density of the chosen columns. Trees cannot lose a column, so new ones are grown."""
    kept = [density.domain.index(name) for name in chosen_names(density.domain.names, choice)]
    domain = Domain(tuple(density.domain.columns[at] for at in kept), density.domain.baskets)
    expansion = expanded(density)
    numbers = np.full(len(density.domain), -1)
    numbers[kept] = np.arange(len(kept))
    fitted, draws = density.fitted_baskets, expansion.draws
    if fitted is not None:
        fitted, draws = rising(fitted.renumbered(numbers, len(kept))), len(fitted)
    if isinstance(expansion.rows, SparseRows):
        source = LocalCounts(expansion.rows.renumbered(numbers, len(kept)))
    else:
        source = LocalCounts(expansion.rows.project(kept))
    if np.isinf(draws):
        grown = grow(domain, source, settings, rule=_COPYING, rows=density.rows)
    else:
        rule = SplitRule(shrinkage=density.rows / draws)
        grown = grow(domain, source, settings, rule=rule, rows=density.rows, evidence=draws)
    own = density.uncertainty
    uncertainty = own.project(kept) if isinstance(own, Replicates | MeasuredItemsets) else None
    return replace(
        grown,
        unmodelled=density.unmodelled,
        uncertainty=uncertainty,
        measurements=density.measurements and density.measurements.project(kept),
        fitted_baskets=fitted,
        weighted=density.weighted,
    )
