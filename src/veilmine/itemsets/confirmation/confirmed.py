"""The result of `confirm`: a list's figures, intervals and verdicts from its `ListCounts`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine.data.weights import WeightedRows
from veilmine.density.uncertainty.intervals import Figures
from veilmine.guarantee.privacy import Privacy
from veilmine.itemsets.confirmation.pattern_list import PatternList
from veilmine.itemsets.request import side_of
from veilmine.itemsets.results.facts import Weighted
from veilmine.itemsets.results.measures import rule_measures
from veilmine.itemsets.results.readable import counted, counted_rows
from veilmine.itemsets.results.tabular import Columns, rows_of
from veilmine.itemsets.statistics.estimates import Estimates

FAMILY_ERROR_RATE = 0.05

_EXACT = (
    "If these very rows proposed the patterns, this does not allow for the search: confirm on "
    "other rows."
)
_NOISY = (
    "On the rows of the release that proposed them, this removes that release's error, but not "
    "luck in those rows that the search picked up."
)


@dataclass(frozen=True, eq=False)
class ListCounts:
    """The counts of a list's `events`, and what is known of their error.

    Attributes:
        total: The rows that match the evidence.
        draws: The independent draws that those rows are worth, before any design `effects`.
        covers: The sources of error that are allowed for, in words.
        noise: The covariance of each row of counts; None if they are exact.
        weighted: The rows, if they have weights. Counts are then in proportion to those.
    """

    counts: Ints
    total: int
    draws: float
    covers: str = "sampling"
    noise: Floats | None = None
    effects: Mapping[str, Floats] = field(default_factory=dict)
    privacy: Privacy | None = None
    weighted: WeightedRows | None = None

    def estimates(self, layers: int, *, adjusted: bool) -> Estimates:
        """Of each pattern in its first layer or, if `adjusted`, in the others."""
        rows, total = (np.arange(len(self.counts)) % layers > 0) == adjusted, max(self.total, 1)
        shares = self.counts[rows] / total
        noise = None if self.noise is None else self.noise[rows] / total**2
        figures = Figures(shares, np.maximum(self.draws * shares[:, -1], 1e-9), noise)
        effects = {name: values[::layers] for name, values in self.effects.items()}
        return Estimates(figures, effects, layers - 1 if adjusted else 1)


def confirmed(patterns: PatternList, measured: ListCounts, *, only_standing: bool) -> Any:
    """The patterns as they were measured: all of them, or the rules that stand."""
    listed, weighted, exact = patterns.result, measured.weighted, measured.noise is None
    counts, total, empty = measured.counts[:: patterns.layers], measured.total, 0
    if patterns.of_rules and len(counts) and np.ptp(counts[:, -1]) == 0 and not weighted:
        least = 0 if measured.noise is None else 5 * np.sqrt(measured.noise[0, -1, -1])
        total, left_out = int(counts[0, -1]), total - int(counts[0, -1])
        empty = left_out if left_out > least else 0
    columns: Columns = {**patterns.sides, "support": counts[:, 0] / max(total, 1)}
    if patterns.of_rules:
        columns = patterns.sides | _rule_columns(patterns, measured)
    else:
        if exact:
            columns["count"] = counts[:, 0] * (weighted.total / total if weighted else 1)
        columns |= measured.estimates(1, adjusted=False).bounds()
    facts = patterns.stating(
        rows=round(weighted.rows) if weighted else total,
        weighted=Weighted.of(weighted),
        empty_outcomes=None if patterns.facts.target is None else empty,
        method="confirm",
        person=None,
        people=0,
        all_significant=False,
    ).facts
    noun = f"{'listed' if patterns.written else 'saved'} {listed.kind[:-1]}"
    lead = f"{counted(len(listed), noun)}, counted {'in' if exact else 'with noise in about'} "
    lead += f"{counted_rows(facts.rows, measured.privacy)}{facts.where}."
    kept = columns["significant"] if only_standing else np.ones(len(listed), np.bool_)
    if patterns.of_rules:
        count, ratio = int(columns["significant"].sum()), "risk ratio" if facts.strata else "lift"
        lead += (
            f" {count:,} stand{'s' * (count == 1)}: {ratio} {side_of(facts.direction)} 1 beyond "
            f"chance (Holm at {FAMILY_ERROR_RATE:.0%} over the list)."
        )
    notes = [
        f"In brackets: 95% intervals for the population, allowing for {measured.covers}.",
        _NOISY if measured.privacy and patterns.private else _EXACT,
    ]
    if not len(listed):
        lead, notes = f"The result lists no {listed.kind} to count.", []
    figure = "lift" if patterns.of_rules else "support"
    earlier = {} if patterns.written else {f"earlier {figure}": listed._values[figure]}
    said = lead, notes, partial(rows_of, rows_of(earlier, kept))
    return type(listed)(patterns.names, rows_of(columns, kept), facts, measured.privacy, *said)


def _rule_columns(patterns: PatternList, measured: ListCounts) -> Columns:
    """Each rule's figures as shares of its own base, and whether it stands.

    The last steps of Holm's procedure are laxer than a two-sided interval, so that must lie on the
    rule's side of 1 as well.
    """
    counts = measured.counts[:: patterns.layers]
    with np.errstate(all="ignore"):  # Here a side may be held by no row.
        columns = rule_measures(counts[:, :3], np.maximum(counts[:, 3], 1))
    tested = measured.estimates(patterns.layers, adjusted=False)
    for name, values in tested.bounds().items():
        columns[name] = np.where(np.isnan(columns[name.partition("_")[0]]), np.nan, values)
    ratio, direction, adjusted = "lift", patterns.facts.direction, patterns.layers > 1
    if adjusted:
        ratio, tested = "risk_ratio", measured.estimates(patterns.layers, adjusted=True)
        columns |= tested.risk_ratios()
    higher = (columns[f"{ratio}_low"] > 1) & (direction != "lower")
    lower = (columns[f"{ratio}_high"] < 1) & (direction in ("lower", "both"))
    sides = [each.p_values(adjusted=adjusted) for each in (tested, tested.negated())]
    p_values = np.select([higher, lower], sides, 1) * (1 + (direction == "both"))
    return {**columns, "significant": holm(p_values)}


def holm(p_values: Floats) -> Flags:
    """Which hypotheses Holm's step-down rejects. The tests may depend on each other."""
    order = np.argsort(p_values)
    within = p_values[order] * np.arange(len(order), 0, -1) <= FAMILY_ERROR_RATE
    rejected = np.empty(len(order), np.bool_)
    rejected[order] = np.logical_and.accumulate(within)
    return rejected
