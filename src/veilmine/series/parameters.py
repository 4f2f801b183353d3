"""The options that place windows, for motifs and shapes alike. All are public."""

from dataclasses import asdict
from datetime import timedelta
from typing import Any, Literal, NamedTuple

from veilmine.checks import real_number, whole_number
from veilmine.errors import InputError
from veilmine.io.times.durations import parse_duration, spell_duration
from veilmine.spec import Spec, option, whole

Normalization = Literal["global", "series", "window"]
AUTO = "auto"
MAX_COUNT = 2**53  # What JSON carries exactly.
MAX_READING = 1e150


def checked_duration(flag: str, value: object, other: str = "") -> str:
    """A duration in its one spelling. An error also offers the `other` things that would do."""
    if isinstance(value, timedelta) and value >= timedelta(microseconds=1):
        return spell_duration(value // timedelta(microseconds=1))
    if not isinstance(value, str) or (length := parse_duration(value)) is None:
        raise InputError(
            f"{flag} must be {other}a duration in s, min, h, d or w, such as 1d, not {value!r}."
        )
    return spell_duration(length)


def checked_length(flag: str, value: Any, least: int = 1) -> int | str:
    """A number of readings, or a duration."""
    if isinstance(value, str) and value.strip().isdecimal() and len(value) < 20:
        value = int(value)
    if isinstance(value, str | timedelta) or (isinstance(value, int) and value < least):
        return checked_duration(flag, value, "a number of readings, such as 96, or ")
    return whole_number(flag, value, least, MAX_COUNT)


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


class StepOption(WindowOptions):
    step: int | str | timedelta | None = option(
        None, "N|DURATION", "Between the starts of windows. Default: the window.", checked_length
    )


class WindowParameters(StepOption):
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
