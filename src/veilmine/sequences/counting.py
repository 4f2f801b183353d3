"""`SequenceCounts`: all that is measured of a list of sequences, and how a log gives it exactly."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from veilmine._runtime.arrays import Flags, Floats, Indexes, Ints, starts_of
from veilmine._runtime.compiled import kernel
from veilmine._runtime.threads import parallel_map
from veilmine.density.uncertainty.intervals import Figures
from veilmine.io.times.durations import SECOND
from veilmine.itemsets.prefixes.projection import Projection
from veilmine.itemsets.sets import PAD, Sets, batches, lengths_of, runs
from veilmine.itemsets.statistics.significance import FALSE_DISCOVERY_RATE, step_up

_HOLDERS_AT_ONCE = 1 << 25
_SHORT = 8
"""Only a sequence of so many steps at most has all its parts tried."""


@dataclass(frozen=True, eq=False)
class SequenceCounts:
    """Of all the `people`, those who hold each sequence, its prefix, its reverse, and both orders.

    Attributes:
        variances: Of the noise in `held`, `prefix`, `reverse` and `people`, as `[4, sequence]`.
        gaps: The median time from the last step but one to the last; in seconds for dates.
        believed: `held`, shrunk towards what its parts predict. The shift counts as an error.
    """

    people: float
    held: Floats
    prefix: Floats
    reverse: Floats
    both: Floats | None = None
    variances: Floats | None = None
    gaps: Floats | None = None
    believed: Floats | None = None

    def figures(self, steps: Sets, events: int | None, within: object) -> dict[str, np.ndarray]:
        """A result's columns. Tests allow for all sequences of so many `events`, or the list."""
        people = max(self.people, 1.0)
        held = self.held if self.believed is None else self.believed
        if self.variances is not None:
            held = _ordered(held, *contained(steps, steps, within))
        prefix = np.clip(np.maximum(self.prefix, held), 0, people)
        held, covariance = np.clip(held, 0, people), None
        if self.variances is not None:
            covariance = self.variances[[0, 1, 3]].T[:, :, None] * np.eye(3) / people**2
            covariance[:, 0, 0] += ((held - self.held) / people) ** 2
        shares = np.column_stack([held, prefix, np.full(len(held), people)]) / people
        figures = Figures(shares, people, covariance)
        support, confidence = figures.support(), figures.confidence()
        lengths = lengths_of(steps)
        reverse = np.where((reverses_of(steps) == steps).all(axis=1), held, self.reverse)
        # Each length is a family. One that was too rare to be listed counts as a p-value of 1.
        tests = np.bincount(lengths)[lengths] if events is None else float(events) ** lengths
        return {
            "steps": steps,
            "support": shares[:, 0],
            "support_low": support.low,
            "support_high": support.high,
            "confidence": held / np.maximum(prefix, 1e-9),
            "confidence_low": confidence.low,
            "confidence_high": confidence.high,
            "reverse_support": np.clip(reverse, 0, people) / people,
            "significant": step_up(self._p_values(), FALSE_DISCOVERY_RATE / tests, lengths),
            **({} if self.gaps is None else {"median_gap": self.gaps}),
        }

    def _p_values(self) -> Floats:
        """The one-sided sign test, among the people who have just one of the two orders."""
        from scipy.special import bdtr, ndtr

        if self.both is not None:
            against, either = self.reverse - self.both, self.held + self.reverse - 2 * self.both
            return np.asarray(bdtr(against, either.astype(np.int64), 0.5))
        # How many have both is not measured under noise. Taking it for none only weakens the test.
        assert self.variances is not None
        variances = np.clip(self.held + self.reverse, 1, self.people) + self.variances[[0, 2]].sum(
            0
        )
        return np.asarray(ndtr((self.reverse - self.held) / np.sqrt(variances)))


def hold_events(steps: Sets, events: Sequence[int]) -> Flags:
    """Which sequences have all of these events."""
    flags: Flags = (steps[:, :, None] == np.array(events)).any(axis=1).all(axis=1)
    return flags


def contained(steps: Sets, among: Sets, within: object) -> tuple[Ints, Ints]:
    """Pairs of a place in `steps` and one `among` others, where the first implies the second.

    Under `within` a step in the middle cannot be dropped, as the gap may then be too long.
    """
    places = {tuple(own[own != PAD]): at for at, own in enumerate(among)}
    pairs = []
    for at, own in enumerate(steps):
        parts = {tuple(own[own != PAD])}
        for length in range(len(own[own != PAD]), 2, -1):
            dropped = range(length) if within is None and length <= _SHORT else (0, length - 1)
            parts = {part[:cut] + part[cut + 1 :] for part in parts for cut in dropped}
            pairs += [(at, places[part]) for part in parts & places.keys()]
    longer, shorter = np.array(pairs, np.int64).reshape(-1, 2).T
    return longer, shorter


def _ordered(counts: Floats, longer: Ints, shorter: Ints) -> Floats:
    """Noisy counts, moved so that no `longer` sequence is commoner than its `shorter` one."""
    lowered, raised = counts.copy(), counts.copy()
    np.minimum.at(lowered, longer, counts[shorter])
    np.maximum.at(raised, shorter, counts[longer])
    return (lowered + raised) / 2


def prefixes_of(steps: Sets) -> Sets:
    """Each sequence without its last step."""
    return np.where(np.arange(steps.shape[1]) < lengths_of(steps)[:, None] - 1, steps, PAD)


def reverses_of(steps: Sets) -> Sets:
    places = lengths_of(steps)[:, None] - 1 - np.arange(steps.shape[1])
    return np.where(places >= 0, np.take_along_axis(steps, places, axis=1), PAD)


def count_exactly(root: Projection, steps: Sets, expected: Ints | Floats) -> SequenceCounts:
    """The counts of these sequences in the log of an empty prefix.

    They are taken so many at a time that the `expected` numbers of holders fit in memory.
    """
    order, counts = np.lexsort(steps.T[::-1]), np.zeros((5, len(steps)))
    for run in batches(expected[order], _HOLDERS_AT_ONCE):
        counts[:, order[run]] = _counted(root, steps[order[run]])
    held, prefix, reverse, both, gaps = counts
    gaps /= SECOND if root.log.dated else 1
    return SequenceCounts(root.log.people, held, prefix, reverse, both, gaps=gaps)


def _counted(root: Projection, steps: Sets) -> Floats:
    """Those who hold each sequence, its prefix, its reverse and both orders; and its median gap."""
    lists = np.vstack([steps, prefixes_of(steps), reverses_of(steps)])
    distinct, places = np.unique(lists, axis=0, return_inverse=True)
    own, _, reverse = places = places.reshape(3, -1)
    log, before = root.log, steps[np.arange(len(steps)), lengths_of(steps) - 2]

    def count(people: Projection) -> tuple[Ints, Floats]:
        found = people.holders(distinct)
        counts = np.vstack([found.counts[places], np.zeros(len(steps), np.int64)])
        gaps = np.empty(counts[0].sum())
        _compare(*found[:4], own, reverse, before, log.events, log.times, counts[3], gaps)
        return counts, gaps

    parts = list(parallel_map(count, root.by_people()))
    totals = sum((counts for counts, _ in parts), np.zeros((4, len(steps)), np.int64))
    starts = starts_of(totals[0])
    gaps, filled = np.empty(starts[-1]), starts[:-1].copy()
    while parts:
        counts, more = parts.pop()
        gaps[runs(filled, filled + counts[0])[1]] = more
        filled += counts[0]
    return np.vstack([totals, [_median(gaps[a:b]) for a, b in pairwise(starts.tolist())]])


def _median(values: Floats) -> float:
    """`np.median` takes ten times as long over so few."""
    values.sort()
    return (
        float(values[len(values) // 2] + values[~(len(values) // 2)]) / 2 if len(values) else np.nan
    )


@kernel
def _compare(
    starts: Ints,
    stops: Ints,
    persons: Indexes,
    ends: Indexes,
    own: Ints,
    reverse: Ints,
    before: Indexes,
    events: Indexes,
    times: Floats,
    both: Ints,
    gaps: Floats,
) -> None:
    """Count who has `both` orders, and find how long after the step `before` each one ended."""
    size = 0
    for at in range(len(own)):
        other, stop = starts[reverse[at]], stops[reverse[at]]
        for holder in range(starts[own[at]], stops[own[at]]):
            while other < stop and persons[other] < persons[holder]:
                other += 1
            both[at] += other < stop and persons[other] == persons[holder]
            end = entry = ends[holder]
            while events[entry] != before[at] or times[entry] == times[end]:
                entry -= 1
            gaps[size] = times[end] - times[entry]
            size += 1
