"""MiDEO's density: an immutable, weighted ensemble of classifier chains of trees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from veilmine._runtime.arrays import Floats, Indexes, Ints, starts_of
from veilmine.data.domain import Domain
from veilmine.data.rows import SparseRows
from veilmine.data.weights import WeightedRows
from veilmine.density.trees import LEAF, Chain, Tree
from veilmine.density.uncertainty.events import Uncertainty
from veilmine.density.uncertainty.measurements import Measurements


@dataclass(frozen=True, eq=False)
class FlatChain:
    """A chain in the few flat arrays that kernels walk.

    `nodes[i]` is (column, value, child); at a leaf, child is where its distribution starts in
    `probabilities`. Step `s` of the chain predicts `targets[s]` from node `roots[s]`, and its
    leaves fill `probabilities[starts[s]:starts[s + 1]]`.
    """

    targets: Ints
    roots: Ints
    nodes: Indexes
    starts: Ints
    probabilities: Floats

    @classmethod
    def of(cls, chain: Chain, distributions: list[Floats]) -> "FlatChain":
        roots = starts_of([len(tree.column) for tree in chain])
        starts = starts_of([tree.counts.size for tree in chain])
        step = np.repeat(np.arange(len(chain)), np.diff(roots))
        sizes = np.array([tree.counts.shape[1] for tree in chain])
        column = np.concatenate([tree.column for tree in chain])
        child = np.concatenate([tree.child for tree in chain])
        child = np.where(column == LEAF, starts[step] + child * sizes[step], roots[step] + child)
        value = np.concatenate([tree.value for tree in chain])
        return cls(
            np.array([tree.target for tree in chain], np.int64),
            roots[:-1],
            np.column_stack([column, value, child]).astype(np.int32),
            starts,
            np.concatenate([leaves.ravel() for leaves in distributions]),
        )


@dataclass(frozen=True, eq=False)
class Density:
    """A joint distribution of the columns: a weighted mixture of chains of trees."""

    domain: Domain
    chains: tuple[Chain, ...]
    weights: Floats
    """Of the chains; they sum to 1."""
    rows: float
    """The weight of the rows learned: their number, unless some are forgotten or it is noisy.

    Of `weighted` rows it is the effective number, and all counts are on that scale.
    """
    shrinkage: float = 0.0
    """The rows, distributed as its parent is, that each node gains."""
    pseudocount: float = 0.0
    """The rows that each leaf gains for every code that the column has shown."""
    unmodelled: Mapping[str, float] = field(default_factory=dict)
    """For baskets: the weight of each item that is too rare to have a column."""
    uncertainty: Uncertainty | None = None
    """What a private release knows of its own error."""
    measurements: Measurements | None = None
    """The noisy marginals that a private release of a table was fitted to."""
    fitted_baskets: SparseRows | None = None
    """If there are any, supports and samples come from these, and the chains only score."""
    weighted: WeightedRows | None = None
    """The rows, if they were learned with `--row-weight` and without noise."""

    @cached_property
    def floor(self) -> float:
        """Itemsets are complete only above this support, that of the commonest item left out."""
        return max(self.unmodelled.values(), default=0.0) / self.rows

    @cached_property
    def layouts(self) -> tuple[FlatChain, ...]:
        return tuple(FlatChain.of(chain, self._distributions(chain)) for chain in self.chains)

    @cached_property
    def totals(self) -> tuple[Floats, ...]:
        """For each column, the counts of its codes, summed over its tree in the first chain."""
        trees = sorted(self.chains[0], key=lambda tree: tree.target)
        return tuple(tree.counts.sum(axis=0) for tree in trees)

    @property
    def item_counts(self) -> dict[str, float]:
        """The weight of the baskets that hold each item, whether or not it has a column."""
        present = (float(totals[1]) for totals in self.totals)
        return {**self.unmodelled, **dict(zip(self.domain.names, present, strict=True))}

    def of_chain(self, chain: Chain) -> "Density":
        """The density of this chain alone."""
        return replace(self, chains=(chain,), weights=np.ones(1))

    def with_items(self, counts: Mapping[str, float]) -> "Density":
        """The density with further items, each independent of all others."""
        stumps = tuple(
            Tree.stump(at, np.array([max(self.rows - count, 0), min(count, self.rows)]))
            for at, count in enumerate(counts.values(), len(self.domain))
        )
        wider = Domain.of_items([*self.domain.names, *counts])
        return replace(self, domain=wider, chains=tuple(chain + stumps for chain in self.chains))

    @property
    def leaves(self) -> int:
        return sum(len(tree.counts) for chain in self.chains for tree in chain)

    def _distributions(self, chain: Chain) -> list[Floats]:
        if not self.pseudocount:
            return [tree.probabilities(self.shrinkage) for tree in chain]
        padded = [tree.counts + self.pseudocount * tree.counts.any(axis=0) for tree in chain]
        return [counts / counts.sum(axis=1, keepdims=True) for counts in padded]


def mix_densities(parts: Sequence[Density]) -> Density:
    """The chains of densities of the same rows, equally weighted."""
    chains = tuple(chain for part in parts for chain in part.chains)
    return replace(parts[0], chains=chains, weights=np.full(len(chains), 1 / len(chains)))
