"""Masks that hide each site's vector and cancel in the total.

Counts are words modulo 2^64. Python integers, in arrays of objects, are words modulo 2^4096:
summed digit by digit they would show more than their total.
"""

import secrets
from collections.abc import Sequence
from typing import Any

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand
from numpy.typing import NDArray

from veilmine.errors import RefusedError
from veilmine.federation.protocol.messages import ProtocolError
from veilmine.federation.store.policy import MAX_SITES, PolicyError

Words = NDArray[Any]

# Zeros that every site appends. They are zeros in the total only if all masks have cancelled.
CHECK_WORDS = 2
_WIDE_BYTES = 512
_CHUNK_WORDS = 1 << 15


class Masks:
    """One site's masks in one run: it adds the streams of some keys, and subtracts the others'."""

    def __init__(self, added: Sequence[bytes], subtracted: Sequence[bytes], *, opens: bool) -> None:
        self._private = [secrets.token_bytes(32)] if opens else []
        self._added, self._subtracted = [*added, *self._private], subtracted
        self._round, self._label = 0, b""

    def hide(self, counts: Words, round: int, question: bytes) -> Words:
        """The masked words. Sites that were asked different questions get masks that do not fit."""
        if round <= self._round:
            raise ProtocolError("a round for the second time, which would reuse its masks")
        self._round, self._label = round, round.to_bytes(8) + question
        limit = 2 ** (8 * _width(counts) - 1) // MAX_SITES
        if not -limit < int(counts.min()) <= int(counts.max()) < limit:
            raise PolicyError("One of its counts is so large that the sum could overflow.")
        words = np.concatenate([counts.ravel(), np.zeros(CHECK_WORDS, counts.dtype)])
        words = words if words.dtype == object else words.astype("<i8", copy=False).view("<u8")
        self._apply(words, self._added, np.add)
        self._apply(words, self._subtracted, np.subtract)
        return words

    def open(self, total: Words) -> Words:
        """The sum of all counts, from the latest round's vector when it has been round the ring."""
        self._apply(total, self._private, np.subtract)
        if total.dtype == object:
            half = 2 ** (8 * _WIDE_BYTES - 1)
            signed = (total + half) % (2 * half) - half
        else:
            signed = total.view("<i8")
        if signed[-CHECK_WORDS:].any():
            raise RefusedError(
                "The masks did not cancel, so the sum was thrown away. A site has not followed "
                "the protocol."
            )
        counts: Words = signed[:-CHECK_WORDS]
        return counts

    def _apply(self, words: Words, keys: Sequence[bytes], operation: np.ufunc) -> None:
        for key in keys:
            # Each key encrypts one stream, so the nonce may be fixed.
            once = HKDFExpand(SHA256(), 32, self._label).derive(key)
            stream = Cipher(algorithms.ChaCha20(once, bytes(16)), None).encryptor()
            for start in range(0, len(words), _CHUNK_WORDS):
                part = words[start : start + _CHUNK_WORDS]
                mask = from_bytes(stream.update(bytes(len(part) * _width(words))), like=part)
                operation(part, mask, out=part)


def to_bytes(words: Words) -> bytes | memoryview:
    if words.dtype != object:
        return words.view(np.uint8).data
    modulus = 2 ** (8 * _WIDE_BYTES)
    return b"".join((word % modulus).to_bytes(_WIDE_BYTES, "little") for word in words)


def from_bytes(content: bytes | memoryview, *, like: Words) -> Words:
    if len(content) != len(like) * _width(like):
        raise ProtocolError("a vector of the wrong length")
    if like.dtype != object:
        return np.frombuffer(content, "<u8")
    starts = range(0, len(content), _WIDE_BYTES)
    return np.array([int.from_bytes(content[at:][:_WIDE_BYTES], "little") for at in starts], object)


def _width(words: Words) -> int:
    return _WIDE_BYTES if words.dtype == object else 8
