"""Finding the equal rows among columns of integer codes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from veilmine._runtime.arrays import Indexes, Ints
from veilmine._runtime.compiled import kernel
from veilmine._runtime.threads import check_stop

_CHUNK = 1 << 16
_AHEAD = 8
_ROWS_A_CALL = 1 << 21

if TYPE_CHECKING:

    def _prefetch(array: NDArray[Any], at: int) -> None: ...

else:

    @intrinsic
    def _prefetch(typing_context, array, at):
        """Start to load `array.flat[at]` into the cache. A place out of bounds does no harm."""

        def hint(context, builder, signature, arguments):
            start = context.make_array(array)(context, builder, arguments[0]).data
            pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
            kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
            place = builder.bitcast(builder.gep(start, [arguments[1]]), pointer)
            function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
            builder.call(function, [place, number(0), number(3), number(1)])

        return types.void(array, types.int64), hint


def collapse(
    columns: Sequence[NDArray[Any]], sizes: Sequence[int], weights: Ints
) -> tuple[Indexes, Ints]:
    """Where each distinct row first occurs, in that order, and its summed weight.

    Each column holds `size` consecutive codes. They are packed into one exact key a row, which is
    renumbered whenever it would outgrow 63 bits.
    """
    return _collapse_into(np.zeros(len(weights), np.int64), columns, sizes, weights)


def group_numbers(columns: Sequence[NDArray[Any]], sizes: Sequence[int]) -> Ints:
    """For each row, the number of the distinct row that it is, in order of first occurrence."""
    keys = np.zeros(len(columns[0]), np.int64)
    _collapse_into(keys, columns, sizes, np.ones_like(keys))
    return keys


def _collapse_into(
    keys: Ints, columns: Sequence[NDArray[Any]], sizes: Sequence[int], weights: Ints
) -> tuple[Indexes, Ints]:
    span = 1
    packed: list[tuple[NDArray[Any], int]] = []
    for column, size in zip(columns, sizes, strict=True):
        if span * size >= 1 << 62:
            first, sums = distinct_keys(_pack_keys(keys, packed), weights, span)
            if len(first) == len(weights):
                return first, sums
            span, packed = len(first), []
        packed.append((column, size))
        span *= size
    return distinct_keys(_pack_keys(keys, packed), weights, span)


def _pack_keys(keys: Ints, columns: list[tuple[NDArray[Any], int]]) -> Ints:
    for start in range(0, len(keys), _CHUNK):  # A chunk stays in the cache across the columns.
        chunk = keys[start : start + _CHUNK]
        for column, size in columns:
            _append_codes(chunk, column[start : start + _CHUNK].astype(np.int32, copy=False), size)
    return keys


@kernel
def _append_codes(keys: Ints, codes: Indexes, size: int) -> None:
    for row in range(len(keys)):
        keys[row] = keys[row] * size + codes[row]


def distinct_keys(keys: Ints, weights: Ints, span: int) -> tuple[Indexes, Ints]:
    """`collapse` for keys of at most `span` values, which it replaces by their group numbers."""
    most = min(len(keys), span)
    bits = max(most + most // 2, 2).bit_length()
    first, groups = np.empty(most, np.int32), np.empty((most, 2), np.int64)
    table, found = np.zeros(1 << bits, np.int32), 0
    for start in range(0, len(keys), _ROWS_A_CALL):
        check_stop()
        stop = min(start + _ROWS_A_CALL, len(keys))
        found = _group_keys(keys, weights, start, stop, table, 64 - bits, first, groups, found)
    return first[:found], groups[:found, 1].copy()


@kernel
def _slot(key: int, shift: int) -> int:
    return int(np.int64((np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(shift)))


@kernel
def _group_keys(
    keys: Ints,
    weights: Ints,
    start: int,
    stop: int,
    table: Indexes,
    shift: int,
    first: Indexes,
    groups: Ints,
    found: int,
) -> int:
    for row in range(start, stop):
        if row + 2 * _AHEAD < len(keys):  # Waiting for memory is most of the time otherwise.
            _prefetch(table, _slot(keys[row + 2 * _AHEAD], shift))
            _prefetch(groups, 2 * table[_slot(keys[row + _AHEAD], shift)] - 2)
        key = keys[row]
        at = _slot(key, shift)
        while table[at] != 0 and groups[table[at] - 1, 0] != key:
            at = (at + 1) & (len(table) - 1)
        group = table[at] - 1
        if group < 0:
            group = found
            found += 1
            table[at] = found
            first[group] = row
            groups[group, 0] = key
            groups[group, 1] = 0
        groups[group, 1] += weights[row]
        keys[row] = group
    return found
