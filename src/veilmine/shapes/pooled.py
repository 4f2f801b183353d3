"""`federate shapes`: k-means on the sums of all sites' windows, exact or noisy."""

from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from veilmine._runtime import progress
from veilmine._runtime.arrays import Floats, Ints
from veilmine.data.sums import ExactQuery, View
from veilmine.errors import InputError, RefusedError, held_warnings
from veilmine.federation.protocol.messages import Join, ProtocolError, WireCount, decoded
from veilmine.federation.runs.sources import SharedSeries
from veilmine.federation.store.policy import PolicyError
from veilmine.privacy.dp.noisy_sums import Sums
from veilmine.series.read.exact import read_series
from veilmine.series.tracks import OnePart, interval_of, lay_tracks
from veilmine.shapes.kmeans import needed_gain
from veilmine.shapes.parameters import ShapeParameters, SideBySide
from veilmine.shapes.private.centres import MOST_CHOSEN, CentreSearch, active_waves
from veilmine.shapes.private.queries import Centres, Shares, are_centres
from veilmine.shapes.private.search import PrivateShapes
from veilmine.shapes.private.windows import MAX_READINGS, ONE, UnitWindows, cosines, unit_windows
from veilmine.shapes.results import Shape, Shapes
from veilmine.shapes.survey import surveyed
from veilmine.shapes.typical import typical_shapes


def pooled_shapes(sums: Sums[Any], spec: SideBySide) -> Shapes:
    """Return the typical windows of all sites' series, with nothing of any one site's."""
    asked, variables = spec.part(ShapeParameters), sums.source.options.variables
    if sums.spending is not None:
        search = PrivateShapes(asked, sums.source.unit, variables)
        return search.release(sums.view(search))
    held = sums.view(ExactWindows(asked, variables))
    windows, readings, squares = held.total(WindowSizes()).tolist()
    if readings * readings != windows * squares:
        raise RefusedError(
            "The sites' windows differ in their number of readings. The owners can bring them "
            "to one rate with 'veilmine site share --resample'."
        )
    size = readings // windows
    with progress.task("Learning shapes"):
        centres = _centres(held, asked, len(variables) or 1, windows, size)
    *counts, every = held.total(SortedWindows(centres, size)).tolist()
    pairs = zip(_forms(centres, size, len(variables) or 1).tolist(), counts, strict=True)
    patterns = tuple(Shape(form=tuple(form), count=n, share=n / every) for form, n in pairs)
    return Shapes(patterns=patterns, windows=every, parameters=asked, variables=variables)


def _centres(
    sums: Sums[Any], asked: ShapeParameters, variables: int, windows: int, size: int
) -> Centres:
    """The private run's search on sums without noise. Centres are added as on one machine.

    Normalised readings have a mean square of 1, so the error is 1 less that of the centres.
    """

    def search(count: int) -> tuple[Centres, float]:
        active = active_waves(asked, variables, size)
        curves = CentreSearch(sums, windows, active).run(count, 1.0)
        counts = sums.total(Shares(curves.centres, False)).ravel()
        squares = (curves.waves**2).sum(axis=2).mean(axis=1)
        return curves.centres, max(1 - float(counts @ squares / counts.sum()), 0.0)

    chosen, variance = search(asked.top or 1)
    before = variance
    for count in range(2, 0 if asked.top else min(MOST_CHOSEN, windows // 2) + 1):
        if count > len(chosen) + 2:
            break
        centres, error = search(count)
        if before - error > needed_gain(variance, before, windows - count + 1, size * variables):
            chosen = centres
        before = min(before, error)
    return chosen


class _Count(msgspec.Struct):
    count: WireCount


class _Pooled(msgspec.Struct):
    """What a site takes from the initiator's result: the windows of each centre, and all."""

    patterns: list[_Count]
    windows: WireCount


class SiteWindows(UnitWindows):
    """A site's windows in an exact run. It then sorts them by the pooled forms."""

    def __init__(self, source: SharedSeries, asked: ShapeParameters) -> None:
        self._variables = source.options.variables
        options = source.options.filling_short_gaps(asked.window)
        series = read_series(source.data, options, by_clock=asked.by_clock) if source.data else []
        self._asked, self._tracks = asked, lay_tracks(series, asked, bool(self._variables))
        used = [track for track in self._tracks if len(track.starts)]
        self.size = surveyed(OnePart(self._tracks), asked)[1].readings if used else 0
        if self.size > MAX_READINGS:
            raise PolicyError(f"Sites take a `--window` of at most {MAX_READINGS:,} readings.")
        super().__init__(**vars(unit_windows(used, len(self._variables) or 1, None)))
        self.join = Join(bool(len(self.sizes)), interval_of(self._tracks))
        self._own = Shapes(
            patterns=(), windows=0, parameters=asked, unusual=(), variables=self._variables
        )
        self._sorted: list[Shape] = []

    def sort(self, forms: Floats) -> Ints:
        """Return how many of this site's windows each form has, and last how many there are."""
        if self.size:
            with held_warnings():
                tracks = OnePart(self._tracks)
                self._own = typical_shapes(tracks, self._asked, self._variables, forms)
        seen: dict[Any, Shape] = {each.form: each for each in self._own}
        self._sorted = [
            seen.pop(form, Shape(form=form, count=0, share=0.0, sightings=()))
            for form in map(tuple, forms.tolist())
        ]
        return np.array([*(each.count for each in self._sorted), self._own.windows])

    def own_result(self, pooled: bytes) -> Shapes:
        told = decoded(pooled, _Pooled)
        counts = [each.count for each in told.patterns]
        if not 0 < len(counts) == len(self._sorted) or told.windows < max(sum(counts), 1):
            raise ProtocolError("counts that are not of this run's shapes")
        patterns = [
            replace(own, count=count, share=count / told.windows)
            for own, count in zip(self._sorted, counts, strict=True)
            if count
        ]
        top, found = self._asked.top, len(patterns)
        fewer = f"{found} of the {top} shapes asked for: the search found no more that differ."
        return replace(
            self._own,
            patterns=tuple(sorted(patterns, key=lambda each: -each.count)),
            windows=told.windows,
            coverage=sum(counts) / told.windows,
            explained=None,
            why_fewer=fewer if top and found < top else None,
            protection="No formal guarantee: forms and counts are exact. Occurrences, ranges, "
            "times and unusual windows are this site's own.",
        )


@dataclass(frozen=True)
class ExactWindows(View[SharedSeries, SiteWindows]):
    """A site's windows, cut as one machine cuts them."""

    parameters: ShapeParameters
    variables: tuple[str, ...]

    def __post_init__(self) -> None:
        if self.parameters.normalize == "global":
            raise InputError(
                "Across sites, `--normalize global` needs `--epsilon` and `--bounds`. Without "
                "those, use `--normalize window` or series."
            )

    def fits(self, units: SharedSeries) -> bool:
        return units.request.noise is None and self.parameters.step is None

    def apply(self, units: SharedSeries) -> SiteWindows:
        return SiteWindows(units, self.parameters)


@dataclass(frozen=True)
class WindowSizes(ExactQuery[SiteWindows]):
    """The windows, their readings, and the squares of those, which show whether all are alike."""

    def total(self, rows: SiteWindows) -> Ints:
        return np.array([len(rows.sizes), rows.sizes.sum(), (rows.sizes * rows.sizes).sum()])


@dataclass(frozen=True)
class SortedWindows(ExactQuery[SiteWindows]):
    """How many windows of `size` readings have each of these shapes, and their total."""

    centres: Centres
    size: int

    def fits(self, rows: SiteWindows) -> bool:
        sized = 2 <= self.size <= MAX_READINGS and rows.size in (0, self.size)
        return sized and are_centres(self.centres, rows.waves.shape[1])

    def total(self, rows: SiteWindows) -> Ints:
        return rows.sort(_forms(self.centres, self.size, rows.waves.shape[1]))


def _forms(centres: Centres, size: int, variables: int) -> Floats:
    waves = np.reshape(centres, (len(centres), variables, -1)) / ONE
    forms: Floats = waves @ cosines(size, waves.shape[2])
    return forms.reshape(len(centres), -1)
