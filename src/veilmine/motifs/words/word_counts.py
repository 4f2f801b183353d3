"""SAX words as integer codes, and their sparse counts.

A word's code is its letters read as a number in base `alphabet`, so codes sort as words do.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from veilmine._runtime.arrays import Ints

Letters = NDArray[np.uint8]


def letters_of(codes: Ints, word: int, alphabet: int) -> Letters:
    """One row of letter indexes for each code."""
    letters = np.empty((len(codes), word), np.uint8)
    for place in reversed(range(word)):
        rest = codes // alphabet
        letters[:, place] = codes - rest * alphabet
        codes = rest
    return letters


def spell(code: int, word: int, alphabet: int) -> str:
    """The word with this code, such as "abca"."""
    return bytes(letters_of(np.array([code]), word, alphabet)[0] + ord("a")).decode()


def code_of(word: str, alphabet: int) -> int:
    """The inverse of `spell`."""
    return sum((ord(letter) - ord("a")) * alphabet**at for at, letter in enumerate(word[::-1]))


@dataclass(frozen=True, eq=False)
class WordCounts:
    """How often each word was seen: ascending `codes` with positive `counts`. They add up."""

    codes: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    counts: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    @classmethod
    def of(cls, codes: Ints) -> Self:
        """Count the words of a run of windows."""
        return cls(*np.unique(codes, return_counts=True))

    @classmethod
    def from_vector(cls, vector: Ints) -> Self:
        """Counts from one entry for each possible word. Entries below 1 are left out."""
        codes = np.flatnonzero(vector > 0)
        return cls(codes, vector[codes].astype(np.int64))

    @classmethod
    def sum(cls, parts: Iterable["WordCounts"]) -> "WordCounts":
        """Add many parts in near-linear time, holding about twice the result."""
        held, waiting = [WordCounts()], 0
        for part in parts:
            held.append(part)
            waiting += len(part.codes) + 64
            if waiting > max(len(held[0].codes), 2**16):
                held, waiting = [_merge_counts(held)], 0
        return _merge_counts(held)

    @property
    def total(self) -> int:
        """The number of windows."""
        return int(self.counts.sum())

    def to_vector(self, word_space: int) -> Ints:
        """One entry for each possible word."""
        vector = np.zeros(word_space, np.int64)
        vector[self.codes] = self.counts
        return vector

    def __add__(self, other: "WordCounts") -> "WordCounts":
        return _merge_counts([self, other])


def _merge_counts(parts: list[WordCounts]) -> WordCounts:
    codes = np.concatenate([part.codes for part in parts])
    order = np.argsort(codes, kind="stable")
    codes, counts = codes[order], np.concatenate([part.counts for part in parts])[order]
    firsts = np.flatnonzero(np.diff(codes, prepend=-1))
    return WordCounts(codes[firsts], np.add.reduceat(counts, firsts))
