"""Simpson's paradox: the columns that, once adjusted for, turn a rule's risk ratio around."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilmine._runtime import progress
from veilmine._runtime.arrays import Flags, Ints
from veilmine.data.items import Span
from veilmine.itemsets.mining_source import MiningSource
from veilmine.itemsets.rules.testing import RuleTests
from veilmine.itemsets.sets import renumber_items
from veilmine.itemsets.statistics.figures import among_all_rows
from veilmine.itemsets.statistics.strata import Strata


def reversed_by(tests: RuleTests, rules: Ints) -> NDArray[Any]:
    """For each rule, the list of columns that put its ratio's interval on the other side of 1.

    Under `--adjust`, each column is added to those that the ratio is already adjusted for.
    """
    source, items, table = tests.origin.source, tests.origin.items, tests.table
    assert source is not None
    effects, groups = tests.effects(rules), among_all_rows(rules)
    own = renumber_items(table.sets[rules[:, 0]], items.columns)
    spans, targets = list(items.numbers), table.sets[rules[:, 2], 0]
    cases = {
        item: source.rows.reweighted(source.rows.weights * source.holds(spans[item])).totals()
        for item in np.unique(targets).tolist()
    }
    found, columns = [list[str]() for _ in range(len(rules))], source.other_columns(items)
    with progress.task("Checking rules against other columns", len(columns)) as advance:
        for name, values in columns.items():
            open_ = (effects != 0) & ~np.isin(own, [span[0] for span in values]).any(axis=1)
            for item, totals in cases.items() if tests.strata is None else ():
                some = open_ & (targets == item)
                counts = table.counts[rules[some]]
                open_[some] = _within_reach(source, values, totals, counts, effects[some] > 0)
            if len(places := np.flatnonzero(open_)):
                strata = (tests.strata or Strata.whole(source)).divided(source, values)
                for each in (replace(tests, rough=True), tests):
                    places = places[_turned(each, groups[places], strata, effects[places] > 0)]
                for at in places.tolist():
                    found[at].append(name)
            advance(1)
    return np.fromiter(found, object, len(found))


def _within_reach(
    source: MiningSource, values: list[Span], cases: Ints, counts: Ints, raised: Flags
) -> Flags:
    """Whether a rule's cases could be expected if its rows all lay in the most extreme strata.

    The adjusted ratio is below 1 just if the strata's own risks expect more cases than there are.
    """
    places = [source.domain.starts[column] + code for column, code, _ in values]
    rows, cases = source.totals[places], cases[places]
    order = np.argsort(cases / np.maximum(rows, 1))
    fewest, most = (
        np.interp(counts[:, 1], np.append(0, rows[own].cumsum()), np.append(0, cases[own].cumsum()))
        for own in (order, order[::-1])
    )
    return np.asarray(np.where(raised, most > counts[:, 0], fewest < counts[:, 0]))


def _turned(tests: RuleTests, groups: Ints, strata: Strata, raised: Flags) -> Flags:
    low, high = np.hstack([each.crosstabs().interval() for each in tests.estimates(groups, strata)])
    return np.asarray(np.where(raised, high < 1, low > 1))
