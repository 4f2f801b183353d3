"""The units that private motifs and shapes protect: one window, or one series."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from veilmine.errors import InputError
from veilmine.io.times.durations import DAY, microseconds
from veilmine.series.parameters import MotifParameters
from veilmine.series.read.readings import Series
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.shapes.parameters import ShapeParameters

UNITS = ("window", "series")


@dataclass(frozen=True, eq=False)
class SeriesSource:
    """The series of one holder, and the `unit` that a private run on them protects."""

    data: Any
    options: SeriesOptions
    unit: str
    series: Sequence[Series] | None = None
    """In place of `data`: those that a worker has read for the run."""


def check_unit(unit: str, asked: MotifParameters | ShapeParameters) -> None:
    """Refuse an unknown unit, and what would let one window's readings change windows elsewhere."""
    if unit not in UNITS:
        raise InputError(f"`--privacy-unit` must be window or series, not {unit!r}.")
    mixed = asked.step is not None and type(asked.window) is not type(asked.step)
    conflicts = {
        "`--normalize series`": asked.normalize == "series",
        "`--max-windows`": asked.max_windows is not None,
        "`--offset` with a duration": asked.by_clock and asked.offset,
        "a duration for only one of `--window` and `--step`": mixed,
    }
    for option, given in conflicts.items():
        if given and unit == "window":
            raise InputError(
                f"`--privacy-unit window` cannot take {option}: one window would then change many "
                "others. Change that, or use `--privacy-unit series`."
            )


def within_days(window: int | str, step: int | str | None) -> bool:
    """Whether every day is cut alike and no window crosses midnight."""
    if not (isinstance(window, str) and isinstance(step, str)):
        return False
    return microseconds(window) <= microseconds(step) and DAY % microseconds(step) == 0


def not_covered(unit: str, *, by_clock: bool) -> tuple[str, ...]:
    """The limits that a guarantee for this unit states."""
    limits = ["The layout of the files is taken as public."]
    if unit == "window" and not by_clock:
        limits.append(
            "Windows are cut by position, so adding or losing part of one moves the later "
            "ones, as an unreadable or repeated time does. A duration for `--window` does not."
        )
    return tuple(limits)
