"""`Variable`: what a code book says of one column, and its cells as that says to read them."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from veilmine.io.arrow import arrow_numbers
from veilmine.io.cells import STRAY, text_array
from veilmine.io.readers.statistical.dates import Clock, clock_of

_LONGEST_SCALE = 10


class Variable(NamedTuple):
    """A column of a Stata, SPSS or SAS file. Its type never depends on a row."""

    name: str
    storage: str
    """ReadStat's name of the type: string, double, float, int8, int16 or int32."""
    labels: Mapping[Any, str]
    """The label of each code that is not declared missing, in the order of the codes."""
    clock: Clock | None

    @property
    def type(self) -> pa.DataType:
        if self.labels or self.storage == "string":
            return pa.string()
        return self.clock.type if self.clock else pa.from_numpy_dtype(self._dtype)

    @property
    def _dtype(self) -> np.dtype[Any]:
        return np.dtype({"double": "f8", "float": "f4"}.get(self.storage, "i8"))

    def column(self, cells: Sequence[Any]) -> pa.Array:
        """The cells that pyreadstat gave, with labels in place of codes."""
        if self.type == pa.string():
            places: dict[Any, int] = {}
            indices = np.array([places.setdefault(cell, len(places)) for cell in cells], np.int32)
            texts = text_array([self.labels.get(cell) or self._text(cell) for cell in places])
            return pa.DictionaryArray.from_arrays(arrow_numbers(indices), texts)
        numbers = np.array(cells, np.float64)
        if self.clock:
            return self.clock.times(numbers)
        valid = ~np.isnan(numbers)
        return arrow_numbers(np.where(valid, numbers, 0).astype(self._dtype), valid=valid)

    def _text(self, cell: Any) -> str:
        if cell is None or isinstance(cell, str):
            return unicodedata.normalize("NFC", cell or "")
        return str(int(cell) if float(cell).is_integer() else self._dtype.type(cell))


def variables_of(metadata: Any, program: str, formats: Mapping[str, Any]) -> list[Variable]:
    """The columns that pyreadstat's `metadata` describes. `formats` are a SAS catalog's labels."""
    found = []
    for name in metadata.column_names:
        storage = metadata.readstat_variable_types[name]
        is_text = storage == "string"
        display = metadata.original_variable_types.get(name)
        clock = None if is_text else clock_of(program, display)
        written = metadata.variable_value_labels.get(name)
        written = written or formats.get(re.sub(r"[\d.]+$", "", display or "").upper(), {})
        missing = metadata.missing_ranges.get(name, ())
        labels = {
            code: unicodedata.normalize("NFC", label).strip(STRAY)
            for code, label in ({} if clock else written).items()
            # In a column of numbers, a code that is text is a missing value such as `.a`.
            if isinstance(code, str) == is_text and code == code and label.strip(STRAY)
            if not any(span["lo"] <= code <= span["hi"] for span in missing)
        }
        between = [] if is_text else _between(labels)
        labels |= {n: str(n) for n in between if not any(s["lo"] <= n <= s["hi"] for s in missing)}
        found.append(Variable(name, storage, dict(sorted(labels.items())), clock))
    return found


def _between(labels: Mapping[Any, str]) -> list[int]:
    """The points of a scale that has labels only at its ends, or at some points too.

    After a run of labelled codes, as in 1, 2 and 9 for "refused", a gap is no part of a scale.
    """
    codes = sorted(int(code) for code in labels if float(code).is_integer())
    gaps = [(low, high) for low, high in pairwise(codes) if low - 1 not in labels]
    return [n for low, high in gaps if high - low <= _LONGEST_SCALE for n in range(low + 1, high)]
