"""What all pictures share: their colours, the axis of a window, and their files."""

import io
import os
import warnings
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from veilmine._runtime.atomic import atomic_write
from veilmine.io.locations.formats import picture_format
from veilmine.io.locations.outputs import check_output
from veilmine.io.times.durations import DAY, HOUR, MINUTE, SECOND, microseconds
from veilmine.series.parameters import WindowParameters
from veilmine.series.shapes.calendar import WEEKDAYS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which most colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")


class WindowAxis(NamedTuple):
    """The horizontal axis of a window, from 0 to `span`; by the calendar, its named `ticks`."""

    span: float
    label: str
    ticks: dict[float, str] | None = None

    @classmethod
    def of(cls, asked: WindowParameters) -> "WindowAxis":
        if isinstance(asked.window, int):
            return cls(asked.window, "readings into the window")
        length, side_by_side = microseconds(asked.window), asked.step in (None, asked.window)
        if side_by_side and length == DAY:
            return cls(24, "time of day", {hour: f"{hour:02}:00" for hour in range(0, 24, 6)})
        if side_by_side and length == 7 * DAY:
            days = {at + 0.5: name[:3] for at, name in enumerate(WEEKDAYS)}
            return cls(7, "day of the week", days)
        units = ((DAY, "days"), (HOUR, "hours"), (MINUTE, "minutes"), (SECOND, "seconds"))
        size, name = next((unit for unit in units if length > 2 * unit[0]), units[-1])
        return cls(length / size, f"{name} into the window")

    def points(self, curve: Any, most: int = 1000) -> tuple[Any, Any]:
        """At `most` so many of a curve's readings, and their places."""
        stride = -(-len(curve) // most)
        return ((np.arange(len(curve)) + 0.5) * self.span / len(curve))[::stride], curve[::stride]


def short_label(name: str) -> str:
    name = "".join(letter if letter.isprintable() else "?" for letter in name)
    return name if len(name) <= 24 else f"{name[:23]}…"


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
