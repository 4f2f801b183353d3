"""Tables beside the exact miners and river, as whole processes, and on Dask.

python -m benchmarks.speed [--quick] [peers] [river] [shapes] [start] [dask]
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import veilmine as vm
from benchmarks.datasets import ADULT, FOLDER, NINE, f1, supports
from benchmarks.measuring import Run, python, table, veilmine

QUICK = "--quick" in sys.argv
RUNS, MILLION = (1, 20_000) if QUICK else (3, 1_000_000)

# Each peer reads the columns as categories, which is its cheapest way, and prints a count.
_READ = """
import sys, numpy as np, pandas as pd, pyarrow.parquet as pq
names = pq.read_schema(sys.argv[1]).names
rows = pq.read_table(sys.argv[1], read_dictionary=names).to_pandas()
"""
PEERS = {
    "`value_counts`, then pyfim": _READ
    + """
import fim
# On categories, value_counts itself would list the combinations that never occur too.
counts = rows.groupby(names, observed=True, sort=False).size()
items = np.int64(counts.index.codes).T + 1000 * np.arange(len(names))
print(len(fim.fpgrowth(dict(zip(map(tuple, items.tolist()), counts.tolist())), supp=1)))
""",
    "rusket": _READ
    + """
import rusket
print(len(rusket.fpgrowth(pd.get_dummies(rows), min_support=0.01)))
""",
    "pyfim": _READ
    + """
import fim
items = np.column_stack([np.int16(rows[n].cat.codes) + 1000 * at for at, n in enumerate(names)])
print(len(fim.fpgrowth(items.tolist(), supp=1)))
""",
    "mlxtend": _READ
    + """
from mlxtend.frequent_patterns import fpgrowth
print(len(fpgrowth(pd.get_dummies(rows), min_support=0.01)))
""",
}
# Start-up is left out here, and the rows are few, which both favour river.
RIVER = """
import sys, time, pyarrow.parquet as pq
from river.tree import HoeffdingTreeClassifier
rows = next(pq.ParquetFile(sys.argv[1]).iter_batches(10_000)).to_pylist()
names = list(rows[0])
trees = [HoeffdingTreeClassifier(nominal_attributes=names, leaf_prediction="mc") for _ in names]
start = time.perf_counter()
for row in rows:
    known = {}
    for name, tree in zip(names, trees):
        tree.learn_one(known, row[name])
        known[name] = row[name]
print(len(rows) / (time.perf_counter() - start))
"""


def adult_like(folder: Path, millions: int) -> Path:
    if not (path := folder / f"adult-{millions}.parquet").exists():
        model = vm.learn(ADULT, columns=NINE)
        with pq.ParquetWriter(path, model.sample(1).schema) as file:
            for seed in range(millions):
                file.write_table(model.sample(MILLION, seed=seed))
    return path


def poker(folder: Path, millions: int) -> Path:
    if not (path := folder / f"poker-{millions}.parquet").exists():
        veilmine("generate", "poker", "--rows", millions * MILLION, "-o", path)
    return path


def cells(run: Run) -> tuple[str, str]:
    return f"{run.seconds:.2f}", f"{run.megabytes:,.0f}"


def peers(folder: Path) -> None:
    def rows() -> Iterator[Sequence[object]]:
        for millions, names in ((5, list(PEERS)), (50, list(PEERS)[:1])):
            path, output = adult_like(folder, millions), folder / "itemsets.json"
            line = "itemsets", path, "--min-support", 0.01, "-o", output
            own, size = veilmine(*line, runs=RUNS + 2), f"{millions * MILLION:,}"
            default = json.loads(output.read_text())
            yield size, f"Veilmine ({default['method']})", len(default["itemsets"]), *cells(own), 1
            model = veilmine(*line, "--method", "ison", runs=RUNS)
            found = {
                frozenset(each["items"]) for each in json.loads(output.read_text())["itemsets"]
            }
            score = f1(found, supports(path, 0.01, method="apriori"))
            name, ratio = f"`--method ison` (F1 {score:.3f})", model.seconds / own.seconds
            yield size, name, len(found), *cells(model), f"{ratio:.2f}"
            for name in names:
                run = python(PEERS[name], path, runs=RUNS if name in list(PEERS)[:2] else 1)
                yield size, name, int(run.output), *cells(run), f"{run.seconds / own.seconds:.2f}"

    header = ["Rows", "Program", "Itemsets", "Seconds", "MB", "Time against Veilmine"]
    table("From Parquet to itemsets at support 0.01", header, rows())


def river(folder: Path) -> None:
    def rows() -> Iterator[Sequence[object]]:
        for name, make, sizes in (("Adult-like", adult_like, [5]), ("poker", poker, [1, 3, 10])):
            for millions in sizes:
                path, rates, runs = make(folder, millions), [], []
                for _ in range(RUNS + 2):  # In turn, so that drift hits both alike.
                    rates.append(float(python(RIVER, path).output))
                    runs.append(veilmine("learn", path, "-o", folder / "m.vmine"))
                rate, run = (
                    median(rates),
                    sorted(runs, key=lambda each: each.seconds)[len(runs) // 2],
                )
                ratio = millions * MILLION / run.seconds / rate
                yield name, f"{millions * MILLION:,}", *cells(run), f"{rate:,.0f}", f"{ratio:,.0f}"

    header = ["Data", "Rows", "Seconds", "MB", "river, rows a second", "Rate against river"]
    table("Learning four chains, beside one chain of river's Hoeffding trees", header, rows())


def wide_table(path: Path) -> Path:
    """200 columns of five values, each a copy of an earlier one in half of the rows."""
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 5, (200, MILLION // 10))
    for at in range(1, len(codes)):
        codes[at] = np.where(rng.random(codes.shape[1]) < 0.5, codes[rng.integers(at)], codes[at])
    pq.write_table(pa.table({f"c{at}": column for at, column in enumerate(codes)}), path)
    return path


def shapes(folder: Path) -> None:
    retail, model = FOLDER / "baskets" / "retail.dat.gz", folder / "m.vmine"
    rules = "--method", "ison", "--min-support", 0.05, "--min-confidence", 0.9
    jobs = {
        "Adult, all 15 columns, from file to rules": ("rules", ADULT, *rules),
        "Learning 200 columns by 100,000 rows": (
            "learn",
            wide_table(folder / "w.parquet"),
            "-o",
            model,
        ),
        "Learning retail": ("learn", retail, "--baskets", "-o", model),
        "Mining that model at 0.005": ("itemsets", model, "--min-support", 0.005),
    }
    rows = ((name, *cells(veilmine(*line, runs=RUNS))) for name, line in jobs.items())
    table("Other shapes", ["Job", "Seconds", "MB"], rows)


def start(folder: Path) -> None:
    def rows() -> Iterator[Sequence[object]]:
        yield "`veilmine --help`", f"{veilmine('--help', runs=9).seconds:.2f}"
        line = "rules", Path(__file__).parents[1] / "examples" / "patients.csv", "--method", "ison"
        fresh = {**os.environ, "NUMBA_CACHE_DIR": str(folder / "kernels")}
        for name in ("First run on the example, compiling", "Second run"):
            yield name, f"{veilmine(*line, env=fresh).seconds:.2f}"
        vm.learn(ADULT, columns=NINE).save(folder / "m.vmine")
        model = vm.load(folder / "m.vmine")
        for name, support in (
            ("Mining a loaded Adult model at 0.02", 0.02),
            ("Again at 0.01", 0.01),
        ):
            began = time.perf_counter()
            vm.frequent_itemsets(model, min_support=support)
            yield name, f"{time.perf_counter() - began:.2f}"

    table("Waiting", ["Case", "Seconds"], rows())


def dask(folder: Path) -> None:
    from distributed import Client, get_task_stream

    from veilmine.cluster.client import local_cluster

    def timed(path: Path, workers: int) -> tuple[float, float, vm.Model]:
        """The seconds, the share of them that no further worker could shorten, and the model."""
        with local_cluster(workers) as cluster, Client(cluster, set_as_default=False) as client:
            vm.learn(adult_like(folder, 5), scheduler=client)  # Loads the workers' modules.
            with get_task_stream(client) as stream:
                began = time.perf_counter()
                model = vm.learn(path, scheduler=client)
                seconds = time.perf_counter() - began
        shared = sum(
            span["stop"] - span["start"]
            for task in stream.data
            if not str(task["key"]).startswith(("partitions", "outline", "sum_counts"))
            for span in task["startstops"]
        )
        return seconds, 1 - shared / seconds, model

    def rows() -> Iterator[Sequence[object]]:
        for path in (adult_like(folder, 50), poker(folder, 10)):
            # In turn, so that drift hits both alike.
            rounds = [(timed(path, 1), timed(path, 2)) for _ in range(RUNS + 2)]
            one, two = (median(each[0] for each in own) for own in zip(*rounds, strict=True))
            serial, model = median(alone[1] for alone, _ in rounds), rounds[-1][1][2]
            true = supports(path, 0.01, method="apriori")
            scores = (f"{f1(supports(each, 0.01), true):.4f}" for each in (model, path))
            yield (
                path.stem,
                f"{one:.2f}",
                f"{two:.2f}",
                f"{one / two:.2f}",
                f"{serial:.0%}",
                *scores,
            )

    header = ["Data, millions of rows", "One worker", "Two", "Speed-up", "Serial share"]
    table(
        "Learning on one-thread Dask workers, seconds", [*header, "F1", "F1 without Dask"], rows()
    )


if __name__ == "__main__":
    parts = [peers, river, shapes, start, dask]
    with tempfile.TemporaryDirectory() as scratch:
        for part in [each for each in parts if each.__name__ in sys.argv] or parts:
            part(Path(scratch))
