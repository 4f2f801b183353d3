"""Cached kernels load without the modules that only compiling needs."""

import os
import subprocess
import sys

import pytest

ENV = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA")}
PROGRAM = """
import sys
import numpy as np
from veilmine._runtime.compiled import kernel

@kernel
def distinct(values):
    seen = {}
    for value in values:
        seen[value] = 1
    return len(seen), np.sort(values)[0]

print(*distinct(np.array([3.0, 1.0, 3.0])), "numba.np.linalg" in sys.modules)
"""


@pytest.mark.slow
def test_a_second_process_loads_a_kernel_without_the_compiler(tmp_path):
    (script := tmp_path / "program.py").write_text(PROGRAM)
    runs = [subprocess.check_output([sys.executable, script], text=True, env=ENV) for _ in range(2)]
    assert runs == ["2 1.0 True\n", "2 1.0 False\n"]
    later = "import numba; numba.version_info = numba.version_info._replace(short=(9, 0));"
    line = [
        sys.executable,
        "-c",
        f"{later} import runpy; runpy.run_path({str(script)!r}, None, '__main__')",
    ]
    assert subprocess.check_output(line, text=True, env=ENV) == "2 1.0 True\n"  # Its own way.


@pytest.mark.slow
@pytest.mark.parametrize("part", ["nbi", "nbc"])
def test_an_emptied_cache_file_is_written_again(tmp_path, part):
    (script := tmp_path / "program.py").write_text(PROGRAM.replace("np.sort(values)", "values"))
    subprocess.check_output([sys.executable, script], env=ENV)
    (file,) = tmp_path.rglob(f"*.{part}")
    file.write_bytes(b"")
    assert subprocess.check_output([sys.executable, script], env=ENV).startswith(b"2 3.0")
    assert file.stat().st_size > 100


@pytest.mark.slow
def test_shipped_code_serves_an_empty_cache_until_its_source_changes(tmp_path):
    program = PROGRAM.replace("np.sort(values)", "values") + "print(len(distinct.stats.cache_hits))"
    shipped = "import veilmine._runtime.compiled as c; c._SHIPPED = c.Path(__file__).with_name('s')"
    hits = []
    for run, (edit, group) in enumerate([("", "all"), ("", ""), ("  # edited", "")]):
        (script := tmp_path / "program.py").write_text(shipped + program + edit)
        own = {"NUMBA_CACHE_DIR": str(tmp_path / str(run)), "VEILMINE_SHIP_KERNELS": group}
        hits += subprocess.check_output([sys.executable, script], env=ENV | own).split()[-1:]
    assert hits == [b"0", b"1", b"0"]
