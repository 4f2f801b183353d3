"""Splitting a block of regular CSV rows into columns, several times as fast as a full parser.

Rows are regular if each line has one cell a column, and the only quotes stand around whole cells.
Cells are found 64 bytes at a time, as in simdjson (Langdale and Lemire, 2019).
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from veilmine._runtime.arrays import Indexes, Ints
from veilmine._runtime.compiled import lean_kernel
from veilmine.io.arrow import arrow_numbers

Bytes = NDArray[np.uint8]

_STEP = 64
_QUOTE, _LINE_FEED = ord('"'), ord("\n")
_MIX, _OTHER_MIX = -0x61C8864680B583EB, -0x3D4D51C2D82B14B1


def regular_columns(
    text: bytes, lines: int, separator: str, width: int, wanted: Mapping[int, pa.DataType]
) -> list[pa.Array] | None:
    """The `wanted` columns, by place, as strings or dictionaries; None unless the rows are regular.

    `text` is UTF-8, and has `lines` line feeds, of which one ends it.
    """
    if not lines * width <= len(text) < 1 << 30:
        return None
    # Arrow's pool uses its memory again, where NumPy would ask the system for fresh pages.
    padded = np.frombuffer(pa.allocate_buffer(len(text) + _STEP), np.uint8)
    padded[:-_STEP], padded[-_STEP:] = (
        np.frombuffer(text, np.uint8),
        0,
    )  # Kernels read past the end.
    ends = np.frombuffer(pa.allocate_buffer(4 * (lines * width + 1 + _STEP)), np.int32)
    if not _find_ends(padded, ord(separator), lines, width, ends):
        return None
    table = np.zeros(1 << (2 * lines).bit_length(), np.int32)
    keys, columns = np.empty((lines, 3), np.int64), []
    for place, kind in wanted.items():
        bounds = np.empty(2 * lines, np.int32)
        if pa.types.is_dictionary(kind):
            codes = np.empty(lines, np.int32)
            found = _code_column(padded, ends[place:], width, table, keys, codes, bounds)
            entries = _strings(padded, bounds[: 2 * found])
            columns.append(
                pa.DictionaryArray.from_arrays(arrow_numbers(codes), entries, safe=False)
            )
        else:
            _bound_column(padded, ends[place:], width, bounds)
            columns.append(_strings(padded, bounds))
    return columns


def _strings(text: Bytes, bounds: Indexes) -> pa.Array:
    """The text between the first two `bounds`, the next two, and so on."""
    buffers = [None, pa.py_buffer(bounds), pa.py_buffer(text)]
    with_gaps = pa.Array.from_buffers(pa.string(), len(bounds) - 1, buffers)
    return with_gaps.take(arrow_numbers(np.arange(0, len(bounds), 2, dtype=np.int32)))


if TYPE_CHECKING:

    def _word(text: Bytes, at: int) -> int: ...
    def _matches(text: Bytes, at: int, byte: int) -> int: ...
    def _lowest_bit(mask: int) -> int: ...

else:

    def _load(context, builder, signature, arguments, kind):
        start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        place = builder.bitcast(builder.gep(start, [arguments[1]]), kind.as_pointer())
        return builder.load(place, align=1, typ=kind)

    @intrinsic
    def _word(typing_context, text, at):
        """The eight bytes from `at` on, the first the lowest."""
        return types.int64(text, types.int64), lambda *call: _load(*call, ir.IntType(64))

    @intrinsic
    def _matches(typing_context, text, at, byte):
        """A bit for each of the 64 bytes from `at` on that is `byte`."""

        def compare(context, builder, signature, arguments):
            kind, lane = ir.VectorType(ir.IntType(8), _STEP), ir.IntType(32)
            one = builder.insert_element(
                kind(None), builder.trunc(arguments[2], kind.element), lane(0)
            )
            wanted = builder.shuffle_vector(one, one, ir.VectorType(lane, _STEP)(None))
            found = _load(context, builder, signature, arguments, kind)
            return builder.bitcast(builder.icmp_unsigned("==", found, wanted), ir.IntType(_STEP))

        return types.int64(text, types.int64, types.int64), compare

    @intrinsic
    def _lowest_bit(typing_context, mask):
        return types.int64(types.int64), lambda _, builder, __, arguments: builder.cttz(
            arguments[0], ir.IntType(1)(0)
        )


@lean_kernel
def _find_ends(text: Bytes, separator: int, lines: int, width: int, ends: Indexes) -> bool:
    """Fill `ends` with -1 and then the place after each cell. Say whether the rows are regular."""
    ends[0], found = -1, 1
    inside, after_end, after_close = 0, 1, 0  # What the last byte of the step before was.
    for at in range(0, len(text) - _STEP, _STEP):
        quotes, feeds = _matches(text, at, _QUOTE), _matches(text, at, _LINE_FEED)
        quoted = quotes
        for shift in range(6):  # From each opening quote up to its closing one.
            quoted ^= quoted << (1 << shift)
        quoted ^= inside
        marks, closing = (_matches(text, at, separator) & ~quoted) | feeds, quotes & ~quoted
        stray = quotes & quoted & ~(marks << 1 | after_end) | (closing << 1 | after_close) & ~marks
        if stray or feeds & quoted or found > lines * width + 1:
            return False
        inside, after_end, after_close = quoted >> 63, marks >> 63 & 1, closing >> 63 & 1
        while marks:
            ends[np.uint64(found)] = at + _lowest_bit(marks)
            found, marks = found + 1, marks & (marks - 1)
    if found != lines * width + 1:
        return False
    for line in range(lines):  # noqa: SIM110 (numba compiles no generator)
        if text[ends[(line + 1) * width]] != _LINE_FEED:
            return False
    return True


@lean_kernel
def _cell(text: Bytes, ends: Indexes, at: int) -> tuple[int, int]:
    """Where a cell starts and stops, without its quotes."""
    start, stop = ends[np.uint64(at)] + 1, ends[np.uint64(at + 1)]
    quoted = text[np.uint64(start)] == _QUOTE
    return start + quoted, stop - quoted


@lean_kernel
def _bound_column(text: Bytes, ends: Indexes, width: int, bounds: Indexes) -> None:
    for row in range(len(bounds) // 2):
        bounds[2 * row], bounds[2 * row + 1] = _cell(text, ends, row * width)


@lean_kernel
def _part(text: Bytes, at: int, stop: int) -> int:
    """Up to eight bytes from `at` on, with zeros from `stop` on."""
    half = 4 * min(max(stop - at, 0), 8)
    return _word(text, at) & ~(-1 << half << half)


@lean_kernel
def _hash(text: Bytes, at: int, stop: int) -> int:
    mixed = 0
    while at < stop:
        mixed, at = (mixed ^ mixed >> 29) * _OTHER_MIX + _part(text, at, stop), at + 8
    return mixed


@lean_kernel
def _recurs(text: Bytes, at: int, stop: int, moved: int) -> bool:
    """Whether the bytes from `at` to `stop` also stand `moved` places away."""
    while at < stop and _part(text, at, stop) == _part(text, at + moved, stop + moved):
        at += 8
    return at >= stop


@lean_kernel
def _code_column(
    text: Bytes,
    ends: Indexes,
    width: int,
    table: Indexes,
    keys: Ints,
    codes: Indexes,
    bounds: Indexes,
) -> int:
    """Number the distinct cells as they first occur, keep their `bounds`, and return how many.

    `table`, for hashing, is all zeros before and after. `keys` has the first 16 bytes of each
    distinct cell, and its slot.
    """
    found, shift, one = 0, np.uint64(64 - _lowest_bit(len(table))), np.uint64(1)
    for row in range(len(codes)):
        start, stop = _cell(text, ends, row * width)
        first, second = _part(text, start, stop), _part(text, start + 8, stop)
        mixed = first * _MIX + second * _OTHER_MIX + (stop - start)
        if stop - start > 16:
            mixed += _hash(text, start + 16, stop)
        slot = np.uint64((mixed ^ mixed >> 29) * _MIX) >> shift
        while table[slot]:
            code = np.uint64(np.uint32(table[slot] - 1))
            moved = bounds[code + code] - start
            differs = (keys[code, 0] ^ first) | (keys[code, 1] ^ second)
            differs |= bounds[code + code + one] - moved - stop
            if not differs and (stop - start <= 16 or _recurs(text, start + 16, stop, moved)):
                break
            slot = (slot + one) & np.uint64(len(table) - 1)
        else:
            keys[found, 0], keys[found, 1], keys[found, 2] = first, second, slot
            bounds[2 * found], bounds[2 * found + 1] = start, stop
            found += 1
            table[slot] = found
        codes[row] = table[slot] - 1
    for entry in range(found):
        table[keys[entry, 2]] = 0
    return found
