"""Writing a picture to a file."""

import io
import os
import warnings
from typing import TYPE_CHECKING, Any

from veilmine._runtime.atomic import atomic_write
from veilmine.io.locations.formats import picture_format
from veilmine.io.locations.outputs import check_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def save_picture(figure: "Figure", path: str | os.PathLike[str] | None) -> None:
    """Write the figure in the format of the extension, if there is a `path`."""
    if path is not None:
        picture = picture_bytes(figure, picture_format(path))
        check_output(path)
        with atomic_write(path) as file:
            file.write(picture)


def picture_bytes(figure: "Figure", format: str) -> bytes:
    """The figure as a file's content, the same on every run."""
    from matplotlib import rc_context

    undated: dict[str, Any] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
    picture = io.BytesIO()
    with rc_context({"svg.hashsalt": "veilmine"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(picture, format=format, dpi=110, metadata=undated.get(format))
    return picture.getvalue()
