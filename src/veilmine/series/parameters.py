"""The parameters of a motif search. All are public: sites negotiate it as JSON."""

import math
from dataclasses import asdict
from datetime import timedelta
from fractions import Fraction
from typing import Any, Literal, NamedTuple

from veilmine.checks import real_number, whole_number
from veilmine.errors import InputError
from veilmine.io.times.durations import parse_duration, spell_duration
from veilmine.spec import Spec, option, real, whole

Normalization = Literal["global", "series", "window"]
KernelName = Literal["triangle", "epanechnikov", "uniform"]
AUTO = "auto"
MAX_ALPHABET = 26
MAX_WORD = 63
MAX_WORD_SPACE = 2**63
MAX_COUNT = 2**53  # What JSON carries exactly.
MAX_READING = 1e150
DEFAULT_MAX_WINDOWS = 14  # Of a series that is the unit of privacy: as days, two whole weeks.


def checked_length(flag: str, value: Any) -> int | str:
    if isinstance(value, timedelta) and value >= timedelta(microseconds=1):
        value = spell_duration(value // timedelta(microseconds=1))
    if not isinstance(value, str):
        return whole_number(flag, value, 1, MAX_COUNT)
    if value.strip().isdecimal() and len(value) < 20:
        return whole_number(flag, int(value), 1, MAX_COUNT)
    if (duration := parse_duration(value)) is None:
        raise InputError(
            f"{flag} must be a number of readings, such as 96, or a duration in s, min, h, d or "
            f"w, such as 1d, not {value!r}."
        )
    return spell_duration(duration)


def checked_bounds(flag: str, value: Any) -> tuple[float, float]:
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise InputError(f"{flag} must be two numbers, LO,HI, not {value!r}.")
    low, high = (real_number(flag, bound, -MAX_READING, MAX_READING) for bound in value)
    if low >= high:
        raise InputError(f"{flag} must be LO,HI with LO below HI, not {low:g},{high:g}.")
    return low, high


def _parse_bounds(flag: str, text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        raise InputError(f"{flag} must be LO,HI, such as 0,500, not {text!r}.") from None
    return low, high


class WindowOptions(Spec, heading="Search"):
    """Where the windows lie, in a search for motifs or for shapes."""

    window: int | str | timedelta | None = option(
        None,
        "N|DURATION",
        "The length of a shape: readings, 1d, 1w, ..., or auto for the period that is found.",
        lambda flag, value: value if value == AUTO else checked_length(flag, value),
    )
    step: int | str | timedelta | None = option(
        None, "N|DURATION", "Between the starts of windows. Default: the window.", checked_length
    )
    offset: int = option(
        0, "N", "Readings to skip at the start of each series.", whole(0, MAX_COUNT)
    )
    normalize: Normalization = option(
        "global", "global|series|window", "Whose mean and deviation scale the readings."
    )
    bounds: tuple[float, float] | None = option(
        None, "LO,HI", "The public range of the readings.", checked_bounds, parse=_parse_bounds
    )
    max_windows: int | None = option(
        None, "N", "Use only the first N windows of each series.", whole(1, MAX_COUNT)
    )


class WindowParameters(WindowOptions):
    """Windows that are settled, in one spelling, so that equal requests compare equal."""

    window: int | str
    step: int | str | None = None

    def _check(self) -> None:
        if self.window in (None, AUTO):
            raise InputError("Give `--window`: a number of readings, or a duration such as 1d.")

    @property
    def by_clock(self) -> bool:
        """Whether windows are placed by the clock, not by counting readings."""
        return isinstance(self.window, str) or isinstance(self.step, str)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        return asdict(self) | {"bounds": self.bounds and list(self.bounds)}


class Scaling(NamedTuple):
    """A reading x is normalised to `(x - center) / scale`."""

    center: float
    scale: float

    @classmethod
    def of_bounds(cls, low: float, high: float) -> "Scaling":
        """The one that makes the bounds -1 and 1."""
        return cls((low + high) / 2, (high - low) / 2)


class MotifOptions(WindowOptions):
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

    @property
    def public_scaling(self) -> Scaling | None:
        """`center` and `scale`, if they were given."""
        if self.center is None or self.scale is None:
            return None
        return Scaling(self.center, self.scale)

    @property
    def exact_radius(self) -> Fraction:
        """The radius as it was written: 1.1 is eleven tenths."""
        return Fraction(repr(self.radius))

    @property
    def reach(self) -> int:
        """The largest squared distance between two words that is below the radius."""
        return min(math.ceil(self.exact_radius**2) - 1, self.word * (self.alphabet - 1) ** 2)
