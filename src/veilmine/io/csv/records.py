"""The fixed grammar of delimited text: where a record ends, and what its cells are.

A cell is quoted if it starts with a quote and its next undoubled quote ends it. Any other quote is
an ordinary character. Arrow and DuckDB would both lose the rows after a quote that does not close.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime.arrays import Flags, Ints
from veilmine.errors import InputError
from veilmine.io.arrow import arrow_numbers, numbers_of
from veilmine.io.cells import has_bytes, matches
from veilmine.io.csv import blocks as text
from veilmine.io.csv.blocks import Block, bits_after, bits_of
from veilmine.io.lists import list_array, list_lengths

SEPARATORS = "\t;|,"
"""In order of preference: a comma also turns up inside numbers and names."""
NO_SEPARATOR = "\x1f"

_INSIDE_QUOTES = '[^"]*+(?:""[^"]*+)*+'


@dataclass(frozen=True, eq=False)
class RecordBlock:
    """A block of whole records: lines, joined where a quoted cell holds a line break."""

    block: Block
    regular: bool
    """Whether every quote is where a CSV writer puts one, so that any parser reads them alike."""
    joined: Ints | None = None
    """Where each record starts and the last one ends, if they are not simply the lines."""

    @cached_property
    def starts(self) -> Ints:
        return _line_starts(self.block.data) if self.joined is None else self.joined

    @cached_property
    def texts(self) -> pa.Array:
        """Each record without its line feed."""
        return pc.ascii_rtrim(_cut(self.block.data, self.starts), "\n").cast(pa.string())

    def line_of(self, record: int) -> int:
        return self.block.line_at(int(self.starts[record]))


def whole_records(
    blocks: Iterable[Block], separators: str, name: str, *, private: bool
) -> Iterator[RecordBlock]:
    """The same text, cut so that no block ends inside a quoted cell.

    A quote that opens a cell and never closes is an error, unless the run is `private`.
    """
    held, undecided = Block(b"", 0), 0
    for block in chain(blocks, [None]):
        if block is not None:
            held = Block(held.data + block.data, held.line) if held.data else block
        # Waiting for twice the text keeps the search for a closing quote linear.
        if not held.data or (block and len(held.data) < 2 * undecided):
            continue
        found = _regular_records(held, separators)
        if found is None or (block is None and len(found.block.data) < len(held.data)):
            final = block is None or (not private and undecided > text.LONGEST_ROW)
            found = _irregular_records(held, separators, None if private else name, final=final)
        end = len(found.block.data)
        undecided = len(held.data) - end
        held = Block(held.data[end:], held.line_at(end) if undecided else 0)
        if end:
            yield found


def _regular_records(block: Block, separators: str) -> RecordBlock | None:
    """The records that end in the block, or None if a quote is out of place. A bit is a byte."""
    if b'"' not in block.data:
        return RecordBlock(block, regular=True)
    quotes, ends = bits_of(block.data, '"'), block.ends
    edges = quotes | ends | bits_of(block.data, separators)
    inside = quotes.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        inside ^= inside << shift
    inside[1:] ^= -np.bitwise_xor.accumulate(inside >> 63)[:-1]
    if (quotes & inside & ~bits_after(edges, 1) | bits_after(quotes & ~inside) & ~edges).any():
        return None
    if not (ends & inside).any():
        return RecordBlock(block, regular=True)
    outside = np.unpackbits((ends & ~inside).view(np.uint8), bitorder="little")
    starts = np.append(0, np.flatnonzero(outside) + 1)
    return RecordBlock(Block(block.data[: starts[-1]], block.line), True, starts)


def _irregular_records(
    block: Block, separators: str, name: str | None, *, final: bool
) -> RecordBlock:
    """The records that later text cannot change. Given the file's `name`, refuse an open quote."""
    data, starts, marks = block.data, _line_starts(block.data), escaped(separators)
    kept = np.ones(len(starts), np.bool_)
    cell = rf'(?: *"(?:[^"]|"")*" *| *(?:[^ "{marks}][^{marks}]*)?)'
    closed = matches(_cut(data, starts), rf"^{cell}(?:[{marks}]{cell})*\n$")
    unfinished = "" if final else rf'| *"{_INSIDE_QUOTES}\Z'
    cell = rf'(?> *"{_INSIDE_QUOTES}" *?(?=[{marks}\n]){unfinished}|[^{marks}\n]*+)'
    record = re.compile(rf"{cell}(?:[{marks}]{cell})*+\n".encode())
    opening = re.compile(rf'(?:{cell}[{marks}])*? *"{_INSIDE_QUOTES}\Z'.encode())
    for line in np.flatnonzero(~closed).tolist():
        if kept[line]:
            found = record.match(data, starts[line])
            kept[line + 1 : np.searchsorted(starts, found.end()) if found else None] = False
            if name and found and found.end() == starts[line + 1] and opening.match(found[0]):
                raise InputError(
                    f'{name}, line {block.line + line}: a cell opens a quote (") that does not '
                    "close, or is too long. Close the quote, and double any quote inside the cell."
                )
    starts = starts[kept]
    return RecordBlock(Block(data[: starts[-1]], block.line), False, None if kept.all() else starts)


def refuse_swallowed_rows(records: RecordBlock, name: str, is_row: Callable[[str], bool]) -> None:
    """Refuse a quoted cell that holds a line which by itself `is_row`.

    It is either one person's text or the rows of many, so neither reading is safe.
    """
    for at in (
        () if records.joined is None else np.flatnonzero(matches(records.texts, "\n")).tolist()
    ):
        first, *inner, last = lines = records.texts[at].as_py().split("\n")
        held = (line for line in inner if '"' not in line.replace('""', ""))
        if any(map(is_row, held)) or (is_row(first) and is_row(last)):
            raise InputError(
                f'{name}, line {records.line_of(at)}: a cell opens a quote (") that closes '
                f"{len(lines) - 1:,} line(s) later, and takes in what looks like whole rows. "
                "Close or double that quote. If the text is one cell, save the data as Parquet."
            )


def _line_starts(data: bytes) -> Ints:
    return np.append(0, np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1)


def _cut(data: bytes, starts: Ints) -> pa.Array:
    buffers = [None, pa.py_buffer(starts.astype(np.int64)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(starts) - 1, buffers)


def escaped(separators: str) -> str:
    """The characters for a regular expression, of Python's or of Arrow's."""
    return "".join(rf"\x{ord(mark):02x}" for mark in separators)


def record_cells(record: str, separator: str) -> list[str]:
    """One record's cells, without their quotes. A run of spaces separates as one."""
    if '"' not in record and separator != " ":
        return record.split(separator)
    mark = escaped(separator)
    between = " ++" if separator == " " else mark
    cell = rf'(?: *"({_INSIDE_QUOTES})" *?(?={mark})|([^{mark}]*+)){between}'
    record = record.strip(" ") if separator == " " else record
    found = re.findall(cell, record + separator)
    return [quoted.replace('""', '"') or plain for quoted, plain in found]


def split(rows: pa.Array, separator: str) -> pa.ListArray:
    """The cells of each record, as lists. Arrow splits those in which no quote hides anything."""
    bare, hard = rows, np.empty(0, np.int64)
    if separator == " ":
        bare = pc.ascii_trim(rows, " ")
        if has_bytes(bare, b"  "):
            bare = pc.replace_substring_regex(bare, "  +", " ")
    if has_bytes(rows, b'"'):
        mark = escaped(separator)
        cell = f'(?:"[^"{mark}]*"|[^"{mark}]*)'
        hard = np.flatnonzero(~matches(bare, f"^{cell}(?:{mark}{cell})*$"))
        bare = pc.replace_substring(bare, '"', "")
    slow = [record_cells(row, separator) for row in rows.take(arrow_numbers(hard)).to_pylist()]
    return replaced(pc.split_pattern(bare, separator), hard, list_array(slow))


def own_separators(rows: pa.Array, order: str) -> Ints:
    """For each record, the place in `order` of the first that it holds outside quotes, or -1."""
    bare = pc.replace_substring_regex(rows, '"[^"]*"', "x") if has_bytes(rows, b'"') else rows
    bare, found = pc.ascii_trim(bare, " "), np.full(len(rows), -1)
    for place, separator in reversed(list(enumerate(order))):
        if has_bytes(bare, separator.encode()):
            found[matches(bare, escaped(separator))] = place
    return found


def split_by_own(rows: pa.Array, order: str, spaced: Flags | bool) -> pa.ListArray:
    """Each record split at its own separator; one with none at spaces, if it is `spaced`."""
    own, cells = own_separators(rows, order), pa.nulls(len(rows), pa.list_(pa.string()))
    own[(own < 0) & spaced] = len(order)
    for place in (np.flatnonzero(np.bincount(own + 1)) - 1).tolist():
        at = np.flatnonzero(own == place)
        separator = f"{order} {NO_SEPARATOR}"[place]
        cells = replaced(cells, at, split(rows.take(arrow_numbers(at)), separator))
    return cells


def replaced(array: pa.Array, places: Ints, others: pa.Array) -> pa.Array:
    """The array with `others` at the ascending `places`."""
    if len(places) in (0, len(array)):
        return others if len(places) else array
    order = np.arange(len(array))
    order[places] = len(array) + np.arange(len(places))
    return pa.concat_arrays([array, others]).take(arrow_numbers(order))


def column_at(rows: pa.ListArray, place: int) -> pa.Array:
    """Each row's cell at a place; null in a row that is too short."""
    places = numbers_of(rows.offsets)[:-1] + place
    return rows.values.take(arrow_numbers(places, valid=list_lengths(rows) > place))
