"""Merging leaves into groups whose sensitive values are close to everyone's."""

import numpy as np

from veilmine.io.arrow import Floats, Ints
from veilmine.privacy.closeness.distance import Distance


def group_leaves(counts: Floats, distance: Distance, limit: float) -> Ints:
    """A group number for each leaf, such that no group is further than `limit`.

    The furthest group joins the one, anywhere in the tree, that removes most excess distance for
    the least change to the counts. All leaves together are at distance 0, so this ends.
    """
    groups, sums = np.arange(len(counts)), counts.copy()
    alive = np.ones(len(counts), np.bool_)
    beyond = np.maximum(distance(_shares(sums)) - limit, 0)
    while beyond.any() and alive.sum() > 1:
        worst = int(np.argmax(beyond))
        alive[worst] = False
        others = np.flatnonzero(alive)
        own, theirs = sums[worst], sums[others]
        size, sizes = own.sum(), theirs.sum(axis=1)
        after = np.maximum(distance(_shares(theirs + own)) - limit, 0)
        relief = size * beyond[worst] + sizes * beyond[others] - (size + sizes) * after
        change = size * sizes / (size + sizes) * ((_shares(theirs) - own / size) ** 2).sum(axis=1)
        best = int(np.argmax(relief / (change + 1e-12)))
        partner = others[best]
        sums[partner] += own
        beyond[partner], beyond[worst] = after[best], 0
        groups[groups == worst] = partner
    numbers: Ints = np.unique(groups, return_inverse=True)[1]
    return numbers


def _shares(counts: Floats) -> Floats:
    shares: Floats = counts / counts.sum(axis=1, keepdims=True)
    return shares
