"""`load`: open a saved model, release or result."""

import os
from typing import Any

from veilmine._runtime.documents import Fields
from veilmine.io.locations.formats import format_of
from veilmine.io.output.result import Result
from veilmine.io.output.saved import read_result
from veilmine.kinds import kind_named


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
    result: type[Result] = kind_named(fields["kind"]).load("result")
    return result._restore(fields)
