"""One unit moves no query by more than its norm, and nothing else reaches the result."""

import json
from dataclasses import asdict

import msgspec
import numpy as np
import pyarrow as pa
import pytest

from tests.series.private import bounded
from veilmine.guarantee.budget import Budget
from veilmine.guarantee.provenance import Unit
from veilmine.privacy.dp.mechanisms import Spending
from veilmine.privacy.dp.noisy_sums import NoisySum
from veilmine.series.read.series_options import SeriesOptions
from veilmine.shapes.parameters import ShapeParameters
from veilmine.shapes.private import queries
from veilmine.shapes.private.learner import learn_shapes
from veilmine.shapes.private.queries import WHOLE, Offsets, Shares, SizeCounts
from veilmine.shapes.private.search import PrivateShapes
from veilmine.shapes.private.windows import ONE, UnitWindows

STATED = Spending(Budget(1), unit=Unit("window"), purpose="shapes").privacy()
DAY = 24 * 60


class Recorded:
    """Answers with seeded noise, or with the answers that another gave."""

    def __init__(self, rows, answers=None):
        self.rows, self.given, self.asked, self.answers = rows, answers, [], []
        self.random = np.random.default_rng(0)

    def sigma(self, share):
        return 0.5 / share**0.5

    def measure(self, query, share):
        total, sigma = query.total(self.rows), self.sigma(share) * query.norm
        assert total.dtype == np.int64
        own = NoisySum(total + sigma * self.random.normal(size=total.shape), float(sigma))
        self.answers.append(self.given[len(self.asked)] if self.given else own)
        self.asked.append((query, share, total))
        return self.answers[-1]


def rows_of(meter, minutes, values):
    times = np.datetime64("2024-01-01", "us") + np.asarray(minutes) * np.timedelta64(1, "m")
    values = np.resize(np.asarray(values, float), len(times))
    return pa.table({"id": [meter] * len(times), "time": times, "a": values, "b": values[::-1]})


def usual():
    random, hours = np.random.default_rng(1), np.arange(24, 5 * 24)
    curves = [np.sin(hours * np.pi / 12 + n % 3) + random.normal(0, 0.3, 96) for n in range(30)]
    return [rows_of(f"m{n}", hours * 60, 2 + curve) for n, curve in enumerate(curves)]


ODD_DAYS = {
    "ordinary": (np.arange(0, DAY, 60), np.arange(24)),
    "every minute": (np.arange(DAY), np.arange(DAY) % 7),
    "two readings": ([7, 7 + DAY // 2], [1, 0]),
    "huge": (np.arange(0, DAY, 60), [1e149, -1e149, 0]),
    "tiny": (np.arange(0, DAY, 60), [1e-310, 0]),
    "past the limit": (np.arange(0, DAY, 60), [1e300, np.inf]),
    "flat": (np.arange(0, DAY, 60), [0.1]),
    "empty": (np.arange(0, DAY, 60), [np.nan]),
    "irregular": ([0, 1, 1, 900], [5, 6]),
}
SEARCHES = [
    ("window", "window", ()),
    ("window", "global", ("a", "b")),
    ("series", "window", ("a", "b")),
    ("series", "series", ()),
]


@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
@pytest.mark.parametrize(("unit", "normalize", "variables"), SEARCHES)
def test_neighbours_stay_within_each_norm_and_give_the_same_result(unit, normalize, variables):
    parameters = ShapeParameters(window="1d", normalize=normalize, bounds=(0, 4))
    search = PrivateShapes(parameters, unit, variables)
    options = SeriesOptions.of(series_id="id", time="time", value=variables or "a")
    first = Recorded(bounded(search, pa.concat_tables(usual()), options))
    result = search.result(learn_shapes(first, parameters, len(variables) or 1), STATED).to_dict()
    assert result["patterns"]
    assert sum(share for _, share, _ in first.asked) == pytest.approx(1)
    largest = 0
    for minutes, values in ODD_DAYS.values():
        if unit == "window":  # The first day of a series that has others.
            added = rows_of("m3", minutes, values)
        else:
            added = rows_of("new", (np.arange(9)[:, None] * DAY + minutes).ravel(), values)
        second = Recorded(
            bounded(search, pa.concat_tables([added, *usual()]), options), first.answers
        )
        again = learn_shapes(second, parameters, len(variables) or 1)
        assert search.result(again, STATED).to_dict() == result
        for (query, share, total), other in zip(first.asked, second.asked, strict=True):
            assert (query, share) == other[:2]
            moved = int(((total - other[2]) ** 2).sum())
            assert moved <= query.norm**2
            largest = max(largest, moved / query.norm**2)
    assert largest > 0.99


def random_rows(random):
    units = np.sort(random.integers(0, 12, 80))
    waves = random.integers(-32 * ONE, 32 * ONE, (80, 2, 5)) >> random.integers(0, 16, (80, 1, 1))
    levels = random.integers(-ONE, ONE, (80, 2, 2))
    return UnitWindows(units, random.integers(2, 99, 80), waves, levels)


@pytest.mark.parametrize("seed", range(5))
def test_any_query_is_a_sum_of_bounded_units_however_the_rows_are_split(seed, monkeypatch):
    random = np.random.default_rng(seed)
    rows, centres = random_rows(random), random.integers(-ONE, ONE, (3, 8)).tolist()
    monkeypatch.setattr(queries, "_CELLS", 50)
    for query in (
        SizeCounts((4, 24, 96)),
        Offsets(centres, weight=0, radius=0),
        Offsets(centres, weight=10**9, radius=-5),
        Offsets(centres, weight=500, radius=ONE),
        Shares(centres, levels=True),
    ):
        each = [
            query.total(UnitWindows(*(field[rows.units == n] for field in asdict(rows).values())))
            for n in range(13)
        ]
        assert max(int((own**2).sum()) for own in each) <= WHOLE**2
        assert (sum(each) == query.total(rows)).all()


def test_queries_pass_through_json():
    centres = ((1, -2), (3, 4))
    for query in SizeCounts((24, 48)), Offsets(centres, 5, 6), Shares(centres, levels=False):
        assert msgspec.json.decode(json.dumps(asdict(query)), type=type(query)) == query


def test_a_shape_that_no_first_centre_is_near_is_still_found():
    """Two of the three kinds lie close together, so one centre tends to take both."""
    kinds = np.zeros((3, 24))
    kinds[0, 1], kinds[1, 1:3], kinds[2, [1, 9]] = 1, (-0.6, 0.8), (0.7, 0.7)
    waves = kinds.repeat([250, 200, 150], axis=0) + np.random.default_rng(0).normal(
        0, 0.02, (600, 24)
    )
    whole = np.rint(waves * ONE).astype(np.int32)[:, None]
    rows = UnitWindows(np.arange(600), np.full(600, 24), whole, np.zeros((600, 1, 2), np.int32))
    sums = Recorded(rows)
    sums.sigma = lambda share: 3 / share**0.5
    for _ in range(12):
        found = learn_shapes(sums, ShapeParameters(window=24, top=3), 1).shapes
        assert [each.share for each in found] == pytest.approx([0.42, 0.33, 0.25], abs=0.08)
