"""Drawing synthetic rows from a density."""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime.arrays import Codes, Ints
from veilmine.data.binning import number_text
from veilmine.data.domain import EMPTY, OTHER, Column
from veilmine.data.items import Condition
from veilmine.data.rows import SparseRows
from veilmine.data.values import numbers_in, zero_padded
from veilmine.density.query.expansion import expand
from veilmine.density.query.inference import Posterior, possible
from veilmine.density.query.requirements import Requirement
from veilmine.errors import InputError
from veilmine.io.arrow import arrow_numbers
from veilmine.io.cells import chosen, matches, text_array
from veilmine.io.names import find_name
from veilmine.io.numbers import is_number

_BATCH_CELLS = 1 << 22
_FEWEST_TRIES, _LEAST_SHARE = 10_000, 0.001


def sample_batches(
    posterior: Posterior,
    count: int,
    seed: int,
    required: Sequence[Requirement] = (),
    categorical: Sequence[str] = (),
) -> Iterator[pa.RecordBatch]:
    """Independent rows that meet what is `required`. Baskets come as one column, `items`, of lists.

    The `categorical` columns stay text where a number would be written otherwise.
    """
    step = max(_BATCH_CELLS // len(posterior.density.domain), 1 << 14)
    drawn, kept, met = 0, 0, np.zeros(len(required), np.int64)
    for index in itertools.count():
        # As many as should give the rest, by the share that has passed so far.
        size = math.ceil((count - kept) * (drawn + 1) / (kept + 1)) + _FEWEST_TRIES * bool(required)
        rows = _draw(posterior, min(step, size), step, [seed, index], categorical)
        drawn += len(rows)
        if required:
            flags = np.array([each.met(rows) for each in required])
            rows, met = (
                chosen(rows, np.logical_and.reduce(flags))[: count - kept],
                met + flags.sum(axis=1),
            )
        kept += len(rows)
        if kept < min(count, _LEAST_SHARE * drawn) and drawn >= 10 * _FEWEST_TRIES:
            raise InputError(
                f"Only {kept:,} of {drawn:,} sampled rows meet `--require`; {met.min():,} meet "
                f"{required[int(met.argmin())].text!r}. Loosen it, or state a rare value in "
                "`--given`."
            )
        if len(rows) or not count:
            yield rows
        if kept >= count:
            return


def _draw(
    posterior: Posterior, size: int, step: int, seeds: list[int], categorical: Sequence[str]
) -> pa.RecordBatch:
    density, domain, (seed, index) = posterior.density, posterior.density.domain, seeds
    rng = np.random.default_rng([seed, 3, index])
    if posterior.evidence:
        # Drawn from a far larger pool, as the evidence gives its rows unequal weights.
        pool = expand(density, 4 * step, [seed, 4, index], likelihoods=posterior.likelihoods)
        weights = possible(pool.rows.weights * pool.likelihood)
        picks = rng.choice(len(weights), size, p=weights / weights.sum())
    else:
        pool = expand(density, size, [seed, 4, index], independent=True)
        picks = rng.permutation(size)
    if isinstance(pool.rows, SparseRows):
        return _baskets(pool.rows, picks, domain.names)
    cells = []
    for at, column in enumerate(domain.columns):
        codes = pool.rows.codes[at][picks]
        if column.bins is None:
            values = _typed_labels(column, find_name(column.name, categorical) is not None)
            cells.append(
                values.take(arrow_numbers(codes.astype(np.int64) - 1, valid=codes != EMPTY))
            )
        else:
            cells.append(_binned_cells(column, codes, posterior.evidence.hard.get(at), rng))
    return pa.RecordBatch.from_arrays(cells, names=list(domain.names))


def _baskets(rows: SparseRows, picks: Ints, names: tuple[str, ...]) -> pa.RecordBatch:
    items = text_array(names).take(arrow_numbers(rows.items))
    baskets = pa.ListArray.from_arrays(arrow_numbers(rows.starts.astype(np.int32)), items)
    return pa.RecordBatch.from_arrays([baskets.take(arrow_numbers(picks))], names=["items"])


def _typed_labels(column: Column, categorical: bool) -> pa.Array:
    """The labels as numbers, truth values or dates if all are so, and then `OTHER` is empty."""
    known = [label for label in column.labels if label != OTHER]
    texts, values = text_array(known), None
    numbers = numbers_in(texts)
    if known and all(is_number(label, plain=True) for label in known) and not zero_padded(texts):
        same = known == list(map(number_text, numbers))
        # In a code such as 250.00, the zeros count.
        if same or not (categorical or column.pooled or len({*numbers}) < len(known)):
            whole = np.all(numbers == np.floor(numbers))
            if np.all(np.abs(numbers) < 2**53):
                values = arrow_numbers(numbers.astype(np.int64) if whole else numbers)
    elif known and ({*known} <= {"True", "False"} or {*known} <= {"true", "false"}):
        values = texts.cast(pa.bool_())
    elif known and not categorical and matches(texts, r"^\d{4}-\d\d-\d\d$").all():
        with suppress(pa.ArrowInvalid):
            values = texts.cast(pa.date32())
    if values is None:
        return text_array(column.labels)
    return values.take(pc.index_in(text_array(column.labels), texts))


def _binned_cells(
    column: Column, codes: Codes, condition: Condition | None, rng: np.random.Generator
) -> pa.Array:
    """Numbers or times, and empty for `OTHER`. They are text only if labels stand among them."""
    bins, places = column.bins, codes.astype(np.int64) - 1
    assert bins is not None
    binned = (codes != EMPTY) & (places < len(bins))
    limits = (condition.low, condition.high) if condition else ()
    drawn = np.zeros(len(codes))
    drawn[binned] = bins.draw(places[binned], rng, *limits)
    whole = bins.spread.whole and np.abs(bins.spread.knots).max() < 2**62
    numeric = arrow_numbers(drawn.astype(np.int64) if whole else drawn, valid=binned)
    if column.scale is not None:
        numeric = column.scale.cells(drawn).take(arrow_numbers(np.arange(len(codes)), valid=binned))
    if {*column.categories} <= {OTHER}:
        return numeric
    both = pa.concat_arrays([text_array(column.labels), numeric.cast(pa.string())])
    at = np.where(binned, len(column.labels) + np.arange(len(codes)), places)
    return both.take(arrow_numbers(at, valid=(codes != EMPTY) & (codes != column.codes.get(OTHER))))
