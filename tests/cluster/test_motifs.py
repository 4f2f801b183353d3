import json
import os
import signal
import socket
import warnings
from operator import add

import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pytest

import veilmine as vm
from veilmine.cli.main import run
from veilmine.cluster import client as dask_client
from veilmine.cluster.client import local_cluster
from veilmine.motifs import discovery
from veilmine.series.cluster import read_on_workers
from veilmine.series.exact_sums import summarise
from veilmine.series.read.exact import ExactSeriesTable
from veilmine.series.read.series_options import SeriesOptions

pytestmark = pytest.mark.filterwarnings("ignore::veilmine.VeilmineWarning")

DAYS = {"window": "1d", "word": 4}
SEARCHES = [
    DAYS,
    {**DAYS, "normalize": "series", "radius": 1.5, "max_windows": 20},
    {"window": 30, "word": 5, "step": 2, "offset": 3, "normalize": "window"},
    {**DAYS, "min_privacy": 3, "bounds": (-99, 99)},
]


@pytest.fixture(scope="module")
def client(cluster_address):
    with distributed.Client(cluster_address, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="module")
def meters():
    """Interleaved series with gaps, repeats, missing cells and rows out of order."""
    chance = np.random.default_rng(0)
    hours = np.repeat(np.arange(24 * 40), 5)
    frame = pd.DataFrame(
        {
            "time": pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h"),
            "meter": np.tile(["e", "007", "b", "7", "a"], 24 * 40),
            "kwh": 9 * np.sin(hours * np.pi / 12) + chance.normal(0, 4, len(hours)),
        }
    )
    frame.loc[[70, 3000], "kwh"] = np.nan
    frame.loc[[99, 4000], "meter"] = None
    return pd.concat([frame[900:], frame[:890], frame[2000:2010]], ignore_index=True)


@pytest.fixture(scope="module")
def files(meters, tmp_path_factory):
    """One for each meter."""
    folder = tmp_path_factory.mktemp("meters")
    for name, rows in meters.groupby("meter"):
        rows[["time", "kwh"]].to_csv(folder / f"{name}.csv", index=False)
    return sorted(map(str, folder.iterdir()))


def outcome(*data, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", vm.VeilmineWarning)
        found = vm.find_motifs(*data, **options)
    assert len(found)
    return found.to_dict(), [str(w.message) for w in caught if w.category is vm.VeilmineWarning]


@pytest.mark.parametrize("search", SEARCHES)
def test_files_give_the_result_of_one_machine(files, client, search):
    assert outcome(files, **search, scheduler=client) == outcome(files, **search)


@pytest.mark.parametrize("search", SEARCHES)
def test_series_that_cross_partitions_give_the_result_of_one_machine(meters, client, search):
    frame, search = dd.from_pandas(meters, npartitions=4), {**search, "series_id": "meter"}
    assert outcome(frame, **search, scheduler=client) == outcome(meters, **search)


def test_series_that_cross_files_and_row_groups(meters, client, tmp_path, monkeypatch):
    monkeypatch.setattr("veilmine.io.source.PARTITION_ROWS", 1000)
    paths = [tmp_path / "a.parquet", tmp_path / "b.csv"]
    meters[:3000].to_parquet(paths[0], row_group_size=700)
    paths[1].write_text("Meters\n\n" + meters[3000:].to_csv(index=False))
    search = {**DAYS, "series_id": "meter", "tradeoff": True}
    expected = outcome(paths, **search)
    assert outcome(paths, **search, scheduler=client) == expected
    assert "Skipped the title" in expected[1][0]


@pytest.mark.parametrize("timed", [False, True])
def test_one_series_in_partitions_needs_no_scheduler(timed):
    values = pd.Series(np.random.default_rng(0).normal(size=3000).cumsum(), name="walk")
    if timed:
        values.index = pd.date_range("2024-01-01", periods=3000, freq="h")
    parts, kept = dd.from_pandas(values, npartitions=7), values.index[600]
    search = {"window": 50, "word": 3, "step": 7}
    assert outcome(parts[parts.index > kept], **search) == outcome(values.iloc[601:], **search)


def test_no_readings_reach_the_client(files, meters, client, monkeypatch):
    received = []
    gather = distributed.Client._gather

    async def watched(*arguments, **keywords):
        received.append(await gather(*arguments, **keywords))
        return received[-1]

    monkeypatch.setattr(distributed.Client, "_gather", watched)
    for data, reading in ((files, {}), (dd.from_pandas(meters, 3), {"series_id": "meter"})):
        found = vm.find_motifs(data, **DAYS, **reading, scheduler=client)
        assert found[0].shape and not found[0].examples
    sent = distributed.protocol.pickle.dumps(received)
    readings = meters["kwh"].dropna().to_numpy()
    leaked = [x for x in readings if x.tobytes() in sent or x.tobytes()[::-1] in sent]
    # Each series' lowest and highest reading set the privacy level.
    assert b"Findings" in sent and 0 < len(leaked) <= 2 * len(files)


@pytest.mark.parametrize("unit", ["window", "series"])
def test_private_runs_add_noise_to_the_same_counts(meters, client, unit):
    frame = dd.from_pandas(meters, npartitions=3)
    asked = {**DAYS, "normalize": "window", "series_id": "meter", "privacy_unit": unit}
    document, warned = outcome(frame, **asked, epsilon=1e6, scheduler=client)
    assert document["patterns"] == outcome(meters, **asked, epsilon=1e6)[0]["patterns"] != []
    assert document["patterns"][0]["occurrences"] is None and not warned


@pytest.mark.slow
def test_killing_a_worker_changes_nothing(files, monkeypatch):
    expected = outcome(files, **DAYS)
    search = discovery._search
    with local_cluster(2) as cluster, distributed.Client(cluster, set_as_default=False) as own:

        def after_a_kill(source, *request):
            """The workers hold the series by now, and have measured them."""
            holder = max((held := own.has_what()), key=lambda worker: len(held[worker]))
            assert held[holder]
            os.kill(own.run(os.getpid)[holder], signal.SIGKILL)
            return search(source, *request)

        monkeypatch.setattr(discovery, "_search", after_a_kill)
        assert outcome(files, **DAYS, scheduler=own) == expected


def test_series_can_move_between_workers(files, client):
    def moments_of(held):
        return summarise(held[0]).moments

    parts = read_on_workers(files[:1], client, SeriesOptions(), ExactSeriesTable, by_clock=True)
    before, held = parts.added(moments_of, add), distributed.futures_of(parts.held[0])
    client.replicate(held)
    for worker in client.who_has(held)[held[0].key]:
        assert client.submit(moments_of, held[0], workers=worker, pure=False).result() == before


def test_the_command(files, cluster_address, capsys, tmp_path):
    arguments = ["motifs", *files, "--window", "1d", "--word", "4", "--normalize", "window"]
    assert run([*arguments, "--format", "json"]) == 0
    alone = capsys.readouterr().out
    on_dask = ["--scheduler", cluster_address, "--plot", str(tmp_path / "days.svg")]
    assert run([*arguments, "--format", "json", *on_dask]) == 0
    assert json.loads(capsys.readouterr().out) == json.loads(alone)
    assert "<!-- Mean, in" in (tmp_path / "days.svg").read_text()


def test_a_scheduler_that_does_not_answer(files, monkeypatch, capsys):
    monkeypatch.setattr(dask_client, "CONNECT_SECONDS", 0.3)
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{own.getsockname()[1]}"
        assert run(["motifs", *files, "--window", "4", "--word", "4", "--scheduler", address]) == 3
    assert "No Dask scheduler answered" in capsys.readouterr().err


def test_bad_input_is_explained(client, tmp_path):
    (tmp_path / "a.csv").write_text("1\n2\nthree\n4\n")
    words = dd.from_pandas(pd.DataFrame({"v": ["1", "2", "3", "x"]}), npartitions=2)
    halves = pd.DataFrame({"a": [1, 2, None, None], "b": [None, None, 3, 4]})
    for data, message in [
        (tmp_path / "a.csv", "line 3: 'three'"),
        (words, "partition 1 on, row 2: 'x'"),
        (dd.from_pandas(halves, npartitions=2), "Name the columns"),
        (words[words.v == "none"], "no series"),
        ([1, 2, 3, 4], "needs files or a Dask frame"),
    ]:
        with pytest.raises(vm.InputError, match=message):
            vm.find_motifs(data, window=2, word=2, scheduler=client)
