"""The choices that shape learning. Importing this module loads no heavy package."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from veilmine.errors import InputError
from veilmine.io.options import ReadKeywords, ReadOptions

MAX_CHAINS = 64


class LearnKeywords(ReadKeywords, total=False):
    """The reading options, and the fields of `Settings` that are not among them."""

    chains: int
    split: str
    weights: str
    buffer_rows: int | None
    half_life: float | None
    min_support: float | None
    seed: int


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What a working model remembers of how it was asked to learn."""

    chains: int = 4
    split: str = "gtest"
    weights: str = "equal"
    buffer_rows: int | None = None
    """None holds rows until the distinct ones fill a fixed amount of memory."""
    half_life: float | None = None
    min_support: float | None = None
    """For baskets: the lowest support that the model must be able to answer for."""
    seed: int = 0
    bins: int = ReadOptions.bins
    categorical: Sequence[str] = ()
    missing: Sequence[str] = ()

    def __post_init__(self) -> None:
        reading = ReadOptions(bins=self.bins, categorical=self.categorical, missing=self.missing)
        checked = {
            "bins": int(reading.bins),
            "categorical": reading.categorical,
            "missing": reading.missing,
            "chains": whole_number("--chains", self.chains, 1, MAX_CHAINS),
            "seed": whole_number("--seed", self.seed, 0, 2**63 - 1),
        }
        if self.buffer_rows is not None:
            checked["buffer_rows"] = whole_number("--buffer-rows", self.buffer_rows, 1, 10**9)
        if self.half_life is not None:
            if not isinstance(self.half_life, Real) or not 1 <= float(self.half_life) < math.inf:
                raise InputError(f"--half-life must be 1 row or more, not {self.half_life!r}.")
            checked["half_life"] = float(self.half_life)
        if self.min_support is not None:
            if not isinstance(self.min_support, Real) or not 0 < float(self.min_support) <= 1:
                raise InputError(
                    f"--min-support must be above 0 and at most 1, not {self.min_support!r}."
                )
            checked["min_support"] = float(self.min_support)
        if self.split not in ("gtest", "hoeffding"):
            raise InputError(f"--split must be gtest or hoeffding, not {self.split!r}.")
        if self.weights not in ("equal", "learned"):
            raise InputError(f"--weights must be equal or learned, not {self.weights!r}.")
        for name, value in checked.items():
            object.__setattr__(self, name, value)


def whole_number(option: str, value: Any, least: int, most: int) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise InputError(
            f"{option} must be a whole number from {least} to {most:,}, not {value!r}."
        )
    return int(value)
