"""The sliding-window scan: the SAX word of each window, with trivial matches dropped."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from veilmine._runtime import progress
from veilmine._runtime.arrays import Flags, Ints
from veilmine._runtime.compiled import kernel
from veilmine._runtime.threads import parallel_map
from veilmine.motifs.parameters import MotifParameters
from veilmine.motifs.words import sax
from veilmine.motifs.words.word_counts import WordCounts
from veilmine.series.parameters import Scaling
from veilmine.series.tracks import Track

_REMEMBERED_WINDOWS = 2**21


class WindowBlock(NamedTuple):
    """Counted windows of a track, whose starts are relative to `origin`."""

    track: Track
    origin: int
    end: int
    windows: sax.Encoded
    broken: int
    flat: int


class Words:
    """The counted windows of some tracks. `scaling` is the global one, if that is asked for."""

    def __init__(
        self, tracks: Sequence[Track], asked: MotifParameters, scaling: Scaling | None
    ) -> None:
        self.tracks, self.asked, self._shared = tracks, asked, scaling and [scaling]
        self._remembered: list[WindowBlock] | None = None

    def __sizeof__(self) -> int:
        return sum(track.__sizeof__() for track in self.tracks)

    def scaling_of(self, track: Track) -> Scaling | None:
        """None where each window has its own."""
        return next(iter(track.scalings(self._shared) or ()), None)

    def counts(self) -> WordCounts:
        return WordCounts.sum(WordCounts.of(block.windows.codes) for block in self.blocks())

    def blocks(self) -> Iterator[WindowBlock]:
        """The counted windows in order: from the last scan, if that was small enough to keep."""
        if self._remembered is not None:
            yield from self._remembered
            return
        held, windows = [], 0
        for block in self._scan():
            windows += len(block.windows.codes)
            held += [block] * (windows <= _REMEMBERED_WINDOWS)
            yield block
        self._remembered = held if windows <= _REMEMBERED_WINDOWS else None

    def _scan(self) -> Iterator[WindowBlock]:
        """Blocks are cut by position, whatever the thread count."""
        jobs = ((track, starts) for track in self.tracks for starts in track.placement.blocks())
        current, count = None, sum(int(track.placement.ordinals[-1]) for track in self.tracks)
        with progress.task("Counting words", count) as done:
            for block in parallel_map(lambda job: self._encoded(*job), jobs):
                done(len(block.windows.codes) + block.broken + block.flat)
                placement, windows = block.track.placement, block.windows
                if block.track is not current:
                    current, room = block.track, self.asked.max_windows
                    matches = TrivialMatches(placement.window)
                if placement.step < placement.window:
                    starts = windows.starts + block.origin
                    windows = windows.take(matches.kept(starts, windows.codes))
                if room is not None:
                    windows = windows.take(slice(room))
                    room -= len(windows.codes)
                yield block._replace(windows=windows)

    def _encoded(self, track: Track, starts: Ints) -> WindowBlock:
        origin, end = int(starts[0]), int(starts[-1]) + track.placement.window
        shape = track.placement.window, self.asked.word, self.asked.alphabet, self.scaling_of(track)
        found = sax.encode(track.variables[0].read(origin, end), starts - origin, *shape)
        broken, flat = (np.count_nonzero(found.codes == code) for code in (sax.BROKEN, sax.FLAT))
        counted = found.take(np.flatnonzero(found.codes >= 0)) if broken or flat else found
        return WindowBlock(track, origin, end, counted, int(broken), int(flat))


class TrivialMatches:
    """Drops each window that overlaps the last kept one with its word, across blocks too."""

    def __init__(self, window: int) -> None:
        self.window = window
        self.starts = self.codes = np.empty(0, np.int64)

    def kept(self, starts: Ints, codes: Ints) -> Ints:
        carried = len(self.starts)
        starts, codes = np.append(self.starts, starts), np.append(self.codes, codes)
        kept = np.zeros(len(codes), np.bool_)
        if len(codes):
            changes = int(np.count_nonzero(codes[1:] != codes[:-1]))
            table = np.full(1 << (2 * changes + 2).bit_length(), -1, np.int64)
            _keep_first(starts, codes, self.window, table, kept)
            tail = int(np.searchsorted(starts, starts[-1] - self.window))
            self.starts, self.codes = starts[tail:][kept[tail:]], codes[tail:][kept[tail:]]
        return np.flatnonzero(kept[carried:])


@kernel
def _keep_first(starts: Ints, codes: Ints, window: int, table: Ints, kept: Flags) -> None:
    """`table` is a hash table from a word to its last kept window."""
    slot, mask = 0, len(table) - 1
    for i in range(len(codes)):
        if i == 0 or codes[i] != codes[i - 1]:
            slot = ((codes[i] ^ codes[i] >> 31) * 0x1E3779B97F4A7C15 >> 32) & mask
            while table[slot] >= 0 and codes[table[slot]] != codes[i]:
                slot = (slot + 1) & mask
        if table[slot] < 0 or starts[i] - starts[table[slot]] >= window:
            table[slot], kept[i] = i, True
