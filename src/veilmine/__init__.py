"""Frequent patterns in data that is too sensitive to pass around.

The names in `__all__` are the stable interface. They are listed once, in `__init__.pyi`, and load
on first use, which keeps importing the package, and so the command's start, quick.
"""

import re
from importlib import import_module
from pathlib import Path
from typing import Any

_EXPORTS = Path(__file__).with_suffix(".pyi").read_text(encoding="utf-8")
_HOMES = {name: home for home, name in re.findall(r"(?m)^from (\S+) import (\w+) as", _EXPORTS)}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("veilmine")
    if name not in _HOMES:
        raise AttributeError(f"module 'veilmine' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return list(__all__)
