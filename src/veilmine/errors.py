"""The exceptions and the warning of Veilmine. Every message names the cause and the fix.

Messages are written with the command's flags. Inside the package they stay so, and can be quoted,
logged, sent from a worker or a site, and printed by the command. Any other reader gets keywords.
"""

import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from pathlib import Path
from typing import Any

_PACKAGE = f"{Path(__file__).parent}{os.sep}"
_SWITCHES = ("baskets", "prune", "ranges", "replace", "skip-empty-rows", "tradeoff")
_KEYWORDS = {"no-header": "header=False", "no-time": "time=False", "unordered": "ordered=False"}
_KEYWORDS |= {flag: f"{flag.replace('-', '_')}=True" for flag in _SWITCHES}
_FLAG = re.compile(
    r"""(?<!\w)(?P<quote>['"`])(?:\\.|.)*?(?P=quote) | “.*?”  # Quoted text is left alone,
    | (?<!\S)veilmine\ [a-z](?:[^.,;]|\.\w)*  # as is a command line,
    | (?<![^\s(])--(?P<flag>[a-z]+(?:-[a-z]+)*)(?![\w/\\=-])
      (?![^.,;:'"`]*\.[a-z]{2})  # and a part of a file's name.
      (?:\ (?: (?P<code>'[^']*' | (?:-?\d[\d,]*(?:\.\d+)?(?:e[-+]\d+)?|(?!UTC)[A-Z]+)(?<!,)\b)
        | (?P<text>(?:\d\w+|ison|poet|apriori|moment|closed|maximal|global|series|window|learned
          |dmy|mdy|ymd|space|local|UTC|cp1252|utf-16)\b(?:\|\w+)*)))?""",
    re.VERBOSE,
)
_PASSWORD = re.compile(
    r"""((?:\w\w:/+|(?i:postgres)\w*/+)[^\s:/@]*:)(?!PASSWORD@).*(?=@)
    | ((?i:password|pwd)=)(?:'[^']*'|[^\s&;]+)""",
    re.VERBOSE,
)


def without_passwords(message: str) -> str:
    """The message with *** for the password of any address, such as one given for a file."""
    return _PASSWORD.sub(r"\1\2***", message)


def with_keywords(message: str) -> str:
    """The message for a caller of the library: `--method poet` becomes `method="poet"`."""

    def keyword(found: re.Match[str]) -> str:
        if not (flag := found["flag"]):
            return found[0]
        if flag in _KEYWORDS:
            return found[0].replace(f"--{flag}", _KEYWORDS[flag], 1)
        texts = " or ".join(f'"{text}"' for text in (found["text"] or "").split("|") if text)
        name = "with_items" if flag == "with" else flag.replace("-", "_")
        return f"{name}={found['code'] or texts}"

    return _FLAG.sub(keyword, message)


class _Message(Exception):
    """Text that has flags when the package reads it, and keywords when anyone else does."""

    def __init__(self, *parts: object) -> None:
        super().__init__(*(without_passwords(p) if isinstance(p, str) else p for p in parts))

    def __str__(self) -> str:
        written, reader = super().__str__(), sys._getframe().f_back
        file = reader.f_code.co_filename if reader else ""
        # From this file, it is `warnings` that asks, to match the user's filters.
        return written if file.startswith(_PACKAGE) and file != __file__ else with_keywords(written)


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
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(VeilmineWarning(message), stacklevel=level)


def import_extra(module: str, feature: str, extra: str) -> Any:
    """An optional module, or an error that names the extra which `feature` needs."""
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"{feature} needs the '{extra}' extra. "
            f'In the Veilmine checkout, run: pip install ".[{extra}]"'
        ) from None
