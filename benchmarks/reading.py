"""Reading nine text columns from Parquet, CSV and a folder, as ratios to pandas in the same run.

    python benchmarks/reading.py [--quick]

The rows are synthetic: 10 million in Parquet, and a tenth as many in CSV. The folder has
Hive partitions of a million rows, and is read at two sizes to show that memory stays flat.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv as csv
import pyarrow.parquet as pq

GROUP_ROWS = 1_000_000
READERS = {
    "veilmine": (
        "from veilmine.io.inference.tables import ReadOptions, read_table",
        "sum(map(len, read_table(path, ReadOptions())))",
    ),
    "pandas": ("import pandas", "len(getattr(pandas, 'read_' + path.split('.')[-1])(path))"),
}
# ru_maxrss would include the peak of this parent process.
PROGRAM = """
import re, sys, time
{}
path, start = sys.argv[1], time.perf_counter()
rows = {}
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(rows, time.perf_counter() - start, int(peak) / 1024)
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


def measure(reader: str, path: Path, rows: int) -> tuple[float, float]:
    """Seconds and peak megabytes, in a process of its own."""
    program = PROGRAM.format(*READERS[reader])
    found, seconds, peak = subprocess.check_output([sys.executable, "-c", program, path]).split()
    assert int(found) == rows
    return float(seconds), float(peak)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true")
    rows = 200_000 if parser.parse_args().quick else 10_000_000
    print("| File | Rows | Seconds | Peak MB | pandas: time | pandas: memory |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        sizes = (("parquet", rows), ("csv", rows // 10), ("folder", rows // 5), ("folder", rows))
        for kind, count in sizes:
            path = Path(folder) / f"{kind}-{count}.{'csv' if kind == 'csv' else 'parquet'}"
            (write_folder if kind == "folder" else write)(path, count)
            (seconds, peak), (peer_seconds, peer_peak) = (measure(r, path, count) for r in READERS)
            print(
                f"| {kind} | {count:,} | {seconds:.2f} | {peak:.0f} "
                f"| {peer_seconds / seconds:.1f}x | {peer_peak / peak:.1f}x |"
            )


if __name__ == "__main__":
    main()
