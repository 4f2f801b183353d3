"""The local step: where given patterns occur, their shapes, and the information loss."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine._runtime.compiled import kernel
from veilmine._runtime.threads import parallel_map
from veilmine.series.motifs.findings import Example, PatternFindings, SeriesFacts, Sightings
from veilmine.series.parameters import MotifParameters, Scaling
from veilmine.series.words import sax
from veilmine.series.words.scan import ScaledSeries, WindowBlock
from veilmine.series.words.word_counts import letters_of

# Overlapping windows share readings. Past this many comparisons in a block, the loss comes from
# evenly spaced windows, so that the cost of a reading does not grow with the window.
_COMPARISONS = 2**22
_COMPARISONS_A_READING = 16


class _Seen(NamedTuple):
    track: int
    broken: int
    flat: int
    error: float
    measured: int
    flattest: Scaling | None
    matches: list[tuple[Ints, Floats]]


def locate_patterns(
    tracks: Sequence[ScaledSeries],
    blocks: Iterable[WindowBlock],
    parameters: MotifParameters,
    codes: Sequence[int],
    facts: Sequence[SeriesFacts],
) -> list[PatternFindings]:
    """Find the patterns in the counted windows, and complete each series' `facts` on the way."""
    reach = parameters.reach

    def look(block: WindowBlock) -> _Seen:
        windows, window = block.windows, tracks[block.track].placement.window
        measured = len(windows.codes) * window
        if not measured:
            return _Seen(block.track, block.broken, block.flat, 0.0, 0, None, [])
        values = block.readings(tracks)
        stride = -(-measured // max(_COMPARISONS, _COMPARISONS_A_READING * len(values)))
        some = windows if stride == 1 else windows.take(np.arange(0, len(windows.codes), stride))
        error = sax.absolute_error(values, some, window, parameters.word, parameters.alphabet)
        matches = []
        for near in _members(windows.codes, codes, parameters, reach):
            starts = windows.starts[near]
            total = np.zeros(window if len(starts) else 0)
            _add_windows(values, starts, total)
            matches.append((starts + block.origin, total))
        least = int(np.argmin(windows.scales))
        flattest = Scaling(float(windows.centers[least]), float(windows.scales[least]))
        error *= len(windows.codes) / len(some.codes)
        return _Seen(block.track, block.broken, block.flat, error, measured, flattest, matches)

    patterns = [PatternFindings() for _ in codes]
    for number, group in groupby(parallel_map(look, blocks), lambda seen: seen.track):
        own, series = facts[number], tracks[number].series
        found: list[list[Ints]] = [[] for _ in codes]
        for seen in group:
            own.cleaning.update(skipped=seen.broken, flat=seen.flat)
            own.error, own.measured = own.error + seen.error, own.measured + seen.measured
            if seen.flattest and (not own.flattest or seen.flattest.scale < own.flattest.scale):
                own.flattest = seen.flattest
            for pattern, pieces, (starts, total) in zip(
                patterns, found, seen.matches, strict=False
            ):
                if len(starts):
                    pieces.append(starts)
                    pattern.add_shape(len(starts), total)
        for pattern, pieces in zip(patterns, found, strict=True):
            if pieces:
                starts = np.concatenate(pieces)
                times = series.timeline.at(starts) if series.timeline else None
                pattern.sightings.append(Sightings(series.name, starts, times))
    return patterns


def pick_examples(
    tracks: Sequence[ScaledSeries], pattern: PatternFindings, most: int
) -> list[Example]:
    """The readings of up to `most` evenly spaced occurrences."""
    by_name = {track.series.name: track for track in tracks}
    ends = np.cumsum([0, *(len(seen.starts) for seen in pattern.sightings)])
    examples = []
    for number in np.linspace(0, ends[-1] - 1, min(most, ends[-1])).round().astype(int):
        index = int(np.searchsorted(ends, number, "right")) - 1
        seen = pattern.sightings[index]
        series, placement, scaling = by_name[seen.series]
        start = int(seen.starts[number - ends[index]])
        readings = series.read(start, start + placement.window).copy()
        own = scaling or Scaling(float(readings.mean()), float(readings.std()))
        examples.append(Example(readings, own))
    return examples


def _members(
    seen: Ints, codes: Sequence[int], parameters: MotifParameters, reach: int
) -> Iterable[Flags]:
    """For each pattern, which of the seen words are nearer to it than the radius."""
    if reach == 0 or not codes:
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
