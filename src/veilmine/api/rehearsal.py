"""`Rehearsal`: how a private release compares with exact counts of the rows behind it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from veilmine._runtime import progress
from veilmine._runtime.arrays import Floats
from veilmine.api.itemsets import association_rules, frequent_itemsets
from veilmine.api.learn import learn
from veilmine.api.specs import EvaluateSpec, LearnSpec
from veilmine.data.domain import Domain
from veilmine.data.encoding import encode
from veilmine.data.loading import domain_of, read_batches, tally_all
from veilmine.data.rows import Rows
from veilmine.data.sums import Source
from veilmine.errors import InputError, as_written, warn
from veilmine.io.options import ReadOptions
from veilmine.itemsets.frequent import itemsets_of
from veilmine.itemsets.indexes.row_index import ItemTest, RowIndex
from veilmine.itemsets.request import Request
from veilmine.itemsets.results.patterns import Itemsets, Rules
from veilmine.itemsets.results.scores import (
    Evaluation,
    Score,
    columns_of,
    score_against,
    supports_from,
    timed,
)
from veilmine.itemsets.results.tabular import Columns
from veilmine.itemsets.source import of_rows
from veilmine.itemsets.thresholds import find_itemsets
from veilmine.privacy.dp.bounded_rows import Coded, OwnedRows
from veilmine.privacy.dp.look.allowance import Allowance
from veilmine.privacy.dp.look.reading import read_cells
from veilmine.privacy.dp.noisy_sums import LocalSums

TOP_RULES = 20
NOT_PRIVATE = "This output is not private: it holds exact figures of the rows. Do not pass it on."

_READ = ("min_support", "itemsets", "exact_itemsets", "f1")


class Trust(NamedTuple):
    """How far a release's intervals and top rules held. With no intervals, a coverage is NaN."""

    coverage: float
    top_rules: int
    true_rules: int
    significant_rules: int
    false_significant: int
    lift_coverage: float


class Rehearsal(Evaluation):
    """A `Score` and a `Trust` of one release, for each support."""

    def __init__(
        self, rows: int, scores: Sequence[Score], trust: Sequence[Trust], budget: str
    ) -> None:
        super().__init__(rows, scores)
        self._trust, self._budget = tuple(trust), budget

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        return {"private": False, "note": NOT_PRIVATE, **super().to_dict()}

    def _columns(self, part: slice = slice(None)) -> Columns:
        return super()._columns(part) | columns_of(self._trust[part], Trust)

    def _readable(self, part: slice = slice(None)) -> pa.Table:
        columns = self._columns(part)
        return self._table({name: columns[name] for name in (*_READ, *Trust._fields)})

    def _heading(self) -> str:
        return (
            f"A rehearsal of one release at {self._budget}, against exact counts of {self.rows:,} "
            f"rows.\n{NOT_PRIVATE}\nCoverage is the share of 95% intervals that hold the exact "
            f"figure. Of the top {TOP_RULES} rules by lift, a true one has an exact lift above 1."
        )


def rehearse(data: Any, spec: EvaluateSpec, supports: list[float]) -> Rehearsal:
    """Make one release, and score what is mined from it."""
    if spec.period is not None:
        raise InputError("A rehearsal reads all the rows. Leave out `--period`.")
    options = spec.keywords(LearnSpec)
    options.pop("min_support", None)
    if spec.person is None:  # A rehearsal publishes nothing, so no one need be named.
        options.setdefault("privacy_unit", "row")
    release, learning = timed(lambda: learn(data, **options))
    base = Request(max_len=spec.max_len, method="apriori")
    reading, domain = spec.part(ReadOptions), release.density.domain
    if domain.baskets:  # The exact itemsets may hold items that the release left out.
        tally = tally_all(read_batches(data, reading, baskets=True))
        rows, whole = encode(tally, domain), domain_of(tally, reading)
        exact, unit = of_rows(whole, encode(tally, whole), base), 1
    else:
        sums = LocalSums.of(Source(data, reading, spec.person), None)
        cells = read_cells(sums, reading, Allowance(), spec.max_rows or 1)[0]
        assert isinstance(cells, LocalSums) and isinstance(cells.rows, OwnedRows)
        rows, unit = Coded(domain).apply(cells.rows), cells.row_weight
        exact = of_rows(domain, rows, base)
    if not exact.total:
        raise InputError("No row was read, so there is nothing to compare the release with.")
    itemsets = partial(frequent_itemsets, release, max_len=spec.max_len, intervals=True)
    rules = partial(association_rules, release, **itemsets.keywords, target=spec.target)
    rules = partial(rules, min_lift=1, prune=True)
    if not supports:
        with progress.unobserved():
            first = itemsets(intervals=False).min_support
            supports = supports_from(min(first, rules().min_support) if spec.target else first)
    scores, trust = list[Score](), list[Trust]()
    for support in supports:
        try:
            with progress.unobserved():
                found, mining = timed(partial(itemsets, min_support=support))
                best = rules(min_support=support, top=TOP_RULES)
            true = itemsets_of(find_itemsets(exact, replace(base, min_support=support)))
        except InputError as error:
            if support == supports[-1] and not scores:
                raise
            warn(f"Left out support {support:g}. {as_written(error)}")
        else:
            scores.append(score_against("ison", found, true, learning + mining, mining))
            trust.append(trust_in(found, best, domain, rows))
    weighted = f", weighted by {reading.row_weight} (its maximum counts as one row)"
    budget = f"{spec.budget}{weighted * (reading.row_weight is not None)}"
    return Rehearsal(round(exact.total / unit), scores, trust, budget)


def trust_in(itemsets: Itemsets, rules: Rules, domain: Domain, rows: Rows) -> Trust:
    """Check a release's results, mined with intervals, against rows in the release's domain."""

    def supports(result: Itemsets | Rules, *sides: str) -> Floats:
        spans = (domain.items[name] for name in result._item_names)
        index = RowIndex.of(rows, [ItemTest.of(domain, (at, code, code)) for at, code in spans])
        sets = np.hstack([result._values[side] for side in sides])
        return index.count(sets, rows.weights) / max(int(rows.weights.sum()), 1)

    expected = supports(rules, "antecedents") * supports(rules, "consequents")
    lifts = supports(rules, "antecedents", "consequents") / np.maximum(expected, 1e-300)
    significant = rules._values["significant"]
    return Trust(
        coverage=_coverage(itemsets._values, "support", supports(itemsets, "items")),
        top_rules=len(rules),
        true_rules=int((lifts > 1).sum()),
        significant_rules=int(significant.sum()),
        false_significant=int((significant & (lifts <= 1)).sum()),
        lift_coverage=_coverage(rules._values, "lift", lifts),
    )


def _coverage(stated: Columns, name: str, exact: Floats) -> float:
    inside = (stated[f"{name}_low"] <= exact) & (exact <= stated[f"{name}_high"])
    inside = inside[~np.isnan(stated[f"{name}_low"])]
    return float(inside.mean()) if len(inside) else math.nan
