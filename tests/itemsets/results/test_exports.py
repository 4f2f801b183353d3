"""A release's guarantee goes with its results, in the file or beside it."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pyarrow.parquet as pq
import pytest

import veilmine as vm


@pytest.fixture(scope="module")
def release(model):
    return vm.protect(model, sensitive=["c"], t=0.4)


@pytest.mark.filterwarnings("ignore::veilmine.VeilmineWarning")
@pytest.mark.parametrize("support", [0.1, 1])
@pytest.mark.parametrize("mine", [vm.frequent_itemsets, vm.association_rules])
def test_formats_with_room_carry_the_guarantee(release, mine, support, tmp_path):
    found = mine(release, min_support=support)
    for extension in ("parquet", "pmml", "spmf"):
        found.save(tmp_path / f"r.{extension}")
    stored = pq.read_schema(tmp_path / "r.parquet").metadata[b"veilmine.guarantee"]
    extension = ElementTree.parse(tmp_path / "r.pmml").find("{*}Header/{*}Extension")
    assert json.loads(stored) == json.loads(extension.get("value")) == release.guarantee
    comment, *lines = (tmp_path / "r.spmf").read_text().splitlines()
    assert (comment, len(lines)) == (f"# {release.guarantee['summary']}", len(found))


def test_the_command_repeats_what_a_csv_has_no_room_for(release, veilmine):
    release.save("r.vmine")
    printed = veilmine("itemsets r.vmine --min-support 0.1 -o r.csv").err
    assert release.guarantee["summary"] in printed and "estimated from a model" in printed
    assert list(pd.read_csv("r.csv")) == ["items", "support"]
    veilmine("itemsets r.vmine --min-support 0.1 -o r.parquet")
    assert b"veilmine.guarantee" in pq.read_schema(Path("r.parquet")).metadata
