"""DPD-TS motif discovery: from word counts to a result, and the exact search of one owner."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import add

from veilmine.data.sums import Parts
from veilmine.errors import InputError, warn
from veilmine.motifs.findings import examples_of, findings_in, information_loss, mean_shape
from veilmine.motifs.notes import NO_WINDOW, unlike_scales, why_fewer
from veilmine.motifs.parameters import MAX_WORD_SPACE, MotifParameters
from veilmine.motifs.privacy_level import PrivacyLevels
from veilmine.motifs.results import Motifs, Pattern, Tradeoff
from veilmine.motifs.words.centres import find_centres
from veilmine.motifs.words.scan import Words
from veilmine.motifs.words.word_counts import WordCounts, code_of, spell
from veilmine.series.exact_sums import Moments
from veilmine.series.notation import figure
from veilmine.series.notes import NO_WHOLE_WINDOW, cleaning_notes, reading_range, total
from veilmine.series.parameters import Scaling
from veilmine.series.tracks import OnePart, Track, TrackFacts


def discover(
    tracks: Parts,
    asked: MotifParameters,
    *,
    min_privacy: float | None = None,
    tradeoff: bool = False,
) -> Motifs:
    """The motifs of tracks that are held here or by workers.

    With `min_privacy` the alphabet is the largest up to `asked.alphabet` that meets it.
    """
    scaling = tracks.added(moments_of, add).scaling() if asked.pooling else asked.public_scaling
    if min_privacy is not None:
        asked = _choose_alphabet(min_privacy, tracks, asked, scaling)
    motifs = _search(tracks, asked, scaling)
    for note in motifs.notes or ():
        warn(note)
    if not tradeoff:
        return motifs
    sizes = range(1, largest_alphabet(asked.word, max(10, asked.alphabet)) + 1)
    runs = (_search(tracks, replace(asked, alphabet=size), scaling) for size in sizes)
    rows = (
        Tradeoff(r.parameters.alphabet, r.privacy_level, r.information_loss, len(r)) for r in runs
    )
    return replace(motifs, tradeoff=tuple(rows))


def moments_of(tracks: Sequence[Track]) -> Moments:
    return sum((track.summaries[0].moments for track in tracks), Moments())


def largest_alphabet(word: int, most: int) -> int:
    """The largest alphabet up to `most` whose words have codes."""
    return max(size for size in range(1, most + 1) if size ** min(word, 64) <= MAX_WORD_SPACE)


def motifs_of(counts: WordCounts, asked: MotifParameters, scaling: Scaling | None) -> Motifs:
    """The motifs that word counts give by themselves, be those exact, pooled or noisy."""
    patterns = tuple(
        Pattern(spell(code, asked.word, asked.alphabet), density, windows)
        for code, density, windows in find_centres(counts, asked)
    )
    return Motifs(
        patterns=patterns,
        windows=counts.total,
        parameters=asked,
        scaling=scaling,
        levels=PrivacyLevels.of(asked, scaling),
        why_fewer=why_fewer(len(patterns), counts, asked),
    )


def described(
    found: Motifs, words: Parts, *, of_all: bool = True
) -> tuple[Motifs, list[TrackFacts]]:
    """The motifs with what the readings show, which may be those `of_all` series or one site's."""
    asked = found.parameters
    findings = findings_in(words, [code_of(each.word, asked.alphabet) for each in found])
    everyone, patterns = [each.facts for each in findings], []
    for number, pattern in enumerate(found):
        seen = tuple(each.sightings[number] for each in findings if number in each.sightings)
        # Examples are readings, which stay with the workers.
        examples = examples_of(words.rows, seen) if isinstance(words, OnePart) else ()
        shape = mean_shape(findings, number)
        patterns.append(replace(pattern, shape=shape, sightings=seen, examples=examples))
    return replace(
        found,
        patterns=tuple(patterns),
        levels=PrivacyLevels.of(asked, found.scaling, findings, of_all=of_all),
        types=everyone[0].types if everyone else found.types,
        information_loss=information_loss(findings),
        skipped_windows=total(everyone, "skipped"),
        flat_windows=total(everyone, "flat"),
        notes=(*cleaning_notes(everyone, asked), *unlike_scales(everyone, asked)),
    ), everyone


def _search(tracks: Parts, asked: MotifParameters, scaling: Scaling | None) -> Motifs:
    words = tracks.mapped(partial(Words, asked=asked, scaling=scaling))
    found, everyone = described(motifs_of(words.added(Words.counts, add), asked, scaling), words)
    return found if found.windows else replace(found, why_fewer=_why_none(everyone))


def _why_none(everyone: Sequence[TrackFacts]) -> str:
    """Why no window was counted. If none could have been, that is an error."""
    longest = max(everyone, key=lambda facts: facts.readings, default=None)
    if longest is None:
        raise InputError("The data holds no series. Pass readings, a table or a file.")
    if all(facts.problem for facts in everyone):
        others = " No other series has a window either." * (len(everyone) > 1)
        raise InputError(f"{longest.problem}{others}")
    if reading_range(everyone) is None:
        raise InputError(f"Every reading of series {longest.name!r} is missing. Check `--value`.")
    if total(everyone, "skipped") > (flat := total(everyone, "flat")):
        return NO_WHOLE_WINDOW
    return "The readings do not vary, so there is no shape to find." if flat else NO_WINDOW


def _choose_alphabet(
    level: float, tracks: Parts, asked: MotifParameters, scaling: Scaling | None
) -> MotifParameters:
    """The largest alphabet whose privacy level is at least `level`."""
    widest, findings = 0.0, None
    for size in range(asked.alphabet, 0, -1):
        asked = replace(asked, alphabet=size)
        # Which sliding windows count, and so the flattest of them, depends on the alphabet.
        if findings is None or (asked.normalize == "window" and asked.step != asked.window):
            findings = findings_in(tracks.mapped(partial(Words, asked=asked, scaling=scaling)), [])
        if (levels := PrivacyLevels.of(asked, scaling, findings)) is None or levels.run >= level:
            return asked
        widest = max(widest, levels.run)
    raise InputError(
        f"No alphabet meets `--min-privacy {level:g}`: the highest level is {figure(widest)}. "
        "Ask for less."
    )
