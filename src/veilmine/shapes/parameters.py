"""The parameters of a search for shapes. All are public."""

from veilmine.errors import InputError
from veilmine.series.parameters import Normalization, StepOption, WindowOptions, WindowParameters
from veilmine.spec import Spec, option, whole

MAX_SHAPES = 100


class SharesOption(Spec, heading="Applying"):
    shares: bool = option(False, "", "For shapes: each series' share of each shape instead.")


class SideBySide(WindowOptions):
    """Which shapes to search for, where windows cannot slide: across sites."""

    top: int | None = option(
        None, "K", "How many shapes to find. Default: chosen.", whole(1, MAX_SHAPES)
    )
    normalize: Normalization = "window"


class ShapeOptions(SideBySide, StepOption):
    """Which shapes to search for."""


class ShapeParameters(WindowParameters, ShapeOptions):
    """A search for shapes whose window is settled. `step` is None where they lie side by side."""

    normalize: Normalization = "window"

    def _check(self) -> None:
        if self.window == 1:
            raise InputError("A window of one reading has no shape. Lengthen `--window`.")
        if self.step == self.window:
            self._set(step=None)
