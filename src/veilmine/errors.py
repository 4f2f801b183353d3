"""What Veilmine raises and warns of. Every message names the cause and the fix."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path


class VeilmineError(Exception):
    """The base of every error that Veilmine raises on purpose."""


class InputError(VeilmineError, ValueError):
    """Bad usage or bad input. The command exits with 2."""


class NoRowsError(InputError):
    """The data is empty, which a caller that pools several sources may allow."""


class RefusedError(VeilmineError):
    """A policy, a budget or a peer refused or failed. The command exits with 3."""


class VeilmineWarning(UserWarning):
    """The work went on, but the user should know something about its input or result."""


_held: ContextVar[list[str] | None] = ContextVar("held", default=None)


@contextmanager
def held_warnings() -> Iterator[list[str]]:
    """Yield a list that takes the block's warnings in place of the user; other threads go on."""
    messages: list[str] = []
    token = _held.set(messages)
    try:
        yield messages
    finally:
        _held.reset(token)


def warn(message: str) -> None:
    """Issue a `VeilmineWarning`, attributed to the first caller outside the package."""
    if (held := _held.get()) is not None:
        held.append(message)
        return
    package = str(Path(__file__).parent)
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, VeilmineWarning, stacklevel=level)


def missing_extra(feature: str, extra: str) -> InputError:
    """The error for a feature whose optional packages are not installed."""
    return InputError(
        f"{feature} needs the '{extra}' extra. "
        f'In the Veilmine checkout, run: pip install ".[{extra}]"'
    )
