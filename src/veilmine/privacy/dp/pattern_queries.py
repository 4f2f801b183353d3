"""The public queries whose noisy sums give the counts of a list of patterns.

A row's vector is a linear function, in whole numbers, of which itemsets it holds. A query is made
from the list and the schema alone. Its `norm` is the largest over every row that the columns allow,
whether or not the data has one, and is computed from the query as it stands: a poor choice of
weights costs accuracy, and never privacy.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine.data.rows import Rows
from veilmine.data.sums import SumQuery
from veilmine.itemsets.confirmation.coded_items import CodedItems
from veilmine.itemsets.confirmation.overlap import column_choices, heaviest_overlap, possible_rows
from veilmine.itemsets.confirmation.pattern_list import PatternList
from veilmine.itemsets.sets import PAD, Sets, tidy

_UNIT = 64
_MIXED_NORM = 4096
_MOST_MIXED = 300
_MOST_WEIGHT = 1 << 14  # Squared norms then stay below 2**53.
_MOST_MIXING = 1 << 24  # Where itemsets always go together, large entries cancel.
_MOST_KINDS_OF_ROW = 1 << 16
_MOST_WORK_A_ROUND = 4e8
_ROUNDS = 25


@dataclass(frozen=True, eq=False)
class CellQuery(SumQuery[Rows]):
    """A weighted count for each itemset, less the rows of the itemset `inside` it, if not -1.

    So an antecedent is counted with and without its consequent. An itemset that is inside another
    has that one's weight, nothing inside itself and no second one around it. The two cells are
    then disjoint, and add to a row's squared norm what the outer itemset would alone.
    """

    items: CodedItems
    sets: Sets
    inside: Ints
    weights: Ints

    @cached_property
    def norm(self) -> float:
        squares = self.weights**2
        squares[self.inside[self.inside >= 0]] = 0
        return _root(heaviest_overlap(column_choices(self.items, self.sets), squares))

    def fits(self, rows: Rows) -> bool:
        sets, inside, weights = self.sets, self.inside, self.weights
        if not (
            _are_listed(self.items, sets, rows) and inside.shape == weights.shape == (len(sets),)
        ):
            return False
        outer = np.flatnonzero(inside != -1)
        inner = inside[outer]
        return bool(
            0 < weights.min() <= weights.max() <= _MOST_WEIGHT
            and np.all((inner >= 0) & (inner < len(sets)))
            and len(np.union1d(inner, outer)) == 2 * len(outer)
            and np.array_equal(weights[outer], weights[inner])
            and all({*sets[a]} <= {*sets[b], PAD} for a, b in zip(outer, inner, strict=True))
        )

    def total(self, rows: Rows) -> Ints:
        counts = self.items.count(rows, self.sets)
        cells: Ints = counts - np.append(counts, 0)[self.inside]
        return self.weights * cells

    def counts(self, sums: Floats) -> Floats:
        """Unbiased counts of the itemsets, from noisy sums."""
        cells = sums / self.weights
        counts: Floats = cells + np.append(cells, 0)[self.inside]
        return counts

    def covariance(self, first: Ints, second: Ints) -> Floats:
        """That of the counts of pairs of itemsets, if each sum has noise of variance 1."""
        same = (first == second) * (1 + (self.inside[first] >= 0))
        nested = (self.inside[first] == second) | (self.inside[second] == first)
        covariance: Floats = (same + nested) / self.weights[first] ** 2
        return covariance


@dataclass(frozen=True, eq=False)
class MixedQuery(SumQuery[Rows]):
    """Sums of the itemsets' counts, each by a row of `mixing`: a matrix mechanism.

    It is for lists so short that every kind of row can be tried.
    """

    items: CodedItems
    sets: Sets
    mixing: Ints

    @cached_property
    def norm(self) -> float:
        rows = possible_rows(column_choices(self.items, self.sets), _MOST_KINDS_OF_ROW)
        if rows is None:
            raise ValueError("The list allows too many kinds of row to mix its counts.")
        vectors = rows @ self.mixing.T.astype(np.float64)  # Whole and below 2**53, so exact.
        return _root(int((vectors**2).sum(axis=1).max()))

    def fits(self, rows: Rows) -> bool:
        return (
            _are_listed(self.items, self.sets, rows)
            and self.mixing.shape == (len(self.sets),) * 2
            and len(self.sets) <= _MOST_MIXED
            and -_MOST_MIXING <= self.mixing.min() <= self.mixing.max() <= _MOST_MIXING
            and possible_rows(column_choices(self.items, self.sets), _MOST_KINDS_OF_ROW) is not None
            and self.norm <= _MOST_MIXING
        )

    def total(self, rows: Rows) -> Ints:
        return self.mixing @ self.items.count(rows, self.sets)

    def counts(self, sums: Floats) -> Floats:
        """Unbiased counts of the itemsets, from noisy sums."""
        return self._unmixing @ sums

    def covariance(self, first: Ints, second: Ints) -> Floats:
        """That of the counts of pairs of itemsets, if each sum has noise of variance 1."""
        covariance: Floats = (self._unmixing @ self._unmixing.T)[first, second]
        return covariance

    @cached_property
    def _unmixing(self) -> Floats:
        return np.linalg.inv(self.mixing).astype(np.float64)


PatternQuery = CellQuery | MixedQuery


def pattern_query(patterns: PatternList, items: CodedItems) -> PatternQuery:
    """The query for `patterns.events` that puts least noise on the patterns' figures."""
    sets = patterns.events[0]
    involved, slopes = _slopes(patterns)
    if len(sets) <= _MOST_MIXED and patterns.layers == 1:  # Strata need independent noise.
        most = min(_MOST_KINDS_OF_ROW, int(_MOST_WORK_A_ROUND / len(sets) ** 2))
        if (rows := possible_rows(column_choices(items, sets), most)) is not None:
            loss = 0.003 * np.eye(len(sets))
            pairs = involved[:, :, None], involved[:, None, :]
            np.add.at(loss, pairs, np.einsum("pfi,pfj->pij", slopes, slopes))
            return MixedQuery(items, sets, _best_mixing(rows, loss))
    # Squared weights in proportion to the root of what a count's variance costs are the best, if
    # a row is in every cell. Huge cells, such as that of all rows, matter little and weigh little.
    costs = np.bincount(involved.ravel(), (slopes**2).sum(axis=1).ravel(), len(sets))
    weights = np.ceil(_UNIT * np.maximum(costs, 0.003) ** 0.25).astype(np.int64)
    return _cell_query(patterns, items, weights)


def _are_listed(items: CodedItems, sets: Sets, rows: Rows) -> bool:
    """Return whether the items test the codes of these rows, and the itemsets hold only those."""
    sizes = rows.sizes
    return (
        items.domain.sizes == sizes
        and all(
            0 <= test.column < len(sizes) and test.allowed.shape == (sizes[test.column],)
            for test in (*items.tests, *items.given)
        )
        and sets.ndim == 2
        and sets.size > 0
        and PAD <= sets.min() <= sets.max() < len(items.tests)
        and np.array_equal(tidy(sets), sets)
    )


def _cell_query(patterns: PatternList, items: CodedItems, weights: Ints) -> CellQuery:
    sets, places = patterns.events
    inside = np.full(len(sets), -1)
    paired = {0}
    for whole, antecedent in places[:, :2].tolist() if patterns.of_rules else ():
        if not paired & {whole, antecedent}:
            inside[antecedent] = whole
            paired |= {whole, antecedent}
    weights[inside >= 0] = weights[inside[inside >= 0]]
    return CellQuery(items, sets, inside, weights)


def _slopes(patterns: PatternList) -> tuple[Ints, Floats]:
    """The counts behind each pattern, and the slopes in them, as `[pattern, figure, count]`.

    The earlier figures stand in for the true ones. For a rule, the excess over independence matters
    most, and then the support and the confidence.
    """
    involved, shares = patterns.events[1], patterns.result._shares().repeat(patterns.layers, axis=0)
    support, one = np.nan_to_num(shares[:, 0], nan=0.1), np.ones(len(involved))
    if not patterns.of_rules:
        return involved, np.column_stack([one, -support])[:, None, :]
    confidence = patterns.result._values["confidence"].repeat(patterns.layers)
    left, right, confidence = np.clip(np.nan_to_num([*shares.T[1:], confidence], nan=0.5), 0, 1)
    excess = np.array([one, -right, -left, left * right])
    others = np.array([[one, 0 * one, 0 * one, -support], [one, -confidence, 0 * one, 0 * one]])
    return involved, np.array([excess, *(0.3 * others)]).transpose(2, 0, 1)


def _best_mixing(rows: Flags, loss: Floats) -> Ints:
    """A mixing whose noise has nearly the least `trace(loss @ covariance)` for its norm.

    The best covariance is the square root of the rows' second moments, under weights that lie on
    the rows of the largest norm. Each round moves weight towards those.
    """
    root = np.linalg.cholesky(loss)
    points, weights = rows @ root, np.full(len(rows), 1 / len(rows))
    least, best = math.inf, root.T
    for _ in range(_ROUNDS):
        values, axes = np.linalg.eigh(points.T * weights @ points)
        values = np.maximum(values, values[-1] * 1e-8)
        whitening = axes * values**-0.25
        norms = ((points @ whitening) ** 2).sum(axis=1)
        if (cost := np.sqrt(values).sum() * norms.max()) < least:
            least, best = cost, (root @ whitening).T / math.sqrt(norms.max())
        weights *= norms**2
        weights = np.maximum(weights / weights.sum(), 1e-30)
    return np.rint(best * _MIXED_NORM).astype(np.int64)


def _root(square: int) -> float:
    """Rounded up, since a norm must not be understated."""
    return math.sqrt(square) * (1 + 1e-12)
