"""Motif discovery beside pyts, saxpy, stumpy and numpy.sum; from growing files; and on Dask.

    python -m benchmarks.motifs [--quick] [--runs 3] [--only PART]

Veilmine's time is all of `find_motifs`: exact moments, words, centres, occurrences, shapes and
information loss. pyts and saxpy stop at the words. Times in memory are the best of the runs, warmed
up; those of whole processes are the median.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

import veilmine as vm
from benchmarks.measuring import python, table, veilmine
from veilmine._runtime.threads import thread_count

WINDOW, WORD, ALPHABET = 96, 8, 4
SHAPE = {"window": WINDOW, "word": WORD}
FILES = 16

Rows = Iterator[list[object]]

# Each program prints how long its search took, once compiled on the first readings.
_TIMED = """
import sys, time, numpy as np
{setup}
values = np.load(sys.argv[1])
search(values[:9600])
start = time.perf_counter()
search(values)
print(time.perf_counter() - start)
"""
_OURS = f"""
import veilmine
def search(values):
    veilmine.find_motifs(values, window={WINDOW}, word={WORD}, normalize="window", step=%d)
"""
_PYTS = """
from benchmarks.motifs import pyts_counts
def search(values):
    pyts_counts(values, "window")
"""
_STUMP = f"""
import stumpy
def search(values):
    stumpy.motifs(values, stumpy.stump(values, {WINDOW}).P_, max_motifs=5, max_matches=None)
"""
_SCRUMP = f"""
import stumpy
def search(values):
    rough = stumpy.scrump(values, {WINDOW}, percentage=0.01, pre_scrump=True)
    rough.update()
    stumpy.motifs(values, rough.P_, max_motifs=5, max_matches=None)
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


def side_by_side(count: int, runs: int) -> Rows:
    """Windows side by side, in memory"""
    yield [
        "Normalisation",
        "Readings",
        "Veilmine, s (CPU)",
        "pyts, s (CPU)",
        "Times as fast",
        "Times numpy.sum's time",
    ]
    values = readings(count)
    limit, _ = best(values.sum, runs)
    for normalize in ("global", "window"):
        search = partial(vm.find_motifs, **SHAPE, normalize=normalize)
        sample = values[: 1000 * WINDOW]
        assert search(sample)[0].count == pyts_counts(sample, normalize).max()
        ours = best(partial(search, values), runs)
        peer = best(partial(pyts_counts, values, normalize), runs)
        ratios = f"{peer[0] / ours[0]:.1f} ({peer[1] / ours[1]:.1f})", f"{ours[0] / limit:.1f}"
        yield [normalize, f"{len(values):,}", _seconds(ours), _seconds(peer), *ratios]


def sliding(count: int, runs: int) -> Rows:
    """Sliding windows, in memory"""
    from saxpy.sax import sax_via_window

    yield ["Tool", "Window", "Readings", "s (CPU)", "Readings a second", "Times saxpy's rate"]
    values = readings(count)
    sample = values[:20_000]
    peer = best(partial(sax_via_window, sample, WINDOW, WORD, ALPHABET), runs)
    peer_rate = len(sample) / peer[0]
    yield ["saxpy", WINDOW, f"{len(sample):,}", _seconds(peer), f"{peer_rate:,.0f}", 1]
    for window in (WINDOW, 10 * WINDOW, 100 * WINDOW):
        search = partial(vm.find_motifs, window=window, word=WORD, step=1, normalize="window")
        search(sample)
        ours = best(partial(search, values), runs)
        rate = len(values) / ours[0]
        versus = f"{rate / peer_rate:,.0f}" * (window == WINDOW)
        yield ["Veilmine", window, f"{len(values):,}", _seconds(ours), f"{rate:,.0f}", versus]


def processes(count: int, runs: int) -> Rows:
    """Whole processes on a .npy file. stumpy answers a finer question: nearest neighbours"""
    yield ["Tool", "Readings", "Process, s", "Search alone, s", "Peak MB"]
    contests = {
        count: {"Veilmine, side by side": _OURS % WINDOW, "pyts": _PYTS},
        max(count // 1000, 20_000): {
            "Veilmine, sliding": _OURS % 1,
            "stumpy, exact (stump)": _STUMP,
            "stumpy, approximate (scrump at 1%)": _SCRUMP,
        },
    }
    with tempfile.TemporaryDirectory() as folder:
        for size, tools in contests.items():
            np.save(path := Path(folder, "series.npy"), readings(size))
            for name, setup in tools.items():
                run = python(_TIMED.format(setup=setup), path, runs=runs)
                times = f"{run.seconds:.2f}", f"{float(run.output):.3f}"
                yield [name, f"{size:,}", *times, f"{run.megabytes:.0f}"]


def write_csv(path: Path, count: int, timed: bool, seed: int = 0) -> None:
    piece = WINDOW * 2**12
    with path.open("wb") as file:
        for first in range(0, count, piece):
            columns = {"value": readings(min(piece, count - first), seed + first).round(3)}
            if timed:
                minutes = first + np.arange(len(columns["value"]))
                columns["time"] = (minutes * 60).astype("datetime64[s]")
            options = pyarrow.csv.WriteOptions(include_header=first == 0)
            pyarrow.csv.write_csv(pa.table(columns), file, options)


def from_file(count: int, runs: int) -> Rows:
    """From a CSV file, as a whole process"""
    yield ["File", "Readings", "s", "Peak MB"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "series.csv")
        for kind, timed in (("bare", False), ("with timestamps", True)):
            for size in (count // 16, count // 4, count):
                write_csv(path, size, timed)
                run = veilmine("motifs", path, "--window", WINDOW, "--word", WORD, runs=runs)
                yield [kind, f"{size:,}", f"{run.seconds:.2f}", f"{run.megabytes:.0f}"]


def on_dask(count: int, runs: int) -> Rows:
    """On Dask: 16 CSV files with timestamps, and one-thread workers that are already running"""
    import distributed

    from veilmine.cluster.client import local_cluster

    yield ["Windows", "Readings", "One worker, s", "Two workers, s", "Times as fast"]
    size = count // 4 // FILES
    searches = {"side by side": SHAPE, "sliding": {**SHAPE, "step": 1, "normalize": "window"}}
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.csv") for number in range(FILES)]
        for number, path in enumerate(paths):
            write_csv(path, size, True, number)
        seconds: dict[str, list[float]] = {name: [] for name in searches}
        for workers in (1, 2):
            with local_cluster(workers) as cluster, distributed.Client(cluster) as client:
                for name, options in searches.items():
                    search = partial(vm.find_motifs, paths, **options)
                    assert str(search(scheduler=client)) == str(search())
                    seconds[name].append(best(partial(search, scheduler=client), runs)[0])
    for name, (one, two) in seconds.items():
        yield [name, f"{size * FILES:,}", f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}"]


def _seconds(times: tuple[float, float]) -> str:
    return "{:.3f} ({:.3f})".format(*times)


PARTS = {
    "memory": side_by_side,
    "sliding": sliding,
    "processes": processes,
    "file": from_file,
    "dask": on_dask,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="one run, on 4 million readings")
    parser.add_argument("--readings", type=int, default=100_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=PARTS)
    arguments = parser.parse_args()
    size = (4_000_000, 1) if arguments.quick else (arguments.readings, arguments.runs)
    print(f"{thread_count()} threads of {os.cpu_count()} cores; window {WINDOW}, word {WORD}")
    for name, part in PARTS.items():
        if arguments.only in (None, name):
            rows = part(*size)
            table(part.__doc__, next(rows), rows)


if __name__ == "__main__":
    main()
