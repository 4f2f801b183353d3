"""What only the readings show: where motifs occur, their mean shapes, and the information loss."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import add
from typing import NamedTuple

import numpy as np

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine._runtime.compiled import kernel
from veilmine._runtime.threads import parallel_map
from veilmine.data.sums import Parts
from veilmine.motifs.parameters import MotifParameters
from veilmine.motifs.words import sax
from veilmine.motifs.words.scan import WindowBlock, Words
from veilmine.motifs.words.word_counts import letters_of
from veilmine.series.parameters import Scaling
from veilmine.series.places import Sightings
from veilmine.series.tracks import Track, TrackFacts

# Overlapping windows share readings. Past this many comparisons in a block, the loss comes from
# evenly spaced windows, so that the cost of a reading does not grow with the window.
_COMPARISONS = 2**22
_COMPARISONS_A_READING = 16
_EXAMPLES = 40


class Example(NamedTuple):
    """The readings of one occurrence, for plots, and what they were normalised by."""

    readings: Floats
    scaling: Scaling


@dataclass
class Findings:
    """What one series shows. `sightings` and their summed readings go by the pattern's number.

    `error` is summed over `measured` readings. `flattest` scaled the window of least deviation.
    """

    facts: TrackFacts
    sightings: dict[int, Sightings] = field(default_factory=dict)
    sums: dict[int, Floats] = field(default_factory=dict)
    error: float = 0.0
    measured: int = 0
    flattest: Scaling | None = None


def findings_in(words: Parts, codes: Sequence[int]) -> list[Findings]:
    """The findings of all series about the patterns with these `codes`, in the data's order."""
    found = words.added(partial(_findings, codes=codes), add)
    return sorted(found, key=lambda each: each.facts.order)


def information_loss(findings: Sequence[Findings]) -> float | None:
    measured = sum(each.measured for each in findings)
    return math.fsum(each.error for each in findings) / measured if measured else None


def mean_shape(findings: Sequence[Findings], number: int) -> tuple[float, ...] | None:
    """The mean occurrence, at the commonest length if series were sampled at different rates."""
    counts: dict[int, int] = {}
    sums: dict[int, Floats] = {}
    for each in (each for each in findings if number in each.sums):
        size = each.facts.window
        counts[size] = counts.get(size, 0) + len(each.sightings[number].starts)
        sums[size] = sums.get(size, 0.0) + each.sums[number]
    if not sums:
        return None
    length = max(counts, key=lambda size: (counts[size], size))
    total = sum(np.interp(np.arange(length) * n / length, np.arange(n), sums[n]) for n in sums)
    # Ten digits hide the order in which the sums were added.
    return tuple(float(f"{value:.10g}") for value in np.divide(total, sum(counts.values())))


def examples_of(words: Words, sightings: Sequence[Sightings]) -> tuple[Example, ...]:
    """The readings of some evenly spaced occurrences."""
    tracks = {track.name: track for track in words.tracks}
    ends, examples = np.cumsum([0, *(len(seen.starts) for seen in sightings)]), []
    for number in np.linspace(0, ends[-1] - 1, min(_EXAMPLES, ends[-1])).round().astype(int):
        index = int(np.searchsorted(ends, number, "right")) - 1
        track, starts = tracks[sightings[index].series], sightings[index].starts
        readings = track.windows(starts[[number - ends[index]]])[0].copy()
        own = words.scaling_of(track) or Scaling(float(readings.mean()), float(readings.std()))
        examples.append(Example(readings, own))
    return tuple(examples)


def _findings(words: Words, codes: Sequence[int]) -> list[Findings]:
    asked, found = words.asked, {track: Findings(track.facts()) for track in words.tracks}
    starts: dict[Track, dict[int, list[Ints]]] = {track: {} for track in words.tracks}

    def compared(block: WindowBlock) -> tuple[WindowBlock, float, dict[int, tuple[Ints, Floats]]]:
        """The block, its summed error, and each pattern's starts and summed readings."""
        track, origin, end, windows, _, _ = block
        if not (count := len(windows.codes)):
            return block, 0.0, {}
        values, size, matches = track.variables[0].read(origin, end), track.placement.window, {}
        stride = -(-count * size // max(_COMPARISONS, _COMPARISONS_A_READING * len(values)))
        some = windows if stride == 1 else windows.take(np.arange(0, count, stride))
        error = sax.absolute_error(values, some, size, asked.word, asked.alphabet)
        for number, near in enumerate(_members(windows.codes, codes, asked)):
            if len(own := windows.starts[near]):
                _add_windows(values, own, total := np.zeros(size))
                matches[number] = own + origin, total
        return block, error * (count / len(some.codes)), matches

    for (track, _, _, windows, broken, flat), error, matches in parallel_map(
        compared, words.blocks()
    ):
        own = found[track]
        own.facts.cleaning.update(skipped=broken, flat=flat)
        own.error += error
        own.measured += len(windows.codes) * track.placement.window
        if len(windows.codes):
            least = np.argmin(windows.scales)
            if not own.flattest or windows.scales[least] < own.flattest.scale:
                own.flattest = Scaling(float(windows.centers[least]), float(windows.scales[least]))
        for number, (some, total) in matches.items():
            starts[track].setdefault(number, []).append(some)
            own.sums[number] = own.sums.get(number, 0.0) + total
    for track, own in found.items():
        own.sightings = {n: track.sightings(np.concatenate(at)) for n, at in starts[track].items()}
    return list(found.values())


def _members(seen: Ints, codes: Sequence[int], parameters: MotifParameters) -> Iterable[Flags]:
    """For each pattern, which of the seen words are nearer to it than the radius."""
    if (reach := parameters.reach) == 0 or not codes:
        return (seen == code for code in codes)
    distinct, inverse = np.unique(seen, return_inverse=True)
    letters = letters_of(distinct, parameters.word, parameters.alphabet).astype(np.int16)
    centres = letters_of(np.array(codes), parameters.word, parameters.alphabet)
    return ((((letters - centre) ** 2).sum(axis=1) <= reach)[inverse] for centre in centres)


@kernel
def _add_windows(values: Floats, starts: Ints, total: Floats) -> None:
    for start in starts:
        readings = values[start : start + len(total)]
        for k in range(len(total)):
            total[k] += readings[k]
