"""`Kind`, a kind of pattern, and the registry from which everything else finds each kind."""

from collections.abc import Iterator
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Literal

from veilmine.io.output.options import Output
from veilmine.spec import Spec

KINDS = {
    "rules": "veilmine.itemsets.kind:RULES",
    "itemsets": "veilmine.itemsets.kind:ITEMSETS",
    "sequences": "veilmine.sequences.kind:KIND",
    "shapes": "veilmine.shapes.kind:KIND",
    "motifs": "veilmine.motifs.kind:KIND",
}
"""Where each `Kind` is, by its name: that of its command, and the tag of its saved results."""


@dataclass(frozen=True, kw_only=True)
class Kind:
    """All that the rest of Veilmine knows of a kind of pattern. Its module imports nothing heavy.

    The heavy parts are named as `module:attribute`, and `load` imports them.

    Attributes:
        summary: With `example` and the `common` options, the top of its command's help.
        spec: The options of its function and its command.
        output: The command's options for printing and writing the result.
        data: What it reads. A table may also be baskets, or a model.
        find: The public function, from data and the keywords of `spec` to a result.
        result: Its subclass of `Result`, which is saved, loaded and applied.
        page: From a result and the data's name to the bytes of a report.
        plot: From a result and a `path` to a picture, if its `output` has `--plot`.
        pooled: From `Sums` and a spec to a result, if sites can find it together.
        search: With `pooled`, the options of a run across sites, beside its budget and its group.
        confirm: From a result, data and a `ConfirmSpec` to the same patterns, counted afresh.
    """

    name: str
    summary: str
    example: str
    common: str
    spec: type[Spec]
    output: type[Output]
    data: Literal["table", "series", "events"]
    find: str
    result: str
    page: str
    plot: str | None = None
    pooled: str | None = None
    search: type[Spec] | None = None
    confirm: str | None = None

    def load(self, part: Literal["find", "result", "page", "plot", "pooled", "confirm"]) -> Any:
        return resolve_name(getattr(self, part))


def kind_named(name: str) -> Kind:
    """The kind of this name, or a `ValueError`."""
    if name not in KINDS:
        raise ValueError("it is of no known kind")
    kind: Kind = resolve_name(KINDS[name])
    return kind


def all_kinds() -> Iterator[Kind]:
    return map(kind_named, KINDS)
