"""Checking what callers pass: whole numbers, real numbers, choices and lists of names."""

import math
import operator
import sys
from collections.abc import Collection, Iterable
from numbers import Real
from typing import Any

from veilmine.errors import InputError


def whole_number(option: str, value: Any, least: int = 1, most: int = 2**63 - 1) -> int:
    """`value` as an int from `least` to `most`, or an `InputError` that names the option."""
    try:
        if least <= (number := operator.index(value)) <= most:
            return number
    except TypeError:
        number = least
    limit = f" to {most:,}" if most < 10**15 or number > most else ""
    raise InputError(f"{option} must be a whole number from {least:,}{limit}, not {value!r}.")


def real_number(
    option: str, value: Any, least: float = 0, most: float | None = None, *, above: bool = False
) -> float:
    """`value` as a float from `least`, or `above` it, to `most`; without one, any finite float."""
    number: Any = value if isinstance(value, Real) else math.nan
    highest = sys.float_info.max if most is None else most
    if least <= number <= highest and not (above and number == least):
        return float(number)
    span = f"above {least:g}" if above else f"of at least {least:g}"
    if most is not None and most < math.inf:
        span = f"{span} and at most {most:g}" if above else f"from {least:g} to {most:g}"
    kind = "a finite number" if most is None else "a number"
    raise InputError(f"{option} must be {kind} {span}, not {value!r}.")


def choice(option: str, value: Any, known: Collection[str]) -> str:
    """The one of `known` that `value` is, in any letter case."""
    if (word := str(value).lower()) in known:
        return word
    *others, last = map(repr, known)
    raise InputError(f"{option} must be {', '.join(others)} or {last}, not {value!r}.")


def as_texts(values: object) -> tuple[str, ...]:
    """One name or several, as a tuple of text: a frame may label its columns with numbers."""
    if values is None:
        return ()
    if isinstance(values, str) or not isinstance(values, Iterable):
        return (str(values),)
    return tuple(str(value) for value in values)
