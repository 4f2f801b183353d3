"""Motif discovery beside pyts, saxpy and numpy.sum, and its growth with the size of a file.

    python benchmarks/motifs.py [--readings 100000000] [--runs 3] [--only memory|sliding|file]

Veilmine's time is all of `find_motifs`: exact moments, words, centres, occurrences, shapes and
information loss. The peers stop at the word counts. Times are the best of the runs, warmed up.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from veilmine.finding import find_motifs
from veilmine.threads import thread_count

WINDOW, WORD, ALPHABET = 96, 8, 4
# The child reports its own peak, because getrusage would include this process's from before exec.
MEASURED_RUN = """
import sys
from veilmine.cli.main import run
assert run(sys.argv[1:]) == 0
print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""


def readings(count: int, seed: int = 0) -> np.ndarray:
    """A daily wave with a level for each day, and noise."""
    chance = np.random.default_rng(seed)
    days = chance.normal(0, 0.5, (count // WINDOW, WINDOW))
    days += np.sin(np.arange(WINDOW) * 2 * np.pi / WINDOW)
    days += chance.normal(10, 0.5, (len(days), 1))
    return days.ravel()


def best(work: Callable[[], object], runs: int) -> tuple[float, float]:
    """The least wall time and the least CPU time."""
    times = []
    for _ in range(runs):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    return min(wall for wall, _ in times), min(cpu for _, cpu in times)


def pyts_counts(values: np.ndarray, normalize: str) -> np.ndarray:
    """Scaling comes after PAA, where it is cheapest."""
    from pyts.approximation import PiecewiseAggregateApproximation, SymbolicAggregateApproximation

    windows = values.reshape(-1, WINDOW)
    means = PiecewiseAggregateApproximation(window_size=WINDOW // WORD).transform(windows)
    axis = 1 if normalize == "window" else None
    means = (means - means.mean(axis, keepdims=True)) / windows.std(axis, keepdims=True)
    sax = SymbolicAggregateApproximation(n_bins=ALPHABET, strategy="normal", alphabet="ordinal")
    return np.unique(sax.transform(means) @ ALPHABET ** np.arange(WORD), return_counts=True)[1]


def side_by_side(count: int, runs: int) -> None:
    values = readings(count)
    limit, _ = best(values.sum, runs)
    print(f"Side by side, {len(values):,} readings; numpy.sum takes {limit:.3f} s")
    for normalize in ("global", "window"):
        search = partial(find_motifs, window=WINDOW, word=WORD, normalize=normalize)
        sample = values[: 1000 * WINDOW]
        assert search(sample)[0].count == pyts_counts(sample, normalize).max()
        ours, our_cpu = best(partial(search, values), runs)
        peer, peer_cpu = best(partial(pyts_counts, values, normalize), runs)
        print(
            f"  {normalize}: {ours:.3f} s ({our_cpu:.3f} CPU), pyts {peer:.3f} s ({peer_cpu:.3f} "
            f"CPU): {peer / ours:.1f} times as fast, {ours / limit:.1f} times numpy.sum's time"
        )


def sliding(count: int, runs: int) -> None:
    from saxpy.sax import sax_via_window

    values = readings(count)
    sample = values[:20_000]
    peer_rate = len(sample) / best(partial(sax_via_window, sample, WINDOW, WORD, ALPHABET), runs)[0]
    print(f"Sliding, {len(values):,} readings; saxpy does {peer_rate:,.0f} a second on 20,000")
    for window in (WINDOW, 10 * WINDOW, 100 * WINDOW):
        search = partial(find_motifs, window=window, word=WORD, step=1, normalize="window")
        search(sample)
        wall, cpu = best(partial(search, values), runs)
        rate = len(values) / wall
        versus = f": {rate / peer_rate:,.0f} times saxpy's rate" * (window == WINDOW)
        print(f"  window {window}: {wall:.2f} s ({cpu:.2f} CPU), {rate:,.0f} a second{versus}")


def write_csv(path: Path, count: int, timed: bool) -> None:
    piece = WINDOW * 2**12
    with path.open("wb") as file:
        for first in range(0, count, piece):
            columns = {"value": readings(min(piece, count - first), first).round(3)}
            if timed:
                minutes = first + np.arange(len(columns["value"]))
                columns["time"] = (minutes * 60).astype("datetime64[s]")
            options = pyarrow.csv.WriteOptions(include_header=first == 0)
            pyarrow.csv.write_csv(pa.table(columns), file, options)


def from_file(count: int, runs: int) -> None:
    print("From a CSV file, as a whole process")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "series.csv")
        search = ["motifs", str(path), "--window", str(WINDOW), "--word", str(WORD)]
        for timed in (False, True):
            for size in (count // 16, count // 4, count):
                write_csv(path, size, timed)
                seconds, peak = [], 0
                for _ in range(runs):
                    started = time.perf_counter()
                    printed = subprocess.check_output([sys.executable, "-c", MEASURED_RUN, *search])
                    seconds.append(time.perf_counter() - started)
                    peak = int(printed.split()[-1])
                kind = "with timestamps" if timed else "bare"
                print(f"  {size:,} readings, {kind}: {min(seconds):.2f} s, {peak / 1024:.0f} MB")


def main() -> None:
    parts = {"memory": side_by_side, "sliding": sliding, "file": from_file}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--readings", type=int, default=100_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    print(f"{thread_count()} threads of {os.cpu_count()} cores; window {WINDOW}, word {WORD}")
    for name, part in parts.items():
        if arguments.only in (None, name):
            part(arguments.readings, arguments.runs)


if __name__ == "__main__":
    main()
