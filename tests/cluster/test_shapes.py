import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import veilmine as vm
from veilmine.shapes import survey

pytestmark = pytest.mark.filterwarnings("ignore::veilmine.VeilmineWarning")


@pytest.fixture(scope="module")
def meters():
    random, times = np.random.default_rng(0), pd.date_range("2024-01-01", periods=24 * 40, freq="h")
    frames = [
        pd.DataFrame(
            {
                "time": times,
                "meter": f"m{7 * n % 9}",
                "load": np.sin(times.hour / 4 + n % 3) + random.standard_t(3, len(times)) / 9,
                "heat": 99 * np.cos(times.hour / 4) + random.normal(size=len(times)),
            }
        ).drop(range(100 + n, 120))
        for n in range(9)
    ]
    return pd.concat(frames).sort_values("time", kind="stable", ignore_index=True)


@pytest.mark.parametrize(
    "search",
    [
        {"value": "load"},
        {"value": "load,heat", "normalize": "global", "top": 4},
        {"value": "load", "normalize": "series", "max_windows": 30},
    ],
)
def test_a_dask_frame_gives_the_result_of_one_machine(meters, search, monkeypatch):
    monkeypatch.setattr(survey, "SAMPLED_WINDOWS", 150)
    asked = {"window": "1d", "series_id": "meter", **search}
    found = vm.find_shapes(dd.from_pandas(meters, npartitions=4), **asked)
    assert found.to_dict() == vm.find_shapes(meters, **asked).to_dict()


def test_workers_read_files(meters, cluster_address, tmp_path):
    for name, rows in meters.groupby("meter"):
        rows.drop(columns="meter").to_csv(tmp_path / f"{name}.csv", index=False)
    paths, asked = sorted(tmp_path.glob("*.csv")), {"window": "1d", "value": "load,heat"}
    found = vm.find_shapes(paths, scheduler=cluster_address, **asked)
    assert found.to_dict() == vm.find_shapes(paths, **asked).to_dict()
