"""Reading nine text columns from Parquet, CSV and a folder, as ratios to pandas in the same run.

    python -m benchmarks.reading [--quick]

The rows are synthetic. The folder has Hive partitions of a million rows, and is read at two sizes
to show that memory stays flat. "adult" is that data set's CSV over and over, with its numbers and
Windows line ends. Imports are not timed. The best of three later reads is given too.
"""

import argparse
import gzip
import subprocess
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv as csv
import pyarrow.parquet as pq

from benchmarks.datasets import ADULT

GROUP_ROWS = 1_000_000
READERS = {
    "veilmine": (
        "from veilmine.io.layout.exact.reading import ReadOptions, read_table",
        "sum(map(len, read_table(path, ReadOptions())))",
    ),
    "pandas": ("import pandas", "len(getattr(pandas, 'read_' + path.split('.')[-1])(path))"),
}
# ru_maxrss would include the peak of this parent process.
PROGRAM = """
import re, sys, time
{}
path, times, peaks = sys.argv[1], [], []
for _ in range(4):
    start = time.perf_counter()
    rows = {}
    times.append(time.perf_counter() - start)
    peaks.append(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
print(rows, times[0], min(times[1:]), int(peaks[0]) / 1024)
"""


def write(path: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    labels = pa.array([f"category-{n}" for n in range(16)])
    size = min(rows, GROUP_ROWS)
    group = pa.table({f"c{n}": labels.take(random.integers(0, 8 + n, size)) for n in range(9)})
    writer = pq.ParquetWriter if path.suffix == ".parquet" else csv.CSVWriter
    with writer(path, group.schema) as file:
        for start in range(0, rows, size):
            file.write_table(group.slice(0, rows - start))


def write_folder(path: Path, rows: int) -> None:
    for month, start in enumerate(range(0, rows, GROUP_ROWS)):
        (partition := path / f"month={month}").mkdir(parents=True)
        write(partition / "part-0.parquet", min(GROUP_ROWS, rows - start))


def write_adult(path: Path, rows: int) -> None:
    header, *lines = gzip.decompress(ADULT.read_bytes()).splitlines()
    path.write_bytes(b"\r\n".join([header, *islice(cycle(lines), rows), b""]))


def measure(reader: str, path: Path, rows: int) -> list[float]:
    """Seconds at first, seconds later, and peak megabytes, in a process of its own."""
    program = PROGRAM.format(*READERS[reader])
    found, *figures = subprocess.check_output([sys.executable, "-c", program, path]).split()
    assert int(found) == rows
    return list(map(float, figures))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true")
    rows = 200_000 if parser.parse_args().quick else 10_000_000
    print("| File | Rows | First read, s | Later, s | Peak MB | pandas: first | later | memory |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    files = (
        ("parquet", "parquet", write, rows),
        ("csv", "csv", write, rows // 10),
        ("csv", "csv", write, rows // 2),
        ("adult", "csv", write_adult, rows // 5),
        ("folder", "parquet", write_folder, rows // 5),
        ("folder", "parquet", write_folder, rows),
    )
    for kind, extension, make, count in files:
        with tempfile.TemporaryDirectory() as folder:
            make(path := Path(folder) / f"{kind}.{extension}", count)
            own, peer = (measure(reader, path, count) for reader in READERS)
        ratios = " | ".join(f"{theirs / ours:.1f}x" for ours, theirs in zip(own, peer, strict=True))
        print(f"| {kind} | {count:,} | {own[0]:.2f} | {own[1]:.2f} | {own[2]:.0f} | {ratios} |")


if __name__ == "__main__":
    main()
