"""The types of NumPy arrays that the package passes around."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.uint16]
Indexes = NDArray[np.int32]
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


def starts_of(lengths: Sequence[int] | NDArray[Any]) -> Ints:
    """Where each of several runs laid end to end starts, and at the end their total length."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts
