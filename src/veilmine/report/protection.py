"""What protects a page, in plain words: who may have it, and what epsilon or t allows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from veilmine.guarantee.privacy import MAX_DELTA, Closeness, Privacy
from veilmine.guarantee.provenance import Run
from veilmine.report.markup import listed

# No standard sets these limits. They only choose the banner; its sentences follow the number.
STRONG_EPSILON, MODERATE_EPSILON, WEAK_EPSILON = 1, 3, 10
MODERATE_T, WEAK_T = 0.3, 0.6


@dataclass(frozen=True, kw_only=True)
class Protection:
    """The banner of a page, and its last section. `grade` gives the colour."""

    grade: Literal["none", "partial", "formal"] = "none"
    headline: str = "No formal privacy guarantee"
    audience: str
    allows: str = ""
    statement: str
    covered: Sequence[str]
    open: Sequence[str]
    runs: Sequence[Run] = ()


_TOO_WEAK = (
    "Only people who may see the data itself. This setting promises too little to hand the page on."
)
_FROM_THE_RELEASE = "Everything on this page was computed from the release alone."
_DIFFERENCING = "No noise was added. Two pages on nearly the same data can reveal what differs."


def table_protection(
    privacy: Privacy | None, *, exact: bool, baskets: bool, sites: Sequence[str] = ()
) -> Protection:
    """The banner for itemsets and rules, which are `exact` if they were counted in the rows."""
    if privacy is not None:
        return _of_release(privacy, sites)
    close = "" if baskets else "“veilmine protect” (t-closeness) or "
    found = Protection(
        audience="Only people who may see a table of counts of this data. A rare pattern can "
        "point to one person.",
        statement="These figures are exact counts of the data."
        if exact
        else "These figures come from a working model, which is as sensitive as a table of counts.",
        covered=["The page lists patterns and how common they are, not the rows themselves."],
        open=[
            "A pattern that few rows share can point to one person, and a confident rule can "
            "reveal a value of anyone known to match its left side.",
            _DIFFERENCING,
            f"For a guarantee, report on a release: see {close}“veilmine learn --epsilon” "
            "(differential privacy).",
        ],
    )
    return _unprotected(found, sites)


def series_protection(
    privacy: Privacy | None, statement: str, command: str, sites: Sequence[str]
) -> Protection:
    """The banner for motifs or shapes that `command` found, whose own words are `statement`."""
    if privacy is not None:
        return _of_release(privacy, sites)
    whose = "this site's readings, and the pooled counts" if sites else "the readings"
    found = Protection(
        audience=f"Only people who may see {whose}. The page shows real curves, and in which "
        "series and when they occur.",
        statement=statement,
        covered=["The page shows summaries and some windows, not every reading."],
        open=[
            "The curve of a rare pattern is close to real readings, and its times can show when "
            "someone was at home, at work or away.",
            _DIFFERENCING,
            f"For a page to hand on, use differential privacy: see “veilmine {command} --epsilon”.",
        ],
    )
    return _unprotected(found, sites)


def _of_release(privacy: Privacy, sites: Sequence[str]) -> Protection:
    statement = privacy.wording(lambda share: f"{share * 100:.3g}%", points)
    close, twice = privacy.closeness, "Someone known to several sites is protected less."
    terms = privacy._sites() or [twice] * bool(sites)
    found = _private(privacy, statement) if close is None else _close(close, statement)
    found = replace(
        found,
        allows=" ".join([found.allows, *privacy.caveats, *terms]),
        open=[*privacy.caveats, *found.open, *privacy.left_open],
        runs=privacy.runs,
    )
    return _pooled(found, sites)


def _unprotected(found: Protection, sites: Sequence[str]) -> Protection:
    if not sites:
        return found
    return replace(
        _pooled(found, sites),
        headline="Pooled by a secure sum; no formal guarantee for the result",
        audience=f"{found.audience} Every site should agree before it goes further.",
    )


def points(share: float) -> str:
    """A difference of shares in words, as percentage points."""
    number = f"{float(f'{share * 100:.2g}'):g}"
    return f"{number} percentage point{'s' * (number != '1')}"


def best_guess(epsilon: float, delta: float) -> int:
    """How often in 100, at most, any test tells two equally likely neighbouring data sets apart.

    Each kind of error, plus e^epsilon times the other, is at least 1 - delta.
    """
    odds = math.exp(-max(epsilon, 0))
    return min(math.ceil(100 * (1 + delta * odds) / (1 + odds) - 1e-6), 100)


def _private(stated: Privacy, statement: str) -> Protection:
    unit, epsilon, delta = stated.unit, stated.epsilon, stated.delta
    right = best_guess(epsilon, delta)
    how_often = f"at most {right} times in 100" if right < 100 else "up to every time"
    several = "appears under several ids" if unit == "person" else f"gave more than one {unit}"
    beyond = f"Someone who {several} is protected less."
    if unit == "window":
        beyond = "A habit that repeats in one household's or person's series is not hidden."
    found = Protection(
        grade="formal",
        headline=f"Protected by differential privacy (epsilon {epsilon:g})",
        audience="Anyone whom the data's owner allows to see facts about the group as a whole. "
        + beyond,
        allows=f"A reader who knows all the other data, and must guess whether one {unit} is in "
        f"it, can be right {how_often}. A coin is right 50 times.",
        statement=statement,
        covered=[
            f"Whether any one {unit} is in the data, and so what it holds, as far as epsilon "
            f"{epsilon:g} allows. The smaller epsilon is, the less a reader can tell.",
            "Every figure comes from noisy counts and public settings. Making this page spent no "
            "further budget.",
        ],
        open=[
            f"Someone who {several} is protected less.",
            "Patterns of the population stay visible, and may suggest things about anyone in it.",
            "Names, categories and bounds given as public are not protected.",
            "Each further release of the same data adds to the privacy loss.",
        ],
    )
    large = f", delta {delta:g}" * (delta > MAX_DELTA)
    if epsilon > MODERATE_EPSILON or large:
        how = "Next to no" if epsilon > WEAK_EPSILON else "Weak"
        headline = f"{how} protection: differential privacy at epsilon {epsilon:g}{large}"
        if not stated.meaningful:
            headline = f"The protection is not meaningful at epsilon {epsilon:g}{large}"
        return replace(found, grade="none", headline=headline, audience=_TOO_WEAK)
    if stated.exact:
        return replace(
            found,
            grade="none",
            headline=f"Private counts (epsilon {epsilon:g}) of an unprotected list of patterns",
            audience="Only people who may have the list that was confirmed. The new figures have "
            "noise, but which patterns are listed can give away rows.",
            allows=f"{found.allows} That holds for the new figures alone, not for the list.",
        )
    if epsilon > STRONG_EPSILON:
        found = replace(
            found,
            grade="partial",
            headline=f"Protected by differential privacy, but loosely (epsilon {epsilon:g})",
            audience=f"People who have agreed not to look for individuals. {beyond}",
        )
    if stated.noise == "shared":
        return replace(
            found, grade="partial", headline=f"{found.headline}, if the sites can be trusted"
        )
    return found


def _close(stated: Closeness, statement: str) -> Protection:
    t, names = stated.t, listed(stated.sensitive)
    if stated.order is None:
        example = f"can seem at most {10 + t * 100:.3g}% likely" if t < 0.9 else "can seem certain"
        shift = (
            f"moves the chance of any value of {names} by at most {points(t)}. A value that 10% "
            f"have overall {example} for them"
        )
    else:
        shift = (
            f"moves their likely {names} by at most {t * 100:.3g}% of the way from the lowest rank "
            "to the highest, on average. The chance of a single value can move by more"
        )
    found = Protection(
        grade="partial",
        headline=f"Protected by t-closeness (t {t:g}), for {names} only",
        audience="Only people who may know who is in the data, may see counts of its other "
        "columns, and have no other release of it.",
        allows=f"For a reader who knows someone's other columns, this page {shift}.",
        statement=statement,
        covered=[
            f"Inference of {names} from the other columns, as far as t = {t:g} allows.",
            _FROM_THE_RELEASE,
        ],
        open=[
            "It does not hide whether someone is in the data.",
            "The other columns are not protected, and nor is the overall distribution of the "
            "sensitive ones.",
            "It holds for one release. Several releases of the same data, taken together, can "
            "tell more.",
        ],
    )
    if t <= MODERATE_T:
        return found
    how = "Next to no" if t > WEAK_T else "Weak"
    headline = f"{how} protection: t-closeness at t {t:g}, for {names} only"
    return replace(found, grade="none", headline=headline, audience=_TOO_WEAK)


def _pooled(found: Protection, sites: Sequence[str]) -> Protection:
    if not sites:
        return found
    pooled = (
        f"The counts of {len(sites)} sites ({', '.join(sites)}) were added up under masks. No site "
        "sent its data, and none saw another's own counts."
    )
    trust = (
        "Sites are trusted to follow the protocol, and sites that collude can work out the total "
        "of the others."
    )
    return replace(found, covered=[*found.covered, pooled], open=[*found.open, trust])
