"""Timing whole processes, and printing Markdown tables."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median

# The child reports its own peak, because getrusage would include this process's from before exec.
_PEAK = """
import atexit
def _peak():
    with open("/proc/self/status") as status, open({report!r}, "w") as report:
        report.write(next(line for line in status if "VmHWM" in line).split()[1])
atexit.register(_peak)
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    output: str


def python(program: str, *arguments: object, runs: int = 1, env: dict | None = None) -> Run:
    """The median time and the highest peak of memory of a program, start-up included."""
    times, peaks = [], []
    with tempfile.NamedTemporaryFile("r") as report:
        line = [sys.executable, "-c", _PEAK.format(report=report.name) + program]
        for _ in range(runs):
            start = time.perf_counter()
            done = subprocess.run(
                [*line, *map(str, arguments)], capture_output=True, text=True, env=env
            )
            times.append(time.perf_counter() - start)
            if done.returncode:
                raise RuntimeError(done.stderr[-2000:])
            report.seek(0)
            peaks.append(int(report.read()) / 1024)
    return Run(median(times), max(peaks), done.stdout)


def veilmine(*arguments: object, runs: int = 1, env: dict | None = None) -> Run:
    return python("from veilmine.cli.main import main; main()", *arguments, runs=runs, env=env)


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Rows are printed as they come."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
