"""The contents of a page from the JSON of `itemsets`, `rules` or `confirm`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from veilmine.data.items import is_comparison
from veilmine.density.uncertainty.intervals import Figures
from veilmine.guarantee.privacy import Privacy
from veilmine.itemsets.confirmation.pattern_list import PatternList, read_patterns
from veilmine.itemsets.items import names_in
from veilmine.itemsets.request import EXACT_METHODS
from veilmine.report.markup import counted
from veilmine.report.patterns.contents import MEASURES, MOST_ROWS, Contents, Listing, threshold
from veilmine.report.patterns.findings import choose_findings
from veilmine.report.saved import Count, Saved, Share, decoded, privacy_of

_Ratio = Annotated[float, msgspec.Meta(ge=0, le=1e18)]


class _Weighted(msgspec.Struct):
    column: str
    effective_rows: _Ratio


class _Facts(msgspec.Struct):
    rows: Count
    method: str
    min_support: float
    guarantee: dict[str, Any] | None
    given: list[Any] = []
    weighted: _Weighted | None = None
    sites: list[str] = []


class _Optional(msgspec.Struct):
    """The patterns of a pattern that `--intervals` or `itemsets --target` adds."""

    support_low: Share | None = None
    support_high: Share | None = None
    confidence_low: Share | None = None
    confidence_high: Share | None = None
    lift_low: _Ratio | None = None
    lift_high: _Ratio | None = None
    significant: bool | None = None
    altered: bool = False
    favours: str | None = msgspec.field(name="class", default=None)
    confidence: Share | None = None
    lift: _Ratio | None = None


def saved_contents(saved: Saved) -> Contents:
    """The result's own list, in its order, with what its file lets one say of its error."""
    noun = "rules" if "rules" in saved else "itemsets"
    facts = decoded({key: value for key, value in saved.items() if key != noun}, _Facts)
    privacy = privacy_of(facts.guarantee)
    every = msgspec.json.decode(saved[noun], type=list[msgspec.Raw])
    rows = msgspec.json.decode(msgspec.json.encode(every[:MOST_ROWS]))
    patterns = read_patterns({"min_support": facts.min_support, "given": facts.given, noun: rows})
    listing = _listing(patterns, msgspec.convert(rows, list[_Optional]), privacy)
    if facts.method in EXACT_METHODS and privacy is None and "support_low" not in listing.figures:
        draws = facts.weighted.effective_rows if facts.weighted else facts.rows
        listing = replace(listing, figures={**listing.figures, **_sampling(patterns, draws)})
    how = f"with a support of {threshold(facts.min_support)} or more"
    if facts.method == "confirm":
        how = "from an earlier search, counted afresh"
    listing = replace(
        listing,
        scope=f"{counted(len(every), noun[:-1])} {how}. This is a saved list, so it lacks "
        "whatever the search's other limits left out.",
        cut=f"{len(every) - MOST_ROWS:,} of these {len(every):,} {noun} are cut: the page holds "
        f"the first {MOST_ROWS:,}. Sorting shows the highest of those here, not of all."
        if len(every) > MOST_ROWS
        else "",
    )
    baskets = not all(map(is_comparison, patterns.names))
    return Contents(
        rows=facts.rows,
        method=facts.method,
        baskets=baskets,
        privacy=privacy,
        weight=facts.weighted.column if facts.weighted else None,
        given=patterns.given,
        rules=listing if patterns.of_rules else None,
        itemsets=None if patterns.of_rules else listing,
        findings=choose_findings(listing, baskets=baskets) if patterns.of_rules else None,
        sites=facts.sites,
        saved=True,
    )


def _listing(patterns: PatternList, rows: list[_Optional], privacy: Privacy | None) -> Listing:
    def column(name: str, kind: type = float) -> NDArray[Any]:
        return np.array([getattr(row, name) for row in rows], kind)

    sets = [*map(tuple, names_in(patterns.sets, patterns.names))]
    sides = {"antecedents": sets[1::3], "consequents": sets[2::3]}
    figures: dict[str, NDArray[Any]] = dict(patterns.earlier)
    if not patterns.of_rules:
        sides = {"items": sets}
        if rows and all(row.favours for row in rows):
            sides["class"] = [(row.favours or "",) for row in rows]
            figures |= {name: column(name) for name in MEASURES[1:]}
    if any(row.support_low is not None for row in rows):
        ends = [f"{name}_{end}" for name in patterns.earlier for end in ("low", "high")]
        figures |= {name: column(name) for name in ends}
    if any(row.significant is not None for row in rows):
        figures["significant"] = column("significant", bool)
    listing = Listing(sides, figures)
    if privacy and privacy.closeness:
        given = tuple(text for texts in patterns.given for text in texts)
        items = (sum(key, given) for key in listing.patterns())
        signs = _beginnings(privacy.closeness.sensitive)
        marks = [any(item.startswith(signs) for item in each) for each in items]
        figures["altered"] = column("altered", bool) | np.array(marks, bool)
    return listing


def _beginnings(columns: Sequence[str]) -> tuple[str, ...]:
    """How an item, or a class, of one of these columns can begin."""
    signs = ("=", "!=", "<", ">")
    return tuple(f"{no}{name}{sign}" for name in columns for sign in signs for no in ("", "not "))


def _sampling(patterns: PatternList, draws: float) -> dict[str, NDArray[Any]]:
    """The intervals of exact counts, which follow from the figures and the number of rows."""
    own = patterns.earlier
    shares = [own["support"]]
    if patterns.of_rules:
        with np.errstate(all="ignore"):
            shares += [own["support"] / own["confidence"], own["confidence"] / own["lift"]]
    figures = Figures(np.column_stack([*shares, np.ones(len(patterns))]), max(draws, 1))
    return {
        f"{name}_{end}": bounds
        for name in own
        for end, bounds in getattr(figures, name)()._asdict().items()
    }
