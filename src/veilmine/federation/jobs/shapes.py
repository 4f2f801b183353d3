"""The shapes job: k-means on sums of the sites' windows.

`find_shapes` asks, and `PrivateShapeJob` or `ExactShapeJob` answers.
"""

from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from veilmine._runtime import progress
from veilmine.data.sums import SumQuery
from veilmine.errors import InputError, RefusedError, as_written, held_warnings, warn
from veilmine.federation.jobs.motifs import check_series_choice, interval_of
from veilmine.federation.options import RunOptions
from veilmine.federation.protocol import messages
from veilmine.federation.protocol.masking import Words
from veilmine.federation.protocol.messages import ProtocolError, out_of_turn
from veilmine.federation.runs.job import Job, Pool
from veilmine.federation.runs.noisy_job import MAX_QUESTIONS, NoisySumJob, PooledSums
from veilmine.federation.runs.query_coding import plain_query, require, typed_query
from veilmine.federation.runs.session import Session, session
from veilmine.federation.runs.site_noise import BoundedRows
from veilmine.federation.store.datasets import Dataset
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.policy import Policy, PolicyError
from veilmine.io.output.writing import json_text
from veilmine.privacy.dp.budget import Budget
from veilmine.privacy.dp.noisy_sums import NoisySum
from veilmine.privacy.dp.shapes.learner import NoisyShapes, exact_centres, possible_sizes
from veilmine.privacy.dp.shapes.queries import Centres, Offsets, Shares, SizeCounts
from veilmine.privacy.dp.shapes.search import PrivateShapes
from veilmine.privacy.dp.shapes.windows import (
    MAX_READINGS,
    ONE,
    Cutting,
    UnitWindows,
    cosines,
    track_windows,
)
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.read.series_source import read_series
from veilmine.series.shapes.parameters import ShapeParameters
from veilmine.series.shapes.results import Shape, Shapes
from veilmine.series.shapes.tracks import Extent, common_extent, lay_tracks, variable_names
from veilmine.series.shapes.typical import LocalTracks, typical_shapes

_NO_NOISE = 1e-6  # The learner divides by the noise, so it is told of a little.


class ShapeJob(Job[messages.ShapeRequest]):
    """What exact and private runs share: the parameters, the log line and the stored result."""

    def describe(self) -> str:
        sent = msgspec.to_builtins(self.request)
        asked = sent["parameters"] | sent["columns"] | (sent["noise"] or {})
        return f"shapes {' '.join(f'{k}={v}' for k, v in asked.items() if v is not None)}"

    def check_request(self, dataset: Dataset, policy: Policy) -> None:
        try:
            self._asked = _checked(ShapeParameters(**self.request.parameters), self.private)
        except (InputError, TypeError) as error:
            raise ProtocolError(
                f"parameters that cannot be used: {as_written(error)[:300]}"
            ) from None
        if policy.min_privacy_level:
            raise PolicyError(
                "Shapes have no privacy level, and it asks for one (min_privacy_level)."
            )
        self._options = dataset.series_options(msgspec.structs.asdict(self.request.columns))
        self._variables = _variables_of(self._options)
        if (own := len(self._variables) or 1) != self.request.variables:
            raise PolicyError(
                f"Its shapes have {own} variables, not {self.request.variables} (`--value`)."
            )

    def _stored(self, found: Shapes, pool: Pool) -> tuple[Shapes, bytes]:
        protection = f"{found.protection} Pooled over {', '.join(pool.sites)}."
        found = replace(found, protection=protection, extra={**found.extra, **pool._asdict()})
        return found, f"{json_text(found.to_dict())}\n".encode()


class PrivateShapeJob(NoisySumJob[messages.ShapeRequest, UnitWindows], ShapeJob):
    """A site's noisy sums of windows. Each query bounds a unit itself, whatever it holds."""

    purpose = "shapes"
    queries = (SizeCounts, Offsets, Shares)

    def check_request(self, dataset: Dataset, policy: Policy) -> None:
        super().check_request(dataset, policy)
        try:
            self._search = PrivateShapes(self._asked, self.noise.unit, self._variables)
        except InputError as error:
            raise PolicyError(as_written(error)) from None
        check_series_choice(self.request.columns, dataset, policy)

    def read(self, dataset: Dataset, policy: Policy) -> BoundedRows[UnitWindows]:
        return BoundedRows(self._search.read(dataset.paths(), self._options))

    def check_query(self, query: SizeCounts | Offsets | Shares) -> None:
        if isinstance(query, SizeCounts):
            require(query.sizes == possible_sizes(self._asked.window))
        else:
            require(query.fits(self.held.rows))

    def search(self, run: Session[Any]) -> bytes:
        """Ask for the sums, as the initiator, and return the payload of the result."""
        return msgspec.json.encode(self._search.learn(PooledSums(run)), enc_hook=_plain)

    def keep(self, result: messages.JobResult, payload: bytes, pool: Pool) -> tuple[Shapes, bytes]:
        found = _decoded(result, payload, NoisyShapes)
        curves = [c for each in found.shapes for c in (each.form, each.shape) if c is not None]
        sizes = {(self.request.variables, size) for size in possible_sizes(self._asked.window)}
        if not all(curve.shape in sizes and np.isfinite(curve).all() for curve in curves):
            raise ProtocolError("shapes that are not of this run's windows")
        return self._stored(self._search.result(found, self.privacy()), pool)


@dataclass(frozen=True)
class _Counts:
    """The pooled windows of each centre, and all windows."""

    shapes: list[messages.WireCount]
    windows: messages.WireCount


class ExactShapeJob(ShapeJob):
    """A site's exact sums of windows. It then sorts its own by the pooled forms."""

    def check_request(self, dataset: Dataset, policy: Policy) -> None:
        if not dataset.allow_exact_counts:
            raise PolicyError(
                "Without `--epsilon`, shapes come from exact sums that can show single windows, "
                "and its owner has not agreed to that: see 'veilmine site share "
                "--allow-exact-counts'."
            )
        super().check_request(dataset, policy)

    def prepare(self, dataset: Dataset, policy: Policy, folder: Folder, run: str) -> messages.Join:
        asked, options = self._asked, self._options.filling_short_gaps(self._asked.window)
        files = dataset.files_with_rows(options.reading)
        series = read_series(files, options, by_clock=asked.by_clock) if files else []
        self._tracks = lay_tracks(series, asked, self._variables)
        self._cutting = Cutting(
            asked.window,
            normalize=asked.normalize,
            variables=self.request.variables,
            max_windows=asked.max_windows,
        )
        self._size = 0
        if any(len(track.starts) for track in self._tracks):
            self._size = common_extent([Extent.of(each) for each in self._tracks], asked).window
        if self._size > MAX_READINGS:
            raise PolicyError(f"Sites take a `--window` of at most {MAX_READINGS:,} readings.")
        self._windows = track_windows(self._tracks, self._cutting)
        self._questions, self._forms = 0, np.empty((0, 0))
        return messages.Join(bool(len(self._windows.sizes)), interval_of(series))

    def count(self, question: messages.SumQuestion) -> Words:
        self._questions += 1
        if len(self._forms) or self._questions > MAX_QUESTIONS:
            raise out_of_turn(question)
        match question:
            case messages.TotalsQuestion():
                sizes = self._windows.sizes
                return np.array([len(sizes), sizes.sum(), (sizes * sizes).sum()])
            case messages.ExactQuestion(plain):
                query: Offsets | Shares = typed_query(plain, [Offsets, Shares])
                require(query.fits(self._windows))
                return query.total(self._windows).ravel()
            case messages.SortingQuestion(centres, size):
                require(Shares(centres, False).fits(self._windows))
                require(2 <= size <= MAX_READINGS and self._size in (0, size))
                return self._sort_windows(centres, size)
        raise out_of_turn(question)

    def search(self, run: Session[Any]) -> bytes:
        """Ask for the sums, as the initiator, and return the payload of the result."""
        windows, readings, squares = run.total(messages.TotalsQuestion()).tolist()
        if readings * readings != windows * squares:
            raise RefusedError(
                "The sites' windows differ in their number of readings. The owners can bring them "
                "to one rate with 'veilmine site share --resample'."
            )
        size = readings // windows
        with progress.task("Learning shapes"):
            centres = exact_centres(_ExactSums(run), self._cutting, windows, size, self._asked.top)
        *counts, every = run.total(messages.SortingQuestion(centres, size)).tolist()
        return msgspec.json.encode(_Counts(counts, every))

    def keep(self, result: messages.JobResult, payload: bytes, pool: Pool) -> tuple[Shapes, bytes]:
        pooled = _decoded(result, payload, _Counts)
        if not 0 < len(pooled.shapes) == len(self._forms) or pooled.windows < max(
            sum(pooled.shapes), 1
        ):
            raise ProtocolError("counts that are not of this run's shapes")
        patterns = [
            replace(own, count=count, share=count / pooled.windows)
            for own, count in zip(self._own_shapes, pooled.shapes, strict=True)
            if count
        ]
        top, found = self._asked.top, len(patterns)
        fewer = f"{found} of the {top} shapes asked for: the search found no more that differ."
        shapes = replace(
            self._own,
            patterns=tuple(sorted(patterns, key=lambda each: -each.count)),
            windows=pooled.windows,
            coverage=sum(pooled.shapes) / pooled.windows,
            explained=None,
            why_fewer=fewer if top and found < top else None,
            protection="No formal guarantee: forms and counts are exact. Occurrences, ranges, "
            "times and unusual windows are this site's own.",
        )
        return self._stored(shapes, pool)

    def _sort_windows(self, centres: Centres, size: int) -> Words:
        """Return how many of this site's windows each centre has, and last how many there are."""
        waves = np.reshape(centres, (len(centres), self.request.variables, -1)) / ONE
        self._forms = (waves @ cosines(size, waves.shape[2])).reshape(len(centres), -1)
        self._own = Shapes(
            patterns=(), windows=0, parameters=self._asked, unusual=(), variables=self._variables
        )
        if self._size:
            with held_warnings():
                tracks = LocalTracks(self._tracks)
                self._own = typical_shapes(tracks, self._asked, self._variables, self._forms)
        seen: dict[Any, Shape] = {each.form: each for each in self._own}
        self._own_shapes = [
            seen.pop(form, Shape(form=form, count=0, share=0.0, sightings=()))
            for form in map(tuple, self._forms.tolist())
        ]
        return np.array([*(each.count for each in self._own_shapes), self._own.windows])


@dataclass(frozen=True)
class _ExactSums:
    """The sums of all sites of a run, as `NoisySums` without noise."""

    _run: Session[Any]

    def sigma(self, share: float) -> float:
        return _NO_NOISE

    def measure(self, query: SumQuery[UnitWindows], share: float) -> NoisySum:
        total = self._run.total(messages.ExactQuestion(plain_query(query)))
        return NoisySum(total.astype(np.float64), _NO_NOISE * query.norm)


def shape_job(request: messages.ShapeRequest) -> ExactShapeJob | PrivateShapeJob:
    return ExactShapeJob(request) if request.noise is None else PrivateShapeJob(request)


def _checked(asked: ShapeParameters, private: bool) -> ShapeParameters:
    if asked.step is not None:
        raise InputError("Sites pool windows that lie side by side. Leave out `--step`.")
    if asked.normalize == "global" and not private:
        raise InputError(
            "Across sites, `--normalize global` needs `--epsilon` and `--bounds`. Without those, "
            "use `--normalize window` or series."
        )
    return asked


def _variables_of(options: SeriesOptions) -> tuple[str, ...]:
    return variable_names(None if options.wide else options.value)


def _plain(value: Any) -> Any:
    return value.tolist()


def _decoded(result: messages.JobResult, payload: bytes, kind: type[Any]) -> Any:
    if not isinstance(result, messages.ShapeResult):
        raise out_of_turn(result)
    try:
        return msgspec.json.decode(payload, type=kind, dec_hook=lambda _, v: np.array(v, float))
    except (msgspec.DecodeError, RecursionError):
        raise ProtocolError("a result that holds no shapes") from None


def find_shapes(
    folder: Folder,
    dataset: str,
    budget: Budget | None,
    privacy_unit: str | None,
    keywords: dict[str, Any],
) -> Shapes:
    """Start a run that finds the shapes of all sites' series, and send them to each."""
    columns = {k: keywords.pop(k) for k in messages.ColumnChoice.__struct_fields__ if k in keywords}
    running = {k: keywords.pop(k) for k in RunOptions.options() if k in keywords}
    variables = _variables_of(folder.dataset(dataset).series_options(columns))
    asked, noise = _checked(ShapeParameters(**keywords), budget is not None), None
    if budget:
        search = PrivateShapes(asked, privacy_unit or PrivateShapes.unit, variables)
        noise = messages.Noise(budget.epsilon, budget.delta, search.unit)
    choice = messages.ColumnChoice(**columns)
    request = messages.ShapeRequest(asked.to_dict(), choice, len(variables) or 1, noise)
    with session(folder, dataset, request, shape_job, **running) as run:
        found: Shapes = run.finish(messages.ShapeResult(), run.job.search(run))
    for note in found.notes or ():
        warn(note)
    return replace(found, extra={**found.extra, **run.facts()})
