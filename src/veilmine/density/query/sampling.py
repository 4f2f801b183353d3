"""Drawing synthetic rows from a density."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Codes, Ints
from veilmine.data.binning import number_text
from veilmine.data.domain import EMPTY, Column
from veilmine.data.items import Condition
from veilmine.data.rows import SparseRows
from veilmine.data.values import numbers_in
from veilmine.density.query.expansion import expand
from veilmine.density.query.inference import Posterior, possible
from veilmine.io.arrow import arrow_numbers
from veilmine.io.cells import text_array

_BATCH_CELLS = 1 << 22


def sample_batches(posterior: Posterior, count: int, seed: int) -> Iterator[pa.RecordBatch]:
    """Independent rows. Baskets come as one column, `items`, of lists."""
    density, domain = posterior.density, posterior.density.domain
    step = max(_BATCH_CELLS // len(domain), 1 << 14)
    for index, start in enumerate(range(0, max(count, 1), step)):
        size = min(step, count - start)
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
            yield _baskets(pool.rows, picks, domain.names)
        else:
            cells = [
                _cells(column, pool.rows.codes[at][picks], posterior.evidence.hard.get(at), rng)
                for at, column in enumerate(domain.columns)
            ]
            yield pa.RecordBatch.from_arrays(cells, names=list(domain.names))


def _baskets(rows: SparseRows, picks: Ints, names: tuple[str, ...]) -> pa.RecordBatch:
    items = text_array(names).take(arrow_numbers(rows.items))
    baskets = pa.ListArray.from_arrays(arrow_numbers(rows.starts.astype(np.int32)), items)
    return pa.RecordBatch.from_arrays([baskets.take(arrow_numbers(picks))], names=["items"])


def _cells(
    column: Column, codes: Codes, condition: Condition | None, rng: np.random.Generator
) -> pa.Array:
    """Numbers where no label would change by becoming one, and otherwise text."""
    places = codes.astype(np.int64) - 1
    labels = text_array(column.labels)
    if column.bins is None:
        numbers = numbers_in(labels)
        if column.labels == tuple(map(number_text, numbers)) and not np.isnan(numbers).any():
            whole = bool(np.all((numbers == np.floor(numbers)) & (np.abs(numbers) < 2**53)))
            labels = arrow_numbers(numbers.astype(np.int64) if whole else numbers)
        return labels.take(arrow_numbers(places, valid=codes != EMPTY))
    binned = (codes != EMPTY) & (places < len(column.bins))
    limits = (condition.low, condition.high) if condition else ()
    drawn = np.zeros(len(codes))
    drawn[binned] = column.bins.draw(places[binned], rng, *limits)
    whole = column.bins.spread.whole and np.abs(column.bins.spread.knots).max() < 2**62
    numeric = arrow_numbers(drawn.astype(np.int64) if whole else drawn, valid=binned)
    if column.scale is not None:
        numeric = column.scale.cells(drawn).take(arrow_numbers(np.arange(len(codes)), valid=binned))
    if not column.categories:
        return numeric
    both = pa.concat_arrays([labels, numeric.cast(pa.string())])
    chosen = np.where(binned, len(labels) + np.arange(len(codes)), places)
    return both.take(arrow_numbers(chosen, valid=codes != EMPTY))
