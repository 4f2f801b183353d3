"""Learning on real Dask worker processes."""

import os
import signal
import socket
import subprocess
import sys
import threading

import dask
import dask.dataframe as dd
import distributed
import numpy as np
import pyarrow as pa
import pytest

import veilmine as vm
from tests.density import naive
from veilmine.cluster.client import local_cluster
from veilmine.cluster.row_samples import RowSample, summarise
from veilmine.cluster.tables import learn_on_cluster
from veilmine.data.tally import tally_of


@pytest.fixture(scope="module")
def table():
    ages = np.random.default_rng(0).integers(18, 90, 12_000)
    return naive.random_table(0, [3, 4, 2, 3], 12_000, empty=0.02).assign(age=ages)


@pytest.fixture
def files(table, tmp_path):
    """Sorted, so that no part is like the whole."""
    ordered = table.sort_values(["c1", "age"])
    paths = [tmp_path / f"part{at}.parquet" for at in range(6)]
    for at, path in enumerate(paths):
        ordered[2000 * at : 2000 * (at + 1)].to_parquet(path, index=False, row_group_size=1000)
    return paths


def test_files_and_frames_give_the_model_of_one_machine(cluster_address, table, files, tmp_path):
    expected = naive.file_bytes(vm.learn(files), tmp_path)
    assert naive.file_bytes(vm.learn(files, scheduler=cluster_address), tmp_path) == expected
    frame = dd.from_pandas(table, npartitions=5)
    assert naive.file_bytes(vm.learn(frame, scheduler=cluster_address), tmp_path) == expected
    assert naive.file_bytes(vm.learn(frame), tmp_path) == expected


def test_past_the_buffer_trees_grow_on_a_sample_and_count_every_row(cluster_address, table, files):
    model = vm.learn(files, scheduler=cluster_address, buffer_rows=2500)
    assert model.rows == len(table)
    for items, support in vm.frequent_itemsets(
        table, min_support=0.1, method="apriori", drop="age"
    ):
        assert model.probability(items) == pytest.approx(support, abs=0.004)


def test_cuts_reach_the_workers(cluster_address, tmp_path):
    file = tmp_path / "ages.csv"
    file.write_text("age\n" + "".join(f"{n % 90}\n" for n in range(900)))
    model = vm.learn(file, cuts={"age": [18, 65]}, scheduler=cluster_address)
    assert model.density.domain.columns[0].bins.edges == (18, 65)


def test_baskets_and_updates(cluster_address, tmp_path):
    paths = [tmp_path / "a.txt", tmp_path / "b.txt"]
    paths[0].write_text("tea,milk\n" * 300)
    paths[1].write_text("tea,jam\n" * 100)
    model = vm.learn(paths, baskets=True, scheduler=cluster_address)
    assert model.probability(["tea", "jam"]) == pytest.approx(0.25, abs=0.01)
    assert vm.learn(paths, baskets=True, scheduler=cluster_address, update=model).rows == 800


def test_a_workers_error_and_warning_reach_the_user(veilmine, cluster_address, tmp_path):
    (tmp_path / "t.csv").write_text("name,x\n" + "".join(f"n{n}q,a\n" for n in range(200)))
    line = f"learn t.csv --scheduler {cluster_address} -o m.vmine"
    assert "names or ids" in veilmine(line).err
    with (tmp_path / "t.csv").open("a") as file:
        file.write("n,a\n" * 50_000 + "a,b,c\n")
    assert "50202" in veilmine(line, code=2).err.replace(",", "")


@pytest.mark.slow
def test_killing_a_worker_in_mid_run_changes_nothing(table, tmp_path):
    started, resume = tmp_path / "started", tmp_path / "resume"

    def stall_once(part, partition_info=None):
        import time

        if partition_info["number"] == 3 and not resume.exists():
            (tmp_path / "pid").write_text(str(os.getpid()))
            (tmp_path / "pid").rename(started)
            time.sleep(120)
        return part

    def kill():
        while not done.wait(0.05):
            if started.exists():
                resume.touch()
                return os.kill(int(started.read_text()), signal.SIGKILL)
        return None

    frame = dd.from_pandas(table, npartitions=6)
    done, killer = threading.Event(), threading.Thread(target=kill)
    with local_cluster(2) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        killer.start()
        try:
            model = vm.learn(frame.map_partitions(stall_once, meta=frame._meta), scheduler=client)
        finally:
            done.set()
    assert resume.exists()
    assert naive.file_bytes(model, tmp_path) == naive.file_bytes(vm.learn(table), tmp_path)


def test_an_unreachable_scheduler_is_named(veilmine, files, monkeypatch):
    monkeypatch.setattr("veilmine.cluster.client.CONNECT_SECONDS", 1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        said = veilmine(f"learn {files[0]} --scheduler {address} -o m.vmine", code=3).err
    assert f"No Dask scheduler answered at {address}" in said


def test_what_needs_one_machine_is_refused(table, files):
    with pytest.raises(vm.InputError, match="one machine"):
        vm.learn(files, scheduler="local", half_life=100)
    with pytest.raises(vm.InputError, match="needs files or a Dask frame"):
        vm.learn(table, scheduler="local")


@pytest.mark.slow
def test_a_frame_can_be_learned_twice_in_a_process_without_a_cluster():
    script = (
        "import dask.dataframe as dd, veilmine as vm;"
        "frame = dd.from_dict({'a': list('xy') * 100, 'b': list('uuvv') * 50}, npartitions=2);"
        "print(vm.learn(frame).rows, vm.learn(frame).rows)"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"200", b"200"]


def test_parts_past_the_buffer_and_within_it_keep_every_value(table, tmp_path):
    paths = [tmp_path / "large.parquet", tmp_path / "small.parquet"]
    table.to_parquet(paths[0])
    table[:3].assign(c0="once").to_parquet(paths[1])
    with dask.config.set(scheduler="synchronous"):
        model = learn_on_cluster(paths, None, None, buffer_rows=2500, chains=1)
    assert model.rows == len(table) + 3
    assert model.density.totals[0][model.density.domain.columns[0].codes["once"]] == 3


def test_a_summary_keeps_the_totals_of_a_survey_in_few_rows(table):
    tally = tally_of(pa.RecordBatch.from_pandas(table)).collapsed()
    summary = summarise(RowSample(tally, len(table))).tally
    assert len(summary.weights) < 100 and summary.weights.sum() == len(table)
    for column in range(table.shape[1]):
        assert np.array_equal(summary.totals(column), tally.totals(column))
