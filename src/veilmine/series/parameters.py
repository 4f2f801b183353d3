"""What a motif search is asked to do. Everything here is public: sites negotiate it as JSON."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import timedelta
from fractions import Fraction
from typing import Any, NamedTuple, Self

from veilmine.errors import InputError
from veilmine.series.durations import parse_duration, spell_duration
from veilmine.series.words.kernels import KERNELS

NORMALIZATIONS = ("global", "series", "window")
MAX_ALPHABET = 26
MAX_WORD = 63
MAX_WORD_SPACE = 2**63
MAX_READING = 1e150
DEFAULT_MAX_WINDOWS = 14  # Of a series that is the unit of privacy: as days, two whole weeks.


class Scaling(NamedTuple):
    """A reading x is normalised to `(x - center) / scale`."""

    center: float
    scale: float


@dataclass(frozen=True, kw_only=True)
class MotifParameters:
    """Validated on creation, in one spelling, so that equal requests compare equal.

    `window` and `step` are numbers of readings or durations such as "1d". `max_windows` keeps
    only the first so many counted windows of each series.
    """

    window: int | str
    word: int
    alphabet: int = 4
    radius: float = 1.0
    kernel: str = "triangle"
    top: int = 5
    min_count: int = 2
    step: int | str | None = None
    offset: int = 0
    normalize: str = "global"
    center: float | None = None
    scale: float | None = None
    bounds: tuple[float, float] | None = None
    max_windows: int | None = None

    def __post_init__(self) -> None:
        settled = {
            "window": _length("--window", self.window),
            "step": _length("--step", self.window if self.step is None else self.step),
            "word": _whole("--word", self.word, 1),
            "alphabet": _whole("--alphabet", self.alphabet, 1, MAX_ALPHABET),
            "radius": _real("--radius", self.radius, positive=True),
            "top": _whole("--top", self.top, 1),
            "min_count": _whole("--min-count", self.min_count, 1),
            "offset": _whole("--offset", self.offset, 0),
            "bounds": None if self.bounds is None else _bounds(self.bounds),
        }
        if self.max_windows is not None:
            settled["max_windows"] = _whole("--max-windows", self.max_windows, 1)
        if self.normalize not in NORMALIZATIONS:
            raise InputError(
                f"--normalize must be global, series or window, not {self.normalize!r}."
            )
        if self.kernel not in tuple(KERNELS):
            raise InputError(f"--kernel must be one of {', '.join(KERNELS)}, not {self.kernel!r}.")
        if (self.center is None) != (self.scale is None):
            raise InputError("--center and --scale go together. Give both or neither.")
        if self.center is not None:
            if self.normalize != "global":
                raise InputError(
                    f"--center and --scale replace --normalize {self.normalize}. Give only one."
                )
            settled["center"] = _real("--center", self.center)
            settled["scale"] = _real("--scale", self.scale, positive=True)
        for name, value in settled.items():
            object.__setattr__(self, name, value)
        if isinstance(self.window, int) and self.word > self.window:
            raise InputError(
                f"--word {self.word} is longer than --window {self.window}: each letter needs at "
                "least one reading. Shorten the word or lengthen the window."
            )
        if self.word > MAX_WORD or self.word_space > MAX_WORD_SPACE:
            raise InputError(
                f"--word {self.word} with --alphabet {self.alphabet} is past the limit of "
                f"{MAX_WORD} letters and 2^63 possible words. Lower one of them."
            )

    @property
    def word_space(self) -> int:
        """The number of possible words."""
        return int(self.alphabet**self.word)

    @property
    def by_clock(self) -> bool:
        """Whether windows are placed by the clock, not by counting readings."""
        return isinstance(self.window, str) or isinstance(self.step, str)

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

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        return asdict(self) | {"bounds": self.bounds and list(self.bounds)}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`; anything else raises `InputError`."""
        try:
            return cls(**fields)
        except TypeError as error:
            raise InputError(f"These are not motif parameters: {error}.") from error


def _whole(flag: str, value: Any, least: int, most: int = 2**53) -> int:
    whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if whole and least <= value <= most:
        return int(value)
    limit = "2^53" if most == 2**53 else most
    raise InputError(f"{flag} must be a whole number from {least} to {limit}, not {value!r}.")


def _real(flag: str, value: Any, *, positive: bool = False) -> float:
    number: Any = value if isinstance(value, numbers.Real) else math.nan
    least = 1 / MAX_READING if positive else -MAX_READING
    if isinstance(value, bool) or not least <= number <= MAX_READING:
        kind = "a finite number above 0" if positive else "a finite number"
        raise InputError(f"{flag} must be {kind}, not {value!r}.")
    return float(number)


def _length(flag: str, value: Any) -> int | str:
    if isinstance(value, timedelta) and value >= timedelta(microseconds=1):
        value = spell_duration(value // timedelta(microseconds=1))
    if not isinstance(value, str):
        return _whole(flag, value, 1)
    if value.strip().isdecimal() and len(value) < 20:
        return _whole(flag, int(value), 1)
    if (duration := parse_duration(value)) is None:
        raise InputError(
            f"{flag} must be a number of readings, such as 96, or a duration in s, min, h, d or "
            f"w, such as 1d, not {value!r}."
        )
    return spell_duration(duration)


def _bounds(value: Any) -> tuple[float, float]:
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise InputError(f"--bounds must be two numbers, LO,HI, not {value!r}.")
    low, high = (_real("--bounds", bound) for bound in value)
    if low >= high:
        raise InputError(f"--bounds must be LO,HI with LO below HI, not {low:g},{high:g}.")
    return low, high
