"""The command where it was installed without extras, or where nothing may be written."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import veilmine

WITHOUT_EXTRAS = """
import sys
from importlib.abc import MetaPathFinder

class Absent(MetaPathFinder):
    def find_spec(self, name, path, target=None):
        if name in ("pandas", "polars", "dask", "distributed", "opendp"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Absent())
import veilmine
from veilmine.cli.main import run

for line in sys.argv[1:]:
    print(run(line.split()), file=sys.stderr)
try:
    veilmine.frequent_itemsets([["a"]], method="apriori").to_pandas()
except veilmine.InputError as error:
    print(error, file=sys.stderr)
"""


def test_the_main_jobs_need_no_extra_and_the_others_name_theirs(examples, tmp_path):
    motifs = "motifs meter.csv --window 1d --word 4 --series-id meter --normalize window"
    lines = [
        f"report patients.csv -o {tmp_path / 'r.html'}",
        f"rules baskets.txt --baskets -o {tmp_path / 'r.parquet'}",
        motifs,
        f"{motifs} --epsilon 1",
        f"learn patients.csv --scheduler local -o {tmp_path / 'm.vmine'}",
    ]
    command = [sys.executable, "-c", WITHOUT_EXTRAS, *lines]
    told = subprocess.run(command, cwd=examples, capture_output=True, text=True).stderr.splitlines()
    assert [line for line in told if line.isdigit()] == ["0", "0", "0", "2", "2"]
    advice = [line.partition("run: ")[2] for line in told if "extra" in line]
    assert advice == [f'pip install ".[{extra}]"' for extra in ("dp", "cluster", "all")]


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/null")
@pytest.mark.slow
def test_a_read_only_install_with_no_home_works(tmp_path):
    package = tmp_path / "veilmine"
    source = Path(veilmine.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    # Permissions would not stop root, but a file in a folder's place stops anyone.
    for marker in list(package.rglob("__init__.py")):
        marker.with_name("__pycache__").touch()
    before = set(tmp_path.rglob("*"))
    line = "itemsets - --baskets --method apriori --min-count 2 --format json"
    done = subprocess.run(
        [sys.executable, "-m", "veilmine", *line.split()],
        input="a,b\na\n",
        cwd=tmp_path,
        env={"HOME": os.devnull, "PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert json.loads(done.stdout)["itemsets"] == [{"items": ["a"], "support": 1, "count": 2}]
    assert "Compiling kernels" in done.stderr and "Traceback" not in done.stderr
    assert set(tmp_path.rglob("*")) == before


def test_the_command_leaves_scipy_whole():
    script = (
        "import atexit; from veilmine.cli.main import main;"
        "atexit.register(lambda: print(__import__('scipy.stats').stats.norm.cdf(0))); main()"
    )
    done = subprocess.run([sys.executable, "-c", script, "--version"], capture_output=True)
    assert done.stdout.split()[-1] == b"0.5"
