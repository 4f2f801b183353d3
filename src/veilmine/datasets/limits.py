"""The limits that every generator shares."""

from numbers import Integral, Real
from typing import Any

from veilmine.errors import InputError

MAX_ROWS = 50_000_000


def check_range(option: str, value: Any, least: int, most: int, *, whole: bool = True) -> None:
    if not isinstance(value, Integral if whole else Real) or not least <= float(value) <= most:
        kind = "a whole number" if whole else "a number"
        raise InputError(f"{option} must be {kind} from {least} to {most:,}, not {value!r}.")


def check_run(rows: int, seed: int) -> None:
    check_range("--rows", rows, 1, MAX_ROWS)
    check_range("--seed", seed, 0, 2**63 - 1)
