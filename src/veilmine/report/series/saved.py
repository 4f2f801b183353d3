"""`Motifs` and `Shapes` from their JSON, as far as a page needs them."""

import math
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any

import msgspec
import numpy as np

from veilmine.guarantee.privacy import guarantee_of
from veilmine.report.saved import Count, Saved, Share, decoded, privacy_of
from veilmine.series.motifs.findings import Sightings
from veilmine.series.motifs.privacy_level import PrivacyLevels
from veilmine.series.motifs.results import Motifs, Pattern, Tradeoff
from veilmine.series.parameters import MAX_READING, MotifParameters, Scaling
from veilmine.series.read.timeline import Times
from veilmine.series.shapes.calendar import Calendar
from veilmine.series.shapes.parameters import ShapeParameters
from veilmine.series.shapes.results import Shape, Shapes, Unusual

_Number = Annotated[float, msgspec.Meta(ge=-MAX_READING, le=MAX_READING)]
_Curve = Annotated[tuple[_Number, ...], msgspec.Meta(min_length=1)]


class _Place(msgspec.Struct):
    series: str
    start: Count
    time: str | float | None


class _Unusual(_Place):
    score: float
    reason: str = "form"
    nearest: Count | None = None
    readings: _Curve | None = None


class _Motif(msgspec.Struct):
    word: Annotated[str, msgspec.Meta(pattern=r"^[a-z]+\Z")]
    density: float
    count: Count
    shape: _Curve | None = None
    occurrences: list[_Place] | None = None


class _Shape(msgspec.Struct):
    form: _Curve
    count: Count
    share: Share
    shape: _Curve | None = None
    low: _Curve | None = None
    high: _Curve | None = None
    when: str | None = None
    share_low: Share | None = None
    share_high: Share | None = None
    form_error: _Number | None = None
    shape_error: _Number | None = None
    occurrences: list[_Place] | None = None


class _Result(msgspec.Struct, kw_only=True):
    parameters: dict[str, Any]
    protection: str
    why_fewer: str | None = None
    notes: tuple[str, ...] | None = None
    guarantee: dict[str, Any] | None = None
    sites: list[str] | None = None
    faint: list[int] | None = None


class _Motifs(_Result):
    patterns: list[_Motif]
    windows: Count
    scaling: dict[str, _Number] | None = None
    privacy_level: float | None = None
    privacy_levels: dict[str, Any] | None = None
    information_loss: float | None = None
    tradeoff: list[dict[str, float | None]] | None = None


class _Shapes(_Result):
    patterns: list[_Shape]
    windows: Count | None
    series: Count | None = None
    coverage: Share | None = None
    unusual: list[_Unusual] | None = None
    variables: tuple[str, ...] = ()


def saved_series(saved: Saved) -> Motifs | Shapes:
    """What `motifs` or `shapes` wrote, here or at a site."""
    if "coverage" in saved:
        return _shapes(decoded(saved, _Shapes))
    return _motifs(decoded(saved, _Motifs))


def _shared(saved: _Result, parameters: Any) -> dict[str, Any]:
    known = {k: v for k, v in saved.parameters.items() if k in parameters.__dataclass_fields__}
    extra = {key: getattr(saved, key) for key in ("sites", "faint")}
    extra["guarantee"] = guarantee_of(privacy_of(saved.guarantee))
    return {
        "parameters": parameters(**known),
        "extra": {key: value for key, value in extra.items() if value},
        **{key: getattr(saved, key) for key in ("protection", "why_fewer", "notes")},
    }


def _motifs(saved: _Motifs) -> Motifs:
    shared = _shared(saved, MotifParameters)
    if any(ord(max(p.word)) - ord("a") >= shared["parameters"].alphabet for p in saved.patterns):
        raise ValueError("a word has a letter beyond the alphabet")
    level = math.inf if saved.privacy_level is None else saved.privacy_level
    rows: list[Any] = saved.tradeoff or []
    return Motifs(
        patterns=tuple(
            Pattern(each.word, each.density, each.count, each.shape, _sightings(each.occurrences))
            for each in saved.patterns
        ),
        windows=saved.windows,
        scaling=Scaling(**saved.scaling) if saved.scaling else None,
        privacy=PrivacyLevels({}, None, level) if saved.privacy_levels else None,
        information_loss=saved.information_loss,
        tradeoff=tuple(Tradeoff(**row) for row in rows) or None,
        **shared,
    )


def _shapes(saved: _Shapes) -> Shapes:
    patterns = []
    for each in saved.patterns:
        fields = msgspec.structs.asdict(each)
        sightings = _sightings(fields.pop("occurrences"))
        patterns.append(Shape(**fields, sightings=sightings, calendar=Calendar.of(sightings or ())))
    unusual = [Unusual(*msgspec.structs.astuple(each)) for each in saved.unusual or ()]
    _sightings(saved.unusual)  # Refuses a time that is none.
    curves = [c for each in patterns for c in (each.form, each.shape, each.low, each.high) if c]
    lengths = {len(curve) for curve in (*curves, *(each.readings or () for each in unusual))}
    if len({*map(len, curves)}) > 1 or any(n % (len(saved.variables) or 1) for n in lengths):
        raise ValueError("its curves differ in length")
    if any((each.nearest or 0) > len(patterns) for each in unusual):
        raise ValueError("an unusual window names a shape that is not there")
    shared = _shared(saved, ShapeParameters)
    return Shapes(
        patterns=tuple(patterns),
        windows=saved.windows,
        series=saved.series,
        coverage=saved.coverage,
        unusual=None if saved.unusual is None else tuple(unusual),
        variables=saved.variables,
        guarantee=shared["extra"].pop("guarantee", None),
        **shared,
    )


def _sightings(places: Sequence[_Place] | None) -> tuple[Sightings, ...] | None:
    if places is None:
        return None
    by_series: dict[str, list[_Place]] = {}
    for place in places:
        by_series.setdefault(place.series, []).append(place)
    return tuple(
        Sightings(name, np.array([each.start for each in own], np.int64), _times(own))
        for name, own in by_series.items()
    )


def _times(places: list[_Place]) -> Times | None:
    """Dates as their own clocks showed them. A page places other times by their readings."""
    texts = [each.time for each in places if isinstance(each.time, str)]
    wall = [datetime.fromisoformat(text).replace(tzinfo=None) for text in texts]
    return Times(np.array(wall, "datetime64[us]"), None) if len(wall) == len(places) else None
