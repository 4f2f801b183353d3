"""Arrow arrays of lists, which hold baskets and the cells of rows."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime.arrays import Ints, starts_of
from veilmine.io.arrow import arrow_numbers, numbers_of
from veilmine.io.cells import text_array


def in_lists(values: pa.Array, lengths: Sequence[int] | Ints) -> pa.ListArray:
    """The values in order, as lists of these lengths."""
    return pa.ListArray.from_arrays(arrow_numbers(starts_of(lengths).astype(np.int32)), values)


def list_array(rows: Sequence[Sequence[str]]) -> pa.ListArray:
    return in_lists(text_array(list(chain.from_iterable(rows))), list(map(len, rows)))


def list_lengths(lists: pa.Array) -> Ints:
    """The number of values in each list; a null has none."""
    return numbers_of(pc.list_value_length(lists)).astype(np.int64)


def list_owners(lists: pa.Array) -> Ints:
    """For each of the flattened values, the place of its list."""
    return np.repeat(np.arange(len(lists)), list_lengths(lists))
