"""The sliding-window scan: the SAX word of each window, with trivial matches dropped."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from veilmine._runtime import progress
from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine._runtime.compiled import kernel
from veilmine._runtime.threads import parallel_map
from veilmine.series.parameters import MotifParameters, Scaling
from veilmine.series.read.readings import Series
from veilmine.series.windows import Placement
from veilmine.series.words import sax


class ScaledSeries(NamedTuple):
    """A series with its windows and its scaling (None: each window's own)."""

    series: Series
    placement: Placement
    scaling: Scaling | None


class WindowBlock(NamedTuple):
    """Counted windows of track number `track`, whose starts are relative to `origin`."""

    track: int
    origin: int
    end: int
    windows: sax.Encoded
    broken: int
    flat: int

    def readings(self, tracks: Sequence[ScaledSeries]) -> Floats:
        return tracks[self.track].series.read(self.origin, self.end)


def scan(tracks: Sequence[ScaledSeries], parameters: MotifParameters) -> Iterator[WindowBlock]:
    """The counted windows, in order. Blocks are cut by position, whatever the thread count."""

    def encoded(job: tuple[int, Ints]) -> WindowBlock:
        number, starts = job
        series, placement, scaling = tracks[number]
        origin, end = int(starts[0]), int(starts[-1]) + placement.window
        shape = placement.window, parameters.word, parameters.alphabet
        found = sax.encode(series.read(origin, end), starts - origin, *shape, scaling)
        broken, flat = (np.count_nonzero(found.codes == code) for code in (sax.BROKEN, sax.FLAT))
        counted = found.take(np.flatnonzero(found.codes >= 0)) if broken or flat else found
        return WindowBlock(number, origin, end, counted, int(broken), int(flat))

    jobs = ((n, starts) for n, track in enumerate(tracks) for starts in track.placement.blocks())
    current = -1
    with progress.task(
        "Counting words", sum(int(t.placement.ordinals[-1]) for t in tracks)
    ) as done:
        for block in parallel_map(encoded, jobs):
            done(len(block.windows.codes) + block.broken + block.flat)
            placement, windows = tracks[block.track].placement, block.windows
            if block.track != current:
                current, room = block.track, parameters.max_windows
                matches = TrivialMatches(placement.window)
            if placement.step < placement.window:
                windows = windows.take(matches.kept(windows.starts + block.origin, windows.codes))
            if room is not None:
                windows = windows.take(slice(room))
                room -= len(windows.codes)
            yield block._replace(windows=windows)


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
