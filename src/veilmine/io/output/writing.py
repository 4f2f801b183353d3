"""Writing tables and JSON documents, whole or not at all."""

import gzip
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO, TypeAlias, cast

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime import progress
from veilmine._runtime.atomic import atomic_write
from veilmine.errors import InputError
from veilmine.io.cells import text_array
from veilmine.io.locations.formats import TABLE_FORMATS, format_of, is_gzipped

TableOrBatches: TypeAlias = pa.Table | pa.RecordBatch | Iterable[pa.Table | pa.RecordBatch]
Writers: TypeAlias = Mapping[str, Callable[[BinaryIO], object]]
"""For each format, a function that writes it to an open file."""

_BATCH_ROWS = 1 << 17
# A spreadsheet would run a cell that matches the first and not the second. Pages use both too.
FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"  # noqa: RUF001
NO_FORMULA = r"^[+-](inf|(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?%?)?$"
# JSON allows these as they are, but a terminal obeys them.
_UNSAFE_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def save_result(
    path: str | os.PathLike[str],
    table: Callable[[], TableOrBatches],
    document: Callable[[], object] | None,
    own: Writers,
) -> None:
    """Write a result by the extension: `document` as JSON, one of its `own` formats, or `table`."""
    chosen, known = format_of(path), (*TABLE_FORMATS, *own)
    if chosen not in known:
        listed = ", ".join(f".{name}" for name in known)
        raise InputError(f"Cannot tell a format from the name {path}. End it in one of {listed}.")
    with open_output(path) as file:
        if chosen in own:
            own[chosen](file)
        elif chosen == "json" and document is not None:
            file.write(f"{json_text(document())}\n".encode())
        else:
            write_rows(table(), file, chosen)


@contextmanager
def open_output(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """An atomic file that compresses what it is given if `path` ends in `.gz`."""
    with atomic_write(path) as file:
        if is_gzipped(path):
            # With no name or time in the header, the same rows give the same bytes.
            with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as packed:
                yield cast(BinaryIO, packed)
        else:
            yield file


def write_rows(rows: TableOrBatches, file: BinaryIO, format: str, *, end: bytes = b"\n") -> None:
    """Write to an open file in one of `TABLE_FORMATS`. A JSON list is followed by `end`."""
    batches = batches_of(rows)
    if isinstance(rows, pa.Table) and len(rows) > _BATCH_ROWS:
        batches = _with_progress(batches, len(rows))
    if format == "parquet":
        _write_parquet(batches, file)
    elif format in ("csv", "tsv"):
        _write_delimited(batches, file, "," if format == "csv" else "\t")
    elif format == "jsonl":
        for batch in batches:
            file.write("".join(f"{json_text(row)}\n" for row in batch.to_pylist()).encode())
    else:
        file.write(b"[")
        for place, batch in enumerate(filter(len, batches)):
            file.write(((", " if place else "") + json_text(batch.to_pylist())[1:-1]).encode())
        file.write(b"]" + end)


def _with_progress(batches: Iterator[pa.RecordBatch], rows: int) -> Iterator[pa.RecordBatch]:
    with progress.task("Writing rows", rows) as advance:
        for batch in batches:
            yield batch
            advance(len(batch))


def batches_of(rows: TableOrBatches) -> Iterator[pa.RecordBatch]:
    """Batches of a moderate size; an empty table gives an empty one, which has its columns."""
    for part in [rows] if isinstance(rows, pa.Table | pa.RecordBatch) else rows:
        if part.num_rows == 0:
            empty = [pa.nulls(0, field.type) for field in part.schema]
            yield pa.RecordBatch.from_arrays(empty, schema=part.schema)
        else:
            table = part if isinstance(part, pa.Table) else pa.Table.from_batches([part])
            yield from table.to_batches(_BATCH_ROWS)


def json_text(document: object) -> str:
    """Strict JSON on one line: infinity and NaN become null."""
    try:
        text = msgspec.json.format(
            msgspec.json.encode(document, enc_hook=_plain), indent=0
        ).decode()
    except UnicodeEncodeError:  # A file's name may hold bytes that are no text.
        text = json.dumps(document, default=_plain)
    return _UNSAFE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _plain(value: Any) -> object:
    if hasattr(value, "isoformat"):
        return value.isoformat()
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _write_parquet(batches: Iterator[pa.RecordBatch], file: BinaryIO) -> None:
    import pyarrow.parquet as pq

    first = next(batches, pa.RecordBatch.from_arrays([], names=[]))
    with pq.ParquetWriter(file, first.schema) as writer:
        writer.write_batch(first)
        for batch in batches:
            writer.write_batch(batch)


def _write_delimited(batches: Iterator[pa.RecordBatch], file: BinaryIO, separator: str) -> None:
    """Write CSV or TSV. Arrow's own writer would quote every string and cannot write lists."""
    between, newline, nothing = text_array([separator, "\n", ""])
    for place, batch in enumerate(batches):
        if place == 0:
            names = _csv_cells(text_array(batch.schema.names)).to_pylist()
            file.write(f"{separator.join(names)}\n".encode())
        if batch.num_rows:
            cells = [pc.coalesce(_csv_cells(column), nothing) for column in batch.columns]
            cells[-1] = pc.binary_join_element_wise(cells[-1], nothing, newline)
            lines = pc.binary_join_element_wise(*cells, between)
            file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])


def _csv_cells(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return _csv_cells(column.dictionary).take(column.indices)
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column.cast(pa.string())
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        column = pc.binary_join(column.cast(pa.list_(pa.string())), text_array([", "])[0])
    text = column.cast(pa.string())
    formula = pc.and_not(
        pc.match_substring_regex(text, FORMULA), pc.match_substring_regex(text, NO_FORMULA)
    )
    if formula.true_count:
        text = pc.if_else(formula, pc.utf8_replace_slice(text, 0, 0, "'"), text)
    # A spreadsheet may split on any of these, whichever separator the file uses.
    special = pc.match_substring_regex(text, '[",;\t\r\n]')
    if special.true_count:
        quote, nothing = text_array(['"', ""])
        doubled = pc.replace_substring(text, '"', '""')
        text = pc.if_else(
            special, pc.binary_join_element_wise(quote, doubled, quote, nothing), text
        )
    return text
