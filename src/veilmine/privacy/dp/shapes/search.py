"""A private search for shapes: what it accepts, how it reads, and the result that it states."""

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from veilmine._runtime import progress
from veilmine._runtime.arrays import Floats
from veilmine.data.sums import Bounded, View
from veilmine.errors import InputError
from veilmine.guarantee.privacy import Privacy
from veilmine.guarantee.provenance import Unit
from veilmine.privacy.dp.budget import Budget
from veilmine.privacy.dp.mechanisms import Spending
from veilmine.privacy.dp.noisy_sums import LocalSums, NoisySums
from veilmine.privacy.dp.series_units import SeriesSource, check_unit, not_covered, within_days
from veilmine.privacy.dp.shapes.learner import NoisyShape, NoisyShapes, learn_shapes
from veilmine.privacy.dp.shapes.windows import MAX_READINGS, Cutting, UnitWindows, cut_windows
from veilmine.series.fixed.source import read_fixed_series
from veilmine.series.fixed.times import date_rule
from veilmine.series.motifs.notation import figure
from veilmine.series.parameters import Scaling
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.shapes.parameters import ShapeParameters
from veilmine.series.shapes.results import Curve, Shape, Shapes

_Z = 1.96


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
        if any(": " in name for name in self.variables):
            raise InputError("With `--epsilon`, joint columns cannot have ': ' in their names.")

    @property
    def cutting(self) -> Cutting:
        """With `--normalize global`, the bounds become -1 and 1."""
        asked, scaling = self.parameters, None
        if asked.normalize == "global" and asked.bounds is not None:
            low, high = asked.bounds
            scaling = Scaling((low + high) / 2, (high - low) / 2)
        return Cutting(
            window=asked.window,
            unit=self.unit,
            normalize=asked.normalize,
            variables=len(self.variables) or 1,
            offset=asked.offset,
            scaling=scaling,
            bounds=asked.bounds,
            max_windows=asked.max_windows,
        )

    def run(
        self,
        data: Any,
        options: SeriesOptions,
        budget: Budget,
        ledger: str | os.PathLike[str] | None = None,
    ) -> Shapes:
        """Check the ledger, read `data`, and spend the whole budget on it."""
        spending = Spending(budget, unit=Unit(self.unit), purpose="shapes", ledger=ledger)
        return self.release(LocalSums(self.read(data, options), spending), spending.privacy())

    def reading(self, options: SeriesOptions) -> SeriesOptions:
        """The options for `series.fixed`. A time zone would move readings between days."""
        options = options.within_unit(self.unit, self.parameters.window, self.parameters.step)
        return replace(options, any_day_order=self._any_day_order and not options.timezone)

    def read(self, data: Any, options: SeriesOptions) -> UnitWindows:
        """The rows that the queries sum over. No message depends on the readings."""
        with progress.task("Cutting windows"), progress.unobserved():
            by_clock, options = self.parameters.by_clock, self.reading(options)
            return cut_windows(read_fixed_series(data, options, by_clock=by_clock), self.cutting)

    def fits(self, units: SeriesSource) -> bool:
        return units.unit == self.unit

    def apply(self, units: SeriesSource) -> Bounded[UnitWindows]:
        if units.series is None:
            return Bounded(self.read(units.data, units.options))
        return Bounded(cut_windows(units.series, self.cutting))

    def release(self, sums: NoisySums[UnitWindows], stated: Privacy) -> Shapes:
        """The result, from nothing but noisy sums and the guarantee of whoever answers them."""
        return self.result(self.learn(sums), stated)

    def learn(self, sums: NoisySums[UnitWindows]) -> NoisyShapes:
        """Spend the whole budget of `sums`."""
        with progress.task("Learning shapes"):
            return learn_shapes(sums, self.cutting, self.parameters.top)

    def result(self, found: NoisyShapes, stated: Privacy) -> Shapes:
        """What was learned, as a result that states its guarantee."""
        asked = self.parameters
        kept = [each for each in found.shapes if asked.top or not each.faint]
        faint = [number for number, each in enumerate(kept, 1) if each.faint]
        patterns, units = tuple(map(_pattern, kept)), round(found.units) or None
        privacy = replace(
            stated,
            remarks=tuple(self._how_to_read(patterns)),
            not_covered=not_covered(self.unit, by_clock=asked.by_clock),
            count_error=kept[0].count_error if kept else None,
        )
        return Shapes(
            patterns=patterns,
            windows=units if self.unit == "window" else None,
            series=units if self.unit == "series" else None,
            parameters=asked,
            variables=self.variables,
            why_fewer=self._why_fewer(len(kept), len(found.shapes) - len(kept), faint),
            guarantee=privacy.to_dict(),
            protection=privacy.summary,
            extra={"faint": faint},
        )

    @property
    def _any_day_order(self) -> bool:
        asked = self.parameters
        return within_days(asked.window, asked.window) and asked.max_windows is None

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
            rule = date_rule(any_day_order=self._any_day_order) if self.parameters.by_clock else ""
            return (
                f"No shape rose above the noise: at epsilon 1 that takes about 100 "
                f"{'windows' if self.unit == 'window' else 'series (see --series-id)'}. "
                "Unreadable cells and windows with a gap are passed over in silence; a run "
                f"without --epsilon, for your own eyes, reports them. {rule}"
            ).strip()
        if faint:
            which = f"shape{'s' * (len(faint) > 1)} {', '.join(map(str, faint))}"
            return f"Noise alone could have given the share of {which}. Try a lower --top."
        if dropped:
            return f"Left out: {dropped} more, whose share did not rise above the noise."
        return None


def _pattern(found: NoisyShape) -> Shape:
    return Shape(
        form=_curve(found.form),
        shape=None if found.shape is None else _curve(found.shape),
        count=round(found.count),
        share=found.share,
        share_low=max(found.share - _Z * found.share_error, 0.0),
        share_high=min(found.share + _Z * found.share_error, 1.0),
        form_error=found.form_error,
        shape_error=found.shape_error,
    )


def _curve(values: Floats) -> Curve:
    return tuple(values.ravel().tolist())
