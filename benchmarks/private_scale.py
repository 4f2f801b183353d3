"""Peak memory of private runs and of `confirm` as the rows grow, and one Dask worker against two.

The rows are Adult's nine text columns, drawn again and again, with a person for every four rows,
who lie anywhere in the file. Baskets are those of retail, drawn likewise, with no list of items.
Memory is measured on two runs at a time, so their seconds are only rough.
"""

import argparse
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.datasets import adult_nine
from benchmarks.measuring import table, veilmine
from benchmarks.private_baskets import baskets_of
from veilmine.cluster.client import local_cluster

BLOCK = 200_000
MOST_BASKETS = 10_000_000
RULES = "education=Masters -> income=>50K\ngender=Female, race=White -> income=>50K\n"


def write_rows(path: Path, rows: int) -> Path:
    chance, adult = np.random.default_rng(0), pa.Table.from_pandas(adult_nine().astype(str))
    blocks = (
        adult.take(chance.integers(len(adult), size=BLOCK)).append_column(
            "person", pa.array(chance.integers(rows // 4, size=BLOCK))
        )
        for _ in range(rows // BLOCK)
    )
    first = next(blocks).replace_schema_metadata()
    with pq.ParquetWriter(path, first.schema) as writer:
        for block in chain([first], blocks):
            writer.write_table(block.replace_schema_metadata())
    return path


def write_baskets(path: Path, rows: int) -> Path:
    lines = np.array([",".join(basket) + "\n" for basket in baskets_of("retail")], object)
    with path.open("w") as file:
        for seed in range(rows // BLOCK):
            file.writelines(np.random.default_rng(seed).choice(lines, BLOCK))
    return path


def memory(files: dict[int, Path]) -> Iterator[list[object]]:
    first: dict[str, float] = {}
    for size, rows in files.items():
        (rules := rows.with_name("rules.txt")).write_text(RULES)
        baskets = write_baskets(
            rows.with_name("baskets.csv"), count := min(size // 2, MOST_BASKETS)
        )
        private, by_person = ["--epsilon", 1], [rows, "--person", "person"]
        outputs = [["-o", rows.with_name(f"{name}.vmine")] for name in "ab"]
        lines = {
            "learn --person": ["learn", *by_person, *private, *outputs[0]],
            "learn --baskets": ["learn", baskets, "--baskets", *private, *outputs[1]],
            "confirm --person": ["confirm", rules, *by_person],
            "the same, private": ["confirm", rules, *by_person, *private],
        }
        with ThreadPoolExecutor(2) as pool:
            runs = list(pool.map(lambda line: veilmine(*line), lines.values()))
        for name, run in zip(lines, runs, strict=True):
            ratio = run.megabytes / first.setdefault(name, run.megabytes)
            units = count if "baskets" in name else size
            yield [name, f"{units:,}", f"{run.megabytes:.0f}", f"{ratio:.2f}", f"{run.seconds:.0f}"]


def workers(rows: Path, size: int) -> Iterator[list[object]]:
    line = ["learn", rows, "--person", "person", "--epsilon", 1, "-o", rows.with_name("a.vmine")]
    times = []
    for count in (1, 2):
        with local_cluster(count) as cluster:
            times.append(veilmine(*line, "--scheduler", cluster.scheduler_address).seconds)
        yield [count, f"{size:,}", f"{times[-1]:.1f}", f"{times[0] / times[-1]:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only 400,000 rows")
    parser.add_argument("--only", choices=["memory", "dask"])
    parser.add_argument("--most", type=int, default=40_000_000, metavar="ROWS")
    asked = parser.parse_args()
    most = 400_000 if asked.quick else asked.most
    with tempfile.TemporaryDirectory() as folder:
        fewer = [size for size in (400_000, 4_000_000) if size < most and asked.only != "dask"]
        files = {size: write_rows(Path(folder, f"{size}.parquet"), size) for size in (*fewer, most)}
        if asked.only != "dask":
            header = ["Run", "Rows", "Peak MB", "Against the fewest rows", "Seconds"]
            table("Memory on one machine", header, memory(files))
        if asked.only != "memory":
            header = ["Workers", "Rows", "Seconds", "Speed against one"]
            table("learn --person --epsilon 1 on Dask", header, workers(files[most], most))


if __name__ == "__main__":
    main()
