"""A private search for shapes: what it accepts, how it reads, and the result that it states."""

from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from veilmine._runtime import progress
from veilmine.data.sums import Bounded, View
from veilmine.errors import InputError
from veilmine.guarantee.privacy import Privacy
from veilmine.privacy.dp.noisy_sums import Sums
from veilmine.series.grid import grid_tracks
from veilmine.series.notation import figure
from veilmine.series.tracks import grouped
from veilmine.series.units import FEW_SERIES, UNSEEN, SeriesSource, check_unit, not_covered
from veilmine.shapes.parameters import ShapeParameters
from veilmine.shapes.private.learner import NoisyShapes, learn_shapes
from veilmine.shapes.private.windows import MAX_READINGS, UnitWindows, unit_windows
from veilmine.shapes.results import Shape, Shapes

_FAINT = 2  # A count below so many deviations may be noise alone.


@dataclass(frozen=True)
class PrivateShapes(View[SeriesSource, UnitWindows]):
    """A search in which no `unit` affects the windows of another. Others are refused."""

    parameters: ShapeParameters
    unit: str = "window"
    variables: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        asked = self.parameters
        if asked.step is not None:
            raise InputError(
                "Private shapes are of windows that lie side by side. Leave out `--step`, or use "
                "motifs, which takes it with `--epsilon`."
            )
        if asked.by_clock and asked.offset:
            raise InputError("With `--epsilon`, the clock places a duration. Leave out `--offset`.")
        check_unit(self.unit, asked)
        if isinstance(asked.window, int) and asked.window > MAX_READINGS:
            raise InputError(f"With `--epsilon`, `--window` is at most {MAX_READINGS:,} readings.")
        if asked.normalize == "global" and asked.bounds is None:
            raise InputError(
                "The mean and deviation of all readings would leak. With `--epsilon`, use "
                "`--normalize window`, or give public `--bounds`."
            )

    def fits(self, units: SeriesSource) -> bool:
        return units.unit == self.unit

    def apply(self, units: SeriesSource) -> Bounded[UnitWindows]:
        variables = len(self.variables) or 1
        tracks = [
            track
            for own in grouped(units.read(self.parameters), attrgetter("owner")).values()
            if len(own) == variables and len({*map(len, own)}) == 1
            for track in grid_tracks(own, self.parameters)
            if track.placement.window <= MAX_READINGS
        ]
        return Bounded(unit_windows(tracks, variables, self.unit))

    def release(self, sums: Sums[UnitWindows]) -> Shapes:
        """Spend what is left of the budget, and state the guarantee."""
        assert sums.spending is not None
        variables = len(self.variables) or 1
        with progress.task("Learning shapes"):
            found = learn_shapes(sums, self.parameters, variables, sums.spending.left)
        return self.result(found, sums.spending.privacy())

    def result(self, found: NoisyShapes, stated: Privacy) -> Shapes:
        """What was learned, as a result that states its guarantee."""
        asked, least = self.parameters, _FAINT * found.count_error
        kept = tuple(each for each in found.shapes if asked.top or each.count >= least)
        faint = [number for number, each in enumerate(kept, 1) if each.count < least]
        units = round(found.units) or None
        privacy = replace(
            stated,
            remarks=tuple(self._how_to_read(kept)),
            not_covered=not_covered(self.unit, by_clock=asked.by_clock),
            count_error=found.count_error if kept else None,
        )
        return Shapes(
            patterns=kept,
            windows=units if self.unit == "window" else None,
            series=units if self.unit == "series" else None,
            parameters=asked,
            variables=self.variables,
            why_fewer=self._why_fewer(len(kept), len(found.shapes) - len(kept), faint),
            privacy=privacy,
            extra={"faint": faint},
        )

    def _how_to_read(self, patterns: tuple[Shape, ...]) -> list[str]:
        if not patterns:
            return []
        shares = (
            "Shares are of all complete windows."
            if self.unit == "window"
            else "Each series counts once, split evenly among its complete windows: a share is "
            "of the average series' windows, and a count is in series."
        )
        errors = [each.form_error or 0.0 for each in patterns]
        noise = (
            "Intervals are 95% ones for the noise, which also moves a normalised reading of a "
            f"curve by about {np.median(errors):.2g}"
        )
        if self.parameters.bounds is None:
            return [shares, f"{noise}. For curves in the data's units, give public --bounds."]
        errors = [each.shape_error or 0.0 for each in patterns]
        return [
            shares,
            f"{noise}, or {figure(float(f'{np.median(errors):.2g}'))} in the data's units.",
        ]

    def _why_fewer(self, kept: int, dropped: int, faint: list[int]) -> str | None:
        if not kept:
            return (
                f"No shape rose above the noise: at epsilon 1 that takes about 100 "
                f"{'windows' if self.unit == 'window' else 'series'}."
                f"{FEW_SERIES * (self.unit == 'series')} {UNSEEN}"
            )
        if faint:
            which = f"shape{'s' * (len(faint) > 1)} {', '.join(map(str, faint))}"
            return f"Noise alone could have given the share of {which}. Try a lower --top."
        if dropped:
            return f"Left out: {dropped} more, whose share did not rise above the noise."
        return None
