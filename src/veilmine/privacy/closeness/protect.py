"""Making a t-close release from a model alone.

Every chain of the release ends in the same trees for the sensitive columns, and no other tree tests
them. So given all other columns, the sensitive ones follow the distribution of exactly one group.
Given less, they follow a mixture of groups, and a convex distance keeps any mixture of groups that
are within t within t too.
"""

import math
import os
from dataclasses import replace
from functools import reduce

import numpy as np

from veilmine._runtime import progress
from veilmine._runtime.arrays import Codes, Floats
from veilmine.data.domain import EMPTY, OTHER, Column, Domain
from veilmine.data.rows import DenseRows
from veilmine.density.density import Density
from veilmine.density.learn.grow import grow, grow_last
from veilmine.density.learn.local_counts import LocalCounts
from veilmine.density.learn.split import SplitRule
from veilmine.density.model import Model, as_model, model_of, release_settings
from veilmine.density.settings import Settings
from veilmine.density.trees import LEAF, Chain, Tree
from veilmine.errors import InputError, warn
from veilmine.guarantee.privacy import Closeness, Privacy
from veilmine.privacy.closeness.distance import Distance, order_of, ranks_of
from veilmine.privacy.closeness.groups import group_leaves, sensitive_trees
from veilmine.privacy.closeness.model_audit import exposure_of, sensitive_columns
from veilmine.privacy.closeness.options import ProtectOptions
from veilmine.privacy.closeness.other_columns import recode, refit_chains, renumber_columns
from veilmine.privacy.closeness.particles import particles_of
from veilmine.spec import takes

MAX_LEAVES = 2048
MAX_CELLS = 1 << 18

# Groups aim a little inside t, since the release's overall distribution is computed from a sample.
_AIM = 0.98
# Mixed into every group alike, so that no row is impossible. Undoing it gives back only the groups.
_SMOOTHING = 1e-4


@takes(ProtectOptions)
def protect(model: Model | str | os.PathLike[str], spec: ProtectOptions) -> Model:
    """A release in which no evidence on the other columns says much about the sensitive ones.

    Args:
        model: A working model of a table, or its path. It is not changed.
    """
    t, least = spec.t, spec.min_group
    source = as_model(model)
    if source.privacy is not None:
        raise InputError("This is a release already. Protect the working model instead.")
    density, settings = source.density, release_settings(source)
    targets = sensitive_columns(density.domain, spec.sensitive)
    ranks = order_of([density.domain.columns[at] for at in targets], spec.ranking)
    if density.rows < least:
        raise InputError(
            f"The model has {round(density.rows)} {'effective ' * bool(density.weighted)}rows, "
            f"fewer than one group of {least}. Lower `--min-group`."
        )
    with progress.task("Protecting"):
        release, ranks, caveats = _release(density, settings, targets, t, ranks, least)
    for caveat in caveats:
        warn(f"{caveat} Add such a column to `--sensitive`.")
    if density.weighted is not None:
        release = replace(release, weighted=density.weighted)
        caveats += (
            f"Distances and group sizes are weighted by {density.weighted.column}, so a group of "
            f"heavy rows may hold fewer than {least} people.",
        )
    closeness = Closeness(
        t=t,
        sensitive=tuple(release.domain.names[at] for at in targets),
        order=None if ranks is None else tuple(ranks),
        min_group=least,
    )
    return model_of(release, settings, privacy=Privacy(closeness=closeness, caveats=caveats))


def _release(
    density: Density,
    settings: Settings,
    targets: list[int],
    t: float,
    order: list[str] | None,
    least: int,
) -> tuple[Density, list[str] | None, tuple[str, ...]]:
    """The t-close density, the order of what is left of its ranks, and any caveat."""
    particles = particles_of(density)
    domain, recodings = pool_rare_values(density, least)
    rows = recode(particles.rows, domain, recodings)
    if order is not None:
        order = _drop_pooled_labels(
            order, density.domain.columns[targets[0]], domain.columns[targets[0]]
        )
    others = [at for at in range(len(domain)) if at not in targets]
    known = Domain(tuple(domain.columns[at] for at in others))
    # The rows are smooth already, so trees copy them as closely as the group size allows.
    rule = SplitRule(significance=1, min_leaf=least)
    if particles.noise:
        # These are mostly distinct, and a split must stand out from the chance of their draw.
        rule = replace(rule, corrected=True, sufficient=0, noise=particles.noise)
        leading = refit_chains(density, domain, recodings, others, rule)
    else:
        source = LocalCounts(rows.project(others))
        leading = grow(known, source, settings, rule=rule, rows=density.rows)
    chains = [
        tuple(_smooth_tree(renumber_columns(each, others)) for each in chain)
        for chain in leading.chains
    ]

    tree, counts = _joint_tree(known, rows, others, targets, rule, density.rows)
    shape = [domain.sizes[at] for at in targets]
    distance = Distance(
        counts.sum(axis=0) / counts.sum(), ranks_of(domain.columns[targets[0]], order)
    )
    limit = _AIM * t
    while True:
        groups = group_leaves(counts, distance, limit)
        sums = np.zeros((groups.max() + 1, counts.shape[1]))
        np.add.at(sums, groups, counts)
        shares = _smooth_shares(sums.reshape(-1, *shape))
        ending: Chain = sensitive_trees(tree, groups, shares, targets)
        release = Density(
            domain, tuple(chain + ending for chain in chains), leading.weights, density.rows
        )
        # The auditor's own computation decides, not the search above.
        found = exposure_of(release, targets, distance.ranked)
        if found.exact and found.distances.max() + found.error <= t + 1e-12:
            if not len(sums) == 1 < len(counts):
                return release, order, ()
            caveat = (
                "Here the sensitive columns no longer depend on any other, but in the data "
                f"{domain.names[tree.column[0]]!r} may give them away to a reader who knows the "
                "link, and it is not protected."
            )
            return release, order, (caveat,) * (t > 0)
        limit = min(0.95 * limit, limit - 1e-4)


def _drop_pooled_labels(order: list[str], old: Column, new: Column) -> list[str]:
    """The order without pooled labels, which a release must not name."""
    if old.bins is not None and new.bins is not None and old.bins.edges != new.bins.edges:
        return list(new.bins.labels)
    return [label for label in order if label in new.codes]


def _joint_tree(
    known: Domain,
    rows: DenseRows,
    others: list[int],
    targets: list[int],
    rule: SplitRule,
    size: float,
) -> tuple[Tree, Floats]:
    """A tree for all sensitive columns at once, and its leaves' counts of their combinations."""
    cells = math.prod(rows.sizes[at] for at in targets)
    joint = Column("", tuple(map(str, range(1, cells))))
    codes = np.vstack([rows.codes[others], rows.cells(targets).astype(np.uint16)])
    source = LocalCounts(DenseRows(codes, (*known.sizes, cells), rows.weights))
    rule = replace(rule, max_leaves=min(MAX_LEAVES, MAX_CELLS // cells))
    tree = grow_last(Domain((*known.columns, joint)), source, rule, size)
    return renumber_columns(tree, [*others, LEAF]), tree.counts


def _smooth_shares(sums: Floats) -> Floats:
    """Each group's shares, with a trace of the sensitive columns as if they were independent."""
    axes = range(1, sums.ndim)
    margins = [sums.sum(axis=(0, *(a for a in axes if a != own))) / sums.sum() for own in axes]
    shares = sums / sums.sum(axis=tuple(axes), keepdims=True)
    mixed: Floats = (1 - _SMOOTHING) * shares + _SMOOTHING * reduce(np.multiply.outer, margins)
    return mixed


def _smooth_tree(tree: Tree) -> Tree:
    """Smoothing goes into the counts, as the density's own would alter the sensitive trees too."""
    overall = tree.counts.sum(axis=0) / tree.counts.sum()
    shares = tree.counts / tree.counts.sum(axis=1, keepdims=True)
    mixed = (1 - _SMOOTHING) * shares + _SMOOTHING * overall
    return replace(tree, counts=mixed * tree.counts.sum(axis=1, keepdims=True))


def pool_rare_values(density: Density, least: float) -> tuple[Domain, tuple[Codes, ...]]:
    """The density's domain with nothing rarer than `least` rows, and each old code's new one.

    Rare values are generalised so that no label in a release points to someone.
    """
    pairs = zip(density.domain.columns, density.totals, strict=True)
    columns, recodings = zip(
        *(_pool_column(*each, least * (1 - 1e-9)) for each in pairs), strict=True
    )
    return Domain(columns), recodings


def _pool_column(old: Column, totals: Floats, least: float) -> tuple[Column, Codes]:
    """Rare categories become `OTHER`, and a rare bin joins its neighbour."""
    kept = [label for label in old.categories if totals[old.codes[label]] >= least]
    kept = [label for label in kept if label != OTHER]
    closed = len(kept) < len(old.categories)
    bins, bin_codes = old.bins, []
    if old.bins is not None:
        edges = _keep_edges(old.bins.edges, totals[1 : 1 + len(old.bins)], least)
        knots = old.bins.spread.knots
        if old.closed:  # Declared by a schema, so its ends tell nothing of the rows.
            whole = old.bins.spread.whole
            high = knots[-1] - 1 if whole else np.nextafter(knots[-1], -np.inf)
            bins = old.bins.even(
                edges, knots[0], high, whole=whole, apart=old.bins.apart, scale=old.scale
            )
            bins = replace(bins, decimals=old.bins.decimals)
        else:
            bins = old.bins.blurred(edges, least)
        bin_codes = (bins.locate(old.bins.bounds[:-1]) + 1).tolist()
    new = Column(old.name, (*kept, OTHER) if closed else tuple(kept), bins, closed)
    category_codes = [new.codes.get(label, new.size - 1) for label in old.categories]
    return new, np.array([EMPTY, *bin_codes, *category_codes], np.uint16)


def _keep_edges(edges: tuple[float, ...], counts: Floats, least: float) -> list[float]:
    kept, since = [], 0.0
    for at, (edge, count) in enumerate(zip(edges, counts, strict=False)):
        since += count
        if min(since, counts[at + 1 :].sum()) >= least:
            kept.append(edge)
            since = 0.0
    return kept
