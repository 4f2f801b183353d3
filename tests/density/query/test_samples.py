"""Sampled rows have the data's types, precision and range, and meet what is required."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import veilmine as vm

pytestmark = pytest.mark.filterwarnings("ignore::veilmine.errors.VeilmineWarning")


@pytest.fixture(scope="module")
def stays():
    random, rows = np.random.default_rng(0), 3000
    came = [date(2022, 1, 1) + timedelta(int(n)) for n in random.integers(0, 300, rows)]
    columns = {
        "came": came,
        "went": [day + timedelta(int(random.integers(0, 9))) for day in came],
        "fee": random.integers(500, 90_000, rows) / 100,
        "wait": pd.to_datetime(random.integers(0, 10**5, rows), unit="m"),
        "beds": random.choice(["1.0", "2.0", "2.5"], rows),
        "icd": random.choice(["250.00", "250.0"], rows),
        "acute": random.random(rows) < 0.3,
        "ward": random.choice(["east", "west", None], rows),
    }
    return pd.DataFrame(columns)


@pytest.fixture(scope="module")
def model(stays):
    return vm.learn(stays, cuts={"fee": [100, 500, 2000]})


def assert_like(sample, stays):
    assert sample["fee"].between(5, 900).all()
    assert (sample["fee"].round(2) == sample["fee"]).all()
    assert (sample["fee"].round(1) != sample["fee"]).mean() > 0.8
    assert sample["came"].between(stays["came"].min(), stays["came"].max()).all()


def test_types_precision_and_range(model, stays):
    table = model.sample(5000)
    kinds = [pa.date32(), pa.date32(), pa.float64(), pa.timestamp("s"), pa.float64(), pa.string()]
    assert table.schema.types == [*kinds, pa.bool_(), pa.string()]
    assert_like(table.to_pandas(), stays)
    assert set(table.to_pandas()["wait"].dt.second) == {0}


def test_a_schema_keeps_types_and_what_it_pools_is_empty(stays, tmp_path):
    fields = [
        {"name": "fee", "constraints": {"minimum": 5, "maximum": 900}, "decimals": 2},
        {
            "name": "came",
            "type": "date",
            "constraints": {"minimum": "2022-01-01", "maximum": "2022-10-27"},
        },
        {"name": "beds", "type": "number", "constraints": {"enum": [1, 2]}},
    ]
    vm.learn(stays, schema={"fields": fields}).save(path := tmp_path / "m.vmine")
    sample = vm.load(path).sample(3000).to_pandas()
    assert_like(sample.dropna(), stays)
    assert sample["beds"].isna().mean() == pytest.approx(1 / 3, abs=0.05)
    assert set(sample["beds"].dropna()) == {1, 2}


def test_required_comparisons_hold_in_as_many_rows(model):
    assert (model.sample(3000).to_pandas().eval("went < came")).any()
    required = ["Went >= came", "400 > fee", "came>=2022-02-01", "ward!=East", "beds<=2"]
    sample = model.sample(3000, require=required).to_pandas()
    assert len(sample.query("went >= came and fee < 400 and ward == 'west' and beds <= 2")) == 3000
    assert sample["came"].min() >= date(2022, 2, 1)
    assert model.sample(0, require=required).num_rows == 0


@pytest.mark.parametrize(
    ("required", "message"),
    [
        (["fee>0", "fee>1000"], "Only 0 of .* 'fee>1000'"),
        ("went", "as a comparison"),
        ("wnet>=cmae", "Unknown column 'wnet'.*Did you mean"),
        ("went>=cmae", "dates with labels"),
        ("went>=fee", "dates with numbers"),
    ],
)
def test_a_requirement_that_cannot_be_met_is_refused(model, required, message):
    with pytest.raises(vm.InputError, match=message):
        model.sample(10, require=required)
