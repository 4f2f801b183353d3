"""The first run after installing against a later one, and two private fits at once against one.

    python -m benchmarks.starting [--quick]

It installs this checkout twice into a temporary folder, with and without compiled kernels, which
needs the package index. `--quick` installs it only with them.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.datasets import ADULT, NINE
from benchmarks.measuring import python, table, veilmine

ROOT = Path(__file__).parent.parent
RULES = ["rules", ROOT / "examples/patients.csv", "--target", "diagnosis=copd"]
RUNS = {"exact": RULES, "private": [*RULES, "--epsilon", 1, "--privacy-unit", "row"]}
TWO_FITS = f"""
import sys, time, veilmine as vm
def fit():
    start = time.perf_counter()
    vm.learn({str(ADULT)!r}, columns={NINE!r}, epsilon=1, privacy_unit="row")
    return time.perf_counter() - start
from concurrent.futures import ThreadPoolExecutor
fit()
alone = fit()
with ThreadPoolExecutor(2) as pool:
    print(alone, max(pool.map(lambda _: fit(), range(2))))
"""


def environment(**own: object) -> dict[str, str]:
    """This one, without settings for numba's cache or for threads."""
    kept = {k: v for k, v in os.environ.items() if not (k.startswith("NUMBA") or "THREADS" in k)}
    return kept | {name: str(value) for name, value in own.items()}


def first_runs(scratch: Path) -> Iterator[Sequence[object]]:
    for kernels in ("yes",) if "--quick" in sys.argv else ("yes", "no"):
        began, target = time.perf_counter(), scratch / kernels
        install = [
            "install",
            "--quiet",
            "--no-deps",
            "--target",
            target,
            "-C",
            f"kernels={kernels}",
        ]
        subprocess.run([sys.executable, "-m", "pip", *install, ROOT], check=True, env=environment())
        installing = f"{time.perf_counter() - began:.0f}"
        for name, line in RUNS.items():
            own = environment(PYTHONPATH=target, NUMBA_CACHE_DIR=scratch / f"{kernels}-{name}")
            first, later = (veilmine(*line, env=own).seconds for _ in range(2))
            yield kernels, installing, name, f"{first:.1f}", f"{later:.1f}", f"{first / later:.1f}"


if __name__ == "__main__":
    header = ["Kernels in the wheel", "Installing", "Run", "First", "Later", "Ratio"]
    with tempfile.TemporaryDirectory() as folder:
        table("After installing, in seconds", header, first_runs(Path(folder)))
    if ADULT.exists():
        alone, both = map(float, python(TWO_FITS, env=environment()).output.split())
        row = f"{alone:.1f}", f"{both:.1f}", f"{both / alone:.1f}"
        table("Private fits of Adult's nine, in seconds", ["One", "Two at once", "Ratio"], [row])
