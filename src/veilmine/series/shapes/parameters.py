"""The parameters of a search for shapes. All are public."""

from dataclasses import asdict, dataclass
from datetime import timedelta
from typing import Annotated, Any, TypedDict

from veilmine.checks import choice, whole_number
from veilmine.errors import InputError
from veilmine.series.parameters import (
    MAX_COUNT,
    NORMALIZATIONS,
    Normalization,
    checked_bounds,
    checked_length,
)

MAX_SHAPES = 100


class ShapeKeywords(TypedDict, total=False):
    """The keywords of every search for shapes: `ShapeParameters` but the window."""

    top: Annotated[int | None, None, "How many shapes to find; by default, it is chosen."]
    step: Annotated[int | str | timedelta | None, None, "Between starts; by default, the window."]
    offset: Annotated[int, 0, "Readings to skip at the start of each series."]
    normalize: Annotated[Normalization, "window", "Whose mean and deviation scale the readings."]
    bounds: Annotated[tuple[float, float] | None, None, "The public range of the readings."]
    max_windows: Annotated[int | None, None, "Use only the first so many of each series."]


@dataclass(frozen=True, kw_only=True)
class ShapeParameters:
    """Validated on creation, in one spelling, so that equal requests compare equal.

    `window` and `step` are numbers of readings or durations such as "1d". `step` is None where
    windows lie side by side, and `top` where the search chooses the number of shapes.
    """

    window: int | str
    top: int | None = None
    step: int | str | None = None
    offset: int = 0
    normalize: str = "window"
    bounds: tuple[float, float] | None = None
    max_windows: int | None = None

    def __post_init__(self) -> None:
        window = checked_length("`--window`", self.window)
        step = None if self.step is None else checked_length("`--step`", self.step)
        settled = {
            "window": window,
            "step": None if step == window else step,
            "offset": whole_number("`--offset`", self.offset, 0, MAX_COUNT),
            "normalize": choice("`--normalize`", self.normalize, NORMALIZATIONS),
            "bounds": None if self.bounds is None else checked_bounds(self.bounds),
        }
        if self.top is not None:
            settled["top"] = whole_number("`--top`", self.top, 1, MAX_SHAPES)
        if self.max_windows is not None:
            settled["max_windows"] = whole_number("`--max-windows`", self.max_windows, 1, MAX_COUNT)
        for name, value in settled.items():
            object.__setattr__(self, name, value)
        if window == 1:
            raise InputError("A window of one reading has no shape. Lengthen `--window`.")

    @property
    def by_clock(self) -> bool:
        """Whether windows are placed by the clock, not by counting readings."""
        return isinstance(self.window, str) or isinstance(self.step, str)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        return asdict(self) | {"bounds": self.bounds and list(self.bounds)}
