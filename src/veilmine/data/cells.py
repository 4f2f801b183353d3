"""Cleaning columns of cells: stray spaces go, and every kind of nothing becomes null."""

from array import array
from collections.abc import Sequence
from itertools import accumulate

import pyarrow as pa


def text_array(texts: Sequence[str]) -> pa.Array:
    """A string array, made without `pa.array`, which imports pandas."""
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = array("i", accumulate(map(len, encoded), initial=0))
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)
