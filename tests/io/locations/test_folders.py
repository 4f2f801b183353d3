import hashlib
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import veilmine as vm
from tests.io.stores import cells, itemsets, private_cells, survey
from tests.series.private import read_private
from veilmine.errors import InputError
from veilmine.federation.options import ShareSpec
from veilmine.federation.store.sharing import new_dataset
from veilmine.io.locations.paths import paths_of, shared_paths
from veilmine.series.read.exact import read_series
from veilmine.series.read.series_options import SeriesOptions

each_format = pytest.mark.parametrize("kind", ["parquet", "feather", "csv"])


def partitioned(folder, frame, by, kind="parquet"):
    ds.write_dataset(
        pa.table(frame), folder, format=kind, partitioning=by, partitioning_flavor="hive"
    )
    (folder / "_SUCCESS").touch()
    return folder


def write(folder, *names, text="a\nx\n"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def shared(data):
    return new_dataset("d", data, ShareSpec(), allowed=["row"])


def test_folders_and_patterns_give_their_data_files_in_order(tmp_path):
    folder = tmp_path / "data [1]"
    write(folder, "b.csv", "a.csv", "old/c.csv", "_SUCCESS", ".~lock.a.csv#", "~$a.csv")
    write(folder, "a.csv.lock", "README.txt", "_temporary/d.csv", ".git/e.csv")
    (folder / "old" / "up").symlink_to(folder)

    def names(data):
        return [Path(path).name for path in paths_of(data)]

    assert names(folder) == names(folder / "**" / "*.csv") == ["a.csv", "b.csv", "c.csv"]
    assert names(folder / "?.csv") == names(folder / "*.csv*") == ["a.csv", "b.csv"]


@pytest.mark.parametrize(
    ("files", "named", "message"),
    [
        (["_SUCCESS"], ".", "no data file"),
        (["a.csv"], "*.tsv", "no file matches"),
        (["a.csv", "a.parquet"], ".", "several formats"),
        *(
            (["t/data/y=1/a.parquet", f"t/{log}"], named, "deleted rows")
            for log in ("_delta_log/0.json", "metadata/v1.metadata.json", ".hoodie/1.commit")
            for named in (".", "t/*", "**/*.parquet", "t/data", "t/data/y=1/a.parquet")
        ),
    ],
)
def test_what_is_not_one_table_is_refused(tmp_path, files, named, message):
    write(tmp_path, *files)
    with pytest.raises(InputError, match=message):
        cells(tmp_path / named)


@each_format
def test_a_partitioned_table_gives_the_itemsets_of_its_csv(tmp_path, kind):
    survey().to_csv(tmp_path / "t.csv", index=False)
    folder = partitioned(tmp_path / "t", survey(), ["year", "region"], kind)
    expected = itemsets(tmp_path / "t.csv")
    assert itemsets(folder) == itemsets(folder / "year=*") == expected
    assert itemsets(sorted(folder.rglob(f"*.{kind}"))) == expected
    assert itemsets(ds.dataset(folder, format=kind, partitioning="hive")) == expected
    assert itemsets(folder, columns="year") == itemsets(tmp_path / "t.csv", columns="year")


@each_format
def test_in_a_private_run_a_partition_is_text_whatever_the_others_are(tmp_path, kind):
    frame = pd.DataFrame({"code": ["007", "1", None], "a": list("xyz")})
    folder = partitioned(tmp_path / "t", frame, ["code"], kind)
    rows = [{"code": "007", "a": "x"}, {"code": "1", "a": "y"}, {"code": None, "a": "z"}]
    assert private_cells(folder, ["code", "a"]) == rows
    assert private_cells(folder, ["code"]) == [{"code": row["code"]} for row in rows]


def test_a_column_that_the_file_holds_is_read_once(tmp_path):
    write(tmp_path, "a=1/p.csv", text="a,b\n1,x\n")
    assert cells(tmp_path) == private_cells(tmp_path, ["a", "b"]) == [{"a": "1", "b": "x"}]


def test_a_partition_is_no_item_but_may_name_the_basket(tmp_path):
    expected = itemsets([["tea", "jam"], ["tea"]])
    flags = pd.DataFrame({"tea": [1, 1], "jam": [1, 0], "month": [1, 2]})
    assert itemsets(partitioned(tmp_path / "wide", flags, ["month"]), baskets=True) == expected
    lines = pd.DataFrame({"order": [1, 1, 2], "product": ["tea", "jam", "tea"]})
    folder = partitioned(tmp_path / "long", lines, ["order"])
    assert itemsets(folder, basket_id="order", item="product") == expected


@each_format
@pytest.mark.parametrize("read", [read_series, read_private])
def test_a_partition_may_name_the_series(tmp_path, kind, read):
    frame = pd.DataFrame({"meter": np.repeat(["a", "b"], [30, 20]), "kwh": np.arange(50.0)})
    folder = partitioned(tmp_path / "t", frame, ["meter"], kind)
    options = SeriesOptions.of(series_id="meter", value="kwh", time=False)
    for data in (folder, ds.dataset(folder, format=kind, partitioning="hive")):
        found = read(data, options, by_clock=False)
        assert {each.name: len(each) for each in found} == {"a": 30, "b": 20}


def test_only_a_dataset_of_whole_files_is_handed_on_as_files(tmp_path):
    folder = partitioned(tmp_path / "t", survey(), ["year"])
    dataset = ds.dataset(folder, partitioning="hive")
    assert shared_paths(dataset) == shared(dataset).paths() == paths_of(folder)
    filtered = dataset.filter(ds.field("kids") == 1)
    assert {row["kids"] for row in cells(filtered)} == {1}
    for other in (filtered, ds.dataset(folder, schema=pa.schema({"kids": pa.int64()}))):
        with pytest.raises(InputError, match="share the file"):
            shared(other)


@pytest.mark.parametrize("named", [".", "*/*.csv"])
def test_a_shared_folder_picks_up_a_new_file(tmp_path, named):
    write(tmp_path, "month=1/p.csv")
    dataset = shared(tmp_path / named)
    seen = {dataset.fingerprint()}
    write(tmp_path, "month=2/p.csv")
    seen.add(dataset.fingerprint())
    (tmp_path / "month=2").rename(tmp_path / "month=3")
    assert [row["month"] for row in cells(dataset.paths())] == ["1", "3"]
    assert len({*seen, dataset.fingerprint()}) == 3
    assert dataset.overlaps(shared(tmp_path / "month=1" / "p.csv"))


def test_a_named_file_keeps_its_released_fingerprint(tmp_path):
    write(tmp_path, "month=1/p.csv")
    summary = json.dumps([[hashlib.sha256(b"a\nx\n").hexdigest()], {}])
    expected = hashlib.sha256(summary.encode()).hexdigest()
    assert shared(tmp_path / "month=1" / "p.csv").fingerprint() == expected


def test_a_cut_off_part_is_named_and_the_output_is_kept(tmp_path):

    for name in ("a", "b"):
        pq.write_table(pa.table(survey()), part := tmp_path / f"{name}.parquet")
    part.write_bytes(part.read_bytes()[:900])
    (output := tmp_path / "out.json").write_text("before")
    command = [sys.executable, "-m", "veilmine", "itemsets", tmp_path / "*.parquet", "-o", output]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, output.read_text()) == (2, "before")
    assert "b.parquet" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.slow
def test_workers_read_partitions(tmp_path, cluster_address):

    folder = partitioned(tmp_path / "t", survey(), ["year"])
    for data in (folder, ds.dataset(folder, partitioning="hive")):
        model = vm.learn(data, scheduler=cluster_address)
        assert model.query("year=2024").probability == pytest.approx(
            (survey().year == 2024).mean(), abs=0.02
        )
