"""The `Estimates` of mined itemsets and rules, from their counts and their source's error."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from veilmine._runtime.arrays import Floats, Ints
from veilmine.density.uncertainty.accuracy import Accuracy, Sampling
from veilmine.density.uncertainty.intervals import Figures
from veilmine.itemsets.indexes.row_index import ItemTest
from veilmine.itemsets.origin import Origin
from veilmine.itemsets.results.tabular import Columns
from veilmine.itemsets.rules.subsets import SubsetTable
from veilmine.itemsets.statistics.estimates import Estimates
from veilmine.itemsets.statistics.people import design_effects
from veilmine.itemsets.statistics.strata import Strata

_GROUPS_AT_ONCE = 1 << 17


@dataclass(frozen=True, eq=False)
class PatternFigures:
    """Estimates for patterns, given as `groups` of `table`'s entries in the order of `Figures`."""

    origin: Origin
    table: SubsetTable
    rough: bool = False
    """Whether to allow only for the sampling of independent rows: quick, and never the stricter."""

    def estimates(self, groups: Ints, strata: Strata | None = None) -> Iterator[Estimates]:
        """Those of the groups, some at a time."""
        size = 1 if strata is None else len(strata.spans)
        step = max(_GROUPS_AT_ONCE // size, 1)
        for start in range(0, max(len(groups), 1), step):
            part = groups[start : start + step]
            figures = self.figures(part) if strata is None else self._in_strata(part, strata)
            yield Estimates(figures, self._design_effects(part), size)

    def columns(
        self, of: Callable[[Estimates], Columns], patterns: Ints, strata: Strata | None = None
    ) -> Columns:
        """What `of` gives for these itemsets or rules, among all the rows."""
        parts = [*map(of, self.estimates(among_all_rows(patterns), strata))]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def altered(self, entries: Ints) -> Columns:
        """For a t-close release, the column of which of these itemsets it altered."""
        origin, sets = self.origin, self.table.sets[entries, None]
        if not origin.accuracy.altered_columns:
            return {}
        return {"altered": origin.accuracy.altered(origin.conditions, sets)}

    def figures(self, groups: Ints) -> Figures:
        shares = self.table.counts[groups] / self.origin.total
        return self._error.figures(self.origin.conditions, self.table.sets[groups], shares)

    @property
    def _error(self) -> Accuracy:
        accuracy, known = self.origin.accuracy, self.origin.accuracy.uncertainty
        if not self.rough:
            return accuracy
        return replace(accuracy, uncertainty=Sampling(known.draws if known else 1.0))

    def _in_strata(self, groups: Ints, strata: Strata) -> Figures:
        """Each group within each stratum in turn, which is then its base."""
        origin, (entries, places) = self.origin, np.unique(groups, return_inverse=True)
        assert origin.source is not None
        size, sets = len(strata.spans), self.table.sets[entries]
        counts = origin.index.split(sets, origin.source.rows.weights, strata.labels, size + 1)
        shares = counts[:, :size].ravel() / origin.total
        within = (places[:, None, :] * size + np.arange(size)[:, None]).reshape(-1, 4)
        if origin.privacy is None and isinstance(self._error.uncertainty, Sampling):
            return self._error.figures((), np.empty((0, 4, 1), np.int32), shares[within])
        spans = {span: at for at, span in enumerate({s for each in strata.spans for s in each})}
        conditions = [*origin.conditions, *(ItemTest.of(origin.domain, s).condition for s in spans)]
        added = np.array([[spans[span] for span in each] for each in strata.spans], np.int32)
        members = np.hstack(
            [np.tile(added + len(origin.items), (len(sets), 1)), sets.repeat(size, axis=0)]
        )
        shares = origin.accuracy.shares(conditions, members, shares)
        return self._error.figures(conditions, members[within], shares[within])

    def _design_effects(self, groups: Ints) -> dict[str, Floats]:
        origin, source = self.origin, self.origin.source
        if self.rough or source is None or source.people is None:
            return {}
        scale, people = origin.size / origin.total, source.people.numbers
        products = origin.index.products(self.table.sets, groups, source.rows.weights, people)
        return design_effects(self.table.counts[groups] * scale, products * scale**2)


def among_all_rows(entries: Ints) -> Ints:
    """Groups of these itemsets or rules whose base is the empty itemset."""
    return np.column_stack([entries, np.zeros(len(entries), np.int64)])
