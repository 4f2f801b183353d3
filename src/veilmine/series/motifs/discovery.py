"""DPD-TS motif discovery, on word counts from local series, a cluster or sites."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from veilmine.errors import InputError, warn
from veilmine.series.exact_sums import Moments
from veilmine.series.motifs.findings import Findings, PatternFindings
from veilmine.series.motifs.notation import figure
from veilmine.series.motifs.notes import cleaning_notes, unlike_scales, why_fewer
from veilmine.series.motifs.privacy_level import PrivacyLevels
from veilmine.series.motifs.results import Motifs, Pattern, Tradeoff
from veilmine.series.parameters import MAX_WORD_SPACE, MotifParameters, Scaling
from veilmine.series.words.centres import Centre, find_centres
from veilmine.series.words.word_counts import WordCounts, spell


class WordSource(Protocol):
    """Series, wherever they are. `scaling` is given under global normalisation, and else None."""

    def moments(self) -> Moments:
        """Of all finite readings. Asked only if the scaling is global and not public."""

    def count_words(self, parameters: MotifParameters, scaling: Scaling | None) -> WordCounts:
        """The words of the counted windows."""

    def describe(
        self, parameters: MotifParameters, scaling: Scaling | None, codes: Sequence[int]
    ) -> Findings | None:
        """What the readings show about these words, or None if that may not be told."""


def discover(
    source: WordSource,
    parameters: MotifParameters,
    *,
    min_privacy: float | None = None,
    tradeoff: bool = False,
) -> Motifs:
    """Find the patterns, asking `source` each question once.

    With `min_privacy` the alphabet is the largest up to `parameters.alphabet` that meets it. That
    and `tradeoff` ask again for other alphabets, so they suit only sources that charge nothing.
    """
    scaling = parameters.public_scaling
    if scaling is None and parameters.normalize == "global":
        scaling = source.moments().scaling()
    if min_privacy is not None:
        parameters = _choose_alphabet(min_privacy, source, parameters, scaling)
    motifs = _search(source, parameters, scaling)
    for note in motifs.notes or ():
        warn(note)
    if not tradeoff:
        return motifs
    sizes = range(1, largest_alphabet(parameters.word, max(10, parameters.alphabet)) + 1)
    runs = (_search(source, replace(parameters, alphabet=size), scaling) for size in sizes)
    rows = (
        Tradeoff(r.parameters.alphabet, r.privacy_level, r.information_loss, len(r)) for r in runs
    )
    return replace(motifs, tradeoff=tuple(rows))


def largest_alphabet(word: int, most: int) -> int:
    """The largest alphabet up to `most` whose words have codes."""
    return max(size for size in range(1, most + 1) if size**word <= MAX_WORD_SPACE)


def assemble(
    parameters: MotifParameters,
    scaling: Scaling | None,
    words: WordCounts,
    centres: Sequence[Centre],
    findings: Findings | None,
) -> Motifs:
    """The result. Without `findings`, it is a function of the other arguments alone."""
    local = findings.patterns if findings else [None] * len(centres)
    motifs = Motifs(
        patterns=tuple(_pattern(*pair, parameters) for pair in zip(centres, local, strict=True)),
        windows=words.total,
        parameters=parameters,
        scaling=scaling,
        levels=PrivacyLevels.of(parameters, scaling, findings),
        why_fewer=why_fewer(len(centres), words, parameters, findings),
    )
    if findings is None:
        return motifs
    return replace(
        motifs,
        types=findings.series[0].types if findings.series else motifs.types,
        information_loss=findings.information_loss,
        skipped_windows=findings.total("skipped"),
        flat_windows=findings.total("flat"),
        notes=(*cleaning_notes(findings, parameters), *unlike_scales(findings, parameters)),
    )


def _search(source: WordSource, parameters: MotifParameters, scaling: Scaling | None) -> Motifs:
    words = source.count_words(parameters, scaling)
    centres = find_centres(words, parameters)
    findings = source.describe(parameters, scaling, [centre.code for centre in centres])
    if findings and not words.total:
        _check_usable(findings)
    return assemble(parameters, scaling, words, centres, findings)


def _check_usable(findings: Findings) -> None:
    longest = max(findings.series, key=lambda facts: facts.readings, default=None)
    if longest is None:
        raise InputError("The data holds no series. Pass readings, a table or a file.")
    if all(facts.problem for facts in findings.series):
        others = " No other series has a window either." * (len(findings.series) > 1)
        raise InputError(f"{longest.problem}{others}")
    if findings.range is None:
        raise InputError(f"Every reading of series {longest.name!r} is missing. Check `--value`.")


def _choose_alphabet(
    level: float, source: WordSource, parameters: MotifParameters, scaling: Scaling | None
) -> MotifParameters:
    """The largest alphabet whose privacy level is at least `level`."""
    widest = 0.0
    for candidate, reached in _levels(source, parameters, scaling):
        if reached is None or reached >= level:
            return candidate
        widest = max(widest, reached)
    raise InputError(
        f"No alphabet meets `--min-privacy {level:g}`: the highest level is {figure(widest)}. "
        "Ask for less."
    )


def _levels(
    source: WordSource, parameters: MotifParameters, scaling: Scaling | None
) -> Iterator[tuple[MotifParameters, float | None]]:
    """The privacy level of each alphabet, from the largest down."""
    findings = None
    for size in range(parameters.alphabet, 0, -1):
        candidate = replace(parameters, alphabet=size)
        # Which sliding windows count, and so the flattest of them, depends on the alphabet.
        if findings is None or (
            candidate.normalize == "window" and candidate.step != candidate.window
        ):
            findings = source.describe(candidate, scaling, [])
        privacy = PrivacyLevels.of(candidate, scaling, findings)
        yield candidate, privacy.run if privacy else None


def _pattern(centre: Centre, found: PatternFindings | None, parameters: MotifParameters) -> Pattern:
    word = spell(centre.code, parameters.word, parameters.alphabet)
    if found is None:
        return Pattern(word, centre.density, centre.windows)
    local = _mean_shape(found), tuple(found.sightings), tuple(found.examples)
    return Pattern(word, centre.density, centre.windows, *local)


def _mean_shape(found: PatternFindings) -> tuple[float, ...] | None:
    """The mean occurrence, at the commonest length if series were sampled at different rates."""
    if not found.sums:
        return None
    length = max(found.sums, key=lambda size: (found.sums[size][0], size))
    total = np.zeros(length)
    for size, (_, sums) in sorted(found.sums.items()):
        total += np.interp(np.arange(length) * size / length, np.arange(size), sums)
    count = sum(count for count, _ in found.sums.values())
    # Ten digits hide the order in which the sums were added.
    return tuple(float(f"{value:.10g}") for value in (total / count).tolist())
