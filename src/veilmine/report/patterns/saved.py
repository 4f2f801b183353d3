"""The contents of a page from a result of `itemsets`, `rules` or `confirm`."""

from dataclasses import replace
from typing import Any

import numpy as np

from veilmine.density.uncertainty.intervals import Figures
from veilmine.itemsets.results.patterns import Patterns
from veilmine.itemsets.statistics.estimates import Estimates
from veilmine.report.markup import counted
from veilmine.report.patterns.contents import MOST_ROWS, Contents, PageTable, threshold
from veilmine.report.patterns.findings import choose_findings
from veilmine.report.patterns.labels import column_of


def saved_contents(result: Patterns[Any]) -> Contents:
    """A result's own list, in its order, with what it lets one say of its error."""
    facts, privacy, noun, count = result._facts, result.privacy, result.kind, len(result)
    listing, baskets = PageTable.of(result, MOST_ROWS), result._of_baskets
    figures = listing.figures
    if facts.all_significant:
        figures["significant"] = np.ones(len(listing), bool)
    if result._exact and "support_low" not in figures:  # They follow from the counts.
        draws = facts.weighted.effective_rows if facts.weighted else facts.rows
        shares = np.column_stack([result._shares()[:MOST_ROWS], np.ones(len(listing))])
        figures |= Estimates(Figures(shares, max(draws, 1))).bounds()
    if privacy and privacy.closeness:
        evidence = tuple(text for texts in facts.evidence for text in texts)
        columns = ({*map(column_of, sum(sides, evidence))} for sides in listing.patterns())
        secret = set(privacy.closeness.sensitive)
        figures["altered"] = np.array(
            [bool(own & secret and own - secret) for own in columns], bool
        )
    how = f"with a support of {threshold(facts.min_support)} or more"
    if facts.method == "confirm":
        how = "from an earlier search, counted afresh"
    listing = replace(
        listing,
        scope=f"{counted(count, noun[:-1])} {how}. This is a saved list, so it lacks "
        "whatever the search's other limits left out.",
        cut=f"{count - MOST_ROWS:,} of these {count:,} {noun} are cut: the page holds the first "
        f"{MOST_ROWS:,}. Sorting shows the highest of those here, not of all."
        if count > MOST_ROWS
        else "",
    )
    if noun == "itemsets":
        return Contents(result=result, baskets=baskets, itemsets=listing, saved=True)
    findings = listing.take(choose_findings(listing, baskets=baskets))
    return Contents(result=result, baskets=baskets, rules=listing, findings=findings, saved=True)
