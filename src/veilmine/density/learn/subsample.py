"""Growing trees on a sample of many distinct rows, and then counting all of them in.

Growth takes a pass for every level of every tree, and counting only one.
"""

from dataclasses import replace

import numpy as np

from veilmine._runtime.arrays import Ints
from veilmine.data.domain import Domain
from veilmine.data.rows import Rows
from veilmine.density.density import Density
from veilmine.density.learn.grow import grow
from veilmine.density.learn.local_counts import LocalCounts
from veilmine.density.learn.split import SplitRule, rule_for
from veilmine.density.query.scoring import leaf_counts, with_counts
from veilmine.density.settings import Settings

SAMPLE_ROWS = 1 << 17


def grow_on(
    rows: Rows,
    domain: Domain,
    settings: Settings,
    *,
    size: float,
    evidence: float,
    rule: SplitRule | None = None,
    only: int | None = None,
) -> Density:
    """`grow`, on rows in hand that stand for `size` rows."""
    # A basket's trees look at few items each, and so at few distinct rows.
    if domain.baskets or len(rows) <= 3 * SAMPLE_ROWS:
        source = LocalCounts(rows)
        return grow(domain, source, settings, rule=rule, rows=size, evidence=evidence, only=only)
    total, least = int(rows.weights.sum()), _least_weight(rows.weights)
    drawn = np.random.default_rng([settings.seed, 9]).random(len(rows)) * least < rows.weights
    source = LocalCounts(rows.reweighted(np.maximum(rows.weights, least) * drawn))
    evidence = min(evidence, total / least)
    rule = rule or rule_for(settings, domain)
    # Every later row pays for the depth that chance splits would add.
    rule = replace(rule, significance=0.001, noise=rule.noise + evidence * (least - 1) / total)
    trees = grow(domain, source, settings, rule=rule, rows=size, evidence=evidence, only=only)
    return with_counts(trees, [each * (size / total) for each in leaf_counts(trees, rows)], size)


def _least_weight(weights: Ints) -> int:
    """Heavier rows are all kept, and lighter ones by chance, with this weight."""
    least = int(weights.min())
    while np.minimum(weights, least).sum() > SAMPLE_ROWS * least:
        least += max(least // 8, 1)
    return least
