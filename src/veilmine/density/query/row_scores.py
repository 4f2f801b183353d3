"""The log density of each row of a caller's data, and its outliers."""

from typing import Any

import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Floats
from veilmine.data.loading import UNSEEN_CODE, encode_batches
from veilmine.data.rows import DenseRows
from veilmine.density.density import Density
from veilmine.density.query.scoring import log_density
from veilmine.errors import warn
from veilmine.io.arrow import arrow_numbers
from veilmine.io.options import ReadOptions


def score_data(density: Density, data: Any, options: ReadOptions) -> Floats:
    """The natural logarithm of each row's probability, in order."""
    scores, strange = [np.empty(0)], 0
    for rows in encode_batches(data, options, density.domain, unseen=UNSEEN_CODE):
        scores.append(log_density(density, rows))
        if isinstance(rows, DenseRows):
            strange += int((rows.codes == UNSEEN_CODE).any(axis=0).sum())
    if strange:
        warn(f"{strange:,} rows hold a value that the model has never seen; they score low.")
    return np.concatenate(scores)


def lowest_scores(scores: Floats, top: int) -> pa.Table:
    """The `top` lowest scores, lowest first, as `row` and `log_density`."""
    lowest = np.argsort(scores, stable=True)[:top]
    columns = [arrow_numbers(lowest), arrow_numbers(scores[lowest])]
    return pa.Table.from_arrays(columns, names=["row", "log_density"])
