"""The exceptions and the warning of Veilmine. Every message names the cause and the fix.

A message marks each option that it names with backticks, as in "Lower `--min-support`" or "Try
`--method poet`". The command prints those as flags, and `str` gives them as the library's keywords.
"""

import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar, cast

T = TypeVar("T")
V = TypeVar("V")
_PACKAGE = f"{Path(__file__).parent}{os.sep}"
_OPTION = re.compile(r"`--(?P<name>[a-z]+(?:-[a-z]+)*)(?: (?P<value>[^`]+))?`")
_LITERAL = re.compile(r"""['"].*|-?\d[\d,]*(\.\d+)?(e[-+]\d+)?|(?!UTC)[A-Z]+""")
_KEYWORDS = {"with": "with_items", "unordered": "no_ordered"}
SWITCHES = {"force", "replace"}
"""The keywords whose flags take no value. Each `Spec` adds its own."""
_PASSWORD = re.compile(
    r"""((?:\w\w:/+|(?i:postgres)\w*/+)[^\s:/@]*:)(?!PASSWORD@).*(?=@)
    | ((?i:password|pwd)=)(?:'[^']*'|[^\s&;]+)""",
    re.VERBOSE,
)


def without_passwords(message: str) -> str:
    """The message with *** for the password of any address, such as one given for a file."""
    return _PASSWORD.sub(r"\1\2***", message)


def with_flags(message: str) -> str:
    """The message for a user of the command."""
    return _OPTION.sub(lambda option: option[0][1:-1], message)


def with_keywords(message: str) -> str:
    """The message for a caller of the library: `--method poet` becomes `method="poet"`."""

    def keyword(option: re.Match[str]) -> str:
        name, value = _keyword(option), option["value"]
        if name.startswith("no_"):
            return f"{name[3:]}=False"
        if value is None:
            return f"{name}={'True' if name in SWITCHES else ''}"
        if not _LITERAL.fullmatch(value):
            value = " or ".join(f'"{each}"' for each in value.split("|"))
        return f"{name}={value}"

    return _OPTION.sub(keyword, message)


def _keyword(option: re.Match[str]) -> str:
    return _KEYWORDS.get(option["name"], option["name"].replace("-", "_"))


def as_written(error: BaseException | str) -> str:
    """The message of any exception with its options still marked, to quote or to pass on."""
    return Exception.__str__(error) if isinstance(error, _Message) else str(error)


class _Message(Exception):
    """Text that names options, and holds no password."""

    def __init__(self, *parts: object) -> None:
        super().__init__(*(without_passwords(p) if isinstance(p, str) else p for p in parts))

    @property
    def options(self) -> tuple[str, ...]:
        """The keywords that the message names, in its order."""
        named = map(_keyword, _OPTION.finditer(as_written(self)))
        return tuple(dict.fromkeys(name.removeprefix("no_") for name in named))

    def __str__(self) -> str:
        return with_keywords(as_written(self))


class VeilmineError(_Message):
    """The base of every error that Veilmine raises on purpose."""


class InputError(VeilmineError, ValueError):
    """Bad usage or bad input. The command exits with 2."""


class NoRowsError(InputError):
    """The data is empty, which a caller that pools several sources may allow."""


class RefusedError(VeilmineError):
    """A policy, a budget or a peer refused or failed. The command exits with 3."""


class VeilmineWarning(_Message, UserWarning):
    """The work went on, but the user should know something about its input or result."""


@contextmanager
def set_within(variable: ContextVar[T], value: V) -> Iterator[V]:
    """Give a context variable this value for the length of the block."""
    token = variable.set(cast(T, value))
    try:
        yield value
    finally:
        variable.reset(token)


_held: ContextVar[list[str] | None] = ContextVar("held", default=None)


def held_warnings() -> AbstractContextManager[list[str]]:
    """A block whose warnings go to a list in place of the user; other threads go on."""
    return set_within(_held, [])


def warn(message: str) -> None:
    """Issue a `VeilmineWarning`, attributed to the first caller outside the package."""
    if (held := _held.get()) is not None:
        held.append(message)
        return
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(VeilmineWarning(message), stacklevel=level)


_Sentence = str | Callable[[], str]
_costs: ContextVar[dict[object, _Sentence] | None] = ContextVar("costs", default=None)


@contextmanager
def telling_costs() -> Iterator[None]:
    """If the outermost such block fails or is stopped, note on the exception what it has spent."""
    if _costs.get() is not None:
        yield
        return
    costs: dict[object, _Sentence] = {}
    try:
        with set_within(_costs, costs):
            yield
    except BaseException as error:
        for sentence in filter(None, costs.values()):
            if isinstance(sentence, str):
                error.add_note(sentence)
            elif not isinstance(error, BrokenPipeError):  # Its reader has seen enough.
                error.add_note(sentence())
        raise


def note_cost(account: object, sentence: _Sentence = "") -> None:
    """Record what has been spent from an `account`, in place of what was recorded before.

    A function is called only on failure, and returns the sentence.
    """
    if (costs := _costs.get()) is not None:
        costs[account] = sentence


def has_cost() -> bool:
    return bool(_costs.get())


def import_extra(module: str, feature: str, extra: str) -> Any:
    """An optional module, or an error that names the extra which `feature` needs."""
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"{feature} needs the '{extra}' extra. "
            f'In the Veilmine checkout, run: pip install ".[{extra}]"'
        ) from None
