"""What to tell a user whose search gave no rule."""

import math
from statistics import NormalDist

import numpy as np

from veilmine._runtime.arrays import Ints
from veilmine.density.uncertainty.accuracy import UNRECORDED
from veilmine.density.uncertainty.intervals import Z
from veilmine.itemsets.rules.generation import RuleGenerator
from veilmine.itemsets.rules.testing import RuleTests
from veilmine.itemsets.sets import lengths_of
from veilmine.itemsets.statistics.figures import among_all_rows
from veilmine.itemsets.statistics.significance import FALSE_DISCOVERY_RATE

# The rule by which a release's power is told: the share of the rows on each of its sides.
_USUAL_SHARE = 0.1


def why_none(generator: RuleGenerator, candidates: Ints) -> str:
    """The step of the search that left no rule."""
    if not len(candidates):
        return _why_no_candidate(generator)
    if generator.request.significant:
        return _why_none_significant(generator.tests, candidates)
    return f"No rule has a {generator.tests.direction} risk. Try another `--direction`."


def _why_no_candidate(generator: RuleGenerator) -> str:
    """Which threshold no rule reached."""
    wanted, origin = generator.request, generator.tests.origin
    if generator.highest_lift and wanted.min_lift:
        return (
            f"No rule reaches a lift of {wanted.min_lift:g}. The highest is "
            f"{generator.highest_lift:.4g}; lower `--min-lift`."
        )
    if generator.highest_confidence:
        return (
            f"No rule reaches a confidence of {wanted.confidence:g}. The highest is "
            f"{generator.highest_confidence:.4g}; lower `--min-confidence` or `--min-support`."
        )
    single = origin.request.max_len == 1
    return (
        f"No rule reaches a support of {origin.facts.min_support:.4g}: a rule needs two items "
        f"that are frequent together. {'Raise `--max-len`' if single else 'Lower `--min-support`'}."
    )


def _why_none_significant(tests: RuleTests, candidates: Ints) -> str:
    """Why none of the rules that reach the thresholds passed its test."""
    if tests.origin.accuracy.uncertainty is None:
        return f"No rule can be called significant; `--no-significant` lists them. {UNRECORDED}"
    if np.all(tests.altered(np.unique(candidates[:, 0])).get("altered", False)):
        return (
            "No rule can be called significant: t-closeness altered them all on purpose. "
            "Save them with `--no-significant`, and count them on data with `veilmine confirm`."
        )
    return (
        f"No rule is significant, of {len(candidates):,} that reach the thresholds. Fewer columns "
        "or a shorter list make one easier to establish: save some with `--no-significant`, or "
        "write your own, and count them on other rows with `veilmine confirm`."
    )


def what_noise_hides(tests: RuleTests, wholes: Ints) -> str:
    """For a private release, the weakest rule that it shows, and what a weaker one would take."""
    origin, target, privacy = tests.origin, tests.origin.request.target, tests.origin.privacy
    if privacy is None or not privacy.noisy or origin.source is None:
        return ""
    said = " Noise hides weak rules, so this does not show that the data has none."
    if target is not None and privacy.target is None:
        said += " A release from `veilmine learn --target` sees more of one column."
    source, pairs = origin.source, wholes[lengths_of(tests.table.sets[wholes]) == 2]
    if source.accuracy is None or source.accuracy.uncertainty is None:
        return said
    deviation = _deviation(tests, pairs[:100]) if len(pairs) else source.noise(target) / Z
    # An outcome that is rarer than the noise has no known share.
    outcome = source.outcome_share(target) if target else _USUAL_SHARE
    outcome = min(outcome if outcome > deviation else _USUAL_SHARE, 0.5)
    expected, people = _USUAL_SHARE * outcome, source.accuracy.uncertainty.draws * source.share
    tried = max(len(origin.items), 2) ** (1 if target else 2)
    score = -NormalDist().inv_cdf(FALSE_DISCOVERY_RATE / 2 / tried)
    # Both are variances of a lift. More people shrink the first, and the second twice over.
    sampling, noise = (1 - outcome) / (expected * people), (deviation / expected) ** 2
    excess = min(score * math.sqrt(sampling + noise) / 2, 1 - outcome)
    allowed = (excess / score) ** 2
    needed = people * (sampling + math.sqrt(sampling**2 + 4 * allowed * noise)) / (2 * allowed)
    units = "people" if privacy.unit == "person" else f"{privacy.unit}s"
    said += (
        f" To show a lift of {1 + excess:.2g} in a tenth of the rows would take roughly "
        f"{float(f'{needed:.2g}'):,.0f} {units}"
    )
    if allowed <= 1.1 * sampling:
        return f"{said}; with the {people:,.0f} here, no epsilon would do."
    return f"{said}, or epsilon {privacy.epsilon * math.sqrt(noise / (allowed - sampling)):.2g}."


def _deviation(tests: RuleTests, entries: Ints) -> float:
    """The median standard deviation of these itemsets' supports, beyond sampling."""
    covariance = tests.figures(among_all_rows(entries)).covariance
    known = 0.0 if covariance is None else np.median(covariance[:, 0, 0])
    return float(np.sqrt(known) / tests.origin.accuracy.share)
