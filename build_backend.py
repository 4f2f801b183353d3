"""Hatchling's build, with the kernels of the commonest commands compiled into the wheel.

The first run after installing then need not compile them. Where that fails, or the processor or
numba differs later, they are compiled on first use. `pip install -C kernels=no .` leaves them out.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hatchling import build
from hatchling.build import *  # noqa: F403 (The other hooks are Hatchling's own.)

ROOT = Path(__file__).parent.absolute()
SHIPPED = ROOT / "src/veilmine/_runtime/shipped"
UNUSED = ("cryptography", "matplotlib", "openpyxl", "websockets")
# pip would take the source off PYTHONPATH where it is installed as editable.
ON_PATH = f"import sys; sys.path.insert(0, {str(ROOT / 'src')!r})"
RUN = f"{ON_PATH}; from veilmine.cli.main import main; main()"
PRIVATE = "{examples}/patients.csv --epsilon 1 --privacy-unit row"
COMMANDS = {
    "private": [f"rules {PRIVATE} --target diagnosis=copd", f"learn {PRIVATE} -o release.vmine"],
    "exact": [
        "rules {examples}/patients.csv --target diagnosis=copd",
        "itemsets {examples}/patients.csv --min-support 0.05",
        "itemsets {examples}/baskets.txt --baskets --min-support 0.01",
        "rules {examples}/patients-release.vmine --target diagnosis=copd --intervals",
        "shapes {examples}/meter.csv --window 1d --series-id meter",
    ],
}


def get_requires_for_build_wheel(config_settings=None):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    needed = [each for each in project["dependencies"] if not each.startswith(UNUSED)]
    # Elsewhere OpenDP may have no wheel, and an install without it must not fail for that.
    common = "platform_machine in 'x86_64 AMD64 arm64'"
    needed += [f"{each}; {common}" for each in project["optional-dependencies"].get("dp", ())]
    return build.get_requires_for_build_wheel(config_settings) + needed * _wanted(config_settings)


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    try:
        with ThreadPoolExecutor() as pool:
            list(pool.map(_compile, COMMANDS if _wanted(config_settings) else ()))
        return build.build_wheel(wheel_directory, config_settings, metadata_directory)
    finally:
        shutil.rmtree(SHIPPED, ignore_errors=True)


def _wanted(config_settings):
    return (config_settings or {}).get("kernels") != "no"


def _compile(group):
    """Each group has a folder of its own, since numba's cache is not safe for two writers."""
    with tempfile.TemporaryDirectory() as scratch:
        own = {"NUMBA_CACHE_DIR": scratch, "VEILMINE_SHIP_KERNELS": group}
        for line in COMMANDS[group]:
            words = [each.format(examples=ROOT / "examples") for each in shlex.split(line)]
            command = [sys.executable, "-c", RUN, *words]
            subprocess.run(command, cwd=scratch, env=os.environ | own, stdout=subprocess.DEVNULL)
