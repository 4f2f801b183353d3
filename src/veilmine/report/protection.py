"""The first section of a report: what protects its contents, and what that does not cover."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from xml.etree.ElementTree import Element

from veilmine.density.guarantee import Guarantee, root_guarantee
from veilmine.report.markup import section, tag
from veilmine.series.motifs.results import Motifs
from veilmine.series.shapes.results import Shapes


@dataclass(frozen=True)
class Protection:
    grade: str
    """How the section is coloured: "none", "partial" or "formal"."""
    headline: str
    summary: str
    covered: Sequence[str]
    open: Sequence[str]


_NO_ROWS = "The page lists patterns and how common they are, not the rows or baskets themselves."
_SMALL_GROUPS = (
    "A pattern that few rows share can point to one person, and a confident rule can reveal a "
    "value of anyone known to match its left side."
)
_UNPROTECTED = Protection(
    "none",
    "No formal privacy guarantee",
    "These figures come from a working model, which is as sensitive as a table of counts. Give "
    "this page only to people who may see such a table.",
    [_NO_ROWS],
    [
        _SMALL_GROUPS,
        "No noise was added. Two reports on nearly the same data can reveal the rows that differ.",
    ],
)
_PRIVATE_RELEASE = "“veilmine learn --epsilon” (differential privacy)"
_EXACT = (
    "These figures are exact counts of the data. Give this page only to people who may see a "
    "table of such counts."
)
_CLOSENESS = Protection(
    "partial",
    "Protected by t-closeness",
    "",
    [
        "Whatever a reader knows of someone's other columns, the release moves their belief about "
        "the sensitive columns by at most t from the overall distribution.",
        "Everything on this page was computed from the release alone.",
    ],
    [
        "It does not hide whether someone is in the data.",
        "The other columns are not protected, and nor is the overall distribution of the "
        "sensitive ones.",
        "It holds for one release. Several releases of the same data, taken together, can tell "
        "more.",
    ],
)
_UNKNOWN = Protection(
    "none",
    "A guarantee that this version of Veilmine does not know",
    "",
    ["Everything on this page was computed from the release alone."],
    ["The statement above is quoted from the release. Ask whoever made it what it leaves open."],
)
_EXACT_MOTIFS = Protection(
    "none",
    "No formal privacy guarantee",
    "",
    [
        "A pattern's word keeps only a rough level for each part of a window. The privacy level "
        "below says how rough."
    ],
    [
        "The picture draws real readings, and shows in which series and when a pattern occurs. "
        "Give this page only to people who may see the readings.",
        "Counts are exact, so two reports on nearly the same data can reveal what differs.",
        "For a page to hand on, use differential privacy: see “veilmine motifs --epsilon”.",
    ],
)
_EXACT_SHAPES = replace(
    _EXACT_MOTIFS,
    covered=["Nothing: the curves, the calendar and the unusual windows come from the readings."],
    open=_EXACT_MOTIFS.open[:2],
)


def table_protection(guarantee: Guarantee | None, *, exact: bool, baskets: bool) -> Element:
    """For itemsets and rules, which are `exact` if they were counted in the rows."""
    if guarantee is None:
        close = "" if baskets else "“veilmine protect” (t-closeness) or "
        advice = f"For a guarantee, report on a release: see {close}{_PRIVATE_RELEASE}."
        found = replace(_UNPROTECTED, open=[*_UNPROTECTED.open, advice])
        return _section(replace(found, summary=_EXACT) if exact else found)
    return _section(_of_release(guarantee))


def motif_protection(motifs: Motifs) -> Element:
    found = _of_release(motifs.guarantee) if motifs.guarantee else _EXACT_MOTIFS
    found = replace(found, summary=motifs.protection)
    return _section(_add_federation_terms(found, motifs) if "sites" in motifs.extra else found)


def shape_protection(shapes: Shapes) -> Element:
    found = _of_release(shapes.guarantee) if shapes.guarantee else _EXACT_SHAPES
    return _section(replace(found, summary=shapes.protection))


def _of_release(guarantee: Guarantee) -> Protection:
    root = root_guarantee(guarantee)
    if root["kind"] == "differential-privacy":
        found = _private(root["unit"])
    else:
        found = _CLOSENESS if root["kind"] == "t-closeness" else _UNKNOWN
    uncovered = [*found.open, *root.get("not_covered", ())]
    return replace(found, summary=guarantee["summary"], open=uncovered)


def _private(unit: str) -> Protection:
    several = "appears under several ids" if unit == "person" else f"gave more than one {unit}"
    return Protection(
        "formal",
        "Protected by differential privacy",
        "",
        [
            f"This page would be nearly as likely with or without any one {unit}, whatever else a "
            "reader knows. The smaller epsilon is, the nearer.",
            "Every figure on it comes from noisy counts and public settings.",
        ],
        [
            f"Someone who {several} is protected less.",
            "Patterns of the population stay visible, and may suggest things about anyone in it.",
            "Names, categories and bounds given as public are not protected.",
            "Each further release of the same data adds to the privacy loss.",
        ],
    )


def _add_federation_terms(found: Protection, motifs: Motifs) -> Protection:
    sites = motifs.extra["sites"]
    pooled = (
        f"The counts of {len(sites)} sites were added up under masks. No site sent its readings, "
        "and none saw another's own counts."
    )
    trust = (
        "Sites are trusted to follow the protocol, and sites that collude can work out the total "
        "of the others."
    )
    if motifs.guarantee:
        return replace(found, covered=[*found.covered, pooled], open=[*found.open, trust])
    own = (
        "The picture draws this site's own readings, and shows in which of its series and when a "
        "pattern occurs. Give this page only to people who may see those readings."
    )
    return replace(
        found,
        headline="Pooled by a secure sum; no formal guarantee for the result",
        covered=[pooled, *found.covered],
        open=[own, trust, *found.open[1:]],
    )


def _section(protection: Protection) -> Element:
    def points(title: str, sentences: Sequence[str]) -> Element:
        return tag("div", tag("h3", title), tag("ul", (tag("li", each) for each in sentences)))

    box = tag(
        f"div.protection.{protection.grade}",
        tag("p.headline", protection.headline),
        tag("p", protection.summary),
        tag(
            "div.pair",
            points("What is protected", protection.covered),
            points("What is not covered", protection.open),
        ),
    )
    return section("protection", "Protection", box)
