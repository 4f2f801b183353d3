"""Transactions as in IBM's Quest generator (Agrawal and Srikant, VLDB 1994)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from veilmine._runtime import progress
from veilmine._runtime.arrays import Floats, Indexes, Ints, starts_of
from veilmine._runtime.compiled import kernel
from veilmine.checks import whole_number
from veilmine.data.domain import MAX_COLUMNS
from veilmine.datasets.options import QuestOptions
from veilmine.io.arrow import arrow_numbers
from veilmine.io.cells import text_array
from veilmine.spec import takes

# The mean share of a pattern's items that come from the pattern before it.
_CORRELATION = 0.5
_CORRUPTION_MEAN, _CORRUPTION_VARIANCE, _MOST_CORRUPTION = 0.5, 0.1, 0.95
# A transaction ends after so many patterns in a row have added nothing: they may lack the items.
_PATIENCE = 16
_CELLS_A_BATCH = 1 << 21


@dataclass(frozen=True, eq=False)
class HiddenPatterns:
    """Quest's potentially frequent itemsets, in CSR form: `items[starts[i]:starts[i + 1]]`."""

    starts: Ints
    items: Indexes
    weights: Floats
    corruption: Floats

    @classmethod
    def drawn(
        cls, count: int, width: int, length: float, rng: np.random.Generator
    ) -> "HiddenPatterns":
        popularity = np.cumsum(rng.exponential(size=width))
        patterns: list[list[int]] = [[]]
        for size in np.minimum(1 + rng.poisson(length - 1, count), width).tolist():
            shared = round(size * min(rng.exponential(_CORRELATION), 1))
            chosen = dict.fromkeys(rng.permutation(patterns[-1])[:shared].tolist())
            while len(chosen) < size:
                drawn = np.searchsorted(popularity, rng.random(4 * size) * popularity[-1])
                chosen |= dict.fromkeys(drawn.tolist())
            patterns.append(list(chosen)[:size])
        weights = rng.exponential(size=count)
        corruption = rng.normal(_CORRUPTION_MEAN, math.sqrt(_CORRUPTION_VARIANCE), count)
        return cls(
            starts_of([len(pattern) for pattern in patterns[1:]]),
            np.concatenate(patterns[1:]).astype(np.int32),
            weights / weights.sum(),
            corruption.clip(0, _MOST_CORRUPTION),
        )


@takes(QuestOptions)
def generate_quest(spec: QuestOptions) -> Iterator[pa.RecordBatch]:
    """Arrow batches with a column of 0 and 1 for each item or, for `baskets`, one column of lists.

    Transactions are filled with weighted patterns, from which items drop out at random.
    """
    if not spec.baskets:
        whole_number("`--items`", spec.items, 1, MAX_COLUMNS)
    return _batches(spec)


def _batches(spec: QuestOptions) -> Iterator[pa.RecordBatch]:
    rows, width, length, baskets = spec.rows, spec.items, spec.transaction_length, spec.baskets
    rng = np.random.default_rng(spec.seed)
    pool = HiddenPatterns.drawn(spec.patterns, width, spec.pattern_length, rng)
    longest = int(np.diff(pool.starts).max())
    carried, held_by = np.zeros(longest + 1, np.int32), np.empty(width, np.int64)
    through = np.cumsum(pool.weights)
    names = [str(item) for item in range(1, width + 1)]
    step = _CELLS_A_BATCH // (math.ceil(length) + longest if baskets else width + longest)
    with progress.task("Generating", rows) as advance:
        for done in range(0, rows, step):
            sizes = np.minimum(1 + rng.poisson(length - 1, step), width)[: rows - done]
            out = np.empty(sizes.sum() + len(sizes) * longest, np.int32)
            held_by[:] = -1
            _fill(
                pool.starts, pool.items, through, pool.corruption, rng, carried, held_by, sizes, out
            )
            starts, owners = starts_of(sizes), np.repeat(np.arange(len(sizes)), sizes)
            out = out[: starts[-1]]
            if baskets:
                listed = text_array(names).take(
                    arrow_numbers(np.sort(owners * width + out) % width)
                )
                lists = pa.ListArray.from_arrays(arrow_numbers(starts.astype(np.int32)), listed)
                yield pa.RecordBatch.from_arrays([lists], names=["items"])
            else:
                cells = np.zeros((width, len(sizes)), np.int8)
                cells[out, owners] = 1
                columns = [*map(arrow_numbers, cells)]
                yield pa.RecordBatch.from_arrays(columns, names=[f"item{name}" for name in names])
            advance(len(sizes))


@kernel
def _fill(
    starts: Ints,
    items: Indexes,
    through: Floats,
    corruption: Floats,
    rng: np.random.Generator,
    carried: Indexes,
    held_by: Ints,
    sizes: Ints,
    out: Indexes,
) -> None:
    """Turn each wanted size into the real one. `carried` ends in its own length."""
    filled = 0
    for row in range(len(sizes)):
        size = idle = 0
        while size < sizes[row] and (idle < _PATIENCE or size == 0):
            count, carried[-1] = np.int64(carried[-1]), 0
            if count == 0:
                ticket, pattern, span = rng.random() * through[-1], 0, len(through)
                while span > 1:
                    pattern += (span // 2) * (through[pattern + span // 2 - 1] < ticket)
                    span -= span // 2
                count = starts[pattern + 1] - starts[pattern]
                for at in range(count):
                    carried[at] = items[starts[pattern] + at]
                while count > 0 and rng.random() < corruption[pattern]:
                    carried[int(rng.random() * count)] = carried[count - 1]
                    count -= 1
            new = 0
            for at in range(count):
                new += held_by[carried[at]] != row
            if size > 0 and size + new > sizes[row] and rng.random() < 0.5:
                carried[-1] = count
                break
            for at in range(count):
                if held_by[carried[at]] != row:
                    held_by[carried[at]] = row
                    out[filled + size] = carried[at]
                    size += 1
            idle = 0 if new else idle + 1
        sizes[row] = size
        filled += size
