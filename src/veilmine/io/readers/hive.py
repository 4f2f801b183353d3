"""Adding the columns of a Hive partition, which a file's folders state, to the file's rows."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from veilmine.io.arrow import arrow_numbers
from veilmine.io.cells import clean_column, text_array
from veilmine.io.names import ColumnPicker, find_name


class PartitionPicker(ColumnPicker):
    """Lets `picker` choose among a file's columns and its partition's, and picks the file's own.

    A column that the file holds itself is read from the file.
    """

    def __init__(self, picker: ColumnPicker, partition: Mapping[str, str]) -> None:
        self._picker, self._partition = picker, partition
        self._picked: list[str] = []
        self._stated: list[str] = []
        self.names = [name for name in picker.names if find_name(name, list(partition)) is None]

    def pick(self, available: Sequence[str], source: str) -> list[str]:
        self._stated = [name for name in self._partition if find_name(name, available) is None]
        self._picked = self._picker.pick([*available, *self._stated], source)
        # With no column of the file's, its rows could not be counted.
        return [name for name in self._picked if name not in self._stated] or list(available[:1])

    def completed(self, batch: pa.RecordBatch, missing: Sequence[str]) -> pa.RecordBatch:
        """A batch of the file's own columns, with the partition's in their places."""
        own, zeros = iter(batch.columns), arrow_numbers(np.zeros(len(batch), np.int32))

        def constant(name: str) -> pa.Array:
            column = pa.DictionaryArray.from_arrays(zeros, text_array([self._partition[name]]))
            return clean_column(column, missing)

        columns = [constant(name) if name in self._stated else next(own) for name in self._picked]
        return pa.RecordBatch.from_arrays(columns, names=self._picked)
