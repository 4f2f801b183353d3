"""`load`: open a saved model, release or result."""

import os
from importlib import import_module
from typing import Any

from veilmine._runtime.documents import Fields
from veilmine.io.locations.formats import format_of
from veilmine.io.output.result import Result
from veilmine.io.output.saved import read_result

_RESULTS = {
    "itemsets": "veilmine.itemsets.results.patterns:Itemsets",
    "rules": "veilmine.itemsets.results.patterns:Rules",
    "motifs": "veilmine.series.motifs.results:Motifs",
    "shapes": "veilmine.series.shapes.results:Shapes",
}


def load(path: str | os.PathLike[str]) -> Any:
    """Open the model or release that is saved at `path`, or the result that is saved as JSON."""
    from veilmine.density import model

    if format_of(path) == "json" and not model.is_model_file(path):
        return load_result(path)
    return model.load(path)


def load_result(path: str | os.PathLike[str]) -> Result:
    """The result, of any kind, that is saved at `path`."""
    return read_result(path, _restore)


def _restore(fields: Fields) -> Result:
    if fields["kind"] not in _RESULTS:
        raise ValueError("it is of no known kind")
    module, _, name = _RESULTS[fields["kind"]].partition(":")
    kind: type[Result] = getattr(import_module(module), name)
    return kind._restore(fields)
