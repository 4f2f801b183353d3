"""Choosing the few rules that a page leads with."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from veilmine.report.patterns.contents import PageTable
from veilmine.report.patterns.labels import column_of

MOST_FINDINGS = 6
MOST_ITEMS = 3
_FEWEST_FINDINGS = 3
_MOST_MENTIONS = 2
_SAME_THING = 0.99
_MOST_CANDIDATES = 20_000


def choose_findings(rules: PageTable, *, baskets: bool, columns: Sequence[str] = ()) -> list[int]:
    """The weightiest rows, each about another pair of columns, and none altered or reversed.

    Where rules were tested, only significant ones count. A rule weighs by the rows that it holds
    for and by the lift that is sure, and less for each further item. It has the weight of its
    reverse, so of the two that is taken which runs left to right in `columns`, as outcomes tend
    to come last; without `columns`, the more confident.
    """
    figures, patterns = rules.figures, rules.patterns()
    lift = np.nan_to_num(figures.get("lift_low", figures["lift"]))
    if rules.facts.by_risk and "risk_ratio_low" in figures:
        with np.errstate(divide="ignore"):
            sure = np.fmax(figures["risk_ratio_low"], 1 / figures["risk_ratio_high"])
        lift = np.nan_to_num(sure, posinf=1e6)
    fit = figures.get("significant", lift > 1) & ~rules.flags("altered")
    fit &= ~rules.reversers.astype(bool) & (rules.facts.by_risk | rules.improving())
    fit &= np.array([baskets or len(right) == 1 for _, right in patterns], bool)
    sizes = np.array([len(left) + 2 * len(right) - 2 for left, right in patterns])
    weights = np.sqrt(figures["support"]) * np.log(np.maximum(lift, 1 + 1e-6)) / sizes
    # Sides that always come together are mostly two names for one thing, so they come last.
    reverse = figures["support"] * figures["lift"] / np.maximum(figures["confidence"], 1e-12)
    weights[np.minimum(reverse, figures["confidence"]) > _SAME_THING] *= 1e-6
    order = [row for row in np.argsort(-weights, kind="stable").tolist() if fit[row]]
    rows = {patterns[row]: row for row in order}
    places = {name: place for place, name in enumerate(columns)}

    def direction(row: int) -> tuple[int, float]:
        return places.get(column_of(patterns[row][1][0]), 0), figures["confidence"][row]

    chosen: list[int] = []
    told: set[frozenset[str]] = set()
    mentions: Counter[str] = Counter()
    subject = str if baskets else column_of
    targeted = len({subject(patterns[row][1][0]) for row in order}) == 1
    # If the columns give too few, further values of the same columns follow.
    for topic, most in ((subject, MOST_FINDINGS), (str, _FEWEST_FINDINGS)):
        for row in order[:_MOST_CANDIDATES]:
            if len(chosen) >= most:
                break
            left, right = patterns[row]
            pairs = {frozenset([topic(one), topic(other)]) for one in left for other in right}
            named = left if targeted else left + right
            if pairs & told or any(mentions[item] >= _MOST_MENTIONS for item in named):
                continue
            chosen.append(max(row, rows.get((right, left), row), key=direction))
            told |= pairs | {frozenset([one, other]) for one in left for other in right}
            mentions.update(named)
    return chosen
