"""The parameters of a motif search. All are public: sites negotiate them as JSON."""

import math
from fractions import Fraction
from string import ascii_lowercase
from typing import Literal

from veilmine.errors import InputError
from veilmine.series.parameters import (
    MAX_COUNT,
    MAX_READING,
    Scaling,
    StepOption,
    WindowParameters,
)
from veilmine.spec import option, real, whole

KernelName = Literal["triangle", "epanechnikov", "uniform"]
MAX_ALPHABET = 26
MAX_WORD = 63
MAX_WORD_SPACE = 2**63


class MotifOptions(StepOption):
    """Which motifs to search for."""

    word: int | None = option(
        None, "W", "The letters of a window, each the mean of one segment.", whole(1, MAX_COUNT)
    )
    alphabet: int | None = option(
        None, "N", "The levels that a letter can take. Default: 4.", whole(1, MAX_ALPHABET)
    )
    radius: float = option(
        1.0,
        "R",
        "Words nearer than this add to each other's density.",
        real(1 / MAX_READING, MAX_READING),
    )
    kernel: KernelName = option(
        "triangle", "NAME", "Of the density: triangle, epanechnikov or uniform."
    )
    top: int = option(5, "K", "The most patterns to list.", whole(1, MAX_COUNT))
    min_count: int = option(2, "N", "The fewest windows in a pattern.", whole(1, MAX_COUNT))
    center: float | None = option(
        None, "X", "A public mean, in place of the data's.", real(-MAX_READING, MAX_READING)
    )
    scale: float | None = option(
        None, "Y", "A public deviation, in place of the data's.", real(1 / MAX_READING, MAX_READING)
    )

    def _check(self) -> None:
        if (self.center is None) != (self.scale is None):
            raise InputError("`--center` and `--scale` go together. Give both or neither.")
        if self.center is not None and self.normalize != "global":
            raise InputError(
                f"`--center` and `--scale` replace `--normalize {self.normalize}`. Give only one."
            )


class MotifParameters(WindowParameters, MotifOptions):
    """A search for motifs with nothing left open."""

    word: int
    alphabet: int = 4

    def _check(self) -> None:
        if self.word is None:
            raise InputError(
                "Give `--word`: how many letters describe a window, such as 6. For typical and "
                "unusual days, which need no word, use 'veilmine shapes' (in Python, find_shapes)."
            )
        self._set(step=self.step or self.window, alphabet=self.alphabet or 4)
        if isinstance(self.window, int) and self.word > self.window:
            raise InputError(
                f"`--word {self.word}` is longer than `--window {self.window}`: each letter needs "
                "at least one reading. Shorten the word or lengthen the window."
            )
        if self.word > MAX_WORD or self.word_space > MAX_WORD_SPACE:
            raise InputError(
                f"`--word {self.word}` with `--alphabet {self.alphabet}` is past the limit of "
                f"{MAX_WORD} letters and 2^63 possible words. Lower one of them."
            )

    @property
    def word_space(self) -> int:
        """The number of possible words."""
        return int(self.alphabet**self.word)

    def spells(self, word: str) -> bool:
        """Whether a text is one of the possible words."""
        return len(word) == self.word and set(word) <= set(ascii_lowercase[: self.alphabet])

    @property
    def public_scaling(self) -> Scaling | None:
        """`center` and `scale`, if they were given."""
        if self.center is None or self.scale is None:
            return None
        return Scaling(self.center, self.scale)

    @property
    def pooling(self) -> bool:
        """Whether readings are normalised by the mean and deviation of them all."""
        return self.normalize == "global" and self.center is None

    @property
    def exact_radius(self) -> Fraction:
        """The radius as it was written: 1.1 is eleven tenths."""
        return Fraction(repr(self.radius))

    @property
    def reach(self) -> int:
        """The largest squared distance between two words that is below the radius."""
        return min(math.ceil(self.exact_radius**2) - 1, self.word * (self.alphabet - 1) ** 2)
