"""Reading a table in batches."""

import os
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.csv as csv

from veilmine.data.names import chosen_names
from veilmine.data.options import ReadOptions


def read_table(data: Any, options: ReadOptions) -> Iterator[pa.RecordBatch]:
    if isinstance(data, list):
        for part in data:
            yield from read_table(part, options)
        return
    if not isinstance(data, str | os.PathLike):
        table = pa.table(data)
    elif str(data).endswith(".parquet"):
        import pyarrow.parquet as pq

        table = pq.ParquetFile(data).read()
    else:
        parse = csv.ParseOptions(delimiter=options.separator or ",")
        read = csv.ReadOptions(autogenerate_column_names=not options.header)
        types = dict.fromkeys(csv.open_csv(data, read, parse).schema.names, pa.string())
        convert = csv.ConvertOptions(
            column_types=types, null_values=["", *options.missing], strings_can_be_null=True
        )
        table = csv.read_csv(data, read, parse, convert)
        if not options.header:
            table = table.rename_columns([f"c{n + 1}" for n in range(table.num_columns)])
    yield from table.select(chosen_names(table.column_names, options)).to_batches()
