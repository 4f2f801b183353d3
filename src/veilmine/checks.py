"""Checking what callers pass: whole numbers, real numbers, choices and the names of keywords."""

import inspect
import math
import operator
import sys
import textwrap
from collections.abc import Callable, Collection
from difflib import get_close_matches
from functools import wraps
from numbers import Real
from typing import Any, ParamSpec, TypeVar, get_args, get_type_hints

from veilmine.errors import InputError

P = ParamSpec("P")
R = TypeVar("R")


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


def keywords(function: Callable[P, R]) -> Callable[P, R]:
    """Spell out a public function's `**options: Unpack[SomeKeywords]`, and refuse other keywords.

    Each field of the TypedDict is `Annotated[type, default, "description"]`. The fields replace
    `**options` in the signature that `help` shows, and are added to the docstring's `Args:`, which
    must be its last section. The function still receives only the keywords that were passed.
    """
    signature = inspect.signature(function)
    *parameters, shared = signature.parameters.values()
    doc = inspect.getdoc(function) or ""
    doc += "" if "\nArgs:" in doc else "\n\nArgs:"
    for name, hint in get_type_hints(get_args(shared.annotation)[0], include_extras=True).items():
        kind, default, text = get_args(hint)
        parameters.append(
            inspect.Parameter(name, shared.KEYWORD_ONLY, default=default, annotation=kind)
        )
        doc += "\n    " + textwrap.fill(f"{name}: {text}", 88, subsequent_indent=" " * 8)
    names = [parameter.name for parameter in parameters]
    called = function.__qualname__.removesuffix(".__init__")

    @wraps(function)
    def checked(*arguments: P.args, **given: P.kwargs) -> R:
        if unknown := [name for name in given if name not in names]:
            hint = "".join(f" Did you mean {n!r}?" for n in get_close_matches(unknown[0], names, 1))
            raise TypeError(f"{called}() got an unexpected keyword argument {unknown[0]!r}.{hint}")
        return function(*arguments, **given)

    checked.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    checked.__doc__ = doc
    return checked
