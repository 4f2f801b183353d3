"""Moving arrays between Arrow and NumPy.

Arrow's own conversions import pandas when it is installed, which takes longer than learning a
small table, so these go through the buffers.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from veilmine._runtime.arrays import Flags


def numbers_of(array: pa.Array, *, null: float = 0) -> NDArray[Any]:
    """The values of an integer or floating Arrow array, with `null` in place of its nulls."""
    signed = "i" if pa.types.is_signed_integer(array.type) else "u"
    dtype = np.dtype(
        f"{'f' if pa.types.is_floating(array.type) else signed}{array.type.byte_width}"
    )
    if not len(array):
        return np.empty(0, dtype)
    values = np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)
    if array.null_count:
        return np.where(flags_of(array.is_valid()), values, dtype.type(null))
    return values


def flags_of(array: pa.Array) -> Flags:
    """The values of a boolean Arrow array; null counts as false."""
    return numbers_of(array.cast(pa.uint8())).astype(np.bool_)


def arrow_numbers(values: NDArray[Any], *, valid: Flags | None = None) -> pa.Array:
    """An Arrow array of numbers, null wherever `valid` is false."""
    validity = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    data = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, data])
