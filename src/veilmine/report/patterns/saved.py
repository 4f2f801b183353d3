"""The contents of a page from a result of `itemsets`, `rules` or `confirm`."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilmine.density.uncertainty.intervals import Figures
from veilmine.io.output.saved import read_result
from veilmine.itemsets.request import EXACT_METHODS
from veilmine.itemsets.results.saved import Saved, restore_patterns
from veilmine.report.markup import counted
from veilmine.report.patterns.contents import MEASURES, MOST_ROWS, Contents, Listing, threshold
from veilmine.report.patterns.findings import choose_findings
from veilmine.report.patterns.labels import column_of


def saved_contents(found: Any) -> Contents:
    """A result's own list, in its order, with what it lets one say of its error."""
    result = found if isinstance(found, Saved) else read_result(found.to_dict(), restore_patterns)
    facts, privacy, noun, count = result.facts, result.privacy, result.kind, len(result)
    listing, baskets = Listing.of(result, MOST_ROWS), result._origin.domain.baskets
    given = [[each] if isinstance(each, str) else each for each in facts.given]
    figures = dict((Listing.of(found, MOST_ROWS) if found._shows_intervals else listing).figures)
    if noun == "rules" and result._document.get("all_significant") is True:
        figures["significant"] = np.ones(len(listing), bool)
    if facts.method in EXACT_METHODS and privacy is None and "support_low" not in figures:
        draws = facts.weighted.effective_rows if facts.weighted else facts.rows
        figures |= _sampling(listing, draws)
    if privacy and privacy.closeness:
        evidence = tuple(text for texts in given for text in texts)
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
        figures=figures,
        scope=f"{counted(count, noun[:-1])} {how}. This is a saved list, so it lacks "
        "whatever the search's other limits left out.",
        cut=f"{count - MOST_ROWS:,} of these {count:,} {noun} are cut: the page holds the first "
        f"{MOST_ROWS:,}. Sorting shows the highest of those here, not of all."
        if count > MOST_ROWS
        else "",
    )
    return Contents(
        rows=facts.rows,
        method=facts.method,
        baskets=baskets,
        privacy=privacy,
        weight=facts.weighted.column if facts.weighted else None,
        given=given,
        rules=listing if noun == "rules" else None,
        itemsets=None if noun == "rules" else listing,
        findings=choose_findings(listing, baskets=baskets) if noun == "rules" else None,
        sites=facts.sites,
        notes=result._row_notes(),
        saved=True,
    )


def _sampling(listing: Listing, draws: float) -> dict[str, NDArray[Any]]:
    """The intervals of exact counts, which follow from the figures and the number of rows."""
    own, of_rules = listing.figures, "antecedents" in listing.sides
    shares = [own["support"]]
    if of_rules:
        with np.errstate(all="ignore"):
            shares += [own["support"] / own["confidence"], own["confidence"] / own["lift"]]
    figures = Figures(np.column_stack([*shares, np.ones(len(listing))]), max(draws, 1))
    return {
        f"{name}_{end}": bounds
        for name in MEASURES[: 3 if of_rules else 1]
        for end, bounds in getattr(figures, name)()._asdict().items()
    }
