"""The exact search: frequent sequences by prefix growth, many prefixes at a time."""

import math
from collections.abc import Sequence
from threading import Lock

import numpy as np

from veilmine._runtime.arrays import Ints
from veilmine._runtime.threads import parallel_map
from veilmine.errors import InputError
from veilmine.itemsets.prefixes.projection import MAX_STEPS, Projection
from veilmine.itemsets.sets import Sets, dictionary_order, lengths_of, stack_counted
from veilmine.sequences.counting import hold_events

MAX_SEQUENCES = 1_000_000
_LEAST_WORK, _WORK_AN_ENTRY = 50_000_000, 500
"""The counts of all sequences may add up to the first, or to the second for each event of a log."""


class Growth:
    """The sequences that at `least` so many people hold; with `top`, only those that rank so high.

    They rank by count, then the shorter first, and then by their events' numbers. Each
    must hold the `required` events.
    """

    def __init__(
        self, least: int, longest: int | None, top: int | None, required: Sequence[int] = ()
    ) -> None:
        self._longest, self._top, self._required = longest or math.inf, top, required
        self._bar: tuple[int, float] = least, math.inf
        self._found = [(np.empty((0, 2), np.int32), np.empty(0, np.int64))]
        self._met, self._work_left, self._lock = 0, _LEAST_WORK, Lock()

    def run(self, root: Projection) -> tuple[Sets, Ints]:
        """The sequences of two steps or more, in no order, and their counts."""
        self._work_left = max(_LEAST_WORK, _WORK_AN_ENTRY * len(root.log.events))
        _, events, counts = root.frequent(self._bar[0])
        events = events[np.argsort(-counts, stable=True)]  # The commonest raise the bar soonest.
        firsts = root.extended(0 * events, events)
        steps = events.astype(np.int32)[:, None]
        list(parallel_map(lambda own: self._grow(own[1], steps[own[0]]), firsts.parts()))
        return stack_counted(self._found)

    def _grow(self, projection: Projection, prefixes: Sets) -> None:
        length = prefixes.shape[1] + 1
        places, events, counts = projection.frequent(self._least(length))
        steps = np.column_stack([prefixes[places], events.astype(np.int32)])
        self._keep(steps, counts)
        going = counts >= self._least(length + 1)
        if length < self._longest and going.any():
            if length == MAX_STEPS:
                raise too_many(f"Some sequences have more than {MAX_STEPS} steps")
            for run, part in projection.extended(places[going], events[going]).parts():
                if counts[going][run].max() >= self._least(length + 1):
                    self._grow(part, steps[going][run])

    def _least(self, length: int) -> int:
        count, longest = self._bar
        return count + (length > longest)

    def _keep(self, steps: Sets, counts: Ints) -> None:
        kept = hold_events(steps, self._required)
        with self._lock:
            self._found.append((steps[kept], counts[kept]))
            if self._top is not None:
                self._raise_bar(self._top)
            met = counts[counts >= self._least(steps.shape[1] + 1)]
            self._met, self._work_left = self._met + len(met), self._work_left - int(met.sum())
            if self._met > MAX_SEQUENCES + (self._top or 0) or self._work_left < 0:
                raise too_many(
                    f"Too many sequences are this common: {self._met:,}, and more to come"
                )

    def _raise_bar(self, top: int) -> None:
        steps, counts = stack_counted(self._found)
        lengths = lengths_of(steps)
        if len(counts) >= top:
            kept = dictionary_order(steps, -counts, lengths)[:top]
            self._bar = int(counts[kept[-1]]), int(lengths[kept[-1]])
            self._found = [(steps[kept], counts[kept])]


def too_many(what: str) -> InputError:
    return InputError(
        f"{what}. Raise `--min-support`, or ask for fewer with `--max-len N`, `--top K` or "
        "`--within`."
    )
