"""Frequent patterns in data that is too sensitive to pass around.

The names in `__all__` are the stable interface. They load on first use, which keeps importing the
package, and so the command's start, quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from veilmine.errors import InputError, RefusedError, VeilmineError, VeilmineWarning

if TYPE_CHECKING:
    from veilmine.density.model import Model, load, merge
    from veilmine.itemsets.mining import association_rules, frequent_itemsets
    from veilmine.learning import learn
    from veilmine.series.motifs import find_motifs

__all__ = [
    "InputError",
    "Model",
    "RefusedError",
    "VeilmineError",
    "VeilmineWarning",
    "association_rules",
    "find_motifs",
    "frequent_itemsets",
    "learn",
    "load",
    "merge",
]

_HOMES = {
    "Model": "density.model",
    "association_rules": "itemsets.mining",
    "find_motifs": "series.motifs",
    "frequent_itemsets": "itemsets.mining",
    "learn": "learning",
    "load": "density.model",
    "merge": "density.model",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("veilmine")
    if name not in _HOMES:
        raise AttributeError(f"module 'veilmine' has no attribute {name!r}")
    return getattr(import_module(f"veilmine.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
