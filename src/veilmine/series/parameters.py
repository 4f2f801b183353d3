"""The parameters of a motif search. All are public: sites negotiate it as JSON."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import timedelta
from fractions import Fraction
from typing import Annotated, Any, Literal, NamedTuple, Protocol, Self, TypedDict, get_args

from veilmine.checks import choice, real_number, whole_number
from veilmine.errors import InputError
from veilmine.io.times.durations import parse_duration, spell_duration
from veilmine.series.words.kernels import KERNELS

Normalization = Literal["global", "series", "window"]
KernelName = Literal["triangle", "epanechnikov", "uniform"]
NORMALIZATIONS = get_args(Normalization)
MAX_ALPHABET = 26
MAX_WORD = 63
MAX_WORD_SPACE = 2**63
MAX_COUNT = 2**53  # What JSON carries exactly.
MAX_READING = 1e150
DEFAULT_MAX_WINDOWS = 14  # Of a series that is the unit of privacy: as days, two whole weeks.


class MotifKeywords(TypedDict, total=False):
    """The keywords of every motif search: `MotifParameters` but the window, word and alphabet."""

    radius: Annotated[float, 1.0, "Words nearer than this add to each other's density."]
    kernel: Annotated[KernelName, "triangle", "How that falls with distance."]
    top: Annotated[int, 5, "The most patterns to return."]
    min_count: Annotated[int, 2, "The fewest windows that make a pattern."]
    step: Annotated[int | str | timedelta | None, None, "Between starts; by default, the window."]
    offset: Annotated[int, 0, "Readings to skip at the start of each series."]
    normalize: Annotated[Normalization, "global", "Whose mean and deviation scale the readings."]
    center: Annotated[float | None, None, "With `scale`, a public stand-in for the global mean."]
    scale: Annotated[float | None, None, "With `center`, the same for the global deviation."]
    bounds: Annotated[tuple[float, float] | None, None, "The public range, for the privacy level."]
    max_windows: Annotated[int | None, None, "Count only the first so many of each series."]


class WindowParameters(Protocol):
    """What places windows, in a search for motifs or for shapes."""

    @property
    def window(self) -> int | str: ...
    @property
    def step(self) -> int | str | None: ...
    @property
    def offset(self) -> int: ...
    @property
    def bounds(self) -> tuple[float, float] | None: ...
    @property
    def by_clock(self) -> bool: ...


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
            "window": checked_length("`--window`", self.window),
            "step": checked_length("`--step`", self.window if self.step is None else self.step),
            "word": whole_number("`--word`", self.word, 1, MAX_COUNT),
            "alphabet": whole_number("`--alphabet`", self.alphabet, 1, MAX_ALPHABET),
            "radius": real_number("`--radius`", self.radius, 1 / MAX_READING, MAX_READING),
            "top": whole_number("`--top`", self.top, 1, MAX_COUNT),
            "min_count": whole_number("`--min-count`", self.min_count, 1, MAX_COUNT),
            "offset": whole_number("`--offset`", self.offset, 0, MAX_COUNT),
            "bounds": None if self.bounds is None else checked_bounds(self.bounds),
            "normalize": choice("`--normalize`", self.normalize, NORMALIZATIONS),
            "kernel": choice("`--kernel`", self.kernel, KERNELS),
        }
        if self.max_windows is not None:
            settled["max_windows"] = whole_number("`--max-windows`", self.max_windows, 1, MAX_COUNT)
        if (self.center is None) != (self.scale is None):
            raise InputError("`--center` and `--scale` go together. Give both or neither.")
        if self.center is not None:
            if settled["normalize"] != "global":
                raise InputError(
                    f"`--center` and `--scale` replace `--normalize {self.normalize}`. Give only "
                    "one."
                )
            settled["center"] = real_number("`--center`", self.center, -MAX_READING, MAX_READING)
            settled["scale"] = real_number("`--scale`", self.scale, 1 / MAX_READING, MAX_READING)
        for name, value in settled.items():
            object.__setattr__(self, name, value)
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


def checked_bounds(value: Any) -> tuple[float, float]:
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise InputError(f"`--bounds` must be two numbers, LO,HI, not {value!r}.")
    low, high = (real_number("`--bounds`", bound, -MAX_READING, MAX_READING) for bound in value)
    if low >= high:
        raise InputError(f"`--bounds` must be LO,HI with LO below HI, not {low:g},{high:g}.")
    return low, high
