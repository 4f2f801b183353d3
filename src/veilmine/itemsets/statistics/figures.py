"""The intervals and p-values of itemsets and rules, from their counts and their source's error."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine.data.domain import Domain
from veilmine.data.items import Span
from veilmine.density.uncertainty.accuracy import Accuracy, Conditions, Sampling
from veilmine.density.uncertainty.intervals import Figures
from veilmine.itemsets.indexes.row_index import RowIndex
from veilmine.itemsets.items import Items
from veilmine.itemsets.mining_source import MiningSource
from veilmine.itemsets.sets import Sets, empty_sets, stack
from veilmine.itemsets.statistics.crosstabs import Crosstabs
from veilmine.itemsets.statistics.people import design_effects
from veilmine.itemsets.statistics.strata import Strata

ALL_ROWS = -1
_GROUPS_AT_ONCE = 1 << 17
# Takes the events of a rule to those of the rule for the lack of its consequent.
_NEGATED = np.array([[-1, 1, 0, 0], [0, 1, 0, 0], [0, 0, -1, 1], [0, 0, 0, 1]], np.float64)


@dataclass(frozen=True, eq=False)
class IndexedRows:
    """A source's rows, for counts of its patterns by stratum or by person."""

    source: MiningSource
    items: Items
    sets: Sets
    """Only the items of these are indexed."""

    @cached_property
    def index(self) -> RowIndex:
        used, none = set(np.unique(self.sets).tolist()), np.zeros(0, np.bool_)
        spans = self.items.numbers.items()
        holds = (self.source.holds(span) if item in used else none for span, item in spans)
        return RowIndex.of(holds, len(self.source.rows))


@dataclass(frozen=True, eq=False)
class PatternFigures:
    """Itemsets with their counts, of which `total` is all the rows.

    A row of `groups` points to some of them, in the order that `Figures` expects. `ALL_ROWS`
    stands for the empty itemset. Strata and people need the `rows`.
    """

    accuracy: Accuracy
    domain: Domain
    items: Items
    sets: Sets
    counts: Ints
    total: int
    rows: IndexedRows | None = None
    rough: bool = False
    """Whether to allow only for the sampling of independent rows: quick, and never the stricter."""

    def bounds(self, groups: Ints, measures: tuple[str, ...]) -> dict[str, NDArray[Any]]:
        """`support_low`, `support_high` and the like; NaN where there is no interval."""
        parts = [
            [getattr(_by_person(each, effects, name), name)() for name in measures]
            for part in _parts(groups)
            for each, effects in [(self._figures(part), self._design_effects(part))]
        ]
        return {
            f"{name}_{end}": np.concatenate([getattr(part[at], end) for part in parts])
            for at, name in enumerate(measures)
            for end in ("low", "high")
        }

    def p_values(
        self, groups: Ints, strata: Strata | None = None, *, lower: bool = False
    ) -> Floats:
        """For a risk ratio above 1 in the base, or a `lower` one; NaN if there is no interval."""
        if strata is not None:
            tables = self.crosstabs(groups, strata, lower=lower)
            return np.concatenate([each.p_values() for each in tables])
        found = []
        for part in _parts(groups):
            figures = _by_person(self._figures(part), self._design_effects(part), "p_values")
            found.append((negated(figures) if lower else figures).p_values())
        return np.concatenate(found)

    def crosstabs(
        self, groups: Ints, strata: Strata | None, *, lower: bool = False
    ) -> Iterator[Crosstabs]:
        """The groups' tables in each stratum, some groups at a time."""
        size = 1 if strata is None else len(strata.spans)
        for part in _parts(groups, size):
            figures = self._figures(part) if strata is None else self._in_strata(part, strata)
            figures = negated(figures) if lower else figures
            shares = figures.estimates.reshape(len(part), size, 4)
            draws = (figures.draws + np.zeros(len(part) * size)).reshape(len(part), size)
            scale = draws.sum(axis=1) / np.maximum(shares[:, :, -1].sum(axis=1), 1e-300)
            scale = (scale / self._design_effects(part).get("lift", 1))[:, None, None]
            covariance = figures.covariance
            if covariance is not None:
                covariance = covariance.reshape(len(part), size, 4, 4) * scale[..., None] ** 2
            yield Crosstabs(shares * scale, covariance)

    def measured(self) -> Ints:
        """The counts, with a release's own measurements in place of its model's."""
        shares = self.accuracy.shares(self._conditions, self.sets, self.counts / self.total)
        return np.rint(shares * self.total).astype(np.int64)

    def deviation(self, entries: Ints) -> float:
        """The median standard deviation of these itemsets' supports, beyond sampling."""
        figures = self._figures(among_all_rows(entries))
        known = 0.0 if figures.covariance is None else np.median(figures.covariance[:, 0, 0])
        return float(np.sqrt(known) / self.accuracy.share)

    def altered(self, entries: Ints) -> Flags:
        """Which of these itemsets have a support that t-closeness altered."""
        return self.accuracy.altered(self._conditions, self.sets[entries, None])

    @cached_property
    def _conditions(self) -> Conditions:
        return self._conditions_of(self.items.numbers)

    def _conditions_of(self, spans: Iterable[Span]) -> Conditions:
        codes = ((at, low, high, np.arange(self.domain.sizes[at])) for at, low, high in spans)
        return [
            (at, np.where((low <= own) & (own <= high), 1.0, 0)) for at, low, high, own in codes
        ]

    @cached_property
    def _sets(self) -> Sets:
        return stack([self.sets, empty_sets(1)])

    @cached_property
    def _error(self) -> Accuracy:
        known = self.accuracy.uncertainty
        if not self.rough:
            return self.accuracy
        return replace(self.accuracy, uncertainty=Sampling(known.draws if known else 1.0))

    def _figures(self, groups: Ints) -> Figures:
        shares = np.append(self.counts / self.total, 1.0)[groups]
        return self._error.figures(self._conditions, self._sets[groups], shares)

    def _in_strata(self, groups: Ints, strata: Strata) -> Figures:
        """Each group within each stratum in turn, which is then its base."""
        assert self.rows is not None
        entries, places = np.unique(groups, return_inverse=True)
        size, sets, source = len(strata.spans), self._sets[entries], self.rows.source
        counts = self.rows.index.split(sets, source.rows.weights, strata.labels, size + 1)
        shares = counts[:, :size] / self.total
        within = (places[:, None, :] * size + np.arange(size)[:, None]).reshape(-1, 4)
        if source.privacy is None and isinstance(self._error.uncertainty, Sampling):
            return self._error.figures((), np.empty((0, 4, 1), np.int32), shares.ravel()[within])
        spans = {span: at for at, span in enumerate({s for each in strata.spans for s in each})}
        conditions = [*self._conditions, *self._conditions_of(spans)]
        added = np.array([[spans[span] for span in each] for each in strata.spans], np.int32)
        members = np.hstack(
            [np.tile(added + len(self.items), (len(sets), 1)), sets.repeat(size, axis=0)]
        )
        shares = self.accuracy.shares(conditions, members, shares.ravel())
        return self._error.figures(conditions, members[within], shares[within])

    def _design_effects(self, groups: Ints) -> dict[str, Floats]:
        if self.rough or self.rows is None or (people := self.rows.source.people) is None:
            return {}
        scale = self.rows.source.size / self.total
        weights = np.asarray(self.rows.source.rows.weights * scale, float)
        products = self.rows.index.products(self._sets, groups, weights, people.numbers)
        return design_effects(np.append(self.counts, self.total)[groups] * scale, products)


def among_all_rows(entries: Ints) -> Ints:
    """Groups of these itemsets or rules whose base is all the rows."""
    return np.column_stack([entries, np.full(len(entries), ALL_ROWS)])


def _parts(groups: Ints, strata: int = 1) -> list[Ints]:
    step = max(_GROUPS_AT_ONCE // strata, 1)
    return [groups[start : start + step] for start in range(0, max(len(groups), 1), step)]


def _by_person(figures: Figures, effects: dict[str, Floats], name: str) -> Figures:
    return replace(figures, draws=figures.draws / effects[name]) if effects else figures


def negated(figures: Figures) -> Figures:
    """Those of the rules for the lack of each consequent."""
    known = figures.covariance
    covariance = None if known is None else _NEGATED @ known @ _NEGATED.T
    return Figures(figures.estimates @ _NEGATED.T, figures.draws, covariance)
