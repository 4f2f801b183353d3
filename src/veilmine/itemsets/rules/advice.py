"""What to tell a user whose search gave no rule."""

import math
from statistics import NormalDist

import numpy as np

from veilmine._runtime.arrays import Ints
from veilmine.density.uncertainty.accuracy import UNRECORDED
from veilmine.density.uncertainty.intervals import Z
from veilmine.itemsets.mining_source import MiningSource
from veilmine.itemsets.outcome import outcome_of
from veilmine.itemsets.rules.generation import RuleGenerator
from veilmine.itemsets.rules.testing import RuleTests
from veilmine.itemsets.statistics.significance import FALSE_DISCOVERY_RATE

# The rule by which a release's power is told: the share of the rows on each of its sides.
_USUAL_SHARE = 0.1


def why_no_candidate(generator: RuleGenerator, tests: RuleTests) -> str:
    """Which threshold no rule reached."""
    wanted, origin = generator.request, tests.origin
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
        f"No rule reaches a support of {origin.min_support:.4g}: a rule needs two items that are "
        f"frequent together. {'Raise `--max-len`' if single else 'Lower `--min-support`'}."
    )


def why_none_significant(tests: RuleTests, candidates: Ints) -> str:
    """Why none of the rules that reach the thresholds passed its test."""
    figures = tests.figures
    if figures.accuracy.uncertainty is None:
        return f"No rule can be called significant; `--no-significant` lists them. {UNRECORDED}"
    if figures.altered(np.unique(candidates[:, 0])).all():
        return (
            "No rule can be called significant: t-closeness altered them all on purpose. "
            "Save them with `--no-significant`, and count them on data with `veilmine confirm`."
        )
    return (
        f"No rule is significant, of {len(candidates):,} that reach the thresholds. Fewer columns "
        "or a shorter list make one easier to establish: save some with `--no-significant`, or "
        "write your own, and count them on other rows with `veilmine confirm`."
    )


def what_noise_hides(source: MiningSource, target: str | None, items: int) -> str:
    """For a private release, the weakest rule that it shows, and what a weaker one would take."""
    privacy, known = source.privacy, source.accuracy and source.accuracy.uncertainty
    if privacy is None or not privacy.noisy:
        return ""
    said = " Noise hides weak rules, so this does not show that the data has none."
    if target is not None and privacy.target is None:
        said += " A release from `veilmine learn --target` sees more of one column."
    if not known or not source.noise(target):
        return said
    outcome = min(outcome_of(source, target).share, 0.5) if target else _USUAL_SHARE
    expected, people = max(_USUAL_SHARE * outcome, 1e-9), known.draws * source.share
    score = -NormalDist().inv_cdf(FALSE_DISCOVERY_RATE / 2 / max(items, 2) ** (1 + (not target)))
    # Both are variances of a lift. More people shrink the first, and the second twice over.
    sampling, noise = (
        (1 - outcome) / (expected * people),
        (source.noise(target) / Z / expected) ** 2,
    )
    shown = score * math.sqrt(sampling + noise)
    allowed = (min(shown / 2, 1) / score) ** 2
    more = (sampling + math.sqrt(sampling**2 + 4 * allowed * noise)) / (2 * allowed)
    units = "people" if privacy.unit == "person" else f"{privacy.unit}s"
    said += (
        f" A rule about a tenth of the rows shows here from a lift of about {1 + shown:.2g}. One "
        f"of {1 + min(shown / 2, 1):.2g} would take roughly {float(f'{more * people:.2g}'):,.0f} "
        f"{units}"
    )
    if allowed > 1.1 * sampling:
        return (
            f"{said}, or epsilon {privacy.epsilon * math.sqrt(noise / (allowed - sampling)):.2g}."
        )
    return f"{said}; with the {people:,.0f} here, no epsilon would show it."
